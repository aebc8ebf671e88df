"""Turns a row of CSV or Parquet into an event. Tables write times, nulls and numbers differently from JSON."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec

from validator.audit.warehouse.columns import instant_of
from validator.audit.warehouse.database import JsonText
from validator.contract.shape import EACH, NUMBERS, FieldPath, FieldType, Shape
from validator.contract.timestamps import NANOS_PER_UNIT, Encoding
from validator.files.csv_file import Cell
from validator.formats.codec import DecodeError
from validator.formats.json.repeated_keys import repeats_a_key
from validator.formats.json.values import part_of
from validator.verdict import Code

_NUMBER = re.compile(r"[+-]?(?:[0-9]{1,300}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9].*")
# These match numbers and dates in a locale's format. They are ambiguous: 1,234 and 01/02/2026 each mean two things.
_LOCAL_NUMBER = re.compile(r"[+-]?[0-9]+(?:[.,'\s][0-9]{2,3})*(?:[.,][0-9]+)?")
_LOCAL_TIME = re.compile(r"(?:[0-9]{1,4}[./]|[0-9]{1,2}-)[0-9]{1,2}[./-][0-9]{1,4}(?:,? .*)?")
_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


class LocalizedValue(Exception):
    """A cell is in a locale's format. This stops the audit, since counting it as null would give wrong results."""

    def __init__(self, column: str, kind: str, hint: str) -> None:
        super().__init__(f"column '{column}' has {kind}")
        self.hint = hint


class _JsonNumber(Decimal):
    """A number with a fraction, from JSON in a cell. It keeps its digits only if its field is a decimal."""


_parse_json = msgspec.json.Decoder(float_hook=_JsonNumber).decode


def field_paths(shape: Shape, columns: Iterable[str]) -> dict[str, FieldPath]:
    """Maps each column to a declared field. `address.zip` is nested, and case matters only to break a tie."""
    paths = {dotted: path for dotted, path in shape.paths.items() if EACH not in path}
    by_case = {dotted.lower(): path for dotted, path in paths.items()} | paths
    return {column: path for column in columns if (path := by_case.get(column) or by_case.get(column.lower()))}


def event_reader(shape: Shape, paths: Mapping[str, FieldPath]) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
    """Returns a function that turns a row into an event.

    It raises `LocalizedValue`, and `DecodeError` if JSON in a cell repeats a key.
    """
    shapes = {column: shape.at(path) for column, path in paths.items()}

    def read(row: Mapping[str, Any]) -> dict[str, Any]:
        event: dict[str, Any] = {}
        for column, value in row.items():
            if isinstance(value, Cell) and (field := shapes.get(column)):
                _refuse_localized(column, value.strip(), field)
            *parents, last = paths.get(column, (column,))
            holder: Any = event
            for parent in parents:
                if value is not None and holder.get(parent) is None:
                    holder[parent] = {}
                holder = holder[parent] if isinstance(holder.get(parent), dict) else {}
            holder[last] = value
        return dict(_typed(event, shape))

    return read


def _refuse_localized(column: str, text: str, shape: Shape) -> None:
    if shape.type in NUMBERS and not _NUMBER.fullmatch(text) and _LOCAL_NUMBER.fullmatch(text):
        raise LocalizedValue(column, "a number with a decimal comma or grouped digits", "Write numbers like 1234.5.")
    if shape.type in (FieldType.TIMESTAMP, FieldType.DATE) and _LOCAL_TIME.fullmatch(text):
        raise LocalizedValue(column, "a date in a local layout", "Write 2026-01-31, or 2026-01-31T12:00:00Z.")


def _typed(value: Any, shape: Shape | None) -> Any:
    """Converts a table's value into what an event would hold for this field."""
    if isinstance(value, Cell):
        value = _from_text(str(value), shape) if shape else str(value)
    elif isinstance(value, JsonText):
        value = _from_json(str(value))
    if isinstance(value, _JsonNumber):
        return Decimal(value) if shape and shape.type is FieldType.DECIMAL else float(value)
    if isinstance(value, dict):
        # A table cannot tell null from absent, so each is taken for whichever the contract allows.
        parts = ((str(key), item, part_of(shape, str(key))) for key, item in value.items())
        return {key: _typed(item, it) for key, item, it in parts if item is not None or (it and it.nullable)}
    if isinstance(value, list | tuple):
        return [_typed(item, part_of(shape, 0)) for item in value]
    if isinstance(value, datetime):
        return instant_of(value).to_datetime()
    if isinstance(value, Decimal) and shape and shape.encoding is Encoding.STRING:
        return format(value, "f")
    return str(value) if isinstance(value, UUID) else value


def _from_text(text: str, shape: Shape) -> object:
    """Parses a CSV cell as the field's type. A cell that does not parse stays text, and so breaks the contract."""
    bare, kind = text.strip(), shape.type
    is_numeric = (kind in NUMBERS and shape.encoding is not Encoding.STRING) or shape.encoding in NANOS_PER_UNIT
    if is_numeric and _NUMBER.fullmatch(bare):
        number = Decimal(bare)
        if kind is FieldType.DECIMAL:
            return number
        return int(number) if kind is not FieldType.NUMBER and number == int(number) else float(number)
    with suppress(ValueError):
        if kind is FieldType.TIMESTAMP and _TIME.fullmatch(bare):
            return datetime.fromisoformat(bare.removesuffix(" UTC"))
    if kind in (FieldType.OBJECT, FieldType.ARRAY, FieldType.MAP):
        return _from_json(bare)
    return _BOOLEANS.get(bare.lower(), text) if kind is FieldType.BOOLEAN else text


def _from_json(text: str) -> object:
    """Parses JSON in a cell. Text that is not JSON stays text."""
    with suppress(ValueError, ArithmeticError, RecursionError):
        encoded = text.encode()
        if repeats_a_key(encoded, msgspec.json.decode(encoded)):
            raise DecodeError(Code.MALFORMED, "expected each key once in an object, found a repeated key in a cell")
        return _parse_json(encoded)
    return text
