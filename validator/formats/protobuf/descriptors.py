"""Turns the descriptors that protoc produces into nodes."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from typing import Any

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    EnumValueDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
)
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
        try:
            pool.Add(file)
        except TypeError:
            pool.Add(_acceptable_to_pool(file))
    return pool


def _acceptable_to_pool(file: FileDescriptorProto) -> FileDescriptorProto:
    """Returns a copy without what Java accepts and a pool refuses. Every field and enum value keeps its number."""
    file = deepcopy(file)
    for _, enum in enums_in(file):
        # A pool wants a value's name to be unique among those of the neighbouring enums and messages too.
        for value in enum.value:
            value.name = f"{enum.name}__{value.name}"
        if file.syntax == "proto3" and enum.value and enum.value[0].number:
            values = [EnumValueDescriptorProto(name=f"{enum.name}_ZERO", number=0), *deepcopy(enum).value]
            del enum.value[:]
            enum.value.extend(values)
    for _, _, message in messages_in(file):
        for field in message.field:
            if file.syntax == "proto3" or field.type == FieldDescriptorProto.TYPE_ENUM:
                field.ClearField("default_value")
        # Where `user_id` stands beside `userId`, each goes by its own name in JSON.
        json_names = {field.name: field.json_name or _camel_case(field.name) for field in message.field}
        if _has_clash(json_names):
            for field in message.field:
                field.json_name = field.name
    return file


def _camel_case(name: str) -> str:
    return re.sub(r"_+(.?)", lambda match: match[1].upper(), name)


def _has_clash(json_names: Mapping[str, str]) -> bool:
    spellings = [spelling for names in json_names.items() for spelling in set(names)]
    return len(set(spellings)) < len(spellings)


def messages_in(file: FileDescriptorProto) -> Iterator[tuple[str, tuple[int, ...], DescriptorProto]]:
    """Yields each message at any depth, with its full name and its path in the file's source information."""

    def below(scope: str, path: tuple[int, ...], messages: Iterable[DescriptorProto]) -> Iterator[Any]:
        for index, message in enumerate(messages):
            name = within(scope, message.name)
            yield name, (*path, index), message
            yield from below(name, (*path, index, DescriptorProto.NESTED_TYPE_FIELD_NUMBER), message.nested_type)

    return below(file.package, (FileDescriptorProto.MESSAGE_TYPE_FIELD_NUMBER,), file.message_type)


def own_file(files: Sequence[FileDescriptorProto]) -> FileDescriptorProto:
    """Returns the file with a schema's own messages. One that has only an `import public` stands for that import."""
    file, by_name = files[-1], {file.name: file for file in files}
    while not file.message_type and len(file.public_dependency) == 1:
        file = by_name[file.dependency[file.public_dependency[0]]]
    return file


def enums_in(file: FileDescriptorProto) -> Iterator[tuple[str, EnumDescriptorProto]]:
    """Yields each enum at any depth, with its full name."""
    scopes = [(file.package, file.enum_type), *((name, message.enum_type) for name, _, message in messages_in(file))]
    return ((within(scope, enum.name), enum) for scope, enums in scopes for enum in enums)


@lru_cache(maxsize=64)
def root_of(schema: ProtobufSchema) -> Message:
    """Returns the node of the schema's message. All callers share the nodes, so none may change them."""
    return _Graph(FileDescriptorSet.FromString(schema.descriptors).file).build(schema.message)


def used_definitions(schema: ProtobufSchema) -> dict[str, object]:
    """Returns the parts of a schema that bear on its events, so that two schemas can be compared by those alone."""
    files = FileDescriptorSet.FromString(schema.descriptors).file
    reachable = {message.name: message for message in root_of(schema).reachable()}
    # Extensions count wherever they are declared, because an option's definition can hold a rule.
    extensions = [field for file in files for field in file.extension]
    used: dict[str, object] = {"": (replace(schema, descriptors=b""), extensions)}
    for file in files:
        for name, path, proto in messages_in(file):
            if name not in reachable:
                continue
            fields = reachable[name].fields
            # A nested message or enum counts only if some field holds it.
            own = DescriptorProto(field=proto.field, oneof_decl=proto.oneof_decl, options=proto.options)
            reserved = reachable[name].reserved, list(proto.reserved_name), list(proto.extension_range)
            enums = [(it.enum.numbers, it.enum.reserved) for it in fields if it.enum]
            # The nodes also have what the file's syntax or edition implies.
            resolved = [(it.name, it.number, str(it), it.label, it.packed, it.default) for it in fields]
            # Confluent's framing names the event's message by its position in the file.
            position = path if name == schema.message else None
            used[name] = own, reserved, enums, repr(resolved), position, file.syntax, file.options.features
    return used


def within(scope: str, name: str) -> str:
    return f"{scope}.{name}" if scope else name


class _Graph:
    """Builds nodes from a pool, which resolves an edition's features, and from the protos, which have `reserved`."""

    def __init__(self, files: Sequence[FileDescriptorProto]) -> None:
        self._pool: Any = pool_of(files)
        self._protos = {name: proto for file in files for name, _, proto in messages_in(file)}
        self._enums = {
            name: Enum(
                name,
                {value.name: value.number for value in enum.value},
                tuple(range(span.start, span.end + 1) for span in enum.reserved_range),
            )
            for file in files
            for name, enum in enums_in(file)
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
            json_name=name if field.is_extension or self._is_other_name(field) else field.json_name,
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

    def _is_other_name(self, field: Any) -> bool:
        """Whether the field's JSON name is the name of another field, as `userId` is beside `user_id`."""
        return field.json_name in field.containing_type.fields_by_name

    def _label(self, field: Any) -> Label:
        # Protobuf 5 has only `label`, and Protobuf 7 has only the two flags.
        has_flags = hasattr(field, "is_repeated")
        if field.is_repeated if has_flags else field.label == field.LABEL_REPEATED:
            is_map = field.message_type and self._message(field.message_type.full_name).is_entry
            return Label.MAP if is_map else Label.REPEATED
        if field.is_required if has_flags else field.label == field.LABEL_REQUIRED:
            return Label.REQUIRED
        return Label.OPTIONAL if field.has_presence else Label.IMPLICIT
