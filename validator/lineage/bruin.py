"""Builds the graph of a repository's Bruin assets from their `depends` and their SQL."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from validator.contract.quality import CustomSql, ReferentialIntegrity
from validator.lineage import templates
from validator.lineage.project import Node, Project, Tool
from validator.lineage.queries import words_in
from validator.lineage.scripts import DIALECTS
from validator.loaders.bruin.asset import BruinAsset

# Bruin's names for the platforms, where they differ from sqlglot's.
_PLATFORMS = {"bq": "bigquery", "sf": "snowflake", "pg": "postgres", "rs": "redshift", "my": "mysql"}
_PLATFORMS |= {"ms": "tsql", "synapse": "tsql", "motherduck": "duckdb", "vertica": "postgres"}
_PLATFORMS |= {name: name for name in ("duckdb", "athena", "clickhouse", "databricks", "trino", "oracle", "fabric")}
_QUERIED = re.compile(r"""\b(?:from|join)\s+([\w.`"\[\]-]+)""", re.IGNORECASE)
_COMMENTS = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)


def bruin_project(assets: Sequence[tuple[str, BruinAsset]]) -> Project:
    """Builds the graph. Each asset comes with its pipeline, because a name is unique only within one."""
    by_id = {f"{pipeline}:{asset.contract.name}": (pipeline, asset) for pipeline, asset in assets}
    anywhere = {name.lower(): key for key, (_, it) in by_id.items() for name in (it.contract.name, it.uri) if name}
    names = {pipeline: dict(anywhere) for pipeline in {pipeline for pipeline, _ in assets}}
    for key, (pipeline, asset) in by_id.items():
        names[pipeline][asset.contract.name.lower()] = key
    nodes: dict[str, Node] = {}
    for key, (pipeline, asset) in by_id.items():
        node = nodes[key] = _node(key, asset, names[pipeline])
        nodes |= {it.id: it for it in _tests(node, asset, names[pipeline])}
    return Project(Tool.BRUIN, nodes)


def _node(key: str, asset: BruinAsset, ids: Mapping[str, str]) -> Node:
    contract = asset.contract
    node = Node(
        id=key,
        kind="asset",
        name=contract.name,
        owner=contract.owner.team if contract.owner else None,
        file=contract.place.file,
        docs_file=contract.place.file,
        relation=tuple(contract.name.lower().split(".")),
        template=asset.code.strip(),
        no_sql="it has no SQL" if not contract.place.file.lower().endswith(".py") else "it is written in Python",
        dialects=(_PLATFORMS[asset.platform],) if asset.platform in _PLATFORMS else DIALECTS,
        hooks=asset.hooks,
        columns={it.name.lower(): it for it in asset.columns},
        unique_key=contract.primary_key,
        meta={"grain": contract.grain},
        contract=contract,
    )
    depends, text = [it.lower() for it in asset.depends], templates.filled(asset.code, ())
    if contract.place.file.lower().endswith(".sql"):
        sql = templates.outline(text)
        node = replace(node, sql=sql, outline=sql, no_sql="its SQL has a Jinja loop or condition")
        if templates.plain_sql(text):
            # An asset that the query does not name is depended on only for the order of the run.
            words = words_in(f"{text} {asset.hooks}")
            depends = [it for it in depends if "://" in it or words_in(it.rpartition(".")[2]) <= words]
        else:
            node = replace(node, uncompiled=text)
        depends += _queried(text)
    # A name that is not known is kept, since it may be that of an asset which has just been deleted.
    parents = (ids.get(name, f"{key.rpartition(':')[0]}:{name}") for name in depends)
    return replace(node, parents=tuple(it for it in dict.fromkeys(parents) if it != key))


def _queried(sql: str) -> Iterator[str]:
    """Yields the qualified tables that a query names, with and without the database."""
    for written in _QUERIED.findall(_COMMENTS.sub("", sql)):
        parts = re.sub(r"""[`"\[\]]""", "", written).lower().split(".")
        yield from (".".join(parts[start:]) for start in range(len(parts) - 1))


def _tests(node: Node, asset: BruinAsset, ids: Mapping[str, str]) -> Iterator[Node]:
    """Yields a test for each foreign key and custom check, since those can name the columns of other assets."""
    for check in asset.contract.quality:
        test = Node(id=f"{node.id}:{check.name}", kind="test", name=f"{node.name}: {check.name}", file=node.file)
        if isinstance(check, ReferentialIntegrity):
            table, _, column = f"{check.table}.{check.table_column}".lower().rpartition(".")
            target = ids.get(table, "")
            yield replace(test, parents=(target,), checks=((target, column),))
        elif isinstance(check, CustomSql):
            parents = (node.id, *(ids[it] for it in _queried(check.query) if it in ids))
            yield replace(test, parents=tuple(dict.fromkeys(parents)), sql=check.query, dialects=node.dialects)
