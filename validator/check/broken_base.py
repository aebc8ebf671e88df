"""Handles contract files that do not load at the base commit, so that the changes to them cannot be listed."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from validator.check.git import Repository
from validator.compatibility.acknowledgements import acknowledge
from validator.compatibility.diff.change import Change
from validator.compatibility.report import Finding
from validator.compatibility.rulebook import ChangeId
from validator.contract.model import Contract
from validator.errors import ContractError, Place, Problem
from validator.loaders.folder import readable_contracts
from validator.loaders.sources import DiskSources


@dataclass(frozen=True)
class BrokenFile:
    path: str
    text: str
    problem: Problem
    # False for a file that has none of a contract's keys, and so may be something else that lay in the folder.
    looks_like_contract: bool

    def is_file_of(self, contract: Contract) -> bool:
        return os.path.normpath(contract.place.file) == os.path.normpath(self.path)

    def may_be_version_of(self, contract: Contract) -> bool:
        """Goes by the path or the text, because a file that does not load has no name that can be trusted."""
        if self.is_file_of(contract):
            return True
        if contract.bare:
            return PurePath(self.path).name == PurePath(contract.place.file).name
        states_name = re.search(rf"""(name|dataset)["']?\s*:\s*["']?{re.escape(contract.name)}(?![\w.-])""", self.text)
        return self.looks_like_contract and states_name is not None

    def change(self) -> Change:
        summary = (
            f"The changes could not be listed, because '{self.path}' does not load at the base commit: "
            f"{self.problem.place or self.path}: {self.problem.message}."
        )
        return Change(ChangeId.BASE_UNREADABLE, "", summary)


def signed(finding: Finding, version: Contract, former: BrokenFile) -> Finding:
    """Applies the version's sign-off. An entry that the broken file already had approved some earlier change."""
    words = " ".join(re.findall(r"\w+", former.text))
    copied = [
        entry
        for entry in version.acknowledge
        if entry.change in words and " ".join(re.findall(r"\w+", entry.reason)) in words
    ]
    return acknowledge([finding], replace(version, acknowledge=tuple(copied)), version)[0][0]


def last_loaded(file: BrokenFile, repository: Repository, base: str) -> list[Contract] | None:
    """Returns what the file held when it last loaded before the base commit, which is nothing if it never did.

    A bare schema is compared with that, because it has no place for a sign-off. Returns None if the clone is too
    shallow to tell.
    """
    faulty = file.problem.place.file if file.problem.place else file.path
    for commit in repository.commits_to((file.path, faulty), base):
        with repository.sources_at(commit) as sources:
            if not sources.is_file(file.path):
                continue
            contracts, problems = readable_contracts(file.path, sources)
        if not problems:
            return contracts
    return None if repository.is_shallow else []


def refuse_deleted(broken: Iterable[BrokenFile], added: Sequence[Contract], ref: str) -> None:
    """Raises `ContractError` for a broken contract that is gone with no new version in its place.

    A contract that loads cannot be deleted either, and being broken must not open a way around that.
    """
    hint = "Restore and correct it. If it was never in use, merge this with an administrator's override."
    problems = [
        Problem(Place(it.path), f"this contract was deleted, and does not load in {ref}: {it.problem.message}", hint)
        for it in broken
        if it.looks_like_contract and not DiskSources().is_file(it.path) and not any(map(it.may_be_version_of, added))
    ]
    if problems:
        raise ContractError(*problems)
