"""How batches are split, and what the gate relies on from a session: the real one and the one in memory alike."""

import random
from contextlib import closing

import pytest

from tests.support.gates import Stream, message
from tests.support.memory_session import MemoryBroker
from tests.support.topics import Record
from tests.support.waiting import wait_until
from validator.gate.session import Batch, Declined, Progress, Refused
from validator.kafka.session import KafkaSession
from validator.kafka.sinks import Fencings

MAX_BYTES = 1000


class InMemory(MemoryBroker):
    source, valid = "raw", "good"

    def __init__(self):
        super().__init__(2, max_value_bytes={self.valid: MAX_BYTES})


class OnKafka:
    """Has the methods of `MemoryBroker` that these tests use."""

    def __init__(self, kafka):
        self._stream = Stream(kafka, 2, valid={"max.message.bytes": MAX_BYTES})
        self.source, self.valid, self.values = self._stream.source, self._stream.valid, self._stream.values

    def produce(self, partition, value):
        self._stream.kafka.produce(self._stream.source, [Record(value, partition=partition)])

    def open_session(self):
        gate = self._stream.gate()
        prepared = {self.source: gate.prepare()}
        return KafkaSession(gate.clients, prepared, gate.stop_flag, Fencings(gate.clients), [self.source])


@pytest.fixture(params=["in memory", pytest.param("on Kafka", marks=pytest.mark.kafka)])
def broker(request):
    """Partition 0 of its source holds a and b, and partition 1 holds c."""
    broker = InMemory() if request.param == "in memory" else OnKafka(request.getfixturevalue("kafka"))
    for partition, value in ((0, b"a"), (0, b"b"), (1, b"c")):
        broker.produce(partition, value)
    return broker


def poll(session, count):
    """Polls until that many records have come, and returns their values, sorted."""
    values = []

    def has_enough():
        for batch in session.poll().values():
            values.extend(record.value() for records in batch.records.values() for record in records)
        return len(values) >= count

    wait_until(has_enough, f"{count} records", interval=0)
    return sorted(values)


def outputs(broker, *values):
    return [(broker.valid, 0, None, value, 0, None) for value in values]


def moved(broker, next_offsets):
    return {broker.source: Progress(next_offsets, {})}


def test_a_new_session_goes_on_after_what_was_committed(broker):
    with closing(broker.open_session()) as session:
        assert (poll(session, 3), session.end_offsets()) == ([b"a", b"b", b"c"], {broker.source: {0: 2, 1: 1}})
        session.commit(outputs(broker, b"a", b"c"), moved(broker, {0: 1, 1: 1}))

        assert (session.joined, session.lag(broker.source), session.partition_count(broker.valid)) == (
            True,
            {0: 1, 1: 0},
            2,
        )
        assert [session.has_committed({broker.source: {0: end, 1: 1}}) for end in (1, 2)] == [True, False]

    with closing(broker.open_session()) as session:
        assert poll(session, 1) == [b"b"]
    assert broker.values(broker.valid) == [b"a", b"c"]


def test_a_declined_or_refused_commit_writes_nothing_and_a_rewind_reads_the_records_again(broker):
    with closing(broker.open_session()) as session:
        poll(session, 3)
        with pytest.raises(Declined):
            session.commit(outputs(broker, b"a", b"b"), moved(broker, {0: 2}), lambda: False)
        with pytest.raises(Refused):
            session.commit(outputs(broker, b"a", random.Random(0).randbytes(2 * MAX_BYTES)), moved(broker, {0: 2}))
        session.rewind([broker.source])

        assert poll(session, 3) == [b"a", b"b", b"c"]
        session.commit(outputs(broker, b"a"), moved(broker, {0: 1}), lambda: True)
    assert broker.values(broker.valid) == [b"a"]


def test_a_paused_partition_gives_nothing_and_resumes_from_its_committed_offset(broker):
    with closing(broker.open_session()) as session:
        poll(session, 3)
        session.commit([], moved(broker, {0: 1, 1: 1}))
        session.pause(broker.source, [0])
        broker.produce(0, b"d")
        broker.produce(1, b"e")
        assert poll(session, 1) == [b"e"]

        session.resume(broker.source)

        assert poll(session, 2) == [b"b", b"d"]


@pytest.mark.parametrize("sizes", [(2,), (1, 1), (5, 1, 3), (1, 8)])
def test_splitting_keeps_the_order_and_never_commits_ahead(sizes):
    records = {partition: [message(b"", offset=2 * n) for n in range(size)] for partition, size in enumerate(sizes)}
    ends = dict.fromkeys([*records, 9], 50)

    first, second = Batch(records, ends).split("refused")

    assert {p: first.records.get(p, []) + second.records.get(p, []) for p in records} == records
    assert sum(map(len, first.records.values())) == sum(sizes) // 2
    assert first.next_offsets == {p: 2 * len(part) - 1 for p, part in first.records.items()}
    assert (second.next_offsets, first.refusals, second.refusals) == (ends, (), ())


@pytest.mark.parametrize(("place", "counts"), [(0, [1, 99]), (30, [30, 1, 69]), (99, [99, 1])])
def test_a_record_that_stands_out_by_size_goes_alone_at_once(place, counts):
    records = [message(b"x" * (5000 if offset == place else 50), offset=offset) for offset in range(100)]
    pieces = Batch({0: records}, {0: 101}).split("refused")
    assert [len(piece.records[0]) for piece in pieces] == counts
    assert [piece.next_offsets[0] for piece in pieces] == [*(sum(counts[:n]) for n in range(1, len(counts))), 101]


def test_a_record_on_its_own_collects_its_refusals():
    (once,) = Batch({0: [message(b"")]}, {0: 1}).split("first")
    (twice,) = once.split("second")
    assert twice.refusals == ("first", "second")
