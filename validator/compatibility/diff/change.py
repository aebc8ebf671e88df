"""One difference between two versions of a contract, and helpers for the sentence that describes it."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from validator.compatibility.rulebook import ChangeId
from validator.errors import Place

_MAX_LISTED = 8
_MAX_TEXT_LENGTH = 120


@dataclass(frozen=True)
class Change:
    id: ChangeId
    # Dotted, or "" for the whole contract.
    field: str
    # A whole sentence.
    summary: str
    place: Place | None = None
    # The name of the rule, check or consumer that changed, if the change is to one of those.
    name: str = ""
    # The fields that this rule or check reads.
    columns: tuple[str, ...] = ()
    # The field that replaces this one, whether that is known or guessed.
    successor: str | None = None
    # The change was seen in a shape that shows only part of its schema, so it may be just another way to write the same
    # schema. It is reported only if a proof finds a gap.
    uncertain: bool = False
    # What to do about it, if the usual advice for its id does not fit.
    advice: str = ""


def is_within(field: str, outer: str) -> bool:
    """Whether `field` is `outer` or lies inside it. Everything lies inside the event, whose path is ""."""
    return field == outer or not outer or field.startswith((f"{outer}.", f"{outer}["))


def overlaps(field: str, other: str) -> bool:
    return is_within(field, other) or is_within(other, field)


def format_value(value: object) -> str:
    """Formats a value from a contract for a message. Long strings are cut short."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return f"{value:f}" if abs(value.adjusted()) < 30 else str(value)
    if isinstance(value, str) and not isinstance(value, StrEnum):
        return in_quotes(value if len(value) <= _MAX_TEXT_LENGTH else f"{value[:_MAX_TEXT_LENGTH]}...")
    return str(value)


def in_quotes(text: str) -> str:
    """Puts text in quotes of a kind that it does not hold, so that a reader and the Markdown report see its end."""
    mark = next((mark for mark in "'\"`" if mark not in text), "'")
    return f"{mark}{text}{mark}"


def format_list(values: Iterable[object]) -> str:
    """Formats values as "a, b and c". A long list ends in "and 3 more"."""
    words = list(map(format_value, values))
    if len(words) > _MAX_LISTED:
        words[_MAX_LISTED:] = [f"{len(words) - _MAX_LISTED} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def some_of(names: list[str]) -> str:
    """Formats names without quotes, as "a, b, c". A long list ends in "and 3 more"."""
    more = len(names) - _MAX_LISTED
    return ", ".join(names[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")


def describe_change(what: str, before: object, after: object) -> str:
    """Returns a clause that says that a setting was added, removed or changed."""
    if before is None:
        return f"{what} {format_value(after)} was added"
    if after is None:
        return f"{what} {format_value(before)} was removed"
    return f"{what} went from {format_value(before)} to {format_value(after)}"


def same_words(before: str | None, after: str | None) -> bool:
    """Whether two texts are equal apart from white space, so that re-wrapping one is no change."""
    return (before or "").split() == (after or "").split()
