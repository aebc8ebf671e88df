"""Drafts a contract from CSV. Each column gets the type that all its cells have, and the rows then count as events."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec

from validator.contract.shape import FieldType, Shape
from validator.files.csv_file import CsvTable
from validator.files.csv_values import likely_types, standardizer, type_of_cell
from validator.files.rows import typed
from validator.init.draft import Draft
from validator.init.from_events import Sampled, draft_from_events

# The rows are held in memory, because a column's type is known only after the last of them.
_DEFAULT_ROWS = 10_000


def draft_from_csv(table: CsvTable, name: str, limit: int | None) -> Draft:
    rows = list(islice(table.whole_rows(), limit or _DEFAULT_ROWS))
    likely = likely_types(rows, table.columns)
    cells = list(map(standardizer(table, likely), rows))
    shapes = {it: Shape(_column_type(likely.get(it), filter(None, (row[it] for row in cells)))) for it in table.columns}
    paths = {column: _path(column, table.columns) for column in table.columns}

    def event(row: dict[str, Any]) -> bytes:
        nested: dict[str, Any] = {}
        for column, cell in row.items():
            *parents, last = paths[column]
            holder = nested
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[last] = typed(cell, shapes[column])
        return msgspec.json.encode(nested)

    events = (Sampled(f"line {row.line}", event(it), None) for row, it in zip(rows, cells, strict=True))
    draft = draft_from_events(events, name)
    if table.header.line > 1:
        draft.notes.append(f"The columns' names were taken from line {table.header.line}. --header-line changes that.")
    if limit is None and next(table.rows, None):
        draft.notes.append("The file has more rows, which --limit can include.")
    return draft


def _column_type(likely: FieldType | None, cells: Iterable[str]) -> FieldType:
    if likely in (FieldType.DATE, FieldType.TIMESTAMP):
        return likely
    texts = set(cells)
    if texts and all(text[0] + text[-1] in ("{}", "[]") for text in texts):
        return FieldType.OBJECT
    types = set(map(type_of_cell, texts))
    if FieldType.DECIMAL in types and types <= {FieldType.INTEGER, FieldType.DECIMAL}:
        return FieldType.NUMBER
    # A spreadsheet writes an exponent with its sign, as in 1.2E+05, and an identifier such as 1E5 has none.
    if likely is FieldType.DECIMAL and any("e+" in text.lower() or "e-" in text.lower() for text in texts):
        return FieldType.NUMBER
    return types.pop() if len(types) == 1 else FieldType.STRING


def _path(column: str, columns: list[str]) -> list[str]:
    """Reads `address.zip` as a nested field, as `validate` does, unless the name is prose or has a parent's column."""
    steps = column.split(".")
    has_parent = any(column.startswith(f"{other}.") for other in columns)
    return steps if all(map(str.isidentifier, steps)) and not has_parent else [column]
