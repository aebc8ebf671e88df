"""A stream's three topics with the reference workload, for tests that drive `validator run` from outside."""

import signal
import time
from collections.abc import Callable, Collection, Mapping

from confluent_kafka import IsolationLevel

from tests.support.paths import CONTRACTS
from tests.support.processes import ValidatorProcess
from tests.support.topics import Kafka
from tests.support.traffic import Traffic


class Pipeline:
    def __init__(self, kafka: Kafka, traffic: Traffic) -> None:
        self.kafka, self.traffic = kafka, traffic
        self.partitions = range(traffic.partitions)
        self.source, self.valid, self.quarantine = (
            kafka.topic(stem, traffic.partitions) for stem in ("source", "valid", "quarantine")
        )
        self.checkpoints = f"{self.valid}.checkpoints"
        self.group = kafka.name("group")
        self.sent = 0

    def arguments(self, *more: str, properties: Mapping[str, str] | None = None) -> list[str]:
        return [
            "run",
            f"--bootstrap-servers={self.kafka.bootstrap_servers}",
            f"--contracts={CONTRACTS / 'orders' / '1.yaml'}",
            f"--source={self.source}",
            f"--valid={self.valid}",
            f"--quarantine={self.quarantine}",
            f"--group={self.group}",
            *more,
            *(part for name, value in (properties or {}).items() for part in ("-X", f"{name}={value}")),
        ]

    def send(self, count: int) -> None:
        self.kafka.produce(self.source, self.traffic.records(self.sent, self.sent + count))
        self.sent += count

    def progress(self, partitions: Collection[int] | None = None) -> int:
        """How many source records the group has committed."""
        committed = self.kafka.committed(self.group, self.source)
        return sum(committed.get(partition, 0) for partition in partitions or self.partitions)

    def kill_when(
        self, gate: ValidatorProcess, *, past: int, in_transaction: bool, partitions: Collection[int] | None = None
    ) -> None:
        """SIGKILL the gate once its progress is `past`, while it has uncommitted output or while it has none.

        The gate runs in short steps and stands still while the test looks, so it cannot outrun a slow test.
        """

        def step_until(condition: Callable[[], bool], what: str, seconds: float) -> None:
            def step() -> bool:
                gate.process.send_signal(signal.SIGCONT)
                time.sleep(seconds)
                gate.process.send_signal(signal.SIGSTOP)
                return condition()

            gate.wait_until(step, what, timeout=120, interval=0)

        step_until(lambda: self.progress(partitions) > past, "the gate to commit", 0.03)
        step_until(lambda: self._has_open_output(partitions) == in_transaction, "the moment to kill the gate", 0.001)
        assert gate.kill() == -signal.SIGKILL

    def check_output(self) -> None:
        self.traffic.check_forwarded(self.kafka.scan(self.valid), self.sent)
        self.traffic.check_quarantined(self.kafka.scan(self.quarantine), self.sent)

    def _has_open_output(self, partitions: Collection[int] | None) -> bool:
        written = self.kafka.end_offsets(self.valid)
        stable = self.kafka.end_offsets(self.valid, IsolationLevel.READ_COMMITTED)
        return any(stable[partition] < written[partition] for partition in partitions or self.partitions)
