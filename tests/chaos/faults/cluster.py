"""Faults that kill brokers or their controller."""

import signal

from tests.chaos.faults.moments import HOLDS_RECORDS, halt, halt_for, restart_brokers
from tests.chaos.rig import Rig


def kill_broker(rig: Rig, role: str) -> str:
    gate, place = halt_for(rig, role)
    node = rig.until(lambda: rig.brokers.leader(*place), f"the {role}")
    node.kill()
    gate.wake()
    heir = rig.until(lambda: (found := rig.brokers.leader(*place)) is not node and found, f"a new {role}")
    rig.catch_up()
    restart_brokers(rig)
    return f"broker {node.id} died inside {gate.name}'s batch; {heir.id} took over, and the gates caught up"


def kill_all_brokers(rig: Rig, *, with_controller: bool = False) -> str:
    cluster = rig.brokers.cluster
    gate, _ = halt(rig, rig.random.choice(HOLDS_RECORDS))
    marks = {it: it.log.stat().st_size for it in rig.gates}
    for node in (*cluster.nodes, *[cluster.controller] * with_controller):
        node.kill()
    gate.wake()
    rig.until(
        lambda: all("stream recovering" in it.log_since(mark) for it, mark in marks.items()), "the gates to notice"
    )
    restart_brokers(rig)
    return f"all died inside {gate.name}'s batch, and stayed down until every gate had given up its session"


def kill_controller(rig: Rig, *, with_gate: bool) -> str:
    """The cluster has one controller, so it can change no metadata until that is back."""
    gate, _ = halt(rig, rig.random.choice(HOLDS_RECORDS))
    rig.brokers.cluster.controller.kill()
    if with_gate:
        assert gate.kill() == -signal.SIGKILL
    else:
        gate.wake()
    assert not rig.brokers.controller_answers()
    rig.recover()
    restart_brokers(rig)
    rig.until(rig.brokers.controller_answers, "the controller to answer")
    restart = ", which was killed and started again" if with_gate else ""
    return f"it died inside the batch of {gate.name}{restart}; the gates caught up while no topic could be created"
