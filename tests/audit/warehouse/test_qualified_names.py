from pathlib import Path

import pytest


@pytest.fixture
def audit_of(validator):
    def run(name, check, *tables):
        fields = "[{name: buyer, type: integer}]"
        Path("c.yaml").write_text(f"name: {name}\nversion: 1\nfields: {fields}\nquality: [{check}]")
        Path("orders.csv").write_text("buyer\n1\n2\n3\n")
        Path("buyers.csv").write_text("id,address.zip\n1,3\n2,4\n")
        flags = (part for table in tables for part in ("--table", f"{table}=buyers.csv"))
        [outcome] = validator("audit", "c.yaml", "orders.csv", "--format", "json", *flags).json()["checks"]
        return outcome

    return run


@pytest.mark.parametrize(
    ("ref", "tables", "orphans"),
    [
        ("mart.buyers.id", ["mart", "mart.buyers"], 1),
        ("lake.mart.buyers.address.zip", ["lake.mart.buyers"], 2),
        ("buyers.address.zip", ["buyers"], 2),
        ("mart.orders.buyer", [], 0),
    ],
)
def test_a_ref_is_split_after_the_table_that_was_given(audit_of, ref, tables, orphans):
    outcome = audit_of("mart.orders", f"{{type: referential_integrity, column: buyer, ref: {ref}}}", *tables)
    assert outcome["observed"] == orphans


def test_a_missing_table_is_asked_for_by_its_qualified_name(audit_of):
    outcome = audit_of("orders", "{type: referential_integrity, column: buyer, ref: mart.buyers.id}")
    assert "--table mart.buyers=SOURCE" in outcome["message"]


@pytest.mark.parametrize(
    ("name", "source", "total"),
    [
        ("mart.orders", 'Mart.Orders join "mart"."buyers" b on b.id = mart.orders.buyer', 3),
        ("lake.mart.orders", "lake.mart.orders where orders.buyer not in (select id from mart.buyers)", 3),
        ("audit.orders", "audit.orders", 6),
        ("mart.orders", '"mart.orders"', 6),
    ],
)
def test_a_query_can_use_qualified_names(audit_of, name, source, total):
    check = f"{{type: custom_sql, query: 'select sum(buyer) = {total} as passed from {source}'}}"
    outcome = audit_of(name, check, "mart.buyers")
    assert outcome["status"] == "passed", outcome
