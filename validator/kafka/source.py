"""The consumer of a session: its group membership, its batches, and its position in each partition."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from validator.clock import StopFlag
from validator.errors import InfrastructureError
from validator.gate.session import Aborted, Batch, SessionLost
from validator.kafka import config
from validator.kafka.checkpoints import Checkpoint
from validator.kafka.clients import Clients
from validator.records import HEADER_FAULTS, Record, WithoutHeaders, read_headers

_IDLE_SECONDS = 0.2
# A batch's size is known only between two reads, so each is short and takes few records.
_READ_SECONDS = 0.02
_READ_RECORDS = 250
# The client tells only a value's size cheaply, so keys and headers are measured in one record of this many.
# It is a prime, so that the sample does not miss a regular pattern.
_SAMPLE_EVERY = 37
# What the client keeps for each header, besides its name and value.
_HEADER_OVERHEAD_BYTES = 80
_REQUEST_SECONDS = 10.0
_ATTEMPT_SECONDS = 2.0
_SILENCE_SECONDS = 30.0
# The gate rejoins this long after the last lost heartbeat, so that a series of them costs only one rebalance.
_REJOIN_SECONDS = 6.0
# How long after its timeout a dead member's transaction may still be open: brokers look every ten seconds.
_ABORT_DELAY_SECONDS = 15.0

_ENDS_THE_SESSION = (
    KafkaError._AUTO_OFFSET_RESET,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._FATAL,
)
# librdkafka moves on past some batches that it cannot read, so going on would lose their records.
_UNREADABLE = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)
_GROUP_CONFLICTS = (
    KafkaError.FENCED_INSTANCE_ID,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_GROUP_ID,
)


@dataclass(slots=True)
class _Position:
    checkpoint: Checkpoint
    # Where reading goes on after a rewind. It is beyond the checkpoint only if a retention gap was skipped.
    start: int
    # False until this session has committed the checkpoint, which it does even if the partition stays idle.
    is_saved: bool = True

    @property
    def committed(self) -> int:
        return self.checkpoint.offset


class Source:
    def __init__(
        self, clients: Clients, stop: StopFlag, resume_at: Callable[[list[TopicPartition]], list[Checkpoint]]
    ) -> None:
        """`resume_at` turns the group's offsets in newly assigned partitions into the checkpoints to go on from."""
        self._resume_at = resume_at
        self._clients = clients
        self._stream = clients.stream
        self._topic = clients.stream.source
        self._stop = stop
        self._incremental = config.assigns_incrementally(config.consumer_properties(clients.settings, clients.stream))
        self._owned: dict[int, _Position] = {}
        self._paused: set[int] = set()
        self._rebalanced = False
        self._callback_failure: Exception | None = None
        self._active_at = time.monotonic()
        self.joined = False
        self.group_metadata: Any = None
        self.consumer = clients.consumer()
        self._metadata_before_joining = self.consumer.consumer_group_metadata()

    def join(self) -> None:
        self.consumer.subscribe([self._topic], on_assign=self._on_assign, on_revoke=self._on_revoke)

    def poll(self) -> Batch:
        """Reads a batch. Rebalance callbacks run only in here, and so never while a transaction is open."""
        records: dict[int, list[Record]] = {}
        ends: dict[int, int] = {}
        self._rejoin_after_lost_heartbeat()
        with self._translating_errors():
            self._check_brokers_if_silent()
            # This is taken before reading. If membership changes later, either a callback says so or the commit fails.
            self.group_metadata = self.consumer.consumer_group_metadata()
            self._read(records, ends)
        if self._callback_failure is not None:
            raise self._callback_failure
        if self._rebalanced:
            # One read can return records from both sides of a rebalance, and there is no telling them apart.
            self._rebalanced = False
            self.rewind()
            return Batch()
        if not (self.joined or config.is_classic(self._clients.settings)):
            # This protocol calls nothing back for an empty first assignment, but the member gets its first epoch.
            self.joined = self.group_metadata != self._metadata_before_joining
        for partition, position in self._owned.items():
            if not position.is_saved and partition not in self._paused:
                ends[partition] = max(ends.get(partition, 0), position.committed)
        for partition, run_of_records in records.items():
            ends[partition] = max(ends.get(partition, 0), run_of_records[-1].offset() + 1)
        return Batch(records, self.advances(ends))

    def advances(self, offsets: Mapping[int, int]) -> dict[int, int]:
        """Returns those of `offsets` that would move the group forward, or save a position for the first time."""
        owned = self._owned
        return {at: offset for at, offset in offsets.items() if offset > owned[at].committed or not owned[at].is_saved}

    def checkpoints(self, offsets: Mapping[int, int], quarantined: Mapping[int, int]) -> list[Checkpoint]:
        """Returns the checkpoints that a commit of these offsets has to store."""
        return [
            self._owned[partition].checkpoint.advanced(offset, quarantined.get(partition, 0))
            for partition, offset in self.advances(offsets).items()
        ]

    def commit(self, offsets: list[TopicPartition]) -> None:
        """Commits offsets outside any transaction."""
        try:
            for tp in self.consumer.commit(offsets=offsets, asynchronous=False) or ():
                if tp.error is not None:
                    raise KafkaException(tp.error)
        except KafkaException as error:
            self._raise_if_denied(error.args[0])
            raise Aborted(f"the offsets were not committed: {self._clients.explain(error.args[0])}") from None

    def note_committed(self, checkpoints: Iterable[Checkpoint]) -> None:
        for checkpoint in checkpoints:
            start = max(checkpoint.offset, self._owned[checkpoint.partition].start)
            self._owned[checkpoint.partition] = _Position(checkpoint, start)

    def rewind(self, partitions: Iterable[int] | None = None) -> None:
        """Seeks back to the committed offsets, which aborting a transaction does not do."""
        with self._translating_errors():
            for partition in self._owned if partitions is None else partitions:
                self._seek(TopicPartition(self._topic, partition, self._owned[partition].start))

    def pause(self, partitions: Iterable[int]) -> None:
        pausing = set(partitions)
        self._paused |= pausing
        with self._translating_errors():
            self.consumer.pause(self._topic_partitions(pausing))
        self.rewind(pausing)

    def resume(self) -> None:
        if self._paused:
            with self._translating_errors():
                self.consumer.resume(self._topic_partitions(self._paused))
            self.rewind(self._paused)
            self._paused.clear()

    def lag(self) -> dict[int, int]:
        lag = {}
        with self._translating_errors():
            for tp in self._topic_partitions(self._owned):
                _, high = self.consumer.get_watermark_offsets(tp, cached=True)
                lag[tp.partition] = max(0, high - self._owned[tp.partition].start)
        return lag

    def end_offsets(self, partitions: int) -> dict[int, int]:
        """Returns each partition's last stable offset. Partitions that never held a record are left out."""
        with self._translating_errors():
            ends = {partition: self._watermarks(partition)[1] for partition in range(partitions)}
        return {partition: end for partition, end in ends.items() if end > 0}

    def has_committed(self, offsets: Mapping[int, int]) -> bool:
        if any(not it.is_saved or it.committed < offsets.get(partition, 0) for partition, it in self._owned.items()):
            return False
        if not (of_others := offsets.keys() - self._owned.keys()):
            return True
        try:
            committed = self.consumer.committed(self._topic_partitions(of_others), _IDLE_SECONDS)
        except KafkaException:
            return False
        return all(tp.offset >= offsets[tp.partition] for tp in committed)

    def close(self) -> None:
        with suppress(KafkaException):
            self.consumer.close()

    def _read(self, records: dict[int, list[Record]], ends: dict[int, int]) -> None:
        """Waits for a first record, then reads on until the batch is full or its time is up."""
        if (first := self.consumer.poll(_IDLE_SECONDS)) is None:
            return
        stream, messages, count, size = self._stream, [first], 0, 0
        self._active_at = time.monotonic()
        deadline = self._active_at + stream.batch_time.total_seconds()
        while not self._rebalanced:
            count += len(messages)
            size += sum(map(len, messages))
            if any(map(Message.error, messages)):
                messages = [message for message in messages if self._is_record(message, ends)]
            for partition, group in groupby(messages, Message.partition):
                run: list[Any] = list(group)
                size += _estimate_keys_and_headers(run)
                records.setdefault(partition, []).extend(run)  # type: ignore[arg-type]
            left = deadline - time.monotonic()
            if count >= stream.batch_records or size >= stream.batch_bytes or left <= 0 or self._stop.is_set():
                return
            would_fit = (stream.batch_bytes - size) * count // max(size, 1) + 1
            wanted = min(stream.batch_records - count, would_fit, _READ_RECORDS)
            messages = self.consumer.consume(wanted, min(left, _READ_SECONDS))

    def _is_record(self, message: Any, ends: dict[int, int]) -> bool:
        if (error := message.error()) is None:
            return True
        reason = self._clients.explain(error)
        self._raise_if_denied(error)
        if error.code() == KafkaError._PARTITION_EOF:
            ends[message.partition()] = message.offset()
        elif error.code() in _GROUP_CONFLICTS:
            raise InfrastructureError(f"cannot join group '{self._clients.group}': {reason}")
        elif error.code() in _UNREADABLE:
            raise InfrastructureError(f"cannot read partition {message.partition()} of '{self._topic}': {reason}")
        elif error.fatal() or error.code() in _ENDS_THE_SESSION:
            raise SessionLost(f"reading '{self._topic}' failed: {reason}")
        else:
            self._clients.log.warning("consumer error", reason=reason)
        return False

    def _on_assign(self, consumer: Consumer, tps: list[TopicPartition]) -> None:
        self._rebalanced = True
        try:
            with self._translating_errors():
                checkpoints = self._resume_at(self._stable_offsets(tps))
                gained = {checkpoint.partition: self._position(checkpoint) for checkpoint in checkpoints}
                starts = [TopicPartition(self._topic, partition, it.start) for partition, it in gained.items()]
                (consumer.incremental_assign if self._incremental else consumer.assign)(starts)
        except Exception as failure:
            self._callback_failure = failure
            return
        self._owned.update(gained)
        self.joined = True
        if gained:
            self._clients.log.info("partitions assigned", offsets={p.partition: p.offset for p in starts})

    def _on_revoke(self, consumer: Consumer, tps: list[TopicPartition]) -> None:
        """Forgets partitions that were revoked or lost."""
        self._rebalanced = True
        partitions = {tp.partition for tp in tps}
        if paused := partitions & self._paused:
            # librdkafka would remember the pause if the partition came back.
            with suppress(KafkaException):
                consumer.resume(self._topic_partitions(paused))
        self._paused -= partitions
        self._owned = {partition: at for partition, at in self._owned.items() if partition not in partitions}
        if partitions:
            self._clients.log.info("partitions revoked", partitions=sorted(partitions))

    def _stable_offsets(self, tps: list[TopicPartition]) -> list[TopicPartition]:
        """Returns the group's offsets. The broker withholds one while its last owner's transaction is open."""
        deadline = time.monotonic() + self._stream.transaction_timeout.total_seconds() + _ABORT_DELAY_SECONDS
        while tps:
            try:
                committed = self.consumer.committed(tps, _ATTEMPT_SECONDS)
                if failed := [tp.error for tp in committed if tp.error is not None]:
                    raise KafkaException(failed[0])
                return committed
            except KafkaException as error:
                self._raise_if_denied(error.args[0])
                if self._stop.wait(_READ_SECONDS) or time.monotonic() > deadline:
                    raise
        return []

    def _position(self, checkpoint: Checkpoint) -> _Position:
        offset, partition = checkpoint.offset, checkpoint.partition
        low, high = self._watermarks(partition)
        if offset > high:
            raise InfrastructureError(
                f"group '{self._clients.group}' is at offset {offset} in partition {partition} of '{self._topic}', "
                f"which ends at {high}: the topic has lost records. Say where to go on with `validator reset`."
            )
        if offset < low:
            gap = f"offsets {offset} to {low - 1} in partition {partition} of '{self._topic}' were deleted unread"
            if not self._stream.skip_retention_gap:
                raise InfrastructureError(f"{gap}. To go on without them, run with --skip-retention-gap.")
            self._clients.log.warning("retention gap skipped", reason=gap)
        return _Position(checkpoint, max(offset, low), is_saved=False)

    def _watermarks(self, partition: int) -> tuple[int, int]:
        return self.consumer.get_watermark_offsets(TopicPartition(self._topic, partition), _REQUEST_SECONDS)

    def _seek(self, tp: TopicPartition) -> None:
        """Seeks, and retries: a partition that was just assigned refuses until its fetcher has started."""
        deadline = time.monotonic() + _ATTEMPT_SECONDS
        while True:
            try:
                self.consumer.seek(tp)
                return
            except KafkaException as error:
                if error.args[0].code() != KafkaError._STATE or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    def _rejoin_after_lost_heartbeat(self) -> None:
        """Ends the session after a heartbeat has timed out.

        The coordinator names new partitions once, in a heartbeat's response. If that is lost, nobody reads them.
        """
        lost_at = self._clients.heartbeat_lost_at
        if lost_at is not None and time.monotonic() > lost_at + _REJOIN_SECONDS:
            raise SessionLost("a heartbeat to the group went unanswered, and the answer may have held new partitions")

    def _check_brokers_if_silent(self) -> None:
        """Asks for the topic's metadata, since a consumer cannot tell a quiet topic from missing brokers."""
        if self._clients.all_brokers_down or time.monotonic() > self._active_at + _SILENCE_SECONDS:
            self._clients.all_brokers_down, self._active_at = False, time.monotonic()
            if error := self.consumer.list_topics(self._topic, 2 * _ATTEMPT_SECONDS).topics[self._topic].error:
                raise KafkaException(error)

    def _topic_partitions(self, partitions: Iterable[int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition) for partition in partitions]

    def _raise_if_denied(self, error: KafkaError) -> None:
        self._clients.raise_if_denied(error, f"Read on topic '{self._topic}'")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turns the client's errors into `SessionLost`, since a failed call leaves the consumer's position unknown."""
        try:
            yield
        except KafkaException as error:
            self._raise_if_denied(error.args[0])
            raise SessionLost(f"reading '{self._topic}' failed: {self._clients.explain(error.args[0])}") from None


def _estimate_keys_and_headers(records: list[Record]) -> int:
    """Returns about how many bytes they take in memory. It replaces a sampled record whose headers cannot be read."""
    sample, size = range(0, len(records), _SAMPLE_EVERY), 0
    for index in sample:
        size += len(records[index].key() or b"")
        try:
            for name, content in read_headers(records[index]) or ():
                size += len(name) + len(content or b"") + _HEADER_OVERHEAD_BYTES
        except HEADER_FAULTS:
            records[index] = WithoutHeaders(records[index])
    return size * len(records) // len(sample)
