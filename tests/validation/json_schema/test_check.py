"""What a verdict says of an event under a JSON Schema."""

import pytest

from tests.support.contracts import contract_from, faults
from tests.support.json_schemas import DRAFT_4, DRAFT_7, encode, verdict_of
from validator import Validator
from validator.verdict import MAX_VIOLATIONS

CENTS, INTEGER, TIME = {"multipleOf": 0.01}, {"type": "integer"}, {"format": "date-time"}
UNIQUE, MANY = {"uniqueItems": True}, list(range(40))

# A schema, a value, and the code that it gets.
VALUES = [
    (CENTS, b"19.99", None),
    (CENTS, b"0.07", None),
    (CENTS, b"19.995", "multiple_of"),
    (CENTS, b"1234567890123456.789", "multiple_of"),
    (INTEGER, b"3.0", None),
    (INTEGER, b"1e2", None),
    (INTEGER, b"true", "type"),
    (INTEGER, b'"3"', "type"),
    ({"$schema": DRAFT_4, **INTEGER}, b"3.0", "type"),
    ({"$schema": DRAFT_4, **INTEGER, "multipleOf": 1}, b"3.0", "type"),
    ({"$schema": DRAFT_4, **INTEGER}, b"3", None),
    ({"$schema": DRAFT_4, "minimum": 0, "exclusiveMinimum": True}, 0, "range"),
    ({"maximum": 2**64}, 2**64 + 1, "range"),
    ({"maximum": 2**64}, 2**64, None),
    (INTEGER, b"NaN", "malformed"),
    (INTEGER, b"", "malformed"),
    (INTEGER, b"1 2", "malformed"),
    ({"type": "object"}, b'{"undeclared": "\xff"}', "malformed"),
    ({"type": "object"}, b"\xef\xbb\xbf{}", "malformed"),
    ({"type": "object"}, b"null", "type"),
    ({"type": "array"}, b"[" * 100_000, "too_deep"),
    ({"properties": {"a": INTEGER}}, b'{"a": "x", "a": 1}', "malformed"),
    (TIME, "2025-03-01T08:00:00", "format"),
    (TIME, "2025-03-01T08:00:00.123456789Z", None),
    (TIME, "2025-03-01t08:00:00z", None),
    (TIME, "2016-12-31T23:59:60Z", None),
    ({"$schema": DRAFT_4, "format": "uuid"}, "order-7", "format"),
    ({"$schema": DRAFT_7, "format": "uuid"}, "order-7", "format"),
    ({"format": "hostname"}, "r1---cache.example.com", None),
    ({"format": "hostname"}, "ab--.example.com", "format"),
    ({"pattern": "^[A-Z]{3}$"}, "EUR\n", "pattern"),
    ({"pattern": r"^\d+$"}, "٤٢", "pattern"),
    ({"pattern": r"^\p{L}+$"}, "é", None),
    ({"pattern": "^(a+)+$"}, "a" * 100_000 + "!", "pattern"),
    ({"pattern": r"^(?=a)(a+)+\1$"}, "a" * 100_000 + "!", "pattern"),
    ({"enum": ["a", 1]}, True, "allowed_values"),
    ({"maxLength": 1}, "ab", "length"),
    ({"not": INTEGER}, 1, "schema"),
    (UNIQUE, [*MANY, 1.0], "schema"),
    (UNIQUE, [*MANY, {"a": 1, "b": -0.0}, {"b": 0, "a": 1}], "schema"),
    (UNIQUE, [*MANY, 100, True, "1", [1], None], None),
    # These share one double, or one of Python's hashes.
    (UNIQUE, [2**90 + step for step in range(50_000)], None),
    (UNIQUE, [step * (2**61 - 1) for step in range(50_000)], None),
]


def branch(kind, **fields):
    return {"properties": {"kind": {"const": kind}, **fields}, "required": ["kind", *fields]}


PAYMENT = {"oneOf": [branch("card", last4={"pattern": "^[0-9]{4}$"}), branch("bank", iban={"type": "string"})]}
CLOSED = {"allOf": [{"properties": {"a": INTEGER}}], "unevaluatedProperties": False}
CONDITIONAL = {"if": {"required": ["card"]}, "then": {"required": ["expiry"]}}
NULLABLE = {"anyOf": [{"type": "null"}, {"type": "object", "properties": {"a": INTEGER}}]}

# A schema, an event, and its violations.
EVENTS = [
    ({"properties": {"note": {"type": "string"}}}, {"note": None}, [("type", "/note")]),
    (PAYMENT, {"kind": "card", "last4": "12"}, [("pattern", "/last4")]),
    (PAYMENT, {"kind": "bank"}, [("required", "/iban")]),
    (PAYMENT, {"kind": "cash"}, [("allowed_values", "/kind")]),
    (PAYMENT, {}, [("required", "/kind")]),
    (NULLABLE, {"a": "x"}, [("type", "/a")]),
    (NULLABLE, 1, [("type", "")]),
    ({"oneOf": [INTEGER, {"type": "number"}]}, 3, [("schema", "")]),
    (CLOSED, {"a": "x", "b/c": 1}, [("unknown_field", "/b~1c"), ("type", "/a")]),
    (CONDITIONAL, {"card": 1}, [("required", "/expiry")]),
    ({"$schema": DRAFT_7, "dependencies": {"a": ["b"]}}, {"a": 1}, [("required", "/b")]),
    ({"$schema": DRAFT_7, "items": [INTEGER], "additionalItems": False}, ["x", 1], [("type", "/0"), ("schema", "/1")]),
    ({"type": "array", "items": {"$ref": "#"}}, b"[" * 200 + b"1" + b"]" * 200, [("type", "/0" * 200)]),
]


def brief(value):
    return ascii(value)[:40]


@pytest.mark.parametrize(("schema", "value", "code"), VALUES, ids=brief)
def test_a_value_gets_its_code(schema, value, code):
    assert faults(verdict_of(schema, value)) == ([(code, "")] if code else [])


@pytest.mark.parametrize(("schema", "event", "expected"), EVENTS, ids=brief)
def test_a_violation_names_the_field_at_fault(schema, event, expected):
    assert faults(verdict_of(schema, event)) == expected


@pytest.mark.parametrize(
    ("schema", "value", "cause"),
    [
        (TIME, "2025-03-01T08:00:00", "no time zone"),
        ({"type": "object"}, '{"id": 1}', "twice"),
        ({"type": "object"}, b"\xef\xbb\xbf{}", "byte order mark"),
        ({"$schema": DRAFT_4, **INTEGER}, b"3.0", "written with a point"),
    ],
)
def test_a_message_names_the_cause(schema, value, cause):
    assert cause in verdict_of(schema, value).violations[0].message


def test_no_message_holds_a_payload_value():
    constraints = [INTEGER, TIME, PAYMENT, {"const": 1}, {"maxLength": 1}, {"pattern": "x"}, {"not": {}}, False]
    verdict = verdict_of({"prefixItems": constraints}, ["secret"] * len(constraints))
    assert len(verdict.violations) == len(constraints)
    assert "secret" not in repr(verdict.violations)


@pytest.mark.slow
def test_a_million_bad_items_give_a_capped_list():
    verdict = verdict_of({"items": {"type": "string"}}, [0] * 1_200_000)
    assert (len(verdict.violations), verdict.total) == (MAX_VIOLATIONS, 1_000_000)


def test_branches_that_each_recurse_do_not_multiply_the_work():
    nested = {"type": "array", "items": {"$ref": "#"}}
    assert not verdict_of({"anyOf": [nested, nested | {"minItems": 1}]}, b"[" * 190 + b"1" + b"]" * 190).valid


ORDER = {
    "type": "object",
    "required": ["id"],
    "properties": {"id": {"type": "string"}, "total": {"type": "number"}, "at": {"type": "string", **TIME}},
}
ON_TOP = """
schema: order.json
additional_fields: warn
fields:
  - {name: id, type: uuid}
  - {name: total, constraints: {minimum: 0}}
rules:
  - {name: recent, check: "event.at > timestamp('2016-01-01T00:00:00Z')"}
  - {name: small, check: "event.total * 2.0 < 100.0"}
quality:
  - {type: freshness, column: at, max_age: 1h}
"""


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"total": 3, "at": "2016-12-31T23:59:60Z"}, []),
        ({"at": "2025-03-01t08:00:00.123456789z"}, []),
        ({"at": "2015-03-01T08:00:00Z"}, [("rule", "")]),
        ({"at": "yesterday", "total": 70}, [("format", "/at"), ("rule", "")]),
        ({"id": "order-7", "total": -1}, [("format", "/id"), ("range", "/total")]),
        ({"total": "3"}, [("type", "/total")]),
        ({"tip": 1}, [("unknown_field", "/tip")]),
    ],
)
def test_fields_and_rules_add_to_a_schema_without_repeating_it(changes, expected):
    contract = contract_from(ON_TOP, {"order.json": encode(ORDER).decode()})
    event = {"id": "6f9619ff-8b86-4011-b42d-00c04fc964ff"} | changes
    assert faults(Validator(contract).validate(event)) == expected
