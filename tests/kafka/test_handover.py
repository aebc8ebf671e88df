"""Moving a stream under a pattern and back, while gates of both groups run."""

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from tests.support.patterns import Family, events, fetch, wait_for
from tests.support.waiting import wait_until
from validator.kafka.clients import NotYet
from validator.kafka.handover import overriding_offset, parse_moved

# Users have stored this. It must open in every later release.
MOVED_1 = '{"moved":1,"to":"validator.shop","offset":1042,"overrides":-1}'


@pytest.fixture
def family(kafka, tmp_path, start_validator):
    consumer = {"heartbeat.interval.ms": "200", "session.timeout.ms": "3000"}
    return Family(kafka, tmp_path, start_validator, consumer=consumer)


def waits(gate, stream):
    def lines():
        return [it for it in events(gate, "stream paused", stream=stream.source) if "waiting for group" in it["reason"]]

    gate.wait_until(lines, "the gate to wait for the other group")


def test_the_mark_of_a_moved_group_is_read():
    assert parse_moved(MOVED_1).to == "validator.shop"
    assert overriding_offset(TopicPartition("orders.raw", 0, 2**62, MOVED_1), None) == 1042


def test_a_stream_moves_under_a_pattern_and_back_past_gates_that_were_frozen(family):
    stream, other = family.add("orders", 20, partitions=2), family.add("other", 7)
    stream.group = explicit_group = f"validator.{stream.source}"
    old = family.start(family.explicit(stream), instance="old")
    wait_for(old, stream)

    new = family.start()
    waits(new, stream)
    wait_for(new, other)
    assert f"{stream.source}: paused" in fetch(new, "/readyz")
    with old.frozen():
        stream.send(20)
        stream.group = family.group
        wait_for(new, stream)
    waits(old, stream)
    stream.send(20)
    wait_for(new, stream)

    with new.frozen():
        stream.send(20)
        stream.group = explicit_group
        wait_for(old, stream)
    mark = len(events(new, "stream paused", stream=stream.source))
    new.wait_until(lambda: len(events(new, "stream paused", stream=stream.source)) > mark, "the pattern to give way")
    for each in (stream, other):
        each.send(20)
    wait_for(old, stream, other)

    stream.assert_exactly_once()
    other.assert_exactly_once()


def test_one_process_moves_a_stream_both_ways_as_its_settings_change(family):
    stream, other = family.add("orders", 20, partitions=2), family.add("other", 7)
    explicit = family.explicit(stream, name="orders", group=f"{family.prefix}-orders")
    gate = family.start()
    for entries, group in (([explicit], explicit["group"]), ([], family.group)):
        wait_for(gate, stream, other)
        family.write(*entries, family.pattern())
        gate.wait_until(lambda group=group: group in gate.stderr.partition("settings reloaded")[2], "the reload")
        gate.wait_until(
            lambda entries=entries: len(events(gate, "position taken over")) == 4 - 2 * len(entries), "the move"
        )
        stream.group = group
        stream.send(20)
    wait_for(gate, stream)

    assert not events(gate, "partitions revoked", stream=other.source)
    stream.assert_exactly_once()


def test_a_stream_of_a_release_without_checkpoints_keeps_its_position_and_its_old_group_is_closed(family, kafka):
    stream, group = family.add("orders", 20, partitions=2), f"validator.{kafka.name('orders')}"
    family.run(family.explicit(stream, group=group))
    # That release left plain offsets, and no checkpoint topic.
    plain = [TopicPartition(stream.source, *place) for place in kafka.committed(group, stream.source).items()]
    kafka.admin.alter_consumer_group_offsets([ConsumerGroupTopicPartitions(group, plain)])[group].result(30)
    checkpoints = f"{stream.valid}.checkpoints"
    kafka.admin.delete_topics([checkpoints])[checkpoints].result(30)
    wait_until(lambda: checkpoints not in kafka.admin.list_topics(timeout=30).topics)
    stream.send(20)

    family.run()

    # It stops at an offset beyond the end.
    assert min(kafka.committed(group, stream.source).values()) > max(kafka.end_offsets(stream.source).values())
    stream.send(20)
    family.run(family.explicit(stream, group=group))
    stream.assert_exactly_once()


def test_of_two_groups_that_find_a_new_topic_at_once_only_one_delivers_it(make_stream):
    stream = make_stream()
    stream.send(20)

    def let_the_rival_go_first(begin):
        stream.run(pattern=".*", group=f"{stream.group}-rival")
        begin()

    with pytest.raises(NotYet, match="-rival"):
        stream.run(pattern=".*", hooks={"begin_transaction": [let_the_rival_go_first]})

    stream.assert_exactly_once()
