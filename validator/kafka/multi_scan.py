"""Reads many topics again and again with one admin client and one consumer, and few requests for all of them."""

import math
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from typing import Any, Literal

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import ConfigResource, OffsetSpec  # type: ignore[attr-defined]

from validator.kafka.scan import Scanner
from validator.records import Record

# A topic and one of its partitions.
Partition = tuple[str, int]

_READ_RECORDS = 1000
_READ_SECONDS = 0.005
# The brokers give this id to every topic if they are too old to have ids.
_NO_ID = "AAAAAAAAAAAAAAAAAAAAAA"
_ALL_TOPICS = "the topics"
# With these errors a partition cannot be read from the offset that was asked for.
_GONE = (KafkaError._AUTO_OFFSET_RESET, KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_PARTITION)


class MultiScanner(Scanner):
    """Its methods raise `InfrastructureError`. Only one thread at a time may read records."""

    def topics(self) -> dict[str, list[int]]:
        """Returns the partitions of every topic that the principal may describe."""
        self._admin.poll(0)
        with self.translating_errors(_ALL_TOPICS):
            listed = self._admin.list_topics(timeout=self._timeout).topics
        return {name: sorted(topic.partitions) for name, topic in listed.items() if topic.partitions}

    def ids(self, topics: Collection[str]) -> dict[str, str]:
        """Returns the ids that tell a re-created topic from the one before. A topic that fails is left out."""
        found = {}
        request = TopicCollection(list(topics))
        for name, answer in (
            self._admin.describe_topics(request, request_timeout=self._timeout) if topics else {}
        ).items():
            with suppress(KafkaException):
                found[name] = str(answer.result().topic_id)
        return {name: "" if found_id == _NO_ID else found_id for name, found_id in found.items()}

    def settings(self, topic: str) -> dict[str, str]:
        """Returns a topic's settings, or none if they cannot be read."""
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
        try:
            entries = self._admin.describe_configs([resource], request_timeout=self._timeout)[resource].result()
        except KafkaException:
            return {}
        return {name: str(entry.value) for name, entry in entries.items()}

    def offsets(
        self, partitions: Collection[Partition], which: Literal["start", "committed", "written"]
    ) -> dict[Partition, int]:
        """Returns the log start offsets, last stable offsets or high watermarks. A partition that fails is left out."""
        spec = OffsetSpec.earliest() if which == "start" else OffsetSpec.latest()  # type: ignore[no-untyped-call]
        isolation = IsolationLevel.READ_UNCOMMITTED if which == "written" else IsolationLevel.READ_COMMITTED
        return self._answers(self._ask(partitions, spec, isolation))

    def offsets_at(self, partitions_at: Mapping[int, Collection[Partition]]) -> dict[int, dict[Partition, int]]:
        """For each time, returns the offset of each partition's first record from that time on, or -1 if none is."""
        asked = {
            time_ms: self._ask(partitions, OffsetSpec.for_timestamp(max(time_ms, 0)), IsolationLevel.READ_COMMITTED)
            for time_ms, partitions in partitions_at.items()
        }
        return {time_ms: self._answers(request) for time_ms, request in asked.items()}

    def read_all(
        self, unread: dict[Partition, range], denied: set[str], seconds: float = math.inf
    ) -> Iterator[tuple[Partition, list[Record], int]]:
        """Yields a partition, its next records and the offset after them, and takes them out of `unread`.

        It ends after `seconds`. It gives up on a partition whose records have gone, which stays in `unread`, and on a
        topic that the principal may not read, which it adds to `denied`.
        """
        if not (reading := {partition for partition, offsets in unread.items() if offsets}):
            return
        consumer, deadline = self._consumer, time.monotonic() + seconds
        with self.translating_errors(min(reading)[0]):
            consumer.assign([TopicPartition(*partition, unread[partition].start) for partition in reading])
            try:
                heard_at = time.monotonic()
                while reading and time.monotonic() < deadline:
                    if messages := consumer.consume(_READ_RECORDS, _READ_SECONDS):
                        yield from self._take(messages, unread, reading, denied)
                        heard_at = time.monotonic()
                    elif time.monotonic() - heard_at > self._timeout:
                        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the brokers stopped answering"))
            finally:
                consumer.unassign()

    def close(self) -> None:
        if "_consumer" in vars(self):
            self._consumer.close()
        super().close()

    @cached_property
    def _consumer(self) -> Consumer:
        # A new assignment waits for the fetch that is under way, so an empty fetch must not take long.
        return Consumer({**self._properties, "fetch.wait.max.ms": 10})

    def _take(
        self, messages: list[Any], unread: dict[Partition, range], reading: set[Partition], denied: set[str]
    ) -> Iterator[tuple[Partition, list[Record], int]]:
        for (topic, number, code), group in groupby(messages, _kind):
            partition, run = (topic, number), list(group)
            if code == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                denied.add(topic)
                reading.difference_update([it for it in reading if it[0] == topic])
            elif partition not in reading:
                continue
            elif code in _GONE:
                reading.discard(partition)
            elif code not in (None, KafkaError._PARTITION_EOF):
                raise KafkaException(run[0].error())
            else:
                stop = unread[partition].stop
                reached = min(stop, run[-1].offset() + (code is None))
                yield partition, [] if code else [record for record in run if record.offset() < stop], reached
                unread[partition] = range(reached, stop)
                if reached == stop:
                    reading.discard(partition)
                    self._consumer.incremental_unassign([TopicPartition(topic, number)])

    def _ask(self, partitions: Iterable[Partition], spec: OffsetSpec, isolation: IsolationLevel) -> Mapping[Any, Any]:
        if not (request := {TopicPartition(*partition): spec for partition in partitions}):
            return {}
        return self._admin.list_offsets(request, isolation_level=isolation, request_timeout=self._timeout)

    def _answers(self, asked: Mapping[Any, Any]) -> dict[Partition, int]:
        found = {(tp.topic, tp.partition): it.result().offset for tp, it in asked.items() if it.exception() is None}
        if asked and not found:
            with self.translating_errors(min(tp.topic for tp in asked)):
                next(iter(asked.values())).result()
        return found


def _kind(message: Any) -> tuple[str, int, int | None]:
    error = message.error()
    return message.topic(), message.partition(), None if error is None else error.code()
