"""Pairs a contract's old versions with its new ones, and checks each pair."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from validator.check.broken_base import BrokenFile, signed
from validator.check.consumer_files import broken_paths
from validator.check.impact import impact_of
from validator.check.results import Revision
from validator.check.schema_edits import with_edited_files
from validator.compatibility.acknowledgements import acknowledge
from validator.compatibility.classifier import ChangeClassifier
from validator.compatibility.compare import compare
from validator.compatibility.diff.change import Change
from validator.compatibility.edits import is_edited
from validator.compatibility.report import Finding, Report
from validator.compatibility.rulebook import ChangeId
from validator.compatibility.upstream import upstream_changes
from validator.contract.history import History, NoVersion
from validator.contract.model import Contract
from validator.contract.version import Version
from validator.lineage.consumers import ConsumerScanner, derived_assets
from validator.loaders.sources import Sources

Versions = Mapping[Version, Contract]


@dataclass(frozen=True)
class RevisionChecker:
    """Runs the compatibility check with what is known about consumers and related contracts."""

    strict: bool
    now: datetime
    # How many levels of dbt models to follow. None follows all of them.
    depth: int | None = None
    # The newest version of each known contract, for finding those upstream and downstream.
    others: Mapping[str, Contract] = field(default_factory=dict)
    # The files at the base commit. An old version's SQL is read from here if it exists.
    earlier: Sources | None = None
    # The files that do not load at the base commit.
    broken: Sequence[BrokenFile] = ()
    # The fields that each consumer read when a version was registered. A registry does not keep SQL files.
    stored_reads: Mapping[tuple[str, Version], Mapping[str, Sequence[str]]] = field(default_factory=dict)

    def compare(self, old: Contract, new: Contract, history: Iterable[Contract] = ()) -> Report:
        """Checks the compatibility of two versions. `history` holds earlier ones, for a transitive mode."""
        return self._compare(old, new, history, self._scanner(old, new))

    def check_pair(self, old: Contract, new: Contract, history: Iterable[Contract] = ()) -> Revision:
        """Does what `compare` does, and also lists the affected consumers."""
        scanner = self._scanner(old, new)
        report = self._compare(old, new, history, scanner)
        impact = impact_of(report.findings, old, new, scanner, self.depth)
        findings = tuple(
            with_edited_files(it, old, new, self.earlier) if it.change is ChangeId.VERSION_EDITED else it
            for it in report.findings
        )
        return Revision(old, new, findings, report, impact, notes=(*report.notes, *self._missing_upstream_notes(new)))

    def check_versions(self, before: Versions, after: Versions) -> Iterator[Revision]:
        """Yields a revision for each added, edited or removed version of one contract, oldest first."""
        if not after:
            yield self._removed(before[max(before)], ChangeId.CONTRACT_REMOVED, "The contract was deleted.")
            return
        versions = dict(sorted({**before, **after}.items()))
        newest, path_changes = after[max(after)], list(self.broken_paths(before, after))
        successor = _successor_in_place(before, after)
        for number, version in versions.items():
            earlier = [it for it in versions.values() if it.number < number]
            if number not in after:
                if version.has_version and not (successor and number == max(before)):
                    yield self._version_removed(version, newest)
                continue
            if version is successor:
                revision = self._bumped_in_place(before[max(before)], version, earlier, after)
            elif number not in before:
                revision = self._new_version(version, earlier, before)
            elif is_edited(before[number], version) or (version is newest and path_changes):
                revision = self.check_pair(before[number], version)
            else:
                continue
            if number not in before:
                revision = self._with_broken_base(revision)
            yield revision.with_findings(self.finding(version, it) for it in path_changes if version is newest)

    def broken_paths(self, before: Versions, after: Versions) -> Iterator[Change]:
        """Yields the consumers' paths that a branch broke in the newest version. Older ones may outlive their files."""
        if before and after and self.earlier:
            yield from broken_paths(before[max(before)], after[max(after)], self.earlier)

    def finding(self, contract: Contract, change: Change) -> Finding:
        """Classifies a change to a version as a whole, such as its removal."""
        return ChangeClassifier(contract, contract, self.now).finding(change)

    def _compare(self, old: Contract, new: Contract, history: Iterable[Contract], scanner: ConsumerScanner) -> Report:
        readers = scanner.scan.readers()
        return compare(old, new, strict=self.strict, history=history, now=self.now, readers=readers, others=self.others)

    def _new_version(self, version: Contract, earlier: Sequence[Contract], before: Versions) -> Revision:
        revision = self.check_pair(earlier[-1], version, earlier[:-1]) if earlier else self._first(version)
        if before and version.number < max(before):
            # The versions above it were never checked against it.
            summary = f"Version {version.version} is new, but below version {before[max(before)].version}."
            change = Change(ChangeId.VERSION_INSERTED, "", summary)
        elif not earlier:
            change = Change(ChangeId.CONTRACT_ADDED, "", "The contract is new.")
        else:
            return revision
        return revision.with_findings([self.finding(version, change)])

    def _bumped_in_place(self, old: Contract, new: Contract, earlier: Sequence[Contract], after: Versions) -> Revision:
        """Compares a file that has a new version number with its former self."""
        # The branch may also have added a version between the two.
        previous = earlier[-1] if new.number > old.number else old
        revision = self.check_pair(previous, new, [it for it in earlier if it is not previous])
        if new.number < old.number or new.bare or old.bare:
            return revision
        note = (
            f"Version {new.version} replaces {old.version} in its file. A gate that reads these files will quarantine "
            f"records that still name {old.version}, as 'unknown_version', and no stream can pin that version. If "
            f"producers name it, keep {old.version} in a file of its own, or use a registry, which keeps every version."
        )
        revision = replace(revision, notes=(*revision.notes, note))
        if History(after.values()).choose(None, None, int(self.now.timestamp() * 1000)) is not NoVersion.NONE_IN_EFFECT:
            return revision
        summary = (
            f"Version {old.version} is gone, and {new.version} takes effect only at {new.effective_from}. "
            "Until then a gate that reads these files quarantines every record that names no version."
        )
        finding = self.finding(new, Change(ChangeId.NO_VERSION_IN_EFFECT, "", summary))
        return revision.with_findings(acknowledge([finding], old, new)[0])

    def _with_broken_base(self, revision: Revision) -> Revision:
        """Fails a version that only looks new, because its former self or an earlier version does not load."""
        version = revision.contract
        candidates = [it for it in self.broken if it.may_be_version_of(version)]
        if not candidates:
            return revision
        former = max(candidates, key=lambda it: it.is_file_of(version))
        others = tuple(it for it in revision.findings if it.change is not ChangeId.CONTRACT_ADDED)
        finding = signed(self.finding(version, former.change()), version, former)
        return replace(revision, findings=others).with_findings([finding])

    def _version_removed(self, version: Contract, newest: Contract) -> Revision:
        if newest.min_version and version.number < newest.min_version:
            summary = f"Version {version.version} was removed. It is retired, so no record is validated against it."
            return self._removed(version, ChangeId.RETIRED_VERSION_REMOVED, summary)
        return self._removed(version, ChangeId.VERSION_REMOVED, f"Version {version.version} was removed.")

    def _first(self, version: Contract) -> Revision:
        findings = tuple(self.finding(version, fault) for fault in upstream_changes(version, self.others))
        impact = impact_of(findings, None, version, self._scanner(None, version), self.depth)
        return Revision(None, version, findings, impact=impact, notes=tuple(self._missing_upstream_notes(version)))

    def _removed(self, version: Contract, change_id: ChangeId, summary: str) -> Revision:
        findings = (self.finding(version, Change(change_id, "", summary)),)
        impact = impact_of(findings, version, None, self._scanner(version, None), self.depth)
        return Revision(version, None, findings, impact=impact)

    def _scanner(self, old: Contract | None, new: Contract | None) -> ConsumerScanner:
        """Finds what the consumers of either version read."""
        versions = [it for it in (old, new) if it]
        scanner = ConsumerScanner(versions, self.depth)
        if new:
            scanner.add(new, new.consumers)
        scanner.scan.assets += derived_assets(versions[0].name, self.others.values(), scanner)
        scanner.scan.current = tuple(scanner.scan.assets)
        if old:
            stored = self.stored_reads.get((old.name, old.number), {})
            kept = {(it.name, it.sql, it.dbt) for it in (new.consumers if new else ())}
            for consumer in old.consumers:
                if consumer.name not in stored:
                    scanner.add(old, [consumer], self.earlier)
                elif (consumer.name, consumer.sql, consumer.dbt) not in kept or consumer.reads is not None:
                    scanner.add_stored(consumer, stored[consumer.name])
        return scanner

    def _missing_upstream_notes(self, version: Contract) -> Iterator[str]:
        for upstream in version.upstream:
            if upstream.contract not in self.others:
                yield f"Upstream '{upstream.contract}' was not found, so what it offers was not checked."


def _successor_in_place(before: Versions, after: Versions) -> Contract | None:
    """Returns the new version that the file of the newest old version now holds in its place."""
    if not before or max(before) in after:
        return None
    file = os.path.normpath(before[max(before)].place.file)
    added = (it for it in after.values() if it.number not in before)
    return next((it for it in added if os.path.normpath(it.place.file) == file), None)
