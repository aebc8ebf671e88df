"""Reads the contracts in a file, a folder, or a registry of either kind, and notices when they change."""

import os
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from validator.contract.history import ContractSet, History
from validator.contract.model import Contract
from validator.errors import ContractError, Place, Problem, UsageError
from validator.loaders.bruin.files import CODE_SUFFIXES
from validator.loaders.folder import load_contract_set
from validator.loaders.schema_files import SUFFIXES
from validator.loaders.sources import DiskSources
from validator.registry.bundles import load_registered, with_stored_reads
from validator.registry.entries import DamagedEntry, Entry, contract_logs
from validator.registry.finished_files import IdleFiles, WriteWatch, file_fingerprints, is_open_for_writing
from validator.registry.store import FolderStore, is_entry_of, open_store

if TYPE_CHECKING:
    from validator.settings.model import Connection

_READ_ATTEMPTS = 3
_RETRY_SECONDS = 0.1
# This is less than the default `version_wait`, since records keep waiting for a new version while a reload fails.
_MAX_WAIT_SECONDS = 15.0


class StoredContracts:
    """Loads contracts and notices changes, for one thread. A broken contract raises `UsageError`."""

    def __init__(
        self,
        location: str,
        connection: "Connection | None",
        only: Collection[str] | None = None,
        *,
        isolating: bool = False,
    ) -> None:
        """`only` names the contracts to load, which saves loading the rest of a registry.

        With `isolating`, a broken contract raises nothing, and is set aside in the `ContractSet`.
        """
        self._isolating = isolating
        # The contract that each file last held, which tells whose it is if it breaks.
        self._last_held: dict[tuple[str, str], Contract] = {}
        self._location = location
        self._store = open_store(location, connection)
        self._only = only
        self._named = set(only or ())
        self._disk = _WatchedDisk()
        self._loaded: dict[tuple[str, str, str], Contract] = {}
        self._fingerprint: object = None
        self._outcome: ContractSet | UsageError | None = None
        self._delivered = False
        self._writes = WriteWatch()
        self._waiting_since: float | None = None
        # This is set once a poll has found nothing to do, and makes the next ones cheap.
        self._idle: IdleFiles | None = None

    def read(self) -> ContractSet:
        self._delivered = False
        self._wait_for_writers()
        histories = self._poll()
        assert histories is not None
        if self._is_plain_files() and isinstance(self._fingerprint, dict):
            self._writes = WriteWatch(
                {path: self._fingerprint[path] for path in self._disk.relevant(self._fingerprint)}
            )
        return histories

    def poll(self) -> ContractSet | None:
        """Reads again. Returns None if the last call succeeded and no completely written file has changed."""
        if self._idle is not None and self._outcome is not None and self._idle.is_unchanged():
            return None
        self._idle = None
        # This is noted before the files are read, so that a change in between shows at the next poll.
        idle = IdleFiles(self._location, self._watched_files()) if isinstance(self._store, FolderStore) else None
        histories = self._poll_all()
        if histories is None and self._delivered and self._waiting_since is None:
            self._idle = idle
        return histories

    def _poll_all(self) -> ContractSet | None:
        if self._outcome is not None and self._is_being_written():
            if isinstance(self._outcome, UsageError):
                raise self._outcome.with_traceback(None)
            return None
        histories = self._poll()
        # A write may have begun since, or the contracts may now name another file.
        if histories is not None and self._is_being_written():
            self._delivered = False
            return None
        return histories

    def want(self, names: Collection[str] | None) -> bool:
        """Adds to the contracts to load, or with None asks for all. Returns whether it takes a poll to get them."""
        new = set(names or ()) - self._named
        self._named |= new
        is_wider = self._only is not None and (names is None or bool(new))
        if is_wider:
            self._only = None if names is None else set(self._named)
        if (new or is_wider) and self._is_plain_files():
            is_wider = isinstance(self._outcome, ContractSet) and bool(new & self._outcome.on_request)
        if is_wider:
            self._outcome = None
        return is_wider

    def subjects_changed(self) -> None:
        """Makes the next poll load again, since a contract may have its schema in a subject."""
        self._loaded = {key: it for key, it in self._loaded.items() if it.subject is None}
        self._fingerprint = self._idle = None

    def close(self) -> None:
        self._store.close()

    def file_content(self, contract: Contract) -> bytes | None:
        """Returns the contract's YAML file as last read, or None for another format or a registered version."""
        return self._disk.contents.get(os.path.normpath(contract.place.file))

    def _wait_for_writers(self) -> None:
        """Delays the start, or the gate would enforce half a file and then refuse the rest as a change."""
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        files = self._disk.relevant({self._location, *self._watched_files()}) if self._is_plain_files() else set()
        while any(map(is_open_for_writing, files)) and time.monotonic() < deadline:
            time.sleep(_RETRY_SECONDS)

    def _is_being_written(self) -> bool:
        path = self._writes.unfinished(self._disk.relevant(self._watched_files())) if self._is_plain_files() else None
        if path is None:
            self._waiting_since = None
        elif self._waiting_since is None:
            self._waiting_since = time.monotonic()
        elif time.monotonic() - self._waiting_since > _MAX_WAIT_SECONDS:
            self._delivered = False
            hint = "Write it under another name, and then rename it."
            raise ContractError(Problem(Place(path), "the file is still being written", hint))
        return path is not None

    def _poll(self) -> ContractSet | None:
        delivered, self._delivered = self._delivered, False
        if self._outcome is None or self._current_fingerprint() != self._fingerprint:
            self._refresh()
            delivered = False
        if isinstance(self._outcome, UsageError):
            raise self._outcome.with_traceback(None)
        self._delivered = True
        return None if delivered else self._outcome

    def _refresh(self) -> None:
        """Loads the contracts, and again if a file changed meanwhile, since old and new could be mixed."""
        self._outcome = None
        for _ in range(_READ_ATTEMPTS):
            plain = self._is_plain_files()
            self._disk = _WatchedDisk()
            self._fingerprint = self._current_fingerprint()
            try:
                self._outcome = self._load_files() if plain else self._load_entries()
                if not self._isolating:
                    self._outcome.require_unbroken()
            except UsageError as error:
                self._outcome = error
            if isinstance(self._fingerprint, dict) and plain:
                self._fingerprint = self._disk.fingerprints | self._fingerprint
            if self._current_fingerprint() == self._fingerprint:
                return

    def _is_plain_files(self) -> bool:
        return isinstance(self._store, FolderStore) and not self._store.holds_entries()

    def _current_fingerprint(self) -> object:
        return file_fingerprints(self._watched_files()) if self._is_plain_files() else self._store.fingerprint()

    def _watched_files(self) -> set[str]:
        listed = self._disk.files_under(self._location) if self._disk.is_folder(self._location) else []
        return {*listed, *self._disk.fingerprints}

    def _load_files(self) -> ContractSet:
        contracts = load_contract_set(self._location, self._disk, self._last_held.values(), self._named)
        for history in contracts.values():
            self._last_held |= {(it.place.file, it.name): it for it in history.versions.values()}
        return contracts

    def _load_entries(self) -> ContractSet:
        damaged: list[DamagedEntry] = []
        by_name: dict[str, list[Entry]] = defaultdict(list)
        for entry in self._store.entries(damaged) if isinstance(self._store, FolderStore) else self._store.entries():
            by_name[entry.name].append(entry)
        if not by_name and not damaged:
            hint = "Add one with `validator register`."
            raise ContractError(Problem(Place(self._location), "the registry holds no contract", hint))
        names = self._only if self._only is not None and by_name.keys() >= set(self._only) else {*by_name, *self._named}
        damage = [problem for error in damaged for problem in error.problems]
        loaded: dict[tuple[str, str, str], Contract] = {}
        histories: dict[str, History] = {}
        broken: dict[str, Sequence[Problem]] = {}
        for name in sorted(names):
            if own := [problem for problem in damage if is_entry_of(name, problem.place)]:
                broken[name] = own
            if own or name not in by_name:
                continue
            try:
                log = contract_logs(by_name[name], self._location)[name]
                versions = {(name, entry.digest, repr(entry.consumers)): entry for entry in log.in_force}
                for key, entry in versions.items():
                    loaded[key] = self._loaded.get(key) or with_stored_reads(load_registered(entry), entry)
                histories[name] = History((loaded[key] for key in versions), log.withdrawn)
            except ContractError as error:
                broken[name] = error.problems
        self._loaded = loaded
        return ContractSet(histories, broken, damage)


class _WatchedDisk(DiskSources):
    """Records the state of each file that a loader asks for, which may be outside the folder or not exist yet."""

    def __init__(self) -> None:
        self.fingerprints: dict[str, object] = {}
        self.contents: dict[str, bytes] = {}

    def relevant(self, paths: Collection[str]) -> set[str]:
        """Leaves out the files that no loader reads, such as a log that grows beside the contracts."""
        return {
            path for path in paths if path in self.fingerprints or path.lower().endswith((*SUFFIXES, *CODE_SUFFIXES))
        }

    def read_bytes(self, path: str) -> bytes:
        if (key := os.path.normpath(path)) not in self.fingerprints:
            self.fingerprints |= file_fingerprints([key])
        content = super().read_bytes(path)
        if key.lower().endswith((".yaml", ".yml")):
            self.contents[key] = content
        return content
