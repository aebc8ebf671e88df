"""Runs three gates on three brokers under load and faults, and then checks every record."""

import argparse
import math
import shutil
import signal
import sys
import time
from collections import Counter

from tests.chaos.brokers import three_brokers
from tests.chaos.checker import HARMS
from tests.chaos.defects import DEFECTS
from tests.chaos.rig import GateExited, Rig
from tests.chaos.schedule import schedule
from tests.support.paths import CACHE


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="orders the faults and picks their victims (default: 1)")
    parser.add_argument("--rate", type=int, default=2000, help="records a second (default: 2000)")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the faults whose name holds this")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no fault after this long, and check")
    parser.add_argument("--defect", choices=DEFECTS, default="none", help="break the gates, to see the check fail")
    parser.add_argument(
        "--pattern",
        type=int,
        default=0,
        metavar="TOPICS",
        help="run a pattern over this many, and add one at each fault",
    )
    parser.add_argument(
        "--ordered", action="store_true", help="keep each key in order, with a replay and a discard beside each fault"
    )
    return parser.parse_args()


def main() -> int:
    options = parse()
    # So that the brokers and the gates are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = CACHE / "chaos" / f"seed-{options.seed}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    print(f"The gates' logs are in {folder}", flush=True)
    deadline = time.monotonic() + 60 * options.minutes
    unrecovered: list[str] = []
    faults, kinds = list(schedule(options.seed, options.only, ordered=options.ordered)), Counter[str]()
    with (
        three_brokers() as brokers,
        Rig(
            brokers,
            folder,
            seed=options.seed,
            rate=options.rate,
            defect=options.defect,
            topics=options.pattern,
            ordered=options.ordered,
        ).running() as rig,
    ):
        for number, fault in enumerate(faults, 1):
            if time.monotonic() > deadline:
                break
            print(f"{time.strftime('%H:%M:%S', time.gmtime())} {number:3}/{len(faults)} {fault.name}", flush=True)
            try:
                print(f"{'':17}{fault.inflict(rig)}", flush=True)
                kinds[fault.kind] += 1
            except (TimeoutError, GateExited) as failure:
                # The run has failed, but its records can still be checked.
                print(f"{'':17}NOT RECOVERED: {failure}", flush=True)
                unrecovered.append(fault.name)
                # The fault may be theirs, and their folders go with them.
                for node in brokers.cluster.nodes:
                    shutil.copy(node.log, folder / f"broker-{node.id}-at-fault-{number}.log")
                rig.start_afresh()
        findings = rig.finish()
    harms = {harm: len(findings.harmed.get(harm, ())) for harm in HARMS}
    for title, counts in ((f"{kinds.total()} faults", kinds), ("Records", findings.counts), ("Harm", harms)):
        print(f"\n{title}", *(f"{count:>11,}  {name}" for name, count in counts.items()), sep="\n")
    print(f"\nGates that found no broker at start-up, and were started again: {rig.slow_starts}")
    print(f"Faults from which the gates did not recover unaided: {unrecovered or 0}")
    for harm, numbers in findings.harmed.items():
        print(f"The first {harm}: {numbers[:10]}")
    return 1 if findings.harmed or unrecovered else 0


if __name__ == "__main__":
    sys.exit(main())
