"""Defines the errors that the product raises. Bad data is not one of them: it gets a verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True, slots=True)
class Place:
    """A location in a user's file."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class Problem:
    """One mistake in a contract or a setting, with a hint on how to fix it."""

    place: Place | None
    message: str
    hint: str

    def __str__(self) -> str:
        text = f"{self.message.rstrip('.')}. {self.hint}"
        return text if self.place is None else f"{self.place}: {text}"


class Outage(Problem):
    """A contract cannot be loaded for now, because the Schema Registry that holds its schema does not answer."""

    __slots__ = ()

    def __str__(self) -> str:
        return super().__str__().rstrip()


class UsageError(Exception):
    """Something that the user wrote is wrong. Commands exit with 2."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class ContractError(UsageError):
    """A contract cannot be loaded. The text names the file, line and hint of each problem."""


class InfrastructureError(Exception):
    """A broker, registry or disk failed; no record is to blame. Commands exit with 3."""


def suggest(written: str, known: Iterable[str], *, otherwise: str | None = None) -> str:
    """Returns the hint for a name that is not one of `known`: the closest name, or else a list of them.

    Pass `otherwise` in place of that list if the names may come from a payload.
    """
    names = list(known)
    if close := get_close_matches(written, names, n=1) or get_close_matches(written.lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    if otherwise is not None:
        return otherwise
    if not names:
        return "Remove it."
    return f"Use one of: {', '.join(names[:25])}{', ...' if len(names) > 25 else '.'}"


def counted(count: int, noun: str) -> str:
    """Writes a count with its noun for a message, as in "1 record" or "2,000 records"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
