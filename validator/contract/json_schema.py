"""A JSON Schema of any draft, linked into one document of one draft so that nothing else need know the differences.

The linked document is draft 2020-12 and accepts exactly the events that its source does, given that:

- `format` is asserted, and only formats that can be asserted are kept;
- `contentEncoding` (base64) and `contentMediaType` (application/json) are asserted, and are kept only where they were;
- `plainInteger: true` refuses a number written with a fraction or an exponent, as `integer` does in draft 4.

Every `$ref` is `#/$defs/NAME`, and the keywords beside it count too. A chain of references that comes back to its
start always passes through a field or an item. There is no `$id`, anchor, dynamic reference or unknown keyword, and
the only annotations are `description`, `deprecated`, `default`, and Confluent's rules and tags. A number is an int, a
float that stands for its shortest decimal, or else a Decimal.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from typing import Any

from validator.contract.schema_rules import INLINE_RULES, INLINE_TAGS

Subschema = dict[str, Any] | bool

DEFINITIONS = "#/$defs/"
PLAIN_INTEGER = "plainInteger"
ANNOTATIONS = frozenset({"description", "deprecated", "default", INLINE_RULES, INLINE_TAGS})

# The keywords of a linked document that hold one subschema, a list of them, and a mapping to them.
HOLDS_ONE = frozenset(
    {"not", "if", "then", "else", "items", "contains", "propertyNames"}
    | {"additionalProperties", "unevaluatedItems", "unevaluatedProperties"}
)
HOLDS_LIST = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
HOLDS_MAP = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs"})
# The in-place applicators: their subschemas apply to the same value as the schema that holds them.
IN_PLACE = frozenset({"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"})

# For each type, these keywords mean the same as the named field of `Constraints`.
CONSTRAINT_KEYWORDS = {
    "number": {
        "minimum": "minimum",
        "maximum": "maximum",
        "exclusiveMinimum": "exclusive_minimum",
        "exclusiveMaximum": "exclusive_maximum",
        "multipleOf": "multiple_of",
    },
    "string": {"minLength": "min_length", "maxLength": "max_length", "pattern": "pattern", "format": "format"},
    "array": {"minItems": "min_items", "maxItems": "max_items", "uniqueItems": "unique_items"},
    "object": {"minProperties": "min_items", "maxProperties": "max_items"},
}

_COMPARED_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "const", "enum")


class Draft(StrEnum):
    """The supported drafts, oldest first."""

    DRAFT_4 = "4"
    DRAFT_6 = "6"
    DRAFT_7 = "7"
    DRAFT_2019 = "2019-09"
    DRAFT_2020 = "2020-12"


@dataclass(frozen=True)
class JsonSchema:
    """A linked schema. Two are equal if their linked documents are, whatever their paths and drafts."""

    linked: Subschema
    draft: Draft = field(default=Draft.DRAFT_2020, compare=False)
    # True if the draft was inferred from the keywords, because neither `$schema` nor a setting named it.
    draft_inferred: bool = field(default=False, compare=False)
    # For a subject's schema that Kafka Connect registered: the logical types in it, as Connect's own schema.
    connect_schema: dict[str, Any] | None = field(default=None, compare=False, repr=False)

    def resolve(self, reference: str) -> Subschema:
        """Returns the target of a `$ref`. It is the same object each time, so its `id` can key a cache."""
        assert isinstance(self.linked, dict)
        target: Subschema = self.linked["$defs"][reference.removeprefix(DEFINITIONS)]
        return target

    def walk(self) -> Iterator[dict[str, Any]]:
        """Yields each subschema of the linked document once, except the boolean ones."""
        waiting = [self.linked]
        while waiting:
            if isinstance(schema := waiting.pop(), dict):
                yield schema
                waiting.extend(child for _, child in subschemas(schema))

    @cached_property
    def needs_exact_numbers(self) -> bool:
        """Whether rounding an event's numbers to doubles could change the verdict on realistic data."""
        return any(
            "multipleOf" in schema or any(_exceeds_a_double(schema.get(keyword)) for keyword in _COMPARED_NUMBERS)
            for schema in self.walk()
        )


def subschemas(schema: Mapping[str, Any]) -> Iterator[tuple[str, Subschema]]:
    """Yields the direct subschemas of a linked schema, each with its keyword."""
    for keyword, held in schema.items():
        if keyword in HOLDS_ONE:
            yield keyword, held
        elif keyword in HOLDS_LIST or keyword in HOLDS_MAP:
            yield from ((keyword, child) for child in (held.values() if keyword in HOLDS_MAP else held))


def stated_types(schema: Mapping[str, Any]) -> list[str] | None:
    stated: str | list[str] | None = schema.get("type")
    return [stated] if isinstance(stated, str) else stated


def _exceeds_a_double(value: object) -> bool:
    if isinstance(value, list | dict):
        return any(map(_exceeds_a_double, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Decimal) or (isinstance(value, int | float) and abs(value) >= 2**53)
