"""Runs the rules of a schema and its subject on an event."""

from collections.abc import Iterator, Mapping, Set
from decimal import Decimal
from typing import Any, NamedTuple

from validator.clock import present
from validator.contract.model import Contract
from validator.contract.schema_rules import RuleKind, SchemaRule
from validator.contract.shape import FieldPath
from validator.contract.timestamps import Instant
from validator.validation.budget import Budget, OutOfSteps, current_budget
from validator.validation.cel.interpreter import TOO_COSTLY
from validator.validation.cel.values import TOO_DEEP, is_zero
from validator.validation.collector import LinkedPath, pointer_to
from validator.validation.schema_rules.building import graph_of, may_have_rules
from validator.validation.schema_rules.graph import PRIMITIVES, Graph, Member, Part, with_branches
from validator.validation.schema_rules.programs import (
    HIDDEN,
    RuleProgram,
    compile_problem,
    evaluation_error,
    program_of,
)
from validator.verdict import Code, Severity, Violation

_TYPE_NAMES = {str: "STRING", bool: "BOOLEAN", int: "INT", float: "DOUBLE", Decimal: "DOUBLE"}

_Runnable = list[tuple[SchemaRule, RuleProgram]]


class _Failure(NamedTuple):
    rule: SchemaRule
    location: LinkedPath
    code: Code
    message: str


class SchemaRuleEvaluator:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._annotations = graph.annotations if graph.annotations and graph.annotations.are_enforced else None
        self.runnable: dict[Part | Member, _Runnable] = {}
        for _, holder in graph.holders():
            rules = [it for it in holder.rules if it.is_cel and not compile_problem(it)]
            if rules and not (isinstance(holder, Member) and holder.is_encrypted):
                self.runnable[holder] = [(rule, program_of(rule)) for rule in rules]
        self.reads_now = any(program.reads_now for rules in self.runnable.values() for _, program in rules)
        self.visited = self._parts_to_visit()

    @classmethod
    def for_contract(cls, contract: Contract) -> "SchemaRuleEvaluator | None":
        """Returns the contract's evaluator, or None if its schema and subject have no rule to run."""
        if contract.schema is None or not may_have_rules(contract.schema, contract.subject_rules):
            return None
        graph = graph_of(contract.schema, contract.subject_rules)
        if contract.whole_change is not None and contract.subject_rules is not None:
            # These conditions read the whole change event, so they are left to change_rules.py.
            graph.root.rules = [rule for rule in graph.root.rules if rule.kind is not RuleKind.CEL]
        evaluator = cls(graph)
        return evaluator if evaluator.runnable or evaluator._annotations else None

    def enforced_rules(self) -> Iterator[tuple[FieldPath, SchemaRule]]:
        """Yields each rule that is run, with the path of the value that it checks."""
        for path, holder in self.graph.holders():
            yield from ((path, rule) for rule, _ in self.runnable.get(holder, ()))
            if self._annotations:
                yield from ((path, rule) for rule in holder.rules if rule.kind is RuleKind.ANNOTATION)

    def _parts_to_visit(self) -> set[Part]:
        """Finds the types that have a rule, a conversion or an encrypted field in them at any depth."""
        parents: dict[Part, list[Part]] = {}
        found = []
        for _, part in self.graph.parts():
            for _, child in part.children():
                parents.setdefault(child, []).append(part)
            members = part.fields.values()
            if part.convert or part in self.runnable or any(it.is_encrypted or it in self.runnable for it in members):
                found.append(part)
        visited = set(found)
        for part in found:
            new = [parent for parent in parents.get(part, ()) if parent not in visited]
            visited.update(new)
            found += dict.fromkeys(new)
        return visited

    def evaluate(
        self, event: Any, timestamp_ms: int | None, withheld: Set[str] = frozenset(), wire: bytes | None = None
    ) -> list[Violation]:
        """Returns the violations in an event that has its schema's types.

        `withheld` names the top-level fields that the envelope leaves out. `wire` is the event as the contract's own
        Protobuf message, if the caller has that.
        """
        violations = self._annotations.violations(event, withheld, wire) if self._annotations else []
        if not self.runnable:
            return violations
        walk = _Walk(self, _now(timestamp_ms) if self.reads_now else None)
        try:
            # These rules have a budget of their own, so that they and the contract's cannot use up each other's steps.
            with Budget():
                walk.visit([self.graph.root], event | dict.fromkeys(withheld, HIDDEN) if withheld else event, None, "$")
        except (OutOfSteps, RecursionError) as error:
            code, message = evaluation_error(TOO_COSTLY if isinstance(error, OutOfSteps) else TOO_DEEP)
            # Rules are left that did not run, so the record is quarantined if any of the rules could do that.
            rules = [rule for rules in self.runnable.values() for rule, _ in rules]
            rule = min(rules, key=lambda rule: rule.severity is not Severity.ERROR)
            walk.failures.append(_Failure(rule, None, code, message))
        return violations + [
            Violation(it.code, pointer_to(it.location), it.message, it.rule.severity, it.rule.name)
            for it in walk.failures
        ]


def _now(timestamp_ms: int | None) -> Instant:
    """Returns the record's timestamp. An event that has none is about to be sent, or comes from a file."""
    return Instant.of(present(None)) if timestamp_ms is None or timestamp_ms < 0 else Instant(timestamp_ms * 10**6)


class _Walk:
    """Goes through one event. It converts each value for CEL from the inside out, and then runs that value's rules."""

    def __init__(self, evaluator: SchemaRuleEvaluator, now: Instant | None) -> None:
        self._runnable, self._visited = evaluator.runnable, evaluator.visited
        self._checks_nulls = evaluator.graph.checks_nulls
        self._now = now
        self.failures: list[_Failure] = []

    def visit(self, parts: list[Part], value: Any, location: LinkedPath, scope: str) -> Any:
        """Runs the rules of the types on a value, and returns the value as rules see it. `scope` is its JSON path."""
        if value is None or value is HIDDEN or self._visited.isdisjoint(parts):
            return value
        parts, choices = _applying(parts, value)
        if choices:
            return self._visit_any(parts, choices, value, location, scope)
        return self._visit_all(parts, value, location, scope)

    def _visit_any(self, parts: list[Part], choices: list[Part], value: Any, location: LinkedPath, scope: str) -> Any:
        """Visits a value that fits several branches of a union. It passes if it passes as any one of them."""
        start, outcomes = len(self.failures), []
        for choice in choices:
            current_budget().spend(1 + (len(value) if type(value) is dict else 0))
            seen = self._visit_all([*parts, choice], value, location, scope)
            outcomes.append((seen, self.failures[start:]))
            del self.failures[start:]
        seen, failures = min(outcomes, key=lambda it: any(each.rule.severity is Severity.ERROR for each in it[1]))
        self.failures += failures
        return seen

    def _visit_all(self, parts: list[Part], value: Any, location: LinkedPath, scope: str) -> Any:
        fields = seen = value
        if type(value) is dict:
            fields = seen = self._visit_fields(parts, value, location, scope)
        elif type(value) is list and (elements := [part.element for part in parts if part.element]):
            seen = [self.visit(elements, item, (location, index), scope) for index, item in enumerate(value)]
        for part in parts:
            if part.convert:
                seen = part.convert(seen)
        for part in parts:
            for rule, program in self._runnable.get(part, ()):
                if not (rule.skips_zero and is_zero(seen)):
                    self._run(rule, program, {"this": seen, "message": seen, "now": self._now}, location)
            for name, member in part.fields.items() if type(value) is dict else ():
                if member in self._runnable and name in value and fields[name] is not HIDDEN:
                    self._check_field(member, name, value[name], fields[name], seen, location, scope)
        return seen

    def _visit_fields(self, parts: list[Part], value: dict[str, Any], location: LinkedPath, scope: str) -> Any:
        elements = [part.element for part in parts if part.element and part.type_name == "MAP"]
        seen = dict(value)
        for name, held in value.items():
            members = [part.fields[name] for part in parts if name in part.fields]
            if held and any(member.is_encrypted for member in members):
                seen[name] = HIDDEN
            elif not self._visited.isdisjoint(inner := [member.part for member in members] or elements):
                seen[name] = self.visit(inner, held, (location, name), f"{scope}.{name}")
        return seen

    def _check_field(
        self, member: Member, name: str, value: Any, seen: Any, parent: Any, location: LinkedPath, scope: str
    ) -> None:
        for rule, program in self._runnable[member]:
            if rule.kind is RuleKind.INLINE:
                if value is not None and not (rule.skips_zero and is_zero(seen)):
                    self._run(rule, program, {"this": seen, "now": self._now}, (location, name))
            elif (value is not None or self._checks_nulls) and (type_name := _primitive_type(member.part, value)):
                variables = {
                    "value": seen,
                    "name": name,
                    # A JSON field is named by its path, which for a shared subschema depends on the event.
                    "fullName": f"{scope}.{name}" if member.full_name.startswith("$") else member.full_name,
                    "typeName": type_name,
                    "tags": sorted(member.tags),
                    "message": parent,
                    "now": self._now,
                }
                self._run(rule, program, variables, (location, name))

    def _run(self, rule: SchemaRule, program: RuleProgram, variables: Mapping[str, object], at: LinkedPath) -> None:
        if failure := program.failure(variables):
            self.failures.append(_Failure(rule, at, *failure))


def _applying(parts: list[Part], value: Any) -> tuple[list[Part], list[Part]]:
    """Returns the types that apply to a value, and the branches of a union if the value fits more than one."""
    parts, choices = list(parts), []
    for part in parts:
        fitting = [branch for branch, fits in part.branches if branch not in parts and fits(value)]
        if part.is_union and len(fitting) > 1:
            # A record with fewer fields fits too, since an event keeps the fields that only its writer knows.
            fitting = [with_branches([branch])[-1] for branch in fitting]
            choices = [it for it in fitting if type(value) is not dict or len(it.fields) == len(value)] or fitting
        else:
            parts += fitting
    return parts, choices


def _primitive_type(part: Part, value: Any) -> str | None:
    """Returns Confluent's name for the type of a value, or None if `CEL_FIELD` rules do not run on it."""
    parts, choices = _applying([part], value)
    for each in (*parts, *choices):
        name = _TYPE_NAMES.get(type(value)) if each.type_name == "ANY_PRIMITIVE" else each.type_name
        if name in PRIMITIVES:
            return name
    return None
