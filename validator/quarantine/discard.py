"""`validator quarantine discard`: closes records without sending them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from validator.commands.report import Block, Styled
from validator.errors import Place, Problem, UsageError, counted
from validator.kafka.admin import Stopped
from validator.quarantine.context import Job, QuarantineContext, open_context
from validator.quarantine.replay.attempt import Hold
from validator.quarantine.replay.loop import batches
from validator.quarantine.replay.release import release_after_discard
from validator.quarantine.replay.report import Release
from validator.quarantine.replay.supersession import Superseded
from validator.quarantine.report import STOPPED, Notes
from validator.quarantine.storage.ledger import ClosedRecords
from validator.quarantine.storage.ledger_topic import close_open
from validator.quarantine.storage.records import QuarantinedRecord


@dataclass(frozen=True)
class DiscardReport:
    discarded: int
    # By reason, the records that --superseded chose but left open, since discarding them could lose a change.
    kept: Counter[str]
    dry_run: bool
    # Whether a signal stopped the command before the end.
    stopped: bool
    notes: Notes
    release: Release = field(default_factory=Release)

    def text(self) -> Iterator[Block]:
        verb = "Would discard" if self.dry_run else "Discarded"
        yield Styled(f"{verb} {counted(self.discarded, 'record')}.", "bold")
        for reason, count in self.kept.most_common():
            yield Styled(f"  {count:,} left open, since a change could be lost: {reason}", "yellow")
        if self.discarded and not self.dry_run:
            yield "The bytes stay in Kafka until 'validator quarantine purge' deletes them."
        yield from self.release.text(dry_run=self.dry_run)
        yield from self.notes.text()
        if self.stopped:
            yield Styled(STOPPED, "yellow")

    def data(self) -> dict[str, Any]:
        outcome = {"dry_run": self.dry_run, "stopped": self.stopped, "discarded": self.discarded}
        reasons = [{"reason": text, "count": count} for text, count in self.kept.most_common()]
        return outcome | {"left_open": self.kept.total(), "reasons": reasons} | self.release.data() | self.notes.data()


def discard_records(job: Job, *, reason: str, by: str | None = None, dry_run: bool = False) -> DiscardReport:
    if not reason.strip():
        raise UsageError(Problem(Place("--reason"), "it is empty", "Say why these records will never be delivered."))
    with open_context(job) as context:
        resolution = context.resolution("discarded", reason, by)
        store, kept = context.connect(), Counter[str]()
        if dry_run and job.user is not None and job.criteria.reveals_values:
            context.record_unmasking()
        release = None
        with suppress(Stopped):
            writer = context.ledger_writer(resolution, dry_run=dry_run)
            extent = store.extent()
            chosen = context.chosen(store.open_records(extent, "Discarding"), discarding=True)
            if job.criteria.superseded:
                context.find_superseded(extent)
                chosen = _fully_superseded(context, chosen, kept)
            for batch in batches(chosen, context.rate_limit()):
                close_open(writer, [record.evidence.origin for record in batch])
            if context.has_held_records:
                release = release_after_discard(context, writer, resolution, dry_run=dry_run)
        if not dry_run:
            context.record_outcome(resolution, {Hold.SUPERSEDED: kept.total()})
        discarded = store.ledger.runs.get(resolution, ClosedRecords()).records
        release = release or Release.of(store.ledger, resolution)
        return DiscardReport(discarded, kept, dry_run, context.stop.is_set(), context.notes(), release)


def _fully_superseded(
    context: QuarantineContext, records: Iterator[QuarantinedRecord], kept: Counter[str]
) -> Iterator[QuarantinedRecord]:
    for record in records:
        if (finding := context.superseded(record)) and finding.kind is Superseded.FULLY:
            yield record
        elif finding:
            kept[finding.reason] += 1
