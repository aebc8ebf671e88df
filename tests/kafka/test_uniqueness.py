"""Blocking uniqueness on real Kafka, with the valid topic as its changelog."""

from confluent_kafka import KafkaError, KafkaException, Producer

from tests.support.gates import COUNTS, event, history_of
from tests.support.topics import Record
from validator.gate.ports import State
from validator.kafka.changelog import KafkaChangelog

UNIQUE = history_of(f"{COUNTS}quality:\n  - {{type: uniqueness, column: n}}\n")
HOUR = 3_600_000


def send(stream, *numbers, **more):
    stream.kafka.produce(stream.source, [Record(event(n), **more) for n in numbers])


def test_a_gate_that_is_alone_never_reads_its_own_records_back(make_stream, monkeypatch):
    asked, read = [], KafkaChangelog.read
    monkeypatch.setattr(KafkaChangelog, "read", lambda self, offsets: asked.extend(offsets) or read(self, offsets))
    stream = make_stream()
    send(stream, 1, 2, 1, 3, 2, 2, 4, -1, 4)

    stream.run(history=UNIQUE, batch_records=2)

    assert (stream.values(stream.valid), asked) == ([event(n) for n in (1, 2, 3, 4)], [])


def test_an_aborted_batch_takes_no_key_and_a_commit_in_doubt_does(make_stream):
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


def test_it_waits_for_anothers_transaction_and_then_knows_its_keys(make_stream, kafka):
    stream = make_stream()
    gate = stream.gate(history=UNIQUE).start()
    send(stream, 1)
    gate.until(stream.caught_up, "the first record")
    other = Producer({**kafka.settings, "transactional.id": kafka.name("other")})
    other.init_transactions(30)
    other.begin_transaction()
    other.produce(stream.valid, event(2))
    other.flush(30)

    send(stream, 2, 3)
    gate.until(lambda: gate.notes.state is State.PAUSED, "the pause")
    other.commit_transaction(30)
    gate.until(stream.caught_up, "the rest")

    assert stream.values(stream.valid) == [event(n) for n in (1, 2, 3)]
    assert stream.values(stream.quarantine) == [event(2)]
