"""Reads a Bruin asset: the contract that its definition makes, and what lineage needs besides."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

from validator.contract.model import Contract
from validator.contract.quality import with_table_names
from validator.errors import ContractError
from validator.files.documents.nodes import MapNode, Node, ScalarNode
from validator.files.documents.parsing import yaml_nodes
from validator.loaders.bruin.columns import Columns, Part, severity_of
from validator.loaders.bruin.defaults import with_defaults
from validator.loaders.bruin.files import may_be_asset, name_from_path, pipeline_of, split_asset
from validator.loaders.native import values
from validator.loaders.native.contract import read_native
from validator.loaders.native.section import SectionSpec, peek, subject_of
from validator.loaders.odcs import sql
from validator.loaders.odcs.entry import Draft, to_node
from validator.loaders.sources import SourceFile, as_contract_error, in_reading_order
from validator.loaders.tables import Column

# A contract that comes from an asset has this extension. For policies, it holds the tags and the number of checks.
EXTENSION = "x-bruin"

_ASSET = SectionSpec(
    ("name", "type", "description", "owner", "tags", "meta", "depends", "columns", "custom_checks", "hooks", "uri"),
    "{name: mart.orders, type: duckdb.sql, columns: [{name: id, type: integer}]}",
)
_META = SectionSpec(("version", "grain", "acknowledge"), "{grain: One row for each order}")
_CUSTOM_CHECK = SectionSpec(
    ("name", "description", "query", "value", "count", "blocking"),
    "{name: no refunds, query: select count(*) from mart.orders where total < 0}",
)
_THIS = re.compile(r"\{\{-?\s*this\s*-?\}\}")


@dataclass(frozen=True)
class BruinAsset:
    contract: Contract
    # The definition, rewritten in our own format.
    native: Node
    # The first part of its `type`, such as bq or duckdb.
    platform: str
    columns: tuple[Column, ...]
    # The SQL or Python below the definition, and the text of its hooks.
    code: str
    hooks: str
    # Assets of other pipelines depend on it by this address.
    uri: str
    # The names and addresses of the assets that it depends on.
    depends: tuple[str, ...]


def is_from_bruin(contract: Contract) -> bool:
    return may_be_asset(contract.place.file)


def read_asset(file: SourceFile, pipeline: str | None = None) -> BruinAsset:
    """Reads an asset with its pipeline's defaults. `pipeline` stands in if the file lies outside any pipeline.

    Raises `ContractError`, which gives the line and a hint for every problem.
    """
    root, code = split_asset(file)
    root = with_defaults(root, pipeline_of(file.path, file.sources) or pipeline, file.sources)
    asset = Part(root, "", _ASSET, [])
    name, platform = asset.text("name") or name_from_path(file.path), asset.text("type").partition(".")[0]
    columns = Columns(name, has_like_patterns=platform in ("ms", "synapse", "fabric"))
    for node in asset.items("columns"):
        columns.add(node, asset.problems)
    for node in asset.items("custom_checks"):
        _add_custom_check(Part(node, subject_of("check", node), _CUSTOM_CHECK, asset.problems), columns)
    meta = Part(asset.node("meta") or MapNode(asset.place), "meta", _META, asset.problems)
    depends = [it.text if isinstance(it, ScalarNode) else peek(it, "asset") for it in asset.items("depends")]
    addresses = [peek(it, "uri") for it in asset.items("depends")]
    draft: Draft = {
        "name": ScalarNode(asset.place, name, plain=False),
        "version": meta.node("version") or 1,
        "description": asset.node("description"),
        "owner": asset.text("owner") or None,
        "grain": meta.node("grain"),
        "fields": columns.fields,
        "primary_key": columns.primary_key or None,
        "quality": columns.quality,
        "upstream": [it for it in dict.fromkeys(depends) if it and it != name],
        "acknowledge": _acknowledgements(meta.node("acknowledge")),
    }
    for_policies = {
        EXTENSION: {
            "tags": list(asset.each("tags", values.text)),
            "checks": columns.checks + len(asset.items("custom_checks")),
        },
    }
    try:
        contract = read_native(file, to_node(draft | for_policies, asset.place))
    except ContractError as error:
        asset.problems += error.problems
    if asset.problems:
        raise ContractError(*in_reading_order(asset.problems, file.path))
    unenforced = (*contract.unenforced, *map(str, columns.unenforced))
    contract = replace(contract, unenforced=unenforced, quality=with_table_names(contract.quality, columns.referenced))
    hooks = asset.node("hooks")
    stages = hooks.entries.values() if isinstance(hooks, MapNode) else ()
    queries = (peek(it, "query") or "" for stage in stages for it in getattr(stage, "items", ()))
    depended = tuple(filter(None, (*depends, *addresses)))
    return BruinAsset(
        contract,
        to_node(draft, asset.place),
        platform,
        tuple(columns.declared),
        code,
        " ".join(queries),
        asset.text("uri"),
        depended,
    )


def _add_custom_check(check: Part, columns: Columns) -> None:
    """Adds a query that must give `count` rows, or else one value, which is 0 unless `value` says otherwise."""
    name, query = check.require("name", values.prose), check.require("query", values.text)
    rows, value = check.get("count", values.count), check.get("value", _expected)
    if not name or not query:
        return
    # BigQuery puts a table's whole name in backticks, which DuckDB does not read.
    query = re.sub(r"`([\w.]+)`", r"\1", _THIS.sub(lambda _: columns.table, query)).strip().removesuffix(";")
    if re.search(r"\{[{%]", query):
        message = "it is not run, because its query is a template"
        columns.unenforced.append(check.unenforced("query", message, "Bruin still runs it."))
        return
    if rows is not None:
        query, value = f"select count(*) from (\n{query}\n)", Decimal(rows)
    taken = {it.get("name") for it in columns.quality}
    name = " ".join(name.split())[:190]
    columns.quality.append(
        {
            "type": ScalarNode(check.place, "custom_sql", plain=False),
            "name": f"{name} ({len(columns.quality) + 1})" if name in taken else name,
            "description": check.node("description"),
            "severity": severity_of(check),
            "query": sql.as_passed(query, [sql.Limit("=", (value or Decimal(0),))]),
        }
    )


def _expected(node: Node) -> Decimal:
    return Decimal(node.value) if isinstance(node, ScalarNode) and isinstance(node.value, bool) else values.number(node)


def _acknowledgements(node: Node | None) -> Node | None:
    """Reads the entries. Bruin's `meta` holds only text, so they are YAML inside a text."""
    if not isinstance(node, ScalarNode):
        return node
    with as_contract_error():
        return yaml_nodes("\n" * (node.place.line or 0) + node.text, node.place.file)
