"""Reads the tables in a dbt properties file, such as schema.yml. dbt checks the file, so this skips what is wrong."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from validator.files.documents.nodes import ListNode, MapNode, Node, to_data
from validator.loaders.native.section import peek
from validator.loaders.tables import Column, DataTest, data_test, names_in

_SECTIONS = {"models": "model", "seeds": "seed", "snapshots": "snapshot"}
_TEST_SETTINGS = ("severity", "where", "error_if", "warn_if", "enabled", "limit", "tags", "meta", "store_failures")


@dataclass(frozen=True)
class TableProperties:
    # dbt's resource type: model, seed, snapshot or source.
    kind: str
    # A source's name is SOURCE.TABLE.
    name: str
    description: str
    columns: tuple[Column, ...]
    # Constraints, such as `not_null` and `primary_key`, are listed as tests of that name.
    tests: tuple[DataTest, ...]
    unique_key: tuple[str, ...]
    meta: Mapping[str, Any]


def resembles_dbt_properties(root: Node) -> bool:
    is_other = not isinstance(root, MapNode) or not root.entries.keys().isdisjoint(
        ("name", "fields", "schema", "$schema")
    )
    return not is_other and any(_items(root, key) for key in (*_SECTIONS, "sources"))


def read_properties(root: Node) -> list[TableProperties]:
    tables = [_table(kind, "", node) for key, kind in _SECTIONS.items() for node in _items(root, key)]
    for source in _items(root, "sources"):
        tables += (_table("source", f"{peek(source, 'name')}.", node) for node in _items(source, "tables"))
    return tables


def constraint_tests(holder: Mapping[str, Any], column: str | None) -> Iterator[DataTest]:
    """Yields the `constraints` of a table or a column, which a manifest and a properties file write alike."""
    for constraint in map(mapping, _list(holder.get("constraints"))):
        columns = names_in(column or constraint.get("columns"))
        stated = {key: constraint[key] for key in ("to", "to_columns", "expression") if constraint.get(key)}
        yield DataTest(str(constraint.get("type")), columns, stated)


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _table(kind: str, prefix: str, node: MapNode) -> TableProperties:
    table = to_data(node)
    config = mapping(table.get("config"))
    columns, tests = [], list(_tests(table, None))
    for column in _items(node, "columns"):
        name = names_in(peek(column, "name"))[0]
        columns.append(Column(name, peek(column, "data_type") or "", peek(column, "description") or "", column.place))
        tests += _tests(to_data(column), name)
    return TableProperties(
        kind=kind,
        name=f"{prefix}{peek(node, 'name')}",
        description=peek(node, "description") or "",
        columns=tuple(columns),
        tests=tuple(tests),
        unique_key=names_in(config.get("unique_key")),
        meta=mapping(table.get("meta")) | mapping(config.get("meta")),
    )


def _tests(holder: Mapping[str, Any], column: str | None) -> Iterator[DataTest]:
    yield from constraint_tests(holder, column)
    for written in (*_list(holder.get("data_tests")), *_list(holder.get("tests"))):
        if not isinstance(written, dict):
            name, stated = str(written), {}
        elif "test_name" in written:
            name, stated = str(written["test_name"]), written
        else:
            name = next(iter(written), "")
            stated = mapping(written.get(name))
        # Since dbt 1.10 the arguments and the settings each have a key of their own. Before, they stood together.
        config = {key: stated[key] for key in _TEST_SETTINGS if key in stated} | mapping(stated.get("config"))
        others = ("test_name", "name", "description", "config", "arguments", *_TEST_SETTINGS)
        arguments = {key: it for key, it in stated.items() if key not in others} | mapping(stated.get("arguments"))
        if config.get("enabled") is not False:
            yield data_test(name, column, arguments, config)


def _items(node: Node, key: str) -> list[MapNode]:
    listed = node.entries.get(key) if isinstance(node, MapNode) else None
    items = listed.items if isinstance(listed, ListNode) else []
    return [item for item in items if isinstance(item, MapNode) and peek(item, "name")]


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
