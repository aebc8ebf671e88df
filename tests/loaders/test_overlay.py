"""`fields` merged with a schema file."""

import json

import pytest

from tests.support.contracts import contract_from, faults
from validator import ContractError, Validator, load_contract

ADDRESS = {"type": "record", "name": "Address", "fields": [{"name": "zip", "type": ["null", "string"]}]}
FIELDS = {
    "id": "string",
    "qty": "int",
    "sent": "long",
    "at": {"type": "long", "logicalType": "timestamp-millis"},
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
    "status": {"type": "enum", "name": "Status", "symbols": ["paid", "open"]},
    "note": ["null", "string"],
    "address": ["null", ADDRESS],
    "stops": {"type": "array", "items": "Address"},
}
SCHEMA = json.dumps(
    {
        "type": "record",
        "name": "Order",
        "fields": [{"name": name, "type": kind, "doc": f"The {name}."} for name, kind in FIELDS.items()],
    }
)
EVENT = {
    "id": "a",
    "qty": 1,
    "sent": 0,
    "at": 0,
    "price": b"\x01",
    "status": "open",
    "note": None,
    "address": {"zip": None},
    "stops": [{"zip": "1"}],
}


def over_schema(body):
    return contract_from(f"schema: order.avsc\n{body}", {"order.avsc": SCHEMA})


def test_a_bare_schema_is_named_for_its_file(tmp_path):
    (tmp_path / "order.avsc").write_text(SCHEMA)
    bare = load_contract(tmp_path / "order.avsc")
    assert (bare.name, bare.version, bare.format, bare.bare, bare.declared) == ("order", "1", "avro", True, None)
    named = over_schema("")
    assert (named.shape, named.schema, named.format, named.declared) == (bare.shape, bare.schema, "avro", None)


def test_format_tells_the_kind_of_a_schema_with_another_suffix():
    assert contract_from("format: avro\nschema: order.json", {"order.json": SCHEMA}).schema == over_schema("").schema


def test_the_shape_merges_both_and_declared_holds_only_the_constraints():
    contract = over_schema("fields: [{name: price, unit: euros, constraints: {minimum: 0, precision: 9}}]")
    price = contract.shape.fields["price"]
    assert (price.type, price.required, price.nullable) == ("decimal", True, False)
    assert (price.unit, price.description) == ("euros", "The price.")
    assert price.constraints.stated() == {"minimum": 0, "precision": 6, "scale": 2}
    assert list(contract.shape.fields) == list(FIELDS)
    assert list(contract.declared.fields) == ["price"]
    assert contract.declared.fields["price"].constraints.stated() == {"minimum": 0, "precision": 9}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("fields: [{name: id, pii: true}, {name: note, type: string}, {name: qty, type: number}]", []),
        ("additional_fields: reject\nfields: [{name: id}, {name: stops}]", []),
        ("fields: [{name: id, type: uuid}]", [("format", "/id")]),
        ("fields: [{name: qty, constraints: {minimum: 2}}]", [("range", "/qty")]),
        ("fields: [{name: at, constraints: {minimum: 2020-01-01}}]", [("range", "/at")]),
        (
            "fields: [{name: sent, type: timestamp, encoding: epoch_seconds, constraints: {minimum: 1}}]",
            [("range", "/sent")],
        ),
        ("fields: [{name: status, allowed_values: [paid]}]", [("allowed_values", "/status")]),
        ("fields: [{name: note, required: true}]", [("required", "/note")]),
        ("primary_key: address.zip", [("required", "/address/zip")]),
        (
            "fields: [{name: stops, items: {fields: [{name: zip, constraints: {min_length: 5}}]}}]",
            [("length", "/stops/0/zip")],
        ),
        ("rules: {name: r, check: event.qty > 1}", [("rule", "")]),
    ],
)
def test_constraints_apply_on_top_of_the_schema(body, expected):
    assert faults(Validator(over_schema(body)).validate(EVENT)) == expected


def test_additional_fields_reaches_the_objects_that_only_the_schema_lists():
    contract = over_schema("additional_fields: warn\nprimary_key: address.zip")
    for shape in (contract.shape, contract.declared):
        assert {shape.at(path).additional_fields for path in [(), ("address",), ("stops", "[]")]} == {"warn"}


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("fields: [{name: qyt, constraints: {minimum: 1}}]", "the schema has no such field. Did you mean 'qty'?"),
        ("fields: [{name: qty, type: string}]", "type string contradicts the schema, which has integer"),
        ("fields: [{name: qty, constraints: {pattern: a}}]", "does not apply to type integer"),
        ("fields: [{name: at, encoding: epoch_micros}]", "does not fit the schema's timestamp. Use epoch_millis"),
        ("fields: [{name: sent, type: timestamp}]", "needs an 'encoding'"),
        ("fields: [{name: status, allowed_values: [payd]}]", "the schema does not allow. Did you mean 'paid'?"),
        ("fields: [{name: price, constraints: {precision: 1}}]", "with the schema's limits"),
        ("format: json", "the schema is for avro"),
    ],
)
def test_what_contradicts_the_schema_is_refused(body, advice):
    with pytest.raises(ContractError) as raised:
        over_schema(body)
    [problem] = raised.value.problems
    assert advice in str(problem)
    assert problem.place.line == 4


def test_problems_of_the_contract_and_of_its_schema_come_together():
    with pytest.raises(ContractError, match=r"contract.yaml:4: unknown key.*\n.*order.avsc:2: "):
        contract_from("schema: order.avsc\nonwer: a", {"order.avsc": '{"type": "record",\n"name" "A"}'})
