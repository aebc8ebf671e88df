import pytest

from validator.gate.breaker import Breaker


@pytest.mark.parametrize(
    ("committed", "batch", "trips"),
    [
        ([], (99, 99), False),
        ([], (100, 20), False),
        ([], (100, 21), True),
        ([(60, 60, 30)], (40, 1), True),
        ([(60, 60, 30)], (40, 0), False),
        ([(60, 60, 0)], (40, 40), False),
        ([(1000, 0, 30)], (100, 100), False),
        ([(1000, 0, 0)], (100, 100), True),
    ],
)
def test_it_counts_a_batch_with_the_last_minute(committed, batch, trips):
    breaker = Breaker(0.2, 100)
    for records, failed, at in committed:
        breaker.committed(records, failed, at)

    assert breaker.trips(*batch, now=61) is trips
    assert bool(breaker.reason) is trips
