"""`validator quarantine purge`: deletes closed records. Kafka can only delete from the start of a partition."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from validator.commands.report import Block, Styled
from validator.errors import counted
from validator.gate.quarantine_headers import ForeignRecord, Origin
from validator.kafka.scan import MissingTopic
from validator.quarantine.context import Job, quiet_logs
from validator.quarantine.report import optional_time, time_in_seconds
from validator.quarantine.sharing import SharedQuarantine, quarantines_of
from validator.quarantine.storage.records import QuarantinedRecord, State
from validator.quarantine.storage.store import Retention, Store, open_store
from validator.records import Record

# A source topic's name comes from a header, which can hold anything, so the cache is bounded.
_CACHED_SOURCES = 4096


@dataclass
class PurgedPartition:
    partition: int
    deleted: int = 0
    # The records that remain, by state. An open one may belong to another stream that shares the topic.
    remaining: dict[str, int] = field(default_factory=lambda: dict.fromkeys((*State, "foreign"), 0))
    # The offset of the first record that must stay, and whether another tool wrote that one.
    blocked_at: int | None = None
    blocked_by_foreign: bool = False
    # The source topic of that record, if it belongs to a stream that the command was not given.
    blocked_by_source: str | None = None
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
        elif it.blocked_by_source is not None:
            yield (
                f"  Offset {it.blocked_at} is from another stream's source, {it.blocked_by_source}. "
                "Purge without --stream, or give --other-streams, to delete its closed records too."
            )
        elif it.last_closed_ms is not None:
            yield f"  Offset {it.blocked_at} is open, and Kafka can delete nothing behind a record that stays."
        if it.last_closed_ms is not None:
            ends_ms = self.retention.ends_ms(it.last_closed_ms)
            end = None if ends_ms is None else time_in_seconds(ends_ms)
            expiry = f", or until retention removes them: {end} at the earliest" if end else ""
            yield Styled(f"  The closed records remain until a later purge gets past it{expiry}.", "yellow")


def purge_records(
    job: Job, *, foreign: bool = False, other_streams: bool = False, dry_run: bool = False
) -> Iterator[PurgeReport]:
    """Purges the quarantine topic of every stream. It needs no transaction, as a closed record stays closed."""
    with quiet_logs(job.settings):
        for quarantine in quarantines_of(job.settings):
            try:
                with open_store(job.settings, quarantine.streams[0], job.progress) as store:
                    yield _purge(store, quarantine, foreign=foreign, other_streams=other_streams, dry_run=dry_run)
            except MissingTopic:
                # A pattern's topic has no quarantine topic until the gate has begun on it.
                if not job.settings.patterns or not quarantine.streams[0].pattern:
                    raise


def _purge(
    store: Store, quarantine: SharedQuarantine, *, foreign: bool, other_streams: bool, dry_run: bool
) -> PurgeReport:
    """Deletes each partition up to its first record that is open, or that is not the chosen streams' to delete."""
    store.read_ledger()
    extent, stream_of = store.extent(), lru_cache(_CACHED_SOURCES)(quarantine.stream_of)
    partitions = {number: PurgedPartition(number) for number in extent.offsets}
    for number, run in store.scan(extent, "Reading the quarantine"):
        partition = partitions[number]
        for record in run:
            if (origin := _origin_of(number, record)) is None:
                partition.count(record, None, deletable=foreign)
                continue
            state, is_own = store.ledger.state_of(origin), other_streams or stream_of(origin.topic) is not None
            if partition.blocked_at is None and state is not State.OPEN and not is_own:
                partition.blocked_by_source = origin.topic
            partition.count(record, state, deletable=is_own and state is not State.OPEN)
    # This also deletes the records of aborted transactions, which the scan does not see.
    cuts = {
        number: cut
        for number, offsets in extent.offsets.items()
        if (cut := offsets.stop if (blocked := partitions[number].blocked_at) is None else blocked) > offsets.start
    }
    if cuts and not dry_run:
        store.admin.delete_records(store.name, cuts)
    return PurgeReport(store.name, list(partitions.values()), store.retention, dry_run)


def _origin_of(partition: int, record: Record) -> Origin | None:
    try:
        return QuarantinedRecord.of(partition, record).evidence.origin
    except ForeignRecord:
        return None
