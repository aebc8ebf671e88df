"""Seeded schemas and events: against python-jsonschema, and with their bytes mutated."""

import json
import random
import tracemalloc
from collections import Counter

import jsonschema
import pytest

from tests.support.contracts import ORDERS
from tests.support.json_schemas import schema_contract
from validator import Validator, load_contract
from validator.verdict import MAX_VIOLATIONS

PEERS = {
    "4": jsonschema.Draft4Validator,
    "6": jsonschema.Draft6Validator,
    "7": jsonschema.Draft7Validator,
    "2019-09": jsonschema.Draft201909Validator,
    "2020-12": jsonschema.Draft202012Validator,
}
NAMES = ("a", "b", "kind")
TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")
# Fractions that doubles hold exactly, since python-jsonschema divides doubles.
SCALARS = (None, True, False, 0, 1, 2, -3, 1.0, 2.5, "", "a", "ab", "bcd", "é")


def any_value(rng, depth=2):
    kind = rng.random() if depth else 1
    if kind < 0.4:
        return {name: any_value(rng, depth - 1) for name in rng.sample(NAMES, rng.randint(0, 3))}
    return [any_value(rng, depth - 1) for _ in range(rng.randint(0, 3))] if kind < 0.65 else rng.choice(SCALARS)


def any_schema(rng, draft, depth, references):
    """`references` are those that cannot lead back here without going into the value."""

    def beside():
        return any_schema(rng, draft, depth - 1, references)

    def inside():
        return any_schema(rng, draft, depth - 1, ["#", "#/definitions/shared"])

    def some(make):
        return lambda: [make() for _ in range(rng.randint(1, 3))]

    makers = {
        "type": lambda: rng.sample(TYPES, rng.randint(1, 4)),
        "enum": lambda: [*rng.sample(SCALARS[:7], 2), "a", {}],
        "required": lambda: rng.sample(NAMES, rng.randint(1, 2)),
        "pattern": lambda: rng.choice(("^a", "b", "^.$")),
        "multipleOf": lambda: rng.choice((0.5, 2)),
        "uniqueItems": lambda: True,
        **dict.fromkeys(("minimum", "maximum"), lambda: rng.choice((0, 1, 2.5))),
        **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems", "maxProperties"), lambda: rng.randint(0, 2)),
        **({"$ref": lambda: rng.choice(references)} if references else {}),
    }
    if draft != "4":
        makers |= {"const": lambda: rng.choice(SCALARS), "exclusiveMinimum": lambda: 1}
    if depth:
        makers |= dict.fromkeys(("allOf", "anyOf", "oneOf"), some(beside))
        makers |= dict.fromkeys(("not", "if", "then", "else"), beside)
        makers |= dict.fromkeys(("contains", "propertyNames", "items"), inside)
        makers["properties"] = lambda: {name: inside() for name in rng.sample(NAMES, 2)}
        makers["patternProperties"] = lambda: {"^k": inside()}
        makers["additionalProperties"] = lambda: rng.random() < 0.5 and inside()
        if draft == "2020-12":
            makers |= {"prefixItems": some(inside), "minContains": lambda: rng.randint(0, 2)}
            makers |= dict.fromkeys(("unevaluatedProperties", "unevaluatedItems"), lambda: False)
        else:
            makers["items"] = rng.choice((inside, some(inside)))
            makers["additionalItems"] = inside
        needs = "dependentSchemas" if draft.startswith("20") else "dependencies"
        makers[needs] = lambda: {"a": beside()}
    return {keyword: makers[keyword]() for keyword in rng.sample(list(makers), rng.randint(1, 2 + depth))}


def any_document(rng, draft):
    return any_schema(rng, draft, 2, ["#/definitions/shared"]) | {
        "definitions": {"shared": any_schema(rng, draft, 1, [])}
    }


@pytest.mark.slow
@pytest.mark.parametrize("draft", PEERS)
def test_verdicts_agree_with_python_jsonschema(draft):
    rng, outcomes = random.Random(draft), Counter()
    for _ in range(200):
        schema = any_document(rng, draft)
        ours, peer = Validator(schema_contract(schema, draft=draft)), PEERS[draft](schema)
        for event in (any_value(rng) for _ in range(25)):
            verdict = ours.validate(json.dumps(event))
            assert verdict.valid == peer.is_valid(event), (schema, event)
            assert not any("fits the schema," in it.message for it in verdict.violations), (schema, event)
            outcomes[verdict.valid] += 1
    assert min(outcomes[True], outcomes[False]) > 1000


SEED_EVENT = (
    b'{"event_id":"6f9619ff-8b86-4011-b42d-00c04fc964ff","customer_id":7,"email":"a@example.com","status":"paid",'
    b'"currency":"EUR","total":20,"discount":2.5,"created_at":"2026-01-01T08:00:00Z",'
    b'"updated_at":"2026-01-01T09:00:00Z","address":{"street":"1 Main St","city":"Lyon","zip":"69001","country":"FR"},'
    b'"items":[{"sku":"SKU-00001","qty":2,"price":10}]}'
)
NUMBER = {"type": "number", "multipleOf": 0.01, "maximum": 2**64}
SCHEMA = {
    "type": "object",
    "required": ["event_id", "items"],
    "properties": {
        "event_id": {"format": "uuid"},
        "created_at": {"format": "date-time"},
        "email": {"format": "email", "pattern": "^(?!admin)(.+)+@"},
        "status": {"enum": ["paid", 1, [1.5]]},
        "items": {"uniqueItems": True, "items": {"$ref": "#/$defs/any"}},
    },
    "unevaluatedProperties": {"$ref": "#/$defs/any"},
    "$defs": {
        "any": {
            "oneOf": [
                NUMBER,
                {"type": "string", "maxLength": 40},
                {"type": "array", "uniqueItems": True, "items": {"$ref": "#/$defs/any"}},
                {"type": "object", "additionalProperties": {"$ref": "#/$defs/any"}},
            ]
        }
    },
}
SCRAPS = [
    *(b"null", b"true", b"[]", b"{}", b'""', b"-0.0", b"1e308", b"1e999999999", b"1e-999999999", b"5e-324", b"NaN"),
    *(b"9" * 400, b"9" * 5000, b"0." + b"1" * 4000, b'"\\ud800"', b'"\\u0000"', b'"\xff"', b'"' + b"a" * 3000 + b'"'),
    *(b'"0000-01-01T00:00:00+23:59"', b'"9999-12-31T23:59:60Z"', b"[" * 3000, b"[" * 190 + b"null" + b"]" * 190),
    *(b'{"a":' * 190 + b"1" + b"}" * 190, b"[" + b"null," * 300 + b"1e400]", b"[" + b"1e-7," * 300 + b"[1.5]]"),
]


def mutated(rng):
    value = bytearray(SEED_EVENT)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(value) + 1)
        start = value.find(b'":', at) + 2
        if rng.random() < 0.7 and start > 1:
            # The old value moves to a key of its own, so that the text most often stays JSON.
            value[start:start] = rng.choice(SCRAPS) + b',"moved":'
        else:
            value[at : at + rng.randint(0, 8)] = rng.choice((rng.randbytes(rng.randint(0, 3)), rng.choice(SCRAPS)))
    return bytes(value)


@pytest.mark.parametrize(
    "load", [lambda: load_contract(ORDERS), lambda: schema_contract(SCHEMA)], ids=["own", "schema"]
)
@pytest.mark.slow
def test_no_mutation_raises_hangs_or_grows_without_bound(load):
    validate, rng, codes = Validator(load()).validate, random.Random(1), set()
    assert validate(SEED_EVENT).valid
    tracemalloc.start()
    try:
        for _ in range(1000):
            verdict = validate(mutated(rng))
            assert len(verdict.violations) <= MAX_VIOLATIONS
            codes |= {violation.code for violation in verdict.violations}
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert codes >= {"malformed", "too_deep", "type", "range", "format"}
    assert kept < 2**21
    assert peak < 2**23
