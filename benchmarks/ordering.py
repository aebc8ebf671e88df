"""What `ordering: key` costs while no record is held.

A few percent are lost in the spread between two turns of `make bench`. So here a gate with the setting and one without
run side by side, and take turns at many short backlogs.
"""

import argparse

from benchmarks.contenders import GATE, ORDERED_GATE
from benchmarks.trial import checked_trial
from benchmarks.workloads import WORKLOADS, Workload
from tests.support.broker import provided_broker


def cpu_seconds(bootstrap_servers: str, workload: Workload, events: int, backlogs: int) -> tuple[float, float]:
    """Returns the CPU without and with the setting. It includes what a gate does between its backlogs."""
    with (
        checked_trial(bootstrap_servers, GATE, workload) as plain,
        checked_trial(bootstrap_servers, ORDERED_GATE, workload) as ordered,
    ):
        plain.drain(events)
        ordered.drain(events)
        before = plain.cpu_seconds(), ordered.cpu_seconds()
        for number in range(backlogs):
            for trial in (plain, ordered) if number % 2 else (ordered, plain):
                trial.drain(events)
        return plain.cpu_seconds() - before[0], ordered.cpu_seconds() - before[1]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ordering", description=__doc__)
    parser.add_argument("--events", type=int, default=50_000, help="in each backlog (default: %(default)s)")
    parser.add_argument("--backlogs", type=int, default=24, help="for each gate (default: %(default)s)")
    options = parser.parse_args()
    count = options.events * options.backlogs
    print("| Workload | CPU an event, without (µs) | With `ordering: key` (µs) | Ratio |\n|---|--:|--:|--:|")
    with provided_broker() as address:
        for workload in (it for it in WORKLOADS.values() if it.holds_nothing):
            plain, ordered = (
                it / count * 1e6 for it in cpu_seconds(address, workload, options.events, options.backlogs)
            )
            print(f"| {workload.title} | {plain:.1f} | {ordered:.1f} | {ordered / plain:.2f} |", flush=True)


if __name__ == "__main__":
    main()
