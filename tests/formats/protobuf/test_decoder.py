"""Bytes that one schema wrote, under a contract with another."""

import pytest

from tests.support.protobuf import proto3, proto_contract, serialised
from validator.formats.codec import DecodeError, ReadOptions, SchemaMismatch
from validator.formats.protobuf.decoder import ProtobufDecoder

INNER = "message In { %s }"


def read(writer, mapping, reader, body=""):
    written, contract = proto_contract(writer), proto_contract(reader, body)
    decoder = ProtobufDecoder(written.schema, ReadOptions(), contract.schema, contract.declared)
    return decoder.decode(b"prefix" + serialised(written, mapping), 6)


@pytest.mark.parametrize(
    ("writer", "mapping", "reader", "event"),
    [
        ("int32 a = 1;", {"a": -1}, "int64 b = 1;", {"b": -1}),
        ("int32 a = 1;", {"a": 1}, "int32 a = 1; string b = 2;", {"a": 1, "b": ""}),
        ("int32 a = 1; string b = 2;", {"b": "x"}, "int32 a = 1;", {"a": 0, "b": "x"}),
        ("int32 a = 1; string b = 2; repeated int32 c = 3;", {}, "int32 a = 1;", {"a": 0}),
        ("int32 a = 1;", {"a": 1}, "int32 a = 2;", {"a": 0, "#1": 1}),
        ("int32 a = 1;", {"a": 1}, "repeated int32 a = 1;", {"a": [1]}),
        ("repeated string a = 1;", {"a": ["x", "y"]}, "string a = 1;", {"a": "y"}),
        ("sint32 a = 1;", {}, "int32 a = 1;", {"a": 0}),
        ("string a = 1;", {}, "repeated int32 a = 1;", {"a": []}),
        ("map<string, int32> a = 1;", {"a": {"k": 1}}, "map<string, int64> b = 1;", {"b": {"k": 1}}),
        (
            f"repeated In a = 1; {INNER % 'int32 x = 1; int32 y = 2;'}",
            {"a": [{"x": 1, "y": 2}]},
            f"repeated In a = 1; {INNER % 'int32 z = 1;'}",
            {"a": [{"z": 1, "y": 2}]},
        ),
    ],
)
def test_fields_match_by_number(writer, mapping, reader, event):
    assert read(proto3(writer), mapping, proto3(reader)) == event


@pytest.mark.parametrize(
    ("writer", "mapping", "reader"),
    [
        ("sint32 a = 1;", {"a": 1}, "int32 a = 1;"),
        ("float a = 1;", {"a": 1}, "fixed32 a = 1;"),
        ("repeated int32 a = 1;", {"a": [1, 2]}, "int32 a = 1;"),
        ("string a = 1;", {"a": "ab"}, "repeated int32 a = 1;"),
        (f"In a = 1; {INNER % ''}", {"a": {}}, "string a = 1;"),
        ("map<string, sint32> a = 1;", {"a": {"k": 1}}, "map<string, int32> a = 1;"),
    ],
)
def test_a_field_that_a_consumer_would_misread_is_a_violation(writer, mapping, reader):
    with pytest.raises(SchemaMismatch) as caught:
        read(proto3(writer), mapping, proto3(reader))
    assert [(it.code, it.path) for it in caught.value.violations] == [("type", "/a")]


def test_no_zero_fills_a_required_field_that_the_writer_does_not_have():
    body = "fields: [{name: a, required: true}, {name: b, required: true}]"
    assert read(proto3("int32 a = 1;"), {}, proto3("int32 a = 1; int32 b = 2; int32 c = 3;"), body) == {"a": 0, "c": 0}


def test_another_message_is_rejected_but_another_package_is_not():
    order = proto3("int32 a = 1;")
    assert read(order.replace("shop", "store"), {"a": 1}, order) == {"a": 1}
    with pytest.raises(DecodeError, match=r"expected message shop\.Order, found message shop\.Refund"):
        read(order.replace("Order", "Refund"), {"a": 1}, order)
