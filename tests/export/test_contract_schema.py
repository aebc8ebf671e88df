"""The schema for editors accepts what the loader accepts."""

import json
import re
from copy import deepcopy

import pytest
from jsonschema import Draft7Validator

from tests.support.contracts import ORDERS, parse_data
from tests.support.odcs import loaded
from tests.support.paths import ROOT
from validator import ContractError
from validator.export.contract_schema import contract_schema_text
from validator.loaders.native.section import Section

SCHEMA = json.loads(contract_schema_text())
EDITOR = Draft7Validator(SCHEMA)
EVERY_KEY = (ROOT / "tests/loaders/format_1.yaml").read_text()


def parts(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for step, held in value.items() if isinstance(value, dict) else enumerate(value):
            yield from parts(held, (*path, step))


MAPPINGS = [it for _, it in parts(SCHEMA) if isinstance(it, dict) and it.get("additionalProperties") is False]


def test_it_has_the_keys_of_each_mapping_that_the_loader_reads(monkeypatch):
    specs, start = set(), Section.__init__

    def recording(section, node, subject, spec, problems):
        specs.add(tuple(sorted(spec.keys)))
        start(section, node, subject, spec, problems)

    monkeypatch.setattr(Section, "__init__", recording)
    loaded(EVERY_KEY)
    assert {tuple(sorted(mapping["properties"])) for mapping in MAPPINGS} == specs


def test_it_is_a_schema_that_describes_every_key():
    Draft7Validator.check_schema(SCHEMA)
    keys = [(key, it) for mapping in MAPPINGS for key, it in mapping["properties"].items()]
    assert [key for key, it in keys if not it.get("description") and "$ref" not in it] == []


def test_it_accepts_the_contracts_of_the_project_and_its_manual():
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/reference/contract.md").read_text(), re.DOTALL)
    for text in (EVERY_KEY, ORDERS.read_text(), "".join(examples)):
        assert [error.message for error in EDITOR.iter_errors(parse_data(text, "c.yaml"))] == []


def _loads(contract):
    try:
        return bool(loaded(json.dumps(contract)))
    except ContractError:
        return False


@pytest.mark.slow
@pytest.mark.parametrize("edit", ["removed", "made a list of lists"])
def test_it_objects_to_no_edit_that_the_loader_takes_and_to_every_wrong_structure(edit):
    original = parse_data(EVERY_KEY, "c.yaml")
    for path, _ in list(parts(original))[1:]:
        if any(str(step).startswith("x-") for step in path):
            continue
        holder = contract = deepcopy(original)
        for step in path[:-1]:
            holder = holder[step]
        if edit == "removed":
            del holder[path[-1]]
            assert EDITOR.is_valid(contract) or not _loads(contract), path
        else:
            holder[path[-1]] = [[]]
            assert not EDITOR.is_valid(contract), path
            assert not _loads(contract), path
