"""Makes a whole calculation exact once it has a decimal in it.

In `event.net * (1.0 - 0.07)`, the bracket would otherwise be rounded to a double before it met the decimal.
"""

from dataclasses import replace
from decimal import Decimal

from validator.validation.cel.decimals import as_decimal
from validator.validation.cel.syntax import (
    ARITHMETIC,
    DECIMAL,
    EQUALITIES,
    ORDERINGS,
    Call,
    Kind,
    ListOf,
    Literal,
    Node,
    Type,
)


def calculates(call: Call) -> bool:
    """Whether the call makes a number from numbers."""
    return call.function in ARITHMETIC or call.function.startswith("math.")


def combines_numbers(call: Call) -> bool:
    return calculates(call) or call.function in (*ORDERINGS, *EQUALITIES, "in", "?:")


def is_exact(call: Call) -> bool:
    """Whether the call takes all its numbers as decimals."""
    return combines_numbers(call) and Kind.DECIMAL in (call.type.kind, *(each.type.kind for each in call.arguments))


def promote_together(nodes: tuple[Node, ...]) -> tuple[Node, ...]:
    """Promotes the operands of one call, or the items of one list, if there is a decimal among them."""
    return tuple(map(promoted, nodes)) if any(map(_holds_decimal, nodes)) else nodes


def _holds_decimal(node: Node) -> bool:
    if isinstance(node, ListOf):
        return any(map(_holds_decimal, node.items))
    return (node.type.element or node.type).kind is Kind.DECIMAL


def promoted(node: Node) -> Node:
    """The same calculation in decimals. A field keeps its type, and is converted by the call that uses it."""
    match node:
        case Literal(float(value)):
            number = as_decimal(value) if node.written is None else node.written
            return Literal(number, DECIMAL) if type(number) is Decimal else node
        case ListOf():
            items = tuple(map(promoted, node.items))
            is_decimal = {item.type.kind for item in items} == {Kind.DECIMAL}
            return ListOf(items, Type(Kind.LIST, DECIMAL) if is_decimal else node.type)
        case Call("double", (number,)) if number.type.kind in (Kind.DOUBLE, Kind.DECIMAL):
            return promoted(number)
        case Call("double"):
            return replace(node, function="decimal", type=DECIMAL)
        case Call() if (calculates(node) or node.function == "?:") and node.type.kind in (Kind.DOUBLE, Kind.DYN):
            gives = DECIMAL if node.type.kind is Kind.DOUBLE else node.type
            return replace(node, arguments=tuple(map(promoted, node.arguments)), type=gives)
    return node
