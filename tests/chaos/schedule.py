"""Which faults strike, and in what order."""

import random
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from tests.chaos.faults import cluster, commands, contracts, gates, network, topics
from tests.chaos.faults.moments import Missed
from tests.chaos.launcher import STEPS_WITHOUT_TRANSACTIONS, Step
from tests.chaos.mode import Mode
from tests.chaos.rig import PROTOCOLS, Rig

_TRIES = 5
# Under `ordering: key`, a replay and a discard run beside each fault but these. A fault that strikes a command would
# never see its moment if others took the records first, and a command cannot start while its topic is deleted.
_ALONE = ("replay", "discard", "topic re-created")


class Fault(NamedTuple):
    kind: str
    detail: str
    strike: Callable[[Rig], str]
    # Whether it can strike in a run of this mode.
    fits: Callable[[Mode], object] = lambda _: True

    @property
    def name(self) -> str:
        return f"{self.kind}: {self.detail}"

    def inflict(self, rig: Rig) -> str:
        """Returns the proof that it happened, once the gates have recovered."""
        if rig.mode.topics:
            # The gates find the topic within five seconds, which is mostly while the fault strikes.
            rig.add_topic()
        for _ in range(_TRIES):
            beside = [rig.replay(), rig.discard()] if rig.mode.ordered and self.kind not in _ALONE else []
            try:
                proof = self.strike(rig)
            except Missed:
                proof = None
            rig.recover()
            rig.wait_for(*beside)
            if proof is not None:
                return proof
        raise Missed(f"'{self.name}' missed its moment {_TRIES} times")


def _has_transactions(mode: Mode) -> bool:
    return not mode.at_least_once


def _is_unordered(mode: Mode) -> bool:
    """Under `ordering: key`, the gates may release records to an output at any time, also just before it is deleted."""
    return not mode.ordered


def _is_framed(mode: Mode) -> bool:
    return mode.format != "json"


def _at(kind: str, strike: Callable[..., str], *steps: Step) -> Iterator[Fault]:
    for step in steps:
        fault = Fault(kind, step, partial(strike, step=step))
        yield fault if step in STEPS_WITHOUT_TRANSACTIONS else fault._replace(fits=_has_transactions)


def _for_roles(kind: str, strike: Callable[..., str], fits: Callable[[Mode], bool]) -> Iterator[Fault]:
    for role in ("partition leader", "group coordinator"):
        yield Fault(kind, role, partial(strike, role=role), fits)
    role = "transaction coordinator"
    yield Fault(kind, role, partial(strike, role=role), lambda mode: fits(mode) and _has_transactions(mode))


def _late(request: str, step: Step, role: str, later: Step) -> Fault:
    return Fault("late request", request, partial(network.deliver_late, step=step, role=role, later=later))


_TRANSACTION = [step for step in Step if step not in (Step.STARTED, Step.ABORTING)]

CATALOGUE = {
    fault.name: fault
    for fault in (
        *_at("SIGKILL", gates.kill, *_TRANSACTION),
        Fault("SIGKILL", Step.STARTED, gates.kill_twice, _has_transactions),
        Fault("SIGKILL", Step.ABORTING, gates.kill_aborting, _has_transactions),
        *_at("SIGSTOP", gates.zombie, Step.READ, Step.PARTLY_WRITTEN, Step.WRITTEN, Step.READY),
        Fault("SIGSTOP", "woken in time to commit", partial(gates.zombie, step=Step.READY, overtaken=False)),
        Fault("rebalance", "a gate leaves and returns", gates.leave),
        *_at("rebalance", gates.leave_during, Step.READ, Step.WRITTEN, Step.READY),
        Fault("rolling upgrade", "after a rollback", partial(gates.roll, back_first=True), lambda mode: mode.release),
        *_for_roles("broker killed", cluster.kill_broker, lambda _: True),
        Fault("all brokers killed", "and started again", cluster.kill_all_brokers),
        Fault("all brokers killed", "with the controller", partial(cluster.kill_all_brokers, with_controller=True)),
        Fault("controller killed", "alone", partial(cluster.kill_controller, with_gate=False)),
        Fault("controller killed", "with a gate", partial(cluster.kill_controller, with_gate=True)),
        *_for_roles("network split", network.isolate, lambda mode: mode.splits),
        Fault("network split", "a leader and its followers", network.split_from_followers, lambda mode: mode.splits),
        *_at("connections cut", network.cut, Step.BEGUN, Step.PARTLY_WRITTEN, Step.WRITTEN, Step.COMMITTED),
        Fault("connections cut", Step.READY, partial(network.cut, step=Step.READY), _has_transactions),
        _late("Produce", Step.PARTLY_WRITTEN, "partition leader", Step.PARTLY_WRITTEN),
        _late("offset commit", Step.WRITTEN, "group coordinator", Step.READY),
        _late("EndTxn", Step.READY, "transaction coordinator", Step.PARTLY_WRITTEN)._replace(fits=_has_transactions),
        Fault("partition added", "valid topic first", partial(topics.add_partition, source_first=False)),
        Fault("partition added", "source first", partial(topics.add_partition, source_first=True)),
        Fault("topic re-created", "source", partial(topics.recreate, which="source")),
        Fault("topic re-created", "valid", partial(topics.recreate, which="valid"), _is_unordered),
        Fault("topic re-created", "quarantine", partial(topics.recreate, which="quarantine"), _is_unordered),
        Fault("offsets deleted", "of one partition", partial(topics.delete_offsets, whole_group=False)),
        Fault("offsets deleted", "with the group", partial(topics.delete_offsets, whole_group=True)),
        Fault("ACL denied", "Write on the quarantine", topics.deny),
        Fault("contract reload", "contract first", partial(contracts.reload, records_first=False)),
        Fault("contract reload", "records first", partial(contracts.reload, records_first=True)),
        Fault("registry outage", "down", partial(contracts.registry_outage, refuses_connections=True), _is_framed),
        Fault("registry outage", "503", partial(contracts.registry_outage, refuses_connections=False), _is_framed),
        Fault("replay", "two at once", commands.replay_twice, _has_transactions),
        Fault("replay", "killed", commands.kill_replay, _has_transactions),
        Fault("discard", "killed before it releases", commands.kill_discard, lambda mode: mode.ordered),
    )
}
FIRST_ROLL = Fault("rolling upgrade", "from the release", partial(gates.roll, back_first=False))


def protocol_change(protocol: str) -> Fault:
    return Fault("rebalance", f"change to {protocol}", partial(gates.change_protocol, protocol=protocol))


def schedule(seed: int, mode: Mode, only: str = "", *, once: bool = False) -> Iterator[Fault]:
    """Yields every fault that fits the mode and whose name matches `only`, shuffled, under each group protocol.

    With `once`, the faults are dealt out among the protocols instead.
    """
    shuffler = random.Random(seed)
    chosen = [fault for fault in CATALOGUE.values() if fault.fits(mode) and re.search(only, fault.name)]
    deck = shuffler.sample(chosen, len(chosen))
    for turn, protocol in enumerate(shuffler.sample(list(PROTOCOLS), len(PROTOCOLS))):
        if faults := deck[turn :: len(PROTOCOLS)] if once else shuffler.sample(chosen, len(chosen)):
            yield protocol_change(protocol)
        if mode.release and turn == 0:
            yield FIRST_ROLL
        yield from faults
