"""Checkpoint format 1: how far a stream has come in one source partition.

Each commit stores it twice: as the metadata of the group's offset, and in the compacted topic `<valid>.checkpoints`.
The metadata tells which topics an offset belongs to. The topic outlives the offset, which Kafka deletes after a while.
"""

import time
from collections.abc import Mapping

import msgspec
from confluent_kafka import TopicPartition

from validator.errors import Problem, UsageError
from validator.kafka.scan import Extent, Scanner
from validator.records import CHECKPOINTS_SUFFIX, Outgoing

FORMAT = 1

# Other keys in the topic belong to the quarantine commands.
POSITION_PREFIX = b"position:"


class QuarantineCount(msgspec.Struct, frozen=True, kw_only=True):
    """How many records of one range of source offsets were quarantined. A reset of the gate begins a new count."""

    format: int = 1
    quarantine: str
    source: str
    # Empty for the records that were in the quarantine before the gate began to count.
    source_id: str
    partition: int
    first_offset: int
    end_offset: int
    records: int
    # When the count began, in epoch milliseconds.
    since_ms: int

    def covers(self, other: "QuarantineCount") -> bool:
        is_same_topic = other.source_id in (self.source_id, "")
        return is_same_topic and self.first_offset <= other.first_offset and other.end_offset <= self.end_offset


class Checkpoint(msgspec.Struct, frozen=True, kw_only=True):
    checkpoint: int = FORMAT
    group: str
    # A topic that is deleted and created again keeps its name, but gets a new id.
    source: str
    source_id: str
    # Both are empty for a stream that only observes.
    valid: str
    valid_id: str
    partition: int
    # The next offset to read.
    offset: int
    # How many records of this partition went to `quarantine` since the offset `counted_from`, at the time `counted_at`
    # (epoch milliseconds). The count starts again whenever somebody moves the offset or names another topic.
    quarantine: str = ""
    quarantined: int = 0
    counted_from: int
    counted_at: int
    # Present if the group is a pattern's.
    by_pattern: bool | msgspec.UnsetType = msgspec.UNSET
    # Present under `ordering: key`. Since this offset, no record has overtaken an open one of its key.
    ordered_from: int | msgspec.UnsetType = msgspec.UNSET

    def with_ordering(self, keeps_key_order: bool) -> "Checkpoint":
        """Returns the checkpoint for a gate that goes on from here. One that keeps no order erases `ordered_from`."""
        since = self.offset if self.ordered_from is msgspec.UNSET else self.ordered_from
        return msgspec.structs.replace(self, ordered_from=since if keeps_key_order else msgspec.UNSET)

    def advanced(self, offset: int, quarantined: int) -> "Checkpoint":
        return msgspec.structs.replace(self, offset=offset, quarantined=self.quarantined + quarantined)

    def as_offset(self) -> TopicPartition:
        return TopicPartition(self.source, self.partition, self.offset, msgspec.json.encode(self).decode())

    def as_record(self) -> Outgoing:
        key = b"%b%b:%d" % (POSITION_PREFIX, self.source.encode(), self.partition)
        return checkpoint_topic(self.valid), 0, key, msgspec.json.encode(self), 0, None

    def as_count(self) -> Outgoing:
        """Returns the record of its count. Each count has its own key, so it outlives a reset or a new source."""
        count = QuarantineCount(
            quarantine=self.quarantine,
            source=self.source,
            source_id=self.source_id,
            partition=self.partition,
            first_offset=self.counted_from,
            end_offset=self.offset,
            records=self.quarantined,
            since_ms=self.counted_at,
        )
        return count_record(self.valid, count)


class StreamIdentity(msgspec.Struct, frozen=True):
    """The group and the topics that a stream runs with now."""

    group: str
    source: str
    source_id: str
    valid: str
    valid_id: str
    quarantine: str = ""
    by_pattern: bool | msgspec.UnsetType = msgspec.UNSET

    def checkpoint_at(self, partition: int, offset: int) -> Checkpoint:
        """Makes the checkpoint for an offset that the stream did not reach by reading."""
        return Checkpoint(
            **msgspec.structs.asdict(self),
            partition=partition,
            offset=offset,
            counted_from=offset,
            counted_at=time.time_ns() // 10**6,
        )

    def require_same_valid_topic(self, checkpoint: Checkpoint) -> None:
        """Refuses a group that serves another valid topic, since the two gates would get half the records each."""
        if checkpoint.valid != self.valid:
            message = f"group '{self.group}' delivers '{self.source}' to '{checkpoint.valid}', not to '{self.valid}'"
            hint = (
                "Give this stream a --group of its own. "
                "To move the group to the new valid topic, stop its gates and run `validator reset --to current`."
            )
            raise UsageError(Problem(None, message, hint))


class _AnyFormat(msgspec.Struct):
    checkpoint: int


def checkpoint_topic(valid: str) -> str:
    return valid + CHECKPOINTS_SUFFIX


def count_prefix(quarantine: str, source: str) -> bytes:
    return f"quarantined:{quarantine}:{source}:".encode()


def count_record(valid: str, count: QuarantineCount) -> Outgoing:
    key = b"%b%d:%d" % (count_prefix(count.quarantine, count.source), count.partition, count.since_ms)
    return checkpoint_topic(valid), 0, key, msgspec.json.encode(count), 0, None


def parse_checkpoint(content: str | bytes | None) -> Checkpoint | None:
    """Decodes a checkpoint. Returns None for other content, such as the empty metadata of Kafka's own tools."""
    try:
        version = msgspec.json.decode(content or b"", type=_AnyFormat).checkpoint
        if version == FORMAT:
            return msgspec.json.decode(content or b"", type=Checkpoint)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    message = f"the stream has a checkpoint of format {version}, which this release cannot read"
    raise UsageError(Problem(None, message, "Use the release that wrote it, or a later one."))


def read_checkpoints(scanner: Scanner, extent: Extent) -> dict[tuple[str, int], Checkpoint]:
    """Returns the latest checkpoint of each source topic and partition. Several sources can share a valid topic."""
    latest = {record.key(): record.value() for _, records in scanner.read(extent) for record in records}
    found = (parse_checkpoint(value) for key, value in latest.items() if key and key.startswith(POSITION_PREFIX))
    return {(checkpoint.source, checkpoint.partition): checkpoint for checkpoint in found if checkpoint is not None}


def checkpoints_in(latest: Mapping[bytes, bytes | None], source: str) -> list[Checkpoint]:
    """Finds one source's checkpoints among the latest values of a checkpoint topic."""
    prefix = b"%b%b:" % (POSITION_PREFIX, source.encode())
    return [it for key, value in latest.items() if key.startswith(prefix) and (it := parse_checkpoint(value))]
