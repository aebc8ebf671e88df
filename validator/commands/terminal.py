"""What every command shares: exit codes, and showing users' text as text."""

from enum import IntEnum, StrEnum
from typing import TYPE_CHECKING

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
