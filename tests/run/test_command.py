"""Settings and telemetry through the real command. Delivery has its own tests."""

import json
import re
import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.support.contracts import ORDERS
from tests.support.processes import run_validator
from validator.demo.orders import orders


def get(port, path):
    with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_a_settings_file_runs_a_gate_that_reports_on_itself(kafka, start_validator, tmp_path):
    source = kafka.topic()
    kafka.produce(source, [value for _, value in orders(300)])
    (tmp_path / "orders.yaml").write_bytes(ORDERS.read_bytes())
    (tmp_path / "gate.yaml").write_text(
        "bootstrap_servers: ${BROKERS}\ncontracts: orders.yaml\ncreate_topics: true\nmetrics_port: 0\n"
        f"source: {source}\nvalid: {source}.valid\nquarantine: {source}.quarantine\n"
        "kafka:\n  sasl.password: ${PASSWORD}\n  debug: conf\n"
    )
    variables = {"BROKERS": kafka.bootstrap_servers, "PASSWORD": "hunter2", "VALIDATOR_LOG_LEVEL": "debug"}

    gate = start_validator("run", "--config", tmp_path / "gate.yaml", env=variables)

    port = int(gate.wait_until(lambda: re.search(r'"port": (\d+)\}', gate.stderr), "the metrics port")[1])
    counted = f'outcome="valid",stream="{source}",version="1.0.0"}} 200.0'
    gate.wait_until(lambda: counted in get(port, "/metrics")[1], "the valid records to be counted")
    gate.wait_until(lambda: get(port, "/readyz") == (200, f"{source}: running\n"), "readiness")
    assert get(port, "/healthz")[0] == 200
    assert (gate.stop(), gate.stdout) == (0, "")
    assert "librdkafka" in {json.loads(line).get("logger") for line in gate.stderr.splitlines()}
    assert "hunter2" not in gate.stderr


@pytest.mark.slow
def test_a_metrics_port_in_use_exits_2():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        stream = ["--contracts", ORDERS, "--source", "orders", "--mode", "observe"]
        result = run_validator("run", "--bootstrap-servers", f"127.0.0.1:{port}", *stream, "--metrics-port", port)

    assert result.returncode == 2
    assert f"cannot serve metrics on 127.0.0.1:{port}: address already in use" in result.stderr
