"""Finds the checks for presence that can never fail, because Protobuf reads the absent field as zero or empty."""

import re
from collections.abc import Iterator
from decimal import Decimal

from validator.contract.model import Contract
from validator.contract.quality import Completeness
from validator.contract.shape import EACH, FieldPath, FieldType, Shape, dotted
from validator.errors import Problem
from validator.formats.protobuf.nodes import Field, Label, Message

_HAS = re.compile(r"\bhas\(\s*event\.([\w.]+)\s*\)")
_LISTS = (FieldType.ARRAY, FieldType.MAP)
# A field of any other type is a message, or has a format that empty text does not meet.
_MAY_READ_AS_ZERO = frozenset(
    {*_LISTS, FieldType.STRING, FieldType.INTEGER, FieldType.NUMBER, FieldType.BOOLEAN, FieldType.BYTES, FieldType.ANY}
)


def ineffective_presence_checks(root: Message | None, declared: Shape, contract: Contract) -> Iterator[Problem]:
    """Yields a problem for each such check. `declared` is the shape of the contract's own `fields`.

    `root` is None if the contract has no schema file. Each writer's schema then decides, so the problem says only that
    the check may not work.
    """
    never, cannot, always = ("can never", "cannot", "is always") if root else ("may never", "may not", "may always be")
    claims = [(dotted(path), it.place, f"'required' {never} fail") for path, it in declared.walk() if it.required]
    claims += [(name, contract.place, f"'primary_key' {cannot} require a value") for name in contract.primary_key]
    completeness = (check for check in contract.quality if isinstance(check, Completeness))
    claims += [(it.column, it.place, f"check '{it.name}' {never} fail") for it in completeness]
    for rule in contract.rules:
        claims += [(it, rule.place, f"has() in rule '{rule.name}' {always} true") for it in _HAS.findall(rule.check)]
    for name, place, claim in dict.fromkeys(claims):
        path = contract.shape.paths.get(name, ())
        field, shape = _field_at(root, path), contract.shape.at(path)
        if shape is None or _rejects_zero(field, shape):
            continue
        if root is None and shape.type not in _MAY_READ_AS_ZERO:
            continue
        if root is not None and (field is None or field.label in (Label.OPTIONAL, Label.REQUIRED)):
            continue
        said = f"field '{name}': {claim}, since Protobuf reads an absent value as"
        if field.is_repeated if field else shape.type in _LISTS:
            yield Problem(place, f"{said} empty", "Give the field 'min_items: 1'.")
        else:
            hint = "Mark the field 'optional' in the .proto file, or rule out zero with a constraint."
            hint += "" if root else " Name that file under 'schema', so that this can be checked."
            yield Problem(place, f"{said} zero or empty", hint)


def _field_at(root: Message | None, path: FieldPath) -> Field | None:
    message: Message | None = root
    field = None
    for step in path:
        if step == EACH:
            field = None
        elif message is None or message.well_known or (field := message.by_name.get(step)) is None:
            return None
        else:
            message = field.entry[1].message if field.label is Label.MAP else field.message
    return field


def _rejects_zero(field: Field | None, shape: Shape) -> bool:
    """Returns whether another constraint already rejects a record that lacks the field."""
    if shape.allowed_values is not None:
        if field is None:
            # Any allowed text could be the name of an enum's zero.
            return not any(isinstance(value, str) or value == 0 for value in shape.allowed_values)
        zero = field.enum.symbols.get(0) if field.enum else "" if field.kind in ("string", "bytes") else 0
        return zero not in shape.allowed_values
    limits = shape.constraints
    least, above = limits.minimum, limits.exclusive_minimum
    above_zero = (isinstance(least, int | Decimal) and least > 0) or (isinstance(above, int | Decimal) and above >= 0)
    return bool(limits.min_length or limits.min_items or above_zero or limits.format in ("email", "uuid", "uri"))
