"""The source schemas that a contract can have. If it has one, events must satisfy that schema."""

from dataclasses import dataclass, field
from typing import Any

from validator.contract.json_schema import JsonSchema


@dataclass(frozen=True)
class ProtobufSchema:
    """A compiled `.proto` file, and the message in it that describes an event."""

    # A FileDescriptorSet with no comments or line numbers. Imports come first, so the schema's own file is the last.
    descriptors: bytes = field(repr=False)
    # The full name, such as `shop.v1.Order`.
    message: str
    # Whether the file spells out the entry type of each map, as a descriptor does, and as `map<>` in a text does not.
    lists_map_entries: bool = field(default=False, compare=False)
    # The other message that a record's message indexes may stand for, because serializers count maps differently.
    other_message: str | None = None
    # The protovalidate options that did not compile, as written. They are kept so that a change to one is seen.
    unread_options: tuple[str, ...] = ()


@dataclass(frozen=True)
class AvroSchema:
    # The schema as self-contained JSON: each named type is defined where it is first used.
    definition: Any


SourceSchema = AvroSchema | JsonSchema | ProtobufSchema
