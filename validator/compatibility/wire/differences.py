"""What the Avro and Protobuf comparisons share: their results, and a walk over two schemas side by side."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from validator.compatibility.diff.change import Change
from validator.compatibility.rulebook import ChangeId
from validator.contract.shape import FieldPath, Shape, dotted


@dataclass(frozen=True)
class WireMismatch:
    """A way in which bytes that the writer's schema allows are rejected or misread under the reader's."""

    # Dotted, as the reader names it; "" for the whole event.
    field: str
    # A clause, with no capital or full stop.
    message: str
    # These are set if the bytes resolve but the reader's type rejects some values, as a timestamp does most longs: the
    # value's path in the writer, and the shape of the values that the reader accepts.
    source: FieldPath = ()
    accepted: Shape | None = dataclasses.field(default=None, compare=False)


@dataclass(frozen=True)
class FieldMapping:
    """How one of the writer's fields, or its items, reaches the reader. `name` is the reader's name for it."""

    writer_path: FieldPath
    name: str
    # The value may change on the way, as when a long is read as a float.
    converted: bool
    # The reader may see a value where none was set, or no value where zero was set.
    presence_differs: bool = False


def change(change_id: ChangeId, path: FieldPath, clause: str) -> Change:
    subject = f"Field '{dotted(path)}'" if path else "The event"
    return Change(change_id, dotted(path), f"{subject} {clause}.")


def rename(old: FieldPath, new: FieldPath, how: str) -> Change:
    summary = f"Field '{dotted(old)}' was renamed to '{dotted(new)}', {how}."
    return Change(ChangeId.FIELD_RENAMED, dotted(old), summary, successor=dotted(new))


def name_change(path: FieldPath, old: str, new: str) -> Change:
    moved = old.rpartition(".")[2] == new.rpartition(".")[2]
    change_id = ChangeId.NAMESPACE_CHANGED if moved else ChangeId.TYPE_RENAMED
    return change(change_id, path, f"has a type that {'moved' if moved else 'was renamed'} from {old} to {new}")


T = TypeVar("T")

# A type that many fields share is reported at each of them until this many paths were walked, and then only once.
_MAX_PATHS = 20_000


@dataclass(frozen=True)
class Pair(Generic[T]):
    """The two schemas' types at one position. For a revision, the writer is the old version."""

    writer: T
    reader: T
    writer_path: FieldPath = ()
    reader_path: FieldPath = ()

    def below(self, writer: T, reader: T, writer_steps: FieldPath = (), reader_steps: FieldPath = ()) -> "Pair[T]":
        return Pair(writer, reader, (*self.writer_path, *writer_steps), (*self.reader_path, *reader_steps))


def walk(root: Pair[T], within: Callable[[Pair[T]], Iterable[Pair[T]]]) -> Iterator[Pair[T]]:
    """Yields every pair, outermost first. A recursive pair is not entered again."""
    waiting: deque[tuple[Pair[T], frozenset[tuple[T, T]]]] = deque([(root, frozenset())])
    seen: set[tuple[T, T]] = set()
    paths = 0
    while waiting:
        pair, ancestors = waiting.popleft()
        types = pair.writer, pair.reader
        if types in ancestors or (paths > _MAX_PATHS and types in seen):
            continue
        seen.add(types)
        yield pair
        inner = list(within(pair))
        paths += len(inner)
        ancestors |= {types}
        waiting.extend((it, ancestors) for it in inner)
