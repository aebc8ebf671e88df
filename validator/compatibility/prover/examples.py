"""Builds events that a contract accepts: the solver proposes them, and the oracle confirms them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from validator.compatibility.prover.logic import formulas as f
from validator.compatibility.prover.logic.answers import Answer, Found, Undecided
from validator.compatibility.prover.logic.formulas import TRUE, Formula, Kind, all_of, holds
from validator.compatibility.prover.logic.solver import Solver
from validator.compatibility.prover.oracle import Oracle, as_json
from validator.compatibility.prover.repair import repaired, values_at, with_value
from validator.compatibility.prover.translation.contracts import fields_formula, only_declared
from validator.compatibility.prover.translation.rules import TranslatedRule, translate_rules
from validator.compatibility.prover.translation.schema_rules import hints_for
from validator.compatibility.prover.translation.shapes import present
from validator.contract.model import Contract
from validator.contract.schema_rules import label_of
from validator.contract.shape import EACH, FieldPath, FieldType, Shape
from validator.verdict import Code, Severity, Violation

_NONE_CONFIRMED = Undecided("there is no proof, and no event was found that shows a difference")


class Examples:
    """A contract's formulas, and a search for its valid events. The same contract always gives the same events.

    With `warnings`, the events also pass the constraints and rules whose severity is below error.
    """

    def __init__(self, contract: Contract, *, warnings: bool = False) -> None:
        self.solver = Solver()
        self.fields = fields_formula(contract, warnings=warnings)
        self.rules = translate_rules(contract, warnings=warnings)
        # This is true of every valid event, and of some invalid ones if a rule computes.
        self.valid = self.fields & all_of(each.passed for each in self.rules)
        # These come close to the rules of the contract's schema and subject, which `valid` leaves out.
        self.hints = hints_for(contract, warnings=warnings)
        self.declared = only_declared(self.fields)
        self._contract = contract
        self._warnings = warnings
        self._by_parent: dict[FieldPath, Answer] = {}

    @cached_property
    def oracle(self) -> Oracle:
        return Oracle(self._contract)

    @cached_property
    def _name_hints(self) -> Formula:
        return _name_hints(self._contract.shape, "x")

    def smallest(self) -> bytes | None:
        """Returns the JSON of an event with only the fields that it needs, or None if no valid event was found."""
        answer = self.find(TRUE)
        return as_json(answer.value) if isinstance(answer, Found) else None

    def fullest(self) -> bytes | None:
        """Returns the JSON of an event with as many of the declared fields as can be valid together."""
        paths = [path for path, shape in self._contract.shape.walk() if not shape.deprecated]
        answer = self.find(self._with_fields(TRUE, paths))
        return as_json(answer.value) if isinstance(answer, Found) else self.smallest()

    def find(
        self,
        formula: Formula,
        accept: Callable[[Any], bool] = lambda event: True,
        rule: TranslatedRule | None = None,
        *,
        undeclared: bool = False,
    ) -> Answer:
        """Searches for a valid event for which `accept` is true.

        `formula` guides the solver, and must be true of all such events. If `accept` depends on a rule, `rule` is that
        one. With `undeclared`, the event may have fields that the contract does not declare.
        """
        fields = TRUE if undeclared else self.declared
        by_name = {each.rule.name: each for each in (*self.hints, *self.rules)}

        def distance(event: Any) -> tuple[int, Sequence[TranslatedRule]]:
            broken = self._violated_rules(event)
            broken_rules = [by_name[name] for name in broken if name in by_name]
            missed = not accept(event)
            unfixable = len(broken) - len(broken_rules) + (holds(fields, event) is False)
            return 3 * unfixable + len(broken_rules) + missed, [*broken_rules, *([rule] if rule and missed else [])]

        answer = self.solver.ask(self.valid & fields & formula)
        if not isinstance(answer, Found):
            return answer
        for start in self._starting_events(fields & formula, rule):
            if found := repaired(start, distance, self._contract.shape, self.solver):
                return found
        return _NONE_CONFIRMED

    def with_field(self, path: FieldPath, values: Formula | None) -> Found | None:
        """Returns a valid event with one of `values` at `path`. For None, it returns the smallest that has the parent.

        This changes one field of an event that it made earlier, so it is much quicker than `find` for a contract with
        many fields. It returns None where that is not enough, as when a rule ties the field to another.
        """
        if not path:
            return None
        if path[:-1] not in self._by_parent:
            self._by_parent[path[:-1]] = self.find(present(path[:-1]))
        if not isinstance(base := self._by_parent[path[:-1]], Found):
            return None
        if values is None:
            return base
        steps = next((steps for steps, reached, _ in values_at(base.value, path) if reached == path), None)
        if steps is None or (shape := self._contract.shape.at(path)) is None:
            return None
        name = next((step for step in reversed(path) if step != EACH), "x")
        answer = self.solver.ask(values & _name_hints(shape, name))
        # An object or an array could hold fields that the contract does not declare.
        if not isinstance(answer, Found) or isinstance(answer.value, dict | list):
            return None
        event = self._in_order(with_value(base.value, steps, answer.value), self._contract.shape)
        return None if self._violated_rules(event) else Found(event)

    def _violated_rules(self, event: Any) -> list[str | None]:
        """Returns the rule's name for each violation that counts, or None for a violation of a field."""
        return [
            self.name_of(each) if each.code in (Code.RULE, Code.RULE_ERROR) else None
            for each in self.oracle.violations(event)
            if each.severity is Severity.ERROR or (self._warnings and each.code is not Code.DEPRECATED)
        ]

    def name_of(self, violation: Violation) -> str:
        """Returns the name that the rule of a violation has among `rules` and `hints`."""
        return label_of(violation.rule or "", self._contract.shape.nearest_declared(violation.path))

    def _starting_events(self, formula: Formula, rule: TranslatedRule | None) -> Iterator[Any]:
        if self.hints:
            hinted = self.valid & formula & all_of(each.passed for each in self.hints)
            if isinstance(answer := self.solver.ask(hinted & self._name_hints), Found):
                yield self._in_order(answer.value, self._contract.shape)
        if isinstance(answer := self.solver.ask(self.valid & formula & self._name_hints), Found):
            yield self._in_order(answer.value, self._contract.shape)
        if rule and isinstance(answer := self.solver.ask(self.valid & self._with_fields(formula, rule.reads)), Found):
            yield self._in_order(answer.value, self._contract.shape)

    def _with_fields(self, formula: Formula, paths: Sequence[FieldPath]) -> Formula:
        """Extends the formula to require all the fields if that is satisfiable, else as many of each half as it can."""
        wider = formula & all_of(map(present, paths))
        if isinstance(self.solver.ask(self.valid & self.declared & wider), Found):
            return wider
        half = len(paths) // 2
        return self._with_fields(self._with_fields(formula, paths[:half]), paths[half:]) if half else formula

    def _in_order(self, value: Any, shape: Shape | None) -> Any:
        """Orders the fields as the contract lists them, and drops those that a serialiser would leave out."""
        if shape is None or not isinstance(value, dict | list):
            return value
        if isinstance(value, list):
            return [self._in_order(each, shape.element) for each in value]
        names: Iterable[str] = [name for name in shape.fields if name in value]
        if not self._contract.format.needs_schema or shape.type is not FieldType.OBJECT or shape.opaque:
            names = [*names, *value]
        return {name: self._in_order(value[name], shape.fields.get(name, shape.element)) for name in names}


def _name_hints(shape: Shape, name: str) -> Formula:
    """Returns hints that give each string a value named after its field, such as "order_id-1"."""
    parts: list[Formula] = [f.Member(name, _name_hints(field, name)) for name, field in shape.fields.items()]
    if shape.element is not None:
        parts.append(f.Items(_name_hints(shape.element, name)))
    return all_of(parts) if parts else f.Hint(Kind.STRING, (f"{name}-1",))
