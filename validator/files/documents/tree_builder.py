"""Builds nodes from a parser's events, without recursion. It enforces the limits that YAML and JSON share."""

from dataclasses import dataclass

from validator.errors import Place, Problem
from validator.files.documents.nodes import MAX_DEPTH, ListNode, MapNode, Node, ScalarNode, too_deep
from validator.files.text import DocumentError, document_error

MAX_ALIASED_VALUES = 200_000
_MERGE_KEY = "<<"


@dataclass(slots=True)
class _Subtree:
    node: Node
    anchor: str | None
    # Size and height are counted as if every alias were expanded.
    size: int = 1
    height: int = 0
    # While a mapping is open, these hold the key that awaits its value and the mappings merged in with `<<`.
    key: ScalarNode | None = None
    merged: tuple[MapNode, ...] = ()


class TreeBuilder:
    def __init__(self) -> None:
        self._root: Node | None = None
        self._open: list[_Subtree] = []
        self._anchors: dict[str, _Subtree] = {}
        self._aliased_values = 0
        self._problems: list[Problem] = []

    def scalar(self, node: ScalarNode, anchor: str | None = None) -> None:
        if not node.text.isascii():
            node.text = _with_whole_characters(node)
        self._attach(_Subtree(node, anchor))

    def open(self, node: ListNode | MapNode, anchor: str | None = None) -> None:
        if len(self._open) >= MAX_DEPTH:
            raise too_deep(node.place)
        self._open.append(_Subtree(node, anchor, height=1))

    def close(self) -> None:
        done = self._open.pop()
        if isinstance(done.node, MapNode):
            for source in done.merged:
                for key, value in source.entries.items():
                    done.node.entries.setdefault(key, value)
                    done.node.key_places.setdefault(key, source.key_places[key])
        self._attach(done)

    def alias(self, anchor: str, place: Place) -> None:
        target = self._anchors.get(anchor)
        if target is None:
            hint = "Define the anchor above and outside it, or put text that starts with * in quotes."
            raise document_error(place, "this alias names no finished anchor", hint)
        self._aliased_values += target.size
        if self._aliased_values > MAX_ALIASED_VALUES:
            message = f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values"
            raise document_error(place, message, "Use fewer aliases of aliases.")
        if len(self._open) + target.height > MAX_DEPTH:
            raise too_deep(place)
        self._attach(_Subtree(target.node, None, target.size, target.height))

    def finish(self, file: str) -> Node:
        """Returns the tree, or a null if the file holds nothing."""
        if self._problems:
            raise DocumentError(*self._problems)
        return self._root or ScalarNode(Place(file, 1), "", plain=True)

    def _attach(self, child: _Subtree) -> None:
        node = child.node
        if child.anchor is not None:
            self._anchors[child.anchor] = child
        if not self._open:
            self._set_root(node)
            return
        parent = self._open[-1]
        parent.size += child.size
        parent.height = max(parent.height, child.height + 1)
        if isinstance(parent.node, ListNode):
            parent.node.items.append(node)
        elif parent.key is None:
            parent.key = _as_key(node)
        elif isinstance(parent.node, MapNode):
            key, parent.key = parent.key, None
            if key.plain and key.text == _MERGE_KEY:
                parent.merged += _merged_mappings(node, key.place)
            else:
                self._put(parent.node, key, node)

    def _set_root(self, node: Node) -> None:
        # A stray `---` leaves an empty document, which is ignored.
        if isinstance(node, ScalarNode) and node.plain and not node.text:
            return
        if self._root is not None:
            raise document_error(node.place, "a second YAML document starts here", "Keep one document in each file.")
        self._root = node

    def _put(self, mapping: MapNode, key: ScalarNode, value: Node) -> None:
        if first := mapping.key_places.get(key.text):
            # Published schemas do repeat keys. That is ambiguous only if the values differ.
            if not _is_same(mapping.entries[key.text], value):
                message = f"the key {key.text!r} is repeated: it is also on line {first.line}"
                self._problems.append(Problem(key.place, message, "Keep one of them."))
        else:
            mapping.entries[key.text] = value
            mapping.key_places[key.text] = key.place


def _is_same(one: Node, other: Node) -> bool:
    if isinstance(one, MapNode) and isinstance(other, MapNode):
        same_keys = one.entries.keys() == other.entries.keys()
        return same_keys and all(_is_same(held, other.entries[key]) for key, held in one.entries.items())
    if isinstance(one, ListNode) and isinstance(other, ListNode):
        return len(one.items) == len(other.items) and all(map(_is_same, one.items, other.items))
    if isinstance(one, ScalarNode) and isinstance(other, ScalarNode):
        return one.text == other.text and type(one.value) is type(other.value)
    return False


def _as_key(node: Node) -> ScalarNode:
    if not isinstance(node, ScalarNode):
        hint = "Put text that starts with { or [ in quotes, and fill in any {{ template }} first."
        raise document_error(node.place, "a list or mapping stands where a key should be", hint)
    if node.plain and node.text.startswith("\xa0"):
        raise document_error(
            node.place, "the line is indented with no-break spaces", "Replace them with ordinary spaces."
        )
    return node


def _merged_mappings(node: Node, place: Place) -> tuple[MapNode, ...]:
    sources = node.items if isinstance(node, ListNode) else [node]
    mappings = tuple(source for source in sources if isinstance(source, MapNode))
    if len(mappings) < len(sources):
        raise document_error(
            place, "only mappings can be merged with <<", "Write `<<: *anchor` or `<<: [*one, *other]`."
        )
    return mappings


def _with_whole_characters(node: ScalarNode) -> str:
    """Joins escaped surrogate pairs. Half a pair is refused, because no header, log or report could encode it."""
    try:
        return node.text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise document_error(node.place, "a \\u escape gives half a character", "Write the character itself.") from None
