"""Prints a command's report as text, JSON, Markdown, JUnit XML or GitHub annotations.

A command describes its result as a `Report`, and `print_report` writes the format that the user chose. Names and
messages come from users' files, so this module escapes them for each format. Markdown is the exception: a command
marks users' text with `code_span`, because only the command knows which words are its own markup.
"""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated
from xml.etree import ElementTree

import typer
from rich.text import Text

from validator.commands.terminal import console, printable
from validator.errors import Place
from validator.verdict import Severity

SEVERITY_STYLES = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.INFO: "cyan"}
_GITHUB_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFO: "notice"}


class CiReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    JUNIT = "junit"
    GITHUB = "github"


CiFormatOption = Annotated[CiReportFormat, typer.Option("--format", help="The report's format.")]


@dataclass(frozen=True)
class Styled:
    """Terminal text with a Rich style, such as "bold red"."""

    text: str
    style: str


Span = str | Styled


@dataclass(frozen=True)
class Paragraph:
    """Terminal text that is wrapped at spaces. Nothing else is wrapped, so that lines can be searched and copied."""

    text: str
    indent: int = 0


@dataclass(frozen=True)
class Columns:
    """Rows whose cells line up in a terminal."""

    rows: Sequence[Sequence[Span]]
    indent: int = 0


# A span alone is one line, and so is a list of spans.
Block = Span | list[Span] | Paragraph | Columns


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class JUnitCase:
    """One JUnit test case. `kind` and `message` are shown only if it did not pass."""

    group: str
    name: str
    outcome: Outcome = Outcome.PASSED
    kind: str = ""
    message: str = ""
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Annotation:
    """A message that GitHub shows beside a line of a pull request."""

    severity: Severity
    place: Place | None
    title: str
    message: str


@dataclass
class Report:
    """Everything that a command says about its result. Each format prints the parts that it has a place for."""

    # The name of the JUnit suite.
    title: str
    # The closing sentence of the JUnit and GitHub formats.
    summary: str
    # The JSON format.
    data: Mapping[str, object]
    # Sentences that JUnit shows before the summary.
    notes: Sequence[str] = ()
    text: list[Block] = field(default_factory=list)
    # Headings, paragraphs, lists and tables.
    markdown: list[str] = field(default_factory=list)
    cases: list[JUnitCase] = field(default_factory=list)
    # A plain string is a line in the job's log.
    annotations: list[Annotation | str] = field(default_factory=list)


def print_report(report: Report, report_format: CiReportFormat, *, stderr: bool = False) -> None:
    match report_format:
        case CiReportFormat.TEXT:
            print_text(report.text, stderr=stderr)
            return
        case CiReportFormat.JSON:
            rendered = json.dumps(report.data, indent=2)
        case CiReportFormat.MARKDOWN:
            rendered = "\n\n".join(report.markdown)
        case CiReportFormat.JUNIT:
            rendered = _junit(report)
        case CiReportFormat.GITHUB:
            rendered = "\n".join(map(_github_line, (*report.annotations, report.summary)))
    print(rendered, file=console(stderr=stderr).file)


def print_text(blocks: Iterable[Block], *, stderr: bool = False) -> None:
    output = console(stderr=stderr)
    for block in blocks:
        for line in _terminal_lines(block, output.width):
            output.print(line, soft_wrap=True)


def _terminal_lines(block: Block, terminal_width: int) -> Iterator[Text]:
    match block:
        case Paragraph(text, indent):
            width = max(40, terminal_width - indent)
            for line in textwrap.wrap(printable(text), width, break_on_hyphens=False, break_long_words=False):
                yield Text(" " * indent + line)
        case Columns(rows, indent):
            cells = [list(map(_rich_text, row)) for row in rows]
            widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
            for row in cells:
                for cell, width in zip(row, widths, strict=True):
                    cell.pad_right(width - len(cell))
                joined = Text(" " * indent) + Text("  ").join(row)
                joined.rstrip()
                yield joined
        case list():
            yield Text.assemble(*map(_rich_text, block))
        case _:
            yield _rich_text(block)


def _rich_text(span: Span) -> Text:
    return Text(printable(span.text), span.style) if isinstance(span, Styled) else Text(printable(span))


def _junit(report: Report) -> str:
    """Writes one test suite, in ASCII so that no reader has to guess the encoding."""
    outcomes = [case.outcome for case in report.cases]
    counts = {"tests": len(outcomes), "failures": outcomes.count(Outcome.FAILED), "errors": 0}
    if Outcome.SKIPPED in outcomes:
        counts["skipped"] = outcomes.count(Outcome.SKIPPED)
    suites = ElementTree.Element("testsuites")
    attributes = {name: str(count) for name, count in counts.items()}
    suite = ElementTree.SubElement(suites, "testsuite", attributes, name=printable(report.title))
    for case in report.cases:
        element = ElementTree.SubElement(suite, "testcase", classname=printable(case.group), name=printable(case.name))
        details = "\n".join(map(printable, case.details))
        message = printable(case.message)
        if case.outcome is Outcome.FAILED:
            ElementTree.SubElement(element, "failure", type=printable(case.kind), message=message).text = details
        elif case.outcome is Outcome.SKIPPED:
            ElementTree.SubElement(element, "skipped", message=message).text = details
        elif details:
            ElementTree.SubElement(element, "system-out").text = details
    ElementTree.SubElement(suite, "system-out").text = printable(" ".join((*report.notes, report.summary)))
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="unicode").encode("ascii", "xmlcharrefreplace").decode()


def _github_line(annotation: Annotation | str) -> str:
    """Writes a workflow command. It is always one line, so users' text cannot start a command of its own."""
    if isinstance(annotation, str):
        return printable(annotation)

    def escape(text: str) -> str:
        return printable(text).replace("%", "%25")

    place = annotation.place
    values = {"file": place and place.file, "line": place and place.line, "title": annotation.title}
    properties = ",".join(
        f"{key}={escape(str(value)).replace(':', '%3A').replace(',', '%2C')}" for key, value in values.items() if value
    )
    return f"::{_GITHUB_LEVELS[annotation.severity]} {properties}::{escape(annotation.message)}"


def code_span(text: str) -> str:
    """Puts users' text into Markdown. Only in a code span does GitHub make no link, mention or HTML of it."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}" if text else ""


def markdown_list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: Sequence[str] = ()) -> str:
    """Writes a table whose cells are already Markdown. The `numeric` columns are aligned to the right."""

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    rule = "|" + "|".join("--:" if heading in numeric else "---" for heading in headings) + "|"
    return "\n".join([line(headings), rule, *map(line, rows)])
