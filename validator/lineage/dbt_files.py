"""Holds a manifest against the project's own files, which may have changed since dbt wrote it.

Few repositories commit a manifest, so this is also how the project at a base commit is known: it is today's manifest,
with the files that changed read from that commit.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath

from validator.compatibility.diff.change import format_list, same_words
from validator.errors import ContractError
from validator.files.documents.nodes import to_data
from validator.lineage import templates
from validator.lineage.dbt_manifest import NOT_COMPILED, PROJECT_FILE
from validator.lineage.project import TABLES, Node, Project
from validator.loaders.dbt_properties import TableProperties, mapping, read_properties
from validator.loaders.sources import DiskSources, Sources, UnreadableFile
from validator.loaders.tables import names_in

_YAML = (".yml", ".yaml")
_NO_EARLIER_SQL = "a macro that it calls changed, and the base has no manifest: give --state"


def project_folders(root: str, *kinds: str) -> list[PurePath]:
    """Returns the folders in which the project keeps some kinds of file, such as "model" and "macro"."""
    settings = {}
    with suppress(ContractError):
        settings = mapping(to_data(DiskSources().read_nodes(str(Path(root, PROJECT_FILE)))))
    names = (name for kind in kinds for name in names_in(settings.get(f"{kind}-paths") or f"{kind}s"))
    return [PurePath(os.path.normpath(Path(root, name))) for name in names]


def edited_since_compile(project: Project) -> dict[str, str]:
    """Returns, by id, the text of each model whose file is not what the manifest has."""
    edited = {}
    for node in _own_models(project) if project.root else ():
        with suppress(ContractError):
            if not same_words(text := DiskSources().read_text(str(node.file)), node.template):
                edited[node.id] = text
    return edited


def outdated_notes(project: Project, edited: Mapping[str, str], path: str) -> Iterator[str]:
    if edited:
        names = format_list(project.nodes[it].name for it in edited)
        yield f"The manifest '{path}' is older than the SQL of {names}. Run 'dbt compile', and check again."


def with_edits(project: Project, edited: Mapping[str, str]) -> Project:
    """Makes each edited model a possible reader of the columns that only its file names."""
    nodes = (project.nodes[key] for key in edited)
    changed = {it.id: replace(it, uncompiled=f"{it.uncompiled} {edited[it.id]}") for it in nodes}
    return replace(project, nodes={**project.nodes, **changed})


def with_sql_from(project: Project, sources: Sources, files: Sequence[str]) -> Project:
    """Makes the models and macros in these files what `sources` has. A model whose file is not there is dropped."""
    folders = project_folders(project.root or "", "model")
    by_file = {node.file: node for node in _own_models(project)}
    by_name = {node.name: node for node in by_file.values()}
    texts = {file: _text(sources, file) for file in files if file.endswith((".sql", ".py"))}
    nodes = {
        key: it
        for key, it in project.nodes.items()
        if it.file not in by_file or texts.get(str(it.file), "") is not None
    }
    edited = []
    for file, text in texts.items():
        if text is not None and any(PurePath(file).is_relative_to(it) for it in folders):
            known = by_file.get(file) or by_name.get(PurePath(file).stem) or _new_table(project, PurePath(file).stem)
            nodes[known.id] = replace(known, file=file)
            edited += [] if same_words(text, known.template) else [(known.id, text)]
    tables = {it.name: it for it in (*project.nodes.values(), *nodes.values()) if it.kind in TABLES}
    for key, text in edited:
        parents = [tables.get(it) or _new_table(project, it) for it in dict.fromkeys(templates.references(text))]
        nodes[key] = _with_template(nodes[key], text, parents)
    for key, node in nodes.items():
        if any(file in texts and _squeezed(text) not in _squeezed(texts[file] or "") for file, text in node.macros):
            nodes[key] = replace(node, sql=None, outline=None, macros=(), no_sql=_NO_EARLIER_SQL)
    return replace(project, nodes=nodes)


def with_yaml_from(project: Project, sources: Sources, files: Sequence[str], other: Sources) -> Project:
    """Makes the columns and tests that these files declare what `sources` has.

    `other` has the files' other version. A table that only that version describes loses its description here.
    """
    stated, elsewhere = (dict(_properties(it, files)) for it in (sources, other))
    nodes = dict(project.nodes)
    by_name = {(it.kind, it.name): it for it in nodes.values()}
    for kind, name in stated | elsewhere:
        file, table = stated.get((kind, name), (None, None))
        node = by_name.get((kind, name))
        if node is None and kind == "source":
            node = _new_table(project, name)
        if node is None:
            continue
        if table is None:
            nodes[node.id] = replace(node, columns={}, tests=(), meta={})
            if kind == "source":
                del nodes[node.id]
            continue
        # The model's own `config(...)` wins over the YAML, and the YAML over dbt_project.yml.
        in_other = elsewhere[kind, name][1].unique_key if (kind, name) in elsewhere else ()
        in_yaml = table.unique_key if table.unique_key or in_other else node.unique_key
        nodes[node.id] = replace(
            node,
            file=node.file or file,
            docs_file=file,
            columns={it.name.lower(): it for it in table.columns},
            tests=table.tests,
            unique_key=templates.unique_key_in(node.template) or in_yaml,
            meta=table.meta,
        )
    return replace(project, nodes=nodes)


def _own_models(project: Project) -> Iterator[Node]:
    """Yields the models that have a file in the project. The files of a package's models lie elsewhere."""
    prefix = f"model.{project.name}." if project.name else "model."
    return (it for it in project.nodes.values() if it.id.startswith(prefix) and it.file)


def _new_table(project: Project, name: str) -> Node:
    """Returns a model, or for SOURCE.TABLE a source, that the manifest does not have."""
    kind, dialects = "source" if "." in name else "model", next((it.dialects for it in project.nodes.values()), (None,))
    table = name.rpartition(".")[2].lower()
    return Node(id=f"{kind}.{project.name}.{name}", kind=kind, name=name, relation=(table,), dialects=dialects)


def _with_template(node: Node, template: str, parents: Sequence[Node]) -> Node:
    is_python = str(node.file).endswith(".py")
    text = "" if is_python else templates.filled(template, parents)
    key = templates.unique_key_in(template)
    return replace(
        node,
        template=template.strip(),
        parents=tuple(it.id for it in parents),
        sql=templates.plain_sql(text),
        no_sql="it is written in Python" if is_python else NOT_COMPILED,
        outline=templates.outline(text),
        unique_key=key if key or templates.unique_key_in(node.template) else node.unique_key,
    )


def _properties(
    sources: Sources, files: Sequence[str]
) -> Iterator[tuple[tuple[str, str], tuple[str, TableProperties]]]:
    for file in (it for it in files if it.endswith(_YAML)):
        # A file that was broken at the base commit cannot be corrected there.
        with suppress(ContractError if sources.is_history else UnreadableFile):
            yield from (((it.kind, it.name), (file, it)) for it in read_properties(sources.read_nodes(file)))


def _text(sources: Sources, file: str) -> str | None:
    with suppress(UnreadableFile):
        return sources.read_text(file)
    return None


def _squeezed(text: str) -> str:
    return "".join(text.split())
