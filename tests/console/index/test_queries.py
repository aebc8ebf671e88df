import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from confluent_kafka import Producer

from tests.support.indexes import current, indexed
from tests.support.quarantines import FIX, payment
from tests.support.topics import Record
from tests.support.waiting import wait_until
from validator.console.index import UnknownStream, open_index, queries
from validator.errors import InfrastructureError, UsageError
from validator.gate.quarantine_headers import Evidence, Origin, write_evidence
from validator.kafka.mock_broker import embedded_broker
from validator.quarantine import Criteria, Filters, State, json_text
from validator.settings.model import Settings, StreamSettings
from validator.verdict import Code, Violation

MINUTE = 60_000
FILTERS = [
    {},
    {"code": ["type"]},
    {"producer": ["app"], "code": ["range", "format"]},
    {"rule": ["fee_within_amount"]},
    {"field": ["email"]},
    {"where": "raw.id > 20"},
    {"position": ["1:3-9"]},
]


def spoiled(start_ms):
    """A record each minute. Two in three are invalid, some in two ways, and some keys come twice."""
    faults = [{}, {"amount": "2"}, {"amount": -1, "email": "ann"}, {}, {"fee": 5}, {"amount": "3"}]
    return [
        Record(
            payment(number, **faults[number % 6]),
            b"key-%d" % (number % 25),
            [("producer", b"web" if number % 4 else b"app")],
            number % 2,
            timestamp=start_ms + number * MINUTE,
        )
        for number in range(30)
    ]


def flags_of(given):
    values = ((name, value if isinstance(value, list) else [value]) for name, value in given.items())
    return [f"--{name}={value}" for name, each in values for value in each]


def comparable(report):
    """Which three records are a cause's samples depends on the order in which the partitions arrive."""
    for cause in report["causes"]:
        cause["samples"] = len(cause["samples"])
        cause["producers"].sort(key=str)
    return report


@pytest.mark.kafka
def test_the_index_answers_as_the_commands_do(new_incident, kafka):
    incident, start_ms = new_incident(2), (time.time_ns() // 10**6 // MINUTE - 40) * MINUTE
    incident.send(spoiled(start_ms))
    kafka.produce(incident.quarantine, [b"from another tool"])
    incident.plant(2, source="another.source")
    incident.command("replay", *FIX, "--position", "1:5-20")
    kafka.produce(incident.source, [payment(30), payment(31)])
    period = {"since": "35m", "until": "20m"}

    with indexed(incident) as index:
        name = incident.source
        for given in [FILTERS[0], FILTERS[2], period]:
            summary = json.loads(json_text(index.summary(name, Filters(given).load())))
            assert comparable(summary) == comparable(incident.report("summary", *flags_of(given)))

        causes, everything = index.causes(name), incident.lines("--semantics", "events")
        assert [(it.cause.code, it.consumers) for it in causes[:1]] == [("format", ("mailer",))]
        for given in [*FILTERS, period, {"cause": [causes[0].id]}]:
            criteria, lines, after = Filters(given).load(), [], None
            while True:
                page = index.records(name, criteria, after=after, limit=100 if criteria.reveals_values else 4)
                lines += (json.loads(json_text(it.data())) for it in page.records)
                if not (after := page.next):
                    break
            expected = incident.lines("--semantics", "events", *flags_of(given)) if given else everything
            assert lines == sorted(expected, key=lambda it: -it["source"]["timestamp"])
            assert lines
            assert page.total in (None, len(lines))

        row = index.stream(name)
        assert (row.open + row.replayed, row.owners, row.lag, row.expired, row.problem) == (20, ("billing",), 2, 0, "")
        assert sum(row.trend) == 20
        assert index.records(name, states=set(State)).total == 20
        activity = index.activity(name, start_ms - 5 * MINUTE, start_ms + 30 * MINUTE)
        assert (activity.step_ms, activity.traffic) == (MINUTE, [0] * 5 + [1] * 30)
        assert activity.quarantined == [0] * 5 + [0, 1, 1, 0, 1, 1] * 5
        assert sum(activity.open) == row.open
        assert index.activity(name, start_ms - 5 * MINUTE, start_ms + 30 * MINUTE) == activity

        # The counts of a period of which retention has removed a part are unknown, not low.
        incident.expire(incident.source, 2)
        assert index.activity(name, start_ms, start_ms + 8 * MINUTE).traffic.count(None) == 25
        with pytest.raises(UnknownStream):
            index.stream("another.source")
        with pytest.raises(UsageError, match="damaged"):
            index.records(name, after="1.2")


@pytest.mark.kafka
def test_the_file_holds_no_payload_and_each_unmasking_is_recorded(incident, tmp_path):
    secret = payment(1, "2", email="ann.lee", **{"bob@example.com": 1})
    incident.send([Record(secret, b"customer-4711", [("token", b"s3cr3t-token")])])

    with indexed(incident, tmp_path / "index" / "file") as index:
        (masked,) = index.records(incident.source).records
        assert "ann.lee" not in json_text(masked.data())
        assert current(index).history() == []
        criteria = Criteria(keys=frozenset({b"customer-4711"}))
        (shown,) = index.records(incident.source, criteria, unmask=True, user="cy").records
        assert shown.event["email"] == "ann.lee"
        (entry,) = current(index).history(incident.source)

    assert (entry.action, entry.user, entry.filters, entry.records) == ("unmasked", "cy", ("key ***",), 1)
    assert entry.positions == (f"{incident.source}:0:0",)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "index").iterdir())
    assert b"expected" in stored
    assert not [it for it in (b"ann.lee", b"bob@", b"4711", b"s3cr3t") if it in stored]


@pytest.mark.kafka
def test_only_two_requests_read_a_whole_quarantine_at_once(incident, monkeypatch):
    turns, summarize = threading.Barrier(3, timeout=60), queries.summarize

    def paused(job):
        turns.wait()
        turns.wait()
        return summarize(job)

    monkeypatch.setattr(queries, "summarize", paused)
    monkeypatch.setattr(queries, "_TURN_SECONDS", 0)
    # The index holds only the start of so long a name, so the records themselves must be read.
    criteria = Criteria(producers=frozenset({"a" * 100}))
    with indexed(incident, semantics="events") as index, ThreadPoolExecutor() as pool:
        reading = [pool.submit(index.causes, incident.source, criteria) for _ in range(2)]
        turns.wait()
        with pytest.raises(InfrastructureError, match="Try again soon"):
            index.causes(incident.source, criteria)
        turns.wait()
        assert [it.result() for it in reading] == [[], []]


@pytest.mark.slow
def test_it_works_on_the_embedded_broker_and_says_when_that_has_gone(tmp_path):
    (tmp_path / "a.yaml").write_text("name: a\nversion: 1\nfields: [{name: id, type: integer}]")
    stream = StreamSettings(source="raw", valid="valid", quarantine="bad")
    with ExitStack() as broker_stack:
        broker = broker_stack.enter_context(embedded_broker())
        broker.write("raw", [(b"k", b"{}", "web")] * 6)
        evidence = Evidence(Origin("raw", 0, 0, 0), "a", "1.0.0", "", (Violation(Code.TYPE, "/id", "wrong"),), 1)
        with Producer({"bootstrap.servers": broker.address}) as producer:
            producer.produce("bad", b'{"id": "7"}', headers=list(write_evidence((), evidence)))
        settings = Settings(bootstrap_servers=broker.address, contracts=str(tmp_path), streams=(stream,))
        with open_index(settings, check_cluster=False) as index:
            assert current(index).stream("raw").open == 1
            assert [it.event for it in index.records("raw").records] == [{"id": "7"}]
            assert sum(index.activity("raw", time.time_ns() // 10**6 - 70 * MINUTE).traffic) >= 6
            assert not index.status().indexing

            broker_stack.close()
            wait_until(lambda: index.status().kafka_error)
            assert [it.count for it in index.causes("raw")] == [index.summary("raw")["open"]] == [1]
            with pytest.raises(InfrastructureError):
                index.records("raw")
