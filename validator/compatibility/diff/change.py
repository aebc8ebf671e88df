"""One difference between two versions of a contract, and helpers for the sentence that describes it."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum, auto

from validator.errors import Place

_MAX_LISTED = 8
_MAX_TEXT_LENGTH = 120


class ChangeId(StrEnum):
    """The kinds of change. The values are permanent, because contracts name them in `acknowledge` entries."""

    FIELD_ADDED = auto()
    FIELD_REMOVED = auto()
    FIELD_RENAMED = auto()
    TYPE_CHANGED = auto()
    REQUIRED_ADDED = auto()
    REQUIRED_REMOVED = auto()
    NULLABLE_ADDED = auto()
    NULLABLE_REMOVED = auto()
    ENUM_ADDED = auto()
    ENUM_REMOVED = auto()
    ENUM_VALUE_ADDED = auto()
    ENUM_VALUE_REMOVED = auto()
    CONSTRAINT_TIGHTENED = auto()
    CONSTRAINT_LOOSENED = auto()
    CONSTRAINT_CHANGED = auto()
    ADDITIONAL_FIELDS_REJECTED = auto()
    ADDITIONAL_FIELDS_CHANGED = auto()
    SCHEMA_NARROWED = auto()
    SCHEMA_WIDENED = auto()
    SCHEMA_CHANGED = auto()
    HISTORY_BROKEN = auto()

    SCALE_CHANGED = auto()
    ENCODING_CHANGED = auto()
    UNIT_ADDED = auto()
    UNIT_REMOVED = auto()
    UNIT_CHANGED = auto()
    TIMEZONE_CHANGED = auto()
    PII_ADDED = auto()
    PII_REMOVED = auto()
    MASKING_CHANGED = auto()
    DEPRECATION_ADDED = auto()
    DEPRECATION_REMOVED = auto()
    DEPRECATION_SHORTENED = auto()
    DEPRECATION_CHANGED = auto()
    DESCRIPTION_CHANGED = auto()
    GRAIN_ADDED = auto()
    GRAIN_REMOVED = auto()
    GRAIN_CHANGED = auto()
    PRIMARY_KEY_ADDED = auto()
    PRIMARY_KEY_REMOVED = auto()
    PRIMARY_KEY_CHANGED = auto()

    FORMAT_CHANGED = auto()
    FRAMING_CHANGED = auto()
    ENVELOPE_CHANGED = auto()
    LAYOUT_CHANGED = auto()
    DEFAULT_CHANGED = auto()
    NAMESPACE_CHANGED = auto()
    TYPE_RENAMED = auto()
    FIELD_RENUMBERED = auto()
    ENUM_VALUE_RENAMED = auto()
    ENUM_VALUE_RENUMBERED = auto()
    NUMBER_REUSED = auto()
    NUMBER_FREED = auto()
    ONEOF_CHANGED = auto()
    PRESENCE_CHANGED = auto()

    RULE_ADDED = auto()
    RULE_REMOVED = auto()
    RULE_RENAMED = auto()
    RULE_CHANGED = auto()
    CHECK_ADDED = auto()
    CHECK_ENFORCED = auto()
    CHECK_REMOVED = auto()
    CHECK_RENAMED = auto()
    CHECK_TIGHTENED = auto()
    CHECK_CHANGED = auto()
    SEVERITY_RAISED = auto()
    SEVERITY_LOWERED = auto()
    SCHEDULE_REMOVED = auto()
    SCHEDULE_CHANGED = auto()

    OWNER_ADDED = auto()
    OWNER_CHANGED = auto()
    CONSUMER_ADDED = auto()
    CONSUMER_REMOVED = auto()
    CONSUMER_NARROWED = auto()
    CONSUMER_CHANGED = auto()
    READ_ADDED = auto()
    READ_REMOVED = auto()
    UPSTREAM_ADDED = auto()
    UPSTREAM_REMOVED = auto()
    UPSTREAM_CHANGED = auto()
    UPSTREAM_BROKEN = auto()
    TRAFFIC_QUARANTINED = auto()

    COMPATIBILITY_CHANGED = auto()
    EFFECTIVE_FROM_CHANGED = auto()
    MIN_VERSION_RAISED = auto()
    MIN_VERSION_LOWERED = auto()
    VERSION_EDITED = auto()
    VERSION_REMOVED = auto()
    VERSION_LOWERED = auto()
    VERSION_INSERTED = auto()
    CONTRACT_ADDED = auto()
    CONTRACT_REMOVED = auto()
    CONTRACT_RENAMED = auto()


@dataclass(frozen=True)
class Change:
    id: ChangeId
    # Dotted, or "" for the whole contract.
    field: str
    # A whole sentence.
    summary: str
    place: Place | None = None
    # The name of the rule, check or consumer that changed, if the change is to one of those.
    name: str = ""
    # The fields that this rule or check reads.
    columns: tuple[str, ...] = ()
    # The field that replaces this one, whether that is known or guessed.
    successor: str | None = None
    # The change was seen in a shape that shows only part of its schema, so it may be just another way to write the same
    # schema. It is reported only if a proof finds a gap.
    uncertain: bool = False


def is_within(field: str, outer: str) -> bool:
    """Whether `field` is `outer` or lies inside it. Everything lies inside the event, whose path is ""."""
    return field == outer or not outer or field.startswith((f"{outer}.", f"{outer}["))


def overlaps(field: str, other: str) -> bool:
    return is_within(field, other) or is_within(other, field)


def format_value(value: object) -> str:
    """Formats a value from a contract for a message. Long strings are cut short."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return f"{value:f}" if abs(value.adjusted()) < 30 else str(value)
    if isinstance(value, str) and not isinstance(value, StrEnum):
        return f"'{value}'" if len(value) <= _MAX_TEXT_LENGTH else f"'{value[:_MAX_TEXT_LENGTH]}...'"
    return str(value)


def format_list(values: Iterable[object]) -> str:
    """Formats values as "a, b and c". A long list ends in "and 3 more"."""
    words = list(map(format_value, values))
    if len(words) > _MAX_LISTED:
        words[_MAX_LISTED:] = [f"{len(words) - _MAX_LISTED} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def describe_change(what: str, before: object, after: object) -> str:
    """Returns a clause that says that a setting was added, removed or changed."""
    if before is None:
        return f"{what} {format_value(after)} was added"
    if after is None:
        return f"{what} {format_value(before)} was removed"
    return f"{what} went from {format_value(before)} to {format_value(after)}"


def same_words(before: str | None, after: str | None) -> bool:
    """Whether two texts are equal apart from white space, so that re-wrapping one is no change."""
    return (before or "").split() == (after or "").split()
