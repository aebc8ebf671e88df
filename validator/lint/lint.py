"""Lints files and folders. It reports every problem, and does not stop at the first."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from validator.contract.history import History, versions_by_name
from validator.contract.model import Contract
from validator.errors import ContractError, Place, Problem
from validator.lint.policy import POLICY_NAMES, by_policy, nearest_policy, policy_findings
from validator.lint.policy_file import load_policy
from validator.lint.results import Finding, LintResult, Source
from validator.lint.warnings import find_warnings
from validator.loaders.folder import readable_contracts
from validator.loaders.sources import DiskSources
from validator.verdict import Severity


def lint_paths(paths: Iterable[str], policy_path: str | None = None) -> LintResult:
    """Lints the contracts at `paths`. Without `policy_path`, each gets the policy nearest to its file."""
    sources = DiskSources()
    problems: list[Problem] = []
    loaded: dict[tuple[str, str], Contract] = {}
    # A policy is checked even when it governs no contract that loads.
    policies: dict[str, list[Contract]] = {}
    for path in paths:
        if Path(path).name in POLICY_NAMES or path == policy_path:
            policies[str(Path(path))] = []
            continue
        for contract in _read(path, sources, problems):
            loaded.setdefault((sources.real_path(contract.place.file), contract.name), contract)
        if policy_path is None and (
            near := nearest_policy(Path(path) if sources.is_folder(path) else Path(path).parent)
        ):
            policies[near] = []
    contracts = list(loaded.values())
    policies |= by_policy(contracts) if policy_path is None else {str(Path(policy_path)): contracts}

    findings = list(find_warnings(contracts, datetime.now(UTC).date()))
    for path, governed in policies.items():
        try:
            findings += policy_findings(load_policy(path, sources), governed)
        except ContractError as error:
            problems += error.problems
    findings += (Finding(Source.LOADING, "invalid", Severity.ERROR, problem) for problem in problems)
    # Versions that share a schema, and tables that share an ODCS document, report the same problems.
    distinct = {(finding.rule, finding.problem): finding for finding in findings}.values()
    in_order = sorted(distinct, key=lambda finding: (finding.file, finding.line or 0))
    files = sorted({contract.place.file for contract in contracts})
    return LintResult(tuple(files), len(contracts), tuple(policies), tuple(in_order))


def _read(path: str, sources: DiskSources, problems: list[Problem]) -> list[Contract]:
    contracts, found = readable_contracts(path, sources)
    problems += found
    if not contracts and not found:
        problems.append(Problem(Place(path), "the folder holds no contract", "Add one, such as orders/1.yaml."))
    for versions in versions_by_name(contracts).values():
        try:
            History(versions)
        except ContractError as error:
            problems += error.problems
    return contracts
