"""Inside framing and envelopes, the streaming validator must give the same verdict and fields as plain Python."""

import json
from itertools import product
from random import Random

import pytest

from tests.support.contracts import contract_from
from tests.support.framed import connect_decimal, known, struct
from tests.support.mutations import mutated
from tests.support.twins import StreamingTwins
from validator.contract.model import Format
from validator.formats.writer_schemas import WriterSchema

FIELDS = "fields: [{name: n, type: integer, required: true}]\nrules: [{name: small, check: event.n < 5}]\n"
DECLARED = [
    *(f"type: {kind}" for kind in ("string", "integer", "decimal", "date", "timestamp", "bytes", "any")),
    "type: number, constraints: {maximum: 12.34}",
    "type: integer, constraints: {minimum: 0}",
    "type: string, allowed_values: [BNI=]",
    "type: timestamp, encoding: epoch_micros",
    "type: map, values: {type: date}",
    "type: array, items: {type: number, constraints: {maximum: 5}}",
    "type: object, fields: [{name: b, type: string, constraints: {max_length: 4}}]",
    None,
]
DAY = {"type": "int32", "name": "io.debezium.time.Date"}
COLUMNS = [
    *("string", "double", connect_decimal(2), DAY, {"type": "int64", "name": "io.debezium.time.MicroTimestamp"}),
    *({"type": "struct", "name": "io.debezium.data.VariableScaleDecimal"}, {"name": "io.debezium.time.IsoDate"}),
    *({"type": "array", "items": DAY}, {"type": "map", "values": DAY}, struct(b=connect_decimal(2))),
    struct(b=struct(b=struct(b=struct(b=DAY)))),
]
CELLS = [
    *(None, 1, -1, 1.0, 12.34, 12.35, 9223372036825200, -2147472692, "BNI=", "NaN", "infinity", "2025-03-01"),
    *("2025-03-01Z", "2025-03-01T08:00:00Z", "__debezium_unavailable_value", ["__debezium_unavailable_value"]),
    *([1], [["k", 1]], {"k": 1}, {"b": "BNI="}, {"scale": 2, "value": "BNI="}, {"b": {"b": {"b": {"b": 1}}}}),
]


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def wrapped(schema, payload):
    return compact({"schema": schema, "payload": payload})


def change(row, op="c"):
    return {"before": None, "after": row, "source": {"db": "shop", "n": 9}, "op": op}


@pytest.mark.parametrize("wanted", [[], ["a"]])
@pytest.mark.parametrize("declared", DECLARED)
def test_every_logical_type_under_every_declared_type(declared, wanted):
    fields = f"fields: [{{name: {'a, ' + declared if declared else 'other, type: string'}}}]\n"
    debezium, connect = (
        StreamingTwins(contract_from(f"{fields}envelope: {it}"), wanted) for it in ("debezium", "connect")
    )

    assert sum(debezium.agree_on(compact(change({"a": cell}))) for cell in CELLS)
    for column in COLUMNS:
        schema = struct(a=column)
        assert sum(debezium.agree_on(wrapped(struct(after=schema), change({"a": cell}))) for cell in CELLS)
        assert sum(connect.agree_on(wrapped(schema, {"a": cell})) for cell in CELLS)


def test_only_a_change_with_a_row_is_accepted():
    twins = StreamingTwins(contract_from(f"{FIELDS}envelope: debezium"), ["n"])
    rows = [{"n": 1}, {"n": 5}, {}, None, '{"n": 1}', [], {"n": "__debezium_unavailable_value"}]
    changes = [change(row, op) for row, op in product(rows, ["c", "u", "r", "d", "t", "x", "", None, ["c"]])]
    changes += [{"after": {"n": 1}}, {"op": "c"}, {"op": "c", "n": 1}, {"op": "c", "before": {"n": 1}}, None]

    assert sum(twins.agree_on(compact(it)) for it in changes) == 3
    for schema, count in [(None, 3), (struct(), 3), (5, 0), (struct(after=connect_decimal(2)), 0)]:
        assert sum(twins.agree_on(wrapped(schema, it)) for it in changes) == count


@pytest.mark.parametrize(
    "text",
    [
        '{"schema":{},"payload":%s',
        '{"schema":{},"payload":%s}}',
        '{"schema":{},"payload":%s,"more":1}',
        '{"schema":{},"more":1,"payload":%s}',
        '{"schema":{},"schema":{},"payload":%s}',
        '{"schema":{"a":1,"payload":%s}',
        '{"schema":{"a":1,"payload":%s}}',
        '{"schema":{},"payload":%s,"payload":null}',
    ],
)
def test_what_only_looks_like_a_wrapper_is_not_accepted(text):
    twins = StreamingTwins(contract_from(f"{FIELDS}envelope: debezium"))
    assert not twins.agree_on(text.encode() % compact(change({"n": 1})))


def test_a_writers_schema_gives_the_logical_types_and_may_contain_itself():
    row = struct(day=DAY, other="string")
    row["fields"][1]["fields"] = row["fields"]
    schemas = {1: WriterSchema(Format.JSON, None, connect_schema=struct(after=row)), 2: WriterSchema(Format.JSON, None)}
    contract = contract_from("fields: [{name: day, type: string}]\nenvelope: debezium\nframing: confluent")
    twins = StreamingTwins(contract, ["day", "other"], schemas)

    assert [twins.agree_on(b"\0\0\0\0%c%b" % (it, compact(change({"day": 1})))) for it in (1, 2)] == [True, False]


@pytest.mark.parametrize(
    ("more", "value"),
    [
        ("framing: confluent", b'\0\0\0\0\1{"n":1,"text":"abcdefgh"}'),
        ("framing: confluent\nenvelope: debezium", b"\0\0\0\0\1" + compact(change({"n": 1}))),
        ("envelope: debezium", compact(change({"n": 1}))),
        ("envelope: debezium", wrapped(struct(after=struct(n="int32")), change({"n": 1}))),
        ("envelope: connect", wrapped(struct(n="int32"), {"n": 1})),
    ],
)
def test_damage_and_cuts_get_the_same_verdict(more, value):
    twins, random = StreamingTwins(contract_from(FIELDS + more), ["n"], known(None)), Random(1)

    assert twins.agree_on(value)
    assert not any(twins.agree_on(value[:end]) for end in range(len(value)))
    assert sum(twins.agree_on(mutated(value, random)) for _ in range(2000)) > 5


def test_a_schema_id_in_a_header_comes_before_one_in_the_value():
    twins = StreamingTwins(contract_from(f"{FIELDS}framing: confluent"), ["n"], known(None))
    one, two = b"\0\0\0\0\1", b"\0\0\0\0\2"
    found = [
        (prefix, header)
        for prefix, header in product([one, two, b"", one], [None, one, two, b"x"])
        if twins.agree_on(prefix + b'{"n":1}', [("__value_schema_id", header)])
    ]
    assert found == [(one, None), (b"", one), (one, None)]
