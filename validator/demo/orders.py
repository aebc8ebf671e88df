"""Generates orders for the demo, some of them with the mistakes that real producers make."""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any
from uuid import UUID

Order = dict[str, Any]

_OPENING_TIME = datetime(2026, 3, 2, 8, tzinfo=UTC)
_TOWNS = (("Lyon", "69002", "FR", "EUR"), ("Leipzig", "04109", "DE", "EUR"), ("Denver", "80202", "US", "USD"))


def encode(order: Order) -> bytes:
    return json.dumps(order, separators=(",", ":")).encode()


def _without(order: Order, field: str) -> Order:
    return {name: value for name, value in order.items() if name != field}


def total_as_text(order: Order) -> bytes:
    return encode(order | {"total": f"{order['total']:.2f}"})


# This release reaches a few hosts near the end, and writes the total as text.
BAD_RELEASE, _BAD_ORDERS = "checkout-web/2.4.0", 31
PRODUCERS = ("checkout-web/2.3.1", "mobile-app/7.2.0")

# How many orders get each common fault. Each fault causes exactly one violation.
FAULTS: tuple[tuple[int, Callable[[Order], bytes]], ...] = (
    (22, lambda order: encode(order | {"status": "refunded"})),
    (16, lambda order: encode(_without(order, "customer_id"))),
    (12, lambda order: encode(order | {"discount": order["total"] + 5})),
    (8, lambda order: encode(order | {"created_at": order["created_at"].removesuffix("+00:00")})),
    (6, lambda order: encode(order | {"items": [item | {"qty": 0} for item in order["items"][:1]]})),
    (3, lambda order: encode(order | {"card_number": "4111111111111111"})),
    (2, lambda order: encode(order)[:120]),
)


def orders(count: int) -> Iterator[tuple[bytes, bytes]]:
    """Yields the key and value of each record. They are the same every time."""
    random = Random(7)
    encoders = [encoder for times, encoder in FAULTS for _ in range(times)]
    encoders += [encode] * (count - len(encoders) - _BAD_ORDERS)
    random.shuffle(encoders)
    for _ in range(_BAD_ORDERS):
        encoders.insert(random.randint(len(encoders) * 5 // 6, len(encoders)), total_as_text)
    for number, encoder in enumerate(encoders):
        order = new_order(random, _OPENING_TIME + timedelta(seconds=7 * number))
        yield order["event_id"].encode(), encoder(order)


def producer_of(value: bytes) -> str:
    return BAD_RELEASE if b'"total":"' in value else PRODUCERS[len(value) % len(PRODUCERS)]


def new_order(random: Random, created: datetime) -> Order:
    customer = random.randint(1, 900)
    city, zip_code, country, currency = random.choice(_TOWNS)
    lines = [(random.randint(1, 4), random.randint(199, 8999)) for _ in range(random.randint(1, 3))]
    cents = sum(quantity * price for quantity, price in lines)
    return {
        "event_id": str(UUID(int=random.getrandbits(128), version=4)),
        "customer_id": customer,
        "email": f"customer{customer}@example.com",
        "status": random.choice(("created", "paid", "shipped", "cancelled")),
        "currency": currency,
        "total": cents / 100,
        "discount": random.choice((0, 0, cents // 10 / 100)),
        "created_at": created.isoformat(),
        "updated_at": (created + timedelta(seconds=random.randint(0, 600))).isoformat(),
        "address": {
            "street": f"{random.randint(1, 99)} Station Road",
            "city": city,
            "zip": zip_code,
            "country": country,
        },
        "items": [
            {"sku": f"SKU-{random.randint(1, 400):05}", "qty": quantity, "price": price / 100}
            for quantity, price in lines
        ],
    }
