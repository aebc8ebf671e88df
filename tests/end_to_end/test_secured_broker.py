"""`validator run` against a broker that requires SASL/SCRAM over TLS and enforces ACLs."""

from contextlib import closing

import pytest
from confluent_kafka.admin import AclPermissionType

from tests.support.acls import set_acl
from tests.support.cluster import local_cluster
from tests.support.orders import reference_orders
from tests.support.pipeline import Pipeline
from tests.support.processes import run_validator
from tests.support.topics import Kafka
from tests.support.traffic import Traffic

pytestmark = pytest.mark.kafka

USER = "gate"
INSTANCE = "one"
# All that the gate is granted: (whose name, kind of resource, operation).
PERMISSIONS = [
    ("source", "TOPIC", "READ"),
    ("valid", "TOPIC", "WRITE"),
    ("quarantine", "TOPIC", "WRITE"),
    *(("checkpoints", "TOPIC", operation) for operation in ("CREATE", "READ", "WRITE")),
    *((whose, "TOPIC", "DESCRIBE_CONFIGS") for whose in ("source", "valid", "quarantine", "checkpoints")),
    ("group", "GROUP", "READ"),
    ("transactional_id", "TRANSACTIONAL_ID", "WRITE"),
]


@pytest.fixture(scope="module")
def traffic():
    return Traffic(reference_orders(2_000, invalid_share=0.05), partitions=2)


@pytest.fixture(scope="module")
def cluster(traffic):
    with local_cluster(users=[USER]) as cluster:
        yield cluster


@pytest.fixture
def pipeline(cluster, traffic):
    with closing(Kafka(cluster.bootstrap_servers, cluster.client_settings())) as kafka:
        yield Pipeline(kafka, traffic)


def name_of(pipeline, whose):
    return f"{pipeline.group}.{INSTANCE}" if whose == "transactional_id" else getattr(pipeline, whose)


def set_acls(pipeline, permissions, verdict=AclPermissionType.ALLOW):
    for whose, kind, operation in permissions:
        set_acl(pipeline.kafka, USER, kind, name_of(pipeline, whose), operation, verdict)


def run_gate(pipeline, properties):
    run = run_validator(*pipeline.arguments("--exit-at-end", f"--instance={INSTANCE}", properties=properties))
    assert properties["sasl.password"] not in run.stdout + run.stderr
    assert "Traceback" not in run.stderr
    return run


def test_the_gate_runs_with_the_least_permissions(cluster, pipeline):
    set_acls(pipeline, PERMISSIONS)
    pipeline.send(2_000)

    run = run_gate(pipeline, cluster.client_settings(USER))

    assert run.returncode == 0, run.stderr
    pipeline.check_output()


@pytest.mark.parametrize("denied", PERMISSIONS, ids=lambda permission: f"{permission[2]} {permission[0]}")
def test_a_denied_permission_is_named_at_start(cluster, pipeline, denied):
    set_acls(pipeline, PERMISSIONS)
    set_acls(pipeline, [denied], AclPermissionType.DENY)
    whose, _, operation = denied

    # The source is empty: the gate must find this out before a record depends on it.
    run = run_gate(pipeline, cluster.client_settings(USER))

    assert run.returncode == 3, run.stderr
    last_words = run.stderr.splitlines()[-1]
    assert operation.title().replace("_", "") in last_words
    assert name_of(pipeline, whose) in last_words


def test_a_permission_withdrawn_before_the_first_transaction_is_named(cluster, pipeline, start_validator):
    set_acls(pipeline, PERMISSIONS)
    gate = start_validator(*pipeline.arguments(f"--instance={INSTANCE}", properties=cluster.client_settings(USER)))
    gate.wait_until(lambda: "stream running" in gate.stderr, "the gate to run")

    with gate.frozen():
        set_acls(
            pipeline,
            [it for it in PERMISSIONS if it[0] in ("valid", "quarantine") and it[2] == "WRITE"],
            AclPermissionType.DENY,
        )
        pipeline.send(10_000)

    assert gate.wait() == 3
    assert "Write on topic" in gate.stderr.splitlines()[-1]


def test_a_wrong_password_is_named_and_not_shown(cluster, pipeline):
    run = run_gate(pipeline, {**cluster.client_settings(USER), "sasl.password": "mistyped-password"})

    assert run.returncode == 3, run.stderr
    assert "authentication" in run.stderr.splitlines()[-1].lower()
