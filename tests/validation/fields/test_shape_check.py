import json

import pytest

from tests.support.contracts import contract_from, faults
from validator import Validator

# A field's definition, then JSON values for it, each with the code that it gives.
FIELDS = {
    "type: number, constraints: {multiple_of: 0.01}": {"19.99": None, "0.07": None, "19.995": "multiple_of"},
    "type: integer": {"3.0": None, "1e2": None, "true": "type", '"3"': "type", "3.5": "type"},
    "type: number": {"3": None, "false": "type", "[]": "type"},
    "type: boolean": {"false": None, "0": "type", '"true"': "type"},
    "type: integer, constraints: {maximum: 18446744073709551616}": {str(2**64): None, str(2**64 + 1): "range"},
    "type: number, constraints: {exclusive_minimum: 0, maximum: 0.1}": {"0.1": None, "0": "range", "0.11": "range"},
    "type: number, constraints: {minimum: 0.1, exclusive_maximum: 1}": {"0.1": None, "1.0": "range", "0.09": "range"},
    "type: decimal, constraints: {multiple_of: 0.01}": {
        "1234567890123456.78": None,
        "1234567890123456.789": "multiple_of",
        '"1.00"': "type",
    },
    "type: decimal, constraints: {maximum: 0.1}": {"0.1": None, "0.10000000000000000001": "range"},
    "type: decimal, encoding: string, constraints: {precision: 4, scale: 2, minimum: -50}": {
        '"99.99"': None,
        '"0"': None,
        '"100"': "range",
        '"-60"': "range",
        '"1.999"': "multiple_of",
        '"1,5"': "format",
        '"NaN"': "format",
        '"1e999999999"': "format",
        "1.5": "type",
    },
    "type: timestamp": {
        '"2025-03-01T08:00:00"': "format",
        '"2025-03-01T08:00:00.123456789Z"': None,
        '"2025-03-01t08:00:00z"': None,
        '"2016-12-31T23:59:60Z"': None,
        '"2025-02-30T08:00:00Z"': "format",
        "1740816000": "type",
    },
    "type: timestamp, constraints: {minimum: 2025-03-01T08:00:00Z}": {
        '"2025-03-01T09:00:00+01:00"': None,
        '"2025-03-01T07:59:59.999999999Z"': "range",
        '"0000-01-01T00:00:00Z"': "range",
    },
    "type: timestamp, encoding: epoch_millis": {
        "1740816000000": None,
        "-1": None,
        "1740816000000000": "format",
        '"2025-03-01T08:00:00Z"': "type",
    },
    "type: date, constraints: {maximum: 2025-03-01}": {
        '"2024-02-29"': None,
        '"2025-02-29"': "format",
        '"20250301"': "format",
        '"2025-03-02"': "range",
    },
    "type: uuid": {'"6F9619FF-8B86-D011-B42D-00C04FC964FF"': None, '"123"': "format", "123": "type"},
    "type: bytes, constraints: {max_length: 2}": {'"aGk="': None, '"aGkh"': "length", '"é!"': "format"},
    "type: string, constraints: {pattern: '^[A-Z]{3}$'}": {'"EUR"': None, '"EUR\\n"': "pattern"},
    "type: string, constraints: {pattern: '^\\d+$'}": {'"12"': None, '"١٢"': "pattern"},
    "type: string, constraints: {pattern: '^\\p{L}+$'}": {'"é"': None, '"1"': "pattern"},
    "type: string, constraints: {pattern: '^(a+)+$'}": {json.dumps("a" * 100_000 + "!"): "pattern"},
    "type: string, constraints: {pattern: '^(?!x)(a+)+\\1$'}": {'"aa"': None, json.dumps("a" * 500 + "!"): "pattern"},
    "type: string, constraints: {min_length: 1, max_length: 2}": {'"😀😀"': None, '""': "length", '"abc"': "length"},
    "type: string, constraints: {format: email}": {'"a@example.com"': None, '"nope"': "format"},
    "type: string": {"null": None},
    "type: string, required: true": {"null": "required"},
    "type: string, required: true, nullable: true, allowed_values: [a]": {"null": None, '"b"': "allowed_values"},
    "type: number, allowed_values: [1, 0.1]": {"1.0": None, "0.1": None, "2": "allowed_values", "true": "type"},
    "type: any, required: true": {"[]": None, "false": None, "null": "required"},
    "type: array, items: {type: any}, constraints: {min_items: 1, unique_items: true}": {
        '[1, true, "1", [1], [true]]': None,
        "[1, 1.0]": "schema",
        '[{"a": 1, "b": 2}, {"b": 2, "a": 1}]': "schema",
        "[]": "length",
        "{}": "type",
    },
    "type: map, values: {type: integer}, constraints: {max_items: 1}": {'{"a": 1}': None, '{"a":1,"b":2}': "length"},
}


def verdict_of(body, event):
    return Validator(contract_from(body)).validate(event)


@pytest.mark.parametrize(("field", "cases"), FIELDS.items(), ids=FIELDS)
def test_field(field, cases):
    validator = Validator(contract_from(f"fields: [{{name: x, {field}}}]"))
    found = {value: faults(validator.validate(f'{{"x": {value}}}')) for value in cases}
    assert found == {value: [(code, "/x")] if code else [] for value, code in cases.items()}


def test_every_violation_is_reported_at_its_pointer():
    body = """
additional_fields: reject
fields:
  - {name: id, type: string, required: true, nullable: true}
  - {name: tags, type: map, values: {type: integer}}
  - {name: open, type: object, additional_fields: allow, fields: [{name: a, type: string}]}
  - {name: items, type: array, items: {type: object, fields: [{name: sku, type: string, required: true}]}}
"""
    event = {"tags": {"a/b~": "x"}, "open": {"b": 1}, "items": [{"sku": "a"}, {"extra": 1}], "note": None}
    assert faults(verdict_of(body, event)) == [
        ("required", "/id"),
        ("type", "/tags/a~1b~0"),
        ("required", "/items/1/sku"),
        ("unknown_field", "/items/1/extra"),
        ("unknown_field", "/note"),
    ]


@pytest.mark.parametrize(
    ("event", "code", "severity"),
    [
        ({}, "required", "warning"),
        ({"x": 0}, "range", "warning"),
        ({"x": "1"}, "type", "error"),
        ({"x": 1, "y": 1}, "unknown_field", "warning"),
        ({"x": 1, "old": "a"}, "deprecated", "info"),
    ],
)
def test_severity(event, code, severity):
    body = """
additional_fields: warn
fields:
  - {name: x, type: integer, required: true, severity: warning, constraints: {minimum: 1}}
  - {name: old, type: string, deprecated: true}
"""
    verdict = verdict_of(body, event)
    assert [(violation.code, violation.severity) for violation in verdict.violations] == [(code, severity)]
    assert verdict.valid == (severity != "error")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ('{"at": "2025-03-01T08:00:00"}', "no time zone"),
        ('{"at": "2025-03-01 08:00:00Z"}', "a space in place of the T"),
        (json.dumps('{"at": null}'), "encoded twice"),
        ("null", "expected an object, found null"),
    ],
)
def test_the_message_names_the_cause(value, cause):
    (violation,) = verdict_of("fields: [{name: at, type: timestamp}]", value).violations
    assert cause in violation.message
