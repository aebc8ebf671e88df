"""Which subschemas apply to a value, and to each of its fields or items."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from validator.contract.json_schema import JsonSchema, Subschema, stated_types
from validator.validation.json_schema.engine import Engine, Test
from validator.validation.patterns import matcher


class Members:
    def __init__(self, schema: JsonSchema, engine: Engine) -> None:
        self._schema = schema
        self._test = engine.test

    def implied(self, schema: dict[str, Any], value: Any) -> Iterator[Subschema]:
        """The subschemas that the value itself must satisfy, each and all."""
        if "$ref" in schema:
            yield self._schema.resolve(schema["$ref"])
        yield from schema.get("allOf", ())
        if "if" in schema:
            yield schema.get("then" if self._test(schema["if"])(value) else "else", True)
        if type(value) is dict:
            yield from (held for name, held in schema.get("dependentSchemas", {}).items() if name in value)

    def of_object(self, schema: dict[str, Any], fields: dict[str, Any]) -> Iterator[tuple[str, Subschema]]:
        yield from ((name, held) for name, held in schema.get("properties", {}).items() if name in fields)
        for pattern, held in schema.get("patternProperties", {}).items():
            yield from ((name, held) for name in filter(matcher(pattern), fields))
        if "additionalProperties" in schema:
            yield from ((name, schema["additionalProperties"]) for name in _unnamed([schema], fields))
        elif "unevaluatedProperties" in schema:
            others = list(self._evaluating(schema, fields))
            if not any("additionalProperties" in other or "unevaluatedProperties" in other for other in others):
                yield from ((name, schema["unevaluatedProperties"]) for name in _unnamed([schema, *others], fields))

    def of_array(self, schema: dict[str, Any], items: list[Any]) -> Iterator[tuple[Subschema, Iterable[int]]]:
        leading = schema.get("prefixItems", [])
        yield from ((held, [index]) for index, held in enumerate(leading[: len(items)]))
        if "items" in schema:
            yield schema["items"], range(len(leading), len(items))
        elif "unevaluatedItems" in schema:
            others = list(self._evaluating(schema, items))
            if not any("items" in other or "unevaluatedItems" in other for other in others):
                first = max(len(part.get("prefixItems", ())) for part in (schema, *others))
                contained = [self._test(part["contains"]) for part in (schema, *others) if "contains" in part]
                rest = (index for index in range(first, len(items)) if not any(it(items[index]) for it in contained))
                yield schema["unevaluatedItems"], rest

    def _evaluating(self, schema: dict[str, Any], value: Any) -> Iterator[dict[str, Any]]:
        """The subschemas that evaluate parts of the value for `schema`.

        One that had to pass counts though it failed: it has its own violation, and its fields are not unknown too.
        """
        parts = list(self.implied(schema, value))
        if "if" in schema and self._test(schema["if"])(value):
            parts.append(schema["if"])
        for branches in (schema.get("anyOf", []), schema.get("oneOf", [])):
            parts += [branch for branch in branches if self._test(branch)(value)] or branches
        for part in parts:
            if isinstance(part, dict):
                yield part
                yield from self._evaluating(part, value)


def _unnamed(schemas: list[dict[str, Any]], fields: Iterable[str]) -> Iterator[str]:
    named = {name for schema in schemas for name in schema.get("properties", ())}
    patterns = [matcher(pattern) for schema in schemas for pattern in schema.get("patternProperties", ())]
    return (name for name in fields if name not in named and not any(matches(name) for matches in patterns))


@dataclass(frozen=True)
class Branch:
    """What tells one branch from the others."""

    schema: Subschema
    types: list[str]
    has_type: Test
    # The values that it lists for the value itself, if it lists any.
    values: list[Any] | None
    # The fields for which it lists values, such as `kind`.
    tags: dict[str, tuple[list[Any], Test]]
    required: frozenset[str]
    fields: frozenset[str]

    def refuses_tag(self, name: str, event: dict[str, Any]) -> bool:
        return name in self.tags and name in event and not self.tags[name][1](event[name])


def branch_of(subschema: Subschema, schema: JsonSchema, engine: Engine) -> Branch:
    parts = list(_included(subschema, schema))
    types = next((types for part in parts if (types := stated_types(part))), [])
    properties = [(name, held) for part in parts for name, held in part.get("properties", {}).items()]
    listed = ((name, _listed(held, schema), held) for name, held in properties)
    # Where a base and its extension both list values, the shorter list is the one that tells.
    tags = sorted(((name, values, held) for name, values, held in listed if values), key=lambda tag: -len(tag[1]))
    return Branch(
        subschema,
        types,
        engine.compile({"type": types} if types else subschema is not False),
        _listed(subschema, schema),
        {name: (values, engine.test(held)) for name, values, held in tags},
        frozenset(name for part in parts for name in part.get("required", ())),
        frozenset(name for name, _ in properties),
    )


def shared_tags(branches: list[Branch]) -> list[str]:
    """The fields for which every branch lists values, and not all the same ones. The most telling come first."""
    first, *others = branches
    shared = [name for name in first.tags if all(name in other.tags for other in others)]
    telling = [name for name in shared if any(other.tags[name][0] != first.tags[name][0] for other in others)]
    return sorted(telling, key=lambda name: sum(len(branch.tags[name][0]) for branch in branches))


def closest(branches: list[Branch], event: dict[str, Any]) -> list[Branch]:
    """Those whose fixed values the event has, and of those the ones that know the most of its fields."""

    def distance(branch: Branch) -> tuple[int, int]:
        wrong = sum(len(values) == 1 and branch.refuses_tag(name, event) for name, (values, _) in branch.tags.items())
        return wrong, -sum(name in event for name in branch.fields | branch.required)

    distances = [distance(branch) for branch in branches]
    least = min(distances)
    return [branch for branch, its_distance in zip(branches, distances, strict=True) if its_distance == least]


def _included(subschema: Subschema, schema: JsonSchema) -> Iterator[dict[str, Any]]:
    if isinstance(subschema, dict):
        yield subschema
        if "$ref" in subschema:
            yield from _included(schema.resolve(subschema["$ref"]), schema)
        for part in subschema.get("allOf", ()):
            yield from _included(part, schema)


def _listed(subschema: Subschema, schema: JsonSchema) -> list[Any] | None:
    lists = ([part["const"]] if "const" in part else part.get("enum") for part in _included(subschema, schema))
    return next((values for values in lists if values is not None), None)
