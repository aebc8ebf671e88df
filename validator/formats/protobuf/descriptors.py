"""Turns the descriptors that protoc produces into nodes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool

from validator.contract.schemas import ProtobufSchema
from validator.formats.protobuf.nodes import Enum, Field, Label, Message, WellKnown

_WRAPPED = {"Double": "double", "Float": "float", "Bool": "bool", "String": "string", "Bytes": "bytes"}
_WRAPPED |= {name: name.lower() for name in ("Int32", "Int64", "UInt32", "UInt64")}
# A message must also have these field types, from number 1 on, because any file may reuse these names.
_WELL_KNOWN: dict[tuple[str, tuple[str, ...]], WellKnown] = {
    ("google.protobuf.Timestamp", ("int64", "int32")): WellKnown.TIMESTAMP,
    ("confluent.type.Decimal", ("bytes", "uint32", "int32")): WellKnown.DECIMAL,
    ("google.protobuf.Struct", ("message",)): WellKnown.STRUCT,
    ("google.protobuf.ListValue", ("message",)): WellKnown.LIST,
    ("google.protobuf.Value", ("enum", "double", "string", "bool", "message", "message")): WellKnown.VALUE,
    **{(f"google.protobuf.{name}Value", (kind,)): WellKnown.WRAPPER for name, kind in _WRAPPED.items()},
}


def pool_of(files: Iterable[FileDescriptorProto]) -> DescriptorPool:
    """Builds a descriptor pool. Raises `TypeError` if the files do not fit together."""
    pool = DescriptorPool()
    for file in files:
        pool.Add(file)
    return pool


def messages_in(file: FileDescriptorProto) -> Iterator[tuple[str, tuple[int, ...], DescriptorProto]]:
    """Yields each message at any depth, with its full name and its path in the file's source information."""

    def below(scope: str, path: tuple[int, ...], messages: Iterable[DescriptorProto]) -> Iterator[Any]:
        for index, message in enumerate(messages):
            name = _within(scope, message.name)
            yield name, (*path, index), message
            yield from below(name, (*path, index, DescriptorProto.NESTED_TYPE_FIELD_NUMBER), message.nested_type)

    return below(file.package, (FileDescriptorProto.MESSAGE_TYPE_FIELD_NUMBER,), file.message_type)


def message_at(schema: ProtobufSchema, indexes: Sequence[int]) -> ProtobufSchema | None:
    """Returns the message in the schema's own file that Confluent's message indexes select, or None."""
    file = FileDescriptorSet.FromString(schema.descriptors).file[-1]
    name, choices = file.package, list(file.message_type)
    for index in indexes:
        # Some serializers count the entry types of maps among the nested messages, and some do not.
        if 0 <= index < len(choices) and choices[index].options.map_entry:
            choices = [choice for choice in choices if not choice.options.map_entry]
        if not 0 <= index < len(choices):
            return None
        name, choices = _within(name, choices[index].name), list(choices[index].nested_type)
    return replace(schema, message=name) if indexes else None


@lru_cache(maxsize=64)
def root_of(schema: ProtobufSchema) -> Message:
    """Returns the node of the schema's message. All callers share the nodes, so none may change them."""
    return _Graph(FileDescriptorSet.FromString(schema.descriptors).file).build(schema.message)


def _within(scope: str, name: str) -> str:
    return f"{scope}.{name}" if scope else name


class _Graph:
    """Builds nodes from a pool, which resolves an edition's features, and from the protos, which have `reserved`."""

    def __init__(self, files: Sequence[FileDescriptorProto]) -> None:
        self._pool: Any = pool_of(files)
        self._protos = {name: proto for file in files for name, _, proto in messages_in(file)}
        scopes = [(file.package, file.enum_type) for file in files]
        scopes += [(name, proto.enum_type) for name, proto in self._protos.items()]
        self._enums = {
            _within(scope, enum.name): Enum(
                _within(scope, enum.name),
                {value.name: value.number for value in enum.value},
                tuple(range(span.start, span.end + 1) for span in enum.reserved_range),
            )
            for scope, enums in scopes
            for enum in enums
        }
        self._messages: dict[str, Message] = {}
        self._unfilled: list[Message] = []

    def build(self, name: str) -> Message:
        root = self._message(name)
        while self._unfilled:
            message = self._unfilled.pop()
            descriptor = self._pool.FindMessageTypeByName(message.name)
            extensions = sorted(self._pool.FindAllExtensions(descriptor), key=lambda field: field.number)
            message.fields.extend(map(self._field, (*descriptor.fields, *extensions)))
            if all(field.number == number for number, field in enumerate(message.fields, 1)):
                message.well_known = _WELL_KNOWN.get((message.name, tuple(field.kind for field in message.fields)))
        return root

    def _message(self, name: str) -> Message:
        if name not in self._messages:
            proto = self._protos[name]
            reserved = tuple(range(span.start, span.end) for span in proto.reserved_range)
            is_entry = proto.options.map_entry and [field.number for field in proto.field] == [1, 2]
            self._messages[name] = Message(name, reserved=reserved, is_entry=is_entry)
            self._unfilled.append(self._messages[name])
        return self._messages[name]

    def _field(self, field: Any) -> Field:
        name = f"[{field.full_name}]" if field.is_extension else field.name
        oneof = field.containing_oneof
        # proto3's `optional` is a oneof of one field, named with an underscore.
        is_oneof = oneof is not None and not (len(oneof.fields) == 1 and oneof.name.lstrip("X").startswith("_"))
        return Field(
            name=name,
            full_name=field.full_name,
            json_name=name if field.is_extension else field.json_name,
            number=field.number,
            kind=FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower(),
            label=self._label(field),
            message=field.message_type and self._message(field.message_type.full_name),
            enum=field.enum_type and self._enums[field.enum_type.full_name],
            oneof=oneof.name if is_oneof else None,
            packed=field.is_packed,
            default=field.default_value if field.has_default_value else None,
            deprecated=field.has_options and field.GetOptions().deprecated,
        )

    def _label(self, field: Any) -> Label:
        if field.is_repeated:
            is_map = field.message_type and self._message(field.message_type.full_name).is_entry
            return Label.MAP if is_map else Label.REPEATED
        if field.is_required:
            return Label.REQUIRED
        return Label.OPTIONAL if field.has_presence else Label.IMPLICIT
