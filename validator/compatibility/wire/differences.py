"""What a comparison of two Avro or two Protobuf schemas finds."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Generic, TypeVar

from validator.compatibility.diff.change import Change, ChangeId
from validator.contract.shape import FieldPath, Shape, dotted


class MismatchKind(StrEnum):
    # The reader's type cannot read the writer's at all.
    TYPE = auto()
    # It reads some of the writer's values only, as an int32 does those of an int64.
    RANGE = auto()
    # The bytes resolve, but the reader's type refuses some values, as a timestamp does most longs.
    VALUE = auto()
    # The writer's bytes need not be the text that the reader takes them for.
    TEXT = auto()
    # The reader needs a field that the writer may leave out.
    MISSING = auto()
    SYMBOL = auto()
    NAME = auto()
    NUMBER = auto()
    CARDINALITY = auto()
    ONEOF = auto()


@dataclass(frozen=True)
class WireMismatch:
    """Proof that some bytes which the writer's schema allows are refused or misread under the reader's."""

    # Dotted, as the reader names it; "" for the whole event.
    field: str
    kind: MismatchKind
    # A clause, with no capital or full stop.
    message: str
    # For a VALUE fault: the writer's path of the value, and a shape that only the values which the reader takes have.
    source: FieldPath = ()
    accepted: Shape | None = dataclasses.field(default=None, compare=False)


@dataclass(frozen=True)
class FieldMapping:
    """How one of the writer's fields, or the items of one, reaches the reader."""

    writer_path: FieldPath
    name: str
    # The value may not be the same: a long read as a float, say.
    converted: bool
    # A value may come where none was set, or none where zero was.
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


def some_of(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


T = TypeVar("T")

# A type that many fields share is reported at each, until there have been this many places; then once.
_MOST_PLACES = 20_000


@dataclass(frozen=True)
class Pair(Generic[T]):
    """What the two schemas have in one place. For a revision, the writer is the old one."""

    writer: T
    reader: T
    writer_path: FieldPath = ()
    reader_path: FieldPath = ()

    def below(self, writer: T, reader: T, writer_steps: FieldPath = (), reader_steps: FieldPath = ()) -> "Pair[T]":
        return Pair(writer, reader, (*self.writer_path, *writer_steps), (*self.reader_path, *reader_steps))


def walk(root: Pair[T], within: Callable[[Pair[T]], Iterable[Pair[T]]]) -> Iterator[Pair[T]]:
    """Every pair, outermost first. A pair that holds itself is not entered again."""
    waiting: deque[tuple[Pair[T], frozenset[tuple[T, T]]]] = deque([(root, frozenset())])
    seen: set[tuple[T, T]] = set()
    places = 0
    while waiting:
        pair, around = waiting.popleft()
        types = pair.writer, pair.reader
        if types in around or (places > _MOST_PLACES and types in seen):
            continue
        seen.add(types)
        yield pair
        inner = list(within(pair))
        places += len(inner)
        around |= {types}
        waiting.extend((it, around) for it in inner)
