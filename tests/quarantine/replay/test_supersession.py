"""The cases in which offsets cannot decide the order. The others are tested on real Kafka, in test_staleness.py."""

import pytest

from tests.support.quarantines import quarantined
from validator.gate.quarantine_headers import Origin
from validator.quarantine.replay.changes import ALL_COLUMNS, Change
from validator.quarantine.replay.supersession import Superseded, Supersession
from validator.quarantine.storage.ledger import Ledger

FULLY, POSSIBLY = Superseded.FULLY, Superseded.POSSIBLY


def change(key):
    keys = (hash(key),) if key else ()
    return Change(keys, keys)


def held(records, source=(), valid=(), *, in_source=True):
    supersession = Supersession(Ledger(), 0)
    for record in records:
        supersession.watch(record, change(record.key))
    for record in records if in_source else ():
        supersession.note_source(change(record.key), record.evidence.origin)
    for place in source:
        supersession.note_source(change(b"k"), Origin("raw", *place))
    for time_ms in valid:
        supersession.note_valid(change(b"k"), time_ms)
    return [it and it.kind for it in supersession.findings((record, change(record.key)) for record in records)]


@pytest.mark.parametrize(
    ("others", "kind"),
    [
        pytest.param({"source": [(1, 0, 1000)]}, POSSIBLY, id="as new in another partition"),
        pytest.param({"source": [(1, 0, 1001)]}, FULLY, id="newer in another partition"),
        pytest.param({"source": [(1, 99, 999)]}, None, id="older in another partition"),
        pytest.param({"valid": [1001]}, POSSIBLY, id="newer, and written by someone else"),
        pytest.param({"source": [(0, 4, 1001)], "valid": [1001]}, None, id="earlier, with a clock that ran ahead"),
        pytest.param({"source": [(0, 0, 2000)], "in_source": False}, FULLY, id="a re-created source"),
        pytest.param({"valid": [1000], "in_source": False}, POSSIBLY, id="a tie, once the source has expired"),
    ],
)
def test_timestamps_decide(others, kind):
    assert held([quarantined(key=b"k", at=(0, 5), time=1000)], **others) == [kind]


def test_in_one_batch_an_older_record_does_not_follow_a_newer_from_another_partition():
    older, newer = quarantined(key=b"k", at=(0, 5), time=1000), quarantined(key=b"k", at=(1, 0), time=2000)
    assert (held([older, newer]), held([newer, older])) == ([None, None], [None, FULLY])


def test_a_record_without_a_key_updates_nothing():
    assert held([quarantined(at=(0, 0)), quarantined(at=(1, 0))], [(0, 9, 5000)]) == [None, None]


def test_an_update_without_its_document_does_not_replace_the_document():
    record, whole = quarantined(key=b"k"), change(b"k")
    origin, supersession = record.evidence.origin, Supersession(Ledger(), 0)
    supersession.watch(record, whole)
    supersession.note_source(whole._replace(unavailable=ALL_COLUMNS), Origin("raw", 0, origin.offset + 1, 2000))
    assert supersession.finding(record, whole).kind is POSSIBLY
    supersession.note_source(whole, Origin("raw", 0, origin.offset + 2, 2000))
    assert supersession.finding(record, whole).kind is FULLY
