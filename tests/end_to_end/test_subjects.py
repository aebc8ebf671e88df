"""The gate with no contract file: a real Schema Registry, real Kafka, and confluent-kafka's own serialisers."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.support.commands import validator  # noqa: F401
from tests.support.framed import message_class, record
from tests.support.gates import Stream
from tests.support.topics import Record

METADATA = {"properties": {"owner": "payroll"}, "tags": {"**.salary": ["PII"]}}


def schema_text(kind, names):
    if kind == "AVRO":
        return json.dumps(record("Pay", **dict.fromkeys(names, ("int", 0))))
    if kind == "JSON":
        return json.dumps({"title": "Pay", "type": "object", "properties": {it: {"type": "integer"} for it in names}})
    fields = "".join(f"int32 {name} = {number};" for number, name in enumerate(names, 1))
    return f'syntax = "proto3"; message Pay {{ {fields} }}'


def register(registry, kind, topic, names, minimum):
    """Adds a version whose rule is `n >= minimum`, and returns a function that writes its records."""
    text = schema_text(kind, names)
    rule = {"name": "enough", "kind": "CONDITION", "mode": "WRITE", "type": "CEL", "expr": f"message.n >= {minimum}"}
    registry.add(text, kind, f"{topic}-value", ruleSet={"domainRules": [rule]}, metadata=METADATA)

    def write(n, in_header=False):
        # A header holds a GUID, which only the proxy gives. Other records can be written while the proxy is down.
        client = SchemaRegistryClient({"url": registry.url if in_header else registry.upstream})
        if kind == "PROTOBUF":
            # The serialiser sends a descriptor, which this registry cannot match to its text.
            look_up = client.lookup_schema
            client.lookup_schema = lambda subject, *_, **more: look_up(subject, Schema(text, kind), **more)
        conf = {"auto.register.schemas": False} | (
            {"schema.id.serializer": header_schema_id_serializer} if in_header else {}
        )
        event = dict.fromkeys(names, 54321) | {"n": n}
        if kind == "PROTOBUF":
            message = message_class(text, "Pay")
            serialise, event = ProtobufSerializer(message, client, conf), message(**event)
        else:
            serialise = (
                AvroSerializer(client, text, conf=conf) if kind == "AVRO" else JSONSerializer(text, client, conf=conf)
            )
        context = SerializationContext(topic, MessageField.VALUE, [])
        return Record(serialise(event, context), headers=tuple(context.headers))

    return write


def values(records):
    return [it.value for it in records]


@pytest.mark.usefixtures("no_schema_waits")
@pytest.mark.parametrize("kind", ["AVRO", "JSON", "PROTOBUF"])
def test_a_subject_is_the_whole_contract(kafka, schema_registry, start_validator, validator, kind):  # noqa: F811
    stream = Stream(kafka)
    settings = (
        *("--bootstrap-servers", kafka.bootstrap_servers, "--schema-registry", schema_registry.url),
        *("--contracts", f"subject:{stream.source}-value", "--group", stream.group),
        *("--source", stream.source, "--valid", stream.valid, "--quarantine", stream.quarantine),
    )
    foreign = register(schema_registry, kind, "other", ["n", "x"], 0)
    first = register(schema_registry, kind, stream.source, ["n", "salary"], 1)
    good = [first(1), first(2, in_header=True)]
    kafka.produce(stream.source, [*good, first(-1)])
    gate = start_validator("run", *settings)
    gate.wait_until(stream.caught_up, "the records of version 1")

    # Version 2 has a stricter rule, which applies only to its own records.
    second = register(schema_registry, kind, stream.source, ["n", "salary", "bonus"], 10)
    good += [second(10), first(5)]
    kafka.produce(stream.source, [good[2], second(5), good[3], foreign(7)])
    gate.wait_until(stream.caught_up, "the records of version 2")

    # An outage takes seconds, and the gate deals with it before it looks at the format.
    if kind == "AVRO":
        schema_registry.stop()
        third = register(schema_registry, kind, stream.source, ["n", "salary", "bonus", "tax"], 10)
        good += [first(6), third(10), second(11)]
        kafka.produce(stream.source, good[4:])
        gate.wait_until(lambda: "cannot be reached" in gate.stderr, "the pause")
        gate.wait_until(lambda: kafka.committed(stream.group, stream.source) == {0: 8}, "the record of a known version")
        schema_registry.start()
        gate.wait_until(stream.caught_up, "the rest")
    assert gate.stop() == 0

    assert values(kafka.read(stream.valid)) == values(good)
    reasons = [(it.version, [each.rule or each.code for each in it.violations]) for it in stream.evidence()]
    assert reasons == [("1.0.0", ["enough"]), ("2.0.0", ["enough"]), ("unknown", ["unknown_schema"])]

    shown = validator("quarantine", "show", *settings, "--format", "json")
    records = [json.loads(line) for line in shown.out.splitlines()]
    assert [it["event"] for it in records[:2]] == [
        {"n": -1, "salary": "***"},
        {"n": 5, "salary": "***", "bonus": 54321},
    ]
    assert "payroll" in shown.out
    replayed = validator("quarantine", "replay", *settings, "--code", "rule", "--set", "n=20")
    assert replayed.code == 0
    assert values(kafka.read(stream.valid)[len(good) :]) == values([first(20), second(20)])
    first_id = schema_registry.ids(f"{stream.source}-value")[0]
    moved = ("--code", "unknown_schema", "--drop", "x", "--set", "salary=54321", "--schema-id", first_id)
    assert validator("quarantine", "replay", *settings, *moved).code == 0
    assert values(kafka.read(stream.valid)[-1:]) == values([first(7)])


def test_a_pattern_waits_for_the_registry_and_for_each_subject(kafka, schema_registry, start_validator, tmp_path):
    stem = kafka.name("pay")
    early, late = (f"{stem}.{it}.raw" for it in ("early", "late"))
    for topic in (early, late):
        kafka.create(topic)
    (config := tmp_path / "gate.yaml").write_text(
        f"bootstrap_servers: {kafka.bootstrap_servers}\nschema_registry: {schema_registry.url}\ncreate_topics: true\n"
        f"streams:\n  - pattern: '{stem}\\.(?P<name>.+)\\.raw'\n    contract: 'subject:{{topic}}-value'\n"
        f"    valid: '{stem}.{{name}}'\n    quarantine: {stem}.quarantine\n    group: {stem}\n"
    )

    def write_to(topic):
        write = register(schema_registry, "AVRO", topic, ["n"], 1)
        kafka.produce(topic, [write(1), write(0)])

    schema_registry.stop()
    write_to(early)
    gate = start_validator("run", "--config", config)
    gate.wait_until(lambda: "cannot be reached" in gate.stderr, "the outage")
    schema_registry.start()
    gate.wait_until(lambda: kafka.committed(stem, early) == {0: 2}, "the topic that has a subject")
    write_to(late)
    gate.wait_until(lambda: kafka.committed(stem, late) == {0: 2}, "the topic whose subject came later")
    assert gate.stop() == 0

    assert [len(kafka.read(f"{stem}.{it}")) for it in ("early", "late", "quarantine")] == [1, 1, 2]
