"""What the gate tells the outside about one stream."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Protocol

from validator.contract.model import Contract
from validator.quality.measures import CheckId, Readings
from validator.verdict import Code, Severity

# In place of a version's three parts, when no version judged the record.
UNKNOWN_VERSION = "unknown"
# In place of a contract's name, when the record is of none of the stream's types.
UNKNOWN_CONTRACT = "unknown"


class Outcome(StrEnum):
    VALID = "valid"
    QUARANTINED = "quarantined"
    # Failed, but forwarded because the stream only observes.
    OBSERVED = "observed"
    TOMBSTONE = "tombstone"


class ShadowOutcome(StrEnum):
    VALID = "valid"
    QUARANTINED = "quarantined"
    NEWLY_QUARANTINED = "newly_quarantined"
    NEWLY_ACCEPTED = "newly_accepted"
    # Its schema registry was out of reach.
    UNCHECKED = "unjudged"


class State(StrEnum):
    """A stream is ready while it is RUNNING or PAUSED, even if the group gave it no partition."""

    # Checking topics and joining the group.
    STARTING = "starting"
    RUNNING = "running"
    # In the group, but some partition waits: for a contract version, a schema registry, a table or the breaker.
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
    """A kind of violation. No part of it comes from a payload."""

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
    # From the start of judging to the end of the commit, and the part of that spent waiting for the commit.
    batch_seconds: float
    commit_seconds: float
    # The newest Kafka timestamp among the last record of each partition; None if none of them has one.
    last_record_ms: int | None
    readings: Readings = field(default_factory=Readings)
    shadow_records: Mapping[ShadowLabels, int] = field(default_factory=dict)
    shadow_violations: Mapping[Cause, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Condition:
    """What holds for a stream from batch to batch. Each text is a sentence with no payload in it, or empty."""

    reload_failure: str = ""
    breaker_open: bool = False
    # Why each referential check does not run.
    not_run: Mapping[CheckId, str] = field(default_factory=dict)
    keys: int = 0


class Observer(Protocol):
    """Hears of one stream, from that stream's thread. The use case writes the log lines, so an observer need not."""

    def contracts_in_force(self, contracts: Sequence[Contract], shadow: Contract | None = None) -> None:
        """The versions that may judge a record: told before the first batch, and again whenever they change."""

    def condition_changed(self, condition: Condition) -> None: ...

    def state_changed(self, state: State, reason: str) -> None:
        """`reason` is a sentence with no payload in it, or empty."""

    def heartbeat(self) -> None:
        """The loop came round, as it also does when idle, paused or recovering.

        One turn can last a few times the stream's `transaction_timeout` while a commit is in doubt.
        """

    def committed(self, report: BatchReport) -> None: ...

    def aborted(self) -> None:
        """A batch was given up, and will be read again."""

    def lag_measured(self, lag: Mapping[int, int]) -> None:
        """Offsets still to go in each partition that this process owns. A partition left out is no longer its own."""
