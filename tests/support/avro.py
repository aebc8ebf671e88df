"""Avro schemas and bytes for tests, with fastavro as the independent writer."""

import io
import json

import fastavro

from tests.support.contracts import contract_from
from validator.contract.schemas import AvroSchema
from validator.formats.avro.decoder import AvroDecoder
from validator.formats.codec import DecodeError, ReadOptions, SchemaMismatch


def record(name="Event", /, **fields):
    """A field is a type, or a (type, other keys) pair."""
    entries = [
        {"name": key, "type": it[0], **it[1]} if isinstance(it, tuple) else {"name": key, "type": it}
        for key, it in fields.items()
    ]
    return {"type": "record", "name": name, "fields": entries}


def array(items):
    return {"type": "array", "items": items}


def enum(*symbols, **others):
    return {"type": "enum", "name": "Choice", "symbols": list(symbols), **others}


def logical(base, name, /, **others):
    return {"type": base, "logicalType": name, **others}


def encode(schema, value):
    output = io.BytesIO()
    fastavro.schemaless_writer(output, fastavro.parse_schema(schema), value)
    return output.getvalue()


def container(schema, values, **options):
    output = io.BytesIO()
    fastavro.writer(output, fastavro.parse_schema(schema), values, **options)
    return output.getvalue()


def decoder(writer, reader=None, declared=None, **options):
    return AvroDecoder(AvroSchema(writer), ReadOptions(**options), reader and AvroSchema(reader), declared)


def avro_contract(schema, body=""):
    return contract_from(f"schema: event.avsc\n{body}", {"event.avsc": json.dumps(schema)})


def violations_of(read, *arguments):
    """The violations that reading raises, as (code, path); empty if it gives an event."""
    try:
        read(*arguments)
    except DecodeError as error:
        return [(error.violation.code, error.violation.path)]
    except SchemaMismatch as error:
        return [(violation.code, violation.path) for violation in error.violations]
    return []
