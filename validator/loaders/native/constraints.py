"""Reads a field's `constraints` and `allowed_values`, and checks that they fit its type."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from itertools import product
from typing import Any

from validator.contract.shape import AllowedValue, Bound, Constraints, FieldType, Shape
from validator.contract.time_formats import YEAR_OR_TIME, TimeFormat, time_format
from validator.contract.timestamps import NANOS_PER_UNIT, Instant, read_instant
from validator.files.documents.nodes import ListNode, Node, ScalarNode, is_null
from validator.loaders.native import values
from validator.loaders.native.section import Key, Section, SectionSpec
from validator.loaders.native.values import InvalidValue, expected, quoted
from validator.validation.fields.field_types import TypeMismatch, reader_for
from validator.validation.patterns import pattern_problem, usable_pattern
from validator.validation.string_formats import KNOWN_FORMATS

NUMERIC_TYPES = (FieldType.INTEGER, FieldType.NUMBER, FieldType.DECIMAL)
TIME_TYPES = (FieldType.TIMESTAMP, FieldType.DATE)
CONTAINER_TYPES = (FieldType.OBJECT, FieldType.ARRAY, FieldType.MAP)
_TEXT_TYPES = (FieldType.STRING, FieldType.UUID)
_FRACTION_TYPES = (FieldType.DECIMAL, FieldType.NUMBER)

BOUNDS = ("minimum", "exclusive_minimum", "maximum", "exclusive_maximum")
_SIZES = (("min_length", "max_length"), ("min_items", "max_items"))
FORMAT_SYNONYMS = {"url": "uri", "guid": "uuid", "timestamp": "date-time", "ip": "ipv4", "domain": "hostname"}


@dataclass(frozen=True, kw_only=True)
class _Constraint(Key):
    # The field types that the constraint applies to.
    types: tuple[FieldType, ...]


def _bound_key(description: str) -> _Constraint:
    """Declares a bound. It has no fixed reader, because how it is read depends on the field's type."""
    description += " A number, a date or a time."
    return _Constraint(description, {"type": ["number", "string"]}, types=NUMERIC_TYPES + TIME_TYPES)


def _pattern(node: Node) -> str:
    # YAML adds the newline that ends a block scalar. It is not part of the pattern.
    pattern = values.exact_text(node).removesuffix("\n")
    if "\b" in pattern:
        raise InvalidValue("holds a backspace, which is what \\b means in double quotes", "Use single quotes.")
    if problem := pattern_problem(pattern := usable_pattern(pattern)):
        raise InvalidValue(f"cannot be {quoted(pattern)}: {problem}", "Check its brackets and escapes.")
    return pattern


_KEYS = {
    "minimum": _bound_key("The least value."),
    "exclusive_minimum": _bound_key("Values must be above this."),
    "maximum": _bound_key("The greatest value."),
    "exclusive_maximum": _bound_key("Values must be below this."),
    "multiple_of": _Constraint("The step. The arithmetic is exact.", values.positive, types=NUMERIC_TYPES),
    "min_length": _Constraint("The fewest characters or bytes.", values.count, types=(*_TEXT_TYPES, FieldType.BYTES)),
    "max_length": _Constraint("The most characters or bytes.", values.count, types=(*_TEXT_TYPES, FieldType.BYTES)),
    "pattern": _Constraint(
        "An ECMA-262 regular expression. It matches anywhere unless anchored.", _pattern, types=_TEXT_TYPES
    ),
    "format": _Constraint(
        "A named format, or the layout of a date or time, such as dd.MM.yyyy.",
        {"anyOf": [{"enum": list(KNOWN_FORMATS)}, {"type": "string", "pattern": YEAR_OR_TIME}]},
        types=_TEXT_TYPES,
    ),
    "min_items": _Constraint("The fewest items or keys.", values.count, types=CONTAINER_TYPES),
    "max_items": _Constraint("The most items or keys.", values.count, types=CONTAINER_TYPES),
    "unique_items": _Constraint("No item of the array may repeat.", values.flag, types=(FieldType.ARRAY,)),
    "precision": _Constraint("The most digits in all.", values.positive_count, types=_FRACTION_TYPES),
    "scale": _Constraint("The most digits after the point.", values.count, types=_FRACTION_TYPES),
}
FITTING_TYPES = {name: key.types for name, key in _KEYS.items()}
CONSTRAINTS = SectionSpec(
    description="Limits on the value.",
    keys=_KEYS,
    example="{minimum: 0}",
    synonyms={
        **dict.fromkeys(("min", "minvalue", "gte", "ge"), "minimum"),
        **dict.fromkeys(("max", "maxvalue", "lte", "le"), "maximum"),
        **dict.fromkeys(("regex", "regexp", "matches"), "pattern"),
        "gt": "exclusive_minimum",
        "lt": "exclusive_maximum",
        "minlen": "min_length",
        "maxlen": "max_length",
        "step": "multiple_of",
    },
    advice={
        **dict.fromkeys(("enum", "allowedvalues"), "Write 'allowed_values' beside 'constraints', not inside it."),
        **{key: f"Write '{key}' beside 'constraints', not inside it." for key in ("required", "nullable", "severity")},
        "notnull": "Write 'required: true' beside 'constraints'.",
        "unique": "Use 'unique_items' for an array, or a 'uniqueness' check under 'quality' for values across events.",
    },
)


def read_constraints(field: Section, shape: Shape) -> Constraints:
    section = field.part("constraints", CONSTRAINTS)
    stated: dict[str, Any] = {}
    layout = time_format(section.text("format")) if shape.type is FieldType.STRING else None
    readers = dict.fromkeys(BOUNDS, partial(_time_bound, layout) if layout else partial(_bound, shape))
    for key, types in FITTING_TYPES.items():
        if shape.type in (*types, FieldType.ANY) or (layout and key in BOUNDS):
            stated[key] = section.read(key, _format if key == "format" else readers.get(key))
        elif key in section:
            section.report(key, f"'{key}' does not apply to type {shape.type}", _wrong_type_hint(key, shape.type))
    # `unique_items: false` constrains nothing, so the result must equal that of leaving the key out.
    constraints = replace(Constraints(**stated), unique_items=stated.get("unique_items") or None)
    for key, message in contradictions(constraints, shape.type):
        section.report(key, message, "Correct one of them: no value could pass.")
    return constraints


def contradictions(constraints: Constraints, field_type: FieldType) -> list[tuple[str, str]]:
    """Finds each pair of constraints that no value satisfies. Returns the key to report, and the message."""
    stated: dict[str, Any] = constraints.stated()
    found = []
    for low, high in (*product(BOUNDS[:2], BOUNDS[2:]), *_SIZES, ("scale", "precision")):
        if low not in stated or high not in stated or type(stated[low]) is not type(stated[high]):
            continue
        least, most = stated[low], stated[high]
        open_below, open_above = low.startswith("exclusive"), high.startswith("exclusive")
        if least > most:
            found.append((low, f"'{low}' {least} is above '{high}' {most}"))
        elif least == most and (open_below or open_above):
            found.append((low, f"nothing lies between '{low}' {least} and '{high}' {most}"))
        elif field_type is FieldType.INTEGER and low in BOUNDS:
            first = math.floor(least) + 1 if open_below else math.ceil(least)
            if first > most or (open_above and first == most):
                found.append((low, f"no integer lies between '{low}' {least} and '{high}' {most}"))
    return found


def _wrong_type_hint(key: str, field_type: FieldType) -> str:
    for other, types in FITTING_TYPES.items():
        if key.startswith(("min", "max")) and other[:3] == key[:3] and field_type in types:
            return f"Did you mean '{other}'?"
    return f"Remove it, or change the type to {' or '.join(FITTING_TYPES[key])}."


def _bound(shape: Shape, node: Node) -> Bound:
    if isinstance(node, ScalarNode) and isinstance(node.value, bool):
        raise expected("the bound itself", node, "Write it like 'exclusive_minimum: 0'.")
    if shape.type is FieldType.DATE:
        return values.day(node)
    if shape.type is not FieldType.TIMESTAMP:
        return values.number(node)
    if shape.encoding not in NANOS_PER_UNIT or not _is_number(node):
        return values.timestamp(node)
    if (instant := read_instant(values.number(node), shape.encoding)) is None:
        raise expected("within the years 1 to 9999", node, f"Check that it is in {shape.encoding}.")
    return instant


def _time_bound(layout: TimeFormat, node: Node) -> Instant:
    instant = layout.read_limit(values.text(node))
    if instant is None or not instant.in_range():
        raise expected("a date or time", node, "Write it in the field's format, or like 2025-03-01T08:00:00Z.")
    return instant


def _format(node: Node) -> str:
    written = values.text(node)
    return written if time_format(written) else values.word(node, KNOWN_FORMATS, FORMAT_SYNONYMS)


def _is_number(node: Node) -> bool:
    return isinstance(node, ScalarNode) and type(node.value) in (int, float)


def read_allowed_values(field: Section, shape: Shape) -> tuple[AllowedValue, ...] | None:
    """Reads `allowed_values`. `shape.allowed_values` holds those of the source schema, which can only be narrowed."""
    node = field.node("allowed_values")
    if node is not None and shape.type in CONTAINER_TYPES:
        hint = "Put it on the 'items', 'values' or field that it is meant for."
        field.report("allowed_values", f"'allowed_values' does not apply to type {shape.type}", hint)
        return None
    if isinstance(node, ListNode) and not node.items:
        field.report("allowed_values", "'allowed_values' is empty, so no value could pass", "List some, or remove it.")
    if isinstance(node, ScalarNode) and node.plain and "," in node.text:
        field.report("allowed_values", "'allowed_values' is one text with commas", "Write a list: [one, two].")
    listed = field.each("allowed_values", partial(_allowed_value, shape))
    # Duplicates are found by type as well as value, because Python treats True as equal to 1.
    return tuple({(type(value), value): value for value in listed}.values()) or None


def _allowed_value(shape: Shape, node: Node) -> AllowedValue:
    if is_null(node):
        raise InvalidValue(
            "is null", "Remove it, since 'required' and 'nullable' decide on null, or quote it if it is text."
        )
    value = _typed_value(shape, node)
    if shape.type not in NUMERIC_TYPES and isinstance(mismatch := reader_for(shape)(value), TypeMismatch):
        raise InvalidValue(
            f"cannot be {quoted(str(value))}: {mismatch.message}", "Correct it, or change the field's type."
        )
    if shape.allowed_values is not None and value not in shape.allowed_values:
        hint = values.did_you_mean(str(value), map(str, shape.allowed_values))
        raise InvalidValue(f"is {quoted(str(value))}, which the schema does not allow", hint)
    return value


def _typed_value(shape: Shape, node: Node) -> AllowedValue:
    written = values.exact_text(node)
    if shape.type is FieldType.BOOLEAN:
        return values.flag(node)
    if shape.type is FieldType.ANY and isinstance(node, ScalarNode) and isinstance(node.value, bool):
        return node.value
    if shape.type in NUMERIC_TYPES:
        return _allowed_number(shape.type, node)
    takes_numbers = shape.type is FieldType.ANY or shape.encoding in NANOS_PER_UNIT
    return values.number(node) if takes_numbers and _is_number(node) else written


def _allowed_number(field_type: FieldType, node: Node) -> Decimal:
    wrong_type = expected(f"of type {field_type}", node, "Correct it, or change the field's type.")
    try:
        number = values.number(node)
    except InvalidValue:
        raise wrong_type from None
    if field_type is FieldType.INTEGER and number != number.to_integral_value():
        raise wrong_type
    return number
