"""Timestamps that are exact to the nanosecond, their encodings in events, and durations such as 90s or 7d."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import StrEnum

import msgspec

NANOS_PER_SECOND = 10**9
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# These are the years 1 to 9999, which is the range that RFC 3339, CEL and Python all support.
FIRST_SECOND = -62_135_596_800
LAST_SECOND = 253_402_300_799

_RFC3339 = re.compile(
    r"(\d{4}-\d\d-\d\d)[Tt]([01]\d|2[0-3]):([0-5]\d):([0-5]\d|60)(?:\.(\d+))?(?:[Zz]|([+-])([01]\d|2[0-3]):([0-5]\d))",
    re.ASCII,
)
_SECONDS_PER_UNIT = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


class Encoding(StrEnum):
    """How a `timestamp` or a `decimal` is written."""

    RFC3339 = "rfc3339"
    EPOCH_SECONDS = "epoch_seconds"
    EPOCH_MILLIS = "epoch_millis"
    EPOCH_MICROS = "epoch_micros"
    EPOCH_NANOS = "epoch_nanos"
    NUMBER = "number"
    STRING = "string"


NANOS_PER_UNIT = {
    Encoding.EPOCH_SECONDS: 10**9,
    Encoding.EPOCH_MILLIS: 10**6,
    Encoding.EPOCH_MICROS: 10**3,
    Encoding.EPOCH_NANOS: 1,
}


class Instant(msgspec.Struct, frozen=True, order=True, gc=False):
    """A point in time. It replaces `datetime`, which would lose the nanoseconds."""

    nanos: int

    @classmethod
    def of(cls, when: datetime) -> "Instant":
        return cls((when - EPOCH) // timedelta(microseconds=1) * 1000)

    def in_range(self) -> bool:
        return FIRST_SECOND <= self.nanos // NANOS_PER_SECOND <= LAST_SECOND

    def to_datetime(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.nanos // 1000)

    def __str__(self) -> str:
        seconds, nanos = divmod(self.nanos, NANOS_PER_SECOND)
        fraction = f".{nanos:09}".rstrip("0") if nanos else ""
        # A zone offset can push a time out of the range of `datetime`. The calendar repeats every 400 years.
        cycles, seconds = divmod(seconds, 146_097 * 86_400)
        when = EPOCH + timedelta(seconds=seconds)
        return f"{when.year + 400 * cycles:04}{when:-%m-%dT%H:%M:%S}{fraction}Z"


def parse_rfc3339(text: str) -> Instant | None:
    """Parses a timestamp, or returns None. A leap second is the first second of the next minute, as in POSIX time."""
    match = _RFC3339.fullmatch(text)
    if match is None:
        return None
    day, hour, minute, second, fraction, sign, zone_hour, zone_minute = match.groups()
    try:
        days = date.fromisoformat(day).toordinal() - EPOCH.toordinal()
    except ValueError:
        return None
    seconds = days * 86_400 + int(hour) * 3600 + int(minute) * 60 + int(second)
    if sign:
        seconds -= int(sign + "1") * (int(zone_hour) * 3600 + int(zone_minute) * 60)
    return Instant(seconds * NANOS_PER_SECOND + (int(fraction[:9].ljust(9, "0")) if fraction else 0))


def read_instant(value: object, encoding: Encoding | None) -> Instant | None:
    """Returns the time that a `timestamp` field holds, or None if it holds none."""
    if isinstance(value, Instant):
        return value
    if encoding is None or encoding not in NANOS_PER_UNIT:
        return parse_rfc3339(value) if isinstance(value, str) else None
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = value if isinstance(value, int) else Decimal(str(value))
    if isinstance(number, Decimal) and not number.is_finite():
        return None
    instant = Instant(int(number * NANOS_PER_UNIT[encoding]))
    return instant if instant.in_range() else None


def parse_duration(text: str) -> timedelta | None:
    match = re.fullmatch(r"([0-9]{1,8}) ?([smhd])", text.strip())
    return timedelta(seconds=int(match[1]) * _SECONDS_PER_UNIT[match[2]]) if match else None


def format_duration(duration: timedelta) -> str:
    seconds = int(duration.total_seconds())
    unit = next(unit for unit, size in _SECONDS_PER_UNIT.items() if seconds % size == 0)
    return f"{seconds // _SECONDS_PER_UNIT[unit]}{unit}"


def time_text(epoch_ms: int) -> str:
    """Formats a Kafka timestamp in RFC 3339. It is clamped, because a producer can send any number."""
    return str(Instant(min(max(epoch_ms, 0), LAST_SECOND * 1000) * 10**6))
