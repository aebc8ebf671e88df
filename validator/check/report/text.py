"""The report of `validator check` in a terminal."""

import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from validator.check.report import impact as impact_wording
from validator.check.report import wording
from validator.check.results import CheckResult, Revision
from validator.commands.terminal import printable
from validator.compatibility.report import Finding, Status

_STYLES = {Status.BREAKING: "red", Status.REVIEW: "yellow", Status.COMPATIBLE: "green"}
_STANDING_WIDTH = 12
_INDENT = " " * (_STANDING_WIDTH + 2)


def print_text(result: CheckResult, output: Console) -> None:
    for revision in result.revisions:
        _print_revision(revision, output)
        output.print()
    for note in result.notes:
        _print_wrapped(output, f"Note: {note}")
    closing = Text(wording.verdict(result), f"bold {_STYLES[result.status]}")
    output.print(Text.assemble(closing, (f" Checked {printable(result.scope)}.", "dim")), soft_wrap=True)


def _print_revision(revision: Revision, output: Console) -> None:
    heading = Text(f"{printable(wording.title(revision))}: ", "bold").append(revision.status, _STYLES[revision.status])
    output.print(heading, soft_wrap=True)
    if directions := wording.directions(revision):
        output.print(directions, style="dim", soft_wrap=True)
    for index, finding in enumerate(revision.findings):
        if index == 0 or revision.findings[index - 1].blocks:
            output.print()
        _print_finding(finding, output)
    if impact_wording.is_worth_telling(revision):
        _print_impact(revision, output)
    if revision.traffic:
        output.print()
        _print_wrapped(output, impact_wording.traffic_summary(revision.traffic))
        _print_columns(output, [(f"newly {a}", *rest) for a, *rest in impact_wording.traffic_rows(revision.traffic)])
    if signing := wording.signing(revision):
        output.print()
        _print_wrapped(output, signing)
    for line in wording.entries(revision):
        output.print(printable(line), soft_wrap=True)
    if notes := wording.notes(revision):
        output.print()
    for note in notes:
        _print_wrapped(output, f"Note: {note}")


def _print_impact(revision: Revision, output: Console) -> None:
    impact = revision.impact
    output.print()
    _print_wrapped(output, f"{impact_wording.headline(impact)} {impact_wording.scope(impact)}")
    if rows := [(str(it.level), it.asset.name, it.asset.kind, *impact_wording.cells(it)) for it in impact.affected]:
        _print_columns(output, [("Level", "Asset", "Kind", "Owner", "Why", "File"), *rows])
    if impact.orphans:
        output.print("\nOrphaned:")
        _print_columns(output, [(it.kind, it.name, it.file or "") for it in impact.orphans])
    if deprecations := list(impact_wording.deprecations(impact)):
        output.print()
    for sentence in deprecations:
        _print_wrapped(output, sentence)
    # Each finding's own hint stands beside it, above.
    if actions := list(impact_wording.downstream_actions(revision)):
        output.print("\nTo do:")
    for action in actions:
        _print_wrapped(output, action, "  ")


def _print_columns(output: Console, rows: Sequence[Sequence[str]]) -> None:
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        output.print(("  " + "  ".join(map(str.ljust, row, widths))).rstrip(), soft_wrap=True)


def _print_finding(finding: Finding, output: Console) -> None:
    style = _STYLES[finding.status if finding.blocks else Status.COMPATIBLE]
    line = Text("  ").append(f"{wording.standing(finding):{_STANDING_WIDTH}}", style)
    line.append(printable(finding.summary), "bold" if finding.blocks else "")
    output.print(line.append(f" [{finding.change}, {finding.severity}]", "dim"), soft_wrap=True)
    for detail in wording.details(finding):
        if detail.startswith("Example: "):
            # On one line, so that it can be copied.
            output.print(_INDENT + printable(detail), style="dim", soft_wrap=True)
        else:
            _print_wrapped(output, detail, _INDENT)


def _print_wrapped(output: Console, text: str, indent: str = "") -> None:
    width = max(40, output.width - len(indent))
    for line in textwrap.wrap(printable(text), width, break_on_hyphens=False, break_long_words=False):
        output.print(indent + line, soft_wrap=True)
