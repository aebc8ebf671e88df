import io
import json

import fastavro
import pytest

from tests.support.schema_rules import condition, found, inline, record, schema_contract
from validator.loaders.subject_rules import tags_by_field
from validator.validation.checker import Checker

ORDER = record(ssn={"of": "string", "confluent:tags": ["PII"]}, qty="int")
ENCRYPT = condition(None, "ENCRYPT", name="encrypt", kind="TRANSFORM", mode="WRITEREAD", tags=["PII"])
MASK = condition("'XXX'", "CEL_FIELD", name="mask", kind="TRANSFORM", tags=["PII"])
CIPHERTEXT = "AQAAAAGhc2VjcmV0Cg=="


@pytest.mark.parametrize(
    ("rules", "rule_set", "words"),
    [
        ([MASK], {}, "it is a transform"),
        ([condition("false", "JSONATA")], {}, "its type is 'JSONATA'"),
        ([condition("false", mode="READ")], {}, "its mode is READ"),
        ([condition("false")], {"enableAt": "SERVER"}, "'enableAt' is SERVER"),
        ([condition("message.ssn.isSsn()")], {}, "there is no function 'isSsn'"),
        ([condition("size(message.ssn) == 9"), MASK], {}, "the transform 'mask' runs after it"),
        ([condition("size(value) == 9", "CEL_FIELD", tags=["PII"]), MASK], {}, "the transform 'mask' runs after it"),
        ([], {"migrationRules": [condition("$", "JSONATA", mode="UPGRADE")]}, "between versions"),
    ],
)
def test_a_rule_that_is_not_run_is_listed(tmp_path, rules, rule_set, words):
    contract = schema_contract(tmp_path, "s.avsc", ORDER, rules, **rule_set)
    assert words in contract.unenforced[0]
    assert found(contract, {"ssn": "XXX", "qty": 1}) == []


@pytest.mark.parametrize("rules", [[condition("message.qty > 1"), MASK], [MASK, condition("message.ssn == ''")]])
def test_a_condition_runs_if_no_later_transform_changes_what_it_reads(tmp_path, rules):
    assert found(schema_contract(tmp_path, "s.avsc", ORDER, rules), {"ssn": "XXX", "qty": 1}) == [("rule", "", "r")]


def test_a_failure_with_the_action_none_is_a_warning(tmp_path):
    contract = schema_contract(tmp_path, "s.avsc", ORDER, [condition("false", onFailure="NONE")])
    assert [it.severity for it in Checker(contract).check_mapping({"ssn": "", "qty": 1}).violations] == ["warning"]


def test_a_subject_that_encrypts_whole_values_cannot_read_its_topic(tmp_path):
    contract = schema_contract(tmp_path, "s.avsc", ORDER, encodingRules=[ENCRYPT | {"type": "ENCRYPT_PAYLOAD"}])
    assert "encrypts each whole value" in contract.topic_problem.message


def test_nothing_quarantines_a_record_for_its_ciphertext(tmp_path):
    email = {"type": "string", "format": "email", "maxLength": 15}
    secret = {"oneOf": [{"type": "null"}, {"$ref": "#/$defs/email"}], "confluent:tags": ["PII"], **inline("false")}
    fields = {"secret": secret, "public": {"$ref": "#/$defs/email"}, "n": {"type": "integer"}}
    schema = {"type": "object", "properties": fields, "required": ["secret"], "$defs": {"email": email}}
    schema |= {"if": {"required": ["n"]}, "then": {"properties": {"secret": {"maxLength": 5}}}}
    own = """{name: s, version: 1, schema: s.json, fields: [{name: secret, constraints: {pattern: '@'}}],
        rules: [{name: own, check: "event.secret.contains('@')"}],
        quality: [{type: referential_integrity, column: secret, ref: users.email}]}"""
    rules = [condition("message.secret.isEmail() && message.n > 0"), condition("value != 0", "CEL_FIELD", name="each")]
    contract = schema_contract(tmp_path, "s.yaml", own, [*rules, ENCRYPT], beside={"s.json": schema})

    assert found(contract, {"secret": CIPHERTEXT, "n": 1}) == []
    assert found(contract, {"secret": CIPHERTEXT, "n": -1}) == [("rule", "", "r")]
    assert found(contract, {"secret": CIPHERTEXT, "n": 1, "public": "x"}) == [("format", "/public", None)]
    assert [code for code, _, _ in found(contract, {"n": 1})] == ["required"]
    assert contract.quality == ()
    assert [sentence.split("'")[1] for sentence in contract.unenforced[:3]] == ["encrypt", "secret", "own"]


def test_an_encrypted_avro_field_loses_its_logical_type(tmp_path):
    types = {
        "id": {"type": "string", "logicalType": "uuid"},
        "pay": {"type": "bytes", "logicalType": "decimal", "precision": 2},
    }
    contract = schema_contract(tmp_path, "s.avsc", record(**types), [ENCRYPT], {"Order.*": ["PII"]})
    fastavro.schemaless_writer(
        value := io.BytesIO(), record(id="string", pay="bytes"), {"id": CIPHERTEXT, "pay": b"x" * 40}
    )
    assert Checker(contract).check(value.getvalue()).violations == ()


@pytest.mark.parametrize(
    ("pattern", "paths"),
    [
        ("shop.Order.email", [("email",)]),
        ("shop.*.email", [("email",), ("buyers", "[]", "email")]),
        ("*.email", []),
        ("**.email", [("email",), ("buyers", "[]", "email")]),
        ("shop.Buyer.**", [("buyers", "[]", "email")]),
        ("shop.Order.(email", []),
    ],
)
def test_tags_are_matched_by_full_name(tmp_path, pattern, paths):
    schema = record(email="string", buyers={"type": "array", "items": record("Buyer", email="string")})
    contract = schema_contract(tmp_path, "s.avsc", json.dumps(schema | {"namespace": "shop"}))
    assert tags_by_field(contract, {"tags": {pattern: ["PII"]}}) == {path: {"PII"} for path in paths}
