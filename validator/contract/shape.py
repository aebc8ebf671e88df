"""The description of an event's fields, in any format. Validation, comparison and docs all derive from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import StrEnum
from functools import cached_property

from validator.contract.timestamps import Encoding, Instant
from validator.errors import Place
from validator.verdict import Severity, pointer_steps

# The steps from the event to a declared field. EACH stands for every item of an array or value of a map.
FieldPath = tuple[str, ...]
EACH = "[]"

# A bound is an Instant for a timestamp, a date for a date, and a Decimal for every kind of number.
Bound = Decimal | Instant | date
# An allowed number is a Decimal. Any other allowed value is as an event holds it.
AllowedValue = str | bool | Decimal


class FieldType(StrEnum):
    STRING = "string"
    INTEGER = "integer"
    NUMBER = "number"
    DECIMAL = "decimal"
    BOOLEAN = "boolean"
    TIMESTAMP = "timestamp"
    DATE = "date"
    UUID = "uuid"
    BYTES = "bytes"
    ARRAY = "array"
    OBJECT = "object"
    MAP = "map"
    ANY = "any"


NUMBERS = frozenset({FieldType.INTEGER, FieldType.NUMBER, FieldType.DECIMAL})
TEXTS = frozenset({FieldType.STRING, FieldType.UUID})
TIMES = frozenset({FieldType.TIMESTAMP, FieldType.DATE})


class AdditionalFields(StrEnum):
    ALLOW = "allow"
    WARN = "warn"
    REJECT = "reject"


@dataclass(frozen=True)
class Constraints:
    minimum: Bound | None = None
    maximum: Bound | None = None
    exclusive_minimum: Bound | None = None
    exclusive_maximum: Bound | None = None
    multiple_of: Decimal | None = None
    min_length: int | None = None
    max_length: int | None = None
    pattern: str | None = None
    format: str | None = None
    min_items: int | None = None
    max_items: int | None = None
    unique_items: bool | None = None
    precision: int | None = None
    scale: int | None = None

    def stated(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Deprecation:
    replaced_by: str | None = None
    remove_after: date | None = None


@dataclass(frozen=True)
class Shape:
    """Describes one value: the whole event, a field, the items of an array or the values of a map."""

    type: FieldType
    # Whether its object must have the key, and whether the value may be null. In YAML an optional field is
    # (False, True), `required: true` is (True, False), and with `nullable: true` as well it is (True, True).
    required: bool = False
    nullable: bool = False
    allowed_values: tuple[AllowedValue, ...] | None = None
    constraints: Constraints = Constraints()
    encoding: Encoding | None = None
    severity: Severity = Severity.ERROR

    fields: Mapping[str, "Shape"] = field(default_factory=dict)
    additional_fields: AdditionalFields = AdditionalFields.ALLOW
    # The items of an array, or the values of a map.
    element: "Shape | None" = None
    # True if the source schema says more than a shape can express, such as a union, a condition or a recursion.
    opaque: bool = False

    description: str | None = None
    unit: str | None = None
    # None if the contract does not say. Free text is then masked, like personal data.
    pii: bool | None = None
    deprecated: Deprecation | None = None
    extensions: Mapping[str, object] = field(default_factory=dict)
    place: Place | None = field(default=None, compare=False)

    def children(self) -> Iterator[tuple[str, "Shape"]]:
        yield from self.fields.items()
        if self.element is not None:
            yield EACH, self.element

    def walk(self, path: FieldPath = ()) -> Iterator[tuple[FieldPath, "Shape"]]:
        """Yields every shape below this one with its path, parents first."""
        for step, child in self.children():
            yield (*path, step), child
            yield from child.walk((*path, step))

    def at(self, path: FieldPath) -> "Shape | None":
        shape: Shape | None = self
        for step in path:
            if shape is None:
                break
            shape = shape.element if step == EACH else shape.fields.get(step)
        return shape

    @cached_property
    def paths(self) -> Mapping[str, FieldPath]:
        """Maps each declared field's dotted path to its steps. A name may hold a dot, so paths cannot be split."""
        return {dotted(path): path for path, _ in self.walk()}

    @cached_property
    def fields_with_decimals(self) -> tuple[str, ...]:
        """The names of the fields that are decimals, or hold one at any depth."""
        return tuple(dict.fromkeys(path[0] for path, shape in self.walk() if shape.type is FieldType.DECIMAL))

    @cached_property
    def compiled_cel(self) -> dict[str, object]:
        """The CEL expressions that were compiled against this shape, by their text. `validation.cel` fills it."""
        return {}

    def nearest_declared(self, json_pointer: str) -> FieldPath:
        """Returns the part of a violation's path that the contract declares, which holds nothing from the payload."""
        shape, path = self, []
        for step in pointer_steps(json_pointer):
            if step in shape.fields:
                shape = shape.fields[step]
                path.append(step)
            elif shape.element is not None:
                shape = shape.element
                path.append(EACH)
            else:
                break
        return tuple(path)


# This stands for a value of which the contract says nothing.
ANYTHING = Shape(FieldType.ANY, nullable=True)


def dotted(path: FieldPath) -> str:
    return "".join(step if step == EACH or index == 0 else f".{step}" for index, step in enumerate(path))


def overlap(one: FieldPath, other: FieldPath) -> bool:
    """Whether two paths are equal, or one lies inside the other."""
    return one[: len(other)] == other[: len(one)]
