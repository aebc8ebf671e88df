"""Merges what a contract declares with the shape of its source schema."""

from dataclasses import replace
from typing import Any

from validator.contract.shape import ANYTHING, EACH, AdditionalFields, Constraints, FieldPath, FieldType, Shape

_LOWER_LIMITS = {"minimum", "exclusive_minimum", "min_length", "min_items"}
_UPPER_LIMITS = {"maximum", "exclusive_maximum", "max_length", "max_items", "precision", "scale"}


def overlay(base: Shape | None, declared: Shape) -> Shape:
    """Returns the shape of a value that must satisfy both shapes."""
    if base is None:
        return declared
    if declared.type is FieldType.ANY and declared.opaque:
        return base
    typed = base if declared.type is FieldType.ANY else declared
    theirs, ours = base.constraints.stated(), declared.constraints.stated()
    return replace(
        declared,
        type=typed.type,
        encoding=typed.encoding,
        required=base.required or declared.required,
        nullable=base.nullable and declared.nullable,
        allowed_values=declared.allowed_values or base.allowed_values,
        constraints=tighter(base.constraints, declared.constraints),
        fields={**base.fields, **{name: overlay(base.fields.get(name), own) for name, own in declared.fields.items()}},
        additional_fields=max(base.additional_fields, declared.additional_fields, key=list(AdditionalFields).index),
        element=base.element if declared.element is None else overlay(base.element, declared.element),
        # A shape holds only one pattern, format or step. If the two differ, the schema's still applies.
        opaque=base.opaque
        or any(theirs[key] != ours[key] for key in theirs.keys() & ours.keys() - _LOWER_LIMITS - _UPPER_LIMITS),
        description=declared.description or base.description,
        unit=declared.unit or base.unit,
        pii=base.pii or (base.pii if declared.pii is None else declared.pii),
        deprecated=declared.deprecated or base.deprecated,
        extensions={**base.extensions, **declared.extensions},
        place=declared.place or base.place,
    )


def tighter(base: Constraints, declared: Constraints) -> Constraints:
    merged: dict[str, Any] = base.stated()
    for key, value in declared.stated().items():
        comparable = type(merged.get(key)) is type(value) and key in _LOWER_LIMITS | _UPPER_LIMITS
        candidates: list[Any] = [merged[key], value] if comparable else [value]
        merged[key] = max(candidates) if key in _LOWER_LIMITS else min(candidates)
    return Constraints(**merged)


def beyond(base: Shape | None, declared: Shape, inherited: AdditionalFields) -> Shape:
    """Returns what is left to check of `declared` once the source schema has accepted a value.

    The result repeats none of the schema's type checks, and counts the schema's fields as declared.
    """
    if base is None:
        return declared
    if declared.type is FieldType.ANY and not declared.opaque and inherited is not AdditionalFields.ALLOW:
        declared = _as_container(declared, base, inherited)
    if declared.type is FieldType.OBJECT:
        inherited = declared.additional_fields
        unlisted = dict.fromkeys(base.fields if inherited is not AdditionalFields.ALLOW else (), ANYTHING)
        fields = {**unlisted, **declared.fields}
        return replace(declared, fields={n: beyond(base.fields.get(n), own, inherited) for n, own in fields.items()})
    if declared.element is not None:
        return replace(declared, element=beyond(base.element, declared.element, inherited))
    has_constraints = declared.allowed_values is not None or declared.constraints.stated()
    # Constraints on other types apply to the parsed value, such as the time in a text, so they need the type.
    if declared.type is base.type and (not has_constraints or base.type in (FieldType.STRING, FieldType.UUID)):
        return replace(declared, type=FieldType.ANY, encoding=None)
    return declared


def _as_container(declared: Shape, base: Shape, additional_fields: AdditionalFields) -> Shape:
    if base.type is FieldType.OBJECT and base.fields:
        return replace(declared, type=base.type, additional_fields=additional_fields)
    if base.element is not None:
        return replace(declared, type=base.type, element=ANYTHING)
    return declared


def with_required(shape: Shape, path: FieldPath) -> Shape:
    """Returns `shape` with the field at `path`, and each object on the way to it, required and not nullable."""
    if not path or path[0] == EACH:
        return shape
    child = shape.fields.get(path[0], ANYTHING)
    if len(path) > 1 and child.type is FieldType.ANY:
        child = replace(child, type=FieldType.OBJECT)
    child = replace(with_required(child, path[1:]), required=True, nullable=False)
    return replace(shape, fields={**shape.fields, path[0]: child})
