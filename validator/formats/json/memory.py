"""Estimates the memory that JSON text will take once decoded, without decoding it."""

import re
from collections import Counter
from collections.abc import Iterator

from validator.formats import memory

# No byte of JSON takes more than this. The worst case is `[[[` with no end, one array for each byte.
MAX_MEMORY_PER_BYTE = memory.ARRAY_BYTES + memory.ITEM_BYTES

_CHUNK_BYTES = 2**18
# msgspec gives all objects the same string for a short ASCII key, as long as there are few such keys.
_MAX_SHARED_KEYS = 128
_MAX_SHARED_KEY_BYTES = 32
_KEYS = re.compile(rb'"([^"]*+)"\s*+(:?)')
# Python stores all of a string at the width of its widest character.
_FOUR_BYTES_WIDE = re.compile(rb"\\u[dD][89abAB]")
_FOUR_BYTE_LEADS = range(0xF0, 0xF5)


def fits_in_memory(text: bytes, limit: int, *, exact_numbers: bool) -> bool:
    """Whether the text, which need not be valid, fits in `limit` bytes once decoded.

    `exact_numbers` counts Decimals.
    """
    width = _character_width(text)
    # A quick estimate comes first. It counts punctuation inside strings and shares no keys, so it is never too low.
    if _values(text, exact_numbers) + _strings(text) + width * len(text) <= limit:
        return True
    for chunk in _chunks(text):
        structure = b'""'.join(chunk.split(b'"')[::2])
        shared_keys, shared_bytes = _shared_keys(chunk)
        limit -= _values(structure, exact_numbers) + _strings(structure) - shared_keys * memory.MAP_KEY_BYTES
        limit -= width * (len(chunk) - len(structure) - shared_bytes)
        if limit < 0:
            return False
    return True


def _values(text: bytes, exact_numbers: bool) -> int:
    """Estimates all but strings. Each value after a comma, and the first in each container, counts as a number."""
    each = memory.ITEM_BYTES + memory.NUMBER_BYTES
    size = each * text.count(b",") + (memory.FIELD_BYTES - memory.ITEM_BYTES) * text.count(b":")
    # The container itself was counted as a number, which pays for its first value.
    size += (memory.OBJECT_BYTES + memory.ITEM_BYTES) * text.count(b"{")
    size += (memory.ARRAY_BYTES + memory.ITEM_BYTES) * text.count(b"[")
    if exact_numbers:
        exponents = text.count(b"E") + text.count(b"e") - text.count(b"true") - text.count(b"false")
        size += (memory.DECIMAL_BYTES - memory.NUMBER_BYTES) * (text.count(b".") + exponents)
    return size


def _strings(text: bytes) -> int:
    """Estimates the keys, and what other strings take beyond the numbers that `_values` counted them as."""
    extra = memory.STRING_BYTES - memory.NUMBER_BYTES
    return extra * (text.count(b'"') // 2) + (memory.MAP_KEY_BYTES - extra) * text.count(b":")


def _character_width(text: bytes) -> int:
    is_escaped = b"\\" in text and b"\\u" in text
    if any(lead in text for lead in _FOUR_BYTE_LEADS) or (is_escaped and _FOUR_BYTES_WIDE.search(text)):
        return 4
    return 2 if is_escaped or not text.isascii() else 1


def _chunks(text: bytes) -> Iterator[bytes]:
    """Splits the text into pieces that start and end outside strings, with escaped quotes blanked out."""
    in_string = in_escape = False
    for start in range(0, len(text), _CHUNK_BYTES):
        chunk = b'"' * in_string + b"\\" * in_escape + text[start : start + _CHUNK_BYTES]
        chunk = chunk.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        in_string, in_escape = chunk.count(b'"') % 2 == 1, chunk.endswith(b"\\")
        yield chunk + b'"' * in_string


def _shared_keys(chunk: bytes) -> tuple[int, int]:
    """Returns the number and the total length of the keys that take no memory of their own."""
    keys = Counter(name for name, colon in _KEYS.findall(chunk) if colon)
    if len(keys) > _MAX_SHARED_KEYS:
        return 0, 0
    shared = [name for name in keys if len(name) <= _MAX_SHARED_KEY_BYTES and name.isascii() and b"\\" not in name]
    return sum(keys[name] for name in shared), sum(keys[name] * len(name) for name in shared)
