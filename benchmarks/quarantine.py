"""Time and memory of the quarantine commands on real Kafka, at a tenth of the size and at all of it."""

import argparse
import json
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from tests.support.broker import provided_broker
from tests.support.paths import CONTRACTS
from tests.support.processes import VALIDATOR, plain_environment, run_validator
from tests.support.topics import Kafka, Record
from validator.demo.orders import orders

_PARTITIONS = 4
_CHUNK = 50_000
_REPLAY = ("replay", "--set", "total=double(raw.total)")
# A process's peak memory starts at its parent's, so a small process stands between.
_METER = """
import os, sys, time
started = time.perf_counter()
usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2]
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
"""


class Reading(NamedTuple):
    step: str
    seconds: float
    cpu_seconds: float
    megabytes: float


def readings(bootstrap_servers: str, count: int, semantics: str) -> Iterator[Reading]:
    """Raises unless every report gives the count that it should, and the valid topic holds each record once."""
    with closing(Kafka(bootstrap_servers)) as kafka:
        source, valid, quarantine = (kafka.topic(stem, _PARTITIONS) for stem in ("source", "valid", "quarantine"))
        flags = [
            *("--bootstrap-servers", bootstrap_servers, "--contracts", str(CONTRACTS / "orders")),
            *("--source", source, "--valid", valid, "--quarantine", quarantine),
        ]
        records = _spoiled_orders(count)
        while chunk := list(islice(records, _CHUNK)):
            kafka.produce(source, chunk, {"compression.type": "lz4"})
        if (gate := run_validator("run", *flags, "--exit-at-end", timeout=3600)).returncode:
            raise RuntimeError(f"the gate failed:\n{gate.stderr}")
        for step, command, counted in (
            ("summary, all open", ("summary",), "open"),
            ("show as JSON", ("show",), None),
            (f"replay of {semantics}, with a repair", (*_REPLAY, "--semantics", semantics), "replayed"),
            ("summary, all replayed", ("summary",), "replayed"),
        ):
            found, figures = _measure(counted, *command, *flags)
            if found != count:
                raise RuntimeError(f"{step}: {found:,} records, not {count:,}")
            yield Reading(step, *figures)
        seen = bytearray(count)
        for record in kafka.scan(valid):
            seen[int(record.key or b"")] += 1
        if seen.count(1) != count:
            raise RuntimeError("the valid topic does not hold each record once")


def _spoiled_orders(count: int) -> Iterator[Record]:
    """Yields orders whose total is text. Each has its own key and primary key, so none supersedes another."""
    events = [json.loads(value) for _, value in orders(200) if b'"total":"' in value]
    for number in range(count):
        event = events[number % len(events)] | {"event_id": str(UUID(int=number, version=4))}
        value = json.dumps(event, separators=(",", ":")).encode()
        yield Record(value, b"%d" % number, [("producer", b"web")], number % _PARTITIONS)


def _measure(counted: str | None, *arguments: str) -> tuple[int, list[float]]:
    """Returns the count of that name in the command's report, or else the number of its lines, and its figures."""
    command = [sys.executable, "-c", _METER, str(VALIDATOR), "quarantine", *arguments, "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=plain_environment()) as process:
        # `show` prints gigabytes, so its lines are only counted. The last line is the meter's.
        lines, count = deque[bytes](maxlen=None if counted else 1), 0
        for line in process.stdout or ():
            lines.append(line)
            count += 1
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    figures = list(map(float, lines.pop().split()))
    return json.loads(b"".join(lines))[counted] if counted else count - 1, figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quarantine", description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="(default: %(default)s)")
    parser.add_argument("--semantics", choices=("events", "updates"), default="events", help="(default: %(default)s)")
    options = parser.parse_args()
    if (count := options.records) < 10:
        parser.error("give at least 10 records")
    with provided_broker() as address:
        small, large = (list(readings(address, size, options.semantics)) for size in (count // 10, count))
    print(f"| {count:,} records | Seconds | CPU a record (µs) | Peak memory (MB) | Time, against a tenth as many |")
    print("|---|--:|--:|--:|--:|")
    for tenth, it in zip(small, large, strict=True):
        cpu, ratio = it.cpu_seconds / count * 1e6, it.seconds / tenth.seconds
        print(f"| {it.step} | {it.seconds:.1f} | {cpu:.0f} | {it.megabytes:.0f} | {ratio:.1f} times |")


if __name__ == "__main__":
    main()
