"""Reads the manifest.json that dbt writes. Only the keys that lineage needs are read, so others may hold anything."""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
from sqlglot import Dialect

from validator.errors import ContractError, Place, Problem, suggest
from validator.files.text import OTHER_ENCODING, as_utf8, decode_lines, read_chunks
from validator.lineage import templates
from validator.lineage.dbt_semantics import SemanticKeys, elements_of, elements_read, own_expression
from validator.lineage.project import Node, Project, Tool
from validator.loaders.dbt_properties import constraint_tests, mapping
from validator.loaders.tables import Column, DataTest, data_test, names_in

# A large project's manifest is far over the limit for files that people write.
MAX_MANIFEST_BYTES = 2**30
PROJECT_FILE = "dbt_project.yml"
NOT_COMPILED = "the manifest has no compiled SQL for it: run 'dbt compile'"

_COMPILE = "Run 'dbt compile' first."
_CALLED_NAME = re.compile(r"\b(\w+)\s*\(")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?")
# An adapter is often named after the engine whose SQL it speaks, as fabricspark and spark_livy are.
_ENGINES = {
    **{name: name for name in ("spark", "databricks", "postgres", "mysql", "trino", "duckdb", "clickhouse")},
    **dict.fromkeys(("sqlserver", "synapse"), "tsql"),
    **dict.fromkeys(("greenplum", "timescale", "alloydb", "cratedb"), "postgres"),
    **dict.fromkeys(("mariadb", "tidb", "mindsdb"), "mysql"),
    **dict.fromkeys(("glue", "impala", "maxcompute"), "spark"),
}


class _Column(msgspec.Struct):
    description: str | None = None
    data_type: str | None = None
    constraints: Any = None


class _DependsOn(msgspec.Struct):
    nodes: list[str] | None = None


class _Entry(SemanticKeys):
    """A node, source, exposure or other entry. Before dbt 1.3, `..._code` was `..._sql`."""

    name: str = ""
    package_name: str | None = None
    resource_type: str = ""
    source_name: str | None = None
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None
    language: str | None = None
    raw_code: str | None = None
    raw_sql: str | None = None
    compiled_code: str | None = None
    compiled_sql: str | None = None
    checksum: Any = None
    depends_on: _DependsOn | None = None
    columns: dict[str, _Column] | None = None
    constraints: Any = None
    config: dict[str, Any] | None = None
    meta: Any = None
    owner: Any = None
    group: str | None = None
    access: str | None = None
    column_name: str | None = None
    attached_node: str | None = None
    test_metadata: dict[str, Any] | None = None
    given: Any = None
    expect: Any = None
    original_file_path: str | None = None
    patch_path: str | None = None


class _Macro(msgspec.Struct):
    macro_sql: str = ""
    original_file_path: str | None = None


class _Manifest(msgspec.Struct):
    nodes: dict[str, _Entry]
    sources: dict[str, _Entry] | None = None
    exposures: dict[str, _Entry] | None = None
    semantic_models: dict[str, _Entry] | None = None
    metrics: dict[str, _Entry] | None = None
    saved_queries: dict[str, _Entry] | None = None
    unit_tests: dict[str, _Entry] | None = None
    macros: dict[str, _Macro] = {}
    metadata: dict[str, Any] = {}


def read_manifest(path: str, data: bytes | None = None) -> Project:
    """Reads the manifest at `path`, or from `data` if its content is given."""
    manifest, root = _decoded(path, data), project_root(path)
    parts = (manifest.sources, manifest.nodes, manifest.exposures, manifest.unit_tests)
    semantic = (manifest.semantic_models, manifest.metrics, manifest.saved_queries)
    entries = {key: entry for part in (*parts, *semantic) for key, entry in (part or {}).items()}
    dialects = _dialects(str(manifest.metadata.get("adapter_type") or "duckdb"))
    named = {key: _node(key, entry, root, dialects) for key, entry in entries.items()}
    nodes = {key: _with_code(node, entries[key], named, manifest, root) for key, node in named.items()}
    tests = defaultdict(list)
    for key, entry in entries.items():
        if stated := entry.test_metadata:
            test = data_test(
                str(stated.get("name")), entry.column_name, mapping(stated.get("kwargs")), entry.config or {}
            )
            tests[_tested(entry, nodes[key], nodes)].append(test)
    nodes = {key: replace(it, tests=(*it.tests, *tests[key])) if key in tests else it for key, it in nodes.items()}
    return Project(Tool.DBT, nodes, str(manifest.metadata.get("project_name") or ""), root)


def find_source(project: Project, source: str, path: str) -> Node:
    """Returns the node that holds a contract's events: the source named SOURCE.TABLE, or else the seed TABLE."""
    sources = {node.name.lower(): node for node in project.nodes.values() if node.kind == "source"}
    seeds = {node.name.lower(): node for node in project.nodes.values() if node.kind == "seed"}
    found = sources.get(source.lower()) or seeds.get(source.lower().rpartition(".")[2])
    if found is None:
        hint = suggest(source, sources) if sources else "Declare it in the dbt project."
        raise _error(path, f"there is no source '{source}'", hint)
    return found


def project_root(manifest: str) -> str | None:
    """Returns the folder of the project that a manifest was written in, or None if the manifest has been moved."""
    above = os.path.normpath(Path(manifest).parent / "..")
    is_in_place = Path(manifest).absolute().parent.name == "target" or Path(above, PROJECT_FILE).is_file()
    return above if is_in_place else None


def _decoded(path: str, data: bytes | None) -> _Manifest:
    try:
        if (Path(path).stat().st_size if data is None else len(data)) > MAX_MANIFEST_BYTES:
            raise _error(path, "the file is larger than the limit of 1 GiB", "Check that it is dbt's manifest.")
        with Path(path).open("rb") if data is None else BytesIO(data) as file:
            data = b"".join(as_utf8(read_chunks(file)))
        if b"\0" in data[:8]:
            raise _error(path, f"the file is binary, or is {OTHER_ENCODING}", "Save it as UTF-8.")
        return msgspec.json.decode(data, type=_Manifest)
    except FileNotFoundError:
        raise _error(path, "there is no such file", _COMPILE) from None
    except OSError as error:
        raise _error(path, f"it cannot be read ({error.strerror})", "Check the path and its permissions.") from None
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise _error(path, f"this is not a dbt manifest ({error})", _COMPILE) from None


def _dialects(adapter: str) -> tuple[str | None, ...]:
    if Dialect.get(adapter):
        return (adapter,)
    # An adapter that is not known may quote names with double quotes, backticks or brackets.
    return next(((dialect,) for name, dialect in _ENGINES.items() if name in adapter), (None, "spark", "tsql"))


def _node(key: str, entry: _Entry, root: str | None, dialects: tuple[str | None, ...]) -> Node:
    """Reads all but the SQL and the tests, which need the other nodes."""
    kind, config, columns = entry.resource_type or key.partition(".")[0], entry.config or {}, entry.columns or {}
    file, meta = _in_project(entry.original_file_path, root), mapping(entry.meta) | mapping(config.get("meta"))
    constraints: list[DataTest] = [*constraint_tests({"constraints": entry.constraints}, None)]
    for name, column in columns.items():
        constraints += constraint_tests({"constraints": column.constraints}, name)
    listed = (Column(name.strip('"`'), it.data_type or "", it.description or "") for name, it in columns.items())
    return Node(
        id=key,
        kind=kind,
        name=f"{entry.source_name}.{entry.name}" if entry.source_name else entry.name,
        owner=_owner(entry.owner or meta.get("owner")) or entry.group,
        file=file,
        docs_file=_in_project(entry.patch_path and entry.patch_path.rpartition("://")[2], root) or file,
        relation=_relation(entry),
        parents=tuple(dict.fromkeys((entry.depends_on and entry.depends_on.nodes) or ())),
        ephemeral=config.get("materialized") == "ephemeral",
        template=entry.raw_code or entry.raw_sql or "",
        dialects=dialects,
        header=tuple(name.lower() for name in _header(file)) if kind == "seed" else (),
        checksum=str(mapping(entry.checksum).get("checksum")) if kind == "seed" else "",
        columns={it.name.lower(): it for it in listed},
        unique_key=names_in(config.get("unique_key")),
        tests=tuple(constraints),
        meta=meta,
        public="public" in (entry.access, config.get("access"))
        or bool(mapping(config.get("contract")).get("enforced")),
        elements=elements_of(entry),
    )


def _with_code(node: Node, entry: _Entry, nodes: Mapping[str, Node], manifest: _Manifest, root: str | None) -> Node:
    if node.kind in ("metric", "saved_query"):
        reads = tuple(dict.fromkeys(elements_read(entry, manifest.semantic_models or {})))
        parents = tuple(dict.fromkeys((*node.parents, *(model for model, _ in reads))))
        return replace(node, reads=reads, parents=parents, uncompiled=own_expression(entry, node.name))
    hooks = node.template if node.kind == "operation" else " ".join(_hooks(entry))
    macros = _macros_called(node.template, entry, manifest.macros)
    uncompiled = " ".join(it.macro_sql for it in macros if "is_incremental" in it.macro_sql)
    node = replace(
        node,
        hooks=" ".join((hooks, *(it.macro_sql for it in _macros_called(hooks, entry, manifest.macros)))),
        uncompiled=f"{node.template} {uncompiled}" if uncompiled or re.search(r"\{%-?\s*if\b", node.template) else "",
        macros=tuple((_in_project(it.original_file_path, root) or "", it.macro_sql) for it in macros),
        checks=tuple(_checks(entry, node, nodes)),
    )
    if entry.language == "python":
        return replace(node, no_sql="it is written in Python")
    # `dbt parse` compiles nothing, but many models need no more than their references filled in.
    text = templates.filled(node.template, (nodes[it] for it in node.parents if it in nodes))
    sql = _same_in_every_run(entry.compiled_code or entry.compiled_sql or "", node, manifest)
    return replace(node, sql=sql or templates.plain_sql(text), no_sql=NOT_COMPILED, outline=templates.outline(text))


def _same_in_every_run(sql: str, node: Node, manifest: _Manifest) -> str:
    """Takes the id and the time of dbt's run out of compiled SQL, so that two runs of one model compare as equal."""
    if run := manifest.metadata.get("invocation_id"):
        sql = sql.replace(str(run), "")
    has_time = any("run_started_at" in text for text in (node.template, *(text for _, text in node.macros)))
    return _TIMESTAMP.sub("", sql) if has_time else sql


def _relation(entry: _Entry) -> tuple[str, ...]:
    if entry.relation_name:
        return tuple(part.strip('"`[]').lower() for part in entry.relation_name.split("."))
    parts = (entry.database, entry.schema or entry.source_name, entry.alias or entry.identifier or entry.name)
    return tuple(part.lower() for part in parts if part)


def _hooks(entry: _Entry) -> Iterator[str]:
    for hooks in map((entry.config or {}).get, ("pre-hook", "post-hook", "pre_hook", "post_hook")):
        for hook in hooks if isinstance(hooks, list) else ():
            yield str(hook.get("sql") if isinstance(hook, dict) else hook)


def _macros_called(template: str, entry: _Entry, macros: Mapping[str, _Macro]) -> list[_Macro]:
    """Returns each macro of the entry's own project that it calls, directly or through another."""
    called = [_Macro(template)]
    for caller in called:
        for name in _CALLED_NAME.findall(caller.macro_sql):
            if (macro := macros.get(f"macro.{entry.package_name}.{name}")) and macro not in called:
                called.append(macro)
    return called[1:]


def _parent_named(call: object, node: Node, nodes: Mapping[str, Node]) -> str | None:
    """Returns the id of the parent that a `ref(...)` or `source(...)` call names."""
    name = next(templates.references(str(call)), None)
    return next((it for it in node.parents if it in nodes and nodes[it].name == name), None)


def _tested(entry: _Entry, test: Node, nodes: Mapping[str, Node]) -> str | None:
    model = mapping(mapping(entry.test_metadata).get("kwargs")).get("model")
    return entry.attached_node or _parent_named(model, test, nodes) or next(reversed(test.parents), None)


def _checks(entry: _Entry, test: Node, nodes: Mapping[str, Node]) -> Iterator[tuple[str, str]]:
    arguments = mapping(mapping(entry.test_metadata).get("kwargs"))
    named = [
        (_tested(entry, test, nodes), entry.column_name or arguments.get("column_name")),
        (_parent_named(arguments.get("to"), test, nodes), arguments.get("field")),
    ]
    if test.kind == "unit_test" and (model := nodes.get(next(iter(test.parents), ""))):
        given = entry.given if isinstance(entry.given, list) else ()
        tables = [(_parent_named(mapping(it).get("input"), model, nodes), it) for it in given]
        for table, fixture in (*tables, (model.id, entry.expect)):
            rows = mapping(fixture).get("rows")
            named += ((table, list(mapping(row))) for row in (rows if isinstance(rows, list) else ()))
    return ((table, name.lower()) for table, columns in named if table for name in names_in(columns))


def _owner(stated: object) -> str | None:
    if isinstance(stated, dict):
        stated = stated.get("name") or stated.get("team") or stated.get("email")
    if isinstance(stated, list):
        stated = ", ".join(map(str, stated))
    return str(stated) if stated else None


def _in_project(file: str | None, root: str | None) -> str | None:
    """Resolves a path that dbt gives relative to the project."""
    return os.path.normpath(Path(root or "", file.replace("\\", "/"))) if file else None


def _header(seed: str | None) -> list[str]:
    with suppress(OSError, ValueError, csv.Error), Path(seed or "").open("rb") as file:
        return next(csv.reader(decode_lines([file.read(2**16)])), [])
    return []


def _error(path: str, message: str, hint: str) -> ContractError:
    return ContractError(Problem(Place(path), message, hint))
