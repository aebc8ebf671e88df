"""Drafts a contract from the columns and tests that a dbt properties file, such as schema.yml, gives one table."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from validator.contract.shape import NUMBERS, TEXTS, Constraints, FieldType, Shape
from validator.errors import Place, Problem, UsageError, suggest
from validator.init.draft import Draft
from validator.init.personal import with_pii_hints
from validator.lineage.templates import references
from validator.loaders.dbt_properties import TableProperties, read_properties
from validator.loaders.sources import SourceFile
from validator.loaders.tables import Column, DataTest, field_type, names_in

_RANGES = ("accepted_range", "expect_column_values_to_be_between")


def draft_from_dbt(file: SourceFile, name: str | None) -> Draft:
    """Drafts the table that the path names after a #, or else the one called `name`, or else the only one."""
    table = _chosen(read_properties(file.root), file, name)
    fields = {it.name: _field(it) for it in table.columns}
    draft = Draft(
        f"the {table.kind} {table.name} in {PurePath(file.path).name}", Shape(FieldType.OBJECT, fields=fields)
    )
    draft.name = table.name.rpartition(".")[2]
    settings = {"description": " ".join(table.description.split()), "owner": table.meta.get("owner")}
    draft.settings |= {
        key: value for key, value in settings.items() if value and isinstance(value, str) and "{{" not in value
    }
    skipped = []
    for test in table.tests:
        # SQL ignores the letter case of a name.
        columns = [name for wanted in test.columns for name in fields if name.lower() == wanted.lower()]
        is_whole = bool(columns) and len(columns) == len(test.columns) and not test.exemptions
        if not (is_whole and _apply(test, columns, fields, draft)):
            skipped.append(f"{test.type} on {', '.join(test.columns)}" if test.columns else test.type)
    if key := _primary_key(table, fields):
        draft.primary_key = key
    draft.shape = with_pii_hints(draft.shape)
    draft.notes.append("Check that the events have the columns' names and types. Each 'pii' is a guess.")
    if untyped := [it for it, shape in fields.items() if shape.type is FieldType.ANY]:
        draft.notes.append(f"These have no known 'data_type', so give each a type: {', '.join(untyped)}.")
    if skipped:
        draft.notes.append(f"These tests could not be carried over: {'; '.join(skipped)}.")
    return draft


def _chosen(tables: Sequence[TableProperties], file: SourceFile, name: str | None) -> TableProperties:
    described = [it for it in tables if it.columns]
    if not described:
        raise UsageError(
            Problem(Place(file.path), "no table here lists its columns", "Add 'columns', or draft from events.")
        )
    wanted, names = file.fragment or name, [it.name for it in described]
    found = [it for it in described if it.name == wanted] or [it for it in described if it.name.endswith(f".{wanted}")]
    if file.fragment and not found:
        message = f"no table '{wanted}' here lists its columns"
        raise UsageError(Problem(Place(file.path), message, suggest(file.fragment, names)))
    if len(found or described) > 1:
        message = f"the file has {len(names)} tables with columns: {', '.join(names)}"
        raise UsageError(Problem(Place(file.path), message, f"Pick one, as in {file.path}#{names[0]}."))
    return (found or described)[0]


def _field(column: Column) -> Shape:
    kind, layout = field_type(column.type)
    # A description such as {{ doc('total') }} has its text in another file.
    description = None if "{{" in column.description else " ".join(column.description.split())
    return Shape(kind, constraints=Constraints(format=layout), description=description)


def _apply(test: DataTest, columns: list[str], fields: dict[str, Shape], draft: Draft) -> bool:
    """Adds a test to its field, or to the draft as a quality check. Returns False if the contract cannot say it."""
    name, severity = columns[0], {"severity": "warning"} if test.only_warns else {}
    if test.is_uniqueness:
        draft.quality.append({"type": "uniqueness", "column": name if len(columns) == 1 else columns, **severity})
    elif test.type in ("relationships", "foreign_key"):
        table = next(references(str(test.arguments.get("to"))), "").rpartition(".")[2]
        target = names_in(test.arguments.get("field") or test.arguments.get("to_columns"))
        if not table or len(target) != 1:
            return False
        draft.quality.append(
            {"type": "referential_integrity", "column": name, "ref": f"{table}.{target[0]}", **severity}
        )
    elif test.type == "not_null" and severity:
        draft.quality.append({"type": "completeness", "column": name, **severity})
    elif test.type in ("not_null", "primary_key"):
        fields |= {it: replace(fields[it], required=True) for it in columns}
    elif not severity and (limited := _with_limits(fields[name], test)):
        fields[name] = limited
    else:
        return False
    return True


def _with_limits(field: Shape, test: DataTest) -> Shape | None:
    if test.type == "accepted_values" and (values := test.arguments.get("values")) and isinstance(values, list):
        allowed = [_value(it, field.type) for it in values if it is not None]
        if allowed and None not in allowed:
            return replace(field, allowed_values=tuple(dict.fromkeys(it for it in allowed if it is not None)))
    if test.type in _RANGES and field.type in (*NUMBERS, FieldType.ANY) and "row_condition" not in test.arguments:
        is_strict = test.arguments.get("inclusive") is False or test.arguments.get("strictly") is True
        stated = {"minimum": test.arguments.get("min_value"), "maximum": test.arguments.get("max_value")}
        bounds: dict[str, Any] = {
            f"{'exclusive_' * is_strict}{key}": _value(it, FieldType.NUMBER)
            for key, it in stated.items()
            if it is not None
        }
        if bounds and None not in bounds.values():
            return replace(field, constraints=replace(field.constraints, **bounds))
    return None


def _value(value: object, kind: FieldType) -> str | bool | Decimal | None:
    """Returns a test's value as a field of this type holds it, or None if it does not fit."""
    if isinstance(value, bool):
        return value if kind in (FieldType.BOOLEAN, FieldType.ANY) else None
    if not isinstance(value, str | int | float) or "{{" in str(value):
        return None
    if kind in TEXTS or (kind is FieldType.ANY and isinstance(value, str)):
        return str(value)
    is_number = str(value).removeprefix("-").replace(".", "", 1).isdecimal()
    return Decimal(str(value)) if is_number and kind in (*NUMBERS, FieldType.ANY) else None


def _primary_key(table: TableProperties, fields: dict[str, Shape]) -> list[str]:
    """Returns the declared key, or else the first columns that are tested to be unique and never null."""
    names = {name.lower(): name for name in fields}
    constrained = tuple(name for it in table.tests if it.type == "primary_key" for name in it.columns)
    unique = [it.columns for it in table.tests if it.is_uniqueness and not it.only_warns and not it.exemptions]
    for key in filter(None, (constrained, table.unique_key, *unique)):
        columns = [names.get(it.lower(), "") for it in key]
        if all(it and fields[it].required for it in columns):
            return columns
    return []
