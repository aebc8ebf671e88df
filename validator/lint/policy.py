"""Finds the policy that governs a contract, and checks the contract against it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from validator.contract.history import newest_by_name
from validator.contract.model import Contract
from validator.contract.shape import EACH, dotted
from validator.errors import ContractError, Problem
from validator.lint.policy_file import CONTRACT, PolicyRule, load_policy
from validator.lint.results import Finding, Source
from validator.loaders.bruin.asset import EXTENSION, is_from_bruin
from validator.loaders.bruin.files import pipeline_of
from validator.loaders.dbt_properties import mapping
from validator.loaders.native.section import peek
from validator.loaders.sources import DiskSources
from validator.validation.cel import ErrorValue
from validator.verdict import Severity

POLICY_NAMES = ("policy.yaml", "policy.yml")


def apply_policy(contracts: Iterable[Contract]) -> list[Problem]:
    """Checks contracts from disk against their policies, and returns the warnings for the caller to show.

    Raises `ContractError` for a policy that cannot be loaded and for each failed rule of severity error.
    """
    findings = breaches(list(contracts))
    if errors := [finding.with_rule("policy ") for finding in findings if finding.severity is Severity.ERROR]:
        raise ContractError(*errors)
    return [finding.with_rule("policy ") for finding in findings]


def breaches(contracts: list[Contract], policy: str | None = None) -> list[Finding]:
    """Returns the rules that the contracts fail. Without `policy`, each gets the policy nearest to its file."""
    governed = by_policy(contracts) if policy is None else {policy: contracts}
    return [it for path, group in governed.items() for it in policy_findings(load_policy(path, DiskSources()), group)]


def by_policy(contracts: Iterable[Contract]) -> dict[str, list[Contract]]:
    """Groups contracts by the path of their policy. Those without one are left out."""
    governed = defaultdict(list)
    for contract in contracts:
        if path := nearest_policy(Path(contract.place.file).parent):
            governed[path].append(contract)
    return governed


def nearest_policy(folder: Path) -> str | None:
    """Finds the policy in this folder or the nearest one above it, up to the root of its git repository."""
    start = Path(os.path.normpath(folder.absolute()))
    for above in (start, *start.parents):
        for path in (above / name for name in POLICY_NAMES):
            shown = str(path) if folder.is_absolute() else os.path.relpath(path)
            if os.path.lexists(path) and not _is_for_kubernetes(shown):
                return shown
        if os.path.lexists(above / ".git"):
            break
    return None


def _is_for_kubernetes(path: str) -> bool:
    try:
        return peek(DiskSources().read_nodes(path), "apiVersion") is not None
    except ContractError:
        return False


def policy_findings(rules: tuple[PolicyRule, ...], contracts: list[Contract]) -> Iterator[Finding]:
    """Checks each contract's newest version. An older one is published, and cannot change to meet a policy."""
    newest = newest_by_name(contracts)
    left: dict[str, Problem] = {}
    for contract in (it for it in contracts if it.number == newest[it.name].number):
        variables = {CONTRACT: metadata(contract)}
        for rule in rules:
            answer = _evaluate(rule, variables)
            if answer is True:
                continue
            if rule.check is None:
                # Its severity stays with Bruin, and it is listed once and not for each asset.
                left[f"{rule.ruleset}/{rule.name}"] = Problem(rule.place, rule.message, rule.hint)
                continue
            message, hint = rule.message, rule.hint
            if isinstance(answer, ErrorValue):
                message = f"the rule could not be evaluated: {answer.reason}"
                hint = "Test for a key before reading it, as in 'x-tier' in contract.extensions."
            problem = Problem(contract.place, f"contract '{contract.name}': {message}", hint)
            yield Finding(Source.POLICY, f"{rule.ruleset}/{rule.name}", rule.severity, problem, contract.name)
    yield from (Finding(Source.POLICY, name, Severity.INFO, problem) for name, problem in left.items())


def _evaluate(rule: PolicyRule, variables: dict[str, dict[str, object]]) -> bool | ErrorValue:
    """Returns True if the contract meets the rule, or if the rule does not apply to it."""
    for selector in rule.selectors:
        selected = selector.holds(variables)
        if selected is False:
            return True
        if selected is not True:
            return selected
    return rule.check.holds(variables) if rule.check else False


def metadata(contract: Contract) -> dict[str, object]:
    """Builds the value of `contract` in a rule. Nothing in it is null: what a contract leaves out is empty."""

    def texts(holder: object, names: str) -> dict[str, object]:
        return {name: str(getattr(holder, name, None) or "") for name in names.split()}

    fields = [
        texts(field, "type description unit")
        | {"name": path[-1], "path": dotted(path), "extensions": dict(field.extensions)}
        | {flag: bool(getattr(field, flag)) for flag in ("required", "nullable", "pii", "deprecated")}
        for path, field in contract.shape.walk()
        if path[-1] != EACH
    ]
    return texts(contract, "name version description grain format framing envelope compatibility") | {
        "path": Path(os.path.normpath(Path(contract.place.file).absolute())).as_posix(),
        "pipeline": _pipeline_name(contract),
        "tags": mapping(contract.extensions.get(EXTENSION)).get("tags", []),
        "additional_fields": str(contract.shape.additional_fields),
        "owner": texts(contract.owner, "team email slack"),
        "fields": fields,
        "primary_key": list(contract.primary_key),
        "rules": [texts(rule, "name severity") for rule in contract.rules],
        "quality": [texts(check, "name type severity") for check in contract.quality],
        "consumers": [texts(it, "name owner") | {"reads": list(it.reads or ())} for it in contract.consumers],
        "upstream": [upstream.contract for upstream in contract.upstream],
        "unenforced": list(contract.unenforced),
        "extensions": dict(contract.extensions),
    }


def _pipeline_name(contract: Contract) -> str:
    file = pipeline_of(contract.place.file, DiskSources()) if is_from_bruin(contract) else None
    return (file and peek(DiskSources().read_nodes(file), "name")) or ""
