"""librdkafka's mock broker, inside this process and on loopback. It lacks real transactions: for the demo only."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition

from validator.errors import InfrastructureError
from validator.records import Record

_TIMEOUT_SECONDS = 20
_ERRORS_ONLY = 3
_HOUR_MS = 3_600_000


class EmbeddedBroker:
    def __init__(self, owner: Producer) -> None:
        # The broker lives as long as the client that started it.
        self._owner = owner
        (broker,) = owner.list_topics(timeout=_TIMEOUT_SECONDS).brokers.values()
        self.address = f"{broker.host}:{broker.port}"

    def create(self, topic: str) -> list[int]:
        """Creates a topic and returns its partitions. The mock takes no admin requests, but creates on first use."""
        return list(self._owner.list_topics(topic, timeout=_TIMEOUT_SECONDS).topics[topic].partitions)

    def write(self, topic: str, records: Sequence[tuple[bytes, bytes, str]], times_ms: Sequence[int] = ()) -> None:
        """Writes keys, values and producer names. Without `times_ms`, their times spread over the past hour."""
        now_ms = time.time_ns() // 10**6
        for number, (key, value, producer) in enumerate(records):
            timestamp = times_ms[number] if times_ms else now_ms - _HOUR_MS * (len(records) - number) // len(records)
            self._owner.produce(topic, value, key, timestamp=timestamp, headers=[("producer", producer.encode())])
        if self._owner.flush(_TIMEOUT_SECONDS):
            raise InfrastructureError(f"the embedded broker did not take the records for {topic} in time")

    def read(self, topic: str) -> list[Record]:
        """Returns all records of the topic, ordered by partition and offset."""
        unfinished = set(self.create(topic))
        records: list[Any] = []
        properties: dict[str, Any] = {
            "bootstrap.servers": self.address,
            "group.id": "demo-reader",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            "log_level": _ERRORS_ONLY,
        }
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        with closing(Consumer(properties)) as consumer:
            # Without the leaders at hand, the consumer waits half a second before it asks for offsets.
            consumer.list_topics(topic, _TIMEOUT_SECONDS)
            consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
            while unfinished:
                if time.monotonic() > deadline:
                    raise InfrastructureError(f"the embedded broker did not give the records of {topic} in time")
                for message in consumer.consume(10_000, 0.02):
                    if (error := message.error()) is None:
                        records.append(message)
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unfinished -= {message.partition()}
        return sorted(records, key=lambda record: (record.partition(), record.offset()))


@contextmanager
def embedded_broker() -> Iterator[EmbeddedBroker]:
    try:
        with Producer({"test.mock.num.brokers": 1, "log_level": _ERRORS_ONLY}) as owner:
            yield EmbeddedBroker(owner)
    except KafkaException as error:
        raise InfrastructureError(f"the embedded broker failed: {error.args[0].str()}") from error
