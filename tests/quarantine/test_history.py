from pathlib import Path

import pytest

from tests.support.quarantines import payment
from tests.support.topics import Record
from validator.quarantine.history import history_of, newest_first
from validator.quarantine.storage.ledger import Ledger, write_note

STORAGE = Path(__file__).with_name("storage")
FIRST_RELEASE = (STORAGE / "ledger_format_1.jsonl").read_bytes().splitlines()
WITH_AUDIT = (STORAGE / "ledger_format_1_audit.jsonl").read_bytes().splitlines()


def test_the_frozen_entries_of_every_release_make_one_history():
    ledger = Ledger()
    for value in (*FIRST_RELEASE, *WITH_AUDIT):
        ledger.read(value)

    entries = [entry.data() for entry in newest_first(history_of(ledger, {"orders.raw": "orders"}.get))]

    names = ("action", "user", "principal", "by", "records", "chosen", "stopped", "repairs")
    assert [tuple(map(entry.get, names)) for entry in entries] == [
        ("unmasked", "ann", "User:console", "ann", 1, None, False, ()),
        ("replayed", None, "User:oncall", "the-ceo", 1, 4, True, ("set total=double(value)",)),
        ("discarded", None, None, "checkout-oncall", 1, None, False, ()),
        ("replayed", None, None, "checkout-oncall", 2, None, False, ("set total",)),
    ]
    assert ledger.foreign == 0
    assert [write_note(it.resolution, it.topic, it.outcome)[1] for it in ledger.notes.values()] == WITH_AUDIT[1:]
    assert list(history_of(ledger, {}.get)) == []


@pytest.mark.kafka
def test_the_history_tells_repairs_apart_and_holds_no_personal_value(incident, kafka):
    incident.send([Record(payment(number, "2", email="ann@x.io"), b"cust-%d" % number) for number in (4711, 4712)])
    assert incident.report("history") == {"entries": [], "losses": []}

    incident.command("show", "--unmask", "--where", "raw.email == 'ann@x.io'")
    incident.command("replay", "--key", "cust-4711", "--set", "amount=int(value)", "--by", "the-ceo")
    incident.command("replay", "--set", "amount=0", "--set", "note='Lee'", "--reason", "for ann@x.io")

    entries = incident.report("history")["entries"]
    assert [(it["action"], it["records"], it["filters"], it["repairs"]) for it in entries] == [
        ("replayed", 1, [], ["set amount=0", "set note=<string>"]),
        ("replayed", 1, ["key ***"], ["set amount=int(value)"]),
        ("unmasked", None, ["where raw.email == <string>"], []),
    ]
    assert "  kafka    User:ANONYMOUS\n  claimed  the-ceo\n" in incident.command("history").stdout
    assert incident.report("history", "--until", "1h")["entries"] == []
    stored = b"".join(record.value for record in kafka.read(incident.ledger))
    assert not [it for it in (b"ann@", b"cust-", b"Lee") if it in stored]

    incident.expire(incident.ledger, 1)
    damaged = incident.command("history")
    assert (damaged.exit_code, "has lost its oldest entries" in damaged.stdout) == (1, True)
