"""Builds the compiled reader for one Protobuf message."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

from validator._speedups import protobuf_readers, readers
from validator._speedups.readers import Converted, Reader
from validator.formats.avro.wire import read_float
from validator.formats.faults import ABSENT
from validator.formats.protobuf import values
from validator.formats.protobuf.from_python import zero_of
from validator.formats.protobuf.nodes import INTEGER_RANGES, Field, Label, Message, WellKnown
from validator.formats.protobuf.wire import WireType, is_packable, wire_type_of

_Finish = Callable[[Any], object]


def _fixed_integer(size: int, *, signed: bool) -> Reader:
    return Converted(readers.Fixed(size), partial(int.from_bytes, byteorder="little", signed=signed))


_SCALARS = {
    "bool": readers.Boolean(),
    "float": Converted(readers.Fixed(4), read_float),
    "double": readers.Double(),
    "string": readers.Span(zigzag=False, is_text=True),
    "bytes": readers.Span(zigzag=False, is_text=False),
    **{kind: readers.Signed(INTEGER_RANGES[kind], zigzag=False) for kind in ("int32", "int64")},
    **{kind: readers.Signed(INTEGER_RANGES[kind], zigzag=True) for kind in ("sint32", "sint64")},
    **{kind: readers.Unsigned(INTEGER_RANGES[kind]) for kind in ("uint32", "uint64")},
    **{f"fixed{bits}": _fixed_integer(bits // 8, signed=False) for bits in (32, 64)},
    **{f"sfixed{bits}": _fixed_integer(bits // 8, signed=True) for bits in (32, 64)},
}


def reader_for(root: Message) -> Reader:
    if root.well_known:
        return Reader()
    nested = {message: protobuf_readers.ProtobufMessage(is_nested=True) for message in root.reachable()}
    as_values = {message: _as_value(message, reader) for message, reader in nested.items()}
    outermost = protobuf_readers.ProtobufMessage(is_nested=False)
    for message, reader in (*nested.items(), (root, outermost)):
        _define(reader, message, as_values)
    return outermost


def _define(reader: protobuf_readers.ProtobufMessage, message: Message, messages: dict[Message, Reader]) -> None:
    fields = []
    slots: dict[object, int] = {}
    for position, field in enumerate(message.fields):
        initial, finish = _initial_value(field, in_entry=message.is_entry)
        compiled = protobuf_readers.ProtobufField(field, _value(field, messages), initial, finish)
        tags = (field.number << 3 | wire_type for wire_type in _wire_types(field))
        compiled.place(position, slots.setdefault(field.oneof or field.number, position), *tags)
        fields.append(compiled)
    reader.define(fields)


def _wire_types(field: Field) -> tuple[WireType, ...]:
    """Returns the wire types in which the compiled reader accepts one value of the field, and a packed list."""
    if field.misread or field.kind == "group" or (field.label is Label.MAP and any(it.misread for it in field.entry)):
        return ()
    return (wire_type_of(field), WireType.SIZED) if field.is_repeated and is_packable(field) else (wire_type_of(field),)


def _value(field: Field, messages: dict[Message, Reader]) -> Reader:
    if field.message is not None:
        return messages[field.message]
    return _SCALARS[field.kind] if field.enum is None else Converted(_SCALARS["int64"], field.enum.symbols.__getitem__)


def _initial_value(field: Field, *, in_entry: bool) -> tuple[object, _Finish | None]:
    """Returns the field's value before it is read, and the function to apply to it once its message is read."""
    if field.is_repeated:
        finish = partial(_as_map, *(it.name for it in field.entry)) if field.label is Label.MAP else None
        return (ABSENT, finish) if field.is_writer_only and not field.misread else ((), finish or _as_list)
    if field.label is Label.IMPLICIT or in_entry:
        is_plain = field.message is None and zero_of(field) is not None
        return (zero_of(field), None) if is_plain else (ABSENT, _required)
    if field.label is Label.REQUIRED:
        return ABSENT, _required
    is_wrapper = field.message is not None and field.message.well_known is WellKnown.WRAPPER
    return None if is_wrapper and not (field.oneof or field.is_writer_only or field.misread) else ABSENT, None


def _as_value(message: Message, reader: Reader) -> Reader:
    """Wraps the reader of a well-known message, which an event holds as one plain value."""
    names = [field.name for field in message.fields]
    if message.well_known is None:
        return reader
    if [field.number for field in message.fields] != list(range(1, len(names) + 1)):
        return Reader()
    match message.well_known:
        case WellKnown.TIMESTAMP:
            is_standard = all(field.label is Label.IMPLICIT for field in message.fields)
            return protobuf_readers.ProtobufTimestamp() if is_standard else Reader()
        case WellKnown.DECIMAL:
            return Converted(reader, lambda it: values.decimal(it[names[0]], it[names[2]], readers.FALL_BACK_ON_FAULT))
        case WellKnown.VALUE:
            # The first field of a Value is its null.
            return Converted(reader, lambda it: next((it[name] for name in names[1:] if name in it), None))
    return Converted(reader, itemgetter(names[0]))


def _required(value: object) -> object:
    if value is ABSENT:
        raise readers.Fallback
    return value


def _as_list(items: list[object] | tuple[()]) -> list[object]:
    return items or []


def _as_map(key: str, value: str, entries: Any) -> object:
    if entries is ABSENT:
        return ABSENT
    return {it[key] if type(it[key]) is str else str(it[key]).lower(): it[value] for it in entries}
