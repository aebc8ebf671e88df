"""Implements CEL's operators and functions: the common cases here, and all others through the library.

Each operation takes values, and returns a value or an ErrorValue.
"""

import math
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache, lru_cache, partial
from typing import Any

from validator.contract.time_formats import time_format
from validator.contract.timestamps import NANOS_PER_SECOND, Instant
from validator.validation.cel import decimals, library
from validator.validation.cel.extensions import EXTENSIONS
from validator.validation.cel.syntax import ORDERINGS
from validator.validation.cel.values import (
    DIVISION_BY_ZERO,
    MAX_INT,
    MIN_INT,
    NO_SUCH_INDEX,
    NO_SUCH_KEY,
    OVERFLOW,
    Duration,
    ErrorValue,
    Fields,
    TypeName,
    UInt,
    double,
    mismatch,
    operand,
    type_name,
    unusable,
)

Operation = Callable[..., Any]

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NUMBERS = frozenset({int, UInt, float, Decimal})
_ORDERED = frozenset({bool, int, UInt, float, Decimal, str, bytes, Instant, Duration})
_KEYS = frozenset({bool, int, UInt, float, Decimal, str})
_SIZED = frozenset({str, bytes, list, dict, Fields})
# A duration is at most 10,000 years, as in Protobuf.
_LONGEST_DURATION = 315_576_000_000 * NANOS_PER_SECOND
# The library opens a zone's name as a file, so it may be nothing but a name or an offset.
_TIME_ZONE = re.compile(r"[+-]?[0-9]{1,2}:[0-9]{2}|[A-Za-z][\w+-]{0,30}(?:/[\w+-]{1,30}){0,2}", re.ASCII)


@cache
def operation(function: str, method: bool, count: int) -> Operation:
    own = own_operation(function, count)

    def apply(*operands: object) -> Any:
        result = own(*operands)
        return library.call(function, method, *operands) if result is NotImplemented else result

    return apply


def own_operation(function: str, count: int) -> Operation:
    """Returns our own implementation, which gives NotImplemented for the operands that it leaves to the library."""
    own = _OWN.get((function, count)) or EXTENSIONS.get((function, count))
    takes_decimals = function in decimals.FUNCTIONS

    def apply(*operands: object) -> Any:
        result = NotImplemented if own is None else own(*map(operand, operands))
        return decimals.calculate(function, *operands) if result is NotImplemented and takes_decimals else result

    return apply


def _equal(left: Any, right: Any) -> bool:
    left, right = operand(left), operand(right)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return len(left) == len(right) and all(
            _has_key(right, key) and _equal(value, right[key]) for key, value in left.items()
        )
    return _compare(operator.eq, left, right) is True


def _compare(holds: Callable[[Any, Any], bool], left: Any, right: Any) -> Any:
    kinds = type(left), type(right)
    if kinds[0] is kinds[1]:
        return holds(left, right) if kinds[0] in _ORDERED or holds is operator.eq else NotImplemented
    if not _NUMBERS.issuperset(kinds):
        return NotImplemented
    if Decimal in kinds:
        left, right = decimals.as_decimal(left), decimals.as_decimal(right)
        if type(left) is not type(right):
            # Against NaN or infinity, any decimal compares as zero does.
            left, right = (0.0, right) if type(left) is Decimal else (left, 0.0)
        return holds(left, right)
    # CEL rounds the integer, where Python would compare exactly.
    return holds(double(left), double(right)) if float in kinds else holds(left, right)


def _has_key(mapping: dict[Any, Any], key: Any) -> bool:
    if type(key) not in _KEYS or key not in mapping:
        return False
    # Python treats True as 1 and False as 0, and CEL does not.
    return key not in (0, 1) or any(held == key and (type(held) is bool) is (type(key) is bool) for held in mapping)


def _is_in(value: Any, container: Any) -> bool | ErrorValue:
    if isinstance(container, list):
        return value in container if type(value) is str else any(_equal(value, item) for item in container)
    if isinstance(container, dict) and type(value) in _KEYS:
        return _has_key(container, value)
    return mismatch("in", value, container)


def _index(container: Any, key: Any) -> Any:
    if isinstance(container, dict) and type(key) in _KEYS:
        return container[key] if _has_key(container, key) else NO_SUCH_KEY
    if isinstance(container, list) and type(key) in _NUMBERS:
        return container[int(key)] if 0 <= key < len(container) and key == int(key) else NO_SUCH_INDEX
    return mismatch("[]", container, key)


def _int(number: int) -> int | ErrorValue:
    return number if MIN_INT <= number <= MAX_INT else OVERFLOW


def _arithmetic(compute: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    kind = type(left)
    if kind is type(right) and kind in (int, float):
        return compute(left, right) if kind is float else _int(compute(left, right))
    return NotImplemented


def _add(left: Any, right: Any) -> Any:
    if type(left) is type(right) and type(left) in (str, bytes, list):
        return left + right
    if type(left) is Instant and type(right) is Duration:
        return _shift(left, right.nanos)
    if type(left) is Duration and type(right) in (Instant, Duration):
        return _shift(right, left.nanos)
    return _arithmetic(operator.add, left, right)


def _subtract(left: Any, right: Any) -> Any:
    if type(left) in (Instant, Duration) and type(right) is Duration:
        return _shift(left, -right.nanos)
    if type(left) is type(right) is Instant:
        return Duration(left.nanos - right.nanos)
    return _arithmetic(operator.sub, left, right)


def _shift(start: Instant | Duration, nanos: int) -> Instant | Duration | ErrorValue:
    """Adds to a time or duration. The library stops at 292 years, too few for events with 9999-12-31 as their end."""
    if isinstance(start, Duration):
        return Duration(start.nanos + nanos) if abs(start.nanos + nanos) <= _LONGEST_DURATION else OVERFLOW
    shifted = Instant(start.nanos + nanos)
    return shifted if shifted.in_range() else OVERFLOW


def _divide(left: Any, right: Any) -> Any:
    if type(left) is type(right) is float and right:
        return left / right
    if type(left) is type(right) is int:
        if not right:
            return DIVISION_BY_ZERO
        quotient = abs(left) // abs(right)
        return _int(quotient if (left < 0) is (right < 0) else -quotient)
    return NotImplemented


def _remainder(left: Any, right: Any) -> Any:
    if not type(left) is type(right) is int:
        return NotImplemented
    quotient = _divide(left, right)
    return quotient if isinstance(quotient, ErrorValue) else left - quotient * right


def _negate(number: Any) -> Any:
    if type(number) is int:
        return _int(-number)
    return -number if type(number) is float else NotImplemented


def _on_text(test: Callable[[str, str], object], text: Any, part: Any) -> Any:
    return test(text, part) if type(text) is type(part) is str else NotImplemented


def _matches(text: str, pattern: str) -> bool | ErrorValue:
    try:
        return searcher(pattern)(text.encode()) is not None
    except BadRegex:
        return ErrorValue("a pattern is not a valid regular expression")


def _time_part(function: str, _timestamp: Any, zone: Any) -> Any:
    return unusable(function) if type(zone) is str and not _TIME_ZONE.fullmatch(zone) else NotImplemented


def _in_layout(text: Any, layout: str) -> Instant | ErrorValue:
    reader = time_format(layout)
    instant = reader.read(text) if reader and type(text) is str else None
    return ErrorValue("a time is not in its field's format") if instant is None else instant


def _round(number: Any) -> Any:
    """Rounds a double, with halves going away from zero."""
    if type(number) is not float or not math.isfinite(number):
        return NotImplemented
    fraction, whole = math.modf(number)
    return whole + math.copysign(1, number) if abs(fraction) >= 0.5 else whole


_OWN: dict[tuple[str, int], Operation] = {
    ("==", 2): _equal,
    ("!=", 2): lambda left, right: not _equal(left, right),
    **{(sign, 2): partial(_compare, COMPARISONS[sign]) for sign in ORDERINGS},
    ("in", 2): _is_in,
    ("[]", 2): _index,
    ("+", 2): _add,
    ("-", 2): _subtract,
    ("*", 2): partial(_arithmetic, operator.mul),
    ("/", 2): _divide,
    ("%", 2): _remainder,
    ("-", 1): _negate,
    ("!", 1): lambda value: not value if type(value) is bool else NotImplemented,
    ("size", 1): lambda value: len(value) if type(value) in _SIZED else NotImplemented,
    ("contains", 2): partial(_on_text, operator.contains),
    ("startsWith", 2): partial(_on_text, str.startswith),
    ("endsWith", 2): partial(_on_text, str.endswith),
    ("matches", 2): partial(_on_text, _matches),
    ("double", 1): lambda value: double(value) if type(value) in _NUMBERS else NotImplemented,
    ("timestamp", 2): _in_layout,
    ("decimal", 1): decimals.to_decimal,
    ("string", 1): lambda value: str(value) if type(value) in (int, str) else NotImplemented,
    ("type", 1): lambda value: TypeName(type_name(value)),
    ("dyn", 1): lambda value: value,
    ("math.abs", 1): lambda value: abs(value) if type(value) is float else NotImplemented,
    ("math.round", 1): _round,
    **{(function, 2): partial(_time_part, function) for function in library.TIME_PARTS},
}


class BadRegex(Exception):
    """A pattern is not valid RE2. The message quotes it, so show it only if the pattern is not from an event."""


@lru_cache(maxsize=64)
def searcher(pattern: str) -> Callable[[bytes], object]:
    """Compiles a pattern for `matches`. The result takes UTF-8 text, and gives None if the pattern is not found.

    RE2 runs in linear time. The CEL library has the same engine, but compiles the pattern on every call.
    """
    # Few contracts use `matches`, and the others should not wait for this import.
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        search: Callable[[bytes], object] = re2.compile(pattern.encode(), options).search
    except re2.error as error:
        reason = error.args[0]
        raise BadRegex(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None
    return search
