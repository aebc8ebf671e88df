"""The report of `validator check` for a pull request."""

import re
from collections.abc import Iterator, Sequence

from validator.check.report import wording
from validator.check.results import CheckResult, Revision
from validator.commands.report import code_span, markdown_list, markdown_table
from validator.commands.terminal import printable
from validator.compatibility.rulebook import Status
from validator.lineage.assets import Affected

# GitHub refuses a comment of over 65,536 characters, and nobody can read a larger graph.
_MAX_ROWS, _MAX_FINDINGS, _MAX_NODES = 100, 50, 40
_QUOTED = r"""(?P<mark>['"`])(?!(?P=mark))(?P<quoted>.+?)(?P=mark)(?=[.,:;]?(?:\s|$))"""
_PLAIN_WORD = r"\(?(?:[^\W_]+(?:[-'][^\W_]+)*+|[0-9.-]++)?[).,:;]*+(?!\S)"
# A sentence is made of quoted text, plain words, and runs of other words, each of which is one code span.
_PIECE = re.compile(rf"""(?=\S)(?:{_QUOTED}|(?P<plain>{_PLAIN_WORD})|\S+(?: (?!['"`]|{_PLAIN_WORD})\S+)*)""")


def markdown_blocks(result: CheckResult) -> list[str]:
    blocks = ["## Contract check", f"**{wording.summary(result)}** Checked {code_span(result.scope)}."]
    # A breaking change stays under its heading even when it is signed off, so that reviewers see it.
    headings = {
        Status.BREAKING: "Breaking contract changes",
        Status.REVIEW: "Changes to review",
        Status.COMPATIBLE: "Compatible changes",
    }
    for status, heading in headings.items():
        if section := [block for revision in result.revisions for block in _findings(revision, status)]:
            blocks += [f"### {heading}", *section]
    for revision in result.revisions:
        blocks += (*_impact(revision), *_traffic(revision))
    if sign_off := [block for revision in result.revisions for block in _sign_off(revision)]:
        blocks += ["### Signing off", *sign_off]
    notes = [*result.notes, *(f"{it.contract.name}: {note}" for it in result.revisions for note in wording.notes(it))]
    if notes:
        blocks += ["### Notes", markdown_list(map(_prose, notes))]
    return blocks


def _findings(revision: Revision, status: Status) -> Iterator[str]:
    lines = []
    findings = [finding for finding in revision.findings if finding.status is status]
    for finding in findings[:_MAX_FINDINGS]:
        signed = ", **signed off**" if finding.acknowledged else ""
        lines.append(f"- {_prose(finding.summary)} (`{finding.change}`, {finding.severity}{signed})")
        if finding.blocks:
            lines += (f"  - {_prose(evidence.reason)}" for evidence in finding.evidence)
            events = (wording.event_text(it.counterexample) for it in finding.evidence if it.counterexample)
            lines += (
                f"  - <details><summary>Example</summary>\n\n    {code_span(it)}\n    </details>" for it in events
            )
            lines.append(f"  - {_prose(finding.advice)}")
    if len(findings) > _MAX_FINDINGS:
        lines.append(f"- And {len(findings) - _MAX_FINDINGS:,} more. The text and JSON reports have them all.")
    if lines:
        yield f"**{code_span(wording.title(revision))}**"
        yield "\n".join(lines)


def _impact(revision: Revision) -> Iterator[str]:
    impact = revision.impact
    if not wording.has_impact_section(revision):
        return
    yield f"### Impact of {code_span(wording.title(revision))}"
    triggers = ", ".join(code_span(wording.label(finding)) for finding in impact.triggers[:_MAX_ROWS])
    yield f"Severity: **{revision.severity or 'none'}**.{f' Triggered by {triggers}.' if triggers else ''}"
    yield from map(_prose, wording.upstream(revision))
    yield f"**{wording.headline(impact)}** {wording.scope(revision)}"
    if impact.affected:
        rows = [
            [str(it.level), code_span(it.asset.name), it.asset.kind, *map(code_span, wording.cells(it))]
            for it in impact.affected[:_MAX_ROWS]
        ]
        yield markdown_table(("Level", "Asset", "Kind", "Owner", "Why", "File"), rows, numeric=("Level",))
        yield "\n".join(("```mermaid", *_graph(revision.contract.name, impact.affected[:_MAX_NODES]), "```"))
    if len(impact.affected) > _MAX_NODES:
        table = f", and the table the nearest {_MAX_ROWS}" if len(impact.affected) > _MAX_ROWS else ""
        yield f"The graph shows the nearest {_MAX_NODES}{table}. The JSON report has them all."
    if deprecated := list(wording.deprecations(impact)):
        yield markdown_list(map(_prose, deprecated))
    if impact.orphans:
        rows = [[it.kind, *map(code_span, (it.name, it.field, it.file or ""))] for it in impact.orphans[:_MAX_ROWS]]
        yield markdown_table(("Orphaned", "Name", "Field", "File"), rows)
    if actions := list(wording.actions(revision)):
        yield "**Actions required**"
        yield markdown_list(f"[ ] {_prose(action)}" for action in actions[:_MAX_ROWS])


def _graph(contract: str, affected: Sequence[Affected]) -> Iterator[str]:
    """Yields the lines of a Mermaid flowchart. A dotted arrow is a dependency that could not be traced."""

    def label(name: str) -> str:
        # Mermaid decodes entities in a label, and never treats a decoded character as markup.
        return '"' + re.sub(r"[^A-Za-z0-9_. -]", lambda match: f"#{ord(match[0])};", printable(name)) + '"'

    nodes = {it.asset.id: f"n{number}" for number, it in enumerate(affected, 1)}
    yield "flowchart LR"
    yield f"  n0([{label(contract)}])"
    yield from (f"  {nodes[it.asset.id]}[{label(it.asset.name)}]" for it in affected)
    for it in affected:
        parents = [nodes[parent] for parent in it.through if parent in nodes]
        for parent in ["n0", *parents] if "" in it.through or not parents else parents:
            yield f"  {parent} {'-->' if it.certain else '-.->'} {nodes[it.asset.id]}"


def _traffic(revision: Revision) -> Iterator[str]:
    if (traffic := revision.traffic) is None:
        return
    yield f"### Traffic under {code_span(wording.title(revision))}"
    yield _prose(wording.traffic_summary(traffic))
    if rows := [[*row[:2], code_span(row[2]), *row[3:]] for row in wording.traffic_rows(traffic)]:
        headings = ("Newly", "By", "Name", "Records", "Share")
        yield markdown_table(headings, rows[:_MAX_ROWS], numeric=headings[3:])


def _sign_off(revision: Revision) -> Iterator[str]:
    if sign_off := wording.sign_off_advice(revision):
        yield f"**{code_span(wording.title(revision))}** {_prose(sign_off)}"
    if entries := wording.acknowledge_yaml(revision):
        # No line can close the code fence, because each starts with a key or a dash.
        yield "\n".join(("```yaml", *map(printable, entries[:_MAX_ROWS]), "```"))
    if len(entries) > _MAX_ROWS:
        yield "The text report has the rest."


def _prose(sentence: str) -> str:
    """Escapes a sentence: quoted text becomes a code span, as do the words that Markdown or GitHub could act on."""

    def escaped(match: re.Match[str]) -> str:
        if match["plain"] is not None:
            return match[0]
        return code_span(match["quoted"] or match[0])

    return _PIECE.sub(escaped, printable(sentence))
