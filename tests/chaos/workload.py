"""Numbered records whose verdict follows from their number, their contracts, and the thread that keeps sending them."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Producer

from tests.chaos import payloads
from tests.chaos.mode import PLAIN, Mode
from tests.support.topics import Record

REPAIRABLE = "range"
REPAIR = {"qty": 1}
BEYOND_REPAIR = ("malformed", "required")
VERSION_HEADER = "contract-version"
# The first version that has an upgrade, in a run that tests upgrades.
FIRST_UPGRADE = 2

_FAULTS = {7: REPAIRABLE, 23: "malformed", 41: "required"}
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
_MOST_RECORDS_PER_TICK = 2000
_KEYS, _ORDERED_KEYS = 5000, 300
SIDE_PARTITIONS = 2
_MAIN_RECORDS_PER_ROUND = 40


def write_contract(folder: Path, version: int, mode: Mode, schema_id: int) -> None:
    """A record passes no version but the one that it names."""
    text, is_framed = _CONTRACT.format(version=version), mode.format != "json"
    if is_framed:
        text += f"format: {mode.format}\nframing: confluent\n"
    if mode.upgrade and version >= FIRST_UPGRADE:
        text += "upgrade:\n  set: {release: event.release + 1}\n" + f"  schema_id: {schema_id}\n" * is_framed
    folder.mkdir(exist_ok=True)
    draft = folder.with_suffix(".draft")
    draft.write_text(text)
    draft.rename(folder / f"{version}.yaml")


def planted_fault(number: int) -> str | None:
    return _FAULTS.get(number % 61)


def record(number: int, version: int, partitions: int, mode: Mode = PLAIN, schema_id: int = 0) -> Record:
    # The cycle is a prime above any count of partitions, so that every partition gets old and new versions.
    if mode.upgrade and number % 59 < 34:
        version = 1 + number // 7 % (version - 1)
    fault, qty = planted_fault(number), 1 + number % 9
    event = {"n": number, "qty": 0 if fault == REPAIRABLE else qty, "release": version}
    if fault == "required":
        del event["qty"]
    # The note comes last and is never empty, so that a value without its last bytes is malformed in every format.
    event["note"] = "größe " * (1 + number % 13)
    value = payloads.encode(mode.format, event, schema_id)
    is_tombstone = fault is None and number % 101 == 0
    key = b"parcel-%d" % (number % (_ORDERED_KEYS if mode.ordered else _KEYS))
    return Record(
        value=None if is_tombstone else value[:-2] if fault == "malformed" else value,
        key=None if number % 17 == 0 and not is_tombstone else key,
        headers=(("sequence", b"%d" % number), ("tag", None), ("tag", b"\xff"), (VERSION_HEADER, b"%d" % version)),
        partition=number % partitions,
    )


class Load:
    """Sends `rate` records a second until stopped. `partitions`, `version` and `schema_id` may be changed."""

    def __init__(self, settings: Mapping[str, str], topic: str, partitions: int, rate: int, mode: Mode) -> None:
        self.partitions, self.sent, self.schema_id = partitions, 0, 0
        self.version = FIRST_UPGRADE if mode.upgrade else 1
        self._topic, self._rate, self._mode = topic, rate, mode
        # Further topics, each with how many records it has been sent. They have `SIDE_PARTITIONS` and a slower pace.
        self.side_topics: dict[str, int] = {}
        self._failures: list[object] = []
        self._done, self._sending = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._send, daemon=True)
        self._settings = {
            **settings,
            "enable.idempotence": True,
            "linger.ms": 100,
            "message.timeout.ms": 600_000,
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: self._failures.append(error),
        }
        self._producer = Producer(self._settings)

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

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Sends nothing during the block, and makes up for that afterwards."""
        with self._sending:
            self.flush()
            yield
            # The old producer's sequence numbers would not fit a re-created topic.
            self._producer = Producer(self._settings)

    def add_side_topic(self, topic: str) -> None:
        self._producer.list_topics(topic, 30)
        self.side_topics[topic] = 0

    def _produce(self, topic: str, number: int, partitions: int) -> None:
        value, key, headers, partition, _, _ = record(number, self.version, partitions, self._mode, self.schema_id)
        self._producer.produce(topic, value, key, partition, headers=list(headers))

    def _send_to_side_topics(self) -> None:
        for topic, number in list(self.side_topics.items()):
            self._produce(topic, number, SIDE_PARTITIONS)
            self.side_topics[topic] += 1

    def _send(self) -> None:
        began = time.monotonic()
        while not self._done.wait(_TICK_SECONDS):
            with self._sending:
                due = min(self.sent + _MOST_RECORDS_PER_TICK, int((time.monotonic() - began) * self._rate))
                for number in range(self.sent, due):
                    self._produce(self._topic, number, self.partitions)
                    self.sent += 1
                    if number % _MAIN_RECORDS_PER_ROUND == 0:
                        self._send_to_side_topics()
                self._producer.poll(0)
