"""What the gate is meant to reach, and whether a run shows that it does."""

import operator
import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.contenders import CONTENDERS, FLOOR, GATE, PURE_GATE
from benchmarks.measures import CPU, HELP, IDLE, MEMORY, P99, RATE
from benchmarks.memory import BACKLOGS
from benchmarks.report import Sections, ratios, spread
from benchmarks.workloads import WORKLOADS

_RELATIONS: dict[str, Callable[[float, float], bool]] = {
    "at most": operator.le,
    "at least": operator.ge,
    "under": operator.lt,
    "over": operator.gt,
}
_TIMES_THE_FLOOR = {
    "json": 1.6,
    "json-schema": 2,
    **dict.fromkeys(("avro", "protobuf", "debezium", "debezium-wrapped", "json-dirty", "json-types", "wikimedia"), 2.3),
    "json-quality": 2.5,
    "json-upgrade": 4,
}
_TIMES_THE_GATE = {
    "jsonschema": ("at least", 18),
    "confluent": ("at least", 50),
    # The gate should take a third of Kafka Streams' CPU or less on JSON, and under half on Avro.
    "kafka-streams": ("at least", 3),
    "kafka-streams-avro": ("over", 2),
    "quix": ("over", 1),
    "bento": ("over", 1),
}
_FRAMEWORKS = ("kafka-streams", "quix", "bento")


class _Target(NamedTuple):
    title: str
    relation: str
    limit: float
    # One for each round that has it.
    figures: list[float]


def target_table(found: Sections) -> str:
    lines = ["", "### Targets", "", "| Measure | Target | Figure | |", "| --- | --- | ---: | --- |"]
    for title, relation, limit, figures in _targets(found):
        outcome = ""
        if figures:
            outcome = "met" if _RELATIONS[relation](statistics.median(figures), limit) else "**missed**"
        lines.append(f"| {title} | {relation} {limit:g} | {spread(figures)} | {outcome} |")
    return "\n".join(lines) + "\n"


def _targets(found: Sections) -> Iterator[_Target]:
    def of_the_gate(measure: str, metric: str, workload: str = "json") -> list[float]:
        return [readings[metric] for readings in found.get((measure, workload), {}).get(GATE, {}).values()]

    def compared(metric: str, contender: str, base: str, workload: str = "json") -> list[float]:
        return ratios(found.get(("throughput", workload), {}), metric, contender, base)

    for name, limit in _TIMES_THE_FLOOR.items():
        yield _Target(f"{WORKLOADS[name].title}: CPU / floor's", "at most", limit, compared(CPU, GATE, FLOOR, name))
    yield _Target(f"{CONTENDERS[PURE_GATE].title}: CPU / floor's", "at most", 2.7, compared(CPU, PURE_GATE, FLOOR))
    for name, (relation, times) in _TIMES_THE_GATE.items():
        figures = compared(CPU, name, GATE, CONTENDERS[name].workload or "json")
        yield _Target(f"{CONTENDERS[name].title}: CPU / gate's", relation, times, figures)
    for name in _FRAMEWORKS:
        title = CONTENDERS[name].title
        yield _Target(f"{title}: events a second / gate's", "at most", 1, compared(RATE, name, GATE))
    yield _Target(P99, "at most", 60, of_the_gate("latency", P99))
    peaks = [of_the_gate("throughput", MEMORY, name) for name in WORKLOADS]
    yield _Target(f"{MEMORY}, in the workload that takes most", "at most", 200, max(peaks, key=_highest))
    yield _Target(f"{MEMORY}, at ten times the backlog", "at most", 200, of_the_gate("backlog", MEMORY))
    hard = [peak for title in BACKLOGS for peak in of_the_gate("memory", title)]
    yield _Target(f"{MEMORY}, on the hardest backlog", "under", 512, sorted(hard)[-1:])
    yield _Target(IDLE, "under", 2, of_the_gate("rest", IDLE))
    yield _Target(HELP, "under", 300, of_the_gate("rest", HELP))


def _highest(figures: list[float]) -> float:
    return max(figures, default=0)
