"""Describes a schema as its rules see it: a graph of types, with a cycle wherever one holds itself.

A shape will not do for this. It stops at unions and recursion, and has neither Confluent's names nor its type names.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from validator.contract.schema_rules import (
    INLINE_RULES,
    INLINE_TAGS,
    RuleKind,
    SchemaRule,
    SubjectRules,
    applies_to,
)
from validator.contract.shape import EACH, FieldPath

if TYPE_CHECKING:
    from validator.validation.schema_rules.protovalidate import Annotations

# Confluent runs a `CEL_FIELD` rule on values of these types, and encrypts only those of the last two.
PRIMITIVES = frozenset({"NULL", "BOOLEAN", "INT", "LONG", "FLOAT", "DOUBLE", "STRING", "BYTES"})
_ENCRYPTABLE = frozenset({"STRING", "BYTES", "ANY_PRIMITIVE"})


@dataclass(eq=False, repr=False)
class Part:
    """One type in a schema."""

    # Confluent's `typeName`. It is ANY_PRIMITIVE if a JSON Schema allows several types, so that the value decides.
    type_name: str
    rules: list[SchemaRule] = field(default_factory=list)
    fields: dict[str, "Member"] = field(default_factory=dict)
    # The items of an array, or the values of a map.
    element: "Part | None" = None
    # Each of these also applies to the value, if its test passes.
    branches: list[tuple["Part", Callable[[Any], bool]]] = field(default_factory=list)
    # Whether just one of the branches applies, although the tests of several may pass.
    is_union: bool = False
    # Turns an event's value into the one that a rule sees, such as the name of an enum value into its number.
    convert: Callable[[Any], Any] | None = None
    # Says what else decides the value that a rule sees. If it changes, the same rule may give another result.
    signature: Hashable = None
    # For a branch, this says which values it applies to, and is None if it applies to all but null.
    condition: object = None
    # What the format's builder made this from.
    source: Any = None

    def children(self) -> Iterator[tuple[FieldPath, "Part"]]:
        """Yields each type directly below this one, with the steps that lead to its values."""
        yield from (((name,), member.part) for name, member in self.fields.items())
        yield from (((), part) for part, _ in self.branches)
        if self.element is not None:
            yield (EACH,), self.element

    def leaves(self) -> Iterator["Part"]:
        """Yields the types of the plain values in a field of this type, also those in its arrays and maps."""
        seen, waiting = {self}, [self]
        for part in waiting:
            yield part
            below = (*(branch for branch, _ in part.branches), part.element)
            inner = [child for child in below if child is not None and child not in seen]
            seen.update(inner)
            waiting += inner


@dataclass(eq=False, repr=False)
class Member:
    """One field of a record, object or message."""

    # The name that `metadata.tags` matches, such as `shop.Order.email` or, in JSON Schema, `$.customer.email`.
    full_name: str
    part: Part
    tags: frozenset[str]
    rules: list[SchemaRule]
    # The field's own name or number, and then its aliases. A reader finds a writer's field by these.
    keys: tuple[str | int, ...]
    # Whether an event from a writer that does not know the field has no value in it.
    is_optional: bool = True
    signature: Hashable = None
    is_encrypted: bool = False


@dataclass(eq=False)
class Graph:
    root: Part
    # Whether a `CEL_FIELD` rule also runs on a null. Confluent's clients do that for Avro only.
    checks_nulls: bool = False
    annotations: "Annotations | None" = None
    # One sentence for each rule that is not run.
    unenforced: list[str] = field(default_factory=list)

    def parts(self) -> Iterator[tuple[FieldPath, Part]]:
        """Yields each type once, with the shortest path to it."""
        seen, waiting = {self.root}, list[tuple[FieldPath, Part]]([((), self.root)])
        for path, part in waiting:
            yield path, part
            for steps, child in part.children():
                if child not in seen:
                    seen.add(child)
                    waiting.append(((*path, *steps), child))

    def holders(self) -> Iterator[tuple[FieldPath, Part | Member]]:
        """Yields each type and each field once, with the shortest path to it."""
        for path, part in self.parts():
            yield path, part
            yield from (((*path, name), member) for name, member in part.fields.items())

    def rules(self) -> Iterator[tuple[FieldPath, SchemaRule]]:
        return ((path, rule) for path, holder in self.holders() for rule in holder.rules)

    def encrypted_paths(self) -> list[FieldPath]:
        return [path for path, holder in self.holders() if isinstance(holder, Member) and holder.is_encrypted]

    def members_at(self, path: FieldPath) -> list[Member]:
        """Returns the fields at a path. There are several if the path leads through a union."""
        parts, members = [self.root], []
        for step in (step for step in path if step != EACH):
            inner = dict.fromkeys(leaf for part in parts for leaf in part.leaves())
            members = [part.fields[step] for part in inner if step in part.fields]
            parts = [member.part for member in members]
        return members

    def parts_at(self, path: FieldPath) -> list[Part]:
        """Returns the types that may apply to the value at a path."""
        parts = with_branches([self.root])
        for step in path:
            parts = with_branches([child for part in parts for steps, child in part.children() if steps == (step,)])
        return parts

    def apply(self, subject: SubjectRules) -> None:
        """Puts a subject's tags and conditions on the types and fields that they apply to."""
        self.root = Part("COMBINED", branches=[(self.root, always)])
        self.root.rules = [rule for rule in subject.conditions if rule.kind is not RuleKind.CEL_FIELD]
        for_fields = [rule for rule in subject.conditions if rule.kind is RuleKind.CEL_FIELD]
        for member in [holder for _, holder in self.holders() if isinstance(holder, Member)]:
            member.tags |= subject.tags_of(member.full_name)
            types = {leaf.type_name for leaf in member.part.leaves()}
            member.is_encrypted = subject.encrypts(member.tags) and not types.isdisjoint(_ENCRYPTABLE)
            if not types.isdisjoint((*PRIMITIVES, "ANY_PRIMITIVE")):
                member.rules += [rule for rule in for_fields if applies_to(rule.tags, member.tags)]


def with_branches(parts: list[Part]) -> list[Part]:
    found = list(dict.fromkeys(parts))
    for part in found:
        found += [branch for branch, _ in part.branches if branch not in found]
    return found


def always(_value: object) -> bool:
    return True


def inline_rule(entry: Mapping[str, Any]) -> SchemaRule:
    name, expr, doc = (text if isinstance(text := entry.get(key), str) else "" for key in ("name", "expr", "doc"))
    return SchemaRule(RuleKind.INLINE, name or "unnamed", expr, doc)


def inline_rules(written: Mapping[str, Any]) -> list[SchemaRule]:
    """Reads `confluent:rules`. An entry that is no rule becomes one with no expression, so that it is reported."""
    entries = written.get(INLINE_RULES) or []
    return [inline_rule(it if isinstance(it, dict) else {}) for it in (entries if type(entries) is list else [None])]


def inline_tags(written: Mapping[str, Any]) -> frozenset[str]:
    tags = written.get(INLINE_TAGS)
    return frozenset(tag for tag in tags if isinstance(tag, str)) if isinstance(tags, list) else frozenset()


def misplaced(rule: SchemaRule, places: str) -> str:
    return f"rule '{rule.name}' is not enforced, because Confluent runs rules only on {places}. Move it there."
