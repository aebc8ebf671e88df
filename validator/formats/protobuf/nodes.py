"""A Protobuf message as a graph of nodes, the same for proto2, proto3 and editions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

INTEGER_RANGES = {
    **dict.fromkeys(("int32", "sint32", "sfixed32"), range(-(2**31), 2**31)),
    **dict.fromkeys(("int64", "sint64", "sfixed64"), range(-(2**63), 2**63)),
    **dict.fromkeys(("uint32", "fixed32"), range(2**32)),
    **dict.fromkeys(("uint64", "fixed64"), range(2**64)),
}


class Label(StrEnum):
    # A proto3 field without `optional`: zero is not written, so a field that is not there is zero.
    IMPLICIT = "implicit"
    OPTIONAL = "optional"
    REQUIRED = "required"
    REPEATED = "repeated"
    MAP = "map"


class WellKnown(StrEnum):
    """The messages that an event holds as one plain value."""

    TIMESTAMP = "timestamp"
    DECIMAL = "decimal"
    WRAPPER = "wrapper"
    STRUCT = "struct"
    LIST = "list"
    VALUE = "value"


@dataclass(frozen=True, eq=False)
class Enum:
    name: str
    # The number of every name, including aliases.
    numbers: Mapping[str, int]
    reserved: tuple[range, ...] = ()

    @cached_property
    def symbols(self) -> dict[int, str]:
        """Maps each number to its first name, which is the one that an event holds."""
        symbols: dict[int, str] = {}
        for symbol, number in self.numbers.items():
            symbols.setdefault(number, symbol)
        return symbols


@dataclass(eq=False, repr=False)
class Message:
    name: str
    fields: list["Field"] = field(default_factory=list)
    reserved: tuple[range, ...] = ()
    well_known: WellKnown | None = None
    # Whether this is the entry type of a map, with one key and its value.
    is_entry: bool = False

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @cached_property
    def by_number(self) -> dict[int, "Field"]:
        return {field.number: field for field in self.fields}

    @cached_property
    def by_name(self) -> dict[str, "Field"]:
        return {field.name: field for field in self.fields}

    def reachable(self) -> Iterator["Message"]:
        """Yields this message and each that it can contain at any depth, once."""
        seen, waiting = {self}, [self]
        while waiting:
            message = waiting.pop()
            yield message
            for held in (it.message for it in message.fields):
                if held is not None and held not in seen:
                    seen.add(held)
                    waiting.append(held)


@dataclass(frozen=True, eq=False, repr=False)
class Field:
    # The name of an extension is its full name in square brackets, as in Protobuf's JSON.
    name: str
    full_name: str
    json_name: str
    number: int
    # Protobuf's word for a scalar type, or "enum", "message" or "group".
    kind: str
    label: Label
    # For a map, the entry: its two fields are the key and the value.
    message: Message | None = None
    enum: Enum | None = None
    oneof: str | None = None
    packed: bool = False
    # The schema's explicit default, which generated code returns for an optional field that is not set.
    default: object = None
    deprecated: bool = False
    # If the contract's field would misread the writer's, this is the violation's message for when it is present.
    misread: str | None = None
    # Whether only the writer's message has the field. An event then leaves it out when it is unset or empty.
    is_writer_only: bool = False

    @property
    def is_repeated(self) -> bool:
        return self.label in (Label.REPEATED, Label.MAP)

    @property
    def entry(self) -> tuple["Field", "Field"]:
        """A map's key and value."""
        assert self.message is not None
        return self.message.by_number[1], self.message.by_number[2]

    @property
    def type_name(self) -> str:
        named = self.message or self.enum
        return self.kind if named is None else f"{self.kind} {named.name.rpartition('.')[2]}"

    def __str__(self) -> str:
        if self.label is Label.MAP:
            return "map<{}, {}>".format(*self.entry)
        return f"repeated {self.type_name}" if self.label is Label.REPEATED else self.type_name


def unknown_key(number: int) -> str:
    """Returns the event's key for a field that is in no schema."""
    return f"#{number}"
