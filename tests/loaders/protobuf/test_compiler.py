"""Schemas as a registry holds them."""

import base64

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tests.support.protobuf import proto3
from validator import ContractError
from validator.errors import InfrastructureError
from validator.formats.protobuf import message_at, root_of
from validator.loaders.protobuf.compiler import compile_schema

MONEY = 'syntax = "proto3"; import "google/protobuf/timestamp.proto"; message Money { int64 cents = 1; }'
ORDER = proto3("Money total = 1;", 'import "common/money.proto";')
SEVERAL = 'syntax = "proto3"; package p; message A {} message B { map<string, int32> m = 1; message C {} }'


def in_base64(schema):
    return base64.b64encode(FileDescriptorSet.FromString(schema.descriptors).file[-1].SerializeToString()).decode()


def test_text_and_descriptors_mix_freely():
    from_text = compile_schema(ORDER, {"common/money.proto": MONEY})
    assert [str(field) for field in root_of(from_text).fields] == ["message Money"]
    for order in (ORDER, in_base64(from_text)):
        for money in (MONEY, in_base64(compile_schema(MONEY, {}))):
            assert compile_schema(order, {"common/money.proto": money}) == from_text


@pytest.mark.parametrize(
    ("indexes", "name"),
    [([0], "p.A"), ([1], "p.B"), ([1, 0], "p.B.C"), ([1, 1], "p.B.C"), ([2], None), ([-1], None), ([0, 0], None)],
)
def test_indexes_pick_a_message(indexes, name):
    picked = message_at(compile_schema(SEVERAL, {}), indexes)
    assert (picked and picked.message) == name


def test_a_map_that_a_registry_wrote_out_is_a_map():
    text = proto3("repeated AEntry a = 1; message AEntry { option map_entry = true; string key = 1; bool value = 2; }")
    assert [str(field) for field in root_of(compile_schema(text, {})).fields] == ["map<string, bool>"]


@pytest.mark.parametrize(
    ("source", "references", "message"),
    [
        (ORDER, {}, "'common/money.proto' was not found"),
        ("not a schema", {}, "Expected top-level statement"),
        ("", {}, "defines no message"),
        (proto3("", 'import "../up.proto";'), {"../up.proto": MONEY}, "not a plain path"),
        (proto3("", 'import "/up.proto";'), {"/up.proto": MONEY}, "not a plain path"),
        (proto3("", 'import "a"; import "a/b";'), {"a": "//", "a/b": "//"}, "both a file and a folder"),
        (proto3("", 'import "a";'), {"a": 'import "b";', "b": 'import "a";'}, "circle"),
        ("message A {" * 5000, {}, "recursion limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_schema_is_refused_with_its_cause(source, references, message):
    with pytest.raises(ContractError, match=message):
        compile_schema(source, references)


def test_a_disk_that_fails_is_not_the_schemas_fault(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(InfrastructureError, match="TMPDIR"):
        compile_schema(proto3("int32 never_compiled_before = 1;"), {})
