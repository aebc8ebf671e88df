"""A parsed Avro schema: a graph of nodes, with a cycle wherever a record holds itself."""

from dataclasses import dataclass, field
from typing import Any

PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
NAMED = ("record", "enum", "fixed")
NO_DEFAULT: Any = object()


@dataclass(eq=False, repr=False)
class Node:
    """One type. `kind` is Avro's word for it, or "union"; each kind uses only its own attributes."""

    kind: str
    # The full name of a record, enum or fixed.
    name: str = ""
    aliases: tuple[str, ...] = ()
    doc: str | None = None
    fields: list["Field"] = field(default_factory=list)
    # A union's branches; for an array or a map, the one type that it holds.
    members: list["Node"] = field(default_factory=list)
    symbols: tuple[str, ...] = ()
    default_symbol: str | None = None
    size: int = 0
    logical: str | None = None
    # The logical type as Kafka Connect names it, and its parameters, such as a scale that Avro does not allow.
    connect_name: str | None = None
    connect_parameters: Any = None
    precision: int = 0
    scale: int = 0
    # False for null, and for types made only of nulls. Any number of such values fit in zero bytes.
    takes_bytes: bool = True

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def branches(self) -> list["Node"]:
        return self.members if self.kind == "union" else [self]

    def __str__(self) -> str:
        if self.kind == "union":
            return " or ".join(map(str, self.members)) or "an empty union"
        if self.logical == "decimal":
            return f"decimal({self.precision}, {self.scale})"
        return self.logical or (f"{self.kind} {self.short_name}" if self.name else self.kind)


@dataclass(eq=False, repr=False)
class Field:
    name: str
    type: Node
    # The default as the schema's JSON writes it, or `NO_DEFAULT`.
    default: Any
    aliases: tuple[str, ...]
    doc: str | None
    # The JSON object that declares the field. A loader uses it to find the line.
    written: dict[str, Any]


def full_name(written: dict[str, Any], enclosing_namespace: str) -> str:
    name: str = written["name"]
    namespace = written.get("namespace")
    return qualified(name, namespace if isinstance(namespace, str) else enclosing_namespace)


def qualified(name: str, namespace: str) -> str:
    return name.lstrip(".") if "." in name or not namespace else f"{namespace}.{name}"


def namespace_of(name: str) -> str:
    return name.rpartition(".")[0]
