"""The gate and replay, with a real registry and real Kafka."""

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from tests.support.framed import record, to_avro
from tests.support.quarantines import Incident
from tests.support.schema_registry import error, frame
from tests.support.topics import Record
from validator.registry.schema_registry import waits

CONTRACT = "format: avro\nframing: confluent\nfields: [{name: id, type: integer, constraints: {minimum: 0}}]"
KEY, OLD, NEW = record("Key", id="int"), record("Payment", id="int"), record("Payment", id="long")


@pytest.fixture
def stream(kafka, tmp_path, schema_registry):
    incident = Incident(kafka, tmp_path, 2, contract=CONTRACT)
    incident.flags += ["--schema-registry", schema_registry.url]
    return incident


@pytest.fixture
def written(stream, schema_registry):
    """Registers a schema as a producer would, and frames an event with it."""

    def write(schema, number, **more):
        subject = f"{stream.source}-{'key' if schema is KEY else 'value'}"
        return frame(schema_registry.add(schema, subject=subject), to_avro(schema, {"id": number, **more}))

    return write


def assert_a_sink_finds_every_schema(stream, registry):
    """Makes the two requests of Confluent's converters, for each key and value of the valid topic."""
    client = SchemaRegistryClient({"url": registry.url})
    for sent in stream.kafka.read(stream.valid):
        for subject, data in ((f"{stream.valid}-key", sent.key), (f"{stream.valid}-value", sent.value)):
            if data is not None:
                schema = client.get_schema(number := int.from_bytes(data[1:5]), subject)
                assert client.lookup_schema(subject, Schema(schema.schema_str, "AVRO")).schema_id == number


def test_the_gate_registers_what_it_forwards_and_a_replay_follows_it(stream, written, schema_registry):
    records = [Record(None, written(KEY, 1)), written(OLD, 1), written(NEW, -1)]
    stream.send(records, "--create-topics")
    old, new = schema_registry.ids(f"{stream.source}-value")
    assert schema_registry.ids(f"{stream.valid}-value") == [old]
    assert_a_sink_finds_every_schema(stream, schema_registry)

    stream.report("replay", "--set", "id=2", "--dry-run")
    assert schema_registry.ids(f"{stream.valid}-value") == [old]
    assert stream.report("replay", "--set", "id=2")["replayed"] == 1
    assert schema_registry.ids(f"{stream.valid}-value") == [old, new]


def test_a_repair_registers_the_schema_that_it_writes(stream, written, schema_registry):
    stream.send([written(OLD, -1)])
    other = schema_registry.add(NEW, subject="repairs")
    assert stream.report("replay", "--set", "id=2", "--schema-id", other, "--create-topics")["replayed"] == 1
    assert schema_registry.ids(f"{stream.valid}-value") == [other]


def test_keys_that_only_look_framed_register_nothing(stream, written, schema_registry):
    stream.send([Record(written(OLD, 1), number.to_bytes(8)) for number in (7, 1 << 24)], "--create-topics")
    assert len(stream.kafka.read(stream.valid)) == 2
    assert sorted(schema_registry.call("GET", "/subjects")) == sorted(
        f"{it}-value" for it in (stream.source, stream.valid)
    )


def test_without_the_flag_the_gate_and_a_replay_say_what_to_register(stream, written, schema_registry, start_validator):
    written(OLD, 1)
    gate = start_validator("run", *stream.flags)
    gate.wait_until(lambda: f"Subject '{stream.valid}-value' lacks schema 1" in gate.stderr, "the check at the start")
    stream.kafka.produce(stream.source, [written(NEW, 1), written(NEW, -1)])
    gate.wait_until(lambda: stream.kafka.read(stream.valid) and stream.kafka.read(stream.quarantine), "both records")
    assert gate.stop() == 0
    assert gate.stderr.count("lacks schema 2") == 1
    assert "lacks schema 2" in stream.command("replay", "--set", "id=2").stdout
    assert schema_registry.ids(f"{stream.valid}-value") == []


def test_only_the_record_whose_schema_cannot_be_registered_waits(stream, written, schema_registry, start_validator):
    kafka, subject = stream.kafka, f"{stream.valid}-value"
    values = {
        0: [written(OLD, 1), written(OLD, 2)],
        1: [written(OLD, -1), written(OLD, 3), written(NEW, 4), written(OLD, 5)],
    }
    schema_registry.add(OLD, subject=subject)
    schema_registry.interfere = lambda path: error(403, 40301) if path == f"/subjects/{subject}/versions" else None
    kafka.produce(stream.source, [Record(value, partition=number) for number in values for value in values[number]])
    gate = start_validator("run", *stream.flags, "--create-topics", "--group", group := kafka.name("group"))
    gate.wait_until(lambda: "cannot register schema 2" in gate.stderr, "the pause")
    gate.wait_until(lambda: kafka.committed(group, stream.source) == {0: 2, 1: 2}, "the records before it")
    schema_registry.interfere = lambda path: None
    gate.wait_until(lambda: kafka.committed(group, stream.source) == {0: 2, 1: 4}, "the rest")
    assert sorted(it.value for it in kafka.read(stream.valid)) == sorted(values[0] + values[1][1:])
    assert_a_sink_finds_every_schema(stream, schema_registry)


def test_a_late_schema_holds_its_partition_and_made_up_ids_do_not(stream, written, schema_registry, monkeypatch):
    monkeypatch.setattr(waits, "WAIT_SECONDS", 60)
    good, late, denials = written(OLD, 1), written(NEW, 2), [error(404, 40403)] * 4
    written(record("Payment", id="long", note="null"), 3, note=None)
    schema_registry.interfere = lambda path: denials.pop() if denials and "/ids/2" in path else None
    stream.send([late, good])
    assert (denials, stream.kafka.read(stream.quarantine)) == ([], [])

    monkeypatch.setattr(waits, "WAIT_SECONDS", 0.5)
    stream.send([Record(value, partition=0) for value in (*(frame(it, b"\2") for it in range(100, 300)), good)])
    assert (len(stream.kafka.read(stream.valid)), len(stream.kafka.read(stream.quarantine))) == (3, 200)


def test_a_subject_as_the_contract_gives_its_context_to_the_valid_topic(stream, schema_registry):
    subject = f"{stream.source}-value"
    schema_registry.add(NEW, subject=subject)
    number = schema_registry.add(OLD, subject=f":.eu:{subject}")
    stream.flags[stream.flags.index("--contracts") + 1] = f"subject::.eu:{subject}"
    stream.send([frame(number, to_avro(OLD, {"id": 1}))], "--create-topics")
    assert (schema_registry.ids(f":.eu:{stream.valid}-value"), schema_registry.ids(f"{stream.valid}-value")) == (
        [1],
        [],
    )
