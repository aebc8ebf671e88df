"""`validator lint`: find what is wrong with contracts."""

from typing import Annotated

import typer

from validator.commands.report import CiFormatOption, CiReportFormat, print_report
from validator.commands.subjects import reads_subjects
from validator.commands.terminal import ExitCode
from validator.lint.lint import lint_paths
from validator.lint.report import describe
from validator.lint.results import Source
from validator.verdict import Severity


@reads_subjects
def lint(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH", help="Contract or schema files, folders of them, or subject:NAME.")
    ],
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The policy. Default: the policy.yaml in or above each contract's folder."),
    ] = None,
    report_format: CiFormatOption = CiReportFormat.TEXT,
) -> None:
    """Find errors, likely mistakes and breaches of policy.

    Exits with 2 if a contract or a policy cannot be loaded, 1 if a policy rule of severity error fails, and else 0.
    """

    result = lint_paths(paths, policy)
    print_report(describe(result), report_format)
    if result.count(Severity.ERROR, Source.LOADING):
        raise typer.Exit(ExitCode.USAGE)
    raise typer.Exit(ExitCode.FINDINGS if result.count(Severity.ERROR) else ExitCode.FINE)
