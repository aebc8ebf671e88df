"""Reads dates and times in a custom layout, such as dd.MM.yyyy. Layouts follow the JDK's DateTimeFormatter."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from validator.contract.timestamps import Instant

_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_LONGEST_LAYOUT = 100
# Every layout has one of these, which tells it from the name of a format.
YEAR_OR_TIME = "yy|uu|YY|HH|hh|mm"
_TOKEN = re.compile(r"'(?:[^']|'')*'|([A-Za-z])\1*|.", re.DOTALL)
_CLOCK = {"d": "day", "M": "month", "H": "hour", "h": "hour12", "m": "minute", "s": "second"}
# For each run of letters in a layout: the part of the time that it stands for, and the regex for that part.
_PARTS = {
    **{letter: (part, "[0-9]{1,2}") for letter, part in _CLOCK.items()},
    **{letter * 2: (part, "[0-9]{2}") for letter, part in _CLOCK.items()},
    # To the JDK, YYYY and DD are the week's year and the year's day, but nobody who writes YYYY-MM-DD means that.
    **dict.fromkeys(("y", "yyyy", "u", "uuuu", "YYYY"), ("year", "[0-9]{4}")),
    **dict.fromkeys(("yy", "uu", "YY"), ("year", "[0-9]{2}")),
    "DD": ("day", "[0-9]{2}"),
    "MMM": ("month", "|".join(name[:3] for name in _MONTHS)),
    "MMMM": ("month", "|".join(_MONTHS)),
    **dict.fromkeys(("E", "EE", "EEE"), ("weekday", "|".join(name[:3] for name in _WEEKDAYS))),
    "EEEE": ("weekday", "|".join(_WEEKDAYS)),
    "a": ("half", "AM|PM"),
    **{"S" * digits: ("fraction", f"[0-9]{{{digits}}}") for digits in range(1, 10)},
    **{
        letter * count: ("zone", "Z|[+-](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?")
        for letter in "XxZ"
        for count in range(1, 6)
    },
}
_ISO_LAYOUTS = ("yyyy-MM-dd['T'HH:mm[:ss[.S]][XXX]]", "yyyy-MM-dd HH:mm[:ss[.S]][XXX]", "HH:mm[:ss[.S]][XXX]")


class TimeFormat:
    """A compiled layout. A part that the layout lacks is taken from 1970-01-01T00:00:00Z."""

    def __init__(self, layout: str) -> None:
        """Raises ValueError for text that is not a layout, or that has letters with no meaning here."""
        try:
            self._regex = re.compile("".join(_pieces(layout)))
        except re.error:
            raise ValueError("its brackets do not match, or it repeats a part") from None
        parts = self._regex.groupindex
        if not re.search(YEAR_OR_TIME, layout):
            raise ValueError("it has neither a year nor a time")
        self.has_date = "year" in parts
        self.has_time = "hour" in parts or "hour12" in parts
        self.has_zone = "zone" in parts

    def read(self, text: str) -> Instant | None:
        match = self._regex.fullmatch(text)
        try:
            return _instant({part: held for part, held in match.groupdict().items() if held}) if match else None
        except ValueError:
            return None

    def read_limit(self, text: str) -> Instant | None:
        """Reads a constraint's bound, which a contract may write in this layout or in ISO 8601."""
        readings = (layout.read(text) for layout in (self, *map(TimeFormat, _ISO_LAYOUTS)))
        return next(filter(None, readings), None)

    def shown(self, instant: Instant) -> str:
        day, _, time = str(instant).partition("T")
        written = "T".join(part for part, held in ((day, self.has_date), (time, self.has_time)) if held)
        return written if self.has_zone else written.removesuffix("Z")


@lru_cache(maxsize=1024)
def time_format(layout: str) -> TimeFormat | None:
    """Compiles a layout. Returns None for any other text, such as the name of a format."""
    try:
        return TimeFormat(layout) if len(layout) <= _LONGEST_LAYOUT else None
    except ValueError:
        return None


def _pieces(layout: str) -> Iterator[str]:
    depth = 0
    for token in (match[0] for match in _TOKEN.finditer(layout)):
        if token in ("[", "]"):
            depth += 1 if token == "[" else -1
            yield "(?:" if token == "[" else ")?"
        elif token in _PARTS:
            part, written = _PARTS[token]
            yield f"(?P<{part}>{'[0-9]{1,9}' if part == 'fraction' and depth else written})"
        elif token == "'" or (token.isascii() and token.isalpha() and token != "T"):
            raise ValueError(f"{token} has no meaning here")
        else:
            yield re.escape(token[1:-1].replace("''", "'") or "'" if token[0] == "'" else token)


def _instant(parts: dict[str, str]) -> Instant:
    year, month = parts.get("year", "1970"), parts.get("month", "1")
    hour, second = int(parts.get("hour", 0)), int(parts.get("second", 0))
    if "hour12" in parts:
        if not 1 <= int(parts["hour12"]) <= 12:
            raise ValueError("no such hour")
        hour = int(parts["hour12"]) % 12 + 12 * (parts.get("half") == "PM")
    when = datetime(
        int(year) + (2000 if len(year) == 2 else 0),
        int(month) if month.isdigit() else [name[:3] for name in _MONTHS].index(month[:3]) + 1,
        int(parts.get("day", 1)),
        hour,
        int(parts.get("minute", 0)),
        59 if second == 60 else second,
        tzinfo=UTC,
    )
    if not _WEEKDAYS[when.weekday()].startswith(parts.get("weekday", "")):
        raise ValueError("the date is another day of the week")
    zone = parts.get("zone", "Z").replace(":", "")
    offset = timedelta() if zone == "Z" else timedelta(hours=int(zone[:3]), minutes=int(zone[0] + (zone[3:] or "0")))
    seconds = (second == 60) - int(offset.total_seconds())
    return Instant(Instant.of(when).nanos + seconds * 10**9 + int(parts.get("fraction", "").ljust(9, "0")))
