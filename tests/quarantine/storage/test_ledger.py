from pathlib import Path

import pytest

from validator.errors import UsageError
from validator.gate.quarantine_headers import Origin
from validator.quarantine.storage.ledger import ClosedRecords, Ledger, Resolution, write_entries

FROZEN = Path(__file__).with_name("ledger_format_1.jsonl").read_bytes().splitlines()
REPLAY = Resolution("replayed", "5f0c2a9e71b4", "checkout-oncall", 1772355600000, "INC-42", ("set total",))
SENT = [Origin("orders.raw", 2, 1500, 1772352000000), Origin("orders.raw", 2, 1507, 1772352000250)]


def ledger_of(values):
    ledger = Ledger()
    for value in values:
        ledger.read(value)
    return ledger


def test_format_1_is_written_as_it_was_frozen():
    assert list(write_entries(REPLAY, SENT)) == [(b"5f0c2a9e71b4:orders.raw:2:1500:1772352000000", FROZEN[0])]


@pytest.mark.parametrize(
    ("origin", "state"),
    [
        (SENT[1], "replayed"),
        (Origin("orders.raw", 0, 7, -1), "discarded"),
        (Origin("orders.raw", 2, 1501, 1772352000000), "open"),
        (Origin("orders.raw", 1, 1500, 1772352000000), "open"),
        (Origin("refunds.raw", 2, 1500, 1772352000000), "open"),
        # The same offset in a source topic that was re-created.
        (Origin("orders.raw", 2, 1500, 1772352000001), "open"),
    ],
)
def test_format_1_can_be_read(origin, state):
    assert ledger_of(FROZEN).state_of(origin) == state


def test_the_first_entry_to_close_a_record_wins():
    discard = Resolution("discarded", "later", "billing", 1, "x")
    ledger = ledger_of([FROZEN[0], FROZEN[0], *(value for _, value in write_entries(discard, SENT))])

    assert ledger.resolution_of(SENT[0]) == REPLAY
    assert ledger.runs == {REPLAY: ClosedRecords(2, 1772352000000, 1772352000250), discard: ClosedRecords()}


def test_a_large_batch_gives_small_entries_with_keys_of_their_own():
    origins = [Origin("orders.raw", number % 2, 2**62 + number, 2**62) for number in range(9000)]
    entries = dict(write_entries(REPLAY, origins))

    assert max(map(len, entries.values())) < 100_000
    assert ledger_of(entries.values()).runs[REPLAY].records == 9000


def test_another_tools_record_is_counted():
    assert ledger_of([None, b"", b"\xff", b"[]", b'{"a": 1}', b"[" * 100_000]).foreign == 6


@pytest.mark.parametrize("value", [FROZEN[0].replace(b'"ledger":1', b'"ledger":2'), b'{"ledger":1}'])
def test_an_entry_that_cannot_be_read_is_never_ignored(value):
    with pytest.raises(UsageError, match="this release cannot read"):
        ledger_of([value])
