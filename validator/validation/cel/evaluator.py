"""Runs a contract's rules on an event: first the fast path, then the interpreter for the rules that it leaves."""

from collections.abc import Sequence, Set
from functools import partial
from typing import Any

from validator.contract.model import Rule
from validator.contract.shape import FieldPath, Shape
from validator.formats.json.values import any_at
from validator.validation.budget import OutOfSteps
from validator.validation.cel.cost import costly_collections
from validator.validation.cel.expression import as_bool
from validator.validation.cel.fast_path import generate_fast_path
from validator.validation.cel.interpreter import TOO_COSTLY, Program
from validator.validation.cel.projection import projector
from validator.validation.cel.rule_set import EVENT, CompiledRule, RuleSet, declared_paths
from validator.validation.cel.values import TOO_DEEP, ErrorValue
from validator.verdict import Code, Severity, Violation


class RuleEvaluator:
    def __init__(self, rules: RuleSet, *, json_values: bool = False) -> None:
        """Prepares the rules to be run. `json_values` says that events hold only the types that JSON has."""
        self.programs = [
            RuleProgram(rule, compiled, rules.shape, json_values=json_values) for rule, compiled in rules.compiled
        ]
        self.reads = frozenset().union(*rules.reads.values())
        # This generated function takes an event with no unreadable field, and returns the rules that the interpreter
        # still has to run. For most events there are none.
        self.undecided = generate_fast_path([(program.tree, program) for program in self.programs])

    def evaluate(
        self, event: Any, unreadable: Set[FieldPath] = frozenset(), *, is_invalid: bool = False
    ) -> Sequence[Violation]:
        """Returns the violations of the rules, in the contract's order.

        Rules that read an `unreadable` field are skipped. Every other declared field must be known to have its type
        and format. If the event `is_invalid` already, no costly rule runs over a list that has too many items.
        """
        runnable = [it for it in self.programs if not it.reads_any(unreadable)] if unreadable else self.programs
        programs = self.undecided(event) if len(runnable) == len(self.programs) else runnable
        if not programs:
            return ()
        # Rules that quarantine go first, so that a rule which only warns cannot use up their steps.
        found = {
            program: program.violation(event)
            for program in sorted(programs, key=lambda program: program.rule.severity is not Severity.ERROR)
            if not (is_invalid and program.is_over_max_items(event))
        }
        return [violation for program in programs if (violation := found.get(program))]


class RuleProgram:
    """Runs one rule in the interpreter."""

    def __init__(self, rule: Rule, compiled: CompiledRule, shape: Shape, *, json_values: bool) -> None:
        self.rule = rule
        self.tree = compiled.tree
        self._program = Program(self.tree)
        self._project = projector(shape, compiled.inputs, json_values=json_values)
        self._read_whole = declared_paths(shape, compiled.inputs.whole)
        read = self._read_whole | declared_paths(shape, compiled.inputs.outline)
        self._read_and_parents = {path[:length] for path in read for length in range(len(path) + 1)}
        self._max_items = [
            (path, collection.constraints.max_items)
            for path in costly_collections(self.tree)
            if (collection := shape.at(path)) and collection.constraints.max_items is not None
        ]
        message = rule.message or f"expected {' '.join(rule.check.split())}"
        self._violation = Violation(Code.RULE, "", message, rule.severity, rule.name)

    def reads_any(self, fields: Set[FieldPath]) -> bool:
        """Whether the rule reads one of the fields, a part of one, or a whole value that contains one."""
        for path in fields:
            if path in self._read_and_parents:
                return True
            while path:
                if (path := path[:-1]) in self._read_whole:
                    return True
        return False

    def is_over_max_items(self, event: Any) -> bool:
        """Whether the rule has costly work to do on a list or map that is longer than the contract allows."""
        return any(any_at(event, path, partial(_is_longer, most)) for path, most in self._max_items)

    def violation(self, event: Any) -> Violation | None:
        try:
            value, read_absent = self._program.run({EVENT: self._project(event)})
        except OutOfSteps:
            value, read_absent = TOO_COSTLY, False
        except RecursionError:
            value, read_absent = TOO_DEEP, False
        result = as_bool(value)
        if not isinstance(result, ErrorValue):
            return None if result else self._violation
        if read_absent or value is None:
            # A rule that fails for lack of an optional field does not apply, like a SQL CHECK on a null.
            return None
        message = f"the rule could not be evaluated: {result.reason}"
        return Violation(Code.RULE_ERROR, "", message, self.rule.severity, self.rule.name)


def _is_longer(most: int, value: Any) -> bool:
    return type(value) in (dict, list) and len(value) > most
