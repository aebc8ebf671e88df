"""`ordering: key` on real Kafka, through the command line."""

import json
import logging
import threading
from contextlib import closing

import pytest

from tests.support.patterns import Family, events, samples, wait_for
from tests.support.quarantines import FIX, PAYMENTS, Incident, payment
from tests.support.topics import Record
from validator.gate.session import SessionLost
from validator.kafka.sinks import Fencings, TransactionalSink
from validator.quarantine import discard
from validator.quarantine.replay.report import Release
from validator.quarantine.replay.staleness import StalenessGuard
from validator.quarantine.storage.ledger_topic import ledger_clients
from validator.settings.model import Settings, StreamSettings

ORDERED = ("--ordering", "key")
BAD = "1.5"
NO_EXPIRY = {"retention.ms": -1}


@pytest.fixture
def incident(kafka, tmp_path):
    (tmp_path / "contracts").mkdir()
    return lambda *more, **options: Incident(kafka, tmp_path / "contracts", *more, quarantine=NO_EXPIRY, **options)


@pytest.fixture
def start_gate(start_validator):
    def start(stream, *flags):
        quick = ("-X", "consumer.heartbeat.interval.ms=100", "--metrics-port", "0")
        return start_validator("run", *stream.flags, *ORDERED, *quick, *flags)

    return start


def records(text):
    """Each word is a key's letter and an id. A `!` makes the record invalid, and `-` is a tombstone."""
    return [
        Record(
            None if word[1] == "-" else payment(int(word[1:].rstrip("!")), BAD if "!" in word else 1), word[:1].encode()
        )
        for word in text.split()
    ]


def delivered(stream):
    found = stream.kafka.read(stream.valid)
    return " ".join(f"{(it.key or b'').decode()}{json.loads(it.value)['id'] if it.value else '-'}" for it in found)


def test_a_replay_releases_up_to_the_next_invalid_record_while_the_gate_is_stopped(incident):
    stream = incident()
    stream.send(records("a0 a1! b2 a3 a- a5! a6 b7"), *ORDERED)

    assert delivered(stream) == "a0 b2 b7"
    (reason,) = json.loads(stream.kafka.read(stream.quarantine)[1].header("validator.violations"))
    assert (reason["code"], reason["message"]) == (
        "held",
        f"waits for {stream.source}:0:1, an earlier record of its key",
    )
    summary = stream.report("summary")
    assert (summary["open"], summary["held"], summary["expired"]) == (5, 3, 0)
    assert [(it["code"], it["count"], it["waiting"]) for it in summary["causes"]] == [("type", 2, 3), ("held", 3, 0)]
    assert "3 later records of the same keys" in stream.command("summary").stdout

    later = stream.report("replay", *FIX, "--position", "0:5")
    assert (later["replayed"], later["waiting"], later["released"]) == (0, 1, 0)
    dry = stream.report("replay", *FIX, "--dry-run")
    assert (dry["chosen"], dry["replayed"], dry["released"], delivered(stream)) == (2, 2, 3, "a0 b2 b7")

    first = stream.report("replay", "--set", "amount=7", "--position", "0:1")
    assert (first["replayed"], first["released"], delivered(stream)) == (1, 2, "a0 b2 b7 a1 a3 a-")
    # The repair was meant for the invalid record alone.
    assert stream.kafka.read(stream.valid)[4].value == payment(3)

    stream.send(records("a8 b9"), *ORDERED)
    assert stream.report("replay", *FIX)["released"] == 2
    stream.send(records("a10"), *ORDERED)
    assert delivered(stream) == "a0 b2 b7 a1 a3 a- b9 a5 a6 a8 a10"
    assert stream.counts() == stream.independent_counts() == {"open": 0, "replayed": 6, "discarded": 0}


def test_a_discard_takes_a_held_record_only_if_it_names_it_and_releases_the_rest(incident):
    stream = incident()
    stream.send(records("a0! a1 a2 a3"), *ORDERED)

    named = stream.report("discard", "--position", "0:2", "--reason", "sent in error")
    rest = stream.report("discard", "--key", "a", "--reason", "beyond repair")

    assert [(it["discarded"], it["released"]) for it in (named, rest)] == [(1, 0), (1, 2)]
    assert delivered(stream) == "a1 a3"


def test_a_running_gate_releases_what_a_command_left_and_then_lets_the_key_flow(incident, start_gate, monkeypatch):
    stream = incident()
    gate = start_gate(stream, "--breaker-rate", "0.5", "--breaker-min-records", "1")
    stream.kafka.produce(stream.source, records("b0 a1! a2 a3 a4"))
    gate.wait_until(lambda: samples(gate, "validator_held_records") == [3], "the gauge")
    assert sum(samples(gate, "validator_records_total", 'outcome="quarantined"')) == 1
    assert sum(samples(gate, "validator_records_total", 'outcome="held"')) == 3
    assert sum(samples(gate, "validator_violations_total")) == 1
    assert len(samples(gate, "validator_oldest_held_timestamp_seconds")) == 1

    # The command ends as if it had died after its first commit.
    monkeypatch.setattr(discard, "release_after_discard", lambda *_, **__: Release())
    stream.report("discard", "--code", "type", "--reason", "beyond repair")
    stream.kafka.produce(stream.source, records("a5"))
    gate.wait_until(lambda: delivered(stream).endswith("a5"), "the release")
    gate.wait_until(lambda: samples(gate, "validator_held_records") == [0], "the gauge")
    stream.kafka.produce(stream.source, records("a6"))
    gate.wait_until(lambda: delivered(stream).endswith("a6"), "the live record")

    assert delivered(stream) == "b0 a2 a3 a4 a5 a6"
    assert stream.kafka.read(stream.valid)[-1].header("validator.replayed") is None
    assert samples(gate, "validator_oldest_held_timestamp_seconds") == []
    assert gate.stop() == 0


def test_a_replay_goes_on_behind_what_another_has_just_delivered(incident, monkeypatch):
    stream = incident()
    stream.send(records("a0! a1 a2! a3"), *ORDERED)

    def let_another_go_first(guard):
        monkeypatch.undo()
        stream.command("replay", *FIX, "--position", "0:0")
        return guard._settled_valid()

    monkeypatch.setattr(StalenessGuard, "_settled_valid", let_another_go_first)
    report = stream.report("replay", *FIX)

    assert (report["replayed"], report["released"], report["superseded"], report["not_released"]) == (1, 1, 0, [])
    assert delivered(stream) == "a0 a1 a2 a3"


def test_a_partition_pauses_at_the_limit_and_goes_on_once_records_are_closed(incident, start_gate):
    stream = incident()
    stream.kafka.produce(stream.source, records("a0! a1 b2 a3 b4"))
    gate = start_gate(stream, "--ordering-limit", "2")

    (paused, *_) = gate.wait_until(
        lambda: [it for it in events(gate, "stream paused") if "limit" in it["reason"]], "it"
    )
    assert "ordering_limit of 2 open records" in paused["reason"]
    assert delivered(stream) == "b2"

    stream.report("replay", *FIX)
    gate.wait_until(lambda: delivered(stream) == "b2 a0 a1 a3 b4", "the rest")


def test_records_without_a_key_are_held_by_their_primary_key(incident):
    stream = incident(contract=f"primary_key: [id]\n{PAYMENTS}")
    stream.send([Record(value) for value in (payment(1, BAD), b"{", payment(2))], *ORDERED)
    stream.send([Record(payment(1, 5)), Record(payment(3))], *ORDERED)

    assert delivered(stream) == "2 3"
    assert stream.report("replay", *FIX, "--code", "type")["released"] == 1
    assert [json.loads(it.value)["amount"] for it in stream.replayed()] == [1.5, 5]


def test_a_record_that_was_overtaken_before_the_setting_was_on_is_still_superseded(incident):
    stream = incident()
    stream.send(records("a0! a1 b2!"))
    stream.send(records("a3 b4"), *ORDERED)
    # The gate has yet to read this one, and will hold it if it has to.
    stream.kafka.produce(stream.source, records("b5"))

    replay = stream.report("replay", *FIX)
    assert (replay["replayed"], replay["superseded"], replay["released"]) == (1, 1, 1)
    assert stream.report("discard", "--superseded", "--reason", "replaced")["released"] == 1
    assert delivered(stream) == "a1 b2 b4 a3"


def test_once_the_setting_is_off_a_held_record_follows_unless_it_was_overtaken(incident):
    stream = incident()
    stream.send(records("a0! a1 b2! b3"), *ORDERED)
    stream.send(records("b4"))

    report = stream.report("discard", "--code", "type", "--reason", "beyond repair")

    assert [it["position"] for it in report["not_released"]] == [f"{stream.source}:0:3"]
    assert delivered(stream) == "b4 a1"


def test_a_held_record_takes_its_unique_key_only_when_it_is_released(incident):
    unique = "quality:\n  - {name: one_each, type: uniqueness, column: id, window: 1h, severity: error}\n"
    stream = incident(contract=PAYMENTS + unique)
    stream.send(records("a0! a1 a2 a3 b2"), *ORDERED)

    report = stream.report("replay", *FIX)

    assert delivered(stream) == "b2 a0 a1"
    assert [it["position"] for it in report["not_released"]] == [f"{stream.source}:0:2"]
    assert stream.report("replay", "--key", "c", "--allow-duplicates")["released"] == 0
    assert stream.report("discard", "--position", "0:2", "--reason", "a repeat")["released"] == 1


def test_a_held_record_is_upgraded_from_the_version_that_it_was_held_in(incident):
    cents = "fields: [{name: id, type: integer}, {name: amount, type: decimal}]\n"
    stream, flags = incident(contract=cents), (*ORDERED, "--upgrade-to", "2")
    stream.write_contract(2, cents + "upgrade: {set: {amount: event.amount / 100}}\n")
    stream.send([Record(payment(0, BAD), b"a"), Record(payment(1, 250), b"a")], *flags, "--version", "1")
    # The producers have moved on to euros, and they name no version.
    stream.send([Record(payment(2, 3), b"a")], *flags, "--version", "2")

    assert stream.report("discard", "--code", "type", "--reason", "beyond repair")["released"] == 2
    found = [(json.loads(it.value)["amount"], it.header("contract-version")) for it in stream.replayed()]
    assert found == [(2.5, b"2.0.0"), (3, b"2.0.0")]


def test_a_key_stays_in_order_when_the_quarantine_grows_and_records_go_by_key(kafka, incident):
    stream, flags = incident(2), (*ORDERED, "--partitioning", "key")
    kafka.recreate(stream.quarantine, 1)
    kafka.configure(stream.quarantine, NO_EXPIRY)
    stream.send([it._replace(partition=1) for it in records("a0! a1")], *flags)
    kafka.grow(stream.quarantine, 2)
    stream.send([it._replace(partition=1) for it in records("a2 a3")], *flags)

    assert [it.partition for it in kafka.read(stream.quarantine)] == [0, 0, 1, 1]
    assert stream.report("replay", *FIX)["released"] == 3
    assert delivered(stream) == "a0 a1 a2 a3"


def test_a_reset_delivers_the_released_records_again(incident):
    stream = incident()
    stream.send(records("a0 a1! a2"), *ORDERED)
    stream.report("discard", "--code", "type", "--reason", "beyond repair")
    # Only the ledger still knows that the invalid record is closed.
    stream.command("purge")

    stream.reset("earliest")
    stream.send([], *ORDERED)

    assert delivered(stream) == "a0 a2 a0 a2"


def test_a_gate_whose_ledger_is_lost_forwards_nothing(incident, start_gate):
    stream = incident()
    stream.send(records("a0! a1 b0! b1"), *ORDERED)
    stream.report("replay", *FIX, "--key", "a")
    stream.delete(stream.ledger)
    stream.kafka.produce(stream.source, records("a2"))

    gate = start_gate(stream)
    gate.wait_until(lambda: any("reset-ledger" in it["reason"] for it in events(gate, "stream paused")), "the pause")
    assert delivered(stream) == "a0 a1"

    assert "--code held" in stream.command("reset-ledger", "--reason", "deleted by mistake").stdout
    gate.wait_until(lambda: delivered(stream) == "a0 a1 a2", "the stream to go on")


def test_a_release_that_a_command_fences_logs_no_error(kafka, caplog):
    stream = StreamSettings(source="raw", valid=kafka.topic("valid"), quarantine=kafka.name("bad"))
    clients = ledger_clients(Settings(bootstrap_servers=kafka.bootstrap_servers, contracts="-"), stream)
    release, command = (TransactionalSink(clients, threading.Event(), Fencings(clients)) for _ in range(2))
    with caplog.at_level(logging.DEBUG, "librdkafka"), closing(release), closing(command):
        for sink in (release, command):
            sink.load_metadata([stream.valid])
            sink.start()
        with pytest.raises(SessionLost):
            release.commit([(stream.valid, 0, None, b"", 0, None)], [], None)
        release.producer.poll(0)

    assert {it.levelname for it in caplog.records if "fenced" in it.getMessage()} == {"DEBUG"}


def test_a_quarantine_that_would_delete_held_records_is_refused(incident, validator):
    stream = incident()
    stream.kafka.configure(stream.quarantine, {"retention.ms": 3_600_000})

    result = validator("run", *stream.flags, *ORDERED, "--exit-at-end")

    assert (result.code, "would delete held records" in " ".join(result.err.split())) == (2, True)


@pytest.mark.parametrize("flag", ["--delivery=at-least-once", "--oversized=omit"])
def test_a_setting_that_could_break_the_order_is_refused(validator, flag):
    topics = ("--source=raw", "--valid=good", "--quarantine=bad", "--contracts=.")
    result = validator("run", *topics, *ORDERED, flag)

    assert (result.code, "`ordering: key` cannot be kept with" in result.err) == (2, True)


def test_the_topics_of_a_pattern_share_a_quarantine_but_no_keys(kafka, tmp_path, start_validator):
    family = Family(kafka, tmp_path, start_validator)
    one, two = family.add("one"), family.add("two")
    kafka.produce(one.source, [Record(b'{"n": -1}', b"a"), Record(b'{"n": 1}', b"a")])
    gate = family.start(family.pattern(ordering="key", quarantine=f"{family.prefix}.bad"))
    wait_for(gate, one)
    kafka.produce(two.source, [Record(b'{"n": 2}', b"a")])
    wait_for(gate, two)
    gate.wait_until(lambda: samples(gate, "validator_held_records", one.source) == [1], "the gauge")

    assert (one.values(one.valid), two.values(two.valid)) == ([], [b'{"n": 2}'])
