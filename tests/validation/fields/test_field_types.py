"""A `number` field is a double, whatever makes the decoder keep the digits of other fields."""

import pytest

from tests.support.contracts import contract_from
from validator.validation.checker import Checker

# The field, its value, and whether that is valid.
CASES = [
    ("type: number, constraints: {maximum: 1}", "1.00000000000000001", True),
    ("type: number, constraints: {maximum: 1}", "1.000000000000001", False),
    ("type: number, constraints: {exclusive_maximum: 1}", "0.99999999999999999", False),
    ("type: number, constraints: {multiple_of: 0.1}", "0.10000000000000001", True),
    ("type: map, values: {type: number, constraints: {maximum: 1}}", '{"a": 1.00000000000000001}', True),
    ("type: array, items: {type: any}, constraints: {unique_items: true}", "[[1.0], [1.00000000000000001]]", False),
    ("type: decimal, constraints: {maximum: 1}", "1.00000000000000001", False),
    ("type: integer, constraints: {maximum: 9007199254740992}", "9007199254740993.0", False),
    *(
        case
        for tiny in ("1e-400", "1e-99999999999999999999")
        for case in [
            ("type: number", tiny, True),
            ("type: any", f"[{tiny}]", True),
            ("type: number, constraints: {minimum: 0}", f"-{tiny}", True),
            ("type: number, constraints: {exclusive_minimum: 0}", tiny, False),
            ("type: timestamp, encoding: epoch_seconds", tiny, True),
            ("type: integer", tiny, False),
            ("type: decimal, constraints: {exclusive_minimum: 0}", tiny, True),
            ("type: decimal, constraints: {minimum: 0}", f"-{tiny}", False),
            ("type: decimal, constraints: {multiple_of: 0.01}", tiny, False),
        ]
    ),
]


@pytest.mark.parametrize("other", ["number", "decimal", "integer"])
def test_a_verdict_does_not_depend_on_another_field(other):
    for field, number, is_valid in CASES:
        checker = Checker(contract_from(f"fields: [{{name: x, {field}}}, {{name: y, type: {other}}}]"))
        value = f'{{"x": {number}, "y": 3.0}}'.encode()
        assert checker.check(value).valid is is_valid, (field, number)
        assert checker.streaming_validator([])(value, None)[1].valid is is_valid, (field, number)


@pytest.mark.parametrize("other", ["number", "decimal"])
@pytest.mark.parametrize("tiny", ["1e-400", "1e-99999999999999999999"])
@pytest.mark.parametrize(("kind", "rule"), [("number", "event.x == 0.0"), ("decimal", "event.x > 0")])
def test_a_rule_reads_a_tiny_number_as_zero_and_a_tiny_decimal_as_more(other, tiny, kind, rule):
    fields = f"fields: [{{name: x, type: {kind}}}, {{name: y, type: {other}}}]"
    checker = Checker(contract_from(f"{fields}\nrules: [{{name: tiny, check: {rule}}}]"))
    assert checker.check(f'{{"x": {tiny}, "y": 3.0}}'.encode()).valid
