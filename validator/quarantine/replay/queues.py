"""The open records of each key, in the order in which they have to leave the quarantine."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from validator.gate.quarantine_headers import Origin
from validator.quarantine.storage.records import QuarantinedRecord


class Queued(NamedTuple):
    """An open record, without its content."""

    origin: Origin
    key: int
    is_held: bool
    # These three describe the copy in the quarantine topic.
    partition: int
    offset: int
    stored_ms: int


class PartitionQueues:
    """The queues of one source partition.

    One thread may change them while another looks keys up, so no queue is ever left empty, even for a moment.
    """

    def __init__(self) -> None:
        self.by_key: dict[int, list[Queued]] = {}
        self.records: dict[Origin, Queued] = {}
        # The keys whose first record is a held one. Nothing is left for that record to wait for.
        self.releasable: set[int] = set()

    def add(self, record: QuarantinedRecord, key: int) -> None:
        """Adds an open record. A second copy of one changes nothing."""
        origin = record.evidence.origin
        if origin in self.records:
            return
        new = Queued(origin, key, record.is_held, record.partition, record.offset, record.stored_ms)
        self.records[origin] = new
        if (queue := self.by_key.get(key)) is None:
            self.by_key[key] = [new]
        else:
            place = len(queue)
            while place and _comes_before(new, queue[place - 1]):
                place -= 1
            queue.insert(place, new)
        self._note_first(key)

    def close(self, origins: Iterable[Origin]) -> None:
        for key in {closed.key for origin in origins if (closed := self.records.pop(origin, None))}:
            if rest := [queued for queued in self.by_key[key] if queued.origin in self.records]:
                self.by_key[key] = rest
            else:
                del self.by_key[key]
            self._note_first(key)

    def _note_first(self, key: int) -> None:
        if key in self.by_key and self.by_key[key][0].is_held:
            self.releasable.add(key)
        else:
            self.releasable.discard(key)


class KeyQueues:
    """The queues of every source topic and partition that has had an open record."""

    def __init__(self) -> None:
        self.partitions: dict[tuple[str, int], PartitionQueues] = {}

    def add(self, record: QuarantinedRecord, key: int | None) -> None:
        """Adds an open record. One without a key waits for no other, and so gets a queue of its own."""
        origin = record.evidence.origin
        if (place := (origin.topic, origin.partition)) not in self.partitions:
            self.partitions[place] = PartitionQueues()
        self.partitions[place].add(record, hash(origin) if key is None else key)

    def close(self, origins: Iterable[Origin]) -> None:
        by_place: dict[tuple[str, int], list[Origin]] = defaultdict(list)
        for origin in origins:
            by_place[origin.topic, origin.partition].append(origin)
        for place in by_place.keys() & self.partitions.keys():
            self.partitions[place].close(by_place[place])

    def queue_of(self, origin: Origin) -> list[Queued]:
        """Returns the queue that a record is in, which is empty if the record is closed."""
        queues = self.partitions.get((origin.topic, origin.partition))
        queued = queues.records.get(origin) if queues else None
        return queues.by_key[queued.key] if queues and queued else []


def _comes_before(one: Queued, other: Queued) -> bool:
    """Compares two records by their offsets in the source.

    A source that was re-created starts again at offset 0. Its records are told from the old topic's by being newer in
    both their own timestamp and their arrival in the quarantine.
    """
    low, high = (one, other) if one.origin.offset < other.origin.offset else (other, one)
    arrived_later = low.offset > high.offset if low.partition == high.partition else low.stored_ms > high.stored_ms
    is_of_new_topic = arrived_later and low.origin.timestamp_ms > high.origin.timestamp_ms
    return (high if is_of_new_topic else low) is one
