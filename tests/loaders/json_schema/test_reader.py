"""Loading a JSON Schema: its draft, its references, what is not enforced, and its mistakes."""

import json
import socket

import pytest

from tests.support.contracts import contract_from, faults
from tests.support.json_schemas import DRAFT_7, schema_contract
from validator import ContractError, Validator, load_contract

ID = {"type": "object", "properties": {"id": {"type": "integer"}}}
MONEY = "https://example.com/schemas/money.json"


def refuses_text_id(contract):
    return faults(Validator(contract).validate({"id": "7"})) == [("type", "/id")]


def with_id(reference, **more):
    return {"type": "object", "properties": {"id": {"$ref": reference}}, **more}


@pytest.mark.parametrize(
    ("keywords", "given", "draft", "inferred"),
    [
        ({"$schema": "https://json-schema.org/draft-07/schema"}, None, "7", False),
        ({"$schema": "http://json-schema.org/draft/2019-09/schema#"}, "4", "2019-09", False),
        ({"$schema": "https://example.com/our-own-meta"}, None, "2020-12", True),
        ({"$schema": "https://example.com/our-own-meta"}, "draft-06", "6", False),
        ({"$id": "/orders/1.0.0"}, None, "2020-12", True),
        ({"minimum": 0, "exclusiveMinimum": True}, None, "4", True),
        ({"id": "orders"}, None, "4", True),
        ({"items": [{}]}, None, "7", True),
        ({"items": [{}], "unevaluatedItems": False}, None, "2019-09", True),
    ],
)
def test_the_draft_is_stated_given_or_inferred(keywords, given, draft, inferred):
    contract = schema_contract(ID | keywords, draft=given)
    assert (contract.schema.draft, contract.schema.draft_inferred) == (draft, inferred)
    assert refuses_text_id(contract)


@pytest.mark.parametrize(
    ("file", "name", "content"),
    [
        ("orders.v2", "orders.v2", json.dumps(ID).encode()),
        ("orders.schema.json", "orders", json.dumps(ID, indent=1).replace("\n", "\r\n").encode("utf-8-sig")),
        ("orders.json", "orders", json.dumps(ID).encode("utf-16")),
        ("orders.yaml", "orders", b"type: object\nproperties:\n  id: {type: integer}"),
    ],
)
def test_a_bare_schema_is_named_for_its_file_however_it_was_saved(tmp_path, file, name, content):
    (tmp_path / file).write_bytes(content)
    contract = load_contract(tmp_path / file)
    assert (contract.name, contract.version) == (name, "1")
    assert refuses_text_id(contract)


@pytest.mark.parametrize(
    ("schema", "files", "refs"),
    [
        (with_id("parts/id.json"), {"parts/id.json": {"$ref": "../n.yaml"}, "n.yaml": "type: integer"}, None),
        (with_id("id#/$defs/id", **{"$id": MONEY}), {"id.json": {"$defs": {"id": {"type": "integer"}}}}, None),
        (with_id(MONEY), {"m.json": {"type": "integer"}}, {MONEY: "m.json"}),
        (with_id(MONEY), {"lib/money.json": {"type": "integer"}}, {"https://example.com/schemas/": "lib"}),
        (with_id("urn:money"), {"lib/any.json": {"$id": "urn:money", "type": "integer"}}, {"urn:": "lib"}),
    ],
)
def test_a_reference_leads_to_a_local_file(schema, files, refs):
    assert refuses_text_id(schema_contract(schema, files, refs=refs))


def test_refs_can_give_a_parsed_schema(tmp_path):
    (tmp_path / "event.json").write_text(json.dumps(with_id(MONEY)))
    assert refuses_text_id(load_contract(tmp_path / "event.json", refs={MONEY: {"type": "integer"}}))


def test_a_contract_gives_its_schemas_refs_and_draft():
    files = {"event.json": json.dumps(with_id(MONEY)), "m.json": '{"type": "integer"}'}
    contract = contract_from(f"schema: event.json\ndraft: 4\nrefs: {{'{MONEY}': m.json}}", files)
    assert faults(Validator(contract).validate(b'{"id": 3.0}')) == [("type", "/id")]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("schema: event.json\ndraft: 3", "'draft' must be a JSON Schema draft"),
        ("schema: event.json\nrefs: [a.json]", "'refs' must map each address"),
        ("schema: event.json\nrefs: {a: 'https://example.com/a'}", "nothing is ever fetched"),
        ("fields: [{name: a, type: string}]\ndraft: 7", "'schema' names none"),
        ("schema: event.avsc\ndraft: 7", "the schema is for avro"),
    ],
)
def test_bad_refs_or_draft_in_a_contract_are_refused(body, complaint):
    with pytest.raises(ContractError, match=complaint):
        contract_from(body, {"event.json": json.dumps(ID), "event.avsc": '"string"'})


def test_a_pointer_picks_a_schema_out_of_a_larger_file():
    api = {"openapi": "3.1.0", "components": {"schemas": {"Order": with_id("#/components/schemas/Id")}}}
    api["components"]["schemas"]["Id"] = {"type": "integer"}
    assert refuses_text_id(contract_from("schema: api.json#/components/schemas/Order", {"api.json": json.dumps(api)}))


def test_a_web_address_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/id.json"
        with pytest.raises(ContractError, match=r"nothing is ever fetched.*'refs'"):
            schema_contract(with_id(address, **{"$schema": address}))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("keywords", "sentence"),
    [
        ({"format": "money"}, "the format 'money' is unknown"),
        ({"requird": ["id"]}, "Did you mean 'required'?"),
        ({"nullable": True}, 'Add "null"'),
        ({"$schema": DRAFT_7, "unevaluatedProperties": False}, "draft 7 has no keyword 'unevaluatedProperties'"),
        ({"$schema": DRAFT_7, "not": {"$ref": "#/properties/id", "minimum": 1}}, "ignores 'minimum' beside '$ref'"),
        ({"maxLength": 2}, "'maxLength' does not apply to type object"),
        ({"not": {"type": "array", "required": ["id"]}}, "'required' does not apply to type array"),
        ({"then": {"required": ["id"]}}, "'then' does nothing without 'if'"),
        ({"contentEncoding": "base64"}, "only describes the text"),
        ({"$schema": "https://example.com/meta"}, "read as draft 2020-12"),
    ],
)
def test_what_cannot_be_enforced_is_listed(keywords, sentence):
    [listed] = schema_contract(ID | keywords).unenforced
    assert listed.startswith("event:1: ")
    assert sentence in listed


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "only drafts 4, 6, 7"),
        ({"$schema": DRAFT_7, "exclusiveMinimum": True}, "Draft 4 has true or false here"),
        ({"not": {"$ref": "#/properties/di"}}, "leads nowhere"),
        ({"not": {"$ref": "#nowhere"}}, "names no anchor"),
        ({"not": {"$ref": "missing.json"}}, "names no file"),
        ({"allOf": [{"$ref": "#"}]}, "refers back to itself"),
        ({"patternProperties": {"(": {}}}, "not a valid ECMA-262"),
        ({"multipleOf": 0}, "a number above 0"),
    ],
)
def test_a_mistake_is_refused(keywords, complaint):
    with pytest.raises(ContractError, match=complaint):
        schema_contract(ID | keywords)


def test_mistakes_come_all_at_once_each_with_its_line():
    with pytest.raises(ContractError) as raised:
        schema_contract("type: object\nproperties:\n  a: {type: int}\n  b: {required: true}\n  c: {pattern: '('}")
    assert [problem.place.line for problem in raised.value.problems] == [3, 4, 5]
    assert raised.value.problems[0].hint == "Did you mean 'integer'?"


def test_references_that_double_at_each_step_are_refused_or_cut_short():
    def doubling(combine):
        steps = {f"d{n}": combine({"$ref": f"#/$defs/d{n + 1}"}) for n in range(30)}
        return {"$ref": "#/$defs/d0", "$defs": steps | {"d30": {"type": "integer"}}}

    with pytest.raises(ContractError, match="limit"):
        schema_contract(doubling(lambda part: {"allOf": [part, part]}))
    contract = schema_contract(doubling(lambda part: {"type": "object", "properties": {"a": part, "b": part}}))
    assert faults(Validator(contract).validate({"a": {"b": 1}})) == [("type", "/a/b")]


OPENAPI = """\
openapi: {version}
components:
  schemas:
    Order:
      type: object
      properties:
        note: {{type: string, nullable: true, example: gift}}
        total: {{$ref: amount.yaml}}
"""


def openapi_contract(folder, version):
    (folder / "api.yaml").write_text(OPENAPI.format(version=version))
    (folder / "amount.yaml").write_text("{type: number, nullable: true, minimum: 0, exclusiveMinimum: true}")
    (folder / "c.yaml").write_text("{name: c, version: 1, schema: 'api.yaml#/components/schemas/Order'}")
    return load_contract(folder / "c.yaml")


def test_openapi_3_0_keeps_its_own_meaning(tmp_path):
    contract = openapi_contract(tmp_path, "3.0.3")
    assert contract.unenforced == ()
    assert faults(Validator(contract).validate({"note": None, "total": None})) == []
    assert faults(Validator(contract).validate({"note": 1, "total": 0})) == [("type", "/note"), ("range", "/total")]


def test_openapi_3_1_has_no_nullable(tmp_path):
    assert faults(Validator(openapi_contract(tmp_path, "3.1.0")).validate({"note": None})) == [("type", "/note")]
