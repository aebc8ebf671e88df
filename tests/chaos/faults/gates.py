"""Faults that kill, freeze, stop or replace a gate."""

import re
import signal

from tests.chaos.faults.moments import Missed, await_eviction, halt
from tests.chaos.launcher import Step
from tests.chaos.rig import Rig
from tests.support.paths import ROOT

_SETBACK = re.compile(r'"event": "(batch aborted|stream recovering|partitions revoked)"')


def kill(rig: Rig, step: Step) -> str:
    gate, note = halt(rig, step)
    assert gate.kill() == -signal.SIGKILL
    if step is Step.COMMITTED:
        rig.until(lambda: rig.has_committed(note["offsets"]), "the commit to show")
    return f"{gate.name} died by SIGKILL with {note['records']} records in its batch"


def kill_twice(rig: Rig) -> str:
    """The second time as it takes over from its first self."""
    gate, _ = halt(rig, Step.READY)
    gate.kill()
    gate.set_trap(Step.STARTED)
    rig.start(gate)
    rig.until(gate.halted, "the new process to take the transactional id")
    assert gate.kill() == -signal.SIGKILL
    return f"{gate.name} died by SIGKILL with a transaction open, and again on taking its id back"


def kill_aborting(rig: Rig) -> str:
    gate, _ = halt(rig, Step.WRITTEN)
    await_eviction(rig, gate)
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
    gate, _ = halt(rig, step)
    await_eviction(rig, gate)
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
    await_eviction(rig, gate)
    return f"{gate.name} left on SIGTERM, and the others took its partitions"


def leave_during(rig: Rig, step: Step) -> str:
    """The group changes while another member is in the middle of a transaction."""
    busy, _ = halt(rig, step)
    gate = rig.random.choice([gate for gate in rig.gates if gate is not busy])
    gate.terminate()
    rig.until(lambda: gate.name not in rig.brokers.shares(rig.group), f"{gate.name} to leave")
    busy.wake()
    rig.stop(gate)
    await_eviction(rig, gate)
    return f"{gate.name} left while {busy.name} stood still, and the partitions were reassigned"


def change_protocol(rig: Rig, protocol: str) -> str:
    rig.stop(*rig.gates)
    rig.protocol = protocol
    rig.recover()
    rig.until(lambda: rig.brokers.protocol(rig.group) == protocol, f"the group to use {protocol}")
    return f"every gate restarted, and the brokers report the group as {protocol}"


def roll(rig: Rig, *, back_first: bool) -> str:
    """Replaces the released gates one at a time. With `back_first`, they are first rolled back to the release."""
    killed = 0
    for code in [rig.released_code] * back_first + [ROOT]:
        for gate in rig.gates:
            rig.stop(gate)
            gate.code = code
            rig.recover()
            assert gate.imported_from() == code
            # While the two releases share the group, one of the gates also dies with a transaction open.
            if len({it.imported_from() for it in rig.gates}) > 1:
                victim, _ = rig.halt(Step.READY)
                killed += victim.kill() == -signal.SIGKILL
                rig.recover()
    assert killed
    way = "to the release and back" if back_first else "from the release"
    return f"the gates went {way} one by one, and {killed} died by SIGKILL while both versions ran"
