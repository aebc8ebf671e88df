"""The gate's connection to Kafka.

One session owns the consumer, the producer and the rebalance, so that no commit can span a change of a partition's
owner. After a failure that leaves their state unknown, the gate closes the session and opens a new one.
"""

import time
from collections.abc import Iterable, Mapping, Sequence

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from validator.clock import StopFlag, note_read
from validator.errors import InfrastructureError
from validator.gate.session import Aborted, Batch, Confirm, Declined, Refused, SessionLost
from validator.kafka.checkpoints import Checkpoint, StreamIdentity, checkpoint_topic
from validator.kafka.clients import Clients
from validator.kafka.positions import Positions
from validator.kafka.sinks import Fencings, Recompress, Sink, TransactionalSink
from validator.kafka.source import Source
from validator.kafka.stream_topics import StreamTopics
from validator.records import Outgoing, TopicConstraints
from validator.settings.model import Delivery

_REQUEST_SECONDS = 3.0
# How long to wait for a topic's metadata. A new client has yet to connect and authenticate, and a broker that has just
# started, or has just created the topic, does not know of it at once.
_METADATA_SECONDS = 10.0
_NO_CONSTRAINTS = TopicConstraints()


class KafkaSession:
    """Implements the gate's `Session`, whose docstrings describe the methods."""

    def __init__(self, clients: Clients, topics: StreamTopics | None, stop: StopFlag, fencings: Fencings) -> None:
        """`topics` is None on the embedded broker, which cannot describe topics and keeps no checkpoints."""
        self._clients = clients
        self._topics = topics
        self._stop = stop
        self._fencings = fencings
        self._partition_counts: dict[str, int] = {}
        self._sink: Sink | None = None
        self._source = Source(clients, stop, self._resume_at)
        try:
            self._source_partitions = self._count_partitions(clients.stream.source)
            self._identity = self._current_identity()
            # The producer starts first, which ends this instance's last transaction. Until then the group's offsets
            # stay hidden.
            self._open_sink()
            self._source.join()
        except BaseException:
            self.close()
            raise
        clients.last_error = None

    @property
    def joined(self) -> bool:
        return self._source.joined

    @property
    def constraints(self) -> TopicConstraints:
        return _NO_CONSTRAINTS if self._topics is None else self._topics.constraints

    def poll(self) -> Batch:
        if self._sink is not None:
            # This serves the producer's logs and token refreshes while there is nothing to write.
            self._sink.producer.poll(0)
        batch = self._source.poll()
        note_read()
        if self._topics is None:
            return batch
        self._topics.refresh_if_due()
        try:
            # The check comes after the read, so that no record of a re-created source passes for one of the old.
            if batch.next_offsets or self._topics.source.id != self._identity.source_id:
                self._topics.require_source(self._identity.source_id)
        except Aborted as abort:
            self._clients.log.warning("batch dropped", reason=str(abort))
            self._source.rewind()
            return Batch()
        return batch

    def commit(
        self,
        outputs: Sequence[Outgoing],
        next_offsets: Mapping[int, int],
        quarantined: Mapping[int, int],
        confirm: Confirm = None,
    ) -> None:
        if not (checkpoints := self._source.checkpoints(next_offsets, quarantined)):
            return
        # The counts are written after the records, so that without a transaction a crash cannot make them too high.
        saved = [] if self._topics is None else [checkpoint.as_record() for checkpoint in checkpoints]
        saved += [it.as_count() for it in checkpoints if it.quarantine and quarantined.get(it.partition)]
        try:
            while not self._try_to_commit(outputs, saved, checkpoints, confirm):
                continue
        except Aborted as abort:
            log = self._clients.log.debug if isinstance(abort, Declined) else self._clients.log.warning
            log("batch aborted", reason=str(abort), records=len(outputs))
            raise
        except Refused as refusal:
            if len(outputs) == 1 and not refusal.predicted:
                self._clients.log.warning("record refused", reason=str(refusal), topic=outputs[0][0])
            raise
        self._source.note_committed(checkpoints)

    def rewind(self) -> None:
        self._source.rewind()

    def pause(self, partitions: Iterable[int]) -> None:
        self._source.pause(partitions)

    def resume(self) -> None:
        if self._topics is not None:
            self._topics.refresh_if_due(paused=True)
        self._source.resume()

    def lag(self) -> Mapping[int, int]:
        return self._source.lag()

    def partition_count(self, topic: str, *, wanted: int = 1) -> int:
        quarantine = self._topics and self._topics.quarantine
        if quarantine and quarantine.name == topic:
            wanted = quarantine.partitions
        if self._partition_counts.get(topic, 0) < wanted:
            self._partition_counts[topic] = self._count_partitions(topic)
        return self._partition_counts[topic]

    def has_committed(self, offsets: Mapping[int, int]) -> bool:
        return self._source.has_committed(offsets)

    def end_offsets(self) -> Mapping[int, int]:
        return self._source.end_offsets(self._source_partitions)

    def close(self) -> None:
        if self._sink is not None:
            self._sink.close()
            self._sink = None
        self._source.close()

    def _try_to_commit(
        self, outputs: Sequence[Outgoing], saved: list[Outgoing], checkpoints: list[Checkpoint], confirm: Confirm
    ) -> bool:
        """Writes and commits the batch. Returns False if a producer with another compression has to send it again."""
        if self._sink is not None and self._sink.needs_restart:
            self._sink.close()
            self._open_sink()
        offsets = [checkpoint.as_offset() for checkpoint in checkpoints]
        try:
            if isinstance(self._sink, TransactionalSink):
                self._sink.commit([*outputs, *saved], offsets, self._source.group_metadata, confirm)
                return True
            # Without a transaction the offsets are committed last, so a crash can repeat records but not lose any.
            if self._sink is not None:
                self._sink.write(outputs)
                self._sink.write(saved)
        except Recompress:
            return False
        self._source.commit(offsets)
        return True

    def _current_identity(self) -> StreamIdentity:
        if self._topics is None:
            return StreamIdentity(self._clients.group, self._clients.stream.source, "", "", "")
        try:
            self._topics.refresh()
        except Aborted as abort:
            raise SessionLost(str(abort)) from None
        return self._topics.identity

    def _resume_at(self, committed: list[TopicPartition]) -> list[Checkpoint]:
        if self._topics is None:
            return [self._identity.checkpoint_at(tp.partition, max(tp.offset, 0)) for tp in committed]
        # Another member may already have committed offsets of a re-created source, which this session does not know.
        if committed and self._current_identity().source_id != self._identity.source_id:
            raise SessionLost(f"source topic '{self._identity.source}' was re-created")
        return Positions(self._clients, self._topics, self._stop).resume_at(committed, self._identity)

    def _open_sink(self) -> None:
        stream = self._clients.stream
        if stream.valid is None:
            return
        if stream.delivery is Delivery.EXACTLY_ONCE:
            self._sink = sink = TransactionalSink(self._clients, self._stop, self._fencings)
        else:
            self._sink = Sink(self._clients, self._stop)
        # Counting also loads the topics' metadata, for which the first batch would otherwise wait a second.
        checkpoints = None if self._topics is None else checkpoint_topic(stream.valid)
        for topic in filter(None, (stream.valid, stream.quarantine, checkpoints)):
            self._partition_counts[topic] = self._count_partitions(topic)
        if stream.delivery is Delivery.EXACTLY_ONCE:
            sink.start()

    def _count_partitions(self, topic: str) -> int:
        """Counts through the client that will use the topic, so that the client learns of new partitions too."""
        client = self._source.consumer if self._sink is None else self._sink.producer
        deadline = time.monotonic() + _METADATA_SECONDS
        while True:
            try:
                found = client.list_topics(topic, _REQUEST_SECONDS).topics[topic]
            except KafkaException as error:
                # This lets the client report the cause.
                client.poll(0)
                # The next session's client would start connecting from nothing, and so never outlast a slow handshake.
                if time.monotonic() < deadline and not self._stop.wait(0.1):
                    continue
                raise SessionLost(f"the brokers are out of reach: {self._clients.explain(error.args[0])}") from None
            if found.error is None and found.partitions:
                return len(found.partitions)
            if found.error is not None:
                self._clients.raise_if_denied(found.error, f"Describe on topic '{topic}'")
            overdue = time.monotonic() > deadline
            if overdue and found.error is not None and found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise InfrastructureError(f"topic '{topic}' no longer exists. Create it, and start the gate again.")
            if overdue or self._stop.wait(0.1):
                raise SessionLost(f"topic '{topic}' is not available")
