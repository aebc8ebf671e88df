"""The whole text of a check's report, for real traffic, a contract's consumers and a dbt model."""

import shutil

import pytest

from benchmarks.lineage_sweep import PROJECT, write_version_without
from tests.support.manual import Reader, page

PRICES = {
    "prices/1.yaml": "{name: prices, version: 1, fields: [{name: total, type: number}]}",
    "prices/2.yaml": """\
name: prices
version: 2
fields: [{name: total, type: number, constraints: {exclusive_minimum: 0}}]
acknowledge: [{change: constraint_tightened, field: total, reason: Nothing is free}]
""",
    "recent.jsonl": '{"total": 12}\n' * 977 + '{"total": 0}\n' * 23,
}
TRAFFIC = """\
prices 1 -> 2: breaking
Mode backward. Backward: incompatible. Forward: compatible.

  breaking    23 of 1,000 records would be newly quarantined, which is over 1%. [traffic_quarantined, medium]
              Start with 'severity: warning', and make it an error once producers comply.

  signed off  Field 'total' is stricter: exclusive_minimum 0 was added. [constraint_tightened, medium]

Nothing downstream is affected. No consumer is declared.

Of 1,000 records in 'recent.jsonl', 23 (2.3%) would be newly quarantined and 0 (0.0%) newly accepted.
  newly quarantined  cause  range total  23  2.3%

Failed: 2 changes (1 breaking, 1 signed off). Checked prices/2.yaml against prices/1.yaml.
"""
REMOVED_FIELD = """\
orders 1 -> 2: breaking
Mode backward. Backward: compatible. Forward: compatible.

  breaking    Field 'email' was removed. [field_removed, medium]
              Keep it, marked 'deprecated' with a 'remove_after' date; remove it after that, once no consumer reads it.

Affected downstream: 4. Scanned 15 dbt models and 2 exposures.
  Level  Asset           Kind   Owner      Why                           File
  1      orders_archive  model  analytics  passes on email               models/staging/orders_archive.sql
  2      customers       model  analytics  selects orders_archive.email  models/core/customers.sql
  3      customer_value  model  finance    passes on customers.email     models/marts/customer_value.sql
  4      mailing_list    model  growth     selects customer_value.email  models/marts/mailing_list.sql

To do:
  Agree the change with 'analytics', for 'orders_archive' and 'customers'.
  Agree the change with 'finance', for 'customer_value'.
  Agree the change with 'growth', for 'mailing_list'.

If this is deliberate, fill this in and put it in 'contracts/2.yaml':
acknowledge:
  - {change: field_removed, field: email, reason: WHY}

Failed: 1 change (1 breaking). Checked contracts/2.yaml against contracts/1.yaml.
"""
RENAMED_COLUMN = """\
stg_orders (dbt): breaking

  breaking    Column 'gross_amount' was renamed to 'gross'. [field_renamed, medium]
              Keep the old name as an alias, by also selecting 'gross as gross_amount', or update its readers in this
              change.

Upstream: 'shop.orders' is unchanged. Not all columns of 'shop.orders' are known, so they were not confirmed.
Affected downstream: 2. Scanned 7 dbt models and 2 exposures.
  Level  Asset           Kind      Owner              Why                        File
  1      regional_sales  model                        selects gross_amount       models/core/regional_sales.sql
  2      regional_map    exposure  sales@example.com  depends on regional_sales  models/schema.yml

Orphaned:
  dbt column doc  stg_orders.gross_amount  models/schema.yml

To do:
  Agree the change with their owners, for 'regional_sales'.
  Agree the change with 'sales@example.com', for 'regional_map'.
  Remove or rewrite what is orphaned: 1 item.

If this is deliberate, fill this in and put it in the YAML entry for 'stg_orders':
config:
  meta:
    acknowledge:
      - {change: field_renamed, field: gross_amount, reason: WHY}

Failed: 1 change (1 breaking). Checked target/manifest.json against main/manifest.json.
"""


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(PROJECT, tmp_path, dirs_exist_ok=True)
    return Reader(tmp_path)


def test_traffic_over_the_limit(reader):
    reader.repo.write(PRICES)
    reader.run("validator check prices/1.yaml prices/2.yaml --traffic recent.jsonl --max-new-quarantine 1%", TRAFFIC)


def test_a_removed_field_as_the_manual_shows_it(reader, tmp_path):
    write_version_without(tmp_path, "email")
    reader.run("validator check contracts/1.yaml contracts/2.yaml", REMOVED_FIELD)
    assert reader.follow(page("reference/impact.md")) == 1


def test_a_renamed_column(reader, tmp_path):
    shutil.copytree(PROJECT / "target", tmp_path / "main")
    for file in (tmp_path / "target/manifest.json", tmp_path / "models/staging/stg_orders.sql"):
        file.write_text(file.read_text().replace("total as gross_amount", "total as gross"))
    reader.run("validator check main/manifest.json target/manifest.json", RENAMED_COLUMN)
