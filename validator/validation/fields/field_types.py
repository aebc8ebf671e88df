"""Reads a value as its declared type, so that constraints apply to what it means and not to how it was written."""

import binascii
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any

from validator.contract.shape import FieldType, Shape
from validator.contract.timestamps import (
    FIRST_SECOND,
    NANOS_PER_SECOND,
    NANOS_PER_UNIT,
    Encoding,
    Instant,
    read_instant,
)
from validator.validation.string_formats import format_matcher, format_message
from validator.verdict import Code

DECIMAL_TEXT = re.compile(r"[+-]?(?:[0-9]{1,1000}(?:\.[0-9]{0,1000})?|\.[0-9]{1,1000})(?:[eE][+-]?[0-9]{1,3})?")
_JSON_OBJECT_TEXT = re.compile(r'\s*(?:\[\s*)?\{\s*["}]')
# RFC 3339 has a year 0 and Python does not. This stands for it, as every bound lies after it.
_YEAR_ZERO = Instant(FIRST_SECOND * NANOS_PER_SECOND - 1)

_KINDS: dict[type, str] = {
    type(None): "null",
    bool: "a boolean",
    int: "an integer",
    float: "a number",
    Decimal: "a number",
    str: "a string",
    bytes: "bytes",
    list: "an array",
    dict: "an object",
    date: "a date",
    Instant: "a timestamp",
}


@dataclass(slots=True)
class TypeMismatch:
    """A reader returns this in place of a value that does not have the field's type."""

    code: Code
    message: str


Reader = Callable[[Any], Any]


def kind_of(value: object) -> str:
    """Describes a value for a message, without quoting it."""
    if isinstance(value, str) and _JSON_OBJECT_TEXT.match(value):
        return "a string that holds JSON: was it encoded twice?"
    return _KINDS.get(type(value), "something else")


def reader_for(shape: Shape) -> Reader:
    if shape.type is FieldType.TIMESTAMP and shape.encoding in NANOS_PER_UNIT:
        return partial(_read_epoch, shape.encoding)
    if shape.type is FieldType.DECIMAL and shape.encoding is Encoding.STRING:
        return _read_decimal_text
    return _READERS[shape.type]


def _wrong_type(expected: str, value: object) -> TypeMismatch:
    return TypeMismatch(Code.TYPE, f"expected {expected}, found {kind_of(value)}")


def _only(kind: type) -> Reader:
    return lambda value: value if type(value) is kind else _wrong_type(_KINDS[kind], value)


def exact(number: int | float | Decimal) -> Decimal:
    """Converts a number to a Decimal. A float becomes its shortest decimal, which is what its producer wrote."""
    return Decimal(repr(number) if isinstance(number, float) else number)


def is_number(value: object) -> bool:
    return type(value) in (int, float, Decimal)


def _read_number(value: Any) -> Decimal | TypeMismatch:
    return exact(value) if is_number(value) else _wrong_type("a number", value)


def _read_double(value: Any) -> Decimal | TypeMismatch:
    """Reads a `number` field. It drops trailing zeros, which the decoder keeps if another field is a decimal."""
    if type(value) is Decimal and value.is_finite() and (shortest := exact(float(value))) == value:
        return shortest
    return _read_number(value)


def _read_integer(value: Any) -> Decimal | TypeMismatch:
    if not is_number(value):
        return _wrong_type("an integer", value)
    number = exact(value)
    if number.is_finite() and number == number.to_integral_value():
        return number
    return TypeMismatch(Code.TYPE, "expected an integer, found a number with a fraction")


def _read_decimal_text(value: object) -> Decimal | TypeMismatch:
    if not isinstance(value, str):
        return _wrong_type("a decimal in a string", value)
    if DECIMAL_TEXT.fullmatch(value):
        return Decimal(value)
    return TypeMismatch(Code.FORMAT, "expected a decimal such as 19.99, found other text")


def _read_formatted(name: str, expected: str, value: object) -> str | TypeMismatch:
    if not isinstance(value, str):
        return _wrong_type(f"{expected} in a string", value)
    return value if format_matcher(name)(value) else TypeMismatch(Code.FORMAT, format_message(name, value))


def _read_timestamp(value: object) -> Instant | TypeMismatch:
    if isinstance(value, Instant):
        return value
    text = _read_formatted("date-time", "a timestamp", value)
    return text if isinstance(text, TypeMismatch) else read_instant(text, None) or _YEAR_ZERO


def _read_epoch(encoding: Encoding, value: object) -> Instant | TypeMismatch:
    expected = f"a timestamp in {encoding.replace('_', ' ')}"
    if not (is_number(value) or isinstance(value, Instant)):
        return _wrong_type(expected, value)
    message = f"expected {expected}, found a time outside the years 1 to 9999: is it in another unit?"
    return read_instant(value, encoding) or TypeMismatch(Code.FORMAT, message)


def _read_date(value: object) -> date | TypeMismatch:
    if isinstance(value, date):
        return value
    text = _read_formatted("date", "a date", value)
    if isinstance(text, TypeMismatch):
        return text
    return date.min if text.startswith("0000") else date.fromisoformat(text)


def _read_bytes(value: object) -> bytes | TypeMismatch:
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str):
        return _wrong_type("bytes", value)
    try:
        return binascii.a2b_base64(value, strict_mode=True)
    except ValueError:
        return TypeMismatch(Code.FORMAT, "expected bytes in base64, found other text")


_READERS: dict[FieldType, Reader] = {
    FieldType.STRING: _only(str),
    FieldType.INTEGER: _read_integer,
    FieldType.NUMBER: _read_double,
    FieldType.DECIMAL: _read_number,
    FieldType.BOOLEAN: _only(bool),
    FieldType.TIMESTAMP: _read_timestamp,
    FieldType.DATE: _read_date,
    FieldType.UUID: partial(_read_formatted, "uuid", "a UUID"),
    FieldType.BYTES: _read_bytes,
    FieldType.ARRAY: _only(list),
    FieldType.OBJECT: _only(dict),
    FieldType.MAP: _only(dict),
    FieldType.ANY: lambda value: exact(value) if is_number(value) else value,
}


_EXACT_TYPES = (FieldType.DECIMAL, FieldType.INTEGER)
_ROUNDED_TYPES = (FieldType.NUMBER, FieldType.TIMESTAMP, FieldType.ANY)
_CONTAINERS = (FieldType.ARRAY, FieldType.OBJECT, FieldType.MAP, FieldType.ANY)


def rounder_for(shape: Shape, *, is_compared: bool = False) -> Reader | None:
    """Returns a function that rounds `number` fields to doubles, or None if no constraint reads such a field.

    A JSON record is decoded with exact digits if any of its fields needs them, and that must not change the verdict on
    the others. The function returns a copy. `is_compared` says that a constraint of an enclosing shape reads this
    value.
    """
    if shape.type in _EXACT_TYPES:
        return None
    is_compared = is_compared or shape.allowed_values is not None or bool(shape.constraints.unique_items)
    fields = {name: rounder_for(field, is_compared=is_compared) for name, field in shape.fields.items()}
    if shape.element is not None:
        others = rounder_for(shape.element, is_compared=is_compared)
    else:
        others = _round_all if is_compared and shape.type in _CONTAINERS else None
    rounds_itself = shape.type in _ROUNDED_TYPES and (is_compared or bool(shape.constraints.stated()))
    if others is None and not any(fields.values()):
        return _round if rounds_itself else None
    wanted = [(name, rounder) for name, rounder in fields.items() if rounder]

    def rounded(value: Any) -> Any:
        if type(value) is list and others:
            return list(map(others, value))
        if type(value) is not dict:
            return _round(value) if rounds_itself else value
        changes = {name: rounder(value[name]) for name, rounder in wanted if name in value}
        if others:
            changes.update((name, others(held)) for name, held in value.items() if name not in fields)
        return value | changes

    return rounded


def _round(value: Any) -> Any:
    return float(value) if type(value) is Decimal else value


def _round_all(value: Any) -> Any:
    if type(value) is dict:
        return {name: _round_all(held) for name, held in value.items()}
    return list(map(_round_all, value)) if type(value) is list else _round(value)
