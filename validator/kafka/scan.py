"""Reads a topic's committed records between offsets that are fixed beforehand. It joins no group and commits nothing.

with closing(Scanner.of(settings)) as scanner:
    for partition, records in scanner.read(scanner.extent("orders")):
        ...
"""

import logging
import math
import time
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from validator.clock import note_read
from validator.errors import InfrastructureError, Problem, UsageError
from validator.kafka.clients import VAGUE_ERRORS, bad_properties, explain
from validator.kafka.config import CONSUMER_DEFAULTS, with_small_fetches
from validator.kafka.msk_iam import with_msk_iam
from validator.records import Record
from validator.settings.model import Connection
from validator.settings.properties import CONSUMER_PINS

_READ_RECORDS = 1000
_READ_SECONDS = 0.02
_RETRY_SECONDS = 0.05
_EARLIEST, _LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]

_DEFAULTS = {
    **CONSUMER_DEFAULTS,
    "client.id": "validator.scan",
    # The client requires a name, though nothing joins the group.
    "group.id": "validator.scan",
    "queued.max.messages.kbytes": 2048,
    # The end-of-partition event comes only after one empty fetch.
    "fetch.wait.max.ms": 50,
    # What matters reaches the error callback, and from there the message of a failure.
    "log_level": 0,
}
_MISSING = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_EXCEPTION)
_NO_LEADER_YET = (KafkaError.LEADER_NOT_AVAILABLE, KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.OFFSET_NOT_AVAILABLE)


class MissingTopic(UsageError):
    def __init__(self, topic: str) -> None:
        super().__init__(Problem(None, f"topic '{topic}' does not exist", "Check its name."))


@dataclass(frozen=True, slots=True)
class Extent:
    """The offsets of a topic to read. To read only a part, `dataclasses.replace` its `offsets`."""

    topic: str
    # There is a range for every partition. It is no count of records: markers and aborted records take offsets too.
    offsets: Mapping[int, range]
    # Partitions that end early, at a transaction that is still open. Committed records may lie behind it.
    unsettled: frozenset[int] = frozenset()
    # Only records with a timestamp from `since_ms` and before `until_ms` are read. Both are epoch milliseconds.
    since_ms: int | None = None
    until_ms: int | None = None

    @property
    def size(self) -> int:
        return sum(map(len, self.offsets.values()))


class Scanner:
    """Reads topics. It raises `MissingTopic`, `UsageError` for bad properties, and otherwise `InfrastructureError`."""

    def __init__(
        self, properties: Mapping[str, object], secrets: Collection[str] = (), *, timeout_seconds: float = 10.0
    ) -> None:
        """`properties` are librdkafka's, with `bootstrap.servers`. No message will quote one of `secrets`."""
        # librdkafka takes properties in order, and knows some under two names.
        given = {name: value for name, value in {**_DEFAULTS, **properties}.items() if name not in CONSUMER_PINS}
        self._properties: dict[str, Any] = {
            **with_msk_iam(with_small_fetches(given)),
            **CONSUMER_PINS,
            "error_cb": self._on_error,
        }
        self._properties["logger"] = logging.getLogger("librdkafka")
        self._secrets = secrets
        self._timeout = timeout_seconds
        self._last_error: KafkaError | None = None
        # Offsets that retention or a purge removed between `extent` and `read`, which goes on after them.
        self.expired = 0
        try:
            self._admin = AdminClient(self._properties)
        except KafkaException as error:
            raise bad_properties(explain(error.args[0], None, secrets)) from None

    @classmethod
    def of(cls, settings: Connection, *, timeout_seconds: float = 10.0) -> Self:
        properties = {**settings.kafka, **settings.consumer, "bootstrap.servers": settings.bootstrap_servers}
        return cls(properties, settings.secrets(), timeout_seconds=timeout_seconds)

    def extent(
        self, topic: str, *, since_ms: int | None = None, until_ms: int | None = None, settle_seconds: float = 3.0
    ) -> Extent:
        """Returns the offsets that the topic holds now.

        A commit returns before readers can see it, so transactions under way get `settle_seconds` to end.
        """
        # This serves the client's log lines, which would otherwise pile up.
        self._admin.poll(0)
        with self.translating_errors(topic):
            partitions = self._partitions(topic)
            starts = self._offsets(topic, partitions, _EARLIEST)
            written = self._offsets(topic, partitions, _LATEST, IsolationLevel.READ_UNCOMMITTED)
            deadline = time.monotonic() + settle_seconds
            while True:
                ends = self._offsets(topic, partitions, _LATEST)
                unsettled = frozenset(partition for partition in partitions if ends[partition] < written[partition])
                if not unsettled or time.monotonic() >= deadline:
                    break
                time.sleep(_RETRY_SECONDS)
            if since_ms is not None and since_ms > 0:
                # Timestamps need not be in order, so `until_ms` saves no reading.
                firsts = self._offsets(topic, partitions, OffsetSpec.for_timestamp(since_ms))
                starts = {partition: first if first >= 0 else ends[partition] for partition, first in firsts.items()}
        offsets = {number: range(min(starts[number], ends[number]), ends[number]) for number in partitions}
        return Extent(topic, offsets, unsettled, since_ms, until_ms)

    def ends(self, topic: str, *, committed: bool) -> dict[int, int]:
        """Returns each partition's last stable offset if `committed`, and otherwise its high watermark."""
        self._admin.poll(0)
        isolation = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        with self.translating_errors(topic):
            return self._offsets(topic, self._partitions(topic), _LATEST, isolation)

    def consumer(self, *, committed: bool, group: str | None = None) -> Consumer:
        """Makes a consumer with this scanner's properties, which the caller assigns and closes."""
        properties = {**self._properties, "isolation.level": "read_committed" if committed else "read_uncommitted"}
        return Consumer(properties if group is None else {**properties, "group.id": group})

    def read(self, extent: Extent) -> Generator[tuple[int, list[Record]], None, None]:
        """Yields a partition and a list of its next records, which is never empty."""
        unread = {partition: offsets for partition, offsets in extent.offsets.items() if offsets}
        if not unread:
            return
        timed = extent.since_ms is not None or extent.until_ms is not None
        since = -math.inf if extent.since_ms is None else extent.since_ms
        until = math.inf if extent.until_ms is None else extent.until_ms
        with self.translating_errors(extent.topic), closing(Consumer(self._properties)) as consumer:
            consumer.incremental_assign([TopicPartition(extent.topic, at, left.start) for at, left in unread.items()])
            for messages in self._fetch(consumer, extent.topic, unread):
                for partition, records in self._runs(consumer, extent.topic, messages, unread):
                    if timed:
                        records = [record for record in records if since <= record.timestamp()[1] < until]
                    if records:
                        yield partition, records

    def close(self) -> None:
        # The client has no other way to end its threads.
        del self._admin

    def _fetch(self, consumer: Consumer, topic: str, unread: Mapping[int, range]) -> Iterator[list[Any]]:
        """Yields what the consumer reads. Without brokers it just gets nothing, so a long standstill is a failure."""
        positions, silent_since = None, time.monotonic()
        while unread:
            before = dict(unread)
            if messages := consumer.consume(_READ_RECORDS, _READ_SECONDS):
                note_read()
                yield messages
            if unread != before:
                silent_since = time.monotonic()
            elif time.monotonic() - silent_since > self._timeout:
                # A long run of aborted records is silent too.
                now = [tp.offset for tp in consumer.position([TopicPartition(topic, at) for at in unread])]
                if now == positions:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the brokers stopped answering"))
                positions, silent_since = now, time.monotonic()

    def _runs(
        self, consumer: Consumer, topic: str, messages: list[Any], unread: dict[int, range]
    ) -> Iterator[tuple[int, list[Any]]]:
        for (partition, _), group in groupby(messages, _kind):
            run, left = list(group), unread.get(partition)
            error = run[0].error()
            if error is not None and error.code() not in (KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET):
                # The client looks for the group's coordinator, but needs none.
                if error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                    raise KafkaException(error)
                continue
            if left is None:
                continue
            if error is None:
                reached = run[-1].offset() + 1
                yield partition, run if reached <= left.stop else [each for each in run if each.offset() < left.stop]
            elif error.code() == KafkaError._PARTITION_EOF:
                reached = run[-1].offset()
            else:
                reached = self._skip_expired(consumer, TopicPartition(topic, partition), left)
            if reached < left.stop:
                unread[partition] = range(reached, left.stop)
            else:
                del unread[partition]
                consumer.pause([TopicPartition(topic, partition)])

    def _skip_expired(self, consumer: Consumer, tp: TopicPartition, left: range) -> int:
        first = self._offsets(tp.topic, [tp.partition], _EARLIEST)[tp.partition]
        if first <= left.start:
            message = f"partition {tp.partition} of '{tp.topic}' no longer reaches offset {left.start}"
            raise InfrastructureError(f"{message}: the topic was re-created, or lost records.")
        self.expired += min(first, left.stop) - left.start
        consumer.incremental_unassign([tp])
        consumer.incremental_assign([TopicPartition(tp.topic, tp.partition, first)])
        return first

    def _partitions(self, topic: str) -> list[int]:
        found = self._admin.list_topics(topic, self._timeout).topics[topic]
        if found.error is not None:
            raise MissingTopic(topic) if found.error.code() in _MISSING else KafkaException(found.error)
        return sorted(found.partitions)

    def _offsets(
        self,
        topic: str,
        partitions: Iterable[int],
        which: OffsetSpec,
        isolation: IsolationLevel = IsolationLevel.READ_COMMITTED,
    ) -> dict[int, int]:
        request = {TopicPartition(topic, partition): which for partition in partitions}
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                answers = self._admin.list_offsets(request, isolation_level=isolation, request_timeout=self._timeout)
                return {tp.partition: answer.result().offset for tp, answer in answers.items()}
            except KafkaException as error:
                if error.args[0].code() not in (*_NO_LEADER_YET, *_MISSING) or time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_SECONDS)

    @contextmanager
    def translating_errors(self, topic: str) -> Iterator[None]:
        """Turns the client's errors into an `InfrastructureError` that says what to check."""
        try:
            yield
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise InfrastructureError(f"permission denied: grant Read on topic '{topic}'.") from None
            # This lets the client report the cause.
            self._admin.poll(0)
            servers = self._properties.get("bootstrap.servers")
            reason = explain(error, self._last_error, self._secrets).rstrip(".")
            hint = " Check the address, security.protocol and the credentials." if error.code() in VAGUE_ERRORS else ""
            raise InfrastructureError(f"cannot read '{topic}' from {servers}: {reason}.{hint}") from None

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error


def _kind(message: Any) -> tuple[int, int | None]:
    """Returns what to group messages by. It uses the error's code, since comparing an error with None raises."""
    error = message.error()
    return message.partition(), None if error is None else error.code()
