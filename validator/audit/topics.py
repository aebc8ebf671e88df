"""Topics as the audited data, or as another table. Records are read as the gate would read them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, suppress
from functools import cache

from validator.audit.files import ANY_OBJECT, event_fields
from validator.audit.request import stream_of
from validator.audit.row_changes import TOMBSTONE_CHANGE, row_change, row_columns
from validator.audit.warehouse.database import Arrival, RowChange
from validator.contract.history import History
from validator.contract.model import Contract
from validator.errors import Place, Problem, UsageError
from validator.formats.codec import DecodeError
from validator.gate.observer import UNKNOWN_CONTRACT
from validator.gate.partition_router import null_value_verdict
from validator.gate.validators import StreamValidator
from validator.gate.versions import UnknownVersion, VersionValidator
from validator.kafka.scan import Scanner
from validator.records import HEADER_FAULTS, Headers, Record, read_headers
from validator.registry.schema_registry.sources import open_writer_schemas
from validator.settings.loading import CommandSettings
from validator.settings.model import StreamSettings, Tombstones
from validator.streams.validators import read_options, validator_for
from validator.transform.rewriting import Rewriter
from validator.validation.checker import NO_EVENT, Checker
from validator.verdict import CLEAN, Code, rejection

_ChangeReader = Callable[[VersionValidator | UnknownVersion, Record, Headers | None], RowChange | None]

_UNREADABLE_HEADERS = rejection(Code.UNREADABLE_HEADERS, "expected headers' names in UTF-8")


class Topics:
    def __init__(self, settings: CommandSettings, histories: Mapping[str, History], notes: list[str]) -> None:
        self._settings = settings
        self._histories = histories
        self._notes = notes
        # For each table that has been read: how many of its rows could not be decoded, of how many.
        self.undecoded_rows: dict[str, tuple[int, int]] = {}

    def arrivals(self, topic: str, name: str, since_ms: int | None, until_ms: int | None) -> Iterator[Arrival]:
        """The records that contract `name` judges, and those that no contract does."""
        stream = stream_of(self._settings, topic, name)
        validator = self._validator_for(stream, name)
        pass_tombstones = stream is None or stream.tombstones is Tombstones.PASS
        change_in = self._change_reader(self._histories[name].newest, stream)
        for record, headers in self._records(topic, since_ms, until_ms):
            timestamp = record.timestamp()[1]
            judge, verdict, event, _ = validator.validate(record.key(), record.value(), headers, timestamp)
            if judge.contract.name in (name, UNKNOWN_CONTRACT):
                verdict = _UNREADABLE_HEADERS if headers is None else CLEAN if verdict is None else verdict
                if record.value() is None:
                    verdict = null_value_verdict(record.key(), verdict, pass_tombstones=pass_tombstones)
                yield Arrival(event_fields(event, verdict), verdict, timestamp, change_in(judge, record, headers))

    def rows(self, topic: str, name: str, keys: Collection[str]) -> Iterator[Mapping[str, object]]:
        """The last record of each key, as compaction would leave them. A contract named like the table reads them.

        As in the gate, the record's key stands in for each column of `keys` that the value lacks.
        """
        latest: dict[bytes | int, tuple[bytes | None, Headers | None, int]] = {}
        for number, (record, headers) in enumerate(self._records(topic, None, None)):
            latest[number if (named := record.key()) is None else named] = (
                record.value(),
                headers,
                record.timestamp()[1],
            )
        validator = self._validator_for(None, name) if name in self._histories else None
        plain, unreadable = Checker(ANY_OBJECT), 0
        for key, (value, headers, timestamp) in latest.items():
            if value is None:
                continue
            if validator:
                _, verdict, event, _ = validator.validate_value(value, headers, timestamp)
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

    def _change_reader(self, contract: Contract, stream: StreamSettings | None) -> _ChangeReader:
        """Returns a function that says what a record does to which row, if the records are Debezium changes."""
        if not (columns := row_columns(contract)):
            return lambda judge, record, headers: None
        options = read_options(stream or StreamSettings(source="audit"), open_writer_schemas(self._settings.schemas))
        rewriter = cache(lambda judge: Rewriter(judge.contract, options))

        def read(judge: VersionValidator | UnknownVersion, record: Record, headers: Headers | None) -> RowChange | None:
            if (value := record.value()) is None:
                return row_change(TOMBSTONE_CHANGE, columns, record.key())
            if isinstance(judge, VersionValidator):
                with suppress(DecodeError):
                    return row_change(rewriter(judge).change(value, headers), columns, record.key())
            return None

        return read

    def _validator_for(self, stream: StreamSettings | None, name: str) -> StreamValidator:
        stream = stream or StreamSettings(source="audit", contract=name)
        return validator_for(stream, self._histories, open_writer_schemas(self._settings.schemas))

    def _records(
        self, topic: str, since_ms: int | None, until_ms: int | None
    ) -> Iterator[tuple[Record, Headers | None]]:
        """Each with its headers, which are None if they cannot be read."""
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
