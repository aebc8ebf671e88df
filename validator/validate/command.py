"""`validator validate`: check a file of events against a contract."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from validator.commands.report import CiFormatOption, CiReportFormat, print_report
from validator.commands.subjects import reads_subjects
from validator.commands.terminal import ExitCode, console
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
            help="JSON Lines, a JSON array or object, or an Avro container, gzipped or not. Default: standard input.",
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
        str | None, typer.Option(metavar="URL", help="For subject:NAME, or the schema of a framed --raw record.")
    ] = None,
    schema_map: Annotated[
        str | None, typer.Option(metavar="FILE", help="With --raw: a schema file for each id, asked first.")
    ] = None,
) -> None:
    """Check a file of events against a contract.

    Exits with 0 if every record is valid, 1 if any is not, and 2 if the contract or the file cannot be used.
    """

    sources = {"schema_registry": schema_registry, "schema_map": schema_map}
    with _progress_bar() as on_read:
        result = validate_file(
            contract,
            file,
            valid_path=valid,
            quarantine_path=quarantine,
            on_read=on_read,
            is_raw=raw,
            references=references or (),
            registry_flags={key: text for key, text in sources.items() if text is not None},
        )
    # Records on standard output must not be mixed with the report.
    print_report(describe(result, valid, quarantine), report_format, stderr="-" in (valid, quarantine))
    raise typer.Exit(ExitCode.FINDINGS if result.quarantined else ExitCode.FINE)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int | None], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return

    columns = ("Validating", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)
        yield lambda done, size: progress.update(task, completed=done, total=size)
