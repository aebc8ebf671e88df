"""Exports a contract as a JSON Schema, draft 2020-12, that rejects what the gate quarantines."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from decimal import Decimal
from typing import Any

from validator.contract.json_schema import PLAIN_INTEGER, JsonSchema
from validator.contract.model import Contract, Format
from validator.contract.odcs import OPTION_CONSTRAINTS
from validator.contract.shape import EACH, AdditionalFields, Constraints, FieldPath, FieldType, Shape
from validator.contract.timestamps import FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND, NANOS_PER_UNIT, Encoding, Instant
from validator.export.output import Export, field_loss, json_text, non_schema_losses
from validator.formats.json.values import to_json_value
from validator.validation.fields.constraints import BOUNDS
from validator.validation.string_formats import KNOWN_FORMATS
from validator.verdict import Severity

DRAFT = "https://json-schema.org/draft/2020-12/schema"

Schema = dict[str, Any]

_BASE64 = "^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"
_DECIMAL_TEXT = r"^[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?$"
_TYPES: dict[FieldType, Schema] = {
    FieldType.DECIMAL: {"type": "number"},
    FieldType.TIMESTAMP: {"type": "string", "format": "date-time"},
    FieldType.DATE: {"type": "string", "format": "date"},
    FieldType.UUID: {"type": "string", "format": "uuid"},
    FieldType.BYTES: {"type": "string", "contentEncoding": "base64", "pattern": _BASE64},
    FieldType.MAP: {"type": "object"},
    FieldType.ANY: {},
}
_SIZED = {"Items": (FieldType.ARRAY, FieldType.ANY), "Properties": (FieldType.OBJECT, FieldType.MAP, FieldType.ANY)}


def as_json_schema(contract: Contract) -> Export:
    losses: list[str] = []
    if isinstance(contract.schema, JsonSchema):
        body = _source(contract.schema, losses)
        if contract.declared is not None:
            # The two stand side by side, since `unevaluatedProperties` would count the fields of a nested schema.
            definitions = {"$defs": body.pop("$defs")} if "$defs" in body else {}
            body = {"allOf": [body, _schema(contract.declared, (), losses)], **definitions}
    else:
        body = _schema(contract.shape, (), losses)
    if contract.format is not Format.JSON:
        losses.append(f"the {contract.format} format: the schema is for the event in its JSON form")
    about = {"description": contract.description} if contract.description else {}
    heading = {"$schema": DRAFT, "$comment": f"Version {contract.version} of the contract", "title": contract.name}
    losses += non_schema_losses(contract, keeps_source=isinstance(contract.schema, JsonSchema))
    return Export(json_text(heading | about | body | about), tuple(losses))


def _source(schema: JsonSchema, losses: list[str]) -> Schema:
    copy = JsonSchema(deepcopy(schema.linked))
    if [part for part in copy.walk() if part.pop(PLAIN_INTEGER, None)]:
        losses.append("draft 4's refusal of 3.0 as an integer")
    return copy.linked if isinstance(copy.linked, dict) else {} if copy.linked else {"not": {}}


def _schema(shape: Shape, path: FieldPath, losses: list[str]) -> Schema:
    shape = _only_errors(shape, path, losses)
    schema = _typed(shape)
    lost: list[str] = []
    for keywords in _constraints(shape, lost):
        if keywords.keys().isdisjoint(schema):
            schema |= keywords
        else:
            schema.setdefault("allOf", []).append(keywords)
    if shape.opaque:
        lost.append("the union, recursion or other detail that its source schema has here")
    losses += (field_loss(path, what) for what in lost)
    if shape.nullable:
        schema |= {"type": [schema["type"], "null"]} if "type" in schema else {}
        schema |= {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    elif "type" not in schema:
        schema["not"] = {"type": "null"}
    annotations = {"description": shape.description, "deprecated": shape.deprecated is not None}
    return {key: value for key, value in annotations.items() if value} | schema | _contents(shape, path, losses)


def _only_errors(shape: Shape, path: FieldPath, losses: list[str]) -> Shape:
    """Drops constraints that only warn, since the gate forwards those events and a schema can only reject."""
    if shape.severity is Severity.ERROR:
        return shape
    nullable = shape.nullable or shape.required or shape.type is FieldType.ANY
    if shape.required or shape.allowed_values or shape.constraints.stated():
        losses.append(field_loss(path, f"its constraints of severity {shape.severity}"))
    return replace(shape, nullable=nullable, allowed_values=None, constraints=Constraints())


def _typed(shape: Shape) -> Schema:
    if shape.encoding is Encoding.STRING:
        return {"type": "string", "pattern": _DECIMAL_TEXT}
    if shape.encoding in NANOS_PER_UNIT:
        return {"type": "number"}
    return dict(_TYPES.get(shape.type, {"type": str(shape.type)}))


def _contents(shape: Shape, path: FieldPath, losses: list[str]) -> Schema:
    contents: Schema = {}
    if shape.fields:
        contents["properties"] = {name: _schema(it, (*path, name), losses) for name, it in shape.fields.items()}
    if required := [name for name, it in shape.fields.items() if it.required and it.severity is Severity.ERROR]:
        contents["required"] = required
    if shape.element is not None:
        keyword = "items" if shape.type is FieldType.ARRAY else "additionalProperties"
        contents[keyword] = _schema(shape.element, (*path, EACH), losses)
    elif shape.type is FieldType.OBJECT and shape.additional_fields is AdditionalFields.REJECT:
        contents["additionalProperties"] = False
    elif shape.type is FieldType.OBJECT and shape.additional_fields is AdditionalFields.WARN:
        losses.append(field_loss(path, "its warning of undeclared fields"))
    return contents


def _constraints(shape: Shape, lost: list[str]) -> Iterator[Schema]:
    stated: dict[str, Any] = shape.constraints.stated()
    if shape.allowed_values is not None:
        yield {"enum": [to_json_value(value, shape) for value in shape.allowed_values]}
        if shape.encoding in (Encoding.STRING, Encoding.RFC3339):
            lost.append("other ways to write its allowed values")
    if shape.encoding in NANOS_PER_UNIT:
        yield from _epoch_bounds(shape, stated)
    elif shape.type is FieldType.BYTES:
        yield from _byte_lengths(stated.pop("min_length", 0), stated.pop("max_length", None))
    elif shape.encoding is not Encoding.STRING:
        yield _same_keywords(shape, stated)
        yield from _digits(stated)
    lost += (f"'{name}'" for name in stated)


def _same_keywords(shape: Shape, stated: dict[str, Any]) -> Schema:
    """Moves out of `stated` each constraint that has a JSON Schema keyword. ODCS uses the same keywords."""
    keywords = {
        keyword: stated[name]
        for keyword, name in OPTION_CONSTRAINTS.items()
        if isinstance(stated.get(name), int | str | Decimal) and shape.type in _SIZED.get(keyword[3:], (shape.type,))
    }
    for keyword in keywords:
        stated.pop(OPTION_CONSTRAINTS[keyword], None)
    if stated.get("format") in KNOWN_FORMATS:
        keywords["format"] = stated.pop("format")
    return keywords


def _epoch_bounds(shape: Shape, stated: dict[str, Any]) -> Iterator[Schema]:
    """Bounds an epoch time, by default to the years 1 to 9999, since a time outside them is in another unit."""
    bounds = {name: stated.pop(name) for name in BOUNDS if name in stated}
    if bounds.keys().isdisjoint(("minimum", "exclusive_minimum")):
        bounds["minimum"] = Instant(FIRST_SECOND * NANOS_PER_SECOND)
    if bounds.keys().isdisjoint(("maximum", "exclusive_maximum")):
        bounds["exclusive_maximum"] = Instant((LAST_SECOND + 1) * NANOS_PER_SECOND)
    yield _same_keywords(shape, {name: to_json_value(bound, shape) for name, bound in bounds.items()})


def _byte_lengths(least: int, most: int | None) -> Iterator[Schema]:
    if least:
        yield {"not": {"type": "string", **_base64_of_at_most(least - 1)}}
    if most is not None:
        yield _base64_of_at_most(most)


def _base64_of_at_most(count: int) -> Schema:
    groups, rest = divmod(count, 3)
    whole = {"maxLength": 4 * groups}
    return {"anyOf": [whole, {"maxLength": 4 * groups + 4, "pattern": "=" * (3 - rest) + "$"}]} if rest else whole


def _digits(stated: dict[str, Any]) -> Iterator[Schema]:
    if "scale" not in stated:
        return
    scale = stated.pop("scale")
    yield {"multipleOf": Decimal(f"1e-{scale}")}
    if "precision" in stated:
        limit = Decimal(f"1e{stated.pop('precision') - scale}")
        yield {"exclusiveMinimum": limit.copy_negate(), "exclusiveMaximum": limit}
