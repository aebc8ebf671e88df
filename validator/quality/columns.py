"""The values of one field across events."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

from validator.contract.shape import EACH, FieldType, Shape
from validator.quality.canonical_text import canonicalizer
from validator.verdict import pointer

_ANYTHING = Shape(FieldType.ANY, nullable=True)


class Column:
    """A path through an array or a map has a value for each item. Any other has one for each event."""

    def __init__(self, event: Shape, name: str) -> None:
        self.path = event.paths.get(name) or tuple(name.split("."))
        self.shape = event.at(self.path) or _ANYTHING
        self.canonical_text = canonicalizer(self.shape)
        self.has_many = EACH in self.path
        self.pointer = pointer(self.path[: self.path.index(EACH)] if self.has_many else self.path)

    def values(self, events: Sequence[Any]) -> Sequence[Any]:
        """None stands for one that is absent or null."""
        for step in self.path:
            if step == EACH:
                events = [item for holder in events for item in _items(holder)]
                continue
            try:
                events = list(map(dict.get, events, repeat(step)))
            except TypeError:
                events = [holder.get(step) if isinstance(holder, dict) else None for holder in events]
        return events

    def present(self, events: Sequence[Any]) -> list[Any]:
        return [value for value in self.values(events) if value is not None]

    def value(self, event: Any) -> Any:
        """Only for a column with one value an event."""
        try:
            for step in self.path:
                event = event.get(step)
        except AttributeError:
            return None
        return event


def _items(holder: object) -> Iterable[Any]:
    if isinstance(holder, dict):
        return holder.values()
    return holder if isinstance(holder, list) else ()
