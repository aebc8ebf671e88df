"""`validator versions` and `validator withdraw`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from validator.contract.history import History
from validator.contract.model import Contract
from validator.contract.timestamps import Instant
from validator.contract.version import Version
from validator.errors import ContractError, Problem, UsageError, suggest
from validator.registry.bundles import load_registered
from validator.registry.entries import ContractLog, Registration, Withdrawal, contract_logs
from validator.registry.store import Store


class State(StrEnum):
    # It validates the records that name no version.
    CURRENT = "current"
    # It validates the records that name it.
    ACTIVE = "active"
    # It is active, and becomes current at its `effective_from`.
    PENDING = "pending"
    # It is below the newest version's `min_version`.
    RETIRED = "retired"
    WITHDRAWN = "withdrawn"
    # This release cannot load it.
    BROKEN = "broken"


@dataclass(frozen=True)
class ListedVersion:
    entry: Registration
    state: State
    effective_from: Instant | None
    withdrawal: Withdrawal | None


@dataclass(frozen=True)
class Withdrawn:
    withdrawal: Withdrawal
    # False if it had been withdrawn before.
    just_now: bool
    newest: Registration


def list_versions(name: str | None, store: Store, now: datetime) -> list[ListedVersion]:
    logs = contract_logs(store.entries(), store.location)
    wanted = logs.values() if name is None else [_log_of(name, logs)]
    return [listed for log in wanted for listed in _listed(log, Instant.of(now))]


def withdraw_version(name: str, version: str, store: Store, *, reason: str, author: str, now: datetime) -> Withdrawn:
    """Takes a version out of force. No contract is loaded, so this also works for one that no longer loads."""
    if not reason.strip():
        raise UsageError(Problem(None, "the reason is empty", "Say in --reason why the version is withdrawn."))
    while True:
        log = _log_of(name, contract_logs(store.entries(), store.location))
        number = Version.parse(version.strip())
        if number is None or number not in log.registered:
            known = ", ".join(log.registered[each].version for each in sorted(log.registered))
            raise UsageError(Problem(None, f"'{name}' has no version {version}", f"Use one of: {known}."))
        others = [entry for entry in log.in_force if entry.number != number]
        if not others:
            message = f"version {version} is the only one of '{name}' in force, and nothing would validate its records"
            raise UsageError(Problem(None, message, "Register another first, or run the gate with --mode observe."))
        if number in log.withdrawn:
            return Withdrawn(log.withdrawn[number], False, others[-1])
        written = log.registered[number].version
        entry = Withdrawal(name=name, sequence=log.length + 1, version=written, time=now, author=author, reason=reason)
        if store.append(entry):
            return Withdrawn(entry, True, others[-1])


def _log_of(name: str, logs: Mapping[str, ContractLog]) -> ContractLog:
    if name not in logs:
        hint = suggest(name, logs) if logs else "It is empty."
        raise UsageError(Problem(None, f"the registry has no contract '{name}'", hint))
    return logs[name]


def _listed(log: ContractLog, now: Instant) -> list[ListedVersion]:
    loaded = {entry.number: contract for entry in log.in_force if (contract := _loaded(entry))}
    listed = []
    for number, entry in sorted(log.registered.items()):
        if contract := loaded.get(number):
            listed.append(
                ListedVersion(entry, _state(contract, History(loaded.values()), now), contract.effective_from, None)
            )
        else:
            withdrawal = log.withdrawn.get(number)
            listed.append(ListedVersion(entry, State.WITHDRAWN if withdrawal else State.BROKEN, None, withdrawal))
    return listed


def _loaded(entry: Registration) -> Contract | None:
    try:
        return load_registered(entry)
    except ContractError:
        return None


def _state(contract: Contract, history: History, now: Instant) -> State:
    if contract is history.choose(None, None, now.nanos // 10**6):
        return State.CURRENT
    if contract.number < history.active[0].number:
        return State.RETIRED
    return State.PENDING if contract.effective_from and contract.effective_from > now else State.ACTIVE
