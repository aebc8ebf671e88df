"""Loads the data and the tables that the checks need, and runs the checks."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

from validator.audit.checks import Subject, mentions, run_checks
from validator.audit.files import file_arrivals, holds_csv, load_file_table
from validator.audit.request import Request, is_url, stream_of, topic_of
from validator.audit.results import AuditResult
from validator.audit.signals import unwinding_on_signals
from validator.audit.topics import Topics
from validator.audit.warehouse.database import Records, Warehouse, open_warehouse
from validator.audit.warehouse.measures import Measures
from validator.commands.terminal import require_extra
from validator.contract.quality import QuarantineRate, ReferentialIntegrity, Uniqueness
from validator.contract.timestamps import Instant
from validator.errors import InfrastructureError


def audit(request: Request) -> AuditResult:
    contract, notes = request.contract, list[str]()
    topics = Topics(request.settings, request.histories, notes)
    # The warehouse is a folder of payloads, which a job that is stopped must not leave behind.
    with unwinding_on_signals(), open_warehouse() as warehouse:
        records, arrivals = _load_source(request, topics, warehouse, notes)
        tables = _load_tables(request, records, topics, warehouse)
        warehouse.seal()
        subject = Subject(
            contract=contract,
            measures=Measures(warehouse, records),
            arrivals=Measures(warehouse, arrivals),
            has_timestamps=topic_of(request.source) is not None,
            now=Instant.of(request.now),
            since=Instant.of(request.since) if request.since else None,
            tables=tables,
            undecoded_rows=topics.undecoded_rows,
            database=warehouse.file,
            sql_timeout=request.sql_timeout,
        )
        outcomes, left_out = run_checks(subject)
    misfits = list(_misfit_notes(records))
    notes += misfits
    if misfits and holds_csv(request.source):
        notes.append("In CSV, write a number as 1234.5, a time as 2026-01-31T12:00:00Z, and null as an empty cell.")
    if causes := arrivals.causes.most_common(3):
        listed = ", ".join(f"{code}{f' at {field}' if field else ''} ({count:,})" for (code, field), count in causes)
        notes.append(f"The commonest faults of invalid records: {listed}.")
    invalid = records.causes.total()
    return AuditResult(contract, request.source, request.now, outcomes, records.total, invalid, left_out, tuple(notes))


def _load_source(request: Request, topics: Topics, warehouse: Warehouse, notes: list[str]) -> tuple[Records, Records]:
    """The audited records, and those over which the quarantine rate is taken."""
    contract, topic = request.contract, topic_of(request.source)
    load = partial(warehouse.load_records, contract.shape)
    if topic is None:
        records = load(file_arrivals(request.source, contract, warehouse))
        return records, records
    span = _milliseconds(request.since or _earliest_needed(request)), _milliseconds(request.until)
    records = load(topics.arrivals(topic, contract.name, *span))
    stream = stream_of(request.settings, topic, contract.name)
    if stream is None or stream.valid != topic or not any(isinstance(it, QuarantineRate) for it in contract.quality):
        return records, records
    notes.append(f"The quarantine rate is that of '{stream.source}', since '{topic}' holds only what passed the gate.")
    return records, load(topics.arrivals(stream.source, contract.name, *span))


def _earliest_needed(request: Request) -> datetime | None:
    """If every check goes by the records' timestamps, what none of them can see is not read."""
    checks = request.contract.quality
    if any(check.window is None or check.time_column for check in checks):
        return None
    # Whether a record is a repeat depends on whether the one before it was, and so on.
    if {QuarantineRate, Uniqueness} <= set(map(type, checks)):
        return None
    reach = max((it.window or timedelta()) + (getattr(it, "baseline", None) or timedelta()) for it in checks)
    return request.now - reach if reach < timedelta(days=36_500) else None


def _milliseconds(moment: datetime | None) -> int | None:
    return None if moment is None else Instant.of(moment).nanos // 10**6


def _load_tables(request: Request, records: Records, topics: Topics, warehouse: Warehouse) -> dict[str, str | None]:
    """Only those that a check names. One that is out of reach keeps no other check from running."""
    name, checks = request.contract.name, request.contract.quality
    references = [check for check in checks if isinstance(check, ReferentialIntegrity)]
    tables: dict[str, str | None] = {}
    for table, source in request.tables.items():
        if any(mentions(check, table) for check in checks):
            try:
                keys = {it.table_column for it in references if it.table == table}
                _load_table(table, source, keys, topics, warehouse)
                tables[table] = None
            except InfrastructureError as error:
                tables[table] = str(error)
    if any(it.table == name for it in references) and name.lower() not in map(str.lower, tables):
        warehouse.present(name, records)
        tables[name] = None
    return tables


def _load_table(name: str, source: str, keys: set[str], topics: Topics, warehouse: Warehouse) -> None:
    if is_url(source):
        require_extra("sql", "sqlalchemy", f"table '{name}'")
        from validator.audit.warehouse.sql_database import open_table

        with open_table(name, source) as (columns, rows):
            warehouse.load_rows(name, rows, columns)
    elif (topic := topic_of(source)) is not None:
        warehouse.load_rows(name, topics.rows(topic, name, keys))
    else:
        load_file_table(name, source, warehouse)


def _misfit_notes(records: Records) -> Iterator[str]:
    for column, path in records.shape.paths.items():
        if (count := records.misfits[column]) and (field := records.shape.at(path)):
            yield f"Values of {column} that are not of type {field.type} count as null: {count:,}."
