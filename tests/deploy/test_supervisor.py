"""The sidecar's supervisor, with small programs in the gate's place. test_image.py runs it with the gate."""

import json
import socket
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.paths import ROOT
from tests.support.ports import LOOPBACK, free_port
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

IDLE = "import time; print('up', flush=True); time.sleep(600)"
STUCK = """
import os
from datetime import timedelta
from itertools import count
from prometheus_client import CollectorRegistry
from validator.telemetry.server import Liveness, serving
streams = {"orders": Liveness(timedelta(seconds=1), count(step=1000).__next__)}
serving_it = serving("127.0.0.1", int(os.environ["VALIDATOR_METRICS_PORT"]), CollectorRegistry(), streams)
serving_it.__enter__()
"""
FALLS_SILENT = """
import os, socket
with socket.create_server(("127.0.0.1", int(os.environ["VALIDATOR_METRICS_PORT"]))) as server:
    # Twice, in case a busy machine makes one answer too late.
    for _ in range(2):
        connection, _ = server.accept()
        connection.recv(1000)
        connection.sendall(b"HTTP/1.0 200 OK\\r\\nContent-Length: 0\\r\\n\\r\\n")
"""
SERVES = """
import os
from prometheus_client import CollectorRegistry, Gauge
from validator.telemetry.server import serving
Gauge("of_the_gate", "", registry=(registry := CollectorRegistry())).set(7)
serving_it = serving(os.environ["VALIDATOR_METRICS_HOST"], int(os.environ["VALIDATOR_METRICS_PORT"]), registry, {})
serving_it.__enter__()
"""
DEAF = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN);"


class Supervised:
    def __init__(self, folder, command, environment):
        self._log = folder / "log"
        with self._log.open("wb") as log:
            supervisor = [sys.executable, ROOT / "deploy" / "supervisor.py", *command]
            self.process = subprocess.Popen(supervisor, env=environment, stdout=log, stderr=log)

    def starts(self):
        return self._log.read_text().splitlines().count("up")

    def restarts(self):
        return [json.loads(line) for line in self._log.read_text().splitlines() if line.endswith("}")]

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


def get(port, path):
    with suppress(OSError), closing(HTTPConnection(LOOPBACK, port, timeout=10)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    return None, ""


def metrics(port):
    families = text_string_to_metric_families(get(port, "/metrics")[1])
    return {sample.name: sample.value for family in families for sample in family.samples}


@pytest.fixture
def supervise(tmp_path):
    started = []

    def start(code, program=sys.executable, **environment):
        started.append(Supervised(tmp_path, [program, "-c", code], environment))
        return started[-1]

    yield start
    assert [it.process.poll() for it in started] == [None], "the supervisor ended by itself"
    assert started[0].stop() == 0


def test_the_pause_doubles_while_the_gate_keeps_failing(supervise):
    it = supervise("raise SystemExit(3)")
    wait_until(lambda: len(it.restarts()) >= 2)
    assert [(entry["reason"], entry["seconds"]) for entry in it.restarts()[:2]] == [
        ("it exited with status 3", 1),
        ("it exited with status 3", 2),
    ]


def test_a_gate_that_cannot_be_started_is_tried_again(supervise):
    it = supervise("", program="/no/such/program")
    assert wait_until(it.restarts)[0]["reason"] == "it cannot be started: No such file or directory"


def test_a_gate_near_the_memory_limit_is_killed(supervise):
    it = supervise(f"{DEAF} held = b'x' * 90 * 2**20; {IDLE}", SUPERVISOR_MEMORY_LIMIT=str(100 * 2**20))
    assert wait_until(it.restarts)[0]["reason"] == "it came near the container's memory limit"


def test_a_stuck_gate_is_killed_once_its_grace_has_passed(supervise):
    it = supervise(DEAF + STUCK + IDLE, SUPERVISOR_GRACE_SECONDS="0.2", VALIDATOR_METRICS_PORT=str(free_port()))
    assert wait_until(it.restarts)[0]["reason"] == "it is stuck"


def test_a_gate_that_falls_silent_is_restarted(supervise):
    it = supervise(FALLS_SILENT + IDLE, SUPERVISOR_GRACE_SECONDS="0.2", VALIDATOR_METRICS_PORT=str(free_port()))
    assert wait_until(it.restarts)[0]["reason"] == "it has stopped answering"


def test_new_settings_restart_a_gate_that_a_closed_port_did_not(supervise, tmp_path):
    (settings := tmp_path / "gate.yaml").write_text("mode: observe")
    it = supervise(
        IDLE, VALIDATOR_CONFIG=str(settings), VALIDATOR_METRICS_PORT=str(free_port()), SUPERVISOR_GRACE_SECONDS="0"
    )
    wait_until(it.starts)

    settings.write_text("mode: enforce")

    wait_until(lambda: it.starts() == 2)
    assert [entry["reason"] for entry in it.restarts()] == ["its settings changed"]


def test_a_gate_that_never_starts_shows_in_the_metrics(supervise):
    port = free_port()
    supervise("raise SystemExit(2)", VALIDATOR_METRICS_PORT=str(port), VALIDATOR_INSTANCE="shop.checkout-1")
    wait_until(lambda: metrics(port).get("validator_sidecar_failures_total"))
    assert 'validator_sidecar_up{gate="shop.checkout-1"} 0\n' in get(port, "/metrics")[1]
    assert get(port, "/healthz") == (503, "The gate is not running.\n")


def test_a_running_gates_metrics_and_probes_are_passed_on_once_the_port_is_free(supervise):
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        it = supervise(SERVES + IDLE, VALIDATOR_METRICS_PORT=str(port))
        wait_until(it.starts)
    assert it.restarts()[0]["event"] == "cannot serve metrics"
    wait_until(lambda: metrics(port).get("validator_sidecar_up"))
    assert metrics(port) == {"of_the_gate": 7, "validator_sidecar_up": 1, "validator_sidecar_failures_total": 0}
    assert [get(port, path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]
