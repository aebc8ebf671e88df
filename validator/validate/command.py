"""`validator validate`: check a file of events against a contract."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated

import typer
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from validator.commands.csv_flags import DateFormat, DecimalSeparator, HeaderLine, csv_options
from validator.commands.kafka_options import BootstrapServers, Config, Properties
from validator.commands.report import CiFormatOption, CiReportFormat, print_report
from validator.commands.subjects import reads_subjects
from validator.commands.terminal import ExitCode, console
from validator.errors import Place, Problem, UsageError
from validator.records import TOPIC_PREFIX
from validator.validate.report import describe
from validator.validate.validate import validate_file


@reads_subjects
def validate(
    contract: Annotated[str, typer.Argument(metavar="CONTRACT", help="A contract, a schema file or subject:NAME.")],
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            show_default=False,
            help="JSON Lines, a JSON array or object, CSV or an Avro container, gzipped or not; or kafka:TOPIC. "
            "Default: standard input.",
        ),
    ] = "-",
    valid: Annotated[
        str | None, typer.Option(metavar="PATH", help="Write the valid records here; - is standard output.")
    ] = None,
    quarantine: Annotated[
        str | None, typer.Option(metavar="PATH", help="Write the invalid ones here, as JSON Lines with their reasons.")
    ] = None,
    report_format: CiFormatOption = CiReportFormat.TEXT,
    references: Annotated[
        list[str] | None, typer.Option(metavar="TABLE=FILE", help="A file for each table that a check refers to.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="FILE is one record's value, exactly as it is in Kafka.")] = False,
    schema_registry: Annotated[
        str | None, typer.Option(metavar="URL", help="For subject:NAME, or the schemas of framed records.")
    ] = None,
    schema_map: Annotated[
        str | None, typer.Option(metavar="FILE", help="With --raw or a topic: a schema file for each id, asked first.")
    ] = None,
    last: Annotated[
        int | None,
        typer.Option(min=1, metavar="COUNT", help="Only the topic's newest records.", rich_help_panel="Kafka"),
    ] = None,
    bootstrap_servers: BootstrapServers = None,
    config: Config = None,
    properties: Properties = None,
    header_line: HeaderLine = None,
    decimal_separator: DecimalSeparator = None,
    date_format: DateFormat = None,
) -> None:
    """Check a file of events, or a topic, against a contract.

    Exits with 0 if every record is valid, 1 if any is not, and 2 if the contract or the file cannot be used.
    """

    sources = {"schema_registry": schema_registry, "schema_map": schema_map}
    if file.startswith(TOPIC_PREFIX):
        _refuse(
            {"--valid": valid, "--quarantine": quarantine, "--raw": raw},
            "a file",
            "To split a topic, use `validator run`.",
        )
        # The Kafka client and the settings model are slow to import, and a file needs neither.
        from validator.commands.options import command_settings
        from validator.validate.topic import validate_topic

        given = command_settings(properties, (), bootstrap_servers=bootstrap_servers, config=config, **sources)
        result = validate_topic(contract, file, given, references or (), last)
    else:
        _refuse({"--last": last, "--bootstrap-servers": bootstrap_servers}, "a topic", "Name it as kafka:TOPIC.")
        with _progress_bar() as on_read:
            result = validate_file(
                contract,
                file,
                valid_path=valid,
                quarantine_path=quarantine,
                on_read=on_read,
                is_raw=raw,
                csv=csv_options(header_line, decimal_separator, date_format),
                references=references or (),
                registry_flags={key: text for key, text in sources.items() if text is not None},
            )
    # Records on standard output must not be mixed with the report.
    print_report(describe(result, valid, quarantine), report_format, stderr="-" in (valid, quarantine))
    raise typer.Exit(ExitCode.FINDINGS if result.quarantined else ExitCode.FINE)


def _refuse(flags: Mapping[str, object], only_for: str, hint: str) -> None:
    if given := [Problem(Place(flag), f"it is only for {only_for}", hint) for flag, value in flags.items() if value]:
        raise UsageError(*given)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int | None], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return

    columns = ("Validating", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)
        yield lambda done, size: progress.update(task, completed=done, total=size)
