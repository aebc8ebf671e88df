"""Builds the compiled check for a shape, from the same JSON Schema keywords as the uncompiled fast check."""

import math
import sys
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from typing import Any

from validator._speedups import checks
from validator._speedups.checks import CompiledCheck, StreamingValidator
from validator._speedups.tables import FORMAT_PATTERNS, MAX_FORMATTED_LENGTH, table_for, table_of_choices
from validator.contract.shape import AdditionalFields, FieldType, Shape
from validator.formats.json.codec import JsonCodec
from validator.validation.fields.fast_check import NATIVE, fast_check_for, may_be_native, own_keywords

_KINDS = {
    "string": checks.TEXT,
    "integer": checks.INTEGER,
    "number": checks.INTEGER | checks.FLOAT,
    "boolean": checks.BOOLEAN,
    "array": checks.ARRAY,
    "object": checks.OBJECT,
}
_LARGEST_INTEGER = 2**63 - 1


def check_for(
    shape: Shape, fields: Mapping[str, CompiledCheck], element: CompiledCheck | None, *, json_values: bool
) -> CompiledCheck:
    """Builds the check for one shape. `fields` and `element` are the checks for the values inside it."""
    # Most uncompiled checks are never needed, and building one takes longer than all the rest of this function.
    uncompiled = cache(partial(fast_check_for, shape, json_values=json_values))
    keywords = own_keywords(shape)
    kinds = _kinds(keywords) | (checks.NULL_KIND if shape.nullable else 0)
    native = None
    if shape.type is FieldType.ANY and keywords is not None and keywords.keys() <= {"type"}:
        kinds |= checks.OTHER
    elif may_be_native(shape):
        native = NATIVE.get(shape.type)
    check = CompiledCheck(kinds, native, lambda value: uncompiled()(value))
    keywords = keywords or {}
    _limit_numbers(check, keywords)
    _limit_text(check, keywords)
    least, most = (keywords.get(f"{end}Items", keywords.get(f"{end}Properties")) for end in ("min", "max"))
    check.limit_size(_count(least, 0), _count(most, sys.maxsize))
    is_closed = shape.type is FieldType.OBJECT and shape.additional_fields is not AdditionalFields.ALLOW
    required = {name for name, field in shape.fields.items() if field.required}
    check.set_children(fields, required, element, is_closed=is_closed and element is None)
    return check


def streaming_validator(
    root: CompiledCheck,
    wanted: Collection[str],
    codec: JsonCodec,
    may_break_a_rule: Callable[[Any], object],
    fall_back: Callable[[bytes, Any], Any],
) -> Callable[[bytes, Any], Any]:
    """Returns a function that validates JSON while it scans it. `StreamingValidator` describes the arguments."""
    return StreamingValidator(root, _ANYTHING, wanted, codec, may_break_a_rule, fall_back).validate


def _kinds(keywords: dict[str, Any] | None) -> int:
    if keywords is None:
        return 0
    stated = keywords.get("type", list(_KINDS))
    kinds = 0
    for name in [stated] if isinstance(stated, str) else stated:
        kinds |= _KINDS[name]
    # Allowed values that are not strings are left to the uncompiled check.
    return kinds & checks.TEXT if "enum" in keywords else kinds


def _limit_numbers(check: CompiledCheck, keywords: dict[str, Any]) -> None:
    lows, highs = [-sys.float_info.max], [sys.float_info.max]
    for name, ends, inward in (("minimum", lows, math.inf), ("maximum", highs, -math.inf)):
        if name in keywords:
            ends.append(keywords[name])
        if (bound := keywords.get(f"exclusive{name.title()}")) is not None:
            ends.append(math.nextafter(bound, inward))
    low, high = max(lows), min(highs)
    check.limit_floats(low, high)
    check.limit_integers(max(math.ceil(low), -_LARGEST_INTEGER), min(math.floor(high), _LARGEST_INTEGER))


def _limit_text(check: CompiledCheck, keywords: dict[str, Any]) -> None:
    longest = _count(keywords.get("maxLength"), sys.maxsize)
    tables = [table_for(keywords["pattern"])] if "pattern" in keywords else []
    if "enum" in keywords:
        tables.append(table_of_choices(keywords["enum"]))
    if "format" in keywords:
        pattern = FORMAT_PATTERNS.get(keywords["format"])
        tables.append(table_for(pattern) if pattern else None)
        longest = min(longest, MAX_FORMATTED_LENGTH)
    # Without a table no text may pass here, so a maximum length of -1 sends all text to the uncompiled check.
    longest = -1 if None in tables else longest
    check.limit_text(_count(keywords.get("minLength"), 0), longest, list(filter(None, tables)))


def _count(stated: int | None, default: int) -> int:
    return default if stated is None else min(stated, sys.maxsize)


_ANYTHING = check_for(Shape(FieldType.ANY, nullable=True), {}, None, json_values=True)
