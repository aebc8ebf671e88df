"""The versions of one contract, and the choice of the version that validates a record."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto

from validator.contract.model import Contract
from validator.contract.subject import is_subject
from validator.contract.version import Version
from validator.errors import ContractError, InfrastructureError, Outage, Problem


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
        # That still holds once the files of the retired versions have been deleted.
        has_retired = len(self.active) < len(self.versions) or (self.newest.min_version or Version(1)) > Version(1)
        return self.active[0] if has_retired else NoVersion.NONE_IN_EFFECT

    def _numbered(self, number: Version) -> Contract | NoVersion:
        if number > self.newest.number:
            return NoVersion.AHEAD
        if number not in self.versions:
            return NoVersion.UNKNOWN
        return self.versions[number] if number >= self.active[0].number else NoVersion.RETIRED


class ContractSet(dict[str, History]):
    """The contracts of a folder or registry by name, with the broken ones set aside so that the others can be used.

    A contract with one broken version is left out whole, since its other versions would give other verdicts.
    """

    def __init__(
        self,
        histories: Mapping[str, History],
        broken: Mapping[str, Sequence[Problem]] | None = None,
        unnamed: Sequence[Problem] = (),
        on_request: Iterable[str] = (),
    ) -> None:
        self.broken = dict(broken or {})
        # The problems of files that are too broken to say which contract they hold.
        self.unnamed = tuple(unnamed)
        # The further contracts that are loaded only if a stream names them, such as a schema that is part of another.
        self.on_request = frozenset(on_request)
        super().__init__((name, history) for name, history in histories.items() if name not in self.broken)

    @classmethod
    def of(cls, histories: Mapping[str, History]) -> "ContractSet":
        return histories if isinstance(histories, cls) else cls(histories)

    @property
    def problems(self) -> list[Problem]:
        """Every problem once, in the order of the files. Contracts that share a broken schema each report it."""
        found = (problem for problems in (self.unnamed, *self.broken.values()) for problem in problems)
        return sorted(dict.fromkeys(found), key=lambda it: it.place.file if it.place else "")

    def require_unbroken(self, names: Iterable[str] | None = None) -> None:
        """Raises `ContractError` if one of the named contracts is broken or, without `names`, if anything is."""
        if names is None:
            # A subject is here only because some stream names it, and is no concern of the others.
            of_subjects = {it for name, found in self.broken.items() if is_subject(name) for it in found}
            problems = [it for it in self.problems if it not in of_subjects]
        else:
            problems = [it for name in names for it in self.broken.get(name, ())]
        if problems and all(isinstance(it, Outage) for it in problems):
            raise InfrastructureError(str(problems[0]))
        if problems:
            raise ContractError(*dict.fromkeys(problems))


def versions_by_name(contracts: Iterable[Contract]) -> dict[str, list[Contract]]:
    """Groups contracts by name, with each one's oldest version first."""
    by_name: dict[str, list[Contract]] = {}
    for contract in contracts:
        by_name.setdefault(contract.name, []).append(contract)
    return {name: sorted(versions, key=lambda it: it.number) for name, versions in by_name.items()}


def newest_by_name(contracts: Iterable[Contract]) -> dict[str, Contract]:
    return {it.name: it for it in sorted(contracts, key=lambda it: it.number)}
