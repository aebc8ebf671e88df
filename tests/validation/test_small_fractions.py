"""A fraction that is too small for a double still keeps a number from being an integer."""

from decimal import Decimal

import pytest

from tests.support.contracts import contract_from, faults
from tests.support.schema_registry import frame
from validator.validation.checker import Checker
from validator.validation.fields.fast_check import fast_check_for

FIELDS = """
fields:
  - {name: n, type: integer}
  - {name: weight, type: number, constraints: {maximum: 0.1}}
  - {name: lines, type: array, items: {type: object, fields: [{name: n, type: integer}]}}
  - {name: counts, type: map, values: {type: integer}}
"""
PLACES = {'"n": %s': "/n", '"lines": [{"n": 1}, {"n": %s}]': "/lines/1/n", '"counts": {"a": %s}': "/counts/a"}
IS_INTEGER = {
    **dict.fromkeys(["3", "3.0", "1e2", "0e-400", "1.0000000000000000000"], True),
    **dict.fromkeys(["1.0000000000000000001", "0.99999999999999999", "9007199254740993.5", "1e-400", "1.5"], False),
}


@pytest.mark.parametrize("place", PLACES)
def test_an_integer_is_checked_on_its_digits(place):
    plain, framed = (Checker(contract_from(FIELDS + more)) for more in ("", "framing: confluent"))
    for number, is_integer in IS_INTEGER.items():
        value = f'{{{place % number}, "weight": 0.10000000000000001}}'.encode()
        for verdict in (
            plain.check(value),
            plain.streaming_validator([])(value, None)[1],
            framed.check(frame(1, value)),
        ):
            assert faults(verdict) == ([] if is_integer else [("type", PLACES[place])]), number


def test_a_mapping_is_checked_as_if_serialised():
    checker = Checker(contract_from(FIELDS))
    assert faults(checker.check_mapping({"n": Decimal("1.0000000000000000001")})) == [("type", "/n")]
    assert checker.check_mapping({"n": 1.0}).valid


def test_the_fast_check_without_extensions_stops_only_doubles():
    passes = fast_check_for(contract_from(FIELDS).shape, json_values=True)
    assert [passes({"lines": [{"n": n}]}) for n in (1, None, 1.0)] == [True, True, False]
