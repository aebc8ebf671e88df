"""A dbt project or the Bruin assets of a repository, as one graph of tables and of what is built on them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter
from typing import Any

from validator.contract.model import Contract
from validator.lineage.origins import Untraceable
from validator.loaders.tables import Column, DataTest

# These kinds of node are made by a query.
BUILT = ("model", "snapshot", "analysis", "asset")
# These kinds can be queried by others.
TABLES = ("model", "snapshot", "asset", "source", "seed")


class Tool(StrEnum):
    DBT = "dbt"
    BRUIN = "Bruin"


@dataclass(frozen=True, kw_only=True)
class Node:
    """A source, model, test or other part of a project."""

    id: str
    # One of dbt's resource types, such as model, test or exposure, or "asset" for Bruin.
    kind: str
    name: str
    owner: str | None = None
    file: str | None = None
    # The YAML file that describes it.
    docs_file: str | None = None
    # The lower-case parts of its table's name, the table's own last.
    relation: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    ephemeral: bool = False

    # The SQL as it was written, with its Jinja.
    template: str = ""
    # `sql` is None if the node has no SQL that can be traced, and `no_sql` then says why.
    sql: str | None = None
    no_sql: str = ""
    # The template with a placeholder for each Jinja expression. It serves where there is no compiled SQL to compare.
    outline: str | None = None
    # The SQL dialects to try, by sqlglot's names.
    dialects: tuple[str | None, ...] = (None,)
    # The text of its hooks, which are not compiled, and of the project's macros that they call.
    hooks: str = ""
    # Text that may name columns which `sql` does not show, such as a branch for incremental runs.
    uncompiled: str = ""
    # The file and the text of each of the project's macros that it calls.
    macros: tuple[tuple[str, str], ...] = ()
    # For a seed: the columns and the checksum of its file.
    header: tuple[str, ...] = ()
    checksum: str = ""

    # The columns that its YAML lists, by lower-case name.
    columns: Mapping[str, Column] = field(default_factory=dict)
    unique_key: tuple[str, ...] = ()
    tests: tuple[DataTest, ...] = ()
    # The user's own keys. `grain` and `acknowledge` are read from it.
    meta: Mapping[str, Any] = field(default_factory=dict)
    # The project promises this table to readers that it does not list.
    public: bool = False
    # For a Bruin asset: its header as a contract.
    contract: Contract | None = None

    # For a test: the node and the column of each thing that it checks.
    checks: tuple[tuple[str, str], ...] = ()
    # For a semantic model: the name and the SQL of each entity, dimension and measure.
    elements: tuple[tuple[str, str], ...] = ()
    # For a metric or a saved query: the semantic model and the name of each of those that it uses.
    reads: tuple[tuple[str, str], ...] = ()

    def is_named(self, parts: Sequence[str]) -> bool:
        """Whether a query that names the table with these lower-case parts means this node."""
        if self.ephemeral and parts[-1].startswith("__dbt__cte__"):
            return parts[-1].removeprefix("__dbt__cte__") in (self.name.lower(), *self.relation[-1:])
        pairs = zip(reversed(parts), reversed(self.relation), strict=False)
        return bool(self.relation) and all(a == b for a, b in pairs)


@dataclass(frozen=True)
class Project:
    tool: Tool
    nodes: Mapping[str, Node]
    # For dbt: the name and the folder of the project, if they are known.
    name: str = ""
    root: str | None = None

    def with_ancestors(self, ids: Iterable[str]) -> list[Node]:
        """Returns these nodes and all that they are built on, parents first."""
        graph: dict[str, list[str]] = {}
        waiting = list(ids)
        for key in waiting:
            if key not in graph:
                graph[key] = [it for it in self.nodes[key].parents if it in self.nodes]
                waiting += graph[key]
        return [self.nodes[key] for key in parents_first(graph)]


def parents_first(graph: Mapping[str, Iterable[str]]) -> list[str]:
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError:
        raise Untraceable("its models depend on one another in a circle") from None
