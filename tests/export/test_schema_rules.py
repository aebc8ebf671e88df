"""Exports of contracts whose schema or subject has rules."""

import json

import pytest

from tests.support.schema_rules import HEADER, condition, found, inline, record, schema_contract
from validator.export.avro import as_avro
from validator.export.fixtures import make_fixtures
from validator.export.json_schema import as_json_schema

ORDER = """message Order {
  string id = 1 [(buf.validate.field).string.uuid = true];
  int32 qty = 2 [(buf.validate.field).int32 = {gt: 1000, lte: 1005}];
  google.protobuf.Timestamp at = 3 [(buf.validate.field).required = true];
  repeated string skus = 4 [(buf.validate.field).repeated = {min_items: 1, items: {string: {pattern: "^S[0-9]{3}$"}}}];
}"""


def broken_rules(contract):
    """Asserts that the valid fixtures are valid, and returns the rules that the others were made to break."""
    fixtures = make_fixtures(contract, count=3)
    assert [found(contract, json.loads(event)) for event in fixtures.valid] == [[], [], []]
    return {each.expected.rule for each in fixtures.invalid} - {None}


@pytest.mark.slow
def test_fixtures_meet_and_break_annotations(tmp_path):
    rules = broken_rules(schema_contract(tmp_path, "order.proto", HEADER + ORDER))
    assert rules == {"string.uuid", "int32.gt_lte", "required", "repeated.min_items", "string.pattern"}


def test_fixtures_meet_and_break_confluents_rules(tmp_path):
    schema = record(qty={"of": "int", **inline("this > 5000 ? '' : 'too few'", "many")}, email="string")
    rule = condition("name == 'email' ; value.isEmail()", "CEL_FIELD", name="email", tags=["T"])
    assert broken_rules(schema_contract(tmp_path, "s.avsc", schema, [rule], {"**.email": ["T"]})) == {"many", "email"}


def test_an_export_names_the_rules_that_it_cannot_hold(tmp_path):
    schema = record(qty={"of": "int", **inline("this > 0", "own")})
    contract = schema_contract(tmp_path, "s.avsc", schema, [condition("true", name="subjects")])
    assert as_avro(contract).losses == ("the subject's rule 'subjects'",)
    assert {"the subject's rule 'subjects'", "rule 'own on qty'"} <= set(as_json_schema(contract).losses)
