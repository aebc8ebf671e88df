"""Changes one value in a message's bytes. Every other field keeps its bytes, known to the schema or not."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from validator.formats.avro.wire import Malformed
from validator.formats.codec import DecodeError, ReadOptions, SchemaMismatch
from validator.formats.edits import DROP, WHOLE_DROPPED, Edit, EditPath, Unwritable, apply_edit, index_in
from validator.formats.protobuf.decoder import MessageReader
from validator.formats.protobuf.encoding import encode, encode_field, encode_item
from validator.formats.protobuf.from_python import from_python, key_from_python, key_text, zero_of
from validator.formats.protobuf.nodes import Field, Label, Message, unknown_key
from validator.formats.protobuf.wire import (
    FIXED_SIZES,
    Record,
    WireType,
    is_packable,
    read_varint,
    records,
    wire_type_of,
    write_record,
)


def edit_protobuf(message: Message, body: bytes, edit: Edit) -> bytes:
    """Applies one edit to an unframed message that a decoder has read. Raises `Unwritable`."""
    try:
        return _edit_message(message, body, edit.path, edit.value)
    except SchemaMismatch as mismatch:
        raise Unwritable(f"the schema cannot hold the new value: {mismatch.violations[0].message}") from None
    except (DecodeError, Malformed) as error:
        raise Unwritable(f"the record cannot be edited: {error}") from None


def _edit_message(message: Message, body: bytes, path: EditPath, value: Any) -> bytes:
    if not path:
        if value is DROP:
            raise Unwritable(WHOLE_DROPPED)
        return encode(message, from_python(message, value, for_writing=True))
    if message.well_known:
        # A well-known message, such as a Struct, is one plain value in the event, so it is written again as a whole.
        return _edit_message(message, body, (), apply_edit(_read(message, body), Edit(path, value)))
    field = message.by_name.get(str(path[0]))
    if field is None:
        if value is not DROP:
            raise Unwritable(f"message {message.short_name} has no such field")
        return _splice(body, lambda record: unknown_key(record.number) == path[0], b"")
    if len(path) == 1:
        written = b"" if value is DROP else _encoded(field, value)
    else:
        held = [(record.wire_type, body[record.payload]) for record in records(body) if record.number == field.number]
        if value is DROP and not held:
            return body
        written = _edit_within(field, held, path[1:], value)
    same_oneof = {it.number for it in message.fields if it.oneof and it.oneof == field.oneof} if written else set()
    return _splice(body, lambda record: record.number == field.number or record.number in same_oneof, written)


def _splice(body: bytes, is_replaced: Callable[[Record], bool], written: bytes) -> bytes:
    """Removes the replaced records, and puts `written` where the first one was, or else at the end."""
    parts = []
    for record in records(body):
        part, written = (written, b"") if is_replaced(record) else (body[record.whole], written)
        parts.append(part)
    return b"".join((*parts, written))


def _edit_within(field: Field, held: list[tuple[int, bytes]], path: EditPath, value: Any) -> bytes:
    if field.label is Label.REPEATED:
        return _edit_list(field, held, path, value)
    if field.message is None:
        raise Unwritable(f"field '{field.name}' is {field}, which has no parts")
    payloads = [payload for wire_type, payload in held if wire_type == wire_type_of(field)]
    if field.label is Label.MAP:
        payloads = _edit_map(field, field.message, payloads, path, value)
    else:
        # Protobuf merges the occurrences of a message, as if they were one.
        payloads = [_edit_message(field.message, b"".join(payloads), path, value)]
    return b"".join(write_record(field.number, wire_type_of(field), payload) for payload in payloads)


def _edit_list(field: Field, held: list[tuple[int, bytes]], path: EditPath, value: Any) -> bytes:
    items = [item for wire_type, payload in held for item in _items(field, wire_type, payload)]
    index = index_in(len(items), path[0])
    if index is None:
        if value is not DROP:
            raise Unwritable(f"field '{field.name}' has no such item")
    elif len(path) > 1:
        if field.message is None:
            raise Unwritable(f"the items of field '{field.name}' have no parts")
        items[index] = _edit_message(field.message, items[index], path[1:], value)
    elif value is DROP:
        del items[index]
    else:
        written = _encoded(replace(field, packed=False), [value])
        items[index] = written[next(records(written)).payload]
    if field.packed and items:
        return write_record(field.number, WireType.SIZED, b"".join(items))
    return b"".join(write_record(field.number, wire_type_of(field), item) for item in items)


def _items(field: Field, wire_type: int, payload: bytes) -> list[bytes]:
    if wire_type == wire_type_of(field):
        return [payload]
    if wire_type != WireType.SIZED or not is_packable(field):
        raise Unwritable(f"field '{field.name}' was written as another type, so it can only be set as a whole")
    items, at, size = [], 0, FIXED_SIZES.get(wire_type_of(field))
    while at < len(payload):
        start, at = at, at + size if size else read_varint(payload, at, len(payload))[1]
        items.append(payload[start:at])
    return items


def _edit_map(field: Field, entry: Message, entries: list[bytes], path: EditPath, value: Any) -> list[bytes]:
    key_field, value_field = field.entry
    key = key_text(path[0])
    keys = [key_text(_read(_alone(key_field), it).get(key_field.name, zero_of(key_field))) for it in entries]
    others = [it for it, its_key in zip(entries, keys, strict=True) if its_key != key]
    if value is DROP and (len(path) == 1 or key not in keys):
        return others
    if key in keys:
        # If several entries have the same key, the last one counts.
        current = dict(zip(keys, entries, strict=True))[key]
    else:
        written = key_from_python(key_field, key)
        if written is None:
            raise Unwritable(f"the keys of field '{field.name}' are of type {key_field}")
        current = encode_item(key_field, written)
    edited = _edit_message(entry, current, (value_field.name, *path[1:]), value)
    others.insert(keys.index(key) if key in keys else len(others), edited)
    return others


def _encoded(field: Field, value: Any) -> bytes:
    event = from_python(_alone(field), {field.name: value}, for_writing=True)
    return encode_field(field, event[field.name]) if field.name in event else b""


@lru_cache(maxsize=256)
def _alone(field: Field) -> Message:
    return Message("", [field])


def _read(message: Message, body: bytes) -> Any:
    return _reader(message).decode(body)


@lru_cache(maxsize=256)
def _reader(message: Message) -> MessageReader:
    return MessageReader(message, ReadOptions())
