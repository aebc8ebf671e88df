"""Faults that lose, delay, repeat or block what crosses the network."""

import signal
import time
from typing import Any

from tests.chaos.faults.moments import HOLDS_RECORDS, Missed, halt, halt_for
from tests.chaos.launcher import Step
from tests.chaos.processes import Process
from tests.chaos.rig import TRANSACTION_SECONDS, Rig


def cut(rig: Rig, step: Step) -> str:
    """The brokers act on the gate's next requests, and it never hears that they did."""
    proxy = rig.brokers.proxy
    gate, note = halt(rig, step)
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


def deliver_late(rig: Rig, step: Step, role: str, later: Step) -> str:
    """Breaks a gate's connections to one broker, and delivers the requests that were on their way in a later batch.

    The client has sent them again by then, so the broker gets each twice. The gate is killed after that later batch,
    so that its successor starts from whatever offsets the brokers have.
    """
    gate, note = halt(rig, step)
    node = rig.until(lambda: rig.brokers.leader(*rig.place_of(role, gate, note)), f"the {role}")
    with rig.brokers.proxy.delaying(note["ports"], node.client_port) as delayed:
        note = _run_to(rig, gate, later)
    answered = sum(connection.answered.is_set() for connection in delayed)
    is_torn = not rig.mode.at_least_once and _ends_soon(rig, note)
    _run_to(rig, gate, Step.READ)
    assert gate.kill() == -signal.SIGKILL
    if not answered:
        raise Missed
    outcome = ", AND THAT TRANSACTION ENDED EARLY" if is_torn else ""
    return f"broker {node.id} answered {answered} of {gate.name}'s old connections during a later batch{outcome}"


def isolate(rig: Rig, role: str) -> str:
    """Cuts a broker off from the other brokers and the controller. The gates still reach it, and it thinks it leads."""
    brokers = rig.brokers
    gate, place = halt_for(rig, role)
    node = rig.until(lambda: brokers.leader(*place), f"the {role}")
    witness = next(other for other in brokers.cluster.nodes if other is not node)
    with brokers.splitting(node, from_controller=True):
        gate.wake()
        rig.until(lambda: brokers.replicas(witness, *place).leader not in (node.id, -1), f"a new {role}")
        # A coordinator needs no metadata to stay in office, so only a request to the broker itself shows this.
        assert rig.until(lambda: brokers.replicas(node, *place), "the old leader's view").leader == node.id
        _outlast_a_transaction(rig)
    rig.until(brokers.in_sync, "every replica to be in sync")
    return f"broker {node.id} was cut off inside {gate.name}'s batch, and still claimed the role that another had taken"


def split_from_followers(rig: Rig) -> str:
    """The controller still hears from every broker, so it elects no leader, and writes fail for lack of replicas."""
    brokers = rig.brokers
    gate, _ = halt(rig, rig.random.choice(HOLDS_RECORDS))
    # A follower falls out of sync only when there are new records, and only the source gets them while the gates wait.
    place = rig.source, rig.random.randrange(rig.load.partitions)
    node = rig.until(lambda: brokers.leader(*place), "the leader")
    with brokers.splitting(node, from_controller=False):
        gate.wake()
        rig.until(lambda: brokers.replicas(node, *place).in_sync == [node.id], "the followers to fall out of sync")
        _outlast_a_transaction(rig)
    rig.until(brokers.in_sync, "every replica to be in sync")
    return f"broker {node.id} lost its followers inside {gate.name}'s batch, and was the only replica in sync"


def _run_to(rig: Rig, gate: Process, step: Step) -> dict[str, Any]:
    """Lets a halted gate go on to a step of a later batch."""
    gate.set_trap(step)
    gate.wake()
    return rig.until(gate.halted, f"{gate.name} to reach '{step}'")


def _ends_soon(rig: Rig, note: dict[str, Any]) -> bool:
    """Whether a halted gate's transaction ends. The coordinator writes its markers shortly after it has answered."""
    deadline = time.monotonic() + 0.5

    def is_open() -> bool:
        return rig.brokers.hold_uncommitted(note["places"])

    rig.until(lambda: not is_open() or time.monotonic() > deadline, "the markers")
    return not rig.until(lambda: [is_open()], "offsets")[0]


def _outlast_a_transaction(rig: Rig) -> None:
    end = time.monotonic() + TRANSACTION_SECONDS
    rig.until(lambda: time.monotonic() > end, "open transactions to time out")
