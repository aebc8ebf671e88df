"""What a pattern costs on real Kafka: with many idle topics, and with one hot topic among them."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import urlopen

from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import NewTopic  # type: ignore[attr-defined]

from benchmarks.contenders import Route
from benchmarks.trial import Trial
from benchmarks.workloads import WORKLOADS
from tests.support.broker import provided_broker
from tests.support.processes import VALIDATOR, plain_environment
from tests.support.topics import Kafka
from tests.support.waiting import wait_until

_WORKLOAD = WORKLOADS["json"]
_PATIENCE_SECONDS = 900
# The quiet topics together get this many events a second, and this many of the topics are watched.
_QUIET_RATE, _WATCHED_TOPICS = 20, 50
_WARM_UP_EVENTS = 5000


class Size(NamedTuple):
    topics: int
    events: int
    seconds: float
    rounds: int


class Reading(NamedTuple):
    measure: str
    value: float
    target: str = ""


def readings(bootstrap_servers: str, size: Size) -> Iterator[Reading]:
    """Raises unless the hot topic's outputs hold each record once, and every watched quiet record arrives."""
    with closing(Kafka(bootstrap_servers)) as kafka, tempfile.TemporaryDirectory() as folder:
        prefix = kafka.name("many")
        quiet = [f"{prefix}.quiet-{number}" for number in range(size.topics - 1)]
        for creation in kafka.admin.create_topics([NewTopic(f"{name}.raw", 1) for name in quiet]).values():
            creation.result()
        start = partial(_gate, kafka, Path(folder))
        with start(prefix, pattern=True) as (among, seconds):
            yield Reading("First start, which creates the outputs: ready after (s)", seconds, "under 60")
        with start(prefix, pattern=True) as (among, seconds), start(kafka.name("one"), pattern=False) as (alone, _):
            yield Reading("Restart: ready after (s)", seconds, "under 60")
            # The gate is still storing its streams' settings.
            time.sleep(size.seconds / 4)
            idle = among.cost_of(lambda: time.sleep(size.seconds))
            yield Reading("Idle: CPU (% of a core)", idle.cpu_seconds / idle.seconds * 100, "under 5")
            yield Reading("Idle: threads", len(list(Path(f"/proc/{among.process.pid}/task").iterdir())), "under 60")
            yield Reading("Idle: file descriptors", len(list(Path(f"/proc/{among.process.pid}/fd").iterdir())))
            yield Reading("Idle: peak memory (MB)", among.peak_megabytes(), "under 400")
            for trial in (alone, among):
                trial.drain(_WARM_UP_EVENTS)
            costs = [[trial.drain(size.events).cpu_seconds for trial in (alone, among)] for _ in range(size.rounds)]
            yield Reading(
                "Hot topic alone: CPU an event (µs)", statistics.median(it for it, _ in costs) / size.events * 1e6
            )
            ratio = statistics.median(shared / max(single, 0.01) for single, shared in costs)
            yield Reading("Hot topic among the others: CPU, against alone", ratio, "at most 1.15")
            delays = _quiet_delays(among, quiet[:: max(1, len(quiet) // _WATCHED_TOPICS)], size)
            yield Reading("Quiet topics beside the hot one: latency, p50 (ms)", statistics.median(delays))
            p99 = statistics.quantiles(delays, n=100, method="inclusive")[98]
            yield Reading("Quiet topics beside the hot one: latency, p99 (ms)", p99, "under 500")


@contextmanager
def _gate(kafka: Kafka, folder: Path, prefix: str, *, pattern: bool) -> Iterator[tuple[Trial, float]]:
    """Yields a gate whose hot topic is `PREFIX.hot.raw` once it is ready, and how long that took."""
    hot = f"{prefix}.hot"
    route = Route(kafka.bootstrap_servers, f"validator.{prefix}", f"{hot}.raw", hot, f"{prefix}.quarantine")
    if route.source not in kafka.admin.list_topics(timeout=60).topics:
        kafka.create(route.source, partitions=_WORKLOAD.traffic.partitions)
    settings = {
        "bootstrap_servers": route.bootstrap_servers,
        "contracts": str(_write_contracts(folder / prefix, kafka, prefix)),
        "create_topics": True,
        "metrics_port": 0,
        "name": prefix,
        "quarantine": route.quarantine,
    }
    by_pattern = {"pattern": rf"{prefix}\.(?P<name>.+)\.raw", "valid": f"{prefix}.{{name}}", "contract": "{name}"}
    settings |= by_pattern if pattern else {"source": route.source, "valid": route.valid}
    config, log = folder / f"{prefix}.yaml", folder / f"{prefix}.log"
    config.write_text(json.dumps(settings) + "\n")
    with ExitStack() as stack:
        began, output = time.perf_counter(), stack.enter_context(log.open("wb"))
        command = [str(VALIDATOR), "run", f"--config={config}"]
        process = stack.enter_context(subprocess.Popen(command, stdout=output, stderr=output, env=plain_environment()))
        stack.callback(process.terminate)
        trial = Trial(kafka, route, _WORKLOAD.traffic, process, log)
        wait_until(lambda: _is_ready(trial), "the gate to be ready", timeout=_PATIENCE_SECONDS, interval=0.25)
        yield trial, time.perf_counter() - began
    trial.traffic.check_forwarded(kafka.scan(route.valid), trial.sent, faulty_too=False)
    trial.traffic.check_quarantined(kafka.scan(route.quarantine), trial.sent, reasons=True)


def _write_contracts(folder: Path, kafka: Kafka, prefix: str) -> Path:
    """Gives each source topic a copy of the orders contract under its own name."""
    folder.mkdir(exist_ok=True)
    original = _WORKLOAD.write_contract(folder)
    text = original.read_text("utf-8")
    original.unlink()
    for match in map(re.compile(rf"{prefix}\.(.+)\.raw").fullmatch, kafka.admin.list_topics(timeout=60).topics):
        if match and not (path := folder / f"{match[1]}.yaml").exists():
            path.write_text(re.sub(r"(?m)^name: .*", f"name: {match[1]}", text), "utf-8")
    return folder


def _is_ready(trial: Trial) -> bool:
    log = trial.log.read_text()
    if trial.process.poll() is not None or "stream paused" in log:
        raise RuntimeError(f"the gate has failed:\n{log[-4000:]}")
    if not (port := re.search(r'"port": (\d+)', log)):
        return False
    try:
        with urlopen(f"http://127.0.0.1:{port[1]}/readyz", timeout=60):
            return True
    except HTTPError:
        return False


def _quiet_delays(trial: Trial, topics: list[str], size: Size) -> list[float]:
    """Returns the milliseconds from sending a quiet topic's event to reading it from the valid topic.

    Only events count that were sent while the gate was working off a backlog of the hot topic, at full speed.
    """
    traffic, busy = trial.traffic, []
    sent_at: list[float] = []
    arrived_at: dict[int, float] = {}
    value = next(traffic.record(number).value for number in range(100) if traffic.fault(number) is None)

    def keep_hot() -> None:
        for _ in range(size.rounds):
            seconds = trial.drain(size.events).seconds
            busy.append((time.perf_counter() - seconds, time.perf_counter()))

    producer = trial.producer({"linger.ms": 0})
    with closing(trial.kafka.consumer()) as reader:
        reader.assign([TopicPartition(topic, 0, OFFSET_END) for topic in topics])
        for topic in topics:
            producer.list_topics(f"{topic}.raw", 60)
        # The reader finds the topics' ends meanwhile.
        reader.poll(2)
        hot = threading.Thread(target=keep_hot)
        hot.start()
        started = time.perf_counter()
        while hot.is_alive() or len(arrived_at) < len(sent_at):
            if hot.is_alive() and len(sent_at) < (time.perf_counter() - started) * _QUIET_RATE:
                producer.produce(f"{topics[len(sent_at) % len(topics)]}.raw", value, b"%d" % len(sent_at))
                sent_at.append(time.perf_counter())
            if (message := reader.poll(0.005)) is not None:
                arrived_at[int(message.key() or b"")] = time.perf_counter()
            if sent_at and time.perf_counter() > sent_at[-1] + 60:
                raise TimeoutError("an event of a quiet topic has not arrived")
    producer.flush()
    counted = [number for number, at in enumerate(sent_at) if any(start <= at <= end for start, end in busy)]
    return [(arrived_at[number] - sent_at[number]) * 1000 for number in counted]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.patterns", description=__doc__)
    parser.add_argument("--topics", type=int, default=500, help="(default: %(default)s)")
    parser.add_argument("--events", type=int, default=400_000, help="in each backlog (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=60, help="of measuring at rest (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=5, help="(default: %(default)s)")
    size = Size(**vars(parser.parse_args()))
    if size.topics < 2:
        parser.error("give at least 2 topics")
    with provided_broker() as address:
        print(f"| A pattern over {size.topics} topics | Measured | Target |\n|---|--:|--:|", flush=True)
        for measure, value, target in readings(address, size):
            print(f"| {measure} | {value:.{0 if value >= 20 else 2}f} | {target} |", flush=True)


if __name__ == "__main__":
    main()
