"""Finds the schema of the row in a Debezium subject, which describes the whole change event."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from validator.contract.json_schema import JsonSchema
from validator.contract.model import Contract, Format
from validator.contract.schema_rules import RuleKind
from validator.contract.schemas import AvroSchema
from validator.contract.shape import FieldType, Shape
from validator.contract.timestamps import NANOS_PER_UNIT, Encoding
from validator.formats.avro.codec import connect_schema
from validator.formats.avro.linking import definitions, link
from validator.formats.avro.parsing import parse_schema
from validator.formats.envelopes import logical_types
from validator.formats.envelopes.debezium import CHANGE_FIELDS, ROW_FIELD
from validator.loaders.schema_files import SchemaFile, read_schema
from validator.loaders.sources import MemorySources, SourceFile
from validator.loaders.subject_rules import tags_by_field
from validator.validation.schema_rules import graph_of

_ENCODINGS = {nanos: encoding for encoding, nanos in NANOS_PER_UNIT.items()}
# The type and encoding that each of Connect's logical types stands for.
_COLUMN_TYPES: dict[str, tuple[FieldType, Encoding | None]] = {
    **dict.fromkeys(logical_types.DATES, (FieldType.DATE, None)),
    **dict.fromkeys((logical_types.DECIMAL, logical_types.VARIABLE_DECIMAL), (FieldType.DECIMAL, Encoding.NUMBER)),
    **{name: (FieldType.TIMESTAMP, _ENCODINGS[nanos]) for name, nanos in logical_types.NANOS_PER_COUNT.items()},
}


def is_change(shape: Shape) -> bool:
    return shape.fields.keys() >= CHANGE_FIELDS


def is_from_debezium(shape: Shape) -> bool:
    """An application's own audit events can have `before`, `after` and `op` too, but not `source.connector`."""
    return is_change(shape) and shape.at(("source", "connector")) is not None


def read_row(change: SchemaFile, file: SourceFile) -> SchemaFile:
    """Reads the schema of `after`. `change` is what `file` holds."""
    if change.shape.fields[ROW_FIELD].type is not FieldType.OBJECT:
        # MongoDB's documents come as text, so the subject says nothing about their fields.
        return replace(_read_json({"type": "object"}, Format.JSON, file), format=change.format)
    if isinstance(change.source, AvroSchema):
        types, root = dict(definitions(change.source.definition)), parse_schema(change.source.definition).root
        after = next(field.type for event in root.branches for field in event.fields if field.name == ROW_FIELD)
        name = next(branch.name for branch in after.branches if branch.name)
        return _read_json(link(types[name], types.get), Format.AVRO, file)
    if isinstance(change.source, JsonSchema):
        return read_schema(replace(file, path=file.path + _row_pointer(json.loads(file.text))), Format.JSON)
    assert change.message is not None
    message = change.message.by_name[ROW_FIELD].message
    return read_schema(replace(file, fragment=message.name if message else None), Format.PROTOBUF)


def _row_pointer(document: Any) -> str:
    """Converters write `after` as a choice between null and the row."""
    choices = logical_types.member(logical_types.member(document.get("properties"), ROW_FIELD), "oneOf") or ()
    rows = [at for at, it in enumerate(choices) if logical_types.member(it, "type") != "null"]
    return f"#/properties/{ROW_FIELD}" + (f"/oneOf/{rows[0]}" if len(rows) == 1 else "")


def _read_json(document: object, schema_format: Format, file: SourceFile) -> SchemaFile:
    sources = MemorySources({file.path: json.dumps(document, default=float).encode()}, is_history=True)
    return read_schema(SourceFile(file.path, sources), schema_format)


def with_column_types(row: Contract) -> Shape:
    """Returns the row's shape with the dates, timestamps and decimals that Avro has only by their names in Connect."""
    if not isinstance(row.schema, AvroSchema):
        return row.shape
    # Confluent's rules expect a value as it was written, so a column that one of them may read keeps its Avro type.
    rules = graph_of(row.schema, row.subject_rules).rules()
    ruled = {path[:1] for path, rule in rules if path or rule.kind is RuleKind.INLINE}
    columns = dict(row.shape.fields)
    for name, column in logical_types.fields_of(connect_schema(row.schema)).items():
        if (found := _COLUMN_TYPES.get(column.get("name"))) and ruled.isdisjoint({(), (name,)}):
            columns[name] = replace(columns[name], type=found[0], encoding=found[1], fields={})
    return replace(row.shape, fields=columns)


def metadata_of_row(change: Contract, row: Contract, metadata: Mapping[str, Any]) -> Mapping[str, Any]:
    """Moves the tags to the row's fields. In JSON Schema they go by paths, such as `$.after.email`."""
    if not isinstance(row.schema, JsonSchema) or not metadata.get("tags"):
        return metadata
    graph = graph_of(row.schema)
    tags = {
        member.full_name: sorted(found)
        for path, found in tags_by_field(change, metadata).items()
        for member in (graph.members_at(path[1:]) if path[0] == ROW_FIELD else ())
    }
    return {**metadata, "tags": tags}
