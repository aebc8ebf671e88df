"""Finds the values in a decoded event that a field's path refers to."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final

from validator.contract.shape import EACH
from validator.errors import Place, Problem, UsageError
from validator.formats.edits import EditPath
from validator.verdict import pointer_steps

# Stands for a missing field, which is not the same as null.
ABSENT: Final = object()

_DOTTED = re.compile(r"[^.\[\]]+(?:\.[^.\[\]]+|\[[0-9]{0,9}\])*")
_STEP = re.compile(r"\[([0-9]*)\]|([^.\[\]]+)")


@dataclass(frozen=True)
class FieldPath:
    """A path as a user writes it: dotted, such as `items[].qty`, or a JSON Pointer."""

    text: str
    steps: EditPath

    @classmethod
    def parse(cls, text: str, flag: str) -> "FieldPath":
        if text.startswith("/"):
            return cls(text, tuple(pointer_steps(text)))
        if not _DOTTED.fullmatch(text):
            hint = "Write total, address.zip, items[].qty or items[0].qty, or a JSON Pointer such as /items/0/qty."
            raise UsageError(Problem(Place(flag), f"'{text}' is not a field's path", hint))
        return cls(text, tuple(name or (int(index) if index else EACH) for index, name in _STEP.findall(text)))

    def expand(self, event: Any) -> Iterator[EditPath]:
        """Yields a concrete path for each array item or map entry that `[]` stands for in this event."""
        return _expand(event, self.steps, ())


def value_at(event: Any, steps: Iterable[str | int]) -> Any:
    """Returns the value at this path, or `ABSENT`."""
    for step in steps:
        if isinstance(event, dict):
            event = event.get(step, ABSENT)
        elif isinstance(event, list) and str(step).isdecimal() and int(step) < len(event):
            event = event[int(step)]
        else:
            return ABSENT
    return event


def _expand(parent: Any, steps: EditPath, path: EditPath) -> Iterator[EditPath]:
    if not steps:
        yield path
        return
    found: Sequence[str | int] = steps[:1]
    if steps[0] == EACH:
        found = range(len(parent)) if isinstance(parent, list) else list(parent) if isinstance(parent, dict) else ()
    elif isinstance(parent, list) and str(steps[0]).isdecimal():
        found = [int(steps[0])]
    for step in found:
        yield from _expand(value_at(parent, [step]), steps[1:], (*path, step))
