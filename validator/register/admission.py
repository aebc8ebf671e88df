"""Decides whether new versions of one contract may be added to a registry."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum

from validator.check import Revision, RevisionChecker
from validator.compatibility.diff.check_changes import quarantines
from validator.compatibility.prover import prove
from validator.compatibility.report import DirectionStatus
from validator.compatibility.rulebook import Status
from validator.contract.history import newest_by_name
from validator.contract.model import Contract
from validator.contract.quality import ReferentialIntegrity, Uniqueness
from validator.errors import ContractError, Problem
from validator.register.candidates import Candidate
from validator.registry.bundles import load_registered
from validator.registry.entries import ContractLog, Registration


class Outcome(StrEnum):
    REGISTERED = "registered"
    UNCHANGED = "unchanged"
    # The version was registered before, and stays withdrawn.
    WITHDRAWN = "withdrawn"
    # This version, or another one given with it, may not be added.
    REFUSED = "refused"


@dataclass
class Admission:
    """The decision on the given versions of one contract."""

    new: list[Candidate] = field(default_factory=list)
    # The given versions whose number the registry already has.
    known: list[tuple[Registration, Outcome]] = field(default_factory=list)
    revisions: list[Revision] = field(default_factory=list)
    # The reasons to refuse, besides the findings in `revisions`.
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    @property
    def granted(self) -> bool:
        return not self.errors and all(revision.status is Status.COMPATIBLE for revision in self.revisions)


def with_registry(
    checker: RevisionChecker, candidates: Sequence[Candidate], logs: Mapping[str, ContractLog]
) -> RevisionChecker:
    """Gives the checker what the registry knows: the fields that consumers read, and the related contracts."""
    contracts = [candidate.contract for candidate in candidates]
    names = {contract.name for contract in contracts}
    upstream = {it.contract for contract in contracts for it in contract.upstream}
    known = [it for it in contracts if it.number not in logs.get(it.name, ContractLog()).withdrawn]
    for newest in (entry for log in logs.values() for entry in log.in_force[-1:]):
        # Loading a whole registry would take longer than the check.
        text = "".join(newest.files.values())
        if newest.name in upstream or ("upstream" in text and any(name in text for name in names)):
            with suppress(ContractError):
                known.append(load_registered(newest))
    reads = {(it.name, it.number): it.consumers for log in logs.values() for it in log.in_force}
    return replace(checker, others=newest_by_name(known), stored_reads=reads)


def admit(
    candidates: Sequence[Candidate], log: ContractLog, checker: RevisionChecker, *, immediately: bool
) -> Admission:
    """Checks the candidates against the versions in force. It writes nothing."""
    admission = Admission()
    for candidate in candidates:
        number = candidate.contract.number
        if (stored := log.registered.get(number)) is None:
            admission.new.append(candidate)
        elif candidate.is_same_as(stored):
            admission.known.append((stored, Outcome.WITHDRAWN if number in log.withdrawn else Outcome.UNCHANGED))
        else:
            admission.known.append((candidate.entry, Outcome.REFUSED))
            admission.errors.append(_number_taken(candidate.contract, stored))
    if not admission.new:
        return admission

    before = {entry.number: load_registered(entry) for entry in log.in_force}
    after = before | {candidate.contract.number: candidate.contract for candidate in admission.new}
    admission.revisions += checker.check_versions(before, after)
    if not immediately:
        _require_effective_from(admission, checker)
    return admission


def _require_effective_from(admission: Admission, checker: RevisionChecker) -> None:
    """Refuses a stricter version that would quarantine records before their producers have had time to change."""
    for revision in admission.revisions:
        old, new = revision.old, revision.new
        if old is None or new is None or not (reason := next(_stricter(revision, old, new, checker.strict), None)):
            continue
        message = f"version {new.version} {reason}, and would at once apply to records that name no version"
        if new.effective_from is None:
            hint = "Give it an effective_from by which its producers are ready, or pass --immediately."
            admission.errors.append(Problem(new.place, message, hint))
        elif new.effective_from.to_datetime() <= checker.now:
            message = message.replace("would at once apply", "at once applies")
            admission.warnings.append(Problem(new.place, message, "Its effective_from has passed."))


def _number_taken(contract: Contract, stored: Registration) -> Problem:
    message = (
        f"version {stored.version} of '{stored.name}' was registered with other content, "
        f"by {stored.author} on {stored.time:%Y-%m-%d}"
    )
    hint = "A registered version never changes: give this one a higher number."
    if not contract.has_version:
        hint = "A schema by itself is always version 1: name it in a contract that has a higher `version`."
    return Problem(contract.place, message, hint)


def _stricter(revision: Revision, old: Contract, new: Contract, strict: bool) -> Iterator[str]:
    """Yields each reason why `new` may quarantine a record that `old` forwards."""
    # Under a transitive mode the report covers earlier versions too, but only `old` validates records today.
    if revision.report and revision.report.backward.status is not DirectionStatus.COMPATIBLE:
        status = prove(old, new, strict=strict).status
        if status is not DirectionStatus.COMPATIBLE:
            yield f"{'is' if status is DirectionStatus.INCOMPATIBLE else 'may be'} stricter than {old.version}"
    had = _quarantining_checks(old)
    yield from (
        f"quarantines by the check '{name}'" for key, name in _quarantining_checks(new).items() if key not in had
    )


def _quarantining_checks(contract: Contract) -> dict[tuple[object, ...], str]:
    """Returns the names of the quality checks that quarantine, keyed by what they require."""
    checks: dict[tuple[object, ...], str] = {}
    for check in filter(quarantines, contract.quality):
        if isinstance(check, Uniqueness):
            checks[check.columns, check.window] = check.name
        elif isinstance(check, ReferentialIntegrity):
            checks[check.column, check.table, check.table_column] = check.name
    return checks
