"""Splits a file of MessagePack values that follow each other, as kcat or a loop over `packb` writes them."""

import struct
from collections.abc import Iterator
from itertools import count

from validator.files.events.model import FileRecord, malformed
from validator.files.events.window import Window
from validator.formats.codec import MAX_RECORD_BYTES
from validator.formats.msgpack.reader import header, scalar_length

_CONTAINERS = ("map", "array")
_LOST = "expected MessagePack, found a record that is cut short, damaged or too large; nothing after it can be read"


def holds_msgpack(head: bytes) -> bool:
    """Whether the file starts with a whole map or array that has something in it, and goes on with another or ends.

    No JSON starts like that, but a line of text in a Windows code page can, if it is short.
    """
    if not _starts_container(head) or header(head, 0)[1] == 0:
        return False
    end = _end_of_value(Window(iter([head])))
    if end is None:
        # A large first record is cut off here, but a key that is a string gives a map away.
        kind, _, start = header(head, 0)
        return kind == "map" and start < len(head) and 0xA0 < head[start] < 0xC0
    rest = head[end:].lstrip(b"\n")
    return not rest or _starts_container(rest)


def msgpack_records(window: Window) -> Iterator[FileRecord]:
    for number in count(1):
        # kcat ends each record with a line break. As MessagePack that would be the number 10, which is no event.
        while window.fill(1) and window.data.startswith(b"\n"):
            window.take(1)
        if not window.data:
            return
        if (end := _end_of_value(window)) is None:
            # Nothing marks the start of a record, so the rest of the file is one damaged record.
            while window.grow():
                window.spill(len(window.data))
            yield from window.record(len(window.data), number, malformed(_LOST))
            return
        yield from window.record(end, number)


def _starts_container(data: bytes) -> bool:
    try:
        return header(data, 0)[0] in _CONTAINERS
    except (IndexError, struct.error):
        return False


def _end_of_value(window: Window) -> int | None:
    """Returns where the window's first value ends, or None if it does not end within the limit on a record's size."""
    data, at, values_left = window.data, 0, 1
    while values_left and at + values_left <= MAX_RECORD_BYTES:
        # The longest header has five bytes.
        if at + 5 > len(data):
            window.fill(at + 5)
        try:
            kind, size, start = header(data, at)
        except (IndexError, struct.error):
            return None
        values_left -= 1
        if kind in _CONTAINERS:
            at, values_left = start, values_left + (2 * size if kind == "map" else size)
        else:
            at = start + size + (kind == "ext") if kind else at + scalar_length(data[at])
    return at if not values_left and at <= MAX_RECORD_BYTES and window.fill(at) else None
