"""Resolves a column name at one place in a query.

sqlglot's optimizer cannot do this for us. Its `qualify` needs the columns of every table, and only those of the
contract's own table are known. It rejects even `select 1 from orders where status in (select id from other)`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

from validator.contract.shape import EACH
from validator.lineage.origins import NOTHING, Fields, Origins, Relation, Use, computed, declared, merged

SELECTS, SORTS = "selects", "sorts by"
_AMBIGUOUS = "a subquery names a column that may be its own table's or the outer query's"


@dataclass
class Scope:
    fields: Fields
    # All the scopes of one statement share this list.
    uses: list[Use]
    ctes: Mapping[str, Relation] = field(default_factory=dict)
    outer: "Scope | None" = None
    tables: list[tuple[str, Relation]] = field(default_factory=list)
    # The names that the select list has given so far.
    aliases: dict[str, Origins] = field(default_factory=dict)
    # What the clause that is being read does with a column.
    how: str = SELECTS

    def use(self, origins: Origins, how: str | None = None) -> Origins:
        self.uses += (Use(origin, how or self.how) for origin in sorted(origins) if origin.path)
        return origins

    def use_in_unknown_way(self, origins: Origins, operation: str) -> Origins:
        """Records that the operation may read any field of a column that holds the event. Returns the other origins."""
        why = f"it gives a column that may hold the whole event to {operation}"
        self.uses += (Use(origin, why, certain=False) for origin in sorted(origins) if origin.may_be_event)
        return declared(origins)

    def step(self, origins: Origins, name: str) -> Origins:
        """Steps into a value. Iterating over a whole event, as FLATTEN(payload) does, counts as a use of any field."""
        if name == EACH and not self.fields.event_has_items:
            origins = self.use_in_unknown_way(origins, "an expression that takes any of its members")
        return self.fields.step(origins, name)

    def table(self, alias: str) -> Relation | None:
        own = next((table for name, table in self.tables if name == alias), None)
        return own or (self.outer.table(alias) if self.outer else None)

    def column(self, parts: Sequence[str]) -> Origins:
        """Resolves a dotted name. Its `parts` may be a schema, a table, the column, and the column's members."""
        for index, alias in enumerate(parts[:-1][:3]):
            if (table := self.table(alias)) is not None and (index == 0 or self._known(parts[0]) is None):
                return reduce(self.fields.step, parts[index + 2 :], self.column_of(table, parts[index + 1]))
        return reduce(self.fields.step, parts[1:], self._unqualified(parts[0]))

    def column_of(self, table: Relation, name: str) -> Origins:
        found = table.named(name)
        return self.fields.undeclared(table.others or NOTHING, name) if found is None else found

    def _unqualified(self, name: str) -> Origins:
        if (found := self._known(name)) is not None and not (name in self.aliases and self.fields.is_removed(found)):
            return found
        if name in self.aliases:
            return self.aliases[name]
        if (row := next((table for alias, table in self.tables if alias == name), None)) is not None:
            return computed(row.everything)
        around = self.outer._unqualified(name) if self.outer else NOTHING
        unlisted = [self.column_of(table, name) for _, table in self.tables if table.others is not None]
        if not unlisted:
            return around
        if self.how != SELECTS:
            self.uses += (Use(origin, _AMBIGUOUS, certain=False) for origin in sorted(around) if origin.path)
        # If the name is that of the outer query's payload, a path into it must still find its field.
        return merged(unlisted) | (around - declared(around))

    def _known(self, name: str) -> Origins | None:
        found = [origins for _, table in self.tables if (origins := table.named(name)) is not None]
        return merged([it for it in found if not self.fields.is_removed(it)] or found) if found else None
