"""How a command deals with its process: exit codes, safe terminal output, signals and optional extras."""

import signal
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import IntEnum, StrEnum
from importlib.util import find_spec
from typing import TYPE_CHECKING

from validator.errors import InfrastructureError, Problem, UsageError

if TYPE_CHECKING:
    from rich.console import Console


class ExitCode(IntEnum):
    FINE = 0
    FINDINGS = 1
    USAGE = 2
    INFRASTRUCTURE = 3


def exit_code_for(errors: Collection[Exception]) -> ExitCode:
    """Returns the exit code of a command that went on after these errors, and has reported them."""
    if any(isinstance(error, InfrastructureError) for error in errors):
        return ExitCode.INFRASTRUCTURE
    return ExitCode.USAGE if errors else ExitCode.FINE


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def printable(text: str) -> str:
    """Escapes control characters, so that no file or payload can send commands to the terminal."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def console(*, stderr: bool = False) -> "Console":
    """Returns a Rich console that does not interpret markup in the text that it is given."""
    from rich.console import Console  # `validator --help` and `run` import this module, and never need Rich.

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Makes SIGTERM and Ctrl-C set `stop`, so that the current batch finishes and no transaction is left open.

    A second signal ends the process at once, which loses nothing either.
    """

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    before = {number: signal.signal(number, handle) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def require_extra(extra: str, module: str, subject: str) -> None:
    """Raises an error with the install command if an optional extra's module is missing."""
    if find_spec(module) is None:
        hint = f"Install it: pip install 'kafka-contract-validator[{extra}]'."
        raise UsageError(Problem(None, f"{subject} needs {module}, which is not installed", hint))
