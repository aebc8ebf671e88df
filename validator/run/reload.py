"""Reloads changed contracts while the gate runs.

They are compiled in the reload thread, so a stream only has to pick up a finished `ContractSnapshot`.
"""

import math
import threading
import time
from collections.abc import Hashable, Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

import structlog

from validator.compatibility.edits import has_same_schema, is_edited
from validator.contract.history import ContractSet, History
from validator.contract.model import Contract
from validator.contract.version import Version
from validator.errors import ContractError, Problem
from validator.formats.writer_schemas import WriterSchemas
from validator.gate.validators import ContractSnapshot, StreamValidator
from validator.registry.reader import ContractReader
from validator.registry.schema_registry.sources import Paced, open_writer_schemas
from validator.run.log import safe_message
from validator.run.policy import PolicyCheck
from validator.settings.model import Settings, StreamSettings
from validator.streams.quality import require_usable_checks
from validator.streams.validators import (
    VALIDATOR_SETTINGS,
    MissingContract,
    contract_names,
    default_contract,
    looks_up_by_topic,
    named_contracts,
    needed_contracts,
    open_contracts,
    shadow_for,
    validator_for,
)

Histories = Mapping[str, History]

# For this long after a new version was loaded, text that is appended to its file counts as the rest of a slow write.
_COMPLETION_SECONDS = 60.0


class NoContract(NamedTuple):
    """Why a stream has no contracts to run with yet."""

    error: Exception

    @property
    def missing(self) -> bool:
        """Whether its contract does not exist. Otherwise it is broken, or does not suit the stream's settings."""
        return isinstance(self.error, MissingContract)

    @property
    def reason(self) -> str:
        return safe_message(self.error)


class Reloader:
    """Keeps every stream's contracts up to date. A broken contract affects only the streams that use it.

    The constructor raises only if the folder or registry cannot be read at all.
    """

    def __init__(self, settings: Settings, stack: ExitStack, *, sleeps: bool = False) -> None:
        """With `sleeps`, a look-up waits for a schema that may be new. A gate pauses the partition instead."""
        self._settings = settings
        self._seconds = settings.reload_interval.total_seconds()
        self.schemas = open_writer_schemas(settings, sleeps=sleeps)
        self._source = _Source(stack.enter_context(closing(open_contracts(settings, (), sleeps=sleeps))), PolicyCheck())
        self._source.read()
        self._shadows: dict[str, _Source] = {}
        stack.callback(self._close_shadows)
        self._streams: dict[str, _StreamContracts] = {}
        # The streams of one thread share their validators, which are kept here by thread and settings.
        self._validators: dict[Hashable, _Validators] = {}
        # Changes take this lock. Reading a snapshot does not, so a stream never waits for a reload.
        self._changing = threading.Lock()

    @property
    def histories(self) -> Histories:
        """The last good versions of each contract."""
        return self._source.last_good

    @property
    def unnamed_problems(self) -> tuple[Problem, ...]:
        """The problems of the files that are too broken to say which contract they hold."""
        return self._source.contracts.unnamed

    def add(self, streams: Iterable[StreamSettings], *, thread: str | None = None) -> None:
        """Compiles the contracts of new streams, or of known ones whose settings have changed.

        A validator is for one thread, so only streams that name the same `thread` share one.
        """
        streams = list(streams)
        with self._changing:
            wanted = [self._source.reader.want(needed_contracts([stream])) for stream in streams]
            if self._source.reader.want_subjects(named_contracts(streams)) or any(wanted):
                self._poll()
            for stream in streams:
                sharers = thread or (stream.name, stream.source)
                key = (sharers, *(repr(getattr(stream, name)) for name in VALIDATOR_SETTINGS))
                validators = self._validators.setdefault(key, _Validators(self.schemas))
                shadow = self._shadow(stream.shadow)
                self._streams[stream.name] = _StreamContracts(stream, self._source, shadow, validators)
            self._drop_unused()

    def remove(self, stream: str) -> None:
        with self._changing:
            self._streams.pop(stream, None)
            self._drop_unused()

    def unavailable(self, stream: str) -> NoContract | None:
        """Returns why a stream cannot start, or None once it has a snapshot. Any thread may call this."""
        current = self._streams[stream].current
        return current if isinstance(current, NoContract) else None

    def snapshot(self, stream: str) -> ContractSnapshot:
        """Returns a stream's current contracts, or raises why it has none. Any thread may call this."""
        current = self._streams[stream].current
        if isinstance(current, NoContract):
            raise current.error.with_traceback(None)
        return current

    def poll(self) -> None:
        with self._changing:
            self._poll()

    def watch(self, stack: ExitStack) -> None:
        """Polls in a background thread until the stack closes, unless `reload_interval` is 0."""
        done = threading.Event()

        def keep_polling() -> None:
            while not done.wait(self._seconds):
                self.poll()

        if self._seconds:
            thread = threading.Thread(target=keep_polling, name="reload", daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(done.set)

    def _poll(self) -> None:
        changed = [source.poll() for source in (self._source, *self._shadows.values())]
        for stream in self._streams.values() if any(changed) else ():
            stream.update()

    def _shadow(self, location: str | None) -> "_Source | None":
        if location and location not in self._shadows:
            self._shadows[location] = _Source(ContractReader(location, self._settings))
            self._shadows[location].poll()
        return self._shadows.get(location or "")

    def _drop_unused(self) -> None:
        used = {stream.validators for stream in self._streams.values()}
        self._validators = {key: it for key, it in self._validators.items() if it in used}

    def _close_shadows(self) -> None:
        for shadow in self._shadows.values():
            shadow.reader.close()


class _Source:
    """The contracts of one folder or registry, as last read."""

    def __init__(self, reader: ContractReader, policy: PolicyCheck | None = None) -> None:
        self.reader = reader
        self._policy = policy
        self._loaded: ContractSet | None = None
        self.contracts = ContractSet({})
        self.last_good: Histories = {}
        # Why the last attempt to read failed as a whole. The contracts from before it stay.
        self.error: Exception | None = None

    def poll(self) -> bool:
        """Reads again, and returns whether anything has changed."""
        before = self.contracts, self.error and safe_message(self.error)
        try:
            self.read()
            self.error = None
        except Exception as error:
            # Even a bug must not end the polling, or the gate would go on with old contracts unnoticed.
            self.error = error
        return self.contracts is not before[0] or (self.error and safe_message(self.error)) != before[1]

    def read(self) -> None:
        fresh = self.reader.read() if self._loaded is None else self.reader.poll()
        if fresh is not None:
            self._loaded = fresh
        assert self._loaded is not None
        contracts = self._policy.applied_to(self._loaded) if self._policy else self._loaded
        if contracts is not self.contracts:
            known = set(self.contracts.problems)
            for problem in (it for it in contracts.problems if it not in known):
                structlog.get_logger().warning("contract not loaded", reason=str(problem))
            kept = {name: self.last_good[name] for name in contracts.broken if name in self.last_good}
            self.contracts, self.last_good = contracts, kept | contracts


class _Validators:
    """Compiles the contracts for streams that have the same settings, once for all of them."""

    def __init__(self, schemas: WriterSchemas | None) -> None:
        self.schemas = schemas
        self._content: object = None
        # The validator of each source topic, or under None the one that all of them share.
        self._by_topic: dict[str | None, StreamValidator] = {}

    def compile(
        self, stream: StreamSettings, contracts: ContractSet, shadows: ContractSet | None, content: object
    ) -> StreamValidator:
        """`content` stands for what the contracts say. The last validator is used again while that is the same."""
        known = self._by_topic if self._content == content else {}
        if (validator := known.get(None) or known.get(stream.source)) is None:
            validator = validator_for(stream, contracts, self.schemas and Paced(self.schemas), shadows)
            known[stream.source if self.schemas and looks_up_by_topic(validator) else None] = validator
        self._content, self._by_topic = content, known
        return validator


class _StreamContracts:
    """One stream's compiled contracts, which are compiled again when they change."""

    def __init__(
        self, stream: StreamSettings, source: _Source, shadow: _Source | None, validators: _Validators
    ) -> None:
        self._stream = stream
        self._source = source
        self._shadow = shadow
        self.validators = validators
        self.current: ContractSnapshot | NoContract = NoContract(MissingContract())
        self._lock = _VersionLock(source.reader)
        # The shadow as it was when it last suited this stream.
        self._shadows: ContractSet | None = None
        self._has_tried = False
        self.update()
        self._has_tried = True

    def update(self) -> None:
        """Replaces the snapshot. If the new contracts cannot be used, it keeps the old validator and says why."""
        before = self.current if isinstance(self.current, ContractSnapshot) else None
        shadow_error, error = self._take_shadow(), self._source.error
        try:
            if shadow_error and before is None:
                raise shadow_error
            validator = self._compile()
        except Exception as own:
            error = error or own
            if before is None:
                self.current = NoContract(error)
                return
            validator = before.validator
        self.current = ContractSnapshot(validator, *(safe_message(it) if it else "" for it in (error, shadow_error)))

    def _take_shadow(self) -> Exception | None:
        """Takes the newest shadow, or keeps the one before and returns why."""
        if self._shadow is None:
            return None
        if self._shadow.error is None and self._shadow.contracts is not self._shadows:
            try:
                shadow_for(self._stream, self._shadow.contracts, self.validators.schemas)
            except Exception as error:
                return error
            self._shadows = self._shadow.contracts
        return self._shadow.error

    def _compile(self) -> StreamValidator:
        stream, contracts = self._stream, self._source.contracts
        contracts.require_unbroken(needed_contracts([stream]))
        if contract_names(stream) is None:
            # The stream names no contract, so it keeps the only one that is there now. Otherwise a second contract
            # in the same place would make the choice ambiguous, and stop this stream's reloads and withdrawals.
            stream = stream.model_copy(update={"contract": default_contract(stream, contracts)})
        own = {name: contracts[name] for name in sorted(contract_names(stream) or ()) if name in contracts}
        used = [contract for history in own.values() for contract in history.versions.values()]
        self._lock.check(used)
        # Only this stream's own contracts count, so that a change to another's does not close its breaker.
        content = _contents(own), _contents(self._shadows or {})
        validator = self.validators.compile(stream, contracts, self._shadows, content)
        require_usable_checks(stream, validator)
        self._lock.add(used, are_new=self._has_tried)
        self._stream = stream
        return validator


class _Locked(NamedTuple):
    contract: Contract
    content: bytes | None
    may_grow_until: float


class _VersionLock:
    """Keeps each version's content fixed while the gate runs, so that a half-written or edited file is never enforced.

    It remembers every version that one stream has used, even after its file is deleted.
    """

    def __init__(self, reader: ContractReader) -> None:
        self._reader = reader
        self._locked: dict[tuple[str, Version], _Locked] = {}

    def check(self, contracts: Iterable[Contract]) -> None:
        """Raises `ContractError` for each version whose content has changed."""
        hint = "Undo the change and give it a new version, or restart the gate to accept it."
        problems = [
            Problem(it.place, f"version {it.version} of '{it.name}' has changed since the gate loaded it", hint)
            for it in contracts
            if (locked := self._locked.get((it.name, it.number))) and not self._is_unchanged(it, locked)
        ]
        if problems:
            raise ContractError(*problems)

    def add(self, contracts: Iterable[Contract], *, are_new: bool) -> None:
        """Locks the versions. Those that `are_new` arrived while the gate ran, and may be unfinished."""
        deadline = time.monotonic() + _COMPLETION_SECONDS if are_new else -math.inf
        for contract in contracts:
            locked = self._locked.get(name := (contract.name, contract.number))
            until = locked.may_grow_until if locked else deadline
            self._locked[name] = _Locked(contract, self._reader.file_content(contract), until)

    def _is_unchanged(self, contract: Contract, locked: _Locked) -> bool:
        # Consumers may be added to a released version, since they change no verdict.
        rest = replace(contract, consumers=locked.contract.consumers, schema=locked.contract.schema)
        if rest == locked.contract and has_same_schema(contract, locked.contract):
            return True
        if contract.is_subject or _differs_only_in_subject_version(locked.contract, contract):
            return True
        before, now = locked.content or b"", self._reader.file_content(contract) or b""
        return time.monotonic() < locked.may_grow_until and 0 < len(before) < len(now) and now.startswith(before)


def _differs_only_in_subject_version(before: Contract, now: Contract) -> bool:
    """A subject gains versions, and that is no edit of a contract file that takes its schema from it."""
    if before.subject is None or before.subject != now.subject:
        return False
    rebuilt = before.subject.contract_for(now, None, None)
    return isinstance(rebuilt, Contract) and not is_edited(replace(rebuilt, consumers=now.consumers), now)


def _contents(histories: Histories) -> object:
    return {name: (it.versions, it.withdrawn) for name, it in histories.items()}
