from pathlib import Path

import pytest

from tests.support.audits import ago, outcomes, sql, write_lines

pytestmark = pytest.mark.slow

ORDER = {
    "id": 1,
    "at": ago(minutes=5),
    "status": "paid",
    "fee": 0.1,
    "address": {"zip": "SECRET"},
    "items": [{"sku": "a", "qty": 2}],
    "tags": {"a": 1},
}


def test_what_a_query_can_do(audit):
    queries = {
        "select sum(fee) = 0.3 and max(tags['a']) = 1 and max(items[1].qty) = 2 as passed from orders;": "passed",
        "select count(*) = 3 as passed from orders join Customers using (id), unnest(items) -- note": "passed",
        'select max("at") = now() - interval 5 minute and max("at") < current_timestamp'
        " and current_date = '2026-03-01' as passed from orders": "passed",
        "select n < 2 as passed from range(3) t(n)": "failed",
    }
    checks = [*map(sql, queries), sql("select count(*) = 0 as passed from orders", ", window: 1m, time_column: at")]
    run = audit(checks, [ORDER] * 3, "--table", f"customers={write_lines('customers.jsonl', [{'id': 1}])}")
    assert [status for status, _ in outcomes(run)] == [*queries.values(), "passed"], run.out


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("delete from orders", "one SELECT"),
        ("select true as passed; drop view orders", "one SELECT"),
        ("copy orders to '{here}/copy.csv'", "one SELECT"),
        ("select count(*) > 0 as passed from read_text('{here}/events.jsonl')", "not read_text()"),
        ("select count(*) > 0 as passed from '{here}/events.jsonl'", "disabled"),
        ("select exists (from query('select 1')) as passed", "not query()"),
        ("select count(*) > 0 as passed from customers", "does not exist"),
        ("select address.zip::int > 0 as passed from orders", "ConversionException"),
        ("select 1 as passed", "boolean column named passed"),
        ("select true as passed where false", "no row"),
        ("select max(total) < 5 as passed from orders", "null"),
    ],
)
def test_what_a_query_cannot_do(audit, tmp_path, query, said):
    run = audit([sql(query.format(here=tmp_path))], [ORDER])
    assert (run.code, outcomes(run)) == (1, [("not_run", None)])
    assert said in run.json()["checks"][0]["message"]
    assert "SECRET" not in run.out + run.err
    assert not Path("copy.csv").exists()


def test_a_query_that_would_not_end_is_stopped_and_the_rest_still_run(audit):
    endless = "with recursive t(n) as (select 1 union all select n from t) select count(*) > 0 as passed from t"
    run = audit([sql(endless), "{type: row_count, min: 1}"], [ORDER], "--sql-timeout", "1s")
    assert outcomes(run) == [("not_run", None), ("passed", 1)]
    assert "stopped after 1s" in run.out
