"""Infers fields from sample events. A sample never shows what is impossible, so no bounds are inferred."""

import re
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from types import NoneType
from typing import Any

from validator.contract.shape import EACH, Constraints, FieldPath, FieldType, Shape
from validator.contract.timestamps import NANOS_PER_SECOND, NANOS_PER_UNIT, Encoding, Instant
from validator.init.personal import is_near_personal, words_of
from validator.validation.string_formats import format_matcher

MAX_KEYS = 1000
MAX_LEVELS = 24
MAX_PATHS = 5000
MAX_WORDS = 10

_OTHER_TYPES: dict[frozenset[type], FieldType] = {
    frozenset({bool}): FieldType.BOOLEAN,
    frozenset({bytes}): FieldType.BYTES,
    frozenset({Instant}): FieldType.TIMESTAMP,
}
_FORMATS = ("date-time", "date", "uuid", "email")
_WORD = re.compile(r"[A-Za-z][A-Za-z_.-]{0,29}")
# An address, an id, a phone number or a date in a key is data, and must not be written into a contract.
_DATA_KEY = re.compile(r"[^@\s]@[^@\s]+\.|\d{5}|\d[-./: ]\d+[-./: ]\d|[0-9a-f]{8}-|[0-9a-f]{16}", re.IGNORECASE)
_LONGEST_KEY = 200


class Observations:
    """Statistics of the values at one field path, in memory that does not grow with the number of events."""

    def __init__(self, level: int = 0, paths: list[int] | None = None) -> None:
        self._level = level
        # The number of field paths in the whole sample, in a list that all of them share.
        self._paths = paths or [0]
        self._paths[0] += 1
        self.kinds: Counter[type] = Counter()
        # The formats that every string so far has matched.
        self.formats = list(_FORMATS)
        self.holds_email = False
        # The count of each string, until there are too many or one is not a single word.
        self.words: Counter[str] | None = Counter()
        self.least: Any = None
        self.most: Any = None
        self.items: Observations | None = None
        self.fields: dict[str, Observations] = {}
        # Whether `fields` has every key. It leaves out those that are data, and those past a limit.
        self.has_every_key = True
        self.empty_objects = 0

    def add(self, value: Any) -> None:
        kind = float if type(value) is Decimal else type(value)
        self.kinds[kind] += 1
        if kind is str:
            self._add_text(value)
        elif kind in (int, float):
            self._add_number(value)
        elif self._level >= MAX_LEVELS:
            self.has_every_key = False
        elif kind is list:
            self.items = self.items or self._child()
            for item in value:
                self.items.add(item)
        elif kind is dict:
            self.empty_objects += not value
            for key, held in value.items():
                (self.fields.get(key) or self._child_for(key)).add(held)

    def merge(self, other: "Observations") -> None:
        self.kinds += other.kinds
        self.formats = [name for name in self.formats if name in other.formats]
        self.holds_email |= other.holds_email
        self.has_every_key &= other.has_every_key
        self.empty_objects += other.empty_objects
        self.words = None
        if other.least is not None:
            self._add_number(other.least)
            self._add_number(other.most)
        if other.items is not None:
            self.items = self.items or Observations()
            self.items.merge(other.items)
        for key, field in other.fields.items():
            self.fields.setdefault(key, Observations()).merge(field)

    def _child(self) -> "Observations":
        return Observations(self._level + 1, self._paths)

    def _child_for(self, key: str) -> "Observations":
        is_full = len(self.fields) >= MAX_KEYS or self._paths[0] >= MAX_PATHS
        if is_full or len(key) > _LONGEST_KEY or _DATA_KEY.search(key):
            self.has_every_key = False
            # All such keys are counted under "", which no contract can declare.
            key = ""
        if key not in self.fields:
            self.fields[key] = self._child()
        return self.fields[key]

    def _add_text(self, text: str) -> None:
        if self.formats:
            self.formats = [name for name in self.formats if format_matcher(name)(text)]
            # The year 0 has the format, but is no timestamp.
            if text.startswith("0000-"):
                self.formats = []
        if not self.holds_email and "@" in text:
            self.holds_email = format_matcher("email")(text)
        if self.words is not None:
            self.words[text] += 1
            if len(self.words) > MAX_WORDS or not _WORD.fullmatch(text):
                self.words = None

    def _add_number(self, number: Any) -> None:
        if self.least is None:
            self.least = self.most = number
        elif number < self.least:
            self.least = number
        elif number > self.most:
            self.most = number


UNDECLARABLE = ("", EACH)

_TEXT_TYPES = {"date-time": FieldType.TIMESTAMP, "date": FieldType.DATE, "uuid": FieldType.UUID}
# The last word of a name shows that it is a time, a quantity that can have a fraction, or a category.
_TIME_WORDS = {"at", "ts", "time", "timestamp", "date", "epoch", "created", "updated", "modified"}
_UNIT_WORDS = {"s", "ms", "us", "ns", "seconds", "millis", "micros", "nanos"}
_FRACTION_WORDS = {"price", "amount", "total", "cost", "discount", "balance", "rate", "ratio", "score", "weight"}
_CATEGORY_WORDS = {"status", "type", "kind", "currency", "level", "category", "channel", "method", "action", "stage"}
# The years 2000 to 2100. No epoch number falls in this range in two different units.
_LIKELY_SECONDS = (946_684_800, 4_102_444_800)
_TIMES_SEEN = 5
_MANY_KEYS = 20
_RARE = 0.1


class Inference:
    def __init__(self, events: Observations) -> None:
        self.seen_values: dict[FieldPath, list[str]] = {}
        self.leaves_out_keys = False
        self.shape = self._record(events, ())

    def _shape(self, seen: Observations, path: FieldPath) -> Shape:
        kinds = seen.kinds.keys() - {NoneType}
        if kinds == {dict}:
            shape = self._map(seen, path) if _has_data_for_keys(seen) else self._record(seen, path)
        elif kinds == {list}:
            has_items = seen.items is not None and seen.items.kinds
            shape = Shape(
                FieldType.ARRAY, element=self._shape(seen.items, (*path, EACH)) if seen.items and has_items else None
            )
        elif kinds == {str}:
            shape = self._text(seen, path)
        elif kinds and kinds <= {int, float}:
            shape = _number(seen, words_of(path[-1]))
        else:
            shape = Shape(_OTHER_TYPES.get(frozenset(kinds), FieldType.ANY))
        return replace(shape, nullable=NoneType in seen.kinds, pii=seen.holds_email or None)

    def _record(self, seen: Observations, path: FieldPath) -> Shape:
        self.leaves_out_keys |= not seen.fields.keys().isdisjoint(UNDECLARABLE)
        fields = {}
        for name, field in seen.fields.items():
            if name not in UNDECLARABLE:
                required = field.kinds.total() == seen.kinds[dict] and NoneType not in field.kinds
                fields[name] = replace(self._shape(field, (*path, name)), required=required, nullable=not required)
        return Shape(FieldType.OBJECT, fields=fields)

    def _map(self, seen: Observations, path: FieldPath) -> Shape:
        values = Observations()
        for field in seen.fields.values():
            values.merge(field)
        return Shape(FieldType.MAP, element=self._shape(values, (*path, EACH)))

    def _text(self, seen: Observations, path: FieldPath) -> Shape:
        if seen.formats and seen.formats[0] in _TEXT_TYPES:
            return Shape(_TEXT_TYPES[seen.formats[0]])
        is_category = not _CATEGORY_WORDS.isdisjoint(words_of(path[-1])[-1:]) and not is_near_personal(path)
        if is_category and seen.words and len(seen.words) > 1 and min(seen.words.values()) >= _TIMES_SEEN:
            self.seen_values[path] = sorted(seen.words)
        return Shape(FieldType.STRING, constraints=Constraints(format="email" if seen.formats else None))


def _has_data_for_keys(seen: Observations) -> bool:
    """Tells a map from a record: its keys look like data, or are many and each rare, or come and go."""
    if not seen.fields:
        return False
    present = sum(field.kinds.total() for field in seen.fields.values())
    are_rare = len(seen.fields) >= _MANY_KEYS and present < _RARE * len(seen.fields) * seen.kinds[dict]
    return are_rare or _varies_like_a_map(seen) or (not seen.has_every_key and not _is_mostly_named(seen))


def _varies_like_a_map(seen: Observations) -> bool:
    """Detects keys such as `alice`: none is in every object, and all hold the same kind of value."""
    filled = seen.kinds[dict] - seen.empty_objects
    if any(field.kinds.total() >= filled for field in seen.fields.values()):
        return False
    kinds = {float if kind is int else kind for field in seen.fields.values() for kind in field.kinds} - {NoneType}
    # Objects with different fields are alternatives, such as a card or a bank account, and not the values of a map.
    members = [set(field.fields) for field in seen.fields.values() if field.fields and not _has_data_for_keys(field)]
    return len(kinds) == 1 and (not members or bool(set.intersection(*members)))


def _is_mostly_named(seen: Observations) -> bool:
    """Detects a record that only has a few stray keys that look like data."""
    constant = sum(field.kinds.total() == seen.kinds[dict] for name, field in seen.fields.items() if name)
    return constant * seen.kinds[dict] > 2 * seen.fields.get("", seen).kinds.total()


def _number(seen: Observations, words: list[str]) -> Shape:
    last = words[-2:-1] if len(words) > 1 and words[-1] in _UNIT_WORDS else words[-1:]
    if not _TIME_WORDS.isdisjoint(last) and (encoding := _epoch_unit(seen)):
        return Shape(FieldType.TIMESTAMP, encoding=encoding)
    return Shape(
        FieldType.INTEGER if float not in seen.kinds and _FRACTION_WORDS.isdisjoint(words[-1:]) else FieldType.NUMBER
    )


def _epoch_unit(seen: Observations) -> Encoding | None:
    for encoding, nanos in NANOS_PER_UNIT.items():
        earliest, latest = (seconds * NANOS_PER_SECOND // nanos for seconds in _LIKELY_SECONDS)
        if earliest <= seen.least and seen.most <= latest:
            return encoding
    return None
