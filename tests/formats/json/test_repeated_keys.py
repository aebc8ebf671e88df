"""A repeated key is found wherever JSON is read, and nothing else is taken for one."""

import json
from base64 import b64encode
from contextlib import nullcontext
from random import Random

import pytest

from tests.support.contracts import contract_from, faults
from tests.support.schema_registry import frame
from tests.support.twins import without_compiled_code
from validator.formats.codec import ReadOptions
from validator.formats.json import repeated_keys as json_keys
from validator.validation.checker import Checker

FIELDS = "fields: [{name: a, type: any}, {name: b, type: any}]"
KEYS = [
    '"a"',
    '"\\u0061"',
    '"b"',
    '"c"',
    '":"',
    '"\\u003a"',
    '"\\u003A"',
    '"\\\\u003a"',
    '"\\""',
    '"é"',
    '"\\u00e9"',
    '""',
]
SCALARS = [*KEYS, "1", "1.50", "null", '"{\\"a\\":1,\\"a\\":2}"', '"\\\\"', '"\\\\\\u003a"', '"08:00"']
CLOUD_EVENT = '{"specversion":"1.0","id":"1","source":"s","type":"t",%s}'


def schema(**keywords):
    text = json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **keywords})
    return "schema: s.json", {"s.json": text}


def in_base64(text):
    return json.dumps(b64encode(text.encode()).decode())


JSON_TEXT = {"contentMediaType": "application/json"}
# Each place where JSON is read: the contract, how a record holds the JSON, and the code for a repeated key.
PLACES = {
    "fields": ((FIELDS,), str, "malformed"),
    "an undeclared field": ((FIELDS,), '{{"other":[{}]}}'.format, "malformed"),
    "a map": (("fields: [{name: m, type: map, values: {type: integer}}]",), '{{"m":{}}}'.format, "malformed"),
    "JSON Schema": (schema(type="object"), str, "malformed"),
    "framed": ((f"framing: confluent\n{FIELDS}",), lambda text: frame(1, text.encode()).decode(), "malformed"),
    "Connect": ((f"envelope: connect\n{FIELDS}",), '{{"schema":null,"payload":{}}}'.format, "malformed"),
    "Debezium's before": ((f"envelope: debezium\n{FIELDS}",), '{{"op":"d","before":{}}}'.format, "malformed"),
    "CloudEvents": ((f"envelope: cloudevents\n{FIELDS}",), lambda text: CLOUD_EVENT % f'"data":{text}', "malformed"),
    "data_base64": (
        (f"envelope: cloudevents\n{FIELDS}",),
        lambda text: CLOUD_EVENT % f'"data_base64":{in_base64(text)}',
        "malformed",
    ),
    "JSON in a string": (schema(**JSON_TEXT), json.dumps, "format"),
    "JSON in base64": (schema(contentEncoding="base64", **JSON_TEXT), in_base64, "format"),
}


@pytest.fixture(params=[nullcontext, without_compiled_code], ids=["as installed", "Python alone"])
def installation(request):
    with request.param():
        yield


@pytest.mark.usefixtures("installation")
@pytest.mark.parametrize(("source", "wrap", "code"), PLACES.values(), ids=PLACES)
def test_a_repeated_key_is_a_violation_by_default(source, wrap, code):
    contract = contract_from(*source)
    good, bad = wrap('{"a":-500,"b":5}').encode(), wrap('{"a":-500,"a":5}').encode()
    validate = Checker(contract).streaming_validator([])

    assert faults(validate(good, None)[1]) == []
    assert faults(verdict := validate(bad, None)[1]) == [(code, "")]
    assert "repeated key" in verdict.violations[0].message
    assert Checker(contract, ReadOptions(reject_repeated_keys=False)).streaming_validator([])(bad, None)[1].valid


def random_json(random, depth=0):
    if depth and (depth > 2 or random.random() < 0.6):
        return random.choice(SCALARS)
    items = [random_json(random, depth + 1) for _ in range(random.randrange(4))]
    if depth and random.random() < 0.3:
        return f"[{','.join(items)}]"
    return "{" + ",".join(random.choice(KEYS) + random.choice([":", " : "]) + item for item in items) + "}"


def repeats_by_the_standard_library(text):
    objects = []
    json.loads(text, object_pairs_hook=objects.append)
    return any(len(dict(pairs)) < len(pairs) for pairs in objects)


@pytest.mark.usefixtures("installation")
@pytest.mark.parametrize("rewritten_bytes", [0, 2**20], ids=["as a large record", "as a small one"])
def test_repeats_are_those_that_the_standard_library_sees(monkeypatch, rewritten_bytes):
    monkeypatch.setattr(json_keys, "_MAX_REWRITTEN_BYTES", rewritten_bytes)
    checker, random = Checker(contract_from(FIELDS)), Random(1)
    validate, repeats = checker.streaming_validator([]), 0
    for text in (random_json(random).encode() for _ in range(2000)):
        repeats += (expected := repeats_by_the_standard_library(text))
        assert (not checker.check(text).valid, not validate(text, None)[1].valid) == (expected, expected), text
    assert 200 < repeats < 1800


@pytest.mark.parametrize("count", [9, 1024, 1025])
def test_the_last_of_many_fields_may_not_repeat(count):
    contract = contract_from(f"fields: [{', '.join(f'{{name: f{n}, type: integer}}' for n in range(count))}]")
    validate = Checker(contract).streaming_validator([])
    assert validate(b'{"f0":1,"f%d":1}' % (count - 1), None)[1].valid
    assert not validate(b'{"f%d":1,"f0":1,"f%d":1}' % (count - 1, count - 1), None)[1].valid


def test_a_mapping_whose_keys_serialise_alike_is_malformed():
    assert faults(Checker(contract_from(FIELDS)).check_mapping({1: "a", "1": "b"})) == [("malformed", "")]
