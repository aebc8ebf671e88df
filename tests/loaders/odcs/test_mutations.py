"""However a document is damaged, it loads or is refused with a `ContractError`."""

import json
from contextlib import suppress
from copy import deepcopy
from random import Random

import pytest

from tests.support.contracts import parse_data
from tests.support.odcs import loaded
from tests.support.paths import ROOT
from validator import ContractError, Validator
from validator.export.files import export_odcs

pytestmark = pytest.mark.slow

ODD_VALUES = [None, True, -1, 0.5, 1e150, "", " ", "a.b", "#/", "[]", "map", "array", "date", [], [None], [[]], {}]
ODD_VALUES += [{"a": 1}, [{"name": "id"}], [1, 2]]


def slots(value):
    for step, held in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, step
        if isinstance(held, dict | list):
            yield from slots(held)


def test_no_damage_escapes_as_another_error():
    original = parse_data(export_odcs(str(ROOT / "tests/loaders/format_1.yaml")).text, "c.yaml")
    random, survivors = Random(1), 0
    for _ in range(150):
        damaged = deepcopy(original)
        holder, step = random.choice(list(slots(damaged)))
        holder[step] = deepcopy(random.choice(ODD_VALUES))
        with suppress(ContractError):
            contract = loaded(json.dumps(damaged))
            survivors += not Validator(contract).validate(b"{").valid
    assert 0 < survivors < 150
