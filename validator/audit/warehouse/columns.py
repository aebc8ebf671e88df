"""Maps values to DuckDB's types. A column sees all of its values first, and then picks a type that holds them."""

from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation
from math import isfinite
from typing import Any
from uuid import UUID

from validator.contract.shape import EACH, FieldPath, FieldType, Shape
from validator.contract.timestamps import Instant, read_instant
from validator.files.csv_file import Cell
from validator.files.csv_values import type_of_cell
from validator.files.rows import instant_of

_MAX_DIGITS = 38


class Column(ABC):
    # This is called for each value that is not of the declared type, and so becomes null.
    on_type_mismatch: Callable[[], object] | None = None

    def stage(self, value: Any) -> Any:
        """Converts a value into the JSON that DuckDB will read as `sql_type`."""
        if value is None:
            return None
        if (staged := self._convert(value)) is None and self.on_type_mismatch:
            self.on_type_mismatch()
        return staged

    def at(self, path: FieldPath) -> "Column | None":
        """Finds the column of a nested field. There is none inside a field that has no single type."""
        return None if path else self

    @property
    @abstractmethod
    def sql_type(self) -> str: ...

    @abstractmethod
    def _convert(self, value: Any) -> Any: ...


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Struct(Column):
    def __init__(self, fields: Iterable[tuple[str, Column]] = ()) -> None:
        self.fields: dict[str, Column] = {}
        # SQL's names cannot be empty or differ only in case.
        self.sql_names: dict[str, str] = {}
        for name, column in fields:
            self.add(name, column)
        # The fields that no value has had so far, not even as null.
        self.unseen = set(self.fields)

    def at(self, path: FieldPath) -> Column | None:
        return self.fields[path[0]].at(path[1:]) if path and path[0] in self.fields else super().at(path)

    def add(self, name: str, column: Column) -> None:
        taken, sql_name = {each.lower() for each in self.sql_names.values()}, name.replace("\0", "") or "_"
        while sql_name.lower() in taken:
            sql_name += "_"
        self.fields[name], self.sql_names[name] = column, sql_name

    @property
    def sql_type(self) -> str:
        fields = (f"{quoted(self.sql_names[name])} {column.sql_type}" for name, column in self.fields.items())
        return f"STRUCT({', '.join(fields) or '_ BOOLEAN'})"

    def _convert(self, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return None
        if self.unseen:
            self.unseen.difference_update(value)
        return {self.sql_names[name]: column.stage(value.get(name)) for name, column in self.fields.items()}


class Repeated(Column):
    """An array, or a map."""

    def __init__(self, element: Column, *, is_map: bool) -> None:
        self.element, self.is_map = element, is_map

    def at(self, path: FieldPath) -> Column | None:
        return self.element.at(path[1:]) if path[:1] == (EACH,) else super().at(path)

    @property
    def sql_type(self) -> str:
        return f"MAP(VARCHAR, {self.element.sql_type})" if self.is_map else f"{self.element.sql_type}[]"

    def _convert(self, value: Any) -> Any:
        stage = self.element.stage
        if self.is_map:
            return {str(key): stage(item) for key, item in value.items()} if isinstance(value, Mapping) else None
        return list(map(stage, value)) if isinstance(value, list | tuple) else None


class _Plain(Column):
    def __init__(self, sql_type: str, read: Callable[[Any], Any]) -> None:
        self._sql_type, self._read = sql_type, read

    @property
    def sql_type(self) -> str:
        return self._sql_type

    def _convert(self, value: Any) -> Any:
        return self._read(value)


class _Exact(Column):
    """A column of integers or decimals that keeps every digit, up to DuckDB's limit of 38."""

    def __init__(self, *, whole: bool, from_text: bool = False) -> None:
        self._whole, self._from_text = whole, from_text
        self._digits = self._scale = 0
        self._wide = False

    @property
    def sql_type(self) -> str:
        if self._digits + self._scale > _MAX_DIGITS:
            return "DOUBLE"
        if self._scale or not self._whole:
            return f"DECIMAL({_MAX_DIGITS}, {self._scale})"
        return "HUGEINT" if self._wide else "BIGINT"

    def _convert(self, value: Any) -> Any:
        if type(value) is int and -(2**63) <= value < 2**63 and self._whole:
            return value
        if type(value) not in (int, float, Decimal) and not (self._from_text and isinstance(value, str)):
            return None
        number = _decimal(value)
        if number is None or (self._whole and number != number.to_integral_value()):
            return None
        self._digits = max(self._digits, number.adjusted() + 1)
        self._wide |= abs(number) >= 2**63
        if self._whole:
            return str(int(number))
        self._scale = max(self._scale, -int(number.as_tuple().exponent))
        return format(number, "f")


class Inferred(Column):
    """A column without a declared type. Values of one kind get that type; mixed ones are JSON, or text in CSV."""

    def __init__(self) -> None:
        self._kinds: set[str] = set()
        self._whole, self._fractional = _Exact(whole=True, from_text=True), _Exact(whole=False, from_text=True)
        self._holds_cells = False

    @property
    def sql_type(self) -> str:
        kinds = self._kinds
        if kinds == {"INTEGER"}:
            return self._whole.sql_type
        if kinds and kinds <= {"INTEGER", "DECIMAL", "DOUBLE"}:
            return "DOUBLE" if "DOUBLE" in kinds else self._fractional.sql_type
        if len(kinds) == 1:
            return next(iter(kinds))
        return "VARCHAR" if self._holds_cells or not kinds else "JSON"

    def _convert(self, value: Any) -> Any:
        self._holds_cells |= isinstance(value, Cell)
        kind = _kind_of_cell(value) if isinstance(value, Cell) else _kind_of(value)
        self._kinds.add(kind)
        if kind == "INTEGER":
            self._whole.stage(value)
        if kind in ("INTEGER", "DECIMAL"):
            self._fractional.stage(value)
        return _as_json(value)


def column_for(shape: Shape) -> Column:
    if shape.type is FieldType.OBJECT and shape.fields:
        return struct_for(shape)
    if shape.type in (FieldType.ARRAY, FieldType.MAP):
        return Repeated(column_for(shape.element) if shape.element else Inferred(), is_map=shape.type is FieldType.MAP)
    if shape.type in (FieldType.INTEGER, FieldType.DECIMAL):
        is_decimal = shape.type is FieldType.DECIMAL
        return _Exact(whole=not is_decimal, from_text=is_decimal)
    if shape.type is FieldType.TIMESTAMP:
        return _Plain("TIMESTAMPTZ", lambda value: _timestamp(value, shape))
    return _Plain(*_PLAIN[shape.type]) if shape.type in _PLAIN else Inferred()


def struct_for(shape: Shape) -> Struct:
    return Struct((name, column_for(field)) for name, field in shape.fields.items())


def _decimal(value: object) -> Decimal | None:
    with suppress(InvalidOperation, ValueError):
        number = Decimal(value if isinstance(value, int) else str(value))
        if number.is_finite() and abs(number.adjusted()) < 300:
            return number
    return None


def _double(value: Any) -> float | None:
    if type(value) in (int, float, Decimal):
        with suppress(OverflowError, ValueError):
            return number if isfinite(number := float(value)) else None
    return None


def _timestamp(value: Any, shape: Shape) -> str | None:
    instant = instant_of(value) if isinstance(value, datetime) else read_instant(value, shape.encoding)
    return str(instant) if instant is not None and instant.in_range() else None


def _date(value: Any) -> str | None:
    if isinstance(value, str):
        with suppress(ValueError):
            return date.fromisoformat(value).isoformat()
    return value.isoformat() if type(value) is date else None


def _text(value: Any) -> str | None:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return str(value) if isinstance(value, str | UUID) else None


_PLAIN: dict[FieldType, tuple[str, Callable[[Any], Any]]] = {
    FieldType.STRING: ("VARCHAR", _text),
    FieldType.BYTES: ("VARCHAR", _text),
    FieldType.UUID: ("VARCHAR", lambda value: str(value).lower() if isinstance(value, str | UUID) else None),
    FieldType.NUMBER: ("DOUBLE", _double),
    FieldType.BOOLEAN: ("BOOLEAN", lambda value: value if isinstance(value, bool) else None),
    FieldType.DATE: ("DATE", _date),
}
_KINDS: tuple[tuple[Any, str], ...] = (
    (bool, "BOOLEAN"),
    (int, "INTEGER"),
    (float, "DOUBLE"),
    (Decimal, "DECIMAL"),
    (datetime | Instant, "TIMESTAMPTZ"),
    (date, "DATE"),
    (time, "TIME"),
    (Mapping | list | tuple, "JSON"),
)


def _kind_of(value: object) -> str:
    return next((kind for types, kind in _KINDS if isinstance(value, types)), "VARCHAR")


def _kind_of_cell(text: str) -> str:
    kind = type_of_cell(text)
    return "VARCHAR" if kind is FieldType.STRING else kind.name


def _as_json(value: Any) -> Any:
    """Converts a value to JSON. A number that a double would round becomes text, which DuckDB reads exactly."""
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, Decimal):
        return None if _decimal(value) is None else format(value, "f")
    if isinstance(value, datetime):
        return str(instant_of(value))
    if isinstance(value, bytes | memoryview):
        return b64encode(value).decode()
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    return str(value)
