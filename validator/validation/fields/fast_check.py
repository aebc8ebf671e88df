"""Builds a fast check for a shape, which lets most values skip the checks written in Python.

The shape is translated to JSON Schema and run by jsonschema-rs, the engine. A fast check may fail a valid value, which
only costs time. It must never pass one that has a violation, so whatever JSON Schema cannot express with exactly our
meaning becomes the schema `false`.
"""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Any

import jsonschema_rs

from validator.contract.json_schema import CONSTRAINT_KEYWORDS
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
# The engine can check the constraints of these field types, with the keywords of a JSON type.
_CONSTRAINED_AS = {
    **dict.fromkeys((FieldType.STRING, FieldType.ANY), "string"),
    **dict.fromkeys((FieldType.INTEGER, FieldType.NUMBER, FieldType.DECIMAL), "number"),
    FieldType.ARRAY: "array",
    FieldType.MAP: "object",
}
_LEFT_TO_PYTHON = ("multiple_of", "unique_items")
# Binary formats decode these types to Python objects. The engine raises if it reads one.
NATIVE: dict[FieldType, type] = {FieldType.TIMESTAMP: Instant, FieldType.DATE: date, FieldType.BYTES: bytes}


class _Inexpressible(Exception):
    pass


def fast_check_for(shape: Shape, *, json_values: bool) -> FastCheck:
    """Builds the check. Without `json_values`, events may hold bytes, dates and timestamps, which Python checks."""
    is_valid = _by_engine(_schema_for(shape, json_values))
    check = is_valid if json_values else _guarded(is_valid, _native_check(shape))
    if not (integers := _plain_integers(shape)):
        return check
    # The double 1.0 may have been written 1.0000000000000000001. Only draft 4 says that it is no integer.
    if shape.type is FieldType.INTEGER:
        return lambda value: type(value) is not float and check(value)
    return _guarded(check, jsonschema_rs.Draft4Validator(integers).is_valid)


def _plain_integers(shape: Shape) -> _Schema:
    """Builds a schema that checks only the integer fields. It is empty if there are none."""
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
    """Joins two checks. A value fails if the engine raises because it does not know the value's type."""

    def check(value: object) -> bool:
        try:
            return is_valid(value) and (rest is None or rest(value))
        except ValueError:
            return False

    return check


def may_be_native(shape: Shape) -> bool:
    """Whether the value may be bytes, a date or a timestamp, and nothing but its type has to be checked."""
    has_constraints = shape.deprecated or shape.allowed_values is not None or shape.constraints.stated() or shape.fields
    return not has_constraints and (shape.type in NATIVE or (shape.type is FieldType.ANY and not shape.nullable))


def _native_check(shape: Shape) -> FastCheck | None:
    """Builds a check of the values that the engine is told to ignore, or returns None if there are none."""
    if may_be_native(shape):
        if shape.type is FieldType.ANY:
            return lambda value: value is not None
        native, passes_as_json = NATIVE[shape.type], _guarded(_by_engine(_schema_for(shape, True)), None)
        return lambda value: type(value) is native or passes_as_json(value)
    fields = [(name, passes) for name, field in shape.fields.items() if (passes := _native_check(field))]
    each = shape.element and _native_check(shape.element)

    def check(value: Any) -> bool:
        if type(value) is not dict:
            return not each or type(value) is not list or all(map(each, value))
        for name, passes in fields:
            if name in value and not passes(value[name]):
                return False
        return not each or all(map(each, value.values()))

    return check if fields or each else None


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
    """Returns the keywords for a non-null value, without its fields or items. Returns None if none are exact."""
    try:
        return _type_keywords(shape) | _constraint_keywords(shape)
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


def _constraint_keywords(shape: Shape) -> _Schema:
    names = CONSTRAINT_KEYWORDS[_CONSTRAINED_AS[shape.type]] if shape.type in _CONSTRAINED_AS else {}
    keywords = {name: keyword for keyword, name in names.items() if name not in _LEFT_TO_PYTHON}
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
    """Converts a limit for the engine. A number must fit a double exactly, since the engine may compare doubles."""
    if not isinstance(value, Decimal):
        return value
    if abs(value) >= 2**53 or Decimal(repr(float(value))) != value:
        raise _Inexpressible
    return int(value) if value == int(value) else float(value)
