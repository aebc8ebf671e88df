"""What a whole contract demands of an event's fields, in any dialect."""

from dataclasses import replace

from validator.compatibility.prover.logic.formulas import TRUE, Formula
from validator.compatibility.prover.translation.json_schemas import schema_formula
from validator.compatibility.prover.translation.shapes import shape_formula
from validator.compatibility.wire import filled_fields
from validator.contract.json_schema import JsonSchema
from validator.contract.model import Contract, Format
from validator.contract.shape import EACH, FieldPath, Shape


def fields_formula(contract: Contract, *, warnings: bool = False) -> Formula:
    """True of every event whose fields are valid. For JSON, of no other."""
    if contract.format is not Format.JSON:
        return shape_formula(decoded(contract), warnings=warnings)
    source = schema_formula(contract.schema) if isinstance(contract.schema, JsonSchema) else TRUE
    return source & (TRUE if contract.declared is None else shape_formula(contract.declared, warnings=warnings))


def decoded(contract: Contract) -> Shape:
    """The shape of a binary format's events, in which the decoder has filled in the fields that were not set."""
    filled = set(filled_fields(contract))

    def with_filled(shape: Shape, path: FieldPath) -> Shape:
        return replace(
            shape,
            required=shape.required or path in filled,
            fields={name: with_filled(field, (*path, name)) for name, field in shape.fields.items()},
            element=shape.element and with_filled(shape.element, (*path, EACH)),
        )

    return with_filled(contract.shape, ())


def beyond_the_wire(contract: Contract) -> Formula:
    """What a reader of a binary format asks on top of its schema."""
    return TRUE if contract.declared is None else shape_formula(contract.declared)
