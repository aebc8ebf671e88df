"""A ledger that is gone or incomplete never reopens a record unnoticed."""

import json

import pytest

from tests.support.quarantines import FIX, payment
from tests.support.topics import Record
from validator.errors import UsageError

FOR_EVER = {"retention.ms": "-1"}
COMMANDS = (
    ["summary"],
    ["show"],
    ["replay", *FIX],
    ["replay", "--dry-run"],
    ["discard", "--all", "--reason=x"],
    ["purge"],
)


def close_two_of_three(incident):
    incident.plant(3)
    incident.command("discard", "--key", "0", "--reason", "erasure request")
    incident.command("replay", *FIX, "--key", "1")
    return [record._replace(offset=-1) for record in incident.kafka.read(incident.ledger)]


def write_ledger_without_a_checkpoint(incident):
    """Discards record 0 the way a release without checkpoints did."""
    incident.plant(2)
    resolution = {"state": "discarded", "run": "5f0c2a9e71b4", "by": "ann", "at": 1, "reason": "erasure", "repairs": []}
    entry = {"ledger": 1, "closure": resolution, "topic": incident.source, "partition": 0}
    incident.kafka.create(incident.ledger, FOR_EVER)
    incident.kafka.produce(
        incident.ledger, [Record(json.dumps(entry | {"records": [[0, 1_700_000_000_000]]}).encode(), b"k")]
    )


@pytest.mark.parametrize("kept", [None, slice(0), slice(1), slice(1, 2)], ids=["deleted", "empty", "stale", "partial"])
def test_every_command_refuses_a_missing_or_different_ledger(incident, kept):
    entries = close_two_of_three(incident)
    incident.delete(incident.ledger)
    if kept is not None:
        incident.kafka.create(incident.ledger, FOR_EVER)
        incident.kafka.produce(incident.ledger, entries[kept])

    for command in COMMANDS if kept is None else COMMANDS[:3:2]:
        with pytest.raises(UsageError, match=r"would be open again.*reset-ledger"):
            incident.command(*command)

    assert incident.replayed_ids() == [1]


def test_a_full_copy_of_the_ledger_is_accepted(incident):
    entries = close_two_of_three(incident)
    incident.delete(incident.ledger)
    incident.kafka.create(incident.ledger, FOR_EVER)
    incident.kafka.produce(incident.ledger, entries)

    assert incident.counts() == {"open": 1, "replayed": 1, "discarded": 1}
    with pytest.raises(UsageError, match="needs no reset"):
        incident.command("reset-ledger", "--reason", "x")


@pytest.mark.parametrize("is_deleted", [True, False])
def test_a_reset_closes_what_the_valid_topic_shows_as_replayed(incident, is_deleted):
    close_two_of_three(incident)
    if is_deleted:
        incident.delete(incident.ledger)
    else:
        incident.expire(incident.ledger, before=1)
    assert incident.report("reset-ledger", "--reason", "lost", "--dry-run")["open"] == 2
    with pytest.raises(UsageError):
        incident.command("summary")

    assert "Discard those again" in incident.command("reset-ledger", "--reason", "lost").stdout

    incident.command("discard", "--key", "0", "--reason", "erasure request")
    incident.command("replay", *FIX)
    assert incident.replayed_ids() == [1, 2]


@pytest.mark.parametrize("first_use", ["run", "replay"])
def test_an_older_ledger_is_accepted_and_its_later_loss_is_noticed(incident, first_use):
    write_ledger_without_a_checkpoint(incident)
    assert incident.counts() == {"open": 1, "replayed": 0, "discarded": 1}
    if first_use == "run":
        incident.send([payment(7)])
    else:
        assert incident.report("replay")["failing"] == 1

    incident.delete(incident.ledger)

    with pytest.raises(UsageError, match="was deleted"):
        incident.command("replay", *FIX)


def test_the_ledger_is_as_durable_as_the_source(new_incident):
    incident = new_incident(source={"flush.messages": "7"})
    incident.plant(1)
    incident.command("replay", *FIX)

    assert incident.kafka.config(incident.ledger)["flush.messages"] == "7"
