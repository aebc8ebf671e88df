"""Every kind of change, with its status, severity and advice. A failed proof can only make the status worse."""

from enum import Flag, StrEnum, auto
from typing import NamedTuple


class Status(StrEnum):
    """Whether a change may go ahead. The members are in order, mildest first."""

    COMPATIBLE = "compatible"
    REVIEW = "review"
    BREAKING = "breaking"


class FindingSeverity(StrEnum):
    """How much is at stake in a change. The members are in order, mildest first."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Trait(Flag):
    NONE = 0
    # The change can explain why the backward direction fails (NARROWS), or the forward one (WIDENS).
    NARROWS = auto()
    WIDENS = auto()
    # The change affects the consumers that read its field, or all consumers if it has no field.
    REACHES = auto()
    # The change is breaking if a consumer reads its field, and needs review if the consumers are unknown.
    BREAKS_READERS = auto()
    # The change leaves a field's values and meaning alone, so its severity is not raised for a primary key.
    HARMLESS = auto()
    # The change cannot be signed off.
    FINAL = auto()


class Classification(NamedTuple):
    status: Status
    severity: FindingSeverity
    traits: Trait
    # What to do when the finding is not compatible.
    advice: str


_OK, _REVIEW, _BREAKING = Status
_LOW, _MEDIUM, _HIGH = FindingSeverity
_NARROWS = Trait.NARROWS | Trait.REACHES
_WIDENS = Trait.WIDENS | Trait.REACHES
_BOTH = _NARROWS | _WIDENS
_REACHES = Trait.REACHES
_HARMLESS = Trait.HARMLESS

_WARN_FIRST = "Start with 'severity: warning', and make it an error once producers comply."
_CONSUMERS_FIRST = "Have consumers accept the new values before producers send them."
_ALWAYS_SEND = "Keep sending a value, or first have its consumers cope without one."
_NEW_FIELD = "Add a field under a new name, send both, and deprecate this one."
_NEW_TOPIC = "Publish the new form on a new topic, and move consumers over."
_STILL_WANTED = "Confirm that nobody relies on it."
_ASK_CONSUMER = "Confirm this with the consumer's owner."
_BOTH_ACCEPT = "Change the schema so that both versions accept the event, or sign the change off."
_KEEP_NUMBER = "Keep the number: the bytes hold nothing else."
_NEW_VERSION = "Give the file a higher version, or restore it and put the change in a new version beside it."


_rows: list[Classification] = []


def _row(status: Status, severity: FindingSeverity, traits: Trait = Trait.NONE, advice: str = "") -> auto:
    """Records the classification of the next `ChangeId`, whose value is its name in lower case."""
    _rows.append(Classification(status, severity, traits, advice))
    return auto()


class ChangeId(StrEnum):
    """The kinds of change. The values are permanent, because contracts name them in `acknowledge` entries.

    A member has a docstring if its name does not say enough. `python -m deploy.generate` copies those into the manual.
    """

    FIELD_ADDED = _row(
        _OK, _LOW, Trait.NARROWS | Trait.WIDENS, "Add it as optional, and require it once all producers send it."
    )
    FIELD_REMOVED = _row(
        _BREAKING,
        _MEDIUM,
        _BOTH,
        "Keep it, marked 'deprecated' with a 'remove_after' date; remove it after that, once no consumer reads it.",
    )
    """A field is gone, if only from a `oneOf` or `then`. It is compatible once its deprecation is complete."""
    FIELD_RENAMED = _row(_BREAKING, _MEDIUM, _BOTH, _NEW_FIELD)
    """An Avro alias or a Protobuf number keeps the bytes readable, but rules and consumers name the field."""
    TYPE_CHANGED = _row(_BREAKING, _MEDIUM, _BOTH, _NEW_FIELD)
    """A field has any other type, even a wider one. A union that gains a branch is `schema_widened`."""
    REQUIRED_ADDED = _row(_OK, _MEDIUM, _NARROWS, _WARN_FIRST)
    REQUIRED_REMOVED = _row(_OK, _MEDIUM, _WIDENS | Trait.BREAKS_READERS, _ALWAYS_SEND)
    """This is breaking if a consumer reads the field, and needs review if no consumers are declared."""
    NULLABLE_ADDED = _row(_OK, _MEDIUM, _WIDENS | Trait.BREAKS_READERS, _ALWAYS_SEND)
    """This is treated like `required_removed`."""
    NULLABLE_REMOVED = _row(_OK, _MEDIUM, _NARROWS, _WARN_FIRST)
    ENUM_ADDED = _row(_OK, _MEDIUM, _NARROWS, _WARN_FIRST)
    """A field gains `allowed_values`."""
    ENUM_REMOVED = _row(_REVIEW, _MEDIUM, _WIDENS, _CONSUMERS_FIRST)
    ENUM_VALUE_ADDED = _row(_REVIEW, _LOW, _WIDENS, _CONSUMERS_FIRST)
    ENUM_VALUE_REMOVED = _row(_OK, _MEDIUM, _NARROWS, "Keep it listed while any event still carries it.")
    CONSTRAINT_TIGHTENED = _row(_OK, _MEDIUM, _NARROWS, _WARN_FIRST)
    CONSTRAINT_LOOSENED = _row(_OK, _MEDIUM, _WIDENS, _CONSUMERS_FIRST)
    CONSTRAINT_CHANGED = _row(_OK, _MEDIUM, _BOTH, _WARN_FIRST)
    """A field has another `pattern`, `format` or `multiple_of`."""
    ADDITIONAL_FIELDS_REJECTED = _row(
        _REVIEW, _MEDIUM, Trait.NARROWS, "Use 'additional_fields: warn' first, to see what producers send."
    )
    ADDITIONAL_FIELDS_CHANGED = _row(_OK, _MEDIUM, Trait.WIDENS, "Have consumers ignore unknown fields first.")
    SCHEMA_NARROWED = _row(_OK, _MEDIUM, _REACHES, _BOTH_ACCEPT)
    """The schema accepts less, and no other change explains it, as with `if` or `oneOf`."""
    SCHEMA_WIDENED = _row(_OK, _MEDIUM, _REACHES, _BOTH_ACCEPT)
    SCHEMA_CHANGED = _row(_OK, _MEDIUM, _REACHES, "Read the change yourself: it could not be proved safe.")
    """The schema differs, and the proof could not decide how."""
    HISTORY_BROKEN = _row(
        _REVIEW, _MEDIUM, _REACHES, "Stay compatible with that version, or retire it with 'min_version'."
    )
    """A transitive mode fails against an earlier version."""

    SCALE_CHANGED = _row(_BREAKING, _MEDIUM, _BOTH, _NEW_FIELD)
    ENCODING_CHANGED = _row(_BREAKING, _MEDIUM, _BOTH, _NEW_FIELD)
    UNIT_ADDED = _row(_OK, _LOW, _HARMLESS)
    UNIT_REMOVED = _row(_REVIEW, _MEDIUM, _REACHES, "Confirm that the values keep that unit.")
    UNIT_CHANGED = _row(_BREAKING, _MEDIUM, _REACHES, _NEW_FIELD)
    TIMEZONE_CHANGED = _row(_BREAKING, _MEDIUM, _BOTH, _NEW_FIELD)
    """ODCS's `defaultTimezone` differs, so a time with no zone means another instant."""
    PII_ADDED = _row(_OK, _LOW, _REACHES | _HARMLESS)
    PII_REMOVED = _row(_REVIEW, _MEDIUM, advice="Confirm that it holds none: samples may show its values.")
    MASKING_CHANGED = _row(_OK, _LOW, _HARMLESS)
    """A field gains or loses `pii: false`."""
    DEPRECATION_ADDED = _row(_OK, _LOW, _REACHES)
    DEPRECATION_REMOVED = _row(_OK, _MEDIUM, _HARMLESS)
    DEPRECATION_SHORTENED = _row(_REVIEW, _MEDIUM, _REACHES, "Confirm that its consumers can move in time.")
    DEPRECATION_CHANGED = _row(_OK, _MEDIUM, _REACHES)
    DESCRIPTION_CHANGED = _row(_OK, _LOW, _HARMLESS)
    GRAIN_ADDED = _row(_OK, _HIGH)
    GRAIN_REMOVED = _row(_REVIEW, _HIGH, _REACHES, "Confirm that one event still stands for the same.")
    GRAIN_CHANGED = _row(_BREAKING, _HIGH, _REACHES, f"Counts and sums would change. {_NEW_TOPIC}")
    PRIMARY_KEY_ADDED = _row(_REVIEW, _HIGH, advice="Confirm that it identifies every event.")
    PRIMARY_KEY_REMOVED = _row(_BREAKING, _HIGH, _REACHES, "Keep it: joins and upserts depend on it.")
    PRIMARY_KEY_CHANGED = _row(_BREAKING, _HIGH, _REACHES, f"Joins and upserts depend on it. {_NEW_TOPIC}")

    FORMAT_CHANGED = _row(_BREAKING, _MEDIUM, _BOTH, _NEW_TOPIC)
    FRAMING_CHANGED = _row(_BREAKING, _MEDIUM, _BOTH, _NEW_TOPIC)
    ENVELOPE_CHANGED = _row(_BREAKING, _MEDIUM, _BOTH, _NEW_TOPIC)
    LAYOUT_CHANGED = _row(
        _BREAKING, _MEDIUM, _REACHES, "Use 'framing: confluent', or have each record name its version in a header."
    )
    """Unframed Avro lays its bytes out in a new way."""
    DEFAULT_CHANGED = _row(
        _REVIEW, _MEDIUM, _REACHES, "Confirm that events which lack it may now read the new default."
    )
    NAMESPACE_CHANGED = _row(_OK, _LOW, _HARMLESS)
    TYPE_RENAMED = _row(_OK, _MEDIUM, Trait.NARROWS | Trait.WIDENS, "Keep the name, or in Avro list it as an alias.")
    FIELD_RENUMBERED = _row(_BREAKING, _MEDIUM, _BOTH, _KEEP_NUMBER)
    ENUM_VALUE_RENAMED = _row(_BREAKING, _MEDIUM, _BOTH, "Keep the name: rules and consumers know the value by it.")
    ENUM_VALUE_RENUMBERED = _row(_BREAKING, _MEDIUM, _BOTH, _KEEP_NUMBER)
    NUMBER_REUSED = _row(_BREAKING, _MEDIUM, _BOTH, "Take a number that was never used.")
    """A Protobuf number that was reserved, or another field's, is taken."""
    NUMBER_FREED = _row(_REVIEW, _MEDIUM, advice="List the number under 'reserved', so that nothing reuses it.")
    """A Protobuf number is neither used nor reserved any more."""
    ONEOF_CHANGED = _row(_REVIEW, _MEDIUM, _BOTH, "Keep it where it was, and add a new field in the new place.")
    PRESENCE_CHANGED = _row(_REVIEW, _MEDIUM, _BOTH, "Confirm that its consumers need not tell unset from zero.")
    """A proto3 field gains or loses `optional`."""

    RULE_ADDED = _row(_OK, _LOW, Trait.NARROWS, _WARN_FIRST)
    RULE_REMOVED = _row(_REVIEW, _MEDIUM, _WIDENS, _STILL_WANTED)
    RULE_RENAMED = _row(_OK, _LOW, _HARMLESS)
    RULE_CHANGED = _row(
        _OK, _MEDIUM, _BOTH, "Keep the old rule, and try the new one beside it with 'severity: warning'."
    )
    CHECK_ADDED = _row(_OK, _LOW)
    CHECK_ENFORCED = _row(_REVIEW, _MEDIUM, advice=_WARN_FIRST)
    """A quality check now quarantines records."""
    CHECK_REMOVED = _row(_REVIEW, _MEDIUM, _REACHES, _STILL_WANTED)
    CHECK_RENAMED = _row(_OK, _LOW, _HARMLESS)
    CHECK_TIGHTENED = _row(_OK, _MEDIUM)
    CHECK_CHANGED = _row(_REVIEW, _MEDIUM, _REACHES, "Confirm that it still promises what consumers need.")
    SEVERITY_RAISED = _row(_OK, _MEDIUM, Trait.NARROWS, "Sign it off once the metrics show no more warnings.")
    SEVERITY_LOWERED = _row(_REVIEW, _MEDIUM, _WIDENS, _STILL_WANTED)
    SCHEDULE_REMOVED = _row(_REVIEW, _MEDIUM, advice="Confirm that the audit need no longer run.")
    SCHEDULE_CHANGED = _row(_OK, _LOW)

    OWNER_ADDED = _row(_OK, _LOW)
    OWNER_CHANGED = _row(_REVIEW, _MEDIUM, advice="Confirm who answers for these events now.")
    CONSUMER_ADDED = _row(_OK, _LOW)
    CONSUMER_REMOVED = _row(_REVIEW, _MEDIUM, advice=_ASK_CONSUMER)
    CONSUMER_NARROWED = _row(_REVIEW, _MEDIUM, advice=_ASK_CONSUMER)
    """A consumer names what it reads in a way that may leave fields out."""
    CONSUMER_CHANGED = _row(_OK, _LOW)
    CONSUMER_PATH_BROKEN = _row(
        _REVIEW,
        _MEDIUM,
        Trait.FINAL,
        "Correct the path, which needs no new version. If the consumer is gone, remove it in a new version.",
    )
    """A consumer's `sql` or `manifest` path leads to no file. Correcting it needs no new version."""
    READ_ADDED = _row(_OK, _LOW, _HARMLESS)
    READ_REMOVED = _row(_REVIEW, _MEDIUM, _HARMLESS, _ASK_CONSUMER)
    """A field leaves a consumer's `reads`."""
    UPSTREAM_ADDED = _row(_OK, _LOW)
    UPSTREAM_REMOVED = _row(_REVIEW, _MEDIUM, advice="Confirm that these events no longer derive from it.")
    UPSTREAM_CHANGED = _row(_OK, _MEDIUM)
    UPSTREAM_BROKEN = _row(_BREAKING, _MEDIUM, advice="Rely on what it offers now, or ask its owner for the field.")
    TRAFFIC_QUARANTINED = _row(_BREAKING, _MEDIUM, Trait.FINAL, _WARN_FIRST)
    """More real records would be newly quarantined than `--max-new-quarantine` allows."""
    POLICY_VIOLATED = _row(_BREAKING, _MEDIUM, Trait.FINAL, "Change the contract so that it meets the rule.")

    UPGRADE_ADDED = _row(_OK, _LOW)
    UPGRADE_INVALID = _row(_BREAKING, _MEDIUM, Trait.FINAL, "Correct the upgrade, or remove it.")
    """The upgrade does not fit the two versions' fields or types, or cannot run."""
    UPGRADE_FAILS = _row(
        _BREAKING, _MEDIUM, advice="Handle such events in the upgrade, or sign it off if no producer sends them."
    )
    """The upgrade fails on a generated event or on `--traffic`, or the new version rejects its result."""
    UPGRADE_REPEATED = _row(_REVIEW, _MEDIUM, advice="Remove what was copied: an upgrade covers one version's change.")
    """The upgrade has an entry of the old version's upgrade, as when a file is copied."""

    COMPATIBILITY_CHANGED = _row(_REVIEW, _MEDIUM, advice="Confirm the new mode: it applies to the next revision.")
    EFFECTIVE_FROM_CHANGED = _row(_OK, _LOW)
    MIN_VERSION_RAISED = _row(
        _BREAKING, _MEDIUM, advice="Wait until no producer names those versions: such records are quarantined."
    )
    MIN_VERSION_LOWERED = _row(
        _REVIEW, _MEDIUM, advice="Keep 'min_version', unless they should validate records again."
    )
    VERSION_EDITED = _row(_BREAKING, _MEDIUM, Trait.FINAL, _NEW_VERSION)
    """A version that exists now says something else, in its own file or its schema's."""
    VERSION_REMOVED = _row(
        _BREAKING, _MEDIUM, Trait.FINAL, "Restore it. To retire it, set 'min_version' in a new version."
    )
    RETIRED_VERSION_REMOVED = _row(_OK, _LOW)
    NO_VERSION_IN_EFFECT = _row(
        _REVIEW,
        _MEDIUM,
        advice="Keep the old version in a file of its own, or confirm that the gates read a registry, which keeps it.",
    )
    """A file's version was raised, and its `effective_from` lies ahead with no older version left."""
    BASE_UNREADABLE = _row(_REVIEW, _MEDIUM, advice="Compare the two files yourself, and confirm that nothing breaks.")
    """The contract does not load at the base commit. A bare schema is compared with its last copy that loads."""
    VERSION_LOWERED = _row(_BREAKING, _MEDIUM, Trait.FINAL, "Give the new version the higher number.")
    VERSION_INSERTED = _row(_BREAKING, _MEDIUM, Trait.FINAL, "Number it above the newest version.")
    """A new version lies below the newest."""
    CONTRACT_ADDED = _row(_OK, _LOW)
    CONTRACT_REMOVED = _row(
        _BREAKING, _HIGH, Trait.FINAL | _REACHES, "Restore it, unless its topic and its consumers are gone."
    )
    CONTRACT_RENAMED = _row(
        _BREAKING, _HIGH, _REACHES, "Keep the name: settings, metrics and registries know the contract by it."
    )

    # Only the tables of a dbt project or a Bruin pipeline have these changes.
    EXPRESSION_CHANGED = _row(
        _REVIEW, _MEDIUM, _REACHES, "Confirm the new values with its readers, or add them as a new column."
    )
    ROWS_CHANGED = _row(_REVIEW, _MEDIUM, _REACHES, "Counts and sums downstream would change. Confirm them.")
    GRAIN_MAY_CHANGE = _row(
        _REVIEW,
        _HIGH,
        _REACHES,
        "Confirm that one row still stands for the same. A join cannot repeat rows if a 'unique' test or a key covers"
        " the columns that it matches in the joined table.",
    )
    TABLE_ADDED = _row(_OK, _LOW)
    TABLE_REMOVED = _row(_BREAKING, _MEDIUM, _REACHES, "Keep it until nothing reads it.")
    TABLE_RENAMED = _row(
        _BREAKING, _MEDIUM, _REACHES, "Keep the old name as an alias or a view, or update its readers in this change."
    )


RULEBOOK = dict(zip(ChangeId, _rows, strict=True))
