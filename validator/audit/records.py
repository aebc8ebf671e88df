"""What files and topics share when they turn a record into a row of the audit's table."""

from collections.abc import Mapping
from contextlib import suppress

from validator.audit.warehouse.database import RowChange
from validator.contract.model import Contract, Envelope
from validator.contract.quality import Uniqueness
from validator.contract.shape import FieldPath, FieldType, Shape
from validator.contract.version import Version
from validator.errors import Place
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.envelopes.debezium import is_partial_update
from validator.formats.envelopes.mongodb import read_document
from validator.formats.json.codec import JsonCodec
from validator.validation.checker import NO_EVENT
from validator.verdict import Verdict

# This contract accepts any JSON object. It decodes the records that no real contract describes.
ANY_OBJECT = Contract(
    name="table", version="1", number=Version(1), shape=Shape(FieldType.OBJECT), declared=None, place=Place("")
)
# A tombstone ends its row too, since compaction can remove the delete that came before it.
TOMBSTONE_CHANGE = {"op": "d"}
# Create, snapshot read, update, delete and truncate.
_OPERATIONS = ("c", "r", "u", "d", "t")
_JSON = JsonCodec(ReadOptions())


def event_fields(event: object, verdict: Verdict) -> Mapping[str, object] | None:
    """Returns an event's fields, or None if there is no event. A valid array or scalar is an event without fields."""
    if isinstance(event, Mapping):
        return event
    return {} if event is not NO_EVENT and verdict.valid else None


def row_columns(contract: Contract) -> list[FieldPath]:
    """Returns the columns that identify a Debezium row whose record has no key.

    The list is empty unless the contract has both the Debezium envelope and a uniqueness check.
    """
    unique = next((check.columns for check in contract.quality if isinstance(check, Uniqueness)), None)
    if unique is None or contract.envelope is not Envelope.DEBEZIUM:
        return []
    return [contract.shape.paths.get(column, (column,)) for column in contract.primary_key or unique]


def row_change(change: object, columns: list[FieldPath], record_key: bytes | None) -> RowChange | None:
    """Tells which database row a Debezium change is about, so that an update is not counted as a duplicate.

    `change` may still be in Connect's JSON wrapper. Returns None if it is not a Debezium change.
    """
    if isinstance(change, Mapping) and "op" not in change:
        change = change.get("payload")
    if not isinstance(change, Mapping) or not isinstance(op := change.get("op"), str) or op not in _OPERATIONS:
        return None
    # An update without its document leaves the last known one in place.
    if is_partial_update(change):
        return None
    if record_key is not None:
        return RowChange(op, record_key.hex())
    row = change.get("after") or change.get("before")
    with suppress(DecodeError):
        row = read_document(row, _JSON, None) if isinstance(row, str) else row
    values = [_value_at(row, path) for path in columns]
    return RowChange(op, None if None in values else repr(values))


def _value_at(value: object, path: FieldPath) -> object:
    for step in path:
        value = value.get(step) if isinstance(value, Mapping) else None
    return value
