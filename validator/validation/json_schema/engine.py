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


class _Keyword:
    """Gives the engine a keyword of our own, which `holds(argument, value)` decides."""

    def __init__(self, holds: Callable[[Any, Any], bool], _parent: object, argument: Any, _path: object) -> None:
        self._holds = holds
        self._argument = argument

    def validate(self, value: Any) -> None:
        if not self._holds(self._argument, value):
            raise ValueError


def _budgeted_pattern(pattern: str, value: Any) -> bool:
    """Takes the place of a `pattern` that needs backtracking, so that it draws on the record's budget."""
    return type(value) is not str or matcher(pattern)(value)


def _budgeted_keys(patterns: list[str], value: Any) -> bool:
    """Charges for `patternProperties` that backtrack. The engine still runs them, as other keywords depend on that."""
    return type(value) is not dict or all(pay_for_match(pattern, key) for pattern in patterns for key in value)


def _holds_json(codec: JsonCodec, is_base64: bool, value: Any) -> bool:
    """Checks `contentMediaType`. The engine's own check lets a repeated key through, and has no limit on memory."""
    try:
        if isinstance(value, str):
            codec.decode(b64decode(value) if is_base64 else value.encode())
    except DecodeError:
        return False
    return True


class Engine:
    def __init__(self, schema: JsonSchema, options: ReadOptions) -> None:
        self.schema = schema
        self._keywords: dict[str, Any] = {
            "noRepeats": partial(_Keyword, lambda _, items: not has_repeats(items)),
            "budgetedPattern": partial(_Keyword, _budgeted_pattern),
            "budgetedKeys": partial(_Keyword, _budgeted_keys),
            "holdsJson": partial(_Keyword, partial(_holds_json, JsonCodec(options))),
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
        root = self.schema.linked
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
        result["holdsJson"] = "contentEncoding" in schema
    for name in filter(schema.__contains__, _OLDER_DRAFTS):
        result.setdefault("allOf", []).append({"$ref": f"{_DOCUMENT}:{name}"})
    if "pattern" in result and needs_backtracking(result["pattern"]):
        result["budgetedPattern"] = result.pop("pattern")
    if costly := list(filter(needs_backtracking, result.get("patternProperties", ()))):
        return {"if": {"budgetedKeys": costly}, "then": result, "else": False}
    return result
