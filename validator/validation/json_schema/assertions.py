"""Gives a violation code and a message to each keyword that tests a value without a subschema."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from validator.contract.json_schema import PLAIN_INTEGER, stated_types
from validator.errors import counted
from validator.validation.fields.constraints import BOUNDS, none_of_message, shown
from validator.validation.fields.field_types import exact, is_number, kind_of
from validator.validation.patterns import pattern_message
from validator.validation.string_formats import format_message
from validator.verdict import Code

_TYPE_WORDS = {"null": "null", "integer": "an integer", "array": "an array", "object": "an object"}
_BOUNDS = dict(zip(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), BOUNDS.values(), strict=True))
_SIZES = {"Length": "character", "Items": "item", "Properties": "key"}
_LONGEST_SHOWN = 80


class Assertion(NamedTuple):
    # This schema holds only the one assertion.
    schema: dict[str, Any]
    code: Code
    message: Callable[[Any], str]


def assertions_of(schema: dict[str, Any]) -> Iterator[Assertion]:
    """Splits a schema into its assertions. `type` comes first, as a wrong type makes the others pointless."""
    if types := stated_types(schema):
        only = {keyword: schema[keyword] for keyword in ("type", PLAIN_INTEGER) if keyword in schema}
        yield Assertion(only, Code.TYPE, lambda value: type_message(types, value))
    if name := schema.get("format"):
        yield Assertion({"format": name}, Code.FORMAT, lambda text: format_message(name, text))
    if content := {keyword: argument for keyword, argument in schema.items() if keyword.startswith("content")}:
        what = " in ".join(content[keyword] for keyword in sorted(content, reverse=True))
        keys = " with no repeated key" if "contentMediaType" in content else ""
        yield _fixed(content, Code.FORMAT, f"expected {what}{keys}, found other text")
    for keyword, argument in schema.items():
        only = {keyword: argument}
        if keyword == "pattern":
            yield Assertion(only, Code.PATTERN, partial(pattern_message, argument))
        elif keyword in ("enum", "const"):
            yield _fixed(only, Code.ALLOWED_VALUES, values_message(argument if keyword == "enum" else [argument]))
        elif keyword in _BOUNDS:
            _, expected, found = _BOUNDS[keyword]
            yield _fixed(only, Code.RANGE, f"expected {expected} {_literal(argument)}, found {found}")
        elif keyword.startswith(("min", "max")) and keyword[3:] in _SIZES:
            expected, found = ("least", "fewer") if keyword.startswith("min") else ("most", "more")
            yield _fixed(
                only, Code.LENGTH, f"expected at {expected} {counted(argument, _SIZES[keyword[3:]])}, found {found}"
            )
        elif keyword == "multipleOf":
            yield _fixed(only, Code.MULTIPLE_OF, f"expected a multiple of {_literal(argument)}, found another number")
        elif keyword == "uniqueItems":
            yield _fixed(only, Code.SCHEMA, "expected unique items, found a repeat")


def type_message(types: Sequence[str], value: object) -> str:
    found = kind_of(value)
    if type(value) is float and not math.isfinite(value):
        found = "NaN or an infinity, which JSON does not have"
    elif "integer" in types and is_number(value):
        is_whole = exact(value) == exact(value).to_integral_value()  # type: ignore[arg-type]
        found = f"a number {'written with a point or an exponent' if is_whole else 'with a fraction'}"
    return f"expected {' or '.join(_TYPE_WORDS.get(name, f'a {name}') for name in types)}, found {found}"


def values_message(values: Sequence[object]) -> str:
    return none_of_message([_literal(value) for value in values])


def _literal(value: Any) -> str:
    if is_number(value):
        return shown(exact(value))
    text = value if isinstance(value, str) else json.dumps(value, default=float, ensure_ascii=False)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def _fixed(schema: dict[str, Any], code: Code, message: str) -> Assertion:
    return Assertion(schema, code, lambda _: message)
