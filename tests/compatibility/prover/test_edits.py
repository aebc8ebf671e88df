"""Edits that once got a false proof or no answer, each with the right answer for the backward direction."""

import json

import pytest

from tests.support.avro import array, enum, logical, record
from tests.support.contracts import contract_from
from tests.support.revisions import avro, findings_of, revise, version
from validator import Validator
from validator.compatibility.prover import prove
from validator.compatibility.prover.logic import solver
from validator.compatibility.prover.logic.formulas import FALSE
from validator.compatibility.prover.translation import shapes

LISTED = "type: decimal, encoding: string, allowed_values: [1, 2]"
PRICE = "{name: price, type: decimal}"
IMPORTS = 'import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";'


def native(keys, *others, rule=None, more=""):
    rules = f"rules: [{{name: r, check: {json.dumps(rule)}}}]" if rule else ""
    return contract_from(f"fields: [{', '.join((f'{{name: a, {keys}}}', *others))}]\n{rules}\n{more}")


def schema(**keywords):
    return contract_from("schema: s.json", {"s.json": json.dumps({"type": "object", **keywords})})


def declared(keys, rule=None):
    fields = f"fields: [{{name: a, {keys}}}]\n" if keys else ""
    return fields + (f"rules: [{{name: r, check: {json.dumps(rule)}}}]" if rule else "")


def of_avro(kind, keys="", rule=None):
    return avro(1, {"name": "a", "type": kind}, more=declared(keys, rule))


def of_proto(kind, keys="", others=""):
    text = f'syntax = "proto3"; {IMPORTS} message Sample {{ {kind} a = 1; }} {others}'
    return contract_from(f"schema: s.proto#Sample\n{declared(keys)}", {"s.proto": text})


def decimal(precision):
    return logical("bytes", "decimal", precision=precision, scale=2)


def text(form, limits):
    return native(f"type: string, constraints: {{format: {form}, {limits}}}")


def own_time(fields="int64 seconds = 1; int32 nanos = 2;"):
    return of_proto("Time", others=f"message Time {{ {fields} }}")


BROKEN = {
    "listed decimal, a new required field": lambda: (
        native(f"{LISTED}, required: true"),
        native(f"{LISTED}, required: true", "{name: b, type: string, required: true}"),
    ),
    "listed decimal, a dropped value": lambda: (native(LISTED), native(LISTED.replace("1, ", ""))),
    "size of bytes and of text": lambda: tuple(
        native(f"type: {kind}", rule="size(event.a) <= 3") for kind in ("bytes", "string")
    ),
    "a rule that rounds, and a bound": lambda: (
        native("type: number", rule="event.a <= 1e16"),
        native("type: number, constraints: {maximum: 10000000000000000}"),
    ),
    "more fields required than declared": lambda: tuple(
        schema(minProperties=2, properties={"a": {"maxLength": most}}) for most in (5, 3)
    ),
    "Avro precision": lambda: (of_avro(decimal(9)), of_avro(decimal(4))),
    "Avro precision, nullable": lambda: (of_avro(["null", decimal(9)]), of_avro(["null", decimal(4)])),
    "Avro precision, in an array": lambda: (of_avro(array(decimal(9))), of_avro(array(decimal(4)))),
    "Avro precision, in a union": lambda: (of_avro(["string", decimal(9)]), of_avro(["string", decimal(4)])),
    "Avro bytes to decimal": lambda: (of_avro("bytes"), of_avro(decimal(9))),
    "Avro uuid": lambda: (of_avro("string"), of_avro(logical("string", "uuid"))),
    "Avro date": lambda: (of_avro("int"), of_avro(logical("int", "date"))),
    "Avro timestamp": lambda: (of_avro("long"), of_avro(logical("long", "timestamp-millis"))),
    "Avro time": lambda: (of_avro("int"), of_avro(logical("int", "time-millis"))),
    "Avro string declared a date": lambda: (of_avro("string"), of_avro("string", "type: date")),
    "Avro long declared a timestamp": lambda: (
        of_avro("long"),
        of_avro("long", "type: timestamp, encoding: epoch_seconds"),
    ),
    "Protobuf Timestamp": lambda: (own_time(), of_proto("google.protobuf.Timestamp")),
    "Protobuf wrapper": lambda: (own_time(), of_proto("google.protobuf.Int64Value")),
    "Protobuf map": lambda: (
        of_proto("repeated Entry", others="message Entry { string key = 1; int32 value = 2; int32 rank = 3; }"),
        of_proto("map<string, int32>"),
    ),
    "Protobuf string declared a timestamp": lambda: (of_proto("string"), of_proto("string", "type: timestamp")),
    "a shorter email": lambda: (text("email", "max_length: 254"), text("email", "max_length: 100")),
    "a limit on an email": lambda: (text("email", ""), text("email", "max_length: 254")),
    "a shorter host name": lambda: (text("hostname", "max_length: 200"), text("hostname", "max_length: 100")),
    "a pattern becomes a format": lambda: (
        native("type: string, constraints: {pattern: '^[^@]+@[^@]+$'}"),
        text("email", ""),
    ),
    "the scale of a number": lambda: tuple(native(f"type: number, constraints: {{scale: {n}}}") for n in (2, 1)),
    "trailing zeros of a number that becomes a decimal": lambda: tuple(
        native(f"type: {kind}, constraints: {{scale: 1}}") for kind in ("number", "decimal")
    ),
    "a minimum on an Avro decimal": lambda: (of_avro(decimal(9)), of_avro(decimal(9), "constraints: {minimum: 0}")),
    "a minimum on an Avro date": lambda: tuple(
        of_avro(logical("int", "date"), keys) for keys in ("", "constraints: {minimum: 2020-01-01}")
    ),
}
KEPT = {
    "a bound, and a rule that rounds": lambda: tuple(
        native("type: number, constraints: {exclusive_maximum: 1}", PRICE, rule=rule)
        for rule in (None, "event.a < 1.0")
    ),
    "listed decimal, a new value": lambda: (native(LISTED), native(LISTED.replace("1, ", "0, 1, "))),
    "a wider Avro decimal": lambda: (of_avro(decimal(4)), of_avro(decimal(9))),
    "a narrower Avro decimal that was bounded": lambda: (
        of_avro(decimal(9), "constraints: {minimum: 0, maximum: 99.99}"),
        of_avro(decimal(4)),
    ),
    "an Avro int as a timestamp": lambda: (of_avro("int"), of_avro(logical("long", "timestamp-millis"))),
    "32-bit seconds as a Timestamp": lambda: (own_time("int32 seconds = 1;"), of_proto("google.protobuf.Timestamp")),
    "a bound that an Avro int implies": lambda: (of_avro("int"), of_avro("int", "constraints: {maximum: 2147483647}")),
    "a bound that a uint32 implies": lambda: (of_proto("uint32"), of_proto("uint32", "constraints: {minimum: 0}")),
    "a limit that a host name implies": lambda: (text("hostname", ""), text("hostname", "max_length: 255")),
}
# Each of these is broken by some record. The search need not find it, but there must be no proof.
NOT_KEPT = {
    "symbols that merge in a unique array": lambda: tuple(
        of_avro(array(enum(*symbols, default="x")), "constraints: {unique_items: true}") for symbols in ("xy", "x")
    ),
    "a field with a default in a limited object": lambda: tuple(
        of_avro(record("Inner", x="int", **more), "constraints: {max_items: 1}")
        for more in ({}, {"y": ("int", {"default": 0})})
    ),
    "a rule on a field inside a union": lambda: tuple(
        of_avro(["string", record("Inner", x=kind)], rule="event.a.x % 2 == 0") for kind in ("int", "double")
    ),
    "integers that become the same double": lambda: tuple(
        native(f"type: {kind}", f"{{name: b, type: {kind}}}", rule="event.a < event.b")
        for kind in ("integer", "number")
    ),
    "an integer that rounds onto a rule's limit": lambda: tuple(
        native(f"type: {kind}", rule="event.a < 10000000000000000") for kind in ("integer", "number")
    ),
    "a Connect date as text": lambda: tuple(
        native(f"type: {kind}", more="envelope: debezium") for kind in ("date", "string")
    ),
    "another envelope": lambda: (native("type: string"), native("type: string", more="envelope: cloudevents")),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_breaking_edit_is_refuted_with_an_event(name):
    old, new = BROKEN[name]()
    direction = prove(old, new, strict=False)
    assert direction.status == "incompatible"
    assert direction.counterexample
    if old.format == "json":
        assert [Validator(each).validate(direction.counterexample).valid for each in (old, new)] == [True, False]


@pytest.mark.parametrize("name", KEPT)
def test_a_safe_edit_is_proved(name):
    assert prove(*KEPT[name](), strict=False).status == "compatible"


@pytest.mark.parametrize("name", NOT_KEPT)
def test_an_unsafe_edit_gets_no_proof(name):
    assert prove(*NOT_KEPT[name](), strict=False).status != "compatible"


@pytest.mark.parametrize("required", ["true", "false"])
def test_a_field_that_the_prover_misreads_as_having_no_value_proves_nothing(monkeypatch, required):
    monkeypatch.setattr(shapes, "_allowed", lambda shape, values: FALSE)
    old, new = (native(f"type: string, required: {required}, allowed_values: {values}") for values in ("[x, y]", "[x]"))
    assert [(gap.field, gap.status) for gap in prove(old, new, strict=False).gaps] == [("a", "unknown")]


def test_rules_that_no_event_can_pass_prove_nothing():
    old = native("type: integer, required: true", rule="event.a > 1 && event.a < 1")
    assert prove(old, native("type: string"), strict=False).status == "unknown"


def test_a_new_decimal_field_leaves_the_scale_of_a_number_alone():
    keys = "type: number, constraints: {scale: 1}"
    assert [Validator(native(keys, *more)).validate(b'{"a": 1.50}').valid for more in ((), (PRICE,))] == [True, True]


def test_each_tightened_field_takes_the_same_work_however_many_there_are(monkeypatch):
    def fields(number, count, most):
        listed = [{"name": f"f{n}", "type": "string", "constraints": {"max_length": most}} for n in range(count)]
        return version(number, f"fields: {json.dumps(listed)}")

    steps = []
    monkeypatch.setattr(solver.Solver, "spend", lambda self, count: steps.append(count))
    totals = []
    for count in (10, 100):
        steps.clear()
        report = revise(fields(1, count, 64), fields(2, count, 40))
        assert {status for _, _, status in findings_of(report)} == {"breaking"}
        totals.append(sum(steps))
    assert totals[1] <= 11 * totals[0]
