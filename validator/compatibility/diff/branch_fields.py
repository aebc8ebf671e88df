"""Finds the changes to a JSON Schema that its shape does not show.

These are changes to fields that only a branch or a condition declares, and to lists of types.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from validator.compatibility.diff.change import Change, is_within
from validator.compatibility.rulebook import ChangeId
from validator.contract.json_schema import IN_PLACE, JsonSchema, Subschema, stated_types, subschemas
from validator.contract.model import Contract
from validator.contract.shape import EACH, FieldPath, FieldType, dotted

# These keywords can declare a field. Under `if` and `not`, a field is only tested.
_DECLARING = IN_PLACE - {"if", "not"}
_ELEMENTS = ("items", "prefixItems", "additionalProperties")
# This limits the walk, because branches that share subschemas can combine in very many ways.
_MAX_VALUES = 20_000


@dataclass(frozen=True)
class _Value:
    """All the subschemas that may describe one value, whichever branches an event takes."""

    schema: JsonSchema
    parts: dict[int, dict[str, Any]]

    @classmethod
    def of(cls, schema: JsonSchema, starts: Iterable[Subschema]) -> "_Value":
        parts, waiting = {}, list(starts)
        for part in waiting:
            if isinstance(part, dict) and id(part) not in parts:
                parts[id(part)] = part
                waiting += [schema.resolve(part["$ref"])] if "$ref" in part else []
                waiting += (child for keyword, child in subschemas(part) if keyword in _DECLARING)
        return cls(schema, parts)

    def children(self) -> dict[str, list[Subschema]]:
        found: dict[str, list[Subschema]] = {}
        for part in self.parts.values():
            elements = ((EACH, child) for keyword, child in subschemas(part) if keyword in _ELEMENTS)
            # `false` forbids a field, as in the branches where it does not belong.
            for name, child in (it for it in (*part.get("properties", {}).items(), *elements) if it[1] is not False):
                found.setdefault(name, []).append(child)
        return found

    def agreed_type(self) -> str | None:
        """Returns the type, or list of types, that all its subschemas state. Null is ignored."""
        stated = ({*(stated_types(part) or ())} - {"null"} for part in self.parts.values())
        types = {" or ".join(sorted(it - {"integer"} if "number" in it else it)) for it in stated if it}
        return types.pop() if len(types) == 1 else None


def branch_changes(old: Contract, new: Contract, known: Sequence[Change]) -> Iterator[Change]:
    """Yields the removals and type changes that are neither among the `known` changes nor inside one of them."""
    if not isinstance(old.schema, JsonSchema) or not isinstance(new.schema, JsonSchema) or old.schema == new.schema:
        return
    reported = [it.field for it in known if it.id in (ChangeId.FIELD_REMOVED, ChangeId.TYPE_CHANGED)]

    def is_new(field: str) -> bool:
        return not any(is_within(field, outer) for outer in reported)

    for path, before, after in _pairs(old.schema, new.schema):
        field = dotted(path)
        shapes = filter(None, (old.shape.at(path), new.shape.at(path)))
        if after is None and field not in new.shape.paths and is_new(field):
            reported.append(field)
            yield Change(ChangeId.FIELD_REMOVED, field, f"Field '{field}' was removed.")
        elif after and path and all(shape.type is FieldType.ANY for shape in shapes):
            was, now = before.agreed_type(), after.agreed_type()
            if was and now and was != now and is_new(field):
                reported.append(field)
                yield Change(ChangeId.TYPE_CHANGED, field, f"Field '{field}' changed type from {was} to {now}.")


def _pairs(old: JsonSchema, new: JsonSchema) -> Iterator[tuple[FieldPath, _Value, _Value | None]]:
    """Yields each value that `old` declares, parents first, with its counterpart in `new`, or None if removed."""
    waiting = deque[tuple[FieldPath, _Value, _Value]]()
    waiting.append(((), _Value.of(old, [old.linked]), _Value.of(new, [new.linked])))
    seen: set[tuple[frozenset[int], ...]] = set()
    while waiting and len(seen) < _MAX_VALUES:
        path, before, after = waiting.popleft()
        yield path, before, after
        declared, kept = before.children(), after.children()
        # A recursive schema comes back to the same children by a longer path.
        key = tuple(frozenset(id(it) for group in side.values() for it in group) for side in (declared, kept))
        if key in seen:
            continue
        seen.add(key)
        for name, schemas in declared.items():
            if name in kept:
                waiting.append(((*path, name), _Value.of(old, schemas), _Value.of(new, kept[name])))
            elif name != EACH and not any(name in part.get("required", ()) for part in after.parts.values()):
                yield (*path, name), _Value.of(old, schemas), None
