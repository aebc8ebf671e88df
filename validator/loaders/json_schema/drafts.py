"""The names and keywords of each draft, and how to infer the draft of a schema that names none."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from validator.contract.json_schema import Draft
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode


class Holds(Enum):
    """What a keyword's value must be."""

    SCHEMA = auto()
    SCHEMAS = auto()
    SCHEMA_OR_SCHEMAS = auto()
    NAMED_SCHEMAS = auto()
    DEPENDENCIES = auto()
    NAMES = auto()
    NAMED_NAMES = auto()
    TYPES = auto()
    TEXT = auto()
    PATTERN = auto()
    FLAG = auto()
    COUNT = auto()
    NUMBER = auto()
    NUMBER_OR_FLAG = auto()
    STEP = auto()
    LIST = auto()
    VALUE = auto()
    # An annotation does not affect validity, so a wrong value is no reason to refuse the schema.
    ANNOTATION = auto()


def _each(names: str, holds: Holds) -> dict[str, Holds]:
    return dict.fromkeys(names.split(), holds)


_DRAFT_4 = {
    **_each("$schema id $ref format", Holds.TEXT),
    **_each("not additionalItems additionalProperties", Holds.SCHEMA),
    **_each("allOf anyOf oneOf", Holds.SCHEMAS),
    **_each("properties patternProperties definitions $defs", Holds.NAMED_SCHEMAS),
    **_each("minLength maxLength minItems maxItems minProperties maxProperties", Holds.COUNT),
    **_each("minimum maximum", Holds.NUMBER),
    **_each("exclusiveMinimum exclusiveMaximum uniqueItems", Holds.FLAG),
    **_each("title description default examples deprecated readOnly writeOnly $comment $vocabulary", Holds.ANNOTATION),
    "items": Holds.SCHEMA_OR_SCHEMAS,
    "dependencies": Holds.DEPENDENCIES,
    "required": Holds.NAMES,
    "type": Holds.TYPES,
    "pattern": Holds.PATTERN,
    "multipleOf": Holds.STEP,
    "enum": Holds.LIST,
}
_DRAFT_6 = {
    **{keyword: holds for keyword, holds in _DRAFT_4.items() if keyword != "id"},
    **_each("contains propertyNames", Holds.SCHEMA),
    **_each("exclusiveMinimum exclusiveMaximum", Holds.NUMBER),
    "$id": Holds.TEXT,
    "const": Holds.VALUE,
}
_DRAFT_7 = {**_DRAFT_6, **_each("if then else", Holds.SCHEMA), **_each("contentEncoding contentMediaType", Holds.TEXT)}
_DRAFT_2019 = {
    **_DRAFT_7,
    **_each("$anchor $recursiveRef", Holds.TEXT),
    **_each("unevaluatedItems unevaluatedProperties contentSchema", Holds.SCHEMA),
    **_each("minContains maxContains", Holds.COUNT),
    "$recursiveAnchor": Holds.FLAG,
    "dependentSchemas": Holds.NAMED_SCHEMAS,
    "dependentRequired": Holds.NAMED_NAMES,
}
_DRAFT_2020 = {
    **{key: holds for key, holds in _DRAFT_2019.items() if not key.startswith(("$recursive", "additionalItems"))},
    **_each("$dynamicAnchor $dynamicRef", Holds.TEXT),
    "items": Holds.SCHEMA,
    "prefixItems": Holds.SCHEMAS,
}
KEYWORDS = dict(zip(Draft, (_DRAFT_4, _DRAFT_6, _DRAFT_7, _DRAFT_2019, _DRAFT_2020), strict=True))
ANY_DRAFT = {**_DRAFT_2020, **_DRAFT_2019, **_DRAFT_4}
OPENAPI_ANNOTATIONS = ("nullable", "example", "externalDocs", "xml")
# OpenAPI 3.0 adds keywords of its own, and writes exclusive bounds as flags.
OPENAPI_KEYWORDS = {
    draft: {
        **keywords,
        **dict.fromkeys(OPENAPI_ANNOTATIONS, Holds.ANNOTATION),
        **_each("exclusiveMinimum exclusiveMaximum", Holds.NUMBER_OR_FLAG),
    }
    for draft, keywords in KEYWORDS.items()
}
# These drafts ignore the keywords beside a `$ref`.
EARLY_DRAFTS = (Draft.DRAFT_4, Draft.DRAFT_6, Draft.DRAFT_7)

_NAME = re.compile(r"(?:https?://(?:www\.)?json-schema\.org/)?(?:draft|v)?[-_/ ]?0?([\d_-]+)(?:/(?:hyper-)?schema)?#?")
_ALIASES = {"5": "4", "2019": "2019-09", "201909": "2019-09", "2020": "2020-12", "202012": "2020-12"}
_SNOWPLOW = "://iglucentral.com/schemas/com.snowplowanalytics.self-desc/"


def draft_named(name: object) -> Draft | None:
    """Recognises a draft by its number, name or meta-schema URI, as loosely as people write them."""
    text = str(name).strip().lower()
    if _SNOWPLOW in text:
        return Draft.DRAFT_4
    number = match[1].replace("_", "-") if (match := _NAME.fullmatch(text)) else ""
    return next((draft for draft in Draft if draft == _ALIASES.get(number, number)), None)


def is_unsupported_draft(address: str) -> bool:
    return draft_named(address) is None and "json-schema.org/draft-" in address


def inferred_draft(root: Node) -> Draft:
    """Returns the newest draft in which every keyword means what its author must have meant."""
    schemas = [schema.entries for schema in _schemas_in(root)]
    used = {keyword for entries in schemas for keyword in entries} & ANY_DRAFT.keys()
    bounds = (entries.get(key) for entries in schemas for key in ("exclusiveMinimum", "exclusiveMaximum"))
    if any(isinstance(bound, ScalarNode) and isinstance(bound.value, bool) for bound in bounds):
        return Draft.DRAFT_4
    if "id" in used and used <= _DRAFT_4.keys() and not used & {"exclusiveMinimum", "exclusiveMaximum"}:
        return Draft.DRAFT_4
    if used & {"$recursiveRef", "$recursiveAnchor"}:
        return Draft.DRAFT_2019
    if any(isinstance(entries.get("items"), ListNode) for entries in schemas):
        return Draft.DRAFT_7 if used - {"id"} <= _DRAFT_7.keys() else Draft.DRAFT_2019
    return Draft.DRAFT_2020


def _schemas_in(node: Node) -> Iterator[MapNode]:
    if isinstance(node, MapNode):
        yield node
        for keyword, held in node.entries.items():
            for child in held_schemas(held, ANY_DRAFT.get(keyword)):
                yield from _schemas_in(child)


def held_schemas(held: Node, holds: Holds | None) -> list[Node]:
    """Returns the nodes in a keyword's value that should be schemas."""
    if holds in (Holds.NAMED_SCHEMAS, Holds.DEPENDENCIES):
        return list(held.entries.values()) if isinstance(held, MapNode) else []
    if holds in (Holds.SCHEMA, Holds.SCHEMAS, Holds.SCHEMA_OR_SCHEMAS):
        return held.items if isinstance(held, ListNode) else [held]
    return []
