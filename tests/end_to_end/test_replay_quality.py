"""A replay is held to the checks that block in the gate."""

import json
from unittest.mock import patch

import pytest
from confluent_kafka import Producer

from tests.support.gates import Stream
from tests.support.quarantines import FIX, PAYMENTS, Incident, payment
from tests.support.topics import Record
from validator.loaders.folder import load_histories
from validator.quality.dedup_store import DedupStore
from validator.quarantine.replay.uniqueness import UniquenessGuard

pytestmark = pytest.mark.kafka

UNIQUE = f"{PAYMENTS}quality:\n  - {{type: uniqueness, column: id}}\n"
FOR_EVER = {"retention.ms": -1}
LONG_AGO = 1_700_000_000_000


def delivered(incident):
    return [json.loads(record.value)["id"] for record in incident.kafka.read(incident.valid)]


def test_a_replay_sends_no_repeat_unless_it_is_allowed_to(kafka, tmp_path):
    incident = Incident(kafka, tmp_path, contract=UNIQUE)
    incident.send([payment(1, "1"), payment(1), payment(2), payment(2), payment(3, "1"), payment(3, "1")])

    preview = incident.report("replay", *FIX, "--dry-run", "--batch-records=1")
    report = incident.report("replay", *FIX)

    assert delivered(incident) == [1, 2, 3]
    assert (preview["replayed"], report["replayed"]) == (1, 1)
    assert [(reason["outcome"], reason["count"]) for reason in report["reasons"]] == [("duplicate", 3)]
    incident.command("replay", *FIX, "--allow-duplicates")
    assert delivered(incident) == [1, 2, 3, 1, 2, 3]


@pytest.mark.parametrize("timestamp", [0, LONG_AGO], ids=["live", "backlog"])
def test_a_running_gate_stops_the_repeat_of_a_replayed_record(kafka, tmp_path, timestamp):
    incident = Incident(kafka, tmp_path, contract=UNIQUE, source=FOR_EVER, valid=FOR_EVER)
    stream = Stream(kafka, source=False, valid=False, quarantine=False)
    stream.source, stream.valid, stream.quarantine = incident.source, incident.valid, incident.quarantine
    gate = stream.gate(history=load_histories(tmp_path)["payments"]).start()

    def send(*values):
        kafka.produce(stream.source, [Record(value, timestamp=timestamp) for value in values])
        gate.until(stream.caught_up, "the gate to catch up")

    try:
        send(payment(1), payment(2, "1"))
        incident.command("replay", *FIX)
        send(payment(2), payment(3))
    finally:
        gate.stop()

    assert delivered(incident) == [1, 2, 3]
    assert stream.evidence()[-1].violations[0].code == "duplicate"


@pytest.mark.parametrize("ending", ["commit", "abort"])
def test_a_replay_waits_for_a_gate_that_is_writing_the_same_key(kafka, tmp_path, monkeypatch, ending):
    incident = Incident(kafka, tmp_path, contract=UNIQUE)
    incident.send([payment(1, "1"), payment(2, "1")])
    gate = Producer({**kafka.settings, "transactional.id": kafka.name("gate")})
    gate.init_transactions(30)
    gate.begin_transaction()
    gate.produce(incident.valid, payment(2))
    gate.flush(30)
    confirm, answers = DedupStore.confirm, []

    def confirm_and_end_the_gates_transaction(repeats, sent):
        answers.append(confirm(repeats, sent))
        if len(answers) == 1:
            getattr(gate, f"{ending}_transaction")(30)
        return answers[-1]

    monkeypatch.setattr(DedupStore, "confirm", confirm_and_end_the_gates_transaction)
    incident.command("replay", *FIX)

    assert (answers[0], sorted(delivered(incident))) == (False, [1, 2])


def test_a_replay_that_races_the_gate_doubles_nothing(kafka, tmp_path):
    incident = Incident(kafka, tmp_path, contract=UNIQUE)
    incident.send([payment(n, "1") for n in range(40)])
    stream = Stream(kafka, source=False, valid=False, quarantine=False)
    stream.source, stream.valid, stream.quarantine = incident.source, incident.valid, incident.quarantine
    gate = stream.gate(history=load_histories(tmp_path)["payments"], group=f"validator.{stream.source}").start()
    stream.group, producer = f"validator.{stream.source}", Producer(kafka.settings)
    hold_reasons = UniquenessGuard.hold_reasons

    def send_the_same_to_the_gate(guard, attempts):
        for attempt in attempts:
            producer.produce(stream.source, attempt.value)
        producer.flush(30)
        return hold_reasons(guard, attempts)

    try:
        gate.until(lambda: gate.notes.lag, "the gate to join")
        with patch.object(UniquenessGuard, "hold_reasons", send_the_same_to_the_gate):
            incident.command("replay", *FIX, "--batch-records=5")
        gate.until(stream.caught_up, "the gate to catch up")
    finally:
        gate.stop()

    assert sorted(delivered(incident)) == list(range(40))


def test_an_orphan_is_replayed_only_once_its_row_exists(kafka, tmp_path):
    contract = f"{PAYMENTS}quality:\n  - {{type: referential_integrity, column: id, ref: orders.id}}\n"
    incident, table = Incident(kafka, tmp_path, contract=contract), tmp_path / "orders.csv"
    incident.flags.append(f"--references=orders={table}")
    table.write_text("id\n1\n")
    incident.send([payment(1), payment(2), payment(3)])

    table.write_text("id\n1\n3\n")
    incident.command("replay")

    assert delivered(incident) == [1, 3]
