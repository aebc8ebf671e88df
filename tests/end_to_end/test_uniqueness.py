"""Blocking uniqueness from outside, while gates are killed and partitions change hands."""

import json
import random

import pytest

from tests.support.gates import COUNTS, event, write_contracts
from tests.support.pipeline import Pipeline
from tests.support.topics import Record
from tests.support.traffic import Traffic

pytestmark = pytest.mark.kafka

PARTITIONS = 4
QUICK = {"session.timeout.ms": "2000", "heartbeat.interval.ms": "200"}


def test_no_repeat_is_missed_or_made_up(kafka, start_validator, tmp_path):
    pipeline, chance, sent = Pipeline(kafka, Traffic([], PARTITIONS)), random.Random(7), []
    contracts = write_contracts(tmp_path / "c", f"{COUNTS}quality:\n  - {{type: uniqueness, column: n}}\n")

    def send(count):
        numbers = [chance.randrange(20_000) for _ in range(count)]
        records = [Record(event(n, i=len(sent) + i), partition=i % PARTITIONS) for i, n in enumerate(numbers)]
        kafka.produce(pipeline.source, records)
        sent.extend(numbers)

    def start(instance):
        flags = (f"--contracts={contracts}", f"--instance={instance}", "--batch-records=1000")
        return start_validator(*pipeline.arguments(*flags, properties=QUICK))

    def finish(gate):
        gate.wait_until(lambda: pipeline.progress() == len(sent), "the gates to catch up", timeout=120)

    send(20_000)
    pipeline.kill_when(start("a"), past=0, in_transaction=True)
    assert pipeline.progress() < len(sent), "the kill came too late"
    first = start("a")
    finish(first)
    # Two partitions go to another gate and come back. Meanwhile both gates get some of the same keys.
    second = start("b")
    second.wait_until(lambda: "partitions assigned" in second.stderr, "the rebalance")
    send(5000)
    finish(second)
    send(5000)
    assert second.stop() == 0
    send(5000)
    finish(first)

    delivered, held = (
        [json.loads(record.value) for record in kafka.scan(topic)] for topic in (pipeline.valid, pipeline.quarantine)
    )
    assert sorted(it["n"] for it in delivered) == sorted(set(sent))
    assert sorted(it["i"] for it in delivered + held) == list(range(len(sent)))
