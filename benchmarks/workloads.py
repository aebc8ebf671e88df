"""What is sent. To add a workload, add a row."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from benchmarks.binary_orders import AVRO_SCHEMA, PROTOBUF_SCHEMA, avro_orders, protobuf_orders
from tests.support.orders import Fault, reference_orders
from tests.support.paths import CONTRACTS
from tests.support.traffic import Traffic

PARTITIONS = 4
DISTINCT_EVENTS = 100_000


@dataclass(frozen=True)
class Workload:
    title: str
    events: Callable[[int], Iterable[tuple[bytes, Fault | None]]]
    # Whether the peers take part. They hold the plain JSON contract in their code.
    has_peers: bool = False
    # What the orders contract gains: a schema for its bytes, and more YAML.
    schema: Path | None = None
    addition: str = ""

    def write_contract(self, folder: Path) -> Path:
        text = (CONTRACTS / "orders" / "1.yaml").read_text("utf-8") + self.addition
        if self.schema is not None:
            shutil.copy(self.schema, folder)
            text += f"schema: {self.schema.name}\n"
        path = folder / "orders.yaml"
        path.write_text(text, "utf-8")
        return path

    @cached_property
    def traffic(self) -> Traffic:
        return Traffic(self.events(DISTINCT_EVENTS), PARTITIONS)


_FIVE_MEASURES = """
quality:
  - {type: freshness, column: created_at, max_age: 1h}
  - {type: row_count, min: 1}
  - {type: completeness, column: coupon, threshold: 0.1}
  - {type: distribution, column: total, z_score: 3}
  - {type: distribution, column: status, shares: {paid: {min: 0.1}}}
"""

WORKLOADS = {
    "json": Workload("JSON, 1% invalid", partial(reference_orders, invalid_share=0.01), has_peers=True),
    "json-dirty": Workload("JSON, 20% invalid", partial(reference_orders, invalid_share=0.2)),
    "json-quality": Workload(
        "JSON, 1% invalid, five quality measures",
        partial(reference_orders, invalid_share=0.01),
        addition=_FIVE_MEASURES,
    ),
    "avro": Workload("Avro, 1% invalid", partial(avro_orders, invalid_share=0.01), schema=AVRO_SCHEMA),
    "protobuf": Workload("Protobuf, 1% invalid", partial(protobuf_orders, invalid_share=0.01), schema=PROTOBUF_SCHEMA),
}
