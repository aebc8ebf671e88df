"""One mapping of a contract, read key by key. A mistake is noted and reading goes on, so that all are found."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from validator.errors import Place, Problem
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode, is_null, to_data
from validator.loaders.native.values import InvalidValue, did_you_mean, expected, normalized, quoted

T = TypeVar("T")

# Under any other key, nothing after the colon is more likely a lost promise than a choice.
_MAY_BE_EMPTY = {"description", "grain", "constraints", "rules", "quality", "consumers", "upstream", "acknowledge"}


@dataclass(frozen=True)
class SectionSpec:
    """The keys of one kind of mapping. The keys of `synonyms` and `advice` are folded."""

    keys: tuple[str, ...]
    example: str
    # What other formats call one of our keys.
    synonyms: Mapping[str, str] = field(default_factory=dict)
    # The hint for a key that is wrong in some other way than its spelling.
    advice: Mapping[str, str] = field(default_factory=dict)


class Section:
    """`subject` leads each message, as in "field 'total'". A node that is no mapping reads as an empty one."""

    def __init__(self, node: Node, subject: str, vocabulary: SectionSpec, problems: list[Problem]) -> None:
        self.place = node.place
        self.problems = problems
        self._subject = subject
        self._vocabulary = vocabulary
        self._node = node if isinstance(node, MapNode) else MapNode(node.place)
        # Keys whose absence is already explained by another problem.
        self._excused: set[str] = set()
        if not isinstance(node, MapNode):
            mistake = expected("a mapping", node, f"Write it like {vocabulary.example}.")
            problems.append(Problem(node.place, f"{subject or 'a contract'} {mistake.complaint}", mistake.hint))
            self._excused.update(vocabulary.keys)
        for key in self._node.entries:
            if key not in vocabulary.keys and not key.startswith("x-"):
                self._refuse_key(key)

    def __contains__(self, key: str) -> bool:
        return self.node(key) is not None

    def node(self, key: str) -> Node | None:
        """None for a key that is absent or null."""
        node = self._node.entries.get(key) if key in self._vocabulary.keys else None
        return None if node is None or is_null(node) else node

    def text(self, key: str) -> str:
        """Empty for a key that holds no text."""
        return (peek(self._node, key) or "").strip()

    def mentions(self, *keys: str) -> bool:
        """Whether any of the keys is there, if only misspelt."""
        return any(key in self or key in self._excused or self._left_empty(key) for key in keys)

    def report(self, key: str | None, message: str, hint: str, place: Place | None = None) -> None:
        self.problems.append(self._problem(key, message, hint, place))

    def get(self, key: str, read: Callable[[Node], T]) -> T | None:
        """None if the key is absent, or if its value is a mistake."""
        if self._left_empty(key):
            self.report(key, f"'{key}' has no value", "Give it one, in quotes if it starts with #, or remove the key.")
        node = self.node(key)
        try:
            return None if node is None else read(node)
        except InvalidValue as mistake:
            self.report(key, f"'{key}' {mistake.complaint}", mistake.hint)
            return None

    def require(self, key: str, read: Callable[[Node], T], hint: str | None = None) -> T | None:
        if not self.mentions(key):
            self.report(None, f"'{key}' is missing", hint or f"Add it, as in {self._vocabulary.example}.")
        return self.get(key, read)

    def items(self, key: str) -> list[Node]:
        """One value stands for a list of one."""
        return self.get(key, lambda node: node.items if isinstance(node, ListNode) else [node]) or []

    def each(self, key: str, read: Callable[[Node], T]) -> tuple[T, ...]:
        return tuple(self._read_each(key, read))

    def part(self, key: str, vocabulary: SectionSpec) -> "Section":
        """The mapping under `key`; an empty one if there is none."""
        node = self.get(key, lambda node: node) or MapNode(self.place)
        subject = self._subject if isinstance(node, MapNode) else f"{self._subject}: '{key}'".removeprefix(": ")
        return Section(node, subject or key, vocabulary, self.problems)

    def extensions(self) -> dict[str, object]:
        return {key: to_data(node) for key, node in self._node.entries.items() if key.startswith("x-")}

    def _problem(self, key: str | None, message: str, hint: str, place: Place | None = None) -> Problem:
        place = place or self._node.key_places.get(key or "", self.place)
        return Problem(place, f"{self._subject}: {message}" if self._subject else message, hint)

    def _read_each(self, key: str, read: Callable[[Node], T]) -> Iterator[T]:
        for node in self.items(key):
            try:
                yield read(node)
            except InvalidValue as mistake:
                self.report(key, f"an entry of '{key}' {mistake.complaint}", mistake.hint, node.place)

    def _left_empty(self, key: str) -> bool:
        return key not in _MAY_BE_EMPTY and key in self._vocabulary.keys and _is_blank(self._node.entries.get(key))

    def _refuse_key(self, key: str) -> None:
        vocabulary = self._vocabulary
        hint = vocabulary.advice.get(normalized(key)) or did_you_mean(key, vocabulary.keys, vocabulary.synonyms)
        self._excused.update(known for known in vocabulary.keys if hint == f"Did you mean '{known}'?")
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
    """The text under a key of a mapping that has not been read yet."""
    value = node.entries.get(key) if isinstance(node, MapNode) else None
    return value.text if isinstance(value, ScalarNode) and not is_null(value) else None


def subject_of(kind: str, node: Node, key: str = "name") -> str:
    name = peek(node, key)
    return f"{kind} {quoted(name)}" if name else f"a {kind}"


def with_shorthand(node: Node, key: str) -> Node:
    """Lets `value` stand for `{key: value}`."""
    return MapNode(node.place, {key: node}, {key: node.place}) if isinstance(node, ScalarNode) else node


class UniqueNames:
    def __init__(self) -> None:
        self.places: dict[str, Place] = {}

    def claim(self, name: str, section: Section) -> bool:
        """False, with a problem noted, if the name is taken."""
        if first := self.places.get(name):
            section.report("name", f"the name is already used on line {first.line}", "Rename or remove one of them.")
            return False
        self.places[name] = section.place
        return True
