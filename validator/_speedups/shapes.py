"""Makes the sieve for one shape, from the same keywords that the engine's screen is made of."""

import math
import sys
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from validator._speedups import checks as sieves
from validator._speedups.checks import Sieve
from validator._speedups.tables import MAX_FORMATTED_LENGTH, USUAL_SPELLINGS, table_for, table_of_choices
from validator.contract.shape import AdditionalFields, FieldType, Shape
from validator.validation.fields.fast_check import NATIVE, fast_check_for, may_be_native, own_keywords

_KINDS = {
    "string": sieves.TEXT,
    "integer": sieves.INTEGER,
    "number": sieves.INTEGER | sieves.FLOAT,
    "boolean": sieves.BOOLEAN,
    "array": sieves.ARRAY,
    "object": sieves.OBJECT,
}
_LARGEST_INTEGER = 2**63 - 1


def sieve_for(shape: Shape, fields: Mapping[str, Sieve], element: Sieve | None, *, json_values: bool) -> Sieve:
    """`fields` and `element` are the sieves of what the shape holds."""
    # Most are never asked for, and compiling one takes longer than all the rest.
    screen = cache(partial(fast_check_for, shape, json_values=json_values))
    keywords = own_keywords(shape)
    kinds = _kinds(keywords) | (sieves.NULL_KIND if shape.nullable else 0)
    native = None
    if shape.type is FieldType.ANY and keywords is not None and keywords.keys() <= {"type"}:
        kinds |= sieves.OTHER
    elif may_be_native(shape):
        native = NATIVE.get(shape.type)
    sieve = Sieve(kinds, native, lambda value: screen()(value))
    keywords = keywords or {}
    _limit_numbers(sieve, keywords)
    _limit_text(sieve, keywords)
    least, most = (keywords.get(f"{end}Items", keywords.get(f"{end}Properties")) for end in ("min", "max"))
    sieve.limit_size(_count(least, 0), _count(most, sys.maxsize))
    is_closed = shape.type is FieldType.OBJECT and shape.additional_fields is not AdditionalFields.ALLOW
    required = {name for name, field in shape.fields.items() if field.required}
    sieve.hold(fields, required, element, is_closed=is_closed and element is None)
    return sieve


def _kinds(keywords: dict[str, Any] | None) -> int:
    if keywords is None:
        return 0
    stated = keywords.get("type", list(_KINDS))
    kinds = 0
    for name in [stated] if isinstance(stated, str) else stated:
        kinds |= _KINDS[name]
    # Any other choice is left to the engine.
    return kinds & sieves.TEXT if "enum" in keywords else kinds


def _limit_numbers(sieve: Sieve, keywords: dict[str, Any]) -> None:
    lows, highs = [-sys.float_info.max], [sys.float_info.max]
    for name, ends, inward in (("minimum", lows, math.inf), ("maximum", highs, -math.inf)):
        if name in keywords:
            ends.append(keywords[name])
        if (bound := keywords.get(f"exclusive{name.title()}")) is not None:
            ends.append(math.nextafter(bound, inward))
    low, high = max(lows), min(highs)
    sieve.limit_floats(low, high)
    sieve.limit_integers(max(math.ceil(low), -_LARGEST_INTEGER), min(math.floor(high), _LARGEST_INTEGER))


def _limit_text(sieve: Sieve, keywords: dict[str, Any]) -> None:
    longest = _count(keywords.get("maxLength"), sys.maxsize)
    tables = [table_for(keywords["pattern"])] if "pattern" in keywords else []
    if "enum" in keywords:
        tables.append(table_of_choices(keywords["enum"]))
    if "format" in keywords:
        spelling = USUAL_SPELLINGS.get(keywords["format"])
        tables.append(table_for(spelling) if spelling else None)
        longest = min(longest, MAX_FORMATTED_LENGTH)
    # No text is short enough, so all goes to the engine.
    longest = -1 if None in tables else longest
    sieve.limit_text(_count(keywords.get("minLength"), 0), longest, list(filter(None, tables)))


def _count(stated: int | None, default: int) -> int:
    return default if stated is None else min(stated, sys.maxsize)


ANYTHING = sieve_for(Shape(FieldType.ANY, nullable=True), {}, None, json_values=True)
