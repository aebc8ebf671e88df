"""python-jsonschema, given the export, must agree with the gate."""

import json
from base64 import b64encode
from decimal import Decimal
from email.headerregistry import Address

import pytest
from jsonschema import Draft202012Validator, FormatChecker

from tests.support.contracts import ORDERS, contract_from
from tests.support.paths import ROOT
from validator import Validator, load_contract
from validator.export.fixtures import make_fixtures
from validator.export.json_schema import as_json_schema

VALUES = [
    *(None, True, 0, 1, 2, 3.5, -1, 19.99, 19.995, 100, 1735689599999, 1735689600000, 1735689600000000),
    *("", "a", "abc", "19.99", "a@example.com", "2025-03-01", "2025-03-01T08:00:00Z", "2025-03-01T08:00:00"),
    *("0b0e7a52-5a9c-4c7e-9f0e-3d1c2b4a5f60", *(b64encode(bytes(size)).decode() for size in range(1, 8))),
    *([], [1], [1, 1], [None], ["a"], {}, {"a": 1}, {"a": None}, {"a": "a"}, {"a": 1, "b": 2}),
]
EVENTS = [json.dumps(event) for event in ({}, [], {"y": 1}, *({"x": value} for value in VALUES))]
TYPES = (
    "string",
    "integer",
    "number",
    "decimal",
    "boolean",
    "timestamp",
    "date",
    "uuid",
    "bytes",
    "array",
    "map",
    "any",
)
FIELDS = [
    *(f"type: {name}" for name in TYPES),
    *(
        f"type: {name}, {presence}, allowed_values: [1], severity: {severity}"
        for name in ("integer", "any")
        for presence in ("required: true", "required: true, nullable: true", "nullable: false")
        for severity in ("error", "warning")
    ),
    "type: number, constraints: {exclusive_minimum: 0, maximum: 19.99, multiple_of: 0.01}",
    "type: decimal, constraints: {precision: 4, scale: 2, multiple_of: 0.5, exclusive_maximum: 200}",
    "type: decimal, encoding: string",
    "type: string, constraints: {min_length: 1, max_length: 3, pattern: b}",
    "type: string, constraints: {format: email}",
    "type: timestamp, encoding: epoch_millis, constraints: {minimum: 2025-01-01}",
    *(f"type: bytes, constraints: {{min_length: {size}, max_length: {size + 1}}}" for size in range(1, 5)),
    "type: array, items: integer, constraints: {min_items: 1, unique_items: true}",
    "type: array, items: {type: integer, nullable: true}",
    "type: map, values: integer, constraints: {max_items: 1}",
    "type: object, additional_fields: reject, fields: [{name: a, type: integer, required: true}]",
    "type: any, constraints: {minimum: 1, max_length: 1, max_items: 1}",
]
SOURCE = {
    "$schema": "https://json-schema.org/draft/2019-09/schema",
    "properties": {"x": {"$ref": "part.json"}},
    "unevaluatedProperties": False,
}
PART = {"$schema": SOURCE["$schema"], "oneOf": [{"type": "number"}, {"type": "array", "items": [{"$ref": "#"}]}]}


FORMATS = FormatChecker(Draft202012Validator.FORMAT_CHECKER.checkers)


@FORMATS.checks("email", raises=Exception)
def is_email(value):
    """python-jsonschema's own check only looks for an @, and so accepts x..y@example.com."""
    return not isinstance(value, str) or bool(Address(addr_spec=value))


def oracle(contract):
    """With exact numbers, since in floating point 19.99 is no multiple of 0.01."""
    text = as_json_schema(contract).text
    Draft202012Validator.check_schema(json.loads(text))
    schema = json.loads(text, parse_float=Decimal)
    validator = Draft202012Validator(schema, format_checker=FORMATS)
    return lambda event: validator.is_valid(json.loads(event, parse_float=Decimal))


def check_agreement(contract):
    accepts, gate = oracle(contract), Validator(contract)
    passed = [event for event in EVENTS if gate.validate(event).valid]
    assert [event for event in EVENTS if accepts(event)] == passed
    assert 0 < len(passed) < len(EVENTS)


@pytest.mark.parametrize("keys", FIELDS)
def test_the_schema_accepts_what_the_gate_forwards(keys):
    check_agreement(contract_from(f"fields: [{{name: x, {keys}}}]"))


@pytest.mark.parametrize(
    ("path", "named_as_lost"),
    [(ORDERS, set()), (ROOT / "tests/loaders/format_1.yaml", {"amount"})],
    ids=["orders", "every key"],
)
def test_it_gives_the_gates_verdicts_on_the_fixtures_rules_aside(path, named_as_lost):
    contract = load_contract(path)
    accepts, fixtures = oracle(contract), make_fixtures(contract)
    checked = [(it, [v for v in it.violations if v.severity == "error" and v.rule is None]) for it in fixtures.invalid]
    assert sum(bool(errors) for _, errors in checked) > 30
    assert all(map(accepts, fixtures.valid))
    assert {it.expected.path[1:] for it, errors in checked if accepts(it.event) == bool(errors)} == named_as_lost
    assert all(f"field '{name}': " in str(as_json_schema(contract).losses) for name in named_as_lost)


@pytest.mark.parametrize("fields", ["", "fields: [{name: x, required: true, constraints: {maximum: 2}}]"])
def test_a_source_schema_goes_out_in_one_file_with_what_the_contract_adds(fields):
    files = {"s.json": json.dumps(SOURCE), "part.json": json.dumps(PART)}
    check_agreement(contract_from(f"schema: s.json\n{fields}", files))


@pytest.mark.parametrize(
    ("body", "loss"),
    [
        ("fields: [{name: x, type: date, constraints: {minimum: 2020-01-01}}]", "field 'x': 'minimum'"),
        ("fields: [{name: x, type: decimal, encoding: string, constraints: {scale: 2}}]", "field 'x': 'scale'"),
        ("fields: [{name: x, type: number, constraints: {precision: 2}}]", "field 'x': 'precision'"),
        ("fields: [{name: x, type: string, constraints: {format: dd.MM.yyyy}}]", "field 'x': 'format'"),
        (
            "fields: [{name: x, type: date, required: true, severity: info}]",
            "field 'x': its constraints of severity info",
        ),
        ("additional_fields: warn", "the event: its warning of undeclared fields"),
        ("rules: {name: always, check: 'true'}", "rule 'always'"),
        ("quality: {type: row_count, min: 1}", "quality check 'row_count'"),
        ("envelope: debezium", "the debezium envelope: the schema is for the event inside it"),
        ("schema: four.json", "draft 4's refusal of 3.0 as an integer"),
    ],
)
def test_what_it_cannot_carry_is_named(body, loss):
    files = {"four.json": '{"$schema": "http://json-schema.org/draft-04/schema#", "type": "integer"}'}
    assert as_json_schema(contract_from(body, files)).losses == (loss,)
