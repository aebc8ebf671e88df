"""However a contract is damaged, it either loads and works, or is refused with a place and a hint."""

import json
import random
from pathlib import Path

import pytest

from tests.support.contracts import parse_data
from validator import ContractError, Validator
from validator.loaders.contract_file import read_contract
from validator.loaders.sources import MemorySources, SourceFile

pytestmark = pytest.mark.slow

SAMPLE = Path(__file__).with_name("format_1.yaml").read_bytes()
PAYER = {
    "type": "record",
    "name": "Payer",
    "fields": [{"name": "id", "type": "long"}, {"name": "email", "type": "string"}],
}
LINE = {"type": "record", "name": "Line", "fields": [{"name": "sku", "type": "string"}]}
AVRO_TYPES = {
    **dict.fromkeys(("id", "amount", "due"), "string"),
    "fee": ["null", "double"],
    "method": {"type": "enum", "name": "Method", "symbols": ["card", "NO"]},
    "settled_at": {"type": "long", "logicalType": "timestamp-millis"},
    "test": "boolean",
    "receipt": {"type": "fixed", "name": "Receipt", "size": 4},
    "payer": PAYER,
    "lines": {"type": "array", "items": LINE},
    "labels": {"type": "map", "values": "string"},
    "extra": ["null", "Payment"],
}
SCHEMA = {"type": "record", "name": "Payment", "fields": [{"name": n, "type": t} for n, t in AVRO_TYPES.items()]}
ODD_VALUES = [
    *(None, True, 0, -1, 0.5, 10**30, 1e308, [], {}, [[]], [None], {"": {}}),
    *("", " ", "[]", "\0", "%", "1e999", "٣", "9999-12-31T23:59:59-23:59", "0000-01-01", "99999999d", "x" * 300),
    *("any", "array", "map", "object", "date", "timestamp", "decimal", "epoch_nanos", "lines[]", "labels", "p.avsc"),
]
ODD_BYTES = [
    b"",
    b"\t",
    b"\n",
    b"\0",
    b"\xff",
    b"\xc2\x85",
    b"<<: ",
    b"\n---\n",
    b"? ",
    b"- ",
    *(bytes([c]) for c in b":[]{}&*!|>'\"%\\#"),
]


def loads(data):
    sources = MemorySources({"c.yaml": data, "p.avsc": json.dumps(SCHEMA).encode()})
    try:
        contract = read_contract(SourceFile("c.yaml", sources))
    except ContractError as error:
        problems = error.problems
    else:
        Validator(contract).validate(b'{"amount": "1", "fee": 1, "lines": [{}], "payer": {"id": 1}}')
        return True
    assert problems
    assert all(problem.place and problem.hint for problem in problems)
    return False


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def mutate(document, rng):
    everywhere = list(slots(document))
    (parent, key), (donor, donated) = rng.choices(everywhere, k=2)
    copy = json.loads(json.dumps(donor[donated] if rng.random() < 0.5 else rng.choice(ODD_VALUES)))
    action = rng.random()
    if action < 0.2:
        del parent[key]
    elif action < 0.4 and isinstance(parent, dict):
        parent[str(donated)] = copy
    else:
        parent[key] = copy


@pytest.mark.parametrize("changes", [{}, {"format": "avro", "schema": "p.avsc"}], ids=["fields", "over a schema"])
def test_damage_to_the_structure(changes):
    rng = random.Random(1)
    original = json.dumps(parse_data(SAMPLE.decode(), "sample") | changes)
    assert loads(original.encode())
    outcomes = set()
    for _ in range(300):
        document = json.loads(original)
        for _ in range(rng.randint(1, 3)):
            mutate(document, rng)
        outcomes.add(loads(json.dumps(document).encode()))
    assert outcomes == {True, False}


def test_damage_to_the_bytes():
    rng = random.Random(2)
    outcomes = set()
    for _ in range(200):
        data = bytearray(SAMPLE)
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(data))
            data[start : start + rng.choice([0, 1, 20])] = rng.choice(ODD_BYTES)
        outcomes.add(loads(bytes(data)))
    assert outcomes == {True, False}
