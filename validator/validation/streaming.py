"""Sets up the compiled scanner for a contract's format, framing and envelope.

A scanner only ever accepts. Every record that is invalid or unusual goes to `Checker.decode_and_check`, so nothing
here needs to explain a fault.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple, Protocol

from validator import _speedups
from validator.contract.model import Contract, Envelope, Framing
from validator.contract.shape import ANYTHING, FieldType, Shape
from validator.formats.codec import Codec, CompiledReader, DecodeError, ReadOptions, Writer
from validator.formats.json.codec import JsonCodec
from validator.records import Headers
from validator.validation.fields.field_types import rounder_for
from validator.validation.fields.shape_check import ShapeCheck
from validator.verdict import Verdict

DecodeAndCheck = Callable[[bytes, Headers | None], tuple[Any, Verdict]]

# Connect's converter writes its wrapper in this way, with the same schema in every record of a table.
_WRAPPER_START, _BEFORE_PAYLOAD = b'{"schema":', b',"payload":'
# Producers choose the schemas in wrappers, so the memory for remembering them has a limit.
_MAX_WRAPPERS = 32
_MAX_WRAPPER_BYTES = 2**17
# Building a scanner costs more than several records do. So with all places taken, this many records of other schemas
# go without one before the scanners are dropped.
_MAX_MISSES = 1000


class ScanPlan(NamedTuple):
    """What the scanner checks in a record, and what it does afterwards."""

    # The compiled check of the outermost object.
    root: Any
    # The event's top-level fields that are built.
    wanted: frozenset[str]
    codec: JsonCodec
    # Given those fields of a record that has passed the scan, this says whether it may still have a violation.
    needs_more: Callable[[Any], object]
    # This then gives the verdict. If it is None, the record falls back.
    check_rules: Callable[[Any], Verdict] | None
    fall_back: DecodeAndCheck
    # Gives the result for a record whose framing is wrong.
    reject: Callable[[DecodeError], tuple[Any, Verdict]]
    # The compiled check of the event, if the outermost object is an envelope around it.
    row: Any = None
    # Where that object starts, and whether the closing brace of Connect's wrapper follows it.
    start: int = 0
    is_wrapped: bool = False


def binary_validator(plan: ScanPlan, contract: Contract, options: ReadOptions, codec: Codec) -> DecodeAndCheck:
    """Returns the function that validates Avro or Protobuf records. `codec` is the contract's own."""
    from validator.formats.framing import id_header

    if contract.envelope is not Envelope.NONE:
        return plan.fall_back
    scanner_for = _speedups.load("shapes").binary_scanner
    if contract.framing is Framing.CONFLUENT:
        return _by_writer(plan, lambda it, writer: scanner_for(it, writer.compiled), contract, options, codec)
    # Without a schema, the contract's codec is not Avro's or Protobuf's, and has no compiled reader.
    compiled: CompiledReader | None = getattr(codec, "compiled", None)
    # Every record starts with the empty prefix. One with a schema id header is left to the codec, which may refuse it.
    unframed = _by_prefix(plan.fall_back, id_header(options))
    unframed.remember(b"", scanner_for(plan, compiled))
    return unframed.validate


def json_validator(
    plan: ScanPlan, contract: Contract, options: ReadOptions, codec: Codec, fields: ShapeCheck
) -> DecodeAndCheck:
    """Returns the function that validates JSON records. `plan` is for an event with nothing around it."""
    is_framed = contract.framing is Framing.CONFLUENT
    if contract.envelope is Envelope.NONE:
        # Without an envelope, the Connect schema that a writer may have registered plays no part.
        return _by_writer(plan, lambda it, _: _scanner(it), contract, options, codec) if is_framed else _scanner(plan)
    shape = contract.shape
    is_plain_row = shape.type is FieldType.OBJECT and not (shape.nullable or shape.element or contract.schema)
    if contract.envelope is Envelope.CLOUDEVENTS or options.is_key or not is_plain_row:
        return plan.fall_back
    scanner_for = partial(_connect_scanner, contract, fields)
    if contract.envelope is Envelope.CONNECT:
        # A framed event that looks like a wrapper is unwrapped too, and only the codec can tell that. An unframed
        # record without its wrapper is malformed.
        return plan.fall_back if is_framed else _ByWrapper(plan, scanner_for, plan.fall_back).validate
    # Debezium's changes come with framing, in Connect's wrapper, or bare.
    if is_framed:
        return _by_writer(plan, lambda it, writer: scanner_for(it, writer.connect_schema), contract, options, codec)
    return _ByWrapper(plan, scanner_for, scanner_for(plan, None)).validate


# Returns the scanner for a plan and for the Connect schema of the records, which is None if they have none.
_ScannerFor = Callable[[ScanPlan, Any], DecodeAndCheck]


def _scanner(plan: ScanPlan) -> DecodeAndCheck:
    validate: DecodeAndCheck = _speedups.load("shapes").json_scanner(plan)
    return validate


class _ByPrefix(Protocol):
    """The compiled `ByPrefix`, which saves a choice in Python while consecutive records start with the same bytes."""

    validate: DecodeAndCheck

    def remember(self, prefix: bytes, validate: DecodeAndCheck) -> None: ...


def _by_prefix(otherwise: DecodeAndCheck, header: str | None = None) -> _ByPrefix:
    by_prefix: _ByPrefix = _speedups.load("checks").ByPrefix(otherwise, header)
    return by_prefix


def _by_writer(
    plan: ScanPlan,
    scanner_for: Callable[[ScanPlan, Writer], DecodeAndCheck],
    contract: Contract,
    options: ReadOptions,
    codec: Codec,
) -> DecodeAndCheck:
    """Returns a function that gives each framed record to the scanner for its schema id."""
    from validator.formats.framed_codec import MAX_WRITERS, FramedCodec
    from validator.formats.framing import id_header

    # With an envelope, the contract's codec does not expose the framing, so a second codec finds the writers.
    writer_of = (codec if isinstance(codec, FramedCodec) else FramedCodec(contract, options, None)).writer_of

    @lru_cache(MAX_WRITERS)
    def scanner_of(writer: Writer, start: int) -> DecodeAndCheck:
        return scanner_for(plan._replace(start=start), writer)

    def validate(value: bytes, headers: Headers | None) -> tuple[Any, Verdict]:
        try:
            writer, start = writer_of(value, headers)
        except DecodeError as error:
            # Falling back would ask the registry about an unknown id for a second time.
            return plan.reject(error)
        scan = scanner_of(writer, start)
        if start:
            # No schema reference is the start of another, so a record that starts with this one needs no parsing.
            last.remember(value[:start], scan)
        return scan(value, headers)

    last = _by_prefix(validate, id_header(options))
    return last.validate


class _ByWrapper:
    """Gives each record to the scanner for the schema in its Connect wrapper, so that a schema is parsed only once."""

    def __init__(self, plan: ScanPlan, scanner_for: _ScannerFor, unwrapped: DecodeAndCheck) -> None:
        self._plan, self._scanner_for, self._unwrapped = plan, scanner_for, unwrapped
        self._scanners: dict[bytes, DecodeAndCheck] = {}
        self._misses = 0
        self._last = _by_prefix(self._choose_and_validate)
        self.validate = self._last.validate

    def _choose_and_validate(self, value: bytes, headers: Headers | None) -> tuple[Any, Verdict]:
        end = value.find(_BEFORE_PAYLOAD, 0, _MAX_WRAPPER_BYTES) if value.startswith(_WRAPPER_START) else -1
        if end < 0:
            return self._unwrapped(value, headers)
        opening = value[: end + len(_BEFORE_PAYLOAD)]
        scan = self._scanner_after(opening)
        if opening in self._scanners:
            self._last.remember(opening, scan)
        return scan(value, headers)

    def _scanner_after(self, opening: bytes) -> DecodeAndCheck:
        if (scanner := self._scanners.get(opening)) is not None:
            return scanner
        if len(self._scanners) >= _MAX_WRAPPERS:
            self._misses += 1
            if self._misses <= _MAX_MISSES:
                return self._plan.fall_back
            self._scanners, self._misses = {}, 0
        return self._scanners.setdefault(opening, self._new_scanner(opening))

    def _new_scanner(self, opening: bytes) -> DecodeAndCheck:
        """Returns the scanner for the records that have `opening` before their payload."""
        try:
            # This fails if the key `payload` that was found lies inside the schema.
            wrapper = self._plan.codec.decode(opening + b"null}")
        except DecodeError:
            return self._plan.fall_back
        schema = wrapper["schema"]
        if wrapper.keys() != {"schema", "payload"} or not (schema is None or type(schema) is dict):
            return self._plan.fall_back
        return self._scanner_for(self._plan._replace(start=len(opening), is_wrapped=True), schema)


class _LogicalColumn(NamedTuple):
    """A column whose value must be decoded before it can be checked, such as a decimal in base64."""

    name: str
    connect_schema: Any
    # This is None if the contract does not declare the column.
    shape: Shape | None
    round_numbers: Callable[[Any], Any] | None
    passes: Callable[[Any], bool]


def _connect_scanner(contract: Contract, fields: ShapeCheck, plan: ScanPlan, schema: Any) -> DecodeAndCheck:
    """Returns the scanner for Connect's records of one schema.

    A column with a logical type is only built by the scan. It is decoded and checked afterwards, as in the codec.
    """
    from validator.formats.envelopes.debezium import ROW_FIELD
    from validator.formats.envelopes.logical_types import fields_of, is_read_as_written, member, with_logical_types

    speedups, shape = _speedups.load("shapes"), contract.shape
    holds_changes = contract.envelope is Envelope.DEBEZIUM
    if holds_changes:
        schema = fields_of(schema).get(ROW_FIELD)
    # A row whose own schema names a logical type is not an ordinary row.
    if not is_read_as_written({"name": member(schema, "name")}, None):
        return plan.fall_back
    columns, rest = fields_of(schema), member(schema, "values")
    checks = {name: fields.of_field(name).compiled for name in shape.fields}
    logical: list[_LogicalColumn] = []
    for name in plan.wanted | shape.fields.keys():
        column, declared = columns.get(name, rest), shape.fields.get(name)
        if not is_read_as_written(column, declared):
            passes = checks.get(name, speedups.ANY_VALUE).passes
            logical.append(_LogicalColumn(name, column, declared, rounder_for(declared or ANYTHING), passes))
            if declared is not None:
                checks[name] = speedups.ANY_VALUE
    may_break_a_rule = plan.needs_more

    def needs_more(row: dict[str, Any]) -> object:
        """Decodes the logical types in place, so that the rules and the quality checks get the decoded values."""
        for name, column, declared, round_numbers, passes in logical:
            if name in row:
                value = row[name] = with_logical_types(row[name], column, declared)
                if not passes(round_numbers(value) if round_numbers else value):
                    return True
        return may_break_a_rule(row)

    root = speedups.check_for(shape, checks, None, json_values=False)
    # A column that Debezium left out excuses violations, so only the codec can give the verdict on a row that has any.
    plan = plan._replace(root=root, check_rules=None)
    if logical:
        plan = plan._replace(wanted=plan.wanted.union(it.name for it in logical), needs_more=needs_more)
    return _scanner(plan._replace(root=_change_check(root), row=root) if holds_changes else plan)


def _change_check(row: Any) -> Any:
    """Returns the compiled check of a change that leaves a row. Deletes and truncates fail it, and so fall back."""
    from validator.formats.envelopes.debezium import ROW_FIELD, WITH_ROW

    check_for = partial(_speedups.load("shapes").check_for, element=None, json_values=True)
    operation = Shape(FieldType.STRING, required=True, allowed_values=WITH_ROW)
    change = Shape(FieldType.OBJECT, fields={ROW_FIELD: Shape(FieldType.OBJECT, required=True), "op": operation})
    return check_for(change, {ROW_FIELD: row, "op": check_for(operation, {})})
