"""The short form of `make chaos`, and gates that are broken on purpose, on one secured three-broker cluster."""

import pytest

from tests.chaos import defects
from tests.chaos.brokers import three_brokers
from tests.chaos.faults import gates
from tests.chaos.launcher import Step
from tests.chaos.mode import Mode
from tests.chaos.rig import Rig
from tests.chaos.schedule import CATALOGUE, protocol_change

pytestmark = [pytest.mark.kafka, pytest.mark.timeout(900)]

FAULTS = [
    CATALOGUE["SIGKILL: ready to commit"],
    CATALOGUE["connections cut: ready to commit"],
    CATALOGUE["contract reload: records first"],
    CATALOGUE["replay: two at once"],
    protocol_change("consumer/uniform"),
    CATALOGUE["SIGSTOP: all records written"],
    CATALOGUE["partition added: source first"],
    CATALOGUE["ACL denied: Write on the quarantine"],
    CATALOGUE["broker killed: group coordinator"],
]


@pytest.fixture(scope="module")
def brokers():
    with three_brokers() as brokers:
        yield brokers


def test_no_record_comes_to_harm(brokers, tmp_path):
    with Rig(brokers, tmp_path).running() as rig:
        for fault in FAULTS:
            print(f"{fault.name}: {fault.inflict(rig)}")
        findings = rig.finish()

    assert findings.harmed == {}
    assert findings.counts["valid"] > findings.counts["quarantined"] > findings.counts["replayed"] > 0


@pytest.mark.long
def test_no_record_of_a_pattern_comes_to_harm_while_topics_are_added(brokers, tmp_path):
    with Rig(brokers, tmp_path, gates=2, mode=Mode(topics=20)).running() as rig:
        for name in ("SIGKILL: ready to commit", "SIGSTOP: all records written"):
            print(f"{name}: {CATALOGUE[name].inflict(rig)}")
        findings = rig.finish(replay=False)

    assert findings.harmed == {}
    assert len(rig.load.side_topics) == 21
    assert findings.counts["source"] == rig.load.sent + sum(rig.load.side_topics.values())


@pytest.mark.long
def test_each_key_stays_in_order_through_a_kill_a_rebalance_and_concurrent_commands(brokers, tmp_path):
    with Rig(brokers, tmp_path, gates=2, mode=Mode(ordered=True), rate=100).running() as rig:
        for fault in (CATALOGUE["SIGKILL: ready to commit"], CATALOGUE["discard: killed before it releases"]):
            print(f"{fault.name}: {fault.inflict(rig)}")
        findings = rig.finish()

    assert findings.harmed == {}
    assert min(findings.counts[kind] for kind in ("forwarded", "released", "replayed", "discarded")) > 0


def test_a_gate_that_forgets_its_held_keys_is_found(brokers, tmp_path):
    with Rig(brokers, tmp_path, gates=1, defect="forgetful", mode=Mode(ordered=True), rate=100).running() as rig:
        rig.stop(*rig.gates)
        rig.recover()
        findings = rig.finish(replay=False)

    assert findings.harmed.keys() == {"reordered"}


def test_each_harm_of_a_careless_gate_is_found(brokers, tmp_path):
    with Rig(brokers, tmp_path, gates=1, defect="careless").running() as rig:
        rig.until(lambda: rig.load.sent > 200, "the records that it harms")
        findings = rig.finish(replay=False)

    assert {harm: set(numbers) for harm, numbers in findings.harmed.items()} == {
        "lost": {defects.DROPPED},
        "duplicated": {defects.DOUBLED},
        "reordered": {defects.DELAYED},
        "changed": {defects.NEW_VALUE, defects.NEW_KEY, defects.NEW_TIME, defects.NEW_HEADERS},
        "misrouted": {defects.WRONG_TOPIC, defects.WRONG_PARTITION},
    }


@pytest.mark.parametrize(
    ("defect", "strike", "step", "harm"),
    [
        ("offsets-first", gates.kill, Step.READY, "lost"),
        ("unfenced", gates.zombie, Step.READ, "duplicated"),
    ],
)
def test_a_fault_exposes_a_gate_that_misuses_transactions(brokers, tmp_path, defect, strike, step, harm):
    with Rig(brokers, tmp_path, gates=2, defect=defect).running() as rig:
        strike(rig, step)
        rig.recover()
        findings = rig.finish(replay=False)

    assert harm in findings.harmed


@pytest.mark.long
@pytest.mark.parametrize("request_name", ["EndTxn", "offset commit"])
@pytest.mark.parametrize(("defect", "harms"), [("none", set()), ("deaf", {"duplicated"})])
def test_a_late_request_harms_only_a_gate_that_keeps_its_producer(brokers, tmp_path, request_name, defect, harms):
    with Rig(brokers, tmp_path, gates=1, defect=defect).running() as rig:
        for _ in range(2):
            print(CATALOGUE[f"late request: {request_name}"].inflict(rig))
        findings = rig.finish(replay=False)

    assert findings.harmed.keys() == harms
