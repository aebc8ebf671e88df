"""Generated events are what their labels say."""

import json
from collections import Counter

import pytest

from tests.support.avro import avro_contract, enum, logical, record
from tests.support.contract_pairs import DIALECTS, pair
from tests.support.contracts import ORDERS, contract_from
from tests.support.json_schemas import schema_contract
from tests.support.protobuf import proto_contract
from validator import Validator, load_contract
from validator.export.fixtures import make_fixtures

EVERY_CONSTRAINT = """
additional_fields: warn
fields:
  - {name: n, type: number, constraints: {exclusive_minimum: 0, exclusive_maximum: 10, multiple_of: 0.5}}
  - {name: d, type: decimal, encoding: string, constraints: {precision: 5, scale: 2, minimum: 0}}
  - {name: s, type: string, severity: warning, constraints: {min_length: 2, max_length: 4, pattern: "^[a-z]+$"}}
  - {name: at, type: timestamp, encoding: epoch_millis, constraints: {minimum: 2030-01-01T00:00:00Z}}
  - {name: day, type: date, constraints: {maximum: 2020-01-01}}
  - {name: blob, type: bytes, constraints: {max_length: 3}}
  - {name: tags, type: array, items: {type: string}, constraints: {min_items: 2, max_items: 4, unique_items: true}}
  - {name: counts, type: map, values: {type: integer, allowed_values: [1, 2]}}
  - {name: old, type: string, deprecated: true, constraints: {format: uri}}
  - {name: net, type: integer, required: true}
  - {name: tax, type: integer, required: true}
  - {name: gross, type: integer, required: true}
rules:
  - {name: adds_up, check: event.net + event.tax == event.gross}
"""


def confirmed(contract, **options):
    """The fixtures, once the validator has agreed with every label."""
    fixtures, validate = make_fixtures(contract, **options), Validator(contract).validate
    for event in fixtures.valid:
        assert [each for each in validate(event).violations if each.code != "deprecated"] == [], event
    for each in fixtures.invalid:
        assert validate(each.event).violations == each.violations, each.name
        assert each.expected in each.violations
    assert len({each.name for each in fixtures.invalid}) == len(fixtures.invalid)
    return fixtures


def labels(fixtures):
    return {each.name: (each.expected.code, each.expected.path) for each in fixtures.invalid}


def test_every_constraint_on_an_order_is_broken_and_nearly_all_alone():
    fixtures = confirmed(load_contract(ORDERS))
    assert fixtures.not_generated == ()
    assert labels(fixtures).items() >= {
        ("items[].qty: maximum", ("range", "/items/0/qty")),
        ("address.zip: required", ("required", "/address/zip")),
        ("event: additional_fields", ("unknown_field", "/undeclared_field")),
        ("rule: updated_after_created", ("rule", "")),
    }
    # A total below 0 is also below any valid discount.
    assert [each.name for each in fixtures.invalid if len(each.violations) > 1] == ["total: minimum"]


def test_valid_orders_vary_and_look_real():
    orders = [json.loads(event) for event in confirmed(load_contract(ORDERS), count=50).valid]
    assert len({order["event_id"] for order in orders}) == 50
    assert len(Counter(order["status"] for order in orders)) == 4
    assert all(order["email"].endswith("@example.com") for order in orders)
    assert ["coupon" in order for order in orders[:2]] == [True, False]


def test_each_kind_of_constraint_is_broken_alone():
    contract = contract_from(EVERY_CONSTRAINT)
    fixtures = confirmed(contract)
    assert fixtures.not_generated == ()
    stated = {f"{path[0]}: {name}" for path, shape in contract.shape.walk() for name in shape.constraints.stated()}
    assert labels(fixtures).keys() >= {*stated, "counts[]: allowed_values", "rule: adds_up"}
    assert [it.name for it in fixtures.invalid if sum(each.code != "deprecated" for each in it.violations) > 1] == []
    assert {each.expected.severity for each in fixtures.invalid if each.name == "s: pattern"} == {"warning"}


def test_the_seed_decides_the_events_and_the_count_only_adds_some():
    orders = load_contract(ORDERS)
    few, many, other = make_fixtures(orders, count=3), make_fixtures(orders), make_fixtures(orders, seed=1)
    assert (few.valid, few.invalid) == (many.valid[:3], many.invalid)
    assert not set(many.valid) & set(other.valid)


def test_a_json_schemas_conditions_are_broken_too():
    fields = {"kind": {"enum": ["card", "cash"]}, "last4": {"type": "string"}}
    condition = {"if": {"properties": {"kind": {"const": "card"}}}, "then": {"required": ["last4"]}}
    fixtures = confirmed(schema_contract({"type": "object", "properties": fields, "required": ["kind"], **condition}))
    assert [json.loads(each.event) for each in fixtures.invalid if "condition" in each.name] == [{"kind": "card"}]


@pytest.mark.parametrize(
    ("body", "start"),
    [
        ("fields: [{name: a, type: string, constraints: {max_length: 100000}}]", "a: max_length: a value would"),
        ("fields: [{name: a, type: string, constraints: {pattern: '.*'}}]", "a: pattern: no event"),
        ("fields: [{name: a, type: integer}]\nrules: [{name: r, check: event.a == event.a}]", "rule: r: no event"),
        ("fields: [{name: a, type: integer, required: true}]\nrules: [{name: r, check: '!has(event.a)'}]", "Any event"),
    ],
)
def test_what_cannot_be_generated_is_named(body, start):
    [sentence] = confirmed(contract_from(body)).not_generated
    assert sentence.startswith(start)


def test_binary_formats_get_events_as_json():
    schema = record(id=logical("string", "uuid"), kind=enum("A", "B"), at=logical("long", "timestamp-millis"))
    for contract, name in ((avro_contract(schema), "kind: allowed_values"), (proto_contract(), "items[].qty: type")):
        fixtures = make_fixtures(contract)
        assert len(set(fixtures.valid)) == 10
        assert name in labels(fixtures)
    avro = avro_contract(schema)
    assert all(Validator(avro).validate(json.loads(event)).valid for event in make_fixtures(avro).valid)


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["native", "json-schema"])
def test_labels_hold_for_generated_contracts(dialect):
    made = [confirmed(pair(DIALECTS[dialect], seed)[0].contract, count=3) for seed in range(15)]
    assert sum(bool(each.valid) for each in made) >= 10


def test_format_1():
    contract = contract_from("fields: [{name: a, type: any, required: true, allowed_values: [x]}]")
    required = {"code": "required", "path": "/a", "severity": "error", "rule": None}
    document = json.loads(make_fixtures(contract, seed=7, count=1).text())
    assert [each["name"] for each in document["invalid"]] == ["event: type", "a: required", "a: allowed_values"]
    assert document | {"invalid": document["invalid"][1:2]} == {
        "format": 1,
        "contract": "sample",
        "version": "1",
        "seed": 7,
        "valid": [{"a": "x"}],
        "invalid": [{"name": "a: required", "expected": required, "violations": [required], "event": {}}],
        "not_generated": [],
    }
