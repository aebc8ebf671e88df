"""Tells the targets in a contract's `schedule` of the checks that did not pass."""

from dataclasses import replace

from validator.audit.request import Request
from validator.audit.results import AuditResult, CheckOutcome, Notification, Status
from validator.contract.timestamps import Instant
from validator.notify.channels import scheduled_targets
from validator.notify.message import Message, Unconfigured, Undelivered, deliver
from validator.settings.notify import NotifySettings


def notify_targets(result: AuditResult, settings: NotifySettings) -> AuditResult:
    """Sends the failed checks to every target, and returns the result with each delivery or failure.

    A target without settings is reported even when all checks passed, so that it can be fixed before it is needed.
    """
    targets = scheduled_targets(result.contract.schedule)
    if not targets:
        return replace(result, notes=(*result.notes, "Nobody can be told: the contract has no schedule.notify."))
    message, notifications = _message(result), []
    for target in targets:
        try:
            send = target.sender(settings)
            if message is not None:
                deliver(send, message)
                notifications.append(Notification(target.channel, target.name))
        except (Unconfigured, Undelivered) as failure:
            notifications.append(
                Notification(target.channel, target.name, str(failure), isinstance(failure, Unconfigured))
            )
    return replace(result, notifications=tuple(notifications))


def not_run_result(request: Request, cause: Exception) -> AuditResult:
    """Builds the result of an audit whose data could not be read: no check has run."""
    reason = " ".join(str(cause).splitlines())
    outcomes = tuple(CheckOutcome(check, Status.NOT_RUN, reason) for check in request.contract.quality)
    return AuditResult(request.contract, request.source, request.now, outcomes)


def _message(result: AuditResult) -> Message | None:
    alerts = [outcome for outcome in result.outcomes if outcome.alerts]
    if not alerts:
        return None
    owner = f" Owner: {result.contract.owner.team}." if result.contract.owner else ""
    lines = [f"{it.check.name} ({it.check.severity}, {it.status.label}): {it.message}" for it in alerts]
    closing = f"Checks: {result.totals}. Data: {result.source}, as of {Instant.of(result.now.replace(microsecond=0))}."
    if result.left_out:
        lines.append(f"Read {result.record_counts}.")
    title = f"Audit of {result.title} {'has warnings' if result.passed else 'failed'}"
    return Message(title, [*lines, closing + owner], result.as_data())
