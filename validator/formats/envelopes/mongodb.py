"""The documents in Debezium's changes for MongoDB, which are text in MongoDB's Extended JSON.

Extended JSON writes a type that JSON lacks as an object, such as `{"$numberLong": "7"}` or `{"$date": 1700000000000}`.
"""

import binascii
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import reduce
from typing import Any
from uuid import UUID

from validator.contract.shape import TIMES, FieldType, Shape
from validator.contract.timestamps import Instant, parse_rfc3339, read_instant
from validator.formats.codec import DecodeError
from validator.formats.edits import Edit
from validator.formats.json.codec import MAX_NUMBER_DIGITS, JsonCodec
from validator.formats.json.editing import edit_json
from validator.formats.json.values import part_of, shape_at, to_json_value

# MongoDB's Java driver writes these numbers bare, which JSON does not allow.
_STRING_OR_NOT_FINITE = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|(NaN|-?Infinity)', re.DOTALL)
_UUID_SUBTYPE = 4
_NANOS_PER_MILLI = 10**6
_INT32 = range(-(2**31), 2**31)


def read_document(text: str, codec: JsonCodec, shape: Shape | None) -> Any:
    """Returns the document with each value in its JSON form. Raises `DecodeError`."""
    try:
        return _plain(codec.decode(_as_json(text)), shape)
    except DecodeError as error:
        raise DecodeError(error.violation.code, f"in the text of MongoDB's document: {error}") from None


def edit_document(text: str, edits: Iterable[Edit], codec: JsonCodec, shape: Shape | None) -> str:
    """Applies the edits. A new value gets the MongoDB type of the one that it replaces, if it fits that."""
    data = _as_json(text)
    old = codec.decode(data)
    for edit in edits:
        new = _extended(edit.value, reduce(_item, edit.path, old), shape_at(shape, edit.path))
        data = edit_json(data, Edit(edit.path, new))
    return data.decode()


def _as_json(text: str) -> bytes:
    data = text.encode(errors="surrogatepass")
    if b"NaN" not in data and b"Infinity" not in data:
        return data
    return _STRING_OR_NOT_FINITE.sub(lambda it: b'{"$numberDouble":"%s"}' % it[1] if it[1] else it[0], data)


def _plain(value: Any, shape: Shape | None) -> Any:
    """Converts in place, because a copy of a large document would exceed the memory limit."""
    if type(value) is dict and 0 < len(value) <= 2 and not (shape and shape.type is FieldType.OBJECT):
        # A value that does not fit its type stays an object, for the contract's field to reject.
        with suppress(ValueError, TypeError, ArithmeticError):
            if (scalar := _scalar(value, shape)) is not None:
                return scalar
    if type(value) in (dict, list):
        for step, item in value.items() if type(value) is dict else enumerate(value):
            value[step] = _plain(item, part_of(shape, step))
    return value


def _scalar(value: dict[str, Any], shape: Shape | None) -> Any:
    match value:
        case {"$binary": str(data), "$type": str(subtype)} | {
            "$binary": {"base64": str(data), "subType": str(subtype)}
        }:
            is_uuid = int(subtype, 16) == _UUID_SUBTYPE and not (shape and shape.type is FieldType.BYTES)
            return str(UUID(bytes=binascii.a2b_base64(data, strict_mode=True))) if is_uuid else data
        case _ if len(value) > 1:
            return None
        case {"$oid": str(text)} | {"$uuid": str(text)} | {"$symbol": str(text)}:
            return text
        case {"$numberLong": str(text)} | {"$numberInt": str(text)}:
            return int(text)
        case {"$numberDouble": str(text)}:
            return float(text)
        case {"$numberDecimal": str(text)} if len(text) <= MAX_NUMBER_DIGITS:
            number = Decimal(text)
            if not number.is_finite():
                return float(number)
            return to_json_value(number, shape) if abs(number.adjusted()) < 300 else None
        case {"$date": written}:
            return _time(_plain(written, None), shape)
    return None


def _time(written: Any, shape: Shape | None) -> Any:
    if shape and shape.type is FieldType.INTEGER and type(written) is int:
        return written
    instant = Instant(written * _NANOS_PER_MILLI) if type(written) is int else parse_rfc3339(written)
    return (
        to_json_value(instant, shape if shape and shape.type in TIMES else None)
        if instant and instant.in_range()
        else None
    )


def _item(container: Any, step: str | int) -> Any:
    with suppress(LookupError, TypeError):
        return container[step] if type(container) in (dict, list) else None
    return None


def _extended(value: Any, old: Any, shape: Shape | None) -> Any:
    if isinstance(value, Mapping):
        return {key: _extended(item, _item(old, key), part_of(shape, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_extended(item, _item(old, at), part_of(shape, at)) for at, item in enumerate(value)]
    was = old.keys() if type(old) is dict else ()
    is_time = "$date" in was or (old is None and shape is not None and shape.type in TIMES)
    if (is_time or isinstance(value, Instant | date)) and (instant := _instant(value, shape)):
        return {"$date": instant.nanos // _NANOS_PER_MILLI}
    if type(value) is int and "$date" in was:
        return {"$date": value}
    is_decimal = "$numberDecimal" in was or (
        type(value) is Decimal and shape is not None and shape.type is FieldType.DECIMAL
    )
    if is_decimal and type(value) in (int, float, Decimal, str):
        return {"$numberDecimal": str(value)}
    if type(value) is int and ("$numberLong" in was or value not in _INT32):
        return {"$numberLong": str(value)}
    if type(value) is str and "$oid" in was and re.fullmatch("[0-9a-fA-F]{24}", value):
        return {"$oid": value}
    if isinstance(value, bytes) or (type(value) is str and "$binary" in was):
        return _binary(value, old)
    return to_json_value(value, shape)


def _instant(value: Any, shape: Shape | None) -> Instant | None:
    if isinstance(value, date):
        value = value.isoformat() if isinstance(value, datetime) else f"{value}T00:00:00Z"
    if isinstance(value, str):
        return parse_rfc3339(value) or parse_rfc3339(f"{value}T00:00:00Z")
    return read_instant(value, shape.encoding if shape else None)


def _binary(value: bytes | str, old: Any) -> dict[str, str]:
    subtype = _item(old, "$type") or _item(_item(old, "$binary"), "subType") or "00"
    with suppress(ValueError):
        if isinstance(value, str) and int(subtype, 16) == _UUID_SUBTYPE:
            value = UUID(value).bytes
    return {"$binary": to_json_value(value, None), "$type": subtype}
