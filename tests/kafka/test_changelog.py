"""Blocking uniqueness on real Kafka, where the valid topic is the only durable store of keys."""

import json

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer

from tests.support.changes import ROWS, change
from tests.support.gates import COUNTS, event, history_of
from tests.support.topics import Record
from validator.errors import UsageError
from validator.gate.observer import State
from validator.kafka.changelog import KafkaChangelog

UNIQUE = history_of(f"{COUNTS}quality:\n  - {{type: uniqueness, column: n}}\n")
HOUR = 3_600_000


def send(stream, *numbers, **more):
    stream.kafka.produce(stream.source, [Record(event(n), **more) for n in numbers])


def open_transaction(kafka, topic, value, partition=0):
    """Writes as another gate or a replay would, and leaves the commit to the caller."""
    other = Producer({**kafka.settings, "transactional.id": kafka.name("other")})
    other.init_transactions(30)
    other.list_topics(topic, 30)
    other.begin_transaction()
    other.produce(topic, value, partition=partition)
    other.flush(30)
    return other


def test_a_gate_that_is_alone_never_reads_its_own_records_back(make_stream, monkeypatch):
    asked, read = [], KafkaChangelog.read
    monkeypatch.setattr(KafkaChangelog, "read", lambda it, at, **how: asked.extend(at) or read(it, at, **how))
    stream = make_stream()
    send(stream, 1, 2, 1, 3, 2, 2, 4, -1, 4)

    stream.run(history=UNIQUE, batch_records=2)

    assert (stream.values(stream.valid), asked) == ([event(n) for n in (1, 2, 3, 4)], [])


def test_an_aborted_batch_takes_no_key_and_a_commit_with_a_lost_response_does(make_stream):
    def refuse(_method, *_):
        raise KafkaException(KafkaError(KafkaError._STATE, "refused", txn_requires_abort=True))

    def commit_unheard(method, *_):
        method(30)
        raise KafkaException(KafkaError(KafkaError._FATAL, "unheard", fatal=True))

    stream = make_stream()
    send(stream, 1, 2, 1, 3, 2)

    gate = stream.run(history=UNIQUE, batch_records=2, hooks={"commit_transaction": [refuse, commit_unheard]})

    assert (gate.notes.aborts, len(gate.notes.reasons(State.RECOVERING)) > 0) == (1, True)
    assert stream.values(stream.valid) == [event(n) for n in (1, 2, 3)]
    assert stream.values(stream.quarantine) == [event(1), event(2)]


def test_a_restart_remembers_the_window_in_record_time(make_stream):
    stream = make_stream(source={"retention.ms": -1}, valid={"retention.ms": -1})
    send(stream, 1, timestamp=100 * HOUR)
    send(stream, 2, timestamp=102 * HOUR)
    stream.run(history=UNIQUE)
    send(stream, 1, 2, timestamp=103 * HOUR - 1)
    send(stream, 2, timestamp=103 * HOUR)

    stream.run(history=UNIQUE)

    assert stream.values(stream.valid) == [event(n) for n in (1, 2, 1, 2)]
    assert [evidence.origin.offset for evidence in stream.evidence()] == [3]


@pytest.mark.parametrize("partitioning", ["source", "key"])
def test_a_repeat_in_another_partition_is_found_also_after_a_restart(make_stream, partitioning):
    stream = make_stream(3)
    send(stream, 1, 2, partition=0, key=b"a")
    send(stream, 2, 3, partition=1, key=b"b")
    stream.run(history=UNIQUE, partitioning=partitioning, batch_records=1)
    send(stream, 1, 3, 4, partition=2, key=b"c")

    stream.run(history=UNIQUE, partitioning=partitioning)

    assert sorted(stream.values(stream.valid)) == [event(n) for n in (1, 2, 3, 4)]
    assert sorted(stream.values(stream.quarantine)) == [event(n) for n in (1, 2, 3)]


def test_replicas_that_get_the_same_keys_at_once_deliver_each_once(make_stream):
    stream = make_stream(2)
    gates = [stream.gate(history=UNIQUE, process={"instance": name}).start() for name in ("one", "two")]
    gates[0].until(lambda: all(len(gate.notes.lag) == 1 for gate in gates), "a partition for each")

    for start in range(0, 1500, 300):
        records = [Record(event(n), partition=at) for n in range(start, start + 300) for at in (0, 1)]
        stream.kafka.produce(stream.source, records)
        gates[0].until(stream.caught_up, "both to catch up")

    for topic in (stream.valid, stream.quarantine):
        assert sorted(stream.values(topic)) == sorted(event(n) for n in range(1500))


@pytest.mark.parametrize("keys_have_expired", [False, True])
def test_a_late_copy_with_its_old_timestamp_is_a_repeat(make_stream, monkeypatch, keys_have_expired):
    if keys_have_expired:
        monkeypatch.setattr("validator.quality.dedup_store._EXPIRY_EVERY_SECONDS", 0)
    stream = make_stream(source={"retention.ms": -1}, valid={"retention.ms": -1})
    send(stream, 1, timestamp=100 * HOUR)
    send(stream, 1, timestamp=150 * HOUR)
    stream.run(history=UNIQUE)
    gate = stream.gate(history=UNIQUE).start()

    for n, hour in ((2, 200), (3, 300), (2, 200), (1, 100), (1, 125), (1, 150)):
        send(stream, n, timestamp=hour * HOUR)
        gate.until(stream.caught_up, "the next record")

    assert stream.values(stream.valid) == [event(n) for n in (1, 1, 2, 3, 1)]
    assert [evidence.origin.timestamp_ms // HOUR for evidence in stream.evidence()] == [200, 100, 150]


def test_keys_above_the_limit_are_not_forgotten(make_stream):
    stream = make_stream()
    send(stream, *range(3000), 0, 1500, 2999)
    stream.run(history=UNIQUE, uniqueness_limit=1000, batch_records=500)
    send(stream, 1, 2998, 3000)

    stream.run(history=UNIQUE, uniqueness_limit=1000)

    assert stream.values(stream.quarantine) == [event(n) for n in (0, 1500, 2999, 1, 2998)]


@pytest.mark.parametrize(("ending", "quarantined"), [("commit", [event(2)]), ("abort", [])])
def test_only_a_key_in_anothers_open_transaction_waits_for_it(make_stream, kafka, ending, quarantined):
    stream = make_stream(2)
    other = open_transaction(kafka, stream.valid, event(2), partition=1)
    gate = stream.gate(history=UNIQUE).start()
    send(stream, 1, partition=0)
    gate.until(stream.caught_up, "a record with another key")

    send(stream, 2, 3, partition=0)
    gate.until(lambda: gate.notes.state is State.PAUSED, "the pause")
    getattr(other, f"{ending}_transaction")(30)
    gate.until(stream.caught_up, "the rest")

    assert sorted(stream.values(stream.valid)) == [event(n) for n in (1, 2, 3)]
    assert stream.values(stream.quarantine) == quarantined


@pytest.mark.parametrize("partition", [0, 1], ids=["same partition", "another"])
def test_a_key_that_another_writes_between_the_check_and_the_commit_is_not_sent_twice(make_stream, kafka, partition):
    def overtake(begin):
        open_transaction(kafka, stream.valid, event(2), partition).commit_transaction(30)
        begin()

    stream = make_stream(2)
    send(stream, 1, 2, 3, partition=0)

    gate = stream.run(history=UNIQUE, hooks={"begin_transaction": [overtake]})

    assert sorted(stream.values(stream.valid)) == [event(n) for n in (1, 2, 3)]
    assert (stream.values(stream.quarantine), gate.notes.aborts > 0) == ([event(2)], True)


def test_debezium_rows_keep_and_free_their_keys_across_a_restart(make_stream):
    def run(*changes):
        records = [Record(it and json.dumps(it).encode(), b"%d" % key) for key, it in changes]
        stream.kafka.produce(stream.source, records)
        stream.run(history=history_of(f"{ROWS}quality: [{{type: uniqueness}}, {{type: uniqueness, column: email}}]"))

    stream = make_stream(source={"cleanup.policy": "compact"}, valid={"cleanup.policy": "compact"})
    run((1, change("c", 1, "a")), (1, change("u", 1, "b")), (2, change("c", 2, "c")), (2, None))
    run((1, change("u", 1, "b")), (3, change("c", 3, "a")), (2, change("c", 2, "c")), (4, change("c", 4, "b")))

    assert [json.loads(value) for value in stream.values(stream.quarantine)] == [change("c", 4, "b")]


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"retention.ms": HOUR // 2}, "retention.ms to at least 3600000"),
        ({"retention.bytes": 10**9}, "retention.bytes to -1"),
        ({"cleanup.policy": "compact"}, "min.compaction.lag.ms to at least 3600000"),
        ({"message.timestamp.type": "LogAppendTime"}, "message.timestamp.type to CreateTime"),
    ],
)
def test_a_valid_topic_that_could_lose_a_key_is_refused(make_stream, settings, told):
    with pytest.raises(UsageError, match=told):
        make_stream(valid=settings).run(history=UNIQUE)


def test_a_check_that_a_reload_adds_knows_what_was_delivered_before(make_stream):
    stream = make_stream()
    gate = stream.gate().start()
    send(stream, 1)
    gate.until(stream.caught_up, "the first record")

    gate.reload(history_of(COUNTS, f"{COUNTS}quality: [{{type: uniqueness, column: n}}]"))
    gate.until(lambda: len(gate.notes.contracts) == 2, "the reload")
    send(stream, 1, 2)
    gate.until(stream.caught_up, "the rest")

    assert stream.values(stream.valid) == [event(1), event(2)]
