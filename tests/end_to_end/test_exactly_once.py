"""The delivery guarantee, seen from outside: `validator run` is killed, and a plain reader checks the topics."""

import pytest

from tests.support.orders import reference_orders
from tests.support.pipeline import Pipeline
from tests.support.processes import run_validator
from tests.support.traffic import Traffic

pytestmark = pytest.mark.kafka

EVENTS = 200_000
PARTITIONS = 4
# Whether each kill in turn falls inside a transaction or between two.
KILLS = [True, True, False, True, False, True]
# A killed member holds its partitions until its session ends.
SHORT_SESSION = {"session.timeout.ms": "3000", "heartbeat.interval.ms": "500"}


@pytest.fixture(scope="module")
def traffic():
    return Traffic(reference_orders(EVENTS, invalid_share=0.01), PARTITIONS)


@pytest.fixture
def pipeline(traffic, kafka):
    return Pipeline(kafka, traffic)


def test_every_event_arrives_once_though_the_gate_is_killed(pipeline, kafka, start_validator):
    pipeline.send(EVENTS)
    arguments = pipeline.arguments("--exit-at-end", "--batch-records=4000", properties=SHORT_SESSION)

    progress = [0]
    for in_transaction in KILLS:
        pipeline.kill_when(start_validator(*arguments), past=progress[-1], in_transaction=in_transaction)
        progress.append(pipeline.progress())
    finish = run_validator(*arguments)

    assert finish.returncode == 0, finish.stderr
    assert progress == sorted(set(progress)), "each gate must commit something before it is killed"
    assert progress[-1] < EVENTS, "the last kill came too late"
    good = sum(pipeline.traffic.fault(number) is None for number in range(EVENTS))
    assert 0.985 * EVENTS < good < 0.995 * EVENTS
    assert sum(1 for _ in kafka.scan(pipeline.valid, "read_uncommitted")) > good, "no kill cut a transaction short"
    pipeline.check_output()


def test_a_repeated_run_adds_nothing(pipeline, kafka):
    def run_to_the_end():
        run = run_validator(*pipeline.arguments("--exit-at-end"))
        assert run.returncode == 0, run.stderr
        return [kafka.read(topic, "read_uncommitted") for topic in (pipeline.valid, pipeline.quarantine)]

    pipeline.send(5_000)
    assert run_to_the_end() == run_to_the_end()
    pipeline.check_output()


def test_a_survivor_takes_over_from_a_killed_member(pipeline, kafka, start_validator):
    def start(instance):
        flags = (f"--instance={instance}", "--transaction-timeout=8s", "--batch-records=2000")
        return start_validator(*pipeline.arguments(*flags, properties={"client.id": instance}))

    def victims_half():
        members = kafka.admin.describe_consumer_groups([pipeline.group])[pipeline.group].result().members
        shares = {member.client_id: [p.partition for p in member.assignment.topic_partitions] for member in members}
        return [len(share) for share in shares.values()] == [2, 2] and shares["victim"]

    victim, survivor = start("victim"), start("survivor")
    partitions = victim.wait_until(victims_half, "both gates to share the partitions", interval=0.2)
    with victim.frozen():
        pipeline.send(40_000)
    pipeline.kill_when(victim, past=0, in_transaction=True, partitions=partitions)
    ends = kafka.end_offsets(pipeline.source)
    assert pipeline.progress(partitions) < sum(ends[partition] for partition in partitions), "the kill came too late"

    pipeline.send(10_000)
    survivor.wait_until(lambda: pipeline.progress() == pipeline.sent, "the survivor to finish", timeout=120)

    assert survivor.stop() == 0
    pipeline.check_output()
