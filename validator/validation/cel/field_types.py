"""Gives each part of an event its CEL type."""

from dataclasses import replace

from validator.contract.shape import ANYTHING, EACH, FieldPath, FieldType, Shape, dotted
from validator.errors import suggest
from validator.validation.cel.syntax import DYN, CompileError, Kind, Type

_KINDS = {
    FieldType.STRING: Kind.STRING,
    FieldType.UUID: Kind.STRING,
    FieldType.INTEGER: Kind.INT,
    FieldType.NUMBER: Kind.DOUBLE,
    FieldType.DECIMAL: Kind.DECIMAL,
    FieldType.BOOLEAN: Kind.BOOL,
    FieldType.TIMESTAMP: Kind.TIMESTAMP,
    FieldType.DATE: Kind.TIMESTAMP,
    FieldType.BYTES: Kind.BYTES,
    FieldType.ARRAY: Kind.LIST,
    FieldType.OBJECT: Kind.MAP,
    FieldType.MAP: Kind.MAP,
    FieldType.ANY: Kind.DYN,
}


def type_of(shape: Shape, path: FieldPath = ()) -> Type:
    kind = _KINDS[shape.type]
    is_uniform = kind is Kind.LIST or (kind is Kind.MAP and shape.element is not None and not shape.fields)
    element = type_of(shape.element or ANYTHING, (*path, EACH)) if is_uniform else None
    return Type(kind, element, path, shape)


def field_type(container: Type, name: str) -> Type:
    if container.kind not in (Kind.MAP, Kind.DYN):
        subject = f"'{dotted(container.path)}'" if container.path else "the value"
        raise CompileError(f"{subject} is of type {container.kind} and has no field '{name}'", _hint(container, name))
    shape, path = container.shape, container.path
    if container.element is not None or shape is None or path is None:
        return container.element or DYN
    if name in shape.fields:
        return type_of(shape.fields[name], (*path, name))
    if shape.fields and shape.element is None and not shape.opaque and container.kind is Kind.MAP:
        raise CompileError(f"the contract declares no field '{dotted((*path, name))}'", suggest(name, shape.fields))
    return Type(Kind.DYN, None, (*path, name), ANYTHING)


def _hint(container: Type, name: str) -> str:
    if name in ("size", "length"):
        return f"Write size({as_written(container) or 'value'})."
    if container.kind is Kind.LIST:
        return "Pick an item with [0], or test each with .all(item, ...)."
    return f"Remove '.{name}'."


def as_written(field: Type) -> str:
    """Returns the field as a rule would name it, or empty text if only a loop or an index can reach it."""
    return f"event.{dotted(field.path)}" if field.path and EACH not in field.path else ""


def detached(known: Type) -> Type:
    """Returns the type of a copy of the value, which no longer has a path in the event."""
    return replace(known, element=known.element and detached(known.element), path=None, shape=None)
