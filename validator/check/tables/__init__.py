"""Checks the changes to the tables of a dbt project or a Bruin pipeline.

`dbt.py` and `bruin.py` find the old and the new project, and `findings.py` says what their differences break. Those
three need sqlglot, an optional extra, so they are imported only once there is a table to check.
"""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from validator.check.git import Repository
from validator.check.results import CheckResult
from validator.contract.model import Contract
from validator.errors import Place, Problem, UsageError
from validator.lineage.consumers import INSTALL_SQLGLOT
from validator.lineage.origins import Untraceable
from validator.loaders.bruin.files import asset_files_of, is_asset
from validator.loaders.sources import DiskSources, Sources, beside

_MANIFEST = re.compile(rb'"dbt_schema_version"\s*:\s*"[^"]*manifest|"(?:model|source|seed|snapshot)\.\w+\.[\w.]+"\s*:')


def check_table_files(old: str, new: str, depth: int | None) -> CheckResult | None:
    """Compares two dbt manifests or two Bruin assets. Returns None if the files are neither."""
    try:
        if _is_manifest(old) or _is_manifest(new):
            _require_sqlglot(new)
            from validator.check.tables.dbt import check_manifests  # sqlglot is optional.

            return check_manifests(old, new, depth)
        if is_asset(old, DiskSources()) and is_asset(new, DiskSources()):
            _require_sqlglot(new)
            from validator.check.tables.bruin import check_assets  # sqlglot is optional.

            return check_assets(old, new, depth)
    except Untraceable as reason:
        raise _untraceable(new, reason) from None
    return None


def check_tables_against(
    repository: Repository,
    base: Sources,
    changed: Sequence[str],
    path: str | None,
    contracts: Iterable[Contract],
    state: str | None,
    depth: int | None,
) -> list[CheckResult]:
    """Checks each dbt project that one of the contracts names, and the Bruin assets among the changed files."""
    named = (beside(it.place.file, user.dbt.manifest) for it in contracts for user in it.consumers if user.dbt)
    manifests = list({os.path.realpath(it): os.path.relpath(it) for it in named}.values())
    if state is not None and not manifests:
        message = "--state has no dbt project to compare with, because no contract names one"
        raise UsageError(Problem(None, message, "Run 'validator check OLD_MANIFEST NEW_MANIFEST'."))
    # A pipeline.yml holds defaults, so an edit to it may change each of its assets.
    touched = dict.fromkeys(file for it in changed for file in (it, *asset_files_of(it, DiskSources())))
    within = (it for it in touched if path is None or Path(it).resolve().is_relative_to(Path(path).resolve()))
    assets = [it for it in within if is_asset(it, DiskSources()) or is_asset(it, base)]
    results: list[CheckResult] = []
    try:
        if manifests and (changed or state):
            _require_sqlglot(manifests[0])
            from validator.check.tables.dbt import check_projects  # sqlglot is optional.

            results += check_projects(manifests, base, changed, state, depth)
        if assets:
            _require_sqlglot(assets[0])
            from validator.check.tables.bruin import check_pipelines  # sqlglot is optional.

            results.append(check_pipelines(repository, base, assets, depth))
    except Untraceable as reason:
        raise _untraceable(path or ".", reason) from None
    return results


def _is_manifest(path: str) -> bool:
    file = Path(path)
    # A pipe can be read only once, so it is not looked into.
    with suppress(OSError, ValueError):
        if file.is_file() and file.suffix.lower() not in (".yaml", ".yml"):
            with file.open("rb") as content:
                return _MANIFEST.search(content.read(2**16).replace(b"\0", b"")) is not None
    return file.name == "manifest.json"


def _require_sqlglot(path: str) -> None:
    if find_spec("sqlglot") is None:
        raise UsageError(Problem(Place(path), "comparing dbt models or Bruin assets needs sqlglot", INSTALL_SQLGLOT))


def _untraceable(path: str, reason: Untraceable) -> UsageError:
    return UsageError(Problem(Place(path), f"the project cannot be compared: {reason}", "Correct the dependencies."))
