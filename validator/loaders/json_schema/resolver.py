"""Resolves `$ref`. It indexes a schema's documents by URI and anchor, and reads each when it is first referred to.

The `referencing` library is not used: it works on plain data, which has no line numbers, and it cannot resolve a
relative reference under a scheme that `urljoin` does not know, such as `iglu://`.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

import jsonschema_rs

from validator.contract.json_schema import Draft
from validator.errors import ContractError, Place, Problem, suggest
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode
from validator.files.documents.parsing import json_nodes
from validator.loaders.json_schema import drafts
from validator.loaders.json_schema.addresses import Finder, address_of, as_relative_path, is_absolute, join
from validator.loaders.json_schema.asyncapi import Payload, payload_in
from validator.loaders.json_schema.drafts import EARLY_DRAFTS, KEYWORDS, OPENAPI_KEYWORDS, Holds
from validator.loaders.json_schema.keywords import Keywords, is_schema, read_keywords
from validator.loaders.sources import SourceFile
from validator.verdict import pointer_steps

# `$recursiveAnchor` works as a dynamic anchor with no name.
RECURSIVE_ANCHOR = ""

_META_SCHEMA = re.compile(r"https?://json-schema\.org/(draft-0[467]/schema|draft/20(?:19-09|20-12)/[a-z/-]+)")
_VOCABULARIES = {
    "validation": {
        *("type", "enum", "const", "multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
        *("minLength", "maxLength", "pattern", "minItems", "maxItems", "uniqueItems", "minContains", "maxContains"),
        *("minProperties", "maxProperties", "required", "dependentRequired"),
    },
    "applicator": {
        *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "prefixItems", "items"),
        *("additionalItems", "contains", "properties", "patternProperties", "additionalProperties", "propertyNames"),
    },
}


@dataclass(frozen=True)
class Dialect:
    draft: Draft
    keywords: Mapping[str, Holds]
    inferred: bool = False
    # True in an OpenAPI 3.0 document, and in the files that it refers to unless they name a draft.
    is_openapi_3_0: bool = False


@dataclass(eq=False)
class Resource:
    """A document, or a part of one that has its own `$id`."""

    address: str
    root: Node
    dialect: Dialect
    anchors: dict[str, Node] = field(default_factory=dict)
    dynamic_anchors: dict[str, Node] = field(default_factory=dict)
    embedded: dict[int, "Resource"] = field(default_factory=dict)


class Located(NamedTuple):
    node: Node
    resource: Resource

    def child(self, node: Node) -> "Located":
        return Located(node, self.resource.embedded.get(id(node), self.resource))


class Resolver:
    def __init__(self, file: SourceFile, assumed: Draft | None) -> None:
        self._sources = file.sources
        self._finder = Finder(file)
        self._resources: dict[str, Resource] = {}
        self._files: dict[str, Resource] = {}
        self._keywords: dict[tuple[int, int], Keywords] = {}
        self._payloads: dict[tuple[Resource, str], Resource] = {}
        self.unenforced: list[Problem] = []
        # The problems of every schema indexed so far, whether or not anything refers to it.
        self.problems: list[Problem] = []
        dialect = Dialect(assumed, KEYWORDS[assumed]) if assumed else None
        self.root = self._add(address_of(file.path), file.root, dialect)
        self._files[file.sources.real_path(file.path)] = self.root

    def keywords(self, schema: MapNode, dialect: Dialect) -> Keywords:
        key = id(schema), id(dialect.keywords)
        if key not in self._keywords:
            self._keywords[key] = read_keywords(schema, dialect.keywords)
        return self._keywords[key]

    def resolve(self, reference: str, origin: Resource, place: Place) -> Located:
        """Returns the schema that a reference leads to, or raises `ContractError`."""
        target = self.locate(reference, origin, place)
        if not is_schema(target.node):
            raise ContractError(Problem(place, f"{reference!r} leads to something that is no schema", "Correct it."))
        return target

    def unwrapped(self, at: Located) -> Located:
        """Steps into an AsyncAPI message or wrapper, and raises `ContractError` if it holds no JSON Schema."""
        while payload := payload_in(at.node, self.root.root):
            if payload.problem is None:
                at = Located(payload.schema, self._in_format(payload, at.resource))
            elif self._sources.is_history:
                # A stored version cannot be corrected, so it loads, and the wrapper is listed as not enforced.
                break
            else:
                raise ContractError(payload.problem)
        return at

    def _in_format(self, payload: Payload, outer: Resource) -> Resource:
        """Returns the document as the dialect that an AsyncAPI `schemaFormat` names would read it."""
        if payload.is_openapi:
            dialect = replace(outer.dialect, keywords=OPENAPI_KEYWORDS[outer.dialect.draft], is_openapi_3_0=True)
        elif payload.draft:
            dialect = Dialect(payload.draft, KEYWORDS[payload.draft])
        else:
            return outer
        if dialect == outer.dialect:
            return outer
        return self._payloads.setdefault((outer, payload.media_type), replace(outer, dialect=dialect))

    def locate(self, reference: str, origin: Resource, place: Place) -> Located:
        """Returns whatever a reference points to, or raises `ContractError`."""
        written, _, fragment = reference.partition("#")
        resource = self._resource(written, origin, place) if written else origin
        fragment = unquote(fragment)
        if fragment and not fragment.startswith("/"):
            if fragment not in resource.anchors:
                hint = suggest(fragment, resource.anchors) if resource.anchors else "A path starts with '#/'."
                raise ContractError(Problem(place, f"{reference!r} names no anchor", hint))
            return Located(resource.anchors[fragment], resource)
        target = Located(resource.root, resource)
        for step in pointer_steps(fragment):
            inside = _contents(target.node)
            if step not in inside:
                hint = suggest(step, inside) if inside else "Correct the path."
                raise ContractError(Problem(place, f"{reference!r} leads nowhere: there is no {step!r}", hint))
            target = target.child(inside[step])
        return target

    def _resource(self, written: str, origin: Resource, place: Place) -> Resource:
        address = join(origin.address, written)
        if address in self._resources:
            return self._resources[address]
        path = self._finder.mapped(address, written)
        if path is None and (relative := as_relative_path(written)):
            return self._resource(relative, origin, place)
        path = path or self._finder.nearby(address, written, origin.address, place.file)
        if path is not None:
            real = self._sources.real_path(path)
            if real not in self._files:
                self._files[real] = self._add(address, self._sources.read_nodes(path), origin.dialect)
            return self._files[real]
        if (standard := _META_SCHEMA.fullmatch(address)) and (root := _meta_schema(standard[1])):
            return self._add(address, root, None)
        if is_absolute(written):
            message = f"{written!r} is not among the local files, and nothing is ever fetched"
            hint = f"Save the schema, and map the address to it under 'refs': {{{written!r}: path/to/file.json}}."
        else:
            message = f"{written!r} names no file that can be read"
            hint = "Check the path, which is relative to this file, or map it to a file under 'refs'."
        raise ContractError(Problem(place, message, hint))

    def _add(self, address: str, root: Node, assumed: Dialect | None) -> Resource:
        resource = Resource(address, root, self._dialect(root, assumed))
        self._resources[address] = resource
        self._index(root, resource)
        return resource

    def _index(self, node: Node, resource: Resource) -> None:
        if not isinstance(node, MapNode):
            return
        resource = self._identify(node, resource)
        keywords = self.keywords(node, resource.dialect)
        self.problems += keywords.problems
        values = keywords.values
        for keyword in ("$anchor", "$dynamicAnchor"):
            if keyword in values:
                resource.anchors[values[keyword]] = node
        if "$dynamicAnchor" in values:
            resource.dynamic_anchors[values["$dynamicAnchor"]] = node
        if values.get("$recursiveAnchor") and node is resource.root:
            resource.dynamic_anchors[RECURSIVE_ANCHOR] = node
        for keyword, held in node.entries.items():
            for child in drafts.held_schemas(held, resource.dialect.keywords.get(keyword)):
                self._index(child, resource)

    def _identify(self, node: MapNode, outer: Resource) -> Resource:
        """Returns the resource that `node` starts, or else the one that it is in."""
        is_root = node is outer.root
        named = not is_root and not node.entries.keys().isdisjoint(("$id", "id"))
        dialect = self._dialect(node, outer.dialect) if named else outer.dialect
        values = self.keywords(node, dialect).values
        if "$ref" in values and dialect.draft in EARLY_DRAFTS and not is_root:
            return outer
        written, _, anchor = values.get("$id", values.get("id", "")).partition("#")
        resource = outer
        if written:
            address = join(outer.address, written)
            if not is_root:
                resource = outer.embedded[id(node)] = Resource(address, node, dialect)
            resource.address = address
            self._resources.setdefault(address, resource)
        if anchor:
            resource.anchors[anchor] = node
        return resource

    def _dialect(self, root: Node, assumed: Dialect | None) -> Dialect:
        stated = _contents(root).get("$schema")
        if isinstance(stated, ScalarNode):
            if draft := drafts.draft_named(stated.text):
                return Dialect(draft, KEYWORDS[draft])
            if drafts.is_unsupported_draft(stated.text):
                message = f"'$schema' names {stated.text!r}, and only drafts {', '.join(Draft)} can be read"
                raise ContractError(Problem(stated.place, message, "Convert the schema to one of them."))
        version = _contents(root).get("openapi")
        is_openapi = isinstance(version, ScalarNode) and version.text.startswith("3.0")
        is_openapi |= assumed is not None and assumed.is_openapi_3_0
        if assumed is None or assumed.inferred:
            draft = drafts.inferred_draft(root)
            assumed = Dialect(draft, KEYWORDS[draft], inferred=True)
        if is_openapi:
            assumed = replace(assumed, keywords=OPENAPI_KEYWORDS[assumed.draft], is_openapi_3_0=True)
        return self._custom_dialect(stated, assumed) if isinstance(stated, ScalarNode) else assumed

    def _custom_dialect(self, stated: ScalarNode, assumed: Dialect) -> Dialect:
        address = stated.text.removesuffix("#")
        path = self._finder.mapped(address, address)
        meta = _contents(self._sources.read_nodes(path)) if path else {}
        base = meta.get("$schema")
        draft = drafts.draft_named(base.text) if isinstance(base, ScalarNode) else None
        if draft is None:
            message = f"'$schema' names no known draft, so the schema is read as draft {assumed.draft}"
            self.unenforced.append(Problem(stated.place, message, "Set 'draft' if that is wrong."))
            return assumed
        dialect = Dialect(draft, KEYWORDS[draft])
        if "$vocabulary" not in meta:
            return dialect
        in_use = {vocabulary.rpartition("/")[2] for vocabulary in _contents(meta["$vocabulary"])}
        left_out = {keyword for name in _VOCABULARIES.keys() - in_use for keyword in _VOCABULARIES[name]}
        return replace(dialect, keywords={key: holds for key, holds in dialect.keywords.items() if key not in left_out})


def _contents(node: Node) -> Mapping[str, Node]:
    if isinstance(node, ListNode):
        return {str(index): item for index, item in enumerate(node.items)}
    return node.entries if isinstance(node, MapNode) else {}


@cache
def _meta_schema(name: str) -> Node | None:
    """Returns a standard meta-schema. jsonschema-rs bundles them, and adds one to a registry that refers to it."""
    address = f"{'http' if name.startswith('draft-') else 'https'}://json-schema.org/{name}"
    for draft in (
        jsonschema_rs.Draft202012,
        jsonschema_rs.Draft201909,
        jsonschema_rs.Draft7,
        jsonschema_rs.Draft6,
        jsonschema_rs.Draft4,
    ):
        try:
            registry = jsonschema_rs.Registry([("urn:meta", {"$ref": address})], draft=draft, retriever=_refuse)
            return json_nodes(json.dumps(registry.resolver("urn:meta").lookup(address).contents), address)
        except (ValueError, jsonschema_rs.ReferencingError):
            continue
    return None


def _refuse(address: str) -> bool:
    raise LookupError(address)
