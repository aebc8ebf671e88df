"""`validator export`: write contracts as the files that other tools read. Each kind is one subcommand."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

from validator.commands.options import BootstrapServers, Config, Properties, command_settings
from validator.commands.subjects import reads_subjects
from validator.commands.terminal import printable, require_extra
from validator.errors import Place, Problem, UsageError
from validator.export.avro import as_avro
from validator.export.contract_schema import contract_schema_text
from validator.export.files import export_odcs, newest_contract, save
from validator.export.fixtures import make_fixtures
from validator.export.json_schema import as_json_schema
from validator.export.monitoring.groups import alert_groups
from validator.export.monitoring.prometheus import prometheus_rule, rule_file
from validator.settings.model import Connection

app = typer.Typer(help="Write contracts as the files that other tools read.", no_args_is_help=True)

OneContract = Annotated[
    str,
    typer.Argument(metavar="PATH", help="A contract or schema file, subject:NAME, or one contract's folder."),
]
Output = Annotated[
    str | None, typer.Option("--output", "-o", metavar="PATH", help="Write this file. Default: standard output.")
]
AnyContracts = Annotated[
    str | None,
    typer.Argument(
        metavar="PATH", help="A contract, a folder of them or a registry. Without it: defaults for any contract."
    ),
]
Runbook = Annotated[
    str | None,
    typer.Option("--runbook-url", metavar="URL", help="Link each alert to your copy of docs/guides/monitoring.md."),
]


@app.command("json-schema")
@reads_subjects
def json_schema(path: OneContract, output: Output = None) -> None:
    """A JSON Schema that gives the gate's verdicts."""

    export = as_json_schema(newest_contract(path))
    _deliver(export.text, output, path, export.losses)


@app.command()
@reads_subjects
def avro(path: OneContract, output: Output = None) -> None:
    """An Avro schema for the contract's events."""

    export = as_avro(newest_contract(path))
    _deliver(export.text, output, path, export.losses)


@app.command()
@reads_subjects
def odcs(path: OneContract, output: Output = None) -> None:
    """An ODCS document that loads back as the same contract."""

    _deliver(export_odcs(path).text, output, path)


@app.command()
@reads_subjects
def fixtures(
    path: OneContract,
    output: Output = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed gives other events.")] = 0,
    count: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="How many valid events.")] = 10,
) -> None:
    """Valid events, and one that breaks each constraint."""

    made = make_fixtures(newest_contract(path), seed=seed, count=count)
    _deliver(made.text(), output, path)
    _tell("not generated", made.not_generated)


@app.command()
@reads_subjects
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

    from validator.export.catalogue import pages, site  # Jinja is slow to import, and only this export needs it.

    connection = _connection(path, config, bootstrap_servers, properties)
    index, untraced = site.read_index(path, title, connection)
    if output in (None, "-"):
        _deliver(pages.markdown_document(index), None)
    else:
        print(f"Wrote the catalogue. Open {printable(str(site.save_site(index, str(output))))}", file=sys.stderr)
    _tell("not traced", untraced)


@app.command()
@reads_subjects
def alerts(
    path: AnyContracts = None,
    output: Output = None,
    form: Annotated[
        Literal["prometheus", "prometheus-rule"],
        typer.Option("--format", help="A rule file, or resources for the Prometheus Operator."),
    ] = "prometheus",
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A label by which the Operator finds the resources.")
    ] = None,
    runbook: Runbook = None,
    config: Config = None,
    bootstrap_servers: BootstrapServers = None,
    properties: Properties = None,
) -> None:
    """Prometheus alerting rules. They are labelled with each contract's owner."""

    connection = _connection(path, config, bootstrap_servers, properties)
    if label and form == "prometheus":
        raise UsageError(Problem(None, "--label is for a Kubernetes resource", "Add --format prometheus-rule."))
    (groups, losses), page = alert_groups(path, connection), _runbook_page(runbook)
    text = rule_file(groups, page) if form == "prometheus" else prometheus_rule(groups, page, label or ())
    _deliver(text, output, path, losses)


@app.command()
@reads_subjects
def grafana(
    path: AnyContracts = None,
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

    connection = _connection(path, config, bootstrap_servers, properties)
    require_extra("grafana", "grafana_foundation_sdk", "this export")
    from validator.export.monitoring.grafana import DASHBOARD, provisioning_files  # The SDK is an optional extra.

    if not re.fullmatch(r"[\w-]{1,40}", datasource, re.ASCII):
        hint = "Give the `uid` of the Prometheus data source, which ends the address of its settings page."
        raise UsageError(Problem(None, f"--datasource '{datasource}' is not a uid", hint))
    groups, losses = alert_groups(path, connection)
    files = provisioning_files(groups, _runbook_page(runbook), datasource)
    if output is None or output == "-":
        _deliver(files[DASHBOARD], None, losses=["the alert rules, which need --output FOLDER"])
        return
    if Path(output).is_file() or Path(output).suffix in (".json", ".yaml", ".yml"):
        raise UsageError(Problem(Place(output), "this export is several files", "Give --output a folder."))
    for name, text in files.items():
        save(text, str(Path(output, name)))
    _tell("not carried", losses)


@app.command("contract-schema")
def contract_schema(output: Output = None) -> None:
    """The schema of the contract format, for editors."""

    _deliver(contract_schema_text(), output)


def _connection(
    path: str | None, config: str | None, bootstrap_servers: str | None, properties: list[str] | None
) -> Connection | None:
    """Loads the settings only for a registry in Kafka, so that bad ones cannot fail the export of a file."""
    if path is None or not path.startswith("kafka:"):
        return None
    return command_settings(properties, config=config, bootstrap_servers=bootstrap_servers).connection


def _runbook_page(runbook: str | None) -> str | None:
    """Returns the URL without its fragment, since each alert adds its own."""
    if runbook and not re.fullmatch(r"https?://[^\s/#]\S*", runbook, re.IGNORECASE):
        hint = "Give one that starts with https://, or leave it out: each alert says what to do."
        raise UsageError(Problem(None, "--runbook-url is not an absolute URL, so a pager could not open it", hint))
    return runbook and runbook.partition("#")[0]


def _deliver(text: str, output: str | None, source: str | None = None, losses: Iterable[str] = ()) -> None:
    if output in (None, "-"):
        # This is a file's content, so it is UTF-8 whatever the locale.
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    else:
        save(text, str(output), source)
    _tell("not carried", losses)


def _tell(heading: str, remarks: Iterable[str]) -> None:
    for remark in remarks:
        print(f"{heading}: {printable(remark)}", file=sys.stderr)
