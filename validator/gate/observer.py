"""What the gate reports about one stream. The log, the metrics and the health checks are its observers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Protocol

from validator.contract.model import Contract
from validator.quality.measures import CheckId, Readings
from validator.verdict import Code, Severity

# The version label of a record to which no version applies.
UNKNOWN_VERSION = "unknown"
# The contract label of a record that is of none of the stream's types.
UNKNOWN_CONTRACT = "unknown"


class Outcome(StrEnum):
    VALID = "valid"
    QUARANTINED = "quarantined"
    # The record failed, but was forwarded because the stream is in observe mode.
    OBSERVED = "observed"
    TOMBSTONE = "tombstone"
    # The record passed, but waits in the quarantine behind an earlier record of its key.
    HELD = "held"


class ShadowOutcome(StrEnum):
    VALID = "valid"
    QUARANTINED = "quarantined"
    NEWLY_QUARANTINED = "newly_quarantined"
    NEWLY_ACCEPTED = "newly_accepted"
    # The shadow's schema registry was out of reach. The value is a released metric label.
    UNCHECKED = "unjudged"


class State(StrEnum):
    """A stream is ready while it is RUNNING or PAUSED, even if the group gave it no partition."""

    # The gate is checking its topics and joining the group.
    STARTING = "starting"
    RUNNING = "running"
    # A partition waits for a contract version, a schema registry, a table or the breaker, or the whole stream waits for
    # a topic, a permission or the group that had it before.
    PAUSED = "paused"
    # The brokers are out of reach or the session was lost. The gate keeps trying.
    RECOVERING = "recovering"
    STOPPED = "stopped"
    FAILED = "failed"


class RecordLabels(NamedTuple):
    contract: str
    version: str
    outcome: Outcome


class ShadowLabels(NamedTuple):
    contract: str
    version: str
    outcome: ShadowOutcome


class Cause(NamedTuple):
    """The metric labels of a violation. None of them comes from a payload."""

    contract: str
    version: str
    code: Code
    # The dotted path of the nearest declared field; "" for the whole event.
    field: str
    # "" unless a rule or check was broken.
    rule: str
    severity: Severity


@dataclass(frozen=True, slots=True)
class BatchReport:
    """One committed batch."""

    records: Mapping[RecordLabels, int]
    violations: Mapping[Cause, int]
    # The size of the records' values.
    value_bytes: int
    # Quarantined records that lost their key, value or headers on the way.
    omitted: int
    # From the start of routing to the end of the commit, and the part of that spent waiting for the commit.
    batch_seconds: float
    commit_seconds: float
    # The newest Kafka timestamp among the last record of each partition; None if none of them has one.
    last_record_ms: int | None
    readings: Readings = field(default_factory=Readings)
    shadow_records: Mapping[ShadowLabels, int] = field(default_factory=dict)
    shadow_violations: Mapping[Cause, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Condition:
    """The status of a stream between batches. Each text is a sentence with no payload in it, or empty."""

    reload_failure: str = ""
    breaker_open: bool = False
    # Why each referential check does not run.
    not_run: Mapping[CheckId, str] = field(default_factory=dict)
    # How many keys the uniqueness checks hold.
    keys: int = 0
    # Under `ordering: key`, how many records are held, and when the oldest of them was quarantined.
    held: int = 0
    oldest_held_ms: int | None = None


class Observer(Protocol):
    """Receives the reports of one stream, on one thread at a time. `run` adds the observer that writes the log."""

    def contracts_in_force(self, contracts: Sequence[Contract], shadow: Contract | None = None) -> None:
        """Reports the active versions, before the first batch and again whenever they change."""

    def condition_changed(self, condition: Condition) -> None: ...

    def state_changed(self, state: State, reason: str) -> None:
        """`reason` is a sentence with no payload in it, or empty."""

    def heartbeat(self) -> None:
        """Reports that the loop is alive. It is also called when the stream is idle, paused or recovering.

        While a commit's outcome is unknown, calls can be a few times the stream's `transaction_timeout` apart.
        """

    def committed(self, report: BatchReport) -> None: ...

    def aborted(self) -> None:
        """Reports that a batch was aborted, and will be tried again."""

    def lag_measured(self, lag: Mapping[int, int]) -> None:
        """Reports the lag of each partition that this process owns. It no longer owns one that is left out."""
