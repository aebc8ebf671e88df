"""Wraps cel-expr-python, which parses, knows each function's signatures, and runs the calls that `operations` leaves.

It gets one call at a time, never a whole rule, because it stops at 10,000 iterations, cuts text at a NUL, and drops the
nanoseconds of a result. It and Protobuf are slow to import, so they are imported on first use, and a contract without
rules does not load them.
"""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any

from validator.contract.timestamps import NANOS_PER_SECOND, Instant, parse_rfc3339
from validator.validation.cel.syntax import Kind
from validator.validation.cel.values import (
    DIVISION_BY_ZERO,
    OVERFLOW,
    Duration,
    ErrorValue,
    UInt,
    mismatch,
    operand,
    unusable,
)

if TYPE_CHECKING:
    from cel_expr_python import cel  # type: ignore[import-untyped]

TIME_PARTS = (
    *("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
)
FUNCTIONS = (
    *("size", "contains", "startsWith", "endsWith", "matches"),
    *("int", "uint", "double", "decimal", "string", "bytes", "bool", "timestamp", "duration", "type", "dyn"),
    *("lowerAscii", "upperAscii", "trim", "split", "join", "substring", "charAt", "indexOf", "lastIndexOf", "replace"),
    *("math.abs", "math.ceil", "math.floor", "math.round", "math.trunc", "math.sign", "math.greatest", "math.least"),
    *("math.isNaN", "math.isInf", "math.isFinite"),
    *TIME_PARTS,
)
MAX_ARGUMENTS = 4

_SLOTS = tuple(f"a{index}" for index in range(MAX_ARGUMENTS))


@cache
def _environment() -> cel.Env:
    """Declares a dynamic variable for each argument of a call, and one variable of each kind to look up signatures."""
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_math, ext_strings  # type: ignore[import-untyped]

    variables = {f"a_{kind}": getattr(cel.Type, "DOUBLE" if kind is Kind.DECIMAL else kind.name) for kind in Kind}
    variables |= dict.fromkeys(_SLOTS, cel.Type.DYN)
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings(), ext_math.ExtMath()])


def parse(text: str) -> bytes:
    """Returns a serialised `Any` that holds a `cel.expr.ParsedExpr`. Raises RuntimeError for bad syntax."""
    return bytes(_environment().compile(text, disable_check=True).serialize())


def _source(function: str, method: bool, names: Sequence[str]) -> str:
    if method:
        return f"{names[0]}.{function}({', '.join(names[1:])})"
    if function in FUNCTIONS or len(names) == 1:
        return f"{function}({', '.join(names)})"
    return f" {function} ".join(names)


@cache
def result_kind(function: str, method: bool, arguments: tuple[Kind, ...]) -> Kind | None:
    """Returns a call's result type, or None if no overload takes these arguments. A decimal counts as a double."""
    try:
        program = _environment().compile(_source(function, method, [f"a_{kind}" for kind in arguments]))
    except RuntimeError:
        return None
    return Kind.__members__.get(program.return_type().name().partition("<")[0], Kind.DYN)


@cache
def _program(function: str, method: bool, count: int, as_text: bool = False) -> cel.Expression:
    source = _source(function, method, _SLOTS[:count])
    return _environment().compile(f"string({source})" if as_text else source)


def call(function: str, method: bool, *operands: object) -> Any:
    """Has the library evaluate one call, and returns its value or an ErrorValue."""
    try:
        data = dict(zip(_SLOTS, map(_to_library, operands), strict=False))
    except OverflowError:
        return OVERFLOW
    except (TypeError, ValueError):
        return mismatch(function, *operands)
    try:
        result = _program(function, method, len(operands)).eval(data=data)
        kind = result.type().name()
        if kind in ("TIMESTAMP", "DURATION"):
            text = _program(function, method, len(operands), as_text=True).eval(data=data).value()
            return _parse_time(text)
        value: Any = result.plain_value()
    except (RuntimeError, ValueError):
        kind, value = "ERROR", ""
    if kind == "ERROR":
        return _error_value(value, function, operands)
    if kind == "UINT":
        return UInt(value)
    return bytes(value) if kind == "BYTES" else value


def _parse_time(text: str) -> Instant | Duration | ErrorValue:
    if text.endswith("s"):
        return Duration(int(Decimal(text[:-1]) * NANOS_PER_SECOND))
    # The library writes a year below 1000 without its leading zeros.
    year, rest = text.split("-", 1)
    return parse_rfc3339(f"{year:0>4}-{rest}") or OVERFLOW


def _error_value(error_text: str, function: str, operands: Sequence[object]) -> ErrorValue:
    """Translates the library's error into fixed words, since its own text may quote the payload."""
    if "No matching overloads" in error_text[:40]:
        return mismatch(function, *operands)
    if error_text.startswith("OUT_OF_RANGE") or error_text.endswith("overflow"):
        return OVERFLOW
    return DIVISION_BY_ZERO if function in ("/", "%") else unusable(function)


def _to_library(value: Any) -> object:
    value = operand(value)
    kind = type(value)
    if kind in (bool, float) or value is None or (kind is str and "\0" not in value):
        return value
    if kind is int:
        if not -(2**63) <= value < 2**64:
            raise OverflowError
        return value
    if kind is Decimal:
        return float(value)
    if kind is list:
        return [_to_library(item) for item in value]
    return _message(value)


def _message(value: object) -> object:
    from google.protobuf import duration_pb2, timestamp_pb2, wrappers_pb2

    match value:
        case str():
            return wrappers_pb2.StringValue(value=value)
        case bytes():
            return wrappers_pb2.BytesValue(value=value)
        case UInt():
            return wrappers_pb2.UInt64Value(value=value)
        case Instant() if not value.in_range():
            raise OverflowError
        case Instant():
            seconds, nanos = divmod(value.nanos, NANOS_PER_SECOND)
            return timestamp_pb2.Timestamp(seconds=seconds, nanos=nanos)
        case Duration():
            duration = duration_pb2.Duration()
            duration.FromNanoseconds(value.nanos)
            return duration
    raise TypeError
