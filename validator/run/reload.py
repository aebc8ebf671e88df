"""Reloads changed contracts while the gate runs.

They are compiled in the reload thread, so a stream only has to pick up a finished `ContractSnapshot`.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import structlog

from validator.contract.history import History
from validator.contract.model import Contract
from validator.contract.version import Version
from validator.errors import ContractError, Problem
from validator.formats.writer_schemas import WriterSchemas
from validator.gate.validators import ContractSnapshot, StreamValidator
from validator.lint import apply_policy
from validator.registry.reader import ContractReader
from validator.registry.schema_registry.sources import Paced, open_writer_schemas
from validator.run.log import safe_message
from validator.settings.model import Settings, StreamSettings
from validator.streams.quality import require_usable_checks
from validator.streams.validators import contract_names, open_contracts, shadow_for, validator_for

Histories = Mapping[str, History]

# For this long after a new version was loaded, text that is appended to its file counts as the rest of a slow write.
_COMPLETION_SECONDS = 60.0


class Reloader:
    """Keeps every stream's contracts up to date.

    The constructor raises if the first contracts cannot be used. A later failure only shows in the snapshots.
    """

    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._seconds = settings.reload_interval.total_seconds()
        self.schemas = open_writer_schemas(settings)
        reader = stack.enter_context(closing(open_contracts(settings, settings.streams)))
        self._source = _ContractSource(reader, _apply_policy)
        self._streams: dict[str, _StreamContracts] = {}
        for stream in settings.streams:
            shadow = None
            if stream.shadow:
                reader = stack.enter_context(closing(ContractReader(stream.shadow, settings)))
                shadow = _ContractSource(reader, partial(shadow_for, stream, schemas=self.schemas))
            self._streams[stream.name] = _StreamContracts(stream, self._source, shadow, self.schemas)

    @property
    def histories(self) -> Histories:
        return self._source.histories

    def snapshot(self, stream: str) -> ContractSnapshot:
        """Returns a stream's current contracts. Any thread may call this."""
        return self._streams[stream].snapshot

    def poll(self) -> None:
        self._source.poll()
        for stream in self._streams.values():
            stream.update()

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


class _ContractSource:
    """The last good contracts of one folder or registry. `check` raises for contracts that must not be used."""

    def __init__(self, reader: ContractReader, check: Callable[[Histories], object]) -> None:
        self.reader = reader
        self._check = check
        self.histories: Histories = reader.read()
        check(self.histories)
        self._pending: Histories | None = None
        self.failure = ""

    def poll(self) -> None:
        try:
            # Rejected contracts are checked again on each poll, because the reader does not watch the policy file.
            self._pending = self.reader.poll() or self._pending
            if self._pending is not None:
                self._check(self._pending)
                self.histories, self._pending = self._pending, None
            self.failure = ""
        except Exception as error:
            # Even a bug must not end the polling, or the gate would go on with old contracts unnoticed.
            self.failure = safe_message(error)


class _StreamContracts:
    """One stream's compiled contracts, which are compiled again when their source changes."""

    def __init__(
        self,
        stream: StreamSettings,
        source: _ContractSource,
        shadow: _ContractSource | None,
        schemas: WriterSchemas | None,
    ) -> None:
        self._stream = stream
        self._source = source
        self._shadow = shadow
        self._schemas = schemas
        self.snapshot = ContractSnapshot(self._compile())
        if contract_names(stream) is None:
            # The stream names no contract, so it keeps the only one that is there now. Otherwise a second contract
            # in the same place would make the choice ambiguous, and stop this stream's reloads and withdrawals.
            self._stream = stream.model_copy(update={"contract": next(iter(self.snapshot.validator.versions))})
        self._lock = _VersionLock(self._used_contracts(), source.reader)
        # What the last attempt to compile was based on, and why that attempt failed, if it did.
        self._last_inputs = self._inputs()
        self._failure = ""

    def update(self) -> None:
        """Replaces the snapshot. If the new contracts cannot be used, it keeps the old validator and says why."""
        validator, shadow = self.snapshot.validator, self._shadow
        if shadow is not None:
            shadow.poll()
        if (inputs := self._inputs()) != self._last_inputs:
            self._last_inputs, self._failure = inputs, ""
            try:
                self._lock.check(used := self._used_contracts())
                compiled = self._compile()
                require_usable_checks(self._stream, compiled)
                self._lock.add(used)
                validator = compiled
            except Exception as error:
                self._failure = safe_message(error)
        failure = self._source.failure or self._failure
        self.snapshot = ContractSnapshot(validator, failure, shadow.failure if shadow else "")

    def _compile(self) -> StreamValidator:
        schemas = self._schemas and Paced(self._schemas)
        shadow = self._shadow.histories if self._shadow else None
        return validator_for(self._stream, self._source.histories, schemas, shadow)

    def _used_contracts(self) -> list[Contract]:
        histories = self._source.histories
        names = (contract_names(self._stream) or set()) & histories.keys()
        return [contract for name in sorted(names) for contract in histories[name].versions.values()]

    def _inputs(self) -> object:
        """Returns only this stream's own contracts, so that a change to another's does not close its breaker."""
        own = _contents(self._source.histories, contract_names(self._stream))
        return own, self._shadow and _contents(self._shadow.histories, None)


class _Locked(NamedTuple):
    contract: Contract
    content: bytes | None
    may_grow_until: float


class _VersionLock:
    """Keeps each version's content fixed while the gate runs, so that a half-written or edited file is never enforced.

    It remembers every version that one stream has used, even after its file is deleted.
    """

    def __init__(self, first: Iterable[Contract], reader: ContractReader) -> None:
        self._reader = reader
        self._locked: dict[tuple[str, Version], _Locked] = {
            (it.name, it.number): _Locked(it, None, -math.inf) for it in first
        }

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

    def add(self, contracts: Iterable[Contract]) -> None:
        for contract in contracts:
            locked = self._locked.get(name := (contract.name, contract.number))
            until = locked.may_grow_until if locked else time.monotonic() + _COMPLETION_SECONDS
            self._locked[name] = _Locked(contract, self._reader.file_content(contract), until)

    def _is_unchanged(self, contract: Contract, locked: _Locked) -> bool:
        # Consumers may be added to a released version, since they change no verdict.
        if replace(contract, consumers=locked.contract.consumers) == locked.contract:
            return True
        before, now = locked.content or b"", self._reader.file_content(contract) or b""
        return time.monotonic() < locked.may_grow_until and 0 < len(before) < len(now) and now.startswith(before)


def _apply_policy(histories: Histories) -> None:
    # Versions from a registry have no file. They were checked against the policy when they were registered.
    for problem in apply_policy(it.newest for it in histories.values() if os.path.lexists(it.newest.place.file)):
        structlog.get_logger().warning("policy not met", reason=str(problem))


def _contents(histories: Histories, names: Collection[str] | None) -> object:
    return {name: (it.versions, it.withdrawn) for name, it in histories.items() if names is None or name in names}
