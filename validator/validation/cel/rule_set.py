"""A contract's rules, checked against its fields and ready to judge events."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from validator.contract.model import Rule
from validator.contract.shape import EACH, FieldPath, Shape
from validator.errors import ContractError, Problem
from validator.validation.budget import OutOfSteps
from validator.validation.cel.cost import costly_collections
from validator.validation.cel.expression import as_answer
from validator.validation.cel.fast_path import compile_rules
from validator.validation.cel.field_types import type_of
from validator.validation.cel.interpreter import TOO_COSTLY, Program
from validator.validation.cel.projection import projector
from validator.validation.cel.signatures import doubts, require_bool
from validator.validation.cel.syntax import CompileError, Node
from validator.validation.cel.type_check import check, reads
from validator.validation.cel.values import TOO_DEEP, ErrorValue
from validator.verdict import Code, Severity, Violation

EVENT = "event"


class RuleSet:
    def __init__(self, rules: Sequence[Rule], shape: Shape, *, json_values: bool = False) -> None:
        """Raises ContractError with the mistakes of all the rules. `json_values` says that events are plain JSON."""
        checked = [(rule, *_check(rule, shape)) for rule in rules]
        if problems := [problem for rule, _, mistakes in checked for problem in _problems(rule, mistakes)]:
            raise ContractError(*problems)
        self._judges = [CompiledRule(rule, tree, shape, json_values=json_values) for rule, tree, _ in checked]
        # Of an event with no unreadable field: the rules that it does not plainly pass. For most, none.
        self.undecided = compile_rules([(judge.tree, judge) for judge in self._judges])
        self.trees: Mapping[str, Node] = {judge.rule.name: judge.tree for judge in self._judges}
        self.reads: Mapping[str, frozenset[FieldPath]] = {judge.rule.name: judge.reads for judge in self._judges}
        self.warnings: Sequence[Problem] = [
            problem for rule, tree, _ in checked for problem in _problems(rule, doubts(tree))
        ]

    def evaluate(
        self, event: Any, unreadable: Set[FieldPath] = frozenset(), *, is_invalid: bool = False
    ) -> Sequence[Violation]:
        """Every declared field that is not `unreadable` must be known to have its type and format.

        If the event `is_invalid` already, no costly rule runs over a list that has too many items.
        """
        able = [judge for judge in self._judges if not judge.needs(unreadable)] if unreadable else self._judges
        judges = self.undecided(event) if len(able) == len(self._judges) else able
        if not judges:
            return ()
        # Rules that quarantine go first, so that a rule which only warns cannot use up their steps.
        found = {
            judge: judge.violation(event)
            for judge in sorted(judges, key=lambda judge: judge.rule.severity is not Severity.ERROR)
            if not (is_invalid and judge.is_over_max_items(event))
        }
        return [violation for judge in judges if (violation := found.get(judge))]


class CompiledRule:
    """One rule, run by the interpreter."""

    def __init__(self, rule: Rule, tree: Node, shape: Shape, *, json_values: bool) -> None:
        self.rule = rule
        self.tree = tree
        found = reads(tree)
        self._program = Program(tree)
        self._project = projector(shape, found, json_values=json_values)
        self._whole = {_declared(shape, path) for path in found.whole}
        self.reads = frozenset(self._whole | {_declared(shape, path) for path in found.outline})
        self._on_the_way = {path[:length] for path in self.reads for length in range(len(path) + 1)}
        self._max_items = [
            (path, held.constraints.max_items)
            for path in costly_collections(tree)
            if (held := shape.at(path)) and held.constraints.max_items is not None
        ]
        message = rule.message or f"expected {' '.join(rule.check.split())}"
        self._broken = Violation(Code.RULE, "", message, rule.severity, rule.name)

    def needs(self, unreadable: Set[FieldPath]) -> bool:
        """Whether one of the fields is read, holds one that is read, or lies within one that is read whole."""
        for path in unreadable:
            if path in self._on_the_way:
                return True
            while path:
                if (path := path[:-1]) in self._whole:
                    return True
        return False

    def is_over_max_items(self, event: Any) -> bool:
        """Whether the rule has costly work to do on a list or map that is longer than the contract allows."""
        return any(_is_longer(event, path, most) for path, most in self._max_items)

    def violation(self, event: Any) -> Violation | None:
        try:
            value, met_absent = self._program.run({EVENT: self._project(event)})
        except OutOfSteps:
            value, met_absent = TOO_COSTLY, False
        except RecursionError:
            value, met_absent = TOO_DEEP, False
        answer = as_answer(value)
        if not isinstance(answer, ErrorValue):
            return None if answer else self._broken
        if met_absent or value is None:
            return None
        message = f"the rule could not be evaluated: {answer.reason}"
        return Violation(Code.RULE_ERROR, "", message, self.rule.severity, self.rule.name)


def _is_longer(value: Any, path: FieldPath, most: int) -> bool:
    if type(value) not in (dict, list):
        return False
    if not path:
        return len(value) > most
    if path[0] == EACH:
        return any(_is_longer(item, path[1:], most) for item in (value.values() if type(value) is dict else value))
    return type(value) is dict and _is_longer(value.get(path[0]), path[1:], most)


def _check(rule: Rule, shape: Shape) -> tuple[Node, list[CompileError]]:
    tree, mistakes = check(rule.check, {EVENT: type_of(shape)})
    try:
        require_bool(tree, "its result")
    except CompileError as mistake:
        mistakes.append(mistake)
    return tree, mistakes


def _problems(rule: Rule, mistakes: Iterable[CompileError]) -> list[Problem]:
    return [Problem(rule.place, f"rule '{rule.name}': {mistake.message}", mistake.hint) for mistake in mistakes]


def _declared(shape: Shape, path: FieldPath) -> FieldPath:
    while shape.at(path) is None:
        path = path[:-1]
    return path
