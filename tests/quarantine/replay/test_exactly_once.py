"""However replays overlap, crash or compete, each record is delivered once."""

import json
from contextlib import suppress

import pytest
from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import NewTopic

from tests.support.quarantines import FIX, payment
from tests.support.topics import Record
from tests.support.waiting import wait_until
from validator.errors import UsageError
from validator.gate.session import SessionLost
from validator.kafka.sinks import TransactionalSink


def test_overlapping_filters_and_a_repeat(new_incident):
    incident = new_incident(3)
    amounts = {0: 1, 1: "2", 2: "3", 3: "x"}
    incident.send([Record(payment(n, amounts[n % 4]), partition=n % 3) for n in range(120)])

    first = incident.report("replay", *FIX, "--where", "raw.id < 80")
    second = incident.report("replay", *FIX, "--where", "raw.id >= 40")
    discarded = incident.report("discard", "--position", "0", "--reason", "no amount")
    again = incident.report("replay", *FIX)

    assert [(it["replayed"], it["unrepaired"]) for it in (first, second, again)] == [(40, 20), (20, 20), (0, 20)]
    assert discarded["discarded"] == 10
    assert incident.replayed_ids() == [n for n in range(120) if n % 4 in (1, 2)]
    assert incident.counts() == incident.independent_counts() == {"open": 20, "replayed": 60, "discarded": 10}


def test_a_replay_killed_inside_a_transaction_and_run_again(new_incident, start_validator, kafka):
    incident = new_incident(2)
    incident.plant(3000)
    replay = start_validator("quarantine", "replay", *incident.flags, *FIX, "--batch-records", "10")
    replay.wait_until(lambda: sum(kafka.end_offsets(incident.valid).values()) > 100, "some commits")

    def killed_inside():
        with replay.frozen():
            written = len(kafka.read(incident.valid, "read_uncommitted"))
            stable = kafka.end_offsets(incident.valid, IsolationLevel.READ_COMMITTED)
            if inside := stable != kafka.end_offsets(incident.valid):
                replay.kill()
            return inside and written

    written = replay.wait_until(killed_inside, "an open transaction", interval=0.003)
    rest = incident.report("replay", *FIX)

    assert 0 < 3000 - rest["replayed"] <= written < 3000
    assert incident.replayed_ids() == list(range(3000))
    assert incident.counts() == incident.independent_counts() == {"open": 0, "replayed": 3000, "discarded": 0}


def test_two_at_once_each_finish_their_own_records(new_incident, start_validator, kafka):
    incident = new_incident(2)
    incident.plant(900)
    replay = ("quarantine", "replay", *incident.flags, *FIX, "--format", "json", "--batch-records", "50")
    first = start_validator(*replay, "--where", "raw.id < 600", "--rate", "150", "--instance", "a", "--group", "a")
    first.wait_until(lambda: any(kafka.end_offsets(incident.valid).values()), "a first commit", interval=0.01)

    # The first replay is paused, so that the second surely takes the id while the first still has work to do.
    with first.frozen():
        second = start_validator(*replay, "--where", "raw.id >= 300", "--rate", "600", "--instance", "b")
        second.wait_until(lambda: max(incident.replayed_ids(), default=0) >= 600, "the second's commits")

    assert (first.wait(), second.wait()) == (0, 0)
    reports = [json.loads(process.stdout) for process in (first, second)]
    assert sum(report["replayed"] for report in reports) == 900
    assert reports[0]["closed_otherwise"] or reports[0]["chosen"] < 600
    assert incident.replayed_ids() == list(range(900))
    assert incident.counts() == incident.independent_counts() == {"open": 0, "replayed": 900, "discarded": 0}


def test_a_commit_whose_response_was_lost_is_not_repeated(incident, monkeypatch):
    incident.plant(20)
    commit = TransactionalSink.commit

    def unanswered(*arguments):
        monkeypatch.undo()
        commit(*arguments)
        raise SessionLost("no answer")

    monkeypatch.setattr(TransactionalSink, "commit", unanswered)

    assert incident.report("replay", *FIX, "--batch-records", "10")["replayed"] == 20
    assert incident.replayed_ids() == list(range(20))


def test_a_signal_ends_it_between_transactions_with_a_report(incident, start_validator, kafka):
    incident.plant(1000)
    replay = start_validator("quarantine", "replay", *incident.flags, *FIX, "--rate", "20", "--format", "json")
    replay.wait_until(lambda: kafka.end_offsets(incident.valid)[0], "a first commit")

    assert replay.stop() == 1
    report = json.loads(replay.stdout)
    assert report["stopped"]
    assert 0 < report["replayed"] == len(incident.replayed()) < 1000


def test_a_re_created_quarantine_topic_repeats_no_record(incident, kafka):
    incident.plant(2)
    old = kafka.read(incident.quarantine)
    incident.command("replay", *FIX)
    kafka.admin.delete_topics([incident.quarantine])[incident.quarantine].result()

    def is_made():
        with suppress(KafkaException):
            kafka.admin.create_topics([NewTopic(incident.quarantine, 1)])[incident.quarantine].result()
        with suppress(KafkaException):
            return kafka.end_offsets(incident.quarantine) == {0: 0}

    wait_until(is_made)
    # New records at the old offsets, a second copy of each, and the old ones once more.
    incident.plant(2)
    kafka.produce(incident.quarantine, [*kafka.read(incident.quarantine), *old])

    report = incident.report("replay", *FIX)

    assert (report["chosen"], report["replayed"], report["closed_otherwise"]) == (4, 2, 2)
    assert incident.replayed_ids() == [0, 1, 2, 3]


@pytest.mark.parametrize("config", [{}, {"retention.ms": "-1", "retention.bytes": "1000000"}])
def test_a_ledger_that_could_forget_is_refused(incident, kafka, config):
    incident.plant(1)
    kafka.admin.create_topics([NewTopic(incident.ledger, 1, config=config)])[incident.ledger].result()
    wait_until(lambda: incident.ledger in kafka.admin.list_topics(timeout=10).topics)

    for command in (["summary"], ["replay", *FIX], ["discard", "--all", "--reason", "x"], ["purge"]):
        with pytest.raises(UsageError, match=r"would forget.*Set its retention.ms and retention.bytes to -1"):
            incident.command(*command)
    assert incident.replayed() == []


def test_a_ledger_that_has_forgotten_is_refused(incident, kafka):
    incident.plant(1)
    incident.command("replay", *FIX)
    wait_until(lambda: kafka.end_offsets(incident.ledger)[0] == 2)
    for answer in kafka.admin.delete_records([TopicPartition(incident.ledger, 0, 1)]).values():
        answer.result()

    with pytest.raises(UsageError, match="has lost its oldest entries"):
        incident.command("replay", *FIX)
    assert incident.replayed_ids() == [0]
