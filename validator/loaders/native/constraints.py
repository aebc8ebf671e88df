"""A field's `constraints` and `allowed_values`, and whether they make sense for its type."""

import math
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import product
from typing import Any

from validator.contract.shape import AllowedValue, Bound, Constraints, FieldType, Shape
from validator.contract.time_formats import TimeFormat, time_format
from validator.contract.timestamps import NANOS_PER_UNIT, Instant, read_instant
from validator.files.documents.nodes import ListNode, Node, ScalarNode, is_null
from validator.loaders.native import values
from validator.loaders.native.section import Section, SectionSpec
from validator.loaders.native.values import InvalidValue, expected, quoted
from validator.validation.fields.field_types import TypeMismatch, reader_for
from validator.validation.patterns import pattern_problem
from validator.validation.string_formats import KNOWN_FORMATS

NUMERIC_TYPES = (FieldType.INTEGER, FieldType.NUMBER, FieldType.DECIMAL)
TIME_TYPES = (FieldType.TIMESTAMP, FieldType.DATE)
CONTAINER_TYPES = (FieldType.OBJECT, FieldType.ARRAY, FieldType.MAP)
_TEXT_TYPES = (FieldType.STRING, FieldType.UUID)

BOUNDS = ("minimum", "exclusive_minimum", "maximum", "exclusive_maximum")
_SIZES = (("min_length", "max_length"), ("min_items", "max_items"))
FITTING_TYPES: dict[str, tuple[FieldType, ...]] = {
    **dict.fromkeys(BOUNDS, NUMERIC_TYPES + TIME_TYPES),
    "multiple_of": NUMERIC_TYPES,
    **dict.fromkeys(("min_length", "max_length"), (*_TEXT_TYPES, FieldType.BYTES)),
    **dict.fromkeys(("pattern", "format"), _TEXT_TYPES),
    **dict.fromkeys(("min_items", "max_items"), CONTAINER_TYPES),
    "unique_items": (FieldType.ARRAY,),
    **dict.fromkeys(("precision", "scale"), (FieldType.DECIMAL, FieldType.NUMBER)),
}
CONSTRAINTS = SectionSpec(
    tuple(FITTING_TYPES),
    "{minimum: 0}",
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
FORMAT_SYNONYMS = {"url": "uri", "guid": "uuid", "timestamp": "date-time", "ip": "ipv4", "domain": "hostname"}


def read_constraints(field: Section, shape: Shape) -> Constraints:
    section = field.part("constraints", CONSTRAINTS)
    stated: dict[str, Any] = {}
    layout = time_format(section.text("format")) if shape.type is FieldType.STRING else None
    for key, types in FITTING_TYPES.items():
        if layout and key in BOUNDS:
            stated[key] = section.get(key, partial(_time_bound, layout))
        elif shape.type in (*types, FieldType.ANY):
            stated[key] = section.get(key, _READERS.get(key) or partial(_bound, shape))
        elif key in section:
            section.report(key, f"'{key}' does not apply to type {shape.type}", _misfit_remedy(key, shape.type))
    # `unique_items: false` demands nothing, so it must equal leaving the key out.
    constraints = replace(Constraints(**stated), unique_items=stated.get("unique_items") or None)
    for key, message in contradictions(constraints, shape.type):
        section.report(key, message, "Correct one of them: no value could pass.")
    return constraints


def contradictions(constraints: Constraints, field_type: FieldType) -> list[tuple[str, str]]:
    """Each pair of constraints that no value satisfies: the key to point at, and why."""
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


def _misfit_remedy(key: str, field_type: FieldType) -> str:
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


def _pattern(node: Node) -> str:
    # The newline that ends a block scalar is YAML's, not the author's.
    pattern = values.exact_text(node).removesuffix("\n")
    if "\b" in pattern:
        raise InvalidValue("holds a backspace, which is what \\b means in double quotes", "Use single quotes.")
    if problem := pattern_problem(pattern):
        raise InvalidValue(f"cannot be {quoted(pattern)}: {problem}", "Check its brackets and escapes.")
    return pattern


def _precision(node: Node) -> int:
    values.positive(node)
    return values.count(node)


_READERS: dict[str, Callable[[Node], object]] = {
    **dict.fromkeys(("min_length", "max_length", "min_items", "max_items", "scale"), values.count),
    "multiple_of": values.positive,
    "pattern": _pattern,
    "format": _format,
    "unique_items": values.flag,
    "precision": _precision,
}


def read_allowed_values(field: Section, shape: Shape) -> tuple[AllowedValue, ...] | None:
    """`shape.allowed_values` holds those of the schema, if there is one. They can only be narrowed."""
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
    # Keyed by type as well, since Python holds True equal to 1.
    return tuple({(type(value), value): value for value in listed}.values()) or None


def _allowed_value(shape: Shape, node: Node) -> AllowedValue:
    if is_null(node):
        raise InvalidValue(
            "is null", "Remove it, since 'required' and 'nullable' decide on null, or quote it if it is text."
        )
    value = _typed_value(shape, node)
    if shape.type not in NUMERIC_TYPES and isinstance(misfit := reader_for(shape)(value), TypeMismatch):
        raise InvalidValue(
            f"cannot be {quoted(str(value))}: {misfit.message}", "Correct it, or change the field's type."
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
