"""`validator move-consumer` on real Kafka."""

import random
import threading
import time
from contextlib import closing

import pytest
from confluent_kafka import IsolationLevel, Producer, TopicPartition

from tests.support.quarantines import FIX, Incident, payment
from tests.support.topics import Record

pytestmark = pytest.mark.kafka

GOOD, BAD = payment(1), payment(1, "1.5")


@pytest.fixture
def incident(kafka, tmp_path):
    (tmp_path / "contracts").mkdir()
    return lambda *arguments, **options: Incident(kafka, tmp_path / "contracts", *arguments, **options)


def place(kafka, topic, offsets, group=None):
    """Gives a group these offsets, as if its consumers had read that far and stopped."""
    group = group or kafka.name("billing")
    with closing(kafka.consumer({"group.id": group})) as consumer:
        consumer.commit(offsets=[TopicPartition(topic, *pair) for pair in offsets.items()], asynchronous=False)
    return group


def payments(*kinds):
    return [Record(payment(number, 1 if good else "1.5"), b"%d" % number) for number, good in enumerate(kinds)]


def test_a_group_moves_to_the_valid_topic_and_back(kafka, incident, validator):
    stream = incident(2)
    stream.send([record._replace(partition=0) for record in payments(1, 0, 1, 0, 1, 1)] + [Record(GOOD, partition=1)])
    _, _, third, fourth = (record.offset for record in kafka.read(stream.valid) if record.partition == 0)
    group = place(kafka, stream.source, {0: 3})

    dry = validator("move-consumer", group, *stream.flags, "--dry-run")
    assert [row.split() for row in dry.out.splitlines()[1:3]] == [
        ["0", "3", str(third), "2"],
        ["1", "none", "0", "all"],
    ]
    assert kafka.committed(group, stream.valid) == {}

    assert f"Moved group '{group}'" in validator("move-consumer", group, *stream.flags).out
    assert kafka.committed(group, stream.valid) == {0: third, 1: 0}

    place(kafka, stream.valid, {0: fourth, 1: 1}, group)
    again = validator("move-consumer", group, *stream.flags)
    assert (again.code, "has already read further" in again.err) == (2, True)

    back = validator("move-consumer", group, *stream.flags, "--back", "--format", "json")
    assert [each["unread"] for each in back.json()["partitions"]] == [1, 0]
    assert kafka.committed(group, stream.source) == {0: 5, 1: 1}


def test_it_works_with_no_checkpoints_and_after_a_purge(kafka, incident, validator):
    """The first release wrote no checkpoints, and only the ledger remembers a purged record."""
    stream = incident(valid={"message.timestamp.type": "LogAppendTime"})
    stream.send(payments(1, 0, 1, 0, 1))
    assert stream.command("discard", "--code", "type", "--reason", "test").exit_code == 0
    stream.expire(stream.quarantine)
    stream.delete(f"{stream.valid}.checkpoints")
    place(kafka, stream.source, {0: 5}, f"validator.{stream.source}")
    group = place(kafka, stream.source, {0: 1})

    assert validator("move-consumer", group, *stream.flags, "-X", "group.protocol=consumer").code == 0
    assert kafka.committed(group, stream.valid) == {0: kafka.read(stream.valid)[1].offset}


def lose_the_valid_copy(stream):
    stream.expire(stream.valid, stream.kafka.read(stream.valid)[2].offset)


def lose_the_source_record(stream):
    stream.expire(stream.source, 3)


def lose_the_quarantine(stream):
    stream.expire(stream.quarantine)


def outrun_the_gate(stream):
    stream.kafka.produce(stream.source, [GOOD, GOOD])
    return 7


def deliver_again(stream):
    place(stream.kafka, stream.source, {0: 4}, f"validator.{stream.source}")
    stream.send([])


def share_the_valid_topic(stream):
    other = stream.kafka.topic("other")
    stream.kafka.produce(other, [GOOD])
    stream.send([], "--source", other, "--start", "earliest")


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (lose_the_valid_copy, "Retention has removed it from 'valid"),
        (lose_the_source_record, "retention has removed the records before offset 3"),
        (lose_the_quarantine, "removed the record from the quarantine"),
        (outrun_the_gate, "the gate is behind: it is at offset 6"),
        (deliver_again, "The stream was reset"),
        (share_the_valid_topic, "also holds the records of 'other"),
    ],
)
def test_it_changes_nothing_where_no_offset_is_exact(kafka, incident, validator, trouble, cause):
    stream = incident()
    stream.send(payments(1, 1, 1, 0, 1, 1))
    group = place(kafka, stream.source, {0: trouble(stream) or 1})

    result = validator("move-consumer", group, *stream.flags)

    assert (result.code, cause in result.err) == (2, True), result.err
    assert kafka.committed(group, stream.valid) == {}


def test_it_refuses_while_the_offsets_of_a_patterns_group_are_out_of_date(kafka, incident, validator):
    """The records are all alike, so comparing the topics could not show that the offsets are wrong."""
    stream = incident()
    stream.send([Record(GOOD, timestamp=1_700_000_000_000)] * 4)
    group = place(kafka, stream.source, {0: 1})
    stream.flags[stream.flags.index("--source")] = "--pattern"
    stream.flags += ["--name", kafka.name("shop")]
    move = ("move-consumer", group, *stream.flags, "--stream", stream.source)

    assert f"group 'validator.{stream.source}' has been delivering" in validator(*move).err
    stream.send([])
    place(kafka, stream.source, {0: 3}, f"validator.{stream.flags[-1]}")
    assert "has not yet taken up its new position" in validator(*move).err
    assert kafka.committed(group, stream.valid) == {}

    place(kafka, stream.source, {0: 4}, f"validator.{stream.flags[-1]}")
    assert validator(*move).code == 0
    assert kafka.committed(group, stream.valid) == {0: 1}


def test_it_refuses_a_running_group_an_unknown_one_and_partitioning_by_key(kafka, incident, validator, wait_until):
    stream = incident()
    stream.send(payments(1, 1))
    group = place(kafka, stream.source, {0: 1})

    assert "partitioning: key" in validator("move-consumer", group, *stream.flags, "--partitioning", "key").err
    assert "has no offsets" in validator("move-consumer", kafka.name("nobody"), *stream.flags).err
    with closing(kafka.consumer({"group.id": group})) as member:
        member.subscribe([stream.source])
        wait_until(lambda: member.poll(0.05) is not None or member.assignment())
        assert "has members" in validator("move-consumer", group, *stream.flags).err
    assert kafka.committed(group, stream.valid) == {}


def test_a_compacted_topic_is_exact_only_past_the_records_that_it_has_lost(kafka, incident, validator, wait_until):
    stream = incident(valid={"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0})
    stream.send([Record(payment(number), key) for number, key in enumerate((b"a", b"b", b"a"))])
    stream.send([Record(payment(3), b"c")])
    wait_until(lambda: len(kafka.read(stream.valid)) == 3, "compaction", timeout=90, interval=0.5)
    behind, past = (place(kafka, stream.source, {0: offset}) for offset in (0, 1))

    assert "Compaction may have removed" in validator("move-consumer", behind, *stream.flags).err
    assert validator("move-consumer", past, *stream.flags).code == 0
    assert kafka.committed(past, stream.valid) == {0: kafka.read(stream.valid)[0].offset}


def produce_until(stop, kafka, topic, seed):
    """Writes records that are all alike, some in aborted transactions. Only a header tells them apart."""
    rng, number, timestamp = random.Random(seed), 0, int(time.time() * 1000)
    producer = Producer({**kafka.settings, "transactional.id": kafka.name("shop"), "retry.backoff.ms": 10})
    producer.init_transactions()
    while not stop.wait(0.03):
        producer.begin_transaction()
        for _ in range(rng.randrange(1, 6)):
            value, number = BAD if rng.random() < 0.2 else GOOD, number + 1
            producer.produce(topic, value, b"k", rng.randrange(2), timestamp=timestamp, headers={"n": b"%d" % number})
        producer.flush()
        producer.abort_transaction() if rng.random() < 0.2 else producer.commit_transaction()


@pytest.mark.parametrize("seed", [1])
def test_every_move_is_exact_through_kills_and_replays(kafka, incident, validator, start_validator, seed):
    rng, stream, stop, moves = random.Random(seed), incident(2), threading.Event(), []
    flags = [*stream.flags, "--semantics", "events"]
    # A restarted gate with the same names takes over at once, without waiting for a timeout.
    same_names = ["--instance", "one", "-X", "consumer.group.instance.id=one", "-X", "consumer.session.timeout.ms=6000"]

    def progress():
        return kafka.committed(f"validator.{stream.source}", stream.source)

    def stable_ends():
        return kafka.end_offsets(stream.valid, IsolationLevel.READ_COMMITTED)

    def move(topic, ends, *back):
        old = {at: max(0, end - rng.choice((0, 1, 5, rng.randrange(end + 1)))) for at, end in ends.items()}
        group = place(kafka, topic, old)
        result = validator("move-consumer", group, *flags, *back)
        assert result.code == 0, result.err
        new = kafka.committed(group, stream.source if back else stream.valid)
        moves.append((new, old) if back else (old, new))

    def run_move_and_kill():
        gate, before = start_validator("run", *flags, *same_names), sum(progress().values())
        gate.wait_until(lambda: sum(progress().values()) > before + 60, "the gate to commit")
        for replay in (True, False):
            move(stream.source, progress())
            move(stream.valid, stable_ends(), "--back")
            if replay:
                stream.command("replay", *FIX, "--semantics", "events")
        gate.wait_until(lambda: stable_ends() != kafka.end_offsets(stream.valid), "an open transaction", interval=0)
        gate.kill()

    producer = threading.Thread(target=produce_until, args=(stop, kafka, stream.source, seed))
    producer.start()
    try:
        for _ in range(3):
            run_move_and_kill()
    finally:
        stop.set()
        producer.join()
    stream.send([], *same_names)

    originals = {record.header("n"): record.offset for record in kafka.read(stream.source)}
    copies = kafka.read(stream.valid)
    assert any(copy.header("validator.replayed") for copy in copies)
    for in_source, in_valid in moves:
        for copy in copies:
            is_ahead_in_source = originals[copy.header("n")] >= in_source[copy.partition]
            is_ahead_in_valid = copy.offset >= in_valid[copy.partition]
            if copy.header("validator.replayed"):
                assert is_ahead_in_valid or not is_ahead_in_source
            else:
                assert is_ahead_in_valid == is_ahead_in_source


def test_a_group_moves_past_released_records_but_not_past_held_ones(kafka, incident, validator):
    stream = incident(quarantine={"retention.ms": -1})
    keys = (b"a", b"a", b"b", b"a")
    stream.send([it._replace(key=key) for it, key in zip(payments(0, 1, 1, 1), keys, strict=True)], "--ordering", "key")
    group, ahead = place(kafka, stream.source, {0: 3}), place(kafka, stream.valid, {0: 1})

    assert "would get it a second time" in " ".join(validator("move-consumer", group, *stream.flags).err.split())
    assert "would skip it" in " ".join(validator("move-consumer", ahead, *stream.flags, "--back").err.split())

    stream.command("replay", *FIX)
    validator("move-consumer", group, *stream.flags)
    unread = [it.value for it in kafka.read(stream.valid) if it.offset >= kafka.committed(group, stream.valid)[0]]
    assert unread == [payment(3)]
