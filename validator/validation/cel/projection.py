"""Turns the parts of an event that a rule reads into values of their declared types, and leaves the rest alone."""

import binascii
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from validator.contract.shape import ANYTHING, EACH, FieldPath, FieldType, Shape
from validator.contract.timestamps import EPOCH, NANOS_PER_SECOND, NANOS_PER_UNIT, Instant, parse_rfc3339, read_instant
from validator.validation.budget import current_budget
from validator.validation.cel.decimals import as_decimal, to_decimal
from validator.validation.cel.type_check import Reads
from validator.validation.cel.values import ErrorValue, Fields, double, midnight

Reader = Callable[[Any], Any]

_from_iso = datetime.fromisoformat
_MICROSECOND = timedelta(microseconds=1)
_NANOS_IN_400_YEARS = 146_097 * 86_400 * NANOS_PER_SECOND


def projector(shape: Shape, reads: Reads, path: FieldPath = (), *, json_values: bool = False) -> Reader:
    """Returns a function that extracts what a rule `reads` from an event.

    That function can raise `OutOfSteps`: each item of a list or map costs a step, and so does each field that is read
    of it. With `json_values`, a fraction of no declared type is a double, even if the codec kept its digits.
    """
    if path in reads.whole:
        return _whole(shape, partial(_dynamic, json_values))
    depth = len(path)
    below = [read for read in reads.whole | reads.outline if len(read) > depth and read[:depth] == path]
    steps = {read[depth] for read in below}
    parts = {
        step: projector(shape.at((step,)) or ANYTHING, reads, (*path, step), json_values=json_values) for step in steps
    }
    each = parts.pop(EACH, None)
    if each is None and path in reads.outline:
        each = _placeholder
    fields = sum(len(read) > depth + 1 and read[depth] == EACH for read in below)
    return _container(parts, each, scalar_reader(shape), 1 + fields)


def _placeholder(_value: object) -> object:
    """Stands for a value of which only the presence matters."""
    return True


def _whole(shape: Shape, dynamic: Reader) -> Reader:
    if shape.type not in (FieldType.ARRAY, FieldType.OBJECT, FieldType.MAP, FieldType.ANY):
        return scalar_reader(shape) or dynamic
    if not shape.fields and shape.element is None:
        return dynamic
    parts = {name: _whole(field, dynamic) for name, field in shape.fields.items()}
    each = dynamic if parts or shape.element is None else _whole(shape.element, dynamic)
    return _container(parts, each, None, 1)


def _container(parts: dict[str, Reader], each: Reader | None, scalar: Reader | None, item_steps: int) -> Reader:
    def read(value: Any) -> Any:
        if each is not None and type(value) in (dict, list):
            current_budget().spend(item_steps * len(value))
        if type(value) is dict:
            if each is None:
                return Fields(
                    {name: part(item) for name, part in parts.items() if (item := value.get(name)) is not None}
                )
            return Fields({name: parts.get(name, each)(item) for name, item in value.items() if item is not None})
        if type(value) is list:
            return [] if each is None else [None if item is None else each(item) for item in value]
        return value if scalar is None else scalar(value)

    return read


def _dynamic(json_values: bool, value: Any) -> Any:
    if type(value) not in (dict, list):
        return float(value) if json_values and type(value) is Decimal else value
    current_budget().spend(len(value))
    if type(value) is dict:
        return Fields({name: _dynamic(json_values, item) for name, item in value.items() if item is not None})
    return [_dynamic(json_values, item) for item in value]


def scalar_reader(shape: Shape) -> Reader | None:
    """Returns a function that converts a field's value for CEL, or None if it needs no conversion.

    The function returns a value of the wrong type unchanged.
    """
    if shape.type is FieldType.TIMESTAMP and shape.encoding in NANOS_PER_UNIT:
        return lambda value: value if type(value) is Instant else read_instant(value, shape.encoding) or value
    return _READERS.get(shape.type)


def _integer(value: Any) -> Any:
    if type(value) in (float, Decimal):
        number = Decimal(str(value))
        if number.is_finite() and number == number.to_integral_value():
            return int(number)
    return value


def _number(value: Any) -> Any:
    return double(value) if type(value) in (int, Decimal) else value


def _decimal(value: Any) -> Any:
    if type(value) is not str:
        return as_decimal(value)
    number = to_decimal(value)
    return value if type(number) is ErrorValue else number


def _timestamp(value: Any) -> Any:
    if type(value) is not str:
        return value
    # `fromisoformat` is much quicker, but knows nothing of leap seconds or nanoseconds.
    if not (value[19:20] == "." and value[20:27].isdigit()):
        try:
            return Instant((_from_iso(value) - EPOCH) // _MICROSECOND * 1000)
        except (TypeError, ValueError):
            pass
    return _rfc3339(value) or value


def exact_timestamp_order(left: Any, right: Any) -> int:
    if type(left) is str:
        try:
            # Dropping nanoseconds can make two times equal, but cannot swap them.
            first, second = _from_iso(left), _from_iso(right)
            if first != second:
                return 1 if first > second else -1
        except (TypeError, ValueError):
            pass
        if left == right:
            return 0
    difference: int = _timestamp(left).nanos - _timestamp(right).nanos
    return difference


def _rfc3339(text: str) -> Instant | None:
    if not text.startswith("0000"):
        return parse_rfc3339(text)
    # Python has no year 0, but the calendar repeats itself.
    later = parse_rfc3339(f"0400{text[4:]}")
    return later and Instant(later.nanos - _NANOS_IN_400_YEARS)


def _date(value: Any) -> Any:
    if type(value) is str:
        return _rfc3339(f"{value}T00:00:00Z") or value
    return midnight(value) if type(value) is date else value


def _bytes(value: Any) -> Any:
    try:
        return binascii.a2b_base64(value, strict_mode=True) if type(value) is str else value
    except ValueError:
        return value


_READERS: dict[FieldType, Reader] = {
    FieldType.INTEGER: _integer,
    FieldType.NUMBER: _number,
    FieldType.DECIMAL: _decimal,
    FieldType.TIMESTAMP: _timestamp,
    FieldType.DATE: _date,
    FieldType.BYTES: _bytes,
}
