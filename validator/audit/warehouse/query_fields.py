"""Finds the declared fields that a contract's SQL query reads, from the names in DuckDB's syntax tree."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from validator.audit.warehouse.database import Warehouse
from validator.audit.warehouse.sandbox import tree_nodes
from validator.contract.shape import EACH, FieldPath, Shape

_NULL_TESTS = ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL")
_EXTRACTIONS = ("array_extract", "struct_extract")
# Stands for the expression before a subscript, as in items[1].sku.
_EXPRESSION = "()"


class _Name(NamedTuple):
    """A name in the query, with the name before its dot if it has one. Both are in lower case."""

    qualifier: str | None
    name: str
    needs_value: bool


def fields_read(warehouse: Warehouse, query: str, table: str, shape: Shape) -> dict[FieldPath, bool] | None:
    """Maps each field that the query names to whether it uses the value, or only tests the field for null.

    Returns None if the query does not read `table`. A name that could mean a field is taken to mean it.
    """
    nodes = list(tree_nodes(json.loads(warehouse.row("select json_serialize_sql(?)", query)[0])))
    sources = [node for node in nodes if node.get("type") == "BASE_TABLE"]
    own = {_alias(node) for node in sources if node["table_name"].lower() == table.lower()}
    if not own:
        return None
    given = warehouse.table_names()
    others = {_alias(node) for node in sources if node["table_name"].lower() in given} - own
    uses: dict[str, list[_Name]] = {}
    for it in (*_names(nodes, others), *_matched_columns(warehouse, nodes, shape)):
        uses.setdefault(it.name, []).append(it)
    declared = {path[-1].lower() for path, _ in shape.walk()}
    top_level = {name.lower() for name in shape.fields}

    def means(it: _Name, path: FieldPath) -> bool:
        is_unqualified = it.qualifier is None or it.qualifier in own
        is_alias = not is_unqualified and it.qualifier not in declared
        if len(path) == 1:
            return is_unqualified or (is_alias and it.qualifier != _EXPRESSION)
        parent = next(step for step in reversed(path[:-1]) if step != EACH)
        return is_alias or it.qualifier == parent.lower() or (is_unqualified and it.name not in top_level)

    read: dict[FieldPath, bool] = {}
    for path, _ in shape.walk():
        if len(path) > 1 and path[:-1] not in read:
            continue
        if path[-1] == EACH:
            read[path] = read[path[:-1]]
        elif found := [it for it in uses.get(path[-1].lower(), ()) if means(it, path)]:
            read[path] = any(it.needs_value for it in found)
    return read


def _names(nodes: list[dict[str, Any]], other_tables: set[str]) -> Iterator[_Name]:
    null_tested = {id(operand) for node in nodes if _tests_for_null(node) for operand in _operands(node)}
    for node in nodes:
        # In `email.lower()`, the parser takes the column for the function's schema.
        written = node.get("column_names") or filter(None, (node.get("catalog"), node.get("schema")))
        steps = [step.lower() for step in written]
        if len(steps) == 1 or other_tables.isdisjoint(steps[:1]):
            for qualifier, name in zip([None, *steps], steps, strict=False):
                yield _Name(qualifier, name, id(node) not in null_tested)
        for name in node.get("using_columns", ()):
            yield _Name(None, name.lower(), True)
        if str(node.get("function_name", node.get("type"))).lower() in _EXTRACTIONS:
            for key in filter(None, map(_text, _operands(node)[1:])):
                yield _Name(_EXPRESSION, key.lower(), id(node) not in null_tested)


def _matched_columns(warehouse: Warehouse, nodes: list[dict[str, Any]], shape: Shape) -> Iterator[_Name]:
    """Yields the fields that each COLUMNS('pattern') or COLUMNS(*) stands for."""
    for node in nodes:
        if node.get("class") == "STAR" and node.get("columns"):
            matching = "select name from unnest(?::varchar[]) fields(name) where regexp_matches(name, ?)"
            excluded = {it.lower() for it in node.get("exclude_list", ()) if isinstance(it, str)}
            for (name,) in warehouse.rows(matching, list(shape.fields), _text(node.get("expr") or {})):
                if name.lower() not in excluded:
                    yield _Name(None, name.lower(), True)


def _tests_for_null(node: dict[str, Any]) -> bool:
    return node.get("type") in _NULL_TESTS or (node.get("function_name") == "count" and not node.get("distinct"))


def _alias(table: dict[str, Any]) -> str:
    return str(table["alias"] or table["table_name"]).lower()


def _operands(node: dict[str, Any]) -> list[dict[str, Any]]:
    """DuckDB 1 lists a function's operands as `children`, and DuckDB 2 as `arguments`."""
    return node.get("children") or [argument["expression"] for argument in node.get("arguments", ())]


def _text(node: dict[str, Any]) -> str:
    """The text of a constant, or else nothing. DuckDB 1 keeps it under `value`, and DuckDB 2 under `literal`."""
    if node.get("class") != "CONSTANT":
        return ""
    return str(node["literal"].get("text", "") if "literal" in node else node["value"].get("value", ""))
