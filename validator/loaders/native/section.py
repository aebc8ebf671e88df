"""Declares the keys of a mapping, and reads them. A problem is recorded and reading continues, so all are reported.

pydantic is not used: one typo gave up to three errors and no line, and one bad field hid another.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from validator.errors import Place, Problem
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode, is_null, to_data
from validator.loaders.native.values import InvalidValue, did_you_mean, expected, normalized, quoted

T = TypeVar("T")

# The JSON Schema of a text value whose reader is passed by the caller.
STRING = {"type": "string"}
# These keys may have nothing after the colon. Under any other key, that more likely means that a value was lost.
_MAY_BE_EMPTY = {"description", "grain", "constraints", "rules", "quality", "consumers", "upstream", "acknowledge"}


@dataclass(frozen=True)
class Key:
    """One key of the contract format. The loader reads by it, and the JSON Schema for editors is generated from it."""

    # What an editor shows for the key. A nested mapping has its own description instead.
    description: str
    # The function that reads the value, or the spec of a nested mapping. A value that has several forms, or whose
    # reader depends on the rest of the contract, gives its JSON Schema instead. It may hold keys and specs.
    value: "Callable[[Node], Any] | SectionSpec | dict[str, Any]"
    required: bool = False
    # Whether the key holds a list of such values. A single value counts as a list of one.
    many: bool = False
    default: object = None


@dataclass(frozen=True, eq=False)
class SectionSpec:
    """The keys of one kind of mapping. The keys of `synonyms` and `advice` are written in `normalized` form."""

    # ODCS and policy files only list their keys, and pass a reader each time that they read one.
    keys: Mapping[str, Key] | tuple[str, ...]
    example: str
    # What other formats call our keys. A synonym is not accepted, but leads to a "Did you mean" hint.
    synonyms: Mapping[str, str] = field(default_factory=dict)
    # The hints for keys that are wrong in some other way than their name.
    advice: Mapping[str, str] = field(default_factory=dict)
    description: str = ""

    @property
    def declared(self) -> Mapping[str, Key]:
        assert isinstance(self.keys, Mapping)
        return self.keys


class Section:
    """One mapping in a file. A node that is not a mapping is reported, and then reads as an empty one.

    Each message begins with `subject`, such as "field 'total'".
    """

    def __init__(self, node: Node, subject: str, spec: SectionSpec, problems: list[Problem]) -> None:
        self.place = node.place
        self.problems = problems
        self._subject = subject
        self._spec = spec
        self._node = node if isinstance(node, MapNode) else MapNode(node.place)
        # These keys are not reported as missing, because another problem already explains their absence.
        self._excused: set[str] = set()
        if not isinstance(node, MapNode):
            invalid = expected("a mapping", node, f"Write it like {spec.example}.")
            problems.append(Problem(node.place, f"{subject or 'a contract'} {invalid.message}", invalid.hint))
            self._excused.update(spec.keys)
        for key in self._node.entries:
            if key not in spec.keys and not key.startswith("x-"):
                self._report_unknown_key(key)

    def __contains__(self, key: str) -> bool:
        return self.node(key) is not None

    def node(self, key: str) -> Node | None:
        """Returns the key's value as written, or None if it is absent or null."""
        node = self._node.entries.get(key) if key in self._spec.keys else None
        return None if node is None or is_null(node) else node

    def text(self, key: str) -> str:
        """Returns the key's text without checking it, or "" if it holds none."""
        return (peek(self._node, key) or "").strip()

    def mentions(self, *keys: str) -> bool:
        """Returns whether the author wrote any of the keys, even misspelled or with no value."""
        return any(key in self or key in self._excused or self._left_empty(key) for key in keys)

    def report(self, key: str | None, message: str, hint: str, place: Place | None = None) -> None:
        self.problems.append(self._problem(key, message, hint, place))

    def read(self, key: str, reader: Callable[[Node], Any] | None = None, if_missing: str | None = None) -> Any:
        """Reads a key as its `Key` declares. Returns the default if the value is absent or invalid.

        The caller passes `reader` if the key declares none, and may pass the hint for a missing required key.
        """
        declared = self._spec.declared[key]
        read = reader or declared.value
        assert callable(read)
        if declared.many:
            return self.each(key, read)
        value = self.require(key, read, if_missing) if declared.required else self.get(key, read)
        return declared.default if value is None else value

    def read_all(self, *keys: str) -> dict[str, Any]:
        """Reads the given keys, or else all keys, for a model whose attributes have the same names."""
        return {key: self.read(key) for key in keys or self._spec.keys}

    def get(self, key: str, read: Callable[[Node], T]) -> T | None:
        """Reads an optional key. Returns None if the value is absent or invalid."""
        if self._left_empty(key):
            self.report(key, f"'{key}' has no value", "Give it one, in quotes if it starts with #, or remove the key.")
        node = self.node(key)
        try:
            return None if node is None else read(node)
        except InvalidValue as invalid:
            self.report(key, f"'{key}' {invalid.message}", invalid.hint)
            return None

    def require(self, key: str, read: Callable[[Node], T], hint: str | None = None) -> T | None:
        if not self.mentions(key):
            self.report(None, f"'{key}' is missing", hint or f"Add it, as in {self._spec.example}.")
        return self.get(key, read)

    def items(self, key: str) -> list[Node]:
        """Returns the items of a list. A single value counts as a list of one."""
        return self.get(key, lambda node: node.items if isinstance(node, ListNode) else [node]) or []

    def each(self, key: str, read: Callable[[Node], T]) -> tuple[T, ...]:
        """Reads each item of a list, and leaves out the invalid ones."""
        items = []
        for node in self.items(key):
            try:
                items.append(read(node))
            except InvalidValue as invalid:
                self.report(key, f"an entry of '{key}' {invalid.message}", invalid.hint, node.place)
        return tuple(items)

    def part(self, key: str, spec: SectionSpec) -> "Section":
        """Returns the mapping under `key`, or an empty one if there is none."""
        node = self.get(key, lambda node: node) or MapNode(self.place)
        subject = self._subject if isinstance(node, MapNode) else f"{self._subject}: '{key}'".removeprefix(": ")
        return Section(node, subject or key, spec, self.problems)

    def extensions(self) -> dict[str, object]:
        return {key: to_data(node) for key, node in self._node.entries.items() if key.startswith("x-")}

    def _problem(self, key: str | None, message: str, hint: str, place: Place | None = None) -> Problem:
        place = place or self._node.key_places.get(key or "", self.place)
        return Problem(place, f"{self._subject}: {message}" if self._subject else message, hint)

    def _left_empty(self, key: str) -> bool:
        return key not in _MAY_BE_EMPTY and key in self._spec.keys and _is_blank(self._node.entries.get(key))

    def _report_unknown_key(self, key: str) -> None:
        spec = self._spec
        hint = spec.advice.get(normalized(key)) or did_you_mean(key, spec.keys, spec.synonyms)
        self._excused.update(known for known in spec.keys if hint == f"Did you mean '{known}'?")
        if ":" in key:
            hint = "Put a space after the colon."
            self._excused.add(key.partition(":")[0])
        elif hint.startswith("Use one of"):
            # In {description: one, two} the comma ends the text, and `two` becomes a key with no value.
            split_text = _is_blank(self._node.entries[key])
            hint += " Quote text that holds a comma." if split_text else " Start a key of your own with 'x-'."
        self.report(key, f"unknown key {quoted(key)}", hint)


def _is_blank(node: Node | None) -> bool:
    return isinstance(node, ScalarNode) and node.plain and not node.text


def peek(node: Node, key: str) -> str | None:
    """Returns the text under a key of a mapping, without checking anything."""
    value = node.entries.get(key) if isinstance(node, MapNode) else None
    return value.text if isinstance(value, ScalarNode) and not is_null(value) else None


def subject_of(kind: str, node: Node, key: str = "name") -> str:
    name = peek(node, key)
    return f"{kind} {quoted(name)}" if name else f"a {kind}"


def with_shorthand(node: Node, key: str) -> Node:
    """Expands a plain `value` to `{key: value}`."""
    return MapNode(node.place, {key: node}, {key: node.place}) if isinstance(node, ScalarNode) else node


class UniqueNames:
    """Reports a name that two items of one list share."""

    def __init__(self) -> None:
        self.places: dict[str, Place] = {}

    def claim(self, name: str, section: Section) -> bool:
        """Returns False, and reports a problem, if the name is already taken."""
        if first := self.places.get(name):
            section.report("name", f"the name is already used on line {first.line}", "Rename or remove one of them.")
            return False
        self.places[name] = section.place
        return True
