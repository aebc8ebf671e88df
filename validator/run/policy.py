"""Holds the gate's contracts to the policy, one by one, so that one team's breach stops no other team's stream."""

import os
from collections.abc import Iterable, Sequence

import structlog

from validator.contract.history import ContractSet
from validator.contract.model import Contract
from validator.errors import ContractError, Problem
from validator.lint import apply_policy, by_policy


class PolicyCheck:
    """Sets aside the contracts that break a policy rule of severity error, and logs the warnings."""

    def __init__(self) -> None:
        self._loaded: ContractSet | None = None
        self._rejected: dict[str, Sequence[Problem]] = {}
        self._result = ContractSet({})
        self._warned: set[Problem] = set()

    def applied_to(self, loaded: ContractSet) -> ContractSet:
        """Returns the same object for as long as nothing changes."""
        is_new = loaded is not self._loaded
        # Rejected contracts are checked again each time, because nothing watches the policy file.
        rejected = self._check(loaded[name].newest for name in (loaded if is_new else self._rejected))
        if is_new or rejected != self._rejected:
            self._loaded, self._rejected = loaded, rejected
            self._result = ContractSet(loaded, loaded.broken | rejected, loaded.unnamed)
        return self._result

    def _check(self, contracts: Iterable[Contract]) -> dict[str, Sequence[Problem]]:
        rejected: dict[str, Sequence[Problem]] = {}
        # Versions from a registry have no file. They were checked against the policy when they were registered.
        for governed in by_policy(it for it in contracts if os.path.lexists(it.place.file)).values():
            try:
                self._warn(governed)
            except ContractError as error:
                places = {contract.place for contract in governed}
                for contract in governed:
                    # A problem at no contract's place is in the policy file, and so concerns them all.
                    if own := [it for it in error.problems if it.place == contract.place or it.place not in places]:
                        rejected[contract.name] = own
                self._warn([contract for contract in governed if contract.name not in rejected])
        return rejected

    def _warn(self, contracts: list[Contract]) -> None:
        for problem in apply_policy(contracts):
            if problem not in self._warned:
                self._warned.add(problem)
                structlog.get_logger().warning("policy not met", reason=str(problem))
