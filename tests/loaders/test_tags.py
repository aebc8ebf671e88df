"""A schema's own tags mark its personal fields."""

import json

import pytest

from validator import load_contract

TAGS = {"a": ["PII"], "b": ["pii_email", "other"], "c": ["Sensitive"], "d": ["NON_PII"], "e": ["SHIPPING", "PUBLIC"]}
AVRO = [{"name": name, "type": "int", "confluent:tags": tags} for name, tags in TAGS.items()]
JSON = {name: {"type": "integer", "confluent:tags": tags} for name, tags in TAGS.items()}
PROTOBUF = "".join(
    f"int32 {name} = {number} [(confluent.field_meta) = {{tags: {json.dumps(tags)}}}];"
    for number, (name, tags) in enumerate(TAGS.items(), 1)
)
SCHEMAS = {
    "pay.avsc": json.dumps({"type": "record", "name": "Pay", "fields": AVRO}),
    "pay.json": json.dumps({"type": "object", "properties": JSON}),
    "pay.proto": f'syntax = "proto3"; import "confluent/meta.proto"; message Pay {{ {PROTOBUF} }}',
}


@pytest.mark.parametrize("file", SCHEMAS)
def test_a_tag_for_personal_data_sets_pii(tmp_path, file):
    (tmp_path / file).write_text(SCHEMAS[file])
    (tmp_path / "pay.yaml").write_text(f"name: pay\nversion: 1\nschema: {file}\n")

    for path in (file, "pay.yaml"):
        assert [name for name, it in load_contract(tmp_path / path).shape.fields.items() if it.pii] == ["a", "b", "c"]
