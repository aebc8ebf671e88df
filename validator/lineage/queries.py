"""Follows columns through one SQL query: what it uses, and what each column of its result comes from."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from validator.contract.shape import EACH
from validator.lineage.functions import Effect, arrow_in, effect_of, extraction, name_of
from validator.lineage.origins import NOTHING, Fields, Origins, Relation, Untraceable, Use, computed, declared, merged
from validator.lineage.scopes import SELECTS, SORTS, Scope

# This returns the relation for a table's lower-case name parts, or None if the table is unknown.
FindTable = Callable[[Sequence[str]], Relation | None]

PASSES_ON = "passes on"
_CLAUSES = {"where": "filters on", "having": "filters on", "qualify": "filters on", "group": "groups by"}
_CLAUSES |= {"order": SORTS, "distinct": "deduplicates by"}
_STRUCTURE = {"expressions", "from_", "joins", "laterals", "with_", "into", "hint", "locks"}
# The default names that dialects give to the item of an unnested array.
_ITEM_NAMES = ("value", "unnest", "col", "this")
_MAX_ROUNDS = 20
# These nodes return their operand unchanged, so a step into the result is a step into the operand.
_TRANSPARENT = (exp.Paren, exp.Alias, exp.Aliases, exp.Cast, exp.ParseJSON, exp.Ordered)
# This matches a schema for `from_json` that accepts any keys.
_OPEN_SCHEMA = re.compile(r"\s*(map\s*<|variant\s*$)", re.IGNORECASE)
_UNTRACEABLE: dict[type[exp.Expr], str] = {
    exp.Columns: "it picks columns with COLUMNS()",
    exp.PositionalColumn: "it picks a column by its position",
    exp.Pivot: "it uses PIVOT or UNPIVOT",
    exp.Table: "it hands a table to a function",
}

# sqlglot's warnings quote the SQL, and the report already lists each such case as "unknown".
logging.getLogger("sqlglot").setLevel(logging.ERROR)


def parse(sql: str, dialects: Sequence[str | None]) -> list[exp.Expr]:
    """Parses the statements in the first of the dialects that can read them."""
    lines = []
    for dialect in dialects:
        try:
            return [it for it in sqlglot.parse(sql, read=dialect) if it and not isinstance(it, exp.Semicolon)]
        except ParseError as error:
            lines += [found["line"] for found in error.errors[:1] if found.get("line")]
        except (SqlglotError, RecursionError):
            continue
    raise Untraceable(f"its SQL cannot be parsed{f' at line {max(lines)}' if lines else ''}")


def words_in(text: str) -> set[str]:
    """Returns the lower-case words of SQL or a template, without those in Jinja comments."""
    return set(re.findall(r"\w+", re.sub(r"(?s)\{#.*?#\}", "", text).lower()))


def trace(query: exp.Expr, fields: Fields, find_table: FindTable) -> tuple[Relation, list[Use]]:
    """Returns the columns of a query's result, and every use that the query makes of a field."""
    scope = Scope(fields, [])
    try:
        result = QueryTracer(find_table).query(query, scope)
    except RecursionError:
        raise Untraceable("its SQL is nested too deeply") from None
    # Selecting `address` on the way to `address.zip` does not use the rest of it, unless it reaches the result.
    inner = {use.origin.path[:end] for use in scope.uses for end in range(1, len(use.origin.path))}
    given = result.everything
    uses = [
        use
        for use in scope.uses
        if use.how not in (SELECTS, "unnests")
        or not use.origin.exact
        or use.origin.path not in inner
        or use.origin in given
    ]
    uses += (Use(origin, PASSES_ON) for origin in sorted(given) if origin.path and origin.exact)
    return result, list(dict.fromkeys(uses))


class QueryTracer:
    """Walks a query's CTEs, tables, joins, clauses and expressions. It records the uses in the scope."""

    def __init__(self, find_table: FindTable) -> None:
        self._find_table = find_table

    def query(self, node: exp.Expr, outer: Scope) -> Relation:
        scope = Scope(outer.fields, outer.uses, outer.ctes, outer)
        clause = node.args.get("with_")
        for cte in clause.expressions if clause else ():
            scope.ctes = {**scope.ctes, cte.alias.lower(): self._cte(cte, scope)}
        if isinstance(node, exp.Select):
            return self._select(node, scope)
        if isinstance(node, exp.SetOperation):
            return self._combined(node, scope)
        if isinstance(node, exp.Subquery):
            return self._with_clauses(node, self.query(node.this, scope), scope)
        if isinstance(node, exp.Values):
            values = computed(self._read(node, scope, SELECTS))
            return Relation(tuple(("", values) for _ in node.expressions[0].expressions), None)
        raise Untraceable(f"it uses {node.key.upper()}")

    def _cte(self, cte: exp.CTE, scope: Scope) -> Relation:
        """Returns a CTE's columns. A recursive CTE is traced again and again until they stop changing."""
        name, body = cte.alias.lower(), cte.this
        # dbt pastes an ephemeral model into its children under this name; it was traced as a model of its own.
        if name.startswith("__dbt__cte__"):
            return self._find_table([name]) or Relation()
        recurs = isinstance(body, exp.Union) and name not in (it.name.lower() for it in body.this.find_all(exp.Table))
        if not (recurs and any(it.name.lower() == name and not it.db for it in body.find_all(exp.Table))):
            return _renamed(self.query(body, scope), cte)
        known = _renamed(self.query(body.this, scope), cte)
        for _ in range(_MAX_ROUNDS):
            found = _renamed(self.query(body, replace(scope, ctes={**scope.ctes, name: known})), cte)
            if found == known:
                return found
            known = found
        raise Untraceable("a recursive query does not settle")

    def _select(self, node: exp.Select, scope: Scope) -> Relation:
        if source := node.args.get("from_"):
            self._add_table(source.this, scope)
        self._add_joins(node, scope)
        columns: list[tuple[str, Origins]] = []
        others: list[Origins] = []
        for item in node.expressions:
            if item.is_star and not isinstance(item, exp.Query):
                starred = self._star(item, scope)
                columns += starred.columns
                others += [] if starred.others is None else [starred.others]
                continue
            origins, name = self._read(item, scope, SELECTS), item.output_name.lower()
            columns.append((name, origins))
            scope.aliases[name] = origins
            if isinstance(item, exp.Explode | exp.Aliases):
                # One such item can give several columns.
                others.append(computed(origins))
        result = Relation(tuple(columns), merged(others) if others else None)
        if (distinct := node.args.get("distinct")) and not distinct.args.get("on"):
            scope.use(result.everything, _CLAUSES["distinct"])
        self._read_clauses(node, scope)
        return result

    def _read_clauses(self, node: exp.Expr, scope: Scope, skipped: Sequence[str] = ()) -> None:
        for clause in node.iter_expressions():
            if clause.arg_key not in (*_STRUCTURE, *skipped):
                self._read(clause, scope, _CLAUSES.get(clause.arg_key or "", "uses"))

    def _with_clauses(self, node: exp.Expr, result: Relation, scope: Scope) -> Relation:
        """Reads the clauses that see only a result, such as an ORDER BY after a union."""
        scope.tables.append(("", result))
        self._read_clauses(node, scope, ("this", "expression", "alias"))
        return result

    def _star(self, item: exp.Expr, scope: Scope) -> Relation:
        star = item if isinstance(item, exp.Star) else item.expression if isinstance(item, exp.Dot) else item.this
        if item is star:
            tables = [table for _, table in scope.tables]
        elif isinstance(item, exp.Column) and (table := scope.table(item.table.lower())) is not None:
            tables = [table]
        else:
            if isinstance(item, exp.Column):
                struct = scope.use(scope.column([part.name.lower() for part in item.parts[:-1]]), SELECTS)
            else:
                struct = self._read(item.this, scope, SELECTS)
            tables = [Relation(scope.fields.members(struct), computed(struct))]
        # A database rejects a name here that is not a column, so each name is a use.
        dropped = {it.name.lower(): self._read(it, scope, "excludes") for it in star.args.get("except_") or ()}
        replaced = {it.alias.lower(): self._read(it, scope, SELECTS) for it in star.args.get("replace") or ()}
        renamed = {it.this.name.lower(): it.alias.lower() for it in star.args.get("rename") or ()}
        for name in (*replaced, *renamed):
            scope.use(scope.column([name]), "replaces" if name in replaced else SELECTS)
        columns = (
            (renamed.get(name, name), replaced.get(name, origins))
            for table in tables
            for name, origins in table.columns
            if name not in dropped
        )
        others = [table.others for table in tables if table.others is not None]
        return Relation(tuple(columns), merged(others) if others else None)

    def _combined(self, node: exp.SetOperation, scope: Scope) -> Relation:
        # Generated SQL can chain hundreds of unions, each the left side of the next.
        chain = [node]
        while isinstance(inner := chain[-1].this, exp.SetOperation) and not inner.args.get("with_"):
            chain.append(inner)
        result = self.query(chain[-1].this, scope)
        for link in reversed(chain):
            right = self.query(link.expression, scope)
            if not (isinstance(link, exp.Union) and link.args.get("by_name") and not link.args.get("distinct")):
                scope.use(result.everything | right.everything, "combines")
            result = _by_name(result, right) if link.args.get("by_name") else _by_position(result, right)
        return self._with_clauses(node, result, scope)

    def _add_joins(self, node: exp.Expr, scope: Scope) -> None:
        for join in node.args.get("joins") or ():
            before = len(scope.tables)
            self._add_table(join.this, scope)
            shared = [it.name.lower() for it in join.args.get("using") or ()]
            if join.method == "NATURAL":
                shared += _shared_names(scope.tables[:before], scope.tables[before:])
            for name in shared:
                scope.use(scope.column([name]), "joins on")
            for condition in filter(None, map(join.args.get, ("on", "match_condition"))):
                self._read(condition, scope, "joins on")
            # USING gives its columns once, and first, so positions no longer follow the tables.
            scope.tables += [("", Relation())] if shared else []
        for lateral in node.args.get("laterals") or ():
            self._add_table(lateral, scope)

    def _add_table(self, node: exp.Expr, scope: Scope) -> None:
        if node.args.get("pivots"):
            raise Untraceable("it uses PIVOT or UNPIVOT")
        inside = node.this
        if isinstance(node, exp.Subquery) and isinstance(inside, exp.Table):
            before = len(scope.tables)
            self._add_table(inside, scope)
            scope.tables += [(node.alias.lower(), table) for _, table in scope.tables[before:] if node.alias]
        elif isinstance(node, exp.Table) and isinstance(inside, exp.Identifier | exp.Dot):
            scope.tables.append((node.alias_or_name.lower(), self._named_table(node, scope)))
        elif isinstance(node, exp.Values):
            scope.tables.append((node.alias.lower(), _renamed(self.query(node, scope), node)))
        elif isinstance(inside, exp.Query):
            # Only a LATERAL subquery sees the tables before it.
            seen = scope if isinstance(node, exp.Lateral) else replace(scope, tables=[], aliases={})
            named = node if node.args.get("alias") else inside
            scope.tables.append((named.alias.lower(), _renamed(self.query(inside, seen), named)))
        else:
            scope.tables.append((node.alias.lower(), self._table_function(node, scope)))
        self._add_joins(node, scope)

    def _named_table(self, node: exp.Table, scope: Scope) -> Relation:
        parts = [part.name.lower() for part in node.parts]
        if len(parts) == 1 and parts[0] in scope.ctes:
            return _renamed(scope.ctes[parts[0]], node)
        if (found := self._find_table(parts)) is None and len(parts) > 1 and scope.table(parts[0]) is not None:
            # This unnests a column, as in `from orders o, o.items i`.
            return _items(scope.step(scope.use(scope.column(parts), "unnests"), EACH), node, scope)
        return _renamed(found or Relation(), node)

    def _table_function(self, node: exp.Expr, scope: Scope) -> Relation:
        """Returns the columns of UNNEST, or of any other function that gives rows."""
        call = node if isinstance(node, exp.Unnest) else node.this
        if isinstance(call, exp.Unnest):
            arrays = merged(self._read(it, scope, "unnests") for it in call.expressions)
            items = scope.step(arrays, EACH)
            return _items(items, node if node.args.get("alias") else call, scope)
        if not isinstance(call, exp.Expr):
            raise Untraceable(f"it reads from {node.key.upper()}")
        return _items(self._read(call, scope, "unnests"), node, scope)

    def _read(self, node: exp.Expr, scope: Scope, how: str) -> Origins:
        """Records an expression's uses, and returns the origins of its value."""
        scope.how = how
        return scope.use(self._value(node, scope))

    def _value(self, node: exp.Expr, scope: Scope) -> Origins:
        """Returns the origins without recording a use, since `address.zip` does not use the rest of `address`."""
        if isinstance(node, exp.Column) and not node.is_star:
            return scope.column([part.name.lower() for part in node.parts])
        if isinstance(node, exp.Ordered) and scope.how == SORTS and isinstance(node.this, exp.Column):
            # Only in ORDER BY does a name from the select list take precedence over a table's column.
            named = None if node.this.table else scope.aliases.get(node.this.name.lower())
            return self._value(node.this, scope) if named is None else named
        if isinstance(node, _TRANSPARENT):
            return self._value(node.this, scope)
        if (found := extraction(node)) is not None:
            inner = reduce(scope.step, found[1], self._value(found[0], scope))
            keys = (scope.use(self._value(it, scope)) for it in node.expressions if isinstance(node, exp.Bracket))
            return inner | computed(declared(merged(keys)))
        if isinstance(node, exp.FromJson):
            return self._from_json(node, scope)
        if isinstance(node, exp.Lambda) and (meant := arrow_in(node)) is not None:
            return self._value(meant, scope)
        if isinstance(node, exp.Query):
            return self.query(node, scope).everything
        if isinstance(node, exp.Exists):
            self.query(node.this, scope)
            return NOTHING
        if reason := _UNTRACEABLE.get(type(node)):
            raise Untraceable(reason)
        origins, effect = computed(merged(self._parts(node, scope))), effect_of(node)
        if effect is Effect.UNKNOWN:
            return scope.use_in_unknown_way(origins, name_of(node))
        return origins if effect is Effect.KEEPS else declared(origins)

    def _from_json(self, node: exp.FromJson, scope: Scope) -> Origins:
        """Returns the fields that the schema of `from_json` names, or the whole document if it names none."""
        document, schema = self._value(node.this, scope), node.expression
        takes_one_field = node.parent is not None and extraction(node.parent) is not None
        if takes_one_field or not (schema and schema.is_string) or _OPEN_SCHEMA.match(schema.name):
            return document
        each = (frozenset({origin}) for origin in document)
        return computed(merged(scope.fields.named_in(it, schema.name) or it for it in each))

    def _parts(self, node: exp.Expr, scope: Scope) -> Iterator[Origins]:
        """Yields the origins of each operand."""
        if isinstance(node, exp.Star):
            if not isinstance(node.parent, exp.Count):
                yield from (table.everything for _, table in scope.tables)
        elif isinstance(node, exp.Column):
            row = scope.table(node.table.lower())
            yield row.everything if row else scope.column([part.name.lower() for part in node.parts[:-1]])
        elif isinstance(node, exp.Dot) and all(isinstance(it, exp.Dot | exp.Identifier) for it in node.this.walk()):
            # This is a method call in DuckDB, such as `total.round(2)`.
            if isinstance(node.expression, exp.Func):
                operand = scope.column([it.name.lower() for it in node.this.find_all(exp.Identifier, bfs=False)])
                # In `util.clean(total)`, the name before the dot is a schema's and no column's.
                is_json = "json" in name_of(node).lower()
                yield frozenset(it for it in operand if it.path or is_json or it.is_likely_event)
                yield self._value(node.expression, scope)
        elif isinstance(node, exp.Lambda):
            # Among a function's arguments, the JSON paths `items -> 0` and `address -> key` parse as lambdas.
            named = {name.name.lower() for name in node.this.find_all(exp.Identifier)}
            if len(node.expressions) == 1 and (name := node.expressions[0].name.lower()) not in named:
                yield scope.use_in_unknown_way(scope.column([name]), "a path that can lead to any field")
            yield self._value(node.this, scope)
        else:
            # This is a loop, because a long chain of AND or + would overflow the stack.
            waiting = list(node.iter_expressions())
            while waiting:
                part = waiting.pop()
                if isinstance(part, exp.Connector | exp.Add | exp.DPipe):
                    waiting += part.iter_expressions()
                else:
                    yield self._value(part, scope)


def _items(items: Origins, node: exp.Expr, scope: Scope) -> Relation:
    names = [name.lower() for name in node.alias_column_names] or [*_ITEM_NAMES, node.alias.lower()]
    return Relation((*((name, items) for name in names), *scope.fields.members(items)), computed(items))


def _renamed(table: Relation, node: exp.Expr) -> Relation:
    """Applies the column names in an alias such as `t(a, b)`."""
    names = [name.lower() for name in node.alias_column_names]
    if not names:
        return table
    if table.others is not None:
        anything = computed(table.everything)
        return Relation((*((name, anything) for name in names), *table.columns), table.others)
    given = zip(names, (origins for _, origins in table.columns), strict=False)
    return Relation((*given, *table.columns[len(names) :]), None)


def _shared_names(*sides: Sequence[tuple[str, Relation]]) -> Iterator[str]:
    for one, other in (sides, sides[::-1]):
        for name, origins in (column for _, table in one for column in table.columns):
            if any(table.named(name) is not None for _, table in other):
                yield name
            elif origins and any(table.others is not None for _, table in other):
                raise Untraceable("a NATURAL JOIN has a side whose columns are not all known")


def _by_name(left: Relation, right: Relation) -> Relation:
    names = dict.fromkeys(name for side in (left, right) for name, _ in side.columns)
    columns = ((name, (left.named(name) or NOTHING) | (right.named(name) or NOTHING)) for name in names)
    others = [side.others for side in (left, right) if side.others is not None]
    return Relation(tuple(columns), merged(others) if others else None)


def _by_position(left: Relation, right: Relation) -> Relation:
    if left.others is right.others is None and len(left.columns) == len(right.columns):
        pairs = zip(left.columns, right.columns, strict=True)
        return Relation(tuple((name, one | other) for (name, one), (_, other) in pairs), None)
    if left.others is not None and right.others is not None:
        return _by_name(left, right)
    # The order of one side is unknown, so a column whose name the other side lacks could end up anywhere.
    stray = computed(merged(origins for name, origins in right.columns if left.named(name) is None))
    columns = ((name, origins | (right.named(name) or stray)) for name, origins in left.columns)
    return Relation(tuple(columns), None if left.others is None else left.others | computed(right.everything))
