"""The flags that select quarantined records, declared once for every command that takes them."""

import inspect
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from validator.clock import present
from validator.contract.timestamps import parse_duration
from validator.errors import Place, Problem, UsageError, suggest
from validator.quarantine.reading.causes import CAUSE_ID_DIGITS
from validator.quarantine.reading.filters import Criteria, OffsetRange
from validator.verdict import Code

# Each flag has its metavar (empty for a switch), whether it can be repeated, and its help.
_FLAGS = {
    "since": ("TIME", False, "From this time in the source topic: 2026-03-01T09:00:00Z, or 2h for two hours ago."),
    "until": ("TIME", False, "Before this time."),
    "cause": ("ID", True, "With exactly this cause. The console gives the id."),
    "code": ("CODE", True, "With a violation of this code, such as type or required."),
    "field": ("PATH", True, "With a violation in this field, such as address.zip."),
    "rule": ("NAME", True, "That broke this rule."),
    "producer": ("NAME", True, "From this producer; see --producer-header."),
    "key": ("TEXT", True, "With this key. Write hex:00ff for one that is not text."),
    "position": ("P[:O[-O]]", True, "From this source partition, offset or range of offsets, such as 2:1500-1600."),
    "where": ("CEL", False, "For which this is true of raw (the event as it came), key and headers."),
    "superseded": ("", False, "Whose key has since had a later record, so that a replay holds them back."),
}


@dataclass(frozen=True, repr=False)
class Filters:
    """The filter flags as they were given. `load` parses them."""

    given: dict[str, Any]

    def load(self) -> Criteria:
        given = self.given
        return Criteria(
            since_ms=_time("--since", given.get("since")),
            until_ms=_time("--until", given.get("until")),
            causes=frozenset(map(_cause, given.get("cause", ()))),
            codes=frozenset(map(_code, given.get("code", ()))),
            fields=tuple(given.get("field", ())),
            rules=frozenset(given.get("rule", ())),
            producers=frozenset(given.get("producer", ())),
            keys=frozenset(map(_key, given.get("key", ()))),
            positions=tuple(map(OffsetRange.parse, given.get("position", ()))),
            where=given.get("where"),
            superseded="superseded" in given,
        )


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the filter flags to a command, as its second argument. Apply it below `with_stream_options`."""

    def call(options: object, **arguments: Any) -> None:
        given = {name: value for name in _FLAGS if (value := arguments.pop(name)) is not None}
        command(options, Filters(given), **arguments)

    first, _, *own = inspect.signature(command).parameters.values()
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    call.__signature__ = inspect.Signature([first, *own, *map(_flag, _FLAGS)])  # type: ignore[attr-defined]
    return call


def _flag(name: str) -> inspect.Parameter:
    takes, repeats, help_text = _FLAGS[name]
    option = typer.Option(f"--{name}", metavar=takes or None, help=help_text, rich_help_panel="Filters")
    annotation: object = Annotated[list[str] | None, option] if repeats else Annotated[str | None, option]
    if not takes:
        annotation = Annotated[bool | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _time(flag: str, text: str | None) -> int | None:
    if text is None:
        return None
    if (ago := parse_duration(text)) is not None:
        return round((present(None).timestamp() - ago.total_seconds()) * 1000)
    try:
        return round(present(text).timestamp() * 1000)
    except UsageError:
        hint = "Write 2026-03-01, 2026-03-01T09:00:00Z, or how long ago, such as 90m or 2d."
        raise UsageError(Problem(Place(flag), f"'{text}' is not a time", hint)) from None


def _cause(text: str) -> str:
    if not re.fullmatch(f"[0-9a-f]{{{CAUSE_ID_DIGITS}}}", text):
        hint = "Copy it from the console, or use --code and --field."
        raise UsageError(Problem(Place("--cause"), f"'{text}' is not the id of a cause", hint))
    return text


def _code(text: str) -> Code:
    try:
        return Code(text)
    except ValueError:
        raise UsageError(Problem(Place("--code"), f"there is no code '{text}'", suggest(text, Code))) from None


def _key(text: str) -> bytes:
    try:
        return bytes.fromhex(text.removeprefix("hex:")) if text.startswith("hex:") else os.fsencode(text)
    except ValueError:
        hint = "Write two digits for each byte, such as hex:00ff."
        raise UsageError(Problem(Place("--key"), "what follows hex: is not hexadecimal", hint)) from None
