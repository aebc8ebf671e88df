"""Finds the row in a Debezium change event, and the columns whose values Debezium left out."""

import json
from base64 import b64encode
from collections.abc import Mapping
from hashlib import md5
from typing import Any
from uuid import UUID

from validator.contract.model import Contract, Envelope
from validator.formats.codec import DecodeError, ReadOptions
from validator.verdict import Code

ROW_FIELD = "after"
CHANGE_FIELDS = frozenset({"before", ROW_FIELD, "op"})
# The first three are create, update and snapshot read. The others are delete, truncate and logical message.
WITH_ROW = ("c", "u", "r")
_WITHOUT_ROW = ("d", "t", "m")

_TEXT = "__debezium_unavailable_value"
_BYTES = _TEXT.encode()
# Debezium's placeholders, by column type, for a large value that did not change and so is not in the log.
_SCALARS = frozenset({_TEXT, _BYTES, b64encode(_BYTES).decode(), json.dumps({_TEXT: _TEXT}, separators=(",", ":"))})
_COLLECTIONS = (
    *([scalar] for scalar in _SCALARS),
    list(_BYTES),
    [str(UUID(bytes=md5(_BYTES, usedforsecurity=False).digest(), version=3))],
    {_TEXT: _TEXT},
)


def row_field_of(contract: Contract, options: ReadOptions) -> str | None:
    """Returns the field that holds the row, or None if the records are not changes. A key has no such envelope."""
    return ROW_FIELD if contract.envelope is Envelope.DEBEZIUM and not options.is_key else None


def row_of(change: object) -> Any:
    """Returns the row after the change, or None if the change leaves no row."""
    if not isinstance(change, Mapping) or "op" not in change:
        hint = "If a transform has flattened it, set 'envelope' to connect or none"
        raise DecodeError(Code.MALFORMED, f"expected a Debezium change event, found no 'op'. {hint}")
    if change["op"] in _WITHOUT_ROW or is_partial_update(change):
        return None
    if change["op"] not in WITH_ROW:
        operations = ", ".join(WITH_ROW + _WITHOUT_ROW)
        raise DecodeError(Code.MALFORMED, f"expected Debezium's 'op' to be one of {operations}; found something else")
    if change.get(ROW_FIELD) is None:
        raise DecodeError(
            Code.MALFORMED, f"expected a row in '{ROW_FIELD}' for Debezium's op '{change['op']}', found none"
        )
    return change[ROW_FIELD]


def is_partial_update(change: Mapping[str, Any]) -> bool:
    """Whether the change is an update in MongoDB that comes without its document.

    That is so unless the connector looks documents up, and also if the document was deleted before the look-up.
    """
    source = change.get("source")
    is_mongodb = isinstance(source, Mapping) and source.get("connector") == "mongodb"
    # Protobuf has an empty string where the other formats have null.
    return (
        change["op"] == "u"
        and change.get(ROW_FIELD) in (None, "")
        and (is_mongodb or bool(change.get("updateDescription")))
    )


def unavailable_columns(row: object) -> set[str]:
    if not isinstance(row, Mapping):
        return set()
    return {
        name
        for name, value in row.items()
        if (value in _SCALARS if type(value) in (str, bytes) else type(value) in (list, dict) and value in _COLLECTIONS)
    }
