"""Changes to Confluent's rules and to protovalidate's annotations."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.schema_rules import HEADER, condition, found, inline, record, schema_contract
from validator.compatibility.compare import compare

pytestmark = pytest.mark.slow

NOW = datetime(2025, 3, 1, tzinfo=UTC)
POSITIVE, ODD = (
    "[(buf.validate.field).int32.gt = 0]",
    "[(buf.validate.field).cel_expression = 'this != 7 * this % 991 + 5']",
)


def proto(body):
    return "s.proto", f"{HEADER}message S {{ {body} }}"


def avro(*rules, tags=None, **fields):
    return "s.avsc", record(**fields), rules, tags


def json_schema(**fields):
    return "s.json", {"type": "object", "properties": fields}


def number(expr):
    return {"type": "integer", **inline(expr)}


TAGGED = condition("value > 0", "CEL_FIELD", tags=["T"])
# Each case has the old and the new version, the backward status, and the changes to rules.
CASES = {
    "same annotation": (
        proto(f"int32 a = 1 {POSITIVE};"),
        proto(f"int32 a = 1 {POSITIVE}; int32 b = 2;"),
        "compatible",
        [],
    ),
    "annotation added": (proto("int32 a = 1;"), proto(f"int32 a = 1 {POSITIVE};"), "incompatible", ["added"]),
    "annotation removed": (proto(f"int32 a = 1 {POSITIVE};"), proto("int32 a = 1;"), "compatible", ["removed"]),
    "bound raised": (
        proto(f"int32 a = 1 {POSITIVE};"),
        proto(f"int32 a = 1 {POSITIVE.replace('0', '5')};"),
        "incompatible",
        ["changed"],
    ),
    "unreadable": (proto("int32 a = 1;"), proto(f"int32 a = 1 {ODD};"), "unknown", ["added"]),
    "new optional field": (proto(""), proto(f"optional int32 a = 1 {POSITIVE};"), "compatible", ["added"]),
    "new field that reads as zero": (proto(""), proto(f"int32 a = 1 {POSITIVE};"), "incompatible", ["added"]),
    "new required field": (
        proto(""),
        proto("S a = 1 [(buf.validate.field).required = true];"),
        "incompatible",
        ["added"],
    ),
    "presence lost": (
        proto(f"optional int32 a = 1 {POSITIVE};"),
        proto(f"int32 a = 1 {POSITIVE};"),
        "incompatible",
        [],
    ),
    "renamed with a rule": (
        proto("optional int32 a = 1;"),
        proto(f"optional int32 b = 1 {POSITIVE};"),
        "unknown",
        ["added"],
    ),
    "same inline rule": (
        json_schema(a=number("this > 0")),
        json_schema(a=number("this > 0"), b=number("this > 0")),
        "compatible",
        ["added"],
    ),
    "inline rule changed": (
        json_schema(a=number("this > 0")),
        json_schema(a=number("this > 5")),
        "incompatible",
        ["changed"],
    ),
    "function that we lack": (
        json_schema(a=number("true")),
        json_schema(a=number("this.isOdd()")),
        "unknown",
        ["changed"],
    ),
    "same condition": (
        avro(condition("message.a > 0"), a="int"),
        avro(condition("message.a > 0"), a="int", b={"of": "int", "default": 0}),
        "compatible",
        [],
    ),
    "condition added": (avro(a="int"), avro(condition("message.a > 0"), a="int"), "incompatible", ["added"]),
    "condition sees another type": (
        avro(condition("message.a % 2 == 0"), a="int"),
        avro(condition("message.a % 2 == 0"), a="double"),
        "incompatible",
        [],
    ),
    "condition that is not run": (avro(a="int"), avro(condition("a > 0", "JSONATA"), a="int"), "unknown", ["added"]),
    "warning added": (avro(a="int"), avro(condition("false", onFailure="NONE"), a="int"), "compatible", ["added"]),
    "field tagged": (avro(TAGGED, a="int"), avro(TAGGED, tags={"**.a": ["T"]}, a="int"), "incompatible", ["added"]),
}


@pytest.mark.parametrize(("old", "new", "status", "changes"), CASES.values(), ids=CASES)
def test_a_changed_rule_is_seen_and_never_proved_away(tmp_path, old, new, status, changes):
    old, new = schema_contract(tmp_path / "old", *old), schema_contract(tmp_path / "new", *new)
    report = compare(old, new, now=NOW)
    assert report.backward.status == status
    assert [it.change.removeprefix("rule_") for it in report.findings if it.change.startswith("rule")] == changes
    if status == "incompatible":
        event = json.loads(report.backward.counterexample)
        assert (bool(found(old, event)), bool(found(new, event))) == (False, True)
