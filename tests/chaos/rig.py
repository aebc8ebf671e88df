"""A stream or a pattern under load: its topics, its gates, and the waits that every fault is built from."""

import json
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from confluent_kafka import KafkaException
from confluent_kafka.admin import NewTopic

from tests.chaos import payloads, workload
from tests.chaos.archive import Archive
from tests.chaos.brokers import HEARTBEAT_MS, SESSION_MS, USER, Brokers
from tests.chaos.checker import Findings, check
from tests.chaos.key_order import check_key_order
from tests.chaos.launcher import Step
from tests.chaos.mode import PLAIN, Mode
from tests.chaos.processes import Process, released_code
from tests.chaos.questions import Place
from tests.support.real_registries import axonops_registry
from tests.support.schema_registry import RegistryProxy
from tests.support.waiting import wait_until

T = TypeVar("T")

_CLASSIC = {"session.timeout.ms": SESSION_MS, "heartbeat.interval.ms": HEARTBEAT_MS}
# By what the brokers call them.
PROTOCOLS = {
    "classic/cooperative-sticky": _CLASSIC,
    "consumer/uniform": {"group.protocol": "consumer"},
    "classic/range": {**_CLASSIC, "partition.assignment.strategy": "range"},
}
TRANSACTION_SECONDS = 10

_PARTITIONS = 6
_QUARANTINE_PARTITIONS = 4
_REPLAY_FLAGS = ("--semantics=events", "--format=json")
_PATIENCE_SECONDS = 180


class GateExited(Exception):
    """No fault asked for it."""


class Rig:
    def __init__(
        self,
        brokers: Brokers,
        folder: Path,
        *,
        seed: int = 0,
        rate: int = 500,
        gates: int = 3,
        defect: str = "none",
        mode: Mode = PLAIN,
    ) -> None:
        self.brokers, self.folder, self.random = brokers, folder, random.Random(seed)
        self.mode, self._prefix = mode, brokers.kafka.name("parcels")
        self.valid = f"{self._prefix}.main"
        self.source, self.quarantine, self.group = (f"{self.valid}.{end}" for end in ("raw", "quarantine", "gates"))
        self.contracts = folder / "contracts"
        self.protocol = next(iter(PROTOCOLS))
        self.load = workload.Load(brokers.kafka.settings, self.source, _PARTITIONS, rate, mode)
        self.archive = Archive(brokers.kafka)
        self.registry: RegistryProxy | None = None
        self._security = brokers.cluster.client_settings(USER)
        self._environment = {"VALIDATOR_KAFKA_SASL_PASSWORD": self._security.pop("sasl.password")}
        self.gates = [Process(folder / f"gate-{n + 1}", self._environment, defect) for n in range(gates)]
        if mode.release:
            self.released_code = released_code(mode.release)
            for gate in self.gates:
                gate.code = self.released_code
        self.slow_starts = 0
        self._replay_numbers, self._editions = count(1), count(1)
        self._cleanup = ExitStack()

    @contextmanager
    def running(self) -> Iterator["Rig"]:
        self.create({self.source: _PARTITIONS, self.valid: _PARTITIONS, self.quarantine: _QUARANTINE_PARTITIONS})
        for _ in range(self.mode.topics - 1):
            self.add_topic()
        with self._cleanup:
            if self.mode.format != "json":
                self.registry = self._cleanup.enter_context(
                    RegistryProxy(self._cleanup.enter_context(axonops_registry()))
                )
                self.registry.call("PUT", "/config", {"compatibility": "NONE"})
                self.load.schema_id = self.register_schema()
            for version in range(1, self.load.version + 1):
                self.write_contract(version)
            for gate in self.gates:
                self._cleanup.callback(gate.kill)
            self.load.start()
            self._cleanup.callback(self.load.stop)
            self.recover()
            yield self

    def write_contract(self, version: int) -> None:
        workload.write_contract(self.contracts, version, self.mode, self.load.schema_id)

    def register_schema(self) -> int:
        """Registers a writer's schema that no gate has seen, and returns its id."""
        text = payloads.schema(self.mode.format, next(self._editions))
        return self.registry.add(text, self.mode.format.upper(), f"{self.source}-value")

    def create(self, sizes: dict[str, int]) -> None:
        topics = [NewTopic(*it, config={"retention.ms": "-1"}) for it in sizes.items()]
        for creation in self.brokers.kafka.admin.create_topics(topics).values():
            creation.result()
        self.until(lambda: all(map(self.brokers.ends, sizes)), "the topics")

    def add_topic(self) -> None:
        """Creates a topic that the pattern matches, after its outputs, and starts to send it records."""
        valid, partitions = f"{self._prefix}.side-{len(self.load.side_topics)}", workload.SIDE_PARTITIONS
        self.create({valid: partitions, f"{valid}.quarantine": 1})
        self.create({f"{valid}.raw": partitions})
        self.load.add_side_topic(f"{valid}.raw")

    def until(self, condition: Callable[[], T | None], what: str) -> T:
        """Asks again while the brokers cannot answer. Fails at once if a gate ends of its own accord."""

        def holds() -> T | None:
            for gate in self.gates:
                if gate.should_run and gate.status is not None:
                    self._restart_if_never_connected(gate)
            with suppress(KafkaException, OSError):
                return condition()
            return None

        return wait_until(holds, what, timeout=_PATIENCE_SECONDS, interval=0.1)

    def start(self, gate: Process) -> None:
        gate.start(["run", self._config(), f"--instance={gate.name}", "--metrics-port=0"])

    def halt(self, step: Step) -> tuple[Process, dict[str, Any]]:
        """Any gate, standing still at that step, and what it says of its transaction."""
        gate = self.random.choice(self.gates)
        gate.set_trap(step)
        return gate, self.until(gate.halted, f"{gate.name} to reach '{step}'")

    def place_of(self, role: str, gate: Process, note: dict[str, Any]) -> Place:
        """Returns the partition whose leader has this role for a halted gate."""
        if role == "group coordinator":
            return self.brokers.coordinator_place("__consumer_offsets", self.group)
        if role == "transaction coordinator":
            return self.brokers.coordinator_place("__transaction_state", f"{self.group}.{gate.name}")
        return tuple(note["places"][0])

    def stop(self, *gates: Process) -> None:
        for gate in gates:
            gate.terminate()
        self.until(lambda: all(gate.status is not None for gate in gates), "SIGTERM to end the gates")
        for gate in gates:
            assert gate.status == 0, f"{gate.name} exited with {gate.status}:\n{gate.log_since()[-2000:]}"

    def catch_up(self) -> None:
        """Waits until the group has committed what the sources hold now."""
        ends = [
            (source, *end)
            for source in (self.source, *self.load.side_topics)
            for end in self.until(partial(self.brokers.ends, source), "the source's end").items()
        ]
        self.until(lambda: self.has_committed(ends), "the gates to catch up")

    def has_committed(self, offsets: Iterable[tuple[str, int, int]]) -> bool:
        return self.brokers.has_committed(self.group, offsets)

    def shared_among(self, gates: list[Process]) -> bool:
        shares = self.brokers.shares(self.group)
        everything = sorted(partition for share in shares.values() for partition in share)
        all_work = shares.keys() == {gate.name for gate in gates} and all(shares.values())
        sizes = {self.source: self.load.partitions, **dict.fromkeys(self.load.side_topics, workload.SIDE_PARTITIONS)}
        return all_work and everything == sorted((topic, at) for topic, size in sizes.items() for at in range(size))

    def recover(self) -> None:
        """Starts the gates that a fault has ended, which is all the help that they get."""
        for gate in self.gates:
            if not gate.should_run:
                self.start(gate)
        # Until its session ends a killed member passes for its successor. It commits nothing, so this outlasts it.
        self.catch_up()
        self.until(lambda: self.shared_among(self.gates), "every gate to have its share of the partitions")
        self.catch_up()

    def start_afresh(self) -> None:
        """Undoes whatever a fault has left half done. The brokers restart too, since the stall may be theirs."""
        for gate in self.gates:
            gate.kill()
            gate.clear_trap()
        self.brokers.proxy.cut()
        for node in self.brokers.cluster.nodes:
            node.kill()
        self.brokers.cluster.start()
        self.recover()

    def replay(self, *flags: str, trap: Step | None = None) -> Process:
        repairs = (f"--set={path}={value}" for path, value in workload.REPAIR.items())
        return self._command("replay", f"--code={workload.REPAIRABLE}", *repairs, *flags, trap=trap)

    def discard(self, *, trap: Step | None = None) -> Process:
        codes = (f"--code={code}" for code in workload.BEYOND_REPAIR)
        return self._command("discard", *codes, "--reason=beyond repair", trap=trap)

    def wait_for(self, *commands: Process) -> None:
        """A command that leaves records open exits with 1, and one that a fault has cut off with 3."""
        self.until(lambda: all(command.status is not None for command in commands), "the commands to end")
        for command in commands:
            assert command.status in (0, 1, 3), command.log_since()[-2000:]

    def _command(self, name: str, *flags: str, trap: Step | None) -> Process:
        command = Process(self.folder / f"{name}-{next(self._replay_numbers)}", self._environment)
        self._cleanup.callback(command.kill)
        if trap is not None:
            command.set_trap(trap)
        command.start(["quarantine", name, self._config(), f"--stream={self.source}", *_REPLAY_FLAGS, *flags])
        return command

    def replayed_by(self, replay: Process) -> int:
        self.until(lambda: replay.status is not None, f"{replay.name} to end")
        log = replay.log_since()
        # Under `ordering: key`, some records wait behind one that cannot be repaired.
        assert replay.status in ((0, 1) if self.mode.ordered else (0,)), log[-2000:]
        return json.JSONDecoder().raw_decode(log, log.rindex("{\n", 0, log.index('"replayed"')))[0]["replayed"]

    def finish(self, *, replay: bool = True) -> Findings:
        """Lets the gates deal with the last records, stops them, and reads the topics back."""
        self.load.stop()
        self.load.flush()
        self.catch_up()
        if replay and self.mode.ordered:
            self.wait_for(self.discard())
        if replay:
            self.replayed_by(self.replay())
        self.stop(*self.gates)
        findings = self._check(self.valid, self.load.sent, _QUARANTINE_PARTITIONS, replayed_all=replay)
        for source, sent in self.load.side_topics.items():
            findings.add(self._check(source.removesuffix(".raw"), sent, 1, replayed_all=False))
        return findings

    def _check(self, valid: str, sent: int, quarantine_partitions: int, *, replayed_all: bool) -> Findings:
        kafka, ledger = self.brokers.kafka, f"{valid}.quarantine.ledger"
        topics = map(self.archive.scan, (f"{valid}.raw", valid, f"{valid}.quarantine"))
        if not self.mode.ordered:
            return check(
                sent, *topics, quarantine_partitions=quarantine_partitions, replayed_all=replayed_all, mode=self.mode
            )
        entries = kafka.scan(ledger) if ledger in kafka.admin.list_topics(timeout=30).topics else ()
        return check_key_order(sent, *topics, entries, closed_all=replayed_all, mode=self.mode)

    def _restart_if_never_connected(self, gate: Process) -> None:
        """A gate gives the brokers 10 s to answer at start-up, which a busy machine can exceed."""
        log = gate.log_since()
        if gate.status != 3 or "error: cannot connect to" not in log[-500:]:
            raise GateExited(f"{gate.name} exited with {gate.status}:\n{log[-2000:]}")
        self.slow_starts += 1
        self.start(gate)

    def _config(self) -> str:
        settings = {
            "bootstrap_servers": self.brokers.address_for_gates,
            "contracts": str(self.contracts),
            "reload_interval": "200ms",
            "version_wait": "1h",
            "transaction_timeout": f"{TRANSACTION_SECONDS}s",
            **{name: getattr(self, name) for name in ("source", "valid", "quarantine", "group")},
            # The default of five minutes is how long a new partition would go unnoticed.
            "kafka": {**self._security, "topic.metadata.refresh.interval.ms": "3000"},
            "consumer": PROTOCOLS[self.protocol],
        }
        if self.mode.ordered:
            settings["ordering"] = "key"
        if self.mode.at_least_once:
            settings["delivery"] = "at-least-once"
        if self.mode.upgrade:
            settings["upgrade_to"] = "newest"
        if self.registry:
            settings["schema_registry"] = self.registry.url
        if self.mode.topics:
            name = f"{self._prefix}.{{name}}"
            templates = {"valid": name, "quarantine": f"{name}.quarantine"}
            settings |= {"source": None, "pattern": rf"{self._prefix}\.(?P<name>.+)\.raw", **templates}
        path = self.folder / f"{self.protocol.replace('/', '-')}.yaml"
        if not path.exists():
            path.write_text(json.dumps(settings, indent=2))
        return f"--config={path}"
