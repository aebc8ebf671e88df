"""Compiles a contract's rules: parses each one, checks its types, and finds the fields that it reads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from validator.contract.model import Rule
from validator.contract.shape import FieldPath, Shape, dotted
from validator.errors import ContractError, Problem, suggest
from validator.validation.cel.signatures import require_bool
from validator.validation.cel.syntax import (
    ARITHMETIC,
    EQUALITIES,
    ORDERINGS,
    Call,
    CompileError,
    Kind,
    ListOf,
    Literal,
    Node,
    walk,
)
from validator.validation.cel.type_check import Reads, check, reads, type_of

EVENT = "event"


@dataclass(frozen=True)
class CompiledRule:
    """A rule's expression after the type check. It holds only data, so that a loaded contract can be pickled."""

    tree: Node
    # What the expression reads of the event. A path may lead below the declared fields.
    inputs: Reads


class RuleSet:
    """A contract's compiled rules. To run them on events, use `RuleEvaluator`.

    The loader makes the first one. Later ones are cheap, because the shape keeps the rules that were compiled for it.
    """

    def __init__(self, rules: Sequence[Rule], shape: Shape) -> None:
        """Compiles the rules. Raises one ContractError with the problems of all of them."""
        self.shape = shape
        self.compiled: list[tuple[Rule, CompiledRule]] = []
        problems: list[Problem] = []
        for rule in rules:
            try:
                self.compiled.append((rule, _compile_once(rule, shape)))
            except ContractError as error:
                problems += error.problems
        if problems:
            raise ContractError(*problems)
        # Both mappings are keyed by the rule's name.
        self.trees: Mapping[str, Node] = {rule.name: compiled.tree for rule, compiled in self.compiled}
        self.reads: Mapping[str, frozenset[FieldPath]] = {
            rule.name: declared_paths(shape, compiled.inputs.whole | compiled.inputs.outline)
            for rule, compiled in self.compiled
        }

    @property
    def warnings(self) -> list[Problem]:
        return [problem for rule, compiled in self.compiled for problem in _problems(rule, _warnings(compiled.tree))]


def _compile_once(rule: Rule, shape: Shape) -> CompiledRule:
    if rule.check not in shape.compiled_cel:
        tree, errors = check(rule.check, {EVENT: type_of(shape)})
        try:
            require_bool(tree, "its result")
        except CompileError as error:
            errors.append(error)
        if errors:
            raise ContractError(*_problems(rule, errors))
        shape.compiled_cel[rule.check] = CompiledRule(tree, reads(tree))
    return cast(CompiledRule, shape.compiled_cel[rule.check])


def _problems(rule: Rule, errors: Iterable[CompileError]) -> list[Problem]:
    return [Problem(rule.place, f"rule '{rule.name}': {error.message}", error.hint) for error in errors]


def declared_paths(shape: Shape, paths: Iterable[FieldPath]) -> frozenset[FieldPath]:
    """Cuts each path back to the part that the contract declares."""
    declared = set()
    for path in paths:
        while shape.at(path) is None:
            path = path[:-1]
        declared.add(path)
    return frozenset(declared)


def _warnings(tree: Node) -> Iterator[CompileError]:
    """Finds comparisons that are legal CEL but probably not what the author meant."""
    for node in walk(tree):
        if not isinstance(node, Call):
            continue
        if node.function in EQUALITIES | ORDERINGS:
            yield from _rounding_warnings(node)
        if node.function in (*EQUALITIES, "in"):
            yield from _allowed_value_warnings(*node.arguments)
            yield from _allowed_value_warnings(*reversed(node.arguments))


def _rounding_warnings(comparison: Call) -> Iterator[CompileError]:
    paths = [path for side in comparison.arguments for path in _added_fields(side)]
    if not (paths or (comparison.function in EQUALITIES and any(map(_is_computed_double, comparison.arguments)))):
        return
    names = " and ".join(dict.fromkeys(f"'{dotted(path)}'" for path in paths)) or "the fields"
    yield CompileError(
        f"'{comparison.function}' on a computed double can be wrong by rounding, as 0.1 + 0.2 is not 0.3",
        f"For exact amounts, give {names} the type 'decimal', or put decimal() around one in the rule. "
        "For measurements, allow a tolerance, as in math.abs(a - b) < 0.005.",
    )


def _added_fields(node: Node) -> list[FieldPath]:
    """Finds the `number` fields in a sum, difference or product of fields that is computed in doubles."""
    if not (isinstance(node, Call) and node.function in (*ARITHMETIC, "?:") and node.type.kind is Kind.DOUBLE):
        return []
    fields = [[each.type for each in walk(side) if each.type.path] for side in node.arguments]
    if len(fields) == 2 and (node.function in ("+", "-") or (node.function == "*" and all(fields))):
        return [field.path for side in fields for field in side if field.path and field.kind is Kind.DOUBLE]
    return [path for side in node.arguments for path in _added_fields(side)]


def _is_computed_double(node: Node) -> bool:
    if not isinstance(node, Call) or node.type.kind is not Kind.DOUBLE:
        return False
    if node.function in ARITHMETIC and len(node.arguments) == 2:
        return True
    return node.function not in ("math.round", "math.floor", "math.ceil", "math.trunc") and any(
        map(_is_computed_double, node.arguments)
    )


def _allowed_value_warnings(field: Node, other: Node) -> Iterator[CompileError]:
    shape, path = field.type.shape, field.type.path
    if shape is None or path is None or shape.allowed_values is None or field.type.kind is not Kind.STRING:
        return
    for candidate in other.items if isinstance(other, ListOf) else (other,):
        match candidate:
            case Literal(str(text)) if text not in shape.allowed_values:
                message = f"'{text}' is not an allowed value of '{dotted(path)}'"
                yield CompileError(message, suggest(text, map(str, shape.allowed_values)))
