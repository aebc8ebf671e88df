"""Summary, show, discard and purge."""

import json
import os
import pty
import subprocess
from base64 import b64decode
from contextlib import closing, suppress
from datetime import datetime, timedelta

import pytest

from tests.support.processes import VALIDATOR, plain_environment
from tests.support.quarantines import FIX, PAYMENTS, Incident, payment
from tests.support.raw_produce import produce_with_header_name
from tests.support.topics import Kafka, Record
from validator.errors import UsageError

THEN = 1_700_000_000_000
STEERING = "\x1b[2J\x9b\u202e[bold red]:smile:\r"
WEB, APP = [("producer", b"web")], [("producer", STEERING.encode()), ("token", b"secret-header")]
SENT = [
    Record(payment(0, "1"), b"secret-key", WEB, timestamp=THEN),
    Record(payment(1, "2", email="secret-mail"), None, WEB, timestamp=THEN + 23_999),
    Record(payment(2, 1, fee=2), None, WEB, timestamp=THEN + 1000),
    Record(payment(3, note=STEERING, **{STEERING: "secret-extra"}), None, APP, timestamp=THEN + 2000),
    Record(b"\xffsecret-bytes", b"\x00\xfe", [("empty", b""), ("null", None), ("raw", b"\xff")], timestamp=THEN + 3000),
]


@pytest.fixture(scope="module")
def mixed(bootstrap_servers, tmp_path_factory):
    """A quarantine with several causes and producers. Tests only read it."""
    with closing(Kafka(bootstrap_servers)) as kafka:
        incident = Incident(kafka, tmp_path_factory.mktemp("contracts"), quarantine={"retention.ms": 7_200_000})
        incident.send(SENT)
        kafka.produce(incident.quarantine, [b"a dead letter", Record(b"", headers=[("validator.format", b"2")])])
        produce_with_header_name(kafka, incident.quarantine, b"unreadable", b"\xff")
        yield incident


def test_the_summary_names_causes_producers_owner_and_consumers(mixed):
    report = mixed.report("summary")

    assert [report[key] for key in ("open", "replayed", "discarded", "foreign")] == [5, 0, 0, 3]
    assert report["causes"][0] == {
        "contract": "payments",
        "version": "1.0.0",
        "code": "type",
        "field": "amount",
        "rule": None,
        "count": 2,
        "first_seen": "2023-11-14T22:13:20Z",
        "last_seen": "2023-11-14T22:13:43.999Z",
        "timeline": [1, *[0] * 22, 1],
        "message": "expected a number, found a string",
        "waiting": 0,
        "owner": "billing",
        "consumers": ["revenue"],
        "producers": [{"name": "web", "count": 2}],
        "samples": [{"position": f"{mixed.source}:0:{n}", "values": {"/amount": str(n + 1)}} for n in (0, 1)],
    }
    others = {cause["code"]: (cause["consumers"], cause["samples"][0]["values"]) for cause in report["causes"][1:]}
    assert others == {
        "format": (["mailer"], {"/email": "***"}),
        "rule": (["revenue"], {"/amount": 1, "/fee": 2}),
        "length": ([], {"/note": STEERING}),
        "unknown_field": (["revenue", "mailer"], {"/***": "***(string aaaaaa-aaaaa)"}),
        "malformed": (["revenue", "mailer"], {}),
    }
    assert {it["name"]: it["count"] for it in report["producers"]} == {"web": 3, STEERING: 1, None: 1}
    oldest, expires = (datetime.fromisoformat(report[key]) for key in ("oldest_open", "oldest_open_expires"))
    assert expires - oldest == timedelta(hours=2)


def test_the_summary_warns_of_retention_and_of_foreign_records(mixed):
    text = mixed.command("summary").stdout

    assert "Retention can remove it in 1h 5" in text
    assert "Skipped 3 records that another tool wrote into the topic." in text
    assert "it has no validator.format header" in text


@pytest.mark.parametrize(
    "command", [["summary"], ["show"], ["show", "--unmask"], ["replay", "--dry-run", "--set", "note=raw.note + 'x'"]]
)
def test_payload_stays_text_and_what_is_masked_stays_hidden(mixed, command):
    text, as_json = mixed.command(*command).stdout, mixed.command(*command, "--format", "json").stdout

    assert r"[2J\x9b\u202e[bold red]:smile:\r" in text
    assert all(char.isprintable() for char in text.replace("\n", ""))
    assert as_json.replace("\n", "").isprintable()
    assert ("secret" in text, "secret" in as_json) == ("--unmask" in command,) * 2


def test_an_export_loses_nothing(mixed):
    def content(holder, name):
        if name not in holder:
            return b64decode(holder[f"{name}_base64"])
        return None if holder[name] is None else holder[name].encode()

    exported = [
        (
            content(line, "value"),
            content(line, "key"),
            [(header["name"], content(header, "value")) for header in line["headers"]],
            line["source"]["timestamp"],
        )
        for line in mixed.lines("--unmask")
    ]

    assert exported == [(record.value, record.key, record.headers, record.timestamp) for record in SENT]


def test_filters_reach_every_command_and_where_counts_what_it_cannot_evaluate(mixed):
    filters = ("--since", "2023-11-14T22:13:21Z", "--until", "1h", "--producer", "web", "--field", "amount")
    assert [line["event"]["id"] for line in mixed.lines(*filters)] == [1]
    assert [line["source"]["offset"] for line in mixed.lines("--key", "hex:00fe", "--key", "secret-key")] == [0, 4]
    assert mixed.report("discard", *filters, "--dry-run", "--reason", "x")["discarded"] == 1

    assert "The filters leave out" in mixed.command("summary", "--field", "amuont").stdout

    text = mixed.command("show", "--where", "raw.fee > 1").stdout

    assert "1 record.\n" in text
    assert "--where could not evaluate 3 records" in text
    assert "--where could not evaluate 1 record (left out): the record holds no event" in text
    assert "There are more" in mixed.command("show", "--limit", "4").stdout


def test_a_terminal_gets_a_progress_bar(mixed):
    ours, theirs = pty.openpty()
    command = [VALIDATOR, "quarantine", "summary", *mixed.flags, "--format", "json"]
    environment = plain_environment({"TERM": "xterm"})
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment) as process:
        os.close(theirs)
        seen = b""
        with suppress(OSError):
            while piece := os.read(ours, 4096):
                seen += piece
        os.close(ours)

        assert b"Reading the quarantine" in seen
        assert json.load(process.stdout)["open"] == 5


def test_a_consumers_sql_tells_which_fields_it_reads(new_incident, tmp_path):
    queries = {"by-amount": "select sum(amount) from payments", "by-fee": "select fee from payments"}
    for name, query in queries.items():
        (tmp_path / f"{name}.sql").write_text(query)
    incident = new_incident(contract=PAYMENTS + "".join(f"  - {{name: {it}, sql: ../{it}.sql}}\n" for it in queries))
    incident.plant(1)

    assert incident.report("summary")["causes"][0]["consumers"] == ["revenue", "by-amount"]


def test_a_discarded_record_is_never_sent_or_shown(incident, kafka):
    incident.plant(2)

    incident.command("discard", "--key", "1", "--reason", "test traffic", "--by", "billing-oncall")
    incident.command("replay", *FIX)

    assert incident.replayed_ids() == [0]
    (line,) = incident.lines("--state", "discarded", "--unmask")
    assert (line["closed"]["by"], line["closed"]["reason"]) == ("billing-oncall", "test traffic")
    assert not {"key", "value", "headers", "event"} & line.keys()
    assert "1.5" not in incident.command("show", "--state", "discarded", "--unmask").stdout.split("(payments")[1]
    assert "billing-oncall discarded 1; test traffic" in incident.command("summary").stdout
    assert len(kafka.read(incident.quarantine)) == 2


def test_discard_needs_a_filter_or_all(incident):
    incident.plant(2)

    with pytest.raises(UsageError, match="or give --all"):
        incident.command("discard", "--reason", "cleanup")

    assert incident.counts()["open"] == 2
    assert incident.report("discard", "--all", "--reason", "cleanup")["discarded"] == 2


def test_purge_deletes_only_each_partitions_closed_start(new_incident, kafka):
    incident = new_incident(3)
    kafka.produce(incident.quarantine, [Record(b"a dead letter", b"foreign", partition=2)])
    incident.plant(9)
    incident.command("discard", "--where", "raw.id != 3", "--reason", "erasure")

    def keys():
        return [record.key for record in kafka.read(incident.quarantine)]

    assert incident.report("purge", "--dry-run")["deleted"] == 4
    assert len(keys()) == 10

    text = incident.command("purge").stdout

    assert keys() == [b"3", b"6", b"foreign", b"2", b"5", b"8"]
    assert "Deleted 4 records" in text
    assert "Partition 0 keeps 1 open, 1 discarded.\n  Offset 1 is open" in text
    assert "until retention removes them: 20" in text
    assert incident.report("purge", "--foreign")["deleted"] == 4
    assert keys() == [b"3", b"6"]
