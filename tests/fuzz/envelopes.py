"""Inside framing and Connect's and Debezium's envelopes, the compiled scanner gives the verdict that Python does."""

from tests._speedups.test_envelopes import CELLS, COLUMNS, DAY, change, compact, wrapped
from tests.fuzz.target import Target, comparing
from tests.support.contracts import contract_from
from tests.support.framed import connect_decimal, struct
from tests.support.twins import StreamingTwins
from validator.contract.model import Format
from validator.formats.writer_schemas import WriterSchema

_FIELDS = """
fields:
  - {name: n, type: integer, required: true}
  - {name: price, type: decimal, constraints: {minimum: 0}}
  - {name: day, type: date}
  - {name: at, type: timestamp}
  - {name: name, type: string, constraints: {max_length: 4}}
  - {name: tags, type: array, items: {type: number}}
rules: [{name: small, check: event.n < 5}]
"""
_SCHEMA = struct(n="int32", price=connect_decimal(2), day=DAY)
_ROW = {"n": 1, "price": "BNI=", "day": 1}
_PLAIN_ROW = {"n": 1, "price": 1.5, "at": "2025-03-01T08:00:00Z", "name": "é", "tags": [1], "other": {"a": None}}
_WRITERS = {
    1: WriterSchema(Format.JSON, None),
    2: WriterSchema(Format.JSON, None, connect_schema=struct(after=_SCHEMA)),
}
_FRAMED = "framing: confluent\n"

_twins = [
    StreamingTwins(contract_from(_FIELDS + around), ["n", "price", "other"], _WRITERS)
    for around in ("envelope: debezium", "envelope: connect", _FRAMED, _FRAMED + "envelope: debezium")
]


TARGET = Target(
    comparing(_twins),
    [
        compact(change(_PLAIN_ROW)),
        wrapped(None, change({"n": 1}, "u")),
        wrapped(struct(after=_SCHEMA), change(_ROW)),
        wrapped(_SCHEMA, _ROW),
        b"\0\0\0\0\1" + compact(_PLAIN_ROW),
        b"\0\0\0\0\1" + compact(change({"n": 1})),
        b"\0\0\0\0\2" + compact(change(_ROW)),
    ],
    [
        *(compact(cell) for cell in CELLS),
        *(compact(column["name"]) for column in COLUMNS if "name" in column),
        *(b'"%b":' % key for key in b"schema payload before after op name values items parameters at tags".split()),
        b"\\u",
    ],
)
