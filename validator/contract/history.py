"""The versions of one contract, and the choice of the version that validates a record."""

from collections.abc import Iterable
from enum import Enum, auto

from validator.contract.model import Contract
from validator.contract.version import Version
from validator.errors import ContractError, Problem


class NoVersion(Enum):
    """Why no version can validate a record."""

    UNKNOWN = auto()
    RETIRED = auto()
    # The version is above the newest, so it may just not have been loaded yet.
    AHEAD = auto()
    NONE_IN_EFFECT = auto()


class History:
    """The versions of one contract, without the withdrawn ones. It is immutable: a reload builds a new one."""

    def __init__(self, contracts: Iterable[Contract], withdrawn: Iterable[Version] = ()) -> None:
        self.withdrawn = frozenset(withdrawn)
        by_number: dict[Version, Contract] = {}
        for contract in contracts:
            if (first := by_number.setdefault(contract.number, contract)) is not contract:
                message = f"version {contract.version} of '{contract.name}' is also in {first.place.file}"
                raise ContractError(Problem(contract.place, message, "Give each file its own version."))
        self.versions = {number: by_number[number] for number in sorted(by_number.keys() - self.withdrawn)}
        if not self.versions:
            raise ContractError(Problem(None, "the contract has no version in force", "Add a version."))
        self.newest = self.versions[max(self.versions)]
        self.name = self.newest.name
        oldest = self.newest.min_version or min(self.versions)
        # The versions that `min_version` has not retired, oldest first.
        self.active = tuple(contract for number, contract in self.versions.items() if number >= oldest)

    def choose(self, named: str | None, pinned: Version | None, timestamp_ms: int) -> Contract | NoVersion:
        """Returns the version that the record names, else the pinned one, else the newest in effect at its time."""
        if named is not None:
            number = Version.parse(named.strip())
            if number is None:
                return NoVersion.UNKNOWN
            if number not in self.withdrawn:
                return self._numbered(number)
        if pinned is not None and pinned not in self.withdrawn:
            return self._numbered(pinned)
        for contract in reversed(self.active):
            if contract.effective_from is None or contract.effective_from.nanos <= timestamp_ms * 10**6:
                return contract
        # The record predates every active version. If older versions were retired, the oldest active one applies.
        return self.active[0] if len(self.active) < len(self.versions) else NoVersion.NONE_IN_EFFECT

    def _numbered(self, number: Version) -> Contract | NoVersion:
        if number > self.newest.number:
            return NoVersion.AHEAD
        if number not in self.versions:
            return NoVersion.UNKNOWN
        return self.versions[number] if number >= self.active[0].number else NoVersion.RETIRED


def versions_by_name(contracts: Iterable[Contract]) -> dict[str, list[Contract]]:
    """Groups contracts by name, with each one's oldest version first."""
    by_name: dict[str, list[Contract]] = {}
    for contract in contracts:
        by_name.setdefault(contract.name, []).append(contract)
    return {name: sorted(versions, key=lambda it: it.number) for name, versions in by_name.items()}


def newest_by_name(contracts: Iterable[Contract]) -> dict[str, Contract]:
    return {it.name: it for it in sorted(contracts, key=lambda it: it.number)}
