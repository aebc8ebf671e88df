"""A quick test, run in Rust, that lets most values skip the checks written in Python.

A screen may fail a good value, which only costs time. It must never pass one that has a violation,
so whatever JSON Schema cannot say with exactly our meaning becomes the schema `false`.
"""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Any

import jsonschema_rs

from validator.contract.shape import AdditionalFields, FieldType, Shape
from validator.contract.time_formats import time_format
from validator.contract.timestamps import FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND, NANOS_PER_UNIT, Encoding, Instant
from validator.validation.patterns import LINEAR_ENGINE, needs_backtracking
from validator.validation.string_formats import OWN_FORMATS, with_strict_format

FastCheck = Callable[[Any], bool]
_Schema = dict[str, Any]

_TYPES: dict[FieldType, _Schema] = {
    FieldType.STRING: {"type": "string"},
    FieldType.INTEGER: {"type": "integer"},
    FieldType.NUMBER: {"type": "number"},
    FieldType.DECIMAL: {"type": "number"},
    FieldType.BOOLEAN: {"type": "boolean"},
    FieldType.TIMESTAMP: {"type": "string", "format": "date-time"},
    FieldType.DATE: {"type": "string", "format": "date"},
    FieldType.UUID: {"type": "string", "format": "uuid"},
    FieldType.ARRAY: {"type": "array"},
    FieldType.OBJECT: {"type": "object"},
    FieldType.MAP: {"type": "object"},
}
# The engine tests this faster than `not`.
_ALL_BUT_NULL = ["string", "number", "boolean", "array", "object"]
_BOUNDS = {
    "minimum": "minimum",
    "maximum": "maximum",
    "exclusive_minimum": "exclusiveMinimum",
    "exclusive_maximum": "exclusiveMaximum",
}
_OF_TEXT = {"min_length": "minLength", "max_length": "maxLength", "pattern": "pattern", "format": "format"}
# The constraints that have a keyword of the same meaning, for each type.
_KEYWORDS: dict[FieldType, dict[str, str]] = {
    FieldType.STRING: _OF_TEXT,
    FieldType.ANY: _OF_TEXT,
    FieldType.INTEGER: _BOUNDS,
    FieldType.NUMBER: _BOUNDS,
    FieldType.DECIMAL: _BOUNDS,
    FieldType.ARRAY: {"min_items": "minItems", "max_items": "maxItems"},
    FieldType.MAP: {"min_items": "minProperties", "max_items": "maxProperties"},
}
# What binary formats give for these types. The engine raises if it so much as looks at one.
NATIVE: dict[FieldType, type] = {FieldType.TIMESTAMP: Instant, FieldType.DATE: date, FieldType.BYTES: bytes}


class _Inexpressible(Exception):
    pass


def fast_check_for(shape: Shape, *, json_values: bool) -> FastCheck:
    """Without `json_values`, events may hold bytes, dates and timestamps, which are screened in Python."""
    is_valid = _by_engine(_schema_for(shape, json_values))
    screen = is_valid if json_values else _guarded(is_valid, _native_screen(shape))
    if not (integers := _plain_integers(shape)):
        return screen
    # The double 1.0 may have been written 1.0000000000000000001, and only draft 4 does not take it for an integer.
    if shape.type is FieldType.INTEGER:
        return lambda value: type(value) is not float and screen(value)
    return _guarded(screen, jsonschema_rs.Draft4Validator(integers).is_valid)


def _plain_integers(shape: Shape) -> _Schema:
    """Says only where the integers are. It is empty if there are none."""
    if shape.type is FieldType.INTEGER:
        return {"type": ["integer", "null"]}
    fields = {name: schema for name, field in shape.fields.items() if (schema := _plain_integers(field))}
    each = shape.element and _plain_integers(shape.element)
    return ({"properties": fields} if fields else {}) | ({"items": each, "additionalProperties": each} if each else {})


def _by_engine(schema: _Schema | bool) -> FastCheck:
    return jsonschema_rs.Draft202012Validator(
        schema, validate_formats=True, formats=OWN_FORMATS, pattern_options=LINEAR_ENGINE
    ).is_valid


def _guarded(is_valid: FastCheck, rest: FastCheck | None) -> FastCheck:
    def screen(value: object) -> bool:
        try:
            return is_valid(value) and (rest is None or rest(value))
        except ValueError:
            return False

    return screen


def may_be_native(shape: Shape) -> bool:
    """Whether all that is asked of the value is its type, which may be one that the engine does not know."""
    has_demands = shape.deprecated or shape.allowed_values is not None or shape.constraints.stated() or shape.fields
    return not has_demands and (shape.type in NATIVE or (shape.type is FieldType.ANY and not shape.nullable))


def _native_screen(shape: Shape) -> FastCheck | None:
    """Screens the values that the engine is told to pass over. None if there are none."""
    if may_be_native(shape):
        if shape.type is FieldType.ANY:
            return lambda value: value is not None
        native, passes_as_json = NATIVE[shape.type], _guarded(_by_engine(_schema_for(shape, True)), None)
        return lambda value: type(value) is native or passes_as_json(value)
    fields = [(name, passes) for name, field in shape.fields.items() if (passes := _native_screen(field))]
    each = shape.element and _native_screen(shape.element)

    def screen(value: Any) -> bool:
        if type(value) is not dict:
            return not each or type(value) is not list or all(map(each, value))
        for name, passes in fields:
            if name in value and not passes(value[name]):
                return False
        return not each or all(map(each, value.values()))

    return screen if fields or each else None


def _schema_for(shape: Shape, json_values: bool) -> _Schema | bool:
    if not json_values and may_be_native(shape):
        return True
    if (schema := own_keywords(shape)) is None:
        return {"type": "null"} if shape.nullable else False
    if shape.fields:
        schema["properties"] = {name: _schema_for(field, json_values) for name, field in shape.fields.items()}
        schema["required"] = [name for name, field in shape.fields.items() if field.required]
    if shape.element is not None:
        keyword = "items" if shape.type is FieldType.ARRAY else "additionalProperties"
        schema[keyword] = _schema_for(shape.element, json_values)
    elif shape.type is FieldType.OBJECT and shape.additional_fields is not AdditionalFields.ALLOW:
        schema["additionalProperties"] = False
    if shape.nullable and "type" in schema:
        schema["type"] = [schema["type"], "null"]
    if shape.nullable and "enum" in schema:
        schema["enum"].append(None)
    return with_strict_format(schema)


def own_keywords(shape: Shape) -> _Schema | None:
    """For a value that is not null, and not for what it holds. None if JSON Schema cannot say it."""
    try:
        return _type_keywords(shape) | _demand_keywords(shape)
    except _Inexpressible:
        return None


def _type_keywords(shape: Shape) -> _Schema:
    if shape.deprecated or shape.type is FieldType.BYTES or shape.encoding is Encoding.STRING:
        raise _Inexpressible
    if shape.type is FieldType.ANY:
        return {} if shape.nullable else {"type": _ALL_BUT_NULL}
    if shape.type is FieldType.TIMESTAMP and shape.encoding in NANOS_PER_UNIT:
        units = NANOS_PER_SECOND // NANOS_PER_UNIT[shape.encoding]
        return {"type": "integer", "minimum": max(FIRST_SECOND * units, 0), "maximum": min(LAST_SECOND * units, 2**62)}
    return dict(_TYPES[shape.type])


def _demand_keywords(shape: Shape) -> _Schema:
    keywords = _KEYWORDS.get(shape.type, {})
    schema: _Schema = {}
    for name, limit in shape.constraints.stated().items():
        if name not in keywords or (name == "pattern" and needs_backtracking(str(limit))):
            raise _Inexpressible
        if name == "format" and time_format(str(limit)):
            raise _Inexpressible
        schema[keywords[name]] = _literal(limit)
    if shape.allowed_values is not None:
        is_text = shape.type is FieldType.ANY and all(type(value) is str for value in shape.allowed_values)
        if not is_text and shape.type not in (FieldType.STRING, FieldType.INTEGER):
            raise _Inexpressible
        schema["enum"] = [_literal(value) for value in shape.allowed_values]
    return schema


def _literal(value: object) -> object:
    """A number must be one that a double holds without loss, since the engine may compare doubles."""
    if not isinstance(value, Decimal):
        return value
    if abs(value) >= 2**53 or Decimal(repr(float(value))) != value:
        raise _Inexpressible
    return int(value) if value == int(value) else float(value)
