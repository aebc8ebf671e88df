"""`validator export`: write contracts as the files that other tools read. Each kind is one subcommand."""

import sys
from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from validator.commands.options import BootstrapServers, Config, Properties, command_settings
from validator.commands.terminal import printable

if TYPE_CHECKING:
    from validator.settings.model import Connection

app = typer.Typer(help="Write contracts as the files that other tools read.", no_args_is_help=True)

OneContract = Annotated[
    str,
    typer.Argument(metavar="PATH", help="A contract or schema file, or one contract's folder for its newest version."),
]
Output = Annotated[
    str | None, typer.Option("--output", "-o", metavar="PATH", help="Write this file. Default: standard output.")
]
Watched = Annotated[
    str | None,
    typer.Argument(
        metavar="PATH", help="A contract, a folder of them or a registry. Without it: defaults for any contract."
    ),
]
Runbook = Annotated[
    str | None,
    typer.Option("--runbook-url", metavar="URL", help="Link each alert to your copy of the manual's page on alerts."),
]


class RuleFormat(StrEnum):
    PROMETHEUS = "prometheus"
    PROMETHEUS_RULE = "prometheus-rule"


@app.command("json-schema")
def json_schema(path: OneContract, output: Output = None) -> None:
    """A JSON Schema that gives the gate's verdicts."""
    from validator.export.files import newest_contract
    from validator.export.json_schema import as_json_schema

    export = as_json_schema(newest_contract(path))
    _deliver(export.text, output, path, export.losses)


@app.command()
def avro(path: OneContract, output: Output = None) -> None:
    """An Avro schema for the contract's events."""
    from validator.export.avro import as_avro
    from validator.export.files import newest_contract

    export = as_avro(newest_contract(path))
    _deliver(export.text, output, path, export.losses)


@app.command()
def odcs(path: OneContract, output: Output = None) -> None:
    """An ODCS document that loads back as the same contract."""
    from validator.export.files import export_odcs

    _deliver(export_odcs(path).text, output, path)


@app.command()
def fixtures(
    path: OneContract,
    output: Output = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed gives other events.")] = 0,
    count: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="How many valid events.")] = 10,
) -> None:
    """Valid events, and one that breaks each promise."""
    from validator.export.files import newest_contract
    from validator.export.fixtures import make_fixtures

    made = make_fixtures(newest_contract(path), seed=seed, count=count)
    _deliver(made.text(), output, path)
    _tell("not generated", made.not_generated)


@app.command()
def docs(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A contract, a folder of them or a registry.")],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="Write the whole site. Default: print the Markdown."),
    ] = None,
    title: Annotated[str, typer.Option(metavar="TEXT", help="The catalogue's name.")] = "Data contracts",
    config: Config = None,
    bootstrap_servers: BootstrapServers = None,
    properties: Properties = None,
) -> None:
    """A searchable HTML catalogue, Markdown and a JSON index."""
    from validator.export.catalogue.pages import markdown_document
    from validator.export.catalogue.site import read_index, save_site

    connection = _connection(path, config, bootstrap_servers, properties)
    index, untraced = read_index(path, title, connection)
    if output in (None, "-"):
        _deliver(markdown_document(index), None)
    else:
        print(f"Wrote the catalogue. Open {printable(str(save_site(index, str(output))))}", file=sys.stderr)
    _tell("not traced", untraced)


@app.command()
def alerts(
    path: Watched = None,
    output: Output = None,
    form: Annotated[
        RuleFormat, typer.Option("--format", help="A rule file, or resources for the Prometheus Operator.")
    ] = RuleFormat.PROMETHEUS,
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A label by which the Operator finds the resources.")
    ] = None,
    runbook: Runbook = None,
    config: Config = None,
    bootstrap_servers: BootstrapServers = None,
    properties: Properties = None,
) -> None:
    """Prometheus alerting rules. They are labelled with each contract's owner."""
    from validator.export.monitoring.files import export_alerts

    connection = _connection(path, config, bootstrap_servers, properties)
    as_resource = form is RuleFormat.PROMETHEUS_RULE
    export = export_alerts(path, runbook, as_resource=as_resource, labels=label or (), connection=connection)
    _deliver(export.text, output, path, export.losses)


@app.command()
def grafana(
    path: Watched = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="A provisioning folder. Default: print the dashboard."),
    ] = None,
    datasource: Annotated[
        str, typer.Option(metavar="UID", help="The Prometheus data source that the alerts ask.")
    ] = "prometheus",
    runbook: Runbook = None,
    config: Config = None,
    bootstrap_servers: BootstrapServers = None,
    properties: Properties = None,
) -> None:
    """A Grafana dashboard and Grafana-managed alert rules."""
    from validator.export.monitoring.files import export_grafana, save_provisioning

    connection = _connection(path, config, bootstrap_servers, properties)
    provisioning = export_grafana(path, runbook, datasource, connection)
    if output in (None, "-"):
        _deliver(provisioning.dashboard, None, losses=["the alert rules, which need --output FOLDER"])
    else:
        save_provisioning(provisioning, str(output))
        _tell("not carried", provisioning.losses)


@app.command("contract-schema")
def contract_schema(output: Output = None) -> None:
    """The schema of the contract format, for editors."""
    from validator.export.contract_schema import contract_schema_text

    _deliver(contract_schema_text(), output)


def _connection(
    path: str | None, config: str | None, bootstrap_servers: str | None, properties: list[str] | None
) -> "Connection | None":
    """Settings that no file on disk needs must not be able to fail its export."""
    if path is None or not path.startswith("kafka:"):
        return None
    return command_settings(properties, config=config, bootstrap_servers=bootstrap_servers).connection


def _deliver(text: str, output: str | None, source: str | None = None, losses: Iterable[str] = ()) -> None:
    if output in (None, "-"):
        # As UTF-8 whatever the locale, since it is a file's content.
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    else:
        from validator.export.files import save

        save(text, str(output), source)
    _tell("not carried", losses)


def _tell(heading: str, remarks: Iterable[str]) -> None:
    for remark in remarks:
        print(f"{heading}: {printable(remark)}", file=sys.stderr)
