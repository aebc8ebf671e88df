"""Converts Avro's logical types from the value on the wire to the value that it stands for."""

import re
from collections.abc import Callable
from datetime import date
from decimal import Context, Decimal
from functools import lru_cache
from typing import Any
from uuid import UUID

from validator.contract.timestamps import EPOCH, FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND, Instant
from validator.formats.avro.nodes import Node
from validator.formats.faults import DecodeState
from validator.verdict import Code

Converter = Callable[[Any, DecodeState], Any]

MAX_PRECISION = 1000
NANOS = {"millis": 10**6, "micros": 10**3, "nanos": 1}
EPOCH_DAY = EPOCH.toordinal()
_NANOS_PER_DAY = 86_400 * NANOS_PER_SECOND
# Each logical type, and the types that may carry it.
LOGICAL_TYPES = {
    "decimal": ("bytes", "fixed"),
    "uuid": ("string", "fixed"),
    "date": ("int",),
    "time-millis": ("int",),
    "time-micros": ("long",),
    "duration": ("fixed",),
    **{f"{prefix}timestamp-{unit}": ("long",) for prefix in ("", "local-") for unit in NANOS},
}

_is_uuid = re.compile("-".join(f"[0-9a-fA-F]{{{digits}}}" for digits in (8, 4, 4, 4, 12))).fullmatch


def unit_of(node: Node) -> str:
    """Returns millis, micros or nanos, for a time or a timestamp."""
    return (node.logical or "").rpartition("-")[2]


def is_timestamp(node: Node) -> bool:
    return "timestamp" in (node.logical or "")


@lru_cache(maxsize=1024)
def converter(node: Node) -> Converter | None:
    """Returns the node's conversion, or None if the value on the wire needs none."""
    match node.logical:
        case None | "duration":
            return None
        case "decimal":
            return _decimal(node.precision, node.scale)
        case "uuid":
            return _uuid_text if node.kind == "string" else _uuid_bytes
        case "date":
            return _date
        case "time-millis" | "time-micros":
            return _time(unit_of(node))
    return _timestamp(unit_of(node))


def _uuid_text(text: str, state: DecodeState) -> Any:
    return text if _is_uuid(text) else state.fault(Code.FORMAT, "expected a UUID, found other text", text)


def _uuid_bytes(raw: bytes, state: DecodeState) -> str:
    return str(UUID(bytes=raw))


def _date(days: int, state: DecodeState) -> Any:
    try:
        return date.fromordinal(EPOCH_DAY + days)
    except (ValueError, OverflowError):
        message = "expected days since 1970 within years 1 to 9999, found a day outside them"
        return state.fault(Code.FORMAT, message, days)


def _time(unit: str) -> Converter:
    day = _NANOS_PER_DAY // NANOS[unit]
    message = f"expected a time of day in {unit} since midnight, found a number outside the day"
    return lambda count, state: count if 0 <= count < day else state.fault(Code.FORMAT, message, count)


def timestamp_range(unit: str) -> range:
    """Returns the longs that stand for a time in the years 1 to 9999."""
    per_second = NANOS_PER_SECOND // NANOS[unit]
    return range(max(FIRST_SECOND * per_second, -(2**63)), min((LAST_SECOND + 1) * per_second, 2**63))


def integer_range(node: Node) -> range:
    """Returns the numbers that are valid for an int or a long, given its logical type."""
    if is_timestamp(node):
        return timestamp_range(unit_of(node))
    if node.logical == "date":
        return range(date.min.toordinal() - EPOCH_DAY, date.max.toordinal() + 1 - EPOCH_DAY)
    if node.logical in ("time-millis", "time-micros"):
        return range(_NANOS_PER_DAY // NANOS[unit_of(node)])
    return range(-(2**31), 2**31) if node.kind == "int" else range(-(2**63), 2**63)


def _timestamp(unit: str) -> Converter:
    nanos, counts = NANOS[unit], timestamp_range(unit)
    first, end = counts.start, counts.stop

    def convert(count: int, state: DecodeState) -> Any:
        if first <= count < end:
            return Instant(count * nanos)
        finer = "microseconds" if unit == "millis" and first <= count // 1000 < end else "nanoseconds"
        message = f"expected a timestamp in {unit.rstrip('s')}seconds, found one outside years 1 to 9999"
        return state.fault(Code.FORMAT, f"{message}; check the unit, it may be in {finer}", count)

    return convert


def _decimal(precision: int, scale: int) -> Converter:
    limit, exact = 10**precision, Context(prec=precision)

    def convert(raw: bytes, state: DecodeState) -> Any:
        if not 0 < len(raw) <= MAX_PRECISION:
            return state.fault(Code.TYPE, f"expected a decimal, found {'too many' if raw else 'no'} bytes", raw)
        unscaled = int.from_bytes(raw, signed=True)
        if -limit < unscaled < limit:
            return Decimal(unscaled).scaleb(-scale, exact)
        message = f"expected a decimal of at most {precision} digits, found more"
        return state.fault(Code.RANGE, message, Decimal(f"{unscaled}e-{scale}"))

    return convert
