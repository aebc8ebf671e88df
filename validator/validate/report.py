"""The report of `validator validate`, for people and for CI. Names and messages stay text in every form."""

import json
import textwrap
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
from validator.errors import Place
from validator.validate.results import Cause, FileResult
from validator.verdict import Code, Severity


def print_text(report: FileResult, output: Console, valid_path: str | None, quarantine_path: str | None) -> None:
    output.print(Text(_title(report), "bold"), soft_wrap=True)
    output.print()
    width = max((len(f"{cause.records:,}") for cause in report.causes), default=0) + 2
    for cause in report.causes:
        heading = Text(f"{cause.records:>{width},}  ").append(_code(cause), SEVERITY_STYLES[cause.severity])
        if subject := _subject(cause):
            heading.append(f"  {subject}", "bold")
        where = f"  {report.unit}{'s' if cause.records > 1 else ''} {_positions(cause)}"
        output.print(heading.append(where, "dim"), soft_wrap=True)
        for line in textwrap.wrap(printable(cause.message), max(40, output.width - width - 2), break_on_hyphens=False):
            output.print(" " * (width + 2) + line, soft_wrap=True)
    if report.causes:
        output.print()
    for remark in _not_enforced(report):
        output.print(Text(printable(remark), "yellow"), soft_wrap=True)
    output.print(Text(_totals(report), "bold red" if report.quarantined else "bold green"), soft_wrap=True)
    for path, what in ((valid_path, "The valid records are"), (quarantine_path, "The quarantined records are")):
        if path not in (None, "-"):
            output.print(f"{what} in {printable(str(path))}", soft_wrap=True)
    if report.quarantined and quarantine_path is None:
        output.print("Add --quarantine PATH to keep each of them with all its reasons.", style="dim", soft_wrap=True)


def _json(report: FileResult) -> str:
    causes = [
        {
            "code": cause.code,
            "field": cause.field,
            "rule": cause.rule,
            "severity": cause.severity,
            "message": cause.message,
            "records": cause.records,
            "first": cause.positions,
        }
        for cause in report.causes
    ]
    counts = {"total": report.total, "valid": report.valid, "quarantined": report.quarantined, "warned": report.warned}
    about = {"contract": report.contract.name, "version": str(report.contract.number), "file": report.file}
    found = {"unit": report.unit, "causes": causes, "unenforced": report.contract.unenforced}
    return json.dumps({**counts, **about, **found}, indent=2)


def _markdown(report: FileResult) -> str:
    lines = [f"### {markdown_text(_title(report))}", "", _totals(report)]
    headings = ("Records", "Code", "Where", "Message", f"First {report.unit}s")
    rows = [
        (f"{it.records:,}", f"`{_code(it)}`", markdown_text(_subject(it)), markdown_text(it.message), _positions(it))
        for it in report.causes
    ]
    if rows:
        lines += ["", *markdown_table(headings, rows, numeric=["Records"])]
    if remarks := _not_enforced(report):
        lines += ["", *(f"- {markdown_text(remark)}" for remark in remarks)]
    return "\n".join(lines)


def _junit(report: FileResult) -> str:
    name = report.contract.name
    cases = [
        Case(
            name,
            _label(cause),
            Outcome.FAILED if cause.severity is Severity.ERROR else Outcome.PASSED,
            cause.code,
            cause.message,
            _detail(report, cause),
        )
        for cause in report.causes
    ]
    if all(case.outcome is Outcome.PASSED for case in cases):
        cases.insert(0, Case(name, "every record is valid"))
    return junit(_title(report), cases, " ".join((*_not_enforced(report), _totals(report))))


def _github(report: FileResult) -> str:
    lines = [github_annotation(Severity.WARNING, None, "Not enforced", it) for it in report.contract.unenforced]
    for cause in report.causes:
        place = Place(report.file, cause.positions[0] if report.unit == "line" else None)
        lines.append(github_annotation(cause.severity, place, _label(cause), _detail(report, cause)))
    return "\n".join([*lines, _totals(report)])


RENDERERS: dict[str, Callable[[FileResult], str]] = {
    "json": _json,
    "markdown": _markdown,
    "junit": _junit,
    "github": _github,
}


def _title(report: FileResult) -> str:
    return printable(f"{report.file} against {report.contract.name}, version {report.contract.version}")


def _not_enforced(report: FileResult) -> list[str]:
    return [f"Not enforced: {sentence}" for sentence in report.contract.unenforced]


def _totals(report: FileResult) -> str:
    if not report.total:
        return "0 records: the file holds no events."
    warned = f" ({report.warned:,} with warnings)" if report.warned else ""
    share = report.quarantined / report.total
    rate = f" ({share:.1%})" if 0.001 <= share <= 0.999 else ""
    return (
        f"{counted(report.total, 'record')}: {report.valid:,} valid{warned}, {report.quarantined:,} quarantined{rate}."
    )


def _code(cause: Cause) -> str:
    return cause.code if cause.severity is Severity.ERROR else f"{cause.code} ({cause.severity})"


def _subject(cause: Cause) -> str:
    if cause.code is Code.UNKNOWN_FIELD:
        return printable(f"in {cause.field or 'the event'}")
    return printable(cause.rule or cause.field)


def _label(cause: Cause) -> str:
    return f"{_code(cause)} {_subject(cause)}".rstrip()


def _positions(cause: Cause) -> str:
    return ", ".join(map(str, cause.positions)) + (", ..." if cause.records > len(cause.positions) else "")


def _detail(report: FileResult, cause: Cause) -> str:
    return f"{printable(cause.message)} ({counted(cause.records, 'record')}; first {report.unit}s: {_positions(cause)})"
