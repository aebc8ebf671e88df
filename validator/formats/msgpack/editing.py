"""Edits MessagePack for a repair. Every value and key that an edit does not touch keeps its bytes."""

import re
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import msgspec

from validator.contract.shape import Shape
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.edits import DROP, NO_SUCH_PLACE, WHOLE_DROPPED, Edit, EditPath, Unwritable, index_in
from validator.formats.json.values import part_of
from validator.formats.msgpack.codec import MessagePackCodec
from validator.formats.msgpack.reader import Reader, header
from validator.formats.msgpack.writer import encode_msgpack

NIL, EMPTY_MAP = b"\xc0", b"\x80"
# The first byte of a container with up to 15 members, and of one with a 16-bit count. The next is for a 32-bit count.
_FIRST_BYTES = {"map": (0x80, 0xDE), "array": (0x90, 0xDC)}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class _Member(NamedTuple):
    """An item of an array, or a key and its value."""

    step: str | int
    start: int
    value_start: int
    end: int


class MessagePackBody:
    connect_schema: dict[str, Any] | None = None

    def __init__(self, options: ReadOptions, shape: Shape) -> None:
        self._options = options
        self._shape = shape
        self._codec = MessagePackCodec(options)

    def read(self, content: bytes) -> Any:
        return self._codec.decode(content)

    def edit(self, content: bytes, edits: Sequence[Edit]) -> bytes:
        if any(edit.value is DROP and not edit.path for edit in edits):
            raise Unwritable(WHOLE_DROPPED)
        try:
            return reduce(lambda data, edit: self._edited(data, edit.path, edit.value, self._shape), edits, content)
        except DecodeError as error:
            raise Unwritable(str(error)) from None

    def _edited(self, data: bytes, path: EditPath, new: Any, shape: Shape | None) -> bytes:
        """Returns the bytes of one value, with the edit applied at `path` below it."""
        if not path:
            return self._replaced(data, new, shape)
        if data == NIL and new is not DROP and isinstance(path[0], str):
            data = EMPTY_MAP
        kind, size, start = header(data, 0)
        members = self._members(data, kind, size, start) if kind in _FIRST_BYTES else []
        step = str(path[0]) if kind == "map" else index_in(size, path[0])
        found, inner = [member for member in members if member.step == step], part_of(shape, step or 0)
        if new is DROP and not found:
            return data
        if new is DROP and len(path) == 1:
            kept = [data[member.start : member.end] for member in members if member.step != step]
            return _container_header(str(kind), len(kept)) + b"".join(kept)
        if found[1:]:
            # If a key may be repeated, its last value counts, and a repair writes it once.
            kept = [data[member.start : member.end] for member in members if member.step != step or member is found[-1]]
            return self._edited(_container_header("map", len(kept)) + b"".join(kept), path, new, shape)
        if found:
            _, _, at, end = found[0]
            return data[:at] + self._edited(data[at:end], path[1:], new, inner) + data[end:]
        if kind != "map":
            raise Unwritable(NO_SUCH_PLACE)
        added = _new_key(str(step), data, members) + self._edited(NIL, path[1:], new, inner)
        return _container_header(kind, size + 1) + data[start:] + added

    def _replaced(self, data: bytes, new: Any, shape: Shape | None) -> bytes:
        old, (kind, _, start) = self.read(data), header(data, 0)
        # An event holds an extension as its bytes, so new bytes in its place are of the same extension type.
        if kind == "ext" and type(old) is bytes and type(new) is bytes:
            return msgspec.msgpack.encode(
                msgspec.msgpack.Ext(int.from_bytes(data[start : start + 1], signed=True), new)
            )
        return encode_msgpack(new, shape, old)

    def _members(self, data: bytes, kind: str | None, size: int, at: int) -> list[_Member]:
        reader, members = Reader(data, self._options), []
        for index in range(size):
            step, value_start = reader.key(at) if kind == "map" else (index, at)
            members.append(_Member(step, at, value_start, at := reader.value(value_start, 0)[1]))
        return members


def _new_key(text: str, data: bytes, members: list[_Member]) -> bytes:
    """Encodes a key. An event holds integer keys as text, so in a map of such keys a new one is an integer too."""
    has_integer_keys = bool(members) and header(data, members[0].start)[0] is None
    return encode_msgpack(int(text) if has_integer_keys and _INTEGER.fullmatch(text) else text, None)


def _container_header(kind: str, size: int) -> bytes:
    small, large = _FIRST_BYTES[kind]
    if size < 16:
        return bytes([small + size])
    return bytes([large]) + size.to_bytes(2) if size < 2**16 else bytes([large + 1]) + size.to_bytes(4)
