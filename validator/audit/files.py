"""Files as the audited data, or as another table. Parquet and CSV are read here, and the rest as `validate` would."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from validator.audit.row_changes import row_change, row_columns
from validator.audit.rows import LocalSpelling, event_reader, field_paths
from validator.audit.warehouse.database import Arrival, Warehouse
from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.shape import FieldType, Shape
from validator.contract.version import Version
from validator.errors import Place, Problem, UsageError
from validator.files.csv_file import is_csv, open_csv
from validator.files.events.opening import open_events
from validator.files.events.validation import FileChecker
from validator.formats.codec import DecodeError
from validator.validation.checker import NO_EVENT, Checker
from validator.verdict import Verdict

# Reads what no contract describes.
ANY_OBJECT = Contract(
    name="table", version="1", number=Version(1), shape=Shape(FieldType.OBJECT), declared=None, place=Place("")
)
_PARQUET = b"PAR1"


def file_arrivals(path: str, contract: Contract, warehouse: Warehouse) -> Iterator[Arrival]:
    if _start_of(path).startswith(_PARQUET):
        rows = warehouse.parquet_rows(path)
        if (first := next(rows, None)) is not None:
            yield from _row_arrivals(list(first), chain([first], rows), contract, path)
    elif holds_csv(path):
        with open_csv(path) as table:
            yield from _row_arrivals(table.columns, table.rows, contract, path)
    else:
        with open_events(path) as file:
            checker, columns = FileChecker(contract, file), row_columns(contract)
            whole = FileChecker(ANY_OBJECT, file) if columns else None
            for record in file.records:
                event, verdict = checker.inspect_record(record)
                change = row_change(whole.inspect_record(record)[0], columns, None) if whole else None
                yield Arrival(event_fields(event, verdict), verdict, change=change)


def event_fields(event: object, verdict: Verdict) -> Mapping[str, object] | None:
    """A valid event that is not an object, such as an array, has no fields but still counts as an event."""
    if isinstance(event, Mapping):
        return event
    return {} if event is not NO_EVENT and verdict.valid else None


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
        inspect = FileChecker(ANY_OBJECT, file).inspect_record
        for record in file.records:
            event, verdict = inspect(record)
            if not isinstance(event, Mapping):
                fault = verdict.violations[0].message if verdict.violations else "expected an object"
                raise UsageError(Problem(Place(path), f"{file.unit} {record.position}: {fault}", "Mend or remove it."))
            yield event


def _row_arrivals(
    columns: list[str], rows: Iterable[Mapping[str, Any]], contract: Contract, path: str
) -> Iterator[Arrival]:
    paths = field_paths(contract.shape, columns)
    if contract.shape.fields and not paths:
        message = f"none of its columns is a field of '{contract.name}'"
        raise UsageError(Problem(Place(path), message, "Check the file. CSV begins with its columns' names."))
    wire_format = contract.format if contract.schema else Format.JSON
    checker = Checker(replace(contract, format=wire_format, framing=Framing.NONE, envelope=Envelope.NONE))
    read = event_reader(contract.shape, paths)
    for number, row in enumerate(rows, 1):
        try:
            event = read(row)
        except LocalSpelling as fault:
            raise UsageError(Problem(Place(path), f"in data row {number:,}, {fault}", fault.hint)) from None
        except DecodeError as fault:
            yield Arrival(None, Verdict((fault.violation,), 1))
        else:
            yield Arrival(event, checker.check_mapping(event))


def _start_of(path: str) -> bytes:
    """Empty for a pipe, which can be read only once, and for a file whose fault `open_events` will name."""
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.read(4096)
    return b""
