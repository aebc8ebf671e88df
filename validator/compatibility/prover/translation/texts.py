"""Translates constraints on strings: patterns, formats, and strings that hold a number, a time or bytes."""

import base64
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cache, partial
from typing import Any

from validator.compatibility.prover.logic.formulas import TRUE, Formula, Hint, Kind, Matches, Opaque, Reading, all_of
from validator.compatibility.prover.logic.numbers import json_number
from validator.compatibility.prover.logic.strings import MAX_LENGTH
from validator.compatibility.prover.logic.vocabulary import NUMBER, WHOLE, at_least, at_most, multiple_of, unless
from validator.contract.regexes import Concatenation, parse
from validator.contract.shape import FieldType, Shape
from validator.contract.time_formats import time_format
from validator.contract.timestamps import FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND, Encoding, Instant
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.json.codec import JsonCodec
from validator.validation.cel.values import midnight
from validator.validation.fields.field_types import TypeMismatch, reader_for
from validator.validation.patterns import matcher, pattern_problem
from validator.validation.string_formats import format_matcher

# 2025-03-01T08:00:00Z
USUAL_SECOND = 1_740_816_000
_DAY = 86_400

_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r"([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_BASE64 = "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/][AQgw]==|[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=)?$"
_ADDRESS = r"[\s\S]@[^@>]+$"
_SCHEME = r"^[A-Za-z][A-Za-z0-9+.\-]*:"
# For each format, a pattern that all its texts match, and examples.
FORMATS = {
    "date": (f"^{_DATE}$", "2025-03-01"),
    "date-time": (f"^{_DATE}[Tt]{_TIME}$", "2025-03-01T08:00:00Z", "2025-03-01T08:00:00.123456789+01:00"),
    "duration": ("^[Pp].", "PT15M"),
    "email": (_ADDRESS, "user@example.com", "a@b.co", "First.Last+1@mail.example.org"),
    "hostname": (".", "example.com", "a", "1-A.example"),
    "idn-email": (_ADDRESS, "user@example.com", "é@é.example"),
    "idn-hostname": (".", "example.com", "é.example"),
    "ipv4": (rf"^({_OCTET}\.){{3}}{_OCTET}$", "192.0.2.1"),
    "ipv6": (":.*:", "2001:db8::1", "::", "2001:0DB8:0000:0000:0000:0000:0000:0001"),
    "iri": (_SCHEME, "https://example.com/a", "https://example.com/é", "a:b"),
    "iri-reference": ("", "/a", "/é"),
    "json-pointer": ("^(/|$)", "/a"),
    "regex": ("", "a+"),
    "relative-json-pointer": (r"^\d", "0/a"),
    "time": (f"^{_TIME}$", "08:00:00Z"),
    "uri": (_SCHEME, "https://example.com/a", "urn:a:b", "a:b"),
    "uri-reference": ("", "/a"),
    "uri-template": ("", "/a/{id}"),
    "uuid": (r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$", "123e4567-e89b-42d3-a456-426614174000"),
}
# These formats accept exactly what their patterns match.
_REGULAR = frozenset({"uuid", "ipv4"})
# The validator accepts these unusual strings, and a pattern or a length limit is likely to reject them.
_ODD_EXAMPLES = {"email": ('"a@b"@example.com', '"A quoted name with spaces"@example.com')}
_LONGEST = {"hostname": 253, "ipv6": 45}
WIDER_FORMATS = {"uri": ("uri-reference", "iri"), "uri-reference": ("iri-reference",), "iri": ("iri-reference",)}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAYOUT_PART = re.compile(r"'((?:[^']|'')*)'|([A-Za-z])\2*|[\[\]]")
_NUMBER_CODES = {"d": "%d", "D": "%d", "M": "%m", "H": "%H", "h": "%I", "m": "%M", "s": "%S"}
_NAME_CODES = {"MMM": "%b", "MMMM": "%B", "E": "%a", "EE": "%a", "EEE": "%a", "EEEE": "%A", "a": "%p"}


def _examples(*values: str) -> Formula:
    return Hint(Kind.STRING, values)


def matching(pattern: str) -> Formula:
    """Returns the formula for a pattern. A pattern that has no exact automaton becomes an opaque atom."""
    parsed = parse(pattern)
    if parsed.exact:
        return Matches(Kind.STRING, pattern)
    implied: Formula = Matches(Kind.STRING, pattern)
    if parsed.leading_looks and isinstance(parsed.tree, Concatenation):
        parts = [(wanted, f"^(?:{text})") for wanted, text, _ in parsed.leading_looks]
        parts.append((True, f"^{pattern[parsed.leading_looks[-1][2] :]}"))
        if all(parse(text).exact and not pattern_problem(text) for _, text in parts):
            return all_of(matching(text) if wanted else unless(matching(text), Kind.STRING) for wanted, text in parts)
    return Opaque(Kind.STRING, f"the pattern {pattern}", matcher(pattern), implied)


@cache
def formatted(name: str) -> Formula:
    pattern, *examples = FORMATS.get(name, ("", in_layout(name, USUAL_SECOND) if time_format(name) else "x"))
    implied = matching(pattern) & _examples(*examples, *_ODD_EXAMPLES.get(name, ()))
    implied &= all_of(map(formatted, WIDER_FORMATS.get(name, ())))
    implied &= at_most(_LONGEST[name], Kind.STRING) if name in _LONGEST else TRUE
    return implied if name in _REGULAR else Opaque(Kind.STRING, f"the format {name}", format_matcher(name), implied)


def seconds(timestamp: Instant | date) -> Fraction:
    return Fraction((timestamp if isinstance(timestamp, Instant) else midnight(timestamp)).nanos, NANOS_PER_SECOND)


def _timestamp_text(second: int | Decimal) -> str:
    return str(Instant(int(Fraction(min(max(second, FIRST_SECOND), LAST_SECOND)) * NANOS_PER_SECOND)))


def _is_read_by(read: Callable[[Any], Any]) -> Callable[[str], bool]:
    return lambda text: not isinstance(read(text), TypeMismatch)


read_bytes = reader_for(Shape(FieldType.BYTES))
_read_timestamp = reader_for(Shape(FieldType.TIMESTAMP))
_read_date = reader_for(Shape(FieldType.DATE))
_read_decimal = reader_for(Shape(FieldType.DECIMAL, encoding=Encoding.STRING))

TIMESTAMP = Reading(
    "timestamp",
    formatted("date-time"),
    NUMBER & multiple_of(Fraction(1, NANOS_PER_SECOND)) & Hint(Kind.NUMBER, (USUAL_SECOND,)),
    lambda text: json_number(seconds(_read_timestamp(text))),
    _timestamp_text,
)
DATE = Reading(
    "date",
    formatted("date"),
    NUMBER & multiple_of(_DAY) & Hint(Kind.NUMBER, (USUAL_SECOND // _DAY * _DAY,)),
    lambda text: json_number(seconds(_read_date(text))),
    lambda second: _timestamp_text(second)[:10],
)
DECIMAL = Reading(
    "decimal",
    Opaque(
        Kind.STRING,
        "a decimal in a string",
        _is_read_by(_read_decimal),
        matching(r"^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,3})?$") & _examples("19.99"),
    ),
    NUMBER,
    _read_decimal,
    lambda number: f"{Decimal(number):f}",
)
BYTE_COUNT = Reading(
    "byte count",
    Opaque(Kind.STRING, "base64", _is_read_by(read_bytes), matching("^[A-Za-z0-9+/=]*$") & _examples("eA==")),
    NUMBER & WHOLE & at_least(0),
    lambda text: len(read_bytes(text)),
    lambda count: base64.b64encode(b"x" * min(int(count), MAX_LENGTH)).decode(),
)


def layout_reading(name: str | None) -> Reading | None:
    """Returns the reading for the time in a string whose format is a layout, such as dd.MM.yyyy."""
    if name is None or (layout := time_format(name)) is None:
        return None

    def read(text: str) -> int | Decimal:
        return json_number(seconds(layout.read(text) or Instant(0)))

    has_minutes = layout.has_time or layout.has_zone or "m" in name
    step = Fraction(1, NANOS_PER_SECOND) if "s" in name.lower() else 60 if has_minutes else _DAY
    # Without a date, a time is one of 1970-01-01.
    usual = Hint(Kind.NUMBER, (USUAL_SECOND if layout.has_date else USUAL_SECOND % _DAY,))
    numbers = NUMBER & multiple_of(step) & usual
    return Reading(f"layout {name}", formatted(name), numbers, read, partial(in_layout, name))


def content(*, encoded: bool, holding_json: bool) -> Formula:
    """Returns the formula for JSON Schema's `contentEncoding` and `contentMediaType`, where a draft asserts them."""

    def holds_json(text: str) -> bool:
        try:
            JsonCodec(ReadOptions()).decode(base64.b64decode(text) if encoded else text.encode())
        except (ValueError, DecodeError):
            return False
        return True

    # This is not the atom of a `bytes` field, because the two decoders differ on stray bits in the last character.
    formula = matching(_BASE64) & _examples("e30=", "eA==") if encoded else TRUE
    if holding_json:
        formula &= Opaque(Kind.STRING, f"JSON in {'base64' if encoded else 'a string'}", holds_json, _examples("{}"))
    return formula


def in_layout(layout: str, second: int | Decimal) -> str:
    """Writes a time in a layout such as dd.MM.yyyy. A mistake here can cost an example, but not falsify a proof."""
    timestamp = _EPOCH + timedelta(seconds=int(min(max(second, FIRST_SECOND), LAST_SECOND)))

    def text_of(part: re.Match[str]) -> str:
        run, quoted, letter = part[0], part[1], part[2]
        if quoted is not None:
            return quoted.replace("''", "'") or "'"
        if code := _NAME_CODES.get(run) or _NUMBER_CODES.get(letter):
            return timestamp.strftime(code)
        if letter in ("y", "u", "Y"):
            return f"{timestamp.year:04}"[-2 if len(run) == 2 else 0 :]
        return {"S": "0" * len(run), "T": run, None: ""}.get(letter, "Z")

    return _LAYOUT_PART.sub(text_of, layout)
