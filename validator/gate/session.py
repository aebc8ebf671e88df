"""What the gate needs from Kafka: a session that polls and commits batches, and the ways in which that can fail."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple, Protocol

from validator.errors import InfrastructureError
from validator.records import Outgoing, Record, TopicConstraints

# A record of this many times the batch's median size is the likely cause of a refusal.
_OUTLIER_FACTOR = 8

# The session calls this inside a transaction, once the brokers have its records, to ask whether it may be committed.
# The gate passes `QualityBatch.confirm`.
Confirm = Callable[[], bool] | None


class Aborted(Exception):
    """Nothing of the batch was committed. The same records can succeed on another try."""


class Declined(Aborted):
    """The transaction was aborted because its `Confirm` said no."""


class Refused(Exception):
    """Nothing of the batch was committed, because the broker will never take one of its records as it is."""

    def __init__(self, reason: str, *, predicted: bool = False) -> None:
        """A refusal is `predicted` if nothing was sent, so that no transaction had to be aborted."""
        super().__init__(reason)
        self.predicted = predicted


class TopicError(InfrastructureError):
    """A topic cannot be used. That stops the streams that need it, and no others."""


class SessionLost(Exception):
    """The session is of no more use, and its last batch may or may not be committed. A new one finds out."""


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive records of each partition of one source topic."""

    records: Mapping[int, list[Record]] = field(default_factory=dict)
    # The offsets to commit. One can lie past the last record, since commit markers take offsets too.
    next_offsets: Mapping[int, int] = field(default_factory=dict)
    # The broker's reason for each time that it refused this batch. Only a batch of one record has any.
    refusals: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return sum(map(len, self.records.values()))

    def split(self, refusal: str) -> "list[Batch]":
        """Returns the batches to try after a refusal, in order. Repeated splits isolate the refused record.

        Each refusal costs an abort, and most are for size, so a record far above the median is isolated at once.
        """
        placed = [(partition, record) for partition, records in self.records.items() for record in records]
        if len(placed) == 1:
            return [replace(self, refusals=(*self.refusals, refusal))]
        sizes = [len(record.value() or b"") for _, record in placed]
        largest = sizes.index(max(sizes))
        is_outlier = sizes[largest] > _OUTLIER_FACTOR * median_low(sizes)
        cuts = {0, len(placed), *((largest, largest + 1) if is_outlier else (len(placed) // 2,))}
        *first, last = (_batch_of(placed[start:end]) for start, end in pairwise(sorted(cuts)))
        return [*first, replace(last, next_offsets=self.next_offsets)]

    def rest(self, unrouted: Mapping[int, int]) -> "Batch":
        """Returns the records from the given index on in each given partition.

        The partition that was interrupted goes last, so that its slow records do not starve the others.
        """
        order = sorted(unrouted, key=lambda partition: unrouted[partition] > 0)
        records = {partition: self.records[partition][unrouted[partition] :] for partition in order}
        return Batch(records, {partition: self.next_offsets[partition] for partition in order})


def _batch_of(placed: Sequence[tuple[int, Record]]) -> Batch:
    records: dict[int, list[Record]] = {}
    for partition, record in placed:
        records.setdefault(partition, []).append(record)
    return Batch(records, {partition: run[-1].offset() + 1 for partition, run in records.items()})


class Progress(NamedTuple):
    """What one commit does in the partitions of one source topic."""

    next_offsets: Mapping[int, int]
    # How many records of each partition it quarantines.
    quarantined: Mapping[int, int]


# Offsets by source topic and partition.
Offsets = Mapping[str, Mapping[int, int]]


class Session(Protocol):
    """One membership of the consumer group, with its producer. The real one is `kafka.session.KafkaSession`.

    It reads any number of streams, each known by its source topic. Any method may raise `SessionLost`, or
    `InfrastructureError` for what stops them all.
    """

    @property
    def joined(self) -> bool: ...

    def add(self, sources: Collection[str]) -> None: ...

    def remove(self, source: str) -> None:
        """Stops reading a stream. If it is added again, it goes on from what is committed."""

    def take_failures(self) -> Mapping[str, Exception]:
        """Returns the streams that have failed since the last call, each with the cause. They are read no more."""

    def waiting_for(self, source: str) -> str:
        """Says why the session does not read a stream for now. It is empty for one that it does read."""

    def constraints(self, source: str) -> TopicConstraints: ...

    def poll(self) -> dict[str, Batch]:
        """Returns the next records of each stream that has any, after a brief wait at most.

        The batches hold nothing from before a rebalance.
        """

    def commit(self, outputs: Sequence[Outgoing], progress: Mapping[str, Progress], confirm: Confirm = None) -> None:
        """Writes the outputs and moves the group's offsets, or raises `Aborted`, `Refused` or `TopicError`.

        The stream with the most records comes first in `progress`. Only a transaction can be confirmed.
        """

    def rewind(self, sources: Iterable[str]) -> None:
        """Makes `poll` go on from what is committed."""

    def pause(self, source: str, partitions: Iterable[int]) -> None:
        """Stops reading these partitions until `resume`, which goes on from what is committed."""

    def resume(self, source: str) -> None: ...

    def lag(self, source: str) -> Mapping[int, int]:
        """Returns the lag of every partition that the session owns."""

    def assigned_at(self, source: str) -> Mapping[int, float]:
        """Returns the monotonic time at which each owned partition was assigned. Its last owner commits no later."""

    def partition_count(self, topic: str, *, wanted: int = 1) -> int:
        """Returns a topic's partition count. It asks the brokers again only if it knows of fewer than `wanted`."""

    def has_committed(self, offsets: Offsets) -> bool:
        """Whether the group has committed these offsets, in other members' partitions too."""

    def end_offsets(self) -> Offsets:
        """Returns the end of each source partition that has ever held a record."""

    def close(self) -> None: ...
