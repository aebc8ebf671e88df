"""Translates a contract's own fields into formulas. It must agree with the field checks in `validation.fields`."""

import math
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any

from validator.compatibility.prover.logic import formulas as f
from validator.compatibility.prover.logic import vocabulary as v
from validator.compatibility.prover.logic.formulas import FALSE, TRUE, Formula, Kind, all_of, any_of
from validator.compatibility.prover.translation import texts
from validator.contract.shape import EACH, NUMBERS, TEXTS, AdditionalFields, Bound, FieldPath, FieldType, Shape
from validator.contract.timestamps import FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND, NANOS_PER_UNIT, Encoding, Instant
from validator.validation.fields.field_types import TypeMismatch, reader_for
from validator.verdict import Severity

COMPARISONS: dict[str, Callable[[v.Number], Formula]] = {">=": v.at_least, ">": v.above, "<=": v.at_most, "<": v.below}
BOUNDS = {"minimum": ">=", "exclusive_minimum": ">", "maximum": "<=", "exclusive_maximum": "<"}

_MAY_BE_TEXT = TEXTS | {FieldType.ANY}
_KINDS = {
    **dict.fromkeys(NUMBERS, Kind.NUMBER),
    FieldType.BOOLEAN: Kind.BOOLEAN,
    FieldType.ARRAY: Kind.ARRAY,
    FieldType.OBJECT: Kind.OBJECT,
    FieldType.MAP: Kind.OBJECT,
}
_READINGS = {FieldType.TIMESTAMP: texts.TIMESTAMP, FieldType.DATE: texts.DATE, FieldType.BYTES: texts.BYTE_COUNT}


def shape_formula(shape: Shape, *, warnings: bool = False) -> Formula:
    """Returns the formula for the values that a shape accepts. With `warnings`, constraints of every severity count."""
    is_enforced = warnings or shape.severity is Severity.ERROR
    takes_null = shape.nullable or (not is_enforced and (shape.required or shape.type is FieldType.ANY))
    parts = [typed(shape, nullable=takes_null)]
    if is_enforced:
        parts += _constraints(shape)
    elif shape.allowed_values:
        parts.append(f.Hint(Kind.STRING, tuple(map(str, shape.allowed_values))))
    for name, field in shape.fields.items():
        if field.required and (warnings or field.severity is Severity.ERROR):
            parts.append(f.Has(name))
        parts.append(f.Member(name, shape_formula(field, warnings=warnings)))
    declared = v.one_of_values(shape.fields)
    rejecting = (AdditionalFields.REJECT, AdditionalFields.WARN) if warnings else (AdditionalFields.REJECT,)
    if shape.element is not None:
        element = shape_formula(shape.element, warnings=warnings)
        parts += [f.Items(element)] if shape.type is not FieldType.MAP else []
        parts += [f.Members(~declared, element)] if shape.type is not FieldType.ARRAY else []
    elif shape.type is FieldType.OBJECT and shape.additional_fields in rejecting:
        parts.append(v.only_keys(declared))
    return all_of(parts)


def _unit(shape: Shape) -> int | None:
    """Returns the nanoseconds in one unit of an epoch timestamp, or None for any other shape."""
    return NANOS_PER_UNIT.get(shape.encoding) if shape.encoding and shape.type is FieldType.TIMESTAMP else None


def _reading(shape: Shape) -> f.Reading | None:
    if shape.type is FieldType.DECIMAL and shape.encoding is Encoding.STRING:
        return texts.DECIMAL
    return None if _unit(shape) else _READINGS.get(shape.type)


def json_kind(shape: Shape) -> Kind:
    """Returns the kind of JSON value that a shape is written as. The shape's type must not be `any`."""
    return Kind.NUMBER if _unit(shape) else Kind.STRING if _reading(shape) else _KINDS.get(shape.type, Kind.STRING)


def typed(shape: Shape, *, nullable: bool = False) -> Formula:
    """Returns the formula for a shape's type alone, without its constraints."""
    if shape.type is FieldType.ANY:
        return TRUE if nullable else ~v.NULL
    kind = f.Is((json_kind(shape), Kind.NULL) if nullable else (json_kind(shape),))
    if unit := _unit(shape):
        first, past = Instant(FIRST_SECOND * NANOS_PER_SECOND), Instant((LAST_SECOND + 1) * NANOS_PER_SECOND)
        usual = f.Hint(Kind.NUMBER, (texts.USUAL_SECOND * NANOS_PER_SECOND // unit,))
        return kind & compared(shape, ">=", first) & compared(shape, "<", past) & usual
    if reading := _reading(shape):
        return kind & reading.readable
    if shape.type is FieldType.UUID:
        return kind & texts.formatted("uuid")
    return kind & v.WHOLE if shape.type is FieldType.INTEGER else kind


def measured(shape: Shape, number: Formula) -> Formula:
    """Applies a formula to the number that a value is, or that its string holds."""
    reading = _reading(shape)
    return number if reading is None or number == TRUE else f.Reads(Kind.STRING, reading, number)


def compared(shape: Shape, sign: str, bound: Bound) -> Formula:
    if sign == "==":
        return compared(shape, ">=", bound) & compared(shape, "<=", bound)
    if isinstance(bound, Decimal):
        return measured(shape, COMPARISONS[sign](bound))
    if (unit := _unit(shape)) is None:
        return measured(shape, COMPARISONS[sign](texts.seconds(bound)))
    nanos = math.floor(texts.seconds(bound) * NANOS_PER_SECOND) + (sign in (">", "<="))
    # A fraction of a nanosecond is cut off towards zero.
    if sign in (">", ">="):
        return v.at_least(Fraction(nanos, unit)) if nanos > 0 else v.above(Fraction(nanos - 1, unit))
    return v.below(Fraction(nanos, unit)) if nanos > 0 else v.at_most(Fraction(nanos - 1, unit))


def _constraints(shape: Shape) -> Iterator[Formula]:
    limits = shape.constraints
    if shape.allowed_values is not None:
        yield v.NULL | _allowed(shape, shape.allowed_values)
    bound_type = Instant if shape.type is FieldType.TIMESTAMP else date if shape.type is FieldType.DATE else Decimal
    for name, sign in BOUNDS.items():
        if isinstance(bound := getattr(limits, name), bound_type) and shape.type is not FieldType.BYTES:
            yield compared(shape, sign, bound)
        if (
            isinstance(bound, Instant)
            and shape.type in _MAY_BE_TEXT
            and (layout := texts.layout_reading(limits.format))
        ):
            yield f.Reads(Kind.STRING, layout, COMPARISONS[sign](texts.seconds(bound)))
    if shape.type in NUMBERS or shape.type is FieldType.ANY:
        yield from (measured(shape, formula) for formula in _digits(shape))
    if shape.type in _MAY_BE_TEXT:
        yield v.sized(Kind.STRING, limits.min_length, limits.max_length)
        yield TRUE if limits.format is None else texts.formatted(limits.format)
        yield TRUE if limits.pattern is None else texts.matching(limits.pattern)
    if shape.type is FieldType.BYTES:
        yield measured(shape, v.at_least(limits.min_length) if limits.min_length else TRUE)
        yield measured(shape, TRUE if limits.max_length is None else v.at_most(limits.max_length))
    yield v.sized(Kind.ARRAY, limits.min_items, limits.max_items)
    yield v.sized(Kind.OBJECT, limits.min_items, limits.max_items)
    yield f.Unique() if limits.unique_items else TRUE


def _allowed(shape: Shape, values: tuple[Any, ...]) -> Formula:
    if not (_reading(shape) or _unit(shape)):
        return v.one_of_values(values)
    read = reader_for(shape)
    # A contract holds the allowed values of a decimal as numbers, even if events write them as strings.
    if shape.type is FieldType.DECIMAL:
        values = tuple(str(value) if isinstance(value, Decimal) else value for value in values)
    return any_of(_equal(shape, meant, value) for value in values if not isinstance(meant := read(value), TypeMismatch))


def _equal(shape: Shape, meant: Any, as_written: str) -> Formula:
    if not isinstance(meant, bytes):
        return compared(shape, "==", meant)
    size = measured(shape, v.exactly(len(meant)))
    implied = size & f.Hint(Kind.STRING, (as_written,))
    return f.Opaque(Kind.STRING, f"the bytes {meant.hex()}", lambda text: texts.read_bytes(text) == meant, implied)


def _digits(shape: Shape) -> Iterator[Formula]:
    def after_the_point(most: int) -> Formula:
        # A `number` is checked in its shortest form, so 1.50 has one digit after the point. But 1.0 keeps its one.
        is_shortened = shape.type is FieldType.NUMBER and most > 0
        return v.multiple_of(Fraction(1, 10**most)) if is_shortened else f.Places(Kind.NUMBER, most)

    def fits(whole: int, fraction: int) -> Formula:
        return after_the_point(fraction) & v.above(-(10**whole)) & v.below(10**whole) if whole >= 0 else FALSE

    limits = shape.constraints
    precision, scale = limits.precision, limits.scale
    if limits.multiple_of is not None:
        yield v.multiple_of(limits.multiple_of)
    if precision is not None:
        yield any_of(
            fits(precision - places, places) for places in (range(precision + 1) if scale is None else [scale])
        )
    elif scale is not None:
        yield after_the_point(scale)


def present(path: FieldPath, value: Formula = TRUE) -> Formula:
    """Says that `path` has a value that is not null and satisfies `value`. EACH in the path means some item."""
    if not path:
        return ~v.NULL & value
    inner = present(path[1:], value)
    if path[0] == EACH:
        return (v.ARRAY & v.contains(inner)) | ~f.Members(TRUE, ~inner)
    return v.OBJECT & f.Has(path[0]) & f.Member(path[0], inner)


def wherever(path: FieldPath, value: Formula) -> Formula:
    """Says that every value at `path`, if there is any, satisfies `value`."""
    for step in reversed(path):
        value = f.Items(value) & f.Members(TRUE, value) if step == EACH else f.Member(step, value)
    return value


def may_be_null(shape: Shape) -> bool:
    return shape.nullable or shape.severity is not Severity.ERROR
