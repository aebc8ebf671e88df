"""The examples in docs/reference/json-schema.md run."""

import re

from tests.support.contracts import faults
from tests.support.paths import ROOT
from validator import Validator, load_contract

PAGE = (ROOT / "docs/reference/json-schema.md").read_text()


def test_the_examples_load_as_one_contract_and_validate_as_described(tmp_path):
    (tmp_path / "payment.json").write_text('{"type": "object", "properties": {"amount": {"type": "number"}}}')
    (tmp_path / "1.yaml").write_text("".join(re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)))
    validate = Validator(load_contract(tmp_path / "1.yaml")).validate
    assert faults(validate({"amount": -1})) == [("range", "/amount")]
    assert faults(validate({"amount": None})) == [("type", "/amount")]
