"""Generates the traffic of a small shop for the console's demo. One release writes each order's total as text."""

from collections.abc import Callable
from datetime import UTC, datetime
from random import Random

from validator.demo.orders import BAD_RELEASE, PRODUCERS, encode, new_order, total_as_text

# The key, the value and the producer's name.
Message = tuple[bytes, bytes, str]


def _order(random: Random, time: float, bad_share: float) -> Message:
    order = new_order(random, datetime.fromtimestamp(int(time), UTC))
    key = order["event_id"].encode()
    if random.random() < bad_share:
        return key, total_as_text(order), BAD_RELEASE
    return key, encode(order), random.choice(PRODUCERS)


def _payment(random: Random, _time: float, _bad_share: float) -> Message:
    number = random.getrandbits(40)
    payment = {"payment_id": number, "amount": random.randint(199, 20_000) / 100, "method": "card"}
    return str(number).encode(), encode(payment | {"payer": f"customer{number % 900}@example.com"}), "psp-bridge/1.8.0"


def _shipment(random: Random, _time: float, _bad_share: float) -> Message:
    number = random.getrandbits(40)
    return str(number).encode(), encode({"parcel_id": number, "weight": random.randint(2, 250) / 10}), "depot/3.0.2"


# How to make each stream's usual record, and how many come in a second.
STREAMS: dict[str, tuple[Callable[[Random, float, float], Message], float]] = {
    "orders": (_order, 1.2),
    "payments": (_payment, 0.6),
    "shipments": (_shipment, 0.3),
}

# The rarer faults in the past traffic: the stream, how many records, what they change, and who sent them.
FAULTS: tuple[tuple[str, int, dict[str, object], str], ...] = (
    ("orders", 24, {"status": "canceled"}, "mobile-app/7.2.0"),
    ("orders", 9, {"discount": 9999}, "load-test"),
    ("payments", 14, {"method": "CARD"}, "psp-bridge/1.8.0"),
)
