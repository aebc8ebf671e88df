"""Releases held records without replaying any other: after a discard, and for a running gate."""

from collections.abc import Callable

from validator.errors import InfrastructureError, UsageError
from validator.quarantine.context import Job, QuarantineContext, open_context
from validator.quarantine.replay.report import Release
from validator.quarantine.replay.run import ReplayOptions, new_replay, valid_topic
from validator.quarantine.storage.ledger import Resolution
from validator.quarantine.storage.ledger_topic import LedgerWriter
from validator.quarantine.storage.state import REPLAY_SETTINGS
from validator.transform.repairs import Repair


def release_after_discard(
    context: QuarantineContext, writer: LedgerWriter, resolution: Resolution, *, dry_run: bool
) -> Release:
    """Releases what a discard has freed. The discard is committed, so a failure here is only reported."""
    try:
        context.require_contracts()
        context.connect(REPLAY_SETTINGS)
        return _release(context, writer, resolution, ReplayOptions(dry_run=dry_run))
    except (InfrastructureError, UsageError) as error:
        return Release.of(context.store.ledger, resolution, failure=str(error).rstrip("."))


def release_held(job: Job, by: str, on_backlog_sent: Callable[[], None]) -> Release:
    """Releases every held record that waits for nothing. Raises `Stopped` once the job's `stop` is set."""
    with open_context(job, needs_contracts=True) as context:
        context.connect(())
        resolution = context.resolution("replayed", by=by)
        writer = context.ledger_writer(resolution, dry_run=False)
        return _release(context, writer, resolution, ReplayOptions(), on_backlog_sent)


def _release(
    context: QuarantineContext,
    writer: LedgerWriter,
    resolution: Resolution,
    options: ReplayOptions,
    on_backlog_sent: Callable[[], None] = lambda: None,
) -> Release:
    order = context.key_order(extent := context.store.settled_extent(context.store.name))
    order.read(None)
    if not order.has_due_records():
        return Release()
    no_repair = Repair((), (), None, None, context.options)
    replay = new_replay(context, options, no_repair, writer, valid_topic(context, options), extent)
    replay.run_in_order(order, on_backlog_sent)
    return Release.of(context.store.ledger, resolution, replay.outcomes.not_released)
