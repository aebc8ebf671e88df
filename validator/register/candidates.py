"""Loads the versions that `register` was given, and bundles each with the files that it needs."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from validator.compatibility.edits import is_edited
from validator.contract.model import Contract
from validator.contract.subject import is_subject
from validator.contract.version import Version
from validator.errors import ContractError, Place, Problem
from validator.loaders.bruin.asset import is_from_bruin
from validator.loaders.folder import readable_contracts
from validator.loaders.sources import DiskSources
from validator.registry.bundles import load_registered, make_bundle
from validator.registry.entries import Registration, digest_of


@dataclass(frozen=True)
class Candidate:
    # This is loaded from disk and not from the bundle, so that findings point to the user's own files.
    contract: Contract
    # The entry gets its real sequence number when it is written.
    entry: Registration

    def is_same_as(self, stored: Registration) -> bool:
        """Whether this is the stored version, apart from comments, layout and file names."""
        return stored.digest == self.entry.digest or not is_edited(load_registered(stored), self.contract)


def candidates_in(paths: Iterable[str], author: str, now: datetime) -> list[Candidate]:
    """Returns the versions at `paths`, sorted by name and then oldest first."""
    disk, problems = DiskSources(), list[Problem]()
    found: dict[tuple[str, Version], Candidate] = {}
    for path in paths:
        if is_subject(path):
            hint = f"Give it to --contracts as it is, or register a contract file that has 'schema: {path}'."
            raise ContractError(Problem(Place(path), "a subject's versions are kept by its Schema Registry", hint))
        contracts, unreadable = readable_contracts(path, disk)
        problems += unreadable
        if not contracts and not unreadable:
            problems.append(Problem(Place(path), "the folder holds no contract", "Name the contracts to register."))
        for contract in contracts:
            bundle = make_bundle(contract.place.file if disk.is_folder(path) else path, disk)
            entry = Registration(
                name=contract.name,
                sequence=1,
                version=contract.version,
                time=now,
                author=author,
                digest=digest_of(bundle.main, bundle.files),
                main=bundle.main,
                files=bundle.files,
            )
            if not _is_self_contained(contract, entry):
                message = "the contract does not load the same from a copy of its files"
                hint = (
                    "Give the asset a 'name', or put it in a pipeline's 'assets' folder."
                    if is_from_bruin(contract)
                    else "Refer to other files by relative paths."
                )
                problems.append(Problem(contract.place, message, hint))
                continue
            first = found.setdefault((contract.name, contract.number), Candidate(contract, entry))
            if not first.is_same_as(entry):
                message = f"version {contract.version} of '{contract.name}' is also in {first.contract.place.file}"
                problems.append(Problem(contract.place, message, "Give each file its own version."))
    if problems:
        raise ContractError(*dict.fromkeys(problems))
    return [found[key] for key in sorted(found)]


def _is_self_contained(contract: Contract, entry: Registration) -> bool:
    try:
        return not is_edited(contract, load_registered(entry))
    except ContractError:
        return False
