"""The reference workload: seeded events for contracts/orders/1.yaml, of which some have a planted fault."""

import json
import random
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

Event = dict[str, Any]
# The code and path of the one violation that was planted in an event.
Fault = tuple[str, str]

FAULTS: dict[Fault, Callable[[Event], object]] = {
    ("required", "/currency"): lambda e: e.pop("currency"),
    ("allowed_values", "/status"): lambda e: e.update(status="lost"),
    ("type", "/customer_id"): lambda e: e.update(customer_id="12"),
    ("format", "/email"): lambda e: e.update(email="nope"),
    ("format", "/event_id"): lambda e: e.update(event_id="123"),
    ("format", "/created_at"): lambda e: e.update(created_at="yesterday"),
    ("range", "/items/0/qty"): lambda e: e["items"][0].update(qty=0),
    ("pattern", "/address/zip"): lambda e: e["address"].update(zip="ABC"),
    ("unknown_field", "/note"): lambda e: e.update(note="hello"),
    ("rule", ""): lambda e: e.update(discount=e["total"] + 1),
}
TRUNCATED = ("malformed", "")


def order(rng: random.Random) -> Event:
    created = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(30_000_000))
    items: list[Event] = [
        {"sku": f"SKU-{rng.randrange(10**5):05}", "qty": rng.randint(1, 9), "price": round(rng.uniform(1, 300), 2)}
        for _ in range(rng.randint(1, 4))
    ]
    total = round(sum(item["qty"] * item["price"] for item in items), 2)
    return {
        "event_id": str(uuid.UUID(int=rng.getrandbits(128), version=4)),
        "customer_id": rng.randint(1, 10**7),
        "email": f"user{rng.randrange(10**6)}@example.com",
        "status": rng.choice(["created", "paid", "shipped", "cancelled"]),
        "currency": rng.choice(["USD", "EUR", "GBP", "JPY"]),
        "total": total,
        "discount": round(total * rng.random() * 0.2, 2),
        "created_at": f"{created:%FT%TZ}",
        "updated_at": f"{created + timedelta(seconds=rng.randint(1, 9999)):%FT%TZ}",
        "coupon": rng.choice([None, None, f"SAVE{rng.randrange(99)}"]),
        "address": {
            "street": f"{rng.randint(1, 999)} {rng.choice(['Main', 'Oak', 'Elm'])} St",
            "city": rng.choice(["Berlin", "Austin", "Lyon", "München"]),
            "zip": f"{rng.randrange(10**5):05}",
            "country": rng.choice(["DE", "US", "FR"]),
        },
        "items": items,
    }


def reference_orders(count: int, invalid_share: float, seed: int = 1) -> Iterator[tuple[bytes, Fault | None]]:
    """Yields each value with its planted fault, or None."""
    rng = random.Random(seed)
    for _ in range(count):
        event = order(rng)
        fault = rng.choice([*FAULTS, TRUNCATED]) if rng.random() < invalid_share else None
        if fault is not None and fault != TRUNCATED:
            FAULTS[fault](event)
        value = json.dumps(event, separators=(",", ":"), ensure_ascii=False).encode()
        yield (value[:-20] if fault == TRUNCATED else value), fault
