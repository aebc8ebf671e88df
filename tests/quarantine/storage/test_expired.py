"""An open record that the quarantine loses is counted, and a closed one that leaves is not."""

from tests.support.quarantines import FIX, payment


def bad(*numbers):
    return [payment(number, "1") for number in numbers]


def counts(incident):
    report = incident.report("summary")
    return report["open"], report["expired"]


def test_expired_records_are_counted_apart_from_purged_ones(incident):
    incident.send([*bad(0, 1), payment(2), *bad(3, 4, 5)])
    incident.command("replay", *FIX, "--position", "0:0")
    incident.command("discard", "--position", "0:4", "--reason", "test")
    incident.command("purge")
    assert counts(incident) == (3, 0)

    incident.expire(incident.quarantine)

    assert "0 open, 0 replayed, 0 discarded, 3 expired" in incident.command("summary").stdout


def test_the_count_outlives_a_reset_and_second_copies_add_nothing(incident):
    incident.send(bad(0, 1))
    incident.reset("earliest")
    incident.send([])
    assert counts(incident) == (4, 0)

    incident.reset("latest")
    incident.send(bad(2))

    incident.expire(incident.quarantine, before=1)
    assert counts(incident) == (4, 0)
    incident.expire(incident.quarantine)
    assert counts(incident) == (0, 3)


def test_a_re_created_source_hides_no_loss(incident):
    incident.send(bad(0, 1))
    incident.expire(incident.quarantine)
    incident.kafka.recreate(incident.source)

    incident.send(bad(2, 3, 4))

    assert counts(incident) == (3, 2)


def test_another_quarantine_topic_starts_its_own_count(incident, kafka):
    incident.send(bad(0, 1))
    incident.flags[incident.flags.index(incident.quarantine)] = kafka.topic("quarantine")

    incident.send(bad(2))

    assert counts(incident) == (1, 0)


def test_a_lost_ledger_does_not_turn_purged_records_into_expired_ones(incident):
    incident.send(bad(0, 1))
    incident.command("discard", "--position", "0:0", "--reason", "test")
    incident.command("purge")
    incident.delete(incident.ledger)

    incident.command("reset-ledger", "--reason", "lost")

    assert counts(incident) == (1, 0)


def test_a_gate_counts_the_records_that_an_older_one_quarantined(incident):
    incident.plant(3)
    incident.command("discard", "--key", "0", "--reason", "test")
    incident.send([])
    incident.expire(incident.quarantine)

    incident.send([])

    assert counts(incident) == (0, 2)
