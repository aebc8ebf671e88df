"""Reads the source and the valid topic backwards, a piece at a time, and finds out what the gate quarantined."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from validator.gate.quarantine_headers import Origin
from validator.kafka.scan import Extent, Scanner
from validator.move_consumer.alignment import SourceRecord, ValidRecord, Versioned
from validator.quarantine import OriginMap, State, Store, replayed_origin
from validator.records import HEADER_FAULTS, Headers, Record, read_headers
from validator.settings.model import StreamSettings

_T = TypeVar("_T")

# The first piece is small, since most groups are near the end. Later ones grow, since each takes a new consumer.
_FIRST_PIECE_OFFSETS, _MOST_PIECE_OFFSETS = 2000, 128_000
_LOG_APPEND_TIME = 2


class Quarantined:
    """The source records that the gate quarantined. The ledger still names those that a purge has deleted."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._origins = OriginMap()
        self._read_to: dict[int, int] = {}
        # For each source partition, the offset of its first record that is still held under `ordering: key`.
        self.first_held: dict[int, int] = {}

    def read_ledger(self) -> None:
        self._store.read_ledger()

    def read_quarantine(self, settle_seconds: float) -> None:
        """Reads the records that are new since the last call."""
        store = self._store
        extent = store.scanner.extent(store.name, settle_seconds=settle_seconds)
        unread = {at: range(max(it.start, self._read_to.get(at, 0)), it.stop) for at, it in extent.offsets.items()}
        for record, state in store.records(replace(extent, offsets=unread), "Reading the quarantine"):
            self._origins.put(origin := record.evidence.origin, 0)
            if state is State.OPEN and record.is_held:
                first = self.first_held.get(origin.partition, origin.offset)
                self.first_held[origin.partition] = min(first, origin.offset)
        self._read_to = {at: offsets.stop for at, offsets in unread.items()}

    def describe(self, version_header: str | None, partition: int, record: Record) -> SourceRecord:
        offset, timestamp = record.offset(), record.timestamp()[1]
        origin = Origin(self._store.source, partition, offset, timestamp)
        state = self._store.ledger.state_of(origin)
        quarantined = state is not State.OPEN or self._origins.get(origin) is not None
        versioned = _versioned(record, _headers(record), version_header) if version_header else None
        # The gate stamps a record that has no timestamp with its own clock.
        return SourceRecord(
            offset, _content(record), max(timestamp, 0), quarantined, state is State.REPLAYED, versioned
        )


def describe_valid(source: str, version_header: str | None, partition: int, record: Record) -> ValidRecord:
    kind, timestamp = record.timestamp()
    origin = replayed_origin(headers := _headers(record))
    # A record may have been replayed by an earlier gate, whose valid topic is this gate's source.
    replay_of = origin.offset if origin and (origin.topic, origin.partition) == (source, partition) else None
    timestamp, versioned = 0 if kind == _LOG_APPEND_TIME else timestamp, _versioned(record, headers, version_header)
    return ValidRecord(record.offset(), _content(record), timestamp, replay_of, versioned)


def read_backwards(
    scanner: Scanner, topic: str, partition: int, offsets: range, describe: Callable[[int, Record], _T]
) -> Iterator[_T]:
    """Yields what `describe` makes of each record, the newest first. It reads only as far as it is asked to."""
    size = _FIRST_PIECE_OFFSETS
    while offsets:
        runs = scanner.read(Extent(topic, {partition: offsets[-size:]}))
        yield from reversed([describe(partition, record) for _, records in runs for record in records])
        offsets, size = offsets[:-size], min(4 * size, _MOST_PIECE_OFFSETS)


def upgrade_header(stream: StreamSettings, store: Store) -> str | None:
    """Returns the version header's name if the stream upgrades, by the command's settings or else by the gate's."""
    recorded = store.state.gate.settings if store.state.gate else {}
    settings = {**recorded, **stream.model_dump(include=stream.model_fields_set & {"version_header"})}
    upgrades = stream.upgrade_to is not None or "upgrade_to" in settings
    return str(settings.get("version_header", stream.version_header)) if upgrades else None


def _headers(record: Record) -> Headers | None:
    try:
        return read_headers(record)
    except HEADER_FAULTS:
        return None


def _versioned(record: Record, headers: Headers | None, version_header: str | None) -> Versioned | None:
    if version_header is None or record.value() is None:
        return None
    return Versioned(hash(record.key()), dict(headers or ()).get(version_header))


def _content(record: Record) -> int:
    return hash((record.key(), record.value()))
