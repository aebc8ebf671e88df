"""Pairs a contract's old versions with its new ones, and checks each pair."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from validator.check.impact import impact_of
from validator.check.results import Revision
from validator.compatibility.classifier import ChangeClassifier
from validator.compatibility.compare import compare, is_edited
from validator.compatibility.diff.change import Change
from validator.compatibility.report import Finding, Report
from validator.compatibility.rulebook import ChangeId
from validator.compatibility.upstream import upstream_changes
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
        return Revision(
            old, new, report.findings, report, impact, notes=(*report.notes, *self._missing_upstream_notes(new))
        )

    def check_versions(self, before: Versions, after: Versions) -> Iterator[Revision]:
        """Yields a revision for each added, edited or removed version of one contract, oldest first."""
        if not after:
            yield self._removed(before[max(before)], ChangeId.CONTRACT_REMOVED, "The contract was deleted.")
            return
        versions = dict(sorted({**before, **after}.items()))
        for number, version in versions.items():
            earlier = [it for it in versions.values() if it.number < number]
            if number not in after:
                if version.has_version:
                    yield self._removed(version, ChangeId.VERSION_REMOVED, f"Version {version.version} was removed.")
            elif number in before:
                if is_edited(before[number], version):
                    yield self.check_pair(before[number], version)
            else:
                yield self._new_version(version, earlier, before)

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
