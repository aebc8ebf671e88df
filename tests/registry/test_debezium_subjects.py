"""A Debezium subject describes the whole change event, and a contract over it checks the row."""

import json

import pytest

from tests.support.commands import validator  # noqa: F401
from tests.support.framed import as_json, message_class, record, to_avro
from tests.support.schema_registry import frame
from validator import Validator, load_contract
from validator.contract.model import Envelope

SOURCE = {"connector": "postgresql"}
DATE = {"type": "int", "connect.name": "io.debezium.time.Date"}
MICROS = {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}


def avro_change(row):
    before = (["null", row], None)
    after = (["null", row["name"] if isinstance(row, dict) else row], None)
    return record("Envelope", before=before, after=after, source=record("Source", connector="string"), op="string")


def json_object(**properties):
    return {"type": "object", "properties": properties}


AVRO = avro_change(record("Value", qty="int", email="string"))
_ROW = {"oneOf": [{"type": "null"}, json_object(qty={"type": "integer"}, email={"type": "string"})]}
JSON = json_object(before=_ROW, after=_ROW, source=json_object(connector={"type": "string"}), op={"type": "string"})
PROTOBUF = """
syntax = "proto3";
message Envelope {
  Value before = 1; Value after = 2; Source source = 3; string op = 4;
  message Value { int32 qty = 1; string email = 2; }
  message Source { string connector = 1; }
}
"""
# For each format: the schema, the full name of the row's `email`, and how a change is written.
FORMATS = {
    "AVRO": (AVRO, "Value.email", lambda change: to_avro(AVRO, change)),
    "JSON": (JSON, "$.after.email", as_json),
    "PROTOBUF": (
        PROTOBUF,
        "Envelope.Value.email",
        lambda change: b"\0" + message_class(PROTOBUF, "Envelope")(**change).SerializeToString(),
    ),
}
GOOD, BAD = {"qty": 1, "email": "a@example.com"}, {"qty": -1, "email": ""}


def change(op, after=None, before=None):
    return {"before": before, "after": after, "source": SOURCE, "op": op}


def condition(name, kind, expr, **more):
    return {"name": name, "kind": "CONDITION", "mode": "WRITE", "type": kind, "expr": expr, **more}


def over_subject(registry, folder, text):
    (path := folder / "orders.yaml").write_text(f"name: orders\nversion: 1\nschema: subject:events-value\n{text}")
    return load_contract(path, schema_registry=registry.url)


def found(contract, value):
    return [(it.rule or it.code, it.path) for it in Validator(contract).validate(value).violations]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_contract_file_adds_to_the_row(schema_registry, tmp_path, kind):
    schema, _, write = FORMATS[kind]
    number, fields = schema_registry.add(schema, kind), "fields: [{name: qty, constraints: {minimum: 1}}]"
    for envelope in ("envelope: Debezium\n", ""):
        contract = over_subject(schema_registry, tmp_path, envelope + fields)
        assert found(contract, frame(number, write(change("c", BAD)))) == [("range", "/qty")]
        assert found(contract, frame(number, write(change("u", GOOD, BAD)))) == []
        assert found(contract, frame(number, write(change("d", None, BAD)))) == []

    whole = over_subject(schema_registry, tmp_path, "envelope: none\nrules: [{name: new, check: event.op == 'c'}]")
    assert found(whole, frame(number, write(change("d", None, BAD)))) == [("new", "")]


@pytest.mark.parametrize("kind", FORMATS)
def test_the_subjects_rules_and_tags_apply_to_the_row(schema_registry, tmp_path, validator, kind):  # noqa: F811
    schema, email, write = FORMATS[kind]
    rules = [
        condition("positive", "CEL", "message.after.qty > 0"),
        condition("filled", "CEL_FIELD", "value != ''", tags=["PII"]),
    ]
    number = schema_registry.add(schema, kind, ruleSet={"domainRules": rules}, metadata={"tags": {email: ["PII"]}})
    contract = load_contract("subject:events-value", schema_registry=schema_registry.url)

    assert contract.envelope is Envelope.DEBEZIUM
    assert contract.shape.fields["email"].pii
    assert any(shape.at(("email",)) and shape.fields["email"].pii for shape in contract.subject.shapes())
    changes = change("c", BAD), change("u", GOOD, BAD), change("d", None, BAD)
    expected = [[("filled", "/email"), ("positive", "")], [], []]
    assert [found(contract, frame(number, write(it))) for it in changes] == expected
    assert [found(contract, it) for it in changes] == expected

    (events := tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, changes)))
    result = validator("validate", "subject:events-value", events, "--schema-registry", schema_registry.url)
    assert "positive" in result.out
    assert "filled" in result.out


def test_a_file_sees_the_dates_and_timestamps_that_only_connect_names(schema_registry, tmp_path):
    number = schema_registry.add(schema := avro_change(record("Value", due=DATE, placed=MICROS)))
    fields = "[{name: due, type: date}, {name: placed, type: timestamp, constraints: {minimum: 2020-01-01T00:00:00Z}}]"
    rules = "[{name: late, check: \"event.due > timestamp('2020-01-01T00:00:00Z')\"}]"
    contract = over_subject(schema_registry, tmp_path, f"fields: {fields}\nrules: {rules}")
    for row, expected in [
        ({"due": 20000, "placed": 1767225600000000}, []),
        ({"due": -2147472692, "placed": 9223372036825200000}, []),
        ({"due": 1, "placed": 1}, [("range", "/placed"), ("late", "")]),
    ]:
        assert found(contract, frame(number, to_avro(schema, change("c", row)))) == expected


def test_a_mongodb_document_has_the_fields_that_the_file_gives_it(schema_registry, tmp_path):
    number = schema_registry.add(schema := avro_change("string"))
    value = frame(number, to_avro(schema, change("c", '{"qty": {"$numberLong": "0"}}')))
    contract = over_subject(
        schema_registry, tmp_path, "fields: [{name: qty, type: integer, constraints: {minimum: 1}}]"
    )

    assert found(contract, value) == [("range", "/qty")]
    assert found(load_contract("subject:events-value", schema_registry=schema_registry.url), value) == []


def test_an_applications_own_change_events_are_not_taken_for_debeziums(schema_registry):
    number = schema_registry.add(schema := record("Audit", before="int", after="int", source="string", op="string"))
    contract = load_contract("subject:events-value", schema_registry=schema_registry.url)
    assert found(contract, frame(number, to_avro(schema, {"before": 1, "after": 2, "source": "", "op": "SET"}))) == []


def test_a_schema_file_is_checked_against_the_whole_change(schema_registry, tmp_path, validator):  # noqa: F811
    schema_registry.add(AVRO)
    for row, status in [({"note": ("string", "")}, 0), ({"note": "string"}, 1)]:
        (path := tmp_path / "next.avsc").write_text(
            json.dumps(avro_change(record("Value", qty="int", email="string", **row)))
        )
        result = validator("check", "subject:events-value", path, "--schema-registry", schema_registry.url)
        assert result.code == status
        assert "after.note" in result.out
