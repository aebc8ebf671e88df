"""Reads a file as the audited data or as another table: Parquet, CSV, or any file that `validate` reads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from validator.audit.records import ANY_OBJECT, event_fields, row_change, row_columns
from validator.audit.warehouse.database import InputRecord, Warehouse
from validator.contract.model import Contract
from validator.contract.shape import FieldType
from validator.errors import Place, Problem, UsageError
from validator.files.csv_file import CsvOptions, CsvRow, CsvTable, is_csv
from validator.files.csv_values import likely_types, standardizer
from validator.files.events.model import EventFile
from validator.files.events.opening import open_events
from validator.files.events.validation import FileChecker
from validator.files.rows import csv_event_reader, event_reader, for_rows
from validator.formats.codec import DecodeError
from validator.validation.checker import Checker
from validator.verdict import Verdict

# The columns that checks may use, in lower case, each with the type of the field that refers to it if one does.
ColumnTypes = Mapping[str, FieldType | None]

_PARQUET = b"PAR1"
_Row = TypeVar("_Row")


def file_records(path: str, contract: Contract, warehouse: Warehouse, csv: CsvOptions) -> Iterator[InputRecord]:
    if _start_of(path).startswith(_PARQUET):
        rows = warehouse.parquet_rows(path)
        if (first := next(rows, None)) is not None:
            yield from _row_records(chain([first], rows), event_reader(contract, list(first), path), contract)
        return
    with open_events(path, csv=replace(csv, names=contract.shape.paths)) as file:
        if file.table:
            yield from _row_records(_csv_rows(file, file.table), csv_event_reader(contract, file.table), contract)
            return
        checker, columns = FileChecker(contract, file), row_columns(contract)
        whole = FileChecker(ANY_OBJECT, file) if columns else None
        for record in file.records:
            event, verdict = checker.inspect_record(record)
            change = row_change(whole.inspect_record(record)[0], columns, None) if whole else None
            yield InputRecord(event_fields(event, verdict), verdict, change=change)


def load_file_table(name: str, path: str, warehouse: Warehouse, csv: CsvOptions, used: ColumnTypes) -> None:
    """Loads another table. In CSV, only the columns that are `used` have their numbers and dates rewritten."""
    if _start_of(path).startswith(_PARQUET):
        warehouse.load_parquet(name, path)
        return
    # A word of a query may be a value, so only the columns that a `ref` names can show where the row of names is.
    names = [column for column, kind in used.items() if kind]
    with open_events(path, csv=replace(csv, header_line=None, names=names)) as file:
        if (table := file.table) is None:
            warehouse.load_rows(name, _objects(file))
            return
        stated = {column: used[column.lower()] for column in table.columns if column.lower() in used}
        types = likely_types(table.sample, stated) | {column: kind for column, kind in stated.items() if kind}
        warehouse.load_rows(name, map(standardizer(table, types), _csv_rows(file, table)), table.columns)


def holds_csv(path: str) -> bool:
    start = _start_of(path)
    return bool(start) and is_csv(path, start)


def _csv_rows(file: EventFile, table: CsvTable) -> Iterator[CsvRow]:
    """Yields the rows, and refuses a damaged file, because a count over a part of it would be wrong."""
    for record in file.records:
        if record.row is None:
            raise UsageError(Problem(Place(file.name), "the gzip data is damaged", "Write or copy it again."))
        yield table.require_whole(record.row)


def _objects(file: EventFile) -> Iterator[Mapping[str, object]]:
    checker = FileChecker(ANY_OBJECT, file)
    for record in file.records:
        event, verdict = checker.inspect_record(record)
        if not isinstance(event, Mapping):
            error = verdict.violations[0].message if verdict.violations else "expected an object"
            raise UsageError(Problem(Place(file.name), f"{file.unit} {record.position}: {error}", "Fix or remove it."))
        yield event


def _row_records(
    rows: Iterable[_Row], read: Callable[[_Row], dict[str, Any]], contract: Contract
) -> Iterator[InputRecord]:
    checker = Checker(for_rows(contract))
    for row in rows:
        try:
            event = read(row)
        except DecodeError as error:
            yield InputRecord(None, Verdict((error.violation,), 1))
        else:
            yield InputRecord(event, checker.check_mapping(event))


def _start_of(path: str) -> bytes:
    """Returns a file's first bytes, which tell its format.

    Returns none for a pipe, which can be read only once, or for an unreadable file, which `open_events` will report.
    """
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.read(4096)
    return b""
