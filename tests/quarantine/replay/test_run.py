import json
import sys
import time

import pytest
from typer.testing import CliRunner

from tests.support.contracts import ORDERS
from tests.support.framed import from_avro, record, to_avro
from tests.support.protobuf import official_class, proto3, proto_contract
from tests.support.quarantines import FIX, PAYMENTS, payment
from tests.support.schema_registry import frame
from tests.support.topics import Record
from validator.cli.main import app
from validator.errors import InfrastructureError, UsageError
from validator.gate.quarantine_headers import Part

THEN = 1_700_000_000_000


def test_a_replayed_record_keeps_all_that_was_not_repaired(new_incident, kafka):
    incident = new_incident(2)
    headers = [("trace", b"\xff"), ("contract-version", b"1"), ("trace", None)]
    value = b'{"id": 12345678901234567, "amount": "2.5", "fee": 0.10000000000000000001, "debug": 1}'
    incident.send([Record(value, b"k", headers, 1, THEN), Record(payment(1, -1), partition=0)])
    before = time.time() * 1000

    result = incident.command("replay", *FIX, "--drop", "debug", "--reason", "INC-7", "--by", "billing-oncall")

    (sent,) = kafka.read(incident.valid)
    assert sent.value == b'{"id":12345678901234567,"amount":2.5,"fee":0.10000000000000000001}'
    assert (sent.key, sent.partition, sent.timestamp >= before - 1) == (b"k", 1, True)
    assert list(sent.headers) == [
        ("trace", b"\xff"),
        ("contract-version", b"1.0.0"),
        ("trace", None),
        ("validator.replayed", f"{incident.source}:1:0".encode()),
        ("validator.source.timestamp", b"%d" % THEN),
    ]
    assert result.exit_code == 1
    assert "1 left open, still invalid\n    1  range amount: expected at least 0" in result.stdout
    assert result.stdout.endswith("backfill 2023-11-14T22:13:20Z to 2023-11-14T22:13:20Z.\n")
    assert len(kafka.read(incident.quarantine)) == 2
    entry, note = (json.loads(each.value) for each in kafka.read(incident.ledger))
    assert note["outcome"] == {"left_open": {"failing": 1}}
    assert entry["records"] == [[0, THEN]]
    assert [entry["closure"][key] for key in ("by", "reason", "repairs")] == [
        "billing-oncall",
        "INC-7",
        ["set amount", "drop debug"],
    ]


def test_the_current_contract_applies_and_only_as_version_overrides_a_named_version(incident):
    incident.send([payment(0, -1), Record(payment(1, -1), headers=[("contract-version", b"1")])])
    incident.write_contract(2, PAYMENTS.replace(", constraints: {minimum: 0}", ""))

    assert incident.report("replay", "--mode", "observe", "--version", "2")["failing"] == 1
    assert incident.replayed_ids() == [0]
    assert incident.command("replay", "--as-version", "2").exit_code == 0
    assert [each.header("contract-version") for each in incident.replayed()] == [b"2.0.0", b"2.0.0"]


def test_a_dry_run_previews_masked_and_writes_nothing(incident, kafka):
    incident.send([payment(0, "2", email="nobody"), payment(1, "-2", email="nobody")])
    repair = (*FIX, "--set", "email=raw.email + '@example.com'", "--dry-run")

    text = incident.command("replay", *repair).stdout

    assert '/amount: "2" -> 2\n           /email: *** -> ***\n  after    passes version 1.0.0' in text
    assert "after    range /amount" in text
    assert "Would replay 1 of 2" in text
    assert "nobody" not in text + incident.command("replay", *repair, "--format", "json").stdout
    assert incident.ledger not in kafka.admin.list_topics(timeout=10).topics
    assert '"nobody" -> "nobody@example.com"' in incident.command("replay", *repair, "--unmask").stdout
    assert kafka.read(incident.valid) == []
    assert [entry["action"] for entry in incident.report("history")["entries"]] == ["unmasked"]


def test_a_function_repairs_what_expressions_cannot(incident, tmp_path, monkeypatch):
    incident.send([payment(0)[:-1], payment(1, "secret")])
    (tmp_path / "fix_payments.py").write_text(
        "def fix(event):\n    return event + b'}' if isinstance(event, bytes) else int(event['amount'])\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))

    result = incident.command("replay", "--repair", "fix_payments:fix")

    assert [each.value for each in incident.replayed()] == [payment(0)]
    assert "fix_payments:fix raised ValueError" in result.stdout
    assert "secret" not in result.stdout


def test_framed_avro_is_rewritten_with_another_schema_and_a_registry_outage_closes_nothing(
    new_incident, tmp_path, schema_registry
):
    wrong, right = record("Payment", id="long", amount="string"), record("Payment", id="long", amount="double")
    incident = new_incident(contract="schema: ../payment.avsc\nframing: confluent\n")
    (tmp_path / "payment.avsc").write_text(json.dumps(right))
    old, new = schema_registry.add(wrong), schema_registry.add(right)
    incident.flags += ["--schema-registry", schema_registry.url]
    incident.send([frame(old, to_avro(wrong, {"id": 2**60 + 1, "amount": "2.5"}))])

    schema_registry.interfere = lambda _: (401, {"error_code": 401, "message": "no"})
    with pytest.raises(InfrastructureError):
        incident.command("replay", *FIX, "--schema-id", new)
    assert incident.counts()["open"] == 1

    schema_registry.interfere = lambda _: None
    assert incident.report("replay", *FIX)["unrepaired"] == 1
    assert incident.report("replay", *FIX, "--schema-id", new)["replayed"] == 1

    (sent,) = incident.replayed()
    assert (sent.value[:5], from_avro(right, sent.value[5:])) == (frame(new), {"id": 2**60 + 1, "amount": 2.5})


@pytest.mark.parametrize("framing", ["none", "confluent"])
def test_protobuf_is_repaired_and_keeps_fields_that_the_contract_does_not_know(
    new_incident, tmp_path, framing, schema_registry
):
    fields = "int64 id = 1; double amount = 2; string note = 3; repeated Item items = 4;"
    known, newer = (proto3(it, "message Item { sint32 qty = 1; }") for it in (fields, f"{fields} string extra = 9;"))
    constraints = "fields: [{name: amount, type: number, constraints: {minimum: 0}}]"
    incident = new_incident(contract=f"schema: ../order.proto#shop.Order\nframing: {framing}\n{constraints}")
    (tmp_path / "order.proto").write_text(known)
    order = official_class(proto_contract(newer, message="shop.Order").schema)
    kept = {"id": 2**60 + 1, "extra": "é"}
    start = frame(schema_registry.add(newer, "PROTOBUF")) + b"\2\2" if framing == "confluent" else b""
    incident.flags += ["--schema-registry", schema_registry.url]
    incident.send([start + order(amount=-2.5, note="x", items=[{"qty": -1}], **kept).SerializeToString()])

    repair = ("--set", "amount=-raw.amount", "--set", "items[].qty=value * 2", "--drop", "note")
    assert incident.command("replay", *repair, "--where", "raw.amount < 0").exit_code == 0

    (sent,) = incident.replayed()
    assert sent.value.startswith(start)
    assert order.FromString(sent.value[len(start) :]) == order(amount=2.5, items=[{"qty": -2}], **kept)


def test_unframed_avro_is_never_read_in_another_versions_layout(new_incident, tmp_path):
    first, second = record("Payment", note="string", email="string"), record("Payment", email="string", note="string")
    (tmp_path / "1.avsc").write_text(json.dumps(first))
    (tmp_path / "2.avsc").write_text(json.dumps(second))
    fields = "fields: [{name: email, type: string, pii: true}, {name: note, type: string, constraints: {%s}}]"
    incident = new_incident(contract="schema: ../1.avsc\n" + fields % "max_length: 1")
    value = to_avro(first, {"note": "long", "email": "secret"})
    incident.send([value, Record(value, headers=[("contract-version", b"1")])])
    incident.write_contract(2, "schema: ../2.avsc\n" + fields % "max_length: 9")
    incident.send([Record(to_avro(second, {"note": "", "email": ""}), b"unnamed"), value])

    assert "secret" not in incident.command("show").stdout
    text = incident.command("replay", "--as-version", "2", "--position", "0:0-2").stdout

    assert "2  malformed: expected the Avro layout of version 2.0.0, found that of 1.0.0" in text
    assert [each.key for each in incident.replayed()] == [b"unnamed"]


@pytest.mark.parametrize("semantics", ["events", "updates"])
def test_a_record_that_the_broker_refuses_stays_open_and_stops_no_other(new_incident, semantics):
    incident = new_incident(valid={"max.message.bytes": 2000})
    incident.plant(4, time=int(time.time() * 1000))
    noise = "".join(f"{n * 7919 % 10007:x}" for n in range(2000))
    incident.write_contract(1, PAYMENTS.replace("reject", "allow"))

    swell = ("--set", f"extra=raw.id == 2 ? '{noise[:4000]}' : ''")

    report = incident.report("replay", *FIX, *swell, "--semantics", semantics)

    assert (report["replayed"], report["refused"]) == (3, 1)
    assert incident.replayed_ids() == [0, 1, 3]


def test_an_orphan_is_not_sent_by_a_replay_that_lacks_the_table(new_incident, tmp_path):
    incident = new_incident(
        contract=f"{PAYMENTS}quality: [{{type: referential_integrity, column: id, ref: orders.id}}]"
    )
    (tmp_path / "orders.csv").write_text("id\n1\n")
    incident.send([payment(1, "1"), payment(2)], "--references", f"orders={tmp_path / 'orders.csv'}")

    with pytest.raises(UsageError, match="needs the table 'orders'"):
        incident.command("replay", *FIX)

    assert incident.replayed_ids() == []


def test_a_record_that_lost_a_part_or_is_another_streams_is_never_sent(incident):
    incident.plant(1, omitted=(Part.KEY,))
    incident.plant(1, source="another.raw")
    incident.plant(1)

    report = incident.report("replay", *FIX, "--delivery", "at-least-once")

    assert (report["incomplete"], report["other_streams"]) == (1, 1)
    assert incident.replayed_ids() == [2]
    assert incident.counts() == {"open": 1, "replayed": 1, "discarded": 0}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "amount"], "--set: 'amount' has no expression"),
        (["--set", "amount=doubel(raw.amount)"], "Did you mean 'double'"),
        (["--drop", "a..b"], "'a..b' is not a field's path"),
        (["--repair", "json"], "names no function"),
        (["--repair", "json:lodas"], "Did you mean 'loads'"),
        (["--repair", "missing.py:fix"], "cannot be loaded: FileNotFoundError"),
        (["--schema-id", "seven"], "'seven' is no id"),
        (["--rate", "0"], "--rate"),
        (["--since", "yesterday"], "--since: 'yesterday' is not a time"),
        (["--code", "typo"], "Did you mean 'type'"),
        (["--position", "3:9-2"], "is not a source position"),
        (["--key", "hex:f"], "not hexadecimal"),
        (["--where", "raw.id >"], "--where"),
        (["--version", "9"], "has no version 9.0.0"),
        (["--as-version", "9"], "has no version 9.0.0"),
        (["--as-version", "new"], "--as-version: 'new' is not a version"),
        (["--until", ""], "is not a time"),
        (["--where", ""], "--where"),
    ],
)
def test_a_mistake_is_reported_before_any_broker_is_contacted(arguments, message, monkeypatch):
    monkeypatch.setattr("validator.quarantine.context.open_store", None)
    stream = f"--bootstrap-servers 127.0.0.1:9092 --contracts {ORDERS} --source a --valid b --quarantine c".split()

    with pytest.raises(UsageError, match=message):
        CliRunner().invoke(app, ["quarantine", "replay", *stream, *arguments], catch_exceptions=False)
