"""The consumer of a session: its group membership, its batches, and its position in each partition."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, Message, TopicPartition

from validator.clock import StopFlag
from validator.errors import InfrastructureError
from validator.gate.session import Aborted, Batch, Offsets, Progress, SessionLost, TopicError
from validator.kafka import config
from validator.kafka.background import ends_in_time, in_background
from validator.kafka.batch_timer import BatchTimer
from validator.kafka.checkpoint_log import ABORT_DELAY_SECONDS
from validator.kafka.checkpoints import Checkpoint
from validator.kafka.clients import Clients, denied
from validator.kafka.handover import UNREACHABLE_OFFSET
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
_ATTEMPT_SECONDS = 2.0
# The gate gives up on an offset commit after this many waits of `_ATTEMPT_SECONDS`.
_COMMIT_WAITS = 10
_SILENCE_SECONDS = 30.0
# The gate rejoins this long after the last lost heartbeat, so that a series of them costs only one rebalance.
_REJOIN_SECONDS = 6.0

# After one of these the consumer has lost its place in a topic, which may have been deleted or have lost records.
_PLACE_LOST = (
    KafkaError._AUTO_OFFSET_RESET,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
)
# librdkafka moves on past some batches that it cannot read, so going on would lose their records.
_UNREADABLE = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)
_GROUP_CONFLICTS = (
    KafkaError.FENCED_INSTANCE_ID,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_GROUP_ID,
)

# For each newly assigned partition of a topic: its checkpoint, and the offset to read from.
Resumed = list[tuple[Checkpoint, int]]


@dataclass(slots=True)
class _Position:
    checkpoint: Checkpoint
    # Where reading goes on after a rewind. It is beyond the checkpoint only if a retention gap was skipped.
    start: int
    # False until this session has committed the checkpoint, which it does even if the partition stays idle.
    is_saved: bool = True
    assigned_at: float = field(default_factory=time.monotonic)

    @property
    def committed(self) -> int:
        return self.checkpoint.offset


class Source:
    """Reads the topics that it follows.

    A topic's positions are set only when its partitions are assigned. So to start a topic afresh, the consumer forgets
    them, leaves the topic out of its subscription until the group has revoked it, and then subscribes to it again.
    """

    def __init__(
        self,
        clients: Clients,
        stop: StopFlag,
        resume_at: Callable[[Mapping[str, list[TopicPartition]]], Mapping[str, Resumed]],
        failures: dict[str, Exception],
    ) -> None:
        """`resume_at` turns the group's offsets in newly assigned partitions into the places to go on from.

        The topics that can no longer be read are added to `failures`.
        """
        self._resume_at = resume_at
        self._failures = failures
        self._clients = clients
        self._stream = clients.stream
        self._stop = stop
        self._incremental = config.assigns_incrementally(config.consumer_properties(clients.settings, clients.stream))
        self._subscribed: frozenset[str] = frozenset()
        self._assigned: dict[str, set[int]] = defaultdict(set)
        # A topic that is assigned is in one of these two: either it is read, or it waits to be revoked.
        self._owned: dict[str, dict[int, _Position]] = {}
        self._forgotten: set[str] = set()
        self._paused: dict[str, set[int]] = defaultdict(set)
        self._unsaved: set[str] = set()
        self._suspects: set[str] = set()
        self._rebalanced = False
        self._callback_failure: Exception | None = None
        self._stuck_commit: Future[Any] | None = None
        self._active_at = time.monotonic()
        self._timer = BatchTimer(clients.stream)
        self.joined = False
        self.group_metadata: Any = None
        self.consumer = clients.consumer()
        self._metadata_before_joining = self.consumer.consumer_group_metadata()

    def connect(self, topic: str, attempt_seconds: float, seconds: float) -> None:
        """Waits until a broker has answered a request for a topic's metadata."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                self.consumer.list_topics(topic, attempt_seconds)
                return
            except KafkaException as error:
                # This lets the client report the cause.
                self.consumer.poll(0)
                # The next session's client would start connecting from nothing, and so never outlast a slow handshake.
                if time.monotonic() > deadline or self._stop.wait(0.1):
                    raise SessionLost(f"the brokers are out of reach: {self._clients.explain(error.args[0])}") from None

    def follow(self, topics: Set[str]) -> None:
        """Subscribes to these topics. The caller has made it `forget` any others."""
        wanted = topics - self._forgotten if self._forgotten else topics
        if wanted != self._subscribed:
            self._subscribed = frozenset(wanted)
            with self._translating_errors():
                if wanted:
                    self.consumer.subscribe(sorted(wanted), on_assign=self._on_assign, on_revoke=self._on_revoke)
                else:
                    self.consumer.unsubscribe()

    def forget(self, topic: str) -> None:
        """Drops a topic's positions. Nothing more of it is read until the group has assigned it again."""
        self._owned.pop(topic, None)
        self._unsaved.discard(topic)
        if topic in self._assigned:
            self._forgotten.add(topic)
            self._paused[topic] |= self._assigned[topic]
            with suppress(KafkaException):
                self.consumer.pause(_topic_partitions(topic, self._assigned[topic]))

    def take_suspects(self) -> set[str]:
        """Returns the topics about which the client has reported an error since the last call."""
        suspects, self._suspects = self._suspects, set()
        return suspects

    def poll(self) -> dict[str, Batch]:
        """Reads the batches. Rebalance callbacks run only in here, and so never while a transaction is open."""
        records: dict[str, dict[int, list[Record]]] = defaultdict(dict)
        ends: dict[str, dict[int, int]] = defaultdict(dict)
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
            self.rewind(self._owned)
            return {}
        if not (self.joined or config.is_classic(self._clients.settings)):
            # This protocol calls nothing back for an empty first assignment, but the member gets its first epoch.
            self.joined = self.group_metadata != self._metadata_before_joining
        topics = (topic for topic in {*records, *ends, *self._unsaved} if topic in self._owned)
        batches = {topic: self._batch(topic, records[topic], ends[topic]) for topic in topics}
        return {topic: batch for topic, batch in batches.items() if batch.next_offsets}

    def checkpoints(self, topic: str, progress: Progress) -> list[Checkpoint]:
        """Returns the checkpoints that a commit of this progress has to store."""
        return [
            self._owned[topic][partition].checkpoint.advanced(offset, progress.quarantined.get(partition, 0))
            for partition, offset in self._advances(topic, progress.next_offsets).items()
        ]

    def has_unsaved(self, topic: str) -> bool:
        """Whether the topic has a partition in which nothing was committed since it was assigned."""
        return topic in self._unsaved

    def commit(self, offsets: list[TopicPartition]) -> None:
        """Commits offsets outside any transaction.

        The call has no timeout, and can block for as long as the coordinator is away, so a thread makes it.
        """
        call = in_background(lambda: self.consumer.commit(offsets=offsets, asynchronous=False))
        if not ends_in_time(call, _ATTEMPT_SECONDS, _COMMIT_WAITS):
            self._stuck_commit = call
            raise SessionLost("the group's coordinator did not answer in time")
        try:
            for tp in call.result() or ():
                if tp.error is not None:
                    raise KafkaException(tp.error)
        except KafkaException as error:
            self._clients.raise_if_denied(error.args[0], f"Read on topic '{offsets[0].topic}'")
            raise Aborted(f"the offsets were not committed: {self._clients.explain(error.args[0])}") from None

    def note_committed(self, checkpoints: Iterable[Checkpoint]) -> None:
        for checkpoint in checkpoints:
            owned = self._owned[checkpoint.source]
            start = max(checkpoint.offset, owned[checkpoint.partition].start)
            owned[checkpoint.partition] = _Position(checkpoint, start, True, owned[checkpoint.partition].assigned_at)
        self._unsaved = {topic for topic in self._unsaved if not all(it.is_saved for it in self._owned[topic].values())}

    def rewind(self, topics: Iterable[str]) -> None:
        """Seeks back to the committed offsets, which aborting a transaction does not do."""
        for topic in list(topics):
            self._rewind(topic, self._owned.get(topic, ()))

    def pause(self, topic: str, partitions: Iterable[int]) -> None:
        pausing = set(partitions)
        self._paused[topic] |= pausing
        with self._translating_errors():
            self.consumer.pause(_topic_partitions(topic, pausing))
        self._rewind(topic, pausing)

    def resume(self, topic: str) -> None:
        if topic in self._owned and (paused := self._paused.pop(topic, None)):
            with self._translating_errors():
                self.consumer.resume(_topic_partitions(topic, paused))
            self._rewind(topic, paused)

    def lag(self, topic: str) -> dict[int, int]:
        lag = {}
        with self._translating_errors():
            for partition, position in self._owned.get(topic, {}).items():
                _, high = self.consumer.get_watermark_offsets(TopicPartition(topic, partition), cached=True)
                lag[partition] = max(0, high - position.start)
        return lag

    def assigned_at(self, topic: str) -> dict[int, float]:
        return {partition: position.assigned_at for partition, position in self._owned.get(topic, {}).items()}

    def has_committed(self, offsets: Offsets) -> bool:
        of_others: list[TopicPartition] = []
        for topic, ends in offsets.items():
            owned = self._owned.get(topic, {})
            if any(it.committed < ends.get(partition, 0) for partition, it in owned.items()):
                return False
            of_others += _topic_partitions(topic, ends.keys() - owned.keys())
        if self._unsaved or not of_others:
            return not self._unsaved
        try:
            committed = self.consumer.committed(of_others, _IDLE_SECONDS)
        except KafkaException:
            return False
        return all(offsets[tp.topic][tp.partition] <= tp.offset < UNREACHABLE_OFFSET for tp in committed)

    def close(self) -> None:
        if self._stuck_commit is None:
            self._close()
        else:
            # A consumer must not be destroyed under a call. Its records are written, so a late commit loses none.
            self._stuck_commit.add_done_callback(lambda _: self._close())

    def _close(self) -> None:
        with suppress(KafkaException):
            self.consumer.close()

    def _batch(self, topic: str, records: dict[int, list[Record]], ends: dict[int, int]) -> Batch:
        for partition, position in self._owned[topic].items() if topic in self._unsaved else ():
            if not position.is_saved and partition not in self._paused.get(topic, ()):
                ends[partition] = max(ends.get(partition, 0), position.committed)
        for partition, run_of_records in records.items():
            ends[partition] = max(ends.get(partition, 0), run_of_records[-1].offset() + 1)
        return Batch(records, self._advances(topic, ends))

    def _advances(self, topic: str, offsets: Mapping[int, int]) -> dict[int, int]:
        """Returns those of `offsets` that would move the group forward, or save a position for the first time."""
        owned = self._owned[topic]
        return {at: offset for at, offset in offsets.items() if offset > owned[at].committed or not owned[at].is_saved}

    def _read(self, records: dict[str, dict[int, list[Record]]], ends: dict[str, dict[int, int]]) -> None:
        """Waits for a first record, then reads on until the batch is full or its time is up."""
        if (first := self.consumer.poll(_IDLE_SECONDS)) is None:
            return
        stream, messages, count, size = self._stream, [first], 0, 0
        self._active_at = time.monotonic()
        self._timer.open(self._active_at)
        count_unread = partial(self._count_unread, records)
        while not self._rebalanced:
            count += len(messages)
            size += sum(map(len, messages))
            if any(map(Message.error, messages)):
                messages = [message for message in messages if self._is_record(message, ends)]
            for topic, of_topic in self._runs_by_topic(messages):
                for partition, group in groupby(of_topic, Message.partition):
                    run: list[Any] = list(group)
                    size += _estimate_keys_and_headers(run)
                    records[topic].setdefault(partition, []).extend(run)  # type: ignore[arg-type]
            left = self._timer.seconds_left(time.monotonic(), count, size, count_unread)
            # A quiet topic's records wait for the whole batch, so one that has several topics closes at half the count.
            most = stream.batch_records if len(records) < 2 else stream.batch_records // 2
            if count >= most or size >= stream.batch_bytes or left <= 0 or self._stop.is_set():
                self._timer.close(count, size)
                return
            would_fit = (stream.batch_bytes - size) * count // max(size, 1) + 1
            wanted = min(most - count, would_fit, _READ_RECORDS)
            messages = self.consumer.consume(wanted, min(left, _READ_SECONDS))

    def _count_unread(self, records: dict[str, dict[int, list[Record]]]) -> float:
        """Returns how many offsets follow these records in their partitions, as of the last fetch."""
        try:
            return sum(
                max(
                    0,
                    self.consumer.get_watermark_offsets(TopicPartition(topic, at), cached=True)[1]
                    - run[-1].offset()
                    - 1,
                )
                for topic, runs in records.items()
                for at, run in runs.items()
            )
        except KafkaException:
            return math.inf

    def _runs_by_topic(self, messages: list[Message]) -> Iterable[tuple[Any, Iterable[Message]]]:
        """Groups consecutive records by topic. With only one topic, no record needs to be asked."""
        if len(self._assigned) == 1:
            return [(next(iter(self._assigned)), messages)]
        return groupby(messages, Message.topic)

    def _is_record(self, message: Any, ends: dict[str, dict[int, int]]) -> bool:
        if (error := message.error()) is None:
            return True
        code, topic = error.code(), message.topic()
        if code == KafkaError._PARTITION_EOF:
            ends[topic][message.partition()] = message.offset()
            return False
        reason = self._clients.explain(error)
        if code in (KafkaError.TOPIC_AUTHORIZATION_FAILED, *_UNREADABLE, *_PLACE_LOST):
            self._note_topic_error(message, reason)
        elif code in _GROUP_CONFLICTS:
            raise InfrastructureError(f"cannot join group '{self._clients.group}': {reason}")
        elif error.fatal() or code == KafkaError._FATAL:
            raise SessionLost(f"reading '{self._stream.source or self._stream.name}' failed: {reason}")
        else:
            self._raise_if_denied(error)
            self._clients.log.warning("consumer error", reason=reason)
        return False

    def _note_topic_error(self, message: Any, reason: str) -> None:
        code, topic = message.error().code(), message.topic() or self._stream.source
        if not topic and code == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            # The group's coordinator does not say which topic it refuses.
            self._suspects |= self._subscribed
            return
        if not topic:
            raise SessionLost(f"reading '{self._stream.name}' failed: {reason}")
        if topic in self._forgotten or topic not in self._subscribed:
            return
        self.forget(topic)
        if code in _PLACE_LOST:
            self._suspects.add(topic)
        elif code in _UNREADABLE:
            self._failures[topic] = TopicError(f"cannot read partition {message.partition()} of '{topic}': {reason}")
        else:
            self._failures[topic] = denied(f"Read on topic '{topic}'")

    def _on_assign(self, consumer: Consumer, tps: list[TopicPartition]) -> None:
        self._rebalanced = True
        try:
            with self._translating_errors():
                # The group may not have heard yet that this member has given a topic up.
                wanted = [tp for tp in tps if tp.topic in self._subscribed and tp.topic not in self._forgotten]
                resumed = self._resume_at(self._stable_offsets(wanted))
                starts = {(it.source, it.partition): start for places in resumed.values() for it, start in places}
                (consumer.incremental_assign if self._incremental else consumer.assign)(
                    [
                        TopicPartition(tp.topic, tp.partition, starts.get((tp.topic, tp.partition), OFFSET_END))
                        for tp in tps
                    ]
                )
        except Exception as failure:
            self._callback_failure = failure
            return
        for tp in tps:
            self._assigned[tp.topic].add(tp.partition)
        for topic in {tp.topic for tp in tps} - resumed.keys():
            self.forget(topic)
        for topic, places in resumed.items():
            gained = {it.partition: _Position(it, start, is_saved=False) for it, start in places}
            self._owned.setdefault(topic, {}).update(gained)
            self._unsaved.add(topic)
            offsets = {partition: position.start for partition, position in gained.items()}
            self._log_for(topic).info("partitions assigned", offsets=offsets)
        self.joined = True

    def _on_revoke(self, consumer: Consumer, tps: list[TopicPartition]) -> None:
        """Forgets partitions that were revoked or lost."""
        self._rebalanced = True
        for topic, revoked in _by_topic(tps).items():
            partitions = {tp.partition for tp in revoked}
            if paused := partitions & self._paused[topic]:
                # librdkafka would remember the pause if the partition came back.
                with suppress(KafkaException):
                    consumer.resume(_topic_partitions(topic, paused))
            self._paused[topic] -= partitions
            self._assigned[topic] -= partitions
            for partition in partitions:
                self._owned.get(topic, {}).pop(partition, None)
            if not self._assigned[topic]:
                del self._assigned[topic], self._paused[topic]
                self._forgotten.discard(topic)
                self.forget(topic)
            self._log_for(topic).info("partitions revoked", partitions=sorted(partitions))
        self.note_committed(())

    def _stable_offsets(self, tps: list[TopicPartition]) -> dict[str, list[TopicPartition]]:
        """Returns the group's offsets. The broker withholds one while its last owner's transaction is open."""
        deadline = time.monotonic() + self._stream.transaction_timeout.total_seconds() + ABORT_DELAY_SECONDS
        while tps:
            try:
                committed = self.consumer.committed(tps, _ATTEMPT_SECONDS)
                errors = [(tp.topic, tp.error) for tp in committed if tp.error is not None]
                if failed := [error for _, error in errors if error.code() != KafkaError.TOPIC_AUTHORIZATION_FAILED]:
                    raise KafkaException(failed[0])
            except KafkaException as error:
                self._raise_if_denied(error.args[0])
                if self._stop.wait(_READ_SECONDS) or time.monotonic() > deadline:
                    raise
                continue
            self._failures |= {topic: denied(f"Read on topic '{topic}'") for topic, _ in errors}
            return _by_topic(tp for tp in committed if tp.topic not in self._failures)
        return {}

    def _rewind(self, topic: str, partitions: Collection[int]) -> None:
        self._timer.note_seek(time.monotonic())
        try:
            for partition in partitions:
                self._seek(TopicPartition(topic, partition, self._owned[topic][partition].start))
        except KafkaException:
            # The partition has stopped fetching, as it does when its topic is deleted or has lost records.
            self.forget(topic)
            self._suspects.add(topic)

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
        """Asks for a topic's metadata, since a consumer cannot tell quiet topics from missing brokers."""
        if self._subscribed and (
            self._clients.all_brokers_down or time.monotonic() > self._active_at + _SILENCE_SECONDS
        ):
            self._clients.all_brokers_down, self._active_at = False, time.monotonic()
            topic = min(self._subscribed)
            if self.consumer.list_topics(topic, 2 * _ATTEMPT_SECONDS).topics[topic].error:
                self._suspects.add(topic)

    def _log_for(self, topic: str) -> Any:
        return self._clients.log.bind(stream=topic) if self._stream.pattern else self._clients.log

    def _raise_if_denied(self, error: KafkaError) -> None:
        self._clients.raise_if_denied(error, f"Read on topic '{self._stream.source or self._stream.pattern}'")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turns the client's errors into `SessionLost`, since a failed call leaves the consumer's position unknown."""
        try:
            yield
        except KafkaException as error:
            self._raise_if_denied(error.args[0])
            what = self._stream.source or self._stream.name
            raise SessionLost(f"reading '{what}' failed: {self._clients.explain(error.args[0])}") from None


def _topic_partitions(topic: str, partitions: Iterable[int]) -> list[TopicPartition]:
    return [TopicPartition(topic, partition) for partition in partitions]


def _by_topic(tps: Iterable[TopicPartition]) -> dict[str, list[TopicPartition]]:
    grouped: dict[str, list[TopicPartition]] = defaultdict(list)
    for tp in tps:
        grouped[tp.topic].append(tp)
    return grouped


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
