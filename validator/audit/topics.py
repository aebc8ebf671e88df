"""Reads a topic as the audited data or as another table. Records are decoded as the gate would decode them."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from functools import cache

from validator.audit.records import ANY_OBJECT, TOMBSTONE_CHANGE, event_fields, row_change, row_columns
from validator.audit.request import stream_of
from validator.audit.warehouse.database import InputRecord
from validator.contract.history import History
from validator.errors import Place, Problem, UsageError
from validator.formats.codec import DecodeError
from validator.gate.observer import UNKNOWN_CONTRACT
from validator.gate.partition_router import null_value_verdict
from validator.gate.versions import VersionValidator
from validator.kafka.scan import Scanner
from validator.records import HEADER_FAULTS, Headers, Record, read_headers
from validator.registry.schema_registry.sources import open_writer_schemas
from validator.settings.loading import CommandSettings
from validator.settings.model import StreamSettings, Tombstones
from validator.streams.validators import read_options, validator_for
from validator.transform.rewriting import Rewriter
from validator.validation.checker import NO_EVENT, Checker
from validator.verdict import CLEAN, Code, rejection

_UNREADABLE_HEADERS = rejection(Code.UNREADABLE_HEADERS, "expected headers' names in UTF-8")


class Topics:
    def __init__(self, settings: CommandSettings, histories: Mapping[str, History], notes: list[str]) -> None:
        self._settings = settings
        self._histories = histories
        self._notes = notes
        # For each table that has been read: how many of its rows could not be decoded, of how many.
        self.undecoded_rows: dict[str, tuple[int, int]] = {}

    def records(self, topic: str, name: str, since_ms: int | None, until_ms: int | None) -> Iterator[InputRecord]:
        """Yields the records that belong to the contract `name`, and those that belong to no contract."""
        stream = stream_of(self._settings, topic, name) or StreamSettings(source="audit", contract=name)
        schemas = open_writer_schemas(self._settings.schemas)
        validator = validator_for(stream, self._histories, schemas)
        rewriter = cache(lambda version: Rewriter(version.contract, read_options(stream, schemas)))
        pass_tombstones = stream.tombstones is Tombstones.PASS
        columns = row_columns(self._histories[name].newest)
        for record, headers in self._read(topic, since_ms, until_ms):
            key, value, timestamp = record.key(), record.value(), record.timestamp()[1]
            version, verdict, event, _, upgraded = validator.validate(key, value, headers, timestamp)
            if upgraded is not None:
                version, value, headers = upgraded.validator, upgraded.value, upgraded.headers
            if version.contract.name in (name, UNKNOWN_CONTRACT):
                verdict = _UNREADABLE_HEADERS if headers is None else CLEAN if verdict is None else verdict
                if value is None:
                    verdict = null_value_verdict(key, verdict, pass_tombstones=pass_tombstones)
                change = None
                if columns and value is None:
                    change = row_change(TOMBSTONE_CHANGE, columns, key)
                elif columns and value is not None and isinstance(version, VersionValidator):
                    with suppress(DecodeError):
                        change = row_change(rewriter(version).change(value, headers), columns, key)
                yield InputRecord(event_fields(event, verdict), verdict, timestamp, change)

    def rows(self, topic: str, name: str, keys: Collection[str]) -> Iterator[Mapping[str, object]]:
        """Yields the last record of each key, as compaction would leave them.

        The contract named like the table decodes them, if there is one. As in the gate, the record's key stands in for
        each column of `keys` that the value lacks.
        """
        latest: dict[bytes | int, tuple[bytes | None, Headers | None, int]] = {}
        for number, (record, headers) in enumerate(self._read(topic, None, None)):
            record_key = record.key()
            latest[number if record_key is None else record_key] = record.value(), headers, record.timestamp()[1]
        validator = None
        if name in self._histories:
            stream = StreamSettings(source="audit", contract=name)
            validator = validator_for(stream, self._histories, open_writer_schemas(self._settings.schemas))
        plain, unreadable = Checker(ANY_OBJECT), 0
        for key, (value, headers, timestamp) in latest.items():
            if value is None:
                continue
            if validator:
                _, verdict, event, *_ = validator.validate_value(value, headers, timestamp)
            else:
                event, verdict = plain.decode_and_check(value)
            if event is NO_EVENT and verdict is not None and verdict.valid:
                # A Debezium delete removes its row, even before the tombstone arrives.
                continue
            unreadable += not isinstance(event, Mapping)
            row = dict(event) if isinstance(event, Mapping) else {}
            if isinstance(key, bytes):
                row |= {column: key.decode(errors="replace") for column in keys if _lacks(row, column)}
            if row:
                yield row
        self.undecoded_rows[name] = unreadable, sum(value is not None for value, _, _ in latest.values())
        if unreadable:
            hint = "" if validator else f" If they are not JSON, give --contracts with a contract named '{name}'."
            self._notes.append(f"Records of table '{name}' whose value cannot be read: {unreadable:,}.{hint}")

    def _read(self, topic: str, since_ms: int | None, until_ms: int | None) -> Iterator[tuple[Record, Headers | None]]:
        """Yields each committed record with its headers, which are None if they cannot be read."""
        if self._settings.connection is None:
            raise UsageError(Problem(Place(f"kafka:{topic}"), "no broker is named", "Give --bootstrap-servers."))
        with closing(Scanner.of(self._settings.connection)) as scanner:
            extent = scanner.extent(topic, since_ms=since_ms, until_ms=until_ms)
            for _, records in scanner.read(extent):
                for record in records:
                    try:
                        headers: Headers | None = read_headers(record) or ()
                    except HEADER_FAULTS:
                        headers = None
                    yield record, headers
            if scanner.expired:
                self._notes.append(f"Retention removed the oldest records of '{topic}' while it was read.")
        if extent.unsettled:
            self._notes.append(f"Topic '{topic}' was read only up to a transaction that is still open.")


def _lacks(row: Mapping[str, object], column: str) -> bool:
    return row.get(column) is None and row.get(column.partition(".")[0]) is None
