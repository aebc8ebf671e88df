"""The `validator` command. Command modules import their use case only when called, which keeps `--help` quick."""

import io
import sys
from typing import Annotated, NoReturn

import typer

from validator.audit import command as audit
from validator.check import command as check
from validator.commands.terminal import ExitCode, printable
from validator.demo import command as demo
from validator.errors import InfrastructureError, UsageError
from validator.export import command as export
from validator.init import command as init
from validator.lint import command as lint
from validator.quarantine import command as quarantine
from validator.register import command as registry
from validator.reset import command as reset
from validator.run import command as run
from validator.validate import command as validate

app = typer.Typer(
    name="validator",
    help="Check Kafka events against their data contracts: forward the valid ones, quarantine the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(demo.demo)
app.command()(run.run)
app.command()(reset.reset)
app.command()(validate.validate)
app.command()(init.init)
app.command()(lint.lint)
app.command()(check.check)
app.command()(registry.register)
app.command()(registry.versions)
app.command()(registry.withdraw)
app.command()(audit.audit)
app.add_typer(quarantine.app, name="quarantine")
app.add_typer(export.app, name="export")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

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
        # A payload's letters need not exist in the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Taken out here so that it works before or after the command's name.
    arguments = [argument for argument in sys.argv[1:] if argument != "--debug"]
    try:
        app(arguments, prog_name="validator")
    except Exception as error:
        if "--debug" in sys.argv[1:]:
            sys.excepthook(type(error), error, error.__traceback__)
        _exit_with(error)


def _exit_with(error: Exception) -> NoReturn:
    lines = str(error).splitlines()
    if not isinstance(error, UsageError | InfrastructureError | OSError):
        # Its text could quote a payload or a secret.
        lines = [f"unexpected {type(error).__name__}. Run again with --debug, and report what it shows."]
    for line in lines:
        print(f"error: {printable(line)}", file=sys.stderr)
    sys.exit(ExitCode.USAGE if isinstance(error, UsageError) else ExitCode.INFRASTRUCTURE)
