"""What is sent. To add a workload, add a row."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.binary_orders import AVRO_SCHEMA, PROTOBUF_SCHEMA, avro_orders, protobuf_orders
from tests.support.orders import Fault, reference_orders
from tests.support.paths import CONTRACTS
from tests.support.traffic import Traffic

PARTITIONS = 4
DISTINCT_EVENTS = 100_000


class Upgrade(NamedTuple):
    # Makes the text of version 2 from that of version 1.
    contract: Callable[[str], str]
    event: Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class Workload:
    title: str
    events: Callable[[int], Iterable[tuple[bytes, Fault | None]]]
    # Whether the peers take part. They hold the plain JSON contract in their code.
    has_peers: bool = False
    # What the orders contract gains: a schema for its bytes, and more YAML.
    schema: Path | None = None
    addition: str = ""
    # The version that every event is upgraded to, and what that makes of one, by code that is not the gate's.
    upgrade: Upgrade | None = None
    # Whether no record comes after an invalid one of its key. Only then does the gate run with `ordering: key` too.
    holds_nothing: bool = False

    def write_contract(self, folder: Path) -> Path:
        text = (CONTRACTS / "orders" / "1.yaml").read_text("utf-8") + self.addition
        if self.schema is not None:
            shutil.copy(self.schema, folder)
            text += f"schema: {self.schema.name}\n"
        path = folder / "orders.yaml"
        path.write_text(text, "utf-8")
        if self.upgrade is None:
            return path
        (folder / "orders-2.yaml").write_text(self.upgrade.contract(text), "utf-8")
        return folder

    @property
    def gate_flags(self) -> list[str]:
        return ["--version=1", "--upgrade-to=2"] if self.upgrade else []

    @cached_property
    def traffic(self) -> Traffic:
        return Traffic(self.events(DISTINCT_EVENTS), PARTITIONS, lone_faults=self.holds_nothing)


_FIVE_MEASURES = """
quality:
  - {type: freshness, column: created_at, max_age: 1h}
  - {type: row_count, min: 1}
  - {type: completeness, column: coupon, threshold: 0.1}
  - {type: distribution, column: total, z_score: 3}
  - {type: distribution, column: status, shares: {paid: {min: 0.1}}}
"""

_UPGRADE = """
upgrade:
  set: {buyer_id: event.customer_id, total: decimal(event.total) * 100, discount: decimal(event.discount) * 100}
  drop: [customer_id]
"""


def _contract_in_cents(first: str) -> str:
    """Version 2 renames one field, and has both amounts in cents."""
    text = first.replace("version: 1", "version: 2").replace("customer_id", "buyer_id")
    text = text.replace("total\n    type: number", "total\n    type: integer").replace("major", "minor")
    text = text.replace("discount, type: number", "discount, type: integer").replace("1000000}", "100000000}")
    return text + _UPGRADE


def _order_in_cents(order: dict[str, Any]) -> dict[str, Any]:
    amounts = {name: Decimal(str(order[name])) * 100 for name in ("total", "discount")}
    return {"buyer_id": order.pop("customer_id"), **order, **amounts}


WORKLOADS = {
    "json": Workload("JSON, 1% invalid", partial(reference_orders, invalid_share=0.01), has_peers=True),
    "json-clean": Workload("JSON, all valid", partial(reference_orders, invalid_share=0), holds_nothing=True),
    "json-lone": Workload(
        "JSON, 1% invalid, each under a key of its own",
        partial(reference_orders, invalid_share=0.01),
        holds_nothing=True,
    ),
    "json-dirty": Workload("JSON, 20% invalid", partial(reference_orders, invalid_share=0.2)),
    "json-quality": Workload(
        "JSON, 1% invalid, five quality measures",
        partial(reference_orders, invalid_share=0.01),
        addition=_FIVE_MEASURES,
    ),
    "json-upgrade": Workload(
        "JSON, 1% invalid, each order upgraded",
        partial(reference_orders, invalid_share=0.01),
        upgrade=Upgrade(_contract_in_cents, _order_in_cents),
    ),
    "avro": Workload("Avro, 1% invalid", partial(avro_orders, invalid_share=0.01), schema=AVRO_SCHEMA),
    "protobuf": Workload("Protobuf, 1% invalid", partial(protobuf_orders, invalid_share=0.01), schema=PROTOBUF_SCHEMA),
}
