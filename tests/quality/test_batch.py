"""Quality checks through the router, with tables in memory. Restarts and rebalances are tested on Kafka."""

import json
import random
import sqlite3
from datetime import timedelta

import pytest

from tests.support.changes import ROW_CASES, ROWS, UNCHANGED, change
from tests.support.gates import FakeClock, history_of, message
from validator.errors import InfrastructureError
from validator.formats.codec import ReadOptions
from validator.gate.observer import BatchReport
from validator.gate.quarantine_headers import read_evidence
from validator.gate.session import Batch
from validator.quality.batch import StreamQuality
from validator.quality.dedup_store import DedupStore
from validator.records import TopicConstraints
from validator.settings.model import StreamSettings
from validator.streams.assembly import router_for
from validator.streams.validators import validator_for
from validator.telemetry.metrics import Metrics, StreamObserver
from validator.telemetry.server import Liveness

FIELDS = """
fields:
  - {name: id, type: string}
  - {name: uid, type: uuid}
  - {name: n, type: number, constraints: {maximum: 1e300}}
  - {name: free, type: any}
  - {name: at, type: timestamp}
  - {name: ms, type: timestamp, encoding: epoch_millis}
  - {name: day, type: date}
  - {name: items, type: array, items: {type: object, fields: [{name: sku, type: integer}, {name: size, type: integer}]}}
  - {name: tags, type: array, items: {type: integer}}
"""
SIZED = "['items[].sku', 'items[].size']"
MINUTE = 60_000
UUID = "0a0a0a0a-0000-4000-8000-00000000000a"


class Tables(dict):
    """A row in `late` shows only to one who asks for a fresh read."""

    late, down, fresh_reads = frozenset(), False, 0

    def values(self, target, *, fresh):
        if self.down:
            raise InfrastructureError("it is down")
        self.fresh_reads += fresh
        return self[target.table] | (self.late if fresh else set())


class CheckedStream:
    def __init__(self, *checks, limit=10**6, body=FIELDS, **settings):
        stream = StreamSettings(source="raw", valid="good", quarantine="bad", **settings)
        history = history_of(body + "quality:\n" + "".join(f"  - {{{check}}}\n" for check in checks))
        self.tables, self.clock = Tables(skus={"1", "2"}), FakeClock()
        self.dedup = DedupStore(None, limit, self.clock)
        self.quality = StreamQuality(self.dedup, self.tables, self.clock, ReadOptions())
        self.router = router_for(stream, validator_for(stream, {"counts": history}), TopicConstraints(), self.quality)

    def route(self, events, *, times=None, commit=True, partition=0):
        times = times or [MINUTE] * len(events)
        records = [message(json.dumps(it).encode(), offset=at, timestamp=times[at]) for at, it in enumerate(events)]
        self.routing = self.router.route(Batch({partition: records}, {partition: len(events)}), {"good": 2, "bad": 1})
        if commit:
            self.routing.quality.committed()
        return [output[0] == "good" for output in self.routing.outputs]

    @property
    def totals(self):
        found = self.routing.quality.readings.totals
        return {" ".join((total.name.lower(), *labels)): amount for (total, _, labels), amount in found.items()}


@pytest.mark.parametrize(
    ("check", "events", "totals"),
    [
        ("type: row_count, min: 1", [{}] * 300 + [{"id": 1}], {"checked": 300}),
        ("type: completeness, column: id", [{"id": ""}, {"id": None}, {}], {"checked": 3, "failed": 2}),
        ("type: completeness, column: 'items[].sku'", [{"items": [{"sku": 0}, {}]}, {}], {"checked": 2, "failed": 1}),
        (
            "type: distribution, column: n, z_score: 3",
            [{"n": 3}, {"n": -2}, {"n": 0.5}, {}, {"n": 1e299}],
            {"checked": 3, "sum positive": 3.5, "sum negative": 2, "squares": 13.25},
        ),
        (
            "type: distribution, column: n, shares: {1: {max: 0.5}, 2.50: {max: 0.5}}",
            [{"n": 1}, {"n": 1.0}, {"n": 2.5}, {"n": 7}, {}],
            {"checked": 4, "values 1": 2, "values 2.50": 1},
        ),
        ("type: uniqueness, column: id, threshold: 0.9", [{"id": "a"}] * 3 + [{}], {"checked": 3, "failed": 2}),
        (
            "type: referential_integrity, column: n, ref: skus.id, severity: warning",
            [{"n": 1.0}, {"n": 3}, {}],
            {"checked": 2, "failed": 1},
        ),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"version_field": "v"}], ids=["hot path", "general path"])
def test_a_measure_counts_the_events_that_passed_and_stops_none(check, events, totals, settings):
    checked = CheckedStream(check, **settings)

    assert checked.route(events) == [event != {"id": 1} for event in events]
    assert checked.totals == totals


@pytest.mark.parametrize(
    ("column", "values", "seconds"),
    [
        ("at", ["1970-01-01T01:00:05+01:00", "1970-01-01T00:00:09Z", None], 9),
        ("at", ["1970-01-01t00:00:07.5z", "1970-01-01T00:00:06Z"], 7.5),
        ("ms", [3000, 12_000], 12),
        ("day", ["1970-01-03", "1970-01-02"], 2 * 86_400),
    ],
)
def test_freshness_is_the_newest_time(column, values, seconds):
    checked = CheckedStream(f"type: freshness, column: {column}, max_age: 1h")
    checked.route([{column: value} for value in values])

    assert list(checked.routing.quality.readings.newest.values()) == [seconds]


@pytest.mark.parametrize(
    ("column", "first", "second", "repeats"),
    [
        ("id", {"id": "a"}, {"id": "A"}, False),
        ("id", {"id": "a" * 99 + "b"}, {"id": "a" * 99 + "c"}, False),
        ("id", {"id": "a" * 100}, {"id": "a" * 100}, True),
        ("id", {}, {"id": None}, False),
        ("uid", {"uid": UUID}, {"uid": UUID.upper()}, True),
        ("n", {"n": 7}, {"n": 7.0}, True),
        ("n", {"n": 2**64}, {"n": 2**64 + 1}, False),
        ("at", {"at": "2026-01-01T01:00:00+01:00"}, {"at": "2026-01-01T00:00:00Z"}, True),
        ("at", {"at": "0001-01-01T00:00:00+01:00"}, {"at": "0001-01-01T01:00:00+02:00"}, True),
        ("at", {"at": "9999-12-31T23:59:59-01:00"}, {"at": "9599-12-31T23:59:59-01:00"}, False),
        ("free", {"free": 1}, {"free": "1"}, False),
        ("free", {"free": 1}, {"free": True}, False),
        ("free", {"free": {"a": 1, "b": [2]}}, {"free": {"b": [2.0], "a": 1}}, True),
        ("[id, n]", {"id": "a", "n": 1}, {"id": "a", "n": 1}, True),
        ("[id, n]", {"id": "a1", "n": 1}, {"id": "a", "n": 11}, False),
        ("[id, n]", {"id": "a"}, {"id": "a"}, False),
        ("'items[].sku'", {"items": [{"sku": 1}, {"sku": 2}]}, {"items": [{"sku": 2}]}, True),
        (SIZED, {"items": [{"sku": 1, "size": 1}, {"sku": 1, "size": 2}]}, {"items": [{"sku": 1, "size": 2}]}, True),
        (SIZED, {"items": [{"sku": 1, "size": 1}, {"sku": 2, "size": 2}]}, {"items": [{"sku": 1, "size": 2}]}, False),
    ],
)
def test_what_counts_as_a_repeat(column, first, second, repeats):
    assert CheckedStream(f"type: uniqueness, column: {column}").route([first, second]) == [True, not repeats]


def test_only_a_committed_delivery_takes_a_key():
    checked = CheckedStream("type: uniqueness, column: id", "type: uniqueness, column: uid")

    assert checked.route([{"id": "a"}], commit=False) == [True]
    assert checked.route([{"id": "a", "n": "bad"}, {"id": "a"}, {"id": "a", "uid": UUID}]) == [False, True, False]
    (violation,) = read_evidence(checked.routing.outputs[2][5])[1].violations
    assert (violation.code, violation.path, violation.rule) == ("duplicate", "/id", "uniqueness_id")
    assert checked.route([{"uid": UUID}, {"id": "a"}]) == [True, False]
    assert checked.route([{"id": "a"}], partition=1) == [False]


@pytest.mark.parametrize("limit", [10**6, 300], ids=["in memory", "mostly on disk"])
@pytest.mark.slow
def test_uniqueness_agrees_with_a_search_of_all_that_was_delivered(limit):
    """Records come out of order by up to two windows, a few are far in the future, and some batches are aborted."""
    chance, checked, delivered = (
        random.Random(1),
        CheckedStream("type: uniqueness, column: id, window: 10m", limit=limit),
        {},
    )
    checked.clock.epoch_ms = lambda: now
    for batch in range(150):
        now, checked.clock.now = (100 + batch) * MINUTE, batch * 60
        times = [now - chance.randrange(20 * MINUTE) for _ in range(100)]
        events = [{"id": str(chance.randrange(2000))} for _ in times]
        events[0], times[0] = {"id": f"future {batch}"}, 2 * now
        if batch % 3 == 0:
            checked.route(events[::-1], times=times, commit=False)
        expected = []
        for event, time in zip(events, times, strict=True):
            earlier = delivered.setdefault(event["id"], [])
            expected.append(all(abs(time - other) >= 10 * MINUTE for other in earlier))
            earlier += [time] * expected[-1]

        assert checked.route(events, times=times, partition=batch % 2) == expected

    assert checked.dedup.store.size < sum(map(len, delivered.values())) / 2


def test_versions_with_different_windows_share_their_keys():
    stream = StreamSettings(source="raw", valid="good", quarantine="bad")
    history = history_of(*(f"{FIELDS}quality: [{{type: uniqueness, column: id, window: {it}}}]" for it in ("1h", "2h")))
    quality = StreamQuality(DedupStore(None, 1000, FakeClock()), Tables(), FakeClock(), ReadOptions())
    router = router_for(stream, validator_for(stream, {"counts": history}), TopicConstraints(), quality)
    records = [message(b'{"id": "a"}', headers=[("contract-version", version)]) for version in (b"1", b"2")]

    outputs = router.route(Batch({0: records}, {0: 2}), {"good": 1, "bad": 1}).outputs

    assert [output[0] for output in outputs] == ["good", "bad"]


def test_an_event_with_too_many_combinations_is_refused_and_not_checked_in_part():
    checked = CheckedStream("type: uniqueness, column: ['items[].sku', 'tags[]']")

    assert checked.route([{"items": [{"sku": n} for n in range(400)], "tags": list(range(400))}]) == [False]
    assert [cause.code for cause in checked.routing.violations] == ["too_large"]


def test_a_full_disk_makes_records_wait(monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    checked = CheckedStream("type: uniqueness, column: n", limit=1)
    monkeypatch.setattr("validator.quality.key_store._temporary_file", full)
    checked.route([{"n": 1}, {"n": 2}])

    assert (checked.route([{"n": 1}]), "disk is full" in checked.routing.held[0]) == ([], True)


@pytest.mark.parametrize(("column", "changes", "passed"), ROW_CASES.values(), ids=ROW_CASES)
def test_a_debezium_row_holds_its_key_until_it_is_updated_or_deleted(column, changes, passed):
    checked = CheckedStream(f"type: uniqueness, column: {column}", body=ROWS)

    checked.route(changes[::-1], commit=False)

    assert checked.route(changes) == passed


def test_debeziums_placeholder_is_no_orphan():
    checked = CheckedStream("type: referential_integrity, column: email, ref: skus.id", body=ROWS)

    assert checked.route([change("u", 1, UNCHANGED), change("u", 1, "3")]) == [True, False]


def test_an_orphan_is_one_only_after_a_fresh_read():
    checked = CheckedStream("type: referential_integrity, column: 'items[].sku', ref: skus.id")
    checked.tables.late = {"3"}

    assert checked.route([{"items": [{"sku": 1}]}, {}]) == [True, True]
    assert checked.tables.fresh_reads == 0
    assert checked.route([{"items": [{"sku": sku}, {"sku": 2}]} for sku in (3, 4, 5)]) == [True, False, False]
    assert checked.tables.fresh_reads == 1
    assert {(cause.code, cause.field) for cause in checked.routing.violations} == {("missing_reference", "items")}


@pytest.mark.parametrize(("severity", "outputs"), [("error", []), ("warning", [True])])
def test_a_table_out_of_reach_quarantines_nothing(severity, outputs):
    checked = CheckedStream(f"type: referential_integrity, column: n, ref: skus.id, severity: {severity}")
    checked.tables.down = True

    assert checked.route([{"n": 9}]) == outputs
    (reason,) = (checked.routing.held if severity == "error" else checked.quality.not_run()).values()
    assert reason.endswith("needs the table 'skus': it is down")


def test_a_check_without_its_table_is_reported_as_not_run():
    checked = CheckedStream("type: referential_integrity, column: n, ref: users.id")

    assert (checked.route([{"n": 9}]), checked.totals) == ([True], {"checked": 0, "failed": 0})
    assert "--references users=" in checked.quality.not_run()["counts", "referential_integrity_n"]


@pytest.mark.slow
def test_a_million_bad_names_and_values_add_no_series():
    checks = ("type: distribution, column: 'tags[]', shares: {a: {max: 1}}", "type: uniqueness, column: 'tags[]'")
    body = "additional_fields: warn\nfields:\n  - {name: tags, type: array, items: {type: string}}\n"
    checked, metrics = CheckedStream(*checks, body=body), Metrics()
    observer = StreamObserver("s", metrics, Liveness(timedelta(seconds=30)))
    observer.contracts_in_force(checked.router.validator.contracts)

    def series_after(starts):
        for start in starts:
            names = [f"x{n}" for n in range(start, start + 5000)]
            checked.route([dict.fromkeys(names, 1), {"tags": [f"v{name}" for name in names]}])
            routing = checked.routing
            observer.committed(
                BatchReport(routing.records, routing.violations, 0, 0, 0, 0, 1, routing.quality.readings)
            )
        return {(it.name, *it.labels.values()) for family in metrics.registry.collect() for it in family.samples}

    assert series_after([0]) == series_after(range(5000, 500_000, 5000))
    labels = {"stream": "s", "contract": "counts", "check": "distribution_tags[]"}
    assert metrics.registry.get_sample_value("validator_quality_checked_total", labels) == 500_000
