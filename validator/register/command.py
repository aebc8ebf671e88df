"""`validator register`, `versions` and `withdraw`."""

import getpass
import os
from contextlib import closing
from typing import Annotated

import typer

from validator.check import RevisionChecker
from validator.clock import present
from validator.commands.options import BootstrapServers, Config, Properties, command_settings
from validator.commands.subjects import reads_subjects
from validator.commands.terminal import ExitCode, ReportFormat
from validator.errors import Problem, UsageError
from validator.register.register import Request, register_versions
from validator.register.report import print_registered, print_versions, print_withdrawn
from validator.register.versions import list_versions, withdraw_version
from validator.registry.store import Store, open_store

# In a CI job the system user is the same for everybody, so these come first.
_CI_VARIABLES = ("GITHUB_ACTOR", "GITLAB_USER_LOGIN")

_Registry = Annotated[
    str | None,
    typer.Option(metavar="FOLDER|kafka:TOPIC", help="The registry. Default: `contracts` in the settings."),
]
_Author = Annotated[str | None, typer.Option(metavar="NAME", help="Who did it. Default: the CI or system user.")]
_Format = Annotated[ReportFormat, typer.Option("--format", help="The report's format.")]


@reads_subjects
def register(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Contract files, or folders of them.")],
    registry: _Registry = None,
    immediately: Annotated[
        bool, typer.Option("--immediately", help="Let a stricter version apply at once, without an effective_from.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Do not assume that producers send only declared fields.")
    ] = False,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="The policy. Default: the policy.yaml nearest to each contract.")
    ] = None,
    author: _Author = None,
    report_format: _Format = ReportFormat.TEXT,
    config: Config = None,
    bootstrap_servers: BootstrapServers = None,
    properties: Properties = None,
) -> None:
    """Add new versions to a registry. They must pass lint, policy and the compatibility check.

    Exits with 0 if every version is now there, 1 if one was refused, and 2 if a contract cannot be loaded.
    """

    request = Request(paths, _author(author), RevisionChecker(strict, present(None)), policy, immediately)
    with closing(_open_registry(registry, config, bootstrap_servers, properties)) as store:
        result = register_versions(request, store)
    print_registered(result, store.location, report_format)
    raise typer.Exit(ExitCode.FINDINGS if result.refused else ExitCode.FINE)


@reads_subjects
def versions(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this contract.")] = None,
    registry: _Registry = None,
    report_format: _Format = ReportFormat.TEXT,
    config: Config = None,
    bootstrap_servers: BootstrapServers = None,
    properties: Properties = None,
) -> None:
    """List the versions in a registry. It shows who added each and when, and which one is current."""

    with closing(_open_registry(registry, config, bootstrap_servers, properties)) as store:
        print_versions(list_versions(name, store, present(None)), report_format)


def withdraw(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The contract.")],
    version: Annotated[str, typer.Argument(metavar="VERSION", help="The version to take back.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the registry.")],
    registry: _Registry = None,
    author: _Author = None,
    report_format: _Format = ReportFormat.TEXT,
    config: Config = None,
    bootstrap_servers: BootstrapServers = None,
    properties: Properties = None,
) -> None:
    """Roll a version back. Running gates stop using it; nothing is checked, and its history is kept."""

    with closing(_open_registry(registry, config, bootstrap_servers, properties)) as store:
        done = withdraw_version(name, version, store, reason=reason, author=_author(author), now=present(None))
    print_withdrawn(done, report_format)


def _open_registry(
    registry: str | None, config: str | None, servers: str | None, properties: list[str] | None
) -> Store:

    settings = command_settings(properties, config=config, bootstrap_servers=servers, contracts=registry)
    if not settings.contracts:
        raise UsageError(Problem(None, "no registry is named", "Give --registry FOLDER or --registry kafka:TOPIC."))
    return open_store(settings.contracts, settings.connection)


def _author(given: str | None) -> str:
    """Names who runs the command. The name is a note for people, and no proof of identity."""
    if named := given or next(filter(None, map(os.environ.get, _CI_VARIABLES)), None):
        return named
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a user id that has no name.
        return "unknown"
