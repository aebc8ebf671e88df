"""Works out how a model computes each of its columns, so that two versions of it can be compared.

A column's definition is a digest of its expression, in which each column that it reads stands for its own definition.
So layout, comments, aliases and the names of CTEs make no difference, and a renamed column keeps its definition.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sqlglot import exp

from validator.lineage.origins import NOTHING, Fields, Origin, Origins, Relation, Untraceable
from validator.lineage.queries import QueryTracer
from validator.lineage.scopes import Scope

# The definition of a column that `select * exclude (...)` leaves out of a table whose columns are not all known.
EXCLUDED = frozenset({Origin(("excluded",))})
_PSEUDO_COLUMN = re.compile(r"_|.*\$|(rownum|rowid|level|ctid|xmin|user)$", re.IGNORECASE)

# The definition and the SQL of each expression by which rows are grouped or deduplicated.
Grain = Mapping[str, str]


@dataclass(frozen=True)
class Table:
    relation: Relation
    grain: Grain = field(default_factory=dict)
    # For a definition that ends in a cast: the type, and the digest of what is cast.
    casts: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    # The columns that the query names and that none of its tables has.
    missing: frozenset[str] = frozenset()
    # The columns that `select * replace (...)` names. They were there before, even if no table lists them.
    replaced: frozenset[str] = frozenset()

    @cached_property
    def names(self) -> Collection[str]:
        return dict.fromkeys(name for name, it in self.relation.columns if name and it != EXCLUDED)

    @cached_property
    def _definitions(self) -> dict[str, str]:
        return {name: _digest(self.origins(name)) for name, _ in self.relation.columns}

    def origins(self, name: str) -> Origins:
        found = self.relation.named(name)
        return _member(self.relation.others or NOTHING, name) if found is None else found - EXCLUDED

    def definition(self, name: str) -> str:
        """Returns the digest of a column, or "" if the table has no such column."""
        return self._definitions[name] if name in self._definitions else _digest(self.origins(name))


def listed_table(key: str, names: Sequence[str]) -> Table:
    """Returns a table with no SQL, such as a source. It has these columns, and perhaps others."""
    whole = frozenset({Origin((key,))})
    return Table(Relation(tuple((name, _member(whole, name)) for name in names), whole))


def define(query: exp.Expr, find_table: Callable[[Sequence[str]], Table | None]) -> Table:
    definer = _Definer(find_table)
    try:
        result = definer.query(query, Scope(_AnyName(()), []))
    except RecursionError:
        raise Untraceable("its SQL is nested too deeply") from None
    return Table(
        result, definer.grain_of(result), definer.casts, frozenset(definer.missing), frozenset(definer.replaced)
    )


def _member(origins: Origins, name: str) -> Origins:
    return frozenset(Origin((*it.path, name)) for it in origins)


def _digest(origins: Origins) -> str:
    return _hashed(sorted({it.path for it in origins})) if origins else ""


def _hashed(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=12).hexdigest()


class _AnyName(Fields):
    """Takes any name for a column or a member, since no contract says which there are."""

    def step(self, origins: Origins, name: str) -> Origins:
        return _member(origins, name)

    def undeclared(self, others: Origins, column: str) -> Origins:
        return _member(others, column)


class _Definer(QueryTracer):
    """Resolves names as the tracer does, but gives each expression one origin of its own: its digest."""

    def __init__(self, find_table: Callable[[Sequence[str]], Table | None]) -> None:
        def find_relation(parts: Sequence[str]) -> Relation:
            table = find_table(parts) or listed_table(parts[-1], ())
            self._grains[id(table.relation)] = table.relation, table.grain
            self.casts |= table.casts
            return table.relation

        super().__init__(find_relation)
        self.casts: dict[str, tuple[str, str]] = {}
        self.missing: set[str] = set()
        self.replaced: set[str] = set()
        # Equal relations can differ in grain, so they are found by identity, and are kept to keep their ids in use.
        self._grains: dict[int, tuple[Relation, Grain]] = {}
        # The digest of every expression so far. Those of a subquery, with its filters, make up its definition.
        self._expressions: list[str] = []

    def grain_of(self, relation: Relation) -> Grain:
        return self._grains.get(id(relation), (relation, {}))[1]

    def _select(self, node: exp.Select, scope: Scope) -> Relation:
        result = super()._select(node, scope)
        grain = {_digest(self._defined(it, scope)): it.sql(comments=False) for it in _row_keys(node)}
        inherited = self.grain_of(scope.tables[0][1]) if scope.tables else {}
        self._grains[id(result)] = result, grain or inherited
        return result

    def _star(self, item: exp.Expr, scope: Scope) -> Relation:
        """Also lists the columns that the star names but that its tables do not list."""
        result, star = super()._star(item, scope), item.find(exp.Star)
        if result.others is None or star is None:
            return result
        named = {it.name.lower(): EXCLUDED for it in star.args.get("except_") or ()}
        named |= {it.this.name.lower(): EXCLUDED for it in star.args.get("rename") or ()}
        for it in (*(star.args.get("rename") or ()), *(star.args.get("replace") or ())):
            named[it.alias.lower()] = self._defined(it, scope)
        self.replaced.update(it.alias.lower() for it in star.args.get("replace") or ())
        unlisted = ((name, origins) for name, origins in named.items() if result.named(name) is None)
        return Relation((*result.columns, *unlisted), result.others)

    def _read(self, node: exp.Expr, scope: Scope, how: str) -> Origins:
        origins = self._defined(node, scope)
        self._expressions.append(_digest(origins))
        return origins

    def _defined(self, node: exp.Expr, scope: Scope) -> Origins:
        while isinstance(node, exp.Alias | exp.Paren):
            node = node.this
        if isinstance(node, exp.Column) and not node.is_star:
            origins = scope.column([part.name.lower() for part in node.parts])
            if not origins and (row := scope.table(node.name.lower())):
                # The name is also that of a table, whose columns are not known.
                origins = _member(row.others or NOTHING, node.name.lower())
            # A name may also be a keyword among a function's arguments, or a pseudo-column such as _partitiontime.
            if not origins and not isinstance(node.parent, exp.Anonymous) and not _PSEUDO_COLUMN.match(node.name):
                self.missing.add(node.name.lower())
            return origins or frozenset({Origin(("", node.name.lower()))})
        origins = frozenset({Origin((_hashed(self._structure(node, scope)),))})
        if isinstance(node, exp.Cast):
            self.casts[_digest(origins)] = node.to.sql(), _digest(self._defined(node.this, scope))
        return origins

    def _structure(self, node: exp.Expr, scope: Scope) -> object:
        if isinstance(node, exp.Query):
            start = len(self._expressions)
            return _digest(self.query(node, scope).everything), self._expressions[start:]
        if isinstance(node, exp.Columns | exp.PositionalColumn):
            raise Untraceable("it picks columns by a pattern or by their position")
        if isinstance(node, exp.Identifier):
            return node.name.lower()
        parts = {key: self._part(it, node, scope) for key, it in sorted(node.args.items()) if it}
        if isinstance(node, exp.Window) and node.alias and (select := node.parent_select):
            windows = (it for it in select.args.get("windows") or () if it.name == node.alias and it is not node)
            parts["alias"] = [self._structure(it, scope) for it in windows]
        return node.key, parts

    def _part(self, part: object, node: exp.Expr, scope: Scope) -> object:
        if isinstance(part, list):
            return [self._part(it, node, scope) for it in part]
        if isinstance(part, exp.Expr):
            return _digest(self._defined(part, scope))
        return part if isinstance(node, exp.Literal) else str(part).lower()


def _row_keys(node: exp.Select) -> Iterator[exp.Expr]:
    """Yields what the query gives one row for, by its GROUP BY, DISTINCT or QUALIFY."""
    items = [it.unalias() for it in node.expressions]
    group, distinct, qualify = map(node.args.get, ("group", "distinct", "qualify"))
    if qualify and (number := qualify.find(exp.RowNumber)) and isinstance(number.parent, exp.Window):
        yield from number.parent.args.get("partition_by") or ()
    elif distinct and (on := distinct.args.get("on")):
        yield from on.expressions or [on]
    elif group and not group.args.get("all"):
        for key in group.iter_expressions():
            yield items[int(key.name) - 1] if key.is_int and 0 < int(key.name) <= len(items) else key
    elif group or distinct:
        yield from (it for it in items if it.find(exp.Column) and not it.find(exp.AggFunc, exp.Window))
