"""Readers of single values. Each works from the text as written, and raises `InvalidValue` if it is wrong."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Generic, TypeVar

from validator.contract.shape import EACH
from validator.contract.timestamps import Instant, parse_duration, parse_rfc3339
from validator.contract.version import Version
from validator.errors import suggest
from validator.files.documents.nodes import ListNode, Node, ScalarNode

E = TypeVar("E", bound=StrEnum)

_LONGEST_SHOWN = 80
_LARGEST_COUNT = 2**63 - 1
_NUMBER = re.compile(r"[-+]?(?:[0-9][0-9_]{0,400}(?:\.[0-9]{0,400})?|\.[0-9]{1,400})(?:[eE][-+]?[0-9]{1,3})?")
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_CRON_WORDS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_CRON_FIELDS: tuple[tuple[str, int, int, tuple[str, ...]], ...] = (
    ("minute", 0, 59, ()),
    ("hour", 0, 23, ()),
    ("day of the month", 1, 31, ()),
    ("month", 1, 12, ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")),
    ("day of the week", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)
_CRON_TERM = re.compile(r"(?:[*?]|([0-9]{1,2}|[a-z]{3})(?:-([0-9]{1,2}|[a-z]{3}))?)(?:/0?[1-9][0-9]?)?")


class InvalidValue(Exception):
    """A value is wrong. The key's name is put before `message`, as in "'minimum' must be a number"."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


def quoted(written: str) -> str:
    short = written if len(written) <= _LONGEST_SHOWN else written[:_LONGEST_SHOWN] + "..."
    return f"'{short}'" if short.isprintable() else repr(short)


def expected(what: str, node: Node, hint: str) -> InvalidValue:
    if isinstance(node, ScalarNode):
        return InvalidValue(f"must be {what}, not {quoted(node.text) if node.text else 'empty'}", hint)
    return InvalidValue(f"must be {what}, not {'a list' if isinstance(node, ListNode) else 'a mapping'}", hint)


def normalized(word: str) -> str:
    """Returns a form of the word that is the same for minLength, min-length and MIN_LENGTH."""
    return re.sub(r"[-_ ]", "", word).lower()


def did_you_mean(written: str, known: Iterable[str], synonyms: Mapping[str, str] | None = None) -> str:
    """Returns the hint for an unknown word. `synonyms` maps the normalized words of other formats to ours."""
    names = {normalized(name): name for name in known}
    meant = names.get(normalized(written)) or (synonyms or {}).get(normalized(written))
    if meant in names.values():
        return f"Did you mean '{meant}'?"
    return suggest(written[:_LONGEST_SHOWN], names.values())


def _written(node: Node) -> str:
    return node.text.strip() if isinstance(node, ScalarNode) else ""


def exact_text(node: Node) -> str:
    if not isinstance(node, ScalarNode):
        raise expected("text", node, "Give one value, in quotes if it holds ': ' or starts with [ or {.")
    return node.text


def prose(node: Node) -> str | None:
    return exact_text(node).strip() or None


def text(node: Node) -> str:
    if (written := prose(node)) is None:
        raise InvalidValue("is empty", "Give it a value.")
    return written


def label(node: Node) -> str:
    """Reads a name that will appear in headers, metrics and reports."""
    written = text(node)
    if len(written) > 200 or not written.isprintable():
        raise expected("one short line", node, "Use at most 200 printable characters.")
    return written


def field_name(node: Node) -> str:
    name = exact_text(node)
    if name in ("", EACH):
        raise InvalidValue(f"cannot be {quoted(name)}", "Give the field's key in the event.")
    return name


def contract_name(node: Node) -> str:
    # A registry also uses the name for the folder that holds the contract's versions.
    name = label(node)
    if name.startswith(".") or "/" in name or "\\" in name:
        raise InvalidValue("cannot hold a slash or start with a dot", "Write it like orders or shop.orders.")
    return name


def flag(node: Node) -> bool:
    value = _FLAGS.get(_written(node).lower())
    if value is None:
        raise expected("true or false", node, "Write true or false.")
    return value


def word(node: Node, known: Iterable[str], synonyms: Mapping[str, str] | None = None) -> str:
    """Reads one of the `known` words, in any letter case."""
    names = {normalized(name): name for name in known}
    if not isinstance(node, ScalarNode):
        raise expected("one word", node, f"Use one of: {', '.join(names.values())}.")
    if (name := names.get(normalized(node.text))) is None:
        raise InvalidValue(f"cannot be {quoted(node.text)}", did_you_mean(node.text, names.values(), synonyms))
    return name


@dataclass(frozen=True, eq=False)
class Choice(Generic[E]):
    """Reads one member of an enum."""

    options: type[E]
    synonyms: Mapping[str, str] | None = None

    def __call__(self, node: Node) -> E:
        return self.options(word(node, self.options, self.synonyms))


def number(node: Node) -> Decimal:
    if _NUMBER.fullmatch(_written(node)):
        return Decimal(_written(node).replace("_", ""))
    if isinstance(node, ScalarNode) and node.text.startswith("0x") and isinstance(node.value, int):
        return Decimal(node.value)
    raise expected("a number", node, "Write it like 1000 or 19.99, with no unit or comma.")


def positive(node: Node) -> Decimal:
    if (value := number(node)) <= 0:
        raise expected("above 0", node, "Give a positive number.")
    return value


def count(node: Node) -> int:
    value = number(node)
    if not 0 <= value <= _LARGEST_COUNT or value != value.to_integral_value():
        raise expected("a whole number from 0 to 2^63 - 1", node, "Write it like 10.")
    return int(value)


def positive_count(node: Node) -> int:
    positive(node)
    return count(node)


def fraction(node: Node) -> float:
    written = _written(node)
    percent = written.endswith("%")
    value = number(ScalarNode(node.place, written[:-1], plain=True)) / 100 if percent else number(node)
    if not 0 <= value <= 1:
        hint = f"For {value}%, write {value / 100}." if 1 < value <= 100 and not percent else "Write it like 0.99."
        raise expected("a fraction from 0 to 1", node, hint)
    return float(value)


def duration(node: Node) -> timedelta:
    if not (value := parse_duration(_written(node))):
        raise expected("a duration above 0", node, "Write it like 90s, 15m, 24h or 7d.")
    return value


def day(node: Node) -> date:
    try:
        return date.fromisoformat(_written(node) if _DAY.fullmatch(_written(node)) else "")
    except ValueError:
        raise expected("a date", node, "Write it like 2025-03-01.") from None


def timestamp(node: Node) -> Instant:
    """Reads an RFC 3339 timestamp. A date alone means midnight in UTC."""
    written = _written(node).replace(" ", "T", 1)
    instant = parse_rfc3339(f"{written}T00:00:00Z" if _DAY.fullmatch(written) else written)
    if instant is not None and instant.in_range():
        return instant
    if parse_rfc3339(f"{written}Z"):
        raise InvalidValue("has no time zone", "Add Z for UTC, or an offset such as +02:00.")
    raise expected("a time", node, "Write it like 2025-03-01T08:00:00Z, or 2025-03-01 for midnight UTC.")


def version(node: Node) -> Version:
    if (parsed := Version.parse(_written(node))) is None:
        bare = _written(node).lstrip("vV")
        hint = f"Did you mean '{bare}'?" if Version.parse(bare) else "Write it like 1, 1.2 or 1.2.0."
        raise expected("a version number", node, hint)
    return parsed


def cron(node: Node) -> str:
    """Reads a cron expression. It accepts what a Kubernetes CronJob accepts."""
    written = text(node)
    if written.lower() in _CRON_WORDS:
        return written.lower()
    parts = written.split()
    if len(parts) != len(_CRON_FIELDS):
        raise expected("five cron fields", node, 'Write it like "0 5 * * *", or "@daily".')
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
