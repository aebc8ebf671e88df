"""Finds the Bruin assets before and after a change, and checks those that differ."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from validator.check.git import Repository
from validator.check.results import CheckResult
from validator.check.tables.findings import table_revisions
from validator.errors import ContractError
from validator.lineage.bruin import bruin_project
from validator.loaders.bruin.asset import BruinAsset, read_asset
from validator.loaders.bruin.files import is_asset, may_be_asset, pipeline_of
from validator.loaders.sources import DiskSources, SourceFile, Sources, is_hidden

_DISK = DiskSources()


def check_assets(old_path: str, new_path: str, depth: int | None) -> CheckResult:
    """Compares two versions of one asset. Its readers are looked for in the new file's pipeline, or else its folder."""
    pipeline = pipeline_of(new_path, _DISK)
    old, new = (read_asset(SourceFile(it, _DISK), pipeline) for it in (old_path, new_path))
    files = _DISK.files_under(str(Path(pipeline).parent)) if pipeline else map(str, Path(new_path).parent.iterdir())
    names = (old.contract.name, new.contract.name)
    others = [("", it) for _, it in _assets(sorted(files), _DISK) if it.contract.name not in names]
    before, after = (bruin_project([*others, ("", it)]) for it in (old, new))
    return CheckResult(tuple(table_revisions(before, after, depth)), f"{new_path} against {old_path}")


def check_pipelines(repository: Repository, base: Sources, changed: Sequence[str], depth: int | None) -> CheckResult:
    """Checks the assets in the changed files. Their readers are looked for in the whole repository."""
    visible = (it for it in repository.work_tree_files() if not any(map(is_hidden, it.parts)))
    after = list(_assets((os.path.relpath(repository.root / it) for it in visible if may_be_asset(it.name)), _DISK))
    before = [it for it in after if it[1].contract.place.file not in changed] + list(_assets(changed, base))
    return CheckResult(tuple(table_revisions(bruin_project(before), bruin_project(after), depth)), "")


def _assets(files: Iterable[str], sources: Sources) -> Iterator[tuple[str, BruinAsset]]:
    """Yields each asset among the files with its pipeline."""
    for file in (it for it in files if is_asset(it, sources)):
        try:
            yield pipeline_of(file, sources) or "", read_asset(SourceFile(file, sources))
        except ContractError:
            # An asset that does not load at the base commit cannot be corrected there, so it counts as new.
            if not sources.is_history:
                raise
