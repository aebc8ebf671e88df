"""The steps of a move: checks that it can be exact, finds each partition's new offset, and sets them all at once."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import islice

from validator.kafka.groups import ConsumerGroup
from validator.move_consumer.alignment import (
    END_RECORDS,
    Alignment,
    NoExactOffset,
    SourceRecord,
    Translation,
    ValidRecord,
    gate_position,
    to_source,
    to_valid,
)
from validator.move_consumer.partitions import Quarantined, describe_valid, read_backwards, upgrade_header
from validator.move_consumer.refusal import AT_A_STANDSTILL, Refusal, describe_difference
from validator.move_consumer.snapshots import Snapshot, Snapshots
from validator.quarantine import ABORT_DELAY_SECONDS, Progress, Store, open_store
from validator.settings.model import Delivery, Partitioning, Settings, StreamSettings

_PARTITIONS_AT_ONCE = 4
_ATTEMPTS = 5


@dataclass(frozen=True)
class PartitionMove:
    partition: int
    # The group's offset in the topic that it leaves, or None if it has never committed one in this partition.
    old_offset: int | None
    new_offset: int
    # See `Translation`. The count of unread records is unknown if no records had to be compared.
    unread: int | None
    late_replays: int


@dataclass(frozen=True)
class Move:
    group: str
    old_topic: str
    new_topic: str
    partitions: list[PartitionMove]


class _GateMoved(Exception):
    """The gate committed during the snapshot, and the records are too alike to show how far it had come."""


def move_group(settings: Settings, group: str, progress: Progress, *, back: bool, dry_run: bool) -> Move:
    """Moves the group to the valid topic, or with `back` to the source. Raises `Refusal` if that is not exact."""
    stream = settings.only_stream()
    if stream.partitioning is Partitioning.KEY:
        message = "under `partitioning: key` the valid topic has other partitions than the source, so no move is exact"
        raise Refusal(message, AT_A_STANDSTILL)
    if group == stream.group:
        raise Refusal(f"'{group}' is the gate's own group", "Name a consumer's group.")
    with ExitStack() as stack:
        store = stack.enter_context(open_store(settings, stream, progress))
        # A crashed gate's transaction stays open for this long.
        wait_seconds = stream.transaction_timeout.total_seconds() + ABORT_DELAY_SECONDS
        consumer, gate = (
            stack.enter_context(closing(ConsumerGroup(store.scanner, name, wait_seconds)))
            for name in (group, stream.group)
        )
        return _Mover(stream, store, consumer, gate, wait_seconds, back=back).move(dry_run=dry_run)


class _Mover:
    def __init__(
        self,
        stream: StreamSettings,
        store: Store,
        consumer: ConsumerGroup,
        gate: ConsumerGroup,
        wait_seconds: float,
        *,
        back: bool,
    ) -> None:
        self._stream, self._store, self._consumer, self._gate = stream, store, consumer, gate
        self._wait_seconds, self._back = wait_seconds, back
        self._source, self._valid = store.topic(stream.source), store.topic(stream.valid or "")
        self._old, self._new = (self._valid, self._source) if back else (self._source, self._valid)
        self._partitions = range(self._source.partitions)
        self._quarantined = Quarantined(store)
        self._upgrade_header = upgrade_header(stream, store)

    def move(self, *, dry_run: bool) -> Move:
        consumer, old, new = self._consumer, self._old.name, self._new.name
        if self._valid.partitions < self._source.partitions:
            message = f"the gate is behind: '{self._valid.name}' has fewer partitions than '{self._source.name}'"
            raise Refusal(message, "Add the missing ones, or run the gate with --create-topics.")
        if self._store.admin.group(consumer.name).has_members:
            raise self._still_running()
        positions = consumer.offsets(old, self._partitions)
        if not positions:
            raise Refusal(f"group '{consumer.name}' has no offsets in '{old}'", "Check the group's name.")
        earlier = consumer.offsets(new, self._partitions)
        moves = [
            self._partition_move(partition, positions.get(partition), translation, earlier.get(partition))
            for partition, translation in sorted(self._translate_all(positions).items())
        ]
        if not dry_run:
            # A consumer may have joined, read and left again while the topics were being compared.
            has_moved_on = consumer.offsets(old, self._partitions) != positions
            if has_moved_on or not consumer.set_offsets(new, {each.partition: each.new_offset for each in moves}):
                raise self._still_running()
        return Move(consumer.name, old, new, moves)

    def _translate_all(self, positions: Mapping[int, int]) -> dict[int, Translation | int]:
        """Returns each partition's translation, or just the new offset for one that the group has never read."""
        snapshots = Snapshots(self._store.scanner, self._stream, self._source, self._gate, self._wait_seconds)
        # The ledger is read before the snapshots, so every replay that it names is in them.
        self._quarantined.read_ledger()
        found: dict[int, Translation | int] = {}
        for _ in range(_ATTEMPTS):
            left = {at: snapshot for at, snapshot in snapshots.take().items() if at not in found}
            self._quarantined.read_quarantine(self._wait_seconds)
            with ThreadPoolExecutor(_PARTITIONS_AT_ONCE) as pool:
                jobs = {at: pool.submit(self._translate, at, positions.get(at), it) for at, it in left.items()}
                for partition, job in jobs.items():
                    self._store.progress("Comparing the topics", len(found), len(self._partitions))
                    if not isinstance(job.exception(), _GateMoved):
                        found[partition] = job.result()
            if len(found) == len(self._partitions):
                return found
        message = f"the end of '{self._valid.name}' cannot be placed in '{self._source.name}' while the gate writes"
        raise Refusal(message, "Stop the gate for a moment, and try again.")

    def _translate(self, partition: int, position: int | None, snapshot: Snapshot) -> Translation | int:
        held = snapshot.valid if self._back else snapshot.source
        if position is None and not self._back:
            return snapshot.valid.start
        position = held.start if position is None else position
        self._require_unread_records(partition, position, snapshot)
        source = range(snapshot.source.start, self._gate_position(partition, snapshot))
        alignment = Alignment(self._read_source(partition, source), self._read_valid(partition, snapshot.valid))
        # Compaction leaves no trace, so a record that is missing just at the group's offset needs a check of its own.
        first = range(position, held.stop)[:1]
        check_boundary = self._old.compacted and bool(first) and not self._has_record(partition, first)
        try:
            if self._back:
                translation = to_source(alignment, position, source, check_boundary=check_boundary)
            else:
                translation = to_valid(alignment, position, snapshot.valid.stop, check_boundary=check_boundary)
        except NoExactOffset as difference:
            raise self._explain(difference, partition, snapshot) from None
        self._require_none_held(partition, translation.offset if self._back else position)
        return translation

    def _require_none_held(self, partition: int, source_offset: int) -> None:
        """Refuses if a valid record from before the group's place in the source has yet to reach the valid topic."""
        if (held := self._quarantined.first_held.get(partition, source_offset)) < source_offset:
            harm = "skip it" if self._back else "get it a second time"
            message = f"{self._source.name}:{partition}:{held} is valid but still held, so the group would {harm}"
            raise Refusal(message, "Replay or discard the records that it waits for, and try again.")

    def _require_unread_records(self, partition: int, position: int, snapshot: Snapshot) -> None:
        """Refuses if records that the group has not read are gone, or it has read some that the gate has not."""
        where = f"group '{self._consumer.name}' is at offset {position} in partition {partition} of '{self._old.name}'"
        held = snapshot.valid if self._back else snapshot.source
        if position < held.start:
            message = f"{where}, but retention has removed the records before offset {held.start}"
            raise Refusal(message, "Let the group read on from there, and try again.")
        if position > self._store.scanner.ends(self._old.name, committed=False)[partition]:
            raise Refusal(f"{where}, which is past its end", "The topic may have been re-created. Reset the group.")
        if not self._back and self._has_record(partition, range(snapshot.gate.start, position)):
            message = f"the gate is behind: it is at offset {snapshot.gate.start}, and {where}"
            raise Refusal(message, "Try again when the gate has caught up.")

    def _gate_position(self, partition: int, snapshot: Snapshot) -> int:
        """Returns the source offset that the end of the valid partition stands for."""
        gate = snapshot.gate
        if len(gate) == 1:
            return gate.start
        forwarded = (copy for copy in self._read_valid(partition, snapshot.valid) if copy.replay_of is None)
        source, earlier = [], 0
        for record in self._read_source(partition, range(snapshot.source.start, gate[-1])):
            source.append(record)
            earlier += record.offset < gate.start and not record.quarantined
            if earlier > END_RECORDS:
                break
        if (position := gate_position(source, list(islice(forwarded, END_RECORDS)), gate)) is None:
            raise _GateMoved
        return position

    def _partition_move(
        self, partition: int, position: int | None, translation: Translation | int, earlier: int | None
    ) -> PartitionMove:
        """Describes the move. `earlier` is the offset that the group already has in the new topic, if any."""
        if isinstance(translation, int):
            return PartitionMove(partition, position, max(translation, earlier or 0), None, 0)
        if earlier is not None and earlier > translation.limit:
            message = (
                f"group '{self._consumer.name}' has already read further in '{self._new.name}' than in "
                f"'{self._old.name}', so it would get records twice: in partition {partition} it is at offset "
                f"{earlier}, and would go back to {translation.offset}"
            )
            hint = "If it has moved already, there is nothing to do. If not, delete those offsets with Kafka's tools."
            raise Refusal(message, hint)
        offset = max(translation.offset, earlier or 0)
        return PartitionMove(partition, position, offset, translation.unread, translation.late_replays)

    def _explain(self, difference: NoExactOffset, partition: int, snapshot: Snapshot) -> Refusal:
        source, valid = self._source, self._valid
        trimmed = {topic.name for topic, held in ((source, snapshot.source), (valid, snapshot.valid)) if held.start}
        at_least_once = self._stream.delivery is Delivery.AT_LEAST_ONCE
        reason = describe_difference(difference, source, valid, trimmed=trimmed, at_least_once=at_least_once)
        hint = f"Let the group read on past that record in '{self._old.name}', and try again."
        return Refusal(f"no offset is exact in partition {partition}, because {reason}", hint)

    def _still_running(self) -> Refusal:
        return Refusal(f"group '{self._consumer.name}' has members", "Stop its consumers, and try again.")

    def _has_record(self, partition: int, offsets: range) -> bool:
        """Whether the topic that the group leaves has a record at these offsets. Markers and aborted ones are none."""
        records = read_backwards(self._store.scanner, self._old.name, partition, offsets, lambda _, record: True)
        return any(records)

    def _read_source(self, partition: int, offsets: range) -> Iterator[SourceRecord]:
        describe = partial(self._quarantined.describe, self._upgrade_header)
        return read_backwards(self._store.scanner, self._source.name, partition, offsets, describe)

    def _read_valid(self, partition: int, offsets: range) -> Iterator[ValidRecord]:
        describe = partial(describe_valid, self._source.name, self._upgrade_header)
        return read_backwards(self._store.scanner, self._valid.name, partition, offsets, describe)
