"""What `lint` found."""

from dataclasses import dataclass
from enum import StrEnum

from validator.errors import Problem
from validator.verdict import Severity


class Source(StrEnum):
    # A contract or a policy cannot be loaded.
    LOADING = "loading"
    # A contract loads, but may not do what its author meant.
    MEANING = "meaning"
    POLICY = "policy"


@dataclass(frozen=True)
class Finding:
    source: Source
    # This is a built-in warning's permanent id, or `ruleset/rule` for a policy's rule.
    rule: str
    severity: Severity
    problem: Problem
    contract: str | None = None

    @property
    def file(self) -> str:
        return self.problem.place.file if self.problem.place else ""

    @property
    def line(self) -> int | None:
        return self.problem.place.line if self.problem.place else None

    @property
    def text(self) -> str:
        return str(Problem(None, self.problem.message, self.problem.hint)).strip()

    def with_rule(self, prefix: str = "") -> Problem:
        """Returns the problem with the rule's id before its message, for commands that print no lint report."""
        return Problem(self.problem.place, f"{prefix}{self.rule}: {self.problem.message}", self.problem.hint)


@dataclass(frozen=True)
class LintResult:
    # The files of the contracts that loaded.
    files: tuple[str, ...]
    contracts: int
    policies: tuple[str, ...]
    findings: tuple[Finding, ...]

    def count(self, severity: Severity, source: Source | None = None) -> int:
        return sum(finding.severity is severity and source in (None, finding.source) for finding in self.findings)
