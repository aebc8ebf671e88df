"""Reading: what arrives, rebalances, holds and gaps, on a real broker."""

import threading
import time

import pytest
from confluent_kafka import Producer, TopicPartition

from tests.support.gates import event
from tests.support.raw_produce import produce_with_header_name
from tests.support.topics import Record
from tests.support.waiting import wait_until
from validator.errors import InfrastructureError
from validator.gate import loop
from validator.gate.observer import Outcome, State
from validator.gate.quarantine_headers import Part
from validator.kafka import source
from validator.validation.checker import Checker
from validator.verdict import Code

QUICK = {"fetch.wait.max.ms": "20"}
GROUP_PROTOCOLS = {
    "cooperative": {**QUICK, "heartbeat.interval.ms": "100"},
    "eager": {**QUICK, "heartbeat.interval.ms": "100", "partition.assignment.strategy": "range"},
    "consumer": {**QUICK, "group.protocol": "consumer"},
}


def test_a_valid_record_is_forwarded_byte_for_byte(make_stream, kafka):
    stream = make_stream(3)
    headers = [("a", b"1"), ("a", b""), ("a", None), ("", b"\xff"), ("é", b"\0")]
    kafka.produce(
        stream.source,
        [
            Record(b' { "n" : 1.0 }\n', b"\xff\0", headers, partition=2, timestamp=1234),
            Record(event(2), b"", partition=0),
            Record(event(3), None, partition=0),
            Record(None, b"deleted", partition=1),
        ],
    )
    gate = stream.run()
    assert [record[:5] for record in kafka.read(stream.valid)] == [record[:5] for record in kafka.read(stream.source)]
    assert gate.notes.outcomes == {Outcome.VALID: 3, Outcome.TOMBSTONE: 1}


def test_a_commit_that_hangs_is_reported_and_the_gate_goes_on_after_it(make_stream, kafka, monkeypatch):
    monkeypatch.setattr(source, "_COMMIT_WAITS", 1)
    stream, answered = make_stream(), threading.Event()

    def hang(commit, **options):
        answered.wait(60)
        return commit(**options)

    stream.send(3)
    gate = stream.gate(hooks={"commit": [hang]}, delivery="at-least-once").start()
    wait_until(lambda: gate.notes.reasons(State.RECOVERING), "the gate to give up")
    assert gate.notes.reasons(State.RECOVERING)[0] == "the group's coordinator did not answer in time"
    answered.set()
    stream.send(3)
    wait_until(stream.caught_up, "the gate to catch up")
    assert set(stream.values(stream.valid)) == {record.value for record in stream.sent}


def test_empty_values_are_records_and_no_tombstones(make_stream, kafka):
    stream = make_stream()
    kafka.produce(stream.source, [b"", Record(None, b"k"), b"null", b""])
    stream.run(batch_records=1)
    assert (stream.values(stream.valid), stream.values(stream.quarantine)) == ([None], [b"", b"null", b""])


def test_a_null_value_without_a_key_is_no_tombstone(make_stream, kafka):
    stream = make_stream()
    kafka.produce(stream.source, [Record(None), Record(None, b"")])
    stream.run()
    assert [record.key for record in kafka.read(stream.valid)] == [b""]
    assert [[violation.code for violation in it.violations] for it in stream.evidence()] == [[Code.TOMBSTONE]]


def test_a_negative_timestamp_becomes_now(make_stream, kafka):
    stream = make_stream()
    kafka.produce(stream.source, [Record(event(1), timestamp=-1), Record(event(-1), timestamp=-1)])
    before = time.time() * 1000
    stream.run()
    assert kafka.read(stream.valid)[0].timestamp >= before
    assert stream.evidence()[0].origin.timestamp_ms == -1


def test_unreadable_headers_are_quarantined_even_when_the_batch_is_routed_again(make_stream, kafka):
    stream = make_stream(valid={"max.message.bytes": 300})
    too_large = event(2, pad=bytes(range(256)).hex())
    produce_with_header_name(kafka, stream.source, event(1), b"\xff\xfe")
    kafka.produce(stream.source, [too_large, event(3)])

    stream.run()

    assert stream.values(stream.valid) == [event(3)]
    assert stream.values(stream.quarantine) == [event(1), too_large]
    evidence = stream.evidence()[0]
    assert (evidence.violations[0].code, evidence.omitted) == (Code.UNREADABLE_HEADERS, (Part.HEADERS,))


def test_unreadable_headers_do_not_crash_a_loop_that_has_warmed_up(make_stream, kafka):
    stream = make_stream()
    kafka.produce(stream.source, [Record(event(1), headers=[("h", b"1")])] * 2000)
    for _ in range(3):
        produce_with_header_name(kafka, stream.source, event(2), b"\xff")
    assert stream.run().notes.outcomes == {Outcome.VALID: 2000, Outcome.QUARANTINED: 3}


def test_a_header_name_ends_at_a_nul_byte(make_stream, kafka):
    stream = make_stream()
    produce_with_header_name(kafka, stream.source, event(1), b"before\0after")
    stream.run()
    assert kafka.read(stream.valid)[0].headers == (("before", b"1"),)


def test_partitioning_by_key_agrees_with_the_java_client(make_stream, kafka):
    # The hashes in Apache Kafka's own test of murmur2.
    hashes = {b"21": -973932308, b"foobar": -790332482, b"a-little-bit-long-string": -985981536, b"abc": 479470107}
    stream = make_stream(valid_partitions=7)
    kafka.produce(stream.source, [Record(event(1), key) for key in hashes])
    stream.run(partitioning="key")
    expected = {key: (hashed & 0x7FFFFFFF) % 7 for key, hashed in hashes.items()}
    assert {record.key: record.partition for record in kafka.read(stream.valid)} == expected


def test_the_end_is_reached_past_markers_and_aborted_records(make_stream, kafka):
    stream = make_stream(2)
    producer = Producer({**kafka.settings, "transactional.id": kafka.name("upstream")})
    producer.init_transactions(30)
    producer.list_topics(stream.source, 30)
    for n, end in ((1, producer.commit_transaction), (2, producer.abort_transaction)):
        producer.begin_transaction()
        producer.produce(stream.source, event(n), partition=0)
        producer.flush(30)
        end(30)
    assert len(kafka.read(stream.source)) == 1

    stream.run()

    assert stream.values(stream.valid) == [event(1)]
    wait_until(stream.caught_up)


LARGE_RECORDS = {
    "value": Record(event(1, pad="x" * 10_000)),
    "key": Record(event(1), b"x" * 10_000),
    "one header": Record(event(1), headers=[("h", b"x" * 10_000)]),
    "many headers": Record(event(1), headers=[("h", None)] * 125),
}


@pytest.mark.parametrize("part", LARGE_RECORDS)
def test_a_batch_is_bounded_in_bytes(make_stream, kafka, part):
    stream = make_stream()
    kafka.produce(stream.source, [LARGE_RECORDS[part]] * 40)
    gate = stream.run(batch_bytes="50kb")
    assert gate.notes.outcomes == {Outcome.VALID: 40}
    assert max(report.records.total() for report in gate.notes.reports) <= 6


@pytest.mark.parametrize("protocol", GROUP_PROTOCOLS)
def test_records_polled_before_a_rebalance_are_left_to_their_next_owner(make_stream, protocol):
    stream = make_stream(4)
    stream.send(400)
    consumer, polling = GROUP_PROTOCOLS[protocol], threading.Event()

    def note(consume, *arguments):
        messages = consume(*arguments)
        polling.set()
        return messages

    # Its batch stays open until the second gate's arrival ends it.
    first = stream.gate(batch_time="1m", hooks={"consume": [note]}, process={"consumer": consumer})
    first.start().until(polling.is_set, "a first read")
    second = stream.gate(process={"instance": "two", "consumer": consumer}).start()
    second.until(lambda: second.notes.reports, "the second gate to take partitions")
    first.stop()
    second.until(stream.caught_up, "the end")

    stream.assert_exactly_once()
    assert first.failure is None
    assert (first.notes.outcomes + second.notes.outcomes).total() == 400


def test_a_zombie_cannot_commit_what_another_has_taken_over(make_stream):
    stream = make_stream()
    stream.send(50)
    stalled, taken_over = threading.Event(), threading.Event()

    def stall(begin):
        stalled.set()
        taken_over.wait(60)
        begin()

    short = {**QUICK, "session.timeout.ms": "1000", "heartbeat.interval.ms": "100", "max.poll.interval.ms": "1000"}
    zombie = stream.gate(hooks={"begin_transaction": [stall]}, process={"consumer": short})
    zombie.start().until(stalled.is_set, "a batch")
    stream.run(process={"instance": "two"})
    taken_over.set()
    zombie.until(lambda: zombie.notes.aborts, "the refusal")
    stream.send(10)
    zombie.until(stream.caught_up, "the zombie to rejoin")

    stream.assert_exactly_once()


def test_an_outage_pauses_the_stream_without_leaving_the_group(make_stream, kafka, monkeypatch):
    stream = make_stream(2)
    stream.send(60)
    check, fixed, attempts = Checker.decode_and_check, threading.Event(), []

    def needing_a_registry(self, value, *more):
        if value == event(30) and not fixed.is_set():
            attempts.append(value)
            raise InfrastructureError("the registry is down")
        return check(self, value, *more)

    monkeypatch.setattr(Checker, "decode_and_check", needing_a_registry)
    monkeypatch.setattr(Checker, "streaming_validator", lambda self, paths: self.decode_and_check)
    short = {**QUICK, "session.timeout.ms": "1500", "heartbeat.interval.ms": "100", "max.poll.interval.ms": "1500"}
    gate = stream.gate(process={"consumer": short}).start()
    gate.until(lambda: len(attempts) >= 3, "an outage longer than max.poll.interval.ms")
    assert gate.notes.states[-1] == (State.PAUSED, "the registry is down")
    assert (kafka.committed(stream.group, stream.source)[0], gate.notes.lag[0]) == (14, 16)
    fixed.set()
    gate.until(lambda: stream.caught_up() and gate.notes.state is State.RUNNING, "the end")

    stream.assert_exactly_once()
    assert gate.notes.aborts == 0


def test_a_new_source_partition_waits_for_its_valid_partition(make_stream, kafka):
    stream = make_stream()
    stream.send(5)
    consumer = {**GROUP_PROTOCOLS["cooperative"], "topic.metadata.refresh.interval.ms": "200"}
    gate = stream.gate(start="latest", process={"consumer": consumer}).start()
    gate.until(lambda: gate.notes.state is State.RUNNING, "the start")

    kafka.grow(stream.source, 2)
    kafka.produce(stream.source, [Record(event(1), partition=1)])
    gate.until(lambda: gate.notes.state is State.PAUSED, "the pause")
    assert "has no partition 1" in gate.notes.states[-1][1]
    kafka.produce(stream.source, [Record(event(0), partition=0)])
    gate.until(lambda: gate.notes.outcomes, "the other partition to go on")
    kafka.grow(stream.valid, 2)
    gate.until(stream.caught_up, "the end")

    assert [(record.partition, record.value) for record in kafka.read(stream.valid)] == [(0, event(0)), (1, event(1))]


def test_create_topics_follows_a_source_that_grows(make_stream, kafka):
    stream = make_stream()
    gate = stream.gate(process={"create_topics": True}).start()
    gate.until(lambda: gate.notes.state is State.RUNNING, "the start")

    kafka.grow(stream.source, 3)
    stream.partitions = 3
    stream.send(30)

    gate.until(stream.caught_up, "the new partitions to be read")
    stream.assert_exactly_once()


@pytest.mark.parametrize("protocol", GROUP_PROTOCOLS)
def test_a_replica_without_a_partition_becomes_ready(make_stream, protocol):
    stream, process = make_stream(), {"consumer": GROUP_PROTOCOLS[protocol]}
    first = stream.gate(process=process).start()
    first.until(lambda: first.notes.lag, "the first gate to own the partition")
    second = stream.gate(process={**process, "instance": "two"}).start()
    second.until(lambda: second.notes.state is State.RUNNING, "the second gate to be ready")


def test_slow_records_are_committed_a_part_at_a_time(make_stream, monkeypatch):
    stream = make_stream(2)
    stream.send(100)
    check = Checker.decode_and_check

    def slowly(self, value, *more):
        time.sleep(0.04)
        return check(self, value, *more)

    monkeypatch.setattr(Checker, "decode_and_check", slowly)
    monkeypatch.setattr(Checker, "streaming_validator", lambda self, paths: self.decode_and_check)
    monkeypatch.setattr(loop, "_ROUTING_SECONDS", 0.2)
    monkeypatch.setattr(loop, "_BATCH_SECONDS", 0.5)
    # The whole batch takes twice as long as the group waits for a poll.
    short = {**QUICK, "session.timeout.ms": "2000", "heartbeat.interval.ms": "100", "max.poll.interval.ms": "2000"}

    stream.run(process={"consumer": short})

    stream.assert_exactly_once()


def test_a_retention_gap_is_named_and_only_skipped_on_request(make_stream, kafka):
    stream = make_stream()
    kafka.produce(stream.source, [event(0)])
    stream.run()
    kafka.produce(stream.source, map(event, range(1, 6)))
    (deletion,) = kafka.admin.delete_records([TopicPartition(stream.source, 0, 4)]).values()
    deletion.result(30)

    with pytest.raises(InfrastructureError, match=r"offsets 1 to 3 in partition 0 .* --skip-retention-gap"):
        stream.run()
    stream.run(skip_retention_gap=True)

    assert stream.values(stream.valid) == [event(0), event(4), event(5)]


def test_a_gap_that_opens_while_running_is_named_too(make_stream, kafka):
    stream = make_stream()
    kafka.produce(stream.source, [Record(event(1), headers=[("contract-version", b"2")]), event(2)])
    gate = stream.gate().start()
    gate.until(lambda: gate.notes.state is State.PAUSED, "the wait for version 2")
    (deletion,) = kafka.admin.delete_records([TopicPartition(stream.source, 0, 1)]).values()
    deletion.result(30)
    with pytest.raises(InfrastructureError, match="offsets 0 to 0 in partition 0"):
        gate.join()
