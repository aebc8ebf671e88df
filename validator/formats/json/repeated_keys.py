"""Finds a key that a JSON object repeats. Parsers disagree on which value such a key has, and msgspec hides it."""

import re
from typing import Any

import msgspec

# Writing an event out again is the quickest way to count its colons, but holds another copy of the record.
_MAX_REWRITTEN_BYTES = 2**20
_encode = msgspec.json.Encoder().encode
# An escaped backslash is matched too, so that the text after it is not taken for an escape.
_ESCAPED_COLON = re.compile(rb"\\\\|(\\u003[aA])")
_STRINGS_AND_BRACES = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+")\s*+(:)?|[{}]')


def repeats_a_key(text: bytes, event: Any) -> bool:
    """Whether an object in `text` repeats a key. `event` is what `text` decoded to.

    Each key has one colon after it, and all other colons are in strings. The event keeps only one of a repeated key, so
    it accounts for fewer colons than the text has.
    """
    if len(text) > _MAX_REWRITTEN_BYTES:
        kept = _colons(event)
    elif (rewritten := _encode(event)) == text:
        return False
    else:
        kept = rewritten.count(b":")
    if b"\\" in text and b"\\u003" in text:
        kept -= sum(1 for escape in _ESCAPED_COLON.finditer(text) if escape[1])
    return kept != text.count(b":")


def first_repeated_key(text: bytes) -> int:
    """Returns the offset of the first repeated key, in valid JSON that is known to have one."""
    open_objects: list[set[str]] = []
    for token in _STRINGS_AND_BRACES.finditer(text):
        if token[2]:
            if (key := msgspec.json.decode(token[1])) in open_objects[-1]:
                return token.start()
            open_objects[-1].add(key)
        elif token[1] is None:
            if token[0] == b"{":
                open_objects.append(set())
            else:
                open_objects.pop()
    raise ValueError("no key is repeated")


def _colons(value: Any) -> int:
    """Counts the colons that the value has when it is written as JSON."""
    colons = 0
    if type(value) is dict:
        for key in value:
            colons += 1 + key.count(":") if ":" in key else 1
        value = value.values()
    elif type(value) is not list:
        value = (value,)
    for item in value:
        if (kind := type(item)) is str:
            colons += item.count(":")
        elif kind is dict or kind is list:
            colons += _colons(item)
    return colons
