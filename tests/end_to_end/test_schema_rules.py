"""The rules of a schema or a subject in the running gate, and in a replay."""

import pytest

from tests.support.framed import message_class, to_avro
from tests.support.processes import run_validator
from tests.support.schema_registry import frame
from tests.support.schema_rules import HEADER, MARCH_MS, condition
from tests.support.topics import Record
from validator.gate.quarantine_headers import read_evidence

pytestmark = pytest.mark.kafka

# The writer's schema has no annotations, and other names for the fields.
WRITER = 'syntax = "proto3"; package shop; message Order { int32 count = 1; int64 second = 2; string extra = 9; }'
READER = """message Order {
  int32 qty = 1 [(buf.validate.field).int32.gt = 0];
  int64 sent = 2 [(buf.validate.field).cel = {id: "on_time", expression: "this == int(now)"}];
}"""
FOR_EVER = {"retention.ms": -1}


def run_gate(kafka, registry, contracts, values):
    """Runs the gate over records from long ago. Returns the valid topic, the quarantine, and the stream's flags."""
    source, valid, quarantine = (kafka.topic(stem, config=FOR_EVER) for stem in ("raw", "valid", "quarantine"))
    kafka.produce(source, [Record(value, timestamp=MARCH_MS) for value in values])
    flags = [
        "--bootstrap-servers",
        kafka.bootstrap_servers,
        "--schema-registry",
        registry.url,
        "--contracts",
        contracts,
    ]
    flags += ["--source", source, "--valid", valid, "--quarantine", quarantine]
    result = run_validator("run", *flags, "--exit-at-end", "--start=earliest", "--metrics-port=0")
    assert result.returncode == 0, result.stderr
    return valid, quarantine, flags


def rules_broken(kafka, quarantine):
    return [[it.rule for it in read_evidence(record.headers)[1].violations] for record in kafka.read(quarantine)]


def test_a_repair_is_held_to_the_annotations_as_of_the_records_time(kafka, schema_registry, tmp_path):
    (tmp_path / "order.proto").write_text(HEADER + READER)
    (tmp_path / "orders.yaml").write_text("{name: orders, version: 1, schema: order.proto, framing: confluent}")
    schema_id, order = schema_registry.add(WRITER, "PROTOBUF"), message_class(WRITER, "shop.Order")
    events = [(1, MARCH_MS // 1000), (-2, MARCH_MS // 1000), (0, MARCH_MS // 1000), (3, 5)]
    values = [frame(schema_id, order(count=n, second=s, extra="x").SerializeToString(), b"\0") for n, s in events]

    valid, quarantine, flags = run_gate(kafka, schema_registry, str(tmp_path / "orders.yaml"), values)
    assert rules_broken(kafka, quarantine) == [["int32.gt"], ["int32.gt"], ["on_time"]]
    replay = run_validator("quarantine", "replay", *flags, "--set", "count=math.abs(value)")
    assert [order.FromString(record.value[6:]).count for record in kafka.read(valid)] == [1, 2], replay.stdout


def test_a_subjects_condition_sees_the_timestamp_of_the_record(kafka, schema_registry):
    rules = {"domainRules": [condition("timestamp(message.sent, 3) == now", name="on_time")]}
    schema = {"type": "record", "name": "Order", "fields": [{"name": "sent", "type": "long"}]}
    schema_id = schema_registry.add(schema, ruleSet=rules)
    values = [frame(schema_id, to_avro(schema, {"sent": sent})) for sent in (MARCH_MS, 5, MARCH_MS)]

    valid, quarantine, _ = run_gate(kafka, schema_registry, "subject:events-value", values)
    assert [record.value for record in kafka.read(valid)] == values[::2]
    assert rules_broken(kafka, quarantine) == [["on_time"]]
