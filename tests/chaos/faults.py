"""The faults. Each waits for proof that it happened, from the kernel or the brokers where they can give it, and
returns that proof in words. The caller then lets the gates recover."""

import re
import signal
import time
from typing import Any

from confluent_kafka.admin import NewPartitions

from tests.chaos.launcher import Step
from tests.chaos.processes import Process
from tests.chaos.rig import Rig
from tests.chaos.workload import write_contract

_HOLDS_RECORDS = (Step.PARTLY_WRITTEN, Step.WRITTEN, Step.READY)
_SETBACK = re.compile(r'"event": "(batch aborted|stream recovering|partitions revoked)"')


class Missed(Exception):
    """The moment passed before the fault could strike. It is tried again, and counts once."""


def kill(rig: Rig, step: Step) -> str:
    gate, note = _halt(rig, step)
    assert gate.kill() == -signal.SIGKILL
    if step is Step.COMMITTED:
        rig.until(lambda: rig.has_committed(note["offsets"]), "the commit to show")
    return f"{gate.name} died by SIGKILL with {note['records']} records in its transaction"


def kill_twice(rig: Rig) -> str:
    """The second time as it takes over from its first self."""
    gate, _ = _halt(rig, Step.READY)
    gate.kill()
    gate.set_trap(Step.STARTED)
    rig.start(gate)
    rig.until(gate.halted, "the new process to take the transactional id")
    assert gate.kill() == -signal.SIGKILL
    return f"{gate.name} died by SIGKILL with a transaction open, and again on taking its id back"


def kill_aborting(rig: Rig) -> str:
    gate, _ = _halt(rig, Step.WRITTEN)
    _await_eviction(rig, gate)
    mark = gate.log.stat().st_size
    gate.set_trap(Step.ABORTING)
    gate.wake()
    note = rig.until(lambda: gate.halted() or _SETBACK.search(gate.log_since(mark)), "the refused commit")
    gate.clear_trap()
    assert gate.kill() == -signal.SIGKILL
    if not isinstance(note, dict):
        raise Missed
    return f"{gate.name} died by SIGKILL before it could abort {note['records']} records"


def zombie(rig: Rig, step: Step, *, overtaken: bool = True) -> str:
    """Unless it is `overtaken`, it wakes while its transaction may still be open, and its heirs wait for that."""
    gate, _ = _halt(rig, step)
    _await_eviction(rig, gate)
    if overtaken:
        rig.catch_up()
    mark = gate.log.stat().st_size
    gate.wake()
    setback = rig.until(lambda: _SETBACK.search(gate.log_since(mark)), "the zombie to find out")
    others = "committed past it" if overtaken else "had its partitions"
    return f"{gate.name} was put out of the group and the others {others}; on waking: {setback[1]}"


def leave(rig: Rig) -> str:
    gate = rig.random.choice(rig.gates)
    rig.stop(gate)
    _await_eviction(rig, gate)
    return f"{gate.name} left on SIGTERM, and the others took its partitions"


def leave_during(rig: Rig, step: Step) -> str:
    """The group changes while another member is in the middle of a transaction."""
    busy, _ = _halt(rig, step)
    gate = rig.random.choice([gate for gate in rig.gates if gate is not busy])
    gate.terminate()
    rig.until(lambda: gate.name not in rig.brokers.shares(rig.group), f"{gate.name} to leave")
    busy.wake()
    rig.stop(gate)
    _await_eviction(rig, gate)
    return f"{gate.name} left while {busy.name} stood still, and the partitions were reassigned"


def change_protocol(rig: Rig, protocol: str) -> str:
    rig.stop(*rig.gates)
    rig.protocol = protocol
    rig.recover()
    rig.until(lambda: rig.brokers.protocol(rig.group) == protocol, f"the group to use {protocol}")
    return f"every gate restarted, and the brokers report the group as {protocol}"


def kill_broker(rig: Rig, role: str) -> str:
    brokers = rig.brokers
    # The group's coordinator is needed next when all records are written.
    gate, note = _halt(rig, Step.WRITTEN if role == "group coordinator" else rig.random.choice(_HOLDS_RECORDS))
    holder = {
        "partition leader": lambda: brokers.leader(*note["places"][0]),
        "group coordinator": lambda: brokers.group_coordinator(rig.group),
        "transaction coordinator": lambda: brokers.transaction_coordinator(f"{rig.group}.{gate.name}"),
    }[role]
    node = rig.until(holder, f"the {role}")
    node.kill()
    gate.wake()
    heir = rig.until(lambda: (found := holder()) is not node and found, f"a new {role}")
    rig.catch_up()
    _restart_brokers(rig)
    return f"broker {node.id} died inside {gate.name}'s transaction; {heir.id} took over, and the gates caught up"


def kill_all_brokers(rig: Rig) -> str:
    gate, _ = _halt(rig, rig.random.choice(_HOLDS_RECORDS))
    marks = {it: it.log.stat().st_size for it in rig.gates}
    for node in rig.brokers.cluster.nodes:
        node.kill()
    gate.wake()
    rig.until(
        lambda: all("stream recovering" in it.log_since(mark) for it, mark in marks.items()), "the gates to notice"
    )
    _restart_brokers(rig)
    return f"all died inside {gate.name}'s transaction, and stayed down until every gate had given up its session"


def cut(rig: Rig, step: Step) -> str:
    """The brokers act on the gate's next requests, and it never hears that they did."""
    proxy = rig.brokers.proxy
    gate, note = _halt(rig, step)
    before, proxy.losing_answers = proxy.bytes_lost, True
    gate.wake()
    began, landed = time.monotonic(), False

    def long_enough() -> bool:
        nonlocal landed
        landed = step is Step.READY and rig.has_committed(note["offsets"])
        return proxy.bytes_lost > before and (landed or time.monotonic() > began + 1)

    rig.until(long_enough, "answers to be lost")
    connections = proxy.cut()
    if not connections or (step is Step.READY and not landed):
        raise Missed
    commit = f", among them that {gate.name}'s commit had succeeded" if landed else ""
    return f"{proxy.bytes_lost - before} bytes of answers were lost{commit}; {connections} connections were cut"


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


def reload(rig: Rig, *, records_first: bool) -> str:
    """With `records_first`, records name the new version before any gate has it."""
    version = rig.load.version + 1
    marks = {gate: gate.log.stat().st_size for gate in rig.gates}

    def all_logged(text: str) -> bool:
        return all(text in gate.log_since(mark) for gate, mark in marks.items())

    if records_first:
        rig.load.version = version
        rig.until(lambda: all_logged("stream paused"), "the gates to wait for the version")
    write_contract(rig.contracts, version)
    rig.load.version = version
    rig.until(lambda: all_logged(f'"{version}"]'), "the gates to reload")
    return f"every gate {'waited for, and ' if records_first else ''}took up version {version}, which records now need"


def replay_twice(rig: Rig) -> str:
    """One replay stands still before its commit while a second sends the same records."""
    first, note = _halted_replay(rig)
    second = rig.replayed_by(rig.replay())
    first.wake()
    assert second > 0
    rest = rig.replayed_by(first)
    return f"a second replay sent {second} records past {note['records']} uncommitted; the first then sent {rest}"


def kill_replay(rig: Rig) -> str:
    first, note = _halted_replay(rig)
    assert first.kill() == -signal.SIGKILL
    second = rig.replayed_by(rig.replay())
    assert second > 0
    return f"a replay died by SIGKILL with {note['records']} records uncommitted; the next sent {second}"


def kill_discard(rig: Rig) -> str:
    """Under `ordering: key`, the records behind the discarded ones are then left for the gates to release."""
    discard = rig.discard(trap=Step.COMMITTED)
    if not isinstance(rig.until(lambda: discard.halted() or discard.status is not None, "its first commit"), dict):
        raise Missed
    marks = {gate: gate.log.stat().st_size for gate in rig.gates}
    assert discard.kill() == -signal.SIGKILL
    rig.until(lambda: any("held records released" in it.log_since(at) for it, at in marks.items()), "a gate to release")
    return "a discard died by SIGKILL between its commit and its release, and a gate released the held records"


def deny(rig: Rig) -> str:
    marks = {gate: gate.log.stat().st_size for gate in rig.gates}
    if rig.topics:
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


def _halt(rig: Rig, step: Step) -> tuple[Process, dict[str, Any]]:
    gate, note = rig.halt(step)
    if step in _HOLDS_RECORDS and not rig.until(lambda: [rig.brokers.hold_uncommitted(note["places"])], "offsets")[0]:
        gate.wake()
        raise Missed
    return gate, note


def _halted_replay(rig: Rig) -> tuple[Process, dict[str, Any]]:
    replay = rig.replay(trap=Step.READY)
    note = rig.until(lambda: replay.halted() or replay.status is not None, "the replay to reach its commit")
    if not isinstance(note, dict):
        rig.replayed_by(replay)
        raise Missed
    return replay, note


def _await_eviction(rig: Rig, gate: Process) -> None:
    others = [other for other in rig.gates if other is not gate]
    rig.until(lambda: rig.shared_among(others), f"the others to take the partitions of {gate.name}")


def _restart_brokers(rig: Rig) -> None:
    rig.brokers.cluster.start()
    rig.until(rig.brokers.in_sync, "every replica to be in sync")
