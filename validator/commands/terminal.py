"""What every command shares: exit codes, and showing users' text as text."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum, StrEnum
from importlib.util import find_spec
from typing import TYPE_CHECKING

from validator.errors import Problem, UsageError

if TYPE_CHECKING:
    from rich.console import Console


class ExitCode(IntEnum):
    FINE = 0
    FINDINGS = 1
    USAGE = 2
    INFRASTRUCTURE = 3


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def printable(text: str) -> str:
    """Spells out control characters, so that no file or payload can steer the terminal."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup in the text that it is given."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """The first signal lets the batch under way finish. A second one ends the process, which is as safe."""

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
    if find_spec(module) is None:
        hint = f"Install it: pip install 'kafka-contract-validator[{extra}]'."
        raise UsageError(Problem(None, f"{subject} needs {module}, which is not installed", hint))
