"""Compares our verdicts with those of confluent-kafka's serializers, which run its rule engine."""

import io
import json
from copy import deepcopy
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache
from random import Random

import fastavro
import pytest
from confluent_kafka.schema_registry import Metadata, RuleSet, Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer, _schema_to_str
from confluent_kafka.schema_registry.rule_registry import RuleRegistry
from confluent_kafka.schema_registry.rules.cel.cel_executor import CelExecutor
from confluent_kafka.schema_registry.rules.cel.cel_field_executor import CelFieldExecutor
from confluent_kafka.serialization import MessageField, SerializationContext, SerializationError
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass

from tests.support.schema_rules import condition, inline, record, schema_contract
from validator.formats.protobuf.descriptors import pool_of
from validator.validation.checker import Checker

pytestmark = pytest.mark.slow

CONTEXT = SerializationContext("orders", MessageField.VALUE)
SETTINGS = {
    "auto.register.schemas": False,
    "use.latest.version": True,
    "validation.rules.execution": "AFTER_DOMAIN_RULES",
}
TEXTS = [
    *("", "a", "abc", "a@b.example", "a b@c.example", "a@b@c", "@b.example", "a@-b.example", "b.example.", "1.2.3.4"),
    *(
        "::1",
        "a..b",
        "https://b.example/x",
        "https://b.example",
        "/x#y",
        "x:y#z",
        "3f2504e0-4f89-11d3-9a0c-0305e82c3301",
    ),
]
# Each field's values. An event draws one of each.
VALUES = {
    "text": TEXTS,
    "qty": [-1, 0, 1, 2, 7],
    "price": [0.0, 0.5, 19.25],
    "note": [None, "", "abc"],
    "status": ["NEW", "PAID"],
    "lines": [[], [{"sku": "S1"}], [{"sku": "S1"}, {"sku": "x"}]],
    "labels": [[], ["abc"], ["", "abc"]],
    "buyer": [None, {"email": "a@b.example"}, {"email": "x"}],
}
FUNCTIONS = ("isEmail", "isHostname", "isUri", "isUriRef", "isUuid", "isIpv4", "isIpv6")
# Each case has a subject's rule, and the tags of its metadata.
SUBJECT_RULES = [
    (condition("message.qty > 0 && message.price < 1.0"), None),
    (condition("10 / message.qty > 1"), None),
    (condition("message.qty > 0 ; size(message.text) > 3"), None),
    (condition(" ; message.qty > 0"), None),
    (condition("message.lines.all(line, line.sku.startsWith('S'))"), None),
    (condition("message.qty > 0 || message.unknown == 1"), None),
    (condition("message.buyer.email == 'x'"), None),
    (condition("decimals.gt(decimals.mul(decimal(message.price), decimal(message.qty)), decimal('0.75'))"), None),
    (condition("string(decimals.round(decimals.div(decimal(message.qty), decimal('3')), 2)) == '0.67'"), None),
    (condition("timestamp(message.qty, 3) > timestamp('1970-01-01T00:00:00Z')"), None),
    (condition("message.qty > 0", mode="WRITEREAD", onFailure="ERROR,NONE"), None),
    (condition("name == 'sku' ; value.startsWith('S')", "CEL_FIELD"), None),
    (condition("typeName == 'INT' ; value > 0", "CEL_FIELD"), None),
    (condition("typeName == 'DOUBLE' ; message.qty > 0", "CEL_FIELD"), None),
    (condition("fullName in ['shop.Line.sku', '$.lines.sku'] ; value != 'x'", "CEL_FIELD"), None),
    (condition("value.isEmail() && 'PII' in tags", "CEL_FIELD", tags=["PII", "OTHER"]), None),
    (condition("size(value) > 1", "CEL_FIELD", tags=["T"]), {"**.sku": ["T"], "**.labels": ["T"], "**.status": ["T"]}),
    (condition("size(value) > 2", "CEL_FIELD", tags=["T"]), {"*.*.t??t": ["T"], "*.text": ["T"], "*.sku": ["T"]}),
    (condition("size(value) > 2", "CEL_FIELD", tags=["T"]), {"**.note": ["T"]}),
]
# These rules pass every event, although their expression would not.
INACTIVE = [
    (condition("false", disabled=True), "ALL"),
    (condition("false", mode="READ"), "ALL"),
    (condition("false", onFailure="NONE"), "CLIENT"),
    (condition("false", mode="WRITEREAD", onFailure="NONE,ERROR"), "ALL"),
    *((condition("false"), place) for place in ("NONE", "GATEWAY", "SERVER")),
]
# Each case has the place of an inline rule, and its expression.
INLINE_RULES = [
    ("Order", "this.qty > 0 ? '' : 'bad: ' + this.text"),
    ("Order", "has(this.note) && this.qty > 0"),
    ("Order", "this.qty > 0 ? '' : '%d is too few'.format([this.qty])"),
    ("Line", "this.sku.startsWith('S')"),
    ("text", "this.isEmail()"),
    ("qty", "10 % this == 0"),
    ("note", "size(this) > 0"),
    ("lines", "size(this) > 0"),
    ("buyer", "this.email != 'x'"),
    ("price", "this < 1.0 && now > timestamp('2020-01-01T00:00:00Z')"),
]


class Avro:
    file, kind = "order.avsc", "AVRO"

    def schema(self, at):
        line = record("Line", sku="string") | at("Line")
        buyer = record("Buyer", email={"of": "string", "confluent:tags": ["PII"]})
        types = {
            "text": "string",
            "qty": "int",
            "price": "double",
            "note": ["null", "string"],
            "status": {"type": "enum", "name": "Status", "symbols": ["NEW", "PAID"]},
            "lines": {"type": "array", "items": line},
            "labels": {"type": "array", "items": "string"},
            "buyer": ["null", buyer],
        }
        fields = {name: {"of": kind, **at(name)} for name, kind in types.items()}
        return json.dumps(record(**fields) | {"namespace": "shop"} | at("Order"))

    def prepare(self, text, contract):
        self.parsed = fastavro.parse_schema(json.loads(text))
        return text

    def serializer(self, client, rules):
        return AvroSerializer(client, conf=SETTINGS, rule_registry=rules)

    def encode(self, event):
        fastavro.schemaless_writer(data := io.BytesIO(), self.parsed, event)
        return deepcopy(event), data.getvalue()


class Json:
    file, kind = "order.json", "JSON"

    def schema(self, at):
        buyer = {"type": "object", "properties": {"email": {"type": "string", "confluent:tags": ["PII"]}}}
        types = {
            "text": {"type": "string"},
            "qty": {"type": "integer"},
            "price": {"type": "number"},
            "note": {"type": ["null", "string"]},
            "status": {"enum": ["NEW", "PAID"]},
            "lines": {"type": "array", "items": {"$ref": "#/definitions/Line"}},
            "labels": {"type": "array", "items": {"type": "string"}},
            "buyer": {"oneOf": [{"type": "null"}, buyer]},
        }
        line = {"type": "object", "properties": {"sku": {"type": "string"}}} | at("Line")
        properties = {name: kind | at(name) for name, kind in types.items()}
        return json.dumps({"type": "object", "properties": properties, "definitions": {"Line": line}} | at("Order"))

    def prepare(self, text, contract):
        return text

    def serializer(self, client, rules):
        return JSONSerializer(None, client, conf=SETTINGS, rule_registry=rules)

    def encode(self, event):
        event = {name: value for name, value in event.items() if value is not None or event["qty"] > 1}
        return deepcopy(event), json.dumps(event).encode()


class Protobuf:
    file, kind = "order.proto", "PROTOBUF"

    def schema(self, at):
        def meta(name):
            rules = (
                f"rules: {{name: 'r', expr: {json.dumps(it['expr'])}}}" for it in at(name).get("confluent:rules", ())
            )
            return f"{{{' '.join(rules)}}}"

        types = ("string", "int32", "double", "optional string", "Status", "repeated Line", "repeated string", "Buyer")
        fields = (
            f"{kind} {name} = {number} [(confluent.field_meta) = {meta(name)}];"
            for number, (kind, name) in enumerate(zip(types, VALUES, strict=True), 1)
        )
        return f"""syntax = "proto3"; package shop; import "confluent/meta.proto";
            message Order {{ option (confluent.message_meta) = {meta("Order")}; {" ".join(fields)} }}
            message Line {{ option (confluent.message_meta) = {meta("Line")}; string sku = 1; }}
            message Buyer {{ string email = 1 [(confluent.field_meta).tags = "PII"]; }}
            enum Status {{ NEW = 0; PAID = 1; }}"""

    def prepare(self, text, contract):
        descriptor = pool_of(FileDescriptorSet.FromString(contract.schema.descriptors).file).FindMessageTypeByName(
            "shop.Order"
        )
        self.message = GetMessageClass(descriptor)
        return _schema_to_str(descriptor.file)

    def serializer(self, client, rules):
        return ProtobufSerializer(self.message, client, conf=SETTINGS, rule_registry=rules)

    def encode(self, event):
        message = ParseDict(event, self.message())
        return message, message.SerializeToString()


@pytest.fixture(params=[Avro, Json, Protobuf])
def wire(request):
    return request.param()


def events():
    random = Random(1)
    return [{name: random.choice(values) for name, values in VALUES.items()} | {"text": text} for text in TEXTS]


@cache
def engine():
    registry = RuleRegistry()
    for executor in (CelExecutor(), CelFieldExecutor()):
        registry.register_executor(executor)
    return registry


def agreed_verdicts(wire, folder, text, events, rules=(), tags=None, **rule_set):
    """Asserts that both sides give each event the same verdict, and returns the verdicts that occurred."""
    contract = schema_contract(folder, wire.file, text, rules, tags, **rule_set)
    client = SchemaRegistryClient.new_client({"url": "mock://"})
    stated = RuleSet.from_dict({"domainRules": list(rules), **rule_set})
    metadata = Metadata.from_dict({"tags": tags}) if tags else None
    client.register_schema("orders-value", Schema(wire.prepare(text, contract), wire.kind, [], metadata, stated))
    serialize, checker, verdicts = wire.serializer(client, engine()), Checker(contract), set()
    for event in events:
        produced, value = wire.encode(event)
        try:
            expected = bool(serialize(produced, CONTEXT))
        except SerializationError:
            expected = False
        assert checker.check(value).valid == expected, event
        verdicts.add(expected)
    return verdicts


@pytest.mark.parametrize(("rule", "tags"), SUBJECT_RULES, ids=[rule["expr"] for rule, _ in SUBJECT_RULES])
def test_conditions_of_a_subject(wire, tmp_path, rule, tags):
    assert agreed_verdicts(wire, tmp_path, wire.schema(lambda name: {}), events(), [rule], tags) == {True, False}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_on_text(tmp_path, name):
    text = json.dumps(record(x={"of": "string", **inline(f"this.{name}()")}))
    assert agreed_verdicts(Avro(), tmp_path, text, [{"x": value} for value in TEXTS]) == {True, False}


@pytest.mark.parametrize(("rule", "place"), INACTIVE)
def test_conditions_that_stop_nothing(tmp_path, rule, place):
    wire = Avro()
    assert agreed_verdicts(wire, tmp_path, wire.schema(lambda name: {}), events()[:1], [rule], enableAt=place) == {True}


@pytest.mark.parametrize(("place", "expr"), INLINE_RULES)
def test_inline_rules(wire, tmp_path, place, expr):
    text = wire.schema(lambda name: inline(expr) if name == place else {})
    assert agreed_verdicts(wire, tmp_path, text, events()) == {True, False}


@pytest.mark.parametrize(
    "expr", ["message.status == 1", "has(message.qty)", "has(message.lines)", "message.note == ''"]
)
def test_protobuf_has_numbers_for_enums_and_defaults_for_unset_fields(tmp_path, expr):
    wire = Protobuf()
    assert agreed_verdicts(wire, tmp_path, wire.schema(lambda name: {}), events(), [condition(expr)]) == {True, False}


@pytest.mark.parametrize(
    ("kind", "expr", "values"),
    [
        ({"type": "int", "logicalType": "date"}, "this > 10", [date(1970, 1, 2), date(2025, 3, 1)]),
        (
            {"type": "long", "logicalType": "timestamp-millis"},
            "this.getFullYear() == 2025",
            [datetime(year, 3, 1, tzinfo=UTC) for year in (2024, 2025)],
        ),
        (
            {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
            "decimals.le(this, decimal(b'\\x04\\xce', 2)) && string(this).endsWith('0')",
            [Decimal("12.30"), Decimal("12.40"), Decimal("1.01")],
        ),
        ("bytes", "size(this) == 2", [b"ab", b""]),
        ({"type": "map", "values": "int"}, "this.all(key, this[key] > 0)", [{"a": 1}, {"a": 0}]),
        (["int", "string"], "type(this) == int", [1, "a"]),
    ],
)
def test_avro_types(tmp_path, kind, expr, values):
    text = json.dumps(record(x={"of": kind, **inline(expr)}))
    assert agreed_verdicts(Avro(), tmp_path, text, [{"x": value} for value in values]) == {True, False}
