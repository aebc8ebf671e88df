"""Contracts that load, but may not do what was meant."""

import re

import pytest

from tests.support.contracts import ORDERS
from tests.support.paths import ROOT
from validator.lint import lint_paths
from validator.lint.warnings import WARNINGS

AVRO = '{"type": "record", "name": "R", "fields": [{"name": "%s", "type": "long"%s}]}'
OLD = "{name: old, type: string, deprecated: %s}"
SCHEMA_FILES = {
    "a.avsc": AVRO % ("a", ""),
    "b.avsc": AVRO % ("b", ""),
    "beside.avsc": AVRO % ("a", ', "logicalType": "timestamp-millis"'),
    "any.json": '{"$schema": "http://json-schema.org/draft-07/schema#"}',
    "plain.json": '{"type": "object", "properties": {"a": {"type": "string"}}}',
}
# The warning, words of its message, and the versions of `orders` that get it.
CASES = [
    ("no-promises", "promises nothing", [""]),
    ("unreadable-topic", "schema of a row", ["schema: ../a.avsc\nenvelope: debezium"]),
    ("accepts-anything", "only malformed", ["schema: ../any.json"]),
    ("unenforced", "logicalType", ["schema: ../beside.avsc"]),
    (
        "doubtful-rule",
        "==",
        ["fields: [{name: a, type: number}]\nrules: {name: r, check: event.a * 0.1 == 0.3}"],
    ),
    ("backtracking-pattern", "(?=a)", ["fields: [{name: a, type: string, constraints: {pattern: '(?=a)'}}]"]),
    (
        "unreachable-value",
        "'long' breaks a constraint",
        ["fields: [{name: a, type: string, allowed_values: [ok, long], constraints: {max_length: 2}}]"],
    ),
    ("overdue-deprecation", "after 2001-01-31", [f"fields: [{OLD % '{remove_after: 2001-01-31}'}]"] * 2),
    (
        "deprecated-successor",
        "replaced by 'b'",
        [f"fields: [{OLD % '{replaced_by: b}'}, {{name: b, type: string, deprecated: true}}]"],
    ),
    ("deprecated-read", "'crm' reads", [f"fields: [{OLD % 'true'}]\nconsumers: {{name: crm, reads: old}}"]),
    ("avro-layouts", "versions 1, 2", ["schema: ../a.avsc", "schema: ../b.avsc"]),
    (
        "upstream-field",
        "Did you mean 'total'?",
        ["fields: [{name: a, type: string}]\nupstream: {contract: baskets, fields: totl}"],
    ),
    ("inferred-draft", "is read as draft", ["schema: ../plain.json"]),
]


@pytest.mark.parametrize(("rule", "words", "versions"), CASES, ids=[case[0] for case in CASES])
def test_each_warning_is_raised_once(tmp_path, rule, words, versions):
    files = {f"c/{n}.yaml": f"name: orders\nversion: {n}\n{body}" for n, body in enumerate(versions, 1)}
    files["c/baskets.yaml"] = "name: baskets\nversion: 1\nfields: [{name: total, type: number}]"
    (tmp_path / "c").mkdir()
    for name, text in (files | SCHEMA_FILES).items():
        (tmp_path / name).write_text(text)

    (finding,) = lint_paths([str(tmp_path / "c")]).findings

    assert finding.rule == rule
    assert words in finding.text
    assert finding.file.startswith(str(tmp_path))


def test_an_upstream_field_of_another_type_gets_a_warning(tmp_path):
    (tmp_path / "a.yaml").write_text("{name: a, version: 1, fields: [{name: total, type: string}]}")
    (tmp_path / "b.yaml").write_text(
        "{name: b, version: 1, fields: [{name: total, type: number}], upstream: {contract: a, fields: total}}"
    )
    (finding,) = lint_paths([str(tmp_path)]).findings
    assert "has 'total' as string, and this contract as number" in finding.text


def test_a_correct_contract_gets_no_warning():
    assert lint_paths([str(ORDERS)]).findings == ()


def test_each_warning_is_tested_and_documented():
    section = (ROOT / "docs/reference/lint.md").read_text().split("## Warnings")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)`.*? \| (.*)", section, re.MULTILINE)
    listed = {name: severity for severity, names in rows for name in re.findall(r"`([\w-]+)`", names)}
    assert listed == {name: severity for name, (severity, _) in WARNINGS.items()}
    assert list(WARNINGS) == [case[0] for case in CASES]
