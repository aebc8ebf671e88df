"""Builds the compiled check for a shape or a JSON Schema. A shape is first stated in JSON Schema's keywords."""

import math
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from validator._speedups import checks, readers
from validator._speedups.avro_readers import AvroRecord
from validator._speedups.checks import CompiledCheck
from validator._speedups.json_scanner import JsonValidator
from validator._speedups.protobuf_readers import ProtobufMessage
from validator._speedups.tables import FORMAT_PATTERNS, MAX_FORMATTED_LENGTH, table_for, table_of_choices
from validator.contract.json_schema import ANNOTATIONS, JsonSchema, Subschema
from validator.contract.shape import AdditionalFields, FieldType, Shape
from validator.formats.codec import CompiledReader
from validator.validation.fields.fast_check import NATIVE, fast_check_for, may_be_native, own_keywords
from validator.validation.streaming import DecodeAndCheck, ScanPlan

_KINDS = {
    "string": checks.TEXT,
    "integer": checks.INTEGER,
    "number": checks.INTEGER | checks.FLOAT,
    "boolean": checks.BOOLEAN,
    "array": checks.ARRAY,
    "object": checks.OBJECT,
}
_LARGEST_INTEGER = 2**63 - 1
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
# The scanner checks a subschema by itself if that has no other keywords than these.
_SCANNED_KEYWORDS = {
    *("type", "enum", *_BOUNDS, "minLength", "maxLength", "pattern", "format", "items", "minItems", "maxItems"),
    *("properties", "required", "additionalProperties", "minProperties", "maxProperties"),
}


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
    _limit(check, keywords or {})
    is_closed = shape.type is FieldType.OBJECT and shape.additional_fields is not AdditionalFields.ALLOW
    required = {name for name, field in shape.fields.items() if field.required}
    check.set_children(fields, required, element, is_closed=is_closed and element is None)
    return check


def check_for_schema(schema: JsonSchema, test_for: Callable[[Subschema], Callable[[Any], bool]]) -> Any:
    """Builds the scanner's check for a JSON Schema. Returns None if the scanner could check no part of it.

    `test_for` gives the engine's test for a subschema, which decides whatever the scanner cannot.
    """
    built: dict[int, CompiledCheck] = {}
    unfinished: list[tuple[CompiledCheck, dict[str, Any]]] = []

    def check_of(part: Subschema) -> CompiledCheck:
        part = _referred_to(part, schema)
        if part is True:
            return ANY_VALUE
        if id(part) not in built:
            keywords, test = _scanned_keywords(part), cache(partial(test_for, part))
            check = built[id(part)] = CompiledCheck(_kinds(keywords), None, lambda value: test()(value))
            if keywords is None:
                check.delegate()
            else:
                unfinished.append((check, keywords))
        return built[id(part)]

    if _scanned_keywords(_referred_to(schema.linked, schema)) is None:
        return None
    root = check_of(schema.linked)
    # A schema may contain itself, so a check gets its children after it is made.
    while unfinished:
        check, keywords = unfinished.pop()
        _limit(check, keywords)
        rest, required = keywords.get("additionalProperties", keywords.get("items", True)), keywords.get("required", ())
        fields = keywords.get("properties", {})
        fields = fields | {name: rest for name in required if name not in fields}
        element = None if isinstance(rest, bool) and "items" not in keywords else check_of(rest)
        children = {name: check_of(part) for name, part in fields.items()}
        check.set_children(children, set(required), element, is_closed=rest is False)
    return root


def json_scanner(plan: ScanPlan) -> DecodeAndCheck:
    """Returns a function that validates JSON while it scans it."""
    validate: DecodeAndCheck = JsonValidator(plan, ANY_VALUE).validate
    return validate


def binary_scanner(plan: ScanPlan, compiled: CompiledReader | None) -> DecodeAndCheck:
    """Returns a function that validates Avro or Protobuf while it reads it, if the event is a record or a message."""
    if compiled is None or not isinstance(compiled.reader, AvroRecord | ProtobufMessage):
        return plan.fall_back
    validate: DecodeAndCheck = readers.BinaryValidator(plan, ANY_VALUE, compiled.reader, compiled.max_bytes).validate
    return validate


def _referred_to(part: Subschema, schema: JsonSchema) -> Subschema:
    """Follows a `$ref` that has no other keyword beside it."""
    while isinstance(part, dict) and part.keys() - ANNOTATIONS - {"$defs"} == {"$ref"}:
        part = schema.resolve(part["$ref"])
    return part


def _scanned_keywords(part: Subschema) -> dict[str, Any] | None:
    """Returns a subschema's keywords, or None if the scanner cannot check them with exactly their meaning."""
    if isinstance(part, bool):
        return None
    keywords = {name: value for name, value in part.items() if name not in ANNOTATIONS and name != "$defs"}
    bounds = [keywords[name] for name in _BOUNDS if name in keywords]
    # A check has one element and one range of sizes, which serve either objects or arrays.
    of_objects = keywords.keys() & {"properties", "required", "additionalProperties", "minProperties", "maxProperties"}
    of_arrays = keywords.keys() & {"items", "minItems", "maxItems"}
    is_exact = all(type(bound) in (int, float) and abs(bound) < 2**53 for bound in bounds)
    if not is_exact or not keywords.keys() <= _SCANNED_KEYWORDS or (of_objects and of_arrays):
        return None
    return keywords


def _kinds(keywords: dict[str, Any] | None) -> int:
    if keywords is None:
        return 0
    stated = keywords.get("type", list(_KINDS))
    kinds = 0
    for name in [stated] if isinstance(stated, str) else stated:
        kinds |= checks.NULL_KIND if name == "null" else _KINDS[name]
    # Allowed values that are not strings are left to the uncompiled check.
    return kinds & checks.TEXT if "enum" in keywords else kinds


def _limit(check: CompiledCheck, keywords: dict[str, Any]) -> None:
    _limit_numbers(check, keywords)
    _limit_text(check, keywords)
    least, most = (keywords.get(f"{end}Items", keywords.get(f"{end}Properties")) for end in ("min", "max"))
    check.limit_size(_count(least, 0), _count(most, sys.maxsize))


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
    return default if stated is None else int(min(stated, sys.maxsize))


ANY_VALUE = check_for(Shape(FieldType.ANY, nullable=True), {}, None, json_values=True)
