"""The result of comparing two versions: a status for each direction, and a finding for each change."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from validator.compatibility.rulebook import ChangeId, FindingSeverity, Status
from validator.contract.model import Compatibility
from validator.errors import Place


class DirectionStatus(StrEnum):
    COMPATIBLE = "compatible"
    INCOMPATIBLE = "incompatible"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Gap:
    """A field for which there is no proof that the reader accepts everything that the writer does."""

    # Dotted, or "" for the whole event.
    field: str
    status: DirectionStatus
    reason: str
    # The JSON of an event that the writer accepts and the reader rejects. Schemas that do not resolve may have none.
    counterexample: bytes | None = None
    # The name of the reader's rule, if the gap is about a rule.
    rule: str | None = None


@dataclass(frozen=True)
class Direction:
    """The answer to one question: does the reader's contract accept every event that the writer's does?"""

    status: DirectionStatus
    counterexample: bytes | None = None
    gaps: tuple[Gap, ...] = ()
    # Fields that only the reader declares, and that the proof assumed producers do not send yet.
    assumed_absent: tuple[str, ...] = ()
    # The search ended early, so even a field without a gap is not proved.
    stopped: bool = False


def worst_status(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=list(Status).index, default=Status.COMPATIBLE)


@dataclass(frozen=True)
class Evidence:
    """Why a direction that the mode requires fails, or could not be decided."""

    reason: str
    counterexample: bytes | None = None


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A classified change. `change`, `field`, `status`, `severity`, `acknowledged` and `message` are public."""

    change: ChangeId
    # Dotted, or "" for the whole contract.
    field: str
    status: Status
    severity: FindingSeverity
    acknowledged: bool = False

    summary: str
    advice: str = ""
    # The name of the rule, check or consumer that changed, if the change is to one of those.
    name: str = ""
    evidence: tuple[Evidence, ...] = ()
    # The fields whose consumers are affected; "" stands for the whole event.
    reaches: tuple[str, ...] = ()
    # The consumers that read one of those fields.
    readers: tuple[str, ...] = ()
    # The YAML of the `acknowledge` entry that would sign this off, if the contract has no complete one.
    entry: str | None = None
    # What else signing off takes, such as a new major version.
    obstacle: str = ""
    place: Place | None = None

    @property
    def message(self) -> str:
        return " ".join(filter(None, (self.summary, self.advice, self.obstacle)))

    @property
    def blocks(self) -> bool:
        return self.status is not Status.COMPATIBLE and not self.acknowledged


@dataclass(frozen=True, kw_only=True)
class Report:
    """The result of `compare`. `status`, `backward`, `forward` and `findings` are public."""

    backward: Direction
    forward: Direction
    # The worst finding comes first.
    findings: tuple[Finding, ...]
    # The mode is that of the old version, so a revision cannot loosen its own check.
    mode: Compatibility
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> Status:
        return status_of(self.findings)


def status_of(findings: Iterable[Finding]) -> Status:
    return worst_status(finding.status for finding in findings if not finding.acknowledged)


def severity_of(findings: Iterable[Finding]) -> FindingSeverity | None:
    return max((finding.severity for finding in findings), key=list(FindingSeverity).index, default=None)
