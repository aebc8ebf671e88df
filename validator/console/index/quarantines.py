"""Indexes one quarantine topic with its ledger, once for all the streams that share it."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from validator.console.index.database import STATE_NUMBERS, Database, Kind, Wording
from validator.console.index.streams import Failure, IndexedStream
from validator.contract.timestamps import LAST_SECOND
from validator.gate.quarantine_headers import ForeignRecord
from validator.kafka.multi_scan import Partition
from validator.kafka.scan import Extent, Scanner
from validator.quarantine import (
    ExpiredRecords,
    LedgerLost,
    LedgerReader,
    QuarantinedRecord,
    QuarantineState,
    causes_of,
    counted_producer,
    ledger_topic,
)
from validator.records import Record
from validator.settings.parsers import is_topic

# Every time in the index lies in this range, whatever timestamp a producer has sent.
ALL_TIME = range(LAST_SECOND * 1000 + 1)
# A transaction that has been open for longer than this is reported, as by the commands.
_SETTLE_SECONDS = 3.0


@dataclass(frozen=True)
class TopicView:
    """A topic as the brokers have just described it. One that does not exist has no partitions."""

    name: str
    id: str
    # The offsets that can be read in each partition, and its high watermark.
    offsets: Mapping[int, range]
    written: Mapping[int, int]


@dataclass(frozen=True)
class _Goal:
    """The gate's state at one moment, and how far the topics must be read to hold all that it tells of."""

    began: float
    states: Mapping[str, QuarantineState]
    records: Mapping[int, int]
    ledger: Mapping[int, int]


class IndexedQuarantine:
    def __init__(
        self, topic: str, db: Database, scanner: Scanner, find_stream: Callable[[str], IndexedStream | None]
    ) -> None:
        """`find_stream` is asked about a source that is not among `streams`, such as a pattern's deleted topic."""
        self.topic, self.ledger_topic = topic, ledger_topic(topic)
        self._db, self._scanner, self._find_stream = db, scanner, find_stream
        # The streams that share the topic, by source.
        self.streams: dict[str, IndexedStream] = {}
        # Why the topics cannot be read.
        self.error: Failure | None = None
        self.view = self._ledger_view = TopicView(topic, "", {}, {})
        # It grows whenever the records are indexed anew, since an offset may then mean another record.
        self.generation = 0
        # Everything that Kafka held at this moment of the monotonic clock has been indexed.
        self.complete_at = 0.0
        self._goal: _Goal | None = None
        self._start()

    @property
    def unread(self) -> int:
        return sum(map(len, self.unread_records().values()))

    @property
    def unsettled(self) -> frozenset[int]:
        """The partitions in which an open transaction hides records."""
        goal = self._goal
        if goal is None or time.monotonic() - goal.began < _SETTLE_SECONDS:
            return frozenset()
        return frozenset(at for at, it in self.view.offsets.items() if it.stop < goal.records.get(at, 0))

    def take_views(self, records: TopicView, ledger: TopicView, began: float) -> None:
        """Forgets whatever Kafka no longer holds. The streams' states must have been read before these views."""
        ledger_start = sum(offsets.start for offsets in ledger.offsets.values())
        ledger = TopicView(ledger.name, f"{ledger.id}:{ledger_start}", ledger.offsets, ledger.written)
        if self._was_replaced(records) or self._was_replaced(ledger):
            self.index_again()
        for partition, offsets in records.offsets.items():
            if offsets.start != self.view.offsets.get(partition, range(0)).start:
                self._db.delete_before(self.topic, partition, offsets.start)
                self._goal, self._counts_expired = None, True
        self.view, self._ledger_view, self._trusts_stored = records, ledger, True
        if self._goal is None:
            states = {source: stream.state for source, stream in self.streams.items()}
            self._goal = _Goal(began, states, records.written, ledger.written)

    def check_kinds(self) -> None:
        """Indexes the records again if other settings or contracts now give them other causes or producers."""
        for kind in self._db.kinds(self.topic).values():
            stream = self._stream_of(kind.source)
            contract, version = kind.causes[0][:2] if kind.causes else ("", "")
            if kind.basis != (stream.basis(contract, version) if stream else ""):
                self.index_again()
                return

    def index_again(self) -> None:
        self.is_indexing = True
        self._db.forget(self.topic, self.ledger_topic)
        self.generation += 1
        self._start()

    def unread_ledger(self) -> dict[Partition, range]:
        return _unread(self._ledger_view, self._ledger_next)

    def unread_records(self) -> dict[Partition, range]:
        return _unread(self.view, self._next)

    def add_entries(self, partition: int, records: list[Record], reached: int) -> None:
        # The position goes first. Then a record is never closed in the index by a ledger that the index does not name.
        if reached > self._db.positions(self.ledger_topic)[1].get(partition, 0):
            self._db.add((self.ledger_topic, partition, self._ledger_view.id, reached))
        for record in records:
            with self._db.lock:
                self.reader.add([(record.key() or b"", record.value())])
        self._ledger_next[partition] = reached

    def add_records(self, partition: int, messages: list[Record], reached: int) -> None:
        rows = list(self._rows(partition, messages))
        self._db.add((self.topic, partition, self.view.id, reached), rows)
        self._next[partition] = reached

    def finish_round(self) -> None:
        """Checks the ledger and counts the expired records, once the topics are read as far as that needs."""
        if not self.unread and not any(self.unread_ledger().values()):
            self.is_indexing = False
        goal = self._goal
        if goal is None or not _has_read(self._ledger_view, self._ledger_next, goal.ledger):
            return
        streams = [(stream, goal.states[source]) for source, stream in self.streams.items() if source in goal.states]
        self.reader.note_extent(Extent(self.ledger_topic, self._ledger_view.offsets))
        for stream, state in streams:
            try:
                self.reader.verify(state.checkpoint)
                stream.ledger_error = None
            except LedgerLost as lost:
                stream.ledger_error = lost
        if not _has_read(self.view, self._next, goal.records):
            return
        for stream, state in streams:
            source = stream.given.source
            if self._counts_expired or stream.expired is None or state.written_off != self._written_off.get(source):
                stream.expired, self._written_off[source] = self._expired(source, state), state.written_off
        self._goal, self._counts_expired, self.complete_at = None, False, goal.began

    def _start(self) -> None:
        self.is_indexing = True
        # The ledger is read whole at each start, since the history and the check for losses need all of it.
        self.reader = LedgerReader(self._scanner, self.ledger_topic)
        self.reader.ledger.on_closed = partial(self._db.mark_closed, self.topic)
        self._ledger_next: dict[int, int] = {}
        self._next = self._db.positions(self.topic)[1]
        self._trusts_stored = False
        self._goal = None
        self._counts_expired = True
        self._written_off: dict[str, object] = {}
        self._producers: defaultdict[str, set[str | None]] = defaultdict(set)
        for kind in self._db.kinds(self.topic).values():
            self._producers[kind.source].add(kind.producer)

    def _was_replaced(self, view: TopicView) -> bool:
        stored_id, stored = self._db.positions(view.name)
        if stored_id is None:
            return False
        # Without topic ids, nothing shows that a topic is still the one that an earlier process has read.
        if view.id != stored_id or not (view.id.partition(":")[0] or self._trusts_stored):
            return True
        return any(view.written.get(partition, -1) < offset for partition, offset in stored.items())

    def _stream_of(self, source: str) -> IndexedStream | None:
        return self.streams.get(source) or (self._find_stream(source) if source else None)

    def _rows(self, partition: int, messages: Iterable[Record]) -> Iterator[tuple[int, ...]]:
        db, state_of = self._db, self.reader.ledger.state_of
        topic = db.name_number(self.topic)
        for message in messages:
            try:
                record = QuarantinedRecord.of(partition, message)
            except ForeignRecord:
                foreign = self._number(Kind(self.topic, ""), Wording())
                yield topic, partition, message.offset(), foreign, 0, 0, 0, 0, 0, 0, 0
                continue
            origin = record.evidence.origin
            yield (
                *(topic, partition, record.offset, self._kind_of(record), STATE_NUMBERS[state_of(origin)]),
                *(min(max(record.time_ms, 0), ALL_TIME.stop - 1), record.stored_ms),
                *(db.name_number(self.topic, _source_of(record)), origin.partition, origin.offset, origin.timestamp_ms),
            )

    def _kind_of(self, record: QuarantinedRecord) -> int:
        source, evidence = _source_of(record), record.evidence
        if (stream := self._stream_of(source)) is None:
            return self._number(Kind(self.topic, source), Wording())
        causes, known = causes_of(record, stream.contracts.events), self._producers[source]
        known.add(producer := counted_producer(record, stream.settings.producer_header, known))
        basis = stream.basis(evidence.contract, evidence.version) if causes else stream.basis("", "")
        kind = Kind(self.topic, source, producer, tuple(causes), basis)
        return self._db.kind_number(kind) or self._db.add_kind(
            kind, Wording(evidence.owner, tuple(violation.message for violation in causes.values()))
        )

    def _number(self, kind: Kind, wording: Wording) -> int:
        return self._db.kind_number(kind) or self._db.add_kind(kind, wording)

    def _expired(self, source: str, state: QuarantineState) -> int:
        expired = ExpiredRecords(state.counts)
        expired.add_distinct(self._db.open_origins(self.topic, source))
        if expired.total():
            expired.add_distinct(self.reader.ledger.origins(source))
        return max(0, expired.total() - (state.written_off.records if state.written_off else 0))


def _source_of(record: QuarantinedRecord) -> str:
    """Returns the record's source topic. It comes from a header, and text that is no topic's name is not stored."""
    source = record.evidence.origin.topic
    return source if is_topic(source) else "?"


def _unread(view: TopicView, positions: Mapping[int, int]) -> dict[Partition, range]:
    return {(view.name, at): range(max(it.start, positions.get(at, 0)), it.stop) for at, it in view.offsets.items()}


def _has_read(view: TopicView, positions: Mapping[int, int], ends: Mapping[int, int]) -> bool:
    return all(max(it.start, positions.get(at, 0)) >= ends.get(at, 0) for at, it in view.offsets.items())
