"""Avro and Protobuf can carry NaN, with which every comparison is false. The formulas know only real numbers."""

from collections.abc import Iterator, Sequence

from validator.compatibility.prover.translation.rule_terms import field_path
from validator.compatibility.prover.translation.rules import RuleLogic
from validator.compatibility.prover.translation.shapes import BOUNDS
from validator.contract.shape import FieldPath, FieldType, Shape
from validator.validation.cel.rule_set import EVENT
from validator.validation.cel.syntax import ORDERINGS, Call, Literal, Node
from validator.verdict import Severity


def may_be_nan(event: Shape, rules: Sequence[RuleLogic]) -> set[FieldPath]:
    """The numbers that neither a bound nor one of the rules keeps real."""
    numbers = {path for path, shape in event.walk() if shape.type is FieldType.NUMBER and not _is_bounded(shape)}
    return numbers - {path for logic in rules if not logic.excuses for path in _ordered(logic.tree, event)}


def _is_bounded(shape: Shape) -> bool:
    return shape.severity is Severity.ERROR and any(name in BOUNDS for name in shape.constraints.stated())


def _ordered(node: Node, event: Shape) -> Iterator[FieldPath]:
    """The fields that must pass a comparison for the rule to pass."""
    if not isinstance(node, Call):
        return
    if node.function == "&&":
        yield from (path for each in node.arguments for path in _ordered(each, event))
    elif node.function in ORDERINGS:
        for one, other in (node.arguments, node.arguments[::-1]):
            if (path := field_path(one, EVENT)) and _always_has_a_value(other, event):
                yield path


def _always_has_a_value(node: Node, event: Shape) -> bool:
    if path := field_path(node, EVENT):
        shapes = (event.at(path[: depth + 1]) for depth in range(len(path)))
        return all(each and each.required and not each.nullable for each in shapes)
    return isinstance(node, Literal)
