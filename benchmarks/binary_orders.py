"""The reference orders in Avro and in Protobuf, as fastavro and the official library write them, with framing."""

import io
import json
import random
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import fastavro

from tests.support.orders import Fault, reference_orders
from tests.support.protobuf import serialised
from validator import load_contract

AVRO_SCHEMA = Path(__file__).with_name("schemas") / "order.avsc"
PROTOBUF_SCHEMA = AVRO_SCHEMA.with_suffix(".proto")

SCHEMA_ID = 1
_FRAMING = b"\0" + SCHEMA_ID.to_bytes(4)
_FIRST_MESSAGE = b"\0"

_Order = dict[str, Any]
_Events = Iterator[tuple[bytes, Fault | None]]

_TRUNCATED = ("malformed", "")
# Those of the JSON workload's faults that a writer which keeps to the schema can still commit.
_FAULTS: dict[Fault, Callable[[_Order], None]] = {
    ("format", "/email"): lambda order: order.update(email="nope"),
    ("format", "/event_id"): lambda order: order.update(event_id="123"),
    ("range", "/items/0/qty"): lambda order: order["items"][0].update(qty=0),
    ("pattern", "/address/zip"): lambda order: order["address"].update(zip="ABC"),
    ("rule", ""): lambda order: order.update(discount=order["total"] + 1),
}


def avro_orders(count: int, invalid_share: float) -> _Events:
    schema = fastavro.parse_schema(json.loads(AVRO_SCHEMA.read_bytes()))

    def encode(order: _Order) -> bytes:
        times = {name: datetime.fromisoformat(order[name]) for name in ("created_at", "updated_at")}
        fastavro.schemaless_writer(output := io.BytesIO(), schema, order | times)
        return _FRAMING + output.getvalue()

    return _orders(count, invalid_share, encode)


def protobuf_orders(count: int, invalid_share: float) -> _Events:
    contract = load_contract(PROTOBUF_SCHEMA)

    def encode(order: _Order) -> bytes:
        message: bytes = serialised(contract, order)  # type: ignore[no-untyped-call]
        return _FRAMING + _FIRST_MESSAGE + message

    return _orders(count, invalid_share, encode)


def _orders(count: int, invalid_share: float, encode: Callable[[_Order], bytes]) -> _Events:
    chance = random.Random(1)
    for text, _ in reference_orders(count, invalid_share=0):
        order = json.loads(text)
        fault = chance.choice([*_FAULTS, _TRUNCATED]) if chance.random() < invalid_share else None
        if fault in _FAULTS:
            _FAULTS[fault](order)
        yield (encode(order)[:-5] if fault == _TRUNCATED else encode(order)), fault
