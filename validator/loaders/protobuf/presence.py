"""Finds each `required: true` that can never fail, because Protobuf reads the absent field as zero or empty."""

from collections.abc import Iterator
from decimal import Decimal

from validator.contract.shape import EACH, FieldPath, Shape, dotted
from validator.errors import Problem
from validator.formats.protobuf.nodes import Field, Label, Message


def required_in_vain(message: Message, declared: Shape, above: FieldPath = ()) -> Iterator[Problem]:
    """`declared` is what the contract's `fields` say about the message."""
    for name, shape in declared.fields.items():
        if (field := message.by_name.get(name)) is None:
            continue
        path = (*above, name)
        if shape.required and field.label not in (Label.OPTIONAL, Label.REQUIRED) and not _rejects_zero(field, shape):
            said = f"field '{dotted(path)}': 'required' can never fail, since Protobuf reads an absent value as"
            if field.is_repeated:
                yield Problem(shape.place, f"{said} empty", "Add 'min_items: 1', or remove 'required'.")
            else:
                remedy = "Mark the field 'optional' in the .proto file, or rule out zero with a constraint."
                yield Problem(shape.place, f"{said} zero or empty", remedy)
        held = field.entry[1].message if field.label is Label.MAP else field.message
        inner = shape.element if field.is_repeated else shape
        if held and inner and not held.well_known:
            yield from required_in_vain(held, inner, (*path, EACH) if field.is_repeated else path)


def _rejects_zero(field: Field, shape: Shape) -> bool:
    """Whether another constraint already stops the record that `required` is meant to stop."""
    if shape.allowed_values is not None:
        zero = field.enum.symbols.get(0) if field.enum else "" if field.kind in ("string", "bytes") else 0
        return zero not in shape.allowed_values
    limits = shape.constraints
    least, above = limits.minimum, limits.exclusive_minimum
    above_zero = (isinstance(least, int | Decimal) and least > 0) or (isinstance(above, int | Decimal) and above >= 0)
    return bool(limits.min_length or limits.min_items or above_zero or limits.format in ("email", "uuid", "uri"))
