"""Applies the policy to the contracts that changed, so that a breach fails the pull request and not a later step."""

from dataclasses import replace

from validator.check.results import CheckResult, Revision
from validator.check.revisions import RevisionChecker
from validator.compatibility.diff.change import Change
from validator.compatibility.rulebook import ChangeId
from validator.lineage.project import Tool
from validator.lint import Finding, breaches
from validator.verdict import Severity


def with_policy(result: CheckResult, policy: str | None, checker: RevisionChecker) -> CheckResult:
    """Adds a finding for each failed rule of severity error, and a note for any other.

    Without `policy`, each contract gets the policy nearest to its file.
    """
    found = breaches([it.new for it in result.revisions if it.new and it.tool is not Tool.DBT], policy)
    notes = (str(it.with_rule("policy ")) for it in found if it.contract is None)
    revisions = tuple(_with_breaches(it, found, checker) for it in result.revisions)
    return replace(result, revisions=revisions, notes=(*result.notes, *notes))


def _with_breaches(revision: Revision, found: list[Finding], checker: RevisionChecker) -> Revision:
    if (new := revision.new) is None:
        return revision
    for breach in (it for it in found if (it.contract, it.problem.place) == (new.name, new.place)):
        reason = breach.problem.message.removeprefix(f"contract '{new.name}': ").rstrip(".")
        if breach.severity is Severity.ERROR:
            summary = f"It breaks the policy rule '{breach.rule}': {reason}."
            finding = checker.finding(new, Change(ChangeId.POLICY_VIOLATED, "", summary, name=breach.rule))
            revision = revision.with_findings([replace(finding, advice=breach.problem.hint)])
        else:
            note = f"Policy {breach.severity} from '{breach.rule}': {reason}. {breach.problem.hint}"
            revision = replace(revision, notes=(*revision.notes, note))
    return revision
