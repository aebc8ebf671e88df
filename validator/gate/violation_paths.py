"""Says where a violation is without quoting the payload. A map's keys and undeclared names count as payload."""

import re
from dataclasses import dataclass, replace

from validator.contract.shape import FieldType, Shape, dotted
from validator.verdict import Violation, pointer, pointer_steps

# Reports and metrics name the record's key like a field: `(key)` for all of it, and `(key).id` for one of its fields.
KEY_FIELD = "(key)"

_IN_THE_KEY = re.compile(r"in the key(?:'s field '(?P<field>.*?)')?: ", re.DOTALL)


@dataclass(frozen=True, slots=True)
class CutViolation(Violation):
    """A violation whose path was cut before a map key or an undeclared name."""

    # The nearest declared field. It may lie below the cut: `accounts[].iban` for the path `/accounts`.
    field: str = ""


def with_cut_path(violation: Violation, shape: Shape) -> Violation:
    """Keeps the start of the path that consists of declared names and array indexes."""
    steps, holder = pointer_steps(violation.path), shape
    for depth, step in enumerate(steps):
        if step in holder.fields:
            holder = holder.fields[step]
        elif holder.type is FieldType.ARRAY and holder.element is not None and step.isdecimal():
            holder = holder.element
        else:
            path, field = pointer(steps[:depth]), field_of(violation, shape)
            return CutViolation(violation.code, path, violation.message, violation.severity, violation.rule, field)
    return violation


def in_the_key(violation: Violation, key_shape: Shape) -> Violation:
    """Marks a violation of the key's contract. A path leads into the value, so the message gives the place instead."""
    field = dotted(key_shape.nearest_declared(violation.path))
    where = f"in the key's field '{field}'" if field else "in the key"
    return replace(violation, path="", message=f"{where}: {violation.message}")


def field_of(violation: Violation, shape: Shape) -> str:
    """Returns the dotted path of the nearest declared field, by which reports and metrics group violations."""
    if isinstance(violation, CutViolation):
        return violation.field
    if violation.path:
        return dotted(shape.nearest_declared(violation.path))
    if (match := _IN_THE_KEY.match(violation.message)) is None:
        return ""
    return f"{KEY_FIELD}.{match['field']}" if match["field"] else KEY_FIELD
