"""Translates a contract's CEL rules into formulas: what passing a rule guarantees, and what breaking it takes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import combinations, permutations

from validator.compatibility.prover.logic.formulas import FALSE, TRUE, Formula, all_of, any_of
from validator.compatibility.prover.translation.conditions import Conditions, field_path, term_name
from validator.compatibility.prover.translation.shapes import BOUNDS, may_be_null, present, typed, wherever
from validator.contract.model import Contract, Rule
from validator.contract.shape import EACH, FieldPath, FieldType, Shape, overlap
from validator.validation.cel import RuleSet
from validator.validation.cel.rule_set import EVENT
from validator.validation.cel.syntax import EQUALITIES, ORDERINGS, Call, Literal, Node, walk
from validator.validation.cel.values import midnight
from validator.verdict import Severity

_MAX_ORDER_FACTS = 400


@dataclass(frozen=True)
class TranslatedRule:
    rule: Rule
    tree: Node
    event: Shape
    reads: tuple[FieldPath, ...]
    # The canonical name, which is equal for rules that compute the same thing.
    name: str
    # Each way in which a valid event can skip the rule, because a field that the rule reads has only a warning.
    excuses: frozenset[tuple[FieldPath, bool, str | None]]
    # This is true of every valid event.
    passed: Formula
    # This is true of every event that breaks the rule while its fields have the right types.
    broken: Formula

    def implies(self, other: "TranslatedRule") -> bool:
        return self.name == other.name and self.excuses <= other.excuses


def translate_rules(contract: Contract, *, warnings: bool = False) -> list[TranslatedRule]:
    rules = [rule for rule in contract.rules if warnings or rule.severity is Severity.ERROR]
    checked = RuleSet(rules, contract.shape)
    return [_translate(rule, checked.trees[rule.name], sorted(checked.reads[rule.name]), contract) for rule in rules]


def _translate(rule: Rule, tree: Node, reads: Sequence[FieldPath], contract: Contract) -> TranslatedRule:
    event, declared = contract.shape, contract.declared
    outcomes = Conditions(event).outcomes(tree)
    related = [(path, shape) for path, shape in event.walk() if any(overlap(path, read) for read in reads if read)]
    # Only the contract's own constraints can be warnings. Those of its schema never make an event skip a rule.
    excuses = [
        (path, own.required, own.constraints.format)
        for path, _ in related
        if declared and (own := declared.at(path))
        if own.severity is not Severity.ERROR and (own.required or own.constraints.format)
    ]
    skipped = any_of(TRUE if form or EACH in path else ~present(path) for path, _, form in excuses)
    well_typed = all_of(wherever(path, typed(shape, nullable=may_be_null(shape))) for path, shape in related)
    return TranslatedRule(
        rule,
        tree,
        event,
        tuple(reads),
        term_name(tree, event, EVENT),
        frozenset(excuses),
        passed=skipped | (~outcomes.false & (outcomes.true | outcomes.absent)),
        broken=well_typed & (outcomes.false | (outcomes.error & ~outcomes.true)),
    )


def order_facts(rules: Sequence[TranslatedRule]) -> Formula:
    """Returns a formula that says that `<` is transitive, for the fields that rules compare and for their limits.

    The solver knows each comparison only by name, so it needs this to get from `a < b` and `b < c` to `a < c`.
    """
    fields: dict[FieldPath, list[Node]] = {}
    for rule in rules:
        for node in _compared_fields(rule.tree):
            fields.setdefault(field_path(node, EVENT) or (), []).append(node)
    terms = [nodes[0] for nodes in fields.values()]
    literals = [each for rule in rules for each in walk(rule.tree) if isinstance(each, Literal)]
    triples: list[tuple[Node, ...]] = list(combinations(terms, 3))
    for one, other in combinations(fields.values(), 2):
        limits = {repr(each.value): each for each in (*_limits([*one, *other]), *literals)}
        triples += [(one[0], other[0], limit) for limit in limits.values()]
    conditions = Conditions(rules[0].event)
    return all_of(~_cycle(conditions, *order) for each in triples[:_MAX_ORDER_FACTS] for order in permutations(each))


def _compared_fields(tree: Node) -> Iterator[Node]:
    for node in walk(tree):
        is_comparison = isinstance(node, Call) and node.function in ORDERINGS | EQUALITIES
        if isinstance(node, Call) and is_comparison and all(field_path(each, EVENT) for each in node.arguments):
            yield from node.arguments


def _limits(fields: Iterable[Node]) -> Iterator[Literal]:
    for shape in filter(None, (each.type.shape for each in fields)):
        for bound in (getattr(shape.constraints, name) for name in BOUNDS):
            if isinstance(bound, Decimal):
                yield Literal(bound)
            elif bound is not None:
                yield Literal(midnight(bound) if isinstance(bound, date) else bound)


def _cycle(conditions: Conditions, first: Node, second: Node, third: Node) -> Formula:
    links = [("<", first, second), ("<=", second, third), ("<=", third, first)]
    return all_of(link.true if (link := conditions.comparison(*each)) else FALSE for each in links)


def may_be_nan(event: Shape, rules: Sequence[TranslatedRule]) -> set[FieldPath]:
    """Returns the `number` fields for which neither a bound nor a rule excludes NaN.

    Avro and Protobuf can carry NaN, with which every comparison is false, but the formulas know only real numbers.
    """
    numbers = {path for path, shape in event.walk() if shape.type is FieldType.NUMBER and not _is_bounded(shape)}
    return numbers - {path for rule in rules if not rule.excuses for path in _ordered(rule.tree, event)}


def _is_bounded(shape: Shape) -> bool:
    return shape.severity is Severity.ERROR and any(name in BOUNDS for name in shape.constraints.stated())


def _ordered(node: Node, event: Shape) -> Iterator[FieldPath]:
    """Yields the fields that must pass a comparison for the rule to pass."""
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
