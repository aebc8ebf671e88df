"""Moves a stream's position on purpose."""

from collections.abc import Collection
from contextlib import closing
from typing import Literal, NamedTuple

from validator.clock import StopFlag
from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.gate.session import Aborted, Refused, SessionLost
from validator.kafka.checkpoint_log import CheckpointReader
from validator.kafka.checkpoints import Checkpoint
from validator.kafka.clients import Clients
from validator.kafka.handover import overriding_offset, release
from validator.kafka.positions import GroupOffsets, Positions, as_flags
from validator.kafka.sinks import Sink
from validator.kafka.stream_topics import StreamTopics
from validator.settings.model import Start

# Where a reset moves a stream. A number is an offset.
Target = Start | Literal["current"] | int

_STOP_GATES = "Stop its gates first."


class Move(NamedTuple):
    partition: int
    # None if the stream had no position in this partition.
    old_offset: int | None
    new_offset: int


class Reset:
    def __init__(self, clients: Clients, stop: StopFlag) -> None:
        self._clients, self._stop = clients, stop
        self._topics = StreamTopics(clients, stop)
        self._admin, self._source = self._topics.admin, self._topics.source
        self._positions = Positions(clients, self._topics)

    def move(self, to: Target, partitions: Collection[int], *, dry_run: bool) -> list[Move]:
        """Moves the stream in the given partitions, or else in all."""
        positions, source = self._positions, self._source
        if unknown := sorted(set(partitions) - set(range(source.partitions))):
            message, last = f"'{source.name}' has no partition {unknown[0]}", source.partitions - 1
            raise UsageError(Problem(Place("--partition"), message, f"Give a number from 0 to {last}."))
        offsets = self._admin.group_offsets(source)
        reader = CheckpointReader(self._clients, self._admin, self._stop)
        for failure in reader.catch_up([positions.log] if positions.log else [], settled=True).values():
            raise failure
        current = positions.current(offsets)
        if isinstance(to, int):
            wanted = self._checkpoint_at_offset(to, partitions)
        else:
            wanted = current if to == "current" else positions.checkpoints_at(to)
        chosen = [checkpoint for number, checkpoint in sorted(wanted.items()) if not partitions or number in partitions]
        if not chosen:
            message = f"the stream has no position in '{source.name}'"
            raise UsageError(Problem(Place("--to"), message, "Give earliest, latest or a time."))
        # Once a stream has a checkpoint, a partition without a position counts as new and is read from its beginning.
        unplaced = set(range(source.partitions)) - current.keys() - {new.partition for new in chosen}
        if not positions.saved and (missing := positions.unaccounted_for(unplaced)):
            hint = f"Say where to go on there too: give earliest, latest or a time, and add {as_flags(missing)}."
            raise positions.lost_position(missing, hint)
        if not dry_run:
            self._release_earlier_groups()
            self._store(chosen, offsets)
        old_offsets = {number: checkpoint.offset for number, checkpoint in current.items()}
        return [Move(new.partition, old_offsets.get(new.partition), new.offset) for new in chosen]

    def _checkpoint_at_offset(self, offset: int, partitions: Collection[int]) -> dict[int, Checkpoint]:
        if len(set(partitions)) != 1:
            raise UsageError(Problem(Place("--to"), "an offset belongs to one partition", "Name it with --partition."))
        (partition,) = set(partitions)
        first = self._positions.checkpoints_at("earliest")[partition].offset
        end = self._positions.checkpoints_at("latest")[partition].offset
        if not first <= offset <= end:
            message = f"partition {partition} of '{self._source.name}' has no offset {offset}"
            raise UsageError(Problem(Place("--to"), message, f"Give one from {first} to {end}."))
        return {partition: self._topics.identity.checkpoint_at(partition, offset)}

    def _release_earlier_groups(self) -> None:
        """Refuses while a gate delivers the source in the stream's earlier group, since records would come twice."""
        others = [it for it in self._positions.saved.values() if it.group != self._clients.group]
        for group, last in {checkpoint.group: checkpoint for checkpoint in others}.items():
            activity, name = self._admin.group(group), self._source.name
            if activity.may_be_reading(name) if last.by_pattern else activity.has_members:
                message = f"group '{group}' is still delivering '{name}', so its position cannot be handed over"
                raise UsageError(Problem(None, message, _STOP_GATES))
            if self._clients.stream.pattern:
                release(
                    self._admin, self._source, group, [it for it in others if it.group == group], self._clients.group
                )

    def _store(self, checkpoints: list[Checkpoint], offsets: GroupOffsets) -> None:
        # The offsets come first, since the brokers refuse them while a gate of the group runs.
        if self._admin.set_group_offsets([checkpoint.as_offset() for checkpoint in checkpoints]):
            self._save(checkpoints)
            return
        # A pattern's gates can go on with their other topics. They take a checkpoint over an offset of their own.
        saved = self._positions.saved
        is_set_by_another = any(overriding_offset(tp, saved.get(at)) is not None for at, tp in offsets.items())
        if not self._clients.stream.pattern or self._topics.valid is None or is_set_by_another:
            message = f"group '{self._clients.group}' has members, so its position cannot be moved"
            raise UsageError(Problem(None, message, _STOP_GATES))
        self._require_not_read("so its position cannot be moved")
        self._save(checkpoints)
        self._require_not_read("and may have begun before the reset")

    def _require_not_read(self, consequence: str) -> None:
        if self._admin.group(self._clients.group).may_be_reading(self._source.name):
            message = f"group '{self._clients.group}' is reading '{self._source.name}', {consequence}"
            raise UsageError(Problem(None, message, "Add the topic to the pattern's `exclude`, or stop the gates."))

    def _save(self, checkpoints: list[Checkpoint]) -> None:
        if self._topics.valid is not None:
            with closing(Sink(self._clients, self._stop)) as sink:
                try:
                    sink.write([checkpoint.as_record() for checkpoint in checkpoints])
                except (Aborted, Refused, SessionLost) as failure:
                    raise InfrastructureError(f"cannot write the checkpoints: {failure}. Try again.") from None
