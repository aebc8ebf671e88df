"""The sentences that every form of the `check` report shares. They hold users' text as it is."""

from collections import Counter
from collections.abc import Iterator

from validator.check.results import CheckResult, Revision
from validator.commands.report import counted
from validator.compatibility.report import Finding, Status
from validator.contract.odcs import OWN_PROPERTY


def title(revision: Revision) -> str:
    old, new, name = revision.old, revision.new, revision.contract.name
    if old and new and old.bare and new.bare:
        return name if old.name == name else f"{old.name} -> {name}"
    if old and new and old.number != new.number:
        return f"{name} {old.version} -> {new.version}"
    return name if revision.contract.bare else f"{name} {revision.contract.version}"


def directions(revision: Revision) -> str:
    if (report := revision.report) is None:
        return ""
    return f"Mode {report.mode}. Backward: {report.backward.status}. Forward: {report.forward.status}."


def standing(finding: Finding) -> str:
    return "signed off" if finding.acknowledged else finding.status


def label(finding: Finding) -> str:
    return f"{finding.change} {finding.name or finding.field}".rstrip()


def details(finding: Finding) -> Iterator[str]:
    """The evidence and the hint, which only a finding that still blocks needs."""
    if not finding.blocks:
        return
    for evidence in finding.evidence:
        yield evidence.reason
        if evidence.counterexample is not None:
            yield f"Example: {event_text(evidence.counterexample)}"
    yield finding.advice


def event_text(event: bytes) -> str:
    return event.decode(errors="backslashreplace")


def entries(revision: Revision) -> list[str]:
    """The YAML to paste, line by line."""
    lines = [f"  - {finding.entry}" for finding in revision.findings if finding.entry]
    if lines and _is_odcs(revision):
        nested = (f"      {line}" for line in ("acknowledge:", *lines))
        return ["customProperties:", f"  - property: {OWN_PROPERTY}", "    value:", *nested]
    return ["acknowledge:", *lines] if lines else []


def _is_odcs(revision: Revision) -> bool:
    return revision.contract.odcs_text is not None


def signing(revision: Revision) -> str:
    """What it takes to go ahead all the same, said once for all findings."""
    obstacles = " ".join(dict.fromkeys(finding.obstacle for finding in revision.findings if finding.obstacle))
    if revision.new and revision.new.bare and any(finding.blocks for finding in revision.findings):
        return "A schema by itself cannot sign a change off: name it under 'schema' in a contract, which can."
    if not entries(revision):
        return obstacles
    table = f"the table '{revision.contract.name}' of " if _is_odcs(revision) else ""
    where = f"{table}'{revision.contract.place.file}'"
    return f"{obstacles} If this is deliberate, fill this in and put it in {where}:".lstrip()


def notes(revision: Revision) -> tuple[str, ...]:
    return (*revision.notes, *(f"A consumer could not be traced: {it}" for it in revision.impact.failures))


def verdict(result: CheckResult) -> str:
    findings = [finding for revision in result.revisions for finding in revision.findings]
    if not findings:
        return "Passed: no changes." if result.revisions else "Passed: no contract changed."
    counts = Counter(map(standing, findings))
    words = {Status.BREAKING: "breaking", Status.REVIEW: "to review", "signed off": "signed off"}
    parts = [f"{counts[key]} {word}" for key, word in {**words, Status.COMPATIBLE: "compatible"}.items() if counts[key]]
    outcome = "Passed" if result.status is Status.COMPATIBLE else "Failed"
    return f"{outcome}: {counted(len(findings), 'change')} ({', '.join(parts)})."
