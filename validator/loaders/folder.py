"""Loads every contract in a folder tree. A contract is identified by its content, not by its path."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from validator.contract.history import ContractSet, History, versions_by_name
from validator.contract.model import Contract
from validator.errors import ContractError, Place, Problem
from validator.files.documents.nodes import MapNode
from validator.loaders.broken_files import Owners, stated_names
from validator.loaders.contract_file import Dialect, dialect_of, read_contracts
from validator.loaders.native.contract import resembles_contract
from validator.loaders.schema_files import SUFFIXES
from validator.loaders.sources import DiskSources, RecordingSources, SourceFile, Sources, beside

# The files of a registry have this suffix. They may be in the same repository, and are not contracts.
REGISTRY_SUFFIX = ".registry.json"
_NOT_CONTRACTS = {"policy.yaml", "policy.yml", "kustomization.yaml", "kustomization.yml"}
_YAML_SUFFIXES = (".yaml", ".yml")
_DBT_PROJECT = "dbt_project.yml"


def load_histories(path: str | os.PathLike[str], *, sources: Sources | None = None) -> ContractSet:
    """Loads the contracts in a file or folder, by name. Raises one `ContractError` for the problems of all files."""
    contracts = load_contract_set(os.fspath(path), sources or DiskSources())
    contracts.require_unbroken()
    return contracts


def load_contract_set(path: str, sources: Sources, earlier: Iterable[Contract] = ()) -> ContractSet:
    """Loads the contracts in a file or folder, and sets the broken ones aside.

    `earlier` holds contracts that were loaded from there before. They tell whose version a file was before it broke.
    """
    contracts, failures = _read_path(SourceFile(path, sources))
    if not contracts and not failures:
        raise ContractError(Problem(Place(path), "the folder holds no contract", "Add one, such as orders/1.yaml."))
    histories: dict[str, History] = {}
    broken: dict[str, list[Problem]] = defaultdict(list)
    unnamed: list[Problem] = []
    owners = Owners(path, [*contracts, *earlier] if failures else [])
    for file, problems in failures:
        stated = stated_names(file)
        for name in owners.of(file.path, stated):
            broken[name] += problems
        unnamed += [] if stated else problems
    for name, versions in sorted(versions_by_name(contracts).items()):
        try:
            histories[name] = History(versions)
        except ContractError as error:
            broken[name] += error.problems
    return ContractSet(histories, broken, unnamed)


def readable_contracts(path: str, sources: Sources) -> tuple[list[Contract], list[Problem]]:
    """Returns the contracts in a file or folder that load, and the problems of those that do not."""
    contracts, failures = _read_path(SourceFile(path, sources))
    return contracts, list(dict.fromkeys(problem for _, problems in failures for problem in problems))


class _Failure(NamedTuple):
    file: SourceFile
    problems: list[Problem]


@contextmanager
def _collecting(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except ContractError as error:
        problems.extend(error.problems)


def _read_path(file: SourceFile) -> tuple[list[Contract], list[_Failure]]:
    """Returns the contracts that load, and the files that do not."""
    try:
        return _read_folder(file) if file.sources.is_folder(file.path) else (read_contracts(file), [])
    except ContractError as error:
        return [], [_Failure(file, list(error.problems))]


def _read_folder(folder: SourceFile) -> tuple[list[Contract], list[_Failure]]:
    real_path = folder.sources.real_path
    paths = folder.sources.files_under(folder.path)
    dbt_projects = {path.parent for path in map(PurePath, paths) if path.name == _DBT_PROJECT}
    # All three use real paths. `parts` holds the files that a contract refers to, which are not contracts themselves.
    parts: set[str] = set()
    contracts: dict[str, list[Contract]] = {}
    failures: dict[str, list[Problem]] = {}
    candidates = _candidates(paths, folder.sources)
    for real, path in candidates.items():
        recording = RecordingSources(folder.sources)
        file = replace(folder, path=path, sources=recording)
        dialect = None
        with _collecting(failures.setdefault(real, [])):
            if real in parts or (not dbt_projects.isdisjoint(PurePath(path).parents) and _is_dbts_own(file)):
                continue
            dialect = dialect_of(file)
            if not _is_sample(file, dialect) and not _is_policy(file):
                contracts[real] = read_contracts(file)
                consumers = (consumer for contract in contracts[real] for consumer in contract.consumers)
                parts.update(real_path(beside(path, it.dbt.manifest)) for it in consumers if it.dbt)
        if dialect in (Dialect.NATIVE, Dialect.ODCS):
            parts.update(set(map(real_path, recording.files)) - {real})
    # A file may have been tried before the contract that names it.
    return [contract for real, held in contracts.items() if real not in parts for contract in held], [
        _Failure(replace(folder, path=candidates[real]), problems)
        for real, problems in failures.items()
        if problems and real not in parts
    ]


def _candidates(paths: list[str], sources: Sources) -> dict[str, str]:
    """Maps real paths to the files to try, so that the link `latest.yaml -> 2.yaml` is not a second version 2."""

    def priority(file: PurePath) -> tuple[bool, bool]:
        is_link = PurePath(sources.real_path(str(file))) != PurePath(sources.real_path(str(file.parent)), file.name)
        # YAML is read first. It shows which other files are only parts of a contract, and those may be large.
        return file.suffix.lower() not in _YAML_SUFFIXES, is_link

    files = (file for file in map(PurePath, paths) if file.suffix.lower() in SUFFIXES)
    candidates: dict[str, str] = {}
    for file in sorted(files, key=priority):
        if file.name.lower() not in _NOT_CONTRACTS and not file.name.endswith(REGISTRY_SUFFIX):
            candidates.setdefault(sources.real_path(str(file)), str(file))
    return candidates


def _is_sample(file: SourceFile, dialect: Dialect | None) -> bool:
    """Recognises a sample event, which can have a `name` too. Unrecognised YAML counts as a broken contract instead."""
    if file.suffix != ".json":
        return False
    return dialect is None or (dialect is Dialect.NATIVE and not resembles_contract(file.root, keys=2))


def _is_policy(file: SourceFile) -> bool:
    """Recognises a policy by its content, because one that is passed to `lint --policy` may have any name."""
    return file.suffix in _YAML_SUFFIXES and isinstance(file.root, MapNode) and "rulesets" in file.root.entries


def _is_dbts_own(file: SourceFile) -> bool:
    """Recognises dbt's files. They have a `name` or `version` too, but no top-level `fields` or `schema`."""
    if file.suffix in _YAML_SUFFIXES:
        return not isinstance(file.root, MapNode) or file.root.entries.keys().isdisjoint(("fields", "schema"))
    return file.suffix == ".json"
