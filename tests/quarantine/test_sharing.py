"""The quarantine commands for the topics of a pattern, which share one quarantine topic."""

import json
import re
from pathlib import Path

import pytest

from tests.support.quarantines import FIX, NOT_A_NUMBER, PAYMENTS, payment
from tests.support.topics import Record
from tests.support.waiting import wait_until
from validator.gate.quarantine_headers import Evidence, Origin, write_evidence

pytestmark = pytest.mark.kafka

EMAIL = "someone@example.com"


class Shop:
    """Has the streams `a` and `b`. Their records alternate in the quarantine, with the same positions and keys."""

    def __init__(self, kafka, run):
        self.kafka, self._run, self.prefix = kafka, run, kafka.name("shop")
        self.quarantine = f"{self.prefix}.quarantine"
        kafka.create(self.quarantine)
        for name in "ab":
            kafka.create(self.source(name))
            kafka.create(f"{self.prefix}.{name}")
            Path("contracts", name).mkdir(parents=True)
            Path("contracts", name, "1.yaml").write_text(f"name: {name}\nversion: 1\n{PAYMENTS}")
        kafka.produce(self.quarantine, [self._record(name, offset) for offset in range(2) for name in "ab"])
        stream = {
            "pattern": rf"{self.prefix}\.(?P<name>\w+)\.raw",
            "valid": self.prefix + ".{name}",
            "quarantine": self.quarantine,
            "contract": "{name}",
        }
        settings = {"bootstrap_servers": kafka.bootstrap_servers, "contracts": "contracts", "streams": [stream]}
        Path("gate.yaml").write_text(json.dumps(settings))

    def source(self, name):
        return f"{self.prefix}.{name}.raw"

    def run(self, command, name, *more):
        chosen = ["--stream", self.source(name)] if name else []
        return self._run("quarantine", command, "--config", "gate.yaml", *chosen, *more)

    def report(self, command, name, *more):
        return self.run(command, name, *more, "--format", "json").json()

    def counts(self):
        streams = self.report("summary", None)["streams"]
        return {it["stream"].split(".")[-2]: (it["open"], it["replayed"], it["discarded"]) for it in streams}

    def delete(self, topic):
        self.kafka.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: topic not in self.kafka.admin.list_topics(timeout=10).topics)

    def _record(self, name, offset):
        evidence = Evidence(Origin(self.source(name), 0, offset, 4 * 10**12), name, "1.0.0", "", (NOT_A_NUMBER,), 1)
        return Record(payment(offset, "1.5", note=name, email=EMAIL), b"%d" % offset, write_evidence((), evidence))


@pytest.fixture
def shop(kafka, validator):
    return Shop(kafka, validator)


def test_each_command_touches_only_the_records_of_its_own_stream(shop, kafka):
    assert shop.run("replay", "a", *FIX, "--semantics", "events").code == 0

    assert [json.loads(it.value)["note"] for it in kafka.read(f"{shop.prefix}.a")] == ["a", "a"]
    assert shop.counts() == {"a": (0, 2, 0), "b": (2, 0, 0)}
    shown = map(json.loads, shop.run("show", "b", "--state", "all", "--format", "json").out.splitlines())
    assert [(it["source"]["topic"], it["state"]) for it in shown] == [(shop.source("b"), "open")] * 2
    assert shop.report("purge", None, "--dry-run")["deleted"] == 1

    assert shop.report("discard", "b", "--all", "--reason", "test")["discarded"] == 2
    assert [[run["state"] for run in shop.report("summary", it)["runs"]] for it in "ab"] == [
        ["replayed"],
        ["discarded"],
    ]
    assert "another stream's source" in shop.run("purge", "a").out
    assert (len(kafka.read(shop.quarantine)), kafka.read(f"{shop.prefix}.b")) == (3, [])
    assert shop.report("purge", "a", "--other-streams", "--dry-run")["deleted"] == 3
    assert (shop.report("purge", None)["deleted"], kafka.read(shop.quarantine)) == (3, [])


def test_one_streams_reset_does_not_hide_a_lost_ledger_from_another(shop):
    for name in "ab":
        shop.run("replay", name, *FIX, "--semantics", "events")
    shop.delete(f"{shop.quarantine}.ledger")

    assert shop.run("reset-ledger", "a", "--reason", "lost").code == 0

    assert shop.counts() == {"a": (0, 2, 0), "b": (None, None, None)}
    assert (shop.run("summary", None).code, shop.run("replay", "b", *FIX).code) == (2, 2)
    assert shop.run("reset-ledger", "b", "--reason", "lost").code == 0
    assert shop.counts() == {"a": (0, 2, 0), "b": (0, 2, 0)}


def test_the_summary_covers_a_topic_without_a_contract_and_one_that_was_deleted(shop, kafka):
    kafka.create(shop.source("new"))
    shop.delete(shop.source("b"))

    text = shop.run("summary", None)

    assert shop.counts() == {"a": (2, 0, 0), "b": (2, 0, 0), "new": (0, 0, 0)}
    assert (text.code, text.out.splitlines()[0]) == (0, "3 streams: 4 open, 0 replayed, 0 discarded")
    assert re.search(r"b\.raw +2 +0 +0 +\d+s ago +2 type amount", text.out)
    assert shop.report("summary", None, "--where", "raw.note == 'b'")["open"] == 2


def test_a_broken_contract_stops_only_what_needs_it(shop):
    Path("contracts/b/2.yaml").write_text("{{{")

    shown = shop.run("show", "b")

    assert (shown.code, "b/2.yaml" in shown.out, EMAIL in shown.out) == (0, True, False)
    assert (shop.report("summary", "b")["open"], shop.counts()["b"]) == (2, (2, 0, 0))
    assert [shop.run("replay", it, *FIX, "--semantics", "events").code for it in "ab"] == [0, 2]
    assert shop.run("discard", "b", "--where", "raw == null", "--reason", "test").code == 2
