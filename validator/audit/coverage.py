"""Decides whether a check saw enough of the data for a pass to mean anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from validator.audit.warehouse.measures import Measures, RequiredFields, Span
from validator.contract import quality
from validator.contract.model import Contract
from validator.contract.quality import QualityCheck
from validator.contract.shape import EACH, FieldPath, dotted


@dataclass(frozen=True)
class Inputs:
    """The fields that a check reads."""

    # Each field, with whether the check uses its value or only tests it for null.
    fields: Mapping[FieldPath, bool] = field(default_factory=dict)
    time_field: FieldPath | None = None

    @property
    def needs(self) -> RequiredFields:
        """The fields that must be readable. One that is only tested for null may be missing."""
        times = [self.time_field] if self.time_field else []
        valued = [path for path, needs_value in self.fields.items() if needs_value]
        return RequiredFields(readable=_with_parents([*self.fields, *times]), present=_with_parents([*valued, *times]))


def inputs_of(check: QualityCheck, contract: Contract, measures: Measures, window: Span | None) -> Inputs | None:
    """Finds the fields that a check reads.

    Returns None for a check that cannot miss a record: the quarantine rate, or a query of other tables only.
    """

    def path_of(column: str) -> FieldPath:
        return contract.shape.paths.get(column, (column,))

    fields: Mapping[FieldPath, bool] | None
    match check:
        case quality.QuarantineRate():
            fields = None
        case quality.CustomSql():
            fields = measures.fields_read(check.query, contract.name)
        case quality.Uniqueness():
            fields = dict.fromkeys(map(path_of, check.columns), True)
        case quality.Freshness() | quality.Distribution() | quality.ReferentialIntegrity():
            fields = {path_of(check.column): True}
        case _:
            # A row count reads no field, and completeness already counts an unreadable value against the data.
            fields = {}
    time_field = path_of(window.time_column) if window and window.time_column else None
    return None if fields is None else Inputs(fields, time_field)


def empty_column(inputs: Inputs, measures: Measures, window: Span | None) -> str | None:
    """Names a field that the check reads but that has no values, as happens when a column is renamed."""
    if inputs.time_field and measures.count(None) and not measures.filled(dotted(inputs.time_field), None)[0]:
        return dotted(inputs.time_field)
    for path, needs_value in inputs.fields.items():
        # An empty list is a value, so a list's items need not have any.
        if path[-1] != EACH:
            column = dotted(path)
            if not (measures.filled(column, window)[0] if needs_value else measures.has_column(path)):
                return column
    return None


def _with_parents(paths: Sequence[FieldPath]) -> frozenset[str]:
    return frozenset(dotted(path[:depth]) for path in paths for depth in range(1, len(path) + 1))
