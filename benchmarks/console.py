"""How quickly the console's pages answer over HTTP on a large quarantine, how fresh they are, and its memory."""

import argparse
import json
import secrets
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import UUID

import urllib3

from tests.support.broker import provided_broker
from tests.support.paths import CONTRACTS
from tests.support.ports import free_port
from tests.support.processes import VALIDATOR, plain_environment, run_validator
from tests.support.topics import Kafka, Record
from tests.support.waiting import wait_until
from validator.demo.orders import orders
from validator.errors import counted

_PARTITIONS = 4
_CHUNK = 50_000
_REQUESTS = 10
_DAY_MS = 86_400_000
# One record in this many has a second cause, so that a page of those has to read from all over the topic.
_RARE = 1001


class Console:
    def __init__(self, port: int, token: str, process_id: int) -> None:
        headers = {"Authorization": f"Bearer {token}"}
        self._pool = urllib3.HTTPConnectionPool("127.0.0.1", port, headers=headers, retries=False, timeout=60)
        self._process_id = process_id

    def get(self, path: str) -> bytes:
        response = self._pool.request("GET", path)
        if response.status != 200:
            raise RuntimeError(f"{path} answered {response.status}")
        return response.data

    def json(self, path: str) -> Any:
        return json.loads(self.get(path))

    def has_indexed(self, count: int) -> bool:
        try:
            answer = self.json("/api/streams")
        except urllib3.exceptions.NewConnectionError:
            return False
        return not answer["indexing"] and sum(stream["open"] for stream in answer["streams"]) == count

    def milliseconds(self, path: str) -> float:
        started = time.perf_counter()
        self.get(path)
        return (time.perf_counter() - started) * 1000

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self._process_id}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def report(bootstrap_servers: str, count: int, streams: int) -> Iterator[str]:
    """Yields the lines of a table. All records are in one stream, and each other stream has one in the same topic."""
    with closing(Kafka(bootstrap_servers)) as kafka:
        stem, quarantine = kafka.name("shop"), kafka.topic("quarantine", _PARTITIONS)
        source, *others = (f"{stem}.s{number}" for number in range(streams))
        flags = [
            *("--bootstrap-servers", bootstrap_servers, "--contracts", str(CONTRACTS / "orders")),
            *("--pattern", rf"{stem}\.s[0-9]+", "--valid", "{topic}.valid", "--quarantine", quarantine),
            *("--contract", "orders"),
        ]
        kafka.create(source, partitions=_PARTITIONS)
        records = _spoiled_orders(count + 1)
        for done in range(0, count, _CHUNK):
            kafka.produce(source, list(islice(records, min(_CHUNK, count - done))), {"compression.type": "lz4"})
        for other in others:
            kafka.create(other)
            kafka.produce(other, [b"{}"])
        _run_gate(flags)
        total, started = count + len(others), time.perf_counter()
        with _console(flags) as console:
            wait_until(lambda: console.has_indexed(total), "the index", timeout=3600, interval=0.5)
            indexing_seconds = time.perf_counter() - started
            title = f"{count:,} open records, {counted(streams, 'stream')}"
            yield f"| {title} | First request (ms) | Median of {_REQUESTS} (ms) |"
            yield "|---|--:|--:|"
            for name, path in _pages(console, source).items():
                times = [console.milliseconds(path) for _ in range(_REQUESTS)]
                yield f"| {name} | {times[0]:.0f} | {statistics.median(times):.0f} |"
            kafka.produce(source, list(records))
            _run_gate(flags)
            wait_until(lambda: console.has_indexed(total + 1), "a new record")
            shown_at, ends = time.time(), kafka.end_offsets(quarantine)
            newest = console.json(f"/api/streams/{source}/records?limit=1")["records"][0]["quarantine"]
            if newest["offset"] < ends[newest["partition"]] - 2:
                raise RuntimeError("the newest record is not the first on its page")
            yield (
                f"\nIndexing took {indexing_seconds:.0f} s. A new record showed within "
                f"{shown_at - newest['timestamp'] / 1000:.1f} s. Peak memory was {console.peak_megabytes():.0f} MB."
            )


def _pages(console: Console, stream: str) -> dict[str, str]:
    causes, page = console.json(f"/api/streams/{stream}/causes"), f"/streams/{stream}"
    return {
        "Overview": "/",
        "Stream": page,
        "Stream, the last 12 hours": f"{page}?since=12h",
        "The largest cause": f"{page}/causes/{causes[0]['id']}",
        "A rare cause": f"{page}/causes/{causes[-1]['id']}",
        "Contract": f"{page}/contract",
        "History": f"{page}/history",
        "`/api/streams`": "/api/streams",
        "`/api/streams/NAME/summary`": f"/api{page}/summary",
    }


def _spoiled_orders(count: int) -> Iterator[Record]:
    """Yields orders whose total is text, from five producers and spread over the past day."""
    events = [json.loads(value) for _, value in orders(200) if b'"total":"' in value]
    start_ms = time.time_ns() // 10**6 - _DAY_MS
    for number in range(count):
        event = events[number % len(events)] | {"event_id": "?" if number % _RARE == 0 else str(UUID(int=number))}
        value, headers = json.dumps(event, separators=(",", ":")).encode(), [("producer", b"web-%d" % (number % 5))]
        yield Record(
            value, b"%d" % number, headers, number % _PARTITIONS, timestamp=start_ms + number * _DAY_MS // count
        )


def _run_gate(flags: list[str]) -> None:
    if (gate := run_validator("run", *flags, "--create-topics", "--exit-at-end", timeout=3600)).returncode:
        raise RuntimeError(f"the gate failed:\n{gate.stderr}")


@contextmanager
def _console(flags: list[str]) -> Iterator[Console]:
    port, token = free_port(), secrets.token_hex(24)
    command = [str(VALIDATOR), "console", *flags, "--port", str(port), "--log-level", "warning"]
    environment = {**plain_environment(), "VALIDATOR_CONSOLE_TOKEN": token}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            yield Console(port, token, process.pid)
        finally:
            process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.console", description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="(default: %(default)s)")
    parser.add_argument("--streams", type=int, default=1, help="(default: %(default)s)")
    options = parser.parse_args()
    if options.records < 10 or options.streams < 1:
        parser.error("give at least 10 records and one stream")
    with provided_broker() as address:
        for line in report(address, options.records, options.streams):
            print(line, flush=True)


if __name__ == "__main__":
    main()
