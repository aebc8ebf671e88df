"""The subcommands of `validator quarantine`: their flags, their exit codes and the progress bar."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from enum import StrEnum
from typing import Annotated, Any, NoReturn

import typer

from validator.commands.options import with_stream_options
from validator.commands.progress import progress_bar
from validator.commands.report import Block, print_text
from validator.commands.terminal import ExitCode, ReportFormat, exit_code_for
from validator.errors import Problem, UsageError
from validator.quarantine.context import Job
from validator.quarantine.discard import discard_records
from validator.quarantine.filter_options import Filters, with_filters
from validator.quarantine.history import read_history
from validator.quarantine.overview import summarize_all
from validator.quarantine.overview_report import overview_data, overview_text
from validator.quarantine.purge import purge_records
from validator.quarantine.replay.run import ReplayOptions, replay_records
from validator.quarantine.report import json_document
from validator.quarantine.reset_ledger import rebuild_ledger
from validator.quarantine.sharing import has_several_streams
from validator.quarantine.show import show_records
from validator.quarantine.storage.records import State
from validator.quarantine.summary import summarize
from validator.quarantine.summary_report import summary_data, summary_text
from validator.settings.declaration import Group
from validator.settings.model import Settings

app = typer.Typer(
    help="See why records were quarantined; replay or close them.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_SHOWN_AS_TEXT = 10
# The gate's settings that a command uses, and so lists in its help, if it reads records or writes to the ledger.
_TO_READ = (Group.VERSIONS, Group.QUARANTINE, Group.SCHEMA_REGISTRY)
_TO_WRITE = ("delivery", "batch_records", "batch_bytes", "transaction_timeout")

_Format = Annotated[ReportFormat, typer.Option("--format", help="How to print the report.")]
_DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")]
_By = Annotated[str | None, typer.Option(metavar="NAME", help="A name to claim in the ledger. Default: user@host.")]


class _StateFilter(StrEnum):
    OPEN = "open"
    REPLAYED = "replayed"
    DISCARDED = "discarded"
    ALL = "all"


@app.command()
@with_stream_options(*_TO_READ)
@with_filters
def summary(
    settings: Settings,
    filters: Filters,
    unmask: Annotated[bool, typer.Option("--unmask", help="Show the samples' values and paths in full.")] = False,
    report_format: _Format = ReportFormat.TEXT,
) -> None:
    """Count the open records by cause and by producer. Without --stream it covers all streams.

    \b
      validator quarantine summary --config gate.yaml --since 2h
    """
    if has_several_streams(settings):
        _summary_of_all(settings, filters, report_format)
    with _job(settings, filters) as job:
        report = summarize(job, unmask=unmask)
    _print(report_format, summary_data(report), summary_text(report))


def _summary_of_all(settings: Settings, filters: Filters, report_format: ReportFormat) -> NoReturn:
    with _job(settings, filters) as job:
        overview = summarize_all(job)
    _print(report_format, overview_data(overview), overview_text(overview))
    raise typer.Exit(exit_code_for([counts.error for counts in overview.streams if counts.error]))


@app.command()
@with_stream_options(*_TO_READ)
@with_filters
def show(
    settings: Settings,
    filters: Filters,
    state: Annotated[_StateFilter, typer.Option(help="Which records.")] = _StateFilter.OPEN,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="COUNT", help="At most this many. Default: 10 as text, all as JSON.")
    ] = None,
    unmask: Annotated[bool, typer.Option("--unmask", help="Show every value, path, key and header in full.")] = False,
    report_format: Annotated[ReportFormat, typer.Option("--format", help="json gives JSON Lines.")] = ReportFormat.TEXT,
) -> None:
    """Print single records with their violations.

    \b
      validator quarantine show --config gate.yaml --code type --field total
      validator quarantine show --config gate.yaml --unmask --format json > records.jsonl
    """
    as_json = report_format is ReportFormat.JSON
    limit = limit or (None if as_json else _SHOWN_AS_TEXT)
    states = set(State) if state is _StateFilter.ALL else {State(state)}
    # A bar and the records would garble each other on one terminal.
    with _job(settings, filters, bar=not sys.stdout.isatty()) as job:
        footer = show_records(job, states=states, limit=limit, unmask=unmask, as_json=as_json)
    print_text(footer, stderr=as_json)


@app.command()
@with_stream_options(*_TO_READ, *_TO_WRITE, Group.VALIDATION, "mode", "stamp", "partitioning", "create_topics")
@with_filters
def replay(
    settings: Settings,
    filters: Filters,
    sets: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="PATH=CEL", help="Give a field the expression's value. It sees raw and value."),
    ] = None,
    drops: Annotated[list[str] | None, typer.Option("--drop", metavar="PATH", help="Remove a field.")] = None,
    repair: Annotated[
        str | None, typer.Option(metavar="MODULE:FUNCTION", help="A Python function that returns the repaired event.")
    ] = None,
    schema_id: Annotated[str | None, typer.Option(metavar="ID", help="Write framed records with this schema.")] = None,
    as_version: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Check every record against this version, whichever it names.")
    ] = None,
    allow_stale: Annotated[
        bool, typer.Option("--allow-stale", help="Send an update though its key has had a later one.")
    ] = False,
    merge: Annotated[
        bool, typer.Option("--merge", help="Complete a key's latest Debezium update with the columns that it lacks.")
    ] = False,
    allow_duplicates: Annotated[
        bool, typer.Option("--allow-duplicates", help="Send a record though a uniqueness check finds it a duplicate.")
    ] = False,
    rate: Annotated[float | None, typer.Option(metavar="COUNT", help="At most this many records a second.")] = None,
    dry_run: _DryRun = False,
    unmask: Annotated[bool, typer.Option("--unmask", help="Mask nothing in the previews of a dry run.")] = False,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the ledger.", show_default=False)] = "",
    by: _By = None,
    report_format: _Format = ReportFormat.TEXT,
) -> None:
    """Send the open records that now pass, exactly once.

    \b
      validator quarantine replay --config gate.yaml --code type --field total \\
        --set 'total=double(raw.total)' --dry-run

    Exits with 1 if any of the chosen records stays open.
    """
    replay_options = ReplayOptions(
        sets=sets or (),
        drops=drops or (),
        function=repair,
        schema_id=schema_id,
        as_version=as_version,
        allow_stale=allow_stale,
        merge=merge,
        allow_duplicates=allow_duplicates,
        rate=rate,
        dry_run=dry_run,
        unmask=unmask,
        reason=reason,
        by=by,
    )
    with _job(settings, filters) as job:
        report = replay_records(job, replay_options)
    _print(report_format, report.data(), report.text())
    raise typer.Exit(ExitCode.FINDINGS if report.held.total() or report.stopped else ExitCode.FINE)


@app.command()
@with_stream_options(*_TO_READ, *_TO_WRITE)
@with_filters
def discard(
    settings: Settings,
    filters: Filters,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the ledger.")],
    everything: Annotated[bool, typer.Option("--all", help="Discard every open record, with no filter.")] = False,
    by: _By = None,
    dry_run: _DryRun = False,
    report_format: _Format = ReportFormat.TEXT,
) -> None:
    """Close open records without sending them. This cannot be undone, and erases nothing: see purge.

    \b
      validator quarantine discard --config gate.yaml --producer load-test --reason 'Test traffic'

    With --superseded it leaves open any record whose change could be lost, and then exits with 1.
    """
    if not (filters.given or everything or dry_run):
        hint = "Choose records with a filter, such as --code or --producer, or give --all."
        raise UsageError(Problem(None, "with no filter, discard would close every open record for good", hint))
    with _job(settings, filters) as job:
        report = discard_records(job, reason=reason, by=by, dry_run=dry_run)
    _print(report_format, report.data(), report.text())
    raise typer.Exit(ExitCode.FINDINGS if report.kept or report.stopped or report.release.failure else ExitCode.FINE)


@app.command()
@with_stream_options()
def history(
    settings: Settings,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From this time, or 2h for two hours ago.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Before this time.")] = None,
    report_format: _Format = ReportFormat.TEXT,
) -> None:
    """List who replayed, discarded or unmasked what, and why. Without --stream it covers all streams.

    Exits with 1 if a ledger has lost entries.
    """
    with _job(settings, Filters({"since": since, "until": until})) as job:
        report = read_history(job)
    _print(report_format, report.data(), report.text())
    raise typer.Exit(ExitCode.FINDINGS if report.losses else ExitCode.FINE)


@app.command()
@with_stream_options()
def purge(
    settings: Settings,
    foreign: Annotated[bool, typer.Option("--foreign", help="Also delete records that another tool wrote.")] = False,
    other_streams: Annotated[
        bool, typer.Option("--other-streams", help="Also delete the closed records of streams that share the topic.")
    ] = False,
    dry_run: _DryRun = False,
    report_format: _Format = ReportFormat.TEXT,
) -> None:
    """Delete closed records from Kafka. In each partition, that is all before the first open one.

    Without --stream it covers all streams.
    """
    with _job(settings, Filters({})) as job:
        reports = list(purge_records(job, foreign=foreign, other_streams=other_streams, dry_run=dry_run))
    topics, deleted = [report.data() for report in reports], sum(report.deleted for report in reports)
    data = {"dry_run": dry_run, "deleted": deleted, "topics": topics} if has_several_streams(settings) else topics[0]
    _print(report_format, data, (block for report in reports for block in report.text()))


@app.command()
@with_stream_options("delivery")
def reset_ledger(
    settings: Settings,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the ledger.")],
    by: _By = None,
    dry_run: _DryRun = False,
    report_format: _Format = ReportFormat.TEXT,
) -> None:
    """Continue after the ledger was lost. Records that it had as discarded are open again."""
    with _job(settings, Filters({})) as job:
        report = rebuild_ledger(job, reason=reason, by=by, dry_run=dry_run)
    _print(report_format, asdict(report), report.text())


def _print(report_format: ReportFormat, data: dict[str, Any], text: Iterable[Block]) -> None:
    if report_format is ReportFormat.JSON:
        print(json_document(data))
    else:
        print_text(text)


@contextmanager
def _job(settings: Settings, filters: Filters, *, bar: bool = True) -> Iterator[Job]:
    criteria = filters.load()
    with progress_bar(shown=bar) as progress:
        yield Job(settings, criteria, progress)
