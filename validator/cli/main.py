"""The `validator` command: finds the subcommand, runs it, and turns an error into a message and an exit code."""

import io
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from validator.commands.terminal import ExitCode, printable
from validator.errors import InfrastructureError, UsageError

# Each command's name, the feature package whose command.py defines it, and its line in `validator --help`.
# That module has a function with the command's name, or a Typer `app` if the command has subcommands.
COMMANDS = {
    "demo": ("demo", "See the gate at work on an embedded broker."),
    "scan": ("scan", "Show what the gate would quarantine in each topic, and write nothing."),
    "run": ("run", "Run the gate: forward valid records, quarantine the rest."),
    "reset": ("reset", "Move a stopped stream to another place in its source, once."),
    "move-consumer": ("move_consumer", "Move a consumer group to the valid topic, or back, exactly."),
    "validate": ("validate", "Check a file of events, or a topic, against a contract."),
    "init": ("init", "Draft a first contract."),
    "lint": ("lint", "Find errors, likely mistakes and breaches of policy."),
    "check": ("check", "Check whether a contract's change is safe, and for whom."),
    "register": ("register", "Add new versions to a registry."),
    "versions": ("register", "List the versions in a registry."),
    "withdraw": ("register", "Roll a version back."),
    "audit": ("audit", "Run a contract's quality checks over a file or a topic."),
    "quarantine": ("quarantine", "See why records were quarantined; replay or close them."),
    "console": ("console", "Serve web pages to see, repair and replay quarantined records."),
    "export": ("export", "Write contracts as the files that other tools read."),
}


class _GroupedHelp(TyperCommand):
    """Lists options under the heading in their `rich_help_panel`. Typer does that only in its help with boxes."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                heading = "Arguments" if parameter.param_type_name == "argument" else "Options"
                sections.setdefault(getattr(parameter, "rich_help_panel", None) or heading, []).append(row)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


class _LazyGroup(TyperGroup):
    """Imports a command's module only when that command is run, which keeps `validator --help` quick."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # Typer suggests a name from these placeholders when the user makes a typo.
        self.commands = {name: TyperCommand(name) for name in COMMANDS}

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        package, _ = COMMANDS[cmd_name]
        module = import_module(f"validator.{package}.command")
        parent = typer.Typer(rich_markup_mode=None)
        if hasattr(module, "app"):
            for subcommand in module.app.registered_commands:
                subcommand.cls = _GroupedHelp
            parent.add_typer(module.app, name=cmd_name)
        else:
            parent.command(cmd_name, cls=_GroupedHelp)(getattr(module, cmd_name.replace("-", "_")))
        return typer.main.get_group(parent).commands[cmd_name]


app = typer.Typer(
    name="validator",
    cls=_LazyGroup,
    help="Check Kafka events against their data contracts: forward the valid ones, quarantine the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # At the top, it would double the time that `--help` takes.

        print(f"validator {version('kafka-contract-validator')}")
        raise typer.Exit


@app.callback()
def _options(
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback with an error.")] = False,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A payload may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    # --debug is removed before parsing, so that it works before or after the command's name.
    arguments = [argument for argument in sys.argv[1:] if argument != "--debug"]
    try:
        app(arguments, prog_name="validator")
    except Exception as error:
        if "--debug" in sys.argv[1:]:
            sys.excepthook(type(error), error, error.__traceback__)
        lines = str(error).splitlines()
        if not isinstance(error, UsageError | InfrastructureError | OSError):
            # The text of an unexpected error is not shown, because it could quote a payload or a secret.
            lines = [f"unexpected {type(error).__name__}. Run again with --debug, and report what it shows."]
        for line in lines:
            print(f"error: {printable(line)}", file=sys.stderr)
        sys.exit(ExitCode.USAGE if isinstance(error, UsageError) else ExitCode.INFRASTRUCTURE)
