"""Finds the old and the new state of a dbt project, and checks the tables that differ."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from validator.check.results import CheckResult
from validator.check.tables.findings import table_revisions
from validator.errors import Place, Problem, UsageError
from validator.lineage import dbt_files
from validator.lineage.dbt_manifest import PROJECT_FILE, project_root, read_manifest
from validator.lineage.project import Project
from validator.loaders.sources import DiskSources, Sources, UnreadableFile

_DISK = DiskSources()


def check_manifests(old_path: str, new_path: str, depth: int | None) -> CheckResult:
    old, new = read_manifest(old_path), read_manifest(new_path)
    notes = dbt_files.outdated_notes(new, dbt_files.edited_since_compile(new), new_path)
    return CheckResult(tuple(table_revisions(old, new, depth)), f"{new_path} against {old_path}", tuple(notes))


def check_projects(
    manifests: Sequence[str], base: Sources, changed: Sequence[str], state: str | None, depth: int | None
) -> Iterator[CheckResult]:
    """Checks each project that changed. `state` is a manifest of the base, or the folder that has one."""
    stated = None
    if state is not None:
        stated = read_manifest(str(Path(state, "manifest.json")) if Path(state).is_dir() else state)
    is_used = False
    for path in manifests:
        root = project_root(path)
        folders = dbt_files.project_folders(root, "model", "seed", "snapshot", "macro") if root else []
        settings = os.path.normpath(Path(root or "", PROJECT_FILE))
        files = [it for it in changed if any(PurePath(it).is_relative_to(folder) for folder in folders)]
        if not (files or stated or (path in changed and Path(path).exists()) or settings in changed):
            continue
        on_disk = read_manifest(path)
        notes = list(dbt_files.outdated_notes(on_disk, dbt_files.edited_since_compile(on_disk), path))
        new = dbt_files.with_sql_from(on_disk, _DISK, files)
        if stated and (stated.name == new.name or not (stated.name and new.name)):
            old, is_used = stated, True
        elif path in changed and (committed := _committed(path, base)):
            old = dbt_files.with_sql_from(committed, base, files)
        else:
            old = dbt_files.with_yaml_from(dbt_files.with_sql_from(on_disk, base, files), base, files, _DISK)
            new = dbt_files.with_yaml_from(new, _DISK, files, base)
            if unread := [it for it in (*files, settings) if it in changed and not _is_compared(it, on_disk)]:
                notes.append(
                    f"Changes to {', '.join(unread)} are compared only with a manifest of the base: give --state."
                )
        yield CheckResult(tuple(table_revisions(old, new, depth)), path, tuple(notes))
    if stated and not is_used:
        message = f"this is a manifest of the project '{stated.name}', which no contract names"
        raise UsageError(Problem(Place(str(state)), message, "Give the manifest of the base commit."))


def _committed(path: str, base: Sources) -> Project | None:
    with suppress(UnreadableFile):
        return read_manifest(path, base.read_bytes(path))
    return None


def _is_compared(file: str, project: Project) -> bool:
    """Whether a change to the file is seen without a manifest of the base."""
    has_other_kind = any(it.file == file and it.kind == "snapshot" for it in project.nodes.values())
    return PurePath(file).name != PROJECT_FILE and not file.endswith(".csv") and not has_other_kind
