"""One direction between two Avro or Protobuf contracts, and the changes that only their schemas show."""

import json

import pytest

from tests.support.avro import array, avro_contract, enum, logical, record
from tests.support.contracts import contract_from
from tests.support.protobuf import proto2, proto3, proto_contract
from validator.compatibility.prover import prove
from validator.compatibility.wire import wire_changes, with_new_names

REJECT = "additional_fields: reject"


def avro(body="", **fields):
    return avro_contract(record(**fields), f"framing: confluent\n{body}")


def proto(fields, body="", others=""):
    return proto_contract(proto3(fields, others), f"framing: confluent\n{body}", "shop.Order")


def with_field(name, keys):
    return f"fields: [{{name: {name}, type: integer, {keys}}}]"


def positive(name):
    return with_field(name, "constraints: {minimum: 1}")


def symbols(*names):
    return proto("E e = 1;", others=f"enum E {{ {' '.join(f'{name} = {n};' for n, name in enumerate(names))} }}")


READS = {
    "int as long": lambda: (avro(a="int"), avro(a="long")),
    "as a union": lambda: (avro(a="int"), avro(a=["null", "long"])),
    "default": lambda: (avro(a="int"), avro(a="int", b=("int", {"default": 0}))),
    "field dropped": lambda: (avro(a="int", b="int"), avro(a="int")),
    "enum default": lambda: (avro(a=enum("A", "B")), avro(a=enum("A", default="A"))),
    "alias": lambda: (avro(positive("a"), a="int"), avro(f"{positive('b')}\n{REJECT}", b=("int", {"aliases": ["a"]}))),
    "default in range": lambda: (avro(a="int"), avro(positive("b"), a="int", b=("int", {"default": 1}))),
    "int32 as int64": lambda: (proto("int32 a = 1;"), proto("int64 a = 1;")),
    "field added": lambda: (proto("int32 a = 1;"), proto("int32 a = 1; string b = 2;")),
    "field reserved": lambda: (proto("int32 a = 1; string b = 2;"), proto("int32 a = 1; reserved 2;")),
    "renamed": lambda: (proto("int32 a = 1;", positive("a")), proto("int32 b = 1;", positive("b"))),
    "symbol added": lambda: (symbols("A"), symbols("A", "B")),
}
# The writer, the reader, the field with the gap, and the event that shows it.
FAILS = {
    "long as int": lambda: (avro(a="long"), avro(a="int"), "a", {"a": 1}),
    "null": lambda: (avro(a=["null", "int"]), avro(a="int"), "a", {"a": None}),
    "bytes as text": lambda: (avro(a="bytes"), avro(a="string"), "a", {"a": "/w=="}),
    "items": lambda: (avro(a=array("long")), avro(a=array("int")), "a[]", {"a": [1]}),
    "no default": lambda: (avro(a="int"), avro(a="int", b=["null", "string"]), "b", {"a": 1}),
    "within a nullable record": lambda: (
        avro(a=["null", record("In", x="int")]),
        avro(a=["null", record("In", x="int", y="int")]),
        "a.y",
        {"a": {"x": 1}},
    ),
    "only the field has a default": lambda: (
        avro(a=enum("A", "B")),
        avro(a=(enum("A"), {"default": "A"})),
        "a",
        {"a": "B"},
    ),
    "an alias on the writer": lambda: (avro(b=("int", {"aliases": ["a"]})), avro(a="int"), "a", {"b": 1}),
    "constraint": lambda: (avro(a="int"), avro(positive("a"), a="int"), "a", {"a": 0}),
    "constraint after an alias": lambda: (
        avro(a="int"),
        avro(positive("b"), b=("int", {"aliases": ["a"]})),
        "b",
        {"a": 0},
    ),
    "default out of range": lambda: (
        avro(REJECT, a="int"),
        avro(positive("b"), a="int", b=("int", {"default": 0})),
        "b",
        {"a": 1},
    ),
    "no default fills a required field": lambda: (
        avro(a="int"),
        avro(with_field("b", "required: true"), a="int", b=("int", {"default": 1})),
        "b",
        {"a": 1},
    ),
    "spare field refused": lambda: (avro(a="int", b="int"), avro(REJECT, a="int"), "", {"a": 1, "b": 1}),
    "int64 as int32": lambda: (proto("int64 a = 1;"), proto("int32 a = 1;"), "a", {"a": 2**31}),
    "int as string": lambda: (proto("int32 a = 1;"), proto("string a = 1;"), "a", {"a": 1}),
    "renumbered": lambda: (proto("int32 a = 1;"), proto("int32 a = 2;"), "a", {"a": 1}),
    "many as one": lambda: (proto("repeated string a = 1;"), proto("string a = 1;"), "a", {"a": ["a-1", "a-1"]}),
    "symbol removed": lambda: (symbols("A", "B"), symbols("A"), "e", {"e": "B"}),
    "unset is not required": lambda: (
        proto("optional int32 a = 1;"),
        proto("optional int32 a = 1;", with_field("a", "required: true")),
        "a",
        {},
    ),
    "unset becomes zero": lambda: (
        proto("optional int32 a = 1;", positive("a")),
        proto("int32 a = 1;", positive("a")),
        "a",
        {},
    ),
    "zero becomes unset": lambda: (
        proto("int32 a = 1;"),
        proto("optional int32 a = 1;", with_field("a", "required: true")),
        "a",
        {"a": 0},
    ),
    "proto2 required": lambda: (
        proto_contract(proto2("optional int32 a = 1;")),
        proto_contract(proto2("required int32 a = 1;")),
        "a",
        {},
    ),
    "another format": lambda: (avro(a="int"), contract_from(with_field("a", "required: true")), "", {"a": 1}),
}


@pytest.mark.parametrize("name", READS)
def test_what_resolves_is_compatible(name):
    assert prove(*READS[name](), strict=True).gaps == ()


@pytest.mark.parametrize("name", FAILS)
def test_what_does_not_comes_with_an_event(name):
    writer, reader, field, event = FAILS[name]()
    direction = prove(writer, reader, strict=False)
    assert (direction.status, [gap.field for gap in direction.gaps]) == ("incompatible", [field])
    assert json.loads(direction.counterexample) == event


def test_fields_that_join_a_oneof_cannot_both_be_read():
    direction = prove(proto("int32 a = 1; int32 b = 2;"), proto("oneof x { int32 a = 1; int32 b = 2; }"), strict=True)
    assert (direction.status, direction.counterexample) == ("incompatible", b'{"a": 1, "b": 1}')


def test_a_schema_mismatch_that_no_valid_event_shows_has_no_example():
    direction = prove(avro(with_field("a", "required: true"), a=["null", "int"]), avro(a="int"), strict=True)
    assert (direction.status, direction.counterexample) == ("incompatible", None)


@pytest.mark.parametrize(
    ("writer", "reader", "status"),
    [
        ("event.a > 5.0", "event.a > 3.0", "compatible"),
        ("!(event.a < 0.0)", "!(event.a < 0.0)", "compatible"),
        ("!(event.a < 0.0)", "event.a >= 0.0", "unknown"),
        ("has(event.a)", "event.a < 0.0 || event.a >= 0.0", "unknown"),
    ],
)
def test_no_proof_forgets_nan(writer, reader, status):
    contracts = (avro(f"rules: [{{name: r, check: '{check}'}}]", a="double") for check in (writer, reader))
    assert prove(*contracts, strict=True).status == status


def test_a_rule_that_a_warning_used_to_skip_now_applies():
    rule = "rules: [{name: r, check: has(event.a)}]"
    keys = ("severity: warning, required: true", "severity: warning")
    contracts = (avro(f"{with_field('a', each)}\n{rule}", a=["null", "int"]) for each in keys)
    assert prove(*contracts, strict=True).counterexample == b"{}"


CHANGES = {
    "field_renamed": lambda: (avro(a="int"), avro(b=("int", {"aliases": ["a"]}))),
    "type_changed": lambda: (avro(a="int"), avro(a="long")),
    "default_changed": lambda: (avro(a=("int", {"default": 0})), avro(a=("int", {"default": 1}))),
    "encoding_changed": lambda: [avro(a=logical("long", f"timestamp-{unit}")) for unit in ("millis", "micros")],
    "scale_changed": lambda: [avro(a=logical("bytes", "decimal", precision=9, scale=scale)) for scale in (2, 3)],
    "namespace_changed": lambda: [avro_contract(record(a="int") | {"namespace": it}) for it in ("one", "two")],
    "type_renamed": lambda: [avro(a=record(name, x="int")) for name in ("One", "Two")],
    "layout_changed": lambda: (avro_contract(record(a="int", b="int")), avro_contract(record(b="int", a="int"))),
    "field_renumbered": lambda: (proto("int32 a = 1;"), proto("int32 a = 2;")),
    "number_freed": lambda: (proto("int32 a = 1; int32 b = 2;"), proto("int32 a = 1;")),
    "number_reused": lambda: (proto("int32 a = 1; reserved 2;"), proto("int32 a = 1; int32 b = 2;")),
    "enum_value_renamed": lambda: (symbols("A", "B"), symbols("A", "C")),
    "enum_value_renumbered": lambda: (symbols("A", "B", "C"), symbols("A", "C", "B")),
    "oneof_changed": lambda: (proto("int32 a = 1;"), proto("oneof x { int32 a = 1; }")),
    "presence_changed": lambda: (proto("int32 a = 1;"), proto("optional int32 a = 1;")),
}


@pytest.mark.parametrize("change", CHANGES)
def test_each_change_is_found_alone(change):
    old, new = CHANGES[change]()
    assert [each.id for each in wire_changes(old, new)] == [change]
    assert wire_changes(new, new) == ()


def test_a_renamed_field_is_not_taken_for_removed():
    assert list(with_new_names(proto("int32 a = 1;"), proto("int32 b = 1;")).fields) == ["b"]
