"""The sentences that all formats of the `check` report share. Users' text in them is not yet escaped."""

from collections import Counter
from collections.abc import Iterator

from validator.check.impact import Impact
from validator.check.results import CheckResult, Revision, Traffic
from validator.compatibility.diff.change import format_list
from validator.compatibility.report import Finding
from validator.compatibility.rulebook import ChangeId, Status
from validator.contract.odcs import OWN_PROPERTY
from validator.errors import counted
from validator.lineage.assets import Affected, Kind
from validator.lineage.project import Tool
from validator.verdict import subject_of

_ASSET_NOUNS = {
    Kind.CONSUMER: "consumer",
    Kind.SQL: "SQL file",
    Kind.MODEL: "dbt model",
    Kind.ASSET: "Bruin asset",
    Kind.EXPOSURE: "exposure",
    Kind.SEMANTIC_MODEL: "semantic model",
    Kind.METRIC: "metric",
    Kind.SAVED_QUERY: "saved query",
    Kind.CONTRACT: "derived contract",
}


def title(revision: Revision) -> str:
    old, new, name = revision.old, revision.new, revision.contract.name
    if revision.tool:
        return f"{name} ({revision.tool})"
    if old and new and old.bare and new.bare and not (old.name == name and new.has_version):
        return name if old.name == name else f"{old.name} -> {name}"
    if old and new and old.number != new.number:
        return f"{name} {old.version} -> {new.version}"
    return f"{name} {revision.contract.version}" if revision.contract.has_version else name


def status_label(finding: Finding) -> str:
    return "signed off" if finding.acknowledged else finding.status


def label(finding: Finding) -> str:
    return f"{finding.change} {finding.name or finding.field}".rstrip()


def details(finding: Finding) -> Iterator[str]:
    """Yields the evidence and the advice for a finding that fails the check. Other findings need neither."""
    if not finding.blocks:
        return
    for evidence in finding.evidence:
        yield evidence.reason
        if evidence.counterexample is not None:
            yield f"Example: {event_text(evidence.counterexample)}"
    yield finding.advice


def event_text(event: bytes) -> str:
    return event.decode(errors="backslashreplace")


def acknowledge_yaml(revision: Revision) -> list[str]:
    """Returns the lines of YAML that a user can paste to sign the findings off."""
    lines = [f"  - {finding.entry}" for finding in revision.findings if finding.entry]
    if lines and revision.tool is Tool.DBT:
        return ["config:", "  meta:", "    acknowledge:", *(f"    {line}" for line in lines)]
    if lines and revision.tool is Tool.BRUIN:
        return ["meta:", "  acknowledge: |", *(f"  {line}" for line in lines)]
    if lines and _is_odcs(revision):
        nested = (f"      {line}" for line in ("acknowledge:", *lines))
        return ["customProperties:", f"  - property: {OWN_PROPERTY}", "    value:", *nested]
    return ["acknowledge:", *lines] if lines else []


def _is_odcs(revision: Revision) -> bool:
    return revision.contract.odcs_text is not None


def sign_off_advice(revision: Revision) -> str:
    """Says how to go ahead with a breaking change. It is said once for all findings."""
    obstacles = " ".join(dict.fromkeys(finding.obstacle for finding in revision.findings if finding.obstacle))
    if (
        revision.new
        and revision.new.bare
        and not revision.tool
        and any(finding.blocks for finding in revision.findings)
    ):
        return "A schema by itself cannot sign a change off: name it under 'schema' in a contract, which can."
    if not acknowledge_yaml(revision):
        return obstacles
    table = f"the table '{revision.contract.name}' of " if _is_odcs(revision) else ""
    where = f"{table}'{revision.contract.place.file}'"
    if revision.tool and not revision.new:
        where = "the definition of any table that remains"
    elif revision.tool is Tool.DBT:
        where = f"the YAML entry for '{revision.contract.name}'"
    return f"{obstacles} If this is deliberate, fill this in and put it in {where}:".lstrip()


def notes(revision: Revision) -> tuple[str, ...]:
    failures = (f"A consumer could not be traced: {it}" for it in revision.impact.failures)
    return (*revision.notes, *revision.impact.notes, *failures)


def summary(result: CheckResult) -> str:
    findings = [finding for revision in result.revisions for finding in revision.findings]
    if not findings:
        return "Passed: no changes." if result.revisions else "Passed: no contract changed."
    counts = Counter(map(status_label, findings))
    words = {Status.BREAKING: "breaking", Status.REVIEW: "to review", "signed off": "signed off"}
    parts = [f"{counts[key]} {word}" for key, word in {**words, Status.COMPATIBLE: "compatible"}.items() if counts[key]]
    outcome = "Passed" if result.status is Status.COMPATIBLE else "Failed"
    return f"{outcome}: {counted(len(findings), 'change')} ({', '.join(parts)})."


def has_impact_section(revision: Revision) -> bool:
    """Whether there is an impact to report. A first version has none, because nothing depends on it yet."""
    return revision.old is not None and bool(revision.findings or revision.impact.deprecated)


def headline(impact: Impact) -> str:
    sure = sum(it.certain for it in impact.affected)
    unsure = len(impact.affected) - sure
    if unsure:
        return f"Affected downstream: {sure:,}, and {unsure:,} unknown."
    if sure:
        return f"Affected downstream: {sure:,}."
    return f"Nothing downstream is affected{' within that depth' if impact.unscanned else ''}."


def scope(revision: Revision) -> str:
    impact = revision.impact
    counts = [counted(count, _ASSET_NOUNS[kind]).replace("querys", "queries") for kind, count in impact.scanned.items()]
    scanned = f"Scanned {' and '.join(filter(None, (', '.join(counts[:-1]), *counts[-1:])))}." if counts else ""
    limit = f" --depth {impact.depth} limited the scan, and left out {counted(impact.unscanned, 'deeper model')}."
    nothing = "Nothing is built on it." if revision.tool else "No consumer is declared."
    return (scanned or nothing) + (limit if impact.depth else "")


def upstream(revision: Revision) -> Iterator[str]:
    """Says what was found one level above a changed dbt model or Bruin asset."""
    parents = revision.impact.parents
    if not parents:
        return
    states = ", ".join(f"'{it.name}' is {'also changed' if it.changed else 'unchanged'}" for it in parents)
    if unlisted := [it.name for it in parents if not it.checked]:
        yield f"Upstream: {states}. Not all columns of {format_list(unlisted)} are known, so they were not confirmed."
    elif any(it.changed for it in parents) or any(it.change is ChangeId.UPSTREAM_BROKEN for it in revision.findings):
        yield f"Upstream: {states}."
    else:
        yield f"Upstream: {states}. Every column that is read is there."


def cells(affected: Affected) -> tuple[str, str, str]:
    """Returns the table cells Owner, Why and File."""
    reason = affected.reason if affected.certain else f"unknown: {affected.reason}"
    return affected.asset.owner or "", reason, affected.asset.file or ""


def deprecations(impact: Impact) -> Iterator[str]:
    for field, names in impact.deprecated.items():
        yield f"Deprecated field '{field}' is {f'still read by {format_list(names)}' if names else 'read by nobody'}."


def actions(revision: Revision) -> Iterator[str]:
    """Yields the to-do list: the advice for each failing finding, and then `downstream_actions`."""
    yield from dict.fromkeys(
        f"For '{subject}': {it.advice}" if (subject := it.name or it.field) else it.advice
        for it in revision.findings
        if it.blocks
    )
    yield from downstream_actions(revision)


def downstream_actions(revision: Revision) -> Iterator[str]:
    impact = revision.impact
    harmful = {field for it in impact.triggers if it.status is not Status.COMPATIBLE for field in it.reaches}
    by_owner: dict[str | None, list[str]] = {}
    for it in impact.affected:
        if it.certain and harmful.intersection(it.fields):
            by_owner.setdefault(it.asset.owner, []).append(it.asset.name)
    for owner, names in by_owner.items():
        whom = f"'{owner}'" if owner else "their owners"
        yield f"Agree the change with {whom}, for {format_list(dict.fromkeys(names))}."
    if unknown := [it.asset.name for it in impact.affected if not it.certain]:
        yield f"Check by hand what could not be traced: {format_list(dict.fromkeys(unknown))}."
    if impact.orphans:
        yield f"Remove or rewrite what is orphaned: {counted(len(impact.orphans), 'item')}."


def impact_sentences(revision: Revision) -> Iterator[str]:
    """Describes the impact and the traffic for JUnit and GitHub annotations, which have no tables."""
    impact = revision.impact
    if has_impact_section(revision):
        names = f" They are {format_list(it.asset.name for it in impact.affected)}." if impact.affected else ""
        yield f"{headline(impact)}{names} {scope(revision)}"
        yield from upstream(revision)
        yield from deprecations(impact)
        yield from downstream_actions(revision)
    if revision.traffic:
        yield traffic_summary(revision.traffic)


def traffic_summary(traffic: Traffic) -> str:
    if not traffic.total:
        return f"There are no records in '{traffic.source}'."
    quarantined, accepted = (
        f"{it.records:,} ({_share(it.records, traffic.total)})" for it in (traffic.quarantined, traffic.accepted)
    )
    both = f" Both versions reject {traffic.rejected_by_both:,}." if traffic.rejected_by_both else ""
    return (
        f"Of {counted(traffic.total, 'record')} in '{traffic.source}', {quarantined} would be newly quarantined"
        f" and {accepted} newly accepted.{both}"
    )


def traffic_rows(traffic: Traffic) -> Iterator[tuple[str, str, str, str, str]]:
    """Yields table rows: the new outcome, "cause" or "producer", its name, the count and the share."""
    for outcome, changed in (("quarantined", traffic.quarantined), ("accepted", traffic.accepted)):
        causes = [
            (f"{it.code} {subject_of(it.code, it.field, it.rule)}".rstrip(), count)
            for it, count in changed.causes.most_common()
        ]
        for by, counts in (("cause", causes), ("producer", changed.producers.most_common())):
            yield from ((outcome, by, name, f"{count:,}", _share(count, traffic.total)) for name, count in counts)


def _share(count: int, total: int) -> str:
    return "under 0.1%" if 0 < count * 1000 < total else f"{count / total:.1%}"
