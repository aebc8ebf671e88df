"""The flags by which a command without a stream reaches Kafka. They mean what they do in `run`."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from validator.commands.stream_options import require_pairs

if TYPE_CHECKING:
    from validator.settings.connection import CommandSettings

Config = Annotated[str | None, typer.Option(metavar="FILE", help="The settings file, as for `run`.")]
BootstrapServers = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Kafka brokers, for kafka:TOPIC.")]
Properties = Annotated[
    list[str] | None,
    typer.Option("-X", metavar="KEY=VALUE", help="A librdkafka property; repeat it for more.", callback=require_pairs),
]


def command_settings(
    properties: list[str] | None, sections: tuple[str, ...] = (), **flags: str | None
) -> "CommandSettings":
    from validator.settings.connection import load_command_settings

    given = {name: value for name, value in flags.items() if value is not None}
    return load_command_settings(given, properties or [], os.environ, sections)
