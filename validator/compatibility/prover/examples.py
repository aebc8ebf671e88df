"""Events that a contract accepts, made to order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from validator.compatibility.prover.logic import vocabulary as v
from validator.compatibility.prover.logic.answers import Answer, Found, Undecided
from validator.compatibility.prover.logic.evaluation import holds
from validator.compatibility.prover.logic.formulas import TRUE, Formula, Hint, Kind, all_of
from validator.compatibility.prover.logic.solver import Solver
from validator.compatibility.prover.oracle import Oracle, as_json
from validator.compatibility.prover.repair import repaired, values_at, with_value
from validator.compatibility.prover.translation.contracts import fields_formula, only_declared
from validator.compatibility.prover.translation.rules import TranslatedRule, translate_rules
from validator.compatibility.prover.translation.shapes import present
from validator.contract.model import Contract, Format
from validator.contract.shape import EACH, FieldPath, FieldType, Shape
from validator.verdict import Code, Severity

_NONE_CONFIRMED = Undecided("there is no proof, and no event was found that shows a difference")


class Examples:
    """The same contract always gives the same events. With `warnings`, they break no demand of any severity."""

    def __init__(self, contract: Contract, *, warnings: bool = False) -> None:
        self.solver = Solver()
        self.fields = fields_formula(contract, warnings=warnings)
        self.rules = translate_rules(contract, warnings=warnings)
        # True of every valid event, and of some others where a rule computes.
        self.valid = self.fields & all_of(each.passed for each in self.rules)
        self.declared = only_declared(self.fields)
        self._contract = contract
        self._warnings = warnings
        self._having: dict[FieldPath, Answer] = {}

    @cached_property
    def oracle(self) -> Oracle:
        return Oracle(self._contract)

    @cached_property
    def _natural(self) -> Formula:
        return _natural(self._contract.shape, "x")

    def smallest(self) -> bytes | None:
        """JSON with only the fields that an event needs, or None if no valid event was found."""
        answer = self.find(TRUE)
        return as_json(answer.value) if isinstance(answer, Found) else None

    def fullest(self) -> bytes | None:
        """JSON with as many of the declared fields as can stand together."""
        paths = [path for path, shape in self._contract.shape.walk() if not shape.deprecated]
        answer = self.find(self._with_fields(TRUE, paths))
        return as_json(answer.value) if isinstance(answer, Found) else self.smallest()

    def find(
        self,
        demand: Formula,
        suits: Callable[[Any], bool] = lambda event: True,
        rule: TranslatedRule | None = None,
        *,
        undeclared: bool = False,
    ) -> Answer:
        """A valid event that `suits`. `demand` must hold of all that do, and `rule` is the one that decides, if any."""
        fields = TRUE if undeclared else self.declared
        by_name = {each.rule.name: each for each in self.rules}

        def distance(event: Any) -> tuple[int, Sequence[TranslatedRule]]:
            faults = self._faults(event)
            against = [by_name[name] for name in faults if name in by_name]
            missed = not suits(event)
            hopeless = len(faults) - len(against) + (holds(fields, event) is False)
            return 3 * hopeless + len(against) + missed, [*against, *([rule] if rule and missed else [])]

        answer = self.solver.ask(self.valid & fields & demand)
        if not isinstance(answer, Found):
            return answer
        for start in self._starts(fields & demand, rule):
            if found := repaired(start, distance, self._contract.shape, self.solver):
                return found
        return _NONE_CONFIRMED

    def with_field(self, path: FieldPath, values: Formula | None) -> Found | None:
        """A valid event that has one of `values` at `path`. With None, the smallest that has the object around it.

        This changes one field of an event that it made earlier, so it is much quicker than `find` for a contract with
        many fields. It gives up where that is not enough, as when a rule ties the field to another.
        """
        if not path:
            return None
        if path[:-1] not in self._having:
            self._having[path[:-1]] = self.find(present(path[:-1]))
        if not isinstance(base := self._having[path[:-1]], Found):
            return None
        if values is None:
            return base
        steps = next((steps for steps, reached, _ in values_at(base.value, path) if reached == path), None)
        if steps is None or (shape := self._contract.shape.at(path)) is None:
            return None
        name = next((step for step in reversed(path) if step != EACH), "x")
        answer = self.solver.ask(values & _natural(shape, name))
        # An object or an array could hold fields that the contract does not declare.
        if not isinstance(answer, Found) or isinstance(answer.value, dict | list):
            return None
        event = self._in_order(with_value(base.value, steps, answer.value), self._contract.shape)
        return None if self._faults(event) else Found(event)

    def _faults(self, event: Any) -> list[str | None]:
        return [
            each.rule if each.code in (Code.RULE, Code.RULE_ERROR) else None
            for each in self.oracle.violations(event)
            if each.severity is Severity.ERROR or (self._warnings and each.code is not Code.DEPRECATED)
        ]

    def _starts(self, demand: Formula, rule: TranslatedRule | None) -> Iterator[Any]:
        if isinstance(answer := self.solver.ask(self.valid & demand & self._natural), Found):
            yield self._in_order(answer.value, self._contract.shape)
        if rule and isinstance(answer := self.solver.ask(self.valid & self._with_fields(demand, rule.reads)), Found):
            yield self._in_order(answer.value, self._contract.shape)

    def _with_fields(self, demand: Formula, paths: Sequence[FieldPath]) -> Formula:
        """Adds all the fields if it can, else as many of each half as it can."""
        wider = demand & all_of(map(present, paths))
        if isinstance(self.solver.ask(self.valid & self.declared & wider), Found):
            return wider
        half = len(paths) // 2
        return self._with_fields(self._with_fields(demand, paths[:half]), paths[half:]) if half else demand

    def _in_order(self, value: Any, shape: Shape | None) -> Any:
        """With its fields as the contract lists them, and none that a serialiser would leave out."""
        if shape is None or not isinstance(value, dict | list):
            return value
        if isinstance(value, list):
            return [self._in_order(each, shape.element) for each in value]
        names: Iterable[str] = [name for name in shape.fields if name in value]
        if self._contract.format is Format.JSON or shape.type is not FieldType.OBJECT or shape.opaque:
            names = [*names, *value]
        return {name: self._in_order(value[name], shape.fields.get(name, shape.element)) for name in names}


def _natural(shape: Shape, name: str) -> Formula:
    """Hints that name each text after its field."""
    parts = [v.member(name, _natural(field, name)) for name, field in shape.fields.items()]
    if shape.element is not None:
        parts.append(v.items(_natural(shape.element, name)))
    return all_of(parts) if parts else Hint(Kind.STRING, (f"{name}-1",))
