"""Provides the helpers that the fast path's generated code calls. They raise for a value that needs the interpreter."""

from decimal import Context, Decimal, DivisionByZero, InvalidOperation, Overflow, Rounded, Underflow
from typing import Any

from validator import _speedups
from validator.validation.cel import time_order
from validator.validation.cel.decimals import DIVISION, as_decimal
from validator.validation.cel.operations import Operation
from validator.validation.cel.values import MAX_INT, MIN_INT, ErrorValue

# The fast path counts no steps, so it leaves results with more digits than these to the interpreter.
_SHORT = Context(100, None, -100, 100, clamp=0, traps=[Rounded, InvalidOperation, DivisionByZero, Overflow, Underflow])
timestamp_order = (_speedups.load("time_order") or time_order).timestamp_order


class NeedsInterpreter(Exception):
    """The fast path cannot handle this expression or, at run time, this value."""


def _present(value: object) -> object:
    if value is None:
        raise NeedsInterpreter
    return value


def _entry(container: Any, key: Any) -> object:
    if isinstance(key, int) and key < 0:
        raise NeedsInterpreter
    return _present(container[key])


def _fits(number: int) -> int:
    if MIN_INT <= number <= MAX_INT:
        return number
    raise NeedsInterpreter


def _exact(value: Any) -> Decimal:
    kind = type(value)
    if kind is not Decimal:
        value = Decimal(_fits(value)) if kind is int else Decimal(value) if kind is str else as_decimal(value)
        if type(value) is not Decimal:
            raise NeedsInterpreter
    number: Decimal = value
    return number


def _at_most(value: Any, length: int) -> object:
    if len(value) > length:
        raise NeedsInterpreter
    return value


def or_raise(apply: Operation, *operands: object) -> object:
    result = apply(*operands)
    if type(result) is ErrorValue:
        raise NeedsInterpreter
    return result


SUPPORT: dict[str, Any] = {
    "present": _present,
    "entry": _entry,
    "fits": _fits,
    "exact": _exact,
    "short": _SHORT.create_decimal,
    "add": _SHORT.add,
    "subtract": _SHORT.subtract,
    "multiply": _SHORT.multiply,
    "divide": DIVISION.divide,
    "at_most": _at_most,
    "timestamp_order": timestamp_order,
}
