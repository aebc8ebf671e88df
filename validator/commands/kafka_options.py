"""The flags with which a command reaches Kafka. They do not need the settings model, which is slow to import."""

from typing import Annotated

import typer

from validator.errors import Place, Problem, UsageError


def require_pairs(properties: list[str] | None) -> list[str] | None:
    # This runs during parsing. Given `-X sasl.password SECRET`, the parser would go on to quote the stray secret.
    if any("=" not in pair for pair in properties or ()):
        raise UsageError(Problem(Place("-X"), "a property has no value", "Write -X name=value, with no spaces."))
    return properties


# A command without a stream, such as `check`, declares these three to reach Kafka.
Config = Annotated[
    str | None, typer.Option(metavar="FILE", help="The settings file, as for `run`.", rich_help_panel="Kafka")
]
BootstrapServers = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Kafka brokers, for kafka:TOPIC.", rich_help_panel="Kafka")
]
Properties = Annotated[
    list[str] | None,
    typer.Option(
        "-X",
        metavar="KEY=VALUE",
        help="A librdkafka property; repeat it for more.",
        callback=require_pairs,
        rich_help_panel="Kafka",
    ),
]
