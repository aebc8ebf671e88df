"""`validator quarantine reset-ledger`: rebuilds a lost ledger as far as the valid topic allows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from validator.commands.report import Block, Styled
from validator.errors import InfrastructureError, Problem, UsageError
from validator.gate.quarantine_headers import Origin
from validator.kafka.admin import Stopped
from validator.quarantine.context import Job, open_context
from validator.quarantine.redaction import RepairTexts
from validator.quarantine.replay.attempt import replayed_origin
from validator.quarantine.storage.ledger import ClosedRecords, Outcome
from validator.quarantine.storage.ledger_topic import LedgerLost, close_open
from validator.quarantine.storage.origins import is_possible
from validator.quarantine.storage.state import ExpiredRecords, WrittenOff, state_record
from validator.quarantine.storage.store import Store
from validator.records import HEADER_FAULTS, read_headers

_BATCH_RECORDS = 4000
_CHECK_OPEN_RECORDS = (
    "The open records may include some that were discarded, or replayed and since gone from the valid topic. "
    "Discard those again before any replay."
)
_CHECK_HELD_RECORDS = (
    "Some are held records, and may have been released already. Discard those first, with --code held, since closing "
    "the record before them would release them again."
)


@dataclass(frozen=True)
class LedgerReset:
    topic: str
    # The records that the valid topic shows to have been replayed.
    replayed: int
    # These may have been discarded, or replayed so long ago that the valid topic no longer shows it.
    open: int
    dry_run: bool
    has_held_records: bool = False

    def text(self) -> Iterator[Block]:
        yield Styled(f"{'Would reset' if self.dry_run else 'Reset'} the ledger {self.topic}.", "bold")
        yield f"  {self.replayed:,} closed again, since the valid topic shows that they were replayed"
        yield f"  {self.open:,} open"
        if self.open:
            yield Styled(_CHECK_OPEN_RECORDS, "yellow")
        if self.has_held_records:
            yield Styled(_CHECK_HELD_RECORDS, "yellow")


def rebuild_ledger(job: Job, *, reason: str, by: str | None = None, dry_run: bool = False) -> LedgerReset:
    """Closes the replayed records again, and then accepts the ledger as it is.

    The other commands keep failing until the last step, so an interrupted reset can safely be run again.
    """
    with open_context(job) as context:
        resolution = context.resolution("replayed", reason, by, RepairTexts(others=("reset-ledger",)))
        store = context.connect()
        _require_lost(store)
        store.reader.accept_losses()
        try:
            writer, origins = (
                context.ledger_writer(resolution, dry_run=dry_run, saves_checkpoint=False),
                _replayed_origins(store),
            )
            while batch := list(islice(origins, _BATCH_RECORDS)):
                close_open(writer, batch)
            unaccounted, still_open, has_held = ExpiredRecords(store.state.counts), 0, False
            for record in store.open_records(store.extent()):
                unaccounted.add_open(record.evidence.origin)
                still_open += 1
                has_held |= record.is_held
            unaccounted.add_closed(store.ledger.origins())
            if not dry_run:
                # The reset belongs in the history even if it closed no record.
                store.save_note(resolution, Outcome(), is_checked=True)
                stream, written_off = context.stream, WrittenOff(records=unaccounted.total())
                store.save([state_record(stream, written_off), state_record(stream, store.reader.checkpoint())])
        except Stopped:
            raise InfrastructureError("stopped before the ledger was reset. Run the command again.") from None
        replayed = store.ledger.runs.get(resolution, ClosedRecords()).records
        return LedgerReset(store.reader.topic, replayed, still_open, dry_run, has_held)


def _require_lost(store: Store) -> None:
    try:
        store.read_ledger(must_verify=True)
    except LedgerLost:
        return
    raise UsageError(Problem(None, f"the ledger '{store.reader.topic}' has lost nothing", "It needs no reset."))


def _replayed_origins(store: Store) -> Iterator[Origin]:
    valid = store.clients.stream.valid or ""
    extent = store.scanner.extent(valid)
    if extent.unsettled:
        message = f"an open transaction on '{valid}' could hide replayed records"
        raise InfrastructureError(f"{message}. Run the command again once it has ended.")
    for _, run in store.scan(extent, f"Looking for replayed records in {valid}"):
        for record in run:
            try:
                origin = replayed_origin(read_headers(record))
            except HEADER_FAULTS:
                continue
            if origin is not None and is_possible(origin):
                yield origin
