"""The changes that a repair makes to an event, whatever its format."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, Final

# The keys and indexes that lead to one value. The path of the event itself is empty.
EditPath = tuple[str | int, ...]
DROP: Final[Any] = object()
NO_SUCH_PLACE = "the path leads past the end of an array, or into a value that has no parts"
WHOLE_DROPPED = "the whole event cannot be dropped"


@dataclass(frozen=True, slots=True)
class Edit:
    """Sets a value, and creates the objects on the way to it. With `DROP` it removes the value, if there is one."""

    path: EditPath
    value: Any


class Unwritable(Exception):
    """The record's format or schema cannot hold the edited event. The message never quotes the payload."""


def edits_between(old: Any, new: Any, path: EditPath = ()) -> Iterator[Edit]:
    """Yields the edits that turn one event into another, without touching what stayed the same."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        yield from (Edit((*path, key), DROP) for key in old if key not in new)
        for key, value in new.items():
            yield from edits_between(old[key], value, (*path, key)) if key in old else [Edit((*path, key), value)]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from edits_between(before, after, (*path, index))
    # A NaN is unequal even to itself.
    elif type(old) is not type(new) or (old != new and (old == old or new == new)):
        yield Edit(path, new)


def apply_edit(container: Any, edit: Edit) -> Any:
    """Returns an edited event. It copies the dicts and lists on the path, keeping their classes and attributes."""
    dropping = edit.value is DROP
    if not edit.path:
        if dropping:
            raise Unwritable(WHOLE_DROPPED)
        return edit.value
    step: Any = edit.path[0]
    if container is None and not dropping:
        container = {}
    if isinstance(container, list):
        exists = fits = index_in(len(container), step) is not None
    else:
        fits = isinstance(container, dict) and isinstance(step, str)
        exists = fits and step in container
    if dropping and not exists:
        return container
    if not fits:
        raise Unwritable(NO_SUCH_PLACE)
    container = copy(container)
    if dropping and len(edit.path) == 1:
        del container[step]
    else:
        container[step] = apply_edit(container[step] if exists else None, Edit(edit.path[1:], edit.value))
    return container


def index_in(size: int, step: str | int) -> int | None:
    return step if isinstance(step, int) and 0 <= step < size else None
