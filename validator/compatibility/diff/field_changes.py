"""Lists the changes between two shapes: to fields at any depth, their constraints and their metadata."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from difflib import SequenceMatcher
from typing import Any

from validator.compatibility.diff.change import Change, describe_change, format_list, format_value, same_words
from validator.compatibility.rulebook import ChangeId
from validator.contract.odcs import DEFAULT_TIMEZONE
from validator.contract.shape import ANYTHING, EACH, AdditionalFields, Deprecation, FieldPath, FieldType, Shape, dotted
from validator.contract.timestamps import Encoding
from validator.verdict import Severity

_Clauses = Iterator[tuple[ChangeId, str]]

_LOWER_LIMITS = {"minimum", "exclusive_minimum", "min_length", "min_items"}
_UPPER_LIMITS = {"maximum", "exclusive_maximum", "max_length", "max_items", "precision", "scale"}
# Every value meets these constraints, so they equal no constraint.
_NO_LIMITS = {"min_length": 0, "min_items": 0, "unique_items": False}
_DEFAULT_ENCODINGS = {FieldType.TIMESTAMP: Encoding.RFC3339, FieldType.DECIMAL: Encoding.NUMBER}
_NAMES_OF_UTC = ("UTC", "UCT", "GMT", "Z", "ZULU", "UNIVERSAL", "+00:00")
# Renames are guessed pair by pair. That is slow and means little when a whole object is replaced, so it has a limit.
_MAX_RENAME_PAIRS = 2500
_MIN_SIMILARITY = 0.6


def field_changes(old: Shape, new: Shape) -> Iterator[Change]:
    return _changes_at((), old, new, (AdditionalFields.ALLOW, AdditionalFields.ALLOW))


def severity_clauses(before: Severity, after: Severity) -> _Clauses:
    ranks = (Severity.INFO, Severity.WARNING, Severity.ERROR)
    if before is not after:
        change_id = ChangeId.SEVERITY_RAISED if ranks.index(after) > ranks.index(before) else ChangeId.SEVERITY_LOWERED
        yield change_id, f"went from severity {before} to {after}"


def _changes_at(
    path: FieldPath, old: Shape, new: Shape, inherited: tuple[AdditionalFields, AdditionalFields]
) -> Iterator[Change]:
    """Yields the changes to one field and everything inside it.

    `inherited` is the parent's `additional_fields`, before and after. A nested object that only inherits a change to it
    is not reported again.
    """
    if old == new:
        return
    field = dotted(path)
    subject = f"Field '{field}'" if path else "The event"
    retyped = old.type is not new.type
    clauses = list(_presence(old, new))
    if retyped:
        clauses.append((ChangeId.TYPE_CHANGED, f"changed type from {_type_name(old)} to {_type_name(new)}"))
    else:
        clauses.extend(_values(old, new))
    policies = (old.additional_fields, new.additional_fields)
    if old.type is new.type is FieldType.OBJECT and policies != inherited:
        clauses.extend(_additional_fields(*policies))
        inherited = policies
    for change_id, clause in clauses:
        yield Change(change_id, field, f"{subject} {clause}.", new.place, uncertain=old.opaque or new.opaque)
    for change_id, clause in _metadata(old, new) if path else ():
        yield Change(change_id, field, f"{subject} {clause}.", new.place)
    if retyped or _is_truncated(old) or _is_truncated(new):
        return
    yield from _added_and_removed(path, old, new)
    for name in (name for name in new.fields if name in old.fields):
        yield from _changes_at((*path, name), old.fields[name], new.fields[name], inherited)
    if old.element or new.element:
        yield from _changes_at((*path, EACH), old.element or ANYTHING, new.element or ANYTHING, inherited)


def _is_truncated(shape: Shape) -> bool:
    """Whether a recursive schema's shape was cut off here. Where it is cut depends on how the schema is written."""
    return shape.opaque and not shape.fields and shape.element is None


def _added_and_removed(path: FieldPath, old: Shape, new: Shape) -> Iterator[Change]:
    removed = {name: shape for name, shape in old.fields.items() if name not in new.fields}
    added = {name: shape for name, shape in new.fields.items() if name not in old.fields}
    renames = _likely_renames(removed, added)
    for name, shape in removed.items():
        field = dotted((*path, name))
        successor = dotted((*path, renames[name])) if name in renames else None
        guess = f", and looks renamed to '{successor}'" if successor else ""
        place = added[renames[name]].place if successor else new.place
        summary = f"{'Deprecated field' if shape.deprecated else 'Field'} '{field}' was removed{guess}."
        yield Change(ChangeId.FIELD_REMOVED, field, summary, place, successor=successor)
    for name, shape in added.items():
        field = dotted((*path, name))
        summary = f"{'Required' if shape.required else 'Optional'} field '{field}' ({_type_name(shape)}) was added."
        yield Change(ChangeId.FIELD_ADDED, field, summary, shape.place)


def _likely_renames(removed: dict[str, Shape], added: dict[str, Shape]) -> dict[str, str]:
    """Pairs removed and added fields of one type that have similar names, or are identical and the only such pair."""
    if len(removed) * len(added) > _MAX_RENAME_PAIRS:
        return {}
    pairs = [(a, b) for a in removed for b in added if removed[a].type is added[b].type and not removed[a].deprecated]
    similarity = {(a, b): SequenceMatcher(None, a.lower(), b.lower()).ratio() for a, b in pairs}
    renames: dict[str, str] = {}
    for a, b in sorted(pairs, key=lambda pair: -similarity[pair]):
        identical = len(pairs) == 1 and replace(removed[a], description=None) == replace(added[b], description=None)
        if (identical or similarity[a, b] >= _MIN_SIMILARITY) and a not in renames and b not in renames.values():
            renames[a] = b
    return renames


def _type_name(shape: Shape) -> str:
    return "a choice of types" if shape.type is FieldType.ANY and shape.opaque else shape.type


def _presence(old: Shape, new: Shape) -> _Clauses:
    # In a native contract, `required` also sets `nullable`, so the two count as one change.
    together = old.required != new.required and old.nullable != new.nullable and new.required != new.nullable
    if old.required != new.required:
        if new.required:
            yield ChangeId.REQUIRED_ADDED, "is now required"
        else:
            yield ChangeId.REQUIRED_REMOVED, f"may now be absent{' or null' if together else ''}"
    if old.nullable != new.nullable and not together:
        if new.nullable:
            yield ChangeId.NULLABLE_ADDED, "may now be null"
        else:
            yield ChangeId.NULLABLE_REMOVED, "may no longer be null"


def _values(old: Shape, new: Shape) -> _Clauses:
    before, after = (shape.encoding or _DEFAULT_ENCODINGS.get(shape.type) for shape in (old, new))
    if before != after:
        yield ChangeId.ENCODING_CHANGED, f"is written differently: {describe_change('encoding', before, after)}"
    yield from _enum(old, new)
    yield from _constraints(old, new)


def _enum(old: Shape, new: Shape) -> _Clauses:
    if old.allowed_values is None:
        if new.allowed_values is not None:
            yield ChangeId.ENUM_ADDED, f"now allows only {format_list(new.allowed_values)}"
    elif new.allowed_values is None:
        yield ChangeId.ENUM_REMOVED, "no longer has a list of allowed values"
    else:
        # The type keeps true apart from 1.
        before, after = (dict.fromkeys((type(it), it) for it in s.allowed_values or ()) for s in (old, new))
        if added := [value for kind, value in after if (kind, value) not in before]:
            yield ChangeId.ENUM_VALUE_ADDED, f"now also allows {format_list(added)}"
        if removed := [value for kind, value in before if (kind, value) not in after]:
            yield ChangeId.ENUM_VALUE_REMOVED, f"no longer allows {format_list(removed)}"


def _constraints(old: Shape, new: Shape) -> _Clauses:
    before, after = (
        {key: value for key, value in shape.constraints.stated().items() if value != _NO_LIMITS.get(key)}
        for shape in (old, new)
    )
    clauses: dict[ChangeId, list[str]] = {}
    for key in before | after:
        if before.get(key) != after.get(key):
            rescaled = key == "scale" and new.type is FieldType.DECIMAL and key in before and key in after
            change_id = ChangeId.SCALE_CHANGED if rescaled else _constraint_change(key, before.get(key), after.get(key))
            clauses.setdefault(change_id, []).append(describe_change(key, before.get(key), after.get(key)))
    leads = {ChangeId.CONSTRAINT_TIGHTENED: "is stricter", ChangeId.CONSTRAINT_LOOSENED: "is looser"}
    for change_id, parts in clauses.items():
        yield change_id, f"{leads.get(change_id, 'changed')}: {'; '.join(parts)}"


def _constraint_change(key: str, before: Any, after: Any) -> ChangeId:
    if before is None or after is None:
        tighter = before is None
    elif key in _LOWER_LIMITS | _UPPER_LIMITS and type(before) is type(after):
        tighter = (after > before) == (key in _LOWER_LIMITS)
    else:
        return ChangeId.CONSTRAINT_CHANGED
    return ChangeId.CONSTRAINT_TIGHTENED if tighter else ChangeId.CONSTRAINT_LOOSENED


def _additional_fields(before: AdditionalFields, after: AdditionalFields) -> _Clauses:
    if before is after:
        return
    if after is AdditionalFields.REJECT:
        yield ChangeId.ADDITIONAL_FIELDS_REJECTED, "may no longer hold undeclared fields"
    else:
        clause = describe_change("additional_fields", before, after)
        yield ChangeId.ADDITIONAL_FIELDS_CHANGED, f"treats undeclared fields differently: {clause}"


def _metadata(old: Shape, new: Shape) -> _Clauses:
    yield from severity_clauses(old.severity, new.severity)
    if not same_words(old.unit, new.unit):
        if old.unit and new.unit:
            yield ChangeId.UNIT_CHANGED, f"changed unit from {format_value(old.unit)} to {format_value(new.unit)}"
        elif new.unit:
            yield ChangeId.UNIT_ADDED, f"now states its unit, {format_value(new.unit)}"
        else:
            yield ChangeId.UNIT_REMOVED, f"no longer states its unit, {format_value(old.unit)}"
    if _timezone(old) != _timezone(new):
        before, after = (format_value(_timezone(it)) for it in (old, new))
        yield ChangeId.TIMEZONE_CHANGED, f"changed its default time zone from {before} to {after}"
    if bool(old.pii) != bool(new.pii):
        change_id = ChangeId.PII_ADDED if new.pii else ChangeId.PII_REMOVED
        yield change_id, f"is {'now' if new.pii else 'no longer'} marked as personal data"
    elif old.pii != new.pii:
        yield ChangeId.MASKING_CHANGED, f"{'now says' if new.pii is False else 'no longer says'} 'pii: false'"
    if old.deprecated != new.deprecated:
        yield _deprecation(old.deprecated, new.deprecated)
    if not same_words(old.description, new.description):
        yield ChangeId.DESCRIPTION_CHANGED, f"has {'a new' if new.description else 'lost its'} description"


def _timezone(shape: Shape) -> str:
    """Returns the time zone of timestamps that state none. ODCS makes UTC the default."""
    zone = str(shape.extensions.get(DEFAULT_TIMEZONE, "UTC"))
    return "UTC" if zone.upper().removeprefix("ETC/") in _NAMES_OF_UTC else zone


def _deprecation(before: Deprecation | None, after: Deprecation | None) -> tuple[ChangeId, str]:
    if after is None:
        return ChangeId.DEPRECATION_REMOVED, "is no longer deprecated"
    terms = f" in favour of '{after.replaced_by}'" if after.replaced_by else ""
    terms += f", and may go after {after.remove_after}" if after.remove_after else ""
    if before is None:
        return ChangeId.DEPRECATION_ADDED, f"is now deprecated{terms}"
    if before.remove_after and (after.remove_after or date.max) < before.remove_after:
        return ChangeId.DEPRECATION_SHORTENED, f"may now go after {after.remove_after}, not {before.remove_after}"
    return ChangeId.DEPRECATION_CHANGED, f"is deprecated on new terms{terms and ':'}{terms.removeprefix(', and')}"
