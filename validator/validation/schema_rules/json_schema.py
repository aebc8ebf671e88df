"""Builds the graph of a JSON Schema."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from validator.contract.json_schema import JsonSchema, Subschema, stated_types
from validator.contract.schema_rules import SubjectRules
from validator.formats.codec import ReadOptions
from validator.validation.json_schema.engine import Engine
from validator.validation.schema_rules.graph import Graph, Member, Part, always, inline_rules, inline_tags, misplaced

# Past this many types, a subschema is no longer copied for each path that leads to it.
_MAX_PARTS = 50_000
_TYPE_NAMES = {"string": "STRING", "integer": "INT", "number": "DOUBLE", "boolean": "BOOLEAN", "array": "ARRAY"}

_Names = tuple[str, ...]


def json_schema_graph(schema: JsonSchema, subject: SubjectRules) -> Graph:
    return _Builder(schema, max((pattern.count(".") + 1 for pattern, _ in subject.tags), default=0)).build()


class _Builder:
    """Copies a shared subschema for each path to it, because `metadata.tags` names a JSON field by its path.

    A pattern of `depth` segments sees only the start and the end of a longer path, so recursion comes to an end.
    """

    def __init__(self, schema: JsonSchema, depth: int) -> None:
        self._schema, self._depth = schema, depth
        self._parts: dict[object, Part] = {}
        self._waiting: list[tuple[Part, _Names]] = []
        self._tests: dict[int, Callable[[Any], bool]] = {}
        self._unenforced: dict[str, None] = {}

    def build(self) -> Graph:
        root = self._part(self._schema.linked, ())
        for part, names in self._waiting:
            self._fill(part, part.source, names)
        return Graph(root, unenforced=list(self._unenforced))

    def _part(self, schema: Subschema, names: _Names, *, is_property: bool = False) -> Part:
        if not isinstance(schema, dict):
            return Part("COMBINED")
        depth = self._depth if len(self._parts) < _MAX_PARTS else 0
        key = id(schema), (names[:depth], names[depth:][-depth:]) if depth else None
        if key not in self._parts:
            part = self._parts[key] = Part(_type_name(schema), source=schema)
            self._waiting.append((part, names))
            # A property's rules belong to its `Member`. Anywhere else, rules are run on objects only.
            rules = [] if is_property else inline_rules(schema)
            if "object" in (stated_types(schema) or ["object"]):
                part.branches = [(Part("COMBINED", rules), _is_object)] if rules else []
            else:
                self._unenforced |= dict.fromkeys(misplaced(rule, "objects and their properties") for rule in rules)
        return self._parts[key]

    def _fill(self, part: Part, schema: dict[str, Any], names: _Names) -> None:
        for name, held in schema.get("properties", {}).items():
            if isinstance(held, dict):
                inner = self._part(held, (*names, name), is_property=True)
                part.fields[name] = Member(
                    ".".join(("$", *names, name)), inner, inline_tags(held), inline_rules(held), (name,)
                )
        if "items" in schema and "prefixItems" not in schema:
            part.element = self._part(schema["items"], names)
        referred = [self._schema.resolve(schema["$ref"])] if "$ref" in schema else []
        part.branches += [(self._part(each, names), always) for each in (*referred, *schema.get("allOf", ()))]
        for choices in (schema.get("anyOf", ()), schema.get("oneOf", ())):
            not_null = [each for each in choices if not (isinstance(each, dict) and each.get("type") == "null")]
            if len(not_null) == 1:
                part.branches.append((self._part(not_null[0], names), always))
            else:
                part.branches += [(self._choice(each, names), partial(self._fits, each)) for each in not_null]

    def _choice(self, schema: Subschema, names: _Names) -> Part:
        # Whether a branch applies depends on all that it says, and on all that it refers to.
        condition = schema, self._definitions if "$ref" in repr(schema) else None
        return Part("COMBINED", branches=[(self._part(schema, names), always)], condition=condition)

    @cached_property
    def _definitions(self) -> object:
        return self._schema.linked.get("$defs") if isinstance(self._schema.linked, dict) else None

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self._schema, ReadOptions())

    def _fits(self, schema: Subschema, value: Any) -> bool:
        if id(schema) not in self._tests:
            self._tests[id(schema)] = self._engine.test(schema)
        return self._tests[id(schema)](value)


def _is_object(value: object) -> bool:
    return type(value) is dict


def _type_name(schema: dict[str, Any]) -> str:
    if "enum" in schema or "const" in schema:
        return "ENUM"
    types = [name for name in stated_types(schema) or () if name != "null"]
    if len(types) > 1:
        return "ANY_PRIMITIVE"
    return _TYPE_NAMES.get(types[0], "RECORD") if types else "COMBINED"
