"""An audit from start to end, with its notifications."""

import os

from validator.audit.notifying import notified, unaudited
from validator.audit.request import Request
from validator.audit.results import AuditResult
from validator.commands.terminal import require_extra
from validator.errors import InfrastructureError, UsageError
from validator.settings.notify import notify_settings


def run_audit(request: Request, *, notify: bool) -> tuple[AuditResult, UsageError | InfrastructureError | None]:
    """With `notify`, what kept the audit from running is told too, and comes back to be raised after the report."""
    require_extra("audit", "duckdb", "audit")
    from validator.audit.evaluation import audit

    if not notify:
        return audit(request), None
    settings = notify_settings(request.settings.sections, os.environ)
    try:
        report = audit(request)
    except (UsageError, InfrastructureError) as error:
        return notified(unaudited(request, error), settings), error
    return notified(report, settings), None
