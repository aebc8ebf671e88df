"""`validator run` as a process: streams side by side, signals and exit codes."""

import json
import re
import socket
from urllib.request import urlopen

import pytest

from tests.support.gates import COUNTS, Stream, event, write_contracts
from tests.support.processes import run_validator


@pytest.fixture
def contracts(tmp_path):
    return write_contracts(tmp_path / "contracts")


def flags(servers, contracts, source="raw", valid="good", quarantine="bad"):
    values = {"bootstrap-servers": servers, "contracts": contracts, "source": source, "valid": valid}
    return ["run", *(f"--{name}={value}" for name, value in values.items()), f"--quarantine={quarantine}"]


def test_sigterm_ends_with_a_summary_and_no_payload_in_the_log(kafka, contracts, start_validator):
    stream = Stream(kafka, 2)
    stream.send(70)
    topics = stream.source, stream.valid, stream.quarantine
    gate = start_validator(*flags(kafka.bootstrap_servers, contracts, *topics), f"--group={stream.group}")
    gate.wait_until(stream.caught_up, "the gate to catch up")

    assert gate.stop() == 0

    last = [json.loads(line) for line in gate.stderr.splitlines()][-1]
    assert (last["event"], last["valid"], last["top_causes"]) == ("stream stopped", 60, {"range n": 10})
    assert '"n' not in gate.stderr.replace('"new group', "")
    stream.assert_exactly_once()


def test_a_shadows_violations_and_the_quarantines_expiry_are_served(kafka, contracts, tmp_path, start_validator):
    stream = Stream(kafka, quarantine={"retention.ms": 3_600_000})
    kafka.produce(stream.source, [event(-1)])
    stream.run()
    kafka.produce(stream.source, [event(1), event(5)])
    shadow = write_contracts(tmp_path / "draft", COUNTS.replace("minimum: 0", "minimum: 2"))
    topics = stream.source, stream.valid, stream.quarantine
    more = f"--group={stream.group}", f"--shadow={shadow}", "--metrics-port=0"
    gate = start_validator(*flags(kafka.bootstrap_servers, contracts, *topics), *more)
    gate.wait_until(lambda: "stream running" in gate.stderr, "the start")
    port = re.search(r'"port": (\d+)', gate.stderr)[1]

    def samples(name):
        with urlopen(f"http://127.0.0.1:{port}/metrics", timeout=30) as answer:
            return re.findall(rf"^{name}{{(.*)}} (.*)$", answer.read().decode(), re.MULTILINE)

    violations, expiry = "validator_shadow_violations_total", "validator_quarantine_expiry_timestamp_seconds"
    gate.wait_until(lambda: samples(violations) and samples(expiry), "both metrics")

    labels = f'code="range",contract="counts",field="n",rule="",severity="error",stream="{stream.source}"'
    assert samples(violations) == [(f'{labels},version="1.0.0"', "1.0")]
    (quarantined,) = kafka.read(stream.quarantine)
    assert float(samples(expiry)[0][1]) == (quarantined.timestamp + 3_600_000) / 1000


def test_one_streams_failure_does_not_stop_the_other(kafka, contracts, tmp_path, start_validator):
    stream, missing = Stream(kafka), kafka.name("missing")
    streams = [
        {"source": missing, "mode": "observe"},
        {"source": stream.source, "valid": stream.valid, "quarantine": stream.quarantine, "group": stream.group},
    ]
    file = tmp_path / "gate.yaml"
    settings = {"bootstrap_servers": kafka.bootstrap_servers, "contracts": str(contracts), "streams": streams}
    file.write_text(json.dumps(settings))
    gate = start_validator("run", "--config", file)
    gate.wait_until(lambda: "stream failed" in gate.stderr, "the first stream to fail")
    stream.send(20)
    gate.wait_until(stream.caught_up, "the second stream to catch up")

    assert gate.stop() == 2

    assert gate.stderr.splitlines()[-1].startswith(f"error: source topic '{missing}' does not exist")
    stream.assert_exactly_once()


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@pytest.mark.slow
def test_unreachable_brokers_exit_3_with_the_cause(closed_port, contracts):
    run = run_validator(*flags(closed_port, contracts))
    assert run.returncode == 3
    assert f"cannot connect to {closed_port}" in run.stderr.splitlines()[-1]
    assert "Connection refused" in run.stderr.splitlines()[-1]


@pytest.mark.slow
def test_sigterm_is_handled_while_connecting(closed_port, contracts, start_validator):
    gate = start_validator(*flags(closed_port, contracts))
    gate.wait_until(lambda: "stream starting" in gate.stderr, "the start")
    assert gate.stop() == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "message"), [("--contract=count", "Did you mean 'counts'?"), ("--version=2", "no version 2.0.0 in force")]
)
def test_a_wrong_contract_or_pin_exits_2_before_connecting(closed_port, contracts, flag, message):
    run = run_validator(*flags(closed_port, contracts), flag)
    assert (run.returncode, len(run.stderr.splitlines())) == (2, 1)
    assert message in run.stderr
