"""Turns a row of CSV or Parquet into an event. Tables write times, nulls and numbers differently from JSON."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec

from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.shape import EACH, NUMBERS, FieldPath, FieldType, Shape
from validator.contract.timestamps import NANOS_PER_UNIT, Encoding, Instant
from validator.errors import Place, Problem, UsageError
from validator.files.csv_file import Cell, CsvRow, CsvTable
from validator.files.csv_values import standardizer
from validator.formats.codec import DecodeError
from validator.formats.json.repeated_keys import repeats_a_key
from validator.formats.json.values import part_of
from validator.verdict import Code

_NUMBER = re.compile(r"[+-]?(?:[0-9]{1,300}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_TIME = re.compile(rf"{_DATE.pattern}[T ][0-9].*")
_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


class JsonText(str):
    """A value of Parquet's JSON type, not yet decoded."""


class _JsonNumber(Decimal):
    """A number with a fraction, from JSON in a cell. It keeps its digits only if its field is a decimal."""


_parse_json = msgspec.json.Decoder(float_hook=_JsonNumber).decode


def instant_of(timestamp: datetime) -> Instant:
    """Converts a time from a table. One without a zone is in UTC."""
    return Instant.of(timestamp if timestamp.utcoffset() is not None else timestamp.replace(tzinfo=UTC))


def for_rows(contract: Contract) -> Contract:
    """Returns the contract as it applies to a table, whose rows have no framing and no envelope."""
    wire_format = contract.format if contract.schema else Format.JSON
    return replace(contract, format=wire_format, framing=Framing.NONE, envelope=Envelope.NONE)


def csv_event_reader(contract: Contract, table: CsvTable) -> Callable[[CsvRow], dict[str, Any]]:
    """Works like `event_reader` for CSV. The function also raises `UsageError` at an ambiguous number or date."""
    read = event_reader(contract, table.columns, table.name)
    fields = {column: contract.shape.at(path) for column, path in _field_paths(contract.shape, table.columns).items()}
    standardize = standardizer(table, {column: field.type for column, field in fields.items() if field})
    return lambda row: read(standardize(row))


def event_reader(contract: Contract, columns: list[str], file: str) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
    """Returns a function that turns a row into an event. It raises `DecodeError` if JSON in a cell repeats a key."""
    shape, paths = contract.shape, _field_paths(contract.shape, columns)
    if shape.fields and not paths:
        message = f"none of its columns is a field of '{contract.name}'"
        raise UsageError(Problem(Place(file), message, "Check the file. CSV begins with its columns' names."))

    def read(row: Mapping[str, Any]) -> dict[str, Any]:
        event: dict[str, Any] = {}
        for column, value in row.items():
            *parents, last = paths.get(column, (column,))
            holder: Any = event
            for parent in parents:
                if value is not None and holder.get(parent) is None:
                    holder[parent] = {}
                holder = holder[parent] if isinstance(holder.get(parent), dict) else {}
            holder[last] = value
        return dict(typed(event, shape))

    return read


def _field_paths(shape: Shape, columns: Iterable[str]) -> dict[str, FieldPath]:
    """Maps each column to a declared field. `address.zip` is nested, and case matters only to break a tie."""
    paths = {dotted: path for dotted, path in shape.paths.items() if EACH not in path}
    by_case = {dotted.lower(): path for dotted, path in paths.items()} | paths
    return {column: path for column in columns if (path := by_case.get(column) or by_case.get(column.lower()))}


def typed(value: Any, shape: Shape | None) -> Any:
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
        return {key: typed(item, it) for key, item, it in parts if item is not None or (it and it.nullable)}
    if isinstance(value, list | tuple):
        return [typed(item, part_of(shape, 0)) for item in value]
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
        if kind is FieldType.DATE and _DATE.fullmatch(bare):
            return date.fromisoformat(bare)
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
