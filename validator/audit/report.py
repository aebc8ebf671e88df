"""The report of `validator audit`."""

from validator.audit.results import AuditResult, CheckOutcome, Status
from validator.commands.report import (
    SEVERITY_STYLES,
    Annotation,
    JUnitCase,
    Outcome,
    Report,
    Styled,
    code_span,
    markdown_list,
    markdown_table,
)
from validator.commands.terminal import printable
from validator.errors import counted
from validator.verdict import Severity


def describe(result: AuditResult) -> Report:
    contract = result.contract
    scope = f"{result.title} over {result.source}: {result.record_counts}."
    notes = [
        *(f"Not enforced: {sentence}" for sentence in contract.unenforced),
        *(f"Note: {note}" for note in result.notes),
        *(it.message for it in result.notifications if not it.failure),
    ]
    summary = f"{'Passed' if result.passed else 'Failed'}: {counted(len(result.outcomes), 'check')} ({result.totals})."
    notifications = [
        {"channel": it.channel, "target": it.target, "delivered": not it.failure, "error": it.failure}
        for it in result.notifications
    ]
    report = Report("data quality audit", summary, result.as_data() | {"notifications": notifications}, (scope, *notes))
    report.text += [Styled(scope, "bold"), ""]

    rows = []
    name_width = max(len(printable(it.check.name)) for it in result.outcomes)
    for outcome in result.outcomes:
        check, status, message = outcome.check, outcome.status.label, outcome.message
        style = "green" if outcome.status is Status.PASSED else SEVERITY_STYLES[check.severity]
        found = f"{printable(check.name):{name_width}}  {message}"
        report.text.append(["  ", Styled(f"{status:9}", style), Styled(f"{check.severity:9}", "dim"), found])
        rows.append(
            (f"**{status}**" if outcome.blocks else status, check.severity, *map(code_span, (check.name, message)))
        )
        details = f"{status} ({check.severity}): {message}".split("\n")
        report.cases.append(
            JUnitCase(contract.name, check.name, _junit_outcome(outcome), outcome.status, message, details)
        )
        if outcome.status is not Status.PASSED:
            report.annotations.append(Annotation(check.severity, check.place, f"{check.name} {status}", message))

    report.text += ["", *notes, Styled(summary, "bold green" if result.passed else "bold red")]
    table = markdown_table(("Status", "Severity", "Check", "Found"), rows)
    report.markdown += ["### Data quality audit", summary, table, markdown_list(map(code_span, report.notes))]
    report.annotations += (Annotation(Severity.WARNING, None, "Not enforced", it) for it in contract.unenforced)
    if result.invalid or result.left_out:
        report.annotations.append(f"Read {result.record_counts}.")
    return report


def _junit_outcome(outcome: CheckOutcome) -> Outcome:
    if outcome.blocks:
        return Outcome.FAILED
    return Outcome.SKIPPED if outcome.status is Status.NOT_RUN else Outcome.PASSED
