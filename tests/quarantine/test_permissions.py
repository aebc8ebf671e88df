"""The manual's table of permissions, on a broker that enforces ACLs."""

import time
from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.acls import set_acl
from tests.support.cluster import local_cluster
from tests.support.quarantines import FIX, Incident, payment
from tests.support.topics import Kafka, Record
from validator.errors import InfrastructureError
from validator.gate.key_order import held_verdict
from validator.gate.quarantine_headers import Evidence, Origin, write_evidence

pytestmark = pytest.mark.kafka

USER = "oncall"
READING = [(topic, need) for topic in ("quarantine", "ledger") for need in ("Read", "DescribeConfigs")]
READING += [("checkpoints", "Read")]
CLOSING = [*READING, ("ledger", "Create"), ("ledger", "Write"), ("id", "Write")]
CLOSING += [("checkpoints", need) for need in ("Create", "Write", "DescribeConfigs")]
REPLAYING = [*CLOSING, ("valid", "Write"), ("valid", "DescribeConfigs")]
UPDATING = [*REPLAYING, ("valid", "Read"), ("source", "Read")]
PURGING = [*READING, ("quarantine", "Delete")]
REPLAY, UPDATES = ("replay", *FIX, "--semantics", "events"), ("replay", *FIX)


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(users=[USER]) as cluster:
        yield cluster


@pytest.fixture
def incident(cluster, tmp_path):
    with closing(Kafka(cluster.bootstrap_servers, cluster.client_settings())) as kafka:
        incident = Incident(kafka, tmp_path)
        incident.id = f"validator.{incident.ledger}"
        incident.checkpoints = f"{incident.valid}.checkpoints"
        incident.plant(3, time=int(time.time() * 1000))
        kafka.produce(incident.valid, [b"{}"])
        incident.flags += [f"-X{name}={value}" for name, value in cluster.client_settings(USER).items()]
        yield incident


def grant(incident, permissions):
    for whose, need in permissions:
        kind, operation = "TRANSACTIONAL_ID" if whose == "id" else "TOPIC", need.upper().replace("CONF", "_CONF")
        set_acl(incident.kafka, USER, kind, getattr(incident, whose), operation)


def test_each_command_runs_with_what_the_manual_lists(incident):
    grant(incident, READING)
    assert incident.counts()["open"] == len(incident.lines()) == 3
    grant(incident, CLOSING)
    assert incident.report("discard", "--key", "0", "--reason", "test")["discarded"] == 1
    grant(incident, REPLAYING)
    assert incident.report(*REPLAY, "--key", "1")["replayed"] == 1
    grant(incident, UPDATING)
    assert incident.report(*UPDATES)["replayed"] == 1
    grant(incident, PURGING)
    assert incident.command("purge").exit_code == 0
    assert (incident.replayed_ids(), incident.kafka.read(incident.quarantine)) == ([1, 2], [])


def test_a_user_who_may_only_read_is_told_that_an_unmasking_is_not_recorded(incident):
    grant(incident, READING)
    result = incident.command("show", "--unmask")
    assert (result.exit_code, "not in the history" in result.stderr, '"1.5"' in result.stdout) == (0, True, True)
    assert incident.report("history")["entries"] == []

    grant(incident, CLOSING)
    incident.command("show", "--unmask")
    assert [(it["action"], it["principal"]) for it in incident.report("history")["entries"]] == [
        ("unmasked", f"User:{USER}")
    ]


def test_a_gate_releases_held_records_with_the_permissions_of_a_replay(incident, start_validator):
    kafka, group = incident.kafka, incident.kafka.name("group")
    kafka.configure(incident.quarantine, {"retention.ms": -1})
    evidence = Evidence(origin := Origin(incident.source, 0, 9, 1), "payments", "1.0.0", "", (), 1)
    held = write_evidence((), replace(evidence, violations=held_verdict(origin).violations))
    kafka.produce(incident.quarantine, [Record(payment(9), b"9", held)])
    grant(incident, [*UPDATING, ("source", "DescribeConfigs"), ("quarantine", "Write")])
    set_acl(kafka, USER, "GROUP", group, "READ")
    set_acl(kafka, USER, "TRANSACTIONAL_ID", f"{group}.one", "WRITE")

    own = ("--group", group, "--instance", "one", "--start", "earliest", "--metrics-port", "0")
    gate = start_validator("run", *incident.flags, *own, "--ordering", "key", "--semantics", "events")

    gate.wait_until(lambda: incident.replayed_ids() == [9], "the release")


def test_without_the_checkpoints_a_summary_goes_on_and_a_replay_does_not(incident):
    incident.kafka.create(incident.checkpoints)
    incident.kafka.produce(incident.checkpoints, [b"{}"])
    grant(incident, [it for it in REPLAYING if it != ("checkpoints", "Read")])

    report = incident.report("summary")

    assert (report["open"], report["expired"], report["superseded"]) == (3, None, None)
    with pytest.raises(InfrastructureError, match=f"Read on topic '{incident.checkpoints}'"):
        incident.command(*REPLAY)


@pytest.mark.parametrize(
    ("command", "granted", "named"),
    [
        (("summary",), [], ("quarantine", "Read")),
        (("summary",), READING[:2], ("ledger", "Read")),
        *(
            (UPDATES, [it for it in UPDATING if it != lacking], lacking)
            for lacking in UPDATING
            if lacking not in READING and lacking[1] != "DescribeConfigs"
        ),
    ],
)
def test_a_missing_permission_is_named_and_nothing_is_sent(incident, command, granted, named):
    grant(incident, granted)
    whose, need = named

    with pytest.raises(InfrastructureError, match=f"{need} on [a-z ]+ '{getattr(incident, whose)}'"):
        incident.command(*command)

    assert incident.replayed() == []
