import pytest

from validator.kafka.batch_timer import BatchTimer
from validator.settings.model import StreamSettings

STREAM = {"source": "orders", "contract": "orders", "valid": "orders.valid", "quarantine": "orders.quarantine"}


def timer_for(**settings):
    return BatchTimer(StreamSettings.model_validate(STREAM | settings))


def milliseconds_open(timer, opens_at=0.0, records=25, size=10_000, unread=0):
    timer.open(now := opens_at)
    while (left := timer.seconds_left(now, records, size, lambda: unread)) > 0:
        now += left + 1e-9
    timer.close(records, size)
    return round((now - opens_at) * 1000)


@pytest.mark.parametrize(
    ("batch", "expected"), [({}, 10), ({"unread": 5000}, 100), ({"records": 600}, 100), ({"size": 2**20}, 100)]
)
def test_a_batch_closes_early_only_without_a_backlog(batch, expected):
    assert milliseconds_open(timer_for(), **batch) == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"batch_time": "100ms"}, 100),
        ({"batch_time": "1ms"}, 1),
        ({"batch_time": "5s"}, 5000),
        ({"valid": None, "quarantine": None, "mode": "observe"}, 100),
    ],
)
def test_a_time_that_was_set_or_that_delays_nobody_is_waited_for(changes, expected):
    assert milliseconds_open(timer_for(**changes)) == expected


def test_a_pattern_waits_for_the_full_time():
    stream = StreamSettings.model_validate(STREAM).model_copy(update={"pattern": "orders.*"})
    assert milliseconds_open(BatchTimer(stream)) == 100


@pytest.mark.parametrize(("records", "expected"), [(25, 10), (250, 100)])
def test_the_rate_of_the_batch_before_counts(records, expected):
    timer = timer_for()
    assert [milliseconds_open(timer, at, records) for at in (0, 0.025)] == [10, expected]


def test_batches_close_early_again_a_second_after_a_backlog_or_a_seek():
    timer = timer_for()
    milliseconds_open(timer, records=10_000)
    assert [milliseconds_open(timer, at) for at in (0.5, 1.1)] == [100, 10]
    timer.note_seek(2)
    assert [milliseconds_open(timer, at) for at in (2.5, 3.1)] == [100, 10]
