"""The report of `validator audit`, for people and for CI."""

import json
from collections.abc import Callable

from rich.console import Console
from rich.text import Text

from validator.audit.results import AuditResult, CheckOutcome, Notification, Status
from validator.commands.report import (
    SEVERITY_STYLES,
    Case,
    Outcome,
    counted,
    github_annotation,
    junit,
    markdown_table,
    markdown_text,
)
from validator.commands.terminal import printable
from validator.verdict import Severity


def print_text(report: AuditResult, output: Console) -> None:
    output.print(printable(_scope(report)), style="bold", soft_wrap=True)
    output.print()
    width = max(len(printable(result.check.name)) for result in report.results)
    for result in report.results:
        style = "green" if result.status is Status.PASSED else SEVERITY_STYLES[result.check.severity]
        line = Text("  ").append(f"{_status(result):9}", style).append(f"{result.check.severity:9}", "dim")
        output.print(
            line.append(f"{printable(result.check.name):{width}}  {printable(result.message)}"), soft_wrap=True
        )
    output.print()
    for remark in _remarks(report):
        output.print(printable(remark), soft_wrap=True)
    output.print(_verdict(report), style="bold green" if report.passed else "bold red", soft_wrap=True)


def told(notification: Notification) -> str:
    target = f"{notification.channel} {notification.target}"
    return f"could not tell {target}: {notification.failure}." if notification.failure else f"Told {target}."


def _json(report: AuditResult) -> str:
    notifications = [
        {"channel": it.channel, "target": it.target, "delivered": not it.failure, "error": it.failure}
        for it in report.notifications
    ]
    return json.dumps(report.as_data() | {"notifications": notifications}, indent=2)


def _markdown(report: AuditResult) -> str:
    rows = [
        (f"**{_status(it)}**" if it.blocks else _status(it), it.check.severity, *map(markdown_text, texts))
        for it in report.results
        for texts in [(it.check.name, it.message)]
    ]
    table = markdown_table(("Status", "Severity", "Check", "Found"), rows)
    remarks = [f"- {markdown_text(line)}" for line in (_scope(report), *_remarks(report))]
    return "\n".join(["### Data quality audit", "", _verdict(report), "", *table, "", *remarks])


def _junit(report: AuditResult) -> str:
    def case(result: CheckOutcome) -> Case:
        outcome = Outcome.SKIPPED if result.status is Status.NOT_RUN else Outcome.PASSED
        detail = f"{_status(result)} ({result.check.severity}): {result.message}"
        outcome = Outcome.FAILED if result.blocks else outcome
        return Case(report.contract.name, result.check.name, outcome, result.status, result.message, detail)

    summary = " ".join((_scope(report), *_remarks(report), _verdict(report)))
    return junit("data quality audit", list(map(case, report.results)), summary)


def _github(report: AuditResult) -> str:
    lines = [
        github_annotation(it.check.severity, it.check.place, f"{it.check.name} {_status(it)}", it.message)
        for it in report.results
        if it.status is not Status.PASSED
    ]
    lines += (github_annotation(Severity.WARNING, None, "Not enforced", it) for it in report.contract.unenforced)
    if report.invalid or report.left_out:
        lines.append(f"Read {report.record_counts}.")
    return "\n".join([*lines, _verdict(report)])


RENDERERS: dict[str, Callable[[AuditResult], str]] = {
    "json": _json,
    "markdown": _markdown,
    "junit": _junit,
    "github": _github,
}


def _status(result: CheckOutcome) -> str:
    return result.status.replace("_", " ")


def _scope(report: AuditResult) -> str:
    return f"{report.title} over {report.source}: {report.record_counts}."


def _remarks(report: AuditResult) -> list[str]:
    return [
        *(f"Not enforced: {sentence}" for sentence in report.contract.unenforced),
        *(f"Note: {note}" for note in report.notes),
        *(told(it) for it in report.notifications if not it.failure),
    ]


def _verdict(report: AuditResult) -> str:
    return f"{'Passed' if report.passed else 'Failed'}: {counted(len(report.results), 'check')} ({report.totals})."
