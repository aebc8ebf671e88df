"""Formats times and payload values for the quarantine's reports."""

import json
import math
from decimal import Decimal
from typing import Any

from validator.commands.terminal import printable
from validator.contract.timestamps import LAST_SECOND, Instant
from validator.formats.json.values import to_json_value
from validator.quarantine.reading.masking import Masked
from validator.transform.paths import ABSENT

_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


def time_text(epoch_ms: int) -> str:
    """Formats a timestamp as `--since` takes it. It is clamped, because a producer can send any number."""
    return str(Instant(min(max(epoch_ms, 0), LAST_SECOND * 1000) * 10**6))


def time_in_seconds(epoch_ms: int) -> str:
    return time_text(epoch_ms - epoch_ms % 1000)


def duration_text(ms: int) -> str:
    """Formats a duration in its two largest units, such as 6d 23h."""
    left = max(0, ms // 1000)
    parts: list[str] = []
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}")
    return " ".join(parts[:2]) or "0s"


def json_text(value: Any) -> str:
    """Formats a value as one line of JSON that keeps every digit. It is ASCII, so it cannot control a terminal."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(str(name))}: {json_text(part)}" for name, part in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(json_text, value)) + "]"
    if isinstance(value, float | Decimal):
        is_finite = value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)
        return str(value) if is_finite else f'"{value}"'
    return json.dumps(to_json_value(value, None), default=str)


def readable(value: Any, max_length: int | None = None) -> str:
    """Formats a value for people. It is like JSON, but letters outside ASCII are not escaped."""
    if value is ABSENT:
        return "(absent)"
    text = _readable(value)
    return printable(text if max_length is None or len(text) <= max_length else f"{text[:max_length]}...")


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        members = ((name if isinstance(name, str) else str(name), part) for name, part in value.items())
        return "{" + ", ".join(f"{_readable(name)}: {_readable(part)}" for name, part in members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_readable, value)) + "]"
    if isinstance(value, str):
        return value if isinstance(value, Masked) else json.dumps(value, ensure_ascii=False)
    return json_text(value)
