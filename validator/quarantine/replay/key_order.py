"""Lets records leave the quarantine only in their key's order. This is step 4 in the package `ordering`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from validator.gate.quarantine_headers import Origin
from validator.kafka.scan import Extent
from validator.quarantine.replay.attempt import ReplayAttempt
from validator.quarantine.replay.changes import ChangeReader, Message
from validator.quarantine.replay.queues import KeyQueues, Queued
from validator.quarantine.storage.records import QuarantinedRecord
from validator.quarantine.storage.store import Store

# The records that can be sent now, each with the one that has to go just before it.
_Due = dict[Origin, tuple[Queued, Origin | None]]


class KeyOrder:
    """Decides which records one run sends: those that it chose, and the held ones that then wait for nothing."""

    def __init__(self, store: Store, changes: ChangeReader, extent: Extent) -> None:
        """No open transaction may have cut `extent` short, or a key's earlier record could be missing from it."""
        self._store = store
        self._changes = changes
        self._extent = extent
        self._queues = KeyQueues()
        store.ledger.on_closed = lambda _, origins: self._queues.close(origins)
        self._keys: set[tuple[int, int]] = set()
        self.chosen: set[Origin] = set()
        # The records that were tried and stay open. Those behind them wait.
        self.left_open: set[Origin] = set()

    def read(self, choose: Callable[[Iterator[QuarantinedRecord]], Iterable[QuarantinedRecord]] | None) -> None:
        """Queues the open records. Without `choose`, the run only releases."""

        def queued() -> Iterator[QuarantinedRecord]:
            for record in self._store.open_records(self._extent):
                self._queues.add(record, self._key_of(record))
                yield record

        for record in queued() if choose is None else choose(queued()):
            if choose is not None:
                self.chosen.add(record.evidence.origin)
        self._keys = {(at, key) for (_, at), queues in self._queues.partitions.items() for key in queues.by_key}

    def keep_to_chosen_keys(self) -> None:
        """Leaves alone the held records of every key of which no record was chosen."""
        others = (queue for queue in self._all_queues() if not any(it.origin in self.chosen for it in queue))
        self.left_open.update(queue[0].origin for queue in others)

    def read_more(self) -> None:
        """Queues what the gate has since added to the same keys. Other keys have not been checked for later updates."""
        before, extent = self._extent, self._store.extent()
        if extent.unsettled:
            return
        ends = {at: offsets.stop for at, offsets in before.offsets.items()}
        unread = {at: range(max(it.start, ends.get(at, 0)), it.stop) for at, it in extent.offsets.items()}
        for record in self._open_records(replace(extent, offsets=unread)):
            if (record.evidence.origin.partition, key := self._key_of(record)) in self._keys:
                self._queues.add(record, key)
        self._extent = extent

    def is_release(self, record: QuarantinedRecord) -> bool:
        return record.evidence.origin not in self.chosen

    def has_due_records(self) -> bool:
        return any(self._may_go(queue[0]) for queue in self._all_queues())

    def due_records(self) -> Iterator[QuarantinedRecord]:
        """Yields the records at the front of each queue that may be sent, each after those before it.

        A key's records can lie in two partitions of the quarantine. One that is read too early is left for the next
        call.
        """
        due = self._due()
        for record in self._open_records(self._extent_of(due)):
            origin = record.evidence.origin
            if origin in due and due[origin][1] not in due:
                del due[origin]
                yield record
        # A first record that was not found has been closed by another command, or purged.
        self.left_open.update(origin for origin, (_, before) in due.items() if before is None)

    def in_turn(self, attempts: Sequence[ReplayAttempt]) -> list[ReplayAttempt]:
        """Keeps the attempts whose key has no earlier open record, other than those that are kept before them."""
        kept, sent = [], Counter[Origin]()
        for attempt in attempts:
            queue = self._queues.queue_of(origin := attempt.record.evidence.origin)
            if queue and queue[sent[queue[0].origin]].origin == origin:
                sent[queue[0].origin] += 1
                kept.append(attempt)
        return kept

    def waiting(self) -> Iterator[Origin]:
        """Yields, for each chosen record that could not be tried, the first open record of its key."""
        for origin in self.chosen - self.left_open:
            if (queue := self._queues.queue_of(origin)) and not self._may_go(queue[0]):
                yield queue[0].origin

    def _may_go(self, queued: Queued) -> bool:
        return (queued.is_held or queued.origin in self.chosen) and queued.origin not in self.left_open

    def _all_queues(self) -> Iterator[list[Queued]]:
        return (queue for queues in self._queues.partitions.values() for queue in queues.by_key.values())

    def _due(self) -> _Due:
        due: _Due = {}
        for queue in self._all_queues():
            before = None
            for queued in takewhile(self._may_go, queue):
                due[queued.origin], before = (queued, before), queued.origin
        return due

    def _extent_of(self, due: _Due) -> Extent:
        offsets = defaultdict(list)
        for queued, _ in due.values():
            offsets[queued.partition].append(queued.offset)
        return Extent(self._store.name, {at: range(min(found), max(found) + 1) for at, found in offsets.items()})

    def _open_records(self, extent: Extent) -> Iterator[QuarantinedRecord]:
        """Reads a part of the quarantine. The report goes on saying what the reading of the whole left out."""
        skipped = self._store.skipped
        try:
            yield from self._store.open_records(extent, "Sending in order")
        finally:
            self._store.skipped = skipped

    def _key_of(self, record: QuarantinedRecord) -> int | None:
        return self._changes.key_of(Message(record.key, record.value, record.headers, record.time_ms))
