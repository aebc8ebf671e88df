"""Describes which rows a query gives, as the tables, joins, filters and groupings that they pass through.

Two versions of a model are compared by these steps. Their order does not count, so a filter may move into a CTE.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from sqlglot import exp

from validator.compatibility.diff.change import Change, format_list
from validator.compatibility.rulebook import ChangeId

_MAX_SHOWN = 80


class RowEffect(Enum):
    # A left join on the other table's key neither adds nor drops rows.
    KEEPS = auto()
    DROPS = auto()
    # Afterwards, one row may stand for something else.
    MAY_CHANGE_GRAIN = auto()


@dataclass(frozen=True)
class Step:
    digest: str
    effect: RowEffect = field(compare=False)
    # The step as a report quotes it.
    text: str = field(compare=False)


@dataclass(frozen=True)
class Rows:
    steps: Counter[Step] = field(default_factory=Counter)
    # Each key holds the definitions of some columns that together are known to be unique.
    keys: frozenset[frozenset[str]] = frozenset()

    @property
    def identity(self) -> list[tuple[str, int]]:
        return sorted((step.digest, count) for step, count in self.steps.items())

    def after(self, step: Step) -> "Rows":
        keys = frozenset() if step.effect is RowEffect.MAY_CHANGE_GRAIN else self.keys
        return Rows(self.steps + Counter([step]), keys)

    def with_keys(self, keys: Iterable[Iterable[str]]) -> "Rows":
        return replace(self, keys=self.keys.union(map(frozenset, keys)))


def conditions(node: exp.Expr | None) -> list[exp.Expr]:
    """Splits a condition at each AND."""
    parts, waiting = [], [node] if node else []
    while waiting:
        part = waiting.pop()
        if isinstance(part, exp.Paren):
            waiting.append(part.this)
        elif isinstance(part, exp.And):
            waiting += (part.expression, part.this)
        else:
            parts.append(part)
    return parts


def filters(query: exp.Expr) -> Iterator[tuple[exp.Expr, str]]:
    """Yields each expression by which a query drops rows, with its SQL."""
    for key in ("where", "having", "qualify"):
        clause = query.args.get(key)
        yield from ((it, f"{key.upper()} {it.sql(comments=False)}") for it in conditions(clause and clause.this))
    if limits := [it for key in ("limit", "offset", "sample") if (it := query.args.get(key))]:
        # The order decides which rows a limit keeps.
        yield from ((it, it.sql(comments=False).strip()) for it in (*limits, query.args.get("order")) if it)


def first_row_numbers(query: exp.Expr) -> Iterator[exp.Expr]:
    """Yields each expression that a WHERE or QUALIFY requires to be 1, as in `where row_num = 1`."""
    for condition, _ in filters(query):
        if isinstance(condition, exp.EQ):
            sides = (condition.this, condition.expression)
            yield from (one for one, other in (sides, sides[::-1]) if other.is_int and other.name == "1")


def matched_columns(join: exp.Join, names: Collection[str]) -> Iterator[str]:
    """Yields the joined table's columns that the join matches by equality. `names` has those that the table lists."""
    alias = join.this.alias_or_name.lower()

    def is_joined(node: exp.Expr) -> bool:
        return isinstance(node, exp.Column) and (
            node.table.lower() == alias if node.table else node.name.lower() in names
        )

    yield from (it.name.lower() for it in join.args.get("using") or ())
    for equality in (it for it in conditions(join.args.get("on")) if isinstance(it, exp.EQ)):
        for one, other in ((equality.this, equality.expression), (equality.expression, equality.this)):
            if is_joined(one) and not any(map(is_joined, other.walk())):
                yield one.name.lower()


def join_effect(join: exp.Join, is_on_key: bool) -> RowEffect:
    if join.kind in ("SEMI", "ANTI"):
        return RowEffect.DROPS
    if not is_on_key or join.side in ("RIGHT", "FULL"):
        return RowEffect.MAY_CHANGE_GRAIN
    return RowEffect.KEEPS if join.side == "LEFT" else RowEffect.DROPS


def row_changes(before: Rows, after: Rows) -> Iterator[Change]:
    """Yields a change if the steps differ, unless a join that keeps all rows was only added or only removed."""
    gone, new = list(before.steps - after.steps), list(after.steps - before.steps)
    effects = {it.effect for it in (*gone, *new)}
    if RowEffect.MAY_CHANGE_GRAIN in effects:
        yield Change(ChangeId.GRAIN_MAY_CHANGE, "", f"Its grain may have changed, because {_difference(gone, new)}.")
    elif RowEffect.DROPS in effects or (gone and new):
        yield Change(ChangeId.ROWS_CHANGED, "", f"It gives other rows, because {_difference(gone, new)}.")


def _difference(gone: list[Step], new: list[Step]) -> str:
    was, now = (
        format_list(dict.fromkeys(it.text if len(it.text) <= _MAX_SHOWN else f"{it.text[:_MAX_SHOWN]}..." for it in of))
        for of in (gone, new)
    )
    if was == now:
        return f"what {now} reads has changed"
    if was and now:
        return f"it has {now} in place of {was}"
    return f"it now has {now}" if now else f"it no longer has {was}"
