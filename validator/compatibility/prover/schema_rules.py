"""Finds the rules of a reader's schema or subject that a writer's events may break.

The formulas do not express these rules. So one is proved only if the writer has the same rule, on a value that both
versions see alike. Every other one is a gap, with a counterexample if one can be found.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from validator.contract.model import Contract
from validator.contract.schema_rules import RuleKind, SchemaRule
from validator.contract.shape import EACH, FieldPath
from validator.validation.schema_rules import graph_of, may_have_rules
from validator.validation.schema_rules.graph import Graph, Member, Part, with_branches
from validator.verdict import Severity

# Given a field that only the reader has, and its path, this says whether the writer's events never hold it.
NeverSent = Callable[[FieldPath, Member], bool]


def unproved_rules(writer: Contract, reader: Contract, never_sent: NeverSent) -> list[tuple[FieldPath, SchemaRule]]:
    if reader.schema is None or not may_have_rules(reader.schema, reader.subject_rules):
        return []
    written = graph_of(writer.schema, writer.subject_rules) if writer.schema else Graph(Part("COMBINED"))
    read = graph_of(reader.schema, reader.subject_rules)
    # A rule passes whatever is encrypted, so the writer's says nothing of a field that the reader would see.
    if not set(written.encrypted_paths()) <= set(read.encrypted_paths()):
        for _, holder in written.holders():
            holder.rules = []
    return list(dict.fromkeys(_Walk(never_sent, not reader.format.needs_schema).unproved([written.root], read.root)))


class _Walk:
    """Goes through the reader's types, each with the writer's types that are sure to apply to the same value."""

    def __init__(self, never_sent: NeverSent, is_json: bool) -> None:
        self._never_sent, self._is_json = never_sent, is_json
        self._waiting: list[tuple[FieldPath, list[Part], Part]] = []
        self._seen: set[tuple[frozenset[Part], Part]] = set()

    def unproved(self, written: list[Part], read: Part) -> Iterator[tuple[FieldPath, SchemaRule]]:
        self._add((), written, read)
        for path, writers, part in self._waiting:
            own = [rule for each in writers for rule in each.rules]
            for rule in _quarantining(part.rules):
                if not (_has(own, rule) and (self._is_json or _alike(writers, [part], rule))):
                    yield path, rule
            for name, member in part.fields.items():
                yield from self._of_field((*path, name), writers, part, member)
            if part.element is not None:
                self._add((*path, EACH), [it.element for it in writers if it.element], part.element)
            for branch, _ in part.branches:
                same = [it for each in writers for it, _ in each.branches if it.condition == branch.condition]
                self._add(path, [*writers, *same], branch)

    def _add(self, path: FieldPath, written: list[Part], read: Part) -> None:
        writers = _unconditional(written)
        if (key := (frozenset(writers), read)) not in self._seen:
            self._seen.add(key)
            self._waiting.append((path, writers, read))

    def _of_field(
        self, path: FieldPath, writers: list[Part], parent: Part, member: Member
    ) -> Iterator[tuple[FieldPath, SchemaRule]]:
        sources = [it for each in writers for it in each.fields.values() if it.keys[0] in member.keys]
        # The field may still be in a branch of the writer's union, or in its map.
        is_hidden = any(each.element or any(it.condition for it, _ in each.branches) for each in writers)
        is_absent = not (sources or (is_hidden and not self._is_json)) and self._never_sent(path, member)
        for rule in _quarantining(member.rules):
            if rule.kind is RuleKind.CEL_FIELD:
                # Such a rule can also read the field's names and its parent, and in Avro it runs on a null.
                sees_parent_alike = "message" not in rule.expr or self._is_json or _alike(writers, [parent], rule)
                same = [it for it in sources if sees_parent_alike and _is_named_alike(it, member, rule)]
                is_proved = is_absent and self._is_json
            else:
                same, is_proved = sources, is_absent
            if not (is_proved or any(self._passes(source, member, rule) for source in same)):
                yield path, rule
        if not is_absent:
            self._add(path, [it.part for it in sources], member.part)

    def _passes(self, written: Member, read: Member, rule: SchemaRule) -> bool:
        if not _has(written.rules, rule):
            return False
        # A JSON value is the same whatever its schema says, but the schema's type decides what `CEL_FIELD` runs on.
        is_same_value = self._is_json and rule.kind is not RuleKind.CEL_FIELD
        return is_same_value or (written.signature == read.signature and _alike([written.part], [read.part], rule))


def _quarantining(rules: Sequence[SchemaRule]) -> list[SchemaRule]:
    return [rule for rule in rules if rule.severity is Severity.ERROR]


def _has(rules: Sequence[SchemaRule], rule: SchemaRule) -> bool:
    return any(replace(it, name=rule.name, doc=rule.doc, tags=rule.tags) == rule for it in rules)


def _is_named_alike(written: Member, read: Member, rule: SchemaRule) -> bool:
    names = [(it.full_name.rpartition(".")[2], it.full_name, it.tags) for it in (written, read)]
    used = [re.search(rf"\b{variable}\b", rule.expr) for variable in ("name", "fullName", "tags")]
    return all(before == after for is_used, before, after in zip(used, *names, strict=True) if is_used)


def _unconditional(parts: list[Part]) -> list[Part]:
    """Adds the branches that apply to every value but null."""
    found = list(dict.fromkeys(parts))
    for part in found:
        found += [branch for branch, _ in part.branches if branch.condition is None and branch not in found]
    return found


def _alike(written: list[Part], read: list[Part], rule: SchemaRule) -> bool:
    """Whether a rule sees the same value under both versions, as far down as the fields that it names."""
    words = set(re.findall(r"\w+", rule.expr))
    waiting, seen = [(written, read)], set()
    for pair in waiting:
        sides = [with_branches(parts) for parts in pair]
        if (key := tuple(map(frozenset, sides))) in seen:
            continue
        seen.add(key)
        before, after = ({(it.type_name, it.signature) for it in side if it.type_name != "COMBINED"} for side in sides)
        # A type that only the reader has never occurs in the writer's events.
        if not before <= after:
            return False
        for name in words:
            old, new = ([it.fields[name] for it in side if name in it.fields] for side in sides)
            if {it.signature for it in old} != {it.signature for it in new}:
                return False
            waiting += [([it.part for it in old], [it.part for it in new])] if new else []
        elements = [[it.element for it in side if it.element] for side in sides]
        waiting += [(elements[0], elements[1])] if elements[1] else []
    return True
