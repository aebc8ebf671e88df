"""A registry in a folder: one file an entry, and no subfolders, so that a ConfigMap can hold it."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterable
from pathlib import Path

from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.loaders.folder import REGISTRY_SUFFIX
from validator.loaders.schema_files import SUFFIXES
from validator.loaders.sources import DiskSources, is_hidden
from validator.registry.entries import Entry, decode_entry, encode_entry


class FolderStore:
    def __init__(self, folder: str) -> None:
        self.location = folder
        self._folder = Path(folder)

    def holds_entries(self) -> bool:
        return bool(self._files())

    def mark(self) -> object:
        return file_marks(self._files())

    def entries(self) -> list[Entry]:
        if not self.exists():
            raise self._refusal("there is no such folder", "Check the path. `validator register` makes a registry.")
        files, disk = self._files(), DiskSources()
        if not files and any(file.endswith(tuple(SUFFIXES)) for file in disk.files_under(str(self._folder))):
            raise self._refusal("this folder is not a registry", "A registry needs a folder of its own.")
        return [decode_entry(disk.read_text(file), Place(file)) for file in files]

    def exists(self) -> bool:
        if self._folder.is_file():
            raise self._refusal("this is a file", "A registry is a folder, or kafka:TOPIC.")
        return self._folder.is_dir()

    def create(self) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._failure(error) from None

    def append(self, entry: Entry) -> bool:
        """A link appears whole, and fails if its name is taken. So there is no lock that a crash could leave."""
        draft = self._folder / f".{uuid.uuid4().hex}"
        try:
            try:
                with draft.open("xb") as file:
                    file.write(encode_entry(entry))
                    file.flush()
                    os.fsync(file.fileno())
                os.link(draft, self._folder / f"{_file_stem(entry.name)}.{entry.sequence:04}{REGISTRY_SUFFIX}")
            finally:
                draft.unlink(missing_ok=True)
            _sync(self._folder)
        except FileExistsError:
            return False
        except OSError as error:
            raise self._failure(error) from None
        return True

    def close(self) -> None:
        """Nothing is held open."""

    def _files(self) -> list[str]:
        try:
            names = sorted(path.name for path in self._folder.iterdir())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return []
        except OSError as error:
            raise self._refusal(f"it cannot be read ({error.strerror})", "Check its permissions.") from None
        return [str(self._folder / name) for name in names if name.endswith(REGISTRY_SUFFIX) and not is_hidden(name)]

    def _refusal(self, message: str, hint: str) -> UsageError:
        return UsageError(Problem(Place(self.location), message, hint))

    def _failure(self, error: OSError) -> InfrastructureError:
        return InfrastructureError(f"cannot write to the registry in {self._folder}: {error.strerror}.")


def file_marks(paths: Iterable[str]) -> dict[str, object]:
    """Links are followed, so the swap by which Kubernetes updates a volume counts as a change."""
    marks: dict[str, object] = {}
    for path in paths:
        try:
            found = Path(path).stat()
            marks[path] = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        except (OSError, ValueError):
            marks[path] = None
    return marks


def _file_stem(name: str) -> str:
    """Distinct for distinct names, even where the file system ignores case."""
    stem = re.sub(r"[^a-z0-9_-]", "_", name.lower())[:100]
    return stem if stem == name else f"{stem}.{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
