"""Decides where a stream reads: on its first start, after Kafka has deleted its offsets, and after a move."""

from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Literal

import msgspec
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from validator.contract.timestamps import Instant
from validator.errors import InfrastructureError, Problem, UsageError
from validator.kafka.admin import EARLIEST, LATEST
from validator.kafka.checkpoint_log import CheckpointLog
from validator.kafka.checkpoints import Checkpoint, StreamIdentity, parse_checkpoint
from validator.kafka.clients import Clients
from validator.kafka.handover import overriding_offset, parse_moved, still_reading
from validator.kafka.scan import Extent, Scanner
from validator.kafka.stream_topics import StreamTopics
from validator.settings.model import Partitioning, Start

# How many of the valid topic's last offsets are looked for in the source, and among how many offsets there.
_SAMPLE_OFFSETS, _SEARCH_OFFSETS = 100, 10_000
RESET = "run `validator reset --to earliest`, `latest` or a time, once, with the gate's settings"

# The offsets that a group has in one topic, by partition.
GroupOffsets = Mapping[int, TopicPartition]


class Positions:
    """Decides for one stream, from its group's offsets and its checkpoints.

    The caller reads both, since it can do that for many streams in one request.
    """

    def __init__(self, clients: Clients, topics: StreamTopics) -> None:
        self.clients, self.topics = clients, topics
        self.source = clients.stream.source
        self.log = None if topics.checkpoints is None else CheckpointLog(topics.checkpoints, self.source)
        # For a stream from a release without checkpoints, these stand for the offsets of its earlier group.
        self.adopted: dict[int, Checkpoint] = {}
        # The checkpoints of the groups that have let go of the stream, each with the offset to go on from.
        self.released: dict[Checkpoint, int] = {}
        # Whether the stream had never run when it was prepared.
        self.is_new = False
        self.has_committed = False

    @property
    def saved(self) -> dict[int, Checkpoint]:
        return self.adopted | (self.log.checkpoints() if self.log else {})

    @property
    def of_other_groups(self) -> list[Checkpoint]:
        """The checkpoints by which another group has the stream."""
        source = self.topics.source
        return [
            it
            for it in self.saved.values()
            if it.group != self.clients.group
            and it.partition < source.partitions
            and (it.source_id == source.id or self._may_take_over(it))
        ]

    @property
    def is_contested(self) -> bool:
        """Whether the checkpoints, as last read, leave open which group has the stream."""
        has_own = self.has_committed or any(it.group == self.clients.group for it in self.saved.values())
        return self.log is not None and (not has_own or bool(self.of_other_groups))

    def needs_checkpoints(self, committed: Collection[TopicPartition]) -> bool:
        """Whether the checkpoints must be read again before going on from these offsets."""
        lacks_offset = any(tp.offset < 0 or parse_moved(tp.metadata) for tp in committed)
        return self.log is not None and (bool(self.clients.stream.pattern) or lacks_offset or self.is_contested)

    def check_start(self, offsets: GroupOffsets, *, is_first_run: bool) -> list[Checkpoint]:
        """Refuses a stream that could repeat or skip records. For a new stream it returns the first offsets.

        `start` applies to a pattern's topics only if this `is_first_run` of the pattern.
        """
        identity, saved = self.topics.identity, self.saved
        own = {at for at, tp in offsets.items() if self._latest(at, tp, saved.get(at)) is not None}
        self._check_saved(saved, identity, has_offsets=bool(own))
        if not (saved or own):
            start = self.clients.stream.start if is_first_run or self.clients.stream.start == "earliest" else None
            if problem := self._first_start_problem(identity, start, is_first_run=is_first_run):
                raise UsageError(problem)
            self.is_new = True
            return list(self.checkpoints_at(start or "earliest").values())
        unplaced = set(range(self.topics.source.partitions)) - own - saved.keys()
        if saved.keys() <= self.adopted.keys() and (missing := self.unaccounted_for(unplaced)):
            raise self.lost_position(missing, f"Say where to go on: {RESET} and {as_flags(missing)}.")
        return []

    def resume_at(
        self, committed: Mapping[int, TopicPartition | None], held: Mapping[int, range], *, quietly: bool = False
    ) -> list[tuple[Checkpoint, int]]:
        """Returns each partition's checkpoint and the offset to read from, which is later if a gap is skipped.

        `committed` has the group's offset in each of the partitions, and `held` the offsets that each holds.
        """
        if returned := [it for it in self.of_other_groups if it not in self.released]:
            raise still_reading(returned[0].group, self.source)
        saved, resumed = self.saved, []
        for partition, tp in committed.items():
            latest = self._latest(partition, tp, saved.get(partition))
            if latest is None:
                # Either the whole topic is new to the gate, or the partition was added to it.
                is_new_topic = self.is_new and not self.has_committed
                latest = self.topics.identity.checkpoint_at(partition, held[partition].start if is_new_topic else 0)
            elif not quietly:
                self._log_changes(latest, has_offset=tp is not None)
            checkpoint = self._as_own(latest).with_ordering(self.clients.stream.keeps_key_order)
            resumed.append((checkpoint, self._first_readable(checkpoint, held[partition], quietly=quietly)))
        return resumed

    def current(self, offsets: GroupOffsets) -> dict[int, Checkpoint]:
        """Returns the stream's position in the partitions in which it has one, whichever group has it now."""
        saved, identity, current = self.saved, self.topics.identity, {}
        for at in range(self.topics.source.partitions):
            checkpoint = saved.get(at)
            if checkpoint is not None and checkpoint.group != identity.group:
                latest: Checkpoint | None = checkpoint
            else:
                latest = self._latest(at, offsets.get(at), checkpoint)
            if latest is not None:
                current[at] = self._as_own(latest, any_valid_topic=True)
        return current

    def checkpoints_at(self, start: Start) -> dict[int, Checkpoint]:
        admin, source, identity = self.topics.admin, self.topics.source, self.topics.identity
        offsets = admin.offsets(source, EARLIEST if start == "earliest" else LATEST)
        if isinstance(start, Instant):
            at_time = admin.offsets(source, OffsetSpec.for_timestamp(max(0, start.nanos // 10**6)))
            offsets |= {partition: offset for partition, offset in at_time.items() if offset >= 0}
        return {partition: identity.checkpoint_at(partition, offset) for partition, offset in offsets.items()}

    def unaccounted_for(self, partitions: set[int]) -> set[int]:
        """Returns those partitions without offset or checkpoint from which records may have been delivered."""
        if not partitions or self.topics.valid is None:
            return set()
        written, ends = self.offsets_in_valid(), self.topics.admin.offsets(self.topics.source, LATEST)
        by_key = self.clients.stream.partitioning is Partitioning.KEY
        return {at for at in partitions if ends[at] and (any(written.values()) if by_key else written.get(at))}

    def offsets_in_valid(self) -> dict[int, int]:
        return {} if self.topics.valid is None else self.topics.admin.offsets(self.topics.valid, LATEST)

    def lost_position(self, partitions: Collection[int], hint: str) -> UsageError:
        message = (
            f"group '{self.clients.group}' has no offset in partition {min(partitions)} of '{self.source}'. "
            "It may have expired, so starting from the beginning could deliver records twice"
        )
        return UsageError(Problem(None, message, hint))

    def _latest(self, partition: int, tp: TopicPartition | None, saved: Checkpoint | None) -> Checkpoint | None:
        """Chooses between the group's offset and the checkpoint. It returns None if neither says anything."""
        identity = self.topics.identity
        if saved is not None and saved.group != identity.group and self._may_take_over(saved):
            offset = self.released.get(saved, saved.offset)
            return saved if offset == saved.offset else identity.checkpoint_at(partition, offset)
        if tp is None:
            return saved
        if (set_by_another := overriding_offset(tp, saved)) is not None:
            return identity.checkpoint_at(partition, set_by_another)
        if (own := parse_checkpoint(tp.metadata)) is None:
            return saved
        # A reset cannot move the offsets of a group that still reads its other topics, and only saves a checkpoint.
        if self.clients.stream.pattern and saved is not None:
            return own if saved.counted_at == own.counted_at and saved.offset < own.offset else saved
        return own

    def _as_own(self, checkpoint: Checkpoint, *, any_valid_topic: bool = False) -> Checkpoint:
        """Returns the same position, under the group and the topics that the stream has now."""
        identity = self.topics.identity
        if not any_valid_topic:
            identity.require_same_valid_topic(checkpoint)
        if checkpoint.source_id != identity.source_id:
            return identity.checkpoint_at(checkpoint.partition, 0)
        if checkpoint.quarantine != identity.quarantine:
            return identity.checkpoint_at(checkpoint.partition, checkpoint.offset)
        return msgspec.structs.replace(checkpoint, **msgspec.structs.asdict(identity))

    def _may_take_over(self, checkpoint: Checkpoint) -> bool:
        """Between two explicit streams, another group is more likely a mistake than a move."""
        return bool(self.clients.stream.pattern or checkpoint.by_pattern)

    def _log_changes(self, checkpoint: Checkpoint, *, has_offset: bool) -> None:
        identity, log = self.topics.identity, self.clients.log.bind(partition=checkpoint.partition)
        if checkpoint.source_id != identity.source_id:
            reason = f"'{self.source}' was deleted and created again, so the new topic is read from its first record"
            log.warning("source re-created", old_offset=checkpoint.offset, reason=reason)
            return
        if checkpoint.group != identity.group:
            log.info("position taken over", offset=checkpoint.offset, from_group=checkpoint.group)
        elif not has_offset:
            reason = "the group's offset expired or was deleted. To start over on purpose, use `validator reset`."
            log.warning("resumed from the checkpoint", offset=checkpoint.offset, reason=reason)
        if checkpoint.valid_id != identity.valid_id:
            reason = f"'{identity.valid}' gets only new records. To fill it again, use `validator reset --to earliest`."
            log.warning("valid topic re-created", offset=checkpoint.offset, reason=reason)

    def _first_readable(self, checkpoint: Checkpoint, held: range, *, quietly: bool) -> int:
        offset, where = checkpoint.offset, f"in partition {checkpoint.partition} of '{self.source}'"
        if offset > held.stop:
            raise InfrastructureError(
                f"group '{self.clients.group}' is at offset {offset} {where}, "
                f"which ends at {held.stop}: the topic has lost records. Say where to go on with `validator reset`."
            )
        if offset < held.start:
            gap = f"offsets {offset} to {held.start - 1} {where} were deleted unread"
            if not self.clients.stream.skip_retention_gap:
                raise InfrastructureError(f"{gap}. To go on without them, run with --skip-retention-gap.")
            if not quietly:
                self.clients.log.warning("retention gap skipped", reason=gap)
        return max(offset, held.start)

    def _check_saved(self, saved: Mapping[int, Checkpoint], identity: StreamIdentity, *, has_offsets: bool) -> None:
        for checkpoint in saved.values():
            # The checkpoint of a source that has since been deleted says nothing about the records of this one.
            if checkpoint.source_id != identity.source_id:
                continue
            if checkpoint.group != identity.group and not self._may_take_over(checkpoint):
                message = (
                    f"group '{checkpoint.group}' has been delivering '{self.source}' to '{identity.valid}', "
                    f"so group '{identity.group}' would deliver the same records again"
                )
                hint = (
                    f"Run with --group {checkpoint.group}. "
                    "To change the group, stop its gates and run `validator reset --to current` with the new one."
                )
                raise UsageError(Problem(None, message, hint))
            if checkpoint.valid_id != identity.valid_id and not has_offsets:
                message = f"'{identity.valid}' was re-created, and group '{identity.group}' has lost its offsets"
                hint = "Run `validator reset` once: `--to earliest` fills the new topic, and `--to current` goes on."
                raise UsageError(Problem(None, message, hint))

    def _first_start_problem(
        self, identity: StreamIdentity, start: Start | None, *, is_first_run: bool
    ) -> Problem | None:
        """Says why the stream may have run before. Without offsets or checkpoints, only the valid topic can tell."""
        is_fed_by_others = self.log is not None and self.log.has_other_sources
        if identity.valid in self.topics.created or not any(self.offsets_in_valid().values()):
            return None
        if is_fed_by_others and self.clients.stream.pattern:
            # The pattern's topics share this valid topic, and its checkpoints show that this one has never run.
            return None
        try:
            writer = self._who_wrote_the_valid_topic(identity)
        except InfrastructureError:
            # The gate need not be allowed to read the valid topic. Checkpoints show whether other sources feed it.
            writer = "others" if is_fed_by_others else "unknown"
        start_of_message = f"group '{identity.group}' has no offsets, but '{identity.valid}'"
        if writer in ("this stream", "unknown"):
            certainty = "holds" if writer == "this stream" else "may have had"
            message = f"{start_of_message} {certainty} records of '{self.source}', so it could repeat or skip some"
            return Problem(None, message, f"Say where to go on: {RESET}.")
        if writer == "others" and start is None:
            message = f"{start_of_message} already holds records, so starting from the beginning could repeat them"
            how = "--start earliest, latest or a time" if is_first_run else RESET
            return Problem(None, message, f"Say where to begin: {how}.")
        return None

    def _who_wrote_the_valid_topic(
        self, identity: StreamIdentity
    ) -> Literal["nobody", "this stream", "others", "unknown"]:
        """Looks for the valid topic's last records in the source. Aborted records take offsets, but do not count."""
        with closing(Scanner.of(self.clients.settings)) as scanner:
            valid = scanner.extent(identity.valid)
            # The second, longer look reaches past a batch that was aborted.
            for length in (_SAMPLE_OFFSETS, 2 * _SEARCH_OFFSETS):
                tails = {at: offsets[-length:] for at, offsets in valid.offsets.items()}
                if sample := _fingerprints(scanner, replace(valid, offsets=tails)):
                    break
            else:
                return "unknown" if any(offsets.start for offsets in tails.values()) else "nobody"
            source = scanner.extent(self.source, since_ms=min(timestamp for timestamp, _ in sample))
            heads = replace(source, offsets={at: offsets[:_SEARCH_OFFSETS] for at, offsets in source.offsets.items()})
            return "others" if sample.isdisjoint(_fingerprints(scanner, heads)) else "this stream"


def as_flags(partitions: Collection[int]) -> str:
    return " ".join(f"--partition {number}" for number in sorted(partitions))


def _fingerprints(scanner: Scanner, extent: Extent) -> set[tuple[int, int]]:
    """Returns the timestamp of each record, with a hash of its key and value."""
    runs = scanner.read(extent)
    return {(record.timestamp()[1], hash((record.key(), record.value()))) for _, run in runs for record in run}
