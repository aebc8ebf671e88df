"""Loads every contract in a folder tree. A contract file is identified by its content, and a schema by its path."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from validator.contract.history import ContractSet, History, versions_by_name
from validator.contract.model import Contract
from validator.contract.subject import is_subject
from validator.errors import ContractError, Place, Problem
from validator.files.documents.nodes import MapNode
from validator.loaders.broken_files import Owners, stated_names
from validator.loaders.bruin.files import PIPELINE_FILES, is_asset
from validator.loaders.contract_file import Dialect, dialect_of, read_contracts
from validator.loaders.json_schema.keywords import may_accept_anything
from validator.loaders.native.contract import resembles_contract
from validator.loaders.schema_files import SUFFIXES
from validator.loaders.schema_folders import above_contract_files, by_other_names, copies_of_newest, tell_apart
from validator.loaders.schema_names import schema_name, version_in_name
from validator.loaders.sources import DiskSources, RecordingSources, SourceFile, Sources, beside
from validator.loaders.subjects.contracts import read_subject_history

# The files of a registry have this suffix. They may be in the same repository, and are not contracts.
REGISTRY_SUFFIX = ".registry.json"
_NOT_CONTRACTS = {"policy.yaml", "policy.yml", "kustomization.yaml", "kustomization.yml"}
_YAML_SUFFIXES = (".yaml", ".yml")
_PROJECT_FILES = ("dbt_project.yml", *PIPELINE_FILES)


class EmptyFolder(ContractError):
    """The folder holds no contract, not even a broken one."""


def load_histories(path: str | os.PathLike[str], *, sources: Sources | None = None) -> ContractSet:
    """Loads the contracts in a file or folder, by name. Raises one `ContractError` for the problems of all files."""
    contracts = load_contract_set(os.fspath(path), sources or DiskSources())
    contracts.require_unbroken()
    return contracts


def load_contract_set(
    path: str, sources: Sources, earlier: Iterable[Contract] = (), wanted: Collection[str] = ()
) -> ContractSet:
    """Loads the contracts in a file or folder, and sets the broken ones aside.

    `earlier` holds contracts that were loaded from there before. They tell whose version a file was before it broke.
    A schema that is part of a contract is also a contract of its own if its name is `wanted`.
    """
    if is_subject(path):
        history = read_subject_history(path)
        return ContractSet({history.name: history})
    contracts, failures, on_request = _read_path(SourceFile(path, sources), wanted)
    if not contracts and not failures:
        raise EmptyFolder(Problem(Place(path), "the folder holds no contract", "Add one, such as orders/1.yaml."))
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
    return ContractSet(histories, broken, unnamed, on_request)


def readable_contracts(path: str, sources: Sources) -> tuple[list[Contract], list[Problem]]:
    """Returns the contracts in a file or folder that load, and the problems of those that do not."""
    contracts, failures, _ = _read_path(SourceFile(path, sources))
    return contracts, list(dict.fromkeys(problem for _, problems in failures for problem in problems))


class _Failure(NamedTuple):
    file: SourceFile
    problems: list[Problem]


class _Found(NamedTuple):
    contracts: list[Contract]
    failures: list[_Failure]
    # The names of the schemas that are contracts only if they are asked for.
    on_request: Collection[str] = ()


def _read_path(file: SourceFile, wanted: Collection[str] = ()) -> _Found:
    try:
        return _Folder(file).read(wanted) if file.sources.is_folder(file.path) else _Found(read_contracts(file), [])
    except ContractError as error:
        return _Found([], [_Failure(file, list(error.problems))])


class _Folder:
    """Reads the files of one folder tree, and tells the contracts among them from all else."""

    def __init__(self, folder: SourceFile) -> None:
        self._folder = folder
        paths = folder.sources.files_under(folder.path)
        # The folders of dbt projects and Bruin pipelines, which have YAML of their own.
        self._projects = {path.parent for path in map(PurePath, paths) if path.name in _PROJECT_FILES}
        # Each of the following has real paths as its keys.
        self._paths = _candidates(paths, folder.sources)
        self._copies = copies_of_newest(list(self._paths.values()))
        self._contracts: dict[str, list[Contract]] = {}
        self._problems: dict[str, list[Problem]] = {}
        # The files that a contract file refers to, and the files that could be either a schema or a sample event.
        self._parts: set[str] = set()
        self._doubtful: set[str] = set()
        # The queries and dbt manifests of consumers.
        self._of_consumers: set[str] = set()

    def read(self, wanted: Collection[str]) -> _Found:
        for real in self._paths:
            if real not in self._parts and real not in self._of_consumers:
                self._try(real, self._read_if_contract)
        # A file may have been tried before the contract that names it.
        for real in self._parts | self._of_consumers:
            self._contracts.pop(real, None)
            self._problems.pop(real, None)
        on_request = self._add_schemas(wanted)
        contracts = tell_apart([it for held in self._contracts.values() for it in held], self._folder.path)
        failures = [_Failure(self._file(self._paths[real]), found) for real, found in self._problems.items()]
        for schema, problem in list(above_contract_files(contracts)):
            contracts = [it for it in contracts if it is not schema]
            failures.append(_Failure(self._file(schema.place.file), [problem]))
        for name, versions in by_other_names(contracts, self._folder.path).items():
            on_request.add(name)
            contracts += (replace(version, name=name) for version in versions if name in wanted)
        return _Found(contracts, failures, on_request)

    def _read_if_contract(self, real: str) -> list[Contract]:
        path, real_path = self._paths[real], self._folder.sources.real_path
        recording = RecordingSources(self._folder.sources)
        file = replace(self._folder, path=path, sources=recording)
        if is_asset(path, self._folder.sources):
            return read_contracts(file)
        if not self._projects.isdisjoint(PurePath(path).parents) and _is_projects_own(file):
            return []
        dialect = dialect_of(file)
        if _is_policy(file) or (dialect is Dialect.SCHEMA and path in self._copies):
            return []
        if _is_sample(file, dialect):
            self._doubtful |= {real} if dialect is None and may_accept_anything(file.root) else set()
            return []
        try:
            contracts = read_contracts(file)
        finally:
            if dialect in (Dialect.NATIVE, Dialect.ODCS):
                self._parts |= set(map(real_path, recording.files)) - {real}
        consumers = [consumer for contract in contracts for consumer in contract.consumers]
        self._of_consumers.update(real_path(beside(path, query)) for it in consumers for query in it.sql)
        self._of_consumers.update(real_path(beside(path, it.dbt.manifest)) for it in consumers if it.dbt)
        return contracts

    def _add_schemas(self, wanted: Collection[str]) -> set[str]:
        """Adds the parts and doubtful files that are wanted, or are versions of a contract. Returns the others' names.

        They are not all added, because a folder with one contract would then seem to hold several.
        """
        found = [it for held in self._contracts.values() for it in held]
        taken = {it.name for it in found if not (it.bare and it.has_version)}
        versioned = {PurePath(it.place.file).parent for it in found if it.bare and it.has_version}
        is_empty, on_request = not found and not self._problems, set()
        for real, path in self._paths.items():
            if (real in self._parts or real in self._doubtful) and path not in self._copies:
                name = schema_name(self._file(path))
                is_version = version_in_name(path) is not None
                if name in taken:
                    continue
                if name in wanted or (is_version and (is_empty or PurePath(path).parent in versioned)):
                    self._try(real, lambda real: read_contracts(self._file(self._paths[real])))
                else:
                    on_request.add(name)
        return on_request

    def _try(self, real: str, read: Callable[[str], list[Contract]]) -> None:
        try:
            self._contracts[real] = read(real)
        except ContractError as error:
            self._problems[real] = list(error.problems)

    def _file(self, path: str) -> SourceFile:
        return replace(self._folder, path=path)


def _candidates(paths: list[str], sources: Sources) -> dict[str, str]:
    """Maps real paths to the files to try, so that the link `latest.yaml -> 2.yaml` is not a second version 2."""

    def priority(file: PurePath) -> tuple[bool, bool]:
        is_link = PurePath(sources.real_path(str(file))) != PurePath(sources.real_path(str(file.parent)), file.name)
        # YAML is read first. It shows which other files are only parts of a contract, and those may be large.
        return file.suffix.lower() not in _YAML_SUFFIXES, is_link

    files = (file for file in map(PurePath, paths) if file.suffix.lower() in SUFFIXES or is_asset(str(file), sources))
    candidates: dict[str, str] = {}
    for file in sorted(files, key=priority):
        if file.name.lower() not in _NOT_CONTRACTS and not file.name.endswith(REGISTRY_SUFFIX):
            candidates.setdefault(sources.real_path(str(file)), str(file))
    return candidates


def _is_sample(file: SourceFile, dialect: Dialect | None) -> bool:
    """Recognises a sample event, which can have a `name` too. Unrecognised YAML counts as a broken contract instead."""
    if file.suffix != ".json" or (file.path.lower().endswith(".schema.json") and may_accept_anything(file.root)):
        return False
    return dialect is None or (dialect is Dialect.NATIVE and not resembles_contract(file.root, keys=2))


def _is_policy(file: SourceFile) -> bool:
    """Recognises a policy by its content, because one that is passed to `lint --policy` may have any name."""
    return file.suffix in _YAML_SUFFIXES and isinstance(file.root, MapNode) and "rulesets" in file.root.entries


def _is_projects_own(file: SourceFile) -> bool:
    """Recognises the files of dbt and Bruin. They may have a `name`, but no top-level `fields` or `schema`."""
    if file.suffix in _YAML_SUFFIXES:
        return not isinstance(file.root, MapNode) or file.root.entries.keys().isdisjoint(("fields", "schema"))
    return file.suffix == ".json"
