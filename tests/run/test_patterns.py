"""`validator run` with a pattern, on real Kafka: new topics, faults in one topic, and changes to the settings."""

import pytest
from confluent_kafka import TopicPartition

from tests.support.gates import COUNTS, event
from tests.support.patterns import Family, events, fetch, paused_for, samples, wait_for

UNIQUE = COUNTS + "quality:\n  - {type: uniqueness, column: n, window: 1h, severity: error}\n"


@pytest.fixture
def family(kafka, tmp_path, start_validator):
    return Family(kafka, tmp_path, start_validator)


def test_topics_are_gated_as_they_and_their_contracts_arrive(family):
    first, orphan = family.add("orders", 20, partitions=2), family.add("orphan", 20, contract=None)
    broken = family.add("broken", 20, contract="fields: [")
    gate = family.start(family.pattern(start="latest"))
    wait_for(gate, first)
    first.sent.clear()
    assert samples(gate, "validator_topic_without_contract", orphan.source) == [1]
    assert events(gate, "topic has no contract", stream=orphan.source)
    assert orphan.valid not in family.kafka.admin.list_topics(timeout=30).topics
    paused_for(gate, broken, "broken.yaml")

    late = family.add("late", 20, partitions=2)
    family.add_contract("orphan")
    family.add_contract("broken")
    first.send(20)
    wait_for(gate, first, late, orphan, broken)

    for stream in (first, late, orphan, broken):
        stream.assert_exactly_once()
        assert sum(samples(gate, "validator_records_total", f'stream="{stream.source}"')) == 20
    assert samples(gate, "validator_topic_without_contract") == []
    assert gate.stop() == 0


def test_replicas_share_the_topics_also_while_one_sees_fewer(family):
    streams = [family.add(name, 20, partitions=2) for name in ("a", "b", "c")]
    gates = [family.start(), family.start(family.pattern(exclude=r".*\.c\.raw"), instance="two")]
    gates[1].wait_until(lambda: samples(gates[1], "validator_consumer_lag"), "the second replica's share")
    for stream in streams:
        stream.send(40)
    wait_for(gates[0], *streams)

    assert all(sum(samples(gate, "validator_records_total")) for gate in gates)
    assert samples(gates[1], "validator_records_total", streams[2].source) == []
    for stream in streams:
        stream.assert_exactly_once()


def test_a_gap_a_refusal_and_a_deleted_topic_each_pause_only_their_topic(family, kafka, validator):
    healthy, gap, refused, deleted = (family.add(name, 7) for name in ("healthy", "gap", "refused", "deleted"))
    family.run()
    kafka.produce(gap.source, [event(1)])
    kafka.admin.delete_records([TopicPartition(gap.source, 0, 8)])[TopicPartition(gap.source, 0, 8)].result(30)
    gate = family.start()
    gate.wait_until(lambda: events(gate, "stream running", stream=refused.source), "the start")

    kafka.configure(refused.quarantine, {"max.message.bytes": 100})
    refused.send(7)
    kafka.admin.delete_topics([deleted.source])[deleted.source].result(30)
    paused_for(gate, gap, "were deleted unread")
    paused_for(gate, refused, "max.message.bytes")
    paused_for(gate, deleted, "no longer exists")
    healthy.send(7)
    wait_for(gate, healthy)
    assert f"{gap.source}: paused" in fetch(gate, "/readyz")
    assert not events(gate, "stream recovering")

    # The other topics go on while one is reset.
    reset = validator("reset", "--config", family.config, "--stream", gap.source, "--to", "earliest")
    assert reset.code == 0, reset.err
    busy = validator("reset", "--config", family.config, "--stream", healthy.source, "--to", "earliest")
    assert (busy.code, "`exclude`" in busy.err) == (2, True)
    kafka.configure(refused.quarantine, {"max.message.bytes": 2_000_000})
    kafka.create(deleted.source)
    for stream in (gap, deleted):
        stream.send(7)
    wait_for(gate, gap, refused)
    gate.wait_until(lambda: len(deleted.values(deleted.valid)) == 12, "the new topic's records")
    for stream in (healthy, gap, refused, deleted):
        stream.assert_exactly_once()


def test_each_topic_has_its_own_uniqueness_and_expiry_in_a_shared_quarantine(family, kafka):
    streams = [family.add(name, contract=UNIQUE) for name in ("a", "b")]
    kafka.create(shared := f"{family.prefix}.bad", {"retention.ms": 3_600_000})
    pattern = family.pattern(quarantine=shared)
    for n, stream in enumerate(streams):
        kafka.produce(stream.source, [event(0), event(n + 1)])
    family.run(pattern)
    for stream in streams:
        kafka.produce(stream.source, [event(1), event(2)])
    family.run(pattern)

    assert [stream.values(stream.valid) for stream in streams] == [
        [event(0), event(1), event(2)],
        [event(0), event(2), event(1)],
    ]
    gate = family.start(pattern)
    expiry = "validator_quarantine_expiry_timestamp_seconds"
    gate.wait_until(lambda: len(samples(gate, expiry)) == 2, "both streams' expiry")
    for record in kafka.read(shared):
        source = record.header("validator.source.topic").decode()
        assert samples(gate, expiry, source) == [(record.timestamp + 3_600_000) / 1000]


@pytest.mark.parametrize("delivery", ["exactly-once", "at-least-once"])
def test_topics_can_share_outputs_that_were_made_for_another(family, kafka, delivery):
    family.process["consumer"] = {"group.protocol": "consumer"}
    valid, quarantine = f"{family.prefix}.all", f"{family.prefix}.bad"
    pattern = family.pattern(valid=valid, quarantine=quarantine, delivery=delivery)
    first = family.add("a", 7)
    kafka.configure(first.source, {"cleanup.policy": "compact"})
    family.run(pattern)
    small, large = family.add("b", 7), family.add("c", 7, partitions=2)
    kafka.configure(large.source, {"max.message.bytes": 3_000_000})

    family.run(pattern)

    sent = [record.value for stream in (first, small, large) for record in stream.sent]
    assert sorted(first.values(valid) + first.values(quarantine)) == sorted(sent)
    for config in map(kafka.config, (valid, quarantine)):
        assert (config["cleanup.policy"], config["retention.ms"]) == ("delete", "-1")
        assert int(config["max.message.bytes"]) >= 3_000_000


def test_the_list_of_streams_changes_without_a_restart(family):
    one, two = family.add("one", 7), family.add("two", 7)
    for stream in (one, two):
        stream.group = f"validator.{stream.source}"
    gate = family.start(family.explicit(one))
    wait_for(gate, one)

    family.config.write_text("streams: [\n")
    gate.wait_until(lambda: events(gate, "settings not loaded"), "the broken file")
    assert samples(gate, "validator_settings_not_applied", "broken") == [1]
    one.send(7)
    wait_for(gate, one)

    family.write(family.explicit(two), log_level="debug")
    wait_for(gate, two)
    gate.wait_until(lambda: events(gate, "stream stopped", stream=one.source), "the removed stream to stop")

    assert "`log_level`" in events(gate, "restart needed")[0]["reason"]
    assert samples(gate, "validator_settings_not_applied") == [0, 1]
    assert one.source not in fetch(gate, "/metrics") + fetch(gate, "/healthz")
    assert gate.stop() == 0
    one.assert_exactly_once()
    two.assert_exactly_once()


def test_a_process_with_nothing_to_run_exits_2(family):
    family.add("broken", contract="fields: [")

    gate = family.start()

    assert gate.wait() == 2
    assert "broken.yaml" in gate.stderr.splitlines()[-1]
