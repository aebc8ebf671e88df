"""What `validator check` found."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from validator.check.impact import Impact
from validator.compatibility.compare import ranked
from validator.compatibility.report import Evidence, Finding, Report, severity_of, status_of, worst_status
from validator.compatibility.rulebook import FindingSeverity, Status
from validator.contract.model import Contract
from validator.contract.shape import dotted
from validator.lineage.project import Tool
from validator.verdict import CLEAN, Code, Severity, Verdict

# Producers choose their own names, so those past this number are counted together.
_MAX_PRODUCERS = 50
_OTHER_PRODUCERS = "(others)"


class Cause(NamedTuple):
    code: Code
    # This is the nearest declared field, because any other name would come from the payload.
    field: str
    rule: str | None


@dataclass
class ChangedVerdicts:
    """Counts the records that one version accepts and the other rejects. A record can have several causes."""

    records: int = 0
    causes: Counter[Cause] = field(default_factory=Counter)
    producers: Counter[str] = field(default_factory=Counter)

    def count(self, rejection: Verdict, by: Contract, producer: str | None) -> None:
        self.records += 1
        errors = (it for it in rejection.violations if it.severity is Severity.ERROR)
        causes = (Cause(it.code, dotted(by.shape.nearest_declared(it.path)), it.rule) for it in errors)
        self.causes.update(list(dict.fromkeys(causes)))
        if producer is not None:
            has_room = producer in self.producers or len(self.producers) < _MAX_PRODUCERS
            self.producers[producer if has_room else _OTHER_PRODUCERS] += 1


@dataclass
class Traffic:
    """What an old and a new version make of the same real records."""

    source: str
    old: Contract
    new: Contract
    total: int = 0
    # If both versions reject most records, the sample is probably from another topic.
    rejected_by_both: int = 0
    quarantined: ChangedVerdicts = field(default_factory=ChangedVerdicts)
    accepted: ChangedVerdicts = field(default_factory=ChangedVerdicts)
    # For each field at which the new version's upgrade fails: a masked record for each reason.
    failed_upgrades: dict[str, dict[str, Evidence]] = field(default_factory=dict)

    def count(self, before: Verdict, after: Verdict, producer: str | None = None) -> None:
        self.total += 1
        if before is after is CLEAN:
            return
        if before.valid and not after.valid:
            self.quarantined.count(after, self.new, producer)
        elif after.valid and not before.valid:
            self.accepted.count(before, self.old, producer)
        elif not after.valid:
            self.rejected_by_both += 1


@dataclass(frozen=True)
class Revision:
    """One change in a contract's history, from an old version to a new one.

    A first version has no `old`, and a removed version has no `new`. Neither has a `report`.
    """

    old: Contract | None
    new: Contract | None
    findings: tuple[Finding, ...]
    report: Report | None = None
    impact: Impact = field(default_factory=Impact)
    traffic: Traffic | None = None
    notes: tuple[str, ...] = ()
    # This is set for a dbt model or a Bruin asset. Those have no versions, and are compared with their former selves.
    tool: Tool | None = None

    @property
    def contract(self) -> Contract:
        contract = self.new or self.old
        assert contract is not None
        return contract

    @property
    def status(self) -> Status:
        return status_of(self.findings)

    @property
    def severity(self) -> FindingSeverity | None:
        return severity_of(self.findings)

    def with_findings(self, findings: Iterable[Finding]) -> "Revision":
        return replace(self, findings=ranked((*self.findings, *findings)))


@dataclass(frozen=True)
class CheckResult:
    revisions: tuple[Revision, ...]
    # What was compared, such as "2.yaml against 1.yaml".
    scope: str
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> Status:
        return worst_status(revision.status for revision in self.revisions)
