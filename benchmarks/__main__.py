"""Measure the gate beside its peers, in interleaved rounds on real Kafka."""

import argparse
import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import product
from pathlib import Path

import confluent_kafka

from benchmarks.chart import chart
from benchmarks.contenders import CONTENDERS, FLOOR, GATE, ORDERED_GATE
from benchmarks.measures import MEASURES, Size
from benchmarks.report import Sample, figure, markdown, sections
from benchmarks.targets import target_table
from benchmarks.trial import checked_trial
from benchmarks.workloads import WORKLOADS
from tests.support.broker import provided_broker
from tests.support.paths import CACHE
from tests.support.tools import Missing

_CHOICES: dict[str, tuple[Iterable[str], list[str]]] = {
    "contenders": (CONTENDERS, [FLOOR, GATE, "jsonschema"]),
    "workloads": (WORKLOADS, ["json"]),
    "measures": (MEASURES, ["throughput"]),
}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--all", action="store_true", help="everything that the next three options do not narrow")
    for name, (known, usual) in _CHOICES.items():
        help_text = f"of {', '.join(known)} (default: {' '.join(usual)})"
        parser.add_argument(f"--{name}", nargs="+", choices=list(known), metavar="NAME", help=help_text)
    parser.add_argument("--rounds", type=int, default=5, help="turns for each contender (default: %(default)s)")
    parser.add_argument("--events", type=int, default=200_000, help="the backlog (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=5, help="of latency or rest (default: %(default)s)")
    parser.add_argument("--output", type=Path, default=CACHE / "bench", help="folder (default: .cache/bench)")
    options = parser.parse_args()
    if options.rounds < 1 or options.events < 1000 or options.seconds < 1:
        parser.error("give at least 1 round, 1000 events and 1 second")
    for name, (known, usual) in _CHOICES.items():
        setattr(options, name, getattr(options, name) or (list(known) if options.all else usual))
    return options


def _is_available(workload: str) -> bool:
    try:
        WORKLOADS[workload].settings()
    except Missing as missing:
        print(f"The workload {workload} is left out, because it needs {missing}", file=sys.stderr)
        return False
    return True


def _runs(contender: str, workload: str) -> bool:
    if contender == ORDERED_GATE:
        return WORKLOADS[workload].holds_nothing
    return CONTENDERS[contender].workload in (None, workload)


def _turns(options: argparse.Namespace) -> Iterator[tuple[int, str, str, list[str]]]:
    for round_number, workload in product(range(1, options.rounds + 1), options.workloads):
        contenders = [name for name in options.contenders if _runs(name, workload)]
        # Each round starts with the next contender, so that none always follows the same other.
        shift = (round_number - 1) % max(len(contenders), 1)
        for contender in contenders[shift:] + contenders[:shift]:
            measures = [
                name
                for name, measure in MEASURES.items()
                if name in options.measures
                and measure.only in (None, contender)
                and (measure.every_workload or workload == options.workloads[0])
                and (measure.every_round or round_number == 1)
            ]
            if measures:
                yield round_number, workload, contender, measures


def _samples(options: argparse.Namespace, bootstrap_servers: str) -> Iterator[Sample]:
    for round_number, workload, contender, measures in _turns(options):
        print(f"round {round_number}, {workload}, {contender}", file=sys.stderr)
        size = Size(round(options.events * CONTENDERS[contender].share), options.seconds)
        with checked_trial(bootstrap_servers, contender, WORKLOADS[workload]) as trial:
            trial.drain(round(size.events * CONTENDERS[contender].warm_up))
            taken = {measure: MEASURES[measure].take(trial, size) for measure in measures}
        for measure, readings in taken.items():
            print("   ", "; ".join(f"{metric} {figure(value)}" for metric, value in readings.items()), file=sys.stderr)
            yield Sample(round_number, measure, workload, contender, readings)


def _conditions(options: argparse.Namespace) -> dict[str, object]:
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    return {
        "Machine": f"{len(os.sched_getaffinity(0))} cores of {processors[0]}",
        "Python": platform.python_version(),
        "confluent-kafka": confluent_kafka.__version__,
        "Rounds": options.rounds,
        "Backlog": options.events,
    }


def _write(samples: list[Sample], options: argparse.Namespace) -> None:
    conditions = _conditions(options)
    results = {"format": 1, "conditions": conditions, "samples": [asdict(sample) for sample in samples]}
    report = markdown(samples, conditions) + target_table(sections(samples))
    files = {"results.json": json.dumps(results, indent=1), "results.md": report}
    for (measure, workload), section in sections(samples).items():
        if measure == "throughput" and any(it.workload == workload for it in CONTENDERS.values()):
            files[f"{workload}.svg"] = chart(section, WORKLOADS[workload].title)
    options.output.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (options.output / name).write_text(text, "utf-8")
    print(files["results.md"])
    print(f"Wrote {', '.join(files)} in {options.output}", file=sys.stderr)


def main() -> None:
    options = _options()
    if platform.system() != "Linux":
        sys.exit("The benchmark needs Linux: it reads each contender's CPU and memory from /proc.")
    options.workloads = list(filter(_is_available, options.workloads))
    samples: list[Sample] = []
    try:
        with provided_broker() as bootstrap_servers:
            samples.extend(_samples(options, bootstrap_servers))
    except Missing as missing:
        sys.exit(f"The benchmark needs {missing}")
    finally:
        # A long run that fails or is interrupted keeps the turns that were finished and checked.
        if samples:
            _write(samples, options)


if __name__ == "__main__":
    main()
