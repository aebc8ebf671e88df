"""The frozen sample of the contract format, and what each of its keys means."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from validator import Severity, load_contract
from validator.contract import quality
from validator.contract.model import Acknowledgement, Consumer, DbtSource, Owner, Rule, Upstream
from validator.contract.shape import Constraints, Deprecation, Shape
from validator.contract.timestamps import Instant
from validator.contract.upgrade import Assignment, Removal, Upgrade
from validator.loaders.native.constraints import CONSTRAINTS
from validator.loaders.native.contract import CONTRACT
from validator.loaders.native.fields import FIELD

SAMPLE = Path(__file__).with_name("format_1.yaml")
WEEK = timedelta(days=7)


@pytest.fixture(scope="module")
def contract():
    return load_contract(SAMPLE)


def optional(kind, **details):
    return Shape(kind, nullable=True, **details)


def test_the_sample_uses_every_key():
    written = set(re.findall(r"(\w+):", SAMPLE.read_text()))
    # `schema` cannot stand beside `format: json` and these fields; the tests of overlays cover it.
    assert {*CONTRACT.keys, *FIELD.keys, *CONSTRAINTS.keys} - written == {"schema", "refs", "draft"}


def test_identity_and_people(contract):
    assert (contract.name, contract.version, contract.number) == ("payments", "2.10", (2, 10, 0))
    assert (contract.description, contract.grain) == ("A payment, once it is settled.", "One event for each payment.")
    assert (contract.format, contract.framing, contract.envelope) == ("json", "none", "none")
    assert (contract.min_version, contract.compatibility) == ((2, 0, 0), "full_transitive")
    assert str(contract.effective_from) == "2025-03-01T08:00:00Z"
    assert contract.extensions == {"x-cost-centre": {"code": 17}}
    assert contract.owner == Owner("billing", "billing@example.com", "#billing")
    assert contract.consumers == (
        Consumer("ledger", "finance", reads=("amount", "lines[].sku")),
        Consumer("report", sql=("queries/report.sql",)),
        Consumer("warehouse", dbt=DbtSource("target/manifest.json", "billing.payments")),
    )
    assert contract.upstream == (Upstream("orders", ("total",)),)
    assert contract.acknowledge == (Acknowledgement("field_removed", "iban", "Nobody reads it", "finance"),)


def test_upgrade(contract):
    in_euros = Assignment(("amount",), "decimal(event.cents) / 100")
    assert contract.upgrade == Upgrade((in_euros,), (Removal(("cents",)),), earlier=(2, 0, 0), schema_id=7)


def test_fields(contract):
    amount = Constraints(exclusive_minimum=0, maximum=10**6, multiple_of=Decimal("0.05"), precision=9, scale=2)
    since_2020 = Constraints(minimum=Instant.of(datetime(2020, 1, 1, tzinfo=UTC)))
    email = optional("string", pii=True, constraints=Constraints(format="email", pattern=r"\.com$"))
    assert contract.shape.fields == {
        "id": Shape("uuid", required=True),
        "amount": replace(
            Shape("decimal", required=True, encoding="string", constraints=amount),
            unit="euros",
            description="What was paid.",
            extensions={"x-ledger": "gross"},
        ),
        "fee": optional("number", constraints=Constraints(minimum=0, exclusive_maximum=100), severity="warning"),
        "method": optional("string", required=True, allowed_values=("card", "NO")),
        "settled_at": optional("timestamp", encoding="epoch_millis", constraints=since_2020),
        "due": optional("date", deprecated=Deprecation("settled_at", date(2026, 1, 31))),
        "test": optional("boolean", deprecated=Deprecation()),
        "receipt": optional("bytes", constraints=Constraints(min_length=1, max_length=4096)),
        "payer": Shape(
            "object",
            required=True,
            additional_fields="warn",
            fields={"id": Shape("integer", required=True), "email": email},
        ),
        "lines": optional(
            "array",
            constraints=Constraints(min_items=1, max_items=9, unique_items=True),
            element=Shape("object", additional_fields="reject", fields={"sku": optional("string")}),
        ),
        "labels": optional("map", element=optional("string")),
        "extra": optional("any"),
    }
    assert (contract.shape.additional_fields, contract.primary_key) == ("reject", ("id", "payer.id"))
    assert contract.declared == contract.shape


def test_rules_and_checks(contract):
    assert contract.rules == (Rule("fee_within_amount", "event.fee <= event.amount", "The fee is too high", "info"),)
    assert contract.quality == (
        quality.Freshness(
            name="fresh",
            column="settled_at",
            max_age=timedelta(minutes=15),
            severity=Severity.WARNING,
            description="Not stale.",
        ),
        quality.RowCount(
            name="row_count", min=1, max=1000, tolerance=0.2, baseline=WEEK, window=WEEK / 7, time_column="settled_at"
        ),
        quality.Completeness(name="completeness_payer.email", column="payer.email", threshold=0.99),
        quality.Distribution(name="distribution_fee", column="fee", z_score=3, baseline=WEEK),
        quality.Distribution(
            name="distribution_method", column="method", shares={"card": quality.ShareRange(0.5, 0.9)}
        ),
        quality.Uniqueness(name="uniqueness_id_payer.id", columns=("id", "payer.id")),
        quality.ReferentialIntegrity(
            name="referential_integrity_payer.id", column="payer.id", table="customers", table_column="id"
        ),
        quality.CustomSql(name="custom_sql", query="select count(*) > 0 as passed from payments"),
        quality.QuarantineRate(name="quarantine_rate", max=0.02, window=timedelta(seconds=90)),
    )
    assert contract.schedule == quality.Schedule("0 5 * * mon-fri", ("#billing",), ("billing@example.com",), ("pager",))
