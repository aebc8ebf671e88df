"""One budget covers all the rules and patterns of a record, in every kind of contract."""

import io
import json

import fastavro
import pytest

from tests.support.contracts import contract_from, faults
from validator import Validator
from validator.validation import budget
from validator.validation.checker import Checker

UNIQUE = "event.skus.all(a, event.skus.exists_one(b, a == b))"
EXPONENTIAL = r"^(?=a)(a|aa)+\1b$|c$"
AVRO = {"type": "record", "name": "Order", "fields": [{"name": "skus", "type": {"type": "array", "items": "string"}}]}
FILES = {
    "s.json": json.dumps({"properties": {"skus": {"type": "array", "items": {"type": "string"}, "maxItems": 50}}}),
    "s.avsc": json.dumps(AVRO),
    "s.proto": 'syntax = "proto3"; message Order { repeated string skus = 1; }',
}
LIMITED = "fields: [{name: skus, type: array, items: {type: string}, constraints: {max_items: 50}%s}]\n"
UNLIMITED = "fields: [{name: skus, type: array, items: {type: string}}]\n"


def as_json(skus):
    return json.dumps({"skus": skus}).encode()


def as_avro(skus):
    fastavro.schemaless_writer(written := io.BytesIO(), AVRO, {"skus": skus})
    return written.getvalue()


def as_protobuf(skus):
    return b"".join(bytes([10, len(sku)]) + sku.encode() for sku in skus)


KINDS = {
    "native": (LIMITED % "", as_json),
    "json-schema": ("schema: s.json\n", as_json),
    "avro": ("schema: s.avsc\n" + LIMITED % "", as_avro),
    "protobuf": ("schema: s.proto\n" + LIMITED % "", as_protobuf),
}


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(budget, "MAX_STEPS", 100_000)


def rules(*checks, severities=("error", "error")):
    listed = [{"name": f"r{at}", "check": check, "severity": severities[at]} for at, check in enumerate(checks)]
    return f"rules: {json.dumps(listed)}\n"


def found(body, value):
    violations = Checker(contract_from(body, FILES)).check(value).violations
    return [(violation.code, violation.rule) for violation in violations]


def distinct(count):
    return [f"s{number}" for number in range(count)]


def by_field(pattern, more=""):
    items = f"{{type: string, constraints: {{pattern: {json.dumps(pattern)}}}{more}}}"
    return f"fields: [{{name: skus, type: array, items: {items}}}]\n"


def by_schema(schema):
    return Validator(contract_from("schema: s.json", {"s.json": json.dumps(schema)}))


@pytest.mark.parametrize(("body", "encode"), KINDS.values(), ids=KINDS)
def test_a_costly_rule_is_not_run_over_a_list_that_is_too_long(body, encode):
    body += rules(UNIQUE, "event.skus.all(sku, sku != 's7')")
    assert found(body, encode(["s7"] * 1100)) == [("length", None), ("rule", "r1")]
    assert found(body, encode(["s7"] * 50)) == [("rule", "r0"), ("rule", "r1")]


def test_a_limit_that_only_warns_excuses_no_rule():
    body = LIMITED % ", severity: warning" + rules(UNIQUE)
    assert found(body, as_json(["a"] * 51)) == [("rule", "r0"), ("length", None)]


@pytest.mark.usefixtures("small_budget")
def test_rules_share_the_budget_and_each_record_has_its_own():
    checker = Checker(contract_from(UNLIMITED + rules(UNIQUE, UNIQUE)))
    for _ in range(2):
        assert [violation.rule for violation in checker.check(as_json(distinct(250))).violations] == ["r1"]
        assert checker.check(as_json(distinct(200))).valid


@pytest.mark.usefixtures("small_budget")
def test_a_rule_that_warns_cannot_starve_one_that_quarantines():
    body = UNLIMITED + rules(UNIQUE, UNIQUE, severities=("warning", "error"))
    assert found(body, as_json(distinct(250))) == [("rule_error", "r0")]


@pytest.mark.usefixtures("small_budget")
def test_a_rule_with_no_loop_still_answers_when_the_budget_is_spent():
    body = "fields: [{name: n, type: integer}, {name: skus, type: array}]\n" + rules(UNIQUE, "event.n > 0")
    assert found(body, json.dumps({"n": 0, "skus": distinct(400)}).encode()) == [("rule_error", "r0"), ("rule", "r1")]


def test_values_share_the_allowance_for_backtracking():
    skus = [f"{'a' * 20}{number}c" for number in range(300)]
    schema = by_schema({"properties": {"skus": {"items": {"pattern": EXPONENTIAL}}}})
    for validator in (Validator(contract_from(by_field(EXPONENTIAL))), schema):
        assert validator.validate({"skus": skus[:2]}).valid
        violation, *_ = validator.validate({"skus": skus}).violations
        assert violation.code == "pattern"
        assert "within the record's 1,000,000 steps" in violation.message


def test_patterns_and_rules_share_the_budget():
    skus = [f"{'a' * 20}{number}c" for number in range(300)]
    assert found(UNLIMITED + rules(UNIQUE), as_json(skus)) == []
    verdict = Checker(contract_from(by_field(EXPONENTIAL) + rules(UNIQUE))).check(as_json(["c"] * 250 + skus[:90]))
    assert verdict.violations[-1].code == "rule_error"


def test_a_pattern_that_warns_cannot_starve_a_rule():
    skus = [f"{'a' * 20}{number}c" for number in range(300)]
    body = by_field(EXPONENTIAL, ", severity: warning") + rules(UNIQUE)
    assert Checker(contract_from(body)).check(as_json(skus)).valid


@pytest.mark.parametrize(
    "schema",
    [
        {"propertyNames": {"not": {"pattern": EXPONENTIAL}}},
        {"propertyNames": {"if": {"pattern": EXPONENTIAL}, "then": False}},
        {"patternProperties": {EXPONENTIAL: False}},
        {"not": {"patternProperties": {EXPONENTIAL: True}, "additionalProperties": False}},
    ],
)
def test_a_match_that_was_given_up_lets_nothing_pass(schema):
    assert by_schema(schema).validate({"ax": 1}).valid
    assert faults(by_schema(schema).validate({"a" * 60 + "c": 1})) == [("pattern", "")]


def test_backtracking_keys_count_as_evaluated():
    validator = by_schema({"allOf": [{"patternProperties": {"^(?!x)": True}}], "unevaluatedProperties": False})
    assert validator.validate({"a": 1}).valid
    assert faults(validator.validate({"a": 1, "x": 1})) == [("unknown_field", "/x")]


@pytest.mark.parametrize(
    ("pattern", "text", "is_valid"),
    [
        # These read the text once for each of its characters, with little or no backtracking.
        (r"^(?:(?=.*b).)*$", "a" * 500_000 + "b", False),
        (r"(?!b)a*c", "a" * 500_000, False),
        (r"^(?!.*<script).*$", "some words " * 90_000, True),
        (r"^((?!foo).)*$", "some words " * 20_000, True),
        (r"(?<!\d)\d+", "some words " * 20_000 + "12", True),
        (r"^(?!.*(.)\1{3}).*$", "some words " * 10_000, True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_long_text_is_refused_only_where_the_work_can_be_quadratic(pattern, text, is_valid):
    assert Checker(contract_from(by_field(pattern))).check(as_json([text])).valid is is_valid
