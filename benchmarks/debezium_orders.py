"""The reference orders as the rows of Debezium's changes, laid out as its PostgreSQL connector writes them in JSON."""

import json
from collections.abc import Iterator
from typing import Any

from tests.support.orders import TRUNCATED, Fault, reference_orders


def _field(column: str, kind: str, *, optional: bool = False, **more: Any) -> dict[str, Any]:
    return {"type": kind, "optional": optional, **more, "field": column}


def _row(name: str) -> dict[str, Any]:
    zoned: dict[str, Any] = {"name": "io.debezium.time.ZonedTimestamp", "version": 1}
    item = [_field("sku", "string"), _field("qty", "int32"), _field("price", "double")]
    columns = [
        _field("event_id", "string", name="io.debezium.data.Uuid", version=1),
        _field("customer_id", "int64"),
        *(_field(text, "string") for text in ("email", "status", "currency")),
        *(_field(amount, "double") for amount in ("total", "discount")),
        *(_field(time, "string", **zoned) for time in ("created_at", "updated_at")),
        _field("coupon", "string", optional=True),
        _field("address", "struct", fields=[_field(part, "string") for part in ("street", "city", "zip", "country")]),
        _field("items", "array", items={"type": "struct", "fields": item, "optional": False}),
    ]
    return _field(name, "struct", optional=True, fields=columns, name="shop.public.orders.Value")


def _source(number: int) -> dict[str, Any]:
    position, time = 24_023_128 + 512 * number, 1_767_225_600_000 + number
    return {
        "version": "3.0.0.Final",
        "connector": "postgresql",
        "name": "shop",
        "ts_ms": time,
        "snapshot": "false",
        "db": "shop",
        "sequence": f'["{position - 512}","{position}"]',
        "schema": "public",
        "table": "orders",
        "txId": 555 + number,
        "lsn": position,
        "xmin": None,
    }


def _schema() -> dict[str, Any]:
    source = [_field(name, "string" if type(value) is str else "int64") for name, value in _source(0).items()]
    transaction = [_field("id", "string"), _field("total_order", "int64"), _field("data_collection_order", "int64")]
    members = [
        *map(_row, ("before", "after")),
        _field("source", "struct", fields=source),
        _field("transaction", "struct", optional=True, fields=transaction),
        _field("op", "string"),
        _field("ts_ms", "int64", optional=True),
    ]
    return {"type": "struct", "fields": members, "optional": False, "name": "shop.public.orders.Envelope"}


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def debezium_orders(count: int, invalid_share: float, *, wrapped: bool) -> Iterator[tuple[bytes, Fault | None]]:
    """Yields inserts and updates in turn. With PostgreSQL's default replica identity, neither has a row before it."""
    opening, closing = (b'{"schema":%b,"payload":' % _compact(_schema()), b"}") if wrapped else (b"", b"")
    for number, (row, fault) in enumerate(reference_orders(count, invalid_share)):
        source = _source(number)
        rest = {"source": source, "transaction": None, "op": "cu"[number % 2], "ts_ms": source["ts_ms"] + 300}
        start = b'%b{"before":null,"after":%b' % (opening, row)
        yield (start if fault == TRUNCATED else b"%b,%b%b" % (start, _compact(rest)[1:], closing)), fault
