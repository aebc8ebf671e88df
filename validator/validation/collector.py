"""Collects one record's violations in bounded memory."""

from collections.abc import Iterable, Set
from typing import TypeAlias

from validator.contract.shape import FieldPath, Shape
from validator.verdict import CLEAN, MAX_VIOLATIONS, Code, Severity, Verdict, Violation

MAX_COUNTED = 1_000_000

# Looking up an enum member costs as much as a call, so it is done once.
_ERROR = Severity.ERROR
_UNREADABLE_CODES = frozenset({Code.REQUIRED, Code.TYPE, Code.FORMAT})

# A value's location is (its parent's location, its key or index), or None for the event itself. This is cheap to build,
# and becomes a JSON Pointer only for the violations that are kept.
LinkedPath: TypeAlias = "tuple[LinkedPath, str | int] | None"


class TooManyViolations(Exception):
    """The record has an error and `MAX_COUNTED` violations, so there is no point in looking for more."""


class ViolationCollector:
    __slots__ = ("_errors", "_from_schema", "_others", "total", "unreadable", "withheld")

    def __init__(self, from_schema: Iterable[Violation] = (), total: int = 0, withheld: Set[str] = frozenset()) -> None:
        """Starts with the violations that decoding found, and their `total`.

        `withheld` names the top-level fields that the envelope leaves out. Violations of those fields are ignored.
        """
        self._errors: list[Violation] = []
        self._others: list[Violation] = []
        self._from_schema: set[tuple[Code, str]] = set()
        self.total = 0
        # Rules cannot read these fields, which are missing though required, or have the wrong type or format.
        self.unreadable: set[FieldPath] = {(name,) for name in withheld} if withheld else set()
        self.withheld = withheld
        for violation in from_schema:
            self.keep(violation)
        if total > self.total:
            self.total = total

    @property
    def has_errors(self) -> bool:
        return bool(self._errors)

    def end_schema_check(self, shape: Shape) -> None:
        """Marks the errors so far as the source schema's, so that fields do not repeat them and rules avoid them."""
        for violation in self._errors:
            # A value that the schema rejected may be null in the event. It must not count as missing too.
            self._from_schema |= {(violation.code, violation.path), (Code.REQUIRED, violation.path)}
            if violation.code in _UNREADABLE_CODES:
                self.unreadable.add(shape.nearest_declared(violation.path))

    def add(self, code: Code, location: LinkedPath, message: str, severity: Severity = Severity.ERROR) -> None:
        """Adds a violation that a check found, unless it is withheld or a repeat. Past the limit it is only counted."""
        if self.withheld and _top_field(location) in self.withheld:
            return
        if len(self._errors if severity is _ERROR else self._others) < MAX_VIOLATIONS:
            pointer = pointer_to(location)
            if (code, pointer) not in self._from_schema:
                self.keep(Violation(code, pointer, message, severity))
        else:
            self.count()

    def count(self) -> None:
        """Counts a violation that there is no room to keep."""
        self.total += 1
        if self.total >= MAX_COUNTED and self._errors:
            raise TooManyViolations

    def keep(self, violation: Violation) -> None:
        """Stores a finished violation, with none of the tests that `add` makes."""
        (self._errors if violation.severity is _ERROR else self._others).append(violation)
        self.total += 1

    def verdict(self) -> Verdict:
        if not self.total:
            return CLEAN
        return Verdict(tuple((self._errors + self._others)[:MAX_VIOLATIONS]), self.total)


def _top_field(location: LinkedPath) -> str | int | None:
    step = None
    while location is not None:
        location, step = location
    return step


def pointer_to(location: LinkedPath) -> str:
    pointer = ""
    while location is not None:
        location, step = location
        pointer = f"/{str(step).replace('~', '~0').replace('/', '~1')}{pointer}"
    return pointer
