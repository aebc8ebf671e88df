import json

import pytest

from tests.support.contracts import contract_from, faults
from tests.support.framed import record
from tests.support.schema_registry import frame
from validator import ContractError, Validator
from validator.registry.schema_registry.sources import open_writer_schemas
from validator.settings.model import SchemaRegistrySettings

ORDER = record("Order", qty="int")
GUID = "6f9619ff-8b86-d011-b42d-00c04fc964ff"
FIELDS = "framing: confluent\nfields: [{name: qty, type: integer, constraints: {minimum: 1}}]"


@pytest.fixture
def folder(tmp_path):
    for name in ("order.avsc", "saved.json"):
        (tmp_path / name).write_text(json.dumps(ORDER))
    (tmp_path / "order.json").write_text('{"type": "object"}')
    (tmp_path / "order.proto").write_text('syntax = "proto3"; message Order {} message Refund { int32 qty = 1; }')
    return tmp_path


def opened(folder, text, encoding="utf-8", **settings):
    (folder / "ids.yaml").write_bytes(text.encode(encoding))
    return open_writer_schemas(SchemaRegistrySettings(schema_map=str(folder / "ids.yaml"), **settings))


@pytest.mark.parametrize(
    ("wire_format", "schema_id", "file", "rest"),
    [("avro", 7, "order.avsc", b"\0"), ("avro", "7", "saved.json", b"\0"), ("protobuf", 7, "order.proto", b"\2\2")],
)
def test_a_mapping_of_ids_to_files(folder, wire_format, schema_id, file, rest):
    validate = Validator(contract_from(f"format: {wire_format}\n{FIELDS}"), {schema_id: folder / file}).validate
    assert faults(validate(frame(7, rest))) == [("range", "/qty")]
    assert faults(validate(frame(8, rest))) == [("unknown_schema", "")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_map_file_is_asked_before_the_registry(folder, registry, encoding):
    ids = [registry.add(record(name)) for name in "AB"]
    schemas = opened(folder, f"1: order.json\r\n{GUID}: order.avsc", encoding, schema_registry=registry.url)
    assert [schemas.get(schema_id).format for schema_id in ids] == ["json", "avro"]
    assert [request.path for request in registry.requests] == ["/schemas/ids/2"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("- order.avsc", "not a map of schema ids"),
        ("1: order.avsc\n2:", r"ids\.yaml:2: this id has no path"),
        ("1: order.avsc\nseven: order.avsc", r"ids\.yaml:2: 'seven' is not a schema id"),
        ("1: order.avsc\n01: saved.json", r"ids\.yaml:2: .*twice"),
        ("4294967296: order.avsc", "not a schema id"),
        ("1: absent.avsc", r"absent\.avsc"),
    ],
)
def test_a_bad_map_is_an_error_at_start(folder, text, said):
    with pytest.raises(ContractError, match=said):
        opened(folder, text)
