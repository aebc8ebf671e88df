"""Derives a shape from a linked JSON Schema.

A shape may allow more than its schema does, and is then opaque. It never allows less, since rules rely on it.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

from validator.contract.json_schema import (
    ANNOTATIONS,
    CONSTRAINT_KEYWORDS,
    IN_PLACE,
    JsonSchema,
    Subschema,
    stated_types,
)
from validator.contract.shape import EACH, AdditionalFields, Constraints, Deprecation, FieldType, Shape
from validator.contract.timestamps import Encoding
from validator.errors import Place
from validator.loaders.overlay import tighter
from validator.validation.fields.field_types import exact, is_number

# A shape is a tree, so a shared subschema is copied at each use. The greatest depth that fits the budget is used.
_LEVELS = (64, 8, 4, 2)
_SPARE_SHAPES = 5_000

_Parts = list[dict[str, Any]]

# Numbers are split into integers and fractions, so that the kinds that two schemas share are a set intersection.
_KINDS = frozenset({"null", "boolean", "integer", "fraction", "string", "array", "object"})
_NUMBER = frozenset({"integer", "fraction"})
_KIND_OF = {type(None): "null", bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
_FORMAT_TYPES = {"date-time": FieldType.TIMESTAMP, "date": FieldType.DATE, "uuid": FieldType.UUID}
_BOUNDS = CONSTRAINT_KEYWORDS["number"]
# For each kind of value: the keywords that become constraints, and below, those that a shape cannot express.
_CONSTRAINTS = CONSTRAINT_KEYWORDS | {"integer": _BOUNDS, "fraction": _BOUNDS}
_BEYOND_SHAPES = {
    "string": {"contentEncoding", "contentMediaType"},
    "array": {"prefixItems", "contains", "unevaluatedItems"},
    "object": {"patternProperties", "propertyNames", "dependentRequired", "dependentSchemas"},
}
_NOTHING: dict[str, Any] = {"not": True}


class _TooLarge(Exception):
    pass


def shape_of(schema: JsonSchema, place_of: Callable[[Subschema], Place]) -> Shape:
    budget = _SPARE_SHAPES + 2 * sum(1 for _ in schema.walk())
    for levels in _LEVELS:
        with suppress(_TooLarge):
            return _Shaper(schema, place_of, levels, budget).shape([schema.linked], ())
    return _Shaper(schema, place_of, 1, float("inf")).shape([schema.linked], ())


class _Shaper:
    def __init__(self, schema: JsonSchema, place_of: Callable[[Subschema], Place], levels: int, budget: float) -> None:
        self._schema = schema
        self._place_of = place_of
        self._levels = levels
        self._budget = budget

    def shape(self, schemas: Sequence[Subschema], around: tuple[frozenset[int], ...]) -> Shape:
        """Returns the shape of a value that must satisfy all of `schemas`."""
        self._budget -= 1
        if self._budget < 0:
            raise _TooLarge
        parts = self._parts(schemas)
        kinds = self._kinds(parts)
        parts, is_whole = self._with_unions(parts)
        shape = _scalar_shape(parts, kinds)
        key = frozenset(id(part) for part in parts if part.keys() & {"properties", "items", "additionalProperties"})
        if key and (key in around or len(around) >= self._levels):
            is_whole = False
        elif "object" in kinds:
            shape = self._with_fields(shape, parts, (*around, key))
        elif shape.type is FieldType.ARRAY:
            items = [part["items"] for part in parts if "items" in part and "prefixItems" not in part]
            shape = replace(shape, element=self.shape(items, (*around, key)))
        if shape.type is FieldType.ANY and (key or shape.fields):
            is_whole = False
        descriptions = (text for part in parts if isinstance(text := part.get("description"), str))
        return replace(
            shape,
            opaque=shape.opaque or not is_whole,
            description=next(descriptions, "").strip() or None,
            deprecated=Deprecation() if any(part.get("deprecated") is True for part in parts) else None,
            place=self._place_of(schemas[0]) if schemas else None,
        )

    def _parts(self, schemas: Iterable[Subschema]) -> _Parts:
        """Returns the schemas, and all that they include through `$ref` and `allOf`."""
        parts: dict[int, dict[str, Any]] = {}
        waiting = list(schemas)
        for schema in waiting:
            part = _NOTHING if schema is False else schema
            if isinstance(part, dict) and id(part) not in parts:
                parts[id(part)] = part
                waiting += [self._schema.resolve(part["$ref"])] if "$ref" in part else []
                waiting += part.get("allOf", ())
        return list(parts.values())

    def _kinds(self, parts: _Parts) -> frozenset[str]:
        kinds = _KINDS
        for part in parts:
            if (types := stated_types(part)) is not None:
                kinds &= {*types, *(_NUMBER if "number" in types else ())}
            if (values := _listed(part)) is not None:
                kinds &= {_KIND_OF.get(type(value), "fraction") for value in values}
            for _, branches in _unions(part):
                kinds &= frozenset().union(*(self._kinds(self._parts([branch])) for branch in branches))
        return frozenset() if _NOTHING in parts else kinds

    def _with_unions(self, parts: _Parts) -> tuple[_Parts, bool]:
        """Adds the unions that only allow null or only list values. Also returns whether no other logic remains."""
        parts, is_whole = list(parts), True
        for part in parts:
            is_whole &= "not" not in part and not ("if" in part and part.keys() & {"then", "else"})
            for keyword, branches in _unions(part):
                each = [self._parts([branch]) for branch in branches]
                kinds = [self._kinds(branch) for branch in each]
                others = [branch for branch, its_kinds in zip(each, kinds, strict=True) if its_kinds - {"null"}]
                listed = [_only_listed(branch, self._kinds(branch)) for branch in others]
                values = [value for branch in listed for value in branch or ()]
                is_whole &= keyword == "anyOf" or sum("null" in its_kinds for its_kinds in kinds) < 2
                if len(others) == 1:
                    parts += others[0]
                elif None not in listed and (keyword == "anyOf" or len(set(map(repr, values))) == len(values)):
                    parts.append({"enum": values})
                else:
                    is_whole = False
        return parts, is_whole

    def _with_fields(self, shape: Shape, parts: _Parts, around: tuple[frozenset[int], ...]) -> Shape:
        required = dict.fromkeys(name for part in parts for name in part.get("required", ()))
        names = dict.fromkeys(name for part in parts for name in part.get("properties", ())) | required
        limits = [self._limit_on_others(part) for part in parts]
        others = [limit for limit in limits if limit is not None and limit[1] not in (True, {})]
        fields = {}
        for name in names:
            schemas = [part["properties"][name] for part in parts if name in part.get("properties", ())]
            schemas += [schema for exempt, schema in others if name not in exempt]
            fields[name] = replace(self.shape(schemas, around), required=name in required)
        # A field that is named `[]` is left out, because a path cannot tell it from an array's items.
        opaque = shape.opaque or None in limits or fields.pop(EACH, None) is not None
        if any(schema is False for _, schema in others):
            shape = replace(
                shape, additional_fields=AdditionalFields.ALLOW if EACH in names else AdditionalFields.REJECT
            )
        elif others and shape.type is FieldType.OBJECT and EACH not in names:
            element = self.shape([schema for _, schema in others], around)
            shape = replace(shape, type=FieldType.OBJECT if fields else FieldType.MAP, element=element)
        fields.pop(EACH, None)
        if shape.type is not FieldType.MAP and (shape.constraints.min_items or shape.constraints.max_items) is not None:
            shape, opaque = replace(shape, constraints=replace(shape.constraints, min_items=None, max_items=None)), True
        return replace(shape, fields=fields, opaque=opaque)

    def _limit_on_others(self, part: dict[str, Any]) -> tuple[set[str], Subschema] | None:
        """Returns the fields that `part` names and the schema for all others, or None if that depends on the event."""
        if "additionalProperties" in part:
            return (
                None if "patternProperties" in part else (set(part.get("properties", ())), part["additionalProperties"])
            )
        if part.get("unevaluatedProperties", True) is True:
            return set(), True
        included = self._parts([part])
        varying = IN_PLACE - {"allOf", "not"} | {"patternProperties", "additionalProperties", "unevaluatedProperties"}
        if any(
            (other.keys() & varying) - ({"unevaluatedProperties"} if other is part else set()) for other in included
        ):
            return None
        return {name for other in included for name in other.get("properties", ())}, part["unevaluatedProperties"]


def _unions(part: dict[str, Any]) -> list[tuple[str, list[Subschema]]]:
    return [(keyword, part[keyword]) for keyword in ("anyOf", "oneOf") if keyword in part]


def _listed(part: dict[str, Any]) -> list[Any] | None:
    values: list[Any] | None = part.get("enum")
    if "const" not in part:
        return values
    return [part["const"]] if values is None or part["const"] in values else []


def _allowed(parts: _Parts, kinds: frozenset[str]) -> list[Any] | None:
    """Returns the values other than null that every `enum` and `const` allows."""
    lists = [values for part in parts if (values := _listed(part)) is not None]
    if not lists:
        return None
    first, *others = ({_identity(value): value for value in values} for values in lists)
    shared = (value for key, value in first.items() if value is not None and all(key in other for other in others))
    return [value for value in shared if _KIND_OF.get(type(value), "fraction") in kinds]


def _identity(value: Any) -> str:
    # A shape never lists arrays or objects as allowed values, so they need not be told apart.
    return "container" if isinstance(value, list | dict) else repr(value)


def _only_listed(parts: _Parts, kinds: frozenset[str]) -> list[Any] | None:
    is_plain = all(part.keys() <= {"enum", "const", "type", "$ref", *ANNOTATIONS} for part in parts)
    return _allowed(parts, kinds) if is_plain else None


def _scalar_shape(parts: _Parts, kinds: frozenset[str]) -> Shape:
    """Returns the shape without its fields and items."""
    nullable, kinds = "null" in kinds, kinds - {"null"}
    if kinds and kinds <= _NUMBER:
        field_type = FieldType.NUMBER if "fraction" in kinds else FieldType.INTEGER
    else:
        field_type = FieldType(*kinds) if len(kinds) == 1 else FieldType.ANY
    allowed = _allowed(parts, kinds)
    listable = bool(allowed) and not kinds & {"array", "object"}
    opaque = not listable and (allowed is not None or (field_type is FieldType.ANY and len(kinds) < len(_KINDS) - 1))
    opaque |= any(part.keys() & _BEYOND_SHAPES.get(kind, ()) for part in parts for kind in kinds)
    constraints, is_whole = _constraints(parts, kinds)
    if field_type is FieldType.ANY and (constraints.min_items, constraints.max_items) != (None, None):
        constraints, is_whole = replace(constraints, min_items=None, max_items=None), False
    if field_type is FieldType.STRING and constraints.format in _FORMAT_TYPES and allowed is None:
        field_type, constraints = _FORMAT_TYPES[constraints.format], replace(constraints, format=None)
        if field_type is not FieldType.UUID and constraints.stated():
            constraints, is_whole = Constraints(), False
    return Shape(
        field_type,
        nullable=nullable,
        allowed_values=tuple(exact(it) if is_number(it) else it for it in allowed or ()) if listable else None,
        constraints=constraints,
        encoding=Encoding.RFC3339 if field_type is FieldType.TIMESTAMP else None,
        opaque=opaque or not is_whole,
    )


def _constraints(parts: _Parts, kinds: frozenset[str]) -> tuple[Constraints, bool]:
    """Returns the tightest constraints, and whether they are complete. A shape holds one pattern, format and step."""
    names = {keyword: name for kind in kinds for keyword, name in _CONSTRAINTS.get(kind, {}).items()}
    constraints, is_whole = Constraints(), True
    for part in parts:
        stated: dict[str, Any] = {
            names[keyword]: Decimal(str(value)) if keyword in _BOUNDS else value
            for keyword, value in part.items()
            if keyword in names and value is not False
        }
        before = constraints.stated()
        is_whole &= all(
            before.get(key, stated[key]) == stated[key] for key in stated.keys() & {"pattern", "format", "multiple_of"}
        )
        constraints = tighter(constraints, Constraints(**stated))
    return constraints, is_whole
