"""`check` on Bruin assets."""

import pytest

from tests.support.bruin import ORDERS, PIPELINE
from tests.support.revisions import Repo, run_check, summarised

FILE, REVENUE = "shop/assets/mart/orders.sql", "shop/assets/mart/revenue.sql"
TOTAL = next(line for line in ORDERS.splitlines(keepends=True) if "name: total" in line)
NO_TOTAL = {TOTAL: "", "total, note": "note", "total > 1000": "order_id < 0"}
READERS = "> mart.revenue mart.report"
REMOVED = f"field_removed total breaking medium {READERS}"


@pytest.fixture
def repo(tmp_path, monkeypatch):
    repo = Repo(tmp_path)
    repo.commit(PIPELINE)
    monkeypatch.chdir(tmp_path)
    return repo


def edited(edits, text=ORDERS):
    for before, after in edits.items():
        assert before in text
        text = text.replace(before, after)
    return text


def checked(*arguments):
    return summarised(run_check(*(arguments or ["--base=HEAD"]), "--format=json"))


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({TOTAL: ""}, REMOVED),
        ({"total, note": "note"}, REMOVED),
        ({TOTAL: "", "total, note": "note"}, REMOVED),
        ({"  - {name: note, type: varchar}\n": "", ", note": ""}, "field_removed note compatible low"),
        (
            {"name: total": "name: amount", "total, note": "total as amount, note"},
            f"field_renamed total breaking medium {READERS}",
        ),
        ({"decimal(10, 2)": "bigint"}, f"type_changed total breaking medium {READERS}"),
        ({"{name: not_null}, ": ""}, f"required_removed total breaking medium {READERS}"),
        ({", checks: [{name: unique}]": ""}, "check_removed order_id review high"),
        (
            {"type: varchar": "type: varchar, primary_key: true"},
            f"primary_key_changed breaking high, required_added note compatible medium {READERS}",
        ),
        ({"checkout@": "sales@"}, "owner_changed review medium"),
        ({"columns:\n": "columns:\n  - {name: day, type: date}\n"}, "field_added day compatible low"),
    ],
)
def test_an_edit_gives_its_finding_and_reaches_its_readers(repo, edits, expected):
    repo.write({FILE: edited(edits)})
    assert checked() == {f"mart.orders: {expected}"}


def test_two_files_are_compared_within_the_pipeline_of_the_new_one(repo):
    repo.write({"old.sql": ORDERS, FILE: edited({TOTAL: ""})})
    assert checked("old.sql", FILE) == {f"mart.orders: {REMOVED}"}


def test_a_reader_that_the_change_updates_is_not_broken(repo):
    repo.write({FILE: edited(NO_TOTAL), REVENUE: PIPELINE[REVENUE].replace("sum(total)", "count(*)")})
    assert "field_removed total compatible low" in next(it for it in checked() if it.startswith("mart.orders"))


def test_the_printed_entry_signs_the_change_off(repo):
    repo.write({FILE: edited({TOTAL: ""})})
    text = run_check("--base=HEAD").stdout
    entry = text[text.index("meta:") : text.index("WHY}") + 5].replace("WHY", "Finance agreed")
    repo.write({FILE: edited({TOTAL: "", "columns:": f"{entry}columns:"})})
    assert run_check("--base=HEAD").exit_code == 0


def test_a_foreign_key_and_a_python_asset_hold_up_a_removal(repo):
    repo.commit({"shop/assets/model.py": '""" @bruin\ndepends: [mart.orders]\n@bruin """\nprint()'})
    repo.write({"shop/assets/mart/customers.asset.yml": "columns: [{name: city}]", FILE: edited({", note": ""})})
    assert checked() == {
        "mart.customers: field_removed id review medium",
        "mart.orders: field_removed note review medium > model?",
    }


def test_a_deleted_asset_breaks_its_readers_and_a_moved_pipeline_is_no_change(repo):
    repo.git("mv", "shop", "store")
    assert checked() == set()
    repo.commit()
    repo.write({REVENUE.replace("shop", "store"): None})
    assert checked() == {"mart.revenue: table_removed breaking medium > mart.report"}


def test_the_policy_applies_to_a_changed_asset(repo):
    repo.commit({"policy.yml": "rulesets: [{name: std, rules: [asset-has-owner]}]"})
    repo.write({"shop/assets/mart/new.sql": "/* @bruin\ntype: duckdb.sql\n@bruin */\nselect 1 as one"})
    assert checked() == {"mart.new: policy_violated breaking medium, table_added compatible low"}


DEFAULTS = "name: shop\ndefault: {owner: data, columns: [{name: loaded, type: date}]}"


def test_an_edit_to_the_pipelines_defaults_changes_the_assets_that_take_them(repo):
    repo.commit({"shop/pipeline.yml": DEFAULTS})
    repo.write({"shop/pipeline.yml": DEFAULTS.replace("data", "sales")})
    inheriting = ("raw.orders", "mart.customers", "mart.report", "mart.later")
    assert checked() == {f"{name}: owner_changed review medium" for name in inheriting}


def test_a_copy_outside_the_pipeline_gets_the_same_defaults(repo):
    repo.write({"shop/pipeline.yml": DEFAULTS, "old.sql": ORDERS})
    assert checked("old.sql", FILE) == set()
