"""What the index answers with. Times are epoch milliseconds."""

from dataclasses import dataclass

from validator.contract.model import Contract, Owner
from validator.quarantine import Cause, ShownRecord
from validator.settings.model import StreamSettings
from validator.verdict import Code


def is_held(cause: Cause) -> bool:
    """Whether the cause's records only wait behind another record, and have no fault of their own."""
    return cause.code is Code.HELD


@dataclass(frozen=True)
class IndexStatus:
    indexing: bool
    # How many offsets of the quarantine topics have been read, and how many there are.
    done: int
    total: int
    # Why Kafka cannot be read. It is empty while it can.
    kafka_error: str
    # When the index last heard from Kafka.
    updated_ms: int | None


@dataclass(frozen=True, kw_only=True)
class StreamRow:
    name: str
    settings: StreamSettings
    # The version in force of each of the stream's contracts.
    contracts: tuple[Contract, ...]
    # The newest version of each. It names the owner, even if the stream is pinned to an older one.
    newest: tuple[Contract, ...]
    # Whether a contract that the stream needs does not exist, or no longer does.
    lacks_contract: bool
    open: int
    # Those of the open records that only wait behind another record.
    held: int
    replayed: int
    discarded: int
    # The open records that the topic has lost. It is None until that is known.
    expired: int | None
    # When the oldest open record entered the quarantine.
    oldest_ms: int | None
    # The quarantined records of each of the last 24 hours, whether or not they are still open.
    trend: list[int]
    # The offsets of the source that the gate has yet to read. It is None if the gate has stored no position.
    lag: int | None
    indexing: bool
    # Why the counts are missing or cannot be trusted.
    problem: str

    @property
    def owners(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(it.owner.team for it in self.newest if it.owner))

    @property
    def is_owned(self) -> bool:
        """Whether each of the stream's contracts exists and names an owner."""
        return not self.lacks_contract and all(it.owner for it in self.newest)


@dataclass(frozen=True, kw_only=True)
class CauseRow:
    id: str
    cause: Cause
    message: str
    count: int
    first_ms: int
    last_ms: int
    # The counts in equal steps of a period that is the same for all causes of one answer.
    trend: list[int]
    producers: list[tuple[str | None, int]]
    owner: Owner | None
    consumers: tuple[str, ...]

    @property
    def is_held(self) -> bool:
        return is_held(self.cause)


@dataclass(frozen=True)
class Activity:
    """Counts of records in equal steps of their time in the source topic."""

    start_ms: int
    step_ms: int
    quarantined: list[int]
    open: list[int]
    # All records of the source topic. A step is None if retention has removed some of it, or Kafka cannot say.
    traffic: list[int | None]


@dataclass(frozen=True)
class RecordPage:
    records: list[ShownRecord]
    # How many records match. It is None if that would take reading them all.
    total: int | None
    # Where the next page begins.
    next: str | None
