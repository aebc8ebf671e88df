"""`check` on a dbt project: on manifests written in place, against a git commit, and on manifests from real dbt."""

import json
import re
import shutil

import pytest

from benchmarks.lineage_sweep import PROJECT, compile_project
from tests.support.revisions import Repo, run_check, summarised
from validator.errors import UsageError

STAGING = "select id, total - tip as net, cast(made as date) as day, note from raw.orders"
MODELS = {
    "stg": STAGING,
    "wide": "select * from main.stg",
    "daily": "select day, sum(net) as revenue from main.wide group by 1",
    "ids": "select id from main.stg",
}
UNIQUE = {"unique": {}, "not_null": {}}


def manifest(tests=UNIQUE, listed=("id", "total", "tip", "made", "note"), schema="main", **models):
    """A model is its SQL, or its keys with the SQL under "sql". None leaves it out. The tests are on stg.id."""
    nodes = {}
    for name, stated in (MODELS | models).items():
        keys = dict(stated) if isinstance(stated, dict) else {"sql": stated}
        if sql := keys.pop("sql"):
            parents = [f"model.p.{it}" for it in re.findall(r"main\.(\w+)", sql)] + ["source.p.raw.orders"] * (
                "raw." in sql
            )
            code = {"raw_code": sql, "compiled_code": sql.replace("main.", f"{schema}."), "schema": schema}
            nodes[f"model.p.{name}"] = {"name": name, "depends_on": {"nodes": parents}, **code, **keys}
    for name, config in tests.items():
        column = config.get("column", "id")
        test = {"name": f"{name}_{column}", "test_metadata": {"name": name}, "column_name": column, "config": config}
        nodes[f"test.p.{name}"] = {"depends_on": {"nodes": ["model.p.stg"]}, **test}
    source = {"name": "orders", "source_name": "raw", "columns": {name: {} for name in listed}}
    metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"}
    return {"metadata": metadata, "nodes": nodes, "sources": {"source.p.raw.orders": source}}


@pytest.fixture
def check(tmp_path):
    def run(old, new, *flags):
        for name, content in (("old.json", old), ("new.json", new)):
            (tmp_path / name).write_text(json.dumps(content))
        return run_check(str(tmp_path / "old.json"), str(tmp_path / "new.json"), *flags)

    return run


def stg(before, after, **keys):
    assert before in STAGING
    return {"stg": {"sql": STAGING.replace(before, after), **keys}}


FOLLOWS = {"daily": MODELS["daily"].replace("net", "amount")}
CASES = {
    "nothing": ({}, ""),
    "another target": ({"schema": "pr_7"}, ""),
    "layout and aliases": (
        {"stg": "with o as (select * from raw.orders)\nSELECT o.id, (TOTAL - tip) net, made::date day, note from o"},
        "stg:",
    ),
    "a filter": (stg("raw.orders", "raw.orders where tip > 0"), "stg: rows_changed review medium > ids wide daily"),
    "a filter that nothing reads": ({"ids": "select id from main.stg limit 5"}, "ids: rows_changed compatible low"),
    "added": (stg("note", "note, tip"), "stg: field_added tip compatible low"),
    "renamed": (stg("as net", "as amount"), "stg: field_renamed net breaking medium > wide daily"),
    "renamed with its readers": (
        stg("as net", "as amount") | FOLLOWS,
        "stg: field_renamed net compatible low > wide; daily:",
    ),
    "renamed, and a reader keeps the name as an alias": (
        stg("as day", "as made_on")
        | {"daily": "select made_on as day, sum(net) as revenue from main.stg group by day"},
        "stg: field_renamed day compatible low > wide; daily:",
    ),
    "renamed, and a reader passes the new name on": (
        stg("as net", "as amount") | {"wide": "select id, amount, day, note from main.stg"},
        "stg: field_renamed net compatible low; wide: field_renamed net breaking medium > daily",
    ),
    "renamed with an alias": (stg("as net", "as net, net as amount"), "stg: field_added amount compatible low"),
    "removed": (stg("total - tip as net, ", ""), "stg: field_removed net breaking medium > wide daily"),
    "removed and not read": (stg(", note", ""), "stg: field_removed note compatible low > wide"),
    "removed from a star": (
        {"wide": "select * exclude (net) from main.stg"},
        "wide: field_removed net breaking medium > daily",
    ),
    "removed, with a reader in Python": (
        stg(", note", "") | {"py": {"sql": "main.stg", "language": "python"}},
        "py: table_added compatible low; stg: field_removed note review medium > wide py?",
    ),
    "recomputed": (stg("total - tip", "total + tip"), "stg: expression_changed net review medium > wide daily"),
    "retyped": (stg("total - tip", "cast(total - tip as int)"), "stg: type_changed net breaking medium > wide daily"),
    "the key retyped": (stg("id,", "id::text as id,"), "stg: type_changed id breaking high > ids wide"),
    "a source's column removed": (
        {"listed": ("id", "total", "made", "note")},
        "raw.orders: field_removed tip breaking medium > stg daily",
    ),
    "a source's column renamed": (
        {"listed": ("id", "total", "tips", "made", "note")} | stg("- tip", "- tips"),
        "raw.orders: field_renamed tip compatible low; stg:",
    ),
    "the grain": (
        {"daily": "select day, note, sum(net) as revenue from main.wide group by all"},
        "daily: grain_changed breaking high, field_added note compatible low",
    ),
    "the grain moved into a CTE": (
        {"daily": "with d as (select day, sum(net) as r from main.wide group by day) select day, r as revenue from d"},
        "daily:",
    ),
    "the key": (
        {"tests": {"unique": {"column": "note"}, "not_null": {}}},
        "stg: primary_key_changed breaking high > ids wide daily",
    ),
    "a test removed": ({"tests": {"not_null": {}}}, "stg: check_removed id review high > ids wide"),
    "a test that only warns": (
        {"tests": UNIQUE | {"not_null": {"severity": "warn"}}},
        "stg: severity_lowered id review high > ids wide",
    ),
    "a test on fewer rows": (
        {"tests": UNIQUE | {"unique": {"where": "id > 9"}}},
        "stg: check_changed id review high > ids wide",
    ),
    "a test added": ({"tests": UNIQUE | {"positive": {}}}, ""),
    "a model deleted": ({"wide": None}, "wide: table_removed breaking medium > daily"),
    "a model deleted with its readers": ({"ids": None}, "ids: table_removed compatible low"),
    "a model renamed": ({"wide": None, "all": MODELS["wide"]}, "all: table_renamed breaking medium > daily"),
    "a model renamed with its readers": (
        {"wide": None, "all": MODELS["wide"], "daily": MODELS["daily"].replace("wide", "all")},
        "all: table_renamed compatible low; daily:",
    ),
    "a column that the parent lacks": (
        {"ids": "select id from main.stg where tip > 0"},
        "ids: upstream_broken tip breaking medium, rows_changed compatible low",
    ),
    "SQL that does not parse": (
        {"wide": "select from from main.stg"},
        "wide: schema_changed review medium > daily",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_edit_gives_its_findings_and_reaches_its_readers(check, case):
    edit, expected = CASES[case]
    run = check(manifest(), manifest(**edit), "--format=json")
    assert summarised(run) == set(filter(None, expected.split("; ")))
    assert run.exit_code == int("breaking" in expected or "review" in expected)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("*", "* exclude (tip)", "field_removed tip breaking medium > ids"),
        ("*", "* replace (0 as tip)", "expression_changed tip review medium > ids"),
        ("*", "*, 1 as one", "field_added one compatible low"),
        ("*", "id", "schema_changed review medium > ids"),
        ("id, tip", "*", ""),
    ],
)
def test_a_star_over_a_source_with_unlisted_columns(check, old, new, expected):
    others = {"wide": None, "daily": None, "ids": "select tip from main.stg", "listed": (), "tests": {}}
    before, after = (manifest(stg=f"select {it} from raw.orders", **others) for it in (old, new))
    assert summarised(check(before, after, "--format=json")) == {f"stg: {expected}".strip()}


BY_KEY, BY_NOTE = "left join main.stg s on s.id = w.net", "left join main.stg s on s.note = w.note"
GROUPED = "left join (select note, count(*) as n from main.stg group by 1) s using (note)"
ROWS, GRAIN = "rows_changed compatible low", "grain_may_change review high"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", BY_KEY, ""),
        (BY_KEY, "", ""),
        ("", GROUPED, ""),
        (BY_NOTE, "left outer join main.stg other on (w.note = other.note)", ""),
        ("where w.net > 0 and w.id > 0", "where (w.id > 0) and w.net > 0", ""),
        ("", BY_KEY.replace("left", "inner"), ROWS),
        (BY_KEY, BY_KEY.replace("w.net", "w.id"), ROWS),
        (GROUPED, GROUPED.replace("group", "where net > 0 group"), ROWS),
        ("where w.id in (select id from main.stg)", "where w.id in (select id from main.stg where net > 0)", ROWS),
        ("", BY_NOTE, GRAIN),
        (BY_NOTE, "", GRAIN),
        (BY_KEY, "left join main.stg s on s.net = w.id", GRAIN),
        (BY_KEY, f"{BY_KEY} or s.note = w.note", GRAIN),
        (BY_KEY, BY_KEY.replace("left", "full"), GRAIN),
        (GROUPED, GROUPED.replace("by 1", "by 1, day"), GRAIN),
        ("", "cross join unnest(w.note) as n(part)", GRAIN),
        ("", "union all select id from main.stg", GRAIN),
        ("union select id from main.stg", "union all select id from main.stg", GRAIN),
    ],
)
def test_a_join_is_rated_by_whether_it_can_repeat_rows(check, old, new, expected):
    before, after = (manifest(ids=f"select w.id from main.wide w {it}") for it in (old, new))
    assert summarised(check(before, after, "--format=json")) == {f"ids: {expected}".strip()}


NUMBER = "row_number() over (partition by note order by day)"
LATEST = f"select id from (select *, {NUMBER} as n from main.stg) where n = 1"


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (f"select id from main.stg qualify {NUMBER} = 1", ""),
        (LATEST.replace("by day", "by day desc"), ROWS),
        (LATEST.replace("by note", "by note, net"), "grain_changed breaking high"),
        (LATEST.replace("n = 1", "n <= 3"), "grain_changed breaking high"),
    ],
)
def test_keeping_the_first_row_of_each_partition_sets_the_grain(check, new, expected):
    run = check(manifest(ids=LATEST), manifest(ids=new), "--format=json")
    assert summarised(run) == {f"ids: {expected}".strip()}


def test_a_filter_follows_the_variables_that_it_is_set_from(check):
    template = "{% set a = N %} {% set b = a %} select id from main.stg where id > {{ b }}"
    old, new = (
        manifest(ids={"sql": f"select id from main.stg where id > {it}", "raw_code": template.replace("N", it)})
        for it in "12"
    )
    assert summarised(check(old, new, "--format=json")) == {f"ids: {ROWS}"}


def test_the_filter_of_an_incremental_run_is_no_change(check):
    template = "select id from main.stg {% if is_incremental() %} where id > 7 {% endif %}"
    old = manifest(ids={"sql": "select id from main.stg where id > 7", "raw_code": template})
    new = manifest(ids={"sql": "select id, day from main.stg", "raw_code": template.replace("id", "id, day", 1)})
    assert summarised(check(old, new, "--format=json")) == {"ids: field_added day compatible low"}


@pytest.mark.parametrize(
    ("new", "expected"), [("INTEGER", set()), ("text", {"daily: type_changed revenue compatible low"})]
)
def test_a_declared_type_is_compared_by_its_meaning(check, new, expected):
    before, after = (
        manifest(daily={"sql": MODELS["daily"], "columns": {"revenue": {"data_type": it}}}) for it in ("int", new)
    )
    assert summarised(check(before, after, "--format=json")) == expected


def test_a_pseudo_column_is_a_column_too(check):
    old = manifest(wide="select *, _partitiontime as loaded from main.stg", ids="select loaded from main.wide")
    new = manifest(ids="select loaded from main.wide")
    assert summarised(check(old, new, "--format=json")) == {"wide: field_removed loaded breaking medium > ids"}


def test_the_time_and_id_of_a_run_are_no_change(check):
    def compiled(run, time):
        sql = f"select id, '{run}' as run, '{time}' as at from main.stg"
        project = manifest(ids={"sql": sql, "raw_code": "select id, '{{ invocation_id }}', '{{ run_started_at }}'"})
        project["metadata"]["invocation_id"] = run
        return project

    old, new = compiled("5f0c", "2026-01-01 10:00:00.1+00:00"), compiled("9ab1", "2026-01-02 11:00:00.2+00:00")
    assert summarised(check(old, new, "--format=json")) == set()


def test_a_public_model_may_have_readers_elsewhere(check):
    old, new = (
        manifest(daily={"sql": sql, "access": "public"})
        for sql in (MODELS["daily"], "select day from main.wide group by 1")
    )
    assert summarised(check(old, new, "--format=json")) == {"daily: field_removed revenue review medium"}


@pytest.mark.parametrize(("approver", "code"), [({}, 1), ({"approved_by": "finance"}, 0)])
def test_a_change_to_the_key_takes_a_named_approver(check, approver, code):
    entry = {"change": "check_removed", "field": "id", "reason": "Orders may repeat", **approver}
    signed = {"stg": {"sql": STAGING, "config": {"meta": {"acknowledge": [entry]}}}}
    new = manifest(tests={"not_null": {}}, **signed)
    assert check(manifest(), new).exit_code == code
    assert check(manifest(**signed), new).exit_code == 1


def test_a_deletion_is_signed_off_on_another_model(check):
    entry = {"change": "table_removed", "field": "ids", "reason": "Nobody reads it"}
    old = manifest(ids={"sql": MODELS["ids"], "access": "public"})
    assert check(old, manifest(ids=None)).exit_code == 1
    assert check(old, manifest(ids=None, stg={"sql": STAGING, "meta": {"acknowledge": [entry]}})).exit_code == 0


def test_keys_that_are_not_needed_may_hold_anything(check):
    new = manifest(**stg("as net", "as amount"))
    for node in new["nodes"].values():
        node["depends_on"]["nodes_with_ref_location"] = [[it, {"line": 1}] for it in node["depends_on"]["nodes"]]
        node |= {"columns": None, "meta": None, "classifiers": []}
    assert summarised(check(manifest(), new, "--format=json")) == {CASES["renamed"][1]}


@pytest.mark.parametrize("report", ["text", "markdown", "junit", "github"])
def test_every_format_suggests_the_alias(check, report):
    assert "amount as net" in check(manifest(), manifest(**stg("as net", "as amount")), f"--format={report}").stdout


def test_models_in_a_circle_are_refused(check):
    with pytest.raises(UsageError, match="in a circle"):
        check(manifest(), manifest(stg="select * from main.wide"))


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The example project, committed without its manifest."""
    repo = Repo(shutil.copytree(PROJECT, tmp_path / "shop"))
    repo.commit({".gitignore": "target\nlogs\n*.duckdb\n"})
    monkeypatch.chdir(repo.root)
    return repo


def edit(repo, file, before, after):
    text = (repo.root / file).read_text()
    assert before in text
    repo.write({file: text.replace(before, after)})


STG_ORDERS = "models/staging/stg_orders.sql"
RENAMED = "stg_orders: field_renamed gross_amount breaking medium > regional_sales regional_map"


@pytest.mark.parametrize(
    ("file", "before", "after", "expected"),
    [
        (STG_ORDERS, "as gross_amount", "as gross", RENAMED),
        (
            STG_ORDERS,
            "total as gross",
            "{{ cents('total') }} as gross",
            "stg_orders: expression_changed gross_amount review medium > regional_sales regional_map",
        ),
        (STG_ORDERS, "from source", "from source {% if is_incremental() %} where total > 0 {% endif %}", "stg_orders:"),
        (
            "models/schema.yml",
            "- {name: discount, description: What a coupon took off the total.}",
            "- {name: discount}\n          - {name: tip}",
            "shop.orders: field_added tip compatible low",
        ),
        ("models/schema.yml", "What the customer paid.", "What was paid.", None),
    ],
)
def test_the_base_is_read_from_git_if_no_manifest_is_committed(shop, file, before, after, expected):
    edit(shop, file, before, after)
    assert summarised(run_check("--base=HEAD", "--format=json")) == set(filter(None, [expected]))


def test_a_model_file_that_is_moved_deleted_or_added(shop):
    moved = (shop.root / "models/core/customers.sql").read_text()
    shop.write({"models/core/customers.sql": None, "models/customers.sql": moved, "models/core/coupon_uses.sql": None})
    shop.write({"models/states.sql": "select distinct state from {{ ref('stg_orders') }}"})
    assert summarised(run_check("--base=HEAD", "--format=json")) == {
        "coupon_uses: table_removed breaking medium > promotions",
        "states: table_added compatible low",
    }


def test_a_source_that_is_renamed_with_its_readers_changes_no_column(shop):
    edit(shop, "models/schema.yml", "- name: shop", "- name: store")
    for file in (shop.root / "models/staging").iterdir():
        edit(shop, file, "source('shop'", "source('store'")
    found = summarised(run_check("--base=HEAD", "--format=json"))
    assert [it.split(" >")[0] for it in found if not it.endswith(":")] == ["store.orders: table_renamed compatible low"]


def test_a_manifest_that_is_older_than_its_sql_is_named(shop):
    shutil.copy("target/manifest.json", "../old.json")
    assert "older" not in run_check("../old.json", "target/manifest.json").stdout
    edit(shop, STG_ORDERS, "as gross_amount", "as gross")
    for arguments in (["../old.json", "target/manifest.json"], ["--base=HEAD"]):
        assert "is older than the SQL of 'stg_orders'" in run_check(*arguments).stdout


def test_a_changed_model_needs_a_manifest_and_another_file_does_not(shop):
    shop.write({"target/manifest.json": None, "README.md": "A shop"})
    assert run_check("--base=HEAD").exit_code == 0
    edit(shop, STG_ORDERS, "as gross_amount", "as gross")
    with pytest.raises(UsageError, match="Run 'dbt compile' first"):
        run_check("--base=HEAD")


SEMANTIC_LAYER = """
semantic_models:
  - name: orders
    model: ref('stg_orders')
    defaults: {agg_time_dimension: order_date}
    entities: [{name: order, type: primary, expr: order_id}]
    dimensions:
      - {name: order_date, type: time, type_params: {time_granularity: day}}
      - {name: country, type: categorical, expr: upper(country_code)}
    measures:
      - {name: net, agg: sum, expr: net_amount}
      - {name: gross_amount, agg: sum}
metrics:
  - {name: net, label: Net, type: simple, type_params: {measure: net}}
  - {name: gross, label: Gross, type: simple, type_params: {measure: gross_amount}}
  - {name: share, label: Share, type: ratio, type_params: {numerator: net, denominator: gross}}
saved_queries:
  - {name: net_by_country, query_params: {metrics: [net], group_by: ["Dimension('order__country')"]}}
  - {name: gross_total, query_params: {metrics: [gross]}}
models:
  - name: days
    time_spine: {standard_granularity_column: day}
    columns: [{name: day, granularity: day}]
  - name: customers
    columns: [{name: customer_id, data_tests: [not_null, unique]}]
unit_tests:
  - name: sums_by_region
    model: regional_sales
    given:
      - {input: "ref('stg_orders')", rows: [{country_code: DE, gross_amount: 2}]}
      - {input: "ref('countries')", rows: [{code: DE, region: Europe}]}
    expect: {rows: [{region: Europe}]}
"""


@pytest.mark.slow
def test_manifests_from_real_dbt(shop):
    days = "{{ config(unique_key='day') }} select current_date as day, {{ one() }} as n"
    macro = "{% macro one() %} 1 {% endmacro %}"
    shop.commit({"models/semantic.yml": SEMANTIC_LAYER, "models/days.sql": days, "macros/one.sql": macro})
    compile_project(shop.root)
    shutil.copy("target/manifest.json", "../old.json")

    edit(shop, STG_ORDERS, "as gross_amount", "as gross")
    edit(shop, STG_ORDERS, "address.country as", "lower(address.country) as")
    edit(shop, "models/semantic.yml", "unique]", "{unique: {config: {severity: warn}}}]")
    edit(shop, "models/days.sql", "'day'", "['day', 'n']")
    edit(shop, "models/marts/monthly_revenue.sql", "'month'", "'week'")
    shop.git("mv", "models/marts/busiest_days.sql", "models/marts/best_days.sql")
    compile_project(shop.root)
    expected = {
        "stg_orders: field_renamed gross_amount breaking medium, expression_changed country_code review medium"
        " > orders regional_sales gross net_by_country regional_map gross_total share",
        "customers: severity_lowered customer_id review high > customer_value",
        "days: primary_key_changed breaking high",
        "monthly_revenue: grain_changed breaking high, expression_changed month review medium > revenue_dashboard",
        "best_days: table_renamed compatible low",
    }
    run = run_check("../old.json", "target/manifest.json", "--format=json")
    assert summarised(run) == expected
    [staging] = (it for it in json.loads(run.stdout)["contracts"] if it["name"] == "stg_orders")
    assert {it["name"] for it in staging["orphans"]} == {"stg_orders.gross_amount", "sums_by_region"}
    assert staging["upstream"] == [{"name": "shop.orders", "changed": False, "checked": False}]
    assert summarised(run_check("--base=HEAD", "--format=json")) == expected
    assert summarised(run_check("--base=HEAD", "--state=../old.json", "--format=json")) == expected

    # With a committed manifest, a macro is compared by the SQL that it gives.
    shop.git("add", "--force", "target/manifest.json")
    shop.commit()
    edit(shop, "macros/one.sql", " 1 ", " 2 ")
    compile_project(shop.root)
    assert summarised(run_check("--base=HEAD", "--format=json")) == {"days: expression_changed n review high"}
    shop.git("rm", "--cached", "--quiet", "target/manifest.json")
    shop.git("commit", "--quiet", "--message=Ignore the manifest")
    assert summarised(run_check("--base=HEAD", "--format=json")) == {"days: schema_changed compatible low"}
