"""Faults that strike a replay or a discard, which run beside the gates."""

import signal
from typing import Any

from tests.chaos.faults.moments import Missed
from tests.chaos.launcher import Step
from tests.chaos.processes import Process
from tests.chaos.rig import Rig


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


def _halted_replay(rig: Rig) -> tuple[Process, dict[str, Any]]:
    replay = rig.replay(trap=Step.READY)
    note = rig.until(lambda: replay.halted() or replay.status is not None, "the replay to reach its commit")
    if not isinstance(note, dict):
        rig.replayed_by(replay)
        raise Missed
    return replay, note
