"""Turns a Python mapping into an event, for a binary format whose contract has no schema to serialise it with."""

from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from validator.contract.timestamps import Instant
from validator.formats.codec import MAX_DEPTH, DecodeError, too_deep
from validator.verdict import Code

LONE_SURROGATE = "expected text that UTF-8 can hold, found a lone surrogate"


def event_of(value: object, depth: int = 0) -> Any:
    if isinstance(value, Mapping | list | tuple) and depth >= MAX_DEPTH:
        raise too_deep()
    if isinstance(value, Mapping):
        # A Protobuf map may have numbers for keys, which an event holds as text.
        return {_text(str(event_of(key, depth + 1))): event_of(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [event_of(item, depth + 1) for item in value]
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name
    if isinstance(value, datetime):
        # A time with no zone becomes text, so that its violation names the missing zone.
        return value.isoformat() if value.utcoffset() is None else Instant.of(value)
    if isinstance(value, str | UUID):
        return _text(str(value))
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if value is None or type(value) in (bool, float, date, Instant) or _is_of_ordinary_size(value):
        return value
    raise DecodeError(Code.MALFORMED, f"expected what a serialiser can write, found a Python {type(value).__name__}")


def _is_of_ordinary_size(value: object) -> bool:
    if type(value) is Decimal:
        return value.is_finite() and abs(value.adjusted()) < 300
    return type(value) is int and abs(value) < 10**300


def _text(text: str) -> str:
    if not fits_utf8(text):
        raise DecodeError(Code.MALFORMED, LONE_SURROGATE)
    return text


def fits_utf8(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
