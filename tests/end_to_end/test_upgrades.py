"""`upgrade_to` on real Kafka, with the commands that must know of it."""

import json
import time

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.move_consumer.test_command import place
from tests.support.commands import validator  # noqa: F401
from tests.support.framed import record
from tests.support.quarantines import Incident
from tests.support.topics import Record
from validator.errors import UsageError

pytestmark = pytest.mark.kafka

ONE = "primary_key: [nr]\nfields: [{name: nr, type: integer}, {name: cents, type: integer}]"
TWO = """
primary_key: [id]
fields: [{name: id, type: integer}, {name: total, type: decimal, constraints: {minimum: 0}}]
upgrade: {set: {id: event.nr, total: decimal(event.cents) / 100}, drop: [nr, cents]}
"""
UNIQUE = "quality: [{type: uniqueness, window: 1h}]"
UPGRADING = ("--upgrade-to", "2", "--version", "1")


def old(number, cents):
    return Record(json.dumps({"nr": number, "cents": cents}).encode())


def new(number, total):
    return Record(json.dumps({"id": number, "total": total}).encode(), headers=(("contract-version", b"2"),))


def stream_with(kafka, folder, one=ONE, two=TWO):
    incident = Incident(kafka, folder, contract=one)
    incident.write_contract(2, two)
    return incident


def delivered(stream):
    return [tuple(json.loads(it.value).items()) for it in stream.kafka.read(stream.valid)]


def test_a_replay_repairs_in_the_old_shape_and_upgrades_as_the_gate_does(kafka, tmp_path):
    stream = stream_with(kafka, tmp_path)
    stream.send([old(1, -150), old(2, -250), new(2, 9)], *UPGRADING)
    assert [line["violations"][0]["code"] for line in stream.lines()] == ["upgrade_failed"] * 2

    stream.report("replay", "--set", "cents=-raw.cents")

    # The second stays open, because a later record has the same key under its new name.
    assert delivered(stream) == [(("id", 2), ("total", 9)), (("id", 1), ("total", 1.5))]
    assert kafka.read(stream.valid)[1].header("contract-version") == b"2.0.0"


def test_a_replay_does_not_take_cents_for_euros_once_the_streams_version_has_moved_on(kafka, tmp_path):
    amounts = "fields: [{name: amount, type: decimal, constraints: {minimum: 0}}]\n"
    stream = stream_with(kafka, tmp_path, amounts, amounts + "upgrade: {set: {amount: event.amount / 100}}")
    stream.send([Record(b'{"amount": -150}')], *UPGRADING)
    repair = ("--set", "amount=-raw.amount", "--version", "2")

    (reason,) = stream.report("replay", *repair)["reasons"]
    assert "the gate took it for 1.0.0, but would now take it for 2.0.0" in reason["reason"]
    # The upgraded event would go on naming its old version.
    with pytest.raises(UsageError, match="--set v=VERSION"):
        stream.command("replay", *repair, "--as-version", "1", "--version-field", "v")

    stream.report("replay", *repair, "--as-version", "1")
    assert delivered(stream) == [(("amount", 1.5),)]


def test_uniqueness_holds_across_both_shapes_and_a_restart(kafka, tmp_path):
    stream = stream_with(kafka, tmp_path, two=TWO + UNIQUE)
    stream.send([old(1, 100), new(2, 2), new(1, 1), old(2, 200)], *UPGRADING)
    stream.send([old(1, 100), old(3, 300)], *UPGRADING)
    assert [event[0] for event in delivered(stream)] == [("id", 1), ("id", 2), ("id", 3)]
    assert [it.value for it in kafka.read(stream.quarantine)] == [
        it.value for it in (new(1, 1), old(2, 200), old(1, 100))
    ]


def test_a_group_moves_exactly_although_the_values_differ(kafka, tmp_path, validator):  # noqa: F811
    stream = stream_with(kafka, tmp_path)
    records = [old(1, 1), new(2, 2), old(3, -3), old(4, 4), old(5, 5), new(6, 6)]
    # The records have no keys and one timestamp, so little but their order tells them apart.
    now = int(time.time() * 1000)
    stream.send([it._replace(timestamp=now) for it in records], *UPGRADING)
    group = place(kafka, stream.source, {0: 4})

    validator("move-consumer", group, *stream.flags)

    offset = kafka.committed(group, stream.valid)[0]
    assert [json.loads(it.value)["id"] for it in kafka.read(stream.valid) if it.offset >= offset] == [5, 6]


def test_a_framed_record_gets_the_new_schema_id_which_the_valid_topics_subject_gets_too(
    kafka, tmp_path, schema_registry
):
    stream = stream_with(kafka, tmp_path)
    schemas = [json.dumps(record("Pay", **{name: "long"})) for name in ("cust", "customer_id")]
    ids = [schema_registry.add(it, "AVRO", f"{stream.source}-value") for it in schemas]
    upgrade = "upgrade: {set: {customer_id: event.cust}, drop: [cust]}"
    for number, more in ((1, ""), (2, upgrade)):
        stream.write_contract(number, f"schema: subject:{stream.source}-value@{number}\n{more}")
    client = SchemaRegistryClient({"url": schema_registry.upstream})
    serialise = AvroSerializer(client, schemas[0], conf={"auto.register.schemas": False})
    value = serialise({"cust": 7}, SerializationContext(stream.source, MessageField.VALUE))

    stream.send([value], *UPGRADING, "--schema-registry", schema_registry.url, "--create-topics")

    (found,) = kafka.read(stream.valid)
    assert int.from_bytes(found.value[1:5]) == ids[1]
    assert AvroDeserializer(client)(found.value, SerializationContext(stream.valid, "value")) == {"customer_id": 7}
    assert ids[1] in schema_registry.ids(f"{stream.valid}-value")
