import socket
from contextlib import closing
from datetime import timedelta
from http.client import HTTPConnection

import pytest

from validator.errors import UsageError
from validator.gate.observer import State
from validator.telemetry.metrics import Metrics, StreamObserver
from validator.telemetry.server import Liveness, serving


class Served:
    """Two streams, on a clock that the test sets."""

    def __init__(self):
        self.now = 0
        self.port = None
        self.metrics = Metrics()
        self.streams = {name: Liveness(timedelta(seconds=30), lambda: self.now) for name in "ab"}
        self.a, self.b = (StreamObserver(name, self.metrics, liveness) for name, liveness in self.streams.items())

    def get(self, path):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=5)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()


@pytest.fixture
def served():
    served = Served()
    with serving("127.0.0.1", 0, served.metrics.registry, served.streams) as served.port:
        yield served


def test_metrics_are_served_and_nothing_else(served):
    served.a.aborted()

    assert 'validator_aborts_total{stream="a"} 1.0' in served.get("/metrics?x=1")[1]
    assert served.get("/")[0] == 404


@pytest.mark.parametrize(
    ("state", "ready"),
    [("starting", 503), ("running", 200), ("paused", 200), ("recovering", 503), ("stopped", 503), ("failed", 503)],
)
def test_ready_needs_every_stream_and_healthy_does_not(served, state, ready):
    served.a.state_changed(State.RUNNING, "")
    served.b.state_changed(State(state), "")

    assert served.get("/readyz") == (ready, f"a: running\nb: {state}\n")
    assert served.get("/healthz")[0] == 200


def test_a_loop_that_is_stuck_is_unhealthy_until_it_moves(served):
    served.a.state_changed(State.RUNNING, "")
    served.b.state_changed(State.FAILED, "")

    served.now = 150
    assert served.get("/healthz")[0] == 200
    served.now = 151
    assert served.get("/healthz") == (503, "a: stuck\nb: failed\n")
    served.a.heartbeat()
    assert served.get("/healthz")[0] == 200


def test_a_silent_client_holds_up_no_probe(served):
    with socket.create_connection(("127.0.0.1", served.port)):
        assert served.get("/healthz")[0] == 200


def test_a_port_in_use_is_named_with_a_hint(served):
    expected = f"127.0.0.1:{served.port}: address already in use. Choose another --metrics-port"
    with pytest.raises(UsageError, match=expected), serving("127.0.0.1", served.port, served.metrics.registry, {}):
        pass
