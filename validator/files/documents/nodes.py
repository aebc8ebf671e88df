"""A document as a tree in which every value keeps its line and its text as written."""

import re
from dataclasses import dataclass, field
from typing import Any

from validator.errors import Place
from validator.files.text import DocumentError, document_error

MAX_DEPTH = 128

# The core schema of YAML 1.2: `no`, `on`, `12:30` and `2025-03-01` are text, and `010` is ten.
_WORDS: dict[str, bool | float | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **{sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
    **dict.fromkeys((".nan", ".NaN", ".NAN"), float("nan")),
}
# Python refuses to convert integers of more digits than this.
_INTEGER = re.compile(r"[-+]?[0-9]{1,4000}")
_PREFIXED_INTEGER = re.compile(r"0o[0-7]{1,1000}|0x[0-9a-fA-F]{1,1000}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


@dataclass(slots=True)
class ScalarNode:
    place: Place
    text: str
    # True if the text has no quotes, and so may stand for a number, a boolean or null.
    plain: bool

    @property
    def value(self) -> str | int | float | bool | None:
        text = self.text
        if not self.plain:
            return text
        if text in _WORDS:
            return _WORDS[text]
        if _INTEGER.fullmatch(text):
            return int(text)
        if _PREFIXED_INTEGER.fullmatch(text):
            return int(text, 0)
        return float(text) if _FLOAT.fullmatch(text) else text


@dataclass(slots=True)
class ListNode:
    place: Place
    items: list["Node"] = field(default_factory=list)


@dataclass(slots=True)
class MapNode:
    """A mapping. Its keys are text, as written and in the order written."""

    place: Place
    entries: dict[str, "Node"] = field(default_factory=dict)
    key_places: dict[str, Place] = field(default_factory=dict)


Node = ScalarNode | ListNode | MapNode


def is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.value is None


def to_data(node: Node) -> Any:
    """Converts a node to plain dicts, lists and scalars, as `json.loads` would return them."""
    if isinstance(node, MapNode):
        return {key: to_data(value) for key, value in node.entries.items()}
    if isinstance(node, ListNode):
        return [to_data(item) for item in node.items]
    return node.value


def too_deep(place: Place) -> DocumentError:
    return document_error(
        place, f"the nesting is deeper than the limit of {MAX_DEPTH} levels", "Flatten the structure."
    )
