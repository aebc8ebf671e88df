"""The report of `validator check` in a terminal."""

from collections.abc import Iterator

from validator.check.report import wording
from validator.check.results import CheckResult, Revision
from validator.commands.report import Block, Columns, Paragraph, Styled
from validator.compatibility.report import Finding
from validator.compatibility.rulebook import Status

_STYLES = {Status.BREAKING: "red", Status.REVIEW: "yellow", Status.COMPATIBLE: "green"}
_STATUS_WIDTH = 12
_DETAIL_INDENT = _STATUS_WIDTH + 2


def text_blocks(result: CheckResult) -> Iterator[Block]:
    for revision in result.revisions:
        yield from _revision(revision)
        yield ""
    yield from (Paragraph(f"Note: {note}") for note in result.notes)
    yield [
        Styled(wording.summary(result), f"bold {_STYLES[result.status]}"),
        Styled(f" Checked {result.scope}.", "dim"),
    ]


def _revision(revision: Revision) -> Iterator[Block]:
    yield [Styled(f"{wording.title(revision)}: ", "bold"), Styled(revision.status, f"bold {_STYLES[revision.status]}")]
    if report := revision.report:
        yield Styled(
            f"Mode {report.mode}. Backward: {report.backward.status}. Forward: {report.forward.status}.", "dim"
        )
    for index, finding in enumerate(revision.findings):
        if index == 0 or revision.findings[index - 1].blocks:
            yield ""
        yield from _finding(finding)
    if wording.has_impact_section(revision):
        yield from _impact(revision)
    if revision.traffic:
        yield ""
        yield Paragraph(wording.traffic_summary(revision.traffic))
        yield Columns([(f"newly {outcome}", *rest) for outcome, *rest in wording.traffic_rows(revision.traffic)], 2)
    if sign_off := wording.sign_off_advice(revision):
        yield ""
        yield Paragraph(sign_off)
    yield from wording.acknowledge_yaml(revision)
    if notes := wording.notes(revision):
        yield ""
        yield from (Paragraph(f"Note: {note}") for note in notes)


def _finding(finding: Finding) -> Iterator[Block]:
    style = _STYLES[finding.status if finding.blocks else Status.COMPATIBLE]
    yield [
        "  ",
        Styled(f"{wording.status_label(finding):{_STATUS_WIDTH}}", style),
        Styled(finding.summary, "bold" if finding.blocks else ""),
        Styled(f" [{finding.change}, {finding.severity}]", "dim"),
    ]
    for detail in wording.details(finding):
        if detail.startswith("Example: "):
            # An example stays on one line, so that it can be copied.
            yield Styled(" " * _DETAIL_INDENT + detail, "dim")
        else:
            yield Paragraph(detail, _DETAIL_INDENT)


def _impact(revision: Revision) -> Iterator[Block]:
    impact = revision.impact
    yield ""
    yield from map(Paragraph, wording.upstream(revision))
    yield Paragraph(f"{wording.headline(impact)} {wording.scope(revision)}")
    if rows := [(str(it.level), it.asset.name, it.asset.kind, *wording.cells(it)) for it in impact.affected]:
        yield Columns([("Level", "Asset", "Kind", "Owner", "Why", "File"), *rows], 2)
    if impact.orphans:
        yield from ("", "Orphaned:")
        yield Columns([(it.kind, it.name, it.file or "") for it in impact.orphans], 2)
    if deprecations := list(wording.deprecations(impact)):
        yield ""
        yield from map(Paragraph, deprecations)
    # The advice for each finding is left out here, because it was printed with that finding.
    if actions := list(wording.downstream_actions(revision)):
        yield from ("", "To do:")
        yield from (Paragraph(action, 2) for action in actions)
