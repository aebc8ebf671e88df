"""Keeps a `number` field a double when its record was decoded with exact digits for the sake of another field."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from validator.contract.shape import FieldType, Shape

Rounder = Callable[[Any], Any]

_EXACT_TYPES = (FieldType.DECIMAL, FieldType.INTEGER)
_ROUNDED_TYPES = (FieldType.NUMBER, FieldType.TIMESTAMP, FieldType.ANY)
_CONTAINERS = (FieldType.ARRAY, FieldType.OBJECT, FieldType.MAP, FieldType.ANY)


def rounder_for(shape: Shape, *, is_compared: bool = False) -> Rounder | None:
    """Returns a function that rounds the fractions which a constraint looks at, or None if there are none.

    The function leaves its argument as it is. `is_compared` says that a constraint further out looks at this value.
    """
    if shape.type in _EXACT_TYPES:
        return None
    is_compared = is_compared or shape.allowed_values is not None or bool(shape.constraints.unique_items)
    fields = {name: rounder_for(field, is_compared=is_compared) for name, field in shape.fields.items()}
    if shape.element is not None:
        others = rounder_for(shape.element, is_compared=is_compared)
    else:
        others = _round_all if is_compared and shape.type in _CONTAINERS else None
    rounds_itself = shape.type in _ROUNDED_TYPES and (is_compared or bool(shape.constraints.stated()))
    if others is None and not any(fields.values()):
        return _round if rounds_itself else None
    wanted = [(name, rounder) for name, rounder in fields.items() if rounder]

    def rounded(value: Any) -> Any:
        if type(value) is list and others:
            return list(map(others, value))
        if type(value) is not dict:
            return _round(value) if rounds_itself else value
        changes = {name: rounder(value[name]) for name, rounder in wanted if name in value}
        if others:
            changes.update((name, others(held)) for name, held in value.items() if name not in fields)
        return value | changes

    return rounded


def _round(value: Any) -> Any:
    return float(value) if type(value) is Decimal else value


def _round_all(value: Any) -> Any:
    if type(value) is dict:
        return {name: _round_all(held) for name, held in value.items()}
    return list(map(_round_all, value)) if type(value) is list else _round(value)
