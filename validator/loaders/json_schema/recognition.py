"""Tells a JSON Schema from a contract, and from the sample events and settings that may lie beside one."""

from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode
from validator.loaders.json_schema.drafts import ANY_DRAFT, Holds, draft_named
from validator.loaders.json_schema.keywords import TYPE_NAMES, is_schema

_CONTRACT_KEYS = ("fields", "schema")
_STRUCTURE = {"properties", "patternProperties", "items", "allOf", "anyOf", "oneOf", "$defs", "definitions"}


def may_be_schema(root: Node) -> bool:
    """A loose test, for a file that the user named and that is not a contract. Nearly any mapping is a valid schema."""
    if not isinstance(root, MapNode):
        return is_schema(root)
    known = root.entries.keys() & ANY_DRAFT.keys()
    return len(known) == len(root.entries) or any(
        ANY_DRAFT[keyword] is not Holds.ANNOTATION for keyword in known - {"id"}
    )


def is_surely_schema(root: Node) -> bool:
    """A strict test. An event can have a `type`, `items` or `$schema` too, and a schema can have a `name`."""
    if not isinstance(root, MapNode) or not root.entries.keys().isdisjoint(_CONTRACT_KEYS):
        return False
    stated, properties = root.entries.get("$schema"), root.entries.get("properties")
    # With a name and no type, the file is a contract that has `properties` in place of `fields`.
    is_named = "name" in root.entries
    return (
        (isinstance(stated, ScalarNode) and ("json-schema.org" in stated.text or draft_named(stated.text) is not None))
        or (_has_type(root) and not root.entries.keys().isdisjoint(_STRUCTURE | {"required"}))
        or (isinstance(properties, MapNode) and any(map(_has_type, properties.entries.values())) and not is_named)
        or not root.entries.keys().isdisjoint(("$ref", "$defs", "allOf", "anyOf", "oneOf"))
    )


def _has_type(node: Node) -> bool:
    stated = node.entries.get("type") if isinstance(node, MapNode) else None
    names = stated.items if isinstance(stated, ListNode) else [stated]
    return any(isinstance(name, ScalarNode) and name.text in TYPE_NAMES for name in names)
