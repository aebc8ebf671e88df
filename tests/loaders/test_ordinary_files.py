"""Schemas as people really save them, and the files that are mistaken for schemas."""

import json
from pathlib import Path

import pytest

from validator.contract.model import Format
from validator.errors import ContractError
from validator.loaders.contract_file import load_contract, read_contract
from validator.loaders.folder import load_histories
from validator.loaders.sources import MemorySources, SourceFile
from validator.validation.checker import Checker

RECORD = {"type": "record", "name": "Trip", "fields": [{"name": "km", "type": "long"}]}
OBJECT = {"type": "object", "properties": {"km": {"type": "integer"}}}
AVRO, DRAFT_7 = "application/vnd.apache.avro+json;version=1.9.0", "application/schema+yaml;version=draft-07"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def named(schema):
    return load_contract(saved("contract.yaml", f"name: trips\nversion: 1\nschema: '{schema}'"))


def accepts(contract, *values):
    return [Checker(contract).check_mapping({"km": value}).valid for value in values]


@pytest.mark.parametrize("load", [load_contract, named], ids=["alone", "in a contract"])
@pytest.mark.parametrize("name", ["trip.avro", "trip.json", "1-0-0"])
def test_an_avro_schema_is_known_by_its_content(name, load):
    contract = load(saved(name, f"/* A comment */ {json.dumps(RECORD)}"))
    assert (contract.format, accepts(contract, 1, "x")) == (Format.AVRO, [True, False])


def test_avro_schemas_saved_as_json_are_found_in_a_folder_and_beside_each_other():
    saved("schemas/Trip.json", RECORD)
    saved("schemas/tour.json", {"type": "record", "name": "Tour", "fields": [{"name": "first", "type": "Trip"}]})
    assert "first.km" in load_histories("schemas")["tour"].newest.shape.paths


def test_a_json_schema_with_a_record_as_its_example_stays_json():
    assert load_contract(saved("s.json", OBJECT | {"examples": [RECORD]})).format is Format.JSON


def api(message, **schemas):
    components = {"messages": {"trip": message}, "schemas": schemas}
    return saved("api.json", {"asyncapi": "3.0.0", "components": components}) + "#/components/messages/trip"


@pytest.mark.parametrize("step", ["", "/payload"])
@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"name": "Trip", "payload": OBJECT}, Format.JSON),
        ({"payload": {"schema": OBJECT}}, Format.JSON),
        ({"payload": {"schemaFormat": DRAFT_7, "schema": OBJECT}}, Format.JSON),
        ({"payload": {"$ref": "#/components/schemas/wrapped"}}, Format.JSON),
        ({"payload": {"allOf": [{"$ref": "#/components/schemas/wrapped"}]}}, Format.JSON),
        ({"payload": {"schemaFormat": AVRO, "schema": RECORD}}, Format.AVRO),
        ({"payload": {"schemaFormat": AVRO, "schema": {"$ref": "avro/trip.avsc"}}}, Format.AVRO),
        ({"schemaFormat": AVRO, "payload": RECORD}, Format.AVRO),
    ],
    ids=["plain", "no format", "wrapped", "referred to", "nested", "avro", "avro file", "version 2"],
)
def test_an_asyncapi_payload_is_enforced(message, expected, step):
    saved("avro/trip.avsc", RECORD)
    contract = named(api(message, wrapped={"schemaFormat": DRAFT_7, "schema": OBJECT}) + step)
    assert (contract.format, accepts(contract, 1, "x")) == (expected, [True, False])


@pytest.mark.parametrize(
    ("media_type", "km", "good", "bad"),
    [
        ("application/vnd.oai.openapi;version=3.0.0", {"type": "integer", "nullable": True}, None, "x"),
        (DRAFT_7, {"items": [{"type": "integer"}]}, [1, "x"], ["x"]),
    ],
)
def test_schema_format_chooses_the_dialect(media_type, km, good, bad):
    message = {"payload": {"schemaFormat": media_type, "schema": {"$ref": "#/components/schemas/trip"}}}
    assert accepts(named(api(message, trip={"properties": {"km": km}})), good, bad) == [True, False]


def test_each_message_of_a_choice_is_enforced():
    text = {"properties": {"km": {"type": "string"}}}
    assert accepts(named(api({"oneOf": [{"payload": OBJECT}, {"payload": text}]})), 1, "x", []) == [True, True, False]


@pytest.mark.parametrize(("pointer", "said"), [(True, r"as a \.proto file"), (False, "an AsyncAPI document")])
def test_what_would_enforce_nothing_is_refused_unless_it_is_already_stored(pointer, said):
    path = api({"payload": {"schemaFormat": "application/vnd.google.protobuf;version=3", "schema": "message"}})
    with pytest.raises(ContractError, match=said):
        named(path if pointer else "api.json")
    stored = MemorySources({it: Path(it).read_bytes() for it in ("contract.yaml", "api.json")}, is_history=True)
    assert read_contract(SourceFile("contract.yaml", stored)).unenforced


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^[+-\d]+$", "+1-2", ","),
        (r"^[\d-.-z]+$", "1-.z", "a"),
        (r"^[^\s-_]+$", "ab", "a-b"),
        (r"^{\w{2}}$", "{ab}", "{a}"),
        (r"^a[^]b$", "a\nb", "ab"),
    ],
)
def test_a_pattern_means_what_it_does_in_javascript(pattern, good, bad):
    schema = load_contract(saved("s.json", {"properties": {"km": {"type": "string", "pattern": pattern}}}))
    field = {"name": "km", "type": "string", "constraints": {"pattern": pattern}}
    fields = load_contract(saved("c.json", {"name": "trips", "version": 1, "fields": [field]}))
    assert accepts(schema, good, bad) == accepts(fields, good, bad) == [True, False]
    keys = {"properties": {"km": {"type": "object", "patternProperties": {pattern: False}}}}
    assert accepts(load_contract(saved("k.json", keys)), {good: 1}, {bad: 1}) == [False, True]


def test_a_key_may_be_repeated_only_with_the_same_value():
    twice = '{"type": "object", "properties": {"km": {"type": "integer", "const": 1}, "km": %s}}'
    assert accepts(load_contract(saved("s.json", twice % '{"const": 1, "type": "integer"}')), 1, 2) == [True, False]
    for other in ("true", '"1"', "2"):
        with pytest.raises(ContractError, match="'km' is repeated"):
            load_contract(saved("s.json", twice % f'{{"type": "integer", "const": {other}}}'))


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("trips.avdl", "record Trip { long km; }", "avro-tools idl2schemata trips.avdl"),
        ("trips.txt", '@namespace("a")\nprotocol Trips { record Trip { long km; } }', "Avro IDL"),
        ("trips.avpr", {"protocol": "Trips", "types": [RECORD]}, "an Avro protocol"),
        ("v.json", {"subject": "t", "version": 1, "schema": json.dumps(RECORD)}, "jq -r .schema v.json > v.avsc"),
        ("v.json", {"schemaType": "PROTOBUF", "schema": "message Trip {}"}, "> v.proto"),
        ("d.yaml", "dataContractSpecification: 1.2.0\nid: a\nmodels: {}", "datacontract export odcs d.yaml"),
        ("a.yaml", "asyncapi: 3.0.0\ncomponents: {messages: {trip: {}}}", "a.yaml#/components/messages/trip"),
    ],
)
def test_a_format_that_is_not_read_is_named_with_the_step_that_converts_it(validator, name, content, said):
    saved(name, content)
    for load in (load_contract, named):
        with pytest.raises(ContractError) as refusal:
            load(name)
        assert said in str(refusal.value)
    assert said in validator("init", name).err


def test_java_properties_are_not_taken_for_settings_and_are_not_quoted(validator):
    saved("client.properties", '# From: the console\n\nsasl.jaas.config=Plain required \\\n  password="hush";\n')
    run = validator("run", "--config", "client.properties")
    assert (run.code, "Java properties file" in run.err, "hush" in run.err) == (2, True, False)
