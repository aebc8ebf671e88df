"""Works out how a model computes each of its columns, so that two versions of it can be compared.

A column's definition is a digest of its expression, in which each column that it reads stands for its own definition.
So layout, comments, aliases and the names of CTEs make no difference, and a renamed column keeps its definition.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlglot import exp

from validator.lineage.origins import NOTHING, Fields, Origin, Origins, Relation, Untraceable
from validator.lineage.queries import QueryTracer
from validator.lineage.row_steps import (
    RowEffect,
    Rows,
    Step,
    conditions,
    filters,
    first_row_numbers,
    join_effect,
    matched_columns,
)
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
    rows: Rows = field(default_factory=Rows)
    # The rows by the model's template, in which each Jinja expression stands for its own text.
    written_rows: Rows | None = None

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
    rows = Rows().after(Step(_digest(whole), RowEffect.MAY_CHANGE_GRAIN, f"FROM {key}"))
    return Table(Relation(tuple((name, _member(whole, name)) for name in names), whole), rows=rows)


def define(query: exp.Expr, find_table: Callable[[Sequence[str]], Table | None]) -> Table:
    definer = _Definer(find_table)
    try:
        result = definer.query(query, Scope(_AnyName(()), []))
    except RecursionError:
        raise Untraceable("its SQL is nested too deeply") from None
    missing, replaced = frozenset(definer.missing), frozenset(definer.replaced)
    return replace(definer.table_of(result), casts=definer.casts, missing=missing, replaced=replaced)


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
            self._tables[id(table.relation)] = table
            self.casts |= table.casts
            return table.relation

        super().__init__(find_relation)
        self.casts: dict[str, tuple[str, str]] = {}
        self.missing: set[str] = set()
        self.replaced: set[str] = set()
        # Equal relations can have different rows, so a relation's table is found by the relation's identity.
        self._tables: dict[int, Table] = {}
        # The table that each query gave, by the identity of its node.
        self._results: dict[int, Table] = {}
        # For the definition of each `row_number()`: the expressions that it is partitioned by.
        self._partitions: dict[str, Grain] = {}
        # The digest of every expression so far. Those of a subquery, with its filters, make up its definition.
        self._expressions: list[str] = []

    def table_of(self, relation: Relation) -> Table:
        return self._tables.get(id(relation)) or Table(relation)

    def query(self, node: exp.Expr, outer: Scope) -> Relation:
        result = super().query(node, outer)
        self._results[id(node)] = self.table_of(result)
        return result

    def _cte(self, cte: exp.CTE, scope: Scope) -> Relation:
        result = super()._cte(cte, scope)
        # A CTE that renames its columns is a new relation with the same rows.
        if body := self._results.get(id(cte.this)):
            self._tables[id(result)] = replace(body, relation=result)
        return result

    def _select(self, node: exp.Select, scope: Scope) -> Relation:
        result = super()._select(node, scope)
        numbers = (_digest(self._defined(it, scope)) for it in first_row_numbers(node))
        grain = next(filter(None, map(self._partitions.get, numbers)), None) or self._grain(_row_keys(node), scope)
        source = node.args.get("from_")
        first = self._source(source.this, scope.tables[0][1]) if source else Table(result)
        rows = first.rows
        for join in node.args.get("joins") or ():
            rows = rows.after(self._join_step(join, scope))
        for lateral in node.args.get("laterals") or ():
            items = _digest(self._defined(lateral.this, scope))
            rows = rows.after(Step(items, RowEffect.MAY_CHANGE_GRAIN, lateral.sql(comments=False)))
        if grain:
            grouping = Step(_hashed(sorted(grain)), RowEffect.MAY_CHANGE_GRAIN, f"GROUP BY {', '.join(grain.values())}")
            rows = rows.after(grouping).with_keys([grain])
        self._tables[id(result)] = Table(result, grain or first.grain, rows=self._filtered(rows, node, scope))
        return result

    def _combined(self, node: exp.SetOperation, scope: Scope) -> Relation:
        result = super()._combined(node, scope)
        steps = Counter[Step]()
        link: exp.Expr = node
        while link is node or id(link) not in self._results:
            operator = link.key.upper() + ("" if link.args.get("distinct") else " ALL")
            steps += self._results[id(link.expression)].rows.steps
            steps[Step(operator, RowEffect.MAY_CHANGE_GRAIN, operator)] += 1
            link = link.this
        rows = Rows(steps + self._results[id(link)].rows.steps)
        self._tables[id(result)] = Table(result, rows=self._filtered(rows, node, scope))
        return result

    def _grain(self, keys: Iterable[exp.Expr], scope: Scope) -> Grain:
        return {_digest(self._defined(it, scope)): it.sql(comments=False) for it in keys}

    def _source(self, node: exp.Expr, relation: Relation) -> Table:
        """Returns the table that a FROM or JOIN names. A subquery is found by its node, since it may rename columns."""
        return self._results.get(id(node.this)) or self.table_of(relation)

    def _filtered(self, rows: Rows, node: exp.Expr, scope: Scope) -> Rows:
        steps = (Step(_digest(self._defined(it, scope)), RowEffect.DROPS, text) for it, text in filters(node))
        return replace(rows, steps=rows.steps + Counter(steps))

    def _join_step(self, join: exp.Join, scope: Scope) -> Step:
        relation = scope.table(join.this.alias_or_name.lower()) or Relation()
        rows = self._source(join.this, relation).rows
        names = matched_columns(join, {name for name, _ in relation.columns})
        matched = {_digest(scope.column_of(relation, name)) for name in names}
        on = (it for key in ("on", "match_condition") for it in conditions(join.args.get(key)))
        identity = (
            (join.side, join.method, join.kind if join.kind in ("SEMI", "ANTI") else ""),
            # A function such as UNNEST has no steps, and is known by what it gives.
            rows.identity or _digest(relation.everything),
            sorted(self._condition(it, scope) for it in on),
            sorted(matched),
        )
        effect = join_effect(join, is_on_key=any(key <= matched for key in rows.keys))
        return Step(_hashed(identity), effect, join.sql(comments=False).lstrip(", "))

    def _condition(self, node: exp.Expr, scope: Scope) -> list[str]:
        """Returns the digests of a join's condition. The two sides of an equality may come in either order."""
        parts = (node.this, node.expression) if isinstance(node, exp.EQ) else (node,)
        return sorted(_digest(self._defined(it, scope)) for it in parts)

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
        if isinstance(node, exp.Window) and isinstance(node.this, exp.RowNumber):
            self._partitions[_digest(origins)] = self._grain(node.args.get("partition_by") or (), scope)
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
    """Yields what the query gives one row for, by its GROUP BY or DISTINCT."""
    items = [it.unalias() for it in node.expressions]
    group, distinct = map(node.args.get, ("group", "distinct"))
    if distinct and (on := distinct.args.get("on")):
        yield from on.expressions or [on]
    elif group and not group.args.get("all"):
        for key in group.iter_expressions():
            yield items[int(key.name) - 1] if key.is_int and 0 < int(key.name) <= len(items) else key
    elif group or distinct:
        yield from (it for it in items if it.find(exp.Column) and not it.find(exp.AggFunc, exp.Window))
