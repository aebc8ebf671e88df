"""Schemas that Confluent's parser accepts and protoc refuses."""

import pytest

from tests.support.contracts import contract_from, faults
from tests.support.protobuf import proto2, proto3, proto_contract
from validator import ContractError, Validator
from validator.formats.codec import ReadOptions
from validator.formats.protobuf import message_at
from validator.formats.protobuf.decoder import ProtobufDecoder
from validator.loaders.protobuf.compiler import compile_schema

pytestmark = pytest.mark.slow

SMALLINT = '[(confluent.field_meta) = {params: [{key: "connect.type", value: "int16"}]}]'
SIBLINGS = "enum A { UNKNOWN = 0; X = 1; } enum B { UNKNOWN = 0; X = 2 [deprecated = true]; }"
ONE_AND_TWO = b"\x08\x01\x10\x02"

# These load as contracts too. Each has the event that it makes of ONE_AND_TWO.
HARMLESS = {
    "options without their import": (proto3(f"int32 a = 1 {SMALLINT}; int32 b = 2;"), {"a": 1, "b": 2}),
    "sibling enums": (proto3("A a = 1; B b = 2;", SIBLINGS), {"a": "X", "b": "X"}),
    "sibling enums with a default": (
        proto2(f"{SIBLINGS} optional A a = 1 [default = X]; optional B b = 2;"),
        {"a": "X", "b": "X"},
    ),
    "a value named like a field": (proto3("enum E { b = 0; a = 1; } E a = 1; int32 b = 2;"), {"a": "a", "b": 2}),
    "no zero, and aliases": (
        proto3("E a = 1; E b = 2;", "enum E { reserved 0; M = -1; P = 0x1; Q = 1; E_P = 02; }"),
        {"a": "P", "b": "E_P"},
    ),
    "one JSON name": (proto3("int32 user_id = 1; int32 userId = 2;"), {"user_id": 1, "userId": 2}),
    "one JSON name in proto2": (proto2("optional int32 aB = 1; optional int32 a_b = 2;"), {"aB": 1, "a_b": 2}),
    "options by a Go path": (
        proto3('int32 a = 1 [(gogoproto.customname) = "A"]; int32 b = 2;', 'import "x.com/y/gogoproto/gogo.proto";'),
        {"a": 1, "b": 2},
    ),
}
# In a contract's file these are mistakes to correct. In a registry it is too late for that.
MISTAKES = {
    "unknown options": proto3("option (m) = 1; int32 a = 1 [(x.y) = {z: 1}, old = 2];\n\tint32 b = 2 [(w) = 3];"),
    "a default in proto3": proto3("int32 a = 1 [default = 5]; int32 b = 2;"),
    "a missing import": proto3("int32 a = 1 [(acme.pii) = true]; int32 b = 2;", 'import "acme/options.proto";'),
    "a repeated import": proto3("int32 a = 1; int32 b = 2;", 'import "google/type/date.proto";' * 2),
    "a reserved field": proto3('reserved 1; reserved "b"; int32 a = 1; int32 b = 2;'),
}


def decoded(schema):
    return ProtobufDecoder(schema, ReadOptions()).decode(ONE_AND_TWO)


@pytest.mark.parametrize(("text", "event"), HARMLESS.values(), ids=HARMLESS)
def test_what_is_harmless_loads_from_a_registry_and_from_a_file(text, event):
    assert decoded(compile_schema(text, {})) == decoded(proto_contract(text).schema) == event


@pytest.mark.parametrize("text", MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_loads_only_from_a_registry(text):
    assert decoded(compile_schema(text, {})) == {"a": 1, "b": 2}
    with pytest.raises(ContractError):
        proto_contract(text)


def test_an_enum_that_repeats_a_name_is_still_refused():
    with pytest.raises(ContractError, match="duplicate"):
        proto_contract(proto3("E a = 1;", "enum E { X = 0; X = 1; }"))


def test_fields_of_one_json_name_are_not_mixed_up():
    body = "fields: [{name: user_id, constraints: {maximum: 1}}]"
    validator = Validator(proto_contract(HARMLESS["one JSON name"][0], body))
    assert validator.validate({"userId": 2}).valid
    assert faults(validator.validate({"user_id": 2})) == [("range", "/user_id")]


def test_a_tag_stays_with_its_field_when_the_line_is_rewritten():
    text = proto3('int32 a_b = 1; string c = 2 [(confluent.field_meta).tags = "PII"]; int32 aB = 3;', SIBLINGS)
    assert [name for name, field in proto_contract(text).shape.fields.items() if field.pii] == ["c"]


def test_a_file_of_only_a_public_import_stands_for_that_import():
    root, inner = 'syntax = "proto3"; import public "inner.proto";', proto3("int32 a = 1;", "message First {}")
    assert message_at(compile_schema(root, {"inner.proto": inner}), [1]).message == "shop.Order"
    contract = contract_from("schema: root.proto#Order", {"root.proto": root, "inner.proto": inner})
    assert contract.schema.message == "shop.Order"
