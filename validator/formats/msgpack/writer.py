"""Encodes values as MessagePack, for a repair and for a mapping that a producer has yet to serialise."""

import struct
from decimal import Decimal
from typing import Any

from msgspec.msgpack import Encoder, Ext

from validator.contract.shape import FieldType, Shape
from validator.contract.timestamps import NANOS_PER_SECOND, Instant, parse_rfc3339
from validator.formats.json.values import part_of, to_json_value
from validator.formats.msgpack.reader import TIMESTAMP_TYPE, malformed
from validator.formats.python_values import event_of

_encode = Encoder().encode


def encode_msgpack(value: object, shape: Shape | None, old: Any = None) -> bytes:
    """Serialises a value. Raises `DecodeError` for one that MessagePack cannot hold.

    A time or bytes can be written in more than one way, so they take the form of the `old` value that they replace.
    """
    try:
        return _encode(_writable(event_of(value), shape, old))
    except OverflowError:
        raise malformed("an integer of more than 64 bits, or a time out of range") from None


def _writable(value: Any, shape: Shape | None, old: Any) -> Any:
    if type(value) is dict:
        olds = old if type(old) is dict else {}
        return {key: _writable(item, part_of(shape, key), olds.get(key)) for key, item in value.items()}
    if type(value) is list:
        old_item = old[0] if type(old) is list and old else None
        return [_writable(item, part_of(shape, 0), old_item) for item in value]
    if type(old) is Instant and type(value) is str:
        value = parse_rfc3339(value) or value
    # Where there is no old time, a declared field's `encoding` says how to write it.
    if type(value) is Instant and (type(old) is Instant or (shape is None and type(old) is not str)):
        return _timestamp(value)
    if type(value) is bytes and not (type(old) is str and shape and shape.type is FieldType.BYTES):
        return value
    value = to_json_value(value, shape)
    return _number(value, shape) if type(value) is Decimal else value


def _timestamp(instant: Instant) -> Ext:
    seconds, nanos = divmod(instant.nanos, NANOS_PER_SECOND)
    if 0 <= seconds < 2**34:
        return Ext(TIMESTAMP_TYPE, (nanos << 34 | seconds).to_bytes(8))
    return Ext(TIMESTAMP_TYPE, struct.pack(">Iq", nanos, seconds))


def _number(number: Decimal, shape: Shape | None) -> int | float:
    declared = shape.type if shape else None
    is_whole = number == number.to_integral_value()
    if is_whole and declared is not FieldType.NUMBER and (declared is FieldType.INTEGER or "." not in str(number)):
        return int(number)
    if declared is FieldType.DECIMAL and Decimal(repr(float(number))) != number:
        raise malformed("a decimal with more digits than a double holds; give its field 'encoding: string'")
    return float(number)
