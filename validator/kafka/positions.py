"""Decides where a stream reads: on its first start, after Kafka has deleted its offsets, and on a reset."""

from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Literal, NamedTuple

import msgspec
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from validator.clock import StopFlag
from validator.contract.timestamps import Instant
from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.gate.session import Aborted, Refused, SessionLost
from validator.kafka.admin import Stopped
from validator.kafka.checkpoints import (
    Checkpoint,
    StreamIdentity,
    checkpoint_topic,
    parse_checkpoint,
    read_checkpoints,
)
from validator.kafka.clients import Clients
from validator.kafka.scan import Extent, Scanner
from validator.kafka.sinks import Sink
from validator.kafka.stream_topics import StreamTopics
from validator.settings.model import Partitioning, Start

# How many of the valid topic's last offsets are looked for in the source, and among how many offsets there.
_SAMPLE_OFFSETS, _SEARCH_OFFSETS = 100, 10_000
_SETTLE_SECONDS = 1.0
_RESET = "run `validator reset --to earliest`, `latest` or a time, once, with the gate's settings"

# Where a reset moves a stream. A number is an offset.
Target = Start | Literal["current"] | int


class Move(NamedTuple):
    partition: int
    # None if the stream had no position in this partition.
    old_offset: int | None
    new_offset: int


class Positions:
    def __init__(self, clients: Clients, topics: StreamTopics, stop: StopFlag) -> None:
        self._clients, self._topics, self._stop = clients, topics, stop
        self._source = clients.stream.source

    def check_start(self) -> None:
        """Gives a new stream its first offsets, and refuses one that could repeat or skip records."""
        identity = self._topics.identity
        offsets = self._topics.admin.group_offsets(self._topics.source)
        for tp in offsets.values():
            if checkpoint := parse_checkpoint(tp.metadata):
                identity.require_same_valid_topic(checkpoint)
        # An open transaction, such as that of this process's crashed predecessor, matters only if offsets are missing.
        if saved := self._own_checkpoints(settled=not offsets):
            self._check_saved(saved, identity, has_offsets=bool(offsets))
        elif not offsets:
            self._place_new_stream(identity)
        elif missing := self._unaccounted_for(set(range(self._topics.source.partitions)) - offsets.keys()):
            raise self._lost_position(missing, f"Say where to go on: {_RESET} and {_as_flags(missing)}.")

    def resume_at(self, committed: list[TopicPartition], identity: StreamIdentity) -> list[Checkpoint]:
        """Says where to go on in partitions that the group has just assigned, given its offsets in them."""
        try:
            saved = self._own_checkpoints(settled=True) if any(tp.offset < 0 for tp in committed) else {}
        except (InfrastructureError, Stopped) as error:
            raise SessionLost(str(error)) from None
        return [self._resume_at(tp, saved.get(tp.partition), identity) for tp in committed]

    def reset(self, to: Target, partitions: Collection[int], *, dry_run: bool) -> list[Move]:
        """Moves the stream on purpose, in the given partitions or else in all."""
        topics, identity = self._topics, self._topics.identity
        if unknown := sorted(set(partitions) - set(range(topics.source.partitions))):
            message, last = f"'{self._source}' has no partition {unknown[0]}", topics.source.partitions - 1
            raise UsageError(Problem(Place("--partition"), message, f"Give a number from 0 to {last}."))
        saved = self._own_checkpoints(settled=True)
        current = self._current(identity, saved)
        if isinstance(to, int):
            wanted = self._checkpoint_at_offset(to, partitions, identity)
        else:
            wanted = current if to == "current" else self._checkpoints_at(to, identity)
        chosen = [checkpoint for number, checkpoint in sorted(wanted.items()) if not partitions or number in partitions]
        if not chosen:
            message = f"the stream has no position in '{self._source}'"
            raise UsageError(Problem(Place("--to"), message, "Give earliest, latest or a time."))
        # Once a stream has a checkpoint, a partition without a position counts as new and is read from its beginning.
        unplaced = set(range(topics.source.partitions)) - current.keys() - {new.partition for new in chosen}
        if not saved and (missing := self._unaccounted_for(unplaced)):
            hint = f"Say where to go on there too: give earliest, latest or a time, and add {_as_flags(missing)}."
            raise self._lost_position(missing, hint)
        if not dry_run:
            self._require_stopped({checkpoint.group for checkpoint in saved.values()} - {identity.group})
            self._store(chosen)
        old_offsets = {number: checkpoint.offset for number, checkpoint in current.items()}
        return [Move(new.partition, old_offsets.get(new.partition), new.offset) for new in chosen]

    def _resume_at(self, tp: TopicPartition, saved: Checkpoint | None, identity: StreamIdentity) -> Checkpoint:
        partition, log = tp.partition, self._clients.log
        checkpoint = saved if tp.offset < 0 else parse_checkpoint(tp.metadata)
        if checkpoint is None or 0 <= tp.offset != checkpoint.offset:
            # Either the partition is new, or another program set its offset, such as Kafka's own tool.
            return identity.checkpoint_at(partition, max(tp.offset, 0))
        identity.require_same_valid_topic(checkpoint)
        if checkpoint.source_id != identity.source_id:
            reason = f"'{self._source}' was deleted and created again, so the new topic is read from its first record"
            log.warning("source re-created", partition=partition, old_offset=checkpoint.offset, reason=reason)
            return identity.checkpoint_at(partition, 0)
        if tp.offset < 0:
            reason = "the group's offset expired or was deleted. To start over on purpose, use `validator reset`."
            log.warning("resumed from the checkpoint", partition=partition, offset=checkpoint.offset, reason=reason)
        if checkpoint.valid_id != identity.valid_id:
            reason = f"'{identity.valid}' gets only new records. To fill it again, use `validator reset --to earliest`."
            log.warning("valid topic re-created", partition=partition, offset=checkpoint.offset, reason=reason)
        return _with_identity(identity, checkpoint)

    def _lost_position(self, partitions: Collection[int], hint: str) -> UsageError:
        message = (
            f"group '{self._clients.group}' has no offset in partition {min(partitions)} of '{self._source}'. "
            "It may have expired, so starting from the beginning could deliver records twice"
        )
        return UsageError(Problem(None, message, hint))

    def _require_stopped(self, earlier_groups: Collection[str]) -> None:
        """Refuses while a gate runs in the stream's earlier group, since it would deliver the same records."""
        for group in earlier_groups:
            if self._topics.admin.has_members(group):
                message = f"group '{group}' is still delivering '{self._source}', so its position cannot be handed over"
                raise UsageError(Problem(None, message, "Stop its gates first."))

    def _check_saved(self, saved: Mapping[int, Checkpoint], identity: StreamIdentity, *, has_offsets: bool) -> None:
        for checkpoint in saved.values():
            # The checkpoint of a source that has since been deleted says nothing about the records of this one.
            if checkpoint.source_id != identity.source_id:
                continue
            if checkpoint.group != identity.group:
                message = (
                    f"group '{checkpoint.group}' has been delivering '{self._source}' to '{identity.valid}', "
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

    def _place_new_stream(self, identity: StreamIdentity) -> None:
        """Commits the first offsets at once, so that `latest` means the same to every member and after a crash."""
        admin, source, start = self._topics.admin, self._topics.source, self._clients.stream.start
        problem = self._first_start_problem(identity)
        checkpoints = self._checkpoints_at(start or "earliest", identity)
        # Another process of this group may have started, and written to the valid topic, in the meantime.
        if admin.group_offsets(source):
            return
        if problem is not None:
            raise UsageError(problem)
        if admin.set_group_offsets(checkpoints.values()):
            self._clients.log.info("new group placed", group=identity.group, start=str(start or "earliest"))
        elif not admin.group_offsets(source):
            message = f"group '{identity.group}' has members, but no offsets in '{source.name}', so it is another's"
            raise UsageError(Problem(None, message, "Give the stream a --group of its own."))

    def _first_start_problem(self, identity: StreamIdentity) -> Problem | None:
        """Says why the stream may have run before. Without offsets or checkpoints, only the valid topic can tell."""
        if self._topics.valid is None or not any(self._offsets_in_valid().values()):
            return None
        try:
            writer = self._who_wrote_the_valid_topic(identity)
        except InfrastructureError:
            # The gate need not be allowed to read the valid topic. Checkpoints show whether other sources feed it.
            writer = "others" if self._all_checkpoints(settled=True) else "unknown"
        start_of_message = f"group '{identity.group}' has no offsets, but '{identity.valid}'"
        if writer in ("this stream", "unknown"):
            certainty = "holds" if writer == "this stream" else "may have had"
            message = f"{start_of_message} {certainty} records of '{self._source}', so it could repeat or skip some"
            return Problem(None, message, f"Say where to go on: {_RESET}.")
        if writer == "others" and self._clients.stream.start is None:
            message = f"{start_of_message} already holds records, so starting from the beginning could repeat them"
            return Problem(None, message, "Say where to begin: --start earliest, latest or a time.")
        return None

    def _who_wrote_the_valid_topic(
        self, identity: StreamIdentity
    ) -> Literal["nobody", "this stream", "others", "unknown"]:
        """Looks for the valid topic's last records in the source. Aborted records take offsets, but do not count."""
        with closing(Scanner.of(self._clients.settings)) as scanner:
            valid = scanner.extent(identity.valid)
            # The second, longer look reaches past a batch that was aborted.
            for length in (_SAMPLE_OFFSETS, 2 * _SEARCH_OFFSETS):
                tails = {at: offsets[-length:] for at, offsets in valid.offsets.items()}
                if sample := _fingerprints(scanner, replace(valid, offsets=tails)):
                    break
            else:
                return "unknown" if any(offsets.start for offsets in tails.values()) else "nobody"
            source = scanner.extent(self._source, since_ms=min(timestamp for timestamp, _ in sample))
            heads = replace(source, offsets={at: offsets[:_SEARCH_OFFSETS] for at, offsets in source.offsets.items()})
            return "others" if sample.isdisjoint(_fingerprints(scanner, heads)) else "this stream"

    def _unaccounted_for(self, partitions: set[int]) -> set[int]:
        """Returns those partitions without offset or checkpoint from which records may have been delivered."""
        if not partitions or self._topics.valid is None:
            return set()
        written = self._offsets_in_valid()
        ends = self._topics.admin.offsets(self._topics.source, OffsetSpec.latest())  # type: ignore[no-untyped-call]
        by_key = self._clients.stream.partitioning is Partitioning.KEY
        return {at for at in partitions if ends[at] and (any(written.values()) if by_key else written.get(at))}

    def _offsets_in_valid(self) -> dict[int, int]:
        assert self._topics.valid is not None
        return self._topics.admin.offsets(self._topics.valid, OffsetSpec.latest())  # type: ignore[no-untyped-call]

    def _checkpoints_at(self, start: Start, identity: StreamIdentity) -> dict[int, Checkpoint]:
        admin, source = self._topics.admin, self._topics.source
        edge = OffsetSpec.earliest() if start == "earliest" else OffsetSpec.latest()  # type: ignore[no-untyped-call]
        offsets = admin.offsets(source, edge)
        if isinstance(start, Instant):
            at_time = admin.offsets(source, OffsetSpec.for_timestamp(max(0, start.nanos // 10**6)))
            offsets |= {partition: offset for partition, offset in at_time.items() if offset >= 0}
        return {partition: identity.checkpoint_at(partition, offset) for partition, offset in offsets.items()}

    def _checkpoint_at_offset(
        self, offset: int, partitions: Collection[int], identity: StreamIdentity
    ) -> dict[int, Checkpoint]:
        if len(set(partitions)) != 1:
            raise UsageError(Problem(Place("--to"), "an offset belongs to one partition", "Name it with --partition."))
        (partition,) = set(partitions)
        first = self._checkpoints_at("earliest", identity)[partition].offset
        end = self._checkpoints_at("latest", identity)[partition].offset
        if not first <= offset <= end:
            message = f"partition {partition} of '{self._source}' has no offset {offset}"
            raise UsageError(Problem(Place("--to"), message, f"Give one from {first} to {end}."))
        return {partition: identity.checkpoint_at(partition, offset)}

    def _current(self, identity: StreamIdentity, checkpoints: Mapping[int, Checkpoint]) -> dict[int, Checkpoint]:
        """Returns the stream's position. The group's offset wins, unless the checkpoint is another group's."""
        current = dict(checkpoints)
        for partition, tp in self._topics.admin.group_offsets(self._topics.source).items():
            saved = current.get(partition)
            if saved is None or (saved.group == identity.group and saved.offset != tp.offset):
                current[partition] = identity.checkpoint_at(partition, tp.offset)
        return {
            at: _with_identity(identity, saved)
            if saved.source_id == identity.source_id
            else identity.checkpoint_at(at, 0)
            for at, saved in current.items()
            if at < self._topics.source.partitions
        }

    def _store(self, checkpoints: list[Checkpoint]) -> None:
        # The offsets come first, since the brokers refuse them while a gate of the group runs.
        if not self._topics.admin.set_group_offsets(checkpoints):
            message = f"group '{self._clients.group}' has members, so its position cannot be moved"
            raise UsageError(Problem(None, message, "Stop its gates first."))
        if self._topics.valid is not None:
            with closing(Sink(self._clients, self._stop)) as sink:
                try:
                    sink.write([checkpoint.as_record() for checkpoint in checkpoints])
                except (Aborted, Refused, SessionLost) as failure:
                    raise InfrastructureError(f"cannot write the checkpoints: {failure}. Try again.") from None

    def _own_checkpoints(self, *, settled: bool) -> dict[int, Checkpoint]:
        return {at: saved for (source, at), saved in self._all_checkpoints(settled).items() if source == self._source}

    def _all_checkpoints(self, settled: bool) -> dict[tuple[str, int], Checkpoint]:
        """Reads the checkpoints. With `settled` it waits for open transactions, which may hide later ones."""
        if self._topics.valid is None:
            return {}
        topic = checkpoint_topic(self._topics.valid.name)
        with closing(Scanner.of(self._clients.settings)) as scanner:
            while (extent := scanner.extent(topic, settle_seconds=_SETTLE_SECONDS * settled)).unsettled and settled:
                if self._stop.is_set():
                    raise Stopped
            return read_checkpoints(scanner, extent)


def _as_flags(partitions: Collection[int]) -> str:
    return " ".join(f"--partition {number}" for number in sorted(partitions))


def _with_identity(identity: StreamIdentity, checkpoint: Checkpoint) -> Checkpoint:
    if checkpoint.quarantine != identity.quarantine:
        return identity.checkpoint_at(checkpoint.partition, checkpoint.offset)
    return msgspec.structs.replace(checkpoint, **msgspec.structs.asdict(identity))


def _fingerprints(scanner: Scanner, extent: Extent) -> set[tuple[int, int]]:
    """Returns the timestamp of each record, with a hash of its key and value."""
    runs = scanner.read(extent)
    return {(record.timestamp()[1], hash((record.key(), record.value()))) for _, run in runs for record in run}
