"""`validator register`: lints new versions, checks them against the registry, and then adds them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from msgspec.structs import replace

from validator.check import Revision, RevisionChecker
from validator.errors import ContractError, Problem
from validator.lineage.consumers import resolved_reads
from validator.lint import Finding, Source, lint_paths
from validator.register.admission import Admission, Outcome, admit, with_registry
from validator.register.candidates import Candidate, candidates_in
from validator.registry.entries import ContractLog, Registration, contract_logs
from validator.registry.store import Store
from validator.verdict import Severity


@dataclass(frozen=True)
class Request:
    paths: Sequence[str]
    author: str
    checker: RevisionChecker
    policy: str | None = None
    immediately: bool = False


@dataclass
class RegisterResult:
    versions: list[tuple[Registration, Outcome]] = field(default_factory=list)
    revisions: list[Revision] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    @property
    def refused(self) -> bool:
        return any(outcome is Outcome.REFUSED for _, outcome in self.versions)

    def add(self, admission: Admission, outcome: Outcome) -> None:
        self.versions += [*admission.known, *((candidate.entry, outcome) for candidate in admission.new)]
        self.versions.sort(key=lambda version: (version[0].name, version[0].number))
        self.revisions += admission.revisions
        self.errors += admission.errors
        self.warnings += admission.warnings


def register_versions(request: Request, store: Store) -> RegisterResult:
    """Adds the new versions to the registry. Nothing is written unless every version may be added."""
    candidates = candidates_in(request.paths, request.author, request.checker.now)
    findings = lint_paths(request.paths, request.policy).findings
    if unloadable := [finding.problem for finding in findings if finding.source is Source.LOADING]:
        raise ContractError(*unloadable)

    result = RegisterResult()
    waiting = {name: list(group) for name, group in groupby(candidates, lambda candidate: candidate.contract.name)}
    # If another writer appends first, the rest is checked again against the longer log. Each retry means that the other
    # writer made progress, so the loop ends.
    while waiting:
        logs = contract_logs(store.entries() if store.exists() else [], store.location)
        checker = with_registry(request.checker, candidates, logs)
        admissions = {
            name: _admit_with_lint(group, logs.setdefault(name, ContractLog()), findings, checker, request.immediately)
            for name, group in waiting.items()
        }
        if not all(admission.granted for admission in admissions.values()):
            for admission in admissions.values():
                result.add(admission, Outcome.REFUSED)
            break
        if any(admission.new for admission in admissions.values()):
            store.create()
        for name, admission in admissions.items():
            written = _write(admission.new, logs[name], store)
            if written == admission.new:
                result.add(admission, Outcome.REGISTERED)
                del waiting[name]
            else:
                result.add(Admission(written), Outcome.REGISTERED)
                waiting[name] = [candidate for candidate in waiting[name] if candidate not in written]
    return result


def _admit_with_lint(
    candidates: list[Candidate],
    log: ContractLog,
    findings: Sequence[Finding],
    checker: RevisionChecker,
    immediately: bool,
) -> Admission:
    """Adds lint findings to the decision, for new versions only: a registered one cannot change to meet a policy."""
    admission = admit(candidates, log, checker, immediately=immediately)
    files = {candidate.contract.place.file for candidate in admission.new}
    registered_files = {candidate.contract.place.file for candidate in candidates} - files
    for finding in findings:
        if files and finding.contract == candidates[0].contract.name and finding.file not in registered_files:
            (admission.errors if finding.severity is Severity.ERROR else admission.warnings).append(finding.with_rule())
    return admission


def _write(candidates: list[Candidate], log: ContractLog, store: Store) -> list[Candidate]:
    """Appends the candidates until another writer takes a sequence number first. Returns those that were written."""
    for count, candidate in enumerate(candidates):
        reads = {consumer: list(fields) for consumer, fields in resolved_reads(candidate.contract).items()}
        if not store.append(replace(candidate.entry, sequence=log.length + count + 1, consumers=reads)):
            return candidates[:count]
    return candidates
