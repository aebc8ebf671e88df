"""Takes a contract's checks off its encrypted fields, because a record holds only their ciphertext."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any

from validator.contract.json_schema import IN_PLACE, JsonSchema, subschemas
from validator.contract.model import Contract
from validator.contract.quality import QualityCheck
from validator.contract.schemas import AvroSchema, SourceSchema
from validator.contract.shape import EACH, Constraints, FieldPath, FieldType, Shape, dotted
from validator.formats.avro.linking import definitions
from validator.validation.cel import RuleSet
from validator.validation.schema_rules import graph_of
from validator.validation.schema_rules.graph import Graph, with_branches

# In a JSON Schema these keywords limit a string, or make it more than a string.
_TEXT_KEYWORDS = (
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "contentEncoding",
    "contentMediaType",
    "enum",
    "const",
    "not",
    "if",
)
_KEPT_TYPES = (FieldType.BYTES, FieldType.ARRAY, FieldType.MAP, FieldType.OBJECT, FieldType.ANY)


def without_checks_on_ciphertext(contract: Contract, graph: Graph) -> Contract:
    """Returns the contract without the constraints, rules and quality checks that would read an encrypted value."""
    names = dict.fromkeys(map(dotted, graph.encrypted_paths()))
    paths = {path for path, _ in contract.shape.walk() if any(it.is_encrypted for it in graph.members_at(path))}
    reading = [
        rule for rule, compiled in RuleSet(contract.rules, contract.shape).compiled if paths & compiled.inputs.whole
    ]
    measuring = [check for check in contract.quality if _measures(check, set(map(dotted, paths)))]
    sentences = (
        *(f"field '{name}' is encrypted, so no constraint or rule checks its value." for name in names),
        *(f"rule '{rule.name}' is not enforced: it reads an encrypted field." for rule in reading),
        *(f"check '{check.name}' is not enforced: it reads an encrypted field." for check in measuring),
    )
    is_avro = isinstance(contract.schema, AvroSchema)

    def opened(shape: Shape, path: FieldPath = ()) -> Shape:
        shape = replace(
            shape,
            fields={name: opened(field, (*path, name)) for name, field in shape.fields.items()},
            element=shape.element and opened(shape.element, (*path, EACH)),
        )
        if path not in paths or shape.element is not None:
            return shape
        kind = FieldType.BYTES if is_avro and shape.type is FieldType.DECIMAL else shape.type
        kind = kind if kind in _KEPT_TYPES else FieldType.STRING
        return replace(shape, type=kind, allowed_values=None, constraints=Constraints(), encoding=None)

    return replace(
        contract,
        schema=_opened_schema(contract),
        shape=opened(contract.shape),
        declared=contract.declared and opened(contract.declared),
        schema_shape=contract.schema_shape and opened(contract.schema_shape),
        rules=tuple(rule for rule in contract.rules if rule not in reading),
        quality=tuple(check for check in contract.quality if check not in measuring),
        unenforced=(*contract.unenforced, *sentences),
    )


def _measures(check: QualityCheck, encrypted: set[str]) -> bool:
    """Whether a quality check needs the value of an encrypted field.

    Completeness needs only its presence. Uniqueness stays too, since equal ciphertexts have equal values.
    """
    return check.type != "completeness" and getattr(check, "column", None) in encrypted


def _opened_schema(contract: Contract) -> SourceSchema | None:
    """Returns a copy of the schema in which an encrypted field is any text or bytes. Protobuf's says no more anyway."""
    schema = deepcopy(contract.schema)
    if not isinstance(schema, AvroSchema | JsonSchema):
        return contract.schema
    graph = graph_of(schema, contract.subject_rules)
    parts = [part for _, part in graph.parts()]
    if isinstance(schema, JsonSchema):
        opened: dict[tuple[int, str], tuple[dict[str, Any], str]] = {}
        for part in parts:
            names = {name for each in with_branches([part]) for name, it in each.fields.items() if it.is_encrypted}
            for properties in _properties(schema, part.source) if names else ():
                opened |= {(id(properties), name): (properties, name) for name in names & properties.keys()}
        for properties, name in opened.values():
            properties[name] = _any_text(schema, properties[name], ())
        return replace(schema)
    full_names = {it.full_name for part in parts for it in part.fields.values() if it.is_encrypted}
    for name, written in definitions(schema.definition):
        for field in written.get("fields", ()):
            if f"{name}.{field['name']}" in full_names:
                field["type"] = _without_logical_type(field["type"])
    return schema


def _properties(document: JsonSchema, schema: Any) -> Iterator[dict[str, Any]]:
    """Yields each `properties` that an object may have to satisfy, since more than one can limit the same field."""
    if isinstance(schema, dict):
        yield schema.get("properties", {})
        inner = [child for keyword, child in subschemas(schema) if keyword in IN_PLACE - {"not", "if"}]
        for child in [*inner, document.resolve(schema["$ref"])] if "$ref" in schema else inner:
            yield from _properties(document, child)


def _any_text(document: JsonSchema, schema: Any, around: tuple[str, ...]) -> Any:
    """Copies a subschema without its limits on text. What it refers to is copied too, since other fields share that."""
    if not isinstance(schema, dict):
        return schema
    result = {keyword: held for keyword, held in schema.items() if keyword not in _TEXT_KEYWORDS}
    # Without their limits, several branches of a `oneOf` may fit.
    groups = [{"anyOf": result.pop(keyword)} for keyword in ("oneOf", "anyOf") if keyword in result]
    parts = [{"anyOf": [_any_text(document, each, around) for each in group["anyOf"]]} for group in groups]
    parts += (_any_text(document, each, around) for each in result.pop("allOf", ()))
    if (reference := result.get("$ref")) and reference not in around:
        parts.append(_any_text(document, document.resolve(result.pop("$ref")), (*around, reference)))
    if "items" in result:
        result["items"] = _any_text(document, result["items"], around)
    return result | {"allOf": parts} if parts else result


def _without_logical_type(written: Any) -> Any:
    if isinstance(written, list):
        return list(map(_without_logical_type, written))
    if not isinstance(written, dict):
        return written
    if written["type"] in ("string", "bytes"):
        return written["type"]
    return written | {key: _without_logical_type(written[key]) for key in ("items", "values") if key in written}
