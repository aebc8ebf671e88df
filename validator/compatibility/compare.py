"""Compares two versions of a contract: lists the changes, proves both directions, and classifies each change."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from validator.compatibility.acknowledgements import acknowledge
from validator.compatibility.classifier import ChangeClassifier, DirectedGap, located_gaps
from validator.compatibility.diff.branch_fields import branch_changes
from validator.compatibility.diff.change import Change, format_list, is_within
from validator.compatibility.diff.check_changes import quality_changes, rule_changes, schema_rule_changes
from validator.compatibility.diff.contract_changes import contract_changes
from validator.compatibility.diff.field_changes import field_changes
from validator.compatibility.edits import is_edited
from validator.compatibility.prover import prove
from validator.compatibility.report import Direction, DirectionStatus, Finding, Gap, Report
from validator.compatibility.rulebook import ChangeId, FindingSeverity, Status
from validator.compatibility.upgrades import rename_note, upgrade_changes, upgraded_version, with_upgrade_advice
from validator.compatibility.upstream import upstream_changes
from validator.compatibility.wire import wire_changes, with_new_names
from validator.contract.model import Consumer, Contract

# The directions that each compatibility mode requires: True for backward, False for forward.
_REQUIRED = {"backward": (True,), "forward": (False,), "full": (True, False), "none": ()}
_WORST_LAST = (DirectionStatus.COMPATIBLE, DirectionStatus.UNKNOWN, DirectionStatus.INCOMPATIBLE)


def compare(
    old: Contract,
    new: Contract,
    *,
    strict: bool = False,
    history: Iterable[Contract] = (),
    now: datetime,
    readers: Sequence[Consumer] | None = None,
    others: Mapping[str, Contract] | None = None,
) -> Report:
    """Returns the report on the revision from `old` to `new`.

    `history` has the earlier versions, which only a transitive mode uses. `now` needs a time zone. `readers` replaces
    both versions' consumers, once lineage has found the fields that their SQL reads. `others` has the newest version of
    each contract that may be an upstream.
    """
    mode, history = old.compatibility, tuple(history)
    required = _REQUIRED[mode.partition("_")[0]]
    classifier = ChangeClassifier(old, new, now, readers)
    directions: dict[bool, Direction] = {}
    directed_gaps: list[DirectedGap] = []
    for backward in (True, False):
        directions[backward], gaps = _prove(old, new, backward, strict)
        directed_gaps += (DirectedGap(gap, backward, required=backward in required) for gap in gaps)
    changes = [change for change in _describe(old, new) if directed_gaps or not change.uncertain]
    changes += list(branch_changes(old, new, changes))
    stopped = [backward for backward in required if directions[backward].stopped]
    findings = list(classifier.findings(changes, directed_gaps, stopped))

    earlier = _earlier_versions(old, new, history)
    broken: dict[str, list[tuple[Contract, DirectedGap]]] = {}
    for backward in required:
        for version in earlier:
            direction, gaps = _prove(version, new, backward, strict)
            for gap in _unsettled_gaps(gaps, version, [*earlier, old], backward, strict):
                if not any(it.required and _is_same_gap(it.gap, gap) for it in directed_gaps):
                    broken.setdefault(gap.field, []).append((version, DirectedGap(gap, backward, required=True)))
            directions[backward] = max(directions[backward], direction, key=lambda it: _WORST_LAST.index(it.status))
    findings += (classifier.finding(_history_change(field, at), [it for _, it in at]) for field, at in broken.items())
    findings += map(classifier.finding, (*_version_changes(old, new), *upstream_changes(new, others or {})))

    if source := upgraded_version(new, [old, *history]):
        findings = [with_upgrade_advice(finding, new) for finding in findings]
        findings += (replace(classifier.finding(it), evidence=shown) for it, shown in upgrade_changes(source, new))

    findings, notes = acknowledge(findings, old, new)
    if new.upgrade and new.upgrade.earlier and source is None and new.number > old.number:
        notes.append(f"The upgrade is from version {new.upgrade.earlier}, which was not compared, so it was not run.")
    notes += filter(None, [rename_note(changes, old, new)])
    if mode.endswith("_transitive") and not earlier and not old.bare and old.number.major > 1:
        notes.append(f"The mode is {mode}, but no version before {old.version} was compared.")
    if any(finding.change is ChangeId.NAMESPACE_CHANGED for finding in findings):
        notes.append("Warning: a new namespace leaves the bytes alone, but renames generated classes and subjects.")
    if assumed := sorted({field for backward in required for field in directions[backward].assumed_absent}):
        notes.append(_assumption_note(assumed))
    return Report(
        backward=directions[True], forward=directions[False], findings=ranked(findings), mode=mode, notes=tuple(notes)
    )


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Sorts findings with the worst first."""

    def rank(finding: Finding) -> tuple[bool, int, int]:
        return not finding.blocks, -list(Status).index(finding.status), -list(FindingSeverity).index(finding.severity)

    return tuple(sorted(findings, key=rank))


def _assumption_note(absent: Sequence[str]) -> str:
    # A path that ends in * stands for any undeclared field, so it has no name to list.
    named = format_list(field for field in absent if field.rpartition(".")[2] != "*")
    return f"This assumes that producers send only declared fields{named and f', so none sends {named} yet'}."


def _describe(old: Contract, new: Contract) -> Iterator[Change]:
    """Lists the changes to fields, schemas, rules, quality checks and the contract's own settings."""
    on_the_wire = {(it.id, it.field): it for it in wire_changes(old, new)}
    for change in field_changes(with_new_names(old, new), new.shape):
        # If the shapes and the schemas show the same change, the shapes' copy is kept, because it has a line number.
        # The schemas confirm that it is real.
        yield replace(change, uncertain=False) if on_the_wire.pop((change.id, change.field), None) else change
    yield from on_the_wire.values()
    yield from rule_changes(old, new)
    yield from schema_rule_changes(old, new)
    yield from quality_changes(old, new)
    yield from contract_changes(old, new)


def _prove(earlier: Contract, later: Contract, backward: bool, strict: bool) -> tuple[Direction, list[Gap]]:
    writer, reader = (earlier, later) if backward else (later, earlier)
    direction = prove(writer, reader, strict=strict)
    return direction, located_gaps(direction, writer.shape, reader.shape)


def _is_same_gap(gap: Gap, other: Gap) -> bool:
    return (gap.field, gap.rule, gap.status) == (other.field, other.rule, other.status)


def _earlier_versions(old: Contract, new: Contract, history: Iterable[Contract]) -> list[Contract]:
    """Returns the versions that a transitive mode adds, oldest first, without those that `min_version` retires."""
    if not old.compatibility.endswith("_transitive"):
        return []
    oldest = new.min_version
    earlier = (it for it in history if it.bare or (it.number <= old.number and not (oldest and it.number < oldest)))
    return sorted((it for it in earlier if it not in (old, new)), key=lambda it: it.number)


def _unsettled_gaps(
    gaps: Sequence[Gap], version: Contract, versions: Sequence[Contract], backward: bool, strict: bool
) -> Iterator[Gap]:
    """Drops the gaps that an earlier revision caused and settled, by an acknowledgement or a deprecation.

    Otherwise one accepted break would fail every later revision. `versions` ends with the old version.
    """
    old = versions[-1]
    settled = {entry.field for it in versions if it.number > version.number for entry in it.acknowledge}
    retired = {
        field
        for it in versions
        for field, path in it.shape.paths.items()
        if field not in old.shape.paths and (shape := it.shape.at(path)) and shape.deprecated
    }
    inherited: Sequence[Gap] | None = None
    for gap in gaps:
        if gap.rule in settled or any(is_within(gap.field, field) for field in settled | retired):
            inherited = _prove(version, old, backward, strict)[1] if inherited is None else inherited
            if any(_is_same_gap(gap, it) for it in inherited):
                continue
        yield gap


def _history_change(field: str, directed_gaps: Sequence[tuple[Contract, DirectedGap]]) -> Change:
    versions = dict.fromkeys(version.name if version.bare else version.version for version, _ in directed_gaps)
    proved = any(directed.status is Status.BREAKING for _, directed in directed_gaps)
    subject = f"Field '{field}'" if field else "The event"
    summary = f"{subject} {'is not' if proved else 'may not be'} compatible with version {format_list(versions)}."
    return Change(ChangeId.HISTORY_BROKEN, field, summary)


def _version_changes(old: Contract, new: Contract) -> Iterator[Change]:
    # Two schema files may be compared in any order, unless they are the same version of one contract.
    is_same = old.has_version and new.has_version and (old.name, old.number) == (new.name, new.number)
    # A subject numbers its own versions, whatever a file of the same name says.
    if (old.bare or new.bare) and (not is_same or old.is_subject or new.is_subject):
        return
    if new.number < old.number:
        yield Change(ChangeId.VERSION_LOWERED, "", f"The version went down from {old.version} to {new.version}.")
    elif new.number == old.number and is_edited(old, new):
        yield Change(ChangeId.VERSION_EDITED, "", f"Version {old.version} already exists, and was edited.")
