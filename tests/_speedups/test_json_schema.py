"""Under a JSON Schema, the streaming validator must give the same verdict as plain Python."""

import json
from itertools import combinations

import pytest

from tests._speedups.test_json import TEXTS
from tests.support.json_schemas import DRAFT_4, encode, schema_contract, suite_groups
from tests.support.twins import StreamingTwins
from validator import load_contract

KEYWORDS = [
    *({"type": kind} for kind in ("integer", "number", "string", "boolean", "null", "array", "object")),
    *({"type": ["string", "null"]}, {"enum": ["a", 1, None]}, {"enum": [[], True]}, {"const": "a"}),
    *({"minimum": 0.3}, {"exclusiveMinimum": 0}, {"exclusiveMaximum": 1}, {"maximum": 2**53}, {"multipleOf": 0.1}),
    *({"minLength": 2}, {"maxLength": 1}, {"pattern": "^a$"}, {"format": "date"}, {"format": "ipv4"}),
    *({"items": False}, {"items": {"type": "null"}}, {"minItems": 1}, {"maxItems": 1}, {"uniqueItems": True}),
    *({"required": ["a"]}, {"properties": {"a": False}}, {"properties": {"a": {"type": "string"}}}),
    *({"additionalProperties": False}, {"additionalProperties": {"minimum": 2}}),
    *({"minProperties": 1}, {"maxProperties": 0}, {"not": {"type": "array"}}, {"$ref": "#"}),
]
VALUES = [f'{{"a":{text}}}'.encode() for text in TEXTS if len(text) < 50]


def accepted(schema, values=VALUES):
    return sum(map(StreamingTwins(schema_contract(schema), ["a"]).agree_on, values))


@pytest.mark.parametrize("keyword", KEYWORDS, ids=json.dumps)
def test_each_keyword(keyword):
    assert 0 < accepted({"properties": {"a": keyword}}) < len(VALUES)


@pytest.mark.slow
def test_each_pair_of_keywords():
    assert sum(accepted({"properties": {"a": one | other}}) for one, other in combinations(KEYWORDS, 2)) > 1000


def test_draft_4_has_its_own_integers():
    assert accepted({"$schema": DRAFT_4, "properties": {"a": {"type": "integer"}}}, [b'{"a":1}', b'{"a":1.0}']) == 1


def test_only_the_outermost_object_of_a_recursive_schema_is_the_event():
    schema = {"properties": {"a": {"type": "integer"}, "next": {"$ref": "#"}}}
    assert accepted(schema, [b'{"a":1,"next":{"a":2}}', b'{"next":{"a":2}}', b'{"next":{"a":"x"}}']) == 2


@pytest.mark.slow
def test_the_json_schema_test_suite(corpora, tmp_path):
    draft = "draft7"
    refs, count = {"http://localhost:1234/": corpora / "json-schema-test-suite" / "remotes"}, 0
    for _, group in suite_groups(corpora, draft):
        # The scanner reads only objects, so each case becomes a field.
        (tmp_path / "field.json").write_bytes(encode(group["schema"]))
        (tmp_path / "schema.json").write_text('{"properties": {"a": {"$ref": "field.json"}}}')
        twins = StreamingTwins(load_contract(tmp_path / "schema.json", refs=refs, draft=draft))
        count += sum(twins.agree_on(encode({"a": case["data"]})) for case in group["tests"])
    assert count > 300
