"""Reads a cron expression. It accepts what a Kubernetes CronJob accepts."""

import re

from validator.files.documents.nodes import Node
from validator.loaders.native import values
from validator.loaders.native.values import InvalidValue, quoted

_CRON_WORDS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_CRON_FIELDS: tuple[tuple[str, int, int, tuple[str, ...]], ...] = (
    ("minute", 0, 59, ()),
    ("hour", 0, 23, ()),
    ("day of the month", 1, 31, ()),
    ("month", 1, 12, ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")),
    ("day of the week", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)
_CRON_TERM = re.compile(r"(?:[*?]|([0-9]{1,2}|[a-z]{3})(?:-([0-9]{1,2}|[a-z]{3}))?)(?:/0?[1-9][0-9]?)?")


def cron(node: Node) -> str:
    written = values.text(node)
    if written.lower() in _CRON_WORDS:
        return written.lower()
    parts = written.split()
    if len(parts) != len(_CRON_FIELDS):
        raise values.expected("five cron fields", node, 'Write it like "0 5 * * *", or "@daily".')
    for part, (name, low, high, words) in zip(parts, _CRON_FIELDS, strict=True):
        if not all(_is_cron_term(term, low, high, words) for term in part.lower().split(",")):
            raise InvalidValue(
                f"cannot have {quoted(part)} as its {name}", f"Use {low} to {high}, a range, a step or *."
            )
    return " ".join(parts)


def _is_cron_term(term: str, low: int, high: int, words: tuple[str, ...]) -> bool:
    match = _CRON_TERM.fullmatch(term)
    if match is None or any(end.isalpha() and end not in words for end in match.groups("")):
        return False
    ends = [words.index(end) + low if end in words else int(end) for end in match.groups() if end]
    return [low, *ends, high] == sorted([low, *ends, high])
