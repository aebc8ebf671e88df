"""Losing the cluster, or a topic, under a running gate."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.chaos.proxy import Proxy
from tests.support.cluster import local_cluster
from tests.support.gates import Stream
from tests.support.ports import LOOPBACK
from tests.support.topics import Kafka
from validator.errors import InfrastructureError
from validator.gate.observer import State
from validator.kafka import session, source, topic_watch


@pytest.mark.kafka
def test_the_gate_outlasts_a_broker_that_dies_during_a_commit():
    with local_cluster() as cluster, closing(Kafka(cluster.bootstrap_servers)) as kafka:
        stream, killed = Stream(kafka, 2), threading.Event()
        stream.send(300)
        # The cluster has no coordinator yet, and asking it for offsets in the wrong way crashes the client library.
        starters = [stream.gate(group=f"new-{n}", start="earliest") for n in range(8)]
        with ThreadPoolExecutor(len(starters)) as pool:
            list(pool.map(lambda gate: gate.prepare(), starters))

        def kill_the_broker(commit, timeout):
            cluster.nodes[0].kill()
            killed.set()
            commit(timeout)

        hooks = {"commit_transaction": [lambda commit, timeout: commit(timeout), kill_the_broker]}
        gate, idle = stream.gate(batch_records=100, transaction_timeout="5s", hooks=hooks), Stream(kafka).gate()
        try:
            idle.start().until(lambda: idle.notes.state is State.RUNNING, "a gate with nothing to do")
            gate.start()
            idle.until(lambda: idle.notes.state is State.RECOVERING, "the idle gate to notice")
            gate.until(lambda: killed.is_set() and gate.notes.state is State.RECOVERING, "the gate to notice")
            cluster.start()
            gate.until(lambda: gate.notes.state is State.RUNNING, "the gate to come back")
            gate.until(stream.caught_up, "the end")
        finally:
            gate.stop()
            idle.stop()
        stream.assert_exactly_once()


@pytest.mark.kafka
def test_the_gate_rejoins_after_a_lost_heartbeat():
    quick = {"group.consumer.heartbeat.interval.ms": "300", "group.consumer.min.heartbeat.interval.ms": "300"}
    with (
        closing(Proxy()) as proxy,
        local_cluster(settings=quick, advertise=proxy.front) as cluster,
        closing(Kafka(cluster.bootstrap_servers)) as kafka,
    ):
        stream = Stream(kafka, 2)
        gate = stream.gate(process={"consumer": {"group.protocol": "consumer"}}).start()
        try:
            gate.until(lambda: len(gate.notes.lag) == 2, "the gate to own both partitions")
            proxy.losing_answers = True
            gate.until(lambda: gate.clients.heartbeat_lost_at, "a lost heartbeat")
            proxy.cut()
            gate.until(lambda: gate.notes.reasons(State.RECOVERING), "the gate to rejoin")
            stream.send(20)
            gate.until(stream.caught_up, "both partitions to be read")
        finally:
            gate.stop()
        assert "a heartbeat to the group went unanswered" in gate.notes.reasons(State.RECOVERING)[0]
        stream.assert_exactly_once()


def test_a_connection_may_take_longer_than_one_request(make_stream, kafka, monkeypatch):
    monkeypatch.setattr(session, "_REQUEST_SECONDS", 0.1)
    stream = make_stream()
    stream.send(5)
    host, _, port = kafka.bootstrap_servers.split(",")[0].rpartition(":")

    with closing(Proxy(connect_seconds=0.3)) as proxy:
        gate = stream.gate(process={"bootstrap_servers": f"{LOOPBACK}:{proxy.front(int(port), host)}"}).start()
        gate.until(lambda: gate.notes.states, "the first session")
        assert gate.notes.state is State.RUNNING
        gate.until(stream.caught_up, "the end")
        gate.stop()

    stream.assert_exactly_once()


def test_the_producer_is_replaced_once_to_put_a_busy_stream_first(make_stream, monkeypatch):
    # The first producer learns of the quarantine topic before the valid one, which counts as late here.
    for name, value in {"_BUSY_RECORDS": 1, "_FEW_TOPICS": 1, "_FAVOUR_EVERY_SECONDS": 0}.items():
        monkeypatch.setattr(session, name, value)
    stream = make_stream()
    stream.send(40)

    gate = stream.run(batch_records=10)

    assert (gate.clients.producers_made, gate.notes.aborts) == (2, 0)
    stream.assert_exactly_once()


@pytest.mark.parametrize("role", ["source", "valid"])
def test_a_deleted_topic_stops_the_stream(make_stream, kafka, monkeypatch, role):
    monkeypatch.setattr(session, "_METADATA_SECONDS", 0.5)
    monkeypatch.setattr(topic_watch, "_MISSING_SECONDS", 0.5)
    monkeypatch.setattr(source, "_SILENCE_SECONDS", 0.5)
    stream = make_stream()
    stream.send(5)
    topic = getattr(stream, role)
    gate = stream.gate(transaction_timeout="2s").start()
    gate.until(stream.caught_up, "the first records")

    kafka.admin.delete_topics([topic])[topic].result(30)
    if role == "valid":
        stream.send(5)

    with pytest.raises(InfrastructureError, match=f"topic '{topic}' no longer exists"):
        gate.join()
