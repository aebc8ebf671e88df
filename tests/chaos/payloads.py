"""Writes and reads the load's events in each format, with libraries that share no code with the gate."""

import json
from io import BytesIO
from typing import Any

import fastavro
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

FORMATS = ("json", "avro", "protobuf")

Event = dict[str, Any]

_FIELDS = {"n": "int64", "qty": "int64", "release": "int64", "note": "string"}
_AVRO_FIELDS = [
    {"name": name, "type": ["null", "long" if kind == "int64" else kind], "default": None}
    for name, kind in _FIELDS.items()
]
_AVRO = fastavro.parse_schema({"type": "record", "name": "Parcel", "fields": _AVRO_FIELDS})
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def _message_class() -> type:
    file, pool = FileDescriptorProto(name="parcel.proto"), DescriptorPool()
    message = file.message_type.add(name="Parcel")
    for number, (name, kind) in enumerate(_FIELDS.items(), 1):
        message.field.add(name=name, number=number, type=f"TYPE_{kind.upper()}", label="LABEL_OPTIONAL")
    pool.Add(file)
    return GetMessageClass(pool.FindMessageTypeByName("Parcel"))


_Parcel = _message_class()


def schema(format: str, edition: int) -> str:
    """Returns a schema to register. Each edition has its own id, and all write the same bytes."""
    if format == "avro":
        return json.dumps({"type": "record", "name": f"Parcel{edition}", "fields": _AVRO_FIELDS})
    fields = "".join(f"  optional {kind} {name} = {at};\n" for at, (name, kind) in enumerate(_FIELDS.items(), 1))
    # An upgrade looks for a message of the same name in its version's schema, so only an unused one is renamed.
    return f'syntax = "proto3";\nmessage Parcel {{\n{fields}}}\nmessage Edition{edition} {{}}\n'


def encode(format: str, event: Event, schema_id: int) -> bytes:
    if format == "json":
        return _to_json(event).encode()
    frame = b"\0" + schema_id.to_bytes(4)
    if format == "protobuf":
        # The index of a schema's first message is written as one zero.
        return frame + b"\0" + _Parcel(**event).SerializeToString()
    body = BytesIO()
    fastavro.schemaless_writer(body, _AVRO, event)
    return frame + body.getvalue()


def decode(format: str, value: bytes) -> Event:
    if format == "json":
        return json.loads(value)
    if format == "protobuf":
        return {field.name: content for field, content in _Parcel.FromString(value[6:]).ListFields()}
    return fastavro.schemaless_reader(BytesIO(value[5:]), _AVRO)
