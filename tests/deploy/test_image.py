"""The image against real Kafka: by itself, and as the pods that the chart's two forms and its audit make."""

import json
import os
import re
import signal
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from tests.deploy.charts import install, least_with, sidecar_example
from tests.deploy.images import Container, built_image
from tests.deploy.pods import Pod
from tests.support.paths import ROOT
from tests.support.ports import LOOPBACK, free_port
from tests.support.processes import run_validator
from tests.support.topics import Record

# The first test also waits for the base and the build.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

CONTRACT = "name: counts\nversion: 1\nfields: [{name: n, type: integer, required: true, constraints: {minimum: 0}}]\n"
LAXER = CONTRACT.replace("version: 1", "version: 2").replace("minimum: 0", "minimum: -9")
GOOD, BAD = b'{"n": 1}', b'{"n": -1}'


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    with built_image(tmp_path_factory.mktemp("image")) as image:
        yield image


@pytest.fixture
def running():
    """Takes a container, and ends it and its children after the test."""
    containers = []
    yield lambda container: containers.append(container) or container
    for container in containers:
        with suppress(OSError):
            os.killpg(container.process.pid, signal.SIGKILL)
        container.wait()
        print(container.stderr[-5000:])


@pytest.fixture
def stream(kafka):
    topics = {role: kafka.topic(role) for role in ("source", "valid", "quarantine")}
    kafka.produce(topics["source"], [GOOD, BAD])
    return topics


@pytest.fixture
def values(kafka, stream):
    return least_with(
        settings={"bootstrap_servers": kafka.bootstrap_servers, "streams": [stream]},
        contracts={"files": {"counts-1.yaml": CONTRACT}},
        metrics={"port": free_port()},
    )


@pytest.fixture
def passes(kafka, stream):
    def wait(container, valid, quarantined):
        def found():
            return [[record.value for record in kafka.read(stream[role])] for role in ("valid", "quarantine")]

        container.wait_until(lambda: sum(map(len, found())) >= len(valid + quarantined), "the records", interval=0.3)
        assert found() == [valid, quarantined]

    return wait


def status(pid):
    return dict(re.findall(r"(\w+):\s+(.*)", Path(f"/proc/{pid}/status").read_text()))


def get(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), opener.open(f"http://{LOOPBACK}:{port}{path}", timeout=10) as answer:
        return answer.read().decode()


def test_the_gate_runs_as_the_images_user_with_nowhere_to_write(image, kafka, stream, passes, running, tmp_path):
    (contracts := tmp_path / "contracts").mkdir()
    (contracts / "counts.yaml").write_text(CONTRACT)
    flags = [f"--{key}={topic}" for key, topic in stream.items()]
    command = [*image.config["Entrypoint"], "run", f"--bootstrap-servers={kafka.bootstrap_servers}", *flags]
    mounts = {"read_only": {"/contracts": contracts}, "writable": {}}

    gate = running(
        Container(tmp_path, image, [*command, "--contracts=/contracts"], {}, **mounts, user=image.config["User"])
    )

    passes(gate, [GOOD], [BAD])
    assert set(status(gate.process.pid)["Uid"].split()) == {"10001"}
    with pytest.raises(OSError, match="Read-only file system"):
        Path(f"/proc/{gate.process.pid}/root/tmp/file").touch()
    assert gate.stop() == 0
    assert "not compiled" not in gate.stderr


@pytest.mark.parametrize("arguments", ["demo", "lint /contracts/count.proto"])
def test_a_writable_tmp_is_all_that_other_commands_need(arguments, image, running, tmp_path):
    for name in ("contracts", "tmp"):
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(0o777)
    (tmp_path / "contracts" / "count.proto").write_text('syntax = "proto3"; message Count { int64 n = 1; }')
    mounts = {"read_only": {"/contracts": tmp_path / "contracts"}, "writable": {"/tmp": tmp_path / "tmp"}}
    command = [*image.config["Entrypoint"], *arguments.split()]

    assert running(Container(tmp_path, image, command, {}, **mounts, user=image.config["User"])).wait() == 0


def test_the_image_holds_the_locked_versions_and_nothing_of_the_build(image):
    def plain(name):
        return re.sub(r"[-_.]+", "-", name).lower()

    folders = image.root.glob("opt/validator/lib/python*/site-packages/*.dist-info")
    installed = {plain(name): version for name, version in (it.stem.split("-") for it in folders)}
    pins = re.findall(r"^(\S+)==(\S+)", (ROOT / "requirements.lock").read_text(), re.MULTILINE)

    # A new environment of Python 3.11 comes with setuptools.
    assert {name for name, _ in installed.items() - set(pins)} <= {"kafka-contract-validator", "setuptools"}
    assert {"duckdb", "fastapi", "aws-msk-iam-sasl-signer-python"} <= installed.keys()
    assert [path for path in ("source", "etc/pip.conf") if (image.root / path).exists()] == []
    ours = {name: text for name, text in image.environment.items() if name.startswith("VALIDATOR_")}
    assert ours == {"VALIDATOR_DEFAULT_METRICS_HOST": "0.0.0.0"}


def test_the_workloads_pod_works_and_takes_up_a_new_contract(
    image, cluster, namespace, values, kafka, stream, passes, running, tmp_path
):
    cluster.create(namespace, "secrets", "kafka", stringData={"brokers": kafka.bootstrap_servers})
    values["settings"]["bootstrap_servers"] = "${BROKERS}"
    values["secretEnv"] = {"BROKERS": {"secret": "kafka", "key": "brokers"}}
    install(cluster, namespace, values)
    pod = Pod(cluster, cluster.pods(namespace, 2)[0], tmp_path)

    gate = running(pod.start(image))

    passes(gate, [GOOD], [BAD])
    assert f'"instance": "{namespace}.gate-validator-0"' in gate.stderr
    ports = {port["name"]: port["containerPort"] for port in pod.container["ports"]}
    for probe in (pod.container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")):
        assert get(ports[probe["port"]], probe["path"]) == f"{stream['source']}: running\n"

    values["contracts"]["files"]["counts-2.yaml"] = LAXER
    install(cluster, namespace, values)
    pod.update_volumes()
    kafka.produce(stream["source"], [Record(BAD, headers=[("contract-version", b"2")])])

    passes(gate, [GOOD, BAD], [BAD])
    assert gate.stop() == 0


def test_the_sidecar_outlives_its_gates_troubles(
    image, cluster, namespace, values, kafka, stream, passes, running, tmp_path
):
    values["contracts"] = {"configMap": "late"}
    install(cluster, namespace, {"validator": values}, sidecar_example(tmp_path))
    pod = Pod(cluster, cluster.pods(namespace, 2)[0], tmp_path)

    sidecar = running(pod.start(image))

    sidecar.wait_until(lambda: "it exited with status 2" in sidecar.stderr, "the gate to miss its contracts")
    cluster.create(namespace, "configmaps", "late", data={"counts.yaml": CONTRACT})
    pod.update_volumes()
    passes(sidecar, [GOOD], [BAD])

    (gate,) = sidecar.children()
    os.kill(gate, signal.SIGKILL)
    kafka.produce(stream["source"], [GOOD])
    passes(sidecar, [GOOD, GOOD], [BAD])

    metrics = get(pod.container["ports"][0]["containerPort"], "/metrics")
    assert "validator_records_total" in metrics
    assert re.search(r"^validator_sidecar_failures_total\S+ [1-9]", metrics, re.MULTILINE)
    assert sidecar.stop() == 0
    assert json.loads(sidecar.stderr.splitlines()[-1])["event"] == "stream stopped"


def test_a_pod_and_its_audit_read_a_registry_in_kafka(
    image, cluster, namespace, values, kafka, passes, running, tmp_path_factory
):
    contract, registry = tmp_path_factory.mktemp("contracts") / "counts.yaml", kafka.name("registry")
    contract.write_text(CONTRACT + "quality: [{name: enough, type: row_count, min: 2}]\n")
    brokers = f"--bootstrap-servers={kafka.bootstrap_servers}"
    assert run_validator("register", contract, f"--registry=kafka:{registry}", brokers).returncode == 0
    audits = {"enabled": True, "contracts": {"counts": {"schedule": "@daily"}}}
    install(cluster, namespace, {**values, "contracts": {"topic": registry}, "audit": audits, "replicas": 1})
    (cron_job,) = cluster.items(namespace, "cronjobs", "batch/v1")
    cluster.create(namespace, "jobs", "audit", "batch/v1", spec=cron_job["spec"]["jobTemplate"]["spec"])
    audit_pod, gate_pod = (Pod(cluster, pod, tmp_path_factory.mktemp("pod")) for pod in cluster.pods(namespace, 2))

    passes(running(gate_pod.start(image)), [GOOD], [BAD])
    audit = running(audit_pod.start(image))

    # The source holds two records, and the valid topic one.
    assert audit.wait() == 1, audit.stderr
    assert re.search(r"failed.*enough|enough.*failed", audit.stdout, re.IGNORECASE), audit.stdout
