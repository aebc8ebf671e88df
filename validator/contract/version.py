"""A contract's version number."""

import re
from typing import NamedTuple

_VERSION = re.compile(r"([0-9]{1,18})(?:\.([0-9]{1,18}))?(?:\.([0-9]{1,18}))?")


class Version(NamedTuple):
    """A version, ordered by its numbers: 1.10 follows 1.9, and 1 equals 1.0.0."""

    major: int
    minor: int = 0
    patch: int = 0

    @classmethod
    def parse(cls, text: str) -> "Version | None":
        match = _VERSION.fullmatch(text)
        return cls(*map(int, match.groups("0"))) if match else None

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"
