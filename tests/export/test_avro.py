import json
from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO
from uuid import UUID

import fastavro
import pytest

from tests.support.contracts import ORDERS, contract_from
from tests.support.paths import ROOT
from validator import Validator, load_contract
from validator.export.avro import as_avro
from validator.loaders.folder import load_histories

RECORD = {"type": "record", "name": "R", "fields": [{"name": "a", "type": "int", "aliases": ["b"]}]}


def parsed(contract):
    return fastavro.parse_schema(json.loads(as_avro(contract).text))


@pytest.mark.parametrize(
    ("keys", "avro", "lost"),
    [
        ("type: integer, constraints: {minimum: 1}", "long", "'minimum'"),
        ("type: string, nullable: true", ["null", "string"], None),
        ("type: string, severity: warning", ["null", "string"], None),
        ("type: string, allowed_values: [a, b]", {"type": "enum", "name": "SampleX", "symbols": ["a", "b"]}, None),
        ("type: string, allowed_values: [a-b]", "string", "'allowed_values'"),
        ("type: timestamp", {"type": "long", "logicalType": "timestamp-micros"}, None),
        ("type: timestamp, encoding: epoch_millis", {"type": "long", "logicalType": "timestamp-millis"}, None),
        ("type: timestamp, encoding: epoch_seconds", "long", "its unit"),
        ("type: decimal", "string", "its type"),
        ("type: map, values: boolean", {"type": "map", "values": "boolean"}, None),
        ("type: any, nullable: true", ["null", "boolean", "long", "double", "string"], "arrays and objects"),
    ],
)
def test_a_field_becomes_the_nearest_type_and_names_the_rest(keys, avro, lost):
    export = as_avro(contract_from(f"fields: [{{name: x, required: true, {keys}}}]"))
    assert json.loads(export.text)["fields"][0]["type"] == avro
    assert [loss.startswith(f"field 'x': {lost}") for loss in export.losses] == ([True] if lost else [])


def test_names_that_avro_forbids_are_changed_and_stay_apart():
    inner = "fields: [{name: z, type: string}]"
    contract = contract_from(f"fields: [{{name: a-b, {inner}}}, {{name: a_b, {inner}}}, {{name: 1é, {inner}}}]")
    assert [field["name"] for field in parsed(contract)["fields"]] == ["a_b_2", "a_b", "_1_"]
    assert as_avro(contract).losses[0] == "field 'a-b': its name, which Avro forbids: it is a_b_2"


def test_what_fastavro_writes_with_the_schema_passes_a_gate_that_uses_it():
    fields = """fields:
      - {name: id, type: uuid, required: true}
      - {name: sum, type: decimal, constraints: {precision: 9, scale: 2}}
      - {name: at, type: timestamp}
      - {name: days, type: array, items: date}
      - {name: left_out, type: bytes}"""
    contract, written = contract_from(fields), BytesIO()
    event = {"id": UUID(int=7), "sum": Decimal("19.99"), "at": datetime(2025, 3, 1, tzinfo=UTC), "days": [date.max]}
    fastavro.schemaless_writer(written, parsed(contract), event)
    over_schema = contract_from(f"schema: s.avsc\n{fields}", {"s.avsc": as_avro(contract).text})
    assert Validator(over_schema).validate(written.getvalue()).violations == ()


def test_an_avro_schema_goes_out_as_it_came():
    body = "schema: s.avsc\nfields: [{name: a, constraints: {maximum: 5}}]\nrules: {name: odd, check: event.a % 2 == 1}"
    export = as_avro(contract_from(body, {"s.avsc": json.dumps(RECORD)}))
    assert json.loads(export.text) == RECORD
    assert export.losses == ("field 'a': 'maximum'", "rule 'odd'")


@pytest.mark.parametrize("path", [ORDERS, ROOT / "tests/loaders/format_1.yaml"], ids=lambda path: path.name)
def test_fastavro_parses_a_whole_contract(path):
    contract = load_contract(path)
    assert [field["name"] for field in parsed(contract)["fields"]] == list(contract.shape.fields)


def test_fastavro_parses_every_table_of_the_odcs_examples(corpora):
    for path in (corpora / "odcs-standard/examples").rglob("*.odcs.yaml"):
        for history in load_histories(path).values():
            assert len(parsed(history.newest)["fields"]) == len(history.newest.shape.fields)
