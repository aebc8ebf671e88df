"""Builds DuckDB queries for the quality rules that no built-in check expresses exactly."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from validator.contract.shape import FieldPath

Value = Decimal | bool | str

_PLACEHOLDER = re.compile(r"""(["`']?)\$?\{(object|table|model|property|column|field)\}\1""")
_TABLE_WORDS = ("object", "table", "model")


@dataclass(frozen=True)
class Limit:
    """A comparison with an SQL operator. `between` and `not between` have two operands, and include both ends."""

    operator: str
    operands: tuple[Value, ...]


def identifier(*path: str) -> str:
    return ".".join('"' + step.replace('"', '""') + '"' for step in path)


def literal(value: Value) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value).lower()


def is_among(column: FieldPath, listed: Iterable[Value]) -> str:
    """Builds a test for membership. Text is compared as text, so 'N/A' can be looked for in a column of any type."""
    name, values = identifier(*column), list(listed)
    texts = ", ".join(literal(value) for value in values if isinstance(value, str))
    others = ", ".join(literal(value) for value in values if not isinstance(value, str))
    tests = (texts and f"cast({name} as varchar) in ({texts})", others and f"{name} in ({others})")
    return f"({' or '.join(filter(None, tests)) or 'false'})"


def measure(count: str, table: str, *, percent: bool) -> str:
    share = f"coalesce(100.0 * ({count}) / nullif(count(*), 0), 0)"
    return f"select {share if percent else count} from {identifier(table)}"


def as_passed(query: str, limits: Iterable[Limit]) -> str:
    """Wraps a query for one value in a query for `passed`. It gets its own lines, as it may end in a comment."""
    tests = " and ".join(f"observed {it.operator} {' and '.join(map(literal, it.operands))}" for it in limits)
    return f"select coalesce({tests}, false) as passed from (select (\n{query}\n) as observed)"


def resolved(query: str, table: str, column: FieldPath | None) -> str | None:
    """Fills in a query's placeholders. Returns None if one stands for a property and there is none."""
    if column is None and any(match[2] not in _TABLE_WORDS for match in _PLACEHOLDER.finditer(query)):
        return None

    def name(match: re.Match[str]) -> str:
        path = (table,) if match[2] in _TABLE_WORDS else column or ()
        return literal(".".join(path)) if match[1] == "'" else identifier(*path)

    return re.sub(r";\s*(--[^\n]*)?\Z", "", _PLACEHOLDER.sub(name, query).strip())


def with_alias(query: str, table: str, alias: str) -> str:
    """Lets a query refer to the table by its physical name."""
    if alias.lower() in ("", table.lower()) or not re.search(rf"\b{re.escape(alias)}\b", query, re.IGNORECASE):
        return query
    return f"with {identifier(alias)} as (select * from {identifier(table)})\n{query}"
