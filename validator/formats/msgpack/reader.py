"""Decodes MessagePack strictly, within the limits on depth and memory.

msgspec cannot do this alone. It hides a repeated key, rounds timestamps to microseconds, and has no limit on memory.
"""

import struct
from typing import Any

from validator.contract.timestamps import NANOS_PER_SECOND, Instant
from validator.formats import memory
from validator.formats.avro.wire import shortest_float
from validator.formats.codec import MAX_DEPTH, DecodeError, ReadOptions, too_deep
from validator.verdict import Code

TIMESTAMP_TYPE = -1
# The first byte of a value gives its kind. Small values and sizes are in that byte, and larger ones follow it.
_CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
_FLOAT32 = 0xCA
_NUMBERS = {first: struct.Struct(f">{code}") for first, code in enumerate("fdBHIQbhiq", _FLOAT32)}
_FIXED_SIZES = {
    **{0x80 + size: ("map", size) for size in range(16)},
    **{0x90 + size: ("array", size) for size in range(16)},
    **{0xA0 + size: ("str", size) for size in range(32)},
    **{0xD4 + power: ("ext", 2**power) for power in range(5)},
}
_SIZED = {
    first: (kind, struct.Struct(f">{code}"))
    for start, kind, codes in [
        (0xC4, "bin", "BHI"),
        (0xC7, "ext", "BHI"),
        (0xD9, "str", "BHI"),
        (0xDC, "array", "HI"),
        (0xDE, "map", "HI"),
    ]
    for first, code in enumerate(codes, start)
}
_VALUE_BYTES = memory.ITEM_BYTES + memory.NUMBER_BYTES
# What a string takes beyond its characters and beyond the number that its container counted it as.
_TEXT_BYTES = memory.STRING_BYTES - memory.NUMBER_BYTES
# A key that is shared takes a string, its bytes, and their room in the table of such keys.
_SHARED_KEY_BYTES = 2 * memory.MAP_KEY_BYTES
# No byte takes more memory than this once decoded.
MAX_MEMORY_PER_BYTE = memory.OBJECT_BYTES + _SHARED_KEY_BYTES


def malformed(found: str) -> DecodeError:
    return DecodeError(Code.MALFORMED, f"expected MessagePack, found {found}")


def header(data: bytes | bytearray, at: int) -> tuple[str | None, int, int]:
    """Returns the kind of the value at `at`, its size, and where its content starts. A kind of None has no size."""
    first = data[at]
    if first in _FIXED_SIZES:
        kind, count = _FIXED_SIZES[first]
        return kind, count, at + 1
    if first in _SIZED:
        kind, size = _SIZED[first]
        return kind, size.unpack_from(data, at + 1)[0], at + 1 + size.size
    return None, 0, at


def scalar_length(first: int) -> int:
    """Returns the length of a value that has no size, given its first byte."""
    return 1 + _NUMBERS[first].size if first in _NUMBERS else 1


class Reader:
    """Reads the values of one record. Its methods raise `DecodeError`."""

    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._data = data
        self._rejects_repeats = options.reject_repeated_keys
        self._memory_limit = self._memory_left = memory.memory_limit(options)
        # All maps share one string for each short key. They are kept here by their bytes.
        self._keys: dict[bytes, str] = {}

    def event(self) -> Any:
        try:
            event, end = self.value(0, 0)
            if end > len(self._data):
                raise IndexError
        except (IndexError, struct.error):
            raise malformed("bytes that end too soon" if self._data else "an empty value") from None
        except UnicodeDecodeError:
            raise malformed("a string that is not UTF-8; write other bytes as bin") from None
        if end < len(self._data):
            raise malformed(f"more bytes after its end at byte {end}")
        return event

    def value(self, at: int, depth: int) -> tuple[Any, int]:
        """Returns the value at `at`, and where it ends."""
        data = self._data
        first = data[at]
        # Most values are short strings, so they come first. If one runs past the end, so does the position.
        if 0xA0 <= first < 0xC0:
            text = data[at + 1 : (end := at + first - 0x9F)].decode()
            self._take(_TEXT_BYTES + (end - at if text.isascii() else 4 * len(text)))
            return text, end
        if first < 0x80 or first >= 0xE0:
            return first if first < 0x80 else first - 256, at + 1
        if first in _NUMBERS:
            layout = _NUMBERS[first]
            [number] = layout.unpack_from(data, at + 1)
            return shortest_float(number) if first == _FLOAT32 else number, at + 1 + layout.size
        if first in _CONSTANTS:
            return _CONSTANTS[first], at + 1
        kind, size, start = header(data, at)
        if kind is None:
            raise malformed(f"a byte that starts no value at byte {at}")
        # Each item takes at least one byte, so a made-up size is refused before any memory is taken for it.
        if (end := start + size + (kind == "ext")) > len(data):
            raise IndexError
        if kind == "str":
            text = data[start:end].decode()
            self._take(_TEXT_BYTES + (size if text.isascii() else 4 * len(text)))
            return text, end
        if kind in ("map", "array"):
            if depth >= MAX_DEPTH:
                raise too_deep()
            return self._map(start, size, depth + 1) if kind == "map" else self._array(start, size, depth + 1)
        self._take(memory.STRING_BYTES + size)
        content = data[end - size : end]
        is_timestamp = kind == "ext" and data[start] == TIMESTAMP_TYPE % 256
        return _timestamp(content, at) if is_timestamp else content, end

    def key(self, at: int) -> tuple[str, int]:
        """Returns a map's key as text, and where it ends."""
        data = self._data
        end = at + data[at] - 0x9F if 0xA0 <= data[at] < 0xC0 else at
        if (shared := self._keys.get(data[at:end])) is not None:
            return shared, end
        if end > at:
            key = self._keys[data[at:end]] = data[at + 1 : end].decode()
            self._take(_SHARED_KEY_BYTES + 4 * (end - at))
            return key, end
        written, end = self.value(at, 0) if header(data, at)[0] in ("str", None) else (None, at)
        if type(written) not in (str, int):
            raise malformed(f"a key that is neither a string nor an integer at byte {at}")
        self._take(memory.MAP_KEY_BYTES)
        return str(written), end

    def _array(self, at: int, size: int, depth: int) -> tuple[list[Any], int]:
        self._take(memory.ARRAY_BYTES + size * _VALUE_BYTES)
        items = []
        for _ in range(size):
            item, at = self.value(at, depth)
            items.append(item)
        return items, at

    def _map(self, at: int, size: int, depth: int) -> tuple[dict[str, Any], int]:
        self._take(memory.OBJECT_BYTES + size * (memory.FIELD_BYTES + memory.NUMBER_BYTES))
        fields: dict[str, Any] = {}
        for _ in range(size):
            key, end = self.key(at)
            if key in fields and self._rejects_repeats:
                raise DecodeError(Code.MALFORMED, f"expected each key once in a map, found a repeated key at byte {at}")
            fields[key], at = self.value(end, depth)
        return fields, at

    def _take(self, size: int) -> None:
        self._memory_left -= size
        if self._memory_left < 0:
            raise memory.too_much_memory(self._memory_limit)


def _timestamp(content: bytes, at: int) -> Instant:
    if len(content) == 12:
        nanos, seconds = struct.unpack(">Iq", content)
    else:
        # Eight bytes hold 30 bits of nanoseconds and 34 of seconds. Four bytes hold only the seconds.
        nanos, seconds = divmod(int.from_bytes(content), 2**34)
    instant = Instant(seconds * NANOS_PER_SECOND + nanos)
    if len(content) not in (4, 8, 12) or nanos >= NANOS_PER_SECOND or not instant.in_range():
        raise malformed(f"a timestamp that is invalid or outside the years 1 to 9999 at byte {at}")
    return instant
