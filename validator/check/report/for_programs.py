"""The report of `validator check` for programs and CI systems."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict

from validator.check.report import impact as impact_wording
from validator.check.report import wording
from validator.check.report.markdown import markdown
from validator.check.results import CheckResult, Revision, Shift, Traffic
from validator.commands.report import Case, Outcome, github_annotation, junit
from validator.commands.terminal import printable
from validator.compatibility.report import Direction, Finding
from validator.lineage.assets import Affected
from validator.verdict import Severity


def _json(result: CheckResult) -> str:
    contracts = list(map(_json_revision, result.revisions))
    return json.dumps({"status": result.status, "contracts": contracts, "notes": result.notes}, indent=2)


def _json_revision(revision: Revision) -> dict[str, object]:
    report, impact = revision.report, revision.impact
    return {
        "name": revision.contract.name,
        "old_version": revision.old and str(revision.old.number),
        "new_version": revision.new and str(revision.new.number),
        "file": revision.contract.place.file,
        "status": revision.status,
        "severity": revision.severity,
        "mode": report and report.mode,
        "backward": report and _json_direction(report.backward),
        "forward": report and _json_direction(report.forward),
        "findings": list(map(_json_finding, revision.findings)),
        "affected": list(map(_json_affected, impact.affected)),
        "orphans": list(map(asdict, impact.orphans)),
        "deprecated": [{"field": field, "read_by": names} for field, names in impact.deprecated.items()],
        "scope": {"scanned": impact.scanned, "depth": impact.depth, "unscanned": impact.unscanned},
        "actions": list(impact_wording.actions(revision)),
        "traffic": revision.traffic and _json_traffic(revision.traffic),
        "notes": wording.notes(revision),
    }


def _json_affected(affected: Affected) -> dict[str, object]:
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


def _json_traffic(traffic: Traffic) -> dict[str, object]:
    def breakdown(shift: Shift) -> dict[str, object]:
        return {
            "causes": [{**cause._asdict(), "records": count} for cause, count in shift.causes.most_common()],
            "producers": [{"producer": name, "records": count} for name, count in shift.producers.most_common()],
        }

    return {
        "source": traffic.source,
        "total": traffic.total,
        "newly_quarantined": traffic.quarantined.records,
        "newly_accepted": traffic.accepted.records,
        "rejected_by_both": traffic.always_rejected,
        "quarantined_by": breakdown(traffic.quarantined),
        "accepted_by": breakdown(traffic.accepted),
    }


def _json_direction(direction: Direction) -> dict[str, object]:
    return {"status": direction.status, "counterexample": _json_event(direction.counterexample)}


def _json_finding(finding: Finding) -> dict[str, object]:
    return {
        "change": finding.change,
        "field": finding.field,
        "status": finding.status,
        "severity": finding.severity,
        "acknowledged": finding.acknowledged,
        "message": finding.message,
        "evidence": [
            {"reason": it.reason, "counterexample": _json_event(it.counterexample)} for it in finding.evidence
        ],
        "entry": finding.entry,
        "file": finding.place and finding.place.file,
        "line": finding.place and finding.place.line,
    }


def _json_event(event: bytes | None) -> str | None:
    # As text, since parsing could round the very number that shows the break.
    return None if event is None else wording.event_text(event)


def _junit(result: CheckResult) -> str:
    cases = []
    for revision in result.revisions:
        group = wording.title(revision)
        for finding in revision.findings:
            outcome = Outcome.FAILED if finding.blocks else Outcome.PASSED
            detail = "\n".join(map(printable, _in_full(finding)))
            cases.append(Case(group, wording.label(finding), outcome, finding.status, finding.summary, detail))
        if told := list(impact_wording.in_brief(revision)):
            cases.append(Case(group, "impact", detail="\n".join(map(printable, told))))
    return junit(result.scope, cases or [Case("contracts", "nothing changed")], wording.verdict(result))


def _github(result: CheckResult) -> str:
    lines = [github_annotation(Severity.INFO, None, "Contract check", note) for note in result.notes]
    for revision in result.revisions:
        title = wording.title(revision)
        for finding in revision.findings:
            # What needs review fails the step too, so it is no mere warning.
            level = Severity.ERROR if finding.blocks else Severity.INFO
            heading = f"{title}: {finding.change} ({wording.standing(finding)}, {finding.severity})"
            lines.append(github_annotation(level, finding.place, heading, " ".join(_in_full(finding))))
        place = revision.contract.place
        notes = (" ".join(impact_wording.in_brief(revision)), *wording.notes(revision))
        lines += (github_annotation(Severity.INFO, place, title, note) for note in notes if note)
    return "\n".join([*lines, wording.verdict(result)])


def _in_full(finding: Finding) -> Iterator[str]:
    yield finding.summary
    yield from wording.details(finding)
    if finding.obstacle:
        yield finding.obstacle
    if finding.entry:
        yield f"If this is deliberate, add under 'acknowledge': {finding.entry}"


RENDERERS: dict[str, Callable[[CheckResult], str]] = {
    "json": _json,
    "markdown": markdown,
    "junit": _junit,
    "github": _github,
}
