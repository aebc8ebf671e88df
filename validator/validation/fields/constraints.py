"""Turns a field's allowed values and constraints into checks of a value that has been read as its type."""

import operator
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from hashlib import blake2s
from typing import Any, NamedTuple

from validator.contract.shape import AllowedValue, Bound, Constraints, Shape
from validator.contract.time_formats import TimeFormat, time_format
from validator.contract.timestamps import Instant
from validator.errors import counted
from validator.validation.fields.field_types import Reader, TypeMismatch, exact, is_number
from validator.validation.patterns import matcher, pattern_message
from validator.validation.string_formats import format_matcher, format_message
from validator.verdict import Code, Severity

_VALUES_NAMED = 10
_MAX_COMPARED_AT_ONCE = 100_000
_MAX_JOINED = 100
# Each bound has a comparison that must hold, and the words for what was expected and what was found.
BOUNDS = {
    "minimum": (operator.ge, "at least", "less"),
    "maximum": (operator.le, "at most", "more"),
    "exclusive_minimum": (operator.gt, "more than", "that or less"),
    "exclusive_maximum": (operator.lt, "less than", "that or more"),
}
_SIZE_UNITS: dict[type, str] = {str: "character", bytes: "byte", list: "item", dict: "key"}


class ConstraintCheck(NamedTuple):
    code: Code
    # The check applies only to these types. As in JSON Schema, it ignores the others that an `any` field can hold.
    kinds: type | tuple[type, ...]
    # This returns the message for a value that fails, and otherwise None.
    error_for: Callable[[Any], str | None]


def constraint_checks(shape: Shape, read: Reader) -> Iterator[ConstraintCheck]:
    if shape.allowed_values is not None:
        yield _allowed_values(shape.allowed_values, read)
    limits = shape.constraints
    layout = time_format(limits.format) if limits.format else None
    for name, (holds, expected, found) in BOUNDS.items():
        bound = getattr(limits, name)
        if layout and isinstance(bound, Instant):
            yield _on_text(layout, _bound(bound, holds, f"expected {expected} {layout.shown(bound)}, found {found}"))
        elif bound is not None:
            yield _bound(bound, holds, f"expected {expected} {shown(bound)}, found {found}")
    yield from _digit_checks(limits)
    yield from _text_checks(limits, shape.severity)
    if limits.min_length is not None or limits.max_length is not None:
        yield _size((str, bytes), limits.min_length, limits.max_length)
    if limits.min_items is not None or limits.max_items is not None:
        yield _size((list, dict), limits.min_items, limits.max_items)
    if limits.unique_items:
        yield ConstraintCheck(Code.SCHEMA, list, _repeated_items)


def shown(value: object) -> str:
    """Formats a value from a contract for a message."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:f}" if isinstance(value, Decimal) and abs(value.adjusted()) < 30 else str(value)


def _canonical_text(value: Any) -> str:
    """Returns the same text for values that are equal in JSON: 1 is 1.0 but not true, and key order does not count.

    Text is used because it is easy to write many numbers that share a hash, and a set of those takes quadratic time.
    """
    if type(value) is int:
        return str(value)
    if isinstance(value, list):
        return f"[{_joined(map(_canonical_text, value), len(value))}]"
    if isinstance(value, dict):
        return f"{{{_joined((f'{key!r}:{_canonical_text(value[key])}' for key in sorted(value)), len(value))}}}"
    if not is_number(value):
        return repr(value)
    digits = f"{exact(value):f}" if value else "0"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _joined(parts: Iterable[str], count: int) -> str:
    """Joins the parts. A long result is replaced by its digest, so that it takes little memory."""
    if count <= _MAX_JOINED:
        if len(text := ",".join(parts)) <= _MAX_JOINED:
            return text
        parts = [text]
    digest = blake2s()
    for part in parts:
        digest.update(f"{part},".encode())
    return f"#{digest.hexdigest()}"


def has_repeats(items: Sequence[object]) -> bool:
    if len(items) <= _MAX_COMPARED_AT_ONCE:
        return _any_repeated(map(_canonical_text, items))
    # To bound memory, a long array is searched in groups, and only items that share a hash are compared in full.
    groups = [array("q") for _ in range(len(items) // _MAX_COMPARED_AT_ONCE + 1)]
    for item in items:
        code = hash(_canonical_text(item))
        groups[code % len(groups)].append(code)
    for group in groups:
        shared = {code for code, count in Counter(group).items() if count > 1}
        if shared and _any_repeated(text for text in map(_canonical_text, items) if hash(text) in shared):
            return True
    return False


def _any_repeated(texts: Iterable[str]) -> bool:
    seen = set()
    for text in texts:
        if text in seen:
            return True
        seen.add(text)
    return False


def none_of_message(values: Sequence[object]) -> str:
    named = ", ".join(map(shown, values[:_VALUES_NAMED]))
    more = f" and {len(values) - _VALUES_NAMED} more" if len(values) > _VALUES_NAMED else ""
    return f"expected one of {named or 'no values'}{more}, found another value"


def _allowed_values(values: tuple[AllowedValue, ...], read: Reader) -> ConstraintCheck:
    allowed = {_canonical_text(value if isinstance(typed := read(value), TypeMismatch) else typed) for value in values}
    message = none_of_message(values)
    return ConstraintCheck(
        Code.ALLOWED_VALUES, object, lambda value: None if _canonical_text(value) in allowed else message
    )


def _bound(bound: Bound, holds: Callable[[Any, Any], bool], message: str) -> ConstraintCheck:
    if isinstance(bound, Instant | date):
        message = message.replace("less than", "before").replace("more than", "after")
        message = message.replace("less", "an earlier one").replace("more", "a later one")
    # NaN, which binary formats can hold, is the one value that differs from itself, and is within no bound.
    return ConstraintCheck(
        Code.RANGE, type(bound), lambda value: None if value == value and holds(value, bound) else message
    )


def _on_text(layout: TimeFormat, bound: ConstraintCheck) -> ConstraintCheck:
    """Applies a bound to a time that is written in a layout. Text that does not fit breaks only the format."""
    return ConstraintCheck(
        bound.code, str, lambda text: bound.error_for(instant) if (instant := layout.read(text)) else None
    )


def _digit_checks(limits: Constraints) -> Iterator[ConstraintCheck]:
    if limits.multiple_of is not None:
        yield _multiple_of(limits.multiple_of)
    if limits.scale is not None:
        yield _digits(Code.MULTIPLE_OF, limits.scale, " after the point", _fraction_digits)
    if limits.precision is not None and limits.scale is not None:
        yield _digits(Code.RANGE, limits.precision - limits.scale, " before the point", _whole_digits)
    elif limits.precision is not None:
        yield _digits(Code.RANGE, limits.precision, "", lambda number: _whole_digits(number) + _fraction_digits(number))


def _multiple_of(step: Decimal) -> ConstraintCheck:
    step_numerator, step_denominator = step.as_integer_ratio()
    message = f"expected a multiple of {shown(step)}, found another number"

    def error_for(number: Decimal) -> str | None:
        if not number.is_finite():
            return message
        numerator, denominator = number.as_integer_ratio()
        return message if numerator * step_denominator % (denominator * step_numerator) else None

    return ConstraintCheck(Code.MULTIPLE_OF, Decimal, error_for)


def _fraction_digits(number: Decimal) -> int:
    return max(0, -int(number.as_tuple().exponent))


def _whole_digits(number: Decimal) -> int:
    return max(0, number.adjusted() + 1) if number else 0


def _digits(code: Code, most: int, where: str, count: Callable[[Decimal], int]) -> ConstraintCheck:
    message = f"expected at most {counted(most, 'digit')}{where}, found more"
    return ConstraintCheck(
        code, Decimal, lambda number: None if number.is_finite() and count(number) <= most else message
    )


def _text_checks(limits: Constraints, severity: Severity) -> Iterator[ConstraintCheck]:
    if (name := limits.format) is not None:
        has_format = format_matcher(name)
        yield ConstraintCheck(Code.FORMAT, str, lambda text: None if has_format(text) else format_message(name, text))
    if (pattern := limits.pattern) is not None:
        matches = matcher(pattern, blocking=severity is Severity.ERROR)
        yield ConstraintCheck(Code.PATTERN, str, lambda text: None if matches(text) else pattern_message(pattern, text))


def _size(kinds: tuple[type, ...], least: int | None, most: int | None) -> ConstraintCheck:
    def error_for(value: Any) -> str | None:
        if least is not None and len(value) < least:
            return f"expected at least {counted(least, _SIZE_UNITS[type(value)])}, found fewer"
        if most is not None and len(value) > most:
            return f"expected at most {counted(most, _SIZE_UNITS[type(value)])}, found more"
        return None

    return ConstraintCheck(Code.LENGTH, kinds, error_for)


def _repeated_items(items: list[Any]) -> str | None:
    return "expected unique items, found a repeat" if has_repeats(items) else None
