"""Lays an event out as lines of JSON, with the failing fields marked. It shows what it is given, and masks nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from validator.quarantine import Masked, ShownRecord, readable
from validator.validation.checker import NO_EVENT
from validator.verdict import Code, Severity, pointer, pointer_steps

# Past this many members or items, only the failing ones are shown.
_MAX_MEMBERS, _MAX_ITEMS = 200, 10
_MAX_LINES = 1000
_MAX_TEXT = 500
_MAX_DEPTH = 12
# An object or array that fits in this many characters, and has no failing field, stays on one line.
_ONE_LINE = 64


@dataclass(frozen=True)
class Line:
    depth: int
    name: str
    text: str
    # The CSS class of the text.
    kind: str = ""
    # What is wrong with this field, if anything.
    notes: tuple[str, ...] = ()


def lines(shown: ShownRecord) -> list[Line]:
    """Returns no lines for a record that holds no event."""
    if shown.event is NO_EVENT:
        return []
    notes: dict[str, tuple[str, ...]] = {}
    missing: dict[str, list[str]] = {}
    for violation in shown.record.evidence.violations:
        if violation.severity is Severity.ERROR and violation.path:
            notes[violation.path] = (*notes.get(violation.path, ()), violation.message)
            *parent, name = pointer_steps(violation.path)
            if violation.code is Code.REQUIRED:
                missing.setdefault(pointer(parent), []).append(name)
    found = list(islice(_lines(shown.event, "", "", notes, missing), _MAX_LINES + 1))
    return found if len(found) <= _MAX_LINES else [*found[:-1], Line(0, "", "(the rest is not shown)", "masked")]


def key_text(shown: ShownRecord) -> str:
    if shown.decoded_key is NO_EVENT:
        return bytes_text(shown.record.key, unmasked=shown.unmasked)
    return readable(shown.decoded_key, _MAX_TEXT)


def bytes_text(content: bytes | None, *, unmasked: bool) -> str:
    if content is None:
        return "(none)"
    if not unmasked:
        return "***"
    try:
        return readable(content.decode(), 8 * _MAX_TEXT)
    except UnicodeDecodeError:
        return f"hex:{content[:_MAX_TEXT].hex()}{'...' if len(content) > _MAX_TEXT else ''}"


def _lines(
    value: Any, name: str, path: str, notes: Mapping[str, tuple[str, ...]], missing: Mapping[str, list[str]]
) -> Iterator[Line]:
    depth, own = path.count("/"), notes.get(path, ())
    if not isinstance(value, dict | list):
        kind = "masked" if isinstance(value, Masked) else "text" if isinstance(value, str) else "number"
        yield Line(depth, name, readable(value, _MAX_TEXT), kind, own)
        return
    failing = {pointer_steps(it)[depth] for it in notes if it.startswith(f"{path}/")}
    if depth >= _MAX_DEPTH or (depth and not failing and len(readable(value, _ONE_LINE)) <= _ONE_LINE):
        yield Line(depth, name, readable(value, _MAX_TEXT), "", own)
        return
    is_object = isinstance(value, dict)
    yield Line(depth, name, "{" if is_object else "[", "", own)
    left_out = 0
    for number, (step, part) in enumerate(value.items() if isinstance(value, dict) else enumerate(value)):
        if number < (_MAX_MEMBERS if is_object else _MAX_ITEMS) or str(step) in failing:
            label = readable(step, _MAX_TEXT) if is_object else ""
            yield from _lines(part, label, path + pointer([step]), notes, missing)
        else:
            left_out += 1
    if left_out:
        yield Line(depth + 1, "", f"({left_out:,} more are not shown)", "masked")
    for step in missing.get(path, ()):
        if is_object and step not in value:
            yield Line(depth + 1, readable(step), "(absent)", "masked", notes[path + pointer([step])])
    yield Line(depth, "", "}" if is_object else "]")
