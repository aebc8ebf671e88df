"""Which faults strike, and in what order."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from tests.chaos import faults
from tests.chaos.launcher import Step
from tests.chaos.rig import PROTOCOLS, Rig

_TRIES = 5


class Fault(NamedTuple):
    kind: str
    detail: str
    strike: Callable[[Rig], str]

    @property
    def name(self) -> str:
        return f"{self.kind}: {self.detail}"

    def inflict(self, rig: Rig) -> str:
        """Returns the proof that it happened, once the gates have recovered."""
        if rig.topics:
            # The gates find the topic within five seconds, which is mostly while the fault strikes.
            rig.add_topic()
        for _ in range(_TRIES):
            # A fault that strikes a command would never see its moment if others took the records first.
            commands = [rig.replay(), rig.discard()] if rig.ordered and self.kind not in ("replay", "discard") else []
            try:
                proof = self.strike(rig)
            except faults.Missed:
                proof = None
            rig.recover()
            rig.wait_for(*commands)
            if proof is not None:
                return proof
        raise RuntimeError(f"'{self.name}' missed its moment {_TRIES} times")


def _at(kind: str, strike: Callable[..., str], *steps: Step) -> Iterator[Fault]:
    return (Fault(kind, step, partial(strike, step=step)) for step in steps)


_TRANSACTION = [step for step in Step if step not in (Step.STARTED, Step.ABORTING)]
_ROLES = ("partition leader", "group coordinator", "transaction coordinator")

CATALOGUE = {
    fault.name: fault
    for fault in (
        *_at("SIGKILL", faults.kill, *_TRANSACTION),
        Fault("SIGKILL", Step.STARTED, faults.kill_twice),
        Fault("SIGKILL", Step.ABORTING, faults.kill_aborting),
        *_at("SIGSTOP", faults.zombie, Step.READ, Step.PARTLY_WRITTEN, Step.WRITTEN, Step.READY),
        Fault("SIGSTOP", "woken in time to commit", partial(faults.zombie, step=Step.READY, overtaken=False)),
        Fault("rebalance", "a gate leaves and returns", faults.leave),
        *_at("rebalance", faults.leave_during, Step.READ, Step.WRITTEN, Step.READY),
        *(Fault("broker killed", role, partial(faults.kill_broker, role=role)) for role in _ROLES),
        Fault("all brokers killed", "and started again", faults.kill_all_brokers),
        *_at("connections cut", faults.cut, Step.BEGUN, Step.PARTLY_WRITTEN, Step.WRITTEN, Step.READY, Step.COMMITTED),
        Fault("partition added", "valid topic first", partial(faults.add_partition, source_first=False)),
        Fault("partition added", "source first", partial(faults.add_partition, source_first=True)),
        Fault("contract reload", "contract first", partial(faults.reload, records_first=False)),
        Fault("contract reload", "records first", partial(faults.reload, records_first=True)),
        Fault("replay", "two at once", faults.replay_twice),
        Fault("replay", "killed", faults.kill_replay),
        Fault("ACL denied", "Write on the quarantine", faults.deny),
    )
}


KILLED_DISCARD = Fault("discard", "killed before it releases", faults.kill_discard)


def protocol_change(protocol: str) -> Fault:
    return Fault("rebalance", f"change to {protocol}", partial(faults.change_protocol, protocol=protocol))


def schedule(seed: int, only: str = "", *, ordered: bool = False) -> Iterator[Fault]:
    """Under each group protocol, every fault whose name holds `only`, shuffled."""
    shuffler = random.Random(seed)
    chosen = [fault for fault in (*CATALOGUE.values(), *[KILLED_DISCARD] * ordered) if only in fault.name]
    for protocol in shuffler.sample(list(PROTOCOLS), len(PROTOCOLS)):
        yield protocol_change(protocol)
        yield from shuffler.sample(chosen, len(chosen))
