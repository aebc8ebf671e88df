"""Finds the fields that a file of SQL uses. The dialect is unknown, so the likeliest ones are tried in turn."""

import re
from collections.abc import Sequence

from sqlglot import exp

from validator.lineage.origins import Fields, Origin, Relation, Untraceable, Use
from validator.lineage.queries import parse, trace

DIALECTS = ("duckdb", "snowflake", "bigquery", "databricks", "postgres", "tsql")
_TEXTS_AND_COMMENTS = re.compile(r"'[^']*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
# `address:zip` is a path to Snowflake and Databricks, and to DuckDB column `zip` under another name.
_COLON_PATH = re.compile(r'[\w")\]]:[A-Za-z_"`]')
# Only PostgreSQL's parser keeps all the keys of this function.
_KEY_LIST = re.compile(r"\bjson_extract_path", re.IGNORECASE)
# `[total]` is a column to SQL Server, and to the others a list.
_BRACKETED_TABLE = re.compile(r"\b(?:from|join)\s+(?:\w+\.)*\[", re.IGNORECASE)


def script_uses(sql: str, table: str, fields: Fields) -> list[Use]:
    """Returns the uses of the contract named `table`. SQL that cannot be traced is an uncertain use of every field."""
    try:
        return _uses(sql, _plain(table), fields)
    except Untraceable as reason:
        return [Use(Origin(()), str(reason), certain=False)]


def _uses(sql: str, table: str, fields: Fields) -> list[Use]:
    bare = _TEXTS_AND_COMMENTS.sub(" ", sql)
    if re.search(r"\{[{%]|\$\{", bare):
        raise Untraceable("it is a template")
    likely = ["snowflake", "databricks"] if _COLON_PATH.search(bare) else []
    likely += ["tsql"] if _BRACKETED_TABLE.search(bare) else []
    likely += ["postgres"] if _KEY_LIST.search(bare) else []
    is_queried = False

    def find_table(parts: Sequence[str]) -> Relation | None:
        nonlocal is_queried
        if not any(_plain(".".join(parts[start:])) == table for start in range(len(parts))):
            return None
        is_queried = True
        return fields.table()

    uses: list[Use] = []
    for statement in parse(sql, (*likely, *DIALECTS)):
        if (query := _query_in(statement)) is not None:
            result, its_uses = trace(query, fields, find_table)
            uses += its_uses + result.payload_uses()
        elif table in _plain(statement.sql(comments=False)):
            raise Untraceable(f"it has a statement that is no query ({statement.key.upper()})")
    if not is_queried:
        raise Untraceable(f"it queries no table named {table}")
    return uses


def _query_in(statement: exp.Expr) -> exp.Expr | None:
    query = statement.expression if isinstance(statement, exp.Create | exp.Insert) else statement
    if not isinstance(query, exp.Query):
        return None
    if query is not statement and (ctes := statement.args.get("with_")):
        query = exp.Subquery(this=query, with_=ctes)
    return query


def _plain(name: str) -> str:
    """Normalises a name, because a table made for the contract `order-events` is called order_events."""
    return re.sub(r"\W", "_", name.lower())
