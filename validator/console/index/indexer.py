"""The thread that keeps the index up to date. Each round asks for the offsets of all topics, and reads what is new."""

import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing, suppress
from functools import partial

import structlog

from validator.clock import SystemClock
from validator.console.index.database import Database
from validator.console.index.quarantines import IndexedQuarantine, TopicView
from validator.console.index.streams import CheckpointTopic, Failure, IndexedStream, StreamContracts
from validator.errors import InfrastructureError, UsageError
from validator.kafka.admin import Stopped
from validator.kafka.checkpoints import checkpoint_topic
from validator.kafka.groups import ConsumerGroup
from validator.kafka.multi_scan import MultiScanner, Partition
from validator.kafka.scan import MissingTopic
from validator.quarantine import SharedQuarantine
from validator.registry.reader import ContractReader
from validator.registry.schema_registry.sources import open_writer_schemas
from validator.settings.model import Settings, StreamSettings
from validator.settings.patterns import expand
from validator.streams.validators import named_contracts, needed_contracts

# The pause between two rounds is three times as long as a round took, within these limits.
_PAUSE_SECONDS = (0.5, 1.5)
# A round reads records for at most this long, so that one large backlog does not hold up the other streams.
_READ_SECONDS = 2.0
_GROUP_SECONDS = 2.0

Listing = Mapping[str, list[int]]
Errors = dict[IndexedQuarantine, Failure]


class Indexer:
    """Other threads may read its attributes. It replaces a collection, and never changes one that they can see."""

    def __init__(
        self, settings: Settings, db: Database, scanner: MultiScanner, reader: ContractReader, *, check_cluster: bool
    ) -> None:
        self._settings, self._db, self._scanner, self._reader = settings, db, scanner, reader
        self._check_cluster = check_cluster
        self._schemas = open_writer_schemas(settings)
        self.contracts = reader.read()
        self.streams: dict[str, IndexedStream] = {}
        self.quarantines: dict[str, IndexedQuarantine] = {}
        self.listing: Listing = {}
        # Why the last round failed, and when one last succeeded.
        self.error = ""
        self.updated_ms: int | None = None
        self._checkpoints: defaultdict[str, CheckpointTopic] = defaultdict(CheckpointTopic)
        self._kinds_are_checked = False
        self._stop, self._wake, self._round_ended = threading.Event(), threading.Event(), threading.Condition()
        # When the last round began, by the monotonic clock.
        self._began = 0.0
        self._take_streams(settings.streams)

    def run(self) -> None:
        while not self._stop.is_set():
            began = time.monotonic()
            self._wake.clear()
            self._try_round(began)
            with self._round_ended:
                self._began = began
                self._round_ended.notify_all()
            if self.error or not any(it.unread and not it.error for it in self.quarantines.values()):
                self._wake.wait(min(max(3 * (time.monotonic() - began), _PAUSE_SECONDS[0]), _PAUSE_SECONDS[1]))

    def stop(self) -> None:
        self._stop.set()
        self._wake.set()

    def refresh(self, timeout_seconds: float) -> bool:
        asked = time.monotonic()
        with self._round_ended:
            while self._began < asked or any(
                it.complete_at < asked and not it.error for it in self.quarantines.values()
            ):
                left = asked + timeout_seconds - time.monotonic()
                if left <= 0 or self._stop.is_set() or (self.error and self._began >= asked):
                    return False
                self._wake.set()
                self._round_ended.wait(left)
        return not self.error

    def _try_round(self, began: float) -> None:
        before = self.error
        try:
            self._round(began)
            self.error, self.updated_ms = "", SystemClock().epoch_ms()
        except Stopped:
            return
        except (InfrastructureError, UsageError) as error:
            self.error = str(error)
        except Exception as error:
            # The pages must not go on showing old numbers as if they were current. The text could quote a payload.
            reason = error if isinstance(error, sqlite3.Error) else type(error).__name__
            self.error = f"the index cannot be updated: {reason}."
            structlog.get_logger().debug("indexing failed", exc_info=error)
            # A ledger entry may have been applied in memory but not in the file, so the ledgers are read again.
            self.quarantines, streams = {}, [it.given for it in self.streams.values()]
            self._take_streams(streams)
        if self.error and not before:
            structlog.get_logger().warning("index is not current", reason=self.error)

    def _round(self, began: float) -> None:
        listing = self._scanner.topics()
        if listing.keys() != self.listing.keys() and self._settings.has_patterns:
            # A stream whose source has been deleted stays for as long as it has records.
            gone = (it.given for it in self.streams.values() if it.given.pattern and it.given.source not in listing)
            kept = [it for it in gone if self._db.totals(self._db.kinds(it.quarantine or "", it.source))]
            self._take_streams([*kept, *expand(self._settings, listing).streams])
        self.listing = listing
        self._reload_contracts()
        # The checkpoints are read first, because the ledger and the quarantine must hold at least what they say.
        self._read_checkpoints()
        errors: Errors = {}
        quarantines = self._take_views(began, errors)
        if not self._kinds_are_checked:
            self._kinds_are_checked = True
            for quarantine in self.quarantines.values():
                quarantine.check_kinds()
        self._read_ledgers(quarantines, errors)
        self._read_records(
            [it for it in quarantines if it not in errors and not any(it.unread_ledger().values())], errors
        )
        for quarantine in self.quarantines.values():
            quarantine.error = errors.get(quarantine)
            if not quarantine.error:
                quarantine.finish_round()
        self._measure_lag()

    def _take_streams(self, found: Iterable[StreamSettings]) -> None:
        found = list(found)
        if self._want_contracts([stream for stream in found if stream.name not in self.streams]):
            self._reload_contracts(always=True)
        streams = {it.name: self.streams.get(it.name) or self._new_stream(it) for it in found}
        by_topic: defaultdict[str, dict[str, IndexedStream]] = defaultdict(dict)
        for stream in streams.values():
            if stream.given.valid and stream.given.quarantine:
                by_topic[stream.given.quarantine][stream.given.source] = stream
        quarantines = {topic: self.quarantines.get(topic) or self._new_quarantine(topic) for topic in by_topic}
        for topic, quarantine in quarantines.items():
            quarantine.streams = by_topic[topic]
        self.quarantines, self.streams, self._kinds_are_checked = quarantines, streams, False

    def _new_stream(self, given: StreamSettings) -> IndexedStream:
        stream = IndexedStream(given, StreamContracts(given, self.contracts, self._schemas))
        stream.take_state(self._checkpoints[checkpoint_topic(given.valid or "")])
        return stream

    def _new_quarantine(self, topic: str) -> IndexedQuarantine:
        find = partial(self._stream_of_deleted_source, SharedQuarantine(topic, [], self._settings))
        return IndexedQuarantine(topic, self._db, self._scanner, find)

    def _stream_of_deleted_source(self, shared: SharedQuarantine, source: str) -> IndexedStream | None:
        if source in self.streams or (given := shared.stream_of(source)) is None:
            return None
        if self._want_contracts([given]):
            self._reload_contracts(always=True)
        stream, quarantine = self._new_stream(given), self.quarantines[shared.topic]
        quarantine.streams, self.streams = quarantine.streams | {source: stream}, self.streams | {given.name: stream}
        return stream

    def _want_contracts(self, streams: Collection[StreamSettings]) -> bool:
        return self._reader.want(needed_contracts(streams)) | self._reader.want_subjects(named_contracts(streams))

    def _reload_contracts(self, *, always: bool = False) -> None:
        if not always and not self._settings.reload_interval:
            return
        try:
            contracts = self._reader.poll()
        except (UsageError, InfrastructureError) as error:
            for stream in self.streams.values():
                stream.reload_error = error
            return
        if contracts is not None:
            self.contracts, self._kinds_are_checked = contracts, False
            for stream in self.streams.values():
                stream.take_contracts(StreamContracts(stream.given, contracts, self._schemas))

    def _views(self, topics: Collection[str]) -> dict[str, TopicView]:
        """Describes the topics. One about which the brokers left a question unanswered is left out."""
        partitions, scanner = self._partitions(topics), self._scanner
        existing = {topic for topic, _ in partitions}
        ids = scanner.ids(existing) if self._check_cluster else dict.fromkeys(existing, "")
        # In this order the ledger's end accounts for every record that a purge has removed before the start.
        starts, ends, written = (scanner.offsets(partitions, which) for which in ("start", "committed", "written"))
        views = {}
        for topic in topics:
            with suppress(KeyError):
                numbers = self.listing.get(topic, ())
                offsets = {at: range(starts[topic, at], ends[topic, at]) for at in numbers}
                views[topic] = TopicView(
                    topic, ids[topic] if numbers else "", offsets, {at: written[topic, at] for at in numbers}
                )
        return views

    def _partitions(self, topics: Iterable[str]) -> list[Partition]:
        return [(topic, number) for topic in topics for number in self.listing.get(topic, ())]

    def _read_checkpoints(self) -> None:
        by_topic = defaultdict(list)
        for stream in self.streams.values():
            by_topic[checkpoint_topic(stream.given.valid or "")].append(stream)
        unread, changed, denied = {}, set(), set[str]()
        for name, view in self._views(by_topic).items():
            if (known := self._checkpoints[name]).id != view.id or view.written.get(0, 0) < known.next:
                known = self._checkpoints[name] = CheckpointTopic(view.id)
                changed.add(name)
            offsets, known.exists = view.offsets.get(0, range(0)), bool(view.offsets)
            unread[name, 0] = range(max(offsets.start, known.next), offsets.stop)
        try:
            for (name, _), records, reached in self._scanner.read_all(unread, denied):
                self._require_running()
                changed.add(name)
                self._checkpoints[name].add(records)
                self._checkpoints[name].next = reached
        finally:
            for name in changed:
                for stream in by_topic[name]:
                    header = stream.settings.producer_header
                    stream.take_state(self._checkpoints[name])
                    self._kinds_are_checked &= header == stream.settings.producer_header
        for (name, _), left in unread.items():
            self._checkpoints[name].is_read |= not left
        for name in denied:
            for stream in by_topic[name]:
                stream.state_error = _denied(name)

    def _take_views(self, began: float, errors: Errors) -> list[IndexedQuarantine]:
        """Returns the quarantines whose topics can be read in this round."""
        views = self._views([topic for it in self.quarantines.values() for topic in (it.topic, it.ledger_topic)])
        readable = []
        for it in self.quarantines.values():
            if it.topic not in views or it.ledger_topic not in views:
                errors[it] = InfrastructureError(f"a partition of '{it.topic}' or of its ledger does not answer.")
                continue
            it.take_views(views[it.topic], views[it.ledger_topic], began)
            # A pattern's topic has no quarantine topic until the gate has begun on it.
            is_expected = any(stream.state.counts or not stream.given.pattern for stream in it.streams.values())
            if is_expected and not it.view.offsets and self._check_cluster:
                errors[it] = MissingTopic(it.topic)
            else:
                readable.append(it)
        return readable

    def _read_ledgers(self, quarantines: list[IndexedQuarantine], errors: Errors) -> None:
        by_topic, denied = {it.ledger_topic: it for it in quarantines}, set[str]()
        unread = {partition: offsets for it in quarantines for partition, offsets in it.unread_ledger().items()}
        for (topic, partition), records, reached in self._scanner.read_all(unread, denied):
            self._require_running()
            try:
                if by_topic[topic] not in errors:
                    by_topic[topic].add_entries(partition, records, reached)
            except UsageError as error:
                errors[by_topic[topic]] = error
        errors |= {by_topic[topic]: _denied(topic) for topic in denied}

    def _read_records(self, quarantines: list[IndexedQuarantine], errors: Errors) -> None:
        by_topic, denied = {it.topic: it for it in quarantines}, set[str]()
        unread = {partition: offsets for it in quarantines for partition, offsets in it.unread_records().items()}
        for (topic, partition), records, reached in self._scanner.read_all(unread, denied, _READ_SECONDS):
            self._require_running()
            by_topic[topic].add_records(partition, records, reached)
        errors |= {by_topic[topic]: _denied(topic) for topic in denied}

    def _measure_lag(self) -> None:
        streams = [stream for stream in self.streams.values() if stream.given.valid]
        if not self._check_cluster:
            # On the embedded broker the gate stores no checkpoints.
            for stream in streams:
                with closing(ConsumerGroup(self._scanner, stream.given.group, _GROUP_SECONDS)) as group:
                    stream.positions = group.offsets(stream.given.source, self.listing.get(stream.given.source, ()))
        partitions = self._partitions(stream.given.source for stream in streams if stream.positions)
        starts, ends = (self._scanner.offsets(partitions, which) for which in ("start", "committed"))
        for stream in streams:
            own = self._partitions([stream.given.source])
            if own and all(it in starts and it in ends for it in own):
                stream.lag = sum(max(0, ends[it] - max(starts[it], stream.positions.get(it[1], 0))) for it in own)
            else:
                stream.lag = None

    def _require_running(self) -> None:
        if self._stop.is_set():
            raise Stopped


def _denied(topic: str) -> InfrastructureError:
    return InfrastructureError(f"permission denied: grant Read on topic '{topic}'.")
