"""Where a stream starts and goes on, on a real broker."""

import re
import time

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition
from structlog.testing import capture_logs

from tests.support.gates import event
from tests.support.topics import Record
from tests.support.waiting import wait_until
from validator.errors import UsageError
from validator.gate.observer import Outcome, State
from validator.kafka.checkpoints import checkpoint_topic
from validator.reset.command import describe_move, reset_stream

STARTS = [None, "earliest", "latest"]


def expire_offsets(stream):
    """Deleting a group leaves what its expiry leaves."""
    stream.kafka.admin.delete_consumer_groups([stream.group])[stream.group].result(30)


def set_offsets(stream, offsets):
    """As Kafka's own tool does, and as a gate without checkpoints did."""
    places = [TopicPartition(stream.source, partition, offset) for partition, offset in offsets.items()]
    request = [ConsumerGroupTopicPartitions(stream.group, places)]
    stream.kafka.admin.alter_consumer_group_offsets(request)[stream.group].result(30)


def delete_records(stream, topic):
    ends = [TopicPartition(topic, partition, end) for partition, end in stream.kafka.end_offsets(topic).items()]
    for deletion in stream.kafka.admin.delete_records(ends).values():
        deletion.result(30)


def run_without_checkpoints(stream):
    """Leaves the topics and the offsets as a gate without checkpoints did."""
    stream.run()
    topic, offsets = checkpoint_topic(stream.valid), stream.kafka.committed(stream.group, stream.source)
    stream.kafka.admin.delete_topics([topic])[topic].result(30)
    wait_until(lambda: topic not in stream.kafka.admin.list_topics(timeout=30).topics)
    expire_offsets(stream)
    return offsets


def reset(stream, to, partitions=(), *, dry_run=False, **options):
    moves = reset_stream(stream.gate(**options).clients.settings, to, partitions, dry_run=dry_run)
    return list(map(describe_move, moves))


@pytest.mark.parametrize("start", STARTS)
def test_after_its_offsets_expire_a_stream_goes_on_where_it_was(make_stream, start):
    stream = make_stream(2)
    stream.run(start=start)
    stream.send(30)
    stream.run(start=start)
    expire_offsets(stream)
    stream.send(30)

    stream.run(start=start)

    stream.assert_exactly_once()


def test_it_goes_on_even_after_the_valid_topic_has_expired_too(make_stream, kafka):
    stream = make_stream()
    kafka.produce(stream.source, [event(1)])
    stream.run()
    expire_offsets(stream)
    delete_records(stream, stream.valid)
    kafka.produce(stream.source, [event(2)])

    stream.run()

    assert stream.values(stream.valid) == [event(2)]


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_one_partition_can_lose_its_offset_alone(make_stream, kafka, protocol):
    stream, process = make_stream(2), {"consumer": {"group.protocol": protocol, "fetch.wait.max.ms": "20"}}
    stream.send(30)
    stream.run(process=process)
    offsets = kafka.committed(stream.group, stream.source)
    expire_offsets(stream)
    set_offsets(stream, {0: offsets[0]})
    stream.send(30)

    stream.run(process=process)

    stream.assert_exactly_once()


def test_offsets_from_before_checkpoints_are_taken_up_even_in_an_idle_partition(make_stream):
    stream = make_stream(2)
    stream.send(30)
    set_offsets(stream, run_without_checkpoints(stream))

    stream.run(start="earliest")
    expire_offsets(stream)
    stream.send(30)
    stream.run(start="latest")

    stream.assert_exactly_once()


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("lost", ["every offset", "one offset", "every offset and the valid records"])
def test_with_neither_offset_nor_checkpoint_a_stream_that_has_run_refuses(make_stream, start, lost):
    stream = make_stream(2)
    stream.send(30)
    offsets = run_without_checkpoints(stream)
    if lost == "one offset":
        set_offsets(stream, {0: offsets[0]})
    elif lost != "every offset":
        delete_records(stream, stream.valid)

    with pytest.raises(UsageError, match="validator reset"):
        stream.run(start=start)


def test_a_new_stream_asks_where_to_start_if_others_have_written_to_the_valid_topic(make_stream, kafka):
    stream = make_stream()
    kafka.produce(stream.valid, [event(0)])
    kafka.produce(stream.source, [event(1)])

    with pytest.raises(UsageError, match="--start"):
        stream.run()
    stream.run(start="earliest")

    assert stream.values(stream.valid) == [event(0), event(1)]


def test_two_sources_can_feed_one_valid_topic(make_stream, kafka):
    stream, other = make_stream(), kafka.topic("other")
    for n, source in enumerate([stream.source, other, stream.source, other]):
        kafka.produce(source, [event(n)])
        stream.run(source=source, group=f"{stream.group}-{source}", start="earliest")
    assert stream.values(stream.valid) == list(map(event, range(4)))


@pytest.mark.parametrize("running", [True, False], ids=["while running", "while stopped"])
@pytest.mark.parametrize("count", [10, 100], ids=["fewer records", "more records"])
def test_a_source_that_was_created_again_is_read_from_its_first_record(make_stream, kafka, running, count):
    stream = make_stream()
    stream.send(30)
    gate = stream.gate().start().until(stream.caught_up, "the old topic's records")
    if not running:
        gate.stop()

    kafka.recreate(stream.source)
    stream.send(count)

    if running:
        gate.until(lambda: gate.notes.outcomes.total() >= 30 + count, "the new topic's records").stop()
    else:
        stream.run()
    stream.assert_exactly_once()


def test_a_stream_whose_topics_were_all_created_again_starts_from_the_beginning(make_stream, kafka):
    stream = make_stream()
    stream.send(10)
    stream.run()
    for topic in (stream.source, stream.valid, stream.quarantine):
        kafka.recreate(topic)
    stream.sent.clear()
    stream.send(20)

    stream.run()

    stream.assert_exactly_once()


def test_the_group_can_change_after_the_source_was_created_again_with_fewer_partitions(make_stream, kafka):
    stream, renamed = make_stream(2), kafka.name("renamed")
    stream.run()
    kafka.recreate(stream.source, 1)
    kafka.produce(stream.source, [event(1)])
    stream.run()
    kafka.produce(stream.source, [event(2)])

    reset(stream, "current", group=renamed)
    stream.run(group=renamed)

    assert stream.values(stream.valid) == [event(1), event(2)]


def test_a_valid_topic_that_was_created_again_gets_the_new_records(make_stream, kafka):
    stream = make_stream()
    kafka.produce(stream.source, [event(1)])
    stream.run()
    kafka.recreate(stream.valid)
    kafka.produce(stream.source, [event(2)])

    with capture_logs() as logs:
        stream.run()

    assert stream.values(stream.valid) == [event(2)]
    assert "valid topic re-created" in [line["event"] for line in logs]


@pytest.mark.parametrize("running", [True, False])
def test_a_group_serves_one_valid_topic(make_stream, kafka, running):
    stream = make_stream(2)
    stream.send(30)
    gate = stream.gate().start().until(stream.caught_up, "the first team's records")
    if not running:
        gate.stop()

    with pytest.raises(UsageError, match=f"to '{stream.valid}', not to .* --group"):
        stream.run(valid=kafka.topic("theirs", 2), process={"instance": "two"})


def test_another_group_does_not_deliver_the_source_again(make_stream, kafka):
    stream, renamed = make_stream(), kafka.name("renamed")
    stream.send(10)
    stream.run()
    stream.send(10)

    with pytest.raises(UsageError, match="reset --to current"):
        stream.run(group=renamed, start="earliest")
    assert reset(stream, "current", group=renamed) == ["Partition 0: stays at offset 10."]
    stream.run(group=renamed)

    stream.assert_exactly_once()
    with pytest.raises(UsageError, match=f"--group {renamed}"):
        stream.run()


def test_a_reset_happens_once_and_outlives_the_offsets(make_stream, kafka):
    stream = make_stream(2)
    kafka.produce(stream.source, [Record(event(n), partition=n) for n in (0, 1)])
    stream.run()
    back = ["Partition 1: from offset 1 to 0, so up to 1 record is delivered again."]

    assert reset(stream, "earliest", [1], dry_run=True) == back
    assert reset(stream, "earliest", [1]) == back
    expire_offsets(stream)
    stream.run()
    stream.run()

    assert stream.values(stream.valid) == [event(0), event(1), event(1)]


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_running_stream_can_be_neither_reset_nor_handed_to_another_group(make_stream, kafka, protocol):
    stream, renamed = make_stream(), kafka.name("renamed")
    stream.send(3)
    gate = stream.gate(process={"consumer": {"group.protocol": protocol}}).start()
    gate.until(stream.caught_up, "the records")

    with pytest.raises(UsageError, match="Stop its gates"):
        reset(stream, "earliest")
    with pytest.raises(UsageError, match=f"'{stream.group}' is still delivering .* Stop its gates"):
        reset(stream, "current", group=renamed)

    gate.stop()
    expire_offsets(stream)
    assert reset(stream, "current", group=renamed) == ["Partition 0: stays at offset 3."]


def test_a_reset_leaves_no_partition_that_has_run_without_a_position(make_stream):
    stream = make_stream(3)
    stream.send(30)
    set_offsets(stream, {0: run_without_checkpoints(stream)[0]})

    with pytest.raises(UsageError, match="add --partition 1 --partition 2"):
        reset(stream, "current")
    with pytest.raises(UsageError, match="add --partition 2"):
        reset(stream, "latest", [1])
    reset(stream, "latest", [1, 2])
    stream.run()

    stream.assert_exactly_once()


def test_the_reset_that_a_pause_suggests_skips_only_that_record(make_stream, kafka):
    stream = make_stream(2, source={"retention.ms": -1})
    stream.send(10)
    kafka.produce(stream.source, [Record(event(0), partition=1, timestamp=1000)])
    stream.send(10)
    gate = stream.gate().start()
    gate.until(lambda: gate.notes.state is State.PAUSED, "the pause").stop()
    partition, to = re.search(r"--partition (\d+) --to (\S+)`", gate.notes.reasons(State.PAUSED)[0]).groups()

    assert reset(stream, to, [int(partition)]) == ["Partition 1: from offset 5 to 6, so up to 1 record is skipped."]
    stream.run()

    stream.assert_exactly_once()
    with pytest.raises(UsageError, match="Name it with --partition"):
        reset(stream, to)
    with pytest.raises(UsageError, match="from 0 to 11"):
        reset(stream, "offset:12", [1])


def test_offsets_that_kafkas_own_tool_has_set_are_followed(make_stream, kafka):
    stream = make_stream()
    kafka.produce(stream.source, [event(0), event(1)])
    stream.run()
    set_offsets(stream, {0: 1})
    stream.run()
    assert stream.values(stream.valid) == [event(0), event(1), event(1)]


def test_aborted_records_in_the_valid_topic_do_not_count(make_stream, kafka):
    stream = make_stream()
    producer = Producer({**kafka.settings, "transactional.id": kafka.name("crashed")})
    producer.init_transactions(30)
    producer.list_topics(stream.valid, 30)
    producer.begin_transaction()
    producer.produce(stream.valid, b"aborted")
    producer.flush(30)
    producer.abort_transaction(30)
    assert kafka.read(stream.valid) == []
    stream.send(3)

    stream.run()

    stream.assert_exactly_once()


def test_latest_is_fixed_at_the_first_start(make_stream, kafka):
    stream = make_stream()
    kafka.produce(stream.source, [event(1)])
    stream.run(start="latest")
    kafka.produce(stream.source, [event(2)])
    stream.run(start="latest")
    assert stream.values(stream.valid) == [event(2)]


def test_a_time_starts_each_partition_at_its_first_record_since(make_stream, kafka):
    stream = make_stream(2)
    noon = (int(time.time()) // 86_400 - 1) * 86_400 + 43_200
    places = [(0, -1), (0, 0), (0, 1), (1, -1)]
    records = [Record(event(n), partition=p, timestamp=noon * 1000 + ms) for n, (p, ms) in enumerate(places)]
    kafka.produce(stream.source, records)
    stream.run(start=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(noon)))
    assert stream.values(stream.valid) == [event(1), event(2)]


def test_observing_first_takes_nothing_from_the_gate_that_follows(make_stream, kafka):
    stream = make_stream()
    stream.send(14)

    trial = stream.run(mode="observe", valid=None)

    assert trial.notes.outcomes == {Outcome.VALID: 12, Outcome.OBSERVED: 2}
    assert (trial.clients.producers_made, kafka.committed(stream.group, stream.source)) == (0, {})
    stream.run()
    stream.assert_exactly_once()
