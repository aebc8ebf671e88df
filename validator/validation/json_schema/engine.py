"""Compiles a linked schema, or any part of one, into a test that runs in Rust."""

from base64 import b64decode
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import jsonschema_rs

from validator.contract import json_schema as linked
from validator.contract.json_schema import PLAIN_INTEGER, JsonSchema, Subschema
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.json.codec import JsonCodec
from validator.validation.fields.constraints import has_repeats
from validator.validation.patterns import BOUNDED_ENGINE, LINEAR_ENGINE, matcher, needs_backtracking, pay_for_match
from validator.validation.string_formats import OWN_FORMATS, with_strict_format

Test = Callable[[Any], bool]

_DRAFT_4 = "http://json-schema.org/draft-04/schema#"
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
# The engine asserts these keywords only under older drafts, so a schema that has one refers to the schema here.
_OLDER_DRAFTS: dict[str, dict[str, Any]] = {
    PLAIN_INTEGER: {"$schema": _DRAFT_4, "type": ["integer", "null", "boolean", "string", "array", "object"]},
    "contentEncoding": {"$schema": _DRAFT_7, "contentEncoding": "base64"},
}
_DOCUMENT = "urn:validator:schema"
# The engine takes quadratic time for items that round to the same double, so it gets only short arrays.
_UNIQUE = {"if": {"maxItems": 32}, "then": {"uniqueItems": True}, "else": {"noRepeats": True}}


class _NoRepeats:
    """Checks `uniqueItems` for a long array."""

    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: list[str | int]) -> None:
        pass

    def validate(self, instance: Any) -> None:
        if has_repeats(instance):
            raise ValueError


class _BudgetedPattern:
    """Takes the place of a `pattern` that needs backtracking, so that it draws on the record's budget."""

    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: list[str | int]) -> None:
        self._matches = matcher(value)

    def validate(self, instance: Any) -> None:
        if type(instance) is str and not self._matches(instance):
            raise ValueError


class _BudgetedKeys:
    """Charges for `patternProperties` that backtrack. The engine still runs them, as other keywords depend on that."""

    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: list[str | int]) -> None:
        self._patterns = value

    def validate(self, instance: Any) -> None:
        if type(instance) is dict and not all(pay_for_match(each, key) for each in self._patterns for key in instance):
            raise ValueError


class _HoldsJson:
    """Checks `contentMediaType`. The engine's own check lets a repeated key through, and has no limit on memory."""

    def __init__(self, codec: JsonCodec, parent_schema: dict[str, Any], value: Any, path: list[str | int]) -> None:
        self._decode = codec.decode
        self._is_base64 = "contentEncoding" in parent_schema

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str):
            try:
                self._decode(b64decode(instance) if self._is_base64 else instance.encode())
            except DecodeError:
                raise ValueError from None


class Engine:
    def __init__(self, schema: JsonSchema, options: ReadOptions) -> None:
        self._schema = schema
        self._keywords: dict[str, Any] = {
            "noRepeats": _NoRepeats,
            "budgetedPattern": _BudgetedPattern,
            "budgetedKeys": _BudgetedKeys,
            "holdsJson": partial(_HoldsJson, JsonCodec(options)),
        }
        self._tests: dict[int, Test] = {}
        patterns = [
            text for part in schema.walk() for text in (part.get("pattern"), *part.get("patternProperties", ()))
        ]
        self.backtracks = any(needs_backtracking(pattern) for pattern in patterns if pattern)
        # The bounded engine hands each pattern that does not need it to the linear one.
        self._patterns = BOUNDED_ENGINE if self.backtracks else LINEAR_ENGINE

    def test(self, subschema: Subschema) -> Test:
        """Returns the test for a part of the linked document, and compiles it on first use."""
        if id(subschema) not in self._tests:
            self._tests[id(subschema)] = self.compile(subschema)
        return self._tests[id(subschema)]

    def compile(self, subschema: Subschema) -> Test:
        return jsonschema_rs.Draft202012Validator(
            _for_engine(subschema),
            validate_formats=True,
            formats=OWN_FORMATS,
            keywords=self._keywords,
            pattern_options=self._patterns,
            registry=self._registry,
            offline=True,
        ).is_valid

    @cached_property
    def _registry(self) -> jsonschema_rs.Registry:
        root = self._schema.linked
        definitions = root.get("$defs", {}) if isinstance(root, dict) else {}
        document = {"$defs": {name: _for_engine(definition) for name, definition in definitions.items()}}
        older = [(f"{_DOCUMENT}:{name}", schema) for name, schema in _OLDER_DRAFTS.items()]
        return jsonschema_rs.Registry([(_DOCUMENT, document), *older])


def _for_engine(schema: Subschema) -> Subschema:
    """Rewrites a schema for the engine, with our own keywords where its own are too lenient or too costly."""
    if isinstance(schema, bool):
        return schema
    result: dict[str, Any] = {}
    for keyword, argument in schema.items():
        if keyword in linked.ANNOTATIONS or keyword == "$defs":
            continue
        if keyword in linked.HOLDS_ONE:
            argument = _for_engine(argument)
        elif keyword in linked.HOLDS_LIST:
            argument = [_for_engine(child) for child in argument]
        elif keyword in linked.HOLDS_MAP:
            argument = {name: _for_engine(child) for name, child in argument.items()}
        result[keyword] = _DOCUMENT + argument if keyword == "$ref" else argument
    result = with_strict_format(result)
    if result.pop("uniqueItems", False):
        result.setdefault("allOf", []).append(_UNIQUE)
    if "contentMediaType" in schema:
        result["holdsJson"] = True
    for name in filter(schema.__contains__, _OLDER_DRAFTS):
        result.setdefault("allOf", []).append({"$ref": f"{_DOCUMENT}:{name}"})
    if "pattern" in result and needs_backtracking(result["pattern"]):
        result["budgetedPattern"] = result.pop("pattern")
    if costly := list(filter(needs_backtracking, result.get("patternProperties", ()))):
        return {"if": {"budgetedKeys": costly}, "then": result, "else": False}
    return result
