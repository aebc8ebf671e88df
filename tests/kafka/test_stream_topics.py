"""How the gate creates and checks its topics, on a real broker."""

import time

import pytest
from structlog.testing import capture_logs

from tests.support.gates import event
from tests.support.topics import Record
from validator.errors import UsageError
from validator.gate.observer import State
from validator.gate.quarantine_headers import HEADROOM_BYTES
from validator.kafka import topic_watch
from validator.kafka.checkpoints import checkpoint_topic
from validator.kafka.stream_topics import StreamTopics

DAY_MS = 86_400_000
REFUSED = {
    "no source": ({"source": False}, r"source topic 'source-.*' does not exist"),
    "no outputs": ({"valid": False, "quarantine": False}, r"(?s)'valid-.*--create-topics.*'quarantine-"),
    "too few partitions": ({"partitions": 3, "valid_partitions": 2}, r"has 2 of the 3 partitions"),
    "compacted quarantine": ({"quarantine": {"cleanup.policy": "compact,delete"}}, r"is compacted"),
    "small quarantine": (
        {"source": {"max.message.bytes": 2_000_000}},
        rf"no headroom .* max\.message\.bytes to {2_000_000 + HEADROOM_BYTES}",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_start_up_names_what_is_wrong(make_stream, case):
    topics, message = REFUSED[case]
    with pytest.raises(UsageError, match=message):
        make_stream(**topics).run()


def test_start_up_warns_of_what_only_could_go_wrong(make_stream):
    stream = make_stream(valid={"max.message.bytes": 5000, "message.timestamp.type": "LogAppendTime"})
    with capture_logs() as logs:
        stream.run()
    warnings = " ".join(line["reason"] for line in logs if line["event"] == "topic setting at risk")
    assert all(words in warnings for words in ("takes 5000 bytes", "no headroom", "CreateTime"))


def test_created_topics_copy_the_settings_of_the_source(make_stream, kafka):
    source = {
        "cleanup.policy": "compact,delete",
        "retention.ms": "-1",
        "retention.bytes": "5000000000",
        "delete.retention.ms": "5000",
        "min.compaction.lag.ms": "6000",
        "max.compaction.lag.ms": "70000",
        "message.timestamp.after.max.ms": "8000",
        "max.message.bytes": "3000000",
        "min.insync.replicas": "2",
    }
    stream = make_stream(3, source=source, valid=False, quarantine=False)

    gate = stream.gate(process={"create_topics": True})
    StreamTopics(gate.clients, gate.stop_flag)

    assert source.items() <= kafka.config(stream.valid).items()
    assert {
        "cleanup.policy": "delete",
        "retention.ms": "-1",
        "retention.bytes": "-1",
        "max.message.bytes": str(3_000_000 + HEADROOM_BYTES),
        "min.insync.replicas": "2",
    }.items() <= kafka.config(stream.quarantine).items()
    checkpoints = kafka.config(checkpoint_topic(stream.valid))
    assert (checkpoints["cleanup.policy"], checkpoints["min.insync.replicas"]) == ("compact", "2")
    assert len(kafka.end_offsets(stream.valid)) == len(kafka.end_offsets(stream.quarantine)) == 3


@pytest.mark.parametrize(
    "source", [{"message.timestamp.type": "LogAppendTime"}, {"message.timestamp.before.max.ms": 1}]
)
def test_a_created_valid_topic_keeps_the_timestamps_of_the_source(make_stream, kafka, source):
    stream = make_stream(valid=False, quarantine=False)
    kafka.produce(stream.source, [Record(event(1), timestamp=int(time.time() * 1000) - DAY_MS)])
    kafka.configure(stream.source, source)
    stream.run(process={"create_topics": True})
    assert kafka.read(stream.valid) == kafka.read(stream.source)


def test_a_record_that_the_valid_topic_would_delete_on_arrival_waits(make_stream, kafka):
    stream = make_stream(source={"retention.ms": -1})
    month_ago = int(time.time() * 1000) - 30 * DAY_MS
    kafka.produce(stream.source, [Record(event(1)), Record(event(2), timestamp=month_ago), Record(event(3))])

    gate = stream.gate().start()
    gate.until(lambda: gate.notes.state is State.PAUSED, "the pause")
    assert "Raise retention.ms" in gate.notes.states[-1][1]
    assert stream.values(stream.valid) == [event(1)]
    kafka.configure(stream.valid, {"retention.ms": -1})
    gate.until(stream.caught_up, "the end")

    assert stream.values(stream.valid) == [event(1), event(2), event(3)]


@pytest.mark.parametrize(
    ("own", "create_topics", "retention"),
    [({}, True, -1), ({}, False, 7 * DAY_MS), ({"retention.ms": 7 * DAY_MS}, True, 7 * DAY_MS)],
)
def test_create_topics_lifts_only_an_inherited_expiry_of_the_quarantine(
    make_stream, kafka, own, create_topics, retention
):
    stream = make_stream(quarantine=own)
    stream.run(process={"create_topics": create_topics})
    assert int(kafka.config(stream.quarantine)["retention.ms"]) == retention


def test_a_quarantine_topic_that_becomes_compacted_pauses_the_stream(make_stream, kafka, monkeypatch):
    monkeypatch.setattr(topic_watch, "_REFRESH_SECONDS", 0.2)
    stream = make_stream()
    gate = stream.gate().start()
    gate.until(lambda: gate.notes.state is State.RUNNING, "the start")

    kafka.configure(stream.quarantine, {"cleanup.policy": "compact"})

    def paused():
        stream.send(1)
        return gate.notes.state is State.PAUSED

    gate.until(paused, "the pause")
    assert "is compacted" in gate.notes.states[-1][1]


def test_a_checkpoint_topic_that_expires_is_refused(make_stream, kafka):
    stream = make_stream()
    stream.run()
    kafka.configure(checkpoint_topic(stream.valid), {"cleanup.policy": "delete"})
    with pytest.raises(UsageError, match=r"cleanup\.policy to compact"):
        stream.run()
