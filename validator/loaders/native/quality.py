"""Reads a contract's `quality` checks.

A check that has a problem is still built, with None for each invalid value. It is never used, because the load fails.
"""

from collections.abc import Iterator
from dataclasses import replace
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
from validator.loaders.native.fields import SEVERITY
from validator.loaders.native.section import STRING, Key, Section, SectionSpec, UniqueNames, peek, subject_of
from validator.loaders.native.values import normalized, quoted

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
_SHARE = SectionSpec(
    description="The range of this value's share.",
    keys={
        "min": Key("The least.", values.fraction, default=0.0),
        "max": Key("The most.", values.fraction, default=1.0),
    },
    example="{min: 0.1, max: 0.5}",
    synonyms=_KEY_SYNONYMS,
)
_COMMON_KEYS = {
    "name": Key("Its name in reports and metrics. Default: made from its type and column.", values.label, default=""),
    "description": Key("Why it matters.", values.prose),
    "severity": replace(SEVERITY, description="How much a failure matters. Default: error."),
    "window": Key("The span of time that is checked at once.", values.duration),
    "time_column": Key("The field that holds an event's time.", STRING),
}
_COLUMN = Key("The dotted path of a field.", STRING, required=True)
_BASELINE = Key("The trailing time to compare with.", values.duration)
_THRESHOLD = Key("The least share of events that must pass. Default: 1.", values.fraction, default=1.0)


def _table_and_column(node: Node) -> tuple[str, str]:
    table, _, column = values.text(node).partition(".")
    if not table or not column:
        raise values.expected("table.column", node, "Write it like customers.id.")
    return table, column


def _check_type(model: type[QualityCheck], description: str, example: str, **keys: Key) -> tuple[str, SectionSpec]:
    all_keys = {"type": Key(description, {}), **_COMMON_KEYS, **keys}
    example = f"{{type: {model.type}, {example}}}"
    return model.type, SectionSpec(all_keys, example, _KEY_SYNONYMS, description=description)


CHECK_TYPES = dict(
    [
        _check_type(
            quality.Freshness,
            "The newest event is recent.",
            "column: created_at, max_age: 15m",
            column=_COLUMN,
            max_age=Key("The greatest age.", values.duration, required=True),
        ),
        _check_type(
            quality.RowCount,
            "The number of events is as expected.",
            "min: 100",
            min=Key("The fewest events.", values.count),
            max=Key("The most events.", values.count),
            tolerance=Key("How far the count may stray from the baseline's.", values.fraction),
            baseline=_BASELINE,
        ),
        _check_type(
            quality.Completeness,
            "A field has a value often enough.",
            "column: email, threshold: 0.99",
            column=_COLUMN,
            threshold=_THRESHOLD,
        ),
        _check_type(
            quality.Distribution,
            "A field's values are spread as expected.",
            "column: total, z_score: 3",
            column=_COLUMN,
            z_score=Key("The most standard deviations from the mean.", values.positive),
            baseline=_BASELINE,
            shares=Key("The share of each value.", {"type": "object", "additionalProperties": _SHARE}),
        ),
        _check_type(
            quality.Uniqueness,
            "Values do not repeat.",
            "column: order_id",
            column=Key("One field or several. Default: the primary key.", STRING, many=True),
            threshold=_THRESHOLD,
        ),
        _check_type(
            quality.ReferentialIntegrity,
            "Each value is found in another table.",
            "column: customer_id, ref: customers.id",
            column=_COLUMN,
            ref=Key("Where, as table.column.", _table_and_column, required=True, default=("", "")),
        ),
        _check_type(
            quality.CustomSql,
            "A query passes.",
            "query: select count(*) > 0 as passed from orders",
            query=Key(
                "SQL that gives one boolean column, passed. The table is named like the contract.",
                values.text,
                required=True,
            ),
        ),
        _check_type(
            quality.QuarantineRate,
            "Few records are quarantined.",
            "max: 0.01",
            max=Key("The greatest share.", values.fraction, required=True),
        ),
    ]
)
# A check whose type is missing or unknown is read by this spec, which allows the keys of every type.
CHECK = SectionSpec(
    description="A promise about many events together.",
    keys={name: key for spec in CHECK_TYPES.values() for name, key in spec.declared.items()},
    example="{type: freshness, column: created_at, max_age: 15m}",
    synonyms=_KEY_SYNONYMS,
)
_SPECS = {normalized(name): spec for name, spec in CHECK_TYPES.items()}


def read_quality(contract: Section, shape: Shape, primary_key: tuple[str, ...]) -> tuple[QualityCheck, ...]:
    # A primary key that could not be read is passed on as None, so that it causes no second problem.
    known_key = primary_key or (None if contract.mentions("primary_key") else ())
    names = UniqueNames()
    checks = []
    for node in contract.items("quality"):
        spec = _SPECS.get(normalized(peek(node, "type") or ""), CHECK)
        subject = subject_of("check", node, "name" if peek(node, "name") else "type")
        section = Section(node, subject, spec, contract.problems)
        if check := _read_check(section, shape, known_key):
            checks.append(check)
            if check.name:
                names.claim(check.name, section)
    taken = set(names.places)
    return tuple(check if check.name else _with_default_name(check, taken) for check in checks)


def _read_check(check: Section, shape: Shape, primary_key: tuple[str, ...] | None) -> QualityCheck | None:
    check_type = check.require("type", lambda node: values.word(node, CHECK_TYPES, _TYPE_SYNONYMS))
    common = check.read_all("name", "description", "severity", "window")
    common |= {"time_column": check.read("time_column", path_in(shape, TIME_TYPES)), "place": check.place}
    match check_type:
        case quality.Freshness.type:
            column = check.read("column", path_in(shape, TIME_TYPES))
            return quality.Freshness(column=column, max_age=check.read("max_age"), **common)
        case quality.RowCount.type:
            return quality.RowCount(**_row_count(check), **common)
        case quality.Completeness.type:
            column = check.read("column", path_in(shape))
            return quality.Completeness(column=column, threshold=check.read("threshold"), **common)
        case quality.Distribution.type:
            return quality.Distribution(**_distribution(check, shape), **common)
        case quality.Uniqueness.type:
            columns = _unique_columns(check, shape, primary_key)
            return quality.Uniqueness(columns=columns, threshold=check.read("threshold"), **common)
        case quality.ReferentialIntegrity.type:
            table, table_column = check.read("ref")
            column = check.read("column", path_in(shape))
            return quality.ReferentialIntegrity(column=column, table=table, table_column=table_column, **common)
        case quality.CustomSql.type:
            return quality.CustomSql(query=check.read("query"), **common)
        case quality.QuarantineRate.type:
            return quality.QuarantineRate(max=check.read("max"), **common)
    return None


def _row_count(check: Section) -> dict[str, Any]:
    limits = check.read_all("min", "max")
    if not check.mentions("min", "max", "tolerance"):
        check.report(None, "there is no limit to check", "Add 'min', 'max', or 'tolerance' with 'baseline'.")
    _check_order(check, limits["min"], limits["max"])
    return limits | {"tolerance": check.read("tolerance"), "baseline": _baseline(check, "tolerance")}


def _distribution(check: Section, shape: Shape) -> dict[str, Any]:
    column = check.read("column", path_in(shape, NUMERIC_TYPES if "z_score" in check else ()))
    if not check.mentions("z_score", "shares"):
        check.report(None, "there is no limit to check", "Add 'z_score' or 'shares'.")
    z_score = check.read("z_score")
    shares = dict(_shares(check, shape.at(shape.paths[column]) if column in shape.paths else None))
    if round(sum(share.min for share in shares.values()), 9) > 1:
        check.report("shares", "the least shares add up to more than 1", "Lower a 'min'.")
    baseline = _baseline(check, "z_score")
    return {"column": column, "z_score": z_score and float(z_score), "baseline": baseline, "shares": shares}


def _unique_columns(check: Section, shape: Shape, primary_key: tuple[str, ...] | None) -> tuple[str, ...]:
    listed = check.node("column")
    if (not check.mentions("column") and primary_key == ()) or (isinstance(listed, ListNode) and not listed.items):
        check.report(None, "nothing says what must be unique", "Give a 'column', or give the contract a 'primary_key'.")
    return check.read("column", path_in(shape)) or primary_key or ()


def _with_default_name(check: QualityCheck, taken: set[str]) -> QualityCheck:
    columns = check.columns if isinstance(check, quality.Uniqueness) else [getattr(check, "column", "")]
    stem = "_".join(filter(None, (check.type, *columns)))
    name = next(name for n in count(1) if (name := stem if n == 1 else f"{stem}_{n}") not in taken)
    taken.add(name)
    return replace(check, name=name)


def _baseline(check: Section, measure: str) -> timedelta | None:
    if "baseline" in check and not check.mentions(measure):
        check.report("baseline", f"'baseline' has no use without '{measure}'", f"Add '{measure}', or remove it.")
    return check.get("baseline", values.duration)


def _check_order(section: Section, least: float | None, most: float | None) -> None:
    if least is not None and most is not None and least > most:
        section.report("min", f"'min' {least} is above 'max' {most}", "Correct one of them.")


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
        limits = ShareRange(**share.read_all())
        _check_order(share, limits.min, limits.max)
        yield value, limits
