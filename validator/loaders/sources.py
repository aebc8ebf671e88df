"""Gives the loaders their files, so that the same loaders can read a disk, a git commit or a registry entry."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path, PurePath

from validator.contract.subject import is_subject
from validator.errors import ContractError, Place, Problem, suggest
from validator.files.documents.nodes import Node
from validator.files.documents.parsing import parse_nodes
from validator.files.text import MAX_FILE_BYTES, DocumentError, decode_text

# Maps each name or address that a schema refers to onto a local file or folder.
Refs = Mapping[str, str | PathLike[str]]
_WITH_FRAGMENT = re.compile(r"(.+\.(?:proto|ya?ml))#([^/]+)", re.IGNORECASE)


class UnreadableFile(ContractError):
    """A file is missing or cannot be opened. Callers report it at the line that names the file."""


class Sources(ABC):
    """A set of files, read by path. Every failure is a `ContractError`."""

    # True for a registry entry or a commit. Their files cannot be corrected, so a typo is listed and not refused.
    is_history = False

    @abstractmethod
    def read_bytes(self, path: str) -> bytes: ...

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def files_under(self, folder: str) -> list[str]:
        """Returns the sorted paths of the files at any depth, without hidden files and folders."""

    def is_file(self, path: str) -> bool:
        try:
            self.read_bytes(path)
        except UnreadableFile:
            return False
        return True

    def real_path(self, path: str) -> str:
        """Returns the same path for all paths that lead to one file."""
        return os.path.normpath(path)

    def read_text(self, path: str) -> str:
        with as_contract_error():
            return decode_text(self.read_bytes(path), path)

    def read_nodes(self, path: str) -> Node:
        with as_contract_error():
            return parse_nodes(self.read_text(path), path)


@contextmanager
def as_contract_error() -> Iterator[None]:
    try:
        yield
    except DocumentError as error:
        raise ContractError(*error.problems) from None


def beside(file: str, reference: str) -> str:
    """Resolves a path that `file` holds against that file's folder. Like git, it does not follow links."""
    return os.path.normpath(PurePath(file).parent / reference.replace("\\", "/"))


class DiskSources(Sources):
    def read_bytes(self, path: str) -> bytes:
        try:
            with Path(path).open("rb") as file:
                # One byte more than the limit is enough to refuse the file.
                return file.read(MAX_FILE_BYTES + 1)
        except FileNotFoundError:
            raise _unreadable(path, "there is no such file", _close_match(Path(path))) from None
        except IsADirectoryError:
            raise _unreadable(path, "this is a folder", "Name one file in it.") from None
        except (OSError, ValueError) as error:
            raise _refused(path, error) from None

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises where permission is lacking

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises where permission is lacking

    def files_under(self, folder: str) -> list[str]:
        try:
            return [os.path.normpath(path) for path in _walk(Path(folder), set())]
        except OSError as error:
            raise _refused(error.filename or folder, error) from None

    def real_path(self, path: str) -> str:
        return os.path.realpath(path)


class MemorySources(Sources):
    """Files held as bytes, such as those that a `RecordingSources` has gathered."""

    def __init__(self, files: Mapping[str, bytes], *, is_history: bool = False) -> None:
        self.is_history = is_history
        self._files = {os.path.normpath(path): data for path, data in files.items()}

    def read_bytes(self, path: str) -> bytes:
        data = self._files.get(os.path.normpath(path))
        if data is None:
            raise _unreadable(path, "there is no such file", "Check the path.")
        return data

    def is_folder(self, path: str) -> bool:
        return any(PurePath(path) in PurePath(file).parents for file in self._files)

    def files_under(self, folder: str) -> list[str]:
        inside = sorted(file for file in map(PurePath, self._files) if PurePath(folder) in file.parents)
        return [str(file) for file in inside if not any(map(is_hidden, file.relative_to(folder).parts))]


class RecordingSources(Sources):
    """Keeps a copy of each file that is read. After a load, `files` holds all that the contract needs."""

    def __init__(self, sources: Sources) -> None:
        self._sources, self.is_history = sources, sources.is_history
        self.files: dict[str, bytes] = {}

    def read_bytes(self, path: str) -> bytes:
        key = os.path.normpath(path)
        if key not in self.files:
            self.files[key] = self._sources.read_bytes(path)
        return self.files[key]

    def is_folder(self, path: str) -> bool:
        return self._sources.is_folder(path)

    def files_under(self, folder: str) -> list[str]:
        return self._sources.files_under(folder)

    def real_path(self, path: str) -> str:
        return self._sources.real_path(path)


def in_reading_order(problems: list[Problem], path: str) -> list[Problem]:
    """Sorts problems by file and line, with those of `path` first. Drops repeats, which YAML aliases cause."""

    def position(problem: Problem) -> tuple[bool, str, int]:
        place = problem.place or Place(path)
        return place.file != path, place.file, place.line or 0

    return sorted(dict.fromkeys(problems), key=position)


def is_hidden(name: str) -> bool:
    # This covers `..data` and its dated twin, where a Kubernetes volume keeps the files that it links to.
    return name.startswith(".") or name in ("__MACOSX", "lost+found")


def _walk(folder: Path, seen: set[str]) -> Iterator[Path]:
    """Yields the files under a folder. It follows links, but enters each folder only once."""
    seen.add(os.path.realpath(folder))
    for path in sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), path.name)):
        if is_hidden(path.name) or os.path.realpath(path) in seen:
            continue
        if path.is_dir():
            yield from _walk(path, seen)
        elif path.is_file() or not path.exists():
            # A broken link is included, so that reading it reports the missing file.
            yield path


def _close_match(path: Path) -> str:
    try:
        hint = suggest(path.name, (neighbour.name for neighbour in path.parent.iterdir() if neighbour != path))
    except OSError:
        hint = ""
    return hint if hint.startswith("Did you mean") else "Check the path."


def _refused(path: str, error: Exception) -> UnreadableFile:
    cause = getattr(error, "strerror", None) or "the name is not a valid path"
    return _unreadable(path, f"it cannot be read ({cause})", "Check the path and its permissions.")


def _unreadable(path: str, message: str, hint: str) -> UnreadableFile:
    return UnreadableFile(Problem(Place(path), message, hint))


@dataclass(frozen=True)
class SourceFile:
    """One file to load, with all that a loader needs to follow its references."""

    path: str
    sources: Sources
    refs: Refs | None = None
    # The JSON Schema draft to assume for a schema that names none.
    draft: str | None = None
    # The part of the file to load, which a path gives as in `orders.proto#shop.Order`.
    fragment: str | None = None

    def __post_init__(self) -> None:
        if not is_subject(self.path) and (match := _WITH_FRAGMENT.fullmatch(self.path)):
            object.__setattr__(self, "path", match[1])
            object.__setattr__(self, "fragment", match[2])

    @cached_property
    def text(self) -> str:
        return self.sources.read_text(self.path)

    @cached_property
    def root(self) -> Node:
        with as_contract_error():
            return parse_nodes(self.text, self.path)

    @property
    def pointer(self) -> str:
        """The JSON Pointer that ends a path such as `api.yaml#/components/schemas/Order`, with its #, or else ""."""
        return "".join(self.path.partition("#/")[1:])

    @cached_property
    def document(self) -> "SourceFile":
        """The whole file, if the path ends in a JSON Pointer."""
        return replace(self, path=self.path.removesuffix(self.pointer)) if self.pointer else self

    @property
    def suffix(self) -> str:
        return PurePath(self.path).suffix.lower()

    def beside(self, reference: str) -> "SourceFile":
        return replace(self, path=beside(self.path, reference), fragment=None)
