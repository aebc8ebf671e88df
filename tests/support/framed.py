"""Schemas and records for the tests of framing, envelopes and repairs. The bytes come from other libraries."""

import io
import json

import fastavro
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from validator.contract.model import Format
from validator.formats.writer_schemas import WriterSchema
from validator.loaders.protobuf.compiler import compile_schema
from validator.registry.schema_registry.cache import RegisteredSchema, compile_registered


def record(name, **fields):
    """An Avro record. A field's type may come in a tuple with its default."""
    entries = [
        {"name": key, "type": it[0], "default": it[1]} if isinstance(it, tuple) else {"name": key, "type": it}
        for key, it in fields.items()
    ]
    return {"type": "record", "name": name, "fields": entries}


def to_avro(schema, event):
    output = io.BytesIO()
    fastavro.schemaless_writer(output, schema, event)
    return output.getvalue()


def from_avro(schema, data):
    return fastavro.schemaless_reader(
        io.BytesIO(data), schema, return_record_name=True, return_record_name_override=True
    )


def message_class(text, name, references=None):
    pool = DescriptorPool()
    for file in FileDescriptorSet.FromString(compile_schema(text, references or {}).descriptors).file:
        pool.Add(file)
    return GetMessageClass(pool.FindMessageTypeByName(name))


def known(*schemas):
    """A source of writers' schemas with ids from 1: a dict is Avro, text is Protobuf, and None is JSON."""
    return dict(enumerate(map(_compiled, schemas), 1))


def _compiled(schema):
    if schema is None:
        return WriterSchema(Format.JSON, None)
    if isinstance(schema, str):
        return compile_registered(RegisteredSchema(Format.PROTOBUF, schema, {}))
    return compile_registered(RegisteredSchema(Format.AVRO, json.dumps(schema), {}))


def change(op, after=None, before=None):
    return {"before": before, "after": after, "op": op}


def change_schema(row):
    return record("Envelope", before=(["null", row], None), after=(["null", row["name"]], None), op="string")


def struct(**fields):
    """A Connect schema. A field is a type's name or a schema."""
    entries = [{**({"type": it} if isinstance(it, str) else it), "field": key} for key, it in fields.items()]
    return {"type": "struct", "fields": entries}


def connect_decimal(scale):
    return {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": str(scale)}}


def as_json(event):
    return json.dumps(event).encode()
