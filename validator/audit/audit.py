"""Runs an audit: loads the data and the tables that the checks need, and then runs the checks."""

import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial

from validator.audit.checks import AuditedData, mentions, run_checks
from validator.audit.files import ColumnTypes, file_records, holds_csv, load_file_table
from validator.audit.request import Request, is_url, stream_of, topic_of
from validator.audit.results import AuditResult
from validator.audit.topics import Topics
from validator.audit.warehouse.database import Records, Warehouse, open_warehouse
from validator.audit.warehouse.measures import Measures
from validator.commands.terminal import require_extra
from validator.contract.model import Contract
from validator.contract.quality import CustomSql, QuarantineRate, ReferentialIntegrity, Uniqueness
from validator.contract.shape import FieldType
from validator.contract.timestamps import Instant
from validator.errors import InfrastructureError

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]


def run_audit(request: Request) -> AuditResult:
    contract, notes = request.contract, list[str]()
    topics = Topics(request.settings, request.histories, notes)
    # The warehouse is a folder of payloads, so it must be removed even if the job is stopped.
    with _cleaning_up_on_signals(), open_warehouse() as warehouse:
        records, before_gate = _load_source(request, topics, warehouse, notes)
        tables = _load_tables(request, records, topics, warehouse)
        warehouse.seal()
        data = AuditedData(
            contract=contract,
            measures=Measures(warehouse, records),
            before_gate=Measures(warehouse, before_gate),
            has_timestamps=topic_of(request.source) is not None,
            now=Instant.of(request.now),
            since=Instant.of(request.since) if request.since else None,
            tables=tables,
            undecoded_rows=topics.undecoded_rows,
            database=warehouse.file,
            sql_timeout=request.sql_timeout,
        )
        outcomes, left_out = run_checks(data)
    type_mismatches = list(_type_mismatch_notes(records))
    notes += type_mismatches
    if type_mismatches and holds_csv(request.source):
        notes.append("In CSV, write a number as 1234.5, a time as 2026-01-31T12:00:00Z, and null as an empty cell.")
    if causes := before_gate.causes.most_common(3):
        listed = ", ".join(f"{code}{f' at {field}' if field else ''} ({count:,})" for (code, field), count in causes)
        notes.append(f"The commonest faults of invalid records: {listed}.")
    invalid = records.causes.total()
    return AuditResult(contract, request.source, request.now, outcomes, records.total, invalid, left_out, tuple(notes))


def _load_source(request: Request, topics: Topics, warehouse: Warehouse, notes: list[str]) -> tuple[Records, Records]:
    """Returns the audited records, and the records over which the quarantine rate is computed."""
    contract, topic = request.contract, topic_of(request.source)
    load = partial(warehouse.load_records, contract.shape)
    if topic is None:
        records = load(file_records(request.source, contract, warehouse, request.csv))
        return records, records
    span = _milliseconds(request.since or _earliest_needed(request)), _milliseconds(request.until)
    records = load(topics.records(topic, contract.name, *span))
    stream = stream_of(request.settings, topic, contract.name)
    if stream is None or stream.valid != topic or not any(isinstance(it, QuarantineRate) for it in contract.quality):
        return records, records
    notes.append(f"The quarantine rate is that of '{stream.source}', since '{topic}' holds only what passed the gate.")
    return records, load(topics.records(stream.source, contract.name, *span))


def _earliest_needed(request: Request) -> datetime | None:
    """Returns the earliest record timestamp that any check can see, or None if the whole topic is needed."""
    checks = request.contract.quality
    if any(check.window is None or check.time_column for check in checks):
        return None
    # Whether a record is a duplicate depends on whether the one before it was, back to the start.
    if {QuarantineRate, Uniqueness} <= set(map(type, checks)):
        return None
    reach = max((it.window or timedelta()) + (getattr(it, "baseline", None) or timedelta()) for it in checks)
    return request.now - reach if reach < timedelta(days=36_500) else None


def _milliseconds(timestamp: datetime | None) -> int | None:
    return None if timestamp is None else Instant.of(timestamp).nanos // 10**6


def _load_tables(request: Request, records: Records, topics: Topics, warehouse: Warehouse) -> dict[str, str | None]:
    """Loads the tables that a check names, and returns for each why it is unavailable, or None.

    An unreachable table does not keep the other checks from running.
    """
    name, checks = request.contract.name, request.contract.quality
    references = [check for check in checks if isinstance(check, ReferentialIntegrity)]
    tables: dict[str, str | None] = {}
    for table, source in request.tables.items():
        if any(mentions(check, table) for check in checks):
            try:
                keys = {it.table_column for it in references if it.table == table}
                _load_table(table, source, keys, request, topics, warehouse)
                tables[table] = None
            except InfrastructureError as error:
                tables[table] = str(error)
    if any(it.table == name for it in references) and name.lower() not in map(str.lower, tables):
        warehouse.add_view(name, records)
        tables[name] = None
    return tables


def _load_table(name: str, source: str, keys: set[str], request: Request, topics: Topics, warehouse: Warehouse) -> None:
    if is_url(source):
        require_extra("sql", "sqlalchemy", f"table '{name}'")
        from validator.audit.warehouse.sql_database import open_table  # SQLAlchemy is optional.

        with open_table(name, source) as (columns, rows):
            warehouse.load_rows(name, rows, columns)
    elif (topic := topic_of(source)) is not None:
        warehouse.load_rows(name, topics.rows(topic, name, keys))
    else:
        load_file_table(name, source, warehouse, request.csv, _used_columns(request.contract, name))


def _used_columns(contract: Contract, table: str) -> ColumnTypes:
    """Lists the table's columns that a `ref` names, and every name in a query that reads the table."""
    checks = [check for check in contract.quality if mentions(check, table)]
    queries = " ".join(check.query.lower() for check in checks if isinstance(check, CustomSql))
    used: dict[str, FieldType | None] = {word.strip('"'): None for word in re.findall(r'"[^"]+"|\w+', queries)}
    for check in (it for it in checks if isinstance(it, ReferentialIntegrity)):
        field = contract.shape.at(contract.shape.paths.get(check.column, ()))
        used[check.table_column.lower()] = field.type if field else None
    return used


def _type_mismatch_notes(records: Records) -> Iterator[str]:
    for column, path in records.shape.paths.items():
        if (count := records.type_mismatches[column]) and (field := records.shape.at(path)):
            yield f"Values of {column} that are not of type {field.type} count as null: {count:,}."


@contextmanager
def _cleaning_up_on_signals() -> Iterator[None]:
    """Turns a stop signal into an exception, so that cleanup runs. The exit status is 128 plus the signal."""
    received: list[int] = []

    def handle(number: int, _frame: object) -> None:
        received.append(number)
        # A second signal must not cut the removal short.
        if len(received) == 1:
            raise SystemExit

    before = {it: signal.signal(it, handle) for it in _STOP_SIGNALS if signal.getsignal(it) is not signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        # DuckDB and librdkafka replace the exception that interrupts them, so it is raised again here.
        if received:
            raise SystemExit(128 + received[0])
