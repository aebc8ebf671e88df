"""`validator quarantine discard`: closes records without sending them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.gate.quarantine_headers import Origin
from validator.gate.session import Aborted, Refused
from validator.kafka.admin import Stopped
from validator.quarantine.context import Job, Notes, QuarantineContext, new_closure, open_context
from validator.quarantine.replay.loop import LedgerWriter, batches
from validator.quarantine.replay.supersession import Superseded
from validator.quarantine.storage.ledger import Reach
from validator.quarantine.storage.records import Quarantined


@dataclass(frozen=True)
class Discarding:
    discarded: int
    # By reason, the records that --superseded chose but left open, since discarding them could lose a change.
    kept: Counter[str]
    dry_run: bool
    # By a signal, before the end.
    stopped: bool
    notes: Notes


def discard(job: Job, *, reason: str, by: str | None = None, dry_run: bool = False) -> Discarding:
    if not reason.strip():
        raise UsageError(Problem(Place("--reason"), "it is empty", "Say why these records will never be delivered."))
    closure = new_closure("discarded", reason, by)
    with open_context(job) as desk:
        store, kept = desk.connect(), Counter[str]()
        with suppress(Stopped):
            clerk = desk.clerk(closure, dry_run=dry_run)
            extent = store.extent()
            chosen = desk.chosen(store.open_records(extent, "Discarding"))
            if job.criteria.superseded:
                desk.find_superseded(extent)
                chosen = _fully_superseded(desk, chosen, kept)
            for batch in batches(chosen, desk.pace()):
                close_open(clerk, {record.evidence.origin: None for record in batch})
        discarded = store.ledger.runs.get(closure, Reach()).records
        return Discarding(discarded, kept, dry_run, desk.stop.is_set(), desk.notes())


def _fully_superseded(
    desk: QuarantineContext, records: Iterator[Quarantined], kept: Counter[str]
) -> Iterator[Quarantined]:
    for record in records:
        if (finding := desk.superseded(record)) and finding.kind is Superseded.FULLY:
            yield record
        elif finding:
            kept[finding.reason] += 1


def close_open(clerk: LedgerWriter, origins: dict[Origin, None]) -> None:
    """Closes those of the records that are still open, and sends nothing."""
    while True:
        clerk.take_turn()
        still_open = [origin for origin in origins if clerk.ledger.closure_of(origin) is None]
        try:
            return clerk.close(still_open, []) if still_open else None
        except Aborted:
            continue
        except Refused as refusal:
            raise InfrastructureError(f"the ledger's topic refuses an entry: {refusal}.") from None
