"""Builds the graph of an Avro schema."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any

from validator.contract.schemas import AvroSchema
from validator.contract.timestamps import EPOCH, Instant
from validator.formats.avro.linking import definitions
from validator.formats.avro.logical import is_timestamp
from validator.formats.avro.nodes import Field, Node
from validator.formats.avro.parsing import parse_schema
from validator.validation.schema_rules.graph import Graph, Member, Part, always, inline_rules, inline_tags, misplaced

_PYTHON_TYPES: dict[str, type] = {
    "null": type(None),
    "boolean": bool,
    **dict.fromkeys(("int", "long"), int),
    **dict.fromkeys(("float", "double"), float),
    **dict.fromkeys(("bytes", "fixed"), bytes),
    **dict.fromkeys(("string", "enum", "uuid"), str),
    **dict.fromkeys(("record", "map"), dict),
    "array": list,
    "decimal": Decimal,
    "date": date,
}


def avro_graph(schema: AvroSchema) -> Graph:
    written = dict(definitions(schema.definition))
    parts: dict[Node, Part] = {}
    waiting: list[Node] = []

    def part_of(node: Node) -> Part:
        if node not in parts:
            signature = node.logical, node.scale, node.symbols if node.default_symbol else ()
            parts[node] = Part("COMBINED" if node.kind == "union" else node.kind.upper(), signature=signature)
            waiting.append(node)
        return parts[node]

    root = part_of(parse_schema(schema.definition).root)
    for node in waiting:
        part = parts[node]
        if node.kind == "union":
            part.branches, part.is_union = [(part_of(it), partial(_fits, it)) for it in node.members], True
            if len(choices := [it for it in node.members if it.kind != "null"]) > 1:
                # A named type is shared with other fields, so the condition goes on a type around it.
                part.branches = [(_choice(it, part_of(it), choices), partial(_fits, it)) for it in node.members]
        elif node.members:
            part.element = part_of(node.members[0])
        elif node.logical == "date":
            part.convert = _days
        elif node.kind == "record":
            part.rules = inline_rules(written.get(node.name, {}))
        for field in node.fields:
            own = inline_tags(field.written), inline_rules(field.written)
            member = Member(f"{node.name}.{field.name}", part_of(field.type), *own, (field.name, *field.aliases))
            member.is_optional = field.default is None
            part.fields[field.name] = member
    unenforced = [misplaced(rule, "records and fields") for it in _other_types(schema) for rule in inline_rules(it)]
    return Graph(root, checks_nulls=True, unenforced=unenforced)


def _choice(node: Node, part: Part, choices: list[Node]) -> Part:
    """Wraps a branch of a union. Its condition lists the branches of its kind, which a value may also fit."""
    similar = sorted((it.short_name, [field.name for field in it.fields]) for it in choices if it.kind == node.kind)
    return Part("COMBINED", branches=[(part, always)], condition=(str(node), similar if len(similar) > 1 else None))


def _other_types(schema: AvroSchema) -> Iterator[dict[str, Any]]:
    """Yields the JSON of each type that is not a record."""
    waiting = [schema.definition]
    for written in waiting:
        if isinstance(written, list):
            waiting += written
        elif isinstance(written, dict) and written["type"] in ("record", "error"):
            waiting += (field["type"] for field in written["fields"])
        elif isinstance(written, dict):
            waiting += (written.get(key) for key in ("type", "items", "values"))
            yield written


def _days(value: Any) -> Any:
    """Converts a date to its days since 1970, which is what Confluent's rules see."""
    return (value - EPOCH.date()).days if type(value) is date else value


def _fits(node: Node, value: Any, *, with_fields: bool = True) -> bool:
    """Whether a value may come from this branch of a union. A decoded event does not say which was written."""
    expected = Instant if is_timestamp(node) else _PYTHON_TYPES.get(node.logical or "", _PYTHON_TYPES[node.kind])
    if type(value) is not expected or (node.kind == "enum" and value not in node.symbols):
        return False
    return not with_fields or all(_has_field(value, field) for field in node.fields)


def _has_field(record: Any, field: Field) -> bool:
    return field.name in record and any(_fits(it, record[field.name], with_fields=False) for it in field.type.branches)
