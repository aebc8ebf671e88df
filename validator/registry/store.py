"""Keeps a registry's entries in a folder or in a topic. The two stores have the same methods."""

import hashlib
import os
import re
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.loaders.folder import REGISTRY_SUFFIX
from validator.loaders.schema_files import SUFFIXES
from validator.loaders.sources import DiskSources, is_hidden
from validator.records import TOPIC_PREFIX
from validator.registry.entries import DamagedEntry, Entry, decode_entry, encode_entry
from validator.registry.finished_files import file_fingerprints

if TYPE_CHECKING:
    from validator.settings.model import Connection


class FolderStore:
    """One file for each entry. There are no subfolders, so that a ConfigMap can hold the registry."""

    def __init__(self, folder: str) -> None:
        self.location = folder
        self._folder = Path(folder)

    def holds_entries(self) -> bool:
        return bool(self._files())

    def fingerprint(self) -> object:
        """Returns a cheap value that changes whenever the entries do."""
        return file_fingerprints(self._files())

    def entries(self, damaged: list[DamagedEntry] | None = None) -> list[Entry]:
        """Returns the entries. A damaged one raises, unless there is a list to add it to."""
        if not self.exists():
            raise self._refusal("there is no such folder", "Check the path. `validator register` makes a registry.")
        files, disk = self._files(), DiskSources()
        if not files and any(file.endswith(tuple(SUFFIXES)) for file in disk.files_under(str(self._folder))):
            raise self._refusal("this folder is not a registry", "A registry needs a folder of its own.")
        entries = []
        for file in files:
            try:
                entries.append(decode_entry(disk.read_text(file), Place(file)))
            except DamagedEntry as error:
                if damaged is None:
                    raise
                damaged.append(error)
        return entries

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
        """Adds the entry, or returns False if another writer has taken its sequence number."""
        # A hard link appears complete and fails if its name is taken, so no lock is needed that a crash could leave.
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


def is_entry_of(name: str, place: Place | None) -> bool:
    """Whether a file of a folder's registry is named as an entry of this contract, whatever it now holds."""
    return place is not None and Path(place.file).name.removesuffix(REGISTRY_SUFFIX).rpartition(".")[0] == _file_stem(
        name
    )


def _file_stem(name: str) -> str:
    """Returns a file name that differs for different names, even if the file system ignores case."""
    stem = re.sub(r"[^a-z0-9_-]", "_", name.lower())[:100]
    return stem if stem == name else f"{stem}.{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


_KEY_PREFIX = b"validator.registry/"
_READ_BACK_SECONDS = 30.0


class TopicStore:
    """A registry in a topic of one partition, which puts all writers in one order.

    Of the records that claim the same sequence number for a contract, the first wins and readers ignore the rest. A
    writer reads back to learn whether it won, so it needs no lock, transaction or leader.
    """

    def __init__(self, topic: str, connection: "Connection") -> None:
        # Kafka's client is slow to import, and a producer that reads a folder does not need it.
        from validator.kafka.log_topic import LogTopic
        from validator.kafka.scan import Scanner

        self.location = f"kafka:{topic}"
        self._topic = topic
        self._writer = LogTopic(topic, connection)
        self._scanner = Scanner.of(connection)

    def fingerprint(self) -> object:
        return self._scanner.extent(self._topic).offsets

    def entries(self) -> list[Entry]:
        return [entry for _, entry in self._winners().values()]

    def exists(self) -> bool:
        from validator.kafka.scan import MissingTopic

        with suppress(MissingTopic):
            return bool(self.fingerprint())
        return False

    def create(self) -> None:
        if not self.exists():
            self._writer.create()
            deadline = time.monotonic() + _READ_BACK_SECONDS
            while not self.exists() and time.monotonic() < deadline:
                time.sleep(0.05)
        self._writer.require_lasting()

    def append(self, entry: Entry) -> bool:
        # No two records share a key, so compaction removes none.
        key = _KEY_PREFIX + uuid.uuid4().hex.encode()
        self._writer.append(key, encode_entry(entry), f"version {entry.version} of '{entry.name}'")
        deadline = time.monotonic() + _READ_BACK_SECONDS
        while (winner := self._winners().get((entry.name, entry.sequence))) is None:
            if time.monotonic() > deadline:
                raise InfrastructureError(f"'{self._topic}' took the entry, but does not show it. Run this again.")
            time.sleep(0.05)
        return winner[0] == key

    def close(self) -> None:
        self._scanner.close()

    def _winners(self) -> dict[tuple[str, int], tuple[bytes, Entry]]:
        """Returns the record key and the entry that won each contract's sequence numbers."""
        extent = self._scanner.extent(self._topic)
        if len(extent.offsets) != 1:
            raise self._unfit(f"it has {len(extent.offsets)} partitions, and a registry has one")
        winners: dict[tuple[str, int], tuple[bytes, Entry]] = {}
        is_registry = False
        for _, records in self._scanner.read(extent):
            for record in records:
                if (key := record.key() or b"").startswith(_KEY_PREFIX):
                    is_registry = True
                    # A stray record cannot be removed from a topic, so it must not make the registry unusable.
                    with suppress(DamagedEntry):
                        entry = decode_entry(record.value() or b"", Place(f"{self.location}, offset {record.offset()}"))
                        winners.setdefault((entry.name, entry.sequence), (key, entry))
                elif not is_registry:
                    raise self._unfit("it holds other records")
        return winners

    def _unfit(self, reason: str) -> UsageError:
        hint = "Check the name. `validator register` makes a topic that is missing."
        return UsageError(Problem(Place(self.location), f"this topic is not a registry: {reason}", hint))


Store = FolderStore | TopicStore


def open_store(location: str, connection: "Connection | None") -> Store:
    if not location.startswith(TOPIC_PREFIX):
        return FolderStore(location)
    if connection is None:
        raise UsageError(Problem(Place(location), "no broker is named", "Give --bootstrap-servers HOST:PORT."))
    return TopicStore(location.removeprefix(TOPIC_PREFIX), connection)
