"""Finds the contracts that a check needs: those at the base commit, those on disk, and related ones nearby."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from validator.check.broken_base import BrokenFile
from validator.check.git import Repository
from validator.contract.model import Contract
from validator.errors import ContractError, Problem
from validator.files.text import preview
from validator.loaders.bruin.files import may_be_asset
from validator.loaders.contract_file import dialect_of, read_contracts
from validator.loaders.folder import readable_contracts
from validator.loaders.schema_files import SUFFIXES
from validator.loaders.sources import DiskSources, SourceFile, Sources, is_hidden

_DATA_SUFFIXES = (".yaml", ".yml", ".json")
# A file that matches this is meant as a contract, so it is an error if the file does not load.
_CONTRACT_KEYS = re.compile(
    r"""^["']?(?:fields|schema)["']?\s*:|^\s*\{.*"version".*"(?:fields|schema)"\s*:|^ {1,4}"(?:fields|schema)"\s*:"""
    r"|json-schema\.org/draft",
    re.MULTILINE,
)
# A file that matches only this counts as a contract if it loads.
_SCHEMA_KEYS = re.compile(r"""(?:fields|schema|properties|items|Of|\$ref)["']?\s*:""")


@dataclass
class FoundContracts:
    contracts: list[Contract] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def names(self) -> set[str]:
        return {it.name for it in self.contracts}


class BranchContracts:
    """Collects the contracts at the base commit in `before`, and those on disk in `after`."""

    def __init__(self, repository: Repository, base: Sources) -> None:
        self._repository, self._base, self._disk = repository, base, DiskSources()
        self.before, self.after = FoundContracts(), FoundContracts()
        # The files that do not load at the base commit, by path.
        self.broken: dict[str, BrokenFile] = {}

    def is_folder(self, path: str) -> bool:
        return self._disk.is_folder(path) or self._base.is_folder(path)

    def add(self, path: str) -> None:
        """Adds the contracts in a folder or a file.

        A file brings the other versions in its folder with it. Otherwise a new version would look like a new contract.
        """
        found = self._at(path)
        if not self.is_folder(path):
            names = {it.name for side in found for it in side.contracts if it.has_version}
            nearby = self._at(str(PurePath(path).parent)) if names else (FoundContracts(), FoundContracts())
            for side, folder in zip(found, nearby, strict=True):
                own = {(it.name, it.number) for it in side.contracts}
                side.contracts += (
                    it for it in folder.contracts if it.name in names and (it.name, it.number) not in own
                )
        for side, more in zip((self.before, self.after), found, strict=True):
            side.contracts += more.contracts
            side.problems += more.problems

    def add_changed(self, files: Iterable[PurePath]) -> None:
        """Adds each file that holds a contract not yet found. The paths are relative to the repository's root."""
        for file in files:
            if file.suffix.lower() in _DATA_SUFFIXES and not any(map(is_hidden, file.parts)):
                path = os.path.relpath(self._repository.root / file)
                held = (it for sources in (self._base, self._disk) for it in _contracts_in(path, sources))
                if {it.name for it in held if not it.bare} - self.after.names:
                    self.add(path)

    def _at(self, path: str) -> tuple[FoundContracts, FoundContracts]:
        base: Sources = self._base
        disk: Sources = self._disk
        if Path(path).resolve() == self._repository.root:
            base = _LikelyContracts(base, path, self._base.files_under(path))
            disk = _LikelyContracts(disk, path, [str(path / it) for it in self._repository.work_tree_files()])
        before = _read(path, base)
        self.broken |= {it.path: it for it in _broken_files(path, base, before)}
        return before, _read(path, disk)


def _read(path: str, sources: Sources) -> FoundContracts:
    """Reads the contracts at a path. A missing path is no error, because the branch may add or delete it."""
    if not sources.is_folder(path) and not sources.is_file(path):
        return FoundContracts()
    return FoundContracts(*readable_contracts(path, sources))


def _broken_files(path: str, sources: Sources, found: FoundContracts) -> Iterator[BrokenFile]:
    """Yields the files that caused the problems. A problem's own place may be in a schema that such a file names."""
    if not found.problems:
        return
    loaded = {it.place.file for it in found.contracts}
    named = {path, *(it.place.file for it in found.problems if it.place)}
    for file in sources.files_under(path) if sources.is_folder(path) else [path]:
        suffix = PurePath(file).suffix.lower()
        if file in loaded or (suffix not in SUFFIXES and file not in named) or not sources.is_file(file):
            continue
        if problems := [it for it in readable_contracts(file, sources)[1] if it in found.problems]:
            text = preview(sources.read_bytes(file))
            yield BrokenFile(file, text, problems[0], suffix in _DATA_SUFFIXES and bool(_CONTRACT_KEYS.search(text)))


def _contracts_in(path: str, sources: Sources) -> list[Contract]:
    """Returns the contracts in a file, or none if it is not a contract or does not load."""
    file = SourceFile(path, sources)
    with suppress(ContractError):
        if _SCHEMA_KEYS.search(sources.read_text(path)) and dialect_of(file):
            return read_contracts(file)
    return []


class _LikelyContracts(Sources):
    """Lists only the files that look like contracts, for a check of a whole repository.

    In a folder of contracts, every YAML and JSON file must load. A repository holds many that are something else.
    """

    def __init__(self, sources: Sources, root: str, files: Iterable[str]) -> None:
        self._sources, self._root, self._files = sources, os.path.normpath(root), files
        self.is_history = sources.is_history

    def read_bytes(self, path: str) -> bytes:
        return self._sources.read_bytes(path)

    def is_folder(self, path: str) -> bool:
        return self._sources.is_folder(path)

    def real_path(self, path: str) -> str:
        return self._sources.real_path(path)

    def files_under(self, folder: str) -> list[str]:
        if os.path.normpath(folder) != self._root:
            return self._sources.files_under(folder)
        return [file for file in self._files if self._is_likely(PurePath(file))]

    def _is_likely(self, file: PurePath) -> bool:
        if any(map(is_hidden, file.relative_to(self._root).parts)):
            return False
        if file.suffix == ".py":
            # Reading all of a repository's Python to find Bruin assets would take long.
            return "assets" in file.parts
        if file.suffix.lower() not in _DATA_SUFFIXES or may_be_asset(file.name):
            return True
        with suppress(ContractError):
            return bool(_CONTRACT_KEYS.search(self.read_text(str(file))) or _contracts_in(str(file), self._sources))
        return False


def neighbours_of(contract: Contract) -> Iterator[Contract]:
    """Finds the contracts that are upstream or downstream of this one.

    It searches the contract's folder and one level below. For `contracts/<name>/1.yaml`, it starts at `contracts/`.
    """
    folder = Path(contract.place.file).parent
    if folder.resolve().name == contract.name:
        folder = Path(os.path.normpath(folder / ".."))
    disk, texts = DiskSources(), {}
    for file in sorted(file for pattern in ("*.y*ml", "*/*.y*ml") for file in folder.glob(pattern)):
        with suppress(ContractError):
            if file.is_file() and not any(map(is_hidden, file.relative_to(folder).parts)):
                texts[str(file)] = disk.read_text(str(file))
    # Loading every file of a large folder would take longer than the check.
    deriving = (file for file, text in texts.items() if "upstream" in text and contract.name in text)
    names = {it.name for file in deriving for it in readable_contracts(file, disk)[0]} - {contract.name}
    names |= {upstream.contract for upstream in contract.upstream}
    related = (file for file, text in texts.items() if any(name in text for name in names))
    return (it for file in related for it in readable_contracts(file, disk)[0] if it.name in names)
