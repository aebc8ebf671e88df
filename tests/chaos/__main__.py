"""Runs three gates on three brokers under load and faults, and then checks every record."""

import argparse
import math
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path

from confluent_kafka import KafkaException

from tests.chaos.brokers import Brokers, three_brokers
from tests.chaos.checker import HARMS
from tests.chaos.defects import DEFECTS
from tests.chaos.faults.moments import Missed
from tests.chaos.mode import Mode
from tests.chaos.payloads import FORMATS
from tests.chaos.rig import GateExited, Rig
from tests.chaos.schedule import schedule
from tests.support.paths import CACHE

_RELEASE = "cf79b44"
# A broker logs this when its group coordinator has failed to load, which stalls the group until it restarts.
_COORDINATOR_STALL = "Ignored load completion"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="orders the faults and picks their victims (default: 1)")
    parser.add_argument("--rate", type=int, default=2000, help="records a second (default: 2000)")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the faults whose name matches this")
    parser.add_argument("--once", action="store_true", help="each fault under one group protocol, not under all three")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no fault after this long, and check")
    parser.add_argument("--defect", choices=DEFECTS, default="none", help="break the gates, to see the check fail")
    parser.add_argument(
        "--pattern",
        dest="topics",
        type=int,
        default=0,
        metavar="TOPICS",
        help="run a pattern over this many, and add one at each fault",
    )
    parser.add_argument(
        "--ordered", action="store_true", help="keep each key in order, with a replay and a discard beside each fault"
    )
    parser.add_argument(
        "--format", choices=FORMATS, default="json", help="the other two add a registry and its outages"
    )
    parser.add_argument("--at-least-once", action="store_true", help="use no transactions, so that records may repeat")
    parser.add_argument("--upgrade", action="store_true", help="send old versions, for the gates to upgrade")
    parser.add_argument("--splits", action="store_true", help="add network partitions between the brokers")
    parser.add_argument(
        "--release",
        nargs="?",
        const=_RELEASE,
        default="",
        metavar="COMMIT",
        help=f"start with a rolling upgrade from this commit (default: {_RELEASE})",
    )
    options = parser.parse_args()
    if options.ordered and options.at_least_once:
        parser.error("the gate refuses key order without transactions")
    if options.release == _RELEASE and (options.topics or options.ordered or options.upgrade):
        parser.error("that release has no patterns, key order or upgrades")
    return options


def keep_evidence(brokers: Brokers, folder: Path, number: int) -> None:
    """Copies the nodes' logs, since a stall may be Kafka's own and their folders go with them."""
    for node in (*brokers.cluster.nodes, brokers.cluster.controller):
        copy = Path(shutil.copy(node.log, folder / f"node-{node.id}-at-fault-{number}.log"))
        for line in copy.read_text(errors="replace").splitlines():
            if _COORDINATOR_STALL in line:
                print(f"{'':17}{copy.name}: {line}", flush=True)


def main() -> int:
    options = parse()
    # So that the brokers and the gates are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = CACHE / "chaos" / f"seed-{options.seed}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    print(f"The gates' logs are in {folder}", flush=True)
    began = time.monotonic()
    unrecovered: list[str] = []
    missed: list[str] = []
    mode = Mode(*(getattr(options, name) for name in Mode._fields))
    faults, kinds = list(schedule(options.seed, mode, options.only, once=options.once)), Counter[str]()
    with (
        three_brokers(splits=mode.splits) as brokers,
        Rig(brokers, folder, seed=options.seed, rate=options.rate, defect=options.defect, mode=mode).running() as rig,
    ):
        for number, fault in enumerate(faults, 1):
            if time.monotonic() > began + 60 * options.minutes:
                break
            print(f"{time.strftime('%H:%M:%S', time.gmtime())} {number:3}/{len(faults)} {fault.name}", flush=True)
            try:
                print(f"{'':17}{fault.inflict(rig)}", flush=True)
                kinds[fault.kind] += 1
            except Missed as miss:
                print(f"{'':17}NOT COUNTED: {miss}", flush=True)
                missed.append(fault.name)
            except (TimeoutError, GateExited, AssertionError, KafkaException) as failure:
                # The run has failed, but its records can still be checked.
                print(f"{'':17}NOT RECOVERED: {type(failure).__name__}: {failure}", flush=True)
                unrecovered.append(fault.name)
                keep_evidence(brokers, folder, number)
                rig.start_afresh()
        findings = rig.finish()
    harms = {harm: len(findings.harmed.get(harm, ())) for harm in HARMS}
    for title, counts in ((f"{kinds.total()} faults", kinds), ("Records", findings.counts), ("Harm", harms)):
        print(f"\n{title}", *(f"{count:>11,}  {name}" for name, count in counts.items()), sep="\n")
    print(f"\nGates that found no broker at start-up, and were started again: {rig.slow_starts}")
    print(f"Faults from which the gates did not recover unaided: {unrecovered or 0}")
    print(f"Faults that missed their moment, and are not counted: {missed or 0}")
    for harm, numbers in findings.harmed.items():
        print(f"The first {harm}: {numbers[:10]}")
    print(
        f"\nTotal: {kinds.total()} faults, {findings.counts['source']:,} records, {sum(harms.values())} harmed, "
        f"{len(unrecovered)} not recovered, {(time.monotonic() - began) / 60:.1f} minutes"
    )
    return 1 if findings.harmed or unrecovered or missed else 0


if __name__ == "__main__":
    sys.exit(main())
