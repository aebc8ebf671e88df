"""A gate's background thread for the quarantine.

When a stream starts, it stores the stream's settings for the quarantine commands. Then, if the quarantine topic has a
retention limit, it warns before Kafka deletes a record that is still open.
"""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import structlog

from validator.errors import InfrastructureError, UsageError
from validator.gate.quarantine_headers import ForeignRecord, Origin
from validator.gate.session import TopicError
from validator.kafka.admin import Stopped, Topic
from validator.kafka.checkpoints import QuarantineCount, count_record
from validator.kafka.clients import Clients
from validator.kafka.scan import Extent, MissingTopic, Scanner
from validator.quarantine.storage.admin import QuarantineAdmin
from validator.quarantine.storage.ledger import ledger_topic
from validator.quarantine.storage.ledger_topic import ledger_clients
from validator.quarantine.storage.origins import OriginMap
from validator.quarantine.storage.records import QuarantinedRecord, State
from validator.quarantine.storage.state import settings_to_record, state_record
from validator.quarantine.storage.store import Retention, Store, no_progress, save_state
from validator.settings.model import Settings, StreamSettings

_CHECK_INTERVAL_SECONDS = 60.0
# The alert ValidatorQuarantineExpiring has the same threshold.
_WARNING_SECONDS = 24 * 3600
_HINT = "Replay or discard the open records, or set the topic's retention.ms and retention.bytes to -1."


class OldestOpen:
    """Finds each source's oldest open record. It reads a partition only until it has one of every source."""

    def __init__(self, store: Store) -> None:
        self.store = store
        # By source and partition: the offset of the first open record, or the end offset if there was none.
        self._cursors: dict[tuple[str, int], int] = {}
        self._found: dict[tuple[str, int], tuple[Origin, int]] = {}
        # For each source, the partitions in which the last check found that an open record had been deleted.
        self.lost_in: dict[str, list[int]] = {}

    def expiry_seconds(self, sources: Collection[str]) -> dict[str, float]:
        """Returns the epoch time at which retention can delete each source's oldest open record, if it ever can."""
        # The ledger is read second, so that it accounts for every record that a purge has removed from the extent.
        extent, self.lost_in = self.store.extent(), defaultdict(list)
        self.store.read_ledger()
        for partition, offsets in extent.offsets.items():
            self._find(extent, partition, {it for it in sources if not self._is_still_open(it, partition, offsets)})
        oldest: dict[str, int] = {}
        for (source, _), (_, stored_ms) in self._found.items():
            oldest[source] = min(stored_ms, oldest.get(source, stored_ms))
        ends = {source: self.store.retention.ends_ms(stored_ms) for source, stored_ms in oldest.items()}
        return {source: ends_ms / 1000 for source, ends_ms in ends.items() if ends_ms is not None}

    def _is_still_open(self, source: str, partition: int, offsets: range) -> bool:
        found = self._found.get((source, partition))
        if found and self.store.ledger.state_of(found[0]) is State.OPEN:
            if self._cursors[source, partition] in offsets:
                return True
            self.lost_in[source].append(partition)
        self._found.pop((source, partition), None)
        return False

    def _find(self, extent: Extent, partition: int, sources: set[str]) -> None:
        if not sources:
            return
        offsets = extent.offsets[partition]
        # A cursor beyond the end is from before the topic was re-created.
        cursors = (self._cursors.get((source, partition), 0) for source in sources)
        first = max(offsets.start, min(cursor if cursor <= offsets.stop else 0 for cursor in cursors))
        with closing(self._open_records(replace(extent, offsets={partition: range(first, offsets.stop)}))) as records:  # type: ignore[type-var]
            for record in records:
                if (source := record.evidence.origin.topic) in sources:
                    sources.remove(source)
                    self._cursors[source, partition] = record.offset
                    self._found[source, partition] = record.evidence.origin, record.stored_ms
                if not sources:
                    return
        self._cursors |= {(source, partition): offsets.stop for source in sources}

    def _open_records(self, extent: Extent) -> Iterator[QuarantinedRecord]:
        for partition, run in self.store.scan(extent, "Reading the quarantine"):
            for message in run:
                with suppress(ForeignRecord):
                    record = QuarantinedRecord.of(partition, message)
                    if self.store.ledger.state_of(record.evidence.origin) is State.OPEN:
                        yield record


class Watched(NamedTuple):
    stream: StreamSettings
    # This is passed the time at which the stream's oldest open record can expire, or None.
    show: Callable[[float | None], None]


class ExpiryWatch:
    """Watches the quarantine topics of a gate's streams, with one thread. A failure is only logged.

    It checks each stream at least once, even if it is closed at once, unless `stop` is set.
    """

    def __init__(self, settings: Settings, entry: StreamSettings, stop: threading.Event) -> None:
        self._settings, self._entry, self._stop = settings, entry, stop
        self._clients = ExitStack()
        self._watched: dict[str, Watched] = {}
        self._recorded: set[str] = set()
        self._counted: set[str] = set()
        self._oldest: dict[str, OldestOpen] = {}
        self._last_errors: dict[str, str] = {}
        # This is held while a result is shown, so that none is shown for a stream that was removed.
        self._showing = threading.Lock()
        self._wake, self._is_closed = threading.Event(), False
        self._thread = threading.Thread(target=self._watch, name="expiry", daemon=True)

    def add(self, streams: Collection[Watched]) -> None:
        self._watched = self._watched | {each.stream.source: each for each in streams}
        self._wake.set()
        if streams and self._thread.ident is None:
            self._thread.start()

    def remove(self, source: str) -> None:
        with self._showing:
            self._watched = {name: it for name, it in self._watched.items() if name != source}
        self._recorded.discard(source)

    def close(self) -> None:
        self._is_closed = True
        self._wake.set()
        if self._thread.ident is not None:
            self._thread.join()

    def _watch(self) -> None:
        due_at = 0.0
        with suppress(Stopped), self._clients:
            while not self._stop.is_set():
                self._wake.clear()
                is_last, watched = self._is_closed, self._watched
                new = [it for source, it in watched.items() if source not in self._recorded]
                is_due = time.monotonic() >= due_at and not is_last
                if is_due:
                    due_at = time.monotonic() + _CHECK_INTERVAL_SECONDS
                self._check(list(watched.values()) if is_due else new, new)
                if is_last:
                    return
                self._wake.wait(due_at - time.monotonic())

    def _check(self, watched: list[Watched], new: list[Watched]) -> None:
        if not watched:
            return
        by_topic: dict[str, list[Watched]] = defaultdict(list)
        for each in watched:
            by_topic[each.stream.quarantine or ""].append(each)
        try:
            self._record_settings([it.stream for it in new])
            described = self._admin.topics(by_topic, with_settings=True)
        except (UsageError, InfrastructureError) as error:
            self._admin.reconnect()
            self._warn(watched[0].stream, error)
            return
        new_sources = {it.stream.source for it in new}
        for name, sharing in by_topic.items():
            try:
                if not isinstance(topic := described[name], Topic):
                    raise topic or MissingTopic(name)
                self._check_topic(topic, sharing, is_new=sharing[0].stream.source in new_sources)
                self._last_errors.pop(sharing[0].stream.source, None)
            except (UsageError, InfrastructureError) as error:
                self._oldest.pop(name, None)
                self._warn(sharing[0].stream, error)

    @cached_property
    def _scanner(self) -> Scanner:
        return self._clients.enter_context(closing(Scanner.of(self._settings)))

    @cached_property
    def _admin(self) -> QuarantineAdmin:
        return self._clients.enter_context(closing(QuarantineAdmin(Clients(self._settings, self._entry), self._stop)))

    def _record_settings(self, streams: list[StreamSettings]) -> None:
        """Stores the streams' settings with one producer. If a topic is denied, it narrows that down to one stream."""
        if not streams:
            return
        try:
            creates = self._settings.create_topics
            records = [state_record(it, settings_to_record(it, create_topics=creates)) for it in streams]
            save_state(Clients(self._settings, streams[0]), records, self._stop)
            self._recorded.update(stream.source for stream in streams)
        except TopicError as error:
            if len(streams) == 1:
                self._warn(streams[0], error)
            else:
                self._record_settings(streams[::2])
                self._record_settings(streams[1::2])

    def _check_topic(self, topic: Topic, sharing: list[Watched], *, is_new: bool) -> None:
        # The retention is read each time, since raising it is the quickest answer to the warning.
        retention, expiries = Retention.of(topic), {}
        if retention == Retention():
            self._oldest.pop(topic.name, None)
        else:
            if topic.name not in self._oldest:
                self._oldest[topic.name] = OldestOpen(self._store(sharing[0].stream))
            self._oldest[topic.name].store.retention = retention
            expiries = self._check_expiry(self._oldest[topic.name], sharing)
        with self._showing:
            for each in sharing:
                if self._watched.get(each.stream.source) is each:
                    each.show(expiries.get(each.stream.source))
        # What an earlier release left is brought up to date once. It gave no pattern's topics a shared quarantine.
        for stream, _ in sharing if len(sharing) == 1 else ():
            if stream.source not in self._counted and retention != Retention():
                _count_older_records(self._store(stream))
                self._counted.add(stream.source)
        if is_new and self._has_ledger(topic):
            _save_first_checkpoint(self._store(sharing[0].stream))

    def _has_ledger(self, quarantine: Topic) -> bool:
        name = ledger_topic(quarantine.name)
        return isinstance(self._admin.topics([name], with_settings=False)[name], Topic)

    def _store(self, stream: StreamSettings) -> Store:
        clients = ledger_clients(self._settings, stream)
        return Store(clients, self._scanner, no_progress, self._stop, check_cluster=True, admin=self._admin)

    def _check_expiry(self, oldest: OldestOpen, sharing: list[Watched]) -> dict[str, float]:
        expiries = oldest.expiry_seconds([each.stream.source for each in sharing])
        for stream, _ in sharing:
            log = structlog.get_logger().bind(stream=stream.name, topic=stream.quarantine)
            if lost_in := oldest.lost_in.get(stream.source):
                log.error("open records expired", partitions=lost_in, reason=_HINT)
            if (expiry := expiries.get(stream.source)) is not None and expiry - time.time() < _WARNING_SECONDS:
                at = datetime.fromtimestamp(max(expiry, 0), UTC).isoformat(timespec="seconds")
                log.warning("open records will expire", at=at, reason=_HINT)
        return expiries

    def _warn(self, stream: StreamSettings, error: Exception) -> None:
        if self._last_errors.get(stream.source) != str(error):
            self._last_errors[stream.source] = str(error)
            structlog.get_logger().warning("quarantine not watched", stream=stream.name, reason=str(error))


def _save_first_checkpoint(store: Store) -> None:
    if store.state.checkpoint is None and store.state_failure is None:
        # A gate may lack the permission to read the ledger. The next replay or discard then saves the checkpoint.
        with suppress(InfrastructureError, UsageError):
            store.read_ledger()
            store.save_first_checkpoint()


def _count_older_records(store: Store) -> None:
    """Counts, once, the records that were quarantined before the gate kept counts, so that their expiry shows too."""
    if any(not count.source_id for count in store.state.counts):
        return
    # The counts are read second, so that they cover every record of the extent that a counting gate wrote.
    extent = store.extent()
    store.read_state()
    store.read_ledger(must_verify=True)
    counted_from: dict[int, int] = {}
    for count in store.state.counts:
        counted_from[count.partition] = min(count.first_offset, counted_from.get(count.partition, count.first_offset))
    seen, records, ends = OriginMap(), Counter({0: 0}), Counter[int]()
    for origin in chain((record.evidence.origin for record in store.open_records(extent)), store.ledger.origins()):
        is_older = origin.topic == store.source and origin.offset < counted_from.get(origin.partition, 2**63)
        if is_older and seen.get(origin) is None:
            seen.put(origin, 0)
            records[origin.partition] += 1
            ends[origin.partition] = max(ends[origin.partition], origin.offset + 1)
    # Partition 0 gets a count even if it is zero, which shows that this has been done.
    counts = [
        QuarantineCount(
            quarantine=store.name,
            source=store.source,
            source_id="",
            partition=partition,
            first_offset=0,
            end_offset=ends[partition],
            records=number,
            since_ms=0,
        )
        for partition, number in records.items()
    ]
    store.save([count_record(store.clients.stream.valid or "", count) for count in counts])
    store.state.counts += counts
