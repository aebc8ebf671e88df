"""Faults that change the stream's topics, offsets or permissions."""

import re
import signal

from confluent_kafka.admin import NewPartitions

from tests.chaos.faults.moments import halt
from tests.chaos.launcher import Step
from tests.chaos.processes import Process
from tests.chaos.rig import Rig


def add_partition(rig: Rig, *, source_first: bool) -> str:
    """With `source_first`, records arrive in a partition that the valid topic does not have yet."""
    new = rig.load.partitions

    def grow(topic: str) -> None:
        rig.brokers.kafka.admin.create_partitions([NewPartitions(topic, new + 1)])[topic].result()

    if not source_first:
        grow(rig.valid)
    marks = {gate: gate.log.stat().st_size for gate in rig.gates}
    grow(rig.source)
    rig.until(lambda: rig.load.partitions_seen() > new, "the load to see the new partition")
    rig.load.partitions += 1
    if source_first:
        rig.until(lambda: any("stream paused" in it.log_since(mark) for it, mark in marks.items()), "a gate to wait")
        grow(rig.valid)
    rig.until(lambda: rig.has_committed([(rig.source, new, 1)]), "records of the new partition")
    return f"records of the new partition {new} were committed{', after a gate had waited' if source_first else ''}"


def recreate(rig: Rig, which: str) -> str:
    """Deletes a topic under the running gates, and creates it again.

    Records that are deleted unread are lost by no fault of the gate. So the load waits meanwhile, and the topic's
    records are first saved for the checker.
    """
    topic = getattr(rig, which)
    with rig.load.paused():
        rig.catch_up()
        if topic == rig.quarantine:
            rig.replayed_by(rig.replay())
        saved = rig.archive.save(topic)
        size, old_id = len(rig.brokers.ends(topic)), rig.brokers.topic_id(topic)
        rig.brokers.kafka.admin.delete_topics([topic])[topic].result()
        rig.create({topic: size})
    rig.until(lambda: rig.brokers.topic_id(topic) != old_id, "the topic's new id")
    rig.until(lambda: all(rig.brokers.ends(topic).values()), "records in the new topic")
    return f"the topic was deleted with {saved} records, and has a new id and new records"


def delete_offsets(rig: Rig, *, whole_group: bool) -> str:
    """Kafka deletes offsets only while the group is empty, so every gate is killed first."""
    brokers = rig.brokers
    busy, _ = halt(rig, Step.READY)
    for gate in rig.gates:
        assert gate.kill() == -signal.SIGKILL
    places = [(rig.source, at) for at in range(rig.load.partitions)]
    gone = places if whole_group else [rig.random.choice(places)]

    def are_deleted() -> bool:
        brokers.delete_offsets(rig.group, None if whole_group else gone[0])
        return True

    rig.until(are_deleted, "the group to be empty")
    rig.until(lambda: brokers.committed(rig.group).keys().isdisjoint(gone), "the offsets to be gone")
    return f"all gates died, {busy.name} before its commit, and the group lost {len(gone)} of the source's offsets"


def deny(rig: Rig) -> str:
    marks = {gate: gate.log.stat().st_size for gate in rig.gates}
    if rig.mode.topics:
        return _deny_one_of_many(rig, marks)
    for gate in rig.gates:
        gate.should_run = False
    with rig.brokers.denying_writes(rig.quarantine):
        rig.until(lambda: all(gate.status is not None for gate in rig.gates), "the gates to stop")
    for gate, mark in marks.items():
        last_words = gate.log_since(mark).splitlines()[-1]
        assert gate.status == 3, last_words
        assert re.search(f"Write on topic .*'{rig.quarantine}'", last_words), last_words
    return "every gate exited with 3, naming the permission"


def _deny_one_of_many(rig: Rig, marks: dict[Process, int]) -> str:
    paused = re.compile(f"stream paused.*Write on topic .*'{rig.quarantine}'")
    with rig.brokers.denying_writes(rig.quarantine):
        rig.until(lambda: all(paused.search(it.log_since(mark)) for it, mark in marks.items()), "the topic to pause")
        ends = [(topic, *end) for topic in rig.load.side_topics for end in rig.brokers.ends(topic).items()]
        rig.until(lambda: rig.has_committed(ends), "the other topics to go on")
    return "every gate paused that topic, naming the permission, and went on with the others"
