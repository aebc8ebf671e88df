"""One contender's process on topics of its own, observed from outside in the same way for all."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import Producer

from benchmarks.contenders import CONTENDERS, FLOOR, GATE, ORDERED_GATE, PURE_GATE, Route
from benchmarks.workloads import Workload
from tests.support.paths import ROOT
from tests.support.processes import plain_environment
from tests.support.topics import Kafka
from tests.support.traffic import Traffic, number_of
from tests.support.waiting import wait_until

_PATIENCE_SECONDS = 900


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float


@dataclass
class Trial:
    kafka: Kafka
    route: Route
    traffic: Traffic
    process: subprocess.Popen[bytes]
    log: Path
    sent: int = 0
    reads_committed: bool = True

    def cost_of(self, action: Callable[[], object]) -> Cost:
        """The time that `action` takes, and the CPU that the contender uses meanwhile."""
        cpu_before, started = self.cpu_seconds(), time.perf_counter()
        action()
        return Cost(time.perf_counter() - started, self.cpu_seconds() - cpu_before)

    def drain(self, count: int) -> Cost:
        """What it costs to work off a backlog of `count` events.

        An open transaction hides the backlog until all of it is written, so that writing it is not measured. A
        contender that reads uncommitted records would see them, so its process is paused for that time.
        """
        if not self.reads_committed:
            self.process.send_signal(signal.SIGSTOP)
        settings = {"transactional.id": f"{self.route.source}.feed", "transaction.timeout.ms": 900_000}
        producer = self.producer(settings)
        producer.init_transactions()
        producer.begin_transaction()
        for _ in range(count):
            self.send(producer)
        producer.flush()
        ends = self.kafka.end_offsets(self.route.source)

        def release() -> None:
            producer.commit_transaction()
            if not self.reads_committed:
                self.process.send_signal(signal.SIGCONT)
            self.wait_for(ends)

        return self.cost_of(release)

    def producer(self, settings: dict[str, object]) -> Producer:
        common = {"compression.type": "lz4", "queue.buffering.max.messages": 0, "delivery.report.only.error": True}
        return Producer({**self.kafka.settings, **common, **settings})

    def send(self, producer: Producer) -> None:
        value, key, headers, partition, timestamp, _ = self.traffic.record(self.sent)
        producer.produce(self.route.source, value, key, partition, timestamp=timestamp, headers=list(headers))
        self.sent += 1

    def wait_for(self, ends: dict[int, int]) -> None:
        def caught_up() -> bool:
            if self.process.poll() is not None:
                raise RuntimeError(f"exit status {self.process.returncode}:\n{self.log.read_text()[-4000:]}")
            committed = self.kafka.committed(self.route.group, self.route.source)
            return all(committed.get(partition, 0) >= end for partition, end in ends.items())

        wait_until(caught_up, "the contender to commit", timeout=_PATIENCE_SECONDS, interval=0.02)

    def peak_megabytes(self) -> float:
        return peak_megabytes(self.process.pid)

    def cpu_seconds(self) -> float:
        return _cpu_seconds_of(self.process.pid)


def _cpu_seconds_of(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def broker_cpu_seconds() -> float:
    """The CPU that this machine's Kafka brokers have used so far. It is 0 if the broker runs elsewhere."""
    seconds = 0.0
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if b"kafka.Kafka" in command.read_bytes().split(b"\0"):
                seconds += _cpu_seconds_of(int(command.parent.name))
    return seconds


def peak_megabytes(pid: int) -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) * 1024 / 1e6


@contextmanager
def checked_trial(bootstrap_servers: str, contender: str, workload: Workload) -> Iterator[Trial]:
    """A started contender. On leaving, its output is compared with all that was sent, and a difference raises."""
    traffic = workload.traffic
    with ExitStack() as stack:
        kafka = stack.enter_context(closing(Kafka(bootstrap_servers)))
        topics = [kafka.topic(stem, traffic.partitions) for stem in ("source", "valid", "quarantine")]
        route = Route(bootstrap_servers, kafka.name("bench"), *topics)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        command = CONTENDERS[contender].command(route, workload.write_contract(folder))
        is_gate = contender in (GATE, PURE_GATE, ORDERED_GATE)
        command = [*command, *(workload.gate_flags(folder) if is_gate else ())]
        log = stack.enter_context(tempfile.NamedTemporaryFile())
        with subprocess.Popen(command, stdout=log, stderr=log, cwd=ROOT, env=plain_environment()) as process:
            trial = Trial(
                kafka, route, traffic, process, Path(log.name), reads_committed=CONTENDERS[contender].is_exactly_once
            )
            try:
                yield trial
            finally:
                process.kill()
        upgrade = workload.upgrade if is_gate else None
        forwarded = kafka.scan(route.valid)
        if not CONTENDERS[contender].keeps_timestamps:
            forwarded = (it._replace(timestamp=traffic.record(number_of(it)).timestamp) for it in forwarded)
        traffic.check_forwarded(forwarded, trial.sent, faulty_too=contender == FLOOR, upgrade=upgrade)
        if contender != FLOOR:
            traffic.check_quarantined(kafka.scan(route.quarantine), trial.sent, reasons=is_gate)
