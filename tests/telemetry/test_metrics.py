import re
from dataclasses import replace
from datetime import timedelta

import pytest
from prometheus_client import generate_latest

from tests.support.contracts import ORDERS
from tests.support.gates import COUNTS, FakeClock, history_of
from validator import Code, Severity, load_contract
from validator.contract.version import Version
from validator.gate.observer import BatchReport, Cause, Condition, Outcome, RecordLabels, State
from validator.quality.measures import CheckId, Readings
from validator.telemetry.catalogue import Metric
from validator.telemetry.metrics import Metrics, StreamObserver
from validator.telemetry.server import Liveness

LABELS = {"stream": "s", "contract": "orders", "version": "1.0.0"}
BATCH = BatchReport(
    records={
        RecordLabels("orders", "1.0.0", Outcome.VALID): 7,
        RecordLabels("orders", "1.0.0", Outcome.QUARANTINED): 2,
    },
    violations={Cause("orders", "1.0.0", Code.RANGE, "items[].qty", "", Severity.ERROR): 3},
    value_bytes=900,
    omitted=1,
    batch_seconds=0.5,
    commit_seconds=0.125,
    last_record_ms=1_700_000_000_500,
)


@pytest.fixture(scope="module")
def orders():
    return load_contract(ORDERS)


@pytest.fixture
def metrics():
    return Metrics()


def observe(metrics, stream="s"):
    return StreamObserver(stream, metrics, Liveness(timedelta(seconds=30)))


def series(metrics, name):
    samples = (sample for family in metrics.registry.collect() for sample in family.samples)
    return {tuple(sample.labels.values()): sample.value for sample in samples if sample.name == name}


def test_counters_start_at_zero(metrics, orders):
    observe(metrics).contracts_in_force([orders])

    outcomes = ("valid", "quarantined", "observed", "tombstone", "held")
    assert series(metrics, "validator_records_total") == {
        ("s", "orders", version, outcome): 0 for version in ("1.0.0", "unknown") for outcome in outcomes
    }
    violations = series(metrics, "validator_violations_total")
    assert violations["s", "orders", "1.0.0", "rule", "", "discount_within_total", "error"] == 0
    for name in ("bytes_total", "aborts_total", "omitted_records_total", "commit_duration_seconds_count"):
        assert series(metrics, f"validator_{name}") == {("s",): 0}


def test_records_of_no_known_type_start_at_zero_too(metrics):
    StreamObserver("s", metrics, Liveness(timedelta(seconds=30)), has_types=True)

    assert series(metrics, "validator_records_total")["s", "unknown", "unknown", "quarantined"] == 0


def test_batches_add_up(metrics, orders):
    observer = observe(metrics)
    observer.contracts_in_force([orders])

    observer.committed(BATCH)
    observer.aborted()
    observer.contracts_in_force([orders])
    observer.committed(replace(BATCH, last_record_ms=None))

    value = metrics.registry.get_sample_value
    cause = {"code": "range", "field": "items[].qty", "rule": "", "severity": "error"}
    assert value("validator_records_total", {**LABELS, "outcome": "valid"}) == 14
    assert value("validator_records_total", {**LABELS, "outcome": "quarantined"}) == 4
    assert value("validator_violations_total", LABELS | cause) == 6
    expected = {
        "bytes_total": 1800,
        "omitted_records_total": 2,
        "aborts_total": 1,
        "batch_duration_seconds_sum": 1,
        "commit_duration_seconds_sum": 0.25,
        "last_record_timestamp_seconds": 1_700_000_000.5,
    }
    assert {name: value(f"validator_{name}", {"stream": "s"}) for name in expected} == expected


def test_a_revoked_partition_has_no_lag_here(metrics):
    observer = observe(metrics)
    observer.lag_measured({0: 5, 1: 9})
    observer.lag_measured({1: 4})

    assert series(metrics, "validator_consumer_lag") == {("s", "1"): 4}


def test_one_state_at_a_time(metrics):
    observe(metrics).state_changed(State.PAUSED, "waiting")

    assert [labels for labels, on in series(metrics, "validator_stream_state").items() if on] == [("s", "paused")]


def test_a_version_is_listed_while_any_stream_uses_it(metrics, orders):
    newer = replace(orders, version="2", number=Version(2), owner=None)
    first, second = observe(metrics, "a"), observe(metrics, "b")
    first.contracts_in_force([orders])
    second.contracts_in_force([orders])

    first.contracts_in_force([newer])
    assert set(series(metrics, "validator_contract_info")) == {("orders", "1.0.0", "checkout"), ("orders", "2.0.0", "")}
    second.contracts_in_force([newer])
    assert set(series(metrics, "validator_contract_info")) == {("orders", "2.0.0", "")}


def test_quality_series_start_at_zero_and_gauges_go_with_their_check(metrics):
    checks = "quality:\n  - {type: quarantine_rate, max: 0.2}\n  - {type: completeness, column: n, name: c}\n"
    plain, checked = history_of(COUNTS, COUNTS + checks).active
    observer, check = observe(metrics), CheckId("counts", "c")

    observer.contracts_in_force([plain, checked])
    for seconds in (9, 5):
        observer.committed(replace(BATCH, readings=Readings(newest={check: seconds})))
    observer.condition_changed(Condition(not_run={check: "no table"}))
    gauges = ("quarantine_budget", "quality_newest_timestamp_seconds", "quality_not_run")
    assert [list(series(metrics, f"validator_{name}").values()) for name in gauges] == [[0.2], [9], [1]]
    assert series(metrics, "validator_quality_failed_total") == {("s", "counts", "c"): 0}

    observer.contracts_in_force([plain])
    observer.condition_changed(Condition(breaker_open=True))
    assert [list(series(metrics, f"validator_{name}").values()) for name in gauges] == [[0.01], [], []]
    assert series(metrics, "validator_breaker_open") == {("s",): 1}


def test_a_stuck_loop_shows(metrics):
    clock = FakeClock()
    StreamObserver("s", metrics, Liveness(timedelta(seconds=30), clock.seconds))

    assert series(metrics, "validator_stream_stuck") == {("s",): 0}
    clock.now = 1000
    assert series(metrics, "validator_stream_stuck") == {("s",): 1}


def test_a_name_cannot_break_out_of_its_label(metrics):
    observe(metrics, 'a"} 1\nforged')

    assert b'validator_aborts_total{stream="a\\"} 1\\nforged"} 0.0' in generate_latest(metrics.registry)


def test_what_is_served_is_the_catalogue(metrics):
    observe(metrics).committed(BATCH)

    served = re.findall(r"# TYPE (validator_\w+) (\w+)", generate_latest(metrics.registry).decode())
    assert served == [(metric.value.name, metric.value.kind) for metric in Metric]


def test_the_manuals_rules_for_types_and_the_stream_label_hold():
    definitions = [metric.value for metric in Metric]

    for it in definitions:
        usual = "histogram" if it.name.endswith("_duration_seconds") else "gauge"
        assert it.kind == ("counter" if it.name.endswith("_total") else usual), it.name
    without_stream = [it.name for it in definitions if "stream" not in it.labels]
    assert without_stream == ["validator_contract_info", "validator_settings_not_applied"]
