import json
from pathlib import Path

import pytest

from tests.support.contracts import faults
from tests.support.schema_registry import frame
from tests.support.topics import Record
from validator import Validator
from validator.errors import InfrastructureError, UsageError

ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "qty", "type": "long"},
        {"name": "message", "type": "string"},
        {"name": "code", "type": ["null", "string"], "default": None},
    ],
}
GOOD = {"qty": 1, "message": "hi", "code": None}
PROTO = 'syntax = "proto3"; message Order { int32 qty = 1; } message Refund { string reason = 1; }'


@pytest.fixture
def registry(schema_registry):
    return schema_registry


def with_rule(init, registry, output=None, **rule):
    rule = {"name": "limit", "kind": "CONDITION", "type": "CEL", "mode": "WRITE"} | rule
    registry.add(ORDER, subject="orders-value", ruleSet={"domainRules": [rule]})
    return init("subject:orders-value", "--schema-registry", registry.url, output=output)


@pytest.mark.parametrize("output", [None, "orders/1.yaml"])
@pytest.mark.parametrize(
    ("expression", "check", "breach"),
    [
        ("message.qty > 0", "event.qty > 0", {"qty": 0}),
        ("message.message != 'message; no' // message", "event.message != 'message; no'", {"message": "message; no"}),
        ("message.qty > 9 ; message.message == 'x'", "!(event.qty > 9) || (event.message == 'x')", {"qty": 10}),
        ("message.code == null || size(message.code) == 3", "!has(event.code) || size(event.code) == 3", {"code": "a"}),
    ],
)
def test_a_condition_becomes_a_rule(init, registry, expression, check, breach, output):
    contract, _ = with_rule(init, registry, output, expr=expression)
    assert (contract.name, contract.format, contract.framing) == ("orders", "avro", "confluent")
    assert [(rule.name, rule.check, rule.severity) for rule in contract.rules] == [("limit", check, "error")]
    validate = Validator(contract, schemas=registry.url).validate
    assert (faults(validate(GOOD)), faults(validate(GOOD | breach))) == ([], [("rule", "")])
    assert faults(validate(frame(1, b"\x02\x04hi\x00"))) == []


def test_a_condition_that_lets_records_through_only_warns(init, registry):
    [rule] = with_rule(init, registry, expr="message.qty > 0", onFailure="NONE", doc="No empty orders")[0].rules
    assert (rule.severity, rule.message) == ("warning", "No empty orders")


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ({"expr": "true", "disabled": True}, "it is disabled"),
        ({"kind": "TRANSFORM", "type": "ENCRYPT"}, "it is a transform"),
        ({"type": "CEL_FIELD", "expr": "value != ''"}, "its type is CEL_FIELD"),
        ({"expr": "message.qtty > 0\nowner: me"}, "event.qtty"),
    ],
)
def test_a_rule_that_cannot_be_carried_is_named_with_the_reason(init, registry, rule, reason):
    contract, text = with_rule(init, registry, **rule)
    assert (contract.rules, contract.owner) == ((), None)
    assert "# Rule 'limit' is not carried over" in text
    assert reason in text


def test_an_inline_rule_is_kept_with_the_schema_or_else_named_as_left_out(init, registry):
    qty = {"name": "qty", "type": "long", "confluent:rules": [{"name": "positive", "expr": "this > 0"}]}
    registry.add(ORDER | {"fields": [qty]}, subject="orders-value")
    arguments = ("subject:orders-value", "--schema-registry", registry.url)
    assert "not carried over: positive on qty" in init(*arguments)[1]
    contract, text = init(*arguments, output="orders/1.yaml")
    assert faults(Validator(contract, schemas=registry.url).validate({"qty": 0})) == [("rule", "/qty")]
    assert "not carried over" not in text


@pytest.mark.parametrize("output", [None, "orders/1.yaml"])
@pytest.mark.parametrize(
    ("kind", "name", "part", "whole"),
    [
        ("AVRO", "Order", ORDER, {"type": "record", "name": "Sale", "fields": [{"name": "order", "type": "Order"}]}),
        (
            "JSON",
            "../../up.json",
            {"type": "object", "properties": {"qty": {"type": "integer"}}},
            {"properties": {"order": {"$ref": "../../up.json"}}},
        ),
        ("PROTOBUF", "a/b.proto", PROTO, 'syntax = "proto3"; import "a/b.proto"; message Sale { Order order = 1; }'),
    ],
    ids=lambda value: str(value)[:8],
)
def test_a_subject_brings_its_references(init, registry, monkeypatch, kind, name, part, whole, output):
    registry.add(part, kind, "part")
    registry.add(whole, kind, "sales-value", references=[{"name": name, "subject": "part", "version": 1}])
    monkeypatch.setenv("VALIDATOR_SCHEMA_REGISTRY", registry.url)
    contract, _ = init("subject:sales-value", output=output)
    assert contract.shape.fields["order"].fields["qty"].type == "integer"
    assert [path.name for path in Path().iterdir()] == ["orders" if output else "draft.yaml"]


def test_what_is_missing_is_named(init, registry):
    for arguments, complaint in [
        (["subject:orders"], "--schema-registry"),
        (["subject:orders", "--schema-registry", registry.url], "no subject 'orders'"),
        (["kafka:orders"], "--bootstrap-servers"),
        (["kafka:"], "no topic is named"),
    ]:
        with pytest.raises(UsageError, match=complaint):
            init(*arguments)
    registry.interfere = lambda path: (401, {})
    with pytest.raises(InfrastructureError):
        init("subject:orders", "--schema-registry", registry.url)


def test_a_topic_is_drafted_from_the_newest_records_of_each_partition(init, kafka):
    topic = kafka.topic(partitions=2)
    newest = [Record(json.dumps({"id": 1, name: 2}).encode(), partition=at) for at, name in enumerate("ab")]
    kafka.produce(
        topic, [Record(b'{"old": 1}', partition=0), Record(None, partition=0), Record(b"{", partition=1), *newest]
    )
    contract, text = init(f"kafka:{topic}", "--bootstrap-servers", kafka.bootstrap_servers, "--limit", 4)
    assert {name: field.required for name, field in contract.shape.fields.items()} == {
        "id": True,
        "a": False,
        "b": False,
    }
    assert "Left out 1 record with no event. The first: partition 1, offset 0" in text


def test_framed_json_needs_no_registry(init, kafka):
    kafka.produce(topic := kafka.topic(), [value := frame(7, b'{"id": 1}')])
    contract, _ = init(f"kafka:{topic}", "--bootstrap-servers", kafka.bootstrap_servers)
    assert (contract.framing, Validator(contract).validate(value).valid) == ("confluent", True)


def test_a_topic_of_msgpack_is_recognised(init, kafka):
    topic = kafka.topic()
    kafka.produce(topic, [value := b"\x82\xa1b\xc4\x01a\xa1t\xd6\xff\0\0\0\x01"])
    contract, _ = init(f"kafka:{topic}", "--bootstrap-servers", kafka.bootstrap_servers)
    assert {name: field.type for name, field in contract.shape.fields.items()} == {"b": "bytes", "t": "timestamp"}
    assert Validator(contract).validate(value).valid


def test_a_framed_topic_is_drafted_from_its_subject_and_the_message_that_it_holds(init, kafka, registry):
    topic = kafka.topic()
    kafka.produce(topic, [value := frame(registry.add(PROTO, "PROTOBUF", f"{topic}-value"), b"\n\1a", b"\2\2")])
    arguments = (f"kafka:{topic}", "--bootstrap-servers", kafka.bootstrap_servers)
    with pytest.raises(UsageError, match="--schema-registry"):
        init(*arguments)
    for output in (None, "1.yaml"):
        contract, _ = init(*arguments, "--schema-registry", registry.url, output=output)
        assert list(contract.shape.fields) == ["reason"]
        assert Validator(contract, schemas=registry.url).validate(value).valid
