"""The syntax tree of a CEL expression. The parser leaves every type dynamic; the type check fills them in."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum

from validator.contract.shape import EACH, FieldPath, Shape, dotted


class Kind(StrEnum):
    BOOL = "bool"
    INT = "int"
    UINT = "uint"
    DOUBLE = "double"
    DECIMAL = "decimal"
    STRING = "string"
    BYTES = "bytes"
    TIMESTAMP = "timestamp"
    DURATION = "duration"
    LIST = "list"
    MAP = "map"
    NULL = "null"
    TYPE = "type"
    DYN = "dyn"


NUMERIC = frozenset({Kind.INT, Kind.UINT, Kind.DOUBLE, Kind.DECIMAL})
ORDERINGS = frozenset({"<", "<=", ">", ">="})
EQUALITIES = frozenset({"==", "!="})
ARITHMETIC = frozenset({"+", "-", "*", "/", "%"})


@dataclass(frozen=True)
class Type:
    kind: Kind
    # This is the type of a list's items or a map's values, where it is known.
    element: "Type | None" = None
    # These are set for a value that comes straight from the event. The path may lead below the declared fields.
    path: FieldPath | None = None
    shape: Shape | None = field(default=None, compare=False, repr=False)

    def as_written(self) -> str:
        """Returns the field as a rule would name it, or empty text if only a loop or an index can reach it."""
        return f"event.{dotted(self.path)}" if self.path and EACH not in self.path else ""

    def detached(self) -> "Type":
        """Returns the type of a copy of the value, which no longer has a path in the event."""
        return Type(self.kind, self.element and self.element.detached())


DYN = Type(Kind.DYN)
BOOL = Type(Kind.BOOL)
DECIMAL = Type(Kind.DECIMAL)


@dataclass(frozen=True)
class Literal:
    """A constant. The type check also makes one of `timestamp("...")`, `duration("...")` and the name of a type."""

    value: object
    type: Type = DYN
    # This is the number as it was written, if it has more digits than the double in `value` keeps.
    written: Decimal | None = None


@dataclass(frozen=True)
class Variable:
    name: str
    type: Type = DYN


@dataclass(frozen=True)
class Select:
    """`operand.field`, or `operand["field"]`."""

    operand: "Node"
    field: str
    type: Type = DYN


@dataclass(frozen=True)
class Has:
    operand: "Node"
    field: str
    type: Type = BOOL


@dataclass(frozen=True)
class Call:
    """A call of a function or an operator (`<=`, `&&`, `in`, `?:`, `[]`). A method's receiver is its first argument."""

    function: str
    arguments: tuple["Node", ...]
    method: bool = False
    type: Type = DYN


@dataclass(frozen=True)
class ListOf:
    items: tuple["Node", ...]
    type: Type = DYN


@dataclass(frozen=True)
class MapOf:
    entries: tuple[tuple["Node", "Node"], ...]
    type: Type = DYN


class Macro(StrEnum):
    ALL = "all"
    EXISTS = "exists"
    EXISTS_ONE = "exists_one"
    MAP = "map"


@dataclass(frozen=True)
class Loop:
    """A comprehension macro over a list's items or a map's keys. `filter` is a `map` whose result is its variable."""

    macro: Macro
    variable: str
    over: "Node"
    condition: "Node"
    result: "Node | None" = None
    type: Type = DYN

    @property
    def filters(self) -> bool:
        return isinstance(self.result, Variable) and self.result.name == self.variable


Node = Literal | Variable | Select | Has | Call | ListOf | MapOf | Loop


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Select() | Has():
            return (node.operand,)
        case Call():
            return node.arguments
        case ListOf():
            return node.items
        case MapOf():
            return tuple(part for entry in node.entries for part in entry)
        case Loop():
            return tuple(part for part in (node.over, node.condition, node.result) if part is not None)
    return ()


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


class CompileError(Exception):
    """A syntax error or type error in an expression, with a hint on how to fix it."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
