"""`validator quarantine purge`: deletes closed records. Kafka can only delete from the start of a partition."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from validator.commands.report import Block, Styled
from validator.errors import counted
from validator.gate.quarantine_headers import ForeignRecord
from validator.quarantine.context import Job, open_context
from validator.quarantine.report import optional_time, time_in_seconds
from validator.quarantine.storage.records import QuarantinedRecord, State
from validator.quarantine.storage.store import Retention, Store
from validator.records import Record


@dataclass
class PurgedPartition:
    partition: int
    deleted: int = 0
    # The records that remain, by state. An open one may belong to another stream that shares the topic.
    remaining: dict[str, int] = field(default_factory=lambda: dict.fromkeys((*State, "foreign"), 0))
    # The offset of the first record that must stay, and whether another tool wrote that one.
    blocked_at: int | None = None
    blocked_by_foreign: bool = False
    # When the last of the closed records that remain entered the quarantine.
    last_closed_ms: int | None = None

    def count(self, record: Record, state: State | None, *, deletable: bool) -> None:
        if deletable and self.blocked_at is None:
            self.deleted += 1
            return
        if self.blocked_at is None:
            self.blocked_at, self.blocked_by_foreign = record.offset(), state is None
        self.remaining[state or "foreign"] += 1
        if state in (State.REPLAYED, State.DISCARDED):
            self.last_closed_ms = max(self.last_closed_ms or 0, record.timestamp()[1])


@dataclass(frozen=True)
class PurgeReport:
    topic: str
    partitions: list[PurgedPartition]
    retention: Retention
    dry_run: bool

    @property
    def deleted(self) -> int:
        return sum(partition.deleted for partition in self.partitions)

    def text(self) -> Iterator[Block]:
        verb = "Would delete" if self.dry_run else "Deleted"
        yield Styled(f"{verb} {counted(self.deleted, 'record')} from {self.topic}.", "bold")
        blocked = [partition for partition in self.partitions if partition.blocked_at is not None]
        for partition in blocked:
            yield from self._remains_text(partition)
        if not blocked:
            yield "Nothing would remain." if self.dry_run else "Nothing remains."

    def data(self) -> dict[str, Any]:
        partitions = [
            {
                "partition": it.partition,
                "deleted": it.deleted,
                "remaining": it.remaining,
                "blocked_at": it.blocked_at,
                "closed_remain_until": optional_time(self.retention.ends_ms(it.last_closed_ms)),
            }
            for it in self.partitions
        ]
        return {"dry_run": self.dry_run, "topic": self.topic, "deleted": self.deleted, "partitions": partitions}

    def _remains_text(self, it: PurgedPartition) -> Iterator[Block]:
        remains = ", ".join(f"{count:,} {kind}" for kind, count in it.remaining.items() if count)
        yield f"Partition {it.partition} keeps {remains.replace('foreign', 'from another tool')}."
        if it.blocked_by_foreign:
            yield f"  Offset {it.blocked_at} is from another tool, and only --foreign deletes such a record."
        elif it.last_closed_ms is not None:
            yield f"  Offset {it.blocked_at} is open, and Kafka can delete nothing behind a record that stays."
        if it.last_closed_ms is not None:
            ends_ms = self.retention.ends_ms(it.last_closed_ms)
            end = None if ends_ms is None else time_in_seconds(ends_ms)
            expiry = f", or until retention removes them: {end} at the earliest" if end else ""
            yield Styled(f"  The closed records remain until a later purge gets past it{expiry}.", "yellow")


def purge_records(job: Job, *, foreign: bool = False, dry_run: bool = False) -> PurgeReport:
    """Deletes each partition up to its first open record. It needs no transaction, as a closed record stays closed."""
    with open_context(job) as context:
        store = context.store
        store.read_ledger()
        extent = store.extent()
        partitions = {number: PurgedPartition(number) for number in extent.offsets}
        for number, run in store.scan(extent, "Reading the quarantine"):
            for record in run:
                state = _state_of(store, number, record)
                partitions[number].count(record, state, deletable=foreign if state is None else state is not State.OPEN)
        # This also deletes the records of aborted transactions, which the scan does not see.
        cuts = {
            number: cut
            for number, offsets in extent.offsets.items()
            if (cut := offsets.stop if (blocked := partitions[number].blocked_at) is None else blocked) > offsets.start
        }
        if cuts and not dry_run:
            store.admin.delete_records(store.name, cuts)
        return PurgeReport(store.name, list(partitions.values()), store.retention, dry_run)


def _state_of(store: Store, partition: int, record: Record) -> State | None:
    try:
        return store.ledger.state_of(QuarantinedRecord.of(partition, record).evidence.origin)
    except ForeignRecord:
        return None
