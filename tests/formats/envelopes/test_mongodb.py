import json
from decimal import Decimal

import pytest

from tests.support.contracts import contract_from, faults
from tests.support.framed import as_json, known, record, struct, to_avro
from tests.support.schema_registry import frame
from validator.audit.records import row_change
from validator.formats.codec import ReadOptions
from validator.transform.repairs import Repair
from validator.validation.checker import NO_EVENT, Checker

OID = "65a1f0c2e4b0a1b2c3d4e5f6"
UUID = "00000000-0000-0000-0000-000000000001"
UUID_BYTES = "AAAAAAAAAAAAAAAAAAAAAQ=="


def change(document, op="c", **others):
    return {"before": None, "after": document, "source": {"connector": "mongodb"}, "op": op, **others}


def contract_of(declared, settings=""):
    return contract_from(f"envelope: debezium\n{settings}\nfields: [{{name: x, required: true, type: {declared}}}]")


@pytest.mark.parametrize(
    ("written", "declared", "meaning"),
    [
        (f'{{"$oid": "{OID}"}}', "string", OID),
        ('{"$numberLong": "9007199254740993"}', "integer", 9007199254740993),
        ('{"$numberInt": "7"}', "integer", 7),
        ('{"$numberDecimal": "19.990"}', "decimal", Decimal("19.99")),
        ('{"$numberDouble": "1.5"}', "number", 1.5),
        ("-Infinity", "number", float("-inf")),
        ('"NaN and \\" Infinity"', "string", 'NaN and " Infinity'),
        ('{"$date": 1500}', "timestamp", "1970-01-01T00:00:01.5Z"),
        ('{"$date": {"$numberLong": "-1000"}}', "timestamp, encoding: epoch_seconds", -1),
        ('{"$date": "2025-03-01T08:00:00Z"}', "date", "2025-03-01"),
        ('{"$binary": "AP8=", "$type": "00"}', "bytes", "AP8="),
        (f'{{"$binary": {{"base64": "{UUID_BYTES}", "subType": "04"}}}}', "uuid", UUID),
        ('[{"n": {"$numberLong": "1"}}]', "array", [{"n": 1}]),
        ('{"$numberLong": "1"}', "object", {"$numberLong": "1"}),
    ],
)
def test_extended_json_is_checked_as_what_it_stands_for(written, declared, meaning):
    event, verdict = Checker(contract_of(declared)).decode_and_check(as_json(change(f'{{"x": {written}}}')))
    assert (event, faults(verdict)) == ({"x": meaning}, [])


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (change('{"x": {"$numberLong": "seven"}}'), [("type", "/x")]),
        (change('{"x": {"$numberDecimal": "1e999999"}}'), [("type", "/x")]),
        (change('{"x": {"$date": [1]}}'), [("type", "/x")]),
        (change('{"x": 1, "x": 2}'), [("malformed", "")]),
        (change("{"), [("malformed", "")]),
        (change("[" * 300 + "]" * 300), [("too_deep", "")]),
        (change(None), [("malformed", "")]),
        (change(None, "u", source={"connector": "postgresql"}), [("malformed", "")]),
    ],
)
def test_what_is_not_a_document(event, expected):
    assert faults(Checker(contract_of("integer")).check(as_json(event))) == expected


@pytest.mark.parametrize("after", [None, ""])
def test_an_update_without_its_document_has_no_row_to_check(after):
    update = change(after, "u", updateDescription={"updatedFields": '{"x": 3}'})
    event, verdict = Checker(contract_of("integer")).decode_and_check(as_json(update))
    assert event is NO_EVENT
    assert verdict.valid
    assert row_change(update, [("x",)], b"key") is None


def test_an_audit_tells_documents_apart_by_their_fields():
    one, same, other = (
        row_change(change(it), [("x",)], None) for it in ('{"x": 1}', '{"x": {"$numberLong": "1"}}', '{"x": 2}')
    )
    assert one == same != other


@pytest.mark.parametrize(
    ("old", "declared", "expression", "new"),
    [
        ({"$numberLong": "0"}, "integer", "value + 1", {"$numberLong": "1"}),
        (0, "integer", "1", 1),
        (0, "integer", "5000000000", {"$numberLong": "5000000000"}),
        ({"$numberDecimal": "-1.50"}, "decimal", "-value", {"$numberDecimal": "1.50"}),
        ({"$date": 0}, "timestamp", "'1970-01-01T00:00:01Z'", {"$date": 1000}),
        ("yesterday", "timestamp", "timestamp('1970-01-01T00:00:01Z')", {"$date": 1000}),
        ({"$oid": "0" * 24}, "string", f"'{OID}'", {"$oid": OID}),
        ({"$binary": "A" * 22 + "==", "$type": "04"}, "uuid", f"'{UUID}'", {"$binary": UUID_BYTES, "$type": "04"}),
    ],
)
def test_a_repair_keeps_mongodb_types(old, declared, expression, new):
    kept, contract = {"_id": {"$oid": OID}, "at": {"$date": 5}}, contract_of(declared)
    schema = struct(after={"type": "string", "name": "io.debezium.data.Json"})
    value = as_json({"schema": schema, "payload": change(json.dumps({**kept, "x": old, "junk": 1}))})
    repaired, _ = Repair([f"x={expression}"], ["junk"], None, None, ReadOptions()).apply(contract, value, ())
    assert json.loads(repaired)["schema"] == schema
    assert json.loads(json.loads(repaired)["payload"]["after"]) == {**kept, "x": new}
    assert Checker(contract).check(repaired).valid


def test_a_document_in_avro_is_checked_and_repaired():
    envelope = record("Envelope", after=["null", "string"], op="string")
    contract = contract_of("integer, constraints: {minimum: 1}", "format: avro\nframing: confluent")
    options = ReadOptions(schemas=known(envelope))
    value = frame(1, to_avro(envelope, {"after": '{"x": {"$numberLong": "0"}}', "op": "c"}))
    assert faults(Checker(contract, options).check(value)) == [("range", "/x")]
    repaired, _ = Repair(["x=2"], [], None, None, options).apply(contract, value, ())
    assert repaired == frame(1, to_avro(envelope, {"after": '{"x":{"$numberLong":"2"}}', "op": "c"}))
