"""Reads the checkpoint topics of many streams at once, each from where it was last read."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from validator.clock import StopFlag
from validator.errors import InfrastructureError
from validator.kafka.admin import LATEST, Admin, Stopped, Topic
from validator.kafka.checkpoints import POSITION_PREFIX, Checkpoint, parse_checkpoint
from validator.kafka.clients import Clients, NotYet, denied

_READ_RECORDS = 1000
_READ_SECONDS = 0.02
_RETRY_SECONDS = 0.05
_SILENCE_SECONDS = 10.0
# How long after its timeout a dead member's transaction may still be open: brokers look every ten seconds.
ABORT_DELAY_SECONDS = 15.0


class CheckpointLog:
    """One stream's latest checkpoints, as far as its checkpoint topic has been read."""

    def __init__(self, topic: Topic, source: str) -> None:
        self.topic = topic
        self.prefix = b"%b%b:" % (POSITION_PREFIX, source.encode())
        self.read_to = 0
        # Whether the topic holds positions of other sources, which feed the same valid topic.
        self.has_other_sources = False
        self._latest: dict[bytes, bytes | None] = {}

    def checkpoints(self) -> dict[int, Checkpoint]:
        return {saved.partition: saved for saved in map(parse_checkpoint, self._latest.values()) if saved is not None}

    def take(self, latest: Mapping[bytes, bytes | None], end: int) -> None:
        own = {key: value for key, value in latest.items() if key.startswith(self.prefix)}
        self._latest |= own
        self.has_other_sources |= len(own) < len(latest)
        self.read_to = end


class CheckpointReader:
    """Its methods return the failure of each topic that could not be read, and raise if the brokers do not answer."""

    def __init__(self, clients: Clients, admin: Admin, stop: StopFlag) -> None:
        self._clients, self._admin, self._stop = clients, admin, stop

    def catch_up(self, logs: Collection[CheckpointLog], *, settled: bool) -> dict[str, Exception]:
        """Reads the committed checkpoints. With `settled` it waits for open transactions, which may hide later ones."""
        names = {log.topic.name for log in logs}
        written = self._ends(names, committed=False) if settled else {}
        deadline = time.monotonic() + self._clients.stream.transaction_timeout.total_seconds() + ABORT_DELAY_SECONDS
        ends = self._ends(names, committed=True)
        while (
            unsettled := [name for name, end in written.items() if ends[name] < end]
        ) and time.monotonic() < deadline:
            if self._stop.wait(_RETRY_SECONDS):
                raise Stopped
            ends |= self._ends(unsettled, committed=True)
        failures: dict[str, Exception] = {
            name: NotYet(f"waiting for another gate's transaction in '{name}' to end") for name in unsettled
        }
        latest: dict[str, dict[bytes, bytes | None]] = defaultdict(dict)
        for record in self._positions(logs, ends, failures, committed=True):
            latest[record.topic()][record.key()] = record.value()
        for log in logs:
            if (name := log.topic.name) not in failures:
                log.take(latest[name], max(ends[name], log.read_to))
        return failures

    def rivals(self, logs: Collection[CheckpointLog]) -> tuple[dict[CheckpointLog, str], dict[str, Exception]]:
        """Finds other groups that have written a stream's position since its log was read, committed or not."""
        by_prefix = {(log.topic.name, log.prefix): log for log in logs}
        ends = self._ends({log.topic.name for log in logs}, committed=False)
        rivals: dict[CheckpointLog, str] = {}
        failures: dict[str, Exception] = {}
        for record in self._positions(logs, ends, failures, committed=False):
            log = by_prefix.get((record.topic(), record.key().rpartition(b":")[0] + b":"))
            if log is not None and record.offset() >= log.read_to:
                checkpoint = parse_checkpoint(record.value())
                if checkpoint is not None and checkpoint.group != self._clients.group:
                    rivals[log] = checkpoint.group
        return rivals, failures

    def _ends(self, names: Collection[str], *, committed: bool) -> dict[str, int]:
        offsets = self._admin.offsets_in(dict.fromkeys(names, (0,)), LATEST, committed=committed)
        return {name: of_topic[0] for name, of_topic in offsets.items()}

    def _positions(
        self,
        logs: Collection[CheckpointLog],
        ends: Mapping[str, int],
        failures: dict[str, Exception],
        *,
        committed: bool,
    ) -> Iterator[Any]:
        """Yields the records of positions that lie between where the logs stand and `ends`."""
        # Several streams can share a topic, which is then read from where the one furthest behind stands.
        starts = {log.topic.name: log.read_to for log in sorted(logs, key=lambda log: -log.read_to)}
        unread = {name: start for name, start in starts.items() if start < ends[name] and name not in failures}
        if not unread:
            return
        with closing(self._clients.reader(committed=committed)) as consumer:
            consumer.assign([TopicPartition(name, 0, start or OFFSET_BEGINNING) for name, start in unread.items()])
            heard_at = time.monotonic()
            while unread:
                if self._stop.is_set():
                    raise Stopped
                messages: list[Any] = consumer.consume(_READ_RECORDS, _READ_SECONDS)
                if messages:
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > _SILENCE_SECONDS:
                    reason = "the brokers stopped answering"
                    failures |= {name: InfrastructureError(f"cannot read '{name}': {reason}") for name in unread}
                    return
                for message in messages:
                    name, error = message.topic(), message.error()
                    if name not in unread:
                        continue
                    if error is not None and error.code() != KafkaError._PARTITION_EOF:
                        failures[name] = self._failure(name, error)
                    elif error is None and message.offset() < ends[name] and _is_position(message):
                        yield message
                    # A record stands at its offset, and the end-of-partition event after the last.
                    if name in failures or message.offset() + (error is None) >= ends[name]:
                        del unread[name]

    def _failure(self, name: str, error: KafkaError) -> Exception:
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return denied(f"Read on topic '{name}'")
        return InfrastructureError(f"cannot read '{name}': {self._clients.explain(error)}")


def _is_position(record: Any) -> bool:
    return (record.key() or b"").startswith(POSITION_PREFIX)
