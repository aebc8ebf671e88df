"""`validator audit`: run a contract's quality checks over a file or a topic."""

import os
from typing import Annotated

import typer

from validator.audit.notifying import not_run_result, notify_targets
from validator.audit.report import describe
from validator.audit.request import build_request
from validator.commands.csv_flags import DateFormat, DecimalSeparator, HeaderLine, csv_options
from validator.commands.options import BootstrapServers, Config, Properties, command_settings
from validator.commands.report import CiFormatOption, CiReportFormat, print_report
from validator.commands.subjects import reads_subjects
from validator.commands.terminal import ExitCode, require_extra
from validator.errors import InfrastructureError, Problem, UsageError
from validator.settings.notify import notify_settings


@reads_subjects
def audit(
    contract: Annotated[
        str,
        typer.Argument(metavar="CONTRACT", help="A contract's file or folder, subject:NAME, or a name in --contracts."),
    ],
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A file of JSON Lines, Avro, CSV or Parquet, or kafka:TOPIC.")
    ],
    tables: Annotated[
        list[str] | None,
        typer.Option("--table", metavar="NAME=SOURCE", help="Another table: a file, kafka:TOPIC or a database's URL."),
    ] = None,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="When windows end. Default: --until, else the present.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Read a topic from this time, or from this long ago (24h).")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Read a topic up to just before this time.")] = None,
    notify: Annotated[
        bool, typer.Option("--notify", help="Tell the contract's schedule.notify of errors and warnings.")
    ] = False,
    sql_timeout: Annotated[str, typer.Option(metavar="TIME", help="The limit for each custom_sql query.")] = "60s",
    report_format: CiFormatOption = CiReportFormat.TEXT,
    contracts: Annotated[
        str | None, typer.Option(metavar="PATH|kafka:TOPIC", help="A folder of contracts, or a registry.")
    ] = None,
    schema_registry: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the schemas of framed records come from.")
    ] = None,
    config: Config = None,
    bootstrap_servers: BootstrapServers = None,
    properties: Properties = None,
    header_line: HeaderLine = None,
    decimal_separator: DecimalSeparator = None,
    date_format: DateFormat = None,
) -> None:
    """Run a contract's quality checks over a file or a topic.

    \b
      validator audit contracts/orders orders.parquet --table customers=customers.csv
      validator audit orders kafka:orders --since 2d --config gate.yaml --notify

    Exits with 1 if a check of severity error failed or could not run, and with 3 if a notification was not delivered.
    """

    flags = {"contracts": contracts, "schema_registry": schema_registry, "bootstrap_servers": bootstrap_servers}
    settings = command_settings(properties, ("tables", "notify") if notify else ("tables",), config=config, **flags)
    request = build_request(
        contract,
        source,
        settings,
        tables=tables or (),
        now=now,
        since=since,
        until=until,
        sql_timeout=sql_timeout,
        csv=csv_options(header_line, decimal_separator, date_format),
    )
    require_extra("audit", "duckdb", "audit")
    from validator.audit.audit import run_audit  # DuckDB is optional.

    channels = notify_settings(settings.sections, os.environ) if notify else None
    try:
        result = run_audit(request)
    except (UsageError, InfrastructureError) as error:
        # Data that never arrived is what its owners most need to hear about.
        if channels is not None:
            print_report(describe(notify_targets(not_run_result(request, error), channels)), report_format)
        raise
    if channels is not None:
        result = notify_targets(result, channels)
    print_report(describe(result), report_format)
    failed = [it for it in result.notifications if it.failure]
    if any(not it.misconfigured for it in failed):
        raise InfrastructureError("\n".join(it.message for it in failed))
    if failed:
        raise UsageError(*(Problem(None, it.message, "See `notify` in the settings.") for it in failed))
    raise typer.Exit(ExitCode.FINE if result.passed else ExitCode.FINDINGS)
