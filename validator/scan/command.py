"""`validator scan`: its flags and its exit code."""

import json
from typing import Annotated

import typer

from validator.commands.options import with_stream_options
from validator.commands.progress import progress_bar
from validator.commands.report import print_text
from validator.commands.terminal import ExitCode, ReportFormat, exit_code_for
from validator.scan.report import scan_data, scan_text
from validator.scan.scan import scan_topics
from validator.settings.declaration import Group
from validator.settings.model import Settings


@with_stream_options(Group.VERSIONS, Group.VALIDATION, Group.SCHEMA_REGISTRY, "producer_header", needs_outputs=False)
def scan(
    settings: Settings,
    last: Annotated[
        int, typer.Option(min=1, metavar="COUNT", help="How many of each topic's newest records to check.")
    ] = 10_000,
    report_format: Annotated[ReportFormat, typer.Option("--format", help="The report's format.")] = ReportFormat.TEXT,
) -> None:
    """Show what the gate would quarantine in each topic. It writes nothing, and joins no group.

    \b
      validator scan --bootstrap-servers HOST:PORT --contracts contracts \\
        --pattern 'shop\\.(?P<name>.+)\\.raw' --contract '{name}'

    Exits with 1 if any record would be quarantined.
    """
    with progress_bar() as progress:
        found = scan_topics(settings, last, progress)
    if report_format is ReportFormat.JSON:
        print(json.dumps(scan_data(found, settings), indent=2))
    else:
        print_text(scan_text(found, settings))
    if any(result.invalid for result in found.topics):
        raise typer.Exit(ExitCode.FINDINGS)
    raise typer.Exit(exit_code_for(found.errors))
