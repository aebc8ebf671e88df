"""The two ways to run a check: on two files, or on everything that changed since a git ref."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from validator.check.broken_base import last_loaded, refuse_deleted
from validator.check.discovery import BranchContracts, neighbours_of
from validator.check.git import Repository
from validator.check.results import CheckResult, Revision
from validator.check.revisions import RevisionChecker
from validator.check.subjects import load_pair
from validator.check.tables import check_table_files, check_tables_against
from validator.contract.history import History, newest_by_name, versions_by_name
from validator.contract.model import Contract
from validator.contract.subject import is_subject
from validator.errors import ContractError, Place, Problem, UsageError
from validator.loaders.bruin.asset import is_from_bruin
from validator.loaders.contract_file import load_contract
from validator.loaders.folder import readable_contracts
from validator.loaders.sources import DiskSources

_DEFAULT_FOLDER = "contracts"


def check_files(old_path: str, new_path: str, checker: RevisionChecker) -> CheckResult:
    """Compares two files. Under a transitive mode, the earlier versions in the old file's folder count too."""
    if tables := check_table_files(old_path, new_path, checker.depth):
        return tables
    history: list[Contract] = []
    if is_subject(old_path) or is_subject(new_path):
        old, new, history = load_pair(old_path, new_path)
    else:
        old, new = load_contract(old_path), load_contract(new_path)
    if old.compatibility.endswith("_transitive") and not old.is_subject:
        neighbours, _ = readable_contracts(str(PurePath(old_path).parent), DiskSources())
        history = [it for it in neighbours if it.name == old.name and not it.bare and it.number < old.number]
    checker = replace(checker, others=newest_by_name(neighbours_of(new)))
    return CheckResult((checker.check_pair(old, new, history),), f"{new_path} against {old_path}")


def check_against(ref: str, path: str | None, checker: RevisionChecker, state: str | None = None) -> CheckResult:
    """Compares the contracts on disk, committed or not, with those at the merge base of HEAD and `ref`.

    It also compares the dbt projects that they name, and Bruin assets. `state` is a dbt manifest of that commit.
    """
    repository = Repository(path or ".")
    commit = repository.merge_base(ref)
    with repository.sources_at(commit) as base:
        found = BranchContracts(repository, base)
        scope = path or (_DEFAULT_FOLDER if found.is_folder(_DEFAULT_FOLDER) else ".")
        found.add(scope)
        changed = repository.changed_files(commit)
        if not path:
            found.add_changed(changed)
        if found.after.problems:
            raise ContractError(*dict.fromkeys(found.after.problems))
        before, after = found.before.contracts, found.after.contracts
        files = [os.path.relpath(repository.root / it) for it in changed]
        tables = check_tables_against(repository, base, files, path, after, state, checker.depth)
        if not before and not after and not tables:
            raise UsageError(Problem(Place(scope), f"there is no contract here, now or in {ref}", "Name their folder."))
        before, after = ([it for it in side if not is_from_bruin(it)] for side in (before, after))
        notes, broken = dict.fromkeys(_left_out(it, ref) for it in found.before.problems), []
        for file in found.broken.values():
            is_schema = any(it.bare and file.may_be_version_of(it) for it in after)
            if commit and is_schema and (former := last_loaded(file, repository, commit)) is not None:
                before += former
                outcome = "is compared with the last copy that did" if former else "never did, so it counts as new"
                notes[f"'{file.path}' does not load in {ref}, and {outcome}."] = None
                notes.pop(_left_out(file.problem, ref), None)
            else:
                broken.append(file)
        known = {(it.name, it.number) for it in before}
        refuse_deleted(broken, [it for it in after if (it.name, it.number) not in known], ref)
        revisions = tuple(_revisions(before, after, replace(checker, earlier=base, broken=tuple(broken))))
    revisions += tuple(revision for it in tables for revision in it.revisions)
    notes |= dict.fromkeys(note for it in tables for note in it.notes)
    return CheckResult(revisions, f"{scope} against {ref}{f' ({commit[:7]})' if commit else ''}", tuple(notes))


def _left_out(problem: Problem, ref: str) -> str:
    return f"Left out of {ref}, where it does not load: {problem}"


def _revisions(before: list[Contract], after: list[Contract], checker: RevisionChecker) -> Iterator[Revision]:
    old_by_name = versions_by_name(before)
    # `History` raises if two files have one version.
    new_by_name = {name: History(versions).versions for name, versions in versions_by_name(after).items()}
    for name in sorted({*old_by_name, *new_by_name}):
        old, new = {it.number: it for it in old_by_name.get(name, ())}, new_by_name.get(name, {})
        if old != new or any(checker.broken_paths(old, new)):
            # The checked path may be this contract's own folder, so related contracts are also sought outside it.
            versions = new or old
            others = newest_by_name((*neighbours_of(versions[max(versions)]), *after))
            yield from replace(checker, others=others).check_versions(old, new)
