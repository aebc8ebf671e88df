"""A check passes only on data that it could read."""

from pathlib import Path

import pytest

from tests.support.audits import ago, outcomes, sql, write_contract, write_lines

NO_REFUNDS = sql("SELECT COUNT(*) = 0 AS passed FROM orders WHERE total < 0")
NO_TOTALS = sql("select count(*) = 0 as passed from orders where total is not null")
FEW_WITHOUT_ID = sql("select count(*) filter (id is null) < 5 as passed from orders")
HOURLY = "{type: row_count, max: 9, window: 1h, time_column: at}"
SHIFT = "{type: distribution, column: total, z_score: 3, baseline: 1d, window: 1h, time_column: at}"
GOOD = {"id": 1, "total": 5}
OLD, NEW = {**GOOD, "at": ago(hours=2)}, {**GOOD, "at": ago()}
CASES = {
    "a renamed column": (NO_REFUNDS, [{"id": 1, "amount": -5}], "not_run", 0),
    "an empty column": (NO_REFUNDS, [{"id": 1, "total": None}], "not_run", 0),
    "no records": (NO_REFUNDS, [], "not_run", 0),
    "an optional field that some records have": (NO_REFUNDS, [GOOD, {"id": 2}], "passed", 0),
    "every value of the wrong type": (NO_REFUNDS, [{"id": 1, "total": "-5 EUR"}], "not_run", 1),
    "every record invalid in another field": (NO_REFUNDS, [{"id": "x", "total": 5}], "not_run", 0),
    "some records invalid in another field": (NO_REFUNDS, [GOOD, {"id": "x", "total": 5}], "passed", 0),
    "just within the budget": (NO_REFUNDS, [GOOD] * 99 + ["{"], "passed", 1),
    "just over the budget": (NO_REFUNDS, [GOOD] * 98 + ["{"], "not_run", 1),
    "a failure stays a failure": (NO_REFUNDS, [{"id": 1, "total": -5}, "{"], "failed", 1),
    "a null test of an empty column": (NO_TOTALS, [{"id": 1, "total": None}], "passed", 0),
    "a null test of a renamed column": (NO_TOTALS, [{"id": 1, "amount": 5}], "not_run", 0),
    "a null test that counts missing values": (FEW_WITHOUT_ID, [GOOD, {}], "passed", 0),
    "a required field renamed in some records": ("{type: uniqueness}", [GOOD, {"key": 1}], "not_run", 1),
    "no key to compare": ("{type: uniqueness, column: [id, customer]}", [GOOD], "not_run", 0),
    "no items": ("{type: completeness, column: 'items[].sku'}", [GOOD], "not_run", 0),
    "no references": ("{type: referential_integrity, column: customer, ref: orders.id}", [GOOD], "not_run", 0),
    "an unreadable parent": (
        "{type: uniqueness, column: address.zip}",
        [{"id": 1, "address": {"zip": "1"}}, {"id": 2, "address": "1"}],
        "not_run",
        1,
    ),
    "a renamed time column": (HOURLY, [{**GOOD, "when": ago()}], "not_run", 0),
    "an unreadable time": (HOURLY, [NEW, {**GOOD, "at": "noon"}], "not_run", 1),
    "a loss before the window": (
        NO_REFUNDS[:-1] + ", window: 1h, time_column: at}",
        [NEW, {**OLD, "total": "x"}],
        "passed",
        0,
    ),
    "a loss in the baseline": (SHIFT, [NEW, OLD, OLD, {**OLD, "total": "x"}], "not_run", 0),
}


@pytest.mark.slow
@pytest.mark.parametrize(("check", "data", "status", "left_out"), CASES.values(), ids=CASES)
def test_a_check_passes_only_on_what_it_read(audit, check, data, status, left_out):
    run = audit([check], data)
    (result,) = run.json()["checks"]
    assert (result["status"], result["left_out"], run.code) == (status, left_out, status != "passed"), run.out


def test_the_contracts_quarantine_rate_is_the_budget(audit):
    run = audit([NO_REFUNDS, "{type: quarantine_rate, max: 0.5}"], [GOOD, "{"])
    assert (run.code, run.json()["left_out"]) == (0, 1)


@pytest.mark.parametrize("text", ["id,amount\n1,-5\n", "id,total\n1,-5 EUR\n2,-6 EUR\n"])
def test_a_csv_file_that_cannot_be_read_does_not_pass(audit, text):
    Path("orders.csv").write_text(text)
    assert audit([NO_REFUNDS], "orders.csv").code == 1


@pytest.mark.parametrize("report_format", ["text", "markdown", "junit", "github"])
def test_every_report_counts_what_was_left_out(validator, report_format):
    events = write_lines("events.jsonl", [GOOD] * 198 + ["{", {"id": 1, "total": "x"}])
    run = validator("audit", write_contract(NO_REFUNDS), events, "--format", report_format)
    assert (run.code, "200 records, 2 of them invalid, 2 left out" in run.out) == (0, True), run.out


def test_an_event_that_is_not_an_object_is_counted(audit):
    Path("names.json").write_text('{"type": "string"}')
    run = audit(["{type: row_count, max: 1}"], ['"a"', '"b"'], fields="schema: names.json\n")
    assert outcomes(run) == [("failed", 2)]
