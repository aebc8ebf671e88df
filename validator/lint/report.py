"""The report of `validator lint`."""

from validator.commands.report import (
    SEVERITY_STYLES,
    Annotation,
    JUnitCase,
    Outcome,
    Report,
    Styled,
    code_span,
    markdown_table,
)
from validator.errors import counted
from validator.lint.results import Finding, LintResult
from validator.verdict import Severity


def describe(result: LintResult) -> Report:
    errors, warnings = result.count(Severity.ERROR), result.count(Severity.WARNING)
    found = f"{counted(errors, 'error')}, {counted(warnings, 'warning')}" if errors or warnings else "no problems"
    data = {
        "contracts": result.contracts,
        "errors": errors,
        "warnings": warnings,
        "policies": result.policies,
        "problems": list(map(_finding_data, result.findings)),
    }
    report = Report("contract lint", f"{counted(result.contracts, 'contract')} loaded: {found}.", data)

    failed_files = {finding.file for finding in result.findings if finding.severity is Severity.ERROR}
    report.cases += (JUnitCase(file, "has no errors") for file in result.files if file not in failed_files)
    rows = []
    for finding in result.findings:
        severity, place, rule, text = finding.severity, finding.problem.place, finding.rule, finding.text
        label = Styled(f"{severity}: ", SEVERITY_STYLES[severity])
        report.text.append([f"{place}: " if finding.file else "", label, text, Styled(f" [{rule}]", "dim")])
        rows.append((severity, *map(code_span, (str(place or ""), rule, text))))
        name = f"{rule}, line {finding.line}" if finding.line else rule
        outcome = Outcome.FAILED if severity is Severity.ERROR else Outcome.PASSED
        report.cases.append(JUnitCase(finding.file, name, outcome, rule, text, [str(finding.problem)]))
        report.annotations.append(Annotation(severity, place, rule, text))

    report.markdown += ["### Contract lint", report.summary]
    if result.findings:
        report.markdown.append(markdown_table(("Severity", "Where", "Rule", "Message"), rows))
        report.text.append("")
    policies = f" Policy: {', '.join(result.policies)}." if result.policies else ""
    report.text.append([Styled(report.summary, "bold red" if errors else "bold green"), policies])
    return report


def _finding_data(finding: Finding) -> dict[str, object]:
    return {
        "file": finding.file or None,
        "line": finding.line,
        "severity": finding.severity,
        "source": finding.source,
        "rule": finding.rule,
        "contract": finding.contract,
        "message": finding.text,
    }
