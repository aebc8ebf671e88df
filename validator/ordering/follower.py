"""Follows one quarantine topic and its ledger, to know which keys have open records. These are steps 2 and 3."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from validator.gate.quarantine_headers import ForeignRecord, Origin
from validator.kafka.scan import Extent
from validator.kafka.stream_topics import require_operation
from validator.quarantine import (
    ChangeReader,
    KeyQueues,
    Message,
    QuarantineAdmin,
    QuarantinedRecord,
    State,
    Store,
    ledger_topic,
)


class Reading(NamedTuple):
    """What is known of a quarantine topic. The times are those of `time.monotonic`."""

    queues: KeyQueues
    # When the topic was last read from its start. Only the streams that were known by then are in `queues`.
    built_at: float = -math.inf
    # The queues have every open record that was committed before this time.
    complete_at: float = -math.inf
    state_of: Callable[[Origin], State] = lambda _: State.OPEN


class _Queuing:
    """Reads a quarantine topic from its start, and then as it grows. It is of no more use once a call has failed."""

    def __init__(self, topic_id: str, open_store: Callable[[], Store], *, has_ledger: bool) -> None:
        self.topic_id = topic_id
        self.built_at = time.monotonic()
        self.closed_at = -math.inf
        self.queues = KeyQueues()
        self._open_store = open_store
        self._has_ledger = has_ledger
        self._store: Store | None = None
        self._read: Mapping[int, range] = {}

    def has_lost_records(self, extent: Extent) -> bool:
        """Whether a queued record has been deleted from the topic, as a purge can do."""
        starts = {at: it.start for at, it in extent.offsets.items() if it.start > self._read.get(at, it).start}
        queued = (it for queues in self.queues.partitions.values() for it in queues.records.values())
        return bool(starts) and any(it.offset < starts.get(it.partition, 0) for it in queued)

    def state_of(self, origin: Origin) -> State:
        return State.OPEN if self._store is None else self._store.ledger.state_of(origin)

    def read(self, extent: Extent, changes_of: Callable[[str], ChangeReader | None]) -> None:
        # Most of a pattern's topics have an empty quarantine and no ledger, so there is nothing to read.
        if self._store is None and not (extent.size or self._has_ledger):
            return
        if self._store is None:
            self._store = self._open_store()
            self._store.ledger.on_closed = self._close
        self._store.read_ledger()
        ends = {at: offsets.stop for at, offsets in self._read.items()}
        unread = {at: range(max(it.start, ends.get(at, 0)), it.stop) for at, it in extent.offsets.items()}
        for partition, run in self._store.scan(replace(extent, offsets=unread), "Reading the quarantine"):
            for message in run:
                with suppress(ForeignRecord):
                    self._add(QuarantinedRecord.of(partition, message), self._store, changes_of)
        self._read = extent.offsets

    def _add(self, record: QuarantinedRecord, store: Store, changes_of: Callable[[str], ChangeReader | None]) -> None:
        origin = record.evidence.origin
        if store.ledger.state_of(origin) is State.OPEN and (changes := changes_of(origin.topic)):
            key = changes.key_of(Message(record.key, record.value, record.headers, record.time_ms))
            if key is not None or record.is_held:
                self.queues.add(record, key)

    def _close(self, _state: State, origins: list[Origin]) -> None:
        self.closed_at = time.monotonic()
        self.queues.close(origins)


class Follower:
    """Keeps `reading` up to date for all streams that share a quarantine. One thread reads, and the gate's asks."""

    def __init__(self, topic: str, wake: Callable[[], None]) -> None:
        """`wake` tells the reading thread that a partition waits for it."""
        self.topic = topic
        self.reading = Reading(KeyQueues())
        # Why the last reading failed, or empty.
        self.failure = ""
        self._wake = wake
        self._queuing: _Queuing | None = None
        self._wanted_after = self._rebuild_after = -math.inf
        self._changed = threading.Condition()

    @property
    def closed_at(self) -> float:
        """When a ledger entry was last read."""
        return -math.inf if self._queuing is None else self._queuing.closed_at

    @property
    def is_behind(self) -> bool:
        """Whether a reading that was asked for is still to come."""
        return self.reading.complete_at < self._wanted_after or self.reading.built_at < self._rebuild_after

    @property
    def has_open_records(self) -> bool:
        return any(queues.records for queues in self.reading.queues.partitions.values())

    def want(self, after: float, *, rebuild: bool = False, at_once: bool = False) -> None:
        """Asks for a reading that begins after this time."""
        with self._changed:
            self._wanted_after = max(after, self._wanted_after)
            if rebuild:
                self._rebuild_after = max(after, self._rebuild_after)
        if at_once and self.is_behind:
            self._wake()

    def wait_for(self, is_recent: Callable[[Reading], bool], seconds: float) -> Reading:
        with self._changed:
            self._changed.wait_for(lambda: is_recent(self.reading), max(seconds, 0))
            return self.reading

    def read(
        self,
        admin: QuarantineAdmin,
        extent_of: Callable[[str], Extent],
        open_store: Callable[[], Store],
        changes_of: Callable[[str], ChangeReader | None],
    ) -> None:
        """Reads what is new. After a failure the last reading stays in use, and the next starts from the beginning."""
        queuing, self._queuing = self._queuing, None
        began, topic = time.monotonic(), admin.existing(self.topic)
        extent = extent_of(self.topic)
        if (
            queuing is None
            or queuing.topic_id != topic.id
            or queuing.built_at < self._rebuild_after
            or queuing.has_lost_records(extent)
        ):
            # A missing permission is reported now, and not only when there is something to release.
            if ledger := admin.ledger(ledger_topic(self.topic), create=False):
                require_operation(ledger, "WRITE")
            queuing = _Queuing(topic.id, open_store, has_ledger=ledger is not None)
        queuing.read(extent, changes_of)
        self._queuing, self.failure = queuing, ""
        if not extent.unsettled:
            with self._changed:
                self.reading = Reading(queuing.queues, queuing.built_at, began, queuing.state_of)
                self._changed.notify_all()
