"""Reads what `--contracts` names, with the Schema Registry subjects that streams name, and notices changes."""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext

from validator.contract.history import ContractSet, History
from validator.contract.model import Contract
from validator.contract.subject import SUBJECT_PREFIX, SubjectName, is_subject
from validator.errors import ContractError
from validator.loaders.subjects.contracts import read_subject_history
from validator.loaders.subjects.source import NoSuchSubject, source_of, using_subjects
from validator.registry.stored_contracts import StoredContracts
from validator.registry.subjects import Subjects
from validator.settings.model import Connection, SchemaRegistrySettings


class ContractReader:
    """Loads contracts and notices changes, for one thread. A broken contract raises `UsageError`."""

    def __init__(
        self,
        location: str | None,
        connection: Connection | None,
        only: Collection[str] | None = None,
        *,
        isolating: bool = False,
        sleeps: bool = True,
    ) -> None:
        """`only` names the contracts to load, which saves loading the rest of a registry.

        With `isolating`, a broken contract raises nothing, and is set aside in the `ContractSet`. A gate's settings as
        `connection` also name the Schema Registry; otherwise it is the one that the command uses.
        """
        self._isolating = isolating
        self._settings = connection if isinstance(connection, SchemaRegistrySettings) else None
        self._subjects: Subjects | None = None
        self._stored = None
        # Each subject to load, by its key in the result. The one at `location` goes by its own name, as a file does.
        self._wanted: dict[str, str] = {}
        if location and is_subject(location):
            self._wanted[SubjectName.parse(location).subject] = location
        elif location:
            self._stored = StoredContracts(location, connection, only, isolating=isolating)
        self._stored_contracts = ContractSet({})
        # Whether to sleep while a subject may be about to get a version, in place of raising `NotFoundYet`.
        self._sleeps = sleeps
        # For each subject, its versions and what was loaded from them.
        self._histories: dict[str, tuple[object, History]] = {}
        # The subjects' count of changes at the last poll, and whether the last result is out of date.
        self._changes, self._is_stale = 0, True
        self.want_subjects(only or ())

    def read(self) -> ContractSet:
        with self._using_subjects():
            if self._stored:
                self._stored_contracts = self._stored.read()
            return self._with_subjects()

    def poll(self) -> ContractSet | None:
        """Reads again. Returns None if the last call succeeded and nothing has changed."""
        if self._subjects:
            self._subjects.poll()
        changes = self._subjects.changes if self._subjects else 0
        if self._stored and changes != self._changes:
            self._stored.subjects_changed()
        self._is_stale |= changes != self._changes
        self._changes = changes
        with self._using_subjects():
            if self._stored and (fresh := self._stored.poll()) is not None:
                self._stored_contracts, self._is_stale = fresh, True
            return self._with_subjects() if self._is_stale else None

    def want(self, names: Collection[str] | None) -> bool:
        """Adds to the contracts to load, or with None asks for all. Returns whether it takes a poll to get them."""
        stored = None if names is None else [name for name in names if not is_subject(name)]
        return self.want_subjects(names or ()) | bool(self._stored and self._stored.want(stored))

    def want_subjects(self, names: Collection[str]) -> bool:
        """Does what `want` does, for those of the names that start with `subject:`."""
        new = {name: name for name in names if is_subject(name) and name not in self._wanted}
        self._wanted |= new
        self._is_stale |= bool(new)
        return bool(new)

    def close(self) -> None:
        if self._stored:
            self._stored.close()

    def file_content(self, contract: Contract) -> bytes | None:
        """Returns the contract's YAML file as last read, or None for another format or a registered version."""
        return self._stored.file_content(contract) if self._stored else None

    def _using_subjects(self) -> AbstractContextManager[None]:
        return using_subjects(self._open_subjects, isolating=self._isolating) if self._settings else nullcontext()

    def _open_subjects(self) -> Subjects | None:
        if self._subjects is None and self._settings and self._settings.schema_registry:
            self._subjects = Subjects(self._settings, sleeps=self._sleeps)
        return self._subjects

    def _with_subjects(self) -> ContractSet:
        stored = self._stored_contracts
        histories, broken = dict(stored), dict(stored.broken)
        if self._wanted and (subjects := self._open_subjects()):
            subjects.load(SubjectName.parse(it).subject for it in self._wanted.values() if it != SUBJECT_PREFIX)
        for key, name in self._wanted.items():
            try:
                histories[key] = self._history(name)
            except ContractError as error:
                if not self._isolating:
                    raise
                # A stream's subject that does not exist yet is left out, like any other contract that does not.
                if not (isinstance(error, NoSuchSubject) and is_subject(key)):
                    broken[key] = error.problems
        self._is_stale = False
        return ContractSet(histories, broken, stored.unnamed)

    def _history(self, name: str) -> History:
        """Loads a subject, unless its versions are the same as last time."""
        versions = source_of(subject := SubjectName.parse(name), None).versions(subject.subject)
        if name not in self._histories or self._histories[name][0] is not versions:
            self._histories[name] = versions, read_subject_history(name)
        return self._histories[name][1]
