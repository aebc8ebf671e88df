"""A DuckDB database in a private folder that lasts for one audit. What does not fit in memory goes to that folder."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import msgspec

from validator.audit.warehouse.columns import Inferred, Struct, quoted, struct_for
from validator.audit.warehouse.sandbox import OFFLINE
from validator.contract.shape import Shape, dotted
from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.files.rows import JsonText
from validator.verdict import Code, Severity, Verdict

# Users' tables are in the schema `main`, so no name of theirs can collide with ours.
_OWN_SCHEMA = "audit"
_FETCHED_ROWS = 2048
_MAX_COLUMNS = 2000
_MISSING = (Code.REQUIRED, Code.TYPE)


class QueryFailed(Exception):
    """A check's SQL failed. The message is safe to show, because it holds no value from the data."""


class RowChange(NamedTuple):
    """What a Debezium change does, and to which database row."""

    op: str
    # None if the change does not identify a row.
    row: str | None


class InputRecord(NamedTuple):
    """One record of the audited data."""

    # None for a tombstone, and for a record that holds no event.
    event: Mapping[str, object] | None
    verdict: Verdict
    # The Kafka timestamp in epoch milliseconds. A file's records have none.
    timestamp: int | None = None
    change: RowChange | None = None


@dataclass(frozen=True)
class Records:
    """A table with the columns `stamp`, `valid` and `event`, in the order of arrival.

    Three more say what could not be read: `undecoded` for the whole record, `unreadable` lists the fields whose value
    has the wrong type, and `missing` lists those that the contract requires and the record lacks. A Debezium change may
    also have the `op` and `row_id` of its `RowChange`.
    """

    table: str
    shape: Shape
    event: Struct
    total: int
    # How often each code at each declared field was a record's first error.
    causes: Counter[tuple[str, str]]
    # How many values of each field had the wrong type.
    type_mismatches: Counter[str]


class Warehouse:
    def __init__(self, folder: Path) -> None:
        self.file = folder / "data.duckdb"
        self._staged = folder / "staged.jsonl"
        self._loads = 0
        self._connection = self._connect(read_only=False)
        self._connection.execute(f"create schema {_OWN_SCHEMA}")

    def load_records(self, shape: Shape, records: Iterable[InputRecord]) -> Records:
        event, total, causes = struct_for(shape), 0, Counter[tuple[str, str]]()
        type_mismatches, unreadable = Counter[str](), list[str]()
        for name, path in shape.paths.items():
            if column := event.at(path):
                column.on_type_mismatch = partial(unreadable.append, name)

        def rows() -> Iterator[object]:
            nonlocal total
            for value, verdict, timestamp, change in records:
                total += 1
                row = {"stamp": timestamp, "valid": verdict.valid, "event": event.stage(value)}
                if change:
                    row["op"], row["row_id"] = change
                if unreadable:
                    type_mismatches.update(unreadable)
                    row["unreadable"] = list(set(unreadable))
                    unreadable.clear()
                if not verdict.valid:
                    error = next(it for it in verdict.violations if it.severity is Severity.ERROR)
                    causes[error.code, dotted(shape.nearest_declared(error.path))] += 1
                    row["undecoded"] = value is None and error.code is not Code.TOMBSTONE
                    row["missing"] = _missing_fields(shape, verdict)
                yield row

        self._loads += 1
        table, longest = f"{_OWN_SCHEMA}.records_{self._loads}", self._stage(rows())
        types = {"stamp": "BIGINT", "valid": "BOOLEAN", "event": event.sql_type, "op": "VARCHAR", "row_id": "VARCHAR"}
        types |= {"undecoded": "BOOLEAN", "unreadable": "VARCHAR[]", "missing": "VARCHAR[]"}
        self._load_staged(table, "*", types, longest)
        return Records(table, shape, event, total, causes, type_mismatches)

    def load_rows(self, name: str, rows: Iterable[Mapping[str, object]], columns: Iterable[str] = ()) -> None:
        """Makes the table `name`, with `columns` and whichever others the rows have."""
        row = Struct((column, Inferred()) for column in columns)

        def staged() -> Iterator[object]:
            for values in rows:
                for column in (column for column in values if column not in row.fields):
                    if len(row.fields) == _MAX_COLUMNS:
                        message = f"table '{name}' has more than {_MAX_COLUMNS:,} columns"
                        raise UsageError(Problem(None, message, "Give it only the columns that the checks need."))
                    row.add(column, Inferred())
                yield {"row": row.stage(values)}

        longest = self._stage(staged())
        self._load_staged(f"main.{quoted(name)}", '"row".*', {"row": row.sql_type}, longest)

    def load_parquet(self, name: str, path: str) -> None:
        with _reading_parquet(path):
            self._connection.execute(f"create table main.{quoted(name)} as from read_parquet(?)", [_literal_path(path)])

    def add_view(self, name: str, records: Records) -> None:
        """Makes the audited events available as the table `name`, for a check that refers to its own contract."""
        self._connection.execute(f"create view main.{quoted(name)} as select unnest(event) from {records.table}")

    def parquet_rows(self, path: str) -> Iterator[dict[str, Any]]:
        with _reading_parquet(path), self._connection.cursor() as cursor:
            cursor.execute("set TimeZone = 'UTC'")
            file = cursor.read_parquet(_literal_path(path))
            # Times are fetched in UTC without a zone, because DuckDB's client needs pytz to return one.
            types = (str(each).replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMP") for each in file.types)
            casts = (f"cast({quoted(name)} as {each})" for name, each in zip(file.columns, types, strict=True))
            rows = cursor.execute(f"select {', '.join(casts)} from read_parquet(?)", [_literal_path(path)])
            with_json = {name: it for name, it in zip(file.columns, file.types, strict=True) if "JSON" in str(it)}
            while fetched := rows.fetchmany(_FETCHED_ROWS):
                for values in fetched:
                    row = dict(zip(file.columns, values, strict=True))
                    yield row | {name: _mark_json(row[name], kind) for name, kind in with_json.items()}

    def seal(self) -> None:
        """Ends the loading. From now on the database is read-only, so another process may open it too."""
        self._connection.close()
        self._connection = self._connect(read_only=True)

    def row(self, query: str, *parameters: object) -> tuple[Any, ...]:
        (row,) = self.rows(query, *parameters)
        return row

    def rows(self, query: str, *parameters: object) -> Iterator[tuple[Any, ...]]:
        try:
            result = self._connection.execute(query, parameters)
            while fetched := result.fetchmany(_FETCHED_ROWS):
                yield from fetched
        except duckdb.Error as error:
            raise QueryFailed(f"DuckDB could not compute it ({type(error).__name__})") from None

    def table_names(self) -> set[str]:
        """The names of the users' tables, in lower case."""
        query = "select lower(table_name) from information_schema.tables where table_schema = 'main'"
        return {name for (name,) in self.rows(query)}

    def columns_of(self, table: str) -> list[str]:
        return self._connection.sql(f"from main.{quoted(table)}").columns

    def close(self) -> None:
        self._connection.close()

    def _connect(self, *, read_only: bool) -> duckdb.DuckDBPyConnection:
        connection = duckdb.connect(self.file, read_only, dict(OFFLINE))
        connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
        return connection

    def _stage(self, rows: Iterable[object]) -> int:
        """Writes the rows to a JSON Lines file for DuckDB to load, and returns the length of the longest line."""
        longest, encode = 0, msgspec.json.Encoder().encode
        with self._staged.open("wb") as file:
            for row in rows:
                longest = max(longest, file.write(encode(row) + b"\n"))
        return longest

    def _load_staged(self, table: str, selection: str, types: Mapping[str, str], longest: int) -> None:
        source = "read_json(?, format = 'newline_delimited', columns = ?, maximum_object_size = ?)"
        parameters = [_literal_path(str(self._staged)), types, max(2 * longest, 2**24)]
        try:
            self._connection.execute(f"create table {table} as select {selection} from {source}", parameters)
        except duckdb.Error as error:
            hint = "If the disk is full, point TMPDIR to a larger one."
            raise InfrastructureError(f"DuckDB could not load the data ({type(error).__name__}). {hint}") from None
        self._staged.unlink()


@contextmanager
def open_warehouse() -> Iterator[Warehouse]:
    with tempfile.TemporaryDirectory(prefix="validator-audit-") as folder, closing(Warehouse(Path(folder))) as opened:
        yield opened


def _missing_fields(shape: Shape, verdict: Verdict) -> list[str]:
    """Lists the declared fields that are missing or have the wrong type in a record."""
    errors = (it for it in verdict.violations if it.severity is Severity.ERROR and it.code in _MISSING)
    paths = ((shape.nearest_declared(it.path), it.path.count("/")) for it in errors)
    return [dotted(path) for path, depth in paths if len(path) == depth]


@contextmanager
def _reading_parquet(path: str) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        message = f"the file begins as Parquet, but cannot be read ({type(error).__name__})"
        raise UsageError(Problem(Place(path), message, "It may be cut short: write or copy it again.")) from None


def _mark_json(value: Any, kind: Any) -> Any:
    """Wraps each value of the type JSON in `JsonText`, because DuckDB's client returns it as a plain string."""
    if isinstance(value, str) and str(kind) == "JSON":
        return JsonText(value)
    if isinstance(value, list):
        return [_mark_json(item, kind.children[0][1]) for item in value]
    if isinstance(value, dict):
        parts = dict(kind.children)
        return {key: _mark_json(item, parts["value" if kind.id == "map" else key]) for key, item in value.items()}
    return value


def _literal_path(path: str) -> str:
    """Escapes a path, so that DuckDB takes it for neither a glob pattern nor a URL."""
    return re.sub(r"[*?\[]", r"[\g<0>]", str(Path(path).absolute()))
