"""The `validator reset` command."""

import re
import threading
from collections.abc import Collection
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from validator.commands.options import with_stream_options
from validator.errors import Place, Problem, UsageError
from validator.kafka.clients import Clients
from validator.kafka.reset import Move, Reset, Target
from validator.settings.model import Delivery, LogLevel, Settings, Start
from validator.streams.discovery import find_streams
from validator.telemetry.logs import json_logs


@with_stream_options("name", "group", "mode", "partitioning", "create_topics")
def reset(
    settings: Settings,
    to: Annotated[
        str,
        typer.Option(metavar="WHERE", help="earliest, latest, current, offset:N, or a time (2026-03-01T09:00:00Z)."),
    ],
    partitions: Annotated[
        list[int] | None, typer.Option("--partition", metavar="NUMBER", help="Only this partition; repeat it for more.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")] = False,
) -> None:
    """Move a stopped stream to another place in its source, once.

    \b
      validator reset --config gate.yaml --to 2026-03-01T09:00:00Z --dry-run

    Moving back delivers records again, and moving forward skips them. `--to current` keeps the position, and hands it
    to the group and the valid topic that the settings name now.
    """
    moves = reset_stream(settings, to, partitions or (), dry_run=dry_run)
    for move in moves:
        print(describe_move(move))
    print("Nothing was changed." if dry_run else "The gate goes on from there when it starts.")


def reset_stream(settings: Settings, to: str, partitions: Collection[int], *, dry_run: bool) -> list[Move]:
    target, stop = _parse_target(to), threading.Event()
    # Taking a gate's transactional id would fence that gate, so the checkpoints are written without a transaction.
    stream = settings.only_stream().model_copy(update={"delivery": Delivery.AT_LEAST_ONCE})
    with json_logs(LogLevel.DEBUG if settings.log_level is LogLevel.DEBUG else LogLevel.ERROR, settings.secrets()):
        # This refuses a topic that matches a pattern, but is one of its outputs.
        find_streams(settings)
        clients = Clients(settings.model_copy(update={"create_topics": False}) if dry_run else settings, stream)
        return Reset(clients, stop).move(target, partitions, dry_run=dry_run)


def describe_move(move: Move) -> str:
    partition, old, new = move
    if old is None:
        return f"Partition {partition}: starts at offset {new}."
    if old == new:
        return f"Partition {partition}: stays at offset {new}."
    effect = "delivered again" if new < old else "skipped"
    records = "1 record is" if abs(new - old) == 1 else f"{abs(new - old):,} records are"
    return f"Partition {partition}: from offset {old} to {new}, so up to {records} {effect}."


def _parse_target(text: str) -> Target:
    if text.lower() == "current":
        return "current"
    # The prefix is needed, since digits alone can be a date.
    if offset := re.fullmatch(r"offset:([0-9]{1,19})", text.lower()):
        return int(offset[1])
    try:
        target: Start = TypeAdapter(Start).validate_python(text)
    except ValidationError:
        hint = "Use earliest, latest, current, offset:N, a date, or a time with its zone (2026-03-01T09:00:00Z)."
        raise UsageError(Problem(Place("--to"), f"'{text}' is not a place in a topic", hint)) from None
    return target
