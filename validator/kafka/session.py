"""The gate's connection to Kafka.

One session owns the consumer, the producer and the rebalance, so that no commit can span a change of a partition's
owner. After a failure that leaves their state unknown, the gate closes the session and opens a new one.
"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import islice

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from validator.clock import StopFlag, note_read
from validator.errors import InfrastructureError, UsageError
from validator.gate.session import (
    Aborted,
    Batch,
    Confirm,
    Declined,
    Offsets,
    Progress,
    Refused,
    SessionLost,
    TopicError,
)
from validator.kafka.admin import LATEST
from validator.kafka.checkpoint_log import CheckpointLog, CheckpointReader
from validator.kafka.checkpoints import Checkpoint, StreamIdentity
from validator.kafka.clients import Clients, NotYet, PermissionDenied
from validator.kafka.handover import require_let_go, still_reading
from validator.kafka.positions import Positions
from validator.kafka.sinks import Fencings, Recompress, Sink, TopicGone, TransactionalSink
from validator.kafka.source import Resumed, Source
from validator.kafka.starting import held_offsets
from validator.kafka.topic_watch import TopicWatch
from validator.records import Outgoing, TopicConstraints
from validator.settings.model import Delivery

_REQUEST_SECONDS = 3.0
# How long to wait for a topic's metadata. A new client has yet to connect and authenticate, and a broker that has just
# started, or has just created the topic, does not know of it at once.
_METADATA_SECONDS = 10.0
# A transaction with this many records is a busy stream's, and a producer with more topics than this is slow for it.
_BUSY_RECORDS, _FEW_TOPICS = 2000, 50
_FAVOUR_EVERY_SECONDS = 300.0
_NO_CONSTRAINTS = TopicConstraints()


class KafkaSession:
    """Implements the gate's `Session`, whose docstrings describe the methods."""

    def __init__(
        self,
        clients: Clients,
        prepared: Mapping[str, Positions],
        stop: StopFlag,
        fencings: Fencings,
        sources: Collection[str],
    ) -> None:
        """`prepared` is empty on the embedded broker, which cannot describe topics and keeps no checkpoints."""
        self._clients = clients
        self._prepared = prepared
        self._stop = stop
        self._fencings = fencings
        self._streams: dict[str, Positions | None] = {}
        self._failures: dict[str, Exception] = {}
        # The partitions of the outputs, as far as the present producer knows them, and of the quarantine topics.
        self._partition_counts: dict[str, int] = {}
        self._quarantine_partitions: dict[str, int] = {}
        self._sink: Sink | None = None
        self._may_favour_at = 0.0
        self._watch = TopicWatch(clients, stop, self._failures)
        self._checkpoints = CheckpointReader(clients, self._watch.admin, stop)
        self._source = Source(clients, stop, self._resume_at, self._failures)
        try:
            self._source.connect(next(iter(sources)), _REQUEST_SECONDS, _METADATA_SECONDS)
            self.add(sources)
            # The producer starts before the first poll joins the group, which ends this instance's last transaction.
            # Until then the group's offsets stay hidden.
            self._open_sink()
        except BaseException:
            self.close()
            raise
        clients.last_error = None

    @property
    def joined(self) -> bool:
        return self._source.joined

    def add(self, sources: Collection[str]) -> None:
        for source in sources:
            self._streams[source] = positions = self._prepared.get(source)
            if positions is not None:
                self._watch.add(positions.topics)
                self._note_outputs(positions)

    def remove(self, source: str) -> None:
        self._source.forget(source)
        self._watch.remove(source)
        self._failures.pop(source, None)
        self._streams.pop(source, None)
        # The smallest limit sets the size of the producer's batches, so that of a stream which is gone must go too.
        self._clients.compression.limits.clear()
        for positions in filter(None, self._streams.values()):
            self._note_outputs(positions)

    def take_failures(self) -> Mapping[str, Exception]:
        failures = {source: error for source, error in self._failures.items() if source in self._streams}
        self._failures.clear()
        return failures

    def waiting_for(self, source: str) -> str:
        return self._watch.missing.get(source, ("", 0.0))[0]

    def constraints(self, source: str) -> TopicConstraints:
        positions = self._streams[source]
        return _NO_CONSTRAINTS if positions is None else positions.topics.constraints

    def poll(self) -> dict[str, Batch]:
        if self._sink is not None:
            # This serves the producer's logs and token refreshes while there is nothing to write.
            self._sink.producer.poll(0)
        missing = self._watch.missing
        self._source.follow(self._streams.keys() - missing.keys() if missing else self._streams.keys())
        batches = self._source.poll()
        note_read()
        try:
            # The check comes after the read, so that no record of a re-created source passes for one of the old.
            self._check({*batches, *self._source.take_suspects()})
            self._watch.check_idle_streams()
        except Aborted as abort:
            if batches:
                self._clients.log.warning("batch dropped", reason=str(abort))
            self._source.rewind(batches)
            return {}
        # A stream that lacks a topic is given up until the topic is back, and is then assigned again.
        for source in missing:
            self._source.forget(source)
        return {name: it for name, it in batches.items() if name not in missing and name not in self._failures}

    def commit(self, outputs: Sequence[Outgoing], progress: Mapping[str, Progress], confirm: Confirm = None) -> None:
        checkpoints = [it for source, made in progress.items() for it in self._source.checkpoints(source, made)]
        if not checkpoints:
            return
        streams = [positions for source in progress if (positions := self._streams[source])]
        # The counts are written after the records, so that without a transaction a crash cannot make them too high.
        saved = [checkpoint.as_record() for checkpoint in checkpoints] if streams else []
        saved += [
            it.as_count() for it in checkpoints if it.quarantine and progress[it.source].quarantined.get(it.partition)
        ]
        if gained := [positions for positions in streams if self._source.has_unsaved(positions.source)]:
            confirm = partial(self._confirm_first_commit, gained, confirm)
        try:
            while not self._try_to_commit(streams, outputs, saved, checkpoints, confirm):
                continue
        except Aborted as abort:
            log = self._clients.log.debug if isinstance(abort, Declined) else self._clients.log.warning
            log("batch aborted", reason=str(abort), records=len(outputs))
            raise
        except Refused as refusal:
            if len(outputs) == 1 and not refusal.predicted:
                own_log = streams[0].clients.log if len(streams) == 1 else self._clients.log
                own_log.warning("record refused", reason=str(refusal), topic=outputs[0][0])
            raise
        self._source.note_committed(checkpoints)
        if len(outputs) >= _BUSY_RECORDS and len(self._partition_counts) > _FEW_TOPICS:
            self._favour(streams[0])
        for positions in gained:
            positions.has_committed = True

    def rewind(self, sources: Iterable[str]) -> None:
        self._source.rewind(sources)

    def pause(self, source: str, partitions: Iterable[int]) -> None:
        self._source.pause(source, partitions)

    def resume(self, source: str) -> None:
        self._watch.note_paused(source)
        self._source.resume(source)

    def lag(self, source: str) -> Mapping[int, int]:
        return self._source.lag(source)

    def assigned_at(self, source: str) -> Mapping[int, float]:
        return self._source.assigned_at(source)

    def partition_count(self, topic: str, *, wanted: int = 1) -> int:
        if self._partition_counts.get(topic, 0) < self._quarantine_partitions.get(topic, wanted):
            self._partition_counts[topic] = self._count_partitions(topic)
        return self._partition_counts[topic]

    def has_committed(self, offsets: Offsets) -> bool:
        return not self._watch.missing and self._source.has_committed(offsets)

    def end_offsets(self) -> Offsets:
        try:
            usable = self._check(self._streams)
            partitions = {source: range(self._source_partitions(source)) for source in usable}
            with self._watch.translating_errors():
                ends = self._watch.admin.offsets_in(partitions, LATEST)
        except Aborted as abort:
            raise SessionLost(str(abort)) from None
        return {source: {at: end for at, end in of_source.items() if end > 0} for source, of_source in ends.items()}

    def close(self) -> None:
        if self._sink is not None:
            self._sink.close()
            self._sink = None
        self._source.close()
        self._watch.admin.close()

    def _check(self, sources: Collection[str]) -> set[str]:
        """Returns the streams that can deliver now."""
        usable = self._watch.check(sources)
        for positions in filter(None, map(self._streams.get, usable)):
            self._note_outputs(positions)
        return usable | {source for source in sources if source in self._streams and self._streams[source] is None}

    def _note_outputs(self, positions: Positions) -> None:
        """Tells the producer what a stream's outputs accept."""
        topics = positions.topics
        for topic in filter(None, (topics.valid, topics.quarantine)):
            if topic.max_bytes:
                self._clients.compression.limits[topic.name] = topic.max_bytes
        if topics.quarantine is not None:
            self._quarantine_partitions[topics.quarantine.name] = topics.quarantine.partitions
        if positions.log and topics.checkpoints and positions.log.topic.id != topics.checkpoints.id:
            positions.log = CheckpointLog(topics.checkpoints, positions.source)

    def _source_partitions(self, source: str) -> int:
        positions = self._streams[source]
        return self._count_partitions(source) if positions is None else positions.topics.source.partitions

    def _resume_at(self, committed: Mapping[str, list[TopicPartition]]) -> dict[str, Resumed]:
        """Says where to go on in newly assigned partitions. It leaves out the streams that cannot go on."""
        resumed: dict[str, Resumed] = {}
        try:
            # Another member may already have committed offsets of a re-created source, which this check finds.
            usable = self._check(committed)
            streams = {source: positions for source in usable if (positions := self._streams[source])}
            logs = [it.log for name, it in streams.items() if it.log and it.needs_checkpoints(committed[name])]
            with self._watch.translating_errors():
                unread = self._checkpoints.catch_up(logs, settled=True)
                partitions = {source: [tp.partition for tp in committed[source]] for source in streams}
                held = held_offsets(self._watch.admin, partitions)
        except Aborted as abort:
            raise SessionLost(str(abort)) from None
        for source in usable - streams.keys():
            identity = StreamIdentity(self._clients.group, source, "", "", "")
            starts = {tp.partition: max(tp.offset, 0) for tp in committed[source]}
            resumed[source] = [(identity.checkpoint_at(at, offset), offset) for at, offset in starts.items()]
        for source, positions in streams.items():
            try:
                if positions.log and positions.log.topic.name in unread:
                    raise unread[positions.log.topic.name]
                offsets = {tp.partition: tp if tp.offset >= 0 else None for tp in committed[source]}
                resumed[source] = positions.resume_at(offsets, held[source])
            except (InfrastructureError, UsageError) as failure:
                self._failures[source] = failure
        return resumed

    def _confirm_first_commit(self, streams: Collection[Positions], confirm: Confirm) -> bool:
        """Makes sure that no other group has these streams. This is step 4 in `handover`."""
        contested = {positions.log: positions for positions in streams if positions.log and positions.is_contested}
        describe_group, lost = cache(self._watch.admin.group), {}
        with self._watch.translating_errors():
            for positions in contested.values():
                try:
                    for checkpoint in positions.of_other_groups:
                        require_let_go(describe_group(checkpoint.group), checkpoint)
                except (NotYet, PermissionDenied) as failure:
                    lost[positions.source] = failure
            # The rivals are looked for last, so that a group which has come and gone by now is found too.
            rivals, unread = self._checkpoints.rivals(contested)
        lost |= {contested[log].source: still_reading(group, contested[log].source) for log, group in rivals.items()}
        self._failures |= lost
        if failure_to_read := next(iter(unread.values()), None):
            raise Aborted(str(failure_to_read))
        return not lost and (confirm is None or confirm())

    def _try_to_commit(
        self,
        streams: Collection[Positions],
        outputs: Sequence[Outgoing],
        saved: list[Outgoing],
        checkpoints: list[Checkpoint],
        confirm: Confirm,
    ) -> bool:
        """Writes and commits the batch. Returns False if a producer with another compression has to send it again."""
        offsets = [checkpoint.as_offset() for checkpoint in checkpoints]
        if (sink := self._sink_for(streams)) is None:
            self._source.commit(offsets)
            return True
        try:
            if isinstance(sink, TransactionalSink):
                sink.commit([*outputs, *saved], offsets, self._source.group_metadata, confirm)
                return True
            if confirm is not None and not confirm():
                raise Declined("another group has the stream")
            # Without a transaction the offsets are committed last, so a crash can repeat records but not lose any.
            sink.write(outputs)
            sink.write(saved)
        except Recompress:
            return False
        except (TopicError, TopicGone) as failure:
            # The other streams go on with a new producer. The next poll finds out which topic is missing.
            sink.needs_restart = True
            raise Aborted(str(failure)) if isinstance(failure, TopicGone) else failure from None
        self._source.commit(offsets)
        return True

    def _favour(self, busiest: Positions) -> None:
        """Has the producer replaced if a busy stream comes late among its topics.

        librdkafka looks up each record's topic in a list, in the order of first use. Behind 500 others that takes a
        quarter of the record's whole time.
        """
        is_late = busiest.clients.stream.valid not in set(islice(self._partition_counts, _FEW_TOPICS))
        if is_late and self._sink is not None and time.monotonic() >= self._may_favour_at:
            self._sink.needs_restart, self._may_favour_at = True, time.monotonic() + _FAVOUR_EVERY_SECONDS

    def _sink_for(self, streams: Collection[Positions]) -> Sink | None:
        if self._sink is not None and self._sink.needs_restart:
            self._sink.close()
            self._open_sink()
        if self._sink is not None and streams:
            self._sink.topics = [it.name for of in streams for it in (of.topics.valid, of.topics.quarantine) if it]
            # Counting loads the topics' metadata, for which the batch would otherwise wait a second.
            for positions in streams:
                for topic in positions.topics.outputs:
                    self.partition_count(topic.name)
        return self._sink

    def _open_sink(self) -> None:
        stream = self._clients.stream
        if stream.valid is None:
            return
        self._partition_counts.clear()
        if stream.delivery is Delivery.EXACTLY_ONCE:
            self._sink = sink = TransactionalSink(self._clients, self._stop, self._fencings)
            # A producer that is not yet connected would wait half a second to look for its coordinator again.
            sink.load_metadata(list(self._streams)[:1])
            sink.start()
        else:
            self._sink = Sink(self._clients, self._stop)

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
                raise TopicError(
                    f"topic '{topic}' no longer exists. Create it, or take the stream out of the settings."
                )
            if overdue or self._stop.wait(0.1):
                raise SessionLost(f"topic '{topic}' is not available")
