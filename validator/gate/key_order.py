"""What the gate needs in order to keep each key in order. The package `ordering` provides it, and says why it works."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

from validator.gate.quarantine_headers import Origin, position_of
from validator.gate.validators import StreamValidator
from validator.records import Headers, Record
from validator.verdict import Code, Verdict, rejection


class HeldRecords(NamedTuple):
    records: int = 0
    # When the oldest of them was quarantined, in epoch milliseconds.
    oldest_ms: int | None = None


class PartitionOrder(Protocol):
    """The held keys of one source partition, during one batch."""

    # Why no record of the partition can be routed yet, or empty.
    not_ready: str
    # A record can be held only if it has no key, or the `hash` of its key is in one of these two. The first is known
    # from Kafka. The second has the keys that this gate has just quarantined, and grows during the batch.
    open_keys: Collection[int]
    new_keys: Collection[int]

    def waits_for(self, record: Record, headers: Headers | None) -> Origin | None:
        """Returns the first open record of this record's key. Raises `Hold` if the partition has to pause instead."""

    def add(self, record: Record, headers: Headers | None) -> None:
        """Notes that the batch quarantines a record. Raises `Hold` if the partition has too many open records."""

    def committed(self) -> None:
        """Keeps what was added. A batch that is aborted leaves no trace."""


class StreamOrder(Protocol):
    """The held keys of one stream. Only the gate's thread calls it."""

    def reload(self, validator: StreamValidator) -> None: ...

    def assigned(self, times: Mapping[int, float]) -> None:
        """Takes the partitions that the gate owns, each with the time at which it was assigned."""

    def begin(self, partition: int) -> PartitionOrder: ...

    def held(self) -> HeldRecords:
        """Counts the held records of the partitions that the gate owns."""


def held_verdict(first: Origin) -> Verdict:
    return rejection(Code.HELD, f"waits for {position_of(first)}, an earlier record of its key")
