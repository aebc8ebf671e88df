"""Brings a gate to the moment at which a fault strikes, and waits for what follows."""

from typing import Any

from tests.chaos.launcher import Step
from tests.chaos.processes import Process
from tests.chaos.rig import Rig

HOLDS_RECORDS = (Step.PARTLY_WRITTEN, Step.WRITTEN, Step.READY)


class Missed(Exception):
    """The moment passed before the fault could strike. It is tried again, and counts once."""


def halt(rig: Rig, step: Step) -> tuple[Process, dict[str, Any]]:
    """Halts a gate at a step. If it has written records by then, the brokers must show its transaction open."""
    gate, note = rig.halt(step)
    is_open = step in HOLDS_RECORDS and not rig.mode.at_least_once
    if is_open and not rig.until(lambda: [rig.brokers.hold_uncommitted(note["places"])], "offsets")[0]:
        gate.wake()
        raise Missed
    return gate, note


def halt_for(rig: Rig, role: str) -> tuple[Process, tuple[str, int]]:
    """Halts a gate that is about to need a broker in this role. The leader of the returned partition has the role."""
    # The group's coordinator is needed next when all records are written.
    gate, note = halt(rig, Step.WRITTEN if role == "group coordinator" else rig.random.choice(HOLDS_RECORDS))
    return gate, rig.place_of(role, gate, note)


def await_eviction(rig: Rig, gate: Process) -> None:
    others = [other for other in rig.gates if other is not gate]
    rig.until(lambda: rig.shared_among(others), f"the others to take the partitions of {gate.name}")


def restart_brokers(rig: Rig) -> None:
    rig.brokers.cluster.start()
    rig.until(rig.brokers.in_sync, "every replica to be in sync")
