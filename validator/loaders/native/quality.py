"""The `quality` list. A check with a mistake is built from stand-ins, and is never used since the load fails."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import count
from typing import Any

from validator.contract import quality
from validator.contract.quality import QualityCheck, ShareRange
from validator.contract.shape import FieldType, Shape
from validator.files.documents.nodes import ListNode, MapNode, Node
from validator.loaders.native import values
from validator.loaders.native.constraints import NUMERIC_TYPES, TIME_TYPES
from validator.loaders.native.field_types import path_in
from validator.loaders.native.fields import read_severity
from validator.loaders.native.section import Section, SectionSpec, UniqueNames, peek, subject_of
from validator.loaders.native.values import normalized, quoted
from validator.verdict import Severity

_COMMON_KEYS = ("type", "name", "description", "severity", "window", "time_column")
_KEY_SYNONYMS = {
    **dict.fromkeys(("field", "columns", "fields"), "column"),
    **dict.fromkeys(("references", "reference"), "ref"),
    "minimum": "min",
    "maximum": "max",
    "sql": "query",
}
_TYPE_SYNONYMS = {
    **dict.fromkeys(("volume", "count"), "row_count"),
    **dict.fromkeys(("foreignkey", "relationships", "reference"), "referential_integrity"),
    "unique": "uniqueness",
    "notnull": "completeness",
    "sql": "custom_sql",
}
_SHARE = SectionSpec(("min", "max"), "{min: 0.1, max: 0.5}", _KEY_SYNONYMS)

Details = dict[str, Any]


@dataclass(frozen=True)
class _Subject:
    shape: Shape
    # None where the contract has a primary key that could not be read.
    primary_key: tuple[str, ...] | None


def _freshness(check: Section, subject: _Subject) -> Details:
    return {
        "column": check.require("column", path_in(subject.shape, TIME_TYPES)) or "",
        "max_age": check.require("max_age", values.duration) or timedelta(),
    }


def _row_count(check: Section, _: _Subject) -> Details:
    least, most = check.get("min", values.count), check.get("max", values.count)
    if not check.mentions("min", "max", "tolerance"):
        check.report(None, "there is no limit to check", "Add 'min', 'max', or 'tolerance' with 'baseline'.")
    _check_order(check, least, most)
    tolerance = check.get("tolerance", values.fraction)
    return {"min": least, "max": most, "tolerance": tolerance, "baseline": _baseline(check, "tolerance")}


def _completeness(check: Section, subject: _Subject) -> Details:
    return {"column": check.require("column", path_in(subject.shape)) or "", "threshold": _threshold(check)}


def _distribution(check: Section, subject: _Subject) -> Details:
    column = check.require("column", path_in(subject.shape, NUMERIC_TYPES if "z_score" in check else ())) or ""
    if not check.mentions("z_score", "shares"):
        check.report(None, "there is no limit to check", "Add 'z_score' or 'shares'.")
    z_score = check.get("z_score", values.positive)
    field = subject.shape.at(subject.shape.paths[column]) if column in subject.shape.paths else None
    shares = dict(_shares(check, field))
    if round(sum(share.min for share in shares.values()), 9) > 1:
        check.report("shares", "the least shares add up to more than 1", "Lower a 'min'.")
    baseline = _baseline(check, "z_score")
    return {"column": column, "z_score": z_score and float(z_score), "baseline": baseline, "shares": shares}


def _uniqueness(check: Section, subject: _Subject) -> Details:
    listed = check.node("column")
    if (not check.mentions("column") and subject.primary_key == ()) or (
        isinstance(listed, ListNode) and not listed.items
    ):
        check.report(None, "nothing says what must be unique", "Give a 'column', or give the contract a 'primary_key'.")
    columns = check.each("column", path_in(subject.shape)) or subject.primary_key or ()
    return {"columns": columns, "threshold": _threshold(check)}


def _referential_integrity(check: Section, subject: _Subject) -> Details:
    table, table_column = check.require("ref", _table_and_column) or ("", "")
    return {
        "column": check.require("column", path_in(subject.shape)) or "",
        "table": table,
        "table_column": table_column,
    }


def _custom_sql(check: Section, _: _Subject) -> Details:
    return {"query": check.require("query", values.text) or ""}


def _quarantine_rate(check: Section, _: _Subject) -> Details:
    return {"max": check.require("max", values.fraction) or 0.0}


@dataclass(frozen=True)
class _Kind:
    model: type[QualityCheck]
    keys: tuple[str, ...]
    example: str
    read: Callable[[Section, _Subject], Details]


_KINDS = {
    kind.model.type: kind
    for kind in (
        _Kind(quality.Freshness, ("column", "max_age"), "column: created_at, max_age: 15m", _freshness),
        _Kind(quality.RowCount, ("min", "max", "tolerance", "baseline"), "min: 100", _row_count),
        _Kind(quality.Completeness, ("column", "threshold"), "column: email, threshold: 0.99", _completeness),
        _Kind(
            quality.Distribution,
            ("column", "z_score", "baseline", "shares"),
            "column: total, z_score: 3",
            _distribution,
        ),
        _Kind(quality.Uniqueness, ("column", "threshold"), "column: order_id", _uniqueness),
        _Kind(
            quality.ReferentialIntegrity,
            ("column", "ref"),
            "column: customer_id, ref: customers.id",
            _referential_integrity,
        ),
        _Kind(quality.CustomSql, ("query",), "query: select count(*) > 0 as passed from orders", _custom_sql),
        _Kind(quality.QuarantineRate, ("max",), "max: 0.01", _quarantine_rate),
    )
}
_ANY_CHECK = SectionSpec(
    tuple(dict.fromkeys((*_COMMON_KEYS, *(key for kind in _KINDS.values() for key in kind.keys)))),
    "{type: freshness, column: created_at, max_age: 15m}",
    _KEY_SYNONYMS,
)
_VOCABULARIES = {
    normalized(name): SectionSpec((*_COMMON_KEYS, *kind.keys), f"{{type: {name}, {kind.example}}}", _KEY_SYNONYMS)
    for name, kind in _KINDS.items()
}


def read_quality(contract: Section, shape: Shape, primary_key: tuple[str, ...]) -> tuple[QualityCheck, ...]:
    subject = _Subject(shape, primary_key or (None if contract.mentions("primary_key") else ()))
    names = UniqueNames()
    checks = []
    for node in contract.items("quality"):
        vocabulary = _VOCABULARIES.get(normalized(peek(node, "type") or ""), _ANY_CHECK)
        title = subject_of("check", node, "name" if peek(node, "name") else "type")
        section = Section(node, title, vocabulary, contract.problems)
        if check := _read_check(section, subject):
            checks.append(check)
            if check.name:
                names.claim(check.name, section)
    taken = set(names.places)
    return tuple(check if check.name else _with_made_name(check, taken) for check in checks)


def _read_check(check: Section, subject: _Subject) -> QualityCheck | None:
    kind = check.require("type", lambda node: _KINDS[values.word(node, _KINDS, _TYPE_SYNONYMS)])
    common: Details = {
        "name": check.get("name", values.label) or "",
        "description": check.get("description", values.prose),
        "severity": check.get("severity", read_severity) or Severity.ERROR,
        "window": check.get("window", values.duration),
        "time_column": check.get("time_column", path_in(subject.shape, TIME_TYPES)),
    }
    return None if kind is None else kind.model(**common, **kind.read(check, subject), place=check.place)


def _with_made_name(check: QualityCheck, taken: set[str]) -> QualityCheck:
    columns = check.columns if isinstance(check, quality.Uniqueness) else [getattr(check, "column", "")]
    stem = "_".join(filter(None, (check.type, *columns)))
    name = next(name for n in count(1) if (name := stem if n == 1 else f"{stem}_{n}") not in taken)
    taken.add(name)
    return replace(check, name=name)


def _threshold(check: Section) -> float:
    threshold = check.get("threshold", values.fraction)
    return 1.0 if threshold is None else threshold


def _baseline(check: Section, measure: str) -> timedelta | None:
    if "baseline" in check and not check.mentions(measure):
        check.report("baseline", f"'baseline' has no use without '{measure}'", f"Add '{measure}', or remove it.")
    return check.get("baseline", values.duration)


def _check_order(section: Section, least: float | None, most: float | None) -> None:
    if least is not None and most is not None and least > most:
        section.report("min", f"'min' {least} is above 'max' {most}", "Correct one of them.")


def _table_and_column(node: Node) -> tuple[str, str]:
    table, _, column = values.text(node).partition(".")
    if not table or not column:
        raise values.expected("table.column", node, "Write it like customers.id.")
    return table, column


def _share_mapping(node: Node) -> MapNode:
    if not isinstance(node, MapNode) or not node.entries:
        raise values.InvalidValue("must map values to their ranges", f"Write it like {{paid: {_SHARE.example}}}.")
    return node


def _shares(check: Section, field: Shape | None) -> Iterator[tuple[str, ShareRange]]:
    listed = check.get("shares", _share_mapping)
    known = [str(value) for value in field.allowed_values or ()] if field and field.type is FieldType.STRING else []
    for value, node in listed.entries.items() if listed else ():
        share = Section(node, f"the share of {quoted(value)}", _SHARE, check.problems)
        if known and value not in known:
            share.report(None, "the field does not allow this value", values.did_you_mean(value, known))
        if not share.mentions("min", "max"):
            share.report(None, "there is no limit to check", "Add 'min' or 'max'.")
        least, most = share.get("min", values.fraction), share.get("max", values.fraction)
        _check_order(share, least, most)
        yield value, ShareRange(least or 0.0, 1.0 if most is None else most)
