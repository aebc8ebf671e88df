"""What `validator check` found."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from validator.check.impact import Impact
from validator.compatibility.compare import ranked
from validator.compatibility.report import (
    Finding,
    FindingSeverity,
    Report,
    Status,
    severity_of,
    status_of,
    worst_status,
)
from validator.contract.model import Contract
from validator.contract.shape import dotted
from validator.verdict import CLEAN, Code, Severity, Verdict

OTHER_PRODUCERS = "(others)"
_MOST_PRODUCERS = 50


class Cause(NamedTuple):
    code: Code
    # The nearest declared field: any other name is payload.
    field: str
    rule: str | None


@dataclass
class Shift:
    """The records whose outcome changes in one direction. One can have several causes."""

    records: int = 0
    causes: Counter[Cause] = field(default_factory=Counter)
    producers: Counter[str] = field(default_factory=Counter)

    def count(self, rejection: Verdict, by: Contract, producer: str | None) -> None:
        self.records += 1
        errors = (it for it in rejection.violations if it.severity is Severity.ERROR)
        causes = (Cause(it.code, dotted(by.shape.nearest_declared(it.path)), it.rule) for it in errors)
        self.causes.update(list(dict.fromkeys(causes)))
        if producer is not None:
            has_room = producer in self.producers or len(self.producers) < _MOST_PRODUCERS
            self.producers[producer if has_room else OTHER_PRODUCERS] += 1


@dataclass
class Traffic:
    source: str
    old: Contract
    new: Contract
    total: int = 0
    # Records that both versions reject. If that is most of them, the sample is of something else.
    always_rejected: int = 0
    quarantined: Shift = field(default_factory=Shift)
    accepted: Shift = field(default_factory=Shift)

    def count(self, before: Verdict, after: Verdict, producer: str | None = None) -> None:
        self.total += 1
        if before is after is CLEAN:
            return
        if before.valid and not after.valid:
            self.quarantined.count(after, self.new, producer)
        elif after.valid and not before.valid:
            self.accepted.count(before, self.old, producer)
        elif not after.valid:
            self.always_rejected += 1


@dataclass(frozen=True)
class Revision:
    """One step in a contract's life. A first version has no `old`, a removed one no `new`, and neither a `report`."""

    old: Contract | None
    new: Contract | None
    findings: tuple[Finding, ...]
    report: Report | None = None
    impact: Impact = field(default_factory=Impact)
    traffic: Traffic | None = None
    notes: tuple[str, ...] = ()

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

    def adding(self, findings: Iterable[Finding]) -> "Revision":
        return replace(self, findings=ranked((*self.findings, *findings)))


@dataclass(frozen=True)
class CheckResult:
    revisions: tuple[Revision, ...]
    # What was compared, in words.
    scope: str
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> Status:
        return worst_status(revision.status for revision in self.revisions)
