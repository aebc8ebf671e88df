"""Tells the router which records of a stream to hold. These are steps 1, 2 and 6."""

import math
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from validator.formats.codec import ReadOptions
from validator.gate.key_order import HeldRecords
from validator.gate.partition_router import Hold
from validator.gate.quarantine_headers import Origin, position_of
from validator.gate.validators import StreamValidator
from validator.ordering.follower import Follower, Reading
from validator.quarantine import ChangeReader, Message, PartitionQueues, State
from validator.records import Headers, Record
from validator.settings.model import StreamSettings

# For this long after an assignment the gate waits for the quarantine to be read. Then it pauses the partition.
_WAIT_SECONDS = 3.0
_RELEASING = "the last held records of a key are being released, and its next record must not overtake them."


class _Committed(NamedTuple):
    """What one batch of this gate quarantined in one partition."""

    at: float
    # The first record of each key.
    keys: Mapping[int, Origin]
    records: int


class OrderedStream:
    """Implements the gate's `StreamOrder`. The other two threads only read its attributes, or replace them whole."""

    def __init__(self, settings: StreamSettings, follower: Follower, options: ReadOptions) -> None:
        self.settings = settings
        self.follower = follower
        self._options = options
        self._primary_keys: object = None
        self._keys_known_at = math.inf
        # What this gate has quarantined in each partition, and the last reading may lack.
        self._recent: dict[int, deque[_Committed]] = {}
        self.assigned_at: Mapping[int, float] = {}
        self.reloaded_at = -math.inf
        self.held_in: Mapping[int, HeldRecords] = {}
        # The held records that the last release had to leave open. The gate goes on holding their keys.
        self.stuck: Collection[Origin] = ()
        # Whether step 6 applies.
        self.is_draining = False

    def reload(self, validator: StreamValidator) -> None:
        self.changes, self.reloaded_at = ChangeReader(self.settings, validator, self._options), time.monotonic()
        # Records without a key are queued by their primary key, so another one needs new queues.
        primary_keys = {(it.name, *it.primary_key) for it in validator.contracts if it.primary_key}
        if primary_keys != self._primary_keys:
            self._primary_keys, self._keys_known_at = primary_keys, self.reloaded_at
            self.follower.want(self.reloaded_at, rebuild=True)

    def assigned(self, times: Mapping[int, float]) -> None:
        if times != self.assigned_at:
            self.assigned_at = times
            self.follower.want(max(times.values(), default=-math.inf), at_once=True)

    def begin(self, partition: int) -> "_BatchOrder":
        since = max(self.assigned_at[partition], self._keys_known_at)

        def is_recent(reading: Reading) -> bool:
            return reading.complete_at >= since and reading.built_at >= self._keys_known_at

        if not is_recent(reading := self.follower.reading):
            self.follower.want(since, at_once=True)
            reading = self.follower.wait_for(is_recent, since + _WAIT_SECONDS - time.monotonic())
        recent = self._recent.setdefault(partition, deque())
        while recent and recent[0].at < reading.complete_at:
            recent.popleft()
        queues = reading.queues.partitions.get((self.settings.source, partition)) or PartitionQueues()
        order = _BatchOrder(self, partition, queues, recent, reading.state_of)
        if not is_recent(reading):
            cause = self.follower.failure or "it is large, or a transaction in it is still open."
            order.not_ready = f"to keep each key in order, '{self.follower.topic}' has to be read first: {cause}"
        return order

    def held(self) -> HeldRecords:
        owned = [held for partition, held in self.held_in.items() if partition in self.assigned_at]
        oldest_ms = min((held.oldest_ms for held in owned if held.oldest_ms is not None), default=None)
        return HeldRecords(sum(held.records for held in owned), oldest_ms)

    def measure(self) -> None:
        """Counts the held records. Only the thread that changes the queues may call this."""
        times = {
            at: [it.stored_ms for it in queues.records.values() if it.is_held] for at, queues in self._queues().items()
        }
        self.held_in = {at: HeldRecords(len(held), min(held)) for at, held in times.items() if held}

    def releasable(self) -> set[Origin]:
        """Returns the held records of the gate's partitions that are first in their queues. See `measure`."""
        owned = (queues for at, queues in self._queues().items() if at in self.assigned_at)
        return {queues.by_key[key][0].origin for queues in owned for key in queues.releasable}

    def _queues(self) -> dict[int, PartitionQueues]:
        partitions = self.follower.reading.queues.partitions
        return {at: queues for (source, at), queues in partitions.items() if source == self.settings.source}


class _BatchOrder:
    """Implements the gate's `PartitionOrder`."""

    def __init__(
        self,
        stream: OrderedStream,
        partition: int,
        queues: PartitionQueues,
        recent: deque[_Committed],
        state_of: Callable[[Origin], State],
    ) -> None:
        self._stream = stream
        self._partition = partition
        self._queues = queues
        self._recent = recent
        self._state_of = state_of
        self.not_ready = ""
        self.open_keys: Collection[int] = queues.by_key
        self._first = {key: origin for batch in reversed(recent) for key, origin in batch.keys.items()}
        self.new_keys: Collection[int] = self._first
        self._added: dict[int, Origin] = {}
        self._count = 0
        self._room = stream.settings.ordering_limit - len(queues.records) - sum(batch.records for batch in recent)

    def waits_for(self, record: Record, headers: Headers | None) -> Origin | None:
        if not (self.open_keys or self.new_keys) or (key := self._key_of(record, headers)) is None:
            return None
        queue, stream = self._queues.by_key.get(key), self._stream
        if queue and _is_read_again(record, queue[0].origin) and record.offset() < queue[-1].origin.offset:
            queue = None
        if (first := queue[0].origin if queue else self._first.get(key)) is None:
            return None
        if stream.is_draining and (not queue or queue[0].is_held) and first not in stream.stuck:
            raise Hold(_RELEASING)
        # The ledger closes a record for good, so one that was held a second time would never be released.
        if self._state_of(origin := self._origin_of(record)) is State.REPLAYED:
            raise Hold(
                f"{position_of(origin)} has been released once, so it cannot be held again. "
                f"Replay or discard {position_of(first)}, an earlier record of its key."
            )
        return first

    def add(self, record: Record, headers: Headers | None) -> None:
        if (key := self._key_of(record, headers)) is None:
            return
        # After a reset the gate can quarantine a record that is closed already. Nothing waits for that one.
        if self._state_of(origin := self._origin_of(record)) is not State.OPEN:
            return
        settings = self._stream.settings
        if self._count >= self._room:
            raise Hold(
                f"partition {self._partition} has reached its ordering_limit of {settings.ordering_limit:,} open "
                "records. Replay or discard those that `validator quarantine summary` shows, or raise the limit."
            )
        self._added[key] = self._first.setdefault(key, origin)
        self._count += 1

    def committed(self) -> None:
        if self._count:
            self._recent.append(_Committed(now := time.monotonic(), self._added, self._count))
            self._stream.follower.want(now)

    def _origin_of(self, record: Record) -> Origin:
        return Origin(self._stream.settings.source, self._partition, record.offset(), record.timestamp()[1])

    def _key_of(self, record: Record, headers: Headers | None) -> int | None:
        message = Message(record.key(), record.value(), headers or (), record.timestamp()[1])
        return self._stream.changes.key_of(message)


def _is_read_again(record: Record, first: Origin) -> bool:
    """Whether a record comes before its key's first open one, as it can after a reset. It then has no need to wait.

    A re-created source has lower offsets too, but its records are newer.
    """
    return record.offset() < first.offset and record.timestamp()[1] <= first.timestamp_ms
