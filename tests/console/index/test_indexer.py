import sqlite3
from contextlib import closing

import pytest

from tests.support.indexes import counts_of, current, indexed, settings_of
from tests.support.quarantines import FIX, PAYMENTS, payment
from tests.support.waiting import wait_until
from validator.console.index import open_index
from validator.console.index.database import Database
from validator.errors import UsageError
from validator.settings.loading import load_settings


@pytest.mark.kafka
def test_it_stays_right_through_a_purge_a_loss_a_reset_a_new_topic_and_restarts(incident, kafka, tmp_path):
    name, path = incident.source, tmp_path / "index"
    incident.send([payment(number, "2") for number in range(8)])

    with indexed(incident, path) as index:
        incident.command("replay", *FIX, "--position", "0:0-1")
        assert counts_of(index, name) == (6, 2, 0)
    incident.command("discard", "--position", "0:4", "--reason", "test")

    with indexed(incident, path) as index:
        assert counts_of(index, name) == (5, 2, 1)
        incident.command("purge")
        assert (*counts_of(index, name), index.stream(name).expired) == (5, 0, 1, 0)
        incident.expire(incident.quarantine, 3)
        assert (*counts_of(index, name), index.stream(name).expired) == (4, 0, 1, 1)

        incident.delete(incident.ledger)
        assert "reset-ledger" in current(index).stream(name).problem
        with pytest.raises(UsageError, match="reset-ledger"):
            index.summary(name)
        incident.command("reset-ledger", "--reason", "lost")
        assert (*counts_of(index, name), index.stream(name).problem) == (5, 0, 0, "")

    # The new topic has grown past the stored position, so only its id shows that it is another.
    kafka.recreate(incident.quarantine)
    incident.plant(20)
    with indexed(incident, path) as index:
        assert counts_of(index, name) == (20, 0, 0)
        path.unlink()
        incident.plant(1)
        wait_until(lambda: index.stream(name).open == 21)


@pytest.mark.kafka
def test_it_follows_a_pattern_s_streams_in_a_shared_quarantine(incident, kafka):
    stem = kafka.name("shop")
    kafka.create(f"{stem}.a")
    incident.plant(2, source=f"{stem}.a")
    incident.plant(3, source=f"{stem}.deleted")
    flags = {"bootstrap_servers": kafka.bootstrap_servers, "contracts": str(incident.folder), "contract": "payments"}
    flags |= {"pattern": rf"{stem}\.[a-z]+", "valid": "{topic}.valid", "quarantine": incident.quarantine}

    def open_records():
        return [(row.name.removeprefix(stem), row.open, row.problem) for row in current(index).streams()]

    with open_index(load_settings(flags, (), {})) as index:
        assert open_records() == [(".deleted", 3, ""), (".a", 2, "")]
        kafka.create(f"{stem}.b")
        incident.plant(4, source=f"{stem}.b")
        assert open_records() == [(".b", 4, ""), (".deleted", 3, ""), (".a", 2, "")]


@pytest.mark.kafka
def test_causes_follow_the_contract_and_survive_a_broken_one(incident, tmp_path):
    incident.plant(2)
    incident.write_contract(1, "fields: [")
    with indexed(incident, tmp_path / "index") as index:
        assert [(it.cause.field, it.count) for it in index.causes(incident.source)] == [("", 2)]
        assert "1.yaml" in index.stream(incident.source).problem

    incident.write_contract(1, PAYMENTS)
    with open_index(settings_of(incident), tmp_path / "index") as index:
        assert [(it.cause.field, it.count) for it in current(index).causes(incident.source)] == [("amount", 2)]


def test_a_file_that_is_not_its_own_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("Not a database at all. " * 10)
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE customers (name)")

    for name in ("notes", "other"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(UsageError, match="the index cannot be opened"):
            Database(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_an_index_of_another_format_is_built_again(tmp_path):
    with closing(Database(tmp_path / "index")) as db:
        db.add(("bad", 0, "id", 7))
    with closing(Database(tmp_path / "index")) as db:
        assert db.positions("bad") == ("id", {0: 7})
    with closing(sqlite3.connect(tmp_path / "index")) as raw:
        raw.execute("PRAGMA user_version = 99")

    with closing(Database(tmp_path / "index")) as db:
        assert db.positions("bad") == (None, {})
