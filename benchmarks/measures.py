"""What is measured. Each measure takes a warmed-up trial and returns one reading for each of its metrics."""

import statistics
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from confluent_kafka import TopicPartition

from benchmarks.contenders import GATE
from benchmarks.memory import BACKLOGS, peak_on
from benchmarks.trial import Trial, broker_cpu_seconds
from tests.support.processes import run_validator
from tests.support.topics import as_record
from tests.support.traffic import number_of

CPU = "CPU an event (µs)"
RATE = "Events a second"
MEMORY = "Peak memory (MB)"
P99 = "Added latency, p99 (ms)"
IDLE = "Idle CPU (% of a core)"
HELP = "`--help` (ms)"

_STEADY_RATE = 1000
_BACKLOG_FACTOR = 10


class Size(NamedTuple):
    events: int
    seconds: float


Readings = dict[str, float]


@dataclass(frozen=True)
class Measure:
    title: str
    take: Callable[[Trial, Size], Readings]
    # None: every contender.
    only: str | None = None
    every_workload: bool = False
    every_round: bool = True
    # Whether it sends records of its own in place of the workload's.
    own_records: bool = False


def _throughput(trial: Trial, size: Size) -> Readings:
    cost = trial.drain(size.events)
    return {CPU: cost.cpu_seconds / size.events * 1e6, RATE: size.events / cost.seconds, MEMORY: trial.peak_megabytes()}


def _long_backlog(trial: Trial, size: Size) -> Readings:
    return _throughput(trial, size._replace(events=size.events * _BACKLOG_FACTOR))


def _latency(trial: Trial, size: Size) -> Readings:
    """From an event's arrival at a reader of the source topic to its arrival at a reader of the valid topic."""
    route, first = trial.route, trial.sent
    numbers = range(first, first + round(size.seconds * _STEADY_RATE))
    good = [number for number in numbers if trial.traffic.fault(number) is None]
    arrivals: dict[str | None, dict[int, float]] = {route.source: {}, route.valid: {}}
    producer, received = trial.producer({"enable.idempotence": True}), Counter[tuple[str | None, int | None]]()
    with closing(trial.kafka.consumer()) as reader:
        ends = {topic: trial.kafka.end_offsets(topic) for topic in (route.source, route.valid)}
        reader.assign([TopicPartition(topic, *place) for topic in ends for place in ends[topic].items()])
        # The clients connect meanwhile; otherwise the first events would be sent and seen in one burst.
        started, broker_before = time.perf_counter() + 2, broker_cpu_seconds()
        while len(arrivals[route.valid]) < len(good) or not all(n in seen for seen in arrivals.values() for n in good):
            if (elapsed := time.perf_counter() - started) > size.seconds * 3 + 60:
                raise TimeoutError(f"the contender does not keep up with {_STEADY_RATE} events a second")
            while trial.sent < min(numbers.stop, first + elapsed * _STEADY_RATE):
                trial.send(producer)
            for message in reader.consume(1000, 0.002):
                arrivals[message.topic()][number_of(as_record(message))] = time.perf_counter()
                received[message.topic(), message.partition()] += 1
    broker_after = broker_cpu_seconds()
    producer.flush()
    trial.wait_for(trial.kafka.end_offsets(route.source))
    delays = [(arrivals[route.valid][number] - arrivals[route.source][number]) * 1000 for number in good]
    percentiles = statistics.quantiles(delays, n=100, method="inclusive")
    # Each transaction leaves a marker, which takes an offset, in every partition that it wrote to.
    now = trial.kafka.end_offsets(route.valid)
    markers = max(now[at] - end - received[route.valid, at] for at, end in ends[route.valid].items())
    readings = {"Added latency, p50 (ms)": percentiles[49], P99: percentiles[98]}
    readings["Transactions a second"] = markers / size.seconds
    if broker_before:
        readings["Broker's CPU (% of a core)"] = (broker_after - broker_before) / size.seconds * 100
    return readings


def _at_rest(trial: Trial, size: Size) -> Readings:
    idle = trial.cost_of(lambda: time.sleep(size.seconds))
    asking = trial.cost_of(lambda: run_validator("--help").check_returncode())
    return {IDLE: idle.cpu_seconds / idle.seconds * 100, HELP: asking.seconds * 1000}


def _hard_backlogs(trial: Trial, _: Size) -> Readings:
    return {title: peak_on(trial.route.bootstrap_servers, backlog) for title, backlog in BACKLOGS.items()}


# A turn takes them in this order, from one process.
MEASURES = {
    "throughput": Measure("Working off a backlog", _throughput, every_workload=True),
    "latency": Measure(f"At {_STEADY_RATE:,} events a second", _latency),
    "rest": Measure("At rest", _at_rest, only=GATE),
    "backlog": Measure(f"With {_BACKLOG_FACTOR} times the backlog", _long_backlog, only=GATE, every_round=False),
    "memory": Measure(
        "Peak memory (MB) on hard backlogs", _hard_backlogs, only=GATE, every_round=False, own_records=True
    ),
}
