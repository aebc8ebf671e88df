"""Adds decimal arithmetic, which CEL does not have. It is exact, except that a quotient is rounded.

Once a calculation has a decimal in it, all its numbers are promoted to decimals. In `event.net * (1.0 - 0.07)`, the
bracket would otherwise be rounded to a double before it met the decimal.

Every operation names its context, because Python's default one rounds to 28 digits and a caller can change it.
"""

import decimal
import math
from collections.abc import Callable
from dataclasses import replace
from decimal import Context, Decimal
from functools import partial
from typing import Any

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
from validator.validation.cel.values import (
    DIVISION_BY_ZERO,
    MAX_INT,
    MIN_INT,
    OVERFLOW,
    DecimalText,
    ErrorValue,
    UInt,
    mismatch,
    unusable,
)
from validator.validation.fields.field_types import DECIMAL_TEXT

MAX_DIGITS = 10_000
DIVISION_DIGITS = 50
TOO_MANY_DIGITS = ErrorValue(f"a decimal needs more than {MAX_DIGITS:,} digits")

_TRAPS = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow, decimal.Underflow]
EXACT = Context(MAX_DIGITS, decimal.ROUND_HALF_EVEN, -MAX_DIGITS, MAX_DIGITS, clamp=0, traps=[*_TRAPS, decimal.Inexact])
DIVISION = Context(DIVISION_DIGITS, decimal.ROUND_HALF_EVEN, -MAX_DIGITS, MAX_DIGITS, clamp=0, traps=[*_TRAPS])


def as_decimal(value: Any) -> Any:
    """Converts a number, and returns anything else as it is, including NaN and infinity.

    A double becomes the shortest decimal that reads back as it, which is what its producer wrote.
    """
    kind = type(value)
    if kind is float:
        return Decimal(repr(value)) if math.isfinite(value) else value
    return Decimal(value) if kind in (int, UInt, DecimalText) else value


def to_decimal(value: Any) -> Decimal | ErrorValue:
    """Implements the `decimal()` function."""
    number = Decimal(value) if type(value) is str and DECIMAL_TEXT.fullmatch(value) else as_decimal(value)
    if type(number) is Decimal:
        return number
    if type(number) in (str, float):
        return unusable("decimal")
    return mismatch("decimal", value)


def calculate(function: str, *operands: Any) -> Any:
    """Applies a function to decimals. Returns NotImplemented for other functions and for non-finite operands."""
    if function in ("math.greatest", "math.least") and len(operands) == 1 and type(operands[0]) is list:
        operands = tuple(operands[0])
    compute = _FUNCTIONS.get(function)
    if compute is None or Decimal not in map(type, operands):
        return NotImplemented
    numbers = list(map(as_decimal, operands))
    if set(map(type, numbers)) != {Decimal}:
        return NotImplemented
    try:
        return compute(*numbers)
    except decimal.DecimalException:
        return TOO_MANY_DIGITS


def _subtract(left: Decimal, right: Decimal | None = None) -> Decimal:
    return EXACT.minus(left) if right is None else EXACT.subtract(left, right)


def _divide(left: Decimal, right: Decimal) -> Decimal | ErrorValue:
    # Adding zero turns 1.0E+3 into 1000.
    return EXACT.add(DIVISION.divide(left, right), 0) if right else DIVISION_BY_ZERO


def _rounded(rounding: str, number: Decimal) -> Decimal:
    return number.to_integral_value(rounding, EXACT)


def _text(number: Decimal) -> str:
    """Implements `string()`. Equal numbers give the same text, whatever zeros they were written with."""
    return f"{EXACT.normalize(number):f}" if number else "0"


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": EXACT.add,
    "-": _subtract,
    "*": EXACT.multiply,
    "/": _divide,
    "%": lambda left, right: EXACT.remainder(left, right) if right else DIVISION_BY_ZERO,
    "int": lambda number: int(number) if MIN_INT - 1 < number < MAX_INT + 1 else OVERFLOW,
    "uint": lambda number: UInt(number) if 0 <= number < 2**64 else OVERFLOW,
    "double": float,
    "string": _text,
    "math.abs": Decimal.copy_abs,
    "math.sign": lambda number: Decimal((number > 0) - (number < 0)),
    "math.ceil": partial(_rounded, decimal.ROUND_CEILING),
    "math.floor": partial(_rounded, decimal.ROUND_FLOOR),
    "math.round": partial(_rounded, decimal.ROUND_HALF_UP),
    "math.trunc": partial(_rounded, decimal.ROUND_DOWN),
    "math.greatest": lambda *numbers: max(numbers),
    "math.least": lambda *numbers: min(numbers),
    "math.isNaN": Decimal.is_nan,
    "math.isInf": Decimal.is_infinite,
    "math.isFinite": Decimal.is_finite,
}
FUNCTIONS = frozenset(_FUNCTIONS)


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
    """Rewrites a calculation in decimals. A field keeps its type, and is converted by the call that uses it."""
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
