"""The Compose file, short of running it: that takes a container engine."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deploy.kubernetes import INSTALL
from tests.support.paths import ROOT
from tests.support.tools import need_program, run_tool

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def services():
    compose = need_program("docker-compose", INSTALL)
    return json.loads(run_tool(compose, "--file", ROOT / "deploy/compose.yaml", "config", "--format=json"))["services"]


def mounts(service):
    return {volume["target"]: Path(volume["source"]) for volume in service.get("volumes", ())}


def test_what_is_mounted_exists_and_no_port_leaves_the_machine(services):
    assert [path for it in services.values() for path in mounts(it).values() if not path.exists()] == []
    assert {port["host_ip"] for it in services.values() for port in it.get("ports", ())} == {"127.0.0.1"}


def test_prometheus_accepts_its_files(services, tmp_path):
    for target, source in mounts(services["prometheus"]).items():
        shutil.copy(source, tmp_path / Path(target).name)
    report = run_tool(need_program("promtool", "install Prometheus"), "check", "config", tmp_path / "prometheus.yml")
    assert "1 rule files found" in report


def test_the_shop_feeds_both_of_the_gates_outputs(services, kafka, start_validator):
    source, valid, quarantine = kafka.topic(), kafka.name(), kafka.name()
    variables = services["gate"]["environment"]
    assert services["shop"]["command"] == [variables["VALIDATOR_BOOTSTRAP_SERVERS"], variables["VALIDATOR_SOURCE"]]
    here = {
        "VALIDATOR_BOOTSTRAP_SERVERS": kafka.bootstrap_servers,
        "VALIDATOR_CONTRACTS": variables["VALIDATOR_CONTRACTS"].replace(*map(str, *mounts(services["gate"]).items())),
        "VALIDATOR_SOURCE": source,
        "VALIDATOR_VALID": valid,
        "VALIDATOR_QUARANTINE": quarantine,
        "VALIDATOR_METRICS_PORT": "0",
    }
    script = mounts(services["shop"])[services["shop"]["entrypoint"][1]]

    with subprocess.Popen([sys.executable, script, kafka.bootstrap_servers, source]) as shop:
        try:
            gate = start_validator(*services["gate"]["command"], env=variables | here)
            gate.wait_until(lambda: "stream running" in gate.stderr, "the gate to start")
            gate.wait_until(lambda: kafka.end_offsets(valid)[0] and kafka.end_offsets(quarantine)[0], "both outputs")
        finally:
            shop.kill()
