"""`validator quarantine purge`: deletes closed records. Kafka can only delete from the start of a partition."""

from dataclasses import dataclass

from validator.gate.quarantine_headers import ForeignRecord
from validator.quarantine.context import Job, open_context
from validator.quarantine.storage.records import QuarantinedRecord, State
from validator.quarantine.storage.store import Retention, Store
from validator.records import Record


@dataclass
class PurgedPartition:
    partition: int
    deleted: int = 0
    # These four count what remains. An open record may belong to another stream that shares the topic.
    open: int = 0
    replayed: int = 0
    discarded: int = 0
    foreign: int = 0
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
        self.foreign += state is None
        self.open += state is State.OPEN
        self.replayed += state is State.REPLAYED
        self.discarded += state is State.DISCARDED
        if state in (State.REPLAYED, State.DISCARDED):
            self.last_closed_ms = max(self.last_closed_ms or 0, record.timestamp()[1])


@dataclass(frozen=True)
class PurgeReport:
    topic: str
    partitions: list[PurgedPartition]
    retention: Retention
    dry_run: bool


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
