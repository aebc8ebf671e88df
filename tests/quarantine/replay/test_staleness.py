"""A replay overwrites no newer state, and revives no deleted row."""

import json
import time

import pytest

from tests.support.framed import as_json, change
from tests.support.quarantines import FIX, PAYMENTS, payment
from tests.support.topics import Record
from validator.errors import UsageError
from validator.kafka.sinks import Sink
from validator.quarantine.replay import staleness

COMPACTED = {"cleanup.policy": "compact"}
UNAVAILABLE = "__debezium_unavailable_value"


def update(key, number, amount, time_ms=0):
    return Record(None if amount is None else payment(number, amount), key, timestamp=time_ms)


def arrives_during_the_write(incident, monkeypatch, records):
    produce = Sink._produce

    def overtaken(*arguments):
        monkeypatch.undo()
        for topic in (incident.source, incident.valid):
            incident.kafka.produce(topic, records)
        produce(*arguments)

    monkeypatch.setattr(Sink, "_produce", overtaken)


def test_the_order_in_the_source_decides_whatever_the_timestamps_say(new_incident):
    incident, now = new_incident(valid=COMPACTED), int(time.time() * 1000)
    incident.send(
        [
            *(update(b"overwritten", 0, "1", now), update(b"overwritten", 1, 1, now - 5000)),
            *(update(b"deleted", 2, "1", now), update(b"deleted", 3, None, now)),
            *(update(b"latest", 4, 1, now), update(b"latest", 5, "1", now - 5000)),
            *(update(b"twice", 6, "1", now), update(b"twice", 7, "1", now)),
            *(update(b"later one hopeless", 8, "1"), update(b"later one hopeless", 9, "x")),
            *(update(b"later one replayed", 10, "1"), update(b"later one replayed", 11, "1")),
        ]
    )
    incident.command("replay", *FIX, "--where", "raw.id == 11")

    report = incident.report("replay", *FIX, "--batch-records", "2")

    assert report["superseded"] == 3
    assert [json.loads(each.value)["id"] for each in incident.replayed()] == [11, 5, 6, 7, 8]
    assert incident.report("replay", *FIX, "--semantics", "events", "--dry-run")["replayed"] == 3
    assert incident.report("replay", *FIX, "--allow-stale")["replayed"] == 3


def test_once_the_source_has_expired_the_valid_topic_decides_and_an_unknown_order_holds_back(new_incident):
    incident, now = new_incident(valid=COMPACTED), int(time.time() * 1000)
    long_ago = now - 3 * 24 * 3600 * 1000
    incident.send(
        [
            *(update(b"deleted", 0, "1", now - 9), update(b"deleted", 1, None, now - 8)),
            *(update(b"latest", 2, 1, long_ago - 1), update(b"latest", 3, "1", long_ago)),
            update(b"new", 4, "1", now),
            update(b"its tombstone could be gone", 5, "1", long_ago),
            *(update(b"later one replayed", 6, "1", now), update(b"later one replayed", 7, "1", now)),
        ]
    )
    incident.command("replay", *FIX, "--where", "raw.id == 7")
    incident.expire(incident.source)

    report = incident.report("replay", *FIX)

    assert incident.replayed_ids() == [3, 4, 7]
    assert [(it["count"], it["reason"][:13]) for it in report["reasons"]] == [
        (2, "its key has s"),
        (1, "it is so old "),
    ]


def test_an_update_that_arrives_while_the_replay_writes_wins(new_incident, kafka, monkeypatch):
    incident = new_incident(valid=COMPACTED)
    incident.send([update(b"a", 0, "1"), update(b"b", 1, "1")])
    arrives_during_the_write(incident, monkeypatch, [update(b"a", 2, None)])

    assert incident.report("replay", *FIX)["superseded"] == 1
    assert [(each.key, each.value is None) for each in kafka.read(incident.valid)] == [(b"a", True), (b"b", False)]


def test_unless_the_stream_says_events_a_later_record_holds_an_earlier_one_back(incident):
    incident.send([update(b"a", 0, "1"), update(b"a", 1, 1), update(b"b", 2, "1"), update(b"b", 3, None)])

    result = incident.command("replay", *FIX)

    assert (result.exit_code, incident.replayed()) == (1, [])
    assert "--semantics events" in result.stdout
    assert "discard --superseded" in result.stdout
    assert incident.report("replay", *FIX, "--semantics", "events")["replayed"] == 2


def row(number, amount):
    return {"id": number, "amount": amount}


def debezium(op, after=None, before=None, *, key=None, table="payments", partition=0, time_ms=0):
    value = as_json(change(op, after, before) | {"source": {"table": table}})
    return Record(value, key, partition=partition, timestamp=time_ms)


def test_a_primary_key_tells_which_records_update_the_same_thing(new_incident):
    incident = new_incident(contract=f"primary_key: [id]\n{PAYMENTS}")
    incident.send(
        [
            *(payment(0, "1"), payment(0)),
            *(payment("1", "1"), payment(1)),
            *(Record(payment(2, "1"), b"one key"), Record(payment(2), b"another")),
            *(payment(3), payment(3, "1")),
            *(payment(-4, "1"), payment(4)),
        ]
    )
    assert incident.report("summary")["superseded"] == 3

    report = incident.report("replay", *FIX, "--set", "id=int(value) < 0 ? -int(value) : int(value)")

    assert (report["superseded"], incident.replayed_ids()) == (4, [3])


def test_a_debezium_delete_or_truncate_keeps_the_row_away(new_incident):
    incident, now = (
        new_incident(2, contract=f"envelope: debezium\nprimary_key: [id]\n{PAYMENTS}"),
        time.time_ns() // 10**6,
    )
    incident.send(
        [
            debezium("c", row(0, "1"), key=b"0", time_ms=now - 9),
            debezium("c", row(1, "1"), key=b"1", partition=1, time_ms=now - 9),
            debezium("c", row(2, "1"), key=b"2", table="refunds", time_ms=now - 9),
            debezium("t", time_ms=now - 5),
            debezium("c", row(3, "1"), key=b"3", partition=1, time_ms=now),
            *(debezium("c", row(4, "1"), time_ms=now), debezium("d", None, row(4, 1), time_ms=now)),
        ]
    )

    assert incident.report("replay", *FIX)["superseded"] == 3
    assert sorted(record.key for record in incident.replayed()) == [b"2", b"3"]


def test_a_quarantined_truncate_does_not_remove_later_rows(new_incident):
    incident = new_incident(contract=f"envelope: debezium\n{PAYMENTS}")
    incident.send([debezium("t")], "--max-record-bytes", "10")
    incident.send([debezium("c", row(0, 1), key=b"0")])

    report = incident.report("replay", "--max-record-bytes", "1KB")

    assert (report["replayed"], report["superseded"]) == (0, 1)
    assert incident.report("discard", "--superseded", "--reason", "x")["left_open"] == 1


def test_superseded_records_are_counted_shown_and_discarded(incident):
    incident.send([update(b"a", 0, "x"), update(b"a", 1, 1), update(b"b", 2, "1")])

    assert "1  superseded by a later record" in incident.command("summary").stdout
    assert [line.get("superseded", {}).get("kind") for line in incident.lines()] == ["superseded", None]
    assert [line["source"]["offset"] for line in incident.lines("--superseded")] == [0]
    assert incident.command("discard", "--superseded", "--reason", "replaced").exit_code == 0
    assert [line["source"]["offset"] for line in incident.lines()] == [2]
    with pytest.raises(UsageError, match="no record replaces another"):
        incident.command("show", "--superseded", "--semantics", "events")


def test_a_summary_reads_a_long_source_only_when_asked(incident, monkeypatch):
    monkeypatch.setattr(staleness, "_QUICK_OFFSETS", 3)
    incident.send([update(b"a", 0, "x"), *[update(b"a", 1, 1)] * 3])

    assert incident.report("summary")["superseded"] is None
    assert incident.report("summary", "--superseded")["superseded"] == 1


def final_rows(incident):
    """Applies the valid topic as a sink does, which keeps a column's old value where it finds the placeholder."""
    rows = {}
    for record in incident.kafka.read(incident.valid):
        after = json.loads(record.value)["after"]
        rows.setdefault(record.key, {}).update({name: it for name, it in after.items() if it != UNAVAILABLE})
    return {key: (it["amount"], it["note"]) for key, it in rows.items()}


def versions(key, *rows):
    return [debezium("u", {"id": 0, "amount": amount, "note": note}, key=key) for amount, note in rows]


@pytest.mark.parametrize("source_expired", [False, True])
def test_a_column_that_later_updates_lack_is_merged_and_not_discarded(new_incident, source_expired):
    incident, now = new_incident(contract=f"envelope: debezium\n{PAYMENTS}"), time.time_ns() // 10**6
    records = [
        *versions(b"lacking", (1, "old"), ("x", "new"), (3, UNAVAILABLE), (4, UNAVAILABLE)),
        *versions(b"twice", (1, "old"), ("x", "new"), ("x", "newer"), (4, UNAVAILABLE)),
        *versions(b"set since", (1, "old"), ("x", "new"), (3, "newer"), (4, UNAVAILABLE)),
        *versions(b"not changed", (1, "old"), ("x", UNAVAILABLE), (3, UNAVAILABLE)),
    ]
    incident.send([record._replace(timestamp=now + number) for number, record in enumerate(records)])
    if source_expired:
        incident.expire(incident.source)

    summary = incident.report("summary")
    discarded = incident.command("discard", "--superseded", "--reason", "replaced")
    merged = incident.report("replay", "--merge")

    assert (summary["superseded"], summary["partly_superseded"]) == (2, 3)
    assert discarded.exit_code == 1
    assert "Discarded 2 records.\n  3 left open" in discarded.stdout
    assert (merged["replayed"], incident.counts()["open"]) == (3, 0)
    assert final_rows(incident) == {
        b"lacking": (4, "new"),
        b"twice": (4, "newer"),
        b"set since": (4, "newer"),
        b"not changed": (3, "old"),
    }


def test_a_merge_builds_on_the_repaired_form_of_a_later_update(new_incident):
    incident = new_incident(contract=f"envelope: debezium\n{PAYMENTS}")
    incident.send(versions(b"k", (1, "old"), ("2", "new"), ("3", UNAVAILABLE)))
    incident.command("replay", *FIX, "--position", "0:2")

    assert "replay --merge" in incident.command("replay", *FIX).stdout
    assert incident.report("replay", "--merge")["replayed"] == 1
    assert final_rows(incident) == {b"k": (3, "new")}


def test_a_merge_does_not_overwrite_an_update_that_arrives_meanwhile(new_incident, monkeypatch):
    incident = new_incident(contract=f"envelope: debezium\n{PAYMENTS}")
    incident.send(versions(b"k", (1, "old"), ("x", "new"), (3, UNAVAILABLE)))
    arrives_during_the_write(incident, monkeypatch, versions(b"k", (4, UNAVAILABLE)))

    assert [incident.report("replay", "--merge")["replayed"] for _ in range(2)] == [0, 1]
    assert final_rows(incident) == {b"k": (4, "new")}
