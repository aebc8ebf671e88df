"""Reads the manifest.json that dbt writes."""

import csv
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from validator.errors import ContractError, Place, Problem, suggest
from validator.files.text import OTHER_ENCODING, as_utf8, decode_lines, read_chunks

# A large project's manifest is far over the limit for files that people write.
MAX_MANIFEST_BYTES = 2**30

_COMPILE = "Run 'dbt compile' first."
_CALL = re.compile(r"\{\{-?\s*(ref|source)\s*\(([^()]*)\)\s*-?\}\}")
_SILENT = re.compile(r"\{#.*?#\}|\{\{-?\s*config\s*\(.*?\)\s*-?\}\}", re.DOTALL)
_CALLED_NAME = re.compile(r"\b(\w+)\s*\(")
_QUOTED = re.compile(r"""["']([^"']+)["']""")


class _Column(msgspec.Struct):
    description: str | None = None


class _Entry(msgspec.Struct):
    """The keys that lineage needs from a node, source or exposure. Before dbt 1.3, `..._code` was `..._sql`."""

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
    depends_on: dict[str, list[str]] = {}
    columns: dict[str, _Column] = {}
    config: dict[str, Any] = {}
    meta: dict[str, Any] = {}
    owner: dict[str, Any] = {}
    group: str | None = None
    column_name: str | None = None
    attached_node: str | None = None
    test_metadata: dict[str, Any] | None = None
    original_file_path: str | None = None
    patch_path: str | None = None


class _Macro(msgspec.Struct):
    macro_sql: str = ""


class _Manifest(msgspec.Struct):
    nodes: dict[str, _Entry]
    sources: dict[str, _Entry] = {}
    exposures: dict[str, _Entry] = {}
    macros: dict[str, _Macro] = {}
    metadata: dict[str, Any] = {}


class DbtNode:
    """A source, model, test or other node of a project."""

    def __init__(
        self, key: str, entry: _Entry, entries: Mapping[str, _Entry], macros: Mapping[str, _Macro], manifest: Path
    ) -> None:
        self.id = key
        # dbt's resource type: source, seed, model, snapshot, analysis, operation, test or exposure.
        self.kind = entry.resource_type or key.partition(".")[0]
        self.name = f"{entry.source_name}.{entry.name}" if entry.source_name else entry.name
        self.owner = _owner(entry)
        self.file = _in_project(entry.original_file_path, manifest)
        self.docs_file = _in_project(entry.patch_path and entry.patch_path.rpartition("://")[2], manifest) or self.file
        # The lower-case parts of its table's name, the table's own last.
        self.relation = _relation(entry)
        self.parents = tuple(dict.fromkeys(entry.depends_on.get("nodes", ())))
        self.ephemeral = entry.config.get("materialized") == "ephemeral"
        # The SQL as it was written, before dbt compiled it.
        self.template = entry.raw_code or entry.raw_sql or ""
        # `sql` is None if the node has no SQL that can be traced, and `no_sql` then says why.
        self.sql, self.no_sql = _sql(entry, self.template, [entries[it] for it in self.parents if it in entries])
        # The text of its hooks, which dbt does not compile, and of the project's macros that they call.
        hooks = self.template if self.kind == "operation" else " ".join(_hooks(entry))
        self.hooks = " ".join((hooks, *_macros_called(hooks, entry, macros)))
        # The text of the project's macros that it calls and that have a branch for incremental runs.
        called = _macros_called(self.template, entry, macros)
        self.incremental_macros = " ".join(it for it in called if "is_incremental" in it)
        # The lower-case names of the columns that are known, and of those that have a description.
        self.columns = [name.lower() for name in (*entry.columns, *(_header(self.file) if self.kind == "seed" else ()))]
        self.described = [name.lower() for name, column in entry.columns.items() if column.description]
        # For a test: the node and the column of each thing that it checks.
        self.checks = list(_checks(entry, self.parents, entries))


class DbtProject:
    """The nodes of a manifest. `source` holds the events: the source named SOURCE.TABLE, or else the seed TABLE."""

    def __init__(self, path: str, source: str) -> None:
        manifest = _decoded(path)
        # The adapter's name, such as duckdb or snowflake.
        self.adapter = str(manifest.metadata.get("adapter_type") or "duckdb")
        entries = {**manifest.sources, **manifest.nodes, **manifest.exposures}
        self.nodes = {key: DbtNode(key, entry, entries, manifest.macros, Path(path)) for key, entry in entries.items()}
        sources = {node.name.lower(): node for node in self.nodes.values() if node.kind == "source"}
        seeds = {node.name.lower(): node for node in self.nodes.values() if node.kind == "seed"}
        found = sources.get(source.lower()) or seeds.get(source.lower().rpartition(".")[2])
        if found is None:
            hint = suggest(source, sources) if sources else "Declare it in the dbt project."
            raise _error(path, f"there is no source '{source}'", hint)
        self.source = found


def _decoded(path: str) -> _Manifest:
    try:
        if Path(path).stat().st_size > MAX_MANIFEST_BYTES:
            raise _error(path, "the file is larger than the limit of 1 GiB", "Check that it is dbt's manifest.")
        with Path(path).open("rb") as file:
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


def _relation(entry: _Entry) -> tuple[str, ...]:
    if entry.relation_name:
        return tuple(part.strip('"`[]').lower() for part in entry.relation_name.split("."))
    parts = (entry.database, entry.schema or entry.source_name, entry.alias or entry.identifier or entry.name)
    return tuple(part.lower() for part in parts if part)


def _sql(entry: _Entry, template: str, parents: list[_Entry]) -> tuple[str | None, str]:
    """Returns a node's SQL, or None and the reason why there is none."""
    if entry.language == "python":
        return None, "it is written in Python"
    if compiled := entry.compiled_code or entry.compiled_sql:
        return compiled, ""

    def table(call: re.Match[str]) -> str:
        parent = _called(call[0], parents)
        return ".".join(_relation(parent)[-2:]) if parent else call[0]

    # `dbt parse` compiles nothing, but many models need no more than their references filled in.
    plain = _CALL.sub(table, _SILENT.sub("", template))
    if not plain.strip() or re.search(r"\{[{%]", plain):
        return None, "the manifest has no compiled SQL for it: run 'dbt compile'"
    return plain, ""


def _hooks(entry: _Entry) -> Iterator[str]:
    for hooks in map(entry.config.get, ("pre-hook", "post-hook")):
        for hook in hooks if isinstance(hooks, list) else ():
            yield str(hook.get("sql") if isinstance(hook, dict) else hook)


def _macros_called(template: str, entry: _Entry, macros: Mapping[str, _Macro]) -> list[str]:
    """Returns the text of each macro of the entry's own project that it calls, directly or through another."""
    texts = [template]
    for text in texts:
        for name in _CALLED_NAME.findall(text):
            if (macro := macros.get(f"macro.{entry.package_name}.{name}")) and macro.macro_sql not in texts:
                texts.append(macro.macro_sql)
    return texts[1:]


def _called(call: str, candidates: list[_Entry]) -> _Entry | None:
    """Returns the entry that a `ref(...)` or `source(...)` call names."""
    names = _QUOTED.findall(call)
    source = names[0] if names and re.search(r"\bsource\s*\(", call) else None
    return next((it for it in candidates if it.name in names[-1:] and it.source_name == source), None)


def _checks(entry: _Entry, parents: tuple[str, ...], entries: Mapping[str, _Entry]) -> Iterator[tuple[str, str]]:
    arguments = (entry.test_metadata or {}).get("kwargs") or {}
    candidates = [entries[it] for it in parents if it in entries]

    def named_by(argument: str) -> str | None:
        called = _called(str(arguments.get(argument, "")), candidates)
        return next((it for it in parents if called and entries.get(it) is called), None)

    column = entry.column_name or arguments.get("column_name")
    if column and (tested := entry.attached_node or named_by("model") or next(reversed(parents), None)):
        yield tested, str(column).strip('"`').lower()
    if arguments.get("field") and (target := named_by("to")):
        yield target, str(arguments["field"]).strip('"`').lower()


def _owner(entry: _Entry) -> str | None:
    settings = entry.config.get("meta")
    stated = entry.owner or entry.meta.get("owner") or (settings.get("owner") if isinstance(settings, dict) else None)
    if isinstance(stated, dict):
        stated = stated.get("name") or stated.get("team") or stated.get("email")
    if isinstance(stated, list):
        stated = ", ".join(map(str, stated))
    return str(stated) if stated else entry.group


def _in_project(file: str | None, manifest: Path) -> str | None:
    """Resolves a path that dbt gives relative to the project. That works only while the manifest is in target/."""
    if not file:
        return None
    file = file.replace("\\", "/")
    return os.path.normpath(manifest.parent.parent / file) if manifest.parent.name == "target" else file


def _header(seed: str | None) -> list[str]:
    with suppress(OSError, ValueError, csv.Error), Path(seed or "").open("rb") as file:
        return next(csv.reader(decode_lines([file.read(2**16)])), [])
    return []


def _error(path: str, message: str, hint: str) -> ContractError:
    return ContractError(Problem(Place(path), message, hint))
