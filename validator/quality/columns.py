"""Reads the values of one field from events, and gives each value a canonical text.

The canonical text makes `7`, `7.0` and a CSV file's "7" the same key.
"""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from itertools import repeat
from typing import Any

from validator.contract.shape import ANYTHING, EACH, FieldType, Shape
from validator.contract.timestamps import parse_rfc3339
from validator.verdict import pointer

Canonicalizer = Callable[[Any], str]

_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
# Beyond this a whole number keeps its exponent, which could stand for any number of zeros.
_MAX_DIGITS = 100
_CANONICAL_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(E[+-][0-9]+)?")


class Column:
    """A field that a check reads. It has one value for each event, or for each item if it is in an array or map."""

    def __init__(self, event: Shape, name: str) -> None:
        self.path = event.paths.get(name) or tuple(name.split("."))
        self.shape = event.at(self.path) or ANYTHING
        self.canonical_text = canonicalizer(self.shape)
        self.has_many = EACH in self.path
        self.pointer = pointer(self.path[: self.path.index(EACH)] if self.has_many else self.path)

    def values(self, events: Sequence[Any]) -> Sequence[Any]:
        """Returns the column's values, with None for each that is absent or null."""
        for step in self.path:
            if step == EACH:
                events = [item for holder in events for item in _items(holder)]
                continue
            try:
                events = list(map(dict.get, events, repeat(step)))
            except TypeError:
                events = [holder.get(step) if isinstance(holder, dict) else None for holder in events]
        return events

    def present(self, events: Sequence[Any]) -> list[Any]:
        return [value for value in self.values(events) if value is not None]

    def value(self, event: Any) -> Any:
        """Returns the value of a column that is in no array or map."""
        try:
            for step in self.path:
                event = event.get(step)
        except AttributeError:
            return None
        return event


def _items(holder: object) -> Iterable[Any]:
    if isinstance(holder, dict):
        return holder.values()
    return holder if isinstance(holder, list) else ()


def canonicalizer(shape: Shape) -> Canonicalizer:
    """Returns the function that gives a value's canonical text. It is the same object for the same type."""
    return _CANONICALIZERS.get(shape.type, _plain)


def suits(canonical_text: Canonicalizer, value: Any) -> bool:
    """Whether a value fits its column. Text such as "1,234" does not fit a column of numbers."""
    return canonical_text is not _number or _CANONICAL_NUMBER.fullmatch(_number(value)) is not None


def text_with_type(value: Any) -> str:
    """Returns the canonical text for a field of any type, in which the text "7" differs from the number 7."""
    return repr(value) if isinstance(value, str) else _plain(value)


def _plain(value: Any) -> str:
    if type(value) is str:
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float | Decimal):
        return _number(value)
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{name!r}:{text_with_type(item)}" for name, item in value.items())) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(text_with_type, value)) + "]"
    return str(value)


def _number(value: Any) -> str:
    if type(value) is int and value.bit_length() < 3 * _MAX_DIGITS:
        return str(value)
    try:
        number = Decimal(value if type(value) is int else str(value)).normalize(_EXACT)
    except ArithmeticError:
        return _plain(value)
    is_whole = number.is_finite() and number.adjusted() < _MAX_DIGITS and number == int(number)
    return str(int(number) if is_whole else number)


def _uuid(value: Any) -> str:
    return value.lower() if type(value) is str else _plain(value)


def _timestamp(value: Any) -> str:
    return _plain((parse_rfc3339(value) or value) if type(value) is str else value)


def _boolean(value: Any) -> str:
    return _plain(value).lower()


_CANONICALIZERS: dict[FieldType, Canonicalizer] = {
    **dict.fromkeys((FieldType.INTEGER, FieldType.NUMBER, FieldType.DECIMAL), _number),
    FieldType.UUID: _uuid,
    FieldType.TIMESTAMP: _timestamp,
    FieldType.BOOLEAN: _boolean,
}
