"""The keys of a contract as its author wrote them, and the custom property that carries them through ODCS."""

from collections.abc import Collection, Mapping
from typing import Any

from validator.contract.odcs import OWN_PROPERTY
from validator.files.documents.nodes import ListNode, MapNode, Node, is_null

Element = dict[str, Any]


def entries(node: Node | None, but: Collection[str] = ()) -> Element:
    return {key: held for key, held in node.entries.items() if key not in but} if isinstance(node, MapNode) else {}


def items(node: Node | None) -> list[Node]:
    """One value stands for a list of one."""
    if node is None or is_null(node):
        return []
    return node.items if isinstance(node, ListNode) else [node]


def stated(**keys: object) -> Element:
    return {key: value for key, value in keys.items() if value}


def own_property(keys: Mapping[str, object]) -> Element:
    return {"customProperties": [{"property": OWN_PROPERTY, "value": keys}]} if keys else {}
