"""Finds the contracts on both sides of a branch: as they were in a commit, and as they are on disk."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from validator.check.git import Repository
from validator.contract.model import Contract
from validator.errors import ContractError, Problem
from validator.loaders.contract_file import dialect_of, read_contracts
from validator.loaders.folder import readable_contracts
from validator.loaders.sources import DiskSources, SourceFile, Sources, is_hidden

_DATA_SUFFIXES = (".yaml", ".yml", ".json")
# A file with this is meant as a contract, even if it does not load. One with a hint is a contract if it does.
_MARK = re.compile(
    r"""^["']?(?:fields|schema)["']?\s*:|^\s*\{.*"version".*"(?:fields|schema)"\s*:|^ {1,4}"(?:fields|schema)"\s*:"""
    r"|json-schema\.org/draft",
    re.MULTILINE,
)
_HINT = re.compile(r"""(?:fields|schema|properties|items|Of|\$ref)["']?\s*:""")


@dataclass
class Side:
    contracts: list[Contract] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def names(self) -> set[str]:
        return {it.name for it in self.contracts}


class Sides:
    def __init__(self, repository: Repository, then: Sources) -> None:
        self._repository, self._then, self._now = repository, then, DiskSources()
        self.before, self.after = Side(), Side()

    def is_folder(self, path: str) -> bool:
        return self._now.is_folder(path) or self._then.is_folder(path)

    def add(self, path: str) -> None:
        """A file brings the other versions in its folder, or a new version would pass for a new contract."""
        found = self._at(path)
        if not self.is_folder(path):
            names = {it.name for side in found for it in side.contracts if not it.bare}
            nearby = self._at(str(PurePath(path).parent)) if names else (Side(), Side())
            for side, folder in zip(found, nearby, strict=True):
                own = {(it.name, it.number) for it in side.contracts}
                side.contracts += (
                    it for it in folder.contracts if it.name in names and (it.name, it.number) not in own
                )
        for side, more in zip((self.before, self.after), found, strict=True):
            side.contracts += more.contracts
            side.problems += more.problems

    def add_changed(self, files: Iterable[PurePath]) -> None:
        """Those of the files, given from the root, that hold a contract which is not yet known."""
        for file in files:
            if file.suffix.lower() in _DATA_SUFFIXES and not any(map(is_hidden, file.parts)):
                path = os.path.relpath(self._repository.root / file)
                held = (it for sources in (self._then, self._now) for it in _loaded(path, sources))
                if {it.name for it in held if not it.bare} - self.after.names:
                    self.add(path)

    def _at(self, path: str) -> tuple[Side, Side]:
        then: Sources = self._then
        now: Sources = self._now
        if Path(path).resolve() == self._repository.root:
            then = _LikelyContracts(then, path, lambda: self._then.files_under(path))
            now = _LikelyContracts(now, path, lambda: (str(path / it) for it in self._repository.work_tree_files()))
        return _side(path, then), _side(path, now)


def _side(path: str, sources: Sources) -> Side:
    """A path that is not there holds nothing: the branch may be the one to add it, or to delete it."""
    if not sources.is_folder(path):
        try:
            sources.read_bytes(path)
        except ContractError:
            return Side()
    return Side(*readable_contracts(path, sources))


def _loaded(path: str, sources: Sources) -> list[Contract]:
    """Nothing for a file that is no contract, or a broken one."""
    file = SourceFile(path, sources)
    with suppress(ContractError):
        if _HINT.search(sources.read_text(path)) and dialect_of(file):
            return read_contracts(file)
    return []


class _LikelyContracts(Sources):
    """A whole repository holds much YAML and JSON that is no contract, and that a folder of contracts may not."""

    def __init__(self, sources: Sources, root: str, files: Callable[[], Iterable[str]]) -> None:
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
        return [file for file in self._files() if self._is_likely(PurePath(file))]

    def _is_likely(self, file: PurePath) -> bool:
        if any(map(is_hidden, file.relative_to(self._root).parts)):
            return False
        if file.suffix.lower() not in _DATA_SUFFIXES:
            return True
        with suppress(ContractError):
            return bool(_MARK.search(self.read_text(str(file))) or _loaded(str(file), self._sources))
        return False
