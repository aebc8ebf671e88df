"""Edits Avro bytes, or writes them with another schema. What no edit touches keeps its bytes and its union branch."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from validator.formats.avro.from_python import default_of, wire_value
from validator.formats.avro.nodes import NO_DEFAULT, Field, Node
from validator.formats.avro.resolution import reading_branch, reading_fields
from validator.formats.avro.wire import DOUBLE, FLOAT, read_block, read_long, read_span, write_long
from validator.formats.codec import DecodeError, SchemaMismatch
from validator.formats.edits import Edit, Unwritable, apply_edit

_SIZES = {"boolean": 1, "float": 4, "double": 8}


@dataclass(frozen=True, slots=True)
class _Kept:
    """A scalar that no edit has touched, with its original bytes."""

    node: Node
    written: bytes


class _Record(dict[str, Any]):
    node: Node


def edit_avro(body: bytes, writer: Node, target: Node, edits: Iterable[Edit]) -> bytes:
    """Edits well-formed Avro and writes it with `target`. Edits name the writer's fields, or those only in `target`."""
    try:
        event = _read(writer, body, 0)[0]
        for edit in edits:
            event = apply_edit(event, edit)
        return _write(target, event, "the event")
    except RecursionError:
        raise Unwritable("the event nests too deeply to be rewritten") from None


def _read(node: Node, data: bytes, at: int) -> tuple[Any, int]:
    if node.kind == "union":
        index, at = read_long(data, at)
        return _read(node.members[index], data, at)
    if node.kind == "record":
        record = _Record()
        record.node = node
        for field in node.fields:
            record[field.name], at = _read(field.type, data, at)
        return record, at
    if node.members:
        return _read_collection(node, data, at)
    if node.kind in ("int", "long", "enum", "bytes", "string"):
        end = (read_span if node.kind in ("bytes", "string") else read_long)(data, at)[1]
    else:
        end = at + _SIZES.get(node.kind, node.size)
    return None if node.kind == "null" else _Kept(node, data[at:end]), end


def _read_collection(node: Node, data: bytes, at: int) -> tuple[Any, int]:
    items: dict[object, Any] = {}
    while True:
        count, at, _ = read_block(data, at)
        if not count:
            return items if node.kind == "map" else list(items.values()), at
        for _ in range(count):
            key: object = len(items)
            if node.kind == "map":
                start, at = read_span(data, at)
                key = data[start:at].decode()
            items[key], at = _read(node.members[0], data, at)


def _write(node: Node, value: Any, label: str) -> bytes:
    """Encodes a value. For error messages, `label` names the nearest field of the schema, never a payload's key."""
    if node.kind == "union":
        return _write_union(node, value, label)
    if type(value) is _Kept:
        return _write_kept(node, value, label)
    if node.kind == "record" and isinstance(value, Mapping):
        return _write_record(node, value, label)
    if node.kind == "array" and isinstance(value, list | tuple):
        return _block([_write(node.members[0], item, label) for item in value])
    if node.kind == "map" and isinstance(value, Mapping):
        text = Node("string")
        return _block([_write(text, key, label) + _write(node.members[0], item, label) for key, item in value.items()])
    return _write_scalar(node, value, label)


def _block(items: list[bytes]) -> bytes:
    return (write_long(len(items)) if items else b"") + b"".join(items) + b"\0"


def _write_union(node: Node, value: Any, label: str) -> bytes:
    same = reading_branch(value.node, node) if isinstance(value, _Kept | _Record) else None
    branches = [same] if same else [it for it in node.members if (it.kind == "null") == (value is None)]
    failure = Unwritable(f"{label}: expected {node}, found something else")
    # These branches come last: a float would lose digits, and text becomes bytes only if nothing else fits.
    for branch in sorted(branches, key=lambda it: it.kind in ("float", "bytes", "fixed")):
        try:
            return write_long(node.members.index(branch)) + _write(branch, value, label)
        except Unwritable as error:
            failure = error if len(branches) == 1 else failure
    raise failure


def _write_record(node: Node, given: Mapping[str, Any], label: str) -> bytes:
    paired = reading_fields(given.node, node) if isinstance(given, _Record) else {}
    values = {paired[name].name if name in paired else name: value for name, value in given.items()}
    known = {field.name for field in node.fields}
    if any(value is not None for name, value in values.items() if name not in known):
        raise Unwritable(f"{label}: {node} lacks a field that has a value; drop it, or use a schema that has it")
    # A field that was dropped is null if it can be; one that is new in this schema takes its default.
    dropped = set(paired.values())
    return b"".join(
        _write(
            it.type,
            values[it.name] if it.name in values else _value_when_missing(it, it in dropped),
            f"field '{it.name}'",
        )
        for it in node.fields
    )


def _value_when_missing(field: Field, was_dropped: bool) -> Any:
    default = default_of(field)
    if any(branch.kind == "null" for branch in field.type.branches) and (was_dropped or default is NO_DEFAULT):
        return None
    if default is NO_DEFAULT:
        raise Unwritable(f"field '{field.name}' needs a value: it has no default and cannot be null")
    return default


def _write_kept(node: Node, kept: _Kept, label: str) -> bytes:
    if reading_branch(kept.node, node) is None:
        raise Unwritable(f"{label}: expected {node}, found {kept.node}")
    if node.kind == "enum":
        return _write_scalar(node, kept.node.symbols[read_long(kept.written, 0)[0]], label)
    if node.kind in ("float", "double") and node.kind != kept.node.kind:
        number = FLOAT.unpack(kept.written)[0] if kept.node.kind == "float" else read_long(kept.written, 0)[0]
        return _write_scalar(node, number, label)
    return kept.written


def _write_scalar(node: Node, value: Any, label: str) -> bytes:
    try:
        value = wire_value(node, value)
    except (SchemaMismatch, DecodeError) as fault:
        raise Unwritable(
            f"{label}: {fault.violations[0].message if isinstance(fault, SchemaMismatch) else fault}"
        ) from None
    match node.kind:
        case "null":
            return b""
        case "int" | "long":
            return write_long(value)
        case "enum":
            return write_long(node.symbols.index(value))
        case "float" | "double":
            return (FLOAT if node.kind == "float" else DOUBLE).pack(float(value))
        case "boolean" | "fixed":
            return bytes([value] if node.kind == "boolean" else value)
    content = value.encode() if node.kind == "string" else bytes(value)
    return write_long(len(content)) + content
