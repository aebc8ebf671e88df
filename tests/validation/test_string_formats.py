"""An email address has no display name, on any path through the validator."""

import json

import pytest

from tests.support.contracts import contract_from
from validator.contract.json_schema import JsonSchema
from validator.formats.codec import ReadOptions
from validator.validation.checker import Checker
from validator.validation.fields.fast_check import fast_check_for
from validator.validation.json_schema.check import SchemaCheck
from validator.validation.string_formats import format_matcher

IS_ADDRESS = {
    **dict.fromkeys(["a@b.co", '"a <b>"@c.co', '"a@b>"@c.co', "a@[192.0.2.1]"], True),
    **dict.fromkeys(["Any Name <a@b.co>", " <a@b.co>", "N <a@b.co> ", "N <a@b.co>\n", "a@b.co <a@b.co>"], False),
}


@pytest.mark.parametrize("name", ["email", "idn-email"])
def test_a_display_name_is_refused(name):
    contract = contract_from(f"fields: [{{name: to, type: string, constraints: {{format: {name}}}}}]")
    checker, fast_check = Checker(contract), fast_check_for(contract.shape, json_values=True)
    schema = SchemaCheck(JsonSchema({"format": name}), ReadOptions())
    for text, expected in IS_ADDRESS.items():
        value = json.dumps({"to": text}).encode()
        verdicts = [
            checker.check(value).valid,
            checker.streaming_validator([])(value, None)[1].valid,
            fast_check({"to": text}),
        ]
        assert [*verdicts, schema.passes(text), format_matcher(name)(text)] == [expected] * 5, text
