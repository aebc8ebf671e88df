"""What the gate needs from Kafka and from the process around it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median_low
from typing import Protocol

from validator.records import Outgoing, Record, TopicConstraints

# Times the size of a batch's middling record.
_STANDS_OUT = 8

# Called inside a transaction, once the brokers have its records, to ask whether it may be committed.
Confirm = Callable[[], bool] | None


class Aborted(Exception):
    """Nothing of the batch was committed. The same records can succeed on another try."""


class Declined(Aborted):
    """The transaction was aborted because its `Confirm` said no."""


class Refused(Exception):
    """Nothing of the batch was committed, because the broker will never take one of its records as it is."""

    def __init__(self, reason: str, *, foreseen: bool = False) -> None:
        """A refusal is `foreseen` if nothing was sent, so that no transaction had to be aborted."""
        super().__init__(reason)
        self.foreseen = foreseen


class SessionLost(Exception):
    """The session is of no more use, and its last batch may or may not be committed. A new one will know."""


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive records of each partition."""

    records: Mapping[int, list[Record]] = field(default_factory=dict)
    # Where to go on once they are dealt with. It can lie past the last record, since commit markers take offsets too.
    next_offsets: Mapping[int, int] = field(default_factory=dict)
    # Only for a batch of one record: what the broker said each time that it refused it.
    refusals: tuple[str, ...] = ()

    def narrowed(self, refusal: str) -> "list[Batch]":
        """What to try next, in order, until the refused record stands alone.

        Each refusal costs an abort, and most are for size: so a record that stands out goes alone at once.
        """
        placed = [(partition, record) for partition, records in self.records.items() for record in records]
        if len(placed) == 1:
            return [replace(self, refusals=(*self.refusals, refusal))]
        sizes = [len(record.value() or b"") for _, record in placed]
        largest = sizes.index(max(sizes))
        stands_out = sizes[largest] > _STANDS_OUT * median_low(sizes)
        cuts = {0, len(placed), *((largest, largest + 1) if stands_out else (len(placed) // 2,))}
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


class Session(Protocol):
    """One membership of the group, with its producer.

    Any method may raise `SessionLost`, or `InfrastructureError` for what no retry can mend.
    """

    @property
    def joined(self) -> bool: ...

    @property
    def constraints(self) -> TopicConstraints: ...

    def poll(self) -> Batch:
        """Waits only briefly. The batch holds nothing from before a rebalance."""

    def commit(
        self,
        outputs: Sequence[Outgoing],
        next_offsets: Mapping[int, int],
        quarantined: Mapping[int, int],
        confirm: Confirm = None,
    ) -> None:
        """Writes the outputs and moves the group's offsets, or raises `Aborted` or `Refused`.

        `quarantined` counts the quarantined records of each partition. Only a transaction can be confirmed.
        """

    def rewind(self) -> None:
        """Makes `poll` go on from what is committed."""

    def pause(self, partitions: Iterable[int]) -> None:
        """Stops reading these until `resume`, which goes on from what is committed."""

    def resume(self) -> None: ...

    def lag(self) -> Mapping[int, int]:
        """For every partition that the session owns."""

    def partition_count(self, topic: str, *, wanted: int = 1) -> int:
        """Asks the brokers again only if it knows of fewer than `wanted`."""

    def has_committed(self, offsets: Mapping[int, int]) -> bool:
        """Whether the group as a whole has come this far."""

    def end_offsets(self) -> Mapping[int, int]: ...

    def close(self) -> None: ...
