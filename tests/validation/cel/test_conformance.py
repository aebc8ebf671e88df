"""The conformance cases of github.com/google/cel-spec, read in place."""

import json

import pytest

from tests.support.rules import outcome, rule_set
from validator.errors import UsageError
from validator.validation.cel import ErrorValue, Expression


@pytest.fixture(scope="module")
def cases(corpora):
    lines = (corpora / "cel-spec" / "cases.jsonl").read_text(encoding="utf-8").splitlines()
    assert len(lines) > 700
    return [json.loads(line) for line in lines]


def conforms(case):
    try:
        value = Expression(case["expr"], []).evaluate({})
    except UsageError:
        return case["unchecked"] or case.get("error", False)
    if case.get("error"):
        return isinstance(value, ErrorValue)
    return value == case["value"] and type(value) is type(case["value"])


def test_the_interpreter_conforms(cases):
    assert [case["name"] for case in cases if not conforms(case)] == []


@pytest.mark.slow
def test_rules_conform_with_and_without_the_fast_path(cases):
    checked = 0
    for case in cases:
        expr, value = case["expr"], case.get("value")
        if case.get("error"):
            expected = {f"({expr}) == ({expr})": "rule_error"}
        else:
            literal = json.dumps(value, ensure_ascii=False)
            expected = {f"({expr}) == {literal}": "pass", f"({expr}) != {literal}": "rule"}
        for check, code in expected.items():
            try:
                rules = rule_set(check)
            except UsageError:
                assert case["unchecked"] or case.get("error"), case["name"]
                continue
            assert outcome(rules, {}) == code, case["name"]
            checked += 1
    assert checked > 1300
