"""Works out which subschemas apply to a value, to its properties and to its items.

If a value fits no branch of an `anyOf` or `oneOf`, `Branch` helps to find the one that its producer meant.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from validator.contract.json_schema import JsonSchema, Subschema, stated_types
from validator.validation.json_schema.engine import Engine, Test
from validator.validation.patterns import matcher


def in_place(engine: Engine, schema: dict[str, Any], value: Any) -> Iterator[Subschema]:
    """Yields the subschemas that the value itself must satisfy."""
    if "$ref" in schema:
        yield engine.schema.resolve(schema["$ref"])
    yield from schema.get("allOf", ())
    if "if" in schema:
        yield schema.get("then" if engine.test(schema["if"])(value) else "else", True)
    if type(value) is dict:
        yield from (subschema for name, subschema in schema.get("dependentSchemas", {}).items() if name in value)


def of_object(engine: Engine, schema: dict[str, Any], fields: dict[str, Any]) -> Iterator[tuple[str, Subschema]]:
    """Yields the name of each property with each subschema that applies to it."""
    yield from ((name, subschema) for name, subschema in schema.get("properties", {}).items() if name in fields)
    for pattern, subschema in schema.get("patternProperties", {}).items():
        yield from ((name, subschema) for name in filter(matcher(pattern), fields))
    if "additionalProperties" in schema:
        yield from ((name, schema["additionalProperties"]) for name in _unnamed([schema], fields))
    elif "unevaluatedProperties" in schema:
        others = list(_evaluating(engine, schema, fields))
        if not any("additionalProperties" in other or "unevaluatedProperties" in other for other in others):
            yield from ((name, schema["unevaluatedProperties"]) for name in _unnamed([schema, *others], fields))


def of_array(engine: Engine, schema: dict[str, Any], items: list[Any]) -> Iterator[tuple[Subschema, Iterable[int]]]:
    """Yields each subschema that applies to items, with the indexes of those items."""
    leading = schema.get("prefixItems", [])
    yield from ((subschema, [index]) for index, subschema in enumerate(leading[: len(items)]))
    if "items" in schema:
        yield schema["items"], range(len(leading), len(items))
    elif "unevaluatedItems" in schema:
        others = list(_evaluating(engine, schema, items))
        if not any("items" in other or "unevaluatedItems" in other for other in others):
            first = max(len(part.get("prefixItems", ())) for part in (schema, *others))
            contained = [engine.test(part["contains"]) for part in (schema, *others) if "contains" in part]
            rest = (index for index in range(first, len(items)) if not any(it(items[index]) for it in contained))
            yield schema["unevaluatedItems"], rest


def _evaluating(engine: Engine, schema: dict[str, Any], value: Any) -> Iterator[dict[str, Any]]:
    """Yields the subschemas whose properties and items count as evaluated for `unevaluated...` keywords.

    A subschema that had to pass counts even if it failed. It has its own violation, and its properties should not
    be reported as unknown too.
    """
    parts = list(in_place(engine, schema, value))
    if "if" in schema and engine.test(schema["if"])(value):
        parts.append(schema["if"])
    for branches in (schema.get("anyOf", []), schema.get("oneOf", [])):
        parts += [branch for branch in branches if engine.test(branch)(value)] or branches
    for part in parts:
        if isinstance(part, dict):
            yield part
            yield from _evaluating(engine, part, value)


def _unnamed(schemas: list[dict[str, Any]], fields: Iterable[str]) -> Iterator[str]:
    named = {name for schema in schemas for name in schema.get("properties", ())}
    patterns = [matcher(pattern) for schema in schemas for pattern in schema.get("patternProperties", ())]
    return (name for name in fields if name not in named and not any(matches(name) for matches in patterns))


@dataclass(frozen=True)
class Branch:
    """The features that distinguish one branch of an `anyOf` or `oneOf` from the others."""

    schema: Subschema
    types: list[str]
    has_type: Test
    # These are the branch's own `enum` or `const` values, if it has any.
    values: list[Any] | None
    # A tag is a property with an `enum` or `const`, such as `kind`.
    tags: dict[str, tuple[list[Any], Test]]
    required: frozenset[str]
    fields: frozenset[str]

    def refuses_tag(self, name: str, event: dict[str, Any]) -> bool:
        return name in self.tags and name in event and not self.tags[name][1](event[name])


def branch_of(subschema: Subschema, engine: Engine) -> Branch:
    schema = engine.schema
    parts = list(_included(subschema, schema))
    types = next((types for part in parts if (types := stated_types(part))), [])
    properties = [(name, child) for part in parts for name, child in part.get("properties", {}).items()]
    listed = ((name, _listed(child, schema), child) for name, child in properties)
    # Where a base schema and its extension both list values, the shorter list is the one to use.
    tags = sorted(((name, values, child) for name, values, child in listed if values), key=lambda tag: -len(tag[1]))
    return Branch(
        subschema,
        types,
        engine.compile({"type": types} if types else subschema is not False),
        _listed(subschema, schema),
        {name: (values, engine.test(child)) for name, values, child in tags},
        frozenset(name for part in parts for name in part.get("required", ())),
        frozenset(name for name, _ in properties),
    )


def shared_tags(branches: list[Branch]) -> list[str]:
    """Returns the tags that every branch has, with values that differ. Those with the fewest values come first."""
    first, *others = branches
    shared = [name for name in first.tags if all(name in other.tags for other in others)]
    distinguishing = [name for name in shared if any(other.tags[name][0] != first.tags[name][0] for other in others)]
    return sorted(distinguishing, key=lambda name: sum(len(branch.tags[name][0]) for branch in branches))


def closest(branches: list[Branch], event: dict[str, Any]) -> list[Branch]:
    """Returns the branches whose constants the event matches best, and of those the ones with most of its fields."""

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
