"""Reads a file as the audited data or as another table: Parquet, CSV, or any file that `validate` reads."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from validator.audit.records import ANY_OBJECT, event_fields, row_change, row_columns
from validator.audit.rows import LocalizedValue, event_reader, field_paths
from validator.audit.warehouse.database import InputRecord, Warehouse
from validator.contract.model import Contract, Envelope, Format, Framing
from validator.errors import Place, Problem, UsageError
from validator.files.csv_file import is_csv, open_csv
from validator.files.events.opening import open_events
from validator.files.events.validation import FileChecker
from validator.formats.codec import DecodeError
from validator.validation.checker import Checker
from validator.verdict import Verdict

_PARQUET = b"PAR1"


def file_records(path: str, contract: Contract, warehouse: Warehouse) -> Iterator[InputRecord]:
    if _start_of(path).startswith(_PARQUET):
        rows = warehouse.parquet_rows(path)
        if (first := next(rows, None)) is not None:
            yield from _row_records(list(first), chain([first], rows), contract, path)
    elif holds_csv(path):
        with open_csv(path) as table:
            yield from _row_records(table.columns, table.rows, contract, path)
    else:
        with open_events(path) as file:
            checker, columns = FileChecker(contract, file), row_columns(contract)
            whole = FileChecker(ANY_OBJECT, file) if columns else None
            for record in file.records:
                event, verdict = checker.inspect_record(record)
                change = row_change(whole.inspect_record(record)[0], columns, None) if whole else None
                yield InputRecord(event_fields(event, verdict), verdict, change=change)


def load_file_table(name: str, path: str, warehouse: Warehouse) -> None:
    if _start_of(path).startswith(_PARQUET):
        warehouse.load_parquet(name, path)
    elif holds_csv(path):
        with open_csv(path) as table:
            warehouse.load_rows(name, table.rows, table.columns)
    else:
        warehouse.load_rows(name, _objects(path))


def holds_csv(path: str) -> bool:
    start = _start_of(path)
    return bool(start) and is_csv(path, start)


def _objects(path: str) -> Iterator[Mapping[str, object]]:
    with open_events(path) as file:
        checker = FileChecker(ANY_OBJECT, file)
        for record in file.records:
            event, verdict = checker.inspect_record(record)
            if not isinstance(event, Mapping):
                error = verdict.violations[0].message if verdict.violations else "expected an object"
                raise UsageError(Problem(Place(path), f"{file.unit} {record.position}: {error}", "Fix or remove it."))
            yield event


def _row_records(
    columns: list[str], rows: Iterable[Mapping[str, Any]], contract: Contract, path: str
) -> Iterator[InputRecord]:
    paths = field_paths(contract.shape, columns)
    if contract.shape.fields and not paths:
        message = f"none of its columns is a field of '{contract.name}'"
        raise UsageError(Problem(Place(path), message, "Check the file. CSV begins with its columns' names."))
    wire_format = contract.format if contract.format.needs_schema and contract.schema else Format.JSON
    checker = Checker(replace(contract, format=wire_format, framing=Framing.NONE, envelope=Envelope.NONE))
    read = event_reader(contract.shape, paths)
    for number, row in enumerate(rows, 1):
        try:
            event = read(row)
        except LocalizedValue as error:
            raise UsageError(Problem(Place(path), f"in data row {number:,}, {error}", error.hint)) from None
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
