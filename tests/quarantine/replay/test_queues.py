from dataclasses import replace

import pytest

from tests.support.quarantines import quarantined
from validator.gate.key_order import held_verdict
from validator.gate.quarantine_headers import Origin
from validator.quarantine.replay.queues import PartitionQueues

HELD = held_verdict(Origin("raw", 0, 0, 0)).violations


def copy_of(offset, time, partition, place, stored_ms, **more):
    return replace(
        quarantined(at=(0, offset), time=time, **more), partition=partition, offset=place, stored_ms=stored_ms
    )


# Each record has its source offset and timestamp, and then its partition, offset and time in the quarantine.
@pytest.mark.parametrize(
    ("read", "offsets"),
    [
        pytest.param([(5, 90, 0, 0, 100), (6, 10, 0, 1, 99)], [5, 6], id="timestamps and clocks that go back"),
        pytest.param([(6, 20, 1, 0, 200), (5, 10, 0, 7, 100)], [5, 6], id="two partitions of the quarantine"),
        pytest.param(
            [(5, 50, 0, 0, 100), (2, 20, 0, 1, 200), (5, 50, 0, 2, 200)], [2, 5], id="read again after a reset"
        ),
        pytest.param([(5, 50, 0, 0, 100), (0, 150, 0, 1, 200)], [5, 0], id="a re-created source"),
    ],
)
def test_a_queue_is_in_the_order_in_which_its_records_were_produced(read, offsets):
    queues = PartitionQueues()
    for record in read:
        queues.add(copy_of(*record), key=1)

    assert [queued.origin.offset for queued in queues.by_key[1]] == offsets


def test_a_key_is_releasable_only_while_a_held_record_is_first():
    queues, releasable = PartitionQueues(), []
    records = [copy_of(n, n, 0, n, n, **({"violations": HELD} if n % 2 else {})) for n in range(4)]
    for record in records:
        queues.add(record, key=1)

    for record in records:
        queues.close([record.evidence.origin])
        releasable.append(1 in queues.releasable)

    assert releasable == [True, False, True, False]
    assert queues.by_key == queues.records == {}
