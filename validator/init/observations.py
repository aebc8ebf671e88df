"""What many events had at one place, in memory that does not grow with their number."""

import re
from collections import Counter
from decimal import Decimal
from typing import Any

from validator.validation.string_formats import format_matcher

MAX_KEYS = 1000
MAX_LEVELS = 24
MAX_PLACES = 5000
MAX_WORDS = 10

_FORMATS = ("date-time", "date", "uuid", "email")
_WORD = re.compile(r"[A-Za-z][A-Za-z_.-]{0,29}")
# An address, an id, a phone number or a date in a key is data, and must not be written into a contract.
_DATA_KEY = re.compile(r"[^@\s]@[^@\s]+\.|\d{5}|\d[-./: ]\d+[-./: ]\d|[0-9a-f]{8}-|[0-9a-f]{16}", re.IGNORECASE)
_LONGEST_KEY = 200


class Observations:
    def __init__(self, level: int = 0, places: list[int] | None = None) -> None:
        self._level = level
        # How many places the whole sample has so far, shared by all of them.
        self._places = places or [0]
        self._places[0] += 1
        self.kinds: Counter[type] = Counter()
        # Those that every text has had.
        self.formats = list(_FORMATS)
        self.holds_email = False
        # Each text with its count, for as long as they are few and are single words.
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
                (self.fields.get(key) or self._place_for(key)).add(held)

    def absorb(self, other: "Observations") -> None:
        """Takes in all that `other` saw, and leaves it as it is."""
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
            self.items.absorb(other.items)
        for key, field in other.fields.items():
            self.fields.setdefault(key, Observations()).absorb(field)

    def _child(self) -> "Observations":
        return Observations(self._level + 1, self._places)

    def _place_for(self, key: str) -> "Observations":
        is_full = len(self.fields) >= MAX_KEYS or self._places[0] >= MAX_PLACES
        if is_full or len(key) > _LONGEST_KEY or _DATA_KEY.search(key):
            self.has_every_key = False
            # The one key that no contract can declare stands for all that this one will not.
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
