"""Reads a git repository's files as they were at one commit, without checking that commit out."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO

from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.loaders.sources import DiskSources, Sources, UnreadableFile, is_hidden

_LINK, _SUBMODULE = b"120000", b"160000"
_MAX_LINKS = 40
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")
_FETCH_ALL = "Fetch the history: 'git fetch --unshallow'; in GitHub Actions 'fetch-depth: 0'; in GitLab 'GIT_DEPTH: 0'."
# A git hook inherits these variables, which would make git take any folder for the top of the work tree.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class Repository:
    def __init__(self, path: str) -> None:
        """Finds the repository that contains `path`. The path itself may have been deleted."""
        real = Path(os.path.realpath(path))
        self.root = next(folder for folder in (real, *real.parents) if folder.is_dir())
        found = self._git("rev-parse", "--show-toplevel")
        if found.returncode:
            raise _usage(f"git cannot use {self.root}: {_error_text(found)}", "Without git, name two files: OLD NEW.")
        self.root = Path(os.fsdecode(found.stdout.removesuffix(b"\n")))

    def merge_base(self, ref: str) -> str | None:
        """Returns the commit at which HEAD branched from `ref`, so that later commits on `ref` are ignored.

        Returns None if `ref` is HEAD and the repository has no commit yet.
        """
        commit = self._optional_output("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if commit is None and ref == "HEAD":
            return None
        if commit and (base := self._optional_output("merge-base", commit, "HEAD")):
            return base
        shallow = self.is_shallow
        if commit is not None:
            where = " in this shallow clone" if shallow else ""
            hint = _FETCH_ALL if shallow else "Name the branch that this one will be merged into."
            raise _usage(f"'{ref}' and HEAD have no commit in common{where}", hint)
        if self._optional_output("rev-parse", "--verify", "--quiet", f"refs/remotes/origin/{ref}"):
            raise _usage(f"git knows no branch, tag or commit '{ref}'", f"Did you mean 'origin/{ref}'?")
        if shallow:
            raise _usage(f"this shallow clone has no branch, tag or commit '{ref}'", _FETCH_ALL)
        raise _usage(f"git knows no branch, tag or commit '{ref}'", "Check the name, or fetch it first.")

    def work_tree_files(self) -> list[PurePath]:
        """Lists the tracked and untracked files that are not ignored, relative to the root."""
        return [file for file in self._listed(*_UNTRACKED, "--cached") if (self.root / file).is_file()]

    def changed_files(self, commit: str | None) -> list[PurePath]:
        """Lists the files that were added, edited or deleted since the commit, relative to the root."""
        if commit is None:
            return self.work_tree_files()
        return [*self._listed("diff", "-z", "--name-only", "--no-renames", commit, "--"), *self._listed(*_UNTRACKED)]

    def commits_to(self, paths: Iterable[str], newest: str) -> list[str]:
        """Lists the commits that changed any of the files, from `newest` back along its branch."""
        real = (Path(path).resolve() for path in paths)
        inside = [f":(literal){it.relative_to(self.root)}" for it in real if it.is_relative_to(self.root)]
        return self._output("rev-list", "--first-parent", newest, "--", *inside).decode().split()

    @property
    def is_shallow(self) -> bool:
        return self._optional_output("rev-parse", "--is-shallow-repository") == "true"

    @contextmanager
    def sources_at(self, commit: str | None) -> Iterator[Sources]:
        listing = self._output("ls-tree", "-r", "-z", "--full-tree", commit) if commit else b""
        pipe, command = subprocess.PIPE, ("git", "cat-file", "--batch")
        with subprocess.Popen(command, cwd=self.root, env=_environment(), stdin=pipe, stdout=pipe) as objects:
            assert objects.stdin is not None
            assert objects.stdout is not None
            yield _CommitSources(self.root, listing, objects.stdin, objects.stdout)

    def _listed(self, *arguments: str) -> list[PurePath]:
        names = {os.fsdecode(name) for name in self._output(*arguments).split(b"\0") if name}
        return list(map(PurePath, sorted(names)))

    def _optional_output(self, *arguments: str) -> str | None:
        result = self._git(*arguments)
        return None if result.returncode else result.stdout.decode().strip()

    def _output(self, *arguments: str) -> bytes:
        result = self._git(*arguments)
        if result.returncode:
            raise InfrastructureError(f"git {arguments[0]} failed: {_error_text(result)}")
        return result.stdout

    def _git(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(("git", *arguments), cwd=self.root, env=_environment(), capture_output=True)
        except FileNotFoundError:
            raise _usage(
                "--base needs git, which is not installed", "Install it, or name two files: OLD NEW."
            ) from None


class _CommitSources(Sources):
    """Reads files from a commit, by the paths that they have on disk.

    A file outside the repository or in a submodule is read from the disk.
    """

    is_history = True

    def __init__(self, root: Path, listing: bytes, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._root, self._requests, self._replies = root, requests, replies
        self._objects: dict[PurePath, bytes] = {}
        self._modes: dict[PurePath, bytes] = {}
        self._folders: dict[PurePath, set[str]] = {root: set()}
        for entry in filter(None, listing.split(b"\0")):
            about, _, name = entry.partition(b"\t")
            path = root / os.fsdecode(name)
            self._modes[path], _, self._objects[path] = about.split()
            while path != root and path.name not in (names := self._folders.setdefault(path.parent, set())):
                names.add(path.name)
                path = path.parent

    def read_bytes(self, path: str) -> bytes:
        real = PurePath(self.real_path(path))
        if self._is_outside_commit(real):
            return DiskSources().read_bytes(str(real))
        if real not in self._objects:
            raise UnreadableFile(Problem(Place(path), "there is no such file in the commit", "Commit it."))
        return self._read(real)

    def is_folder(self, path: str) -> bool:
        real = PurePath(self.real_path(path))
        return DiskSources().is_folder(str(real)) if self._is_outside_commit(real) else real in self._folders

    def files_under(self, folder: str) -> list[str]:
        return list(self._walk(os.path.normpath(folder), set()))

    def real_path(self, path: str) -> str:
        """Resolves symbolic links as they were at the commit."""
        waiting = list(reversed(Path(path).absolute().parts))
        real, links = PurePath(), 0
        while waiting:
            real = PurePath(os.path.normpath(real / waiting.pop()))
            if not real.is_relative_to(self._root):
                real = PurePath(os.path.realpath(real))
            elif self._modes.get(real) == _LINK and (links := links + 1) <= _MAX_LINKS:
                waiting.extend(reversed(PurePath(os.fsdecode(self._read(real))).parts))
                real = real.parent
        return str(real)

    def _is_outside_commit(self, real: PurePath) -> bool:
        inside = real.is_relative_to(self._root)
        return not inside or any(self._modes.get(part) == _SUBMODULE for part in (real, *real.parents))

    def _walk(self, folder: str, seen: set[PurePath]) -> Iterator[str]:
        real = PurePath(self.real_path(folder))
        if real in seen:
            return
        seen.add(real)
        if self._is_outside_commit(real):
            yield from DiskSources().files_under(folder)
            return
        for name in sorted(self._folders.get(real, ()), key=lambda it: (self._modes.get(real / it) == _LINK, it)):
            path = os.path.normpath(PurePath(folder, name))
            if not is_hidden(name):
                plain_file = self._modes.get(real / name) not in (None, _LINK, _SUBMODULE)
                yield from self._walk(path, seen) if not plain_file and self.is_folder(path) else [path]

    def _read(self, real: PurePath) -> bytes:
        self._requests.write(self._objects[real] + b"\n")
        self._requests.flush()
        header = self._replies.readline().split()
        if len(header) != 3:
            raise InfrastructureError(f"git could not give the earlier content of {real}")
        return self._replies.read(int(header[2]) + 1)[:-1]


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def _error_text(result: subprocess.CompletedProcess[bytes]) -> str:
    return " ".join(result.stderr.decode(errors="replace").removeprefix("fatal: ").split())


def _usage(message: str, hint: str) -> UsageError:
    return UsageError(Problem(None, message, hint))
