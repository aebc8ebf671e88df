"""Whatever is done to a record's bytes or headers, it gets a verdict in little memory, and a repair a clear answer."""

import json
import tracemalloc
from base64 import b64encode
from contextlib import suppress
from random import Random
from uuid import UUID

import pytest

from tests.support.contracts import contract_from
from tests.support.framed import as_json, change, change_schema, connect_decimal, known, record, struct, to_avro
from tests.support.mutations import mutated
from tests.support.protobuf import EVERYTHING, FULL_ORDER, proto_contract, serialised
from tests.support.schema_registry import frame
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.edits import DROP, Edit, Unwritable
from validator.formats.protobuf.wire import WireType, write_record
from validator.transform.rewriting import Rewriter
from validator.validation.checker import Checker

pytestmark = pytest.mark.slow

MUTATIONS = 600
CHECKS = """
additional_fields: warn
fields:
  - {name: qty, type: integer, required: true, constraints: {maximum: 100}}
  - {name: total, type: number, constraints: {multiple_of: 0.01}}
  - {name: created_at, type: timestamp}
rules:
  - {name: r, check: "event.total > 0.0 && event.created_at > timestamp('1970-01-01T00:00:00Z')"}
"""
ROW = record(
    "Order",
    qty="int",
    total="double",
    created_at={"type": "long", "logicalType": "timestamp-millis"},
    items={"type": "array", "items": ["null", record("Item", tags={"type": "map", "values": "string"})]},
    day={"type": "int", "connect.name": "io.debezium.time.Date"},
)
EVENT = {"qty": 1, "total": 19.99, "created_at": 1500, "items": [None, {"tags": {"a": "b"}}], "day": 20000}
CHANGES = EVERYTHING + "message Envelope { Order after = 1; string op = 2; }"
FILES = {"order.avsc": json.dumps(ROW), "order.proto": EVERYTHING}
GUID = UUID(int=7)
ATTRIBUTES = {"specversion": "1.0", "id": "1", "source": "/shop", "type": "order"}
EDITS = [Edit(("qty",), 2), Edit(("total",), 1.5), Edit(("items", 0), DROP)]


def as_protobuf():
    return serialised(proto_contract(), FULL_ORDER)


def protobuf_change():
    return frame(4, write_record(1, WireType.SIZED, as_protobuf()) + b"\x12\x01c", b"\2\4")


def wrapped_change():
    row = struct(qty="int32", total=connect_decimal(2), created_at={"name": "io.debezium.time.Timestamp"})
    return as_json({"schema": struct(after=row), "payload": change("c", EVENT | {"total": "B88="})})


def cloud_event(**data):
    return as_json(ATTRIBUTES | data)


FRAMED = "framing: confluent\n"
# For each: the contract's keys, and what makes a valid record's value and the schema id in its header.
WAYS = {
    "avro": ("schema: order.avsc", lambda: (to_avro(ROW, EVENT), None)),
    "framed avro": (f"{FRAMED}schema: order.avsc", lambda: (frame(1, to_avro(ROW, EVENT)), None)),
    "avro header": (f"{FRAMED}format: avro", lambda: (to_avro(ROW, EVENT), frame(GUID))),
    "avro change": (
        f"{FRAMED}schema: order.avsc\nenvelope: debezium",
        lambda: (frame(2, to_avro(change_schema(ROW), change("u", EVENT, EVENT))), None),
    ),
    "avro cloud event": (
        f"{FRAMED}format: avro\nenvelope: cloudevents",
        lambda: (cloud_event(data_base64=b64encode(frame(1, to_avro(ROW, EVENT))).decode()), None),
    ),
    "framed protobuf": (f"{FRAMED}schema: order.proto", lambda: (frame(3, as_protobuf(), b"\0"), None)),
    "protobuf header": (f"{FRAMED}format: protobuf", lambda: (as_protobuf(), frame(3, indexes=b"\2\0"))),
    "protobuf change": (f"{FRAMED}schema: order.proto\nenvelope: debezium", lambda: (protobuf_change(), None)),
    "json change": ("envelope: debezium", lambda: (wrapped_change(), None)),
    "json cloud event": (f"{FRAMED}envelope: cloudevents", lambda: (frame(5, cloud_event(data={"qty": 1})), None)),
}


@pytest.mark.parametrize("way", WAYS)
def test_no_mutation_raises_or_grows(way):
    body, make = WAYS[way]
    schemas = known(ROW, change_schema(ROW), EVERYTHING, CHANGES, None)
    contract, options = contract_from(body + CHECKS, FILES), ReadOptions(schemas=schemas | {GUID: schemas[1]})
    checker, rewriter, random = Checker(contract, options), Rewriter(contract, options), Random(1)
    value, tag = make()
    assert checker.check(value, [("__value_schema_id", tag)]).valid
    outcomes = set()
    tracemalloc.start()
    try:
        for _ in range(MUTATIONS):
            headers = [("__value_schema_id", mutated(tag, random) if tag and random.random() < 0.3 else tag)]
            changed = mutated(value, random)
            verdict = checker.check(changed, headers)
            outcomes |= {verdict.valid, *(violation.code for violation in verdict.violations)}
            with suppress(DecodeError, Unwritable):
                repaired = rewriter.rewrite(changed, headers, EDITS)
                assert rewriter.raw(*repaired)["qty"] == 2
        assert tracemalloc.get_traced_memory()[1] < 16 * 2**20
    finally:
        tracemalloc.stop()
    assert outcomes >= {True, "malformed"}


JUNK = [None, True, -1, 2**70, 1e300, "", "B88=", [], [[]], {}, {"a": {}}, {"scale": 1, "value": 1}, [{"field": []}]]


def with_junk(value, random):
    """Still JSON, with one part at any depth replaced."""
    if not (value and isinstance(value, dict | list)) or random.random() < 0.1:
        return random.choice(JUNK)
    copy = value.copy()
    key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = with_junk(copy[key], random)
    return copy


@pytest.mark.parametrize(
    ("envelope", "value"), [("debezium", wrapped_change()), ("cloudevents", cloud_event(data={"qty": 1}))], ids=len
)
def test_an_envelope_may_hold_any_json_in_any_place(envelope, value):
    contract = contract_from(f"envelope: {envelope}{CHECKS}")
    checker, rewriter, random = Checker(contract), Rewriter(contract, ReadOptions()), Random(1)
    outcomes = set()
    for _ in range(MUTATIONS):
        changed = with_junk(with_junk(json.loads(value), random), random)
        outcomes.add(checker.check(as_json(changed)).valid)
        with suppress(DecodeError, Unwritable):
            rewriter.rewrite(as_json(changed), None, EDITS)
    assert outcomes == {True, False}
