"""The report of `validator check`.

Start at `describe`. The terminal and Markdown layouts are long enough for modules of their own, and `wording.py` holds
the sentences that the formats share.
"""

from collections.abc import Iterator
from dataclasses import asdict

from validator.check.report import wording
from validator.check.report.markdown import markdown_blocks
from validator.check.report.text import text_blocks
from validator.check.results import ChangedVerdicts, CheckResult, Revision, Traffic
from validator.commands.report import Annotation, JUnitCase, Outcome, Report
from validator.compatibility.report import Direction, Finding
from validator.lineage.assets import Affected
from validator.verdict import Severity


def describe(result: CheckResult) -> Report:
    data = {"status": result.status, "contracts": list(map(_revision_data, result.revisions)), "notes": result.notes}
    report = Report(result.scope, wording.summary(result), data)
    report.text += text_blocks(result)
    report.markdown += markdown_blocks(result)
    report.annotations += (Annotation(Severity.INFO, None, "Contract check", note) for note in result.notes)
    for revision in result.revisions:
        title = wording.title(revision)
        for finding in revision.findings:
            # A change that needs review fails the CI step too, so it is an error and not a warning.
            outcome, severity = (Outcome.FAILED, Severity.ERROR) if finding.blocks else (Outcome.PASSED, Severity.INFO)
            details = list(_full_text(finding))
            report.cases.append(
                JUnitCase(title, wording.label(finding), outcome, finding.status, finding.summary, details)
            )
            heading = f"{title}: {finding.change} ({wording.status_label(finding)}, {finding.severity})"
            report.annotations.append(Annotation(severity, finding.place, heading, " ".join(details)))
        if impact := list(wording.impact_sentences(revision)):
            report.cases.append(JUnitCase(title, "impact", details=impact))
        notes = filter(None, (" ".join(impact), *wording.notes(revision)))
        report.annotations += (Annotation(Severity.INFO, revision.contract.place, title, note) for note in notes)
    if not report.cases:
        report.cases.append(JUnitCase("contracts", "nothing changed"))
    return report


def _revision_data(revision: Revision) -> dict[str, object]:
    report, impact = revision.report, revision.impact
    return {
        "name": revision.contract.name,
        "tool": revision.tool,
        "old_version": str(revision.old.number) if revision.old and not revision.tool else None,
        "new_version": str(revision.new.number) if revision.new and not revision.tool else None,
        "file": revision.contract.place.file,
        "status": revision.status,
        "severity": revision.severity,
        "mode": report and report.mode,
        "backward": report and _direction_data(report.backward),
        "forward": report and _direction_data(report.forward),
        "findings": list(map(_finding_data, revision.findings)),
        "affected": list(map(_affected_data, impact.affected)),
        "upstream": list(map(asdict, impact.parents)),
        "orphans": list(map(asdict, impact.orphans)),
        "deprecated": [{"field": field, "read_by": names} for field, names in impact.deprecated.items()],
        "scope": {"scanned": impact.scanned, "depth": impact.depth, "unscanned": impact.unscanned},
        "actions": list(wording.actions(revision)),
        "traffic": revision.traffic and _traffic_data(revision.traffic),
        "notes": wording.notes(revision),
    }


def _affected_data(affected: Affected) -> dict[str, object]:
    asset = affected.asset
    return {
        "name": asset.name,
        "level": affected.level,
        "status": "affected" if affected.certain else "unknown",
        "kind": asset.kind,
        "consumer": asset.consumer,
        "owner": asset.owner,
        "file": asset.file,
        "fields": affected.fields,
        "reason": affected.reason,
    }


def _traffic_data(traffic: Traffic) -> dict[str, object]:
    def breakdown(changed: ChangedVerdicts) -> dict[str, object]:
        return {
            "causes": [{**cause._asdict(), "records": count} for cause, count in changed.causes.most_common()],
            "producers": [{"producer": name, "records": count} for name, count in changed.producers.most_common()],
        }

    return {
        "source": traffic.source,
        "total": traffic.total,
        "newly_quarantined": traffic.quarantined.records,
        "newly_accepted": traffic.accepted.records,
        "rejected_by_both": traffic.rejected_by_both,
        "quarantined_by": breakdown(traffic.quarantined),
        "accepted_by": breakdown(traffic.accepted),
    }


def _direction_data(direction: Direction) -> dict[str, object]:
    return {"status": direction.status, "counterexample": _event_data(direction.counterexample)}


def _finding_data(finding: Finding) -> dict[str, object]:
    return {
        "change": finding.change,
        "field": finding.field,
        "status": finding.status,
        "severity": finding.severity,
        "acknowledged": finding.acknowledged,
        "message": finding.message,
        "evidence": [
            {"reason": it.reason, "counterexample": _event_data(it.counterexample)} for it in finding.evidence
        ],
        "entry": finding.entry,
        "file": finding.place and finding.place.file,
        "line": finding.place and finding.place.line,
    }


def _event_data(event: bytes | None) -> str | None:
    # The event stays JSON text, because parsing could round the number that shows the incompatibility.
    return None if event is None else wording.event_text(event)


def _full_text(finding: Finding) -> Iterator[str]:
    yield finding.summary
    yield from wording.details(finding)
    if finding.obstacle:
        yield finding.obstacle
    if finding.entry:
        yield f"If this is deliberate, add under 'acknowledge': {finding.entry}"
