"""Failures while writing, injected around the real client on a real broker."""

import logging
import os
import random
import socket
import threading
import time
from contextlib import suppress

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer

from tests.support.gates import event
from tests.support.ports import own_connections
from tests.support.topics import Record
from tests.support.waiting import wait_until
from validator.errors import InfrastructureError, UsageError
from validator.gate.observer import Outcome, State
from validator.gate.partition_router import Undeliverable
from validator.gate.quarantine_headers import Part
from validator.kafka import sinks
from validator.verdict import Code

DELIVERIES = ["exactly-once", "at-least-once"]
HOUR_MS = 3_600_000


def failing(code, *, after=False, **flags):
    """A hook that raises in place of the real call, or after it."""

    def hook(call, *arguments, **options):
        if after:
            call(*arguments, **options)
        raise KafkaException(KafkaError(code, "injected", **flags))

    return hook


def as_usual(call, *arguments, **options):
    return call(*arguments, **options)


def noise(size):
    return random.Random(size).randbytes(size // 2).hex()


def codes(evidence):
    return [[violation.code for violation in each.violations] for each in evidence]


def test_an_aborted_batch_is_read_again_and_counted_once(make_stream, kafka):
    stream = make_stream(3)
    stream.send(700)

    def abort_once_written(_commit, _timeout):
        wait_until(lambda: sum(kafka.end_offsets(stream.valid).values()) > 200)
        raise KafkaException(KafkaError(KafkaError.ILLEGAL_GENERATION, "injected", txn_requires_abort=True))

    gate = stream.run(batch_records=200, hooks={"commit_transaction": [as_usual, abort_once_written]})

    stream.assert_exactly_once()
    assert gate.notes.aborts == 1
    assert gate.notes.outcomes == {Outcome.VALID: 600, Outcome.QUARANTINED: 100}
    # What a reader that is not read_committed is warned of.
    assert len(kafka.read(stream.valid, "read_uncommitted")) > 600


@pytest.mark.parametrize("stuck", ["send_offsets_to_transaction", "close"])
def test_a_call_that_never_returns_is_left_behind(make_stream, monkeypatch, stuck):
    monkeypatch.setattr(sinks, "_ATTEMPT_SECONDS", 0.5)
    stream, release, ended = make_stream(2), threading.Event(), threading.Event()
    stream.send(100)

    def hang(call, *arguments):
        release.wait(200)
        try:
            call(*arguments)
        finally:
            ended.set()

    failure = {"commit_transaction": [failing(KafkaError._FATAL, fatal=True)]} if stuck == "close" else {}
    try:
        gate = stream.run(hooks={stuck: [hang], **failure})
    finally:
        release.set()

    assert ended.wait(60)
    assert gate.notes.reasons(State.RECOVERING)
    stream.assert_exactly_once()


def test_a_flagless_state_error_from_produce_aborts(make_stream):
    stream = make_stream(2)
    stream.send(100)
    gate = stream.run(hooks={"produce": [*[as_usual] * 40, failing(KafkaError._STATE)]})
    stream.assert_exactly_once()
    assert gate.notes.aborts == 1


def test_a_commit_that_times_out_is_resumed_and_its_producer_replaced(make_stream):
    stream = make_stream()
    stream.send(100)
    timed_out = []

    def too_short(commit, timeout):
        # On a busy machine a commit can end before its caller looks, so the next one is tried too.
        try:
            commit(timeout if timed_out else 0)
        except KafkaException as error:
            timed_out.append(error.args[0].retriable())
            raise

    gate = stream.run(batch_records=10, hooks={"commit_transaction": [too_short] * 9})

    stream.assert_exactly_once()
    assert (timed_out, gate.notes.aborts, gate.clients.producers_made) == ([True], 0, 2)


def test_a_producer_that_lost_a_connection_in_a_transaction_is_replaced(make_stream, caplog):
    """The client repeats the request at once and reports no error, but the first copy could still arrive."""
    stream = make_stream()
    stream.send(150)
    caplog.set_level(logging.DEBUG, "librdkafka")
    others = own_connections()

    def disconnected(real, *arguments):
        for port, descriptor in own_connections().items():
            if port not in others:
                # A client may have closed it since.
                with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as connection:
                    connection.shutdown(socket.SHUT_RDWR)
        real(*arguments)

    gate = stream.run(batch_records=50, hooks={"commit_transaction": [as_usual, disconnected]})

    stream.assert_exactly_once()
    assert (gate.clients.producers_made, gate.notes.reasons(State.RECOVERING)) == (2, [])
    assert "changed state" not in caplog.text


@pytest.mark.parametrize("committed", [True, False])
def test_a_new_session_settles_a_commit_whose_outcome_is_unknown(make_stream, committed):
    stream = make_stream(2)
    stream.send(100)
    lost = failing(KafkaError._FAIL, after=committed, fatal=True)
    gate = stream.run(batch_records=40, hooks={"commit_transaction": [as_usual, lost]})
    stream.assert_exactly_once()
    assert len(gate.notes.reasons(State.RECOVERING)) == 1


def test_a_transaction_that_outlives_its_timeout_is_redone(make_stream, kafka):
    stream = make_stream()
    stream.send(50)

    def stall(commit, timeout):
        # The abort marker lands behind the 43 valid records.
        wait_until(lambda: kafka.end_offsets(stream.valid)[0] > 43)
        commit(timeout)

    gate = stream.run(transaction_timeout="1s", hooks={"commit_transaction": [stall]})

    stream.assert_exactly_once()
    assert not any("another process" in reason for _, reason in gate.notes.states)


def test_a_second_process_with_the_same_id_is_named(make_stream, kafka):
    stream = make_stream()
    stream.send(20)

    def take_the_id(commit, timeout):
        Producer({**kafka.settings, "transactional.id": f"{stream.group}.one"}).init_transactions(30)
        commit(timeout)

    with pytest.raises(InfrastructureError, match=r"another process uses .*\.one'.*--instance"):
        stream.run(hooks={"commit_transaction": [take_the_id, take_the_id]})
    assert stream.values(stream.valid) == []


@pytest.mark.parametrize(
    ("code", "named"),
    [
        (KafkaError.TOPIC_AUTHORIZATION_FAILED, "Write on topic 'valid-"),
        (KafkaError.GROUP_AUTHORIZATION_FAILED, "Read on group 'group-"),
    ],
)
def test_a_permission_withdrawn_while_running_stops_the_stream(make_stream, code, named):
    stream = make_stream()
    stream.send(20)
    with pytest.raises(InfrastructureError, match=named):
        stream.run(hooks={"commit_transaction": [failing(code, txn_requires_abort=True)]})
    assert stream.values(stream.valid) == []


def test_a_cluster_without_transactions_is_never_a_silent_downgrade(make_stream):
    stream = make_stream()
    stream.send(5)
    with pytest.raises(InfrastructureError, match="--delivery at-least-once"):
        stream.run(hooks={"init_transactions": [failing(KafkaError._UNSUPPORTED_FEATURE, fatal=True)]})


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_a_full_queue_only_delays_a_record(make_stream, delivery):
    stream = make_stream(2)
    stream.send(100)
    stream.run(delivery=delivery, process={"producer": {"queue.buffering.max.messages": "10", "linger.ms": "1"}})
    stream.assert_exactly_once()


def test_a_record_larger_than_the_whole_queue_names_the_setting(make_stream, kafka):
    stream = make_stream()
    kafka.produce(stream.source, [event(1, pad=noise(5000))])
    with pytest.raises(UsageError, match=r"queue\.buffering\.max\.kbytes"):
        stream.run(process={"producer": {"queue.buffering.max.kbytes": "1"}})


def test_at_least_once_commits_no_offset_past_a_failed_delivery(make_stream):
    stream = make_stream()
    stream.send(60)

    def lose_the_queue(flush, timeout):
        flush.__self__.purge()
        return flush(timeout)

    options = {"producer": {"linger.ms": "5000"}}
    gate = stream.run(delivery="at-least-once", process=options, hooks={"flush": [lose_the_queue]})

    assert gate.notes.aborts == 1
    assert {*stream.values(stream.valid), *stream.values(stream.quarantine)} == {r.value for r in stream.sent}


def test_at_least_once_repeats_a_batch_whose_offsets_were_not_committed(make_stream):
    stream = make_stream()
    stream.send(6)
    stream.run(delivery="at-least-once", hooks={"commit": [failing(KafkaError.REBALANCE_IN_PROGRESS)]})
    assert stream.values(stream.valid) == [record.value for record in stream.sent] * 2


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_records_too_large_for_the_valid_topic_are_found_and_quarantined(make_stream, kafka, delivery):
    stream = make_stream(valid={"max.message.bytes": 2000})
    large = {3: event(3, pad=noise(9000)), 12: event(12, pad=noise(8000))}
    values = [large.get(n) or event(n) for n in range(16)]
    kafka.produce(stream.source, values)

    gate = stream.run(delivery=delivery)

    forwarded, small = stream.values(stream.valid), [value for value in values if value not in large.values()]
    assert forwarded == small if delivery == "exactly-once" else set(forwarded) == set(small)
    assert stream.values(stream.quarantine) == list(large.values())
    assert codes(stream.evidence()) == [[Code.UNDELIVERABLE]] * 2
    assert gate.notes.outcomes == {Outcome.VALID: 14, Outcome.QUARANTINED: 2}


def test_a_compacted_valid_topic_gets_no_record_without_a_key(make_stream, kafka):
    stream = make_stream(valid={"cleanup.policy": "compact"})
    kafka.produce(stream.source, [Record(event(1), b"k"), Record(event(2)), Record(event(3), b"")])
    gate = stream.run()
    assert stream.values(stream.valid) == [event(1), event(3)]
    assert (codes(stream.evidence()), gate.notes.aborts) == ([[Code.UNDELIVERABLE]], 0)


def test_a_refusal_that_start_up_could_not_predict_is_still_found(make_stream, kafka):
    stream = make_stream(valid={"cleanup.policy": "compact"})
    kafka.produce(stream.source, [Record(event(1), b"k"), Record(event(2)), Record(event(3), b"k")])
    gate = stream.gate(process={"exit_at_end": True})
    gate.run_unprepared()
    assert stream.values(stream.valid) == [event(1), event(3)]
    assert stream.values(stream.quarantine) == [event(2)]


def test_a_flood_of_future_timestamps_costs_one_abort(make_stream, kafka):
    lax, strict = {"message.timestamp.after.max.ms": 10 * HOUR_MS}, {"message.timestamp.after.max.ms": HOUR_MS}
    stream = make_stream(source=lax, valid=strict, quarantine=strict)
    now = int(time.time() * 1000)
    kafka.produce(stream.source, [Record(event(n), timestamp=now + n % 2 * 2 * HOUR_MS) for n in range(200)])

    gate = stream.run()

    assert stream.values(stream.valid) == [event(n) for n in range(0, 200, 2)]
    assert (codes(stream.evidence()), gate.notes.aborts) == ([[Code.UNDELIVERABLE]] * 100, 1)


def test_a_record_that_only_fits_compressed_goes_through(make_stream, kafka):
    stream = make_stream()
    values = [event(1, pad="x" * 20_000_000), event(-1, pad="x" * 20_000_000)]
    kafka.produce(stream.source, values, {"compression.type": "zstd"})
    stream.run()
    assert [stream.values(stream.valid), stream.values(stream.quarantine)] == [values[:1], values[1:]]


def test_on_request_a_record_that_leaves_no_room_for_reasons_loses_its_largest_part(make_stream, kafka):
    limit = {"max.message.bytes": 20_000}
    stream = make_stream(source=limit, valid=limit, quarantine=limit)
    kafka.produce(stream.source, [Record(random.Random(0).randbytes(19_900), b"key", [("h", b"1")])])
    kafka.produce(stream.source, [event(1)])

    gate = stream.run(oversized="omit")

    (record,), (evidence,) = kafka.read(stream.quarantine), stream.evidence()
    assert (record.key, record.value, record.headers[0]) == (b"key", None, ("h", b"1"))
    assert (evidence.omitted, evidence.origin.offset, codes([evidence])) == ((Part.VALUE,), 0, [[Code.MALFORMED]])
    assert stream.values(stream.valid) == [event(1)]
    assert sum(report.omitted for report in gate.notes.reports) == 1


@pytest.mark.parametrize("part", ["value", "key", "headers"])
def test_a_record_that_leaves_no_room_for_reasons_waits_until_the_limit_is_raised(make_stream, kafka, part):
    limit, large = {"max.message.bytes": 20_000}, random.Random(0).randbytes(19_850)
    stream = make_stream(2, source=limit, valid=limit, quarantine=limit)
    record = Record(b"{", partition=0)._replace(**{part: (("h", large),) if part == "headers" else large})
    kafka.produce(stream.source, [record])
    kafka.produce(stream.source, [Record(event(1), partition=0), Record(event(2), partition=1)])

    gate = stream.gate().start()
    gate.until(lambda: gate.notes.state is State.PAUSED and gate.notes.outcomes, "the other partition to go on")
    assert "max.message.bytes" in gate.notes.states[-1][1]
    assert (stream.values(stream.valid), stream.values(stream.quarantine)) == ([event(2)], [])
    kafka.configure(stream.quarantine, {"max.message.bytes": 40_000})
    gate.until(stream.caught_up, "the end")

    (kept,) = kafka.read(stream.quarantine)
    assert (kept.key, kept.value, kept.header("h")) == (record.key, record.value, record.header("h"))


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_what_the_source_took_under_a_stronger_compression_is_delivered(make_stream, kafka, codec):
    stream = make_stream()
    # Hexadecimal digits shrink by half under gzip and zstd, and not at all under lz4.
    values = [event(0), event(1, pad=noise(1_700_000)), event(-1, pad=noise(1_700_000)), event(2)]
    kafka.produce(stream.source, values, {"compression.type": codec})

    gate = stream.run()

    assert stream.values(stream.valid) == [value for value in values if b"-" not in value]
    assert stream.values(stream.quarantine) == [values[2]]
    assert gate.notes.aborts == 0


def test_a_flood_of_oversized_records_costs_no_abort_and_no_new_producer(make_stream, kafka):
    stream = make_stream(valid={"max.message.bytes": 2000})
    kafka.produce(stream.source, [event(n, pad=noise(9000 + n) if n % 2 else "") for n in range(60)])

    gate = stream.run()

    assert gate.notes.outcomes == {Outcome.VALID: 30, Outcome.QUARANTINED: 30}
    assert (gate.notes.aborts, gate.clients.producers_made) == (0, 1)


def test_two_processes_on_one_host_need_no_instance(make_stream):
    stream = make_stream(2)
    first = stream.gate(process={"instance": None}).start()
    first.until(lambda: first.notes.state is State.RUNNING, "the first gate")
    second = stream.gate(process={"instance": None}).start()
    second.until(lambda: len(first.notes.lag) == len(second.notes.lag) == 1, "a partition for each")

    for _ in range(3):
        stream.send(20)
        first.until(stream.caught_up, "the end")

    assert (first.failure, second.failure) == (None, None)
    assert first.notes.outcomes
    assert second.notes.outcomes
    stream.assert_exactly_once()


def test_the_stream_stops_rather_than_drop_a_record(make_stream, kafka):
    limit = {"max.message.bytes": 150}
    stream = make_stream(source=limit, valid=limit, quarantine=limit)
    kafka.produce(stream.source, [event(-1)])
    with pytest.raises(Undeliverable, match=f"{stream.source}:0:0"):
        stream.run(oversized="omit")
    assert kafka.committed(stream.group, stream.source) == {0: 0}
