"""`validator check`: check a change to a contract."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import typer

from validator.check.check import check_against, check_files
from validator.check.policy import with_policy
from validator.check.report import describe
from validator.check.revisions import RevisionChecker
from validator.check.traffic import TrafficRequest, with_traffic
from validator.clock import present
from validator.commands.csv_flags import DateFormat, DecimalSeparator, HeaderLine, csv_options
from validator.commands.options import BootstrapServers, Config, Properties, command_settings
from validator.commands.report import CiFormatOption, CiReportFormat, print_report
from validator.commands.subjects import reads_subjects
from validator.commands.terminal import ExitCode
from validator.compatibility.rulebook import Status
from validator.errors import Problem, UsageError
from validator.records import TOPIC_PREFIX


@reads_subjects
def check(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="OLD NEW | [PATH]",
            show_default=False,
            help="Two contracts, schemas, dbt manifests or subject:NAME; or, with --base, the folder to check.",
        ),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Check all that changed since this git branch, tag or commit.")
    ] = None,
    state: Annotated[
        str | None,
        typer.Option(metavar="MANIFEST", help="With --base, dbt's manifest of that commit. Default: its files in git."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Do not assume that producers send only declared fields.")
    ] = False,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="Check deprecations as of this date or time, not today.")
    ] = None,
    depth: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Follow dbt models only this many levels. Default: all.")
    ] = None,
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The policy. Default: the policy.yaml in or above each contract's folder."),
    ] = None,
    traffic: Annotated[
        str | None, typer.Option(metavar="FILE|kafka:TOPIC", help="Run both versions over these real records.")
    ] = None,
    max_new_quarantine: Annotated[
        str | None,
        typer.Option(metavar="SHARE", help="Fail if more of them would be newly quarantined: 0.01, or 1%."),
    ] = None,
    traffic_records: Annotated[
        int, typer.Option(metavar="COUNT", min=1, help="How many of a topic's latest records to read.")
    ] = 100_000,
    producer_header: Annotated[
        str, typer.Option(metavar="NAME", help="The header in which a record names its producer.")
    ] = "producer",
    bootstrap_servers: BootstrapServers = None,
    schema_registry: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The Schema Registry, for subject:NAME or a topic of framed records."),
    ] = None,
    config: Config = None,
    properties: Properties = None,
    header_line: HeaderLine = None,
    decimal_separator: DecimalSeparator = None,
    date_format: DateFormat = None,
    report_format: CiFormatOption = CiReportFormat.TEXT,
) -> None:
    """Check whether a contract's change is safe, and for whom.

    Exits with 0 if it is, 1 if a change is breaking, needs review or fails the policy, and 2 if a file cannot be used.
    """
    paths = paths or []
    if len(paths) not in ((2,) if base is None else (0, 1)):
        message = "check compares two files" if base is None else "--base takes at most one path"
        raise UsageError(
            Problem(None, message, "Run 'validator check OLD NEW' or 'validator check --base REF [PATH]'.")
        )
    if state is not None and base is None:
        raise UsageError(Problem(None, "--state goes with --base", "Run 'validator check OLD_MANIFEST NEW_MANIFEST'."))
    if max_new_quarantine is not None and traffic is None:
        raise UsageError(Problem(None, "--max-new-quarantine has no records to count", "Add --traffic."))
    limit = None if max_new_quarantine is None else _share(max_new_quarantine)

    checker = RevisionChecker(strict, present(now), depth)
    if base is None:
        result = check_files(paths[0], paths[1], checker)
    else:
        result = check_against(base, paths[0] if paths else None, checker, state)
    result = with_policy(result, policy, checker)
    if traffic is not None:
        csv = csv_options(header_line, decimal_separator, date_format)
        request = TrafficRequest(traffic, limit, csv, traffic_records, producer_header)
        if traffic.startswith(TOPIC_PREFIX):
            flags = {"config": config, "bootstrap_servers": bootstrap_servers, "schema_registry": schema_registry}
            settings = command_settings(properties, (), **flags)
            request = replace(request, connection=settings.connection, schemas=settings.schemas)
        result = with_traffic(result, request, checker)
    print_report(describe(result), report_format)
    raise typer.Exit(ExitCode.FINE if result.status is Status.COMPATIBLE else ExitCode.FINDINGS)


def _share(text: str) -> float:
    """Parses a share that is written as 0.01 or as 1%."""
    with suppress(ValueError):
        share = float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
        if 0 <= share <= 1:
            return share
    raise UsageError(Problem(None, f"--max-new-quarantine is '{text}', which is no share", "Write 0.01, or 1%."))
