"""A plain Kafka client for setting up topics and reading them back. It shares no code with the gate."""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
)  # type: ignore[attr-defined]

from tests.support.waiting import wait_until

_TIMEOUT = 60
_ANY_PARTITION = -1


class Record(NamedTuple):
    """What is produced or read. In producing, `offset` is ignored and a `timestamp` of 0 means now."""

    value: bytes | None
    key: bytes | None = None
    headers: Sequence[tuple[str, bytes | None]] = ()
    partition: int = _ANY_PARTITION
    timestamp: int = 0
    offset: int = -1

    def header(self, name: str) -> bytes | None:
        """The value of the last header of that name."""
        return dict(self.headers).get(name)


class Kafka:
    def __init__(self, bootstrap_servers: str, settings: Mapping[str, str] | None = None) -> None:
        self.bootstrap_servers = bootstrap_servers
        self.settings: dict[str, Any] = {"bootstrap.servers": bootstrap_servers, **(settings or {})}
        # It cannot be closed, and would go on reporting that a private cluster is gone.
        self.admin = AdminClient({**self.settings, "log_level": 0})
        self._suffix = uuid.uuid4().hex[:8]
        self._names: list[str] = []
        self._offset_readers: dict[str, Consumer] = {}

    def name(self, stem: str = "test") -> str:
        """A name that nobody else uses. Any topic whose name starts with it is deleted by `close`."""
        self._names.append(f"{stem}-{len(self._names)}-{self._suffix}")
        return self._names[-1]

    def topic(self, stem: str = "topic", partitions: int = 1, config: Mapping[str, object] | None = None) -> str:
        """Create a uniquely named topic, and return its name once every partition takes requests."""
        return self._create(self.name(stem), partitions, config)

    def create(self, name: str, config: Mapping[str, object] | None = None, partitions: int = 1) -> None:
        """Create a topic whose name starts with one that `name` gave."""
        self._create(name, partitions, config)

    def recreate(self, topic: str, partitions: int = 0) -> None:
        """Delete a topic, and create it again at once, by default with as many partitions."""
        partitions = partitions or len(self.end_offsets(topic))
        self.admin.delete_topics([topic])[topic].result(_TIMEOUT)
        self._create(topic, partitions, None)

    def grow(self, topic: str, partitions: int) -> None:
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result(_TIMEOUT)
        self._wait_for_leaders(topic, partitions)

    def config(self, topic: str) -> dict[str, str]:
        (answer,) = self.admin.describe_configs([ConfigResource("topic", topic)]).values()
        return {name: entry.value for name, entry in answer.result(_TIMEOUT).items()}

    def configure(self, topic: str, config: Mapping[str, object]) -> None:
        wanted = {name: str(value) for name, value in config.items()}
        entries = [ConfigEntry(*item, incremental_operation=AlterConfigOpType.SET) for item in wanted.items()]
        (answer,) = self.admin.incremental_alter_configs(
            [ConfigResource("topic", topic, incremental_configs=entries)]
        ).values()
        answer.result(_TIMEOUT)
        wait_until(lambda: wanted.items() <= self.config(topic).items(), f"the new settings of {topic}")

    def produce(
        self, topic: str, records: Iterable[Record | bytes | None], settings: Mapping[str, object] | None = None
    ) -> None:
        """Write records, or bare values, and wait until the broker has them all."""
        errors: list[KafkaError | None] = []
        producer = Producer(
            {
                **self.settings,
                "acks": "all",
                "max.in.flight": 1,  # keeps order without the wait for an idempotent producer's id
                "message.max.bytes": 100_000_000,
                "queue.buffering.max.messages": 0,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: errors.append(error),
                **(settings or {}),
            }
        )
        for item in records:
            value, key, headers, partition, timestamp, _ = item if isinstance(item, Record) else Record(item)
            producer.produce(topic, value, key, partition, timestamp=timestamp, headers=list(headers))
        if producer.flush(_TIMEOUT) or errors:
            raise RuntimeError(f"could not produce to {topic}: {errors[0] if errors else 'timed out'}")

    def read(self, topic: str, isolation: str = "read_committed") -> list[Record]:
        """All that a reader of that isolation level sees now, by partition and then by offset."""
        return sorted(self.scan(topic, isolation), key=lambda record: record.partition)

    def scan(self, topic: str, isolation: str = "read_committed") -> Iterator[Record]:
        """The same records as they arrive, with partitions interleaved."""
        ends = self.end_offsets(topic)
        if isolation == "read_committed":
            self._let_transactions_settle(topic, ends)
        unfinished = {partition for partition, end in ends.items() if end}
        with closing(self.consumer({"isolation.level": isolation, "enable.partition.eof": True})) as consumer:
            consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
            while unfinished:
                for message in wait_until(lambda: consumer.consume(10_000, 0.02), f"the end of {topic}", interval=0):
                    if (error := message.error()) is None:
                        yield as_record(message)
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unfinished -= {message.partition()}
                    else:
                        raise KafkaException(error)

    def consumer(self, settings: Mapping[str, object] | None = None) -> Consumer:
        quick = {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
        own = {"group.id": self.name("reader"), "enable.auto.commit": False}
        return Consumer({**self.settings, **quick, **own, **(settings or {})})

    def end_offsets(self, topic: str, isolation: IsolationLevel = IsolationLevel.READ_UNCOMMITTED) -> dict[int, int]:
        partitions = self.admin.list_topics(topic, timeout=_TIMEOUT).topics[topic].partitions
        if not partitions:
            raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART, f"there is no topic {topic}"))
        request = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in partitions}  # type: ignore[no-untyped-call]
        answers = self.admin.list_offsets(request, isolation_level=isolation, request_timeout=_TIMEOUT)
        return {place.partition: answer.result().offset for place, answer in answers.items()}

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """The group's offsets by partition; a partition without one is left out."""
        # The admin call crashes librdkafka if the broker is not yet the group's coordinator.
        if group not in self._offset_readers:
            self._offset_readers[group] = self.consumer({"group.id": group, "isolation.level": "read_uncommitted"})
        partitions = self.admin.list_topics(topic, timeout=_TIMEOUT).topics[topic].partitions
        places = self._offset_readers[group].committed([TopicPartition(topic, at) for at in partitions], _TIMEOUT)
        return {place.partition: place.offset for place in places if place.offset >= 0}

    def close(self) -> None:
        while self._offset_readers:
            self._offset_readers.popitem()[1].close()
        prefixes = tuple(self._names)
        if ours := [name for name in self.admin.list_topics(timeout=_TIMEOUT).topics if name.startswith(prefixes)]:
            for deletion in self.admin.delete_topics(ours).values():
                deletion.result(_TIMEOUT)

    def _create(self, name: str, partitions: int, config: Mapping[str, object] | None) -> str:
        topic = NewTopic(name, partitions, config={key: str(value) for key, value in (config or {}).items()})
        self.admin.create_topics([topic])[name].result(_TIMEOUT)
        self._wait_for_leaders(name, partitions)
        return name

    def _wait_for_leaders(self, topic: str, partitions: int) -> None:
        def is_led() -> bool:
            with suppress(KafkaException):
                return len(self.end_offsets(topic)) == partitions
            return False

        wait_until(is_led, f"leaders for {topic}")

    def _let_transactions_settle(self, topic: str, ends: Mapping[int, int]) -> None:
        def settled() -> bool:
            stable = self.end_offsets(topic, IsolationLevel.READ_COMMITTED)
            return all(stable[partition] >= end for partition, end in ends.items())

        # A commit returns before its markers are written. A transaction that stays open is the test's own doing.
        with suppress(TimeoutError):
            wait_until(settled, timeout=3, interval=0.01)


def as_record(message: Message) -> Record:
    raw: Any = message  # the client's annotations allow for error events, which have none of these parts
    return Record(raw.value(), raw.key(), tuple(raw.headers() or ()), raw.partition(), raw.timestamp()[1], raw.offset())
