import subprocess
import sys

import pytest

from tests.support.schema_rules import HEADER, MARCH_MS, condition, found, schema_contract
from validator import ContractError, Validator
from validator.contract.timestamps import Instant
from validator.formats.protobuf.descriptors import root_of
from validator.formats.protobuf.encoding import encode
from validator.formats.protobuf.from_python import from_python
from validator.loaders.contract_file import read_contract
from validator.loaders.sources import MemorySources, SourceFile
from validator.validation.checker import Checker
from validator.validation.schema_rules import SchemaRuleEvaluator

ORDER = """import "rules.proto";
message Order {
  option (buf.validate.message).cel = {id: "coupon_needs_qty", message: "no qty",
    expression: "this.coupon == '' || this.qty > 1"};
  int32 qty = 1 [(buf.validate.field).int32.gt = 0];
  string coupon = 2 [(buf.validate.field).string.(shop.code) = true,
    (buf.validate.field).ignore = IGNORE_IF_ZERO_VALUE];
  repeated Line lines = 3;
  map<int32, string> notes = 4 [(buf.validate.field).map = {keys: {int32: {gt: 0}}, values: {string: {min_len: 1}}}];
  string name = 5 [(buf.validate.field).cel = {id: "name", expression: "this == 'secret' ? 'bad name ' + this : ''"}];
  int32 parts = 6 [(buf.validate.field).cel = {id: "parts", expression: "10 / (this - 1) != 99"}];
  repeated int32 codes = 7 [(buf.validate.field).cel = {id: "once",
    expression: "this.all(a, this.exists_one(b, a == b))"}];
  repeated int32 sizes = 8 [(buf.validate.field).repeated.items.int32.gt = 0];
}
message Line { string sku = 1 [(buf.validate.field).required = true]; }
"""
PREDEFINED = """syntax = "proto2"; package shop; import "buf/validate/validate.proto";
extend buf.validate.StringRules {
  optional bool code = 80001 [(buf.validate.predefined).cel = {id: "code", expression: "this.startsWith('C')"}];
}"""
TIMES = """message Order {
  google.protobuf.Timestamp placed = 1 [(buf.validate.field).timestamp = {lt_now: true, within: {seconds: 60}}];
  repeated google.protobuf.Timestamp slots = 2 [(buf.validate.field).repeated.items.timestamp.gt_now = true];
  int64 epoch = 3 [(buf.validate.field) = {ignore: IGNORE_IF_ZERO_VALUE,
    cel: {id: "same", expression: "this == int(now)"}}];
  Order draft = 4 [(buf.validate.field).ignore = IGNORE_ALWAYS];
}"""


@pytest.fixture(scope="module")
def order(tmp_path_factory):
    return schema_contract(
        tmp_path_factory.mktemp("o"), "order.proto", HEADER + ORDER, beside={"rules.proto": PREDEFINED}
    )


def serialised(contract, mapping):
    root = root_of(contract.schema)
    return encode(root, from_python(root, mapping))


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({}, []),
        ({"qty": 0}, [("rule", "/qty", "int32.gt")]),
        ({"coupon": "C1"}, []),
        ({"coupon": "x"}, [("rule", "/coupon", "code")]),
        ({"qty": 1, "coupon": "C1"}, [("rule", "", "coupon_needs_qty")]),
        ({"lines": [{"sku": "a"}, {}]}, [("rule", "/lines/1/sku", "required")]),
        ({"notes": {"7": ""}}, [("rule", "/notes/7", "string.min_len")]),
        ({"notes": {"-1": "a"}}, [("rule", "/notes/-1", "int32.gt")]),
        ({"parts": 1}, [("rule_error", "", "parts")]),
        ({"codes": [1, 1]}, [("rule", "/codes", "once")]),
        ({"codes": list(range(2000))}, [("rule_error", "/codes", "once")]),
    ],
)
def test_violations_have_paths_and_rule_ids_on_every_way_in(order, event, expected):
    event, checker = {"qty": 2} | event, Checker(order)
    value = serialised(order, event)
    for verdict in (
        checker.check_mapping(event),
        checker.check(value),
        checker.streaming_validator([])(value, None)[1],
    ):
        assert [(it.code, it.path, it.rule) for it in verdict.violations] == expected
    assert order.unenforced == ()


def test_text_that_a_rule_builds_is_not_shown(order):
    (violation,) = Validator(order).validate({"qty": 2, "name": "secret"}).violations
    assert "bad name secret" not in violation.message
    assert Validator(order).validate({"qty": 1, "coupon": "C"}).violations[0].message == "no qty"


def test_a_field_that_an_envelope_leaves_out_is_not_checked(order):
    evaluate, event = SchemaRuleEvaluator.for_contract(order).evaluate, {"qty": 0, "coupon": "C", "name": "secret"}
    assert {it.rule for it in evaluate(event, None, {"name"})} == {"int32.gt", "coupon_needs_qty"}
    assert {it.rule for it in evaluate(event, None, {"qty"})} == {"name"}


def test_a_report_on_json_lines_names_the_field_of_each_rule(order, validator, tmp_path):
    (tmp_path / "e.jsonl").write_text('{"qty": 0, "lines": [{}]}\n{"qty": 1}\n')
    report = validator("validate", order.place.file, "e.jsonl").out
    assert all(words in report for words in ("int32.gt on qty", "required on lines[].sku", "1 valid"))


def test_a_large_message_is_checked_up_to_its_first_violation(order):
    assert found(order, {"qty": 2, "sizes": [0] * 70_000}) == [("rule", "/sizes/0", "int32.gt")]


@pytest.mark.parametrize(
    ("event", "rules"),
    [
        ({"placed": -1, "slots": [1], "epoch": MARCH_MS // 1000}, []),
        ({"placed": 0, "slots": [0]}, []),
        ({"placed": 1}, [("/placed", "timestamp.lt_now")]),
        ({"placed": -61}, [("/placed", "timestamp.within")]),
        ({"slots": [1, -1]}, [("/slots/1", "timestamp.gt_now")]),
        ({"epoch": 5}, [("/epoch", "same")]),
        ({"draft": {"epoch": 5}}, []),
    ],
)
def test_now_is_the_timestamp_of_the_record(tmp_path, event, rules):
    def at(seconds):
        return str(Instant((MARCH_MS + seconds * 1000) * 10**6))

    contract = schema_contract(tmp_path, "order.proto", HEADER + TIMES)
    times = {"placed": at(event["placed"])} if "placed" in event else {}
    value = serialised(contract, event | times | {"slots": list(map(at, event.get("slots", ())))})
    assert [(it.path, it.rule) for it in Checker(contract).check(value, None, MARCH_MS).violations] == rules


def test_an_encrypted_field_is_only_required(tmp_path):
    text = """message Order {
      option (buf.validate.message).cel = {id: "both", expression: "this.email.endsWith('.example') && this.qty > 0"};
      string email = 1 [(buf.validate.field) = {required: true, string: {email: true}}];
      int32 qty = 2;
    }"""
    encrypt = condition(None, "ENCRYPT", kind="TRANSFORM", tags=["PII"])
    contract = schema_contract(tmp_path, "order.proto", HEADER + text, [encrypt], {"**.email": ["PII"]})
    assert found(contract, {"email": "Y2lwaGVy", "qty": 1}) == []
    assert found(contract, {"email": "Y2lwaGVy"}) == [("rule", "", "both")]
    assert ("rule", "/email", "required") in found(contract, {"qty": 1})


@pytest.mark.parametrize(
    ("option", "error"),
    [
        ("(buf.validate.field).ignore_empty = true", r"order.proto:2: .*ignore_empty"),
        ("(buf.validate.field).cel_expression = 'this >'", "protovalidate cannot use the annotations"),
    ],
)
def test_a_bad_annotation_is_refused_in_a_file_and_listed_in_a_stored_version(option, error):
    text = f"{HEADER}message Order {{ string id = 1 [(buf.validate.field).string.min_len = 1, {option}]; }}"
    sources = MemorySources({"order.proto": text.encode()})
    with pytest.raises(ContractError, match=error):
        read_contract(SourceFile("order.proto", sources))
    sources.is_history = True
    stored = read_contract(SourceFile("order.proto", sources))
    assert any("enforced" in sentence for sentence in stored.unenforced)
    assert found(stored, {}) == []


@pytest.mark.slow
def test_the_package_is_loaded_only_for_annotations(tmp_path):
    (tmp_path / "a.proto").write_text('syntax = "proto3"; message A { int32 n = 1 [(confluent.field_meta).doc = ""]; }')
    program = (
        "import sys, validator as v; v.Validator(v.load_contract('a.proto')); sys.exit('protovalidate' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
