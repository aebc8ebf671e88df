"""Decides one direction between two contracts."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

from validator.compatibility.prover.blind_spots import blind_spots, near_bounds
from validator.compatibility.prover.examples import Examples
from validator.compatibility.prover.failure_cases import FailureCase, failure_cases
from validator.compatibility.prover.logic.answers import UNSAT, Answer, Found, Undecided, Unsat
from validator.compatibility.prover.logic.formulas import Formula, all_of
from validator.compatibility.prover.logic.vocabulary import NULL, one_of_values
from validator.compatibility.prover.oracle import Oracle, WireOracle, as_json
from validator.compatibility.prover.resolution import Resolution, is_under, probes
from validator.compatibility.prover.translation.contracts import declared_formula, fields_formula
from validator.compatibility.prover.translation.rules import TranslatedRule, may_be_nan, order_facts, translate_rules
from validator.compatibility.prover.translation.shapes import present, shape_formula, typed
from validator.compatibility.report import Direction, DirectionStatus, Gap
from validator.compatibility.wire import wire_mismatches
from validator.compatibility.wire.differences import WireMismatch
from validator.contract.model import Contract, Format
from validator.contract.shape import EACH, FieldPath, FieldType, Shape, dotted
from validator.verdict import Code, Violation, pointer_steps

MAX_GAPS = 200
_MAX_WIRE_EXAMPLES = 20

_INCOMPATIBLE, _UNKNOWN = DirectionStatus.INCOMPATIBLE, DirectionStatus.UNKNOWN
_CONVERTED = Undecided("there is no proof that it holds after wire resolution, and no event was found that breaks it")


def prove(writer: Contract, reader: Contract, *, strict: bool) -> Direction:
    """Unless `strict`, producers are taken to send only the fields that `writer` declares."""
    if writer.format is not reader.format:
        reason = f"events in {writer.format} cannot be read as {reader.format}"
        return _direction([Gap("", _INCOMPATIBLE, reason, Examples(writer).smallest())])
    try:
        resolves = writer.format is not Format.JSON and writer.schema and reader.schema
        proof = _BinaryProof(writer, reader) if resolves else _Proof(writer, reader, strict)
        gaps = list(islice(chain(proof.gaps(), proof.blind_spots()), MAX_GAPS + 1))
    except RecursionError:
        return replace(_direction([Gap("", _UNKNOWN, "the schema is nested too deeply")]), stopped=True)
    if stopped := len(gaps) > MAX_GAPS:
        gaps[-1] = Gap("", _UNKNOWN, f"the search stopped after {MAX_GAPS} differences")
    return replace(_direction(gaps), assumed_absent=tuple(proof.assumed_absent), stopped=stopped)


def _direction(gaps: list[Gap]) -> Direction:
    best: dict[tuple[str, str | None], Gap] = {}
    for gap in gaps:
        earlier = best.setdefault((gap.field, gap.rule), gap)
        if earlier.status is _UNKNOWN and gap.status is _INCOMPATIBLE:
            best[gap.field, gap.rule] = gap
    broken = [gap for gap in best.values() if gap.status is _INCOMPATIBLE]
    status = _INCOMPATIBLE if broken else _UNKNOWN if best else DirectionStatus.COMPATIBLE
    return Direction(
        status, next((gap.counterexample for gap in broken if gap.counterexample), None), (*best.values(),)
    )


class _Proof:
    def __init__(self, writer: Contract, reader: Contract, strict: bool) -> None:
        self._writer, self._reader, self._strict = writer, reader, strict
        self._events = Examples(writer)
        self._solver = self._events.solver
        self._demanded = translate_rules(reader)
        self._broken: set[FieldPath] = set()
        self.assumed_absent: dict[str, None] = {}

    @cached_property
    def _judge(self) -> Oracle:
        return Oracle(self._reader)

    def gaps(self) -> Iterator[Gap]:
        yield from self._gaps(self._events.valid, self._events.rules, fields_formula(self._reader))
        yield from self._rounding_gaps()

    def _rounding_gaps(self) -> Iterator[Gap]:
        for path, number in near_bounds(self._writer.shape, self._reader.shape, self._events.rules, self._demanded):
            if found := self._events.with_field(path, one_of_values([number])):
                for violation in self._judge.errors(found.value):
                    if violation.rule:
                        reason = f"rule '{violation.rule}': {violation.message}"
                        yield Gap("", _INCOMPATIBLE, reason, as_json(found.value), violation.rule)
                    elif _lies_in(violation, path):
                        yield Gap(dotted(path), _INCOMPATIBLE, violation.message, as_json(found.value))

    def blind_spots(self) -> Iterator[Gap]:
        return blind_spots(self._writer, self._reader, self._events)

    def _gaps(self, known: Formula, kept: list[TranslatedRule], demanded: Formula) -> Iterator[Gap]:
        for breach in failure_cases(known, demanded, self._solver):
            if breach.path not in self._broken and (gap := self._field_gap(known, breach)):
                yield gap
        for logic in self._demanded:
            if not any(own.implies(logic) for own in kept) and (gap := self._rule_gap(known, kept, logic)):
                yield gap

    def _field_gap(self, known: Formula, breach: FailureCase) -> Gap | None:
        def errors(event: Any) -> list[Violation]:
            return [each for each in self._judge.errors(event) if each.rule is None]

        assumed = (*breach.path, "*") if breach.of_keys else breach.path
        event = self._events.with_field(breach.path, breach.values)
        violations = errors(event.value) if event else []
        if not (event and any(_lies_in(each, breach.path) for each in violations)):
            answer = self._answer(known, breach.events, [assumed], lambda event: bool(errors(event)))
            if not isinstance(answer, Found):
                return Gap(dotted(breach.path), _UNKNOWN, answer.reason) if isinstance(answer, Undecided) else None
            event, violations = answer, errors(answer.value)
        path, violation = self._blame(breach.path, violations)
        self._broken.add(path)
        return Gap(dotted(path), _INCOMPATIBLE, violation.message, as_json(event.value))

    def _blame(self, path: FieldPath, errors: list[Violation]) -> tuple[FieldPath, Violation]:
        """A condition or a choice on an object is put down to the field in it that the validator names."""
        inside = [each for each in errors if _lies_in(each, path)]
        for violation in inside:
            named = self._reader.shape.nearest_declared(violation.path)
            if named[: len(path)] == path and named not in self._broken:
                return named, violation
        return path, (inside or errors)[0]

    def _rule_gap(self, known: Formula, kept: list[TranslatedRule], logic: TranslatedRule) -> Gap | None:
        name = logic.rule.name

        def errors(event: Any) -> list[Violation]:
            return [each for each in self._judge.errors(event) if each.rule == name]

        unsent = [path for path in logic.reads if self._writer.shape.at(path) is None]
        answer = self._answer(known, logic.broken, unsent, lambda event: bool(errors(event)), logic)
        if isinstance(answer, Undecided):
            ordered = known & logic.broken & order_facts([*kept, logic])
            answer = UNSAT if isinstance(self._solver.ask(ordered), Unsat) else answer
        if isinstance(answer, Unsat):
            return None
        if isinstance(answer, Undecided):
            return Gap("", _UNKNOWN, f"rule '{name}': {answer.reason}", rule=name)
        reason = f"rule '{name}': {errors(answer.value)[0].message}"
        return Gap("", _INCOMPATIBLE, reason, as_json(answer.value), name)

    def _answer(
        self,
        known: Formula,
        events: Formula,
        assumed: list[FieldPath],
        fails: Callable[[Any], bool],
        rule: TranslatedRule | None = None,
    ) -> Answer:
        if isinstance(self._solver.ask(known & events), Unsat):
            return UNSAT
        # Even where any event would do, one with only declared fields makes the better case.
        answer = self._events.find(events, fails, rule)
        if not isinstance(answer, Found) and (self._strict or any(map(self._needs_undeclared, assumed or [()]))):
            return self._events.find(events, fails, rule, undeclared=True)
        if isinstance(answer, Unsat):
            self.assumed_absent.update(dict.fromkeys(map(dotted, assumed or [("*",)])))
        return answer

    def _needs_undeclared(self, path: FieldPath) -> bool:
        """Whether no event with only declared fields reaches `path`. Assuming such events would prove anything."""
        while self._writer.shape.at(path) is None:
            path = path[:-1]
        return isinstance(self._solver.ask(self._events.valid & self._events.declared & present(path)), Unsat)


class _BinaryProof(_Proof):
    """Of records written with the writer's schema: first wire resolution, then what the reader demands on top."""

    def __init__(self, writer: Contract, reader: Contract) -> None:
        super().__init__(writer, reader, strict=True)
        self._resolution = Resolution(writer, reader)
        self._unreal: set[FieldPath] = set()

    @cached_property
    def _judge(self) -> WireOracle:
        return WireOracle(self._events.oracle, self._reader)

    def gaps(self) -> Iterator[Gap]:
        for number, fault in enumerate(wire_mismatches(self._writer, self._reader)):
            if not self._is_ruled_out(fault):
                event = self._refused(fault) if number < _MAX_WIRE_EXAMPLES else None
                yield Gap(fault.field, _INCOMPATIBLE, fault.message, as_json(event.value) if event else None)
        changed = self._resolution.changed
        kept = [
            logic
            for logic in self._events.rules
            if not any(is_under(read, changed) or is_under(path, [read]) for read in logic.reads for path in changed)
        ]
        self._unreal = may_be_nan(self._resolution.seen, kept)
        facts = (logic.passed for logic in kept if self._unreal.isdisjoint(logic.reads))
        known = shape_formula(self._resolution.seen) & all_of(facts)
        yield from self._gaps(known, kept, declared_formula(self._reader))

    def _rule_gap(self, known: Formula, kept: list[TranslatedRule], logic: TranslatedRule) -> Gap | None:
        gap, name = super()._rule_gap(known, kept, logic), logic.rule.name
        if gap or not (unreal := sorted(self._unreal.intersection(logic.reads))):
            return gap
        return Gap("", _UNKNOWN, f"rule '{name}': '{dotted(unreal[0])}' may be NaN; give it a bound", rule=name)

    def _is_ruled_out(self, fault: WireMismatch) -> bool:
        """Whether the writer's own constraints keep it from sending the values that the reader's type refuses."""
        written = self._writer.shape.at(fault.source)
        # In a recursive type the same fault recurs further in, where the constraints do not apply.
        if not (fault.accepted and written) or self._has_hidden_fields:
            return False
        return isinstance(self._solver.ask(shape_formula(written) & ~NULL & ~shape_formula(fault.accepted)), Unsat)

    @cached_property
    def _has_hidden_fields(self) -> bool:
        return any(shape.opaque for _, shape in self._writer.shape.walk())

    def _refused(self, fault: WireMismatch) -> Found | None:
        path = self._reader.shape.paths.get(fault.field, ())

        def fails(event: Any) -> bool:
            return any(_lies_in(each, path) or each.code is Code.MALFORMED for each in self._judge.errors(event))

        if fault.accepted:
            # A union's shape has no type, so the type that the value must have is stated here.
            kind = Shape(FieldType.STRING) if fault.accepted.type is FieldType.UUID else Shape(fault.accepted.type)
            outside = present(fault.source, typed(kind) & ~shape_formula(fault.accepted))
            if isinstance(answer := self._events.find(outside, fails), Found):
                return answer
        # A field that the reader looks for under another number has the same name, and no source.
        source = path if self._writer.shape.at(path) else self._resolution.source_of(path)
        found = self._probe(source, fails)
        if found or self._writer.format is Format.AVRO:
            return found
        return self._probe(source, lambda event: self._judge.misreads(event, source, path))

    def _probe(self, source: FieldPath, fails: Callable[[Any], bool]) -> Found | None:
        """Tries the values that resolution most often goes wrong on, at one of the writer's fields."""
        for demand in probes(source, self._writer.shape.at(source) or self._writer.shape):
            if isinstance(answer := self._events.find(demand, fails), Found):
                return answer
        return None

    def _answer(
        self,
        known: Formula,
        events: Formula,
        assumed: list[FieldPath],
        fails: Callable[[Any], bool],
        rule: TranslatedRule | None = None,
    ) -> Answer:
        if isinstance(self._solver.ask(known & events), Unsat):
            return UNSAT
        place = next(iter(rule.reads), ()) if rule else assumed[0]
        for path in () if rule else self._resolution.defaulted:
            around = present(self._resolution.source_of(path[:-1]))
            if is_under(place, [path]) and isinstance(answer := self._events.find(around, self._is_sent), Found):
                # The default is the same in every event, so one event decides.
                return answer if any(_lies_in(each, path) for each in self._judge.errors(answer.value)) else UNSAT
        answer = self._events.find(events, fails, rule, undeclared=True)
        if isinstance(answer, Found):
            return answer
        return self._probe(self._resolution.source_of(place), fails) or _CONVERTED

    def _is_sent(self, event: Any) -> bool:
        return self._judge.serialised(event) is not None


def _lies_in(violation: Violation, path: FieldPath) -> bool:
    steps = pointer_steps(violation.path)
    return len(steps) >= len(path) and all(own in (step, EACH) for own, step in zip(path, steps, strict=False))
