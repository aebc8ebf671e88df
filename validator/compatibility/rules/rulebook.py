"""The status, severity and advice for each kind of change. A failed proof can only make the status worse."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Flag, auto

from validator.compatibility.diff.change import ChangeId as Id
from validator.compatibility.report import FindingSeverity, Status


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


@dataclass(frozen=True)
class Classification:
    status: Status
    severity: FindingSeverity
    traits: Trait = Trait.NONE
    # What to do when the finding is not compatible.
    advice: str = ""


_OK, _REVIEW, _BREAKING = Status
_LOW, _MEDIUM, _HIGH = FindingSeverity
_NARROWS = Trait.NARROWS | Trait.REACHES
_WIDENS = Trait.WIDENS | Trait.REACHES
_BOTH = _NARROWS | _WIDENS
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
_NEW_VERSION = "Restore it, and put any change in a new version."

RULEBOOK: Mapping[Id, Classification] = {
    Id.FIELD_ADDED: Classification(
        _OK, _LOW, Trait.NARROWS | Trait.WIDENS, "Add it as optional, and require it once all producers send it."
    ),
    Id.FIELD_REMOVED: Classification(
        _BREAKING,
        _MEDIUM,
        _BOTH,
        "Keep it, marked 'deprecated' with a 'remove_after' date; remove it after that, once no consumer reads it.",
    ),
    Id.FIELD_RENAMED: Classification(_BREAKING, _MEDIUM, _BOTH, _NEW_FIELD),
    Id.TYPE_CHANGED: Classification(_BREAKING, _MEDIUM, _BOTH, _NEW_FIELD),
    Id.REQUIRED_ADDED: Classification(_OK, _MEDIUM, _NARROWS, _WARN_FIRST),
    Id.REQUIRED_REMOVED: Classification(_OK, _MEDIUM, _WIDENS | Trait.BREAKS_READERS, _ALWAYS_SEND),
    Id.NULLABLE_ADDED: Classification(_OK, _MEDIUM, _WIDENS | Trait.BREAKS_READERS, _ALWAYS_SEND),
    Id.NULLABLE_REMOVED: Classification(_OK, _MEDIUM, _NARROWS, _WARN_FIRST),
    Id.ENUM_ADDED: Classification(_OK, _MEDIUM, _NARROWS, _WARN_FIRST),
    Id.ENUM_REMOVED: Classification(_REVIEW, _MEDIUM, _WIDENS, _CONSUMERS_FIRST),
    Id.ENUM_VALUE_ADDED: Classification(_REVIEW, _LOW, _WIDENS, _CONSUMERS_FIRST),
    Id.ENUM_VALUE_REMOVED: Classification(_OK, _MEDIUM, _NARROWS, "Keep it listed while any event still carries it."),
    Id.CONSTRAINT_TIGHTENED: Classification(_OK, _MEDIUM, _NARROWS, _WARN_FIRST),
    Id.CONSTRAINT_LOOSENED: Classification(_OK, _MEDIUM, _WIDENS, _CONSUMERS_FIRST),
    Id.CONSTRAINT_CHANGED: Classification(_OK, _MEDIUM, _BOTH, _WARN_FIRST),
    Id.ADDITIONAL_FIELDS_REJECTED: Classification(
        _REVIEW, _MEDIUM, Trait.NARROWS, "Use 'additional_fields: warn' first, to see what producers send."
    ),
    Id.ADDITIONAL_FIELDS_CHANGED: Classification(
        _OK, _MEDIUM, Trait.WIDENS, "Have consumers ignore unknown fields first."
    ),
    Id.SCHEMA_NARROWED: Classification(_OK, _MEDIUM, Trait.REACHES, _BOTH_ACCEPT),
    Id.SCHEMA_WIDENED: Classification(_OK, _MEDIUM, Trait.REACHES, _BOTH_ACCEPT),
    Id.SCHEMA_CHANGED: Classification(
        _OK, _MEDIUM, Trait.REACHES, "Read the change yourself: it could not be proved safe."
    ),
    Id.HISTORY_BROKEN: Classification(
        _REVIEW, _MEDIUM, Trait.REACHES, "Stay compatible with that version, or retire it with 'min_version'."
    ),
    Id.SCALE_CHANGED: Classification(_BREAKING, _MEDIUM, _BOTH, _NEW_FIELD),
    Id.ENCODING_CHANGED: Classification(_BREAKING, _MEDIUM, _BOTH, _NEW_FIELD),
    Id.UNIT_ADDED: Classification(_OK, _LOW, _HARMLESS),
    Id.UNIT_REMOVED: Classification(_REVIEW, _MEDIUM, Trait.REACHES, "Confirm that the values keep that unit."),
    Id.UNIT_CHANGED: Classification(_BREAKING, _MEDIUM, Trait.REACHES, _NEW_FIELD),
    Id.TIMEZONE_CHANGED: Classification(_BREAKING, _MEDIUM, _BOTH, _NEW_FIELD),
    Id.PII_ADDED: Classification(_OK, _LOW, Trait.REACHES | _HARMLESS),
    Id.PII_REMOVED: Classification(_REVIEW, _MEDIUM, advice="Confirm that it holds none: samples may show its values."),
    Id.MASKING_CHANGED: Classification(_OK, _LOW, _HARMLESS),
    Id.DEPRECATION_ADDED: Classification(_OK, _LOW, Trait.REACHES),
    Id.DEPRECATION_REMOVED: Classification(_OK, _MEDIUM, _HARMLESS),
    Id.DEPRECATION_SHORTENED: Classification(
        _REVIEW, _MEDIUM, Trait.REACHES, "Confirm that its consumers can move in time."
    ),
    Id.DEPRECATION_CHANGED: Classification(_OK, _MEDIUM, Trait.REACHES),
    Id.DESCRIPTION_CHANGED: Classification(_OK, _LOW, _HARMLESS),
    Id.GRAIN_ADDED: Classification(_OK, _HIGH),
    Id.GRAIN_REMOVED: Classification(
        _REVIEW, _HIGH, Trait.REACHES, "Confirm that one event still stands for the same."
    ),
    Id.GRAIN_CHANGED: Classification(_BREAKING, _HIGH, Trait.REACHES, f"Counts and sums would change. {_NEW_TOPIC}"),
    Id.PRIMARY_KEY_ADDED: Classification(_REVIEW, _HIGH, advice="Confirm that it identifies every event."),
    Id.PRIMARY_KEY_REMOVED: Classification(_BREAKING, _HIGH, Trait.REACHES, "Keep it: joins and upserts depend on it."),
    Id.PRIMARY_KEY_CHANGED: Classification(
        _BREAKING, _HIGH, Trait.REACHES, f"Joins and upserts depend on it. {_NEW_TOPIC}"
    ),
    Id.FORMAT_CHANGED: Classification(_BREAKING, _MEDIUM, _BOTH, _NEW_TOPIC),
    Id.FRAMING_CHANGED: Classification(_BREAKING, _MEDIUM, _BOTH, _NEW_TOPIC),
    Id.ENVELOPE_CHANGED: Classification(_BREAKING, _MEDIUM, _BOTH, _NEW_TOPIC),
    Id.LAYOUT_CHANGED: Classification(
        _BREAKING, _MEDIUM, Trait.REACHES, "Use 'framing: confluent', or have each record name its version in a header."
    ),
    Id.DEFAULT_CHANGED: Classification(
        _REVIEW, _MEDIUM, Trait.REACHES, "Confirm that events which lack it may now read the new default."
    ),
    Id.NAMESPACE_CHANGED: Classification(_OK, _LOW, _HARMLESS),
    Id.TYPE_RENAMED: Classification(
        _OK, _MEDIUM, Trait.NARROWS | Trait.WIDENS, "Keep the name, or in Avro list it as an alias."
    ),
    Id.FIELD_RENUMBERED: Classification(_BREAKING, _MEDIUM, _BOTH, _KEEP_NUMBER),
    Id.ENUM_VALUE_RENAMED: Classification(
        _BREAKING, _MEDIUM, _BOTH, "Keep the name: rules and consumers know the value by it."
    ),
    Id.ENUM_VALUE_RENUMBERED: Classification(_BREAKING, _MEDIUM, _BOTH, _KEEP_NUMBER),
    Id.NUMBER_REUSED: Classification(_BREAKING, _MEDIUM, _BOTH, "Take a number that was never used."),
    Id.NUMBER_FREED: Classification(
        _REVIEW, _MEDIUM, advice="List the number under 'reserved', so that nothing reuses it."
    ),
    Id.ONEOF_CHANGED: Classification(
        _REVIEW, _MEDIUM, _BOTH, "Keep it where it was, and add a new field in the new place."
    ),
    Id.PRESENCE_CHANGED: Classification(
        _REVIEW, _MEDIUM, _BOTH, "Confirm that its consumers need not tell unset from zero."
    ),
    Id.RULE_ADDED: Classification(_OK, _LOW, Trait.NARROWS, _WARN_FIRST),
    Id.RULE_REMOVED: Classification(_REVIEW, _MEDIUM, _WIDENS, _STILL_WANTED),
    Id.RULE_RENAMED: Classification(_OK, _LOW, _HARMLESS),
    Id.RULE_CHANGED: Classification(
        _OK, _MEDIUM, _BOTH, "Keep the old rule, and try the new one beside it with 'severity: warning'."
    ),
    Id.CHECK_ADDED: Classification(_OK, _LOW),
    Id.CHECK_ENFORCED: Classification(_REVIEW, _MEDIUM, advice=_WARN_FIRST),
    Id.CHECK_REMOVED: Classification(_REVIEW, _MEDIUM, Trait.REACHES, _STILL_WANTED),
    Id.CHECK_RENAMED: Classification(_OK, _LOW, _HARMLESS),
    Id.CHECK_TIGHTENED: Classification(_OK, _MEDIUM),
    Id.CHECK_CHANGED: Classification(
        _REVIEW, _MEDIUM, Trait.REACHES, "Confirm that it still promises what consumers need."
    ),
    Id.SEVERITY_RAISED: Classification(
        _OK, _MEDIUM, Trait.NARROWS, "Sign it off once the metrics show no more warnings."
    ),
    Id.SEVERITY_LOWERED: Classification(_REVIEW, _MEDIUM, _WIDENS, _STILL_WANTED),
    Id.SCHEDULE_REMOVED: Classification(_REVIEW, _MEDIUM, advice="Confirm that the audit need no longer run."),
    Id.SCHEDULE_CHANGED: Classification(_OK, _LOW),
    Id.OWNER_ADDED: Classification(_OK, _LOW),
    Id.OWNER_CHANGED: Classification(_REVIEW, _MEDIUM, advice="Confirm who answers for these events now."),
    Id.CONSUMER_ADDED: Classification(_OK, _LOW),
    Id.CONSUMER_REMOVED: Classification(_REVIEW, _MEDIUM, advice=_ASK_CONSUMER),
    Id.CONSUMER_NARROWED: Classification(_REVIEW, _MEDIUM, advice=_ASK_CONSUMER),
    Id.CONSUMER_CHANGED: Classification(_OK, _LOW),
    Id.READ_ADDED: Classification(_OK, _LOW, _HARMLESS),
    Id.READ_REMOVED: Classification(_REVIEW, _MEDIUM, _HARMLESS, _ASK_CONSUMER),
    Id.UPSTREAM_ADDED: Classification(_OK, _LOW),
    Id.UPSTREAM_REMOVED: Classification(_REVIEW, _MEDIUM, advice="Confirm that these events no longer derive from it."),
    Id.UPSTREAM_CHANGED: Classification(_OK, _MEDIUM),
    Id.UPSTREAM_BROKEN: Classification(
        _BREAKING, _MEDIUM, advice="Rely on what it offers now, or ask its owner for the field."
    ),
    Id.TRAFFIC_QUARANTINED: Classification(_BREAKING, _MEDIUM, Trait.FINAL, _WARN_FIRST),
    Id.COMPATIBILITY_CHANGED: Classification(
        _REVIEW, _MEDIUM, advice="Confirm the new mode: it applies to the next revision."
    ),
    Id.EFFECTIVE_FROM_CHANGED: Classification(_OK, _LOW),
    Id.MIN_VERSION_RAISED: Classification(
        _BREAKING, _MEDIUM, advice="Wait until no producer names those versions: such records are quarantined."
    ),
    Id.MIN_VERSION_LOWERED: Classification(
        _REVIEW, _MEDIUM, advice="Keep 'min_version', unless they should validate records again."
    ),
    Id.VERSION_EDITED: Classification(_BREAKING, _MEDIUM, Trait.FINAL, _NEW_VERSION),
    Id.VERSION_REMOVED: Classification(
        _BREAKING, _MEDIUM, Trait.FINAL, "Restore it. To retire it, set 'min_version' in a new version."
    ),
    Id.VERSION_LOWERED: Classification(_BREAKING, _MEDIUM, Trait.FINAL, "Give the new version the higher number."),
    Id.VERSION_INSERTED: Classification(_BREAKING, _MEDIUM, Trait.FINAL, "Number it above the newest version."),
    Id.CONTRACT_ADDED: Classification(_OK, _LOW),
    Id.CONTRACT_REMOVED: Classification(
        _BREAKING, _HIGH, Trait.FINAL | Trait.REACHES, "Restore it, unless its topic and its consumers are gone."
    ),
    Id.CONTRACT_RENAMED: Classification(
        _BREAKING, _HIGH, Trait.REACHES, "Keep the name: settings, metrics and registries know the contract by it."
    ),
}
