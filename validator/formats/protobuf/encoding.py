"""Encodes an event as Protobuf. Each value must first have been through `from_python`."""

from collections.abc import Iterator
from decimal import Decimal
from struct import pack
from typing import Any

from validator.contract.timestamps import NANOS_PER_SECOND
from validator.formats.avro.wire import write_long, write_varint
from validator.formats.protobuf.from_python import VALUE_FIELDS, key_from_python, kind_of
from validator.formats.protobuf.nodes import Field, Label, Message, WellKnown
from validator.formats.protobuf.wire import WireType, wire_type_of, write_record

_STRUCT_CODES = {"double": "d", "float": "f", "fixed32": "I", "sfixed32": "i", "fixed64": "Q", "sfixed64": "q"}


def encode(message: Message, event: Any) -> bytes:
    fields = _well_known_fields(message, event) if message.well_known else event
    return b"".join(encode_field(field, fields[field.name]) for field in message.fields if field.name in fields)


def encode_field(field: Field, value: Any) -> bytes:
    """Encodes a whole field. An empty list, or a zero in a field without presence, takes no bytes."""
    if field.label is Label.MAP:
        return b"".join(_encode_entry(field, key, item) for key, item in value.items())
    if field.label is Label.REPEATED and field.packed and value:
        return write_record(field.number, WireType.SIZED, b"".join(_encode_payload(field, item) for item in value))
    if field.label is Label.REPEATED:
        return b"".join(encode_item(field, item) for item in value)
    if value is None and not (field.message and field.message.well_known is WellKnown.VALUE):
        return b""
    payload = _encode_payload(field, value)
    is_zero = not payload if wire_type_of(field) is WireType.SIZED else not any(payload)
    return (
        b"" if is_zero and field.label is Label.IMPLICIT else write_record(field.number, wire_type_of(field), payload)
    )


def encode_item(field: Field, value: Any) -> bytes:
    return write_record(field.number, wire_type_of(field), _encode_payload(field, value))


def _encode_entry(field: Field, key: str, value: Any) -> bytes:
    key_field, value_field = field.entry
    entry = encode_item(key_field, key_from_python(key_field, key)) + encode_item(value_field, value)
    return write_record(field.number, WireType.SIZED, entry)


def _encode_payload(field: Field, value: Any) -> bytes:
    if field.message is not None:
        return encode(field.message, value)
    if field.kind in ("string", "bytes"):
        return value.encode() if isinstance(value, str) else bytes(value)
    if field.kind in _STRUCT_CODES:
        return pack(f"<{_STRUCT_CODES[field.kind]}", value)
    if field.enum is not None:
        return write_varint(field.enum.numbers[value])
    return write_long(value) if field.kind.startswith("sint") else write_varint(int(value))


def _well_known_fields(message: Message, value: Any) -> dict[str, Any]:
    """Returns the fields of the well-known message that stands for a plain value."""
    names = [field.name for field in message.fields]
    match message.well_known:
        case WellKnown.TIMESTAMP:
            return dict(zip(names, divmod(value.nanos, NANOS_PER_SECOND), strict=True))
        case WellKnown.DECIMAL:
            return dict(zip(names, _decimal_parts(value), strict=True))
        case WellKnown.VALUE:
            return {names[0]: "NULL_VALUE"} if value is None else {names[VALUE_FIELDS[kind_of(value)] - 1]: value}
    return {names[0]: value}


def _decimal_parts(value: Decimal) -> Iterator[bytes | int]:
    sign, digits, exponent = value.as_tuple()
    unscaled = int(Decimal((sign, digits, 0)))
    yield from (unscaled.to_bytes(unscaled.bit_length() // 8 + 1, signed=True), len(digits), -int(exponent))
