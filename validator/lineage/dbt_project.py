"""What lineage needs of a dbt project."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class DbtNode:
    id: str
    # dbt's resource type: source, seed, model, snapshot, analysis, operation, test or exposure.
    kind: str
    name: str
    # The lower-case parts of its table's name, the table's own last.
    relation: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    # None if it has none that can be traced; `no_sql` then says why.
    sql: str | None = None
    no_sql: str = ""
    # As written, where that differs from `sql`.
    template: str = ""
    # The text of its hooks, which dbt does not compile, and of the project's macros that they call.
    hooks: str = ""
    # The text of the project's macros that it calls and that have a branch for incremental runs.
    incremental_macros: str = ""
    ephemeral: bool = False
    # The lower-case names of the columns that are known, and of those that have a description.
    columns: tuple[str, ...] = ()
    described: tuple[str, ...] = ()
    # For a test: the node and the column of each thing that it checks.
    checks: tuple[tuple[str, str], ...] = ()
    owner: str | None = None
    file: str | None = None
    docs_file: str | None = None


@dataclass(frozen=True)
class DbtProject:
    # The adapter's name, such as duckdb or snowflake.
    adapter: str
    nodes: Mapping[str, DbtNode]
