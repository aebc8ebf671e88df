"""A contract, compiled: record bytes in, verdict out."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, Final

from validator.contract.json_schema import ANNOTATIONS, JsonSchema
from validator.contract.model import Contract, Envelope, Format
from validator.contract.shape import EACH, AdditionalFields, FieldPath, FieldType, Shape
from validator.errors import ContractError, Problem
from validator.formats.codec import Codec, DecodeError, Partial, ReadOptions, SchemaMismatch
from validator.formats.codecs import codec_for
from validator.formats.json.codec import JsonCodec, reads_exact_numbers
from validator.formats.json.values import spelt
from validator.records import Headers
from validator.validation.budget import Budget
from validator.validation.cel import RuleSet
from validator.validation.collector import TooManyViolations, ViolationCollector
from validator.validation.fields.fast_check import FastCheck
from validator.validation.fields.field_types import rounder_for
from validator.validation.fields.shape_check import ShapeCheck
from validator.validation.json_schema.check import SchemaCheck
from validator.verdict import CLEAN, Verdict

Inspect = Callable[[bytes, Headers | None], tuple[Any, Verdict]]

# Stands for the event of a record that could not be decoded. None would not do: it is what `null` decodes to.
NO_EVENT: Final = object()

_ANYTHING = Shape(FieldType.ANY, nullable=True)
# These give dates, timestamps and bytes, which JSON does not have.
_TYPED_ENVELOPES = (Envelope.CONNECT, Envelope.DEBEZIUM)
_DEFAULT_OPTIONS = ReadOptions()


class Checker:
    """Holds no state between records. Tombstones and version headers are the caller's business."""

    def __init__(self, contract: Contract, options: ReadOptions = _DEFAULT_OPTIONS) -> None:
        self.contract = contract
        self._options = options
        self._codec = codec_for(contract, options)
        self._decode = self._codec.decode
        self._json_values = contract.format is Format.JSON and contract.envelope not in _TYPED_ENVELOPES
        self._schema = SchemaCheck(contract.schema, options) if isinstance(contract.schema, JsonSchema) else None
        self._fields = ShapeCheck(contract.declared or _ANYTHING, json_values=self._json_values)
        self._round = rounder_for(contract.declared) if contract.declared and contract.format is Format.JSON else None
        # Most contracts decode fractions as doubles, so only a record that is read again has any to round.
        self._always_rounds = self._round is not None and (reads_exact_numbers(contract) or not self._json_values)
        self._passes = self._screen(rounds=self._always_rounds)
        self._passes_rounded = self._screen(rounds=True)
        declared = contract.declared.walk() if contract.declared and contract.format is Format.JSON else ()
        self._integers = [path for path, shape in declared if shape.type is FieldType.INTEGER]
        self._rules = RuleSet(contract.rules, contract.shape, json_values=self._json_values)
        self._undecided, self._broken_rules = self._rules.undecided, self._rules.evaluate

    def check(self, value: bytes, headers: Headers | None = None) -> Verdict:
        return self.decode_and_check(value, headers)[1]

    def decode_and_check(self, value: bytes, headers: Headers | None = None) -> tuple[Any, Verdict]:
        """Like `check`, for callers that need the event too."""
        # Every record comes this way, so it is spared the calls to `_inspect` and `judge`.
        try:
            event = self._decode(value, headers)
        except (DecodeError, SchemaMismatch) as fault:
            return self._after(fault)
        if self._passes(event):
            return event, self._by_rules(event) if self._undecided(event) else CLEAN
        if self._may_be_rounded(event):
            # Two copies of a large event would pass the memory limit.
            del event
            return self.read_and_check(self._fraction_codec.decode, value, headers)
        return event, self._explain(event, ViolationCollector())

    def _may_be_rounded(self, event: Any) -> bool:
        """Whether an integer field holds a whole double, which may have lost a small fraction when it was decoded."""
        return any(_holds_whole_double(event, path) for path in self._integers)

    @cached_property
    def _fraction_codec(self) -> Codec:
        """This is slower for every number with a point, so it only reads a record again when that is needed."""
        return codec_for(self.contract, replace(self._options, keep_small_fractions=True))

    def streaming_validator(self, paths: Iterable[FieldPath]) -> Inspect:
        """Like `inspect` and often faster, for a caller that reads no more of the event than `paths`."""
        codec, sieve = self._codec, self._fields.sieve
        if sieve is None or self._schema is not None or self._always_rounds or type(codec) is not JsonCodec:
            return self.decode_and_check
        starts = {path[:1] for path in chain(paths, *self._rules.reads.values())}
        if () in starts or (EACH,) in starts:
            return self.decode_and_check
        from validator._speedups.checks import JsonSkimmer
        from validator._speedups.shapes import ANYTHING

        return JsonSkimmer(
            sieve,
            ANYTHING,
            wanted=[name for (name,) in starts],
            codec=codec,
            undecided=self._undecided,
            inspect=self.decode_and_check,
        ).skim

    def check_mapping(self, mapping: Mapping[str, object]) -> Verdict:
        return self._inspect_with(lambda codec: codec.from_python(mapping))[1]

    def _inspect_with(self, read: Callable[[Codec], Any]) -> tuple[Any, Verdict]:
        try:
            event = read(self._codec)
        except (DecodeError, SchemaMismatch) as fault:
            return self._after(fault)
        if self._passes(event):
            return event, self._by_rules(event)
        if self._may_be_rounded(event):
            return self.read_and_check(read, self._fraction_codec)
        return event, self._explain(event, ViolationCollector())

    def check_event(self, event: Any) -> Verdict:
        return self._by_rules(event) if self._passes_rounded(event) else self._explain(event, ViolationCollector())

    def _by_rules(self, event: Any) -> Verdict:
        with Budget():
            broken = self._broken_rules(event)
        return ViolationCollector(broken).verdict() if broken else CLEAN

    def _screen(self, *, rounds: bool) -> Callable[[Any], bool]:
        """One call into compiled code for most contracts, and two where fields add to a JSON Schema."""
        passes, rounded = self._fields.passes, self._round
        fields_pass: FastCheck = (lambda event: passes(rounded(event))) if rounds and rounded else passes
        if self._schema is None:
            return fields_pass
        if self._schema.backtracks:
            # Its patterns need the record's budget, which only `_explain` opens.
            return lambda event: False
        schema_passes = self._schema.passes
        if not self._json_values:
            return lambda event: schema_passes(self._as_json(event)) and fields_pass(event)
        if self.contract.declared is None:
            return schema_passes
        return lambda event: schema_passes(event) and fields_pass(event)

    def _as_json(self, event: Any) -> Any:
        return event if self._json_values else spelt(event, self.contract.shape)

    def read_and_check(self, read: Callable[..., Any], *source: object) -> tuple[Any, Verdict]:
        try:
            event = read(*source)
        except (DecodeError, SchemaMismatch) as fault:
            return self._after(fault)
        return event, self.check_event(event)

    def _after(self, fault: DecodeError | SchemaMismatch) -> tuple[Any, Verdict]:
        if isinstance(fault, DecodeError):
            return NO_EVENT, Verdict((fault.violation,), 1)
        if not isinstance(fault, Partial):
            return fault.event, self._explain(fault.event, ViolationCollector(fault.violations, fault.total))
        tally = ViolationCollector(fault.violations, fault.total, fault.withheld)
        if fault.event is None:
            return NO_EVENT, tally.verdict()
        return fault.event, self._explain(fault.event, tally)

    def _explain(self, event: Any, tally: ViolationCollector) -> Verdict:
        with Budget():
            try:
                if self._schema is not None:
                    self._schema.report(self._as_json(event), tally)
                tally.close_schema(self.contract.shape)
                self._fields.report(self._round(event) if self._round else event, None, tally)
            except TooManyViolations:
                return tally.verdict()
            for violation in self._broken_rules(event, tally.unreadable, is_invalid=tally.has_errors):
                tally.keep(violation)
        return tally.verdict()


def _holds_whole_double(value: Any, path: FieldPath) -> bool:
    if not path:
        return type(value) is float and value.is_integer()
    if type(value) is dict and path[0] != EACH:
        return _holds_whole_double(value.get(path[0]), path[1:])
    items = value.values() if type(value) is dict else value if type(value) is list else ()
    return any(_holds_whole_double(item, path[1:]) for item in items)


def require_promises(contract: Contract) -> None:
    """A gate that checks nothing would look like one that finds nothing."""
    shape, schema = contract.shape, contract.schema
    if isinstance(schema, JsonSchema) and _says_nothing(schema):
        schema = None
    if schema is None and not (shape.fields or contract.rules or shape.additional_fields is not AdditionalFields.ALLOW):
        message = f"contract '{contract.name}' promises nothing, so every event would pass"
        raise ContractError(Problem(contract.place, message, "Add 'fields', a 'schema' or 'rules'."))


def _says_nothing(schema: JsonSchema) -> bool:
    return schema.linked is True or (isinstance(schema.linked, dict) and schema.linked.keys() <= ANNOTATIONS)
