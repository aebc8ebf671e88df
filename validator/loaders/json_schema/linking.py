"""Rewrites a schema of any draft, with all that it refers to, as the one document that `JsonSchema` describes."""

import re
from collections import deque
from collections.abc import Mapping
from typing import Any

from validator.contract import json_schema as linked
from validator.contract.json_schema import DEFINITIONS, PLAIN_INTEGER, Draft, Subschema
from validator.contract.schema_rules import INLINE_RULES, INLINE_TAGS
from validator.errors import ContractError, Place, Problem
from validator.files.documents.nodes import MapNode, Node, ScalarNode, to_data
from validator.loaders.json_schema.drafts import EARLY_DRAFTS, OPENAPI_ANNOTATIONS
from validator.loaders.json_schema.resolver import RECURSIVE_ANCHOR, Located, Resolver, Resource
from validator.loaders.json_schema.unenforced import Unenforced
from validator.validation.patterns import pattern_problem, usable_pattern
from validator.validation.string_formats import KNOWN_FORMATS

MAX_SUBSCHEMAS = 100_000

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_CONTAINS = ("contains", "minContains", "maxContains")
_ASSERTED_CONTENT = {"contentEncoding": "base64", "contentMediaType": "application/json"}
_ONLY_DESCRIBES = "'{}' only describes the text, so it is not enforced"
# These keywords are left out of the linked document. They only serve to resolve references, or are annotations.
_DROPPED = {
    *("$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary", "$defs", "definitions"),
    *("title", "examples", "readOnly", "writeOnly", "$comment"),
}

# The dynamic scope: for each dynamic anchor, the outermost resource on the way to this schema that has it.
_Scope = Mapping[str, Resource]


class Linker:
    """Links one schema. A subschema is copied for each dynamic scope that reaches it, so every reference is static."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._names: dict[object, str] = {}
        self._referred_to: set[str] = set()
        self._waiting: deque[tuple[str, Located, _Scope]] = deque()
        self._early_contains: list[dict[str, Any]] = []
        self._has_unevaluated_items = False
        self.problems: list[Problem] = []
        self.unenforced = Unenforced()
        # Where each linked schema was written, by its `id`. The schema is kept too, so that its `id` is not reused.
        self.places: dict[int, tuple[Place, Subschema]] = {}

    def link(self, entry: Located) -> Subschema:
        first = self._define(entry, {}, "root")
        definitions = {}
        while self._waiting:
            name, target, scope = self._waiting.popleft()
            definitions[name] = self._schema(target, scope)
        if self._has_unevaluated_items:
            # Before 2020-12, `contains` left items unevaluated. A double `not` has the same effect.
            for schema in self._early_contains:
                _conjoin(schema, {"not": {"not": {key: schema.pop(key) for key in _CONTAINS if key in schema}}})
        root: Subschema = {"$ref": DEFINITIONS + first} if first in self._referred_to else definitions.pop(first)
        if definitions and isinstance(root, dict):
            root["$defs"] = definitions
        return root

    def _define(self, target: Located, scope: _Scope, hint: str) -> str:
        scope = _entering(target.resource, scope)
        key = id(target.node), target.resource, frozenset(scope.items())
        if key not in self._names:
            self._names[key] = f"{re.sub(r'[^A-Za-z0-9]+', '_', hint)[-60:]}-{len(self._names)}"
            self._waiting.append((self._names[key], target, scope))
        return self._names[key]

    def _schema(self, at: Located, scope: _Scope) -> Subschema:
        at = self._resolver.unwrapped(at)
        node, dialect = at.node, at.resource.dialect
        if not isinstance(node, MapNode):
            return isinstance(node, ScalarNode) and node.value is True
        if len(self.places) >= MAX_SUBSCHEMAS:
            message = f"the schema has more than the limit of {MAX_SUBSCHEMAS:,} subschemas"
            raise ContractError(Problem(node.place, message, "Refer to shared parts with '$ref'."))
        schema: dict[str, Any] = {}
        self.places[id(schema)] = node.place, schema
        scope = _entering(at.resource, scope)
        keywords = self._resolver.keywords(node, dialect)
        self.problems += keywords.problems
        for keyword in node.entries:
            if keyword in (INLINE_RULES, INLINE_TAGS):
                schema[keyword] = to_data(node.entries[keyword])
            elif keyword not in dialect.keywords:
                self.unenforced.keyword(keyword, dialect.draft, node.key_places[keyword])
        values = self._enforced(keywords.values, node, dialect.draft)
        self.unenforced.ineffective_keywords(values, node.key_places)
        if dialect.is_openapi_3_0:
            self._apply_openapi(values, node)
        for keyword, value in values.items():
            if keyword not in _REFERENCES:
                schema[keyword] = self._with_subschemas(value, at, scope)
        self._modernise(schema, dialect.draft)
        for keyword in _REFERENCES:
            if keyword in values and (reference := self._reference(keyword, values[keyword], at, scope)):
                if "$ref" in schema:
                    _conjoin(schema, {"$ref": reference})
                schema.setdefault("$ref", reference)
        return schema

    def _enforced(self, values: dict[str, Any], node: MapNode, draft: Draft) -> dict[str, Any]:
        kept = {}
        for keyword, value in values.items():
            place = node.key_places[keyword]
            if keyword in _DROPPED:
                continue
            if "$ref" in values and draft in EARLY_DRAFTS and keyword not in ("$ref", *linked.ANNOTATIONS):
                self.unenforced.add(
                    place, f"draft {draft} ignores '{keyword}' beside '$ref'", "Put both under 'allOf'."
                )
            elif keyword == "format" and value not in KNOWN_FORMATS:
                self.unenforced.format(value, place)
            elif keyword.startswith("content") and (draft is not Draft.DRAFT_7 or _ASSERTED_CONTENT[keyword] != value):
                self.unenforced.add(place, _ONLY_DESCRIBES.format(keyword))
            elif keyword == "additionalItems" and not isinstance(values.get("items"), list):
                self.unenforced.add(place, "'additionalItems' does nothing unless 'items' is a list", "Remove it.")
            else:
                kept[keyword] = value
        if "contentEncoding" in values and "contentEncoding" not in kept and kept.pop("contentMediaType", None):
            self.unenforced.add(node.key_places["contentMediaType"], _ONLY_DESCRIBES.format("contentMediaType"))
        if "patternProperties" in kept:
            written = kept["patternProperties"]
            # A respelt pattern may equal another key, whose schema must not be lost. An empty group keeps them apart.
            respelt = {key: usable_pattern(key) for key in written}
            keys = {key: f"{new}(?:)" if new != key and new in written else new for key, new in respelt.items()}
            kept["patternProperties"] = {keys[key]: held for key, held in written.items()}
        for pattern, held in kept.get("patternProperties", {}).items():
            if problem := pattern_problem(pattern):
                message = f"'patternProperties' cannot have the key {pattern[:60]!r}: {problem}"
                self.problems.append(Problem(held.place, message, "Check its brackets and escapes."))
        return kept

    def _apply_openapi(self, values: dict[str, Any], node: MapNode) -> None:
        """Rewrites OpenAPI 3.0's `nullable` and its exclusive flags as JSON Schema."""
        _move_exclusive_flags(values)
        if values.get("nullable") is True:
            if types := linked.stated_types(values):
                values["type"] = list(dict.fromkeys([*types, "null"]))
            else:
                message = "OpenAPI ignores 'nullable' without a 'type' beside it"
                self.unenforced.add(node.key_places["nullable"], message, "Put it beside the 'type'.")
        for keyword in OPENAPI_ANNOTATIONS:
            values.pop(keyword, None)

    def _with_subschemas(self, value: Any, at: Located, scope: _Scope) -> Any:
        if isinstance(value, Node):
            return self._schema(at.child(value), scope)
        if isinstance(value, list):
            return [self._with_subschemas(item, at, scope) for item in value]
        if isinstance(value, dict):
            return {key: self._with_subschemas(held, at, scope) for key, held in value.items()}
        return value

    def _modernise(self, schema: dict[str, Any], draft: Draft) -> None:
        if draft is Draft.DRAFT_4:
            _modernise_numbers(schema)
        if isinstance(schema.get("items"), list):
            if leading := schema.pop("items"):
                schema["prefixItems"] = leading
            if "additionalItems" in schema:
                schema["items"] = schema.pop("additionalItems")
        for name, needs in schema.pop("dependencies", {}).items():
            keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            if schema.setdefault(keyword, {}).setdefault(name, needs) is not needs:
                _conjoin(schema, {keyword: {name: needs}})
        if "contains" in schema and draft is not Draft.DRAFT_2020:
            self._early_contains.append(schema)
        self._has_unevaluated_items |= "unevaluatedItems" in schema

    def _reference(self, keyword: str, written: str, at: Located, scope: _Scope) -> str | None:
        assert isinstance(at.node, MapNode)
        try:
            target = self._resolver.resolve(written, at.resource, at.node.key_places[keyword])
        except ContractError as error:
            self.problems += error.problems
            return None
        anchor = RECURSIVE_ANCHOR if keyword == "$recursiveRef" else written.partition("#")[2]
        if keyword != "$ref" and anchor in scope and target.resource.dynamic_anchors.get(anchor) is target.node:
            target = Located(scope[anchor].dynamic_anchors[anchor], scope[anchor])
        name = self._define(target, scope, written.rstrip("#").rpartition("/")[2])
        self._referred_to.add(name)
        return DEFINITIONS + name


def _entering(resource: Resource, scope: _Scope) -> _Scope:
    return {**dict.fromkeys(resource.dynamic_anchors, resource), **scope} if resource.dynamic_anchors else scope


def _conjoin(schema: dict[str, Any], other: Subschema) -> None:
    schema.setdefault("allOf", []).append(other)


def _move_exclusive_flags(schema: dict[str, Any]) -> None:
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)


def _modernise_numbers(schema: dict[str, Any]) -> None:
    _move_exclusive_flags(schema)
    types = linked.stated_types(schema) or ()
    if "integer" in types and "number" not in types:
        schema[PLAIN_INTEGER] = True
