"""Follows a topic as it grows: the valid topic for uniqueness checks, and a table for referential checks."""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from validator.clock import note_read
from validator.errors import InfrastructureError
from validator.kafka.scan import MissingTopic, Scanner
from validator.records import Record

_READ_RECORDS = 1000
_READ_SECONDS = 0.002
_SILENCE_SECONDS = 4.0
# Skipping this many records is quicker than the fetch that a seek has to wait for.
_MAX_SKIPPED = 20_000


class KafkaChangelog:
    """Implements the `Changelog` of the uniqueness checks. It connects only when it is first used."""

    def __init__(self, scanner: Callable[[], Scanner], topic: str) -> None:
        self._scanner = scanner
        self.topic = topic
        # One follower reads committed records, and the other reads all.
        self._followers: dict[bool, _Follower] = {}

    def for_topic(self, topic: str) -> "KafkaChangelog":
        """Returns another topic's changelog, which takes turns with this one on the same clients and thread."""
        other = KafkaChangelog(self._scanner, topic)
        other._followers = self._followers
        return other

    def starts(self, since_ms: int) -> Mapping[int, int]:
        with self._translating_errors():
            extent = self._scanner().extent(self.topic, since_ms=since_ms, settle_seconds=0)
        return {number: offsets.start for number, offsets in extent.offsets.items()}

    def ends(self, *, committed: bool) -> Mapping[int, int]:
        with self._translating_errors():
            return self._scanner().ends(self.topic, committed=committed)

    def read(
        self, offsets: Mapping[int, range], *, committed: bool
    ) -> Generator[tuple[int, list[Record], int], None, None]:
        if not (unread := {number: wanted for number, wanted in offsets.items() if wanted}):
            return
        with self._translating_errors():
            if committed not in self._followers:
                self._followers[committed] = _Follower(self._scanner(), self.topic, committed=committed)
            yield from self._followers[committed].read(self.topic, unread)

    def close(self) -> None:
        while self._followers:
            self._followers.popitem()[1].consumer.close()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            with self._scanner().translating_errors(self.topic):
                yield
        except (InfrastructureError, MissingTopic) as error:
            self.close()
            raise InfrastructureError(str(error)) from None


class _Follower:
    """A consumer that stays assigned between readings, so the next records have usually been fetched already."""

    def __init__(self, scanner: Scanner, topic: str, *, committed: bool) -> None:
        self._scanner = scanner
        self._topic = topic
        self.consumer: Consumer = scanner.consumer(committed=committed)
        # For each assigned partition, the offset that the consumer has reached.
        self._positions: dict[int, int] = {}
        # The partitions that have given a record since they were assigned. Others may show their earlier position.
        self._started: set[int] = set()

    def read(self, topic: str, offsets: Mapping[int, range]) -> Iterator[tuple[int, list[Record], int]]:
        if topic != self._topic:
            for number in list(self._positions):
                self._unassign(number)
            self._topic = topic
        reached = {number: wanted.start for number, wanted in offsets.items()}
        for number, start in reached.items():
            if number not in self._positions or not 0 <= start - self._positions[number] <= _MAX_SKIPPED:
                self._assign(number, start)
        active_at = time.monotonic()
        while any(reached[number] < wanted.stop for number, wanted in offsets.items()):
            before = dict(self._positions)
            fetched = self._fetch()
            for number in fetched.keys() - offsets.keys():
                # These are mostly this process's own records, which would otherwise be fetched for nothing.
                self._unassign(number)
            if self._positions != before:
                active_at = time.monotonic()
            elif time.monotonic() - active_at > _SILENCE_SECONDS:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the brokers stopped answering"))
            for number, start in reached.items():
                if (position := self._positions[number]) > start:
                    reached[number] = position
                    yield number, [record for record in fetched.get(number, ()) if record.offset() >= start], position

    def _fetch(self) -> Mapping[int, list[Any]]:
        fetched: dict[int, list[Any]] = defaultdict(list)
        expired = set()
        messages: list[Any] = self.consumer.consume(_READ_RECORDS, _READ_SECONDS)
        note_read()
        for message in messages:
            if message.topic() not in (self._topic, None):
                continue
            if (error := message.error()) is None:
                fetched[message.partition()].append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                self._advance(message.partition(), message.offset())
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                expired.add(message.partition())
            # The client looks for the group's coordinator, but needs none.
            elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                raise KafkaException(error)
        for number, records in fetched.items():
            self._advance(number, records[-1].offset() + 1)
        self._started.update(fetched.keys() & self._positions.keys())
        # A commit marker moves the position without a message, and the end-of-partition event takes one more fetch.
        for tp in self.consumer.position([TopicPartition(self._topic, number) for number in self._started]):
            self._advance(tp.partition, tp.offset)
        for number in expired & self._positions.keys():
            self._skip_expired(number)
        return fetched

    def _skip_expired(self, number: int) -> None:
        first = self._scanner.extent(self._topic, settle_seconds=0).offsets[number].start
        if first <= self._positions[number]:
            raise InfrastructureError(f"partition {number} of '{self._topic}' has lost records, or was re-created.")
        self._assign(number, first)

    def _advance(self, number: int, offset: int) -> None:
        if number in self._positions:
            self._positions[number] = max(self._positions[number], offset)

    def _assign(self, number: int, offset: int) -> None:
        self._unassign(number)
        self.consumer.incremental_assign([TopicPartition(self._topic, number, offset)])
        self._positions[number] = offset

    def _unassign(self, number: int) -> None:
        self._started.discard(number)
        if self._positions.pop(number, None) is not None:
            self.consumer.incremental_unassign([TopicPartition(self._topic, number)])
