"""Keeps a version's content fixed while the gate runs, so that a half-written or edited file is never enforced."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from validator.contract.model import Contract
from validator.contract.version import Version
from validator.errors import ContractError, Problem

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
