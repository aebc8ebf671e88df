"""`validator init`: draft a first contract."""

import sys
from typing import Annotated

import typer

from validator.commands.options import BootstrapServers, Config, Properties, command_settings
from validator.commands.terminal import printable


def init(
    sample: Annotated[
        str,
        typer.Argument(
            metavar="SAMPLE",
            help="A file of events (- is standard input), a schema file, kafka:TOPIC, or subject:NAME of a registry.",
        ),
    ],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="Write this new file. Default: standard output."),
    ] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Default: the sample's name.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="COUNT", min=1, help="Records to read. Default: all of a file, a topic's newest 10000."),
    ] = None,
    suggest_values: Annotated[
        bool, typer.Option("--suggest-values", help="Offer values from the sample as allowed_values, in comments.")
    ] = False,
    schema_registry: Annotated[
        str | None, typer.Option(metavar="URL", help="The Schema Registry, for a subject or a framed topic.")
    ] = None,
    bootstrap_servers: BootstrapServers = None,
    config: Config = None,
    properties: Properties = None,
) -> None:
    """Draft a first contract. It can start from sample events, a topic, a schema or a Schema Registry subject."""
    from validator.init.init import draft_contract, save

    output = None if output == "-" else output
    flags = {"config": config, "bootstrap_servers": bootstrap_servers, "schema_registry": schema_registry}
    text, draft = draft_contract(
        sample,
        lambda: command_settings(properties, (), **flags),
        name=name,
        output=output,
        limit=limit,
        suggest_values=suggest_values,
    )
    if output is None:
        # As UTF-8 whatever the locale, since it is a file's content.
        sys.stdout.buffer.write(text.encode())
        return
    written = save(text, draft, output)
    for line in (f"Wrote {', '.join(written)} from {draft.origin}.", *draft.notes):
        print(printable(line), file=sys.stderr)
