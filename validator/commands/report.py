"""The report forms that CI systems read, shared by every command. Users' text stays text in each of them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from xml.etree import ElementTree

from validator.commands.terminal import printable
from validator.errors import Place
from validator.verdict import Severity

_GITHUB_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFO: "notice"}
SEVERITY_STYLES = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.INFO: "cyan"}


class CiReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    JUNIT = "junit"
    GITHUB = "github"


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Case:
    """One JUnit test case. `kind` and `message` show only if it did not pass; `detail` may hold several lines."""

    group: str
    name: str
    outcome: Outcome = Outcome.PASSED
    kind: str = ""
    message: str = ""
    detail: str = ""


def junit(title: str, cases: Sequence[Case], summary: str) -> str:
    """One suite, in ASCII so that no reader has to guess the encoding."""
    outcomes = [case.outcome for case in cases]
    counts = {"tests": len(cases), "failures": outcomes.count(Outcome.FAILED), "errors": 0}
    if Outcome.SKIPPED in outcomes:
        counts["skipped"] = outcomes.count(Outcome.SKIPPED)
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", {k: str(n) for k, n in counts.items()}, name=printable(title))
    for case in cases:
        element = ElementTree.SubElement(suite, "testcase", classname=printable(case.group), name=printable(case.name))
        detail = "\n".join(map(printable, case.detail.split("\n")))
        message = printable(case.message)
        if case.outcome is Outcome.FAILED:
            ElementTree.SubElement(element, "failure", type=printable(case.kind), message=message).text = detail
        elif case.outcome is Outcome.SKIPPED:
            ElementTree.SubElement(element, "skipped", message=message).text = detail
        elif detail:
            ElementTree.SubElement(element, "system-out").text = detail
    ElementTree.SubElement(suite, "system-out").text = printable(summary)
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="unicode").encode("ascii", "xmlcharrefreplace").decode()


def github_annotation(severity: Severity, place: Place | None, title: str, message: str) -> str:
    """One workflow command, always on one line."""

    def data(words: str) -> str:
        return printable(words).replace("%", "%25")

    stated = {"file": place and place.file, "line": place and place.line, "title": title}
    settings = ",".join(
        f"{key}={data(str(value)).replace(':', '%3A').replace(',', '%2C')}" for key, value in stated.items() if value
    )
    return f"::{_GITHUB_LEVELS[severity]} {settings}::{data(message)}"


def markdown_text(words: str) -> str:
    """A code span: the one place where GitHub makes no link, mention or HTML of a text."""
    fence = "`" * (1 + max(map(len, re.findall("`+", words)), default=0))
    return f"{fence} {printable(words)} {fence}" if words else ""


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: Sequence[str] = ()) -> list[str]:
    """The lines of a table. Cells are Markdown, so users' text goes through `markdown_text` first."""

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    rule = "|" + "|".join("--:" if heading in numeric else "---" for heading in headings) + "|"
    return [line(headings), rule, *map(line, rows)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
