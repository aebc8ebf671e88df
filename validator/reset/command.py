"""`validator reset`."""

from typing import Annotated

import typer

from validator.commands.stream_options import StreamOptions, with_stream_options


@with_stream_options
def reset(
    options: StreamOptions,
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
    to the group and the valid topic that the settings name now. It takes the settings that the gate runs with.
    """
    settings = options.load()

    from validator.reset.reset import describe, reset_stream

    moves = reset_stream(settings, to, partitions or (), dry_run=dry_run)
    for move in moves:
        print(describe(move))
    print("Nothing was changed." if dry_run else "The gate goes on from there when it starts.")
