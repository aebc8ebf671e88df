"""What a comparison of two versions gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from validator.compatibility.diff.change import ChangeId
from validator.contract.model import Compatibility
from validator.errors import Place


class DirectionStatus(StrEnum):
    COMPATIBLE = "compatible"
    INCOMPATIBLE = "incompatible"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Gap:
    """One field at which the reader is not proved to accept all that the writer does."""

    # Dotted, or "" for the whole event.
    field: str
    status: DirectionStatus
    reason: str
    # JSON of an event that the writer accepts and the reader rejects. A fault of wire resolution may have none.
    counterexample: bytes | None = None
    # The name of the reader's rule, where a rule is what breaks.
    rule: str | None = None


@dataclass(frozen=True)
class Direction:
    status: DirectionStatus
    counterexample: bytes | None = None
    gaps: tuple[Gap, ...] = ()
    # Fields that only the reader declares, and that the proof assumed producers do not send yet.
    assumed_absent: tuple[str, ...] = ()
    # The search ended early, so a field that has no gap is not proved either.
    stopped: bool = False


class Status(StrEnum):
    """Mildest first."""

    COMPATIBLE = "compatible"
    REVIEW = "review"
    BREAKING = "breaking"


class FindingSeverity(StrEnum):
    """Mildest first."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


def worst_status(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=list(Status).index, default=Status.COMPATIBLE)


@dataclass(frozen=True)
class Evidence:
    """Why a direction that the mode demands does not hold, or could not be decided."""

    reason: str
    counterexample: bytes | None = None


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A judged change. `change`, `field`, `status`, `severity`, `acknowledged` and `message` are public."""

    change: ChangeId
    # Dotted, or "" for the whole contract.
    field: str
    status: Status
    severity: FindingSeverity
    acknowledged: bool = False

    summary: str
    advice: str = ""
    # The rule, check or consumer that changed, where it is one of those.
    name: str = ""
    evidence: tuple[Evidence, ...] = ()
    # The fields whose readers have reason to care; "" stands for the whole event.
    reaches: tuple[str, ...] = ()
    # The consumers that read one of those.
    readers: tuple[str, ...] = ()
    # The `acknowledge` entry that would sign it off, as YAML, while it lacks one that does.
    entry: str | None = None
    # What an acknowledgement still lacks besides that entry, such as a major version.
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
    """`status`, `backward`, `forward` and `findings` are public."""

    backward: Direction
    forward: Direction
    # The worst first.
    findings: tuple[Finding, ...]
    # The old version's.
    mode: Compatibility
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> Status:
        return status_of(self.findings)


def status_of(findings: Iterable[Finding]) -> Status:
    return worst_status(finding.status for finding in findings if not finding.acknowledged)


def severity_of(findings: Iterable[Finding]) -> FindingSeverity | None:
    return max((finding.severity for finding in findings), key=list(FindingSeverity).index, default=None)
