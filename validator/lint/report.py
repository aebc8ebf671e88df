"""The report of `validator lint`, for people and for CI."""

import json
from collections.abc import Callable

from rich.console import Console
from rich.text import Text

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
from validator.lint.results import LintResult
from validator.verdict import Severity


def print_text(report: LintResult, output: Console) -> None:
    for remark in report.remarks:
        line = Text(f"{printable(str(remark.problem.place))}: " if remark.file else "")
        line.append(f"{remark.severity}: ", SEVERITY_STYLES[remark.severity]).append(printable(remark.text))
        output.print(line.append(f" [{printable(remark.rule)}]", "dim"), soft_wrap=True)
    if report.remarks:
        output.print()
    policies = f" Policy: {printable(', '.join(report.policies))}." if report.policies else ""
    style = "bold red" if report.count(Severity.ERROR) else "bold green"
    output.print(Text.assemble((_totals(report), style), policies), soft_wrap=True)


def _json(report: LintResult) -> str:
    problems = [
        {
            "file": remark.file or None,
            "line": remark.line,
            "severity": remark.severity,
            "source": remark.source,
            "rule": remark.rule,
            "contract": remark.contract,
            "message": remark.text,
        }
        for remark in report.remarks
    ]
    counts = {"errors": report.count(Severity.ERROR), "warnings": report.count(Severity.WARNING)}
    return json.dumps(
        {"contracts": report.contracts, **counts, "policies": report.policies, "problems": problems}, indent=2
    )


def _markdown(report: LintResult) -> str:
    rows = [
        (it.severity, markdown_text(str(it.problem.place or "")), markdown_text(it.rule), markdown_text(it.text))
        for it in report.remarks
    ]
    table = ["", *markdown_table(("Severity", "Where", "Rule", "Message"), rows)] if rows else []
    return "\n".join(["### Contract lint", "", _totals(report), *table])


def _junit(report: LintResult) -> str:
    failed = {remark.file for remark in report.remarks if remark.severity is Severity.ERROR}
    cases = [Case(file, "has no errors") for file in report.files if file not in failed]
    for remark in report.remarks:
        name = remark.rule + (f", line {remark.line}" if remark.line else "")
        outcome = Outcome.FAILED if remark.severity is Severity.ERROR else Outcome.PASSED
        cases.append(Case(remark.file, name, outcome, remark.rule, remark.text, printable(str(remark.problem))))
    return junit("contract lint", cases, _totals(report))


def _github(report: LintResult) -> str:
    lines = (github_annotation(it.severity, it.problem.place, it.rule, it.text) for it in report.remarks)
    return "\n".join([*lines, _totals(report)])


RENDERERS: dict[str, Callable[[LintResult], str]] = {
    "json": _json,
    "markdown": _markdown,
    "junit": _junit,
    "github": _github,
}


def _totals(report: LintResult) -> str:
    errors, warnings = report.count(Severity.ERROR), report.count(Severity.WARNING)
    found = f"{counted(errors, 'error')}, {counted(warnings, 'warning')}" if errors or warnings else "no problems"
    return f"{counted(report.contracts, 'contract')} loaded: {found}."
