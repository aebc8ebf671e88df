"""Records from confluent-kafka's own serialisers, through `validator run` on real Kafka."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.support.contracts import contract_from
from tests.support.framed import message_class, record
from tests.support.gates import Stream, write_contracts
from tests.support.schema_registry import frame, protobuf_client
from tests.support.topics import Record
from validator import Validator

FIELDS = "framing: confluent\nfields: [{name: n, type: integer, required: true, constraints: {minimum: 0}}]"


def avro(more):
    return json.dumps(record("Count", n="int", **dict.fromkeys(more, ("string", ""))))


def json_schema(more):
    properties = {"n": {"type": "integer"}} | {name: {"type": "string"} for name in more}
    return json.dumps({"title": "Count", "type": "object", "properties": properties})


def proto(more):
    others = "".join(f"string {name} = {number};" for number, name in enumerate(more, 3))
    count = f"message Count {{ int32 n = 1; google.protobuf.Timestamp at = 2; {others} }}"
    return f'syntax = "proto3"; import "google/protobuf/timestamp.proto"; message A {{}} message B {{ {count} }}'


SCHEMAS = {"avro": ("count.avsc", avro), "json": ("count.json", json_schema), "protobuf": ("count.proto", proto)}


def written(wire_format, registry, more, numbers):
    """By a schema that has the fields `more` as well: each event once with a prefix, and once with a header."""
    text, client = SCHEMAS[wire_format][1](more), SchemaRegistryClient({"url": registry.url})
    events = [{"n": n, **dict.fromkeys(more, "x")} for n in numbers]
    for conf in ({}, {"schema.id.serializer": header_schema_id_serializer}):
        make = dict
        if wire_format == "protobuf":
            make = message_class(text, "B.Count")
            serialise = ProtobufSerializer(make, protobuf_client(registry.url, text), conf)
        elif wire_format == "avro":
            serialise = AvroSerializer(client, text, conf=conf)
        else:
            serialise = JSONSerializer(text, client, conf=conf)
        for event in events:
            context = SerializationContext("counts", MessageField.VALUE, [])
            yield Record(serialise(make(**event), context), headers=tuple(context.headers))


def contents(records):
    return [(record.value, record.headers) for record in records]


@pytest.mark.parametrize("wire_format", SCHEMAS)
def test_an_outage_pauses_the_stream_and_quarantines_nothing(
    kafka, start_validator, tmp_path, wire_format, schema_registry
):
    file, schema = SCHEMAS[wire_format]
    body = f"schema: {file}{'#B.Count' if wire_format == 'protobuf' else ''}\n{FIELDS}"
    contracts, stream = write_contracts(tmp_path / "contracts", body, files={file: schema(())}), Stream(kafka)
    first, evolved = (list(written(wire_format, schema_registry, more, range(5))) for more in ((), ("note",)))
    bad = list(written(wire_format, schema_registry, (), [-1]))
    assert {len(record.headers) for record in first} == {0, 1}
    gate = start_validator(
        *("run", "--bootstrap-servers", kafka.bootstrap_servers, "--contracts", contracts),
        *("--source", stream.source, "--valid", stream.valid, "--quarantine", stream.quarantine),
        *("--group", stream.group, "--schema-registry", schema_registry.url),
    )
    kafka.produce(stream.source, first)
    gate.wait_until(stream.caught_up, "the first records")

    schema_registry.stop()
    kafka.produce(stream.source, first + evolved + first)
    gate.wait_until(lambda: "cannot be reached" in gate.stderr, "the pause")
    gate.wait_until(lambda: kafka.committed(stream.group, stream.source) == {0: 20}, "records of known schemas")
    schema_registry.start()
    gate.wait_until(stream.caught_up, "the rest")
    assert contents(kafka.read(stream.valid)) == contents(first + first + evolved + first)
    assert kafka.end_offsets(stream.quarantine) == {0: 0}

    kafka.produce(stream.source, [*bad, frame(99, bad[0].value[5:])])
    gate.wait_until(stream.caught_up, "the bad records")
    assert gate.stop() == 0
    codes = [[violation.code for violation in evidence.violations] for evidence in stream.evidence()]
    assert codes == [["range"], ["range"], ["unknown_schema"]]


def test_an_id_that_was_tried_before_it_was_registered_is_found(kafka, start_validator, tmp_path, schema_registry):
    contracts, stream = write_contracts(tmp_path / "contracts", FIELDS), Stream(kafka)
    event = frame(1, b'{"n": 1}')
    gate = start_validator(
        *("run", "--bootstrap-servers", kafka.bootstrap_servers, "--contracts", contracts),
        *("--source", stream.source, "--valid", stream.valid, "--quarantine", stream.quarantine),
        *("--group", stream.group, "--schema-registry", schema_registry.url),
    )
    library = Validator(contract_from(FIELDS), schemas=schema_registry.url)
    kafka.produce(stream.source, [event] * 1000)
    gate.wait_until(stream.caught_up, "the early records")
    assert len(schema_registry.requests) < 100
    assert not library.validate(event).valid

    schema_registry.add(json_schema(()), "JSON")
    assert library.validate(event).valid
    kafka.produce(stream.source, [event])
    gate.wait_until(stream.caught_up, "the record after the registration")
    assert gate.stop() == 0
    assert (len(kafka.read(stream.valid)), len(kafka.read(stream.quarantine))) == (1, 1000)
