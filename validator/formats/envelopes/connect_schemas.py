"""Rebuilds a record's Connect schema from the schema that a converter registered.

The result has the form of the schema in Connect's JSON wrapper, with only the parts that logical types need.
"""

import json
from typing import Any

from validator.formats.envelopes.logical_types import GOOGLE_DATE, GOOGLE_TIME, UNNAMED, member
from validator.formats.protobuf.nodes import Field, Label, Message

ConnectSchema = dict[str, Any]


def map_of_entries(keys: ConnectSchema, values: ConnectSchema, has_text_keys: bool) -> ConnectSchema:
    """Describes a map that is written as an array of objects, each with a `key` and a `value`."""
    return {
        "type": "map",
        "keys": keys | {"type": "string"} if has_text_keys else keys,
        "values": values,
        "entries": True,
    }


def of_json_schema(text: str) -> ConnectSchema | None:
    """Returns what JsonSchemaConverter recorded, or None if something else wrote the JSON Schema."""
    try:
        document = json.loads(text)
        reading = _JsonSchemaReading(document)
        schema = reading.read(document)
    except (ValueError, RecursionError):
        return None
    return schema if reading.is_from_connect else None


class _JsonSchemaReading:
    def __init__(self, document: Any) -> None:
        self._document = document
        self._seen: dict[int, ConnectSchema] = {}
        self.is_from_connect = False

    def read(self, written: Any) -> ConnectSchema:
        if type(written) is not dict:
            return {}
        self.is_from_connect |= any(key.startswith("connect.") for key in written)
        if (inner := self._stands_for(written)) is not None:
            return self.read(inner)
        if id(written) in self._seen:
            return self._seen[id(written)]
        schema = self._seen[id(written)] = {
            "name": written.get("title"),
            "parameters": written.get("connect.parameters"),
        }
        if written.get("connect.type") in ("float32", "float64"):
            schema["type"] = "double"
        if type(properties := written.get("properties")) is dict:
            schema["fields"] = [{**self.read(it), "field": name} for name, it in properties.items()]
        for key, keyword in (("items", "items"), ("values", "additionalProperties")):
            if keyword in written:
                schema[key] = self.read(written[keyword])
        if written.get("connect.type") == "map" and (entry := member(written.get("items"), "properties")):
            key_schema, value_schema = member(entry, "key"), member(entry, "value")
            has_text_keys = member(self._stands_for(key_schema) or key_schema, "type") == "string"
            schema |= map_of_entries(self.read(key_schema), self.read(value_schema), has_text_keys)
        return schema

    def _stands_for(self, written: Any) -> Any:
        """Returns what a `$ref` leads to, or the type in an optional field's choice between it and null."""
        if isinstance(reference := member(written, "$ref"), str) and reference.startswith("#"):
            target = self._document
            for step in reference.split("/")[1:]:
                target = member(target, step)
            return target
        choices = member(written, "oneOf")
        others = [it for it in choices if member(it, "type") != "null"] if type(choices) is list else []
        return others[0] if len(others) == 1 else None


def of_protobuf(root: Message) -> ConnectSchema:
    """Returns what ProtobufConverter's types stand for. It drops the names of Debezium's own logical types."""
    fields: dict[Message, list[ConnectSchema]] = {message: [] for message in root.reachable()}

    def of_item(field: Field) -> ConnectSchema:
        if field.message is None:
            return {"name": UNNAMED}
        is_known = field.message.name in (GOOGLE_DATE, GOOGLE_TIME)
        return {"name": field.message.name if is_known else UNNAMED, "fields": fields[field.message]}

    def of_field(field: Field) -> ConnectSchema:
        if field.label is Label.MAP:
            return {"values": of_item(field.entry[1])}
        if field.label is not Label.REPEATED:
            return of_item(field)
        schema: ConnectSchema = {"items": of_item(field)}
        if field.message and [it.name for it in field.message.fields] == ["key", "value"]:
            key, value = field.message.fields
            values = {"name": UNNAMED} if value.is_repeated else of_item(value)
            schema |= map_of_entries(of_item(key), values, key.kind == "string")
        return schema

    for message, listed in fields.items():
        listed += ({**of_field(field), "field": field.name} for field in message.fields)
    return {"fields": fields[root]}
