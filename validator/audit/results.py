"""What an audit found. Nothing in it is a value from the data."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from validator.contract.model import Contract
from validator.contract.quality import QualityCheck
from validator.contract.timestamps import Instant
from validator.errors import counted
from validator.verdict import Severity


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_RUN = "not_run"

    @property
    def label(self) -> str:
        return self.replace("_", " ")


@dataclass(frozen=True)
class CheckOutcome:
    check: QualityCheck
    status: Status
    message: str
    observed: float | bool | dict[str, float | None] | None = None
    # The records in the check's window that it could not read.
    left_out: int = 0

    @property
    def blocks(self) -> bool:
        return self.status is not Status.PASSED and self.check.severity is Severity.ERROR

    @property
    def alerts(self) -> bool:
        return self.status is not Status.PASSED and self.check.severity is not Severity.INFO


@dataclass(frozen=True)
class Notification:
    channel: str
    # The target as the contract names it, which is never a secret.
    target: str
    # Why it was not delivered.
    failure: str | None = None
    # True if the settings caused the failure, and not the receiving service.
    misconfigured: bool = False

    @property
    def message(self) -> str:
        target = f"{self.channel} {self.target}"
        return f"could not tell {target}: {self.failure}." if self.failure else f"Told {target}."


@dataclass(frozen=True)
class AuditResult:
    contract: Contract
    source: str
    now: datetime
    outcomes: tuple[CheckOutcome, ...]
    records: int = 0
    invalid: int = 0
    # The records that could not be decoded, or in which a field that a check needs could not be read.
    left_out: int = 0
    notes: tuple[str, ...] = ()
    notifications: tuple[Notification, ...] = ()

    @property
    def passed(self) -> bool:
        return not any(outcome.blocks for outcome in self.outcomes)

    @property
    def title(self) -> str:
        return f"{self.contract.name} {self.contract.version}" if self.contract.has_version else self.contract.name

    @property
    def totals(self) -> str:
        counts = Counter(outcome.status for outcome in self.outcomes)
        return ", ".join(f"{counts[status]} {status.label}" for status in Status if counts[status])

    @property
    def record_counts(self) -> str:
        invalid = f", {self.invalid:,} of them invalid" if self.invalid else ""
        left_out = f", {self.left_out:,} left out" if self.invalid or self.left_out else ""
        return f"{counted(self.records, 'record')}{invalid}{left_out}"

    def as_data(self) -> dict[str, object]:
        """Returns the JSON report, which is also what a webhook receives."""
        return {
            "status": Status.PASSED if self.passed else Status.FAILED,
            "contract": self.contract.name,
            "version": self.contract.version,
            "owner": self.contract.owner and self.contract.owner.team,
            "source": self.source,
            "now": str(Instant.of(self.now)),
            "records": self.records,
            "invalid": self.invalid,
            "left_out": self.left_out,
            "checks": [
                {
                    "name": it.check.name,
                    "type": it.check.type,
                    "severity": it.check.severity,
                    "status": it.status,
                    "observed": it.observed,
                    "left_out": it.left_out,
                    "message": it.message,
                }
                for it in self.outcomes
            ],
            "notes": self.notes,
            "unenforced": self.contract.unenforced,
        }
