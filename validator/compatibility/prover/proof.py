"""Decides one direction of compatibility between two contracts. The package's docstring explains the method."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

from validator.compatibility.diff.change import in_quotes
from validator.compatibility.prover.blind_spots import blind_spots, near_bounds
from validator.compatibility.prover.examples import Examples
from validator.compatibility.prover.failure_cases import FailureCase, failure_cases
from validator.compatibility.prover.logic.answers import UNSAT, Answer, Found, Undecided, Unsat
from validator.compatibility.prover.logic.formulas import TRUE, Formula, all_of
from validator.compatibility.prover.logic.vocabulary import NULL, one_of_values
from validator.compatibility.prover.oracle import Oracle, WireOracle, as_json
from validator.compatibility.prover.resolution import Resolution, probes
from validator.compatibility.prover.schema_rules import unproved_rules
from validator.compatibility.prover.translation.contracts import declared_formula, fields_formula
from validator.compatibility.prover.translation.rules import TranslatedRule, may_be_nan, order_facts, translate_rules
from validator.compatibility.prover.translation.schema_rules import hints_for
from validator.compatibility.prover.translation.shapes import present, shape_formula, typed
from validator.compatibility.report import Direction, DirectionStatus, Gap
from validator.compatibility.wire import wire_mismatches
from validator.compatibility.wire.differences import WireMismatch
from validator.contract.model import Contract, Format
from validator.contract.schema_rules import RuleKind, SchemaRule, label_of
from validator.contract.shape import EACH, FieldPath, FieldType, Shape, dotted, overlap
from validator.validation.schema_rules.graph import Member
from validator.verdict import Code, Violation, pointer_steps

MAX_GAPS = 200
_MAX_WIRE_EXAMPLES = 20
_MAX_HINTS_TRIED = 4
_NOT_TRANSLATED = "the prover cannot read it, and found no event that breaks it"

_Test = Callable[[Any], bool]
_INCOMPATIBLE, _UNKNOWN = DirectionStatus.INCOMPATIBLE, DirectionStatus.UNKNOWN
_CONVERTED = Undecided("there is no proof that it holds after wire resolution, and no event was found that breaks it")


def prove(writer: Contract, reader: Contract, *, strict: bool) -> Direction:
    """Decides whether `reader` accepts every event that `writer` does.

    Unless `strict` is set, producers are assumed to send only the fields that `writer` declares.
    """
    if writer.format is not reader.format:
        reason = f"events in {writer.format} cannot be read as {reader.format}"
        return _direction([Gap("", _INCOMPATIBLE, reason, Examples(writer).smallest())])
    try:
        resolves = writer.format.needs_schema and writer.schema and reader.schema
        proof = _BinaryProof(writer, reader) if resolves else _Proof(writer, reader, strict)
        gaps = list(
            islice(
                chain(proof.gaps(), proof.schema_rule_gaps(), blind_spots(writer, reader, proof.examples)), MAX_GAPS + 1
            )
        )
    except RecursionError:
        return replace(_direction([Gap("", _UNKNOWN, "the schema is nested too deeply")]), stopped=True)
    if stopped := len(gaps) > MAX_GAPS:
        gaps[-1] = Gap("", _UNKNOWN, f"the search stopped after {MAX_GAPS} differences")
    return replace(_direction(gaps), assumed_absent=tuple(proof.assumed_absent), stopped=stopped)


def _direction(gaps: list[Gap]) -> Direction:
    """Sums up the gaps. It keeps one for each field and rule, and prefers one that is incompatible."""
    best: dict[tuple[str, str | None], Gap] = {}
    for gap in gaps:
        earlier = best.setdefault((gap.field, gap.rule), gap)
        if earlier.status is _UNKNOWN and gap.status is _INCOMPATIBLE:
            best[gap.field, gap.rule] = gap
    broken = [gap for gap in best.values() if gap.status is _INCOMPATIBLE]
    status = _INCOMPATIBLE if broken else _UNKNOWN if best else DirectionStatus.COMPATIBLE
    counterexample = next((gap.counterexample for gap in broken if gap.counterexample), None)
    return Direction(status, counterexample, tuple(best.values()))


class _Proof:
    """The search for gaps between two JSON contracts."""

    def __init__(self, writer: Contract, reader: Contract, strict: bool) -> None:
        self._writer, self._reader, self._strict = writer, reader, strict
        self.examples = Examples(writer)
        self._solver = self.examples.solver
        self._reader_rules = translate_rules(reader)
        self._broken: set[FieldPath] = set()
        self.assumed_absent: dict[str, None] = {}

    @cached_property
    def _oracle(self) -> Oracle:
        return Oracle(self._reader)

    def gaps(self) -> Iterator[Gap]:
        yield from self._gaps(self.examples.valid, self.examples.rules, fields_formula(self._reader))
        yield from self._rounding_gaps()

    def schema_rule_gaps(self) -> Iterator[Gap]:
        """Yields a gap for each rule of the reader's schema or subject that the writer does not have too."""
        unproved = unproved_rules(self._writer, self._reader, self._never_sends)
        hints = hints_for(self._reader) if unproved else []
        for number, (path, rule) in enumerate(unproved):
            name = label_of(rule.name, path)
            searches = rule.kind is not RuleKind.NOT_RUN and number < _MAX_WIRE_EXAMPLES
            if searches and (found := self._breaking(path, rule, hints)):
                yield Gap(dotted(path), _INCOMPATIBLE, f"rule '{name}': {found[1].message}", as_json(found[0]), name)
            else:
                yield Gap(dotted(path), _UNKNOWN, f"rule '{name}': {_NOT_TRANSLATED}", rule=name)

    def _never_sends(self, path: FieldPath, field: Member) -> bool:
        """Whether the writer's events have no value in a field that only the reader's schema has."""
        sent = self.examples.valid & present(path)
        if self._solver.refutes(sent):
            return True
        if self._strict or self._needs_undeclared(path) or not self._solver.refutes(sent & self.examples.declared):
            return False
        if field.rules or any(part.rules or part.fields for part in field.part.leaves()):
            self.assumed_absent[dotted(path)] = None
        return True

    def _breaking(self, path: FieldPath, rule: SchemaRule, hints: list[TranslatedRule]) -> tuple[Any, Violation] | None:
        """Searches for an event of the writer that breaks a rule of the reader's schema."""

        def errors(event: Any) -> list[Violation]:
            # The rules inside an annotation have ids of their own.
            found = (
                each
                for each in self._oracle.errors(event)
                if rule.kind is RuleKind.ANNOTATION or each.rule == rule.name
            )
            return [
                it for it in found if it.rule and self._reader.shape.nearest_declared(it.path) in (path, (*path, EACH))
            ]

        own = {label_of(rule.name, path)} if rule.is_cel else None
        near = [it for it in hints if (it.rule.name in own if own else any(overlap(path, read) for read in it.reads))]
        for hint in (*near[:_MAX_HINTS_TRIED], None):
            answer = self.examples.find(hint.broken if hint else TRUE, lambda event: bool(errors(event)), hint)
            if isinstance(answer, Found):
                return answer.value, errors(answer.value)[0]
        return None

    def _rounding_gaps(self) -> Iterator[Gap]:
        """Tries numbers next to a bound on the oracle, since the solver does not model rounding."""
        for path, number in near_bounds(self._writer, self._reader, self.examples.rules, self._reader_rules):
            if found := self.examples.with_field(path, one_of_values([number])):
                for violation in self._oracle.errors(found.value):
                    if violation.rule:
                        reason = _rule_reason(violation.rule, violation.message)
                        yield Gap("", _INCOMPATIBLE, reason, as_json(found.value), violation.rule)
                    elif _is_inside(violation, path):
                        yield Gap(dotted(path), _INCOMPATIBLE, violation.message, as_json(found.value))

    def _gaps(self, known: Formula, writer_rules: list[TranslatedRule], required: Formula) -> Iterator[Gap]:
        """Checks the reader's fields and then its rules. `known` is true of every event that the reader gets."""
        for failure in failure_cases(known, required, self._solver):
            if failure.path not in self._broken and (gap := self._field_gap(known, failure)):
                yield gap
        unproved = (each for each in self._reader_rules if not any(own.implies(each) for own in writer_rules))
        yield from filter(None, (self._rule_gap(known, writer_rules, each) for each in unproved))

    def _field_gap(self, known: Formula, failure: FailureCase) -> Gap | None:
        """Returns the gap for one failure case, or None if the writer cannot send such an event."""

        def errors(event: Any) -> list[Violation]:
            return [each for each in self._oracle.errors(event) if each.rule is None]

        assumed = (*failure.path, "*") if failure.of_keys else failure.path
        event = self.examples.with_field(failure.path, failure.values)
        violations = errors(event.value) if event else []
        if not (event and any(_is_inside(each, failure.path) for each in violations)):
            if self._solver.refutes(known & failure.events):
                return None
            answer = self._search(failure.events, [assumed], lambda event: bool(errors(event)), None)
            if not isinstance(answer, Found):
                return Gap(dotted(failure.path), _UNKNOWN, answer.reason) if isinstance(answer, Undecided) else None
            event, violations = answer, errors(answer.value)
        path, violation = self._locate(failure.path, violations)
        self._broken.add(path)
        return Gap(dotted(path), _INCOMPATIBLE, violation.message, as_json(event.value))

    def _locate(self, path: FieldPath, errors: list[Violation]) -> tuple[FieldPath, Violation]:
        """Picks the field to report. For a condition or choice on an object, that is the one the oracle names."""
        inside = [each for each in errors if _is_inside(each, path)]
        for violation in inside:
            named = self._reader.shape.nearest_declared(violation.path)
            if named[: len(path)] == path and named not in self._broken:
                return named, violation
        return path, (inside or errors)[0]

    def _rule_gap(self, known: Formula, writer_rules: list[TranslatedRule], translated: TranslatedRule) -> Gap | None:
        """Returns the gap for one of the reader's rules, or None if no event of the writer can break it."""
        name = translated.rule.name

        def errors(event: Any) -> list[Violation]:
            return [each for each in self._oracle.errors(event) if each.rule == name]

        if self._solver.refutes(known & translated.broken):
            return None
        unsent = [path for path in translated.reads if self._writer.shape.at(path) is None]
        answer = self._search(translated.broken, unsent, lambda event: bool(errors(event)), translated)
        if isinstance(answer, Undecided):
            if self._solver.refutes(known & translated.broken & order_facts([*writer_rules, translated])):
                return None
            return Gap("", _UNKNOWN, f"rule '{name}': {answer.reason}", rule=name)
        if isinstance(answer, Unsat):
            return None
        reason = _rule_reason(name, errors(answer.value)[0].message)
        return Gap("", _INCOMPATIBLE, reason, as_json(answer.value), name)

    def _search(self, events: Formula, assumed: list[FieldPath], fails: _Test, rule: TranslatedRule | None) -> Answer:
        """Searches for a counterexample: a valid event that satisfies `events`, and for which `fails` is true.

        If only events with undeclared fields are left, the paths in `assumed` are recorded as assumed absent.
        """
        # A counterexample with only declared fields is more convincing, so it is tried first, even under `strict`.
        answer = self.examples.find(events, fails, rule)
        if not isinstance(answer, Found) and (self._strict or any(map(self._needs_undeclared, assumed or [()]))):
            return self.examples.find(events, fails, rule, undeclared=True)
        if isinstance(answer, Unsat):
            self.assumed_absent.update(dict.fromkeys(map(dotted, assumed or [("*",)])))
        return answer

    def _needs_undeclared(self, path: FieldPath) -> bool:
        """Whether only events with undeclared fields reach `path`. Assuming those away would prove anything."""
        while self._writer.shape.at(path) is None:
            path = path[:-1]
        return self._solver.refutes(self.examples.valid & self.examples.declared & present(path))


class _BinaryProof(_Proof):
    """The search for gaps between two Avro or two Protobuf contracts.

    It checks first that the schemas resolve, and then that the reader's `fields` and `rules` hold of what it decodes.
    """

    def __init__(self, writer: Contract, reader: Contract) -> None:
        super().__init__(writer, reader, strict=True)
        self._resolution = Resolution(writer, reader)
        self._nan_paths: set[FieldPath] = set()

    @cached_property
    def _oracle(self) -> WireOracle:
        return WireOracle(self.examples.oracle, self._reader)

    def gaps(self) -> Iterator[Gap]:
        for number, mismatch in enumerate(wire_mismatches(self._writer, self._reader)):
            if not self._is_ruled_out(mismatch):
                event = self._counterexample(mismatch) if number < _MAX_WIRE_EXAMPLES else None
                yield Gap(mismatch.field, _INCOMPATIBLE, mismatch.message, as_json(event.value) if event else None)
        changed = self._resolution.changed
        writer_rules = [
            rule for rule in self.examples.rules if not any(overlap(read, it) for read in rule.reads for it in changed)
        ]
        self._nan_paths = may_be_nan(self._resolution.read_shape, writer_rules)
        facts = (translated.passed for translated in writer_rules if self._nan_paths.isdisjoint(translated.reads))
        known = shape_formula(self._resolution.read_shape) & all_of(facts)
        yield from self._gaps(known, writer_rules, declared_formula(self._reader))

    def _rule_gap(self, known: Formula, writer_rules: list[TranslatedRule], translated: TranslatedRule) -> Gap | None:
        gap, name = super()._rule_gap(known, writer_rules, translated), translated.rule.name
        if gap or not (nan_paths := sorted(self._nan_paths.intersection(translated.reads))):
            return gap
        return Gap("", _UNKNOWN, f"rule '{name}': '{dotted(nan_paths[0])}' may be NaN; give it a bound", rule=name)

    def _never_sends(self, path: FieldPath, field: Member) -> bool:
        return field.is_optional

    def _is_ruled_out(self, mismatch: WireMismatch) -> bool:
        """Whether the writer's own constraints keep it from sending the values that the reader's type rejects."""
        written = self._writer.shape.at(mismatch.source)
        # In a recursive type the same mismatch recurs further in, where the constraints do not apply.
        if not (mismatch.accepted and written) or self._has_hidden_fields:
            return False
        return self._solver.refutes(shape_formula(written) & ~NULL & ~shape_formula(mismatch.accepted))

    @cached_property
    def _has_hidden_fields(self) -> bool:
        return any(shape.opaque for _, shape in self._writer.shape.walk())

    def _counterexample(self, mismatch: WireMismatch) -> Found | None:
        """Searches for an event that shows a mismatch between the schemas."""
        path = self._reader.shape.paths.get(mismatch.field, ())

        def fails(event: Any) -> bool:
            return any(_is_inside(each, path) or each.code is Code.MALFORMED for each in self._oracle.errors(event))

        if mismatch.accepted:
            # A union's shape has no type, so the type that the value must have is stated here.
            kind = Shape(FieldType.STRING if mismatch.accepted.type is FieldType.UUID else mismatch.accepted.type)
            outside = present(mismatch.source, typed(kind) & ~shape_formula(mismatch.accepted))
            if isinstance(answer := self.examples.find(outside, fails), Found):
                return answer
        # A Protobuf field whose number changed has no mapping from the writer, but it has the same name there.
        source = path if self._writer.shape.at(path) else self._resolution.source_of(path)
        found = self._probe(source, fails)
        if found or self._writer.format is Format.AVRO:
            return found
        return self._probe(source, lambda event: self._oracle.misreads(event, source, path))

    def _probe(self, source: FieldPath, fails: _Test) -> Found | None:
        """Tries, at one of the writer's fields, the values that schema resolution most often fails on."""
        for formula in probes(source, self._writer.shape.at(source) or self._writer.shape):
            if isinstance(answer := self.examples.find(formula, fails), Found):
                return answer
        return None

    def _search(self, events: Formula, assumed: list[FieldPath], fails: _Test, rule: TranslatedRule | None) -> Answer:
        place = next(iter(rule.reads), ()) if rule else assumed[0]
        for path in () if rule else self._resolution.defaulted:
            around = present(self._resolution.source_of(path[:-1]))
            if place[: len(path)] == path and isinstance(answer := self.examples.find(around, self._is_sent), Found):
                # The default is the same in every event, so one event decides.
                return answer if any(_is_inside(each, path) for each in self._oracle.errors(answer.value)) else UNSAT
        answer = self.examples.find(events, fails, rule, undeclared=True)
        if isinstance(answer, Found):
            return answer
        return self._probe(self._resolution.source_of(place), fails) or _CONVERTED

    def _is_sent(self, event: Any) -> bool:
        return self._oracle.serialised(event) is not None


def _is_inside(violation: Violation, path: FieldPath) -> bool:
    steps = pointer_steps(violation.path)
    return len(steps) >= len(path) and all(own in (step, EACH) for own, step in zip(path, steps, strict=False))


def _rule_reason(name: str, message: str) -> str:
    # A rule without a message of its own says "expected" and its expression, which reports show as one piece of code.
    expression = message.removeprefix("expected ")
    return f"rule '{name}': {message if expression == message else f'expected {in_quotes(expression)}'}"
