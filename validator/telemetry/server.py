"""Serves /metrics, /healthz and /readyz."""

import errno
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from http import HTTPStatus
from socketserver import ThreadingTCPServer

from prometheus_client import CollectorRegistry, MetricsHandler

from validator.errors import Problem, UsageError
from validator.gate.observer import State

_MIN_STUCK_TIME = timedelta(minutes=2)
# While a commit's outcome is unknown, one turn of the loop can outlast several transaction timeouts.
_TIMEOUTS_PER_TURN = 5


class Liveness:
    """One stream's state and last heartbeat. The stream's thread writes them, and the probes read them."""

    def __init__(
        self, transaction_timeout: timedelta, clock: Callable[[], float] = time.monotonic, *, is_late: bool = False
    ) -> None:
        """A stream that `is_late` was added to a running process, which stays ready while that stream starts."""
        self._ready_states = (State.RUNNING, State.PAUSED, *([State.STARTING] if is_late else []))
        self._stuck_seconds = max(_MIN_STUCK_TIME, _TIMEOUTS_PER_TURN * transaction_timeout).total_seconds()
        self._clock = clock
        self._last_beat = clock()
        self.state = State.STARTING

    def beat(self) -> None:
        self._last_beat = self._clock()

    def enter(self, state: State) -> None:
        self.beat()
        self.state = state

    @property
    def stuck(self) -> bool:
        # A stream that has ended is not stuck: a restart would not fix it, and would stop the others.
        ended = self.state in (State.STOPPED, State.FAILED)
        return not ended and self._clock() - self._last_beat > self._stuck_seconds

    @property
    def ready(self) -> bool:
        return self.state in self._ready_states and not self.stuck


_HINTS = {
    errno.EADDRINUSE: "Choose another --metrics-port, or stop the process that holds this one.",
    errno.EACCES: "Choose a --metrics-port above 1023.",
}


@contextmanager
def serving(host: str, port: int, registry: CollectorRegistry, streams: Mapping[str, Liveness]) -> Iterator[int]:
    """Runs the server in a background thread, and yields the port that it is bound to."""
    try:
        server = _Server(host, port, registry, streams)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or "not a host name"
        hint = _HINTS.get(getattr(error, "errno", 0), "Set --metrics-host to an address of this machine.")
        raise UsageError(Problem(None, f"cannot serve metrics on {host}:{port}: {cause.lower()}", hint)) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), name="metrics", daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


# HTTPServer is not the base class, because it waits on a reverse DNS look-up before it listens.
class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, host: str, port: int, registry: CollectorRegistry, streams: Mapping[str, Liveness]) -> None:
        self.registry = registry
        self.streams = streams
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host.strip("[]"), port), _Handler)


class _Handler(MetricsHandler):
    server: _Server
    # This frees the thread of a client that connects and sends nothing.
    timeout = 10

    def handle(self) -> None:
        # A probe that disconnects early is harmless, but would print a traceback among the JSON logs.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:  # noqa: N802 - the base class sets the name
        # Streams come and go while the server runs.
        streams = dict(self.server.streams)
        match self.path.partition("?")[0]:
            case "/metrics":
                self.registry = self.server.registry
                super().do_GET()
            case "/healthz":
                self._answer_probe(streams, not any(stream.stuck for stream in streams.values()))
            case "/readyz":
                self._answer_probe(streams, all(stream.ready for stream in streams.values()))
            case _:
                self._answer(HTTPStatus.NOT_FOUND, "Try /metrics, /healthz or /readyz.\n")

    def _answer_probe(self, streams: Mapping[str, Liveness], healthy: bool) -> None:
        states = (f"{name}: {'stuck' if stream.stuck else stream.state}\n" for name, stream in streams.items())
        self._answer(HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE, "".join(states))

    def _answer(self, status: HTTPStatus, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
