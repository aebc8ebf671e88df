"""Lets a contract's query say `FROM mart.orders` for a table that has that name.

Each table is stored under its whole name, dots included. DuckDB would look for a schema `mart`, and creating such
schemas could collide with its own and ours, so the query's syntax tree is rewritten.
"""

import json
from collections.abc import Set

from validator.audit.warehouse.database import Warehouse
from validator.audit.warehouse.sandbox import tree_nodes


def with_plain_table_names(warehouse: Warehouse, query: str, tables: Set[str]) -> str:
    """Turns `mart.orders` into `"mart.orders" AS orders`, for each of `tables`, whose names are in lower case.

    Any other query is returned as it is, so that the sandbox reports its faults.
    """
    if not any("." in name for name in tables):
        return query
    tree = json.loads(warehouse.row("select json_serialize_sql(?)", query)[0])
    if tree["error"] or len(tree["statements"]) != 1:
        return query
    nodes, qualified = list(tree_nodes(tree)), set[tuple[str, ...]]()
    for node in (node for node in nodes if node.get("type") == "BASE_TABLE"):
        steps = [node[key].lower() for key in ("catalog_name", "schema_name", "table_name") if node[key]]
        if len(steps) > 1 and (name := ".".join(steps)) in tables:
            node |= {"catalog_name": "", "schema_name": "", "table_name": name, "alias": node["alias"] or steps[-1]}
            # DuckDB 2 repeats the name under this key.
            if "qualified_name" in node:
                node["qualified_name"] = {"path": [name]}
            qualified |= {tuple(steps), tuple(steps[-2:])}
    for node in (node for node in nodes if node.get("type") == "COLUMN_REF"):
        written = tuple(step.lower() for step in node["column_names"][:-1])
        if length := max((len(it) for it in qualified if written[: len(it)] == it), default=0):
            del node["column_names"][: length - 1]
    return str(warehouse.row("select json_deserialize_sql(?)", json.dumps(tree))[0]) if qualified else query
