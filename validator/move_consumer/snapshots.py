"""Finds how far the gate had come when the valid topic had a certain end, without stopping the gate."""

import time
from dataclasses import dataclass

from validator.errors import InfrastructureError
from validator.kafka.admin import Topic
from validator.kafka.checkpoints import checkpoint_topic, read_checkpoints
from validator.kafka.groups import ConsumerGroup
from validator.kafka.scan import MissingTopic, Scanner
from validator.move_consumer.refusal import AT_A_STANDSTILL, Refusal
from validator.settings.model import Delivery, StreamSettings

# For how long to look for a moment between two of the gate's commits.
_QUIET_SECONDS = 1.0


@dataclass(frozen=True)
class Snapshot:
    """The offsets of one partition at one moment."""

    source: range
    valid: range
    # The source offsets at which the gate may have been. There is only one, unless it committed meanwhile.
    gate: range


class Snapshots:
    def __init__(
        self, scanner: Scanner, stream: StreamSettings, source: Topic, gate: ConsumerGroup, wait_seconds: float
    ) -> None:
        self._scanner, self._stream, self._source, self._gate = scanner, stream, source, gate
        self._valid, self._wait_seconds = stream.valid or "", wait_seconds
        self._checkpoints = self._read_checkpoints()
        if stream.pattern:
            self._require_current_offsets()

    def take(self) -> dict[int, Snapshot]:
        """Returns each partition's best snapshot. It tries again for a while if the gate committed during one."""
        best, deadline = self._take_one(), time.monotonic() + _QUIET_SECONDS
        while any(len(each.gate) > 1 for each in best.values()) and time.monotonic() < deadline:
            best = {at: min(new, best[at], key=lambda each: len(each.gate)) for at, new in self._take_one().items()}
        return best

    def _take_one(self) -> dict[int, Snapshot]:
        """Reads the gate's offsets before and after the valid topic's end, so that the end lies between the two."""
        source, partitions, stream = self._source.name, range(self._source.partitions), self._stream
        before = self._checkpoints | self._gate.offsets(source, partitions)
        valid = self._scanner.extent(self._valid, settle_seconds=self._wait_seconds)
        after = before | self._gate.offsets(source, partitions)
        if valid.unsettled:
            raise InfrastructureError(f"a transaction in '{self._valid}' is still open. Try again when it has ended.")
        held = self._scanner.extent(source, settle_seconds=0).offsets
        # Without transactions, the gate writes a batch before it commits that batch's offsets.
        ahead = 2 * stream.batch_records if stream.delivery is Delivery.AT_LEAST_ONCE else 0
        snapshots = {}
        for at in partitions:
            if not after or (at not in after and valid.offsets[at].stop) or after.get(at, 0) > held[at].stop:
                message = f"the gate's group '{self._gate.name}' has no position in partition {at} of '{source}'"
                raise Refusal(message, "Run the gate first, or give the --group that it runs with.")
            first = before.get(at, held[at].start)
            last = min(after.get(at, first) + ahead, held[at].stop)
            snapshots[at] = Snapshot(held[at], valid.offsets[at], range(first, max(first, last) + 1))
        return snapshots

    def _require_current_offsets(self) -> None:
        """Refuses after a reset of a pattern's topic, which the group's offsets show only once the gate has run."""
        source, partitions = self._source.name, range(self._source.partitions)
        before = self._gate.offsets(source, partitions)
        saved = self._read_checkpoints(self._wait_seconds)
        after = self._gate.offsets(source, partitions)
        if not all(before.get(at, offset) <= offset <= after.get(at, offset) for at, offset in saved.items()):
            message = f"the gate's group '{self._gate.name}' has not yet taken up its new position in '{source}'"
            raise Refusal(message, "Run the gate first.")

    def _read_checkpoints(self, settle_seconds: float = 0) -> dict[int, int]:
        """Returns the gate's position as its checkpoints have it, for when Kafka has deleted its group's offsets."""
        scanner, source = self._scanner, self._source
        topic = checkpoint_topic(self._valid)
        try:
            saved = read_checkpoints(scanner, scanner.extent(topic, settle_seconds=settle_seconds))
        except MissingTopic:
            return {}
        if others := sorted({name for name, _ in saved} - {source.name}):
            message = f"'{self._valid}' also holds the records of '{others[0]}', so no offset in it is exact"
            raise Refusal(message, AT_A_STANDSTILL)
        current = {at: checkpoint for (_, at), checkpoint in saved.items() if checkpoint.source_id == source.id}
        # Another group may still be delivering, and this group's offsets would not show how far it has come.
        if groups := sorted({checkpoint.group for checkpoint in current.values()} - {self._gate.name}):
            message = f"group '{groups[0]}' has been delivering '{source.name}', and not group '{self._gate.name}'"
            raise Refusal(message, "Give the settings that the gate runs with, or run the gate with these first.")
        return {at: checkpoint.offset for at, checkpoint in current.items()}
