"""Generates the JSON Schema of the contract format, for editors, from the tables that the loader reads by."""

from typing import Any

from validator.export.output import json_text
from validator.loaders.native import values
from validator.loaders.native.constraints import CONSTRAINTS
from validator.loaders.native.contract import CONTRACT
from validator.loaders.native.fields import ELEMENT, FIELD
from validator.loaders.native.parties import ACKNOWLEDGEMENT, CONSUMER, UPSTREAM
from validator.loaders.native.quality import CHECK, CHECK_TYPES
from validator.loaders.native.rules import RULE
from validator.loaders.native.section import STRING, Key, SectionSpec

Schema = dict[str, Any]

# These mappings are written once, under `definitions`, and referred to by name.
_DEFINITIONS = {
    FIELD: "field",
    ELEMENT: "element",
    CONSTRAINTS: "constraints",
    RULE: "rule",
    CHECK: "check",
    CONSUMER: "consumer",
    UPSTREAM: "upstream",
    ACKNOWLEDGEMENT: "acknowledgement",
}
# What each reader accepts. A reader that is not listed here accepts a string.
_ACCEPTED: dict[object, Schema] = {
    values.flag: {"type": "boolean"},
    values.count: {"type": "integer", "minimum": 0},
    values.positive_count: {"type": "integer", "minimum": 1},
    values.positive: {"type": "number", "exclusiveMinimum": 0},
    values.version: {"type": ["string", "number"], "pattern": r"^[0-9]+(\.[0-9]+){0,2}$"},
    values.duration: {"description": "Like 90s, 15m, 24h or 7d.", "type": "string", "pattern": "^[0-9]+ ?[smhd]$"},
    values.fraction: {
        "description": "Like 0.95 or 95%.",
        "type": ["number", "string"],
        "minimum": 0,
        "maximum": 1,
        "pattern": "^[0-9.]+%$",
    },
}


def contract_schema_text() -> str:
    """Returns the schema in draft 7, which every editor supports."""
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Kafka Contract Validator contract"}
    named = {"anyOf": [{"required": ["name"]}, {"required": ["dataset"]}]}
    definitions = {name: _check() if spec is CHECK else _mapping(spec) for spec, name in _DEFINITIONS.items()}
    return json_text(heading | _mapping(CONTRACT) | named | {"definitions": definitions})


def _schema(part: Any) -> Any:
    """Converts a key, a spec or a reader to JSON Schema, also where one is nested in plain JSON."""
    match part:
        case Key():
            return _key(part)
        case SectionSpec():
            return {"$ref": f"#/definitions/{_DEFINITIONS[part]}"} if part in _DEFINITIONS else _mapping(part)
        case values.Choice():
            return {"enum": [str(option) for option in part.options]}
        case dict():
            return {keyword: _schema(value) for keyword, value in part.items()}
        case list():
            return [_schema(item) for item in part]
    return _ACCEPTED.get(part, STRING) if callable(part) else part


def _key(key: Key) -> Schema:
    schema: Schema = _schema(key.value)
    if key.many:
        schema = {"anyOf": [{"type": "array", "items": schema}, schema]}
    description = f"{key.description} {schema.get('description', '')}".strip()
    keywords = {keyword: value for keyword, value in schema.items() if keyword != "description"}
    return {"description": description, **keywords} if description else keywords


def _mapping(spec: SectionSpec) -> Schema:
    required = [name for name, key in spec.declared.items() if key.required]
    return {
        "description": spec.description,
        "type": "object",
        "properties": {name: _key(key) for name, key in spec.declared.items()},
        "patternProperties": {"^x-": {"description": "A key of your own."}},
        "additionalProperties": False,
    } | ({"required": required} if required else {})


def _check() -> Schema:
    """Returns the schema of a quality check, whose `type` selects its other keys."""
    return {
        "description": CHECK.description,
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"description": "The kind of check.", "enum": list(CHECK_TYPES)}},
        "allOf": [
            {"if": {"properties": {"type": {"const": name}}, "required": ["type"]}, "then": _mapping(spec)}
            for name, spec in CHECK_TYPES.items()
        ],
    }
