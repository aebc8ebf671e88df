"""Numbered records whose verdict follows from their number, their contracts, and the thread that keeps sending them."""

import json
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from confluent_kafka import Producer

from tests.support.topics import Record

REPAIRABLE = "range"
REPAIR = {"qty": 1}
BEYOND_REPAIR = ("malformed", "required")

_CONTRACT = """\
name: parcels
version: {version}
owner: logistics
compatibility: none
fields:
  - {{name: n, type: integer, required: true}}
  - {{name: qty, type: integer, required: true, constraints: {{minimum: 1}}}}
  - {{name: release, type: integer, required: true, constraints: {{minimum: {version}, maximum: {version}}}}}
  - {{name: note, type: string}}
"""
_TICK_SECONDS = 0.02
SIDE_PARTITIONS = 2
_MAIN_RECORDS_PER_ROUND = 40


def write_contract(folder: Path, version: int) -> None:
    """A record passes no version but the one that it names."""
    folder.mkdir(exist_ok=True)
    draft = folder.with_suffix(".draft")
    draft.write_text(_CONTRACT.format(version=version))
    draft.rename(folder / f"{version}.yaml")


def planted_fault(number: int) -> str | None:
    return {7: REPAIRABLE, 23: "malformed", 41: "required"}.get(number % 61)


def record(number: int, version: int, partitions: int, keys: int = 5000) -> Record:
    fault = planted_fault(number)
    event = {"n": number, "qty": 0 if fault == REPAIRABLE else 1 + number % 9, "release": version}
    if fault == "required":
        del event["qty"]
    value = json.dumps({**event, "note": "größe " * (number % 13)}, ensure_ascii=False).encode()
    is_tombstone = fault is None and number % 101 == 0
    return Record(
        value=None if is_tombstone else value[:-2] if fault == "malformed" else value,
        key=None if number % 17 == 0 and not is_tombstone else b"parcel-%d" % (number % keys),
        headers=(("sequence", b"%d" % number), ("tag", None), ("tag", b"\xff"), ("contract-version", b"%d" % version)),
        partition=number % partitions,
    )


class Load:
    """Sends `rate` records a second until stopped, or up to `limit`. `partitions` and `version` may be changed."""

    def __init__(self, settings: Mapping[str, str], topic: str, partitions: int, rate: int, limit: int) -> None:
        self.partitions, self.version, self.sent = partitions, 1, 0
        self.keys = 5000
        self._topic, self._rate, self._limit = topic, rate, limit
        # Further topics, each with how many records it has been sent. They have `SIDE_PARTITIONS` and a slower pace.
        self.side_topics: dict[str, int] = {}
        self._failures: list[object] = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._send, daemon=True)
        self._producer = Producer(
            {
                **settings,
                "enable.idempotence": True,
                "linger.ms": 100,
                "message.timeout.ms": 600_000,
                "queue.buffering.max.messages": 0,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._failures.append(error),
            }
        )

    def start(self) -> None:
        self._thread.start()

    def partitions_seen(self) -> int:
        return len(self._producer.list_topics(self._topic, 5).topics[self._topic].partitions)

    def stop(self) -> None:
        self._done.set()
        self._thread.join()

    def flush(self) -> None:
        if self._producer.flush(120) or self._failures:
            raise RuntimeError(f"the load did not reach the source topic: {self._failures[:1] or 'timed out'}")

    def add_side_topic(self, topic: str) -> None:
        self._producer.list_topics(topic, 30)
        self.side_topics[topic] = 0

    def _send_to_side_topics(self) -> None:
        for topic, number in list(self.side_topics.items()):
            value, key, headers, partition, *_ = record(number, self.version, SIDE_PARTITIONS)
            self._producer.produce(topic, value, key, partition, headers=list(headers))
            self.side_topics[topic] += 1

    def _send(self) -> None:
        began = time.monotonic()
        while self.sent < self._limit and not self._done.wait(_TICK_SECONDS):
            due = min(self._limit, int((time.monotonic() - began) * self._rate))
            for number in range(self.sent, due):
                value, key, headers, partition, *_ = record(number, self.version, self.partitions, self.keys)
                self._producer.produce(self._topic, value, key, partition, headers=list(headers))
                self.sent += 1
                if number % _MAIN_RECORDS_PER_ROUND == 0:
                    self._send_to_side_topics()
            self._producer.poll(0)
