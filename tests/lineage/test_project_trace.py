"""Impact through a dbt project: the example that real dbt compiled, and manifests written in place."""

import json
import shutil
from dataclasses import replace

import pytest

from benchmarks.lineage_sweep import PROJECT, write_version_without
from tests.support.revisions import NOW
from validator import load_contract
from validator.check import RevisionChecker
from validator.clock import present

ARCHIVE = "orders_archive:1"
REVENUE = "daily_revenue:3 monthly_revenue:4 revenue_dashboard:5"
EXPECTED = {
    "note": ARCHIVE,
    "coupon": f"{ARCHIVE} coupon_uses:2 promotions:3",
    "email": f"{ARCHIVE} customers:2 customer_value:3 mailing_list:4",
    "status": f"{ARCHIVE} stg_orders:1 paid_orders:2",
    "discount": f"{ARCHIVE} stg_orders:1 paid_orders:2 customer_value:3 mailing_list:4 {REVENUE}",
    "address.city": f"{ARCHIVE} customers:2 customer_value:3",
    "address.country": f"{ARCHIVE} stg_orders:1 regional_sales:2 regional_map:3",
    "context.channel": f"{ARCHIVE} stg_channels:1 product_sales:2 promotions:3",
    "context.device": ARCHIVE,
    "items[].sku": f"{ARCHIVE} stg_items:1 product_sales:2",
    "items[].gift": ARCHIVE,
}


@pytest.fixture
def shop(tmp_path):
    return shutil.copytree(PROJECT, tmp_path / "shop")


def dropping(field, shop, depth=None):
    old, new = load_contract(shop / "contracts/1.yaml"), load_contract(write_version_without(shop, field))
    return RevisionChecker(False, present(NOW), depth).check_pair(old, new).impact


def levels(impact):
    return {f"{it.asset.name}:{it.level}{'' if it.certain else '?'}" for it in impact.affected}


def edit(shop, change):
    path = shop / "target/manifest.json"
    manifest = json.loads(path.read_text())
    change(manifest["nodes"])
    path.write_text(json.dumps(manifest))


@pytest.mark.parametrize("field", EXPECTED)
def test_a_field_reaches_the_models_that_use_it_and_no_others(shop, field):
    assert levels(dropping(field, shop)) == set(EXPECTED[field].split())


def test_the_saved_manifest_is_that_of_the_example():
    nodes = json.loads((PROJECT / "target/manifest.json").read_text())["nodes"].values()
    saved = {node["original_file_path"]: node["raw_code"] for node in nodes if node["resource_type"] == "model"}
    written = {str(path.relative_to(PROJECT)): path.read_text().strip() for path in PROJECT.glob("models/**/*.sql")}
    assert saved == written, "run python -m benchmarks.lineage_sweep --save-manifest"


def test_each_asset_has_its_owner_file_and_reason(shop):
    found = {it.asset.name: it for it in dropping("discount", shop).affected}
    owners = {name: found[name].asset.owner for name in ("stg_orders", "daily_revenue", "mailing_list")}
    assert owners == {"stg_orders": "analytics", "daily_revenue": "finance", "mailing_list": "growth"}
    assert found["revenue_dashboard"].asset.owner == "controlling"
    assert found["mailing_list"].reason == "filters on customer_value.spent"
    assert found["mailing_list"].asset.file == str(shop / "models/marts/mailing_list.sql")


@pytest.mark.parametrize(("adapter", "quotes"), [("spark_livy", "``"), ("new", "``"), ("new", "[]"), ("new", '""')])
def test_a_less_common_adapter_may_quote_names_in_any_way(shop, adapter, quotes):
    table = "{0}landing{1}.{0}orders{1}".format(*quotes)
    sql = {"compiled_code": f"select note from {table}", "depends_on": {"nodes": ["source.shop.shop.orders"]}}
    manifest = json.loads((shop / "target/manifest.json").read_text())
    manifest |= {"metadata": {"adapter_type": adapter}, "nodes": {"model.shop.notes": {"name": "notes", **sql}}}
    (shop / "target/manifest.json").write_text(json.dumps(manifest))
    assert levels(dropping("note", shop)) == {"notes:1"}


def test_a_model_that_was_edited_after_the_compile_may_read_what_it_now_names(shop):
    (shop / "models/core/coupon_uses.sql").write_text("select note from {{ ref('orders_archive') }}")
    impact = dropping("note", shop)
    assert levels(impact) == {ARCHIVE, "coupon_uses:2?", "promotions:3?"}
    assert "is older than the SQL of 'coupon_uses'" in impact.notes[0]


def test_a_metric_without_a_measure_may_read_the_columns_that_it_names(shop):
    manifest = json.loads((shop / "target/manifest.json").read_text())
    model = {"name": "orders", "depends_on": {"nodes": ["model.shop.stg_orders"]}}
    parameters = {"expr": "state = 'paid'", "metric_aggregation_params": {"agg": "sum_boolean"}}
    metric = {"name": "paid", "type_params": parameters, "depends_on": {"nodes": ["semantic_model.shop.orders"]}}
    manifest |= {"semantic_models": {"semantic_model.shop.orders": model}, "metrics": {"metric.shop.paid": metric}}
    (shop / "target/manifest.json").write_text(json.dumps(manifest))
    assert levels(dropping("status", shop)) == {*EXPECTED["status"].split(), "paid:2?"}


def test_a_depth_limits_the_scan(shop):
    impact = dropping("discount", shop, depth=2)
    assert (levels(impact), impact.unscanned) == ({ARCHIVE, "stg_orders:1", "paid_orders:2"}, 6)


@pytest.mark.parametrize("depth", [None, 1])
def test_a_depth_hides_no_reader_from_the_verdict(shop, depth):
    def read_from_the_payload(nodes):
        nodes["model.shop.orders_archive"]["compiled_code"] = "select payload from landing.orders"
        nodes["model.shop.coupon_uses"]["compiled_code"] = "select payload ->> 'note' from main.orders_archive"

    edit(shop, read_from_the_payload)
    assert dropping("note", shop, depth).triggers[0].readers == ("warehouse",)


def add_payload_models(nodes, reader_sql, template=""):
    source = {"depends_on": {"nodes": ["source.shop.shop.orders"]}, "relation_name": "main.raw"}
    raw = {"name": "raw", "compiled_code": "select payload as p from landing.orders", **source}
    reader = {"name": "reader", "compiled_code": f"{reader_sql} from main.raw", "raw_code": template}
    nodes["model.shop.raw"] = {"resource_type": "model", **raw}
    nodes["model.shop.reader"] = {"resource_type": "model", "depends_on": {"nodes": ["model.shop.raw"]}, **reader}


@pytest.mark.parametrize(
    ("sql", "template", "affected"),
    [
        ("select json_value(p, '$.note')", "", {"reader:2"}),
        ("select json_value(p, '$.status')", "", set()),
        ("select my_function(p)", "", {"reader:2?"}),
        ("select p", "", {"reader:2?"}),
        ("select 1", "select 1 {% if is_incremental() %}, p ->> 'note' {% endif %}", {"reader:2?"}),
    ],
)
def test_a_payload_column_is_followed_through_models(shop, sql, template, affected):
    edit(shop, lambda nodes: add_payload_models(nodes, sql, template))
    assert levels(dropping("note", shop)) == {ARCHIVE, *affected}


def test_an_exposure_may_read_any_field_of_a_payload_column(shop):
    def pass_on_the_payload(nodes):
        nodes["model.shop.stg_orders"]["compiled_code"] = "select payload from landing.orders"
        nodes["model.shop.regional_sales"]["compiled_code"] = "select payload from main.stg_orders"

    edit(shop, pass_on_the_payload)
    assert "regional_map:3?" in levels(dropping("note", shop))


def test_a_removal_orphans_docs_tests_and_rules(shop):
    assert {(it.kind, it.name) for it in dropping("discount", shop).orphans} == {
        ("rule", "discount_within_total"),
        ("dbt column doc", "shop.orders.discount"),
        ("dbt column doc", "stg_orders.net_amount"),
        ("dbt test", "not_null_stg_orders_net_amount"),
        ("dbt test", "discount_is_not_negative"),
    }
    assert {it.name.partition("_")[0] for it in dropping("order_id", shop).orphans} == {
        "shop.orders.order",
        "stg",
        "source",
        "relationships",
        "discount",
    }
    assert dropping("note", shop).orphans == ()


@pytest.mark.parametrize(
    "keys",
    [
        {"compiled_code": "select from from"},
        {"language": "python"},
        {"compiled_code": None, "raw_code": "select {{ magic() }} from {{ ref('stg_items') }}"},
        {"compiled_code": "select 1 as sku, 2 as channel, 3 as units"},
    ],
    ids=["broken", "python", "not compiled", "hidden dependency"],
)
def test_what_cannot_be_traced_is_unknown_with_its_children_but_only_for_fields_that_reach_it(shop, keys):
    edit(shop, lambda nodes: nodes["model.shop.product_sales"].update(keys))
    assert levels(dropping("items[].sku", shop)) == {ARCHIVE, "stg_items:1", "product_sales:2?", "promotions:3?"}
    assert levels(dropping("note", shop)) == {ARCHIVE}


def test_a_branch_that_was_not_compiled_is_unknown(shop):
    def add_branch(nodes):
        nodes["model.shop.coupon_uses"]["raw_code"] += "{% if is_incremental() %} and note > 0 {% endif %}"

    edit(shop, add_branch)
    assert levels(dropping("note", shop)) == {ARCHIVE, "coupon_uses:2?", "promotions:3?"}


def test_a_hook_that_names_a_column_may_read_it(shop):
    def add_hooks(nodes):
        sql = "insert into log select note from {{ ref('orders_archive') }}"
        nodes["model.shop.coupon_uses"]["config"] = {"post-hook": [{"sql": sql, "transaction": True}]}
        parents = {"nodes": ["model.shop.orders_archive"]}
        nodes["operation.shop.end"] = {"name": "end", "raw_code": sql, "depends_on": parents}

    edit(shop, add_hooks)
    assert levels(dropping("note", shop)) == {ARCHIVE, "coupon_uses:2?", "promotions:3?", "end:2?"}
    assert levels(dropping("context.device", shop)) == {ARCHIVE}


@pytest.mark.parametrize("keys", [{"raw_code": "select 1 {{ outer() }}"}, {"config": {"pre-hook": ["{{ outer() }}"]}}])
def test_a_macro_that_was_not_compiled_may_read_the_columns_that_it_names(shop, keys):
    path = shop / "target/manifest.json"
    manifest = json.loads(path.read_text())
    manifest["nodes"]["model.shop.coupon_uses"].update(keys)
    manifest["macros"] = {
        "macro.shop.outer": {"macro_sql": "{% macro outer() %} {{ inner() }} {% endmacro %}"},
        "macro.shop.inner": {
            "macro_sql": "{% macro inner() %}{% if is_incremental() %} note {% endif %}{% endmacro %}"
        },
    }
    path.write_text(json.dumps(manifest))
    assert levels(dropping("note", shop)) == {ARCHIVE, "coupon_uses:2?", "promotions:3?"}


def test_a_manifest_that_was_only_parsed_still_serves_for_plain_models(shop):
    edit(shop, lambda nodes: [node.pop("compiled_code", None) for node in nodes.values()])
    assert levels(dropping("discount", shop)) == set(EXPECTED["discount"].split())


def test_a_model_fails_with_an_ephemeral_parent_that_is_the_first_to_name_the_field(shop):
    sql = "select 1 as customer_id, 2 as net_amount, 3 as order_date from main.orders_archive where note > ''"
    keys = {"compiled_code": sql, "depends_on": {"nodes": ["model.shop.orders_archive"]}}
    edit(shop, lambda nodes: nodes["model.shop.paid_orders"].update(keys))
    assert levels(dropping("note", shop)) >= {"paid_orders:2", "customer_value:3", "daily_revenue:3"}


def test_a_new_grain_reaches_every_model(shop):
    old = load_contract(shop / "contracts/1.yaml")
    impact = (
        RevisionChecker(False, present(NOW))
        .check_pair(replace(old, grain="An order"), replace(old, grain="A line"))
        .impact
    )
    assert len(impact.affected) == 17
    assert {"busiest_days:4", "revenue_dashboard:5"} < levels(impact)


def test_a_table_name_that_is_written_out_counts(shop):
    model = {"resource_type": "model", "name": "rogue", "compiled_code": "select note from landing.orders"}
    edit(shop, lambda nodes: nodes.update({"model.shop.rogue": model}))
    assert levels(dropping("note", shop)) == {ARCHIVE, "rogue:1"}


def test_a_seed_that_fills_the_source_is_the_source(shop):
    seed = {"resource_type": "seed", "name": "raw", "relation_name": '"shop"."landing"."orders"'}
    sql = {"raw_code": "select note from {{ ref('raw') }}", "depends_on": {"nodes": ["seed.shop.raw"]}}
    model = {"resource_type": "model", "name": "notes", **sql}
    edit(shop, lambda nodes: nodes.update({"seed.shop.raw": seed, "model.shop.notes": model}))
    assert levels(dropping("note", shop)) == {ARCHIVE, "notes:1"}


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda path: path.unlink(), "Run 'dbt compile' first"),
        (lambda path: path.write_text("[]"), "not a dbt manifest"),
        (lambda path: path.write_bytes(path.read_bytes()[:999]), "not a dbt manifest"),
        (
            lambda path: path.write_text(path.read_text().replace('"source_name":"shop"', '"source_name":"shops"')),
            "shops.",
        ),
    ],
)
def test_a_manifest_that_cannot_be_used_is_unknown_and_says_why(shop, spoil, said):
    spoil(shop / "target/manifest.json")
    impact = dropping("note", shop)
    assert levels(impact) == {"warehouse:1?"}
    assert said in impact.failures[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_may_be_saved_in_any_unicode(shop, encoding):
    path = shop / "target/manifest.json"
    path.write_text(path.read_text(), encoding=encoding)
    assert levels(dropping("note", shop)) == {ARCHIVE}
