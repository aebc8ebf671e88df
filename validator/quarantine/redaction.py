"""Describes a command's filters and repairs for the ledger, without the values that could identify a person.

The ledger is kept for ever. So a literal is replaced by its type, and a name that could be a map's key by `***`.
What remains shows the form: `set total=int(value)`, or `where raw.email == <string>`.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from validator.contract.shape import EACH, FieldType, Shape, dotted
from validator.errors import UsageError
from validator.quarantine.reading.causes import Cause
from validator.quarantine.reading.filters import Criteria
from validator.quarantine.reading.masking import MASK
from validator.transform.paths import FieldPath
from validator.verdict import pointer

# These are the tokens of CEL that can hold a user's own text. Only the `r` prefix turns escapes off.
_TOKEN = re.compile(
    r"""
    (?P<comment>//[^\n]*)
    | (?P<string>
        (?:[bB]?[rR]|[rR][bB])(?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"]*"|'[^']*')
        | [bB]?(?:"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
    )
    | (?P<name>[A-Za-z_]\w*|`[^`]*`)
    | (?P<number>\.?[0-9](?:[eE][+-]|\w|\.(?=[0-9]))*)
    """,
    re.VERBOSE | re.DOTALL,
)
_EVENT = "raw"
_PLAIN_NAME = re.compile(r"[A-Za-z_]{1,40}[0-9]?")
_ZERO = re.compile(r"0+(?:\.0+)?[uU]?")
_EMAIL = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
# Shorter values would also match the ordinary words and numbers of a reason.
_MIN_SOUGHT = 4
# These keep a ledger entry far below the broker's size limit, whatever was typed.
_MAX_TEXT = 500
_MAX_TEXTS = 40


class RepairTexts(NamedTuple):
    """A repair as the user gave it."""

    sets: Sequence[str] = ()
    drops: Sequence[str] = ()
    function: str | None = None
    # Further steps, and the flags that override a check or a mask. Neither holds a value of an event.
    others: Sequence[str] = ()
    overrides: Sequence[str] = ()


NO_REPAIR = RepairTexts()


class Redactor:
    """Redacts the texts of one command. Call `reason` last, because it also hides what the others have hidden."""

    def __init__(self, shapes: Iterable[Shape]) -> None:
        """`shapes` are those of every version of the stream's contracts."""
        fields = [(path or (_EVENT,), field) for shape in shapes for path, field in (((), shape), *shape.walk())]
        self._names = {path[-1] for path, _ in fields}
        # The names that stand only for objects with declared fields. What such an object holds is a field too.
        self._objects = self._names - {path[-1] for path, field in fields if not field.fields or field.element}
        self._arrays = self._names - {path[-1] for path, field in fields if field.type is not FieldType.ARRAY}
        # An allowed value stands in the contract for all to read, unless its field is personal or lies in such a field.
        personal = [part for _, field in fields if field.pii for _, part in (((), field), *field.walk())]
        self._allowed = _allowed_values(field for _, field in fields) - _allowed_values(personal)
        self._hidden: set[str] = set()

    def filters(self, criteria: Criteria, causes: Iterable[Cause] = ()) -> tuple[str, ...]:
        """Names those of the `causes` that a filter chooses, since an id means nothing once the records are gone."""
        named = {f"cause {it.id}": f"cause {it.id} ({it.label})" for it in causes} if criteria.causes else {}
        texts = (name if it is None else f"{name} {self._filter_value(name, it)}" for name, it in criteria.flags())
        return _bounded(named.get(text, text) for text in texts)

    def repairs(self, repair: RepairTexts, *, with_expressions: bool) -> tuple[str, ...]:
        steps = [f"repair {repair.function}"] if repair.function else []
        for assignment in repair.sets:
            path, _, expression = assignment.partition("=")
            steps.append(f"set {self._path(path)}" + (f"={self._expression(expression)}" if with_expressions else ""))
        steps += (f"drop {self._path(path)}" for path in repair.drops)
        return _bounded([*steps, *repair.others, *(repair.overrides if with_expressions else ())])

    def reason(self, text: str) -> str:
        """Hides email addresses, and the values that were hidden in the filters and repairs."""
        for value in sorted(self._hidden, key=len, reverse=True):
            if len(value) >= _MIN_SOUGHT:
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", MASK, text, flags=re.IGNORECASE)
        return _EMAIL.sub(MASK, text)

    def _filter_value(self, name: str, value: str) -> str:
        match name:
            case "key":
                self._hidden.add(value)
                return MASK
            case "where":
                return self._expression(value)
            case "field":
                return self._path(value)
        return _EMAIL.sub(MASK, value)

    def _path(self, text: str) -> str:
        text = text.strip()
        try:
            path = FieldPath.parse(text, "")
        except UsageError:
            return MASK
        steps: list[str | int] = []
        for step in path.steps:
            holder = str(steps[-1]) if steps else _EVENT
            if step == EACH or self._is_field(holder, str(step)) or (holder in self._arrays and str(step).isdecimal()):
                steps.append(step)
            else:
                steps.append(MASK if isinstance(step, str) or text.startswith("/") else EACH)
        if tuple(steps) == path.steps:
            return text
        if text.startswith("/"):
            return pointer(steps)
        return dotted(tuple(EACH if isinstance(step, int) else step for step in steps))

    def _is_field(self, holder: str, name: str) -> bool:
        """Whether a name is declared, or is a plain name in a declared object, as that of an unknown field is."""
        return name in self._names or (holder in self._objects and _PLAIN_NAME.fullmatch(name) is not None)

    def _expression(self, text: str) -> str:
        # Comments go first, so that none of them hides the dot before a name.
        text = _TOKEN.sub(lambda token: " " if token["comment"] else token[0], text)
        return " ".join(_TOKEN.sub(self._token, text).split())

    def _token(self, token: re.Match[str]) -> str:
        text, before, after = token[0], token.string[: token.start()].rstrip(), token.string[token.end() :].lstrip()
        if token["name"]:
            if not before.endswith((".", ".?")) or after.startswith("("):
                return text
            holder = re.split(r"\W", before.rstrip(".? \n"))[-1]
            return text if self._is_field(_EVENT if holder == "event" else holder, text.strip("`")) else MASK
        if token["number"]:
            # A factor converts a unit, as in `value * 100`, and is no fact about anybody.
            if _ZERO.fullmatch(text) or (before.endswith(("*", "/")) and re.fullmatch(r"10*(\.0+)?", text)):
                return text
            self._hidden.add(text)
            return "<number>"
        content = text.lstrip("bBrR").strip("'\"")
        if not content or content in self._allowed or (before.endswith("[") and content in self._names):
            return text
        self._hidden.add(content)
        return "<string>"


def _allowed_values(fields: Iterable[Shape]) -> set[str]:
    return {str(value) for field in fields for value in field.allowed_values or ()}


def _bounded(texts: Iterable[str]) -> tuple[str, ...]:
    """Cuts long texts and long lists, and replaces what is not valid Unicode, as an argument need not be."""
    cut = [it if len(it) <= _MAX_TEXT else f"{it[:_MAX_TEXT]}..." for it in texts]
    if len(cut) > _MAX_TEXTS:
        cut[_MAX_TEXTS:] = [f"and {len(cut) - _MAX_TEXTS:,} more"]
    return tuple(it.encode(errors="replace").decode() for it in cut)
