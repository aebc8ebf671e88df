"""`validator console`: the command and its flags."""

import os
import threading
from pathlib import Path
from typing import Annotated

import typer

from validator.commands.options import with_stream_options
from validator.commands.terminal import stopping_on_signals
from validator.console.server import serving_console
from validator.console.settings import DEFAULT_HOST, DEFAULT_PORT, load_console_settings
from validator.settings.declaration import Group
from validator.settings.model import Settings


@with_stream_options(Group.VERSIONS, Group.QUARANTINE, Group.SCHEMA_REGISTRY, "log_level")
def console(
    settings: Settings,
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Where to listen. Beyond loopback it needs OpenID Connect or a token."),
    ] = DEFAULT_HOST,
    port: Annotated[int, typer.Option("--port", min=0, max=65535, metavar="PORT", help="0 takes a free one.")] = (
        DEFAULT_PORT
    ),
    index: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Keep the index here, for a quicker restart.")
    ] = None,
) -> None:
    """Serve web pages on which owners see their quarantined records, and repair, replay or discard them.

    \b
      validator console --config gate.yaml

    It prints a link with a random token. VALIDATOR_CONSOLE_TOKEN sets the token.
    """
    own = load_console_settings(settings.origin.path, os.environ, host, port)
    stop = threading.Event()
    with stopping_on_signals(stop), serving_console(settings, own, index_path=index) as link:
        print(f"The console is at {link}", flush=True)
        # The wait has a timeout because a signal that another thread received does not wake this one.
        while not stop.wait(0.2):
            pass
