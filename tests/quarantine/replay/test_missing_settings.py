"""A replay sends nothing that the gate rightly refused, whichever of the gate's settings it is given."""

import pytest

from tests.support.quarantines import FIX, PAYMENTS, payment
from tests.support.topics import Record

LOOSE = PAYMENTS.replace(", constraints: {minimum: 0}", "")
KEYS = "name: keys\nversion: 1\nfields: [{name: id, type: integer, required: true}]\n"
REFUNDS = "name: refunds\nversion: 1\nfields: [{name: amount, type: decimal, constraints: {maximum: 0}}]\n"
TYPES = ("--types", "paid=payments,refunded=refunds", "--type-header", "type")

# The gate's flags, a record that only they refuse, and the flags that send it deliberately.
CASES = {
    "tombstones": (("--tombstones", "quarantine"), Record(None, b"k"), ("--tombstones", "pass")),
    "max_record_bytes": (("--max-record-bytes", "10"), payment(0), ("--max-record-bytes", "1KB")),
    "key_contract": (("--key-contract", "keys"), Record(payment(0), b"{}"), None),
    "types": (TYPES, Record(payment(0), headers=[("type", b"refunded")]), ("--as-version", "1")),
    "an unknown type": (TYPES, Record(payment(0), headers=[("type", b"lost")]), None),
    "version": (("--version", "1"), payment(0, -1), ("--version", "2")),
    "version_header": (("--version-header", "v"), Record(payment(0, -1), headers=[("v", b"1")]), ("--as-version", "2")),
    "version_field": (("--version-field", "id"), payment(1, -1), ("--as-version", "2")),
}


@pytest.mark.parametrize(("flags", "record", "deliberate"), CASES.values(), ids=CASES)
def test_a_record_stays_open_without_the_setting_that_refused_it(incident, flags, record, deliberate):
    incident.write_contract(2, LOOSE)
    (incident.folder / "keys.yaml").write_text(KEYS)
    (incident.folder / "refunds.yaml").write_text(REFUNDS)
    incident.flags += ["--contract", "payments"]
    incident.send([record], *flags)

    report = incident.report("replay")

    assert (report["replayed"], report["failing"]) == (0, 1)
    assert set(flags[::2]) == set(report["settings_from_gate"])
    # Without the checkpoint topic, as after an older gate, the stored violations must be enough.
    incident.delete(f"{incident.valid}.checkpoints")
    report = incident.report("replay")
    assert (report["replayed"], report["failing"]) == (0, 1)
    assert "--" in report["reasons"][0]["reason"]
    if deliberate:
        assert incident.report("replay", *deliberate)["replayed"] == 1


def test_the_gates_own_version_flag_overrides_no_record(incident):
    incident.write_contract(1, LOOSE)
    incident.write_contract(2, PAYMENTS)
    incident.send([Record(payment(0, -1), headers=[("contract-version", b"2")])], "--version", "1")

    assert incident.report("replay", "--version", "1")["failing"] == 1
    assert incident.report("replay", "--as-version", "1")["replayed"] == 1
    assert incident.replayed()[0].header("contract-version") == b"1.0.0"


def test_contracts_that_lag_behind_the_gates_pass_nothing(incident):
    incident.write_contract(1, LOOSE)
    incident.write_contract(2, PAYMENTS)
    incident.send([payment(0, -1)])
    (incident.folder / "2.yaml").unlink()

    assert "give the gate's --contracts, or --as-version 1.0.0" in incident.command("replay").stdout
    assert incident.replayed() == []


def test_a_repaired_record_that_the_gates_version_accepts_is_sent(incident):
    incident.plant(1)
    incident.write_contract(2, LOOSE)

    assert incident.report("replay", *FIX)["replayed"] == 1


def test_a_looser_version_passes_what_the_gate_would_now_pass(incident):
    incident.send([payment(0, -1)])
    incident.write_contract(2, LOOSE)

    assert incident.report("replay")["replayed"] == 1


def test_a_flag_overrides_the_gates_setting(incident):
    incident.send([Record(None, b"k")], "--tombstones", "quarantine")

    assert incident.report("replay", "--tombstones", "pass")["replayed"] == 1


def test_a_replay_takes_the_gates_semantics_and_partitioning(new_incident):
    incident = new_incident(3)
    records = [Record(payment(0, amount), b"%d" % key, partition=0) for key in range(6) for amount in ("1", 1)]
    incident.send(records, "--semantics", "events", "--partitioning", "key")

    assert incident.report("replay", *FIX)["replayed"] == 6
    assert len({(record.key, record.partition) for record in incident.kafka.read(incident.valid)}) == 6
