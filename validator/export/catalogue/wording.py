"""Describes constraints and quality checks in plain words, for readers who do not know the contract format."""

from collections.abc import Iterator
from datetime import timedelta

from validator.contract import quality
from validator.contract.timestamps import Encoding, format_duration
from validator.export.catalogue.index import Field
from validator.validation.fields.constraints import shown

SENTENCES = {
    "backward": "A new version must accept the last one's events, or be signed off.",
    "backward_transitive": "A new version must accept all earlier ones' events, or be signed off.",
    "forward": "A new version's events must pass the last one, or be signed off.",
    "forward_transitive": "A new version's events must pass all earlier ones, or be signed off.",
    "full": "A new version and the last must accept each other's events, or be signed off.",
    "full_transitive": "All versions must accept each other's events, or be signed off.",
    "none": "A new version need not fit the ones before.",
    "allow": "Undeclared fields pass.",
    "warn": "Undeclared fields pass, with a warning.",
    "reject": "An event with an undeclared field is quarantined.",
}

_RANGES = (("minimum", "maximum", ""), ("min_length", "max_length", "length "), ("min_items", "max_items", "size "))
_LABELS = {"exclusive_minimum": "above", "exclusive_maximum": "below", "multiple_of": "multiple of"}


def presence(field: Field) -> str:
    if field.path == f"{field.parent}[]":
        return "may be null" if field.nullable else "never null"
    if field.required:
        return "required, may be null" if field.nullable else "required"
    return "optional" if field.nullable else "optional, never null"


def limits(field: Field) -> Iterator[tuple[str, str]]:
    """Yields a label and a value for each constraint, such as ("at most", "50")."""
    left = {key: shown(limit) for key, limit in field.constraints.items()}
    for low, high, what in _RANGES:
        least, most = left.pop(low, None), left.pop(high, None)
        if least and most:
            yield what.strip() or "from", least if least == most and what else f"{least} to {most}"
        elif least or most:
            yield f"{what}at {'least' if least else 'most'}", least or most or ""
    if left.pop("unique_items", None) == "true":
        yield "items", "unique"
    yield from ((_LABELS.get(key, key), limit) for key, limit in left.items())
    if field.encoding not in (None, Encoding.NUMBER):
        yield "written as", str(field.encoding)


def promise(check: quality.QualityCheck) -> str:
    window = f", over a window of {format_duration(check.window)}" if check.window else ""
    return f"{_claim(check)}{window}."


def _claim(check: quality.QualityCheck) -> str:
    match check:
        case quality.Freshness():
            return f"The newest '{check.column}' is at most {format_duration(check.max_age)} old"
        case quality.RowCount():
            return f"The number of events is {' and '.join(_counts(check))}"
        case quality.Completeness():
            return f"'{check.column}' has a value in {_share(check.threshold)}"
        case quality.Distribution():
            return f"'{check.column}' {' and '.join(_spread(check))}"
        case quality.Uniqueness():
            return f"'{', '.join(check.columns)}' {_uniqueness(check.threshold)}"
        case quality.ReferentialIntegrity():
            return f"Each '{check.column}' exists in '{check.table}.{check.table_column}'"
        case quality.QuarantineRate():
            return f"At most {_percent(check.max)} of records are quarantined"
    return "This query passes in an audit"


def _counts(check: quality.RowCount) -> Iterator[str]:
    if check.min is not None:
        yield f"at least {check.min:,}"
    if check.max is not None:
        yield f"at most {check.max:,}"
    if check.tolerance is not None:
        yield f"within {_percent(check.tolerance)} of {_usual(check.baseline)}"


def _spread(check: quality.Distribution) -> Iterator[str]:
    if check.z_score is not None:
        yield f"stays within {check.z_score:g} standard deviations of {_usual(check.baseline)}"
    for value, share in check.shares.items():
        yield f"is {value} in {_percent(share.min)} to {_percent(share.max)} of events"


def _usual(baseline: timedelta | None) -> str:
    return f"its mean over the {format_duration(baseline)} before" if baseline else "its mean"


def _uniqueness(threshold: float) -> str:
    return "never repeats" if threshold == 1 else f"is unique in {_share(threshold)}"


def _share(fraction: float) -> str:
    return "every event" if fraction == 1 else f"at least {_percent(fraction)} of events"


def _percent(fraction: float) -> str:
    return f"{fraction * 100:.12g}%"
