"""Defines the values that CEL has and a decoded event does not."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

import msgspec

from validator.contract.timestamps import EPOCH, NANOS_PER_SECOND, Instant

MIN_INT = -(2**63)
MAX_INT = 2**63 - 1


class UInt(int):
    """An unsigned integer, as in `3u`."""

    __slots__ = ()


class DecimalText(str):
    """The text of a decimal field in a raw event. It counts as a number among numbers, and otherwise as text."""

    __slots__ = ()


class Duration(msgspec.Struct, frozen=True, order=True, gc=False):
    nanos: int


@dataclass(frozen=True, slots=True)
class TypeName:
    """The result of `type(x)`."""

    name: str


class Fields(dict[str, Any]):
    """An object or map of the event. A key that it lacks is an absent field, not a failed look-up."""

    __slots__ = ()


class ProtobufFields(dict[str, Any]):
    """The fields that are set in a Protobuf message. A schema's rules read any other field as its default."""

    __slots__ = ("default",)

    def __init__(self, default: Callable[[str], Any]) -> None:
        self.default = default


@dataclass(frozen=True, slots=True)
class ErrorValue:
    """The result of an expression that failed. As in CEL, it is a value. `reason` never quotes the payload."""

    reason: str

    def __bool__(self) -> bool:
        return False


OVERFLOW = ErrorValue("a result is out of range")
DIVISION_BY_ZERO = ErrorValue("it divides by zero")
TOO_DEEP = ErrorValue("a value is too deeply nested")
NO_SUCH_KEY = ErrorValue("a key is not in its map")
NO_SUCH_INDEX = ErrorValue("an index is outside its list")

_TYPE_NAMES: dict[type, str] = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    UInt: "uint",
    float: "double",
    # CEL has no decimal type, and `type(x) == double` is how a rule asks for a number with a fraction.
    Decimal: "double",
    str: "string",
    DecimalText: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    Fields: "map",
    ProtobufFields: "map",
    Instant: "google.protobuf.Timestamp",
    date: "google.protobuf.Timestamp",
    Duration: "google.protobuf.Duration",
    TypeName: "type",
}
TYPE_NAMES = frozenset(_TYPE_NAMES.values())


def type_name(value: object) -> str:
    return _TYPE_NAMES.get(type(value), "dyn")


def is_zero(value: object) -> bool:
    """Whether a value is zero, false or empty. An error is not, although it is never true."""
    return not value and type(value) is not ErrorValue


def mismatch(function: str, *operands: object) -> ErrorValue:
    found = " and ".join(type_name(operand).removeprefix("google.protobuf.").lower() for operand in operands)
    return ErrorValue(f"'{function}' does not take {found}")


def unusable(function: str) -> ErrorValue:
    return ErrorValue(f"'{function}' cannot use the value that it was given")


def double(number: int | float | Decimal | str) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if int(number) > 0 else -math.inf


def midnight(day: date) -> Instant:
    return Instant((day.toordinal() - EPOCH.toordinal()) * 86_400 * NANOS_PER_SECOND)


def operand(value: Any) -> Any:
    """Prepares a value for an operation. Dates are converted only here, so that a copy of a date is still a date."""
    kind = type(value)
    if kind is DecimalText:
        return str(value)
    return midnight(value) if kind is date else value
