"""Tells which database row a Debezium change is about, so that an update does not count as a repeat of its row."""

from collections.abc import Mapping

from validator.audit.warehouse.database import RowChange
from validator.contract.model import Contract, Envelope
from validator.contract.quality import Uniqueness
from validator.contract.shape import FieldPath

# A tombstone ends its row too, since compaction can remove the delete that came before it.
TOMBSTONE_CHANGE = {"op": "d"}
# Create, snapshot read, update, delete and truncate.
_OPERATIONS = ("c", "r", "u", "d", "t")


def row_columns(contract: Contract) -> list[FieldPath]:
    """The columns that identify a row whose record has no key. Empty if the audit need not tell rows apart."""
    unique = next((check.columns for check in contract.quality if isinstance(check, Uniqueness)), None)
    if unique is None or contract.envelope is not Envelope.DEBEZIUM:
        return []
    return [contract.shape.paths.get(column, (column,)) for column in contract.primary_key or unique]


def row_change(change: object, columns: list[FieldPath], record_key: bytes | None) -> RowChange | None:
    """`change` may still be in Connect's JSON wrapper. Returns None if it is not a Debezium change."""
    if isinstance(change, Mapping) and "op" not in change:
        change = change.get("payload")
    if not isinstance(change, Mapping) or not isinstance(op := change.get("op"), str) or op not in _OPERATIONS:
        return None
    if record_key is not None:
        return RowChange(op, record_key.hex())
    values = [_value_at(change.get("after") or change.get("before"), path) for path in columns]
    return RowChange(op, None if None in values else repr(values))


def _value_at(value: object, path: FieldPath) -> object:
    for step in path:
        value = value.get(step) if isinstance(value, Mapping) else None
    return value
