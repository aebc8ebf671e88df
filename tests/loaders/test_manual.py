"""docs/reference/contract.md says what the loader does."""

import re

import pytest

from tests.support.contracts import contract_from
from tests.support.paths import ROOT
from validator import ContractError, load_contract
from validator.contract.quality import QualityCheck
from validator.contract.shape import FieldType
from validator.loaders.native.constraints import CONSTRAINTS
from validator.loaders.native.contract import CONTRACT
from validator.loaders.native.fields import FIELD
from validator.validation.string_formats import KNOWN_FORMATS

PAGE = (ROOT / "docs/reference/contract.md").read_text()
QUALITY_PAGE = (ROOT / "docs/reference/quality.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


WHOLE, *PARTS, OVER_SCHEMA, _, BAD = blocks("yaml")


def test_every_word_of_the_format_is_documented():
    checks = [kind.type for kind in QualityCheck.__subclasses__()]
    words = {*CONTRACT.keys, *FIELD.keys, *CONSTRAINTS.keys, *FieldType, *KNOWN_FORMATS, *checks}
    assert words - set(re.findall(r"`([\w-]+)[`:]", PAGE + QUALITY_PAGE)) == set()


def test_the_examples_load_as_one_contract(tmp_path):
    (tmp_path / "1.yaml").write_text("".join([WHOLE, *PARTS]))
    contract = load_contract(tmp_path / "1.yaml")
    assert all((contract.rules, contract.consumers, contract.acknowledge))


def test_the_example_over_a_schema_loads():
    contract = contract_from(OVER_SCHEMA, {"order.avsc": blocks("json")[0]})
    assert contract.shape.fields["order_id"].type == "uuid"


def test_the_bad_example_gives_the_problems_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "orders.yaml").write_text(BAD)
    with pytest.raises(ContractError) as raised:
        load_contract("orders.yaml")
    assert f"{raised.value}\n" == blocks("text")[0]
