"""Which records wait when the gate reads a partition a second time, or reads a re-created source."""

import math

import pytest

from tests.support.quarantines import quarantined
from tests.support.revisions import version
from validator.contract.history import History
from validator.formats.codec import ReadOptions
from validator.gate.partition_router import Hold
from validator.ordering.follower import Follower, Reading
from validator.ordering.stream import OrderedStream
from validator.quarantine import KeyQueues, State
from validator.quarantine.replay.attempt import ReplayAttempt, SourceRecord
from validator.settings.model import StreamSettings
from validator.streams.validators import validator_for


def order_with(open_records, states=None):
    """Begins a batch while these records of one key are open. Each is an offset and a timestamp."""
    queues, follower = KeyQueues(), Follower("bad", lambda: None)
    for place, (offset, time) in enumerate(open_records):
        stored = quarantined(key=b"a", at=(0, offset), time=time)
        stored.offset = place
        queues.add(stored, hash(b"a"))
    follower.reading = Reading(queues, math.inf, math.inf, lambda it: (states or {}).get(it.offset, State.OPEN))
    settings, contract = StreamSettings(source="raw"), version(1, "fields: [{name: id, type: integer}]")
    stream = OrderedStream(settings, follower, ReadOptions())
    stream.reload(validator_for(settings, {contract.name: History([contract])}))
    stream.assigned({0: 0.0})
    return stream.begin(0)


def record(offset, time):
    return SourceRecord(ReplayAttempt(quarantined(key=b"a", at=(0, offset), time=time), b"{}", ()))


@pytest.mark.parametrize(
    ("open_records", "arriving", "waits_for"),
    [
        ([(5, 50)], (4, 40), None),
        ([(5, 50)], (5, 50), 5),
        ([(5, 50)], (6, 40), 5),
        # These are of a re-created source.
        ([(5, 50)], (0, 60), 5),
        ([(5, 50), (0, 60)], (1, 40), 5),
    ],
)
def test_a_record_waits_only_for_an_earlier_one(open_records, arriving, waits_for):
    first = order_with(open_records).waits_for(record(*arriving), ())
    assert (first and first.offset) == waits_for


def test_a_record_that_fails_on_its_second_reading_holds_those_up_to_the_open_one():
    order = order_with([(5, 50)])
    order.add(record(1, 10), ())
    assert order.waits_for(record(2, 20), ()).offset == 1


def test_the_partition_waits_if_a_released_record_would_be_held_again():
    with pytest.raises(Hold, match=r"raw:0:2 has been released once.* discard raw:0:1,"):
        order_with([(1, 10)], {2: State.REPLAYED}).waits_for(record(2, 20), ())
