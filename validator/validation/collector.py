"""Gathers one record's violations in bounded memory."""

from collections.abc import Iterable, Set
from typing import TypeAlias

from validator.contract.shape import FieldPath, Shape
from validator.verdict import CLEAN, MAX_VIOLATIONS, Code, Severity, Verdict, Violation

MAX_COUNTED = 1_000_000

# Looking a member up in its enum costs as much as a call.
_ERROR = Severity.ERROR
_UNREADABLE_CODES = frozenset({Code.REQUIRED, Code.TYPE, Code.FORMAT})

# Where a value is in its event: (its parent's trail, its key or index), or None for the event itself.
# It becomes a pointer only for the violations that are kept.
LinkedPath: TypeAlias = "tuple[LinkedPath, str | int] | None"


class TooManyViolations(Exception):
    """The record has an error and `MAX_COUNTED` violations, so there is no point in looking for more."""


class ViolationCollector:
    __slots__ = ("_errors", "_from_schema", "_others", "_withheld", "total", "unreadable")

    def __init__(self, from_schema: Iterable[Violation] = (), total: int = 0, withheld: Set[str] = frozenset()) -> None:
        """Starts with what decoding found. Nothing is held against the top-level fields that are `withheld`."""
        self._errors: list[Violation] = []
        self._others: list[Violation] = []
        self._from_schema: set[tuple[Code, str]] = set()
        self.total = 0
        # The fields that rules cannot read: missing though required, or of the wrong type or format.
        self.unreadable: set[FieldPath] = {(name,) for name in withheld} if withheld else set()
        self._withheld = withheld
        for violation in from_schema:
            self.keep(violation)
        if total > self.total:
            self.total = total

    @property
    def has_errors(self) -> bool:
        return bool(self._errors)

    def end_schema_check(self, shape: Shape) -> None:
        """All so far was found by the source schema: the contract's fields do not repeat it, and rules avoid it."""
        for violation in self._errors:
            # What the schema has faulted may be null in the event, and is not missing too.
            self._from_schema |= {(violation.code, violation.path), (Code.REQUIRED, violation.path)}
            if violation.code in _UNREADABLE_CODES:
                self.unreadable.add(shape.nearest_declared(violation.path))

    def add(self, code: Code, trail: LinkedPath, message: str, severity: Severity = Severity.ERROR) -> None:
        if self._withheld and _top_field(trail) in self._withheld:
            return
        if len(self._errors if severity is _ERROR else self._others) < MAX_VIOLATIONS:
            path = _pointer(trail)
            if (code, path) not in self._from_schema:
                self.keep(Violation(code, path, message, severity))
        else:
            self.count()

    def count(self) -> None:
        """One more violation, for which there is no room."""
        self.total += 1
        if self.total >= MAX_COUNTED and self._errors:
            raise TooManyViolations

    def keep(self, violation: Violation) -> None:
        (self._errors if violation.severity is _ERROR else self._others).append(violation)
        self.total += 1

    def verdict(self) -> Verdict:
        if not self.total:
            return CLEAN
        return Verdict(tuple((self._errors + self._others)[:MAX_VIOLATIONS]), self.total)


def _top_field(trail: LinkedPath) -> str | int | None:
    step = None
    while trail is not None:
        trail, step = trail
    return step


def _pointer(trail: LinkedPath) -> str:
    path = ""
    while trail is not None:
        trail, step = trail
        path = f"/{str(step).replace('~', '~0').replace('/', '~1')}{path}"
    return path
