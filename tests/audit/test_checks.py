"""Each check at the very edge of passing, with numbers worked out by hand."""

import pytest

from tests.support.audits import ago, outcomes, sql, write_lines

PASSED, FAILED, NOT_RUN = "passed", "failed", ("not_run", None)
HOUR = "window: 1h, time_column: at"


def events(name, *values, **same):
    return [{"id": n, name: value, **same} for n, value in enumerate(values)]


def hourly(*counts):
    """So many events in each hour, the present one last."""
    times = [ago(hours=back, minutes=30) for back, count in enumerate(reversed(counts)) for _ in range(count)]
    return events("at", *times)


USUAL = events("total", 2, 4, 4, 4, 5, 5, 7, 9, at=ago(hours=2))  # mean 5, deviation 2
FRESH = "freshness, column: at, max_age: 15m"
VOLUME = f"row_count, tolerance: 0.2, baseline: 3h, {HOUR}"
SHIFT = f"distribution, column: total, z_score: 3, baseline: 1d, {HOUR}"
BASKETS = events("items", [{"sku": "a", "qty": 1}, {"sku": "b", "qty": 1}, {}], [{"sku": "a", "qty": 2}], [])
CASES = [
    (FRESH, events("at", ago(hours=9), ago(minutes=15)), (PASSED, 900)),
    (FRESH, events("at", ago(minutes=15, microseconds=1)), (FAILED, 900.000001)),
    (FRESH, events("at", "2026-03-01T13:50:00+02:00"), (PASSED, 600)),
    (FRESH, events("at", ago(hours=1), "2099-01-01T00:00:00Z"), (FAILED, 3600)),
    (FRESH, events("at", ago(minutes=-1)), (PASSED, 0)),
    (FRESH, [], (FAILED, None)),
    ("freshness, column: day, max_age: 1d", events("day", "2026-03-01"), (PASSED, 43_200)),
    ("freshness, column: extra, max_age: 1h, window: 2h", events("extra", ago(minutes=1)), (PASSED, 60)),
    ("row_count, min: 2, max: 2", [{"id": 1}, {"id": "invalid"}], (PASSED, 2)),
    ("row_count, min: 2, max: 2", [{"id": 1}, {"id": 2}, "{", "[]"], NOT_RUN),
    ("row_count, min: 1", [], (FAILED, 0)),
    ("row_count, max: 1", hourly(2), (FAILED, 2)),
    (f"row_count, min: 1, {HOUR}", events("at", ago(hours=1), ago(), ago(seconds=-1), None), (PASSED, 1)),
    ("row_count, min: 1, window: 1h", hourly(1), NOT_RUN),
    (VOLUME, hourly(99, 5, 10, 15, 12), (PASSED, 12)),
    (VOLUME, hourly(5, 10, 15, 13), (FAILED, 13)),
    (VOLUME, hourly(5, 10, 15, 7), (FAILED, 7)),
    (VOLUME, hourly(10, 10, 10), NOT_RUN),
    ("row_count, tolerance: 0.2, baseline: 3h", hourly(1, 1, 1, 1), NOT_RUN),
    ("completeness, column: total, threshold: 0.7", events("total", *[0] * 7, None, None, "1"), (PASSED, 0.7)),
    ("completeness, column: address.zip", events("address", {"zip": ""}, {}, None, {"zip": "1"}), (FAILED, 0.5)),
    ("completeness, column: 'items[].sku', threshold: 0.75", BASKETS, (PASSED, 0.75)),
    ("completeness, column: 'tags[]'", events("tags", {"a": 1, "b": None}, {}), (FAILED, 0.5)),
    ("completeness, column: total", [], NOT_RUN),
    ("uniqueness", [{"id": 1}, {"id": 1.0}, {"id": 2}, {"id": 3}], (FAILED, 0.75)),
    ("uniqueness", events("id", 2**64, 2**64 + 1, 2**53, 2**53 + 1), (PASSED, 1)),
    (
        "uniqueness, column: fee",
        [f'{{"id": 1, "fee": 1234567890123456.78{n}}}' for n in (1, 2, "10", 3)],
        (FAILED, 0.75),
    ),
    ("uniqueness, column: at", events("at", "2026-01-01T01:00:00+01:00", "2026-01-01T00:00:00Z"), (FAILED, 0.5)),
    ("uniqueness, column: extra", events("extra", 1, "1", {"a": 1}, True), (PASSED, 1)),
    ("uniqueness, column: [customer, status]", events("customer", 1, 2, None, None, status="paid"), (PASSED, 1)),
    ("uniqueness, column: ['items[].sku', 'items[].qty']", BASKETS, (PASSED, 1)),
    ("uniqueness, column: customer, threshold: 0.5", events("customer", 1, 1), (PASSED, 0.5)),
    (f"uniqueness, {HOUR}", [{"id": 1, "at": ago(hours=2)}, {"id": 1, "at": ago()}], (PASSED, 1)),
    ("distribution, column: total, z_score: 2", USUAL, (PASSED, 2)),
    ("distribution, column: total, z_score: 1.9", USUAL, (FAILED, 2)),
    ("distribution, column: total, z_score: 1", events("total", 0.1, 0.1, 0.1), (PASSED, 0)),
    ("distribution, column: total, z_score: 1", events("total", None), NOT_RUN),
    (SHIFT, USUAL + events("total", 0, 22, at=ago()), (PASSED, 3)),
    (SHIFT, USUAL + events("total", -2, at=ago()), (FAILED, 3.5)),
    (SHIFT, USUAL[1:3] + events("total", 5, at=ago()), (FAILED, None)),
    (SHIFT, events("total", 5, at=ago()), NOT_RUN),
    (
        "distribution, column: status, shares: {paid: {min: 0.75}, open: {max: 0.25}}",
        events("status", "paid", "paid", "paid", "open", None),
        (PASSED, {"paid": 0.75, "open": 0.25}),
    ),
    ("distribution, column: gift, shares: {true: {max: 0.4}}", events("gift", True, False), (FAILED, {"true": 0.5})),
    ("distribution, column: total, shares: {2: {min: 0.2}}", USUAL, (FAILED, {"2": 0.125})),
    ("quarantine_rate, max: 0.5", [{"id": 1}, {"id": 2}, {"id": 3, "status": "lost"}, "{"], (PASSED, 0.5)),
    (f"quarantine_rate, max: 0.4, {HOUR}", [*hourly(5, 1), {"at": ago(hours=2)}, "{"], (FAILED, 0.5)),
    ("quarantine_rate, max: 0.5", [], NOT_RUN),
    ("referential_integrity, column: customer, ref: customers.id", hourly(1), NOT_RUN),
    ("referential_integrity, column: customer, ref: orders.id", events("customer", 1, 7, None), (FAILED, 1)),
]


@pytest.mark.parametrize(("check", "data", "expected"), CASES, ids=[f"{n} {it[0][:30]}" for n, it in enumerate(CASES)])
def test_a_check_passes_or_fails_at_its_limit(audit, check, data, expected):
    run = audit([f"{{type: {check}}}"], data)
    assert outcomes(run) == [(expected[0], expected[1] and pytest.approx(expected[1], rel=1e-12))], run.out
    assert run.code == (expected[0] != PASSED)


TOKEN = "123e4567-e89b-42d3-a456-426614174000"


@pytest.mark.parametrize(
    ("column", "values", "reference", "orphans"),
    [
        ("customer", [1, 2, 2, None], [1, None, 1], 2),
        ("customer", [1, 2], ["1", "1.5", "x"], 1),
        ("customer", [2**53 + 1], [2**53], 1),
        ("customer", [1], [], 1),
        ("customer", [1], [1.0, "mixed"], 0),
        ("address.zip", [{"zip": "007"}, {"zip": "7"}], [7], 1),
        ("token", [TOKEN], [TOKEN.upper()], 0),
        ("items[].sku", [[{"sku": "a"}, {"sku": "A"}]], ["a"], 1),
        ("extra", ["a", 1], ["a", 1], 0),
    ],
)
@pytest.mark.parametrize("key", ["key", "nested.key"])
def test_orphans_are_counted(audit, column, values, reference, orphans, key):
    write_lines("known.jsonl", [{"key": value, "nested": {"key": value}} for value in reference])
    check = f"{{type: referential_integrity, column: '{column}', ref: known.{key}}}"
    run = audit([check], events(column.partition(".")[0].strip("[]"), *values), "--table", "known=known.jsonl")
    assert outcomes(run) == [(FAILED if orphans else PASSED, orphans)], run.out


def test_field_names_cannot_inject_sql(audit):
    fields = """fields: [{name: id, type: integer}, {name: ID, type: integer}, {name: 'a"; --.b', type: string}]\n"""
    checks = [
        "{type: completeness, column: ID}",
        """{type: distribution, column: 'a"; --.b', shares: {"');": {min: 1}}}""",
    ]
    run = audit(checks, [{"id": 1, 'a"; --.b': "');"}], fields=fields)
    assert outcomes(run) == [(FAILED, 0), (PASSED, {"');": 1})]


@pytest.mark.parametrize(("severity", "code"), [("error", 1), ("warning", 0), ("info", 0)])
@pytest.mark.parametrize("check", ["row_count, min: 9", "referential_integrity, column: id, ref: absent.id"])
def test_only_an_error_fails_the_command(audit, check, severity, code):
    assert audit([f"{{type: {check}, severity: {severity}}}"], hourly(1)).code == code


def test_a_value_of_the_wrong_type_is_noted_and_never_shown(audit):
    run = audit([sql("select count(total) = 0 as passed from orders")], events("total", "SECRET"))
    assert (run.code, "SECRET" in run.out) == (1, False)
    assert run.json()["notes"] == [
        "Values of total that are not of type number count as null: 1.",
        "The commonest faults of invalid records: type at total (1).",
    ]


def change(op, row=None, customer=None):
    return {"op": op, "before" if op == "d" else "after": row and {"id": row, "customer": customer}}


@pytest.mark.parametrize(
    ("changes", "distinct"),
    [
        ([change("c", 1, 7), change("u", 1, 7), change("r", 1, 7)], 1),
        ([change("c", 1, 7), change("u", 1, 8), change("c", 2, 7)], 1),
        ([change("c", 1, 7), change("d", 1), change("c", 2, 7)], 1),
        ([change("c", 1, 7), change("t"), change("c", 2, 7)], 1),
        ([change("c", 1, 7), change("c", 1, 7)], 0.5),
        ([change("c", 1, 7), change("c", 2, 8), change("u", 2, 7)], 0.5),
    ],
)
def test_a_debezium_row_does_not_repeat_itself(audit, changes, distinct):
    checks = ["{type: uniqueness, column: customer}", "{type: quarantine_rate, max: 0}"]
    (status, observed), (rate_status, _) = outcomes(audit(checks, changes, more="envelope: debezium"))
    assert (observed, status, rate_status) == (distinct, *[PASSED if distinct == 1 else FAILED] * 2)
