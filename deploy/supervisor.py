"""Keeps the gate going in a container that must never end. Usage: supervisor.py COMMAND...

A pod is out of service while any of its containers is down, so a sidecar cannot leave restarts to Kubernetes.
This starts the gate again when it exits, when it is stuck, when its settings file changes, and before it reaches the
container's memory limit, at which the kernel would kill both.

It also owns the metrics port, so that a gate that is down, or has never started, still shows in Prometheus. It passes
each request on to the gate, which listens on loopback, and adds two metrics of its own.

It reads the gate's VALIDATOR_CONFIG, _INSTANCE, _METRICS_HOST and _METRICS_PORT, and SUPERVISOR_MEMORY_LIMIT (bytes)
and SUPERVISOR_GRACE_SECONDS. It imports nothing of the gate, and so stays small and shares none of its faults.
"""

import json
import math
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

TICK_SECONDS = 0.05
LOOK_SECONDS = 2.0
MAX_PAUSE_SECONDS = 60
MEMORY_SHARE = 0.85
LOOPBACK = "127.0.0.1"
NEW_SETTINGS = "its settings changed"
METRICS = """\
# HELP validator_sidecar_up 1 while the sidecar's gate runs and answers.
# TYPE validator_sidecar_up gauge
validator_sidecar_up{{gate={gate}}} {up:d}
# HELP validator_sidecar_failures_total Times that the gate ended or was stopped, other than for new settings.
# TYPE validator_sidecar_failures_total counter
validator_sidecar_failures_total{{gate={gate}}} {failures}
"""


class Supervisor:
    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._memory = MEMORY_SHARE * float(os.environ.get("SUPERVISOR_MEMORY_LIMIT", "inf"))
        self._grace = float(os.environ.get("SUPERVISOR_GRACE_SECONDS", "60"))
        self._settings = b""
        self._last_answer = math.inf
        self._stopping = False
        self._serving = False
        self._gate_port: int | None = None
        self._failures = 0

    def stop(self, *_: object) -> None:
        self._stopping = True

    def run(self) -> None:
        pause = 1
        while not self._stopping:
            self._settings, started = read_settings(), time.monotonic()
            reason = self._run_once()
            if self._stopping:
                return
            self._failures += reason != NEW_SETTINGS
            if time.monotonic() - started > MAX_PAUSE_SECONDS or read_settings() != self._settings:
                pause = 1
            log_warning("restarting the gate", reason=reason, seconds=pause)
            resume = time.monotonic() + pause
            while time.monotonic() < resume and not self._stopping:
                time.sleep(TICK_SECONDS)
            pause = min(2 * pause, MAX_PAUSE_SECONDS)

    def answer(self, path: str) -> tuple[int, bytes]:
        """The status and body for a request to the metrics port."""
        # Shorter than a scrape's usual timeout, so that a gate that hangs is reported as down.
        answer = get(self._gate_port, path, timeout=8)
        if path.partition("?")[0] != "/metrics":
            return answer or (HTTPStatus.SERVICE_UNAVAILABLE, b"The gate is not running.\n")
        of_gate = answer[1] if answer and answer[0] == HTTPStatus.OK else None
        name = json.dumps(os.environ.get("VALIDATOR_INSTANCE") or socket.gethostname(), ensure_ascii=False)
        own = METRICS.format(gate=name, up=of_gate is not None, failures=self._failures)
        return HTTPStatus.OK, (of_gate or b"") + own.encode()

    def _serve(self) -> None:
        """Opens the metrics port. If that fails, the gate runs all the same, and this is tried again."""
        if self._serving or "VALIDATOR_METRICS_PORT" not in os.environ:
            return
        try:
            host = os.environ.get("VALIDATOR_METRICS_HOST", LOOPBACK)
            server = MetricsServer(host, int(os.environ["VALIDATOR_METRICS_PORT"]), self)
        except (OSError, ValueError, OverflowError) as error:
            log_warning("cannot serve metrics", reason=str(error))
        else:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            self._serving = True

    def _run_once(self) -> str:
        """Says why the gate ended. Killing it loses nothing, but holds up readers until it is back."""
        self._serve()
        try:
            self._gate_port = free_port()
            private = {"VALIDATOR_METRICS_HOST": LOOPBACK, "VALIDATOR_METRICS_PORT": str(self._gate_port)}
            gate = subprocess.Popen(self._command, env=os.environ | private)
        except OSError as error:
            return f"it cannot be started: {error.strerror}"
        reason, next_look, deadline, self._last_answer = "", 0.0, math.inf, math.inf
        while gate.poll() is None:
            now = time.monotonic()
            if resident_bytes(gate.pid) > self._memory:
                reason, deadline = "it came near the container's memory limit", 0.0
            elif not reason and (self._stopping or now > next_look):
                next_look = now + LOOK_SECONDS
                self._serve()
                if reason := self._reason_to_end():
                    gate.terminate()
                    deadline = now + self._grace
            if now > deadline:
                gate.kill()
            time.sleep(TICK_SECONDS)
        self._gate_port = None
        return reason or f"it exited with status {gate.returncode}"

    def _reason_to_end(self) -> str:
        if self._stopping:
            return "the pod is stopping"
        if read_settings() != self._settings:
            return NEW_SETTINGS
        if (answer := get(self._gate_port, "/healthz", timeout=1)) is None:
            # Only after a first answer: a gate opens its port once it has its contracts.
            return "it has stopped answering" if time.monotonic() - self._last_answer > self._grace else ""
        self._last_answer = time.monotonic()
        return "it is stuck" if answer[0] == HTTPStatus.SERVICE_UNAVAILABLE else ""


# Not HTTPServer, which waits on a reverse DNS look-up before it listens.
class MetricsServer(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, supervisor: Supervisor) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.supervisor = supervisor
        super().__init__((host, port), MetricsHandler)


class MetricsHandler(BaseHTTPRequestHandler):
    server: MetricsServer
    # Frees the thread of a client that connects and says nothing.
    timeout = 10

    def handle(self) -> None:
        # A client that hangs up early would otherwise print a traceback among the JSON logs.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        status, body = self.server.supervisor.answer(self.path)
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not logged."""


def read_settings() -> bytes:
    with suppress(KeyError, OSError):
        return Path(os.environ["VALIDATOR_CONFIG"]).read_bytes()
    return b""


def resident_bytes(pid: int) -> int:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def get(port: int | None, path: str, timeout: float) -> tuple[int, bytes] | None:
    """The gate's answer, or None if it gives none."""
    if port is None:
        return None
    with (
        suppress(ValueError, OSError, HTTPException),
        closing(HTTPConnection(LOOPBACK, port, timeout=timeout)) as connection,
    ):
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()
    return None


def log_warning(event: str, **details: object) -> None:
    now = datetime.now(UTC).isoformat().replace("+00:00", "Z")
    entry = {"timestamp": now, "level": "warning", "event": event, **details}
    print(json.dumps(entry), file=sys.stderr, flush=True)


if __name__ == "__main__":
    supervisor = Supervisor(sys.argv[1:])
    signal.signal(signal.SIGTERM, supervisor.stop)
    signal.signal(signal.SIGINT, supervisor.stop)
    supervisor.run()
