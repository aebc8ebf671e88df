"""Watches the contracts while the gate runs. Compiling happens here, so a stream only picks up what is ready."""

import math
import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import structlog

from validator.contract.history import History
from validator.contract.model import Contract
from validator.contract.version import Version
from validator.errors import ContractError, InfrastructureError, Problem, UsageError
from validator.gate.validators import ContractSnapshot
from validator.lint import apply_policy
from validator.registry.reader import ContractReader
from validator.registry.schema_registry.sources import Paced
from validator.settings.model import Settings, StreamSettings
from validator.streams.quality import require_usable_checks
from validator.streams.validators import contract_names, open_contracts, shadow_for, validator_for, writer_schemas

Histories = Mapping[str, History]


class _Source:
    """The last good contracts of one place."""

    def __init__(self, reader: ContractReader, approve: Callable[[Histories], object]) -> None:
        """`approve` raises for contracts that load, and yet must not be used."""
        self._reader = reader
        self._approve = approve
        self.histories: Histories = reader.read()
        approve(self.histories)
        self._unapproved: Histories | None = None
        self.failure = ""

    def poll(self) -> None:
        try:
            # What was refused is tried again each time, since the reader does not watch the policy.
            self._unapproved = self._reader.poll() or self._unapproved
            if self._unapproved is not None:
                self._approve(self._unapproved)
                self.histories, self._unapproved = self._unapproved, None
            self.failure = ""
        except Exception as error:
            self.failure = _explained(error)


@dataclass
class _Supply:
    stream: StreamSettings
    shadow: _Source | None
    # What the edition was last built from, or failed to be.
    basis: object
    snapshot: ContractSnapshot
    lock: "VersionLock"
    failure: str = ""


class Reloader:
    """Raises at once if the first contracts cannot be used. A later failure only shows in the snapshots."""

    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._seconds = settings.reload_interval.total_seconds()
        self.schemas = writer_schemas(settings)
        contracts = stack.enter_context(closing(open_contracts(settings, settings.streams)))
        self._contracts = _Source(contracts, _apply_policy)
        self._supplies: dict[str, _Supply] = {}
        for stream in settings.streams:
            shadow = None
            if stream.shadow:
                reader = stack.enter_context(closing(ContractReader(stream.shadow, settings)))
                shadow = _Source(reader, partial(shadow_for, stream, schemas=self.schemas))
            snapshot = self._compiled(stream, shadow)
            named = _naming_its_contract(stream, snapshot)
            lock = VersionLock(self._used_by(named), contracts.file_content)
            self._supplies[stream.name] = _Supply(named, shadow, self._basis(named, shadow), snapshot, lock)

    @property
    def histories(self) -> Histories:
        return self._contracts.histories

    def snapshot(self, stream: str) -> ContractSnapshot:
        """For any thread."""
        return self._supplies[stream].snapshot

    def poll(self) -> None:
        self._contracts.poll()
        for supply in self._supplies.values():
            stream, shadow, validator = supply.stream, supply.shadow, supply.snapshot.validator
            if shadow is not None:
                shadow.poll()
            if (basis := self._basis(stream, shadow)) != supply.basis:
                supply.basis, supply.failure = basis, ""
                try:
                    supply.lock.check(used := self._used_by(stream))
                    compiled = self._compiled(stream, shadow).validator
                    require_usable_checks(stream, compiled)
                    supply.lock.add(used)
                    validator = compiled
                except Exception as error:
                    supply.failure = _explained(error)
            supply.snapshot = ContractSnapshot(
                validator, self._contracts.failure or supply.failure, shadow.failure if shadow else ""
            )

    @contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            while not done.wait(self._seconds):
                self.poll()

        thread = threading.Thread(target=watch, name="reload", daemon=True)
        if self._seconds:
            thread.start()
        try:
            yield
        finally:
            done.set()
            if self._seconds:
                thread.join()

    def _compiled(self, stream: StreamSettings, shadow: _Source | None) -> ContractSnapshot:
        schemas = self.schemas and Paced(self.schemas)
        return ContractSnapshot(validator_for(stream, self.histories, schemas, shadow.histories if shadow else None))

    def _used_by(self, stream: StreamSettings) -> list[Contract]:
        names = (contract_names(stream) or set()) & self.histories.keys()
        return [contract for name in sorted(names) for contract in self.histories[name].versions.values()]

    def _basis(self, stream: StreamSettings, shadow: _Source | None) -> object:
        """A change to another stream's contract must not close this one's breaker."""
        return _contents(self.histories, contract_names(stream)), shadow and _contents(shadow.histories, None)


def _naming_its_contract(stream: StreamSettings, snapshot: ContractSnapshot) -> StreamSettings:
    """Otherwise another team's first contract in the same place would end this stream's reloads and withdrawals."""
    if contract_names(stream) is not None:
        return stream
    return stream.model_copy(update={"contract": next(iter(snapshot.validator.versions))})


def _apply_policy(histories: Histories) -> None:
    # A registry's versions lie in no file, and met the policy when they were registered.
    for problem in apply_policy(it.newest for it in histories.values() if os.path.lexists(it.newest.place.file)):
        structlog.get_logger().warning("policy not met", reason=str(problem))


def _contents(histories: Histories, names: Collection[str] | None) -> object:
    return {name: (it.versions, it.withdrawn) for name, it in histories.items() if names is None or name in names}


def _explained(error: Exception) -> str:
    """Even a fault of ours must not end the watching, or the gate would go on with old contracts unnoticed."""
    return str(error) if isinstance(error, UsageError | InfrastructureError) else f"unexpected {type(error).__name__}"


# For this long after a new version was loaded, text that is added to the end of its file is the rest of that file.
_COMPLETION_SECONDS = 60.0


class _Locked(NamedTuple):
    contract: Contract
    content: bytes | None
    may_grow_until: float


class VersionLock:
    """Remembers every version that one stream has used, also after its file is deleted."""

    def __init__(self, first: Iterable[Contract], content_of: Callable[[Contract], bytes | None]) -> None:
        self._content_of = content_of
        self._locked: dict[tuple[str, Version], _Locked] = {
            (it.name, it.number): _Locked(it, None, -math.inf) for it in first
        }

    def check(self, contracts: Iterable[Contract]) -> None:
        """Raises `ContractError` for each version that now says something else."""
        hint = "Undo the change and give it a new version, or restart the gate to accept it."
        problems = [
            Problem(it.place, f"version {it.version} of '{it.name}' has changed since the gate loaded it", hint)
            for it in contracts
            if (locked := self._locked.get((it.name, it.number))) and not self._agrees(it, locked)
        ]
        if problems:
            raise ContractError(*problems)

    def add(self, contracts: Iterable[Contract]) -> None:
        for contract in contracts:
            locked = self._locked.get(name := (contract.name, contract.number))
            until = locked.may_grow_until if locked else time.monotonic() + _COMPLETION_SECONDS
            self._locked[name] = _Locked(contract, self._content_of(contract), until)

    def _agrees(self, contract: Contract, locked: _Locked) -> bool:
        # Consumers may join a released version, and change no verdict.
        if replace(contract, consumers=locked.contract.consumers) == locked.contract:
            return True
        before, now = locked.content or b"", self._content_of(contract) or b""
        return time.monotonic() < locked.may_grow_until and 0 < len(before) < len(now) and now.startswith(before)
