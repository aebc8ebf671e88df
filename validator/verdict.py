"""Defines the result of validating a record: a verdict, which lists its violations."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

MAX_VIOLATIONS = 100


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


class Code(StrEnum):
    """The kinds of violation. `python -m deploy.generate` copies the members' docstrings into the manual."""

    MALFORMED = "malformed"
    """The value cannot be decoded, or an object in it repeats a key. The message names the likely cause."""
    TOO_LARGE = "too_large"
    """The value is past the limit on size or on memory."""
    TOO_DEEP = "too_deep"
    """The event is past the nesting limit."""
    REQUIRED = "required"
    """A required field is missing or null."""
    TYPE = "type"
    """A value is of the wrong type. This is always an error."""
    ALLOWED_VALUES = "allowed_values"
    """A value is not in the field's list."""
    FORMAT = "format"
    """Text is not the timestamp, date, UUID, decimal, base64 or named `format` that it should be."""
    PATTERN = "pattern"
    """Text does not match `pattern`."""
    RANGE = "range"
    """A number or time is outside its bounds, or a number has more digits than `precision` allows."""
    LENGTH = "length"
    """Text, bytes, an array or a map is too short or too long."""
    MULTIPLE_OF = "multiple_of"
    """A number is not a multiple of `multiple_of`, or has more digits after the point than `scale`."""
    UNKNOWN_FIELD = "unknown_field"
    """An object has an undeclared field, and `additional_fields` is `warn` or `reject`."""
    SCHEMA = "schema"
    """Any other constraint of a schema is broken, such as `unique_items`."""
    RULE = "rule"
    """A rule is false."""
    RULE_ERROR = "rule_error"
    """A rule could not be evaluated, as when it divides by zero."""
    DEPRECATED = "deprecated"
    """A deprecated field has a value. This is always `info`."""
    UNKNOWN_VERSION = "unknown_version"
    """The record names a contract version that is retired or does not exist."""
    UNKNOWN_SCHEMA = "unknown_schema"
    """The schema registry does not know the record's schema id."""
    UNKNOWN_CONTRACT = "unknown_contract"
    """The record's event type has no contract."""
    TOMBSTONE = "tombstone"
    """The value is null, and the record has no key or its stream refuses tombstones."""
    DUPLICATE = "duplicate"
    """The event repeats one inside a blocking `uniqueness` window."""
    MISSING_REFERENCE = "missing_reference"
    """The event refers to a row that does not exist."""
    UNREADABLE_HEADERS = "unreadable_headers"
    """A header's name is not UTF-8."""
    UNDELIVERABLE = "undeliverable"
    """The broker refuses the record in the valid topic."""
    UPGRADE_FAILED = "upgrade_failed"
    """The record is valid in its own version, but cannot be upgraded to the stream's."""
    HELD = "held"
    """The record is valid, and waits for an earlier record of its key."""


@dataclass(frozen=True, slots=True)
class Violation:
    """One way in which a record breaks its contract. `path` is a JSON Pointer; `message` never quotes the payload."""

    code: Code
    path: str
    message: str
    severity: Severity = Severity.ERROR
    rule: str | None = None

    def __str__(self) -> str:
        severity = "" if self.severity is Severity.ERROR else f"{self.severity}: "
        rule = f" '{self.rule}'" if self.rule else ""
        # A path can hold a key from the payload, which must not start a new line in a log.
        path = self.path if self.path.isprintable() else ascii(self.path)
        return f"{severity}{self.code}{rule}{f' at {path}' if path else ''}: {self.message}"


@dataclass(frozen=True, slots=True)
class Verdict:
    """A record's violations. At most `MAX_VIOLATIONS` are kept, errors first, and `total` counts them all."""

    violations: tuple[Violation, ...]
    total: int

    @property
    def valid(self) -> bool:
        return not any(violation.severity is Severity.ERROR for violation in self.violations)

    def __bool__(self) -> bool:
        """Returns `valid`. To ask whether there is a verdict at all, compare with None."""
        return self.valid

    def raise_for_invalid(self) -> None:
        """Raises `InvalidEvent` if the record has an error. Warnings raise nothing."""
        # pytest then shows the caller's line as the one that failed.
        __tracebackhide__ = True
        if not self.valid:
            raise InvalidEvent(self)

    def __str__(self) -> str:
        outcome = "valid" if self.valid else "invalid"
        if not self.total:
            return outcome
        lines = [f"{outcome}, {self.total:,} violation{'s' if self.total > 1 else ''}", *map(str, self.violations)]
        if unlisted := self.total - len(self.violations):
            lines.append(f"and {unlisted:,} more")
        return "\n  ".join(lines)


class InvalidEvent(ValueError):
    """An event breaks its contract. The message lists the violations, and quotes no value."""

    # A traceback shows the public name.
    __module__ = "validator"

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        return f"the event is {self.verdict}"


# All records without violations share this verdict, so the hot path can test `verdict is CLEAN` and allocate nothing.
CLEAN = Verdict((), 0)


def rejection(code: Code, message: str) -> Verdict:
    """Returns the verdict for a record that fails as a whole."""
    return Verdict((Violation(code, "", message),), 1)


def combined(one: Verdict, other: Verdict) -> Verdict:
    both = sorted((*one.violations, *other.violations), key=lambda violation: violation.severity is not Severity.ERROR)
    return Verdict(tuple(both[:MAX_VIOLATIONS]), one.total + other.total)


def subject_of(code: Code, field: str, rule: str | None) -> str:
    """Names what a violation is about, for a report. A schema's rule needs its field too, as many can share its id."""
    if rule and field and code in (Code.RULE, Code.RULE_ERROR):
        return f"{rule} on {field}"
    return rule or field


def pointer(steps: Iterable[str | int]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def pointer_steps(path: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:]]
