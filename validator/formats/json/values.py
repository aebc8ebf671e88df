"""Converts values that JSON has no type for, using the field's `encoding` or else the usual JSON form."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from decimal import Context, Decimal
from functools import reduce
from itertools import repeat
from operator import is_
from typing import Any

from validator.contract.shape import EACH, FieldPath, FieldType, Shape
from validator.contract.timestamps import NANOS_PER_UNIT, Encoding, Instant

_EXACT = Context(prec=40)
_SCALARS = frozenset({str, int, float, Decimal, bool, type(None)})


def part_of(shape: Shape | None, step: str | int) -> Shape | None:
    """Returns the shape of a field, an item or a map's value, or None if the contract declares none."""
    if shape is None:
        return None
    return (shape.fields.get(step) if isinstance(step, str) else None) or shape.element


def shape_at(shape: Shape | None, path: Iterable[str | int]) -> Shape | None:
    return reduce(part_of, path, shape)


def any_at(value: Any, path: FieldPath, test: Callable[[Any], bool]) -> bool:
    """Whether `test` holds for any of the values that an event has at a declared path."""
    for depth, step in enumerate(path):
        if step == EACH:
            items = value.values() if type(value) is dict else value if type(value) is list else ()
            return any(map(any_at, items, repeat(path[depth + 1 :]), repeat(test)))
        if type(value) is not dict:
            return False
        value = value.get(step)
    return test(value)


def to_json_value(value: Any, shape: Shape | None) -> Any:
    """Converts an event or a value. An unchanged dict or list is not copied, so a large event is not held twice."""
    # Asking whether a value is a Mapping is slow, so the usual scalars are dealt with first.
    if type(value) in _SCALARS and (shape is None or shape.encoding is not Encoding.STRING):
        return value
    if isinstance(value, Mapping):
        fields = {key: to_json_value(item, part_of(shape, key)) for key, item in value.items()}
        return value if type(value) is dict and all(map(is_, fields.values(), value.values())) else fields
    if isinstance(value, list | tuple):
        items = [to_json_value(item, part_of(shape, 0)) for item in value]
        return value if type(value) is list and all(map(is_, items, value)) else items
    if isinstance(value, datetime) and value.utcoffset() is not None:
        value = Instant.of(value)
    if isinstance(value, Instant):
        return _instant(value, shape)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if shape is not None and shape.encoding is Encoding.STRING and type(value) in (int, float, Decimal):
        return format(Decimal(str(value)), "f")
    return value


def _instant(instant: Instant, shape: Shape | None) -> Any:
    if shape is not None and shape.type is FieldType.DATE:
        return instant.to_datetime().date().isoformat()
    if shape is None or shape.encoding not in NANOS_PER_UNIT:
        return str(instant)
    count, rest = divmod(instant.nanos, NANOS_PER_UNIT[shape.encoding])
    return _EXACT.divide(instant.nanos, NANOS_PER_UNIT[shape.encoding]) if rest else count
