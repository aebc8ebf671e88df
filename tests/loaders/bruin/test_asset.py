"""A Bruin asset as a contract."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.bruin import ORDERS, PIPELINE
from tests.support.revisions import Repo
from validator import Validator, load_contract
from validator.cli.main import app
from validator.clock import present
from validator.errors import ContractError
from validator.export.files import export_odcs
from validator.loaders.folder import load_histories
from validator.register.candidates import candidates_in
from validator.registry.bundles import load_registered


@pytest.fixture
def load(tmp_path):
    def run(text, name="orders.asset.yml", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding, newline="")
        return load_contract(tmp_path / name)

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_header_of_an_sql_file_is_the_contract(load, encoding):
    contract = load("\n" + ORDERS.replace("\n", "\r\n"), "orders.sql", encoding)
    assert (contract.name, contract.owner.team) == ("mart.orders", "checkout@example.com")
    assert (contract.primary_key, contract.upstream[0].contract) == (("order_id",), "raw.orders")
    assert [it.type for it in contract.quality] == ["uniqueness", "referential_integrity", "custom_sql"]
    assert contract.shape.fields["total"].place.line == 15
    assert (contract.quality[1].table, contract.quality[1].table_column) == ("mart.customers", "id")


def test_an_export_to_odcs_keeps_the_fields_and_checks(load, tmp_path):
    asset = load(ORDERS, "orders.sql")
    exported = load(export_odcs(str(tmp_path / "orders.sql")).text, "orders.odcs.yaml")
    assert (exported.shape, exported.primary_key) == (asset.shape, asset.primary_key)
    assert [it.name for it in exported.quality] == [it.name for it in asset.quality]


def test_a_folder_holds_its_assets_by_their_stated_or_implied_names(tmp_path):
    Repo(tmp_path).write(PIPELINE)
    names = {"raw.orders", *(f"mart.{it}" for it in ("customers", "orders", "revenue", "report", "later"))}
    assert set(load_histories(tmp_path)) == names


DEFAULTS = """
default:
  owner: data
  tags: [daily, critical]
  columns: [{name: note, type: integer, checks: [{name: not_null}]}, {name: loaded, type: date}]
"""


def test_the_pipelines_defaults_fill_in_what_an_asset_leaves_out(tmp_path):
    Repo(tmp_path).write(PIPELINE | {"shop/pipeline.yml": DEFAULTS})
    orders, report = (load_contract(tmp_path / f"shop/assets/mart/{it}.sql") for it in ("orders", "report"))
    assert (orders.owner.team, report.owner.team) == ("checkout@example.com", "data")
    assert orders.extensions["x-bruin"]["tags"] == ["critical", "daily"]
    assert list(orders.shape.fields)[-2:] == ["note", "loaded"]
    assert (orders.shape.fields["note"].type, orders.shape.fields["note"].required) == ("string", True)


def test_an_asset_is_registered_with_the_name_from_its_path_and_with_its_defaults(tmp_path, monkeypatch):
    Repo(tmp_path).write(PIPELINE | {"shop/pipeline.yml": DEFAULTS})
    monkeypatch.chdir(tmp_path / "shop/assets")
    [candidate] = candidates_in(["mart/report.sql"], "test", present(None))
    monkeypatch.chdir(tmp_path)
    stored = load_registered(candidate.entry)
    assert (stored.name, stored.owner.team) == ("mart.report", "data")


def test_a_pipeline_file_of_another_program_is_not_stored(tmp_path):
    Repo(tmp_path).write({"pipeline.yml": DEFAULTS, "contracts/orders.sql": ORDERS})
    [candidate] = candidates_in([str(tmp_path / "contracts")], "test", present(None))
    assert list(candidate.entry.files) == ["orders.sql"]


def test_a_consumers_query_is_no_contract_of_the_folder(tmp_path):
    contract = "{name: orders, version: 1, fields: [{name: a, type: string}], consumers: [{name: c, sql: c.sql}]}"
    Repo(tmp_path).write({"1.yaml": contract, "c.sql": ORDERS})
    assert set(load_histories(tmp_path)) == {"orders"}


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("type: int, checks: [{name: not_null}]", 0, None),
        ("type: int, nullable: false", 0, None),
        ("type: INT64, checks: [{name: positive}]", 1, 0),
        ("type: float, checks: [{name: non_negative}]", 0, -0.5),
        ("checks: [{name: negative}]", -1, 0),
        ("type: int, checks: [{name: min, value: 2}, {name: max, value: 3}]", 3, 4),
        ("type: date, checks: [{name: min, value: '2026-01-01'}]", "2026-01-01", "2025-12-31"),
        ("type: string, checks: [{name: accepted_values, value: [a, NO]}]", "NO", "b"),
        ("type: text, checks: [{name: pattern, value: '^[A-Z]+$'}]", "AB", "ab"),
        ("type: varchar, length: 2", "ab", "abc"),
        ("type: datetime", "2026-01-01 10:00:00", "yesterday"),
        ("type: timestamp_ntz", "2026-01-01T10:00:00", "yesterday"),
        ("type: timestamp", "2026-01-01T10:00:00Z", "yesterday"),
    ],
)
def test_a_column_check_validates_each_event(load, column, good, bad):
    validator = Validator(load(f"columns: [{{name: a, {column}}}]"))
    assert [validator.validate({"a": it}).valid for it in (good, bad)] == [True, False]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("columns: [{name: a, checks: [{name: notnull}]}]", "Did you mean 'not_null'?"),
        ("columns: [{name: a, type: text, checks: [{name: positive}]}]", "does not apply to type string"),
        ("columns: [{name: a, checks: [{name: pattern, value: '[[:alpha:]]'}]}]", "only the warehouse"),
        ("columns: [{name: a, type: intger}]", "the type 'intger' is not known"),
        ("columns: [{extends: Customer.ID}]", "glossary"),
        ("custom_checks: [{name: recent, query: \"select '{{ end_date }}'\"}]", "its query is a template"),
    ],
)
def test_what_cannot_be_enforced_is_listed(load, text, said):
    assert said in " ".join(load(text).unenforced)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("/* @bruin\nname: a\nselect 1", "a.sql:1: the @bruin comment is never closed"),
        ("/* @bruin\nname: a\ncolums: []\n@bruin */", "a.sql:3: unknown key 'colums'. Did you mean 'columns'?"),
        ("/* @bruin\ncolumns:\n - {name: a, foreign_key: {table: b}}\n@bruin */", "a.sql:3: .*'column' is missing"),
    ],
)
def test_a_mistake_is_refused_with_its_line(load, text, said):
    with pytest.raises(ContractError, match=said):
        load(text, "a.sql")


@pytest.mark.slow
def test_an_audit_runs_the_checks_as_bruin_would(tmp_path, monkeypatch):
    more = """\
  - {name: two orders, query: "select count(*) from `mart.orders`", value: 2}
  - {name: some, query: select count(*) > 0 from mart.orders, value: true}
  - {name: one small, query: select * from mart.orders where total < 10, count: 1}
@bruin */"""
    asset = ORDERS.replace("@bruin */", more).replace("{name: positive}", "{name: max, value: 9, blocking: false}")
    rows = "order_id,customer_id,total,note\n1,1,5,a\n2,9,2000,b\n"
    Repo(tmp_path).write({"orders.sql": asset, "orders.csv": rows, "customers.csv": "id\n1\n"})
    monkeypatch.chdir(tmp_path)
    arguments = ["audit", "orders.sql", "orders.csv", "--table=mart.customers=customers.csv", "--format=json"]
    checks = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)["checks"]
    assert {it["name"]: it["status"] for it in checks} == {
        **dict.fromkeys(("uniqueness_order_id", "two orders", "some", "one small"), "passed"),
        **dict.fromkeys(("referential_integrity_customer_id", "total_max", "no large orders"), "failed"),
    }
