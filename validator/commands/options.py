"""The flags that describe a stream, written once for every command that works on one.

Values stay text here. The settings loader checks them, so a flag, a variable and a key in a file follow one rule.
"""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from validator.errors import Place, Problem, UsageError

if TYPE_CHECKING:
    from validator.settings.model import Settings

# Setting: (what the flag takes, or None for a switch; its help).
_FLAGS: dict[str, tuple[str | None, str]] = {
    "config": ("FILE", "A YAML file of these settings, with any number of streams."),
    "stream": ("NAME", "Only this stream of the file."),
    "bootstrap_servers": ("HOST:PORT", "Kafka brokers, separated by commas."),
    "contracts": ("PATH", "A contract file, a folder of them, or a registry: a folder or kafka:TOPIC."),
    "reload_interval": ("TIME", "How often to look for changed contracts; 0s for never. Default: 1s."),
    "contract": ("NAME", "Which contract, if there are several."),
    "types": ("TYPE=NAME,...", "The contract for each type of event, if the topic holds several."),
    "type_header": ("NAME", "The header in which a record names its type."),
    "type_field": ("PATH", "A field that names the type, in place of a header."),
    "key_contract": ("NAME", "A contract for the record's key."),
    "shadow": ("PATH", "A contract to try beside the enforced one. It shows only in metrics."),
    "source": ("TOPIC", "The topic to read."),
    "valid": ("TOPIC", "Where valid records go."),
    "quarantine": ("TOPIC", "Where invalid records go, with the reasons."),
    "mode": ("MODE", "enforce (default), or observe: forward everything and count what would fail."),
    "delivery": ("KIND", "exactly-once (default) or at-least-once."),
    "start": (
        "WHEN",
        "Where a new stream starts: earliest, latest, or a time such as 2026-03-01T09:00:00Z.",
    ),
    "skip_retention_gap": (None, "Go on when retention has removed records that were never read."),
    "create_topics": (None, "Create the valid and quarantine topics, and add partitions when the source grows."),
    "exit_at_end": (None, "Exit once the records that were there at the start are done."),
    "name": ("NAME", "The stream's name in logs and metrics. Default: the source topic."),
    "group": ("GROUP", "The consumer group. Default: validator.<name>."),
    "instance": ("ID", "This process's own lasting name within the group. Default: the host name."),
    "version": ("VERSION", "The contract version for records that name none. Default: the newest in effect."),
    "version_header": ("NAME", "The header in which a record names its version. Default: contract-version."),
    "version_field": ("PATH", "A field that names the version, in place of the header."),
    "version_wait": ("TIME", "How long to wait for a version above the newest. Default: 30s."),
    "tombstones": ("ACTION", "pass (default) or quarantine."),
    "oversized": ("ACTION", "For a record that no output takes: pause (default), or omit its largest part."),
    "stamp": (None, "Add headers to valid records that name the contract and version."),
    "partitioning": ("BY", "source (default) keeps the partition number; key hashes the key as Java does."),
    "max_record_bytes": ("SIZE", "A larger value is quarantined unread. Default: 32MiB."),
    "reject_repeated_keys": (None, "Quarantine a record in which an object repeats a key. Default: on."),
    "references": ("TABLE=SOURCE,...", "A file or kafka:TOPIC for each table that a check refers to."),
    "uniqueness_limit": ("COUNT", "The most uniqueness keys in memory; others go to disk. Default: 2000000."),
    "breaker_rate": ("FRACTION", "Pause when more than this share of records fails, such as 0.2."),
    "breaker_min_records": ("COUNT", "The fewest records on which the breaker acts. Default: 100."),
    "semantics": ("KIND", "events, or updates: a later record replaces an earlier one with the same key."),
    "producer_header": ("NAME", "The header in which a record names its producer. Default: producer."),
    "schema_registry": ("URL", "Where the schemas of framed records come from; several with commas."),
    "schema_registry_user": ("NAME", "For basic authentication."),
    "schema_registry_password": ("SECRET", "Its password. Safer as a variable."),
    "schema_registry_token": ("SECRET", "A bearer token. Safer as a variable."),
    "schema_registry_ca": ("FILE", "PEM certificates to trust in place of the system's."),
    "schema_registry_certificate": ("FILE", "A PEM certificate, for mutual TLS."),
    "schema_registry_key": ("FILE", "Its private key."),
    "schema_registry_key_password": ("SECRET", "That key's password. Safer as a variable."),
    "schema_registry_timeout": ("TIME", "For one request. Default: 5s."),
    "schema_map": ("FILE", "A schema file for each id, asked before any registry."),
    "batch_records": ("COUNT", "The most records in one commit. Default: 10000."),
    "batch_bytes": ("SIZE", "A batch closes at this size. Default: 16MiB."),
    "batch_time": ("TIME", "A batch closes after this time. Default: 100ms."),
    "transaction_timeout": ("TIME", "How long a crashed process can hold up readers. Default: 30s."),
    "metrics_port": ("PORT", "Serve /metrics, /healthz and /readyz on this port, such as 9464."),
    "metrics_host": ("ADDRESS", "The address to serve them on. Default: 127.0.0.1."),
    "log_level": ("LEVEL", "debug, info (default), warning or error."),
}
# These switches also have a `--no-` form.
_ON_BY_DEFAULT = {"reject_repeated_keys"}


@dataclass(frozen=True, repr=False)
class StreamOptions:
    """What the command line said, not yet checked."""

    flags: dict[str, str]
    properties: list[str]

    def load(self) -> "Settings":
        from validator.settings.loading import load_settings

        return load_settings(self.flags, self.properties, os.environ)


def with_stream_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the stream flags after its own. They reach it as its first argument, a `StreamOptions`."""

    def call(properties: list[str] | None, **arguments: Any) -> None:
        flags = {name: str(value) for name in _FLAGS if (value := arguments.pop(name)) is not None}
        command(StreamOptions(flags, properties or []), **arguments)

    _, *own = inspect.signature(command).parameters.values()
    parameters = [*own, *(_flag(name, *details) for name, details in _FLAGS.items()), _property_flag()]
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    # Typer reads a command's flags from these two.
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def _flag(name: str, takes: str | None, help_text: str) -> inspect.Parameter:
    flag = name.replace("_", "-")
    flags = f"--{flag}/--no-{flag}" if name in _ON_BY_DEFAULT else f"--{flag}"
    option = typer.Option(flags, metavar=takes, help=help_text, show_default=False)
    return _parameter(name, Annotated[bool | None, option] if takes is None else Annotated[str | None, option])


def _property_flag() -> inspect.Parameter:
    help_text = "A librdkafka property; repeat it for more. Prefix consumer. or producer. for one client only."
    option = typer.Option("-X", metavar="KEY=VALUE", help=help_text, callback=require_pairs)
    return _parameter("properties", Annotated[list[str] | None, option])


def _parameter(name: str, annotation: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def require_pairs(properties: list[str] | None) -> list[str] | None:
    # Checked while parsing: given `-X sasl.password SECRET`, the parser would go on to quote the stray argument.
    if any("=" not in pair for pair in properties or ()):
        raise UsageError(Problem(Place("-X"), "a property has no value", "Write -X name=value, with no spaces."))
    return properties


if TYPE_CHECKING:
    from validator.settings.loading import CommandSettings

Config = Annotated[str | None, typer.Option(metavar="FILE", help="The settings file, as for `run`.")]
BootstrapServers = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Kafka brokers, for kafka:TOPIC.")]
Properties = Annotated[
    list[str] | None,
    typer.Option("-X", metavar="KEY=VALUE", help="A librdkafka property; repeat it for more.", callback=require_pairs),
]


def command_settings(
    properties: list[str] | None, sections: tuple[str, ...] = (), **flags: str | None
) -> "CommandSettings":
    from validator.settings.loading import load_command_settings

    given = {name: value for name, value in flags.items() if value is not None}
    return load_command_settings(given, properties or [], os.environ, sections)
