"""Confluent's message indexes, which say where a record's message stands in its schema's file.

Serializers count nested messages in two ways. Java's counts the messages of the schema's text, in which `map<>` has no
entry type. Those for Python and Go count the messages of the descriptor, in which it has one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorSet

from validator.contract.schemas import ProtobufSchema
from validator.formats.avro.wire import Malformed
from validator.formats.protobuf.descriptors import own_file, root_of, within
from validator.formats.protobuf.nodes import Message
from validator.formats.protobuf.wire import WireType, is_packable, records, wire_type_of

_Indexes = tuple[int, ...]


def message_at(schema: ProtobufSchema, indexes: Sequence[int]) -> ProtobufSchema | None:
    """Returns the message that the indexes select, or None. The schema's own way of counting comes first."""
    counts = (
        _messages(schema, with_entries) for with_entries in (schema.lists_map_entries, not schema.lists_map_entries)
    )
    names = list(dict.fromkeys(name for count in counts if (name := count.get(tuple(indexes)))))
    return replace(schema, message=names[0], other_message=names[1] if names[1:] else None) if names else None


def indexes_in(schema: ProtobufSchema, message: str) -> _Indexes | None:
    """Returns the indexes of a message in the schema's file, found by its full name or else its short name."""
    indexes = {name: found for found, name in _messages(schema, schema.lists_map_entries).items()}
    short_name = message.rpartition(".")[2]
    same_name = (found for name, found in indexes.items() if name.rpartition(".")[2] == short_name)
    return indexes.get(message) or next(same_name, None)


def message_names(schema: ProtobufSchema) -> list[str]:
    """Returns the full name of each message that a record can be."""
    return list(_messages(schema, with_entries=False).values())


def both_messages(schema: ProtobufSchema) -> tuple[ProtobufSchema, ProtobufSchema]:
    """Returns the two messages that a record's indexes may stand for."""
    first = replace(schema, other_message=None)
    return first, replace(first, message=schema.other_message or schema.message)


def is_other_message(first: ProtobufSchema, other: ProtobufSchema, body: bytes) -> bool:
    """Whether `other` wrote the record: it has all of the record's fields, and `first` does not."""
    try:
        written = {(record.number, record.wire_type) for record in records(body)}
    except Malformed:
        return False
    return not _has_fields(root_of(first), written) and _has_fields(root_of(other), written)


def _has_fields(message: Message, written: Iterable[tuple[int, int]]) -> bool:
    return all(
        (field := message.by_number.get(number)) is not None
        and (wire_type == wire_type_of(field) or (wire_type == WireType.SIZED and is_packable(field)))
        for number, wire_type in written
    )


def _messages(schema: ProtobufSchema, with_entries: bool) -> dict[_Indexes, str]:
    """Returns the full name of each message by its indexes. An entry type may be counted, but is never a record."""
    found: dict[_Indexes, str] = {}

    def add(scope: str, indexes: _Indexes, messages: Iterable[DescriptorProto]) -> None:
        for index, message in enumerate(it for it in messages if with_entries or not it.options.map_entry):
            if not message.options.map_entry:
                name = found[*indexes, index] = within(scope, message.name)
                add(name, (*indexes, index), message.nested_type)

    file = own_file(FileDescriptorSet.FromString(schema.descriptors).file)
    add(file.package, (), file.message_type)
    return found
