"""Signs findings off with the new version's `acknowledge` entries. One entry signs off one finding.

A new version usually starts as a copy of the old one. Entries that came with the copy approved an earlier change, so
they sign off nothing here.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from validator.compatibility.report import Finding
from validator.compatibility.rulebook import RULEBOOK, ChangeId, FindingSeverity, Status, Trait
from validator.contract.model import Acknowledgement, Contract
from validator.errors import suggest

# The placeholders for a reason and a name in a printed entry. An entry that keeps them signs nothing off.
_WHY, _WHO = "WHY", "WHO"
# `--base` and `--traffic` find these after the two versions have been compared, and apply their entries then.
_FOUND_LATER = (ChangeId.BASE_UNREADABLE, ChangeId.NO_VERSION_IN_EFFECT, ChangeId.UPGRADE_FAILS)


def acknowledge(findings: Sequence[Finding], old: Contract, new: Contract) -> tuple[list[Finding], list[str]]:
    """Applies the entries to the findings, and returns those with a note for each entry that was not used.

    A finding that is not signed off says what that would take.
    """
    if new.bare:
        return list(findings), []
    earlier = set(map(_identity, old.acknowledge))
    copied = [entry for entry in new.acknowledge if _identity(entry) in earlier]
    unused: dict[tuple[str, str], list[Acknowledgement]] = {}
    for entry in new.acknowledge:
        if _identity(entry) not in earlier:
            unused.setdefault((entry.change, entry.field), []).append(entry)
    signable = [at for at, it in enumerate(findings) if it.blocks and Trait.FINAL not in RULEBOOK[it.change].traits]
    entries: dict[int, Acknowledgement] = {}
    # Entries are first matched by the name of a rule, check or consumer, and only then by field.
    for by_name in (True, False):
        for index in (index for index in signable if index not in entries):
            finding = findings[index]
            wanted = (finding.change, finding.name if by_name and finding.name else finding.field)
            if unused.get(wanted):
                entries[index] = unused[wanted].pop(0)
    signed = list(findings)
    for index in signable:
        signed[index] = _signed(findings[index], entries.get(index), old, new)
    # An edited version's entries belong to the revision that added the version, so they get no notes.
    if new.number == old.number:
        return signed, []
    return signed, list(_notes(copied, chain(*unused.values()), old))


def _identity(entry: Acknowledgement) -> tuple[str, str, tuple[str, ...]]:
    """Returns what makes an entry new: other words in its reason. Another approver or punctuation is not enough."""
    return entry.change, entry.field, tuple(re.findall(r"\w+", entry.reason.casefold()))


def _signed(finding: Finding, entry: Acknowledgement | None, old: Contract, new: Contract) -> Finding:
    needs_approval = finding.severity is FindingSeverity.HIGH
    needs_major = finding.status is Status.BREAKING and not old.bare and new.number.major <= old.number.major
    lacks = []
    if entry and entry.reason == _WHY:
        lacks.append("a reason")
    if entry and needs_approval and entry.approved_by in (None, _WHO):
        lacks.append("a name under 'approved_by'")
    printed = _entry(finding, needs_approval) if lacks or entry is None else None
    if needs_major:
        lacks.append(f"a new major version, {old.number.major + 1}")
    obstacle = f"Signing it off {'still ' if entry else ''}takes {' and '.join(lacks)}." if lacks else ""
    return replace(finding, acknowledged=bool(entry) and not lacks, entry=printed, obstacle=obstacle)


def _entry(finding: Finding, needs_approval: bool) -> str:
    subject = finding.name or finding.field
    field = f", field: {_as_yaml(subject)}" if subject else ""
    return f"{{change: {finding.change}{field}, reason: {_WHY}{f', approved_by: {_WHO}' if needs_approval else ''}}}"


def _as_yaml(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]*", text) and text.lower() not in ("null", "true", "false"):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _notes(copied: list[Acknowledgement], unused: Iterable[Acknowledgement], old: Contract) -> Iterator[str]:
    def named(entry: Acknowledgement) -> str:
        return f"The acknowledge entry for {entry.change}" + (f" of '{entry.field}'" if entry.field else "")

    for entry in copied:
        hint = "Remove it, or give it a reason for this change."
        yield f"{named(entry)} is carried over from version {old.version}, so it signs off nothing. {hint}"
    for entry in (entry for entry in unused if entry.change not in _FOUND_LATER):
        hint = "Remove it." if entry.change in set(ChangeId) else suggest(entry.change, ChangeId)
        yield f"{named(entry)} signs off nothing. {hint}"
