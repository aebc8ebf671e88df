import json
from pathlib import Path

import pytest

from tests.support.contracts import faults, parse_data
from validator import Validator
from validator.errors import UsageError
from validator.validate.validate import validate_file

JSON_SCHEMA = {
    "description": "An order.",
    "type": "object",
    "required": ["id"],
    "properties": {"id": {"type": "integer"}, "email": {"type": "string"}},
}
AVRO = {
    "type": "record",
    "name": "Order",
    "fields": [{"name": "id", "type": "long"}, {"name": "email", "type": ["null", "string"], "default": None}],
}
PROTO = 'syntax = "proto3"; message Other { int32 a = 1; } message Sale { int64 id = 1; string email = 2; }'
YAML = "type: object\nproperties:\n  id: {type: integer}\n  email: {type: string}\n"


@pytest.mark.parametrize("output", [None, "contracts/order/1.yaml"])
@pytest.mark.parametrize(
    ("sample", "content"),
    [
        ("order.json", json.dumps(JSON_SCHEMA, indent=2)),
        ("order", json.dumps(JSON_SCHEMA)),
        ("order", YAML),
        ("order.yaml", YAML),
        ("api.json#/components/order", json.dumps({"components": {"order": JSON_SCHEMA}})),
        ("order.avsc", json.dumps(AVRO)),
        ("order.proto#Sale", PROTO),
    ],
    ids=lambda value: value[:12],
)
def test_a_schema_file_is_named_and_keeps_validating(init, sample, content, output):
    Path(sample.partition("#")[0]).write_text(content)
    contract, _ = init(sample, output=output)
    assert (contract.name, contract.shape.fields["email"].pii) == ("order", True)
    assert contract.schema is not None
    assert Validator(contract).validate({"id": 1}).valid
    assert faults(Validator(contract).validate({"id": [1]})) == [("type", "/id")]


@pytest.mark.parametrize("schema", [JSON_SCHEMA, AVRO], ids=["json", "avro"])
def test_a_schema_with_no_file_is_listed_as_fields_or_saved_beside_the_contract(init, schema):
    listed, _ = init("-", input=json.dumps(schema))
    assert (listed.schema, listed.shape.fields["id"].required) == (None, True)
    assert init("-", input=json.dumps(schema), output="orders/1.yaml")[0].schema is not None


def test_a_saved_schema_overwrites_nothing(init):
    Path("1.avsc").write_text("mine")
    with pytest.raises(UsageError, match=r"1\.avsc: this file exists"):
        init("-", input=json.dumps(AVRO), output="1.yaml")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"1.avsc": "mine"}


def test_a_schema_after_a_stray_line_is_not_taken_for_an_event(init):
    Path("order.json").write_text(f"// Orders\n{json.dumps(JSON_SCHEMA, indent=2)}")
    with pytest.raises(UsageError, match=r"order\.json:1"):
        init("order.json")


def test_a_contract_is_no_sample(init):
    Path("orders.yaml").write_text("name: orders\nversion: 1\nfields: [{name: id, type: string}]")
    with pytest.raises(UsageError, match="a contract already"):
        init("orders.yaml")


@pytest.mark.parametrize("output", [None, "1.yaml"])
@pytest.mark.parametrize("folder", ["apache-avro", "fink-ztf-avro"])
def test_a_draft_from_an_avro_container_accepts_its_records(corpora, init, folder, output):
    sample = min(
        path for path in (corpora / folder).rglob("*.avro") if folder != "apache-avro" or "weather" in path.name
    )
    init(sample, output=output)
    report = validate_file(output or "draft.yaml", str(sample))
    assert (report.valid > 0, report.quarantined) == (True, 0)


def test_drafts_from_wikimedias_schemas_accept_their_examples(corpora, init):
    paths = sorted((corpora / "wikimedia-event-schemas" / "primary" / "mediawiki").rglob("1.0.0.yaml"))[::4]
    examples = 0
    for path in paths:
        schema = parse_data(path.read_text(), path.name)
        for contract, _ in (init(path), init("-", input=json.dumps(schema))):
            for example in schema.get("examples", ()):
                examples += 1
                assert faults(Validator(contract).validate(example)) == [], path
    assert examples
