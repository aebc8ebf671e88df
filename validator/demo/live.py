"""`validator demo --console`: the gate and the console on the embedded broker, with traffic that keeps coming."""

import json
import math
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from validator.console import ConsoleSettings, load_console_settings, require_console, serving_console
from validator.demo.orders import BAD_RELEASE, encode
from validator.demo.shop import FAULTS, STREAMS, Message
from validator.demo.story import demo_settings, demo_stream, example_contracts
from validator.kafka.mock_broker import EmbeddedBroker, embedded_broker
from validator.quarantine import ledger_topic
from validator.run import run_gate
from validator.settings.model import Settings

# The traffic before the demo starts covers the first of these times, the rarer faults the second, and the bad release
# the third.
_PAST_SECONDS, _FAULTS_SECONDS, _INCIDENT_SECONDS = 3900, 2700, 1200
# The bad release is rolled back this long after the start, so that the quarantine can be emptied.
ROLLBACK_SECONDS = 30
_BAD_SHARE, _ROLLOUT_SECONDS = 0.3, 300


def run_live_demo(port: int, on_ready: Callable[[str], None]) -> None:
    """Runs until Ctrl-C. `on_ready` gets the console's link."""
    require_console()
    # Only the token is taken from the variables, so that the demo sends nobody a notice.
    token = load_console_settings("", os.environ, ConsoleSettings.host, port).token
    with ExitStack() as stack:
        broker = stack.enter_context(embedded_broker())
        settings = _settings(broker, Path(stack.enter_context(TemporaryDirectory(prefix="validator-demo-"))))
        start, stop = time.time(), threading.Event()
        _write_the_past(broker, start)
        console = ConsoleSettings(port=port, token=token)
        link = stack.enter_context(serving_console(settings, console, check_cluster=False))
        producer = threading.Thread(target=_keep_writing, args=(broker, start, stop), name="shop")
        producer.start()
        stack.callback(producer.join)
        stack.callback(stop.set)
        on_ready(link)
        run_gate(settings, check_cluster=False)


def _settings(broker: EmbeddedBroker, folder: Path) -> Settings:
    for contracts in (example_contracts(), Path(__file__).with_name("contracts")):
        shutil.copytree(contracts, folder, dirs_exist_ok=True)
    streams = tuple(demo_stream(name).model_copy(update={"name": name, "contract": name}) for name in STREAMS)
    for stream in streams:
        for topic in filter(None, (stream.source, stream.valid, stream.quarantine)):
            broker.create(topic)
        broker.create(ledger_topic(stream.quarantine or ""))
    return demo_settings(broker.address, str(folder), streams, exit_at_end=False)


def _write_the_past(broker: EmbeddedBroker, now: float) -> None:
    random = Random(7)
    for name in STREAMS:
        timed = list(_traffic(name, random, now - _PAST_SECONDS, now, now))
        for _, count, change, producer in (fault for fault in FAULTS if fault[0] == name):
            start = now - _FAULTS_SECONDS
            recent = [at for at, (moment, it) in enumerate(timed) if moment > start and it[2] != BAD_RELEASE]
            for at in random.sample(recent, count):
                moment, (key, value, _) = timed[at]
                timed[at] = moment, (key, encode(json.loads(value) | change), producer)
        _write(broker, name, timed)


def _keep_writing(broker: EmbeddedBroker, start: float, stop: threading.Event) -> None:
    random, until = Random(8), start
    while not stop.wait(1):
        since, until = until, time.time()
        for name in STREAMS:
            _write(broker, name, list(_traffic(name, random, max(since, until - 60), until, start)))


def _traffic(name: str, random: Random, since: float, until: float, start: float) -> Iterator[tuple[float, Message]]:
    make, rate = STREAMS[name]
    moment = since
    while (moment := moment + random.expovariate(rate * (1 + 0.2 * math.sin((moment - start) / 400)))) < until:
        rolled_out = min(1, (moment - start + _INCIDENT_SECONDS) / _ROLLOUT_SECONDS)
        yield moment, make(random, moment, _BAD_SHARE * rolled_out if moment < start + ROLLBACK_SECONDS else 0)


def _write(broker: EmbeddedBroker, name: str, timed: list[tuple[float, Message]]) -> None:
    broker.write(demo_stream(name).source, [it[1] for it in timed], [int(it[0] * 1000) for it in timed])
