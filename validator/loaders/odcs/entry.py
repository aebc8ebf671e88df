"""Reads one mapping of an ODCS document, and turns a draft in our own format into nodes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from validator.contract.odcs import OWN_PROPERTY
from validator.errors import Place, Problem
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode
from validator.loaders.native.section import Section, SectionSpec, peek
from validator.loaders.native.values import did_you_mean, expected, normalized, quoted

# Part of a contract in our own format. Its values are plain data, or nodes of the document.
Draft = dict[str, Any]

# Any element may have these keys, which only describe it.
DESCRIPTIVE = ("id", "name", "description", "tags", "authoritativeDefinitions", "customProperties")
# A typo in one of these keys loses no check.
_UNCHECKED = {
    *("id", "description", "authoritativeDefinitions", "businessName", "synonyms", "examples", "context", "status"),
    *("tenant", "domain", "dataProduct", "servers", "support", "price", "team", "roles", "contractCreatedTs"),
    *("$schema", "dataGranularityDescription", "partitioned", "partitionKeyPosition", "encryptedName", "driver"),
    *("transformSourceObjects", "transformLogic", "transformDescription", "criticalDataElement", "valueExt"),
    *("dimension", "method", "businessImpact", "scheduler", "distanceMetric", "embeddingModel"),
    "embeddingModelVersion",
}


@dataclass
class Findings:
    problems: list[Problem] = field(default_factory=list)
    unenforced: list[Problem] = field(default_factory=list)
    # Typos of the standard's words. Each would silently drop a check.
    typos: list[Problem] = field(default_factory=list)
    # Set if the document says that its topic is not JSON, and does not say how to read it.
    topic_problem: Problem | None = None


class Entry(Section):
    """One mapping. Real files have many keys that ODCS lacks, so an unknown key is refused only if it is a typo."""

    def __init__(self, node: Node, subject: str, spec: SectionSpec, findings: Findings) -> None:
        self.findings = findings
        super().__init__(node, subject, spec, findings.problems)

    def skip(self, key: str | None, message: str, hint: str) -> None:
        """Records something that the entry states and that will not be enforced."""
        self.findings.unenforced.append(self._problem(key, message, hint))

    def report_typo(self, key: str, written: str, known: Iterable[str]) -> bool:
        """Records a typo and returns True if `written`, which is `key` or its value, nearly matches a known word."""
        meant = _close_match(written, known)
        if meant is None or meant in _UNCHECKED or (written == key and meant in self._node.entries):
            return False
        message = f"unknown key {quoted(key)}" if written == key else f"unknown value {quoted(written)} in '{key}'"
        self.findings.typos.append(self._problem(key, message, f"Did you mean '{meant}'?"))
        return True

    def child(self, node: Node | None, spec: SectionSpec, subject: str | None = None) -> "Entry":
        return Entry(node or MapNode(self.place), subject or self._subject, spec, self.findings)

    def own_keys(self) -> Draft:
        """Returns the keys of our own format that the entry has in its custom property."""
        own: Draft = {}
        for item in self.items("customProperties"):
            if isinstance(item, MapNode) and peek(item, "property") == OWN_PROPERTY:
                value = item.entries.get("value", ScalarNode(item.place, "", plain=True))
                if isinstance(value, MapNode):
                    own |= value.entries
                else:
                    invalid = expected("a mapping", value, "Write it like 'value: {unit: cents}'.")
                    self.report(None, f"the property '{OWN_PROPERTY}' {invalid.message}", invalid.hint, value.place)
            elif isinstance(item, MapNode) and isinstance(item.entries.get("value"), MapNode):
                self.report_typo("customProperties", peek(item, "property") or "", [OWN_PROPERTY])
        return own

    def _report_unknown_key(self, key: str) -> None:
        if self.report_typo(key, key, self._spec.keys):
            return
        hint = did_you_mean(key, self._spec.keys)
        if not hint.startswith("Did you mean"):
            hint = "Move it to 'customProperties'."
        self.skip(key, f"the unknown key {quoted(key)} is ignored", hint)

    def _left_empty(self, key: str) -> bool:
        return False


def _close_match(written: str, known: Iterable[str]) -> str | None:
    names = {normalized(name): name for name in known}
    word = normalized(written[:60])
    # In a short word, such as 'uint' for 'unit', two swapped letters fall below the cutoff.
    swapped = (word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1))
    close = get_close_matches(word, names, n=1, cutoff=0.8) or [it for it in swapped if it in names]
    return names[close[0]] if close and names[close[0]] != written else None


def to_node(draft: Any, place: Place) -> Node:
    """Converts a draft to nodes. A mapping takes the line of its first value that comes from the document."""
    if isinstance(draft, Node):
        return draft
    if isinstance(draft, dict):
        place = next((value.place for value in draft.values() if isinstance(value, Node)), place)
        entries = {key: to_node(value, place) for key, value in draft.items() if value is not None}
        return MapNode(place, entries, {key: node.place for key, node in entries.items()})
    if isinstance(draft, list | tuple):
        return ListNode(place, [to_node(item, place) for item in draft])
    return ScalarNode(place, str(draft), plain=isinstance(draft, int | float | Decimal))


def text_node(text: str, place: Place) -> ScalarNode:
    return ScalarNode(place, text, plain=False)
