"""The `validator move-consumer` command."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from validator.commands.options import with_stream_options
from validator.commands.progress import progress_bar
from validator.commands.report import Block, Columns, Paragraph, Styled, print_text
from validator.commands.terminal import ReportFormat
from validator.errors import counted
from validator.move_consumer.move import Move, move_group
from validator.settings.model import LogLevel, Settings
from validator.telemetry.logs import json_logs


@with_stream_options("name", "group")
def move_consumer(
    settings: Settings,
    consumer_group: Annotated[str, typer.Argument(metavar="GROUP", help="The consumer's group. Stop it first.")],
    back: Annotated[bool, typer.Option("--back", help="Move from the valid topic to the source.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")] = False,
    report_format: Annotated[ReportFormat, typer.Option("--format", help="The report's format.")] = ReportFormat.TEXT,
) -> None:
    """Move a consumer group from the source to the valid topic, with no record repeated or missed.

    \b
      validator move-consumer billing --config gate.yaml --stream orders

    Producers and the gate keep running. If no offset is exact, it says why and changes nothing.
    """
    level = LogLevel.DEBUG if settings.log_level is LogLevel.DEBUG else LogLevel.ERROR
    with json_logs(level, settings.secrets()), progress_bar() as progress:
        move = move_group(settings, consumer_group, progress, back=back, dry_run=dry_run)
    if report_format is ReportFormat.JSON:
        print(json.dumps({**asdict(move), "dry_run": dry_run}, indent=2))
    else:
        print_text(describe(move, back=back, dry_run=dry_run))


def describe(move: Move, *, back: bool, dry_run: bool) -> list[Block]:
    headings = "Partition", f"Offset in {move.old_topic}", f"Offset in {move.new_topic}", "Valid records to read"
    rows = [
        (
            str(each.partition),
            "none" if each.old_offset is None else str(each.old_offset),
            str(each.new_offset),
            "all" if each.unread is None else f"{each.unread:,}",
        )
        for each in move.partitions
    ]
    blocks: list[Block] = [Columns([[Styled(heading, "bold") for heading in headings], *rows]), ""]
    if late := sum(each.late_replays for each in move.partitions):
        records = counted(late, "replayed record")
        if back:
            text = f"The group has not read {records} in '{move.old_topic}', whose originals it has passed."
            blocks.append(Paragraph(f"{text} To get them, let it read to the end of that topic before it moves."))
        else:
            text = f"The group will also get {records} whose invalid originals it has read"
            blocks.append(Paragraph(f"{text}, as it will after every later replay."))
    if dry_run:
        return [*blocks, "Nothing was changed."]
    isolation = "" if back else ", with isolation.level=read_committed"
    return [*blocks, Paragraph(f"Moved group '{move.group}'. Start its consumers on '{move.new_topic}'{isolation}.")]
