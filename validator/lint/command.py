"""`validator lint`: find what is wrong with contracts."""

from typing import Annotated

import typer

from validator.commands.report import CiReportFormat
from validator.commands.terminal import ExitCode, console


def lint(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Contract or schema files, or folders of them.")],
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The policy. Default: the policy.yaml in or above each contract's folder."),
    ] = None,
    report_format: Annotated[CiReportFormat, typer.Option("--format", help="The report's form.")] = CiReportFormat.TEXT,
) -> None:
    """Find errors, doubtful promises and breaches of policy.

    Exits with 2 if a contract or a policy cannot be loaded, 1 if a policy rule of severity error fails, and else 0.
    """
    from validator.lint import report as lint_reports
    from validator.lint.lint import lint_paths
    from validator.lint.results import Source
    from validator.verdict import Severity

    report = lint_paths(paths, policy)
    if report_format is CiReportFormat.TEXT:
        lint_reports.print_text(report, console())
    else:
        print(lint_reports.RENDERERS[report_format](report))
    if report.count(Severity.ERROR, Source.LOADING):
        raise typer.Exit(ExitCode.USAGE)
    raise typer.Exit(ExitCode.FINDINGS if report.count(Severity.ERROR) else ExitCode.FINE)
