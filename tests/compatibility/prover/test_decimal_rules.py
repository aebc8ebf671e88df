"""Proofs read a rule over decimals as exactly as the gate does."""

import json

import pytest

from tests.support.contracts import contract_from
from validator import Validator
from validator.compatibility.prover import prove


def contract(check=None, kind="decimal", limits=""):
    fields = ", ".join(f"{{name: {name}, type: {kind}, required: true, constraints: {{{limits}}}}}" for name in "xy")
    return contract_from(f"fields: [{fields}]\nrules: {json.dumps([{'name': 'r', 'check': check}] if check else [])}")


@pytest.mark.parametrize(
    ("old", "new", "event"),
    [
        ({"limits": "exclusive_maximum: 1"}, {"check": "event.x < 1.0"}, b'{"x":0.999999999999999999,"y":0}'),
        ({"check": "event.x <= 1.0"}, {"check": "event.x < 1.000000000000000001"}, b'{"x":1,"y":0}'),
        ({"limits": "maximum: 0.3"}, {"check": "event.x <= decimal('0.30')"}, b'{"x":0.3,"y":0}'),
        ({"check": "event.x + event.y <= 0.3"}, {"check": "event.x + event.y < 0.4"}, b'{"x":0.1,"y":0.2}'),
    ],
)
def test_proved(old, new, event):
    old, new = contract(**old), contract(**new)
    assert prove(old, new, strict=True).status == "compatible"
    assert [Validator(each).validate(event).valid for each in (old, new)] == [True, True]


@pytest.mark.parametrize(
    ("old", "new", "event"),
    [
        ({"check": "event.x <= 1.000000000000000001"}, {"check": "event.x <= 1.0"}, "1.000000000000000001,0"),
        ({"check": "event.x <= event.y", "kind": "number"}, {"check": "event.x <= event.y"}, "1.000000000000000001,1"),
        ({"check": "event.x + event.y <= 0.3"}, {"check": "event.x + event.y <= 0.3", "kind": "number"}, "0.1,0.2"),
        (
            {"check": "decimal(event.x) + event.y <= 0.3", "kind": "number"},
            {"check": "event.x + event.y <= 0.3", "kind": "number"},
            "0.1,0.2",
        ),
    ],
)
def test_not_proved(old, new, event):
    old, new, event = contract(**old), contract(**new), '{{"x":{},"y":{}}}'.format(*event.split(",")).encode()
    assert [Validator(each).validate(event).valid for each in (old, new)] == [True, False]
    assert prove(old, new, strict=True).status != "compatible"
