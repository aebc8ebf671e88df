"""ODCS goes out and back without loss, and passes the standard's own schemas."""

import json

import pytest
from open_data_contract_standard.model import OpenDataContractStandard

from tests.support.contracts import ORDERS, parse_data
from tests.support.odcs import document, loaded, objections
from tests.support.paths import ROOT
from validator import load_contract
from validator.export.files import export_odcs

EVERY_KEY = ROOT / "tests/loaders/format_1.yaml"
HEADING = "name: sample\nversion: 1.10\n"
AVRO = '{"type": "record", "name": "R", "fields": [{"name": "a", "type": "Part"}, {"name": "b", "type": "int"}]}'
PART = '{"type": "enum", "name": "Part", "symbols": ["X", "Y"]}'
JSON_SCHEMA = (
    '{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": {"$ref": "part.json"}}, "odd": 1}'
)
PROTO = 'syntax = "proto3"; package p; message A { int32 x = 1; } message B { string y = 1; map<string, A> z = 2; }'

BODIES = [
    "schema: [{name: a, type: string, allowed_values: [NO, on, 010, 12:30, 2025-03-01, '', 'null', ' x']}]",
    "fields: [{name: 'null', type: string, constraints: {format: uuid}}, {name: a.b, type: uuid, nullable: false}]",
    'description: "one\\n  two: #\\n\\e[2J \\u2028 é"\nfields: [{name: a, type: string, description: "x\\n y \\nz"}]',
    "fields: [{name: a, type: any, nullable: false, allowed_values: [1, true, '1'], constraints: {minimum: 0}}]",
    "fields: [{name: a, type: array}, {name: b, type: map}, {name: c, type: object}, {name: d, items: string}]",
    "fields: [{name: a, type: array, items: {type: array, nullable: true, items: {type: uuid, unit: x}}}]",
    "fields: [{name: a, type: map, constraints: {max_items: 2}, values: {fields: [{name: b, type: date}]}}]",
    "fields: [{name: a, type: string, required: true, severity: info, allowed_values: [x], constraints: {pattern: x}}]",
    "fields: [{name: a, type: string, constraints: {format: dd.MM.yyyy, minimum: 02.01.2020}}]",
    "fields: [{name: a, type: timestamp, encoding: epoch_seconds, constraints: {maximum: 1800000000.5}}]",
    "fields: [{name: a, type: date, constraints: {exclusive_maximum: 2030-01-01}}]",
    "fields: [{name: a, type: decimal, allowed_values: [1.50], constraints: {maximum: 18446744073709551617.10}}]",
    "fields: [{name: a, type: bytes}]\nformat: avro\nframing: confluent\nx-note: {deep: [1, null, 1.10]}",
    "fields: [{name: a, type: date}, {name: b, type: integer, required: true}, {name: c, items: {type: integer}}]\n"
    "quality: [{type: completeness, column: a}, {type: completeness, column: b}, {type: row_count, max: 0},"
    " {type: row_count, tolerance: 10%}, {type: uniqueness, column: [b, a], threshold: 0.999},"
    " {type: freshness, name: not old, column: a, max_age: 36h}, {type: uniqueness, column: 'c[]'},"
    " {type: referential_integrity, column: b, ref: t.x, severity: warning, description: Known.},"
    " {type: custom_sql, query: 'select true as passed;'}, {type: custom_sql, query: select passed from t}]",
]
# The file to export comes first.
OVER_SCHEMAS = [
    {
        "c/1.yaml": HEADING + "schema: ../r.avsc\nprimary_key: b\nfields: [{name: b, constraints: {minimum: 1}}]",
        "r.avsc": AVRO,
        "Part.avsc": PART,
    },
    {"r.avsc": AVRO, "Part.avsc": PART},
    {
        "c.yaml": HEADING + "schema: s.json\nadditional_fields: reject\nquality: {type: completeness, column: a}",
        "s.json": JSON_SCHEMA,
        "part.json": '{"type": "string", "enum": ["x"]}',
    },
    {"s.json": JSON_SCHEMA, "part.json": '{"type": "object"}'},
    {
        "c.yaml": HEADING + "schema: s.json\ndraft: 4\nrefs: {'https://example.com/': c/}",
        "s.json": '{"properties": {"a": {"$ref": "https://example.com/part.json"}}}',
        "c/part.json": '{"type": "integer"}',
    },
    {"list.json": '{"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "array"}'},
    {"c.yaml": HEADING + "schema: s.proto#p.B", "s.proto": PROTO},
    {"s.proto#p.B": PROTO},
]


def check_round_trip(path):
    text = export_odcs(str(path)).text
    assert loaded(text) == load_contract(path)
    assert objections(text) == []
    assert OpenDataContractStandard.from_string(text).schema_[0].name == load_contract(path).name


@pytest.mark.parametrize("path", [ORDERS, EVERY_KEY], ids=lambda path: path.name)
def test_a_whole_contract_comes_back(path):
    check_round_trip(path)


@pytest.mark.parametrize("files", [*({"c.yaml": HEADING + body} for body in BODIES), *OVER_SCHEMAS])
def test_each_corner_comes_back_with_no_other_file(tmp_path, files):
    (tmp_path / "c").mkdir()
    for name, text in files.items():
        (tmp_path / name.partition("#")[0]).write_text(text, encoding="utf-8")
    check_round_trip(tmp_path / next(iter(files)))


def test_it_passes_the_published_schema_of_3_1(corpora):
    schema = corpora / "odcs-standard/schema/odcs-json-schema-v3.1.0.json"
    assert [objections(export_odcs(str(path)).text, schema) for path in (ORDERS, EVERY_KEY)] == [[], []]


def test_other_tools_find_the_promises_under_the_standards_keys():
    exported = parse_data(export_odcs(str(EVERY_KEY)).text, "c.yaml")
    (table,) = exported["schema"]
    named = {it["name"]: it for it in table["properties"]}
    assert named["fee"]["logicalTypeOptions"] == {"minimum": 0, "exclusiveMaximum": 100}
    assert named["method"]["quality"][0]["arguments"] == {"validValues": ["card", "NO"]}
    assert named["payer"]["properties"][0]["relationships"][0]["to"] == "customers.id"
    assert [rule.get("metric") for rule in table["quality"] if "metric" in rule] == ["rowCount", "duplicateValues"]
    assert (exported["slaProperties"][0]["element"], exported["team"]) == ("payments.settled_at", {"name": "billing"})


def test_an_edit_under_the_standards_keys_counts():
    text = export_odcs(str(EVERY_KEY)).text.replace("[1, 1000]", "[5, 1000]").replace("maxItems: 9", "maxItems: 3")
    contract = loaded(text)
    assert (contract.quality[1].min, contract.shape.fields["lines"].constraints.max_items) == (5, 3)


def test_an_odcs_document_goes_out_as_it_came(tmp_path):
    text = document("{name: a}", rest="  - {name: refunds}\nprice: {priceAmount: 1}  # a month\n")
    (tmp_path / "c.yaml").write_text(text)
    assert export_odcs(str(tmp_path / "c.yaml")).text == text


def test_a_rule_that_is_deleted_from_the_export_is_gone():
    exported = parse_data(export_odcs(str(EVERY_KEY)).text, "c.yaml")
    rules = exported["schema"][0]["quality"]
    rules[:] = (rule for rule in rules if rule.get("type") != "sql")
    kept = [check.name for check in load_contract(EVERY_KEY).quality if check.type != "custom_sql"]
    assert [check.name for check in loaded(json.dumps(exported)).quality] == kept
