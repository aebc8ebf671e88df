"""One direction between two JSON contracts: what is proved, what is refuted, and what is left open."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.contracts import ORDERS, contract_from
from tests.support.json_schemas import schema_contract
from tests.support.paths import ROOT
from validator import Validator, load_contract
from validator.compatibility.prover import Examples, prove
from validator.compatibility.prover.logic import solver
from validator.compatibility.prover.proof import MAX_GAPS
from validator.loaders.contract_file import read_contract
from validator.loaders.sources import MemorySources, SourceFile


def field(kind, limits=""):
    return contract_from(f"fields: [{{name: a, type: {kind}, required: true, constraints: {{{limits}}}}}]")


def ruled(*checks, limits=""):
    rules = json.dumps([{"name": f"r{number}", "check": check} for number, check in enumerate(checks)])
    return contract_from(f"""
fields:
  - {{name: a, type: integer, required: true, constraints: {{{limits}}}}}
  - {{name: b, type: integer, required: true}}
  - {{name: c, type: integer, required: true}}
  - {{name: s, type: string}}
  - {{name: at, type: timestamp}}
  - {{name: until, type: timestamp}}
  - {{name: items, type: array, items: {{type: object, fields: [{{name: qty, type: integer, required: true}}]}}}}
rules: {rules if checks else "[]"}""")


def odcs(kind, **options):
    table = {"name": "t", "properties": [{"name": "a", "logicalType": kind, "logicalTypeOptions": options}]}
    document = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "t", "version": "1.0.0", "status": "active"}
    sources = MemorySources({"t.yaml": json.dumps(document | {"schema": [table]}).encode()})
    return read_contract(SourceFile("t.yaml", sources))


def tree(limit):
    return schema_contract(
        {"type": "object", "properties": {"n": {"maximum": limit}, "kids": {"items": {"$ref": "#"}}}}
    )


def assert_refuted(writer, reader, **options):
    direction = prove(writer, reader, **{"strict": True, **options})
    assert direction.status == "incompatible", direction
    assert Validator(writer).validate(direction.counterexample).valid
    assert not Validator(reader).validate(direction.counterexample).valid
    return direction


# The first of each pair accepts strictly less than the second.
NARROW_AND_WIDE = {
    "integer, number": lambda: (field("integer"), field("number")),
    "uuid, string": lambda: (field("uuid"), field("string")),
    "date, its pattern": lambda: (field("date"), field("string", "pattern: '^[0-9]{4}-'")),
    "range": lambda: (field("number", "exclusive_minimum: 0"), field("number", "minimum: 0")),
    "step": lambda: (field("number", "multiple_of: 0.3"), field("number", "multiple_of: 0.1")),
    "scale": lambda: (field("decimal", "scale: 2"), field("decimal", "scale: 3")),
    "time": lambda: (
        field("timestamp", "minimum: 2025-01-01T00:00:00Z"),
        field("timestamp", "minimum: 2024-01-01T00:00:00Z"),
    ),
    "pattern": lambda: (field("string", "pattern: '^[A-Z]{2}$'"), field("string", "pattern: '^[A-Z]{2,3}$'")),
    "pattern, length": lambda: (field("string", r"pattern: '^\d{5}$'"), field("string", "max_length: 5")),
    "look-ahead": lambda: (field("string", "pattern: '^(?!0)[0-9]+$'"), field("string", "pattern: '^[0-9]+$'")),
    "format": lambda: (field("string", "format: uri"), field("string", "format: uri-reference")),
    "format, length": lambda: (field("string", "format: email"), field("string", "min_length: 3")),
    "bytes": lambda: (field("bytes", "max_length: 2"), field("bytes", "max_length: 3")),
    "rule added": lambda: (ruled("event.a <= event.b"), ruled()),
    "rule tightened": lambda: (ruled("event.a < event.b"), ruled("event.b >= event.a")),
    "rule, constraint": lambda: (ruled("event.a > 5"), ruled(limits="minimum: 5")),
    "constraint, rule": lambda: (ruled(limits="minimum: 5"), ruled("event.a > 3")),
    "chained rules": lambda: (ruled("event.a < event.b", "event.b < event.c"), ruled("event.a < event.c")),
    "sum": lambda: (ruled("event.a + event.b <= 10"), ruled("event.a + event.b <= 20")),
    "loop": lambda: (ruled("event.items.all(i, i.qty > 1)"), ruled("event.items.all(each, each.qty > 0)")),
    "text rule": lambda: (ruled("event.s.startsWith('ab')"), ruled("event.s.matches('^a')")),
    "duration": lambda: (
        ruled("event.until - event.at < duration('1h')"),
        ruled("event.until - event.at < duration('2h')"),
    ),
    "ODCS range": lambda: (odcs("integer", maximum=5), odcs("integer", maximum=6)),
    "ODCS layout": lambda: (
        odcs("date", format="dd.MM.yyyy", minimum="01.01.2021"),
        odcs("date", format="dd.MM.yyyy", minimum="01.01.2020"),
    ),
    "ODCS time": lambda: (odcs("time", format="HH:mm", maximum="17:00"), odcs("time", format="HH:mm", maximum="18:00")),
    "oneOf": lambda: (
        schema_contract({"oneOf": [{"type": "number"}, {"type": "integer"}]}),
        schema_contract({"oneOf": [{"type": "number"}]}),
    ),
    "if": lambda: (
        schema_contract({"type": "object", "if": {"required": ["a"]}, "then": {"required": ["b"]}}),
        schema_contract({"type": "object"}),
    ),
    "recursion": lambda: (tree(1), tree(2)),
    "across dialects": lambda: (
        schema_contract({"type": "object", "required": ["a"], "properties": {"a": {"enum": [1, 2]}}}),
        field("integer"),
    ),
}


@pytest.mark.parametrize("name", NARROW_AND_WIDE)
def test_widening_is_proved_and_narrowing_is_refuted(name):
    narrow, wide = NARROW_AND_WIDE[name]()
    assert prove(narrow, wide, strict=True).status == "compatible"
    assert_refuted(wide, narrow)
    assert [prove(each, each, strict=True).status for each in (narrow, wide)] == ["compatible"] * 2


def test_a_new_optional_field_is_safe_only_if_nobody_sends_it_yet():
    old = contract_from("fields: [{name: id, type: string}]")
    new = contract_from("fields: [{name: id, type: string}, {name: tip, type: number}]")
    lenient = prove(old, new, strict=False)
    assert (lenient.status, lenient.assumed_absent) == ("compatible", ("tip",))
    assert list(json.loads(assert_refuted(old, new).counterexample)) == ["tip"]


def test_each_broken_field_and_rule_has_its_own_event(tmp_path):
    text = (
        ORDERS.read_text()
        .replace("maximum: 999", "maximum: 99")
        .replace("discount <= ", "discount <= 50.0 && event.discount <= ")
    )
    (tmp_path / "2.yaml").write_text(text)
    new = load_contract(tmp_path / "2.yaml")
    gaps = assert_refuted(load_contract(ORDERS), new).gaps
    assert [(gap.field, gap.rule) for gap in gaps] == [("items[].qty", None), ("", "discount_within_total")]
    assert [len(Validator(new).validate(gap.counterexample).violations) for gap in gaps] == [1, 1]
    assert b"coupon" not in gaps[0].counterexample


def test_a_warning_rejects_nothing():
    warned = contract_from("fields: [{name: a, type: integer, severity: warning, constraints: {minimum: 1}}]")
    assert prove(field("integer"), warned, strict=True).status == "compatible"
    assert_refuted(warned, field("integer", "minimum: 1"))


def test_what_is_true_but_beyond_the_prover_is_unknown():
    direction = prove(ruled("event.a + event.b > 0"), ruled("event.b + event.a > 0"), strict=True)
    assert (direction.status, direction.counterexample, direction.gaps[0].rule) == ("unknown", None, "r0")


@pytest.mark.parametrize(
    ("writer", "reader"),
    [
        # A rule cannot compute with an integer past 64 bits.
        (lambda: ruled(limits="minimum: 0"), lambda: ruled("event.a + 1 > 0")),
        (lambda: ruled(), lambda: ruled("10 / event.a < 100")),
    ],
)
def test_a_rule_that_can_end_in_an_error_is_not_proved(writer, reader):
    assert prove(writer(), reader(), strict=True).status != "compatible"


def test_a_search_that_runs_out_of_steps_is_unknown(monkeypatch):
    monkeypatch.setattr(solver, "STEPS_IN_ALL", 20_000)
    direction = prove(
        field("string", "pattern: '^[ab]*a[ab]{30}$'"), field("string", "pattern: 'a[ab]{30}$'"), strict=True
    )
    assert direction.status == "unknown"
    assert "limit of steps" in direction.gaps[0].reason


@pytest.mark.slow
def test_the_list_of_gaps_is_capped():
    many = [
        schema_contract({"properties": {f"f{n}": {"type": kind} for n in range(250)}}) for kind in ("string", "null")
    ]
    gaps = assert_refuted(*many).gaps
    assert (len(gaps), gaps[-1].status) == (MAX_GAPS + 1, "unknown")


def test_examples_are_valid_with_few_fields_or_all():
    orders = load_contract(ORDERS)
    smallest, fullest = Examples(orders).smallest(), Examples(orders).fullest()
    assert [Validator(orders).validate(event).violations for event in (smallest, fullest)] == [(), ()]
    assert json.loads(fullest).keys() - json.loads(smallest).keys() == {"coupon"}


@pytest.mark.slow
def test_answers_do_not_depend_on_the_process():
    script = """
from tests.support.contract_pairs import DIALECTS, pair
from validator.compatibility.prover import prove
for name in ("native", "json-schema", "avro"):
    for seed in range(8):
        print(prove(*(each.contract for each in pair(DIALECTS[name], seed)), strict=True))
"""
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1
    assert b"INCOMPATIBLE" in outputs.pop()


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ({"maximum": 1}, {"maximum": 1, "properties": {"b": {"multipleOf": 2}}}, "unknown"),
        ({"exclusiveMaximum": 1, "multipleOf": 1e-20}, {"exclusiveMaximum": 1}, "unknown"),
        ({"maximum": 1, "multipleOf": 0.01}, {"maximum": 1}, "compatible"),
    ],
)
def test_a_schema_that_changes_how_fractions_are_read(before, after, status):
    writer, reader = (schema_contract({"properties": {"a": {"type": "number", **it}}}) for it in (before, after))
    assert prove(writer, reader, strict=False).status == status


def test_a_number_that_becomes_a_decimal_may_lose_its_limit():
    assert prove(field("number", "maximum: 1"), field("decimal", "maximum: 1"), strict=True).status == "unknown"
    assert prove(field("decimal", "maximum: 1"), field("number", "maximum: 1"), strict=True).status == "compatible"
