"""Finds the fields that the value of an SQL expression comes from."""

import re
from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING

from sqlglot import exp

from validator.lineage.functions import Effect, arrow_in, effect_of, extraction, name_of
from validator.lineage.origins import Origins, Payload, Untraceable, computed, declared, merged
from validator.lineage.scopes import SORTS, Scope

if TYPE_CHECKING:
    from validator.lineage.queries import QueryTracer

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


class Expressions:
    """Traces expressions in one scope. It calls back into the query tracer for subqueries."""

    def __init__(self, scope: Scope, queries: "QueryTracer") -> None:
        self._scope, self._queries = scope, queries

    def read(self, node: exp.Expr) -> Origins:
        """Records the expression's uses, and returns the origins of its value."""
        return self._scope.use(self._value(node))

    def _value(self, node: exp.Expr) -> Origins:
        """Returns the origins without recording a use, since `address.zip` does not use the rest of `address`."""
        scope = self._scope
        if isinstance(node, exp.Column) and not node.is_star:
            return scope.column([part.name.lower() for part in node.parts])
        if isinstance(node, exp.Ordered) and scope.how == SORTS and isinstance(node.this, exp.Column):
            # Only in ORDER BY does a name from the select list take precedence over a table's column.
            named = None if node.this.table else scope.aliases.get(node.this.name.lower())
            return self._value(node.this) if named is None else named
        if isinstance(node, _TRANSPARENT):
            return self._value(node.this)
        if (found := extraction(node)) is not None:
            inner = reduce(scope.step, found[1], self._value(found[0]))
            keys = map(self.read, node.expressions if isinstance(node, exp.Bracket) else ())
            return inner | computed(declared(merged(keys)))
        if isinstance(node, exp.FromJson):
            return self._from_json(node)
        if isinstance(node, exp.Lambda) and (meant := arrow_in(node)) is not None:
            return self._value(meant)
        if isinstance(node, exp.Query):
            return self._queries.query(node, scope).everything
        if isinstance(node, exp.Exists):
            self._queries.query(node.this, scope)
            return merged(())
        if reason := _UNTRACEABLE.get(type(node)):
            raise Untraceable(reason)
        origins, effect = computed(merged(self._parts(node))), effect_of(node)
        if effect is Effect.UNKNOWN:
            return scope.use_in_unknown_way(origins, name_of(node))
        return origins if effect is Effect.KEEPS else declared(origins)

    def _from_json(self, node: exp.FromJson) -> Origins:
        """Returns the fields that the schema of `from_json` names, or the whole document if it names none."""
        document, schema = self._value(node.this), node.expression
        takes_one_field = node.parent is not None and extraction(node.parent) is not None
        if takes_one_field or not (schema and schema.is_string) or _OPEN_SCHEMA.match(schema.name):
            return document
        return computed(merged(self._scope.fields.named_in(it, schema.name) or it for it in _each(document)))

    def _parts(self, node: exp.Expr) -> Iterator[Origins]:
        """Yields the origins of each operand."""
        scope = self._scope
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
                yield frozenset(it for it in operand if it.path or is_json or it.payload is Payload.LIKELY)
                yield self._value(node.expression)
        elif isinstance(node, exp.Lambda):
            # Among a function's arguments, the JSON paths `items -> 0` and `address -> key` parse as lambdas.
            named = {name.name.lower() for name in node.this.find_all(exp.Identifier)}
            if len(node.expressions) == 1 and (name := node.expressions[0].name.lower()) not in named:
                yield scope.use_in_unknown_way(scope.column([name]), "a path that can lead to any field")
            yield self._value(node.this)
        else:
            # This is a loop, because a long chain of AND or + would overflow the stack.
            waiting = list(node.iter_expressions())
            while waiting:
                part = waiting.pop()
                if isinstance(part, exp.Connector | exp.Add | exp.DPipe):
                    waiting += part.iter_expressions()
                else:
                    yield self._value(part)


def _each(origins: Origins) -> Iterator[Origins]:
    return (frozenset({origin}) for origin in origins)
