"""What the comparison with Confluent's engine cannot show: messages, paths, limits, envelopes and `now`."""

import json
from dataclasses import replace

import pytest

from tests.support.schema_rules import MARCH_MS, condition, found, inline, record, schema_contract
from validator.contract.model import Envelope
from validator.validation.checker import Checker


def properties(**fields):
    return {"type": "object", "properties": fields}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (inline("this == 'a'"), "expected this == 'a'"),
        (inline("this == 'a'", doc="It must be a."), "It must be a."),
        (inline("this == 'a' ? '' : 'not a'"), "not a"),
        (inline("'found ' + this", doc="It is wrong."), "It is wrong."),
        (inline("int(this) > 0"), "the rule could not be evaluated: 'int' cannot use the value that it was given"),
    ],
)
def test_no_message_holds_a_value_of_the_event(tmp_path, rule, message):
    contract = schema_contract(tmp_path, "s.json", properties(a={"items": properties(b=rule)}))
    (violation,) = Checker(contract).check(b'{"a": [{}, {"b": "secret"}]}').violations
    assert (violation.path, violation.rule, violation.message) == ("/a/1/b", "r", message)


def test_a_guard_that_fails_passes_its_rule(tmp_path):
    contract = schema_contract(tmp_path, "s.json", properties(a={}), [condition("message.a > 0 ; false")])
    assert (found(contract, {}), found(contract, {"a": 1})) == ([], [("rule", "", "r")])


def test_a_false_boolean_does_not_break_a_rule_for_other_fields(tmp_path):
    rule = condition("value != ''", "CEL_FIELD", tags=["T"])
    assert found(schema_contract(tmp_path, "s.avsc", record(flag="boolean"), [rule]), {"flag": False}) == []


def test_a_header_does_not_switch_a_rule_off(tmp_path):
    contract = schema_contract(tmp_path, "s.json", properties(), [condition("false")])
    assert not Checker(contract).check(b"{}", [("__rule.name", b"r")]).valid


def test_rules_and_tags_reach_every_level_of_a_recursive_schema(tmp_path):
    schema = properties(id={"type": "string"}, n=inline("this > 0"), child={"$ref": "#"})
    rule = condition("false", "CEL_FIELD", name="tagged", tags=["T"])
    contract = schema_contract(tmp_path, "s.json", schema, [rule], {"$.child.id": ["T"]})
    event = {"id": "a", "child": {"id": "b", "child": {"id": "c", "child": {"id": "d", "n": 0}}}}
    assert found(contract, event) == [("rule", "/child/child/child/n", "r"), ("rule", "/child/id", "tagged")]


def test_a_union_of_records_runs_the_rules_of_the_branch_that_fits(tmp_path):
    paid, sent = record("Paid", cents="int") | inline("this.cents > 0"), record("Sent", to="string")
    short, long = record("Short", id="int") | inline("this.id < 10"), record("Long", id="int") | inline("this.id > 99")
    contract = schema_contract(tmp_path, "s.avsc", record(x=["null", paid, sent, short, long]))
    events = [None, {"cents": 1}, {"to": ""}, {"id": 1}, {"id": 100}, {"cents": 0}, {"id": 50}]
    assert [bool(found(contract, {"x": event})) for event in events] == [False] * 5 + [True] * 2


def test_the_work_on_one_record_is_limited(tmp_path):
    rule = condition("message.a.all(x, message.a.all(y, x + y >= 0)) ; true")
    contract = schema_contract(tmp_path, "s.json", properties(a={}), [rule])
    assert found(contract, {"a": [1] * 1000}) == [("rule_error", "", "r")]


def test_a_column_that_debezium_leaves_out_is_not_checked(tmp_path):
    schema = properties(body=inline("size(this) < 5"), n={}) | inline("this.body == 'a' && this.n > 0", "row")
    checker = Checker(replace(schema_contract(tmp_path, "s.json", schema), envelope=Envelope.DEBEZIUM))
    rows = [{"body": "__debezium_unavailable_value", "n": n} for n in (1, 0)]
    changes = [json.dumps({"op": "u", "before": None, "after": row, "source": {}}).encode() for row in rows]
    assert [[it.rule for it in checker.check(change).violations] for change in changes] == [[], ["row"]]


def test_now_is_the_timestamp_of_the_record_or_else_the_present(tmp_path):
    checker = Checker(
        schema_contract(tmp_path, "s.json", properties() | inline("now == timestamp('2025-03-01T00:00:00Z')"))
    )
    assert [checker.check(b"{}", None, time).valid for time in (MARCH_MS, MARCH_MS + 1, None)] == [True, False, False]


@pytest.mark.parametrize(
    ("name", "schema", "words"),
    [
        ("s.avsc", record(a={"of": "int", **inline("variants.isNull(this)")}), "rule 'r' of field 'a' is not enforced"),
        ("s.avsc", record(a={"type": "int", **inline("false")}), "only on records and fields"),
        ("s.avsc", record(a="int") | {"confluent:rules": "false"}, "rule 'unnamed' is not enforced"),
        ("s.json", properties(b={"items": {"type": "string", **inline("false")}}), "only on objects and their"),
    ],
)
def test_an_inline_rule_that_cannot_run_is_listed(tmp_path, name, schema, words):
    contract = schema_contract(tmp_path, name, schema)
    assert [words in sentence for sentence in contract.unenforced] == [True]
    assert found(contract, {"a": 1}) == []
