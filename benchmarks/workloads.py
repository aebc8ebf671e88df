"""What is sent. To add a workload, add a row."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.binary_orders import AVRO_SCHEMA, PROTOBUF_SCHEMA, SCHEMA_ID, avro_orders, protobuf_orders
from benchmarks.debezium_orders import debezium_orders
from benchmarks.programs.orders import SCHEMA_FILE
from benchmarks.wikimedia import schemas_folder, wikimedia_events, wikimedia_settings
from tests.support.orders import Fault, reference_orders
from tests.support.paths import CONTRACTS
from tests.support.traffic import Traffic

PARTITIONS = 4
DISTINCT_EVENTS = 100_000

_ORDERS = (CONTRACTS / "orders" / "1.yaml").read_text("utf-8")


def _orders(folder: Path, addition: str = "", text: str = _ORDERS, file: str = "orders.yaml") -> Path:
    (folder / file).write_text(text + addition, "utf-8")
    return folder / file


@dataclass(frozen=True)
class Workload:
    title: str
    events: Callable[[int], Iterable[tuple[bytes, Fault | None]]]
    # Writes the contracts into a folder, and returns the path to give to the gate.
    write_contract: Callable[[Path], Path] = _orders
    # Returns the settings of the gate's stream that differ from the defaults.
    settings: Callable[[], dict[str, str]] = dict
    # The schema that the records' framing refers to.
    writer_schema: Path | None = None
    # What the gate's upgrade makes of an event, by code that is not the gate's.
    upgrade: Callable[[dict[str, Any]], dict[str, Any]] | None = None
    # Whether no record comes after an invalid one of its key. Only then does the gate run with `ordering: key` too.
    holds_nothing: bool = False
    # The share of `DISTINCT_EVENTS` that is made. Large events are repeated sooner, since all are kept in memory.
    distinct_share: float = 1

    def gate_flags(self, folder: Path) -> list[str]:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in self.settings().items()]
        if self.writer_schema is None:
            return flags
        (folder / "ids.json").write_text(json.dumps({SCHEMA_ID: self.writer_schema.name}), "utf-8")
        return [*flags, f"--schema-map={folder / 'ids.json'}"]

    @cached_property
    def traffic(self) -> Traffic:
        events = self.events(round(DISTINCT_EVENTS * self.distinct_share))
        return Traffic(events, PARTITIONS, lone_faults=self.holds_nothing)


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


def _with_version_in_cents(folder: Path) -> Path:
    """Version 2 renames one field, and has both amounts in cents."""
    text = _ORDERS.replace("version: 1", "version: 2").replace("customer_id", "buyer_id")
    text = text.replace("total\n    type: number", "total\n    type: integer").replace("major", "minor")
    text = text.replace("discount, type: number", "discount, type: integer").replace("1000000}", "100000000}")
    _orders(folder)
    return _orders(folder, _UPGRADE, text, "orders-2.yaml").parent


def _order_in_cents(order: dict[str, Any]) -> dict[str, Any]:
    amounts = {name: Decimal(str(order[name])) * 100 for name in ("total", "discount")}
    return {"buyer_id": order.pop("customer_id"), **order, **amounts}


def _as_json_schema(folder: Path) -> Path:
    """The peers' JSON Schema takes the place of the fields, and the rules stay."""
    shutil.copy(SCHEMA_FILE, folder)
    rules = _ORDERS[_ORDERS.index("rules:") :]
    return _orders(folder, rules, f"name: orders\nversion: 1\nschema: {SCHEMA_FILE.name}\n")


def _framed(title: str, events: Callable[..., Iterable[tuple[bytes, Fault | None]]], schema: Path) -> Workload:
    def write_contract(folder: Path) -> Path:
        shutil.copy(schema, folder)
        return _orders(folder, f"schema: {schema.name}\nframing: confluent\n")

    return Workload(title, partial(events, invalid_share=0.01), write_contract, writer_schema=schema)


_TYPES_AND_VERSIONS = list(product(("placed", "changed"), (1, 2)))
_NAMING_FIELDS = "  - {name: type, type: string, required: true}\n  - {name: version, type: integer, required: true}\n"
_TYPED_SETTINGS = {
    "types": "placed=placed,changed=changed",
    "type_field": "type",
    "version_field": "version",
    "key_contract": "customer",
}


def _typed_orders(count: int) -> Iterator[tuple[bytes, Fault | None]]:
    """Each order has another type or version than the one before it."""
    for number, (value, fault) in enumerate(reference_orders(count, invalid_share=0.01)):
        kind, version = _TYPES_AND_VERSIONS[number % len(_TYPES_AND_VERSIONS)]
        yield b'{"type":"%b","version":%d,%b' % (kind.encode(), version, value[1:]), fault


def _typed_contracts(folder: Path) -> Path:
    for kind, version in _TYPES_AND_VERSIONS:
        text = _ORDERS.replace("name: orders\nversion: 1", f"name: {kind}\nversion: {version}")
        _orders(folder, "", text.replace("\nfields:\n", f"\nfields:\n{_NAMING_FIELDS}"), f"{kind}-{version}.yaml")
    (folder / "key.json").write_text(json.dumps({"type": "string", "pattern": "^customer-[0-9]+$"}), "utf-8")
    (folder / "customer.yaml").write_text("name: customer\nversion: 1\nschema: key.json\n", "utf-8")
    return folder


_USUAL_ORDERS = partial(reference_orders, invalid_share=0.01)
_IN_DEBEZIUM = partial(_orders, addition="envelope: debezium\n")

WORKLOADS = {
    "json": Workload("JSON, 1% invalid", _USUAL_ORDERS),
    "json-clean": Workload("JSON, all valid", partial(reference_orders, invalid_share=0), holds_nothing=True),
    "json-lone": Workload("JSON, 1% invalid, each under a key of its own", _USUAL_ORDERS, holds_nothing=True),
    "json-dirty": Workload("JSON, 20% invalid", partial(reference_orders, invalid_share=0.2)),
    "json-quality": Workload(
        "JSON, 1% invalid, five quality measures", _USUAL_ORDERS, partial(_orders, addition=_FIVE_MEASURES)
    ),
    "json-upgrade": Workload(
        "JSON, 1% invalid, each order upgraded",
        _USUAL_ORDERS,
        _with_version_in_cents,
        lambda: {"version": "1", "upgrade_to": "2"},
        upgrade=_order_in_cents,
    ),
    "json-schema": Workload("JSON Schema with two rules, 1% invalid", _USUAL_ORDERS, _as_json_schema),
    "json-types": Workload(
        "JSON with a key contract, event types and a version field, 1% invalid",
        _typed_orders,
        _typed_contracts,
        _TYPED_SETTINGS.copy,
    ),
    "avro": _framed("Framed Avro, 1% invalid", avro_orders, AVRO_SCHEMA),
    "protobuf": _framed("Framed Protobuf, 1% invalid", protobuf_orders, PROTOBUF_SCHEMA),
    "debezium": Workload(
        "Debezium JSON, 1% invalid", partial(debezium_orders, invalid_share=0.01, wrapped=False), _IN_DEBEZIUM
    ),
    "debezium-wrapped": Workload(
        "Debezium JSON in Connect's schema wrapper, 1% invalid",
        partial(debezium_orders, invalid_share=0.01, wrapped=True),
        _IN_DEBEZIUM,
        distinct_share=0.2,
    ),
    "wikimedia": Workload(
        "Wikimedia's events under their own schemas", wikimedia_events, lambda _: schemas_folder(), wikimedia_settings
    ),
}
