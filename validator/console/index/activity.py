"""Counts a stream's quarantined records over time, beside all its traffic."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from validator.clock import SystemClock
from validator.console.index.database import HOUR_MS, Database
from validator.console.index.quarantines import ALL_TIME
from validator.console.index.rows import Activity
from validator.errors import InfrastructureError
from validator.quarantine import State

_MAX_STEPS = 60
_DAY_MS = 24 * HOUR_MS
_ROUND_STEPS_MS = (
    *(1000 * seconds for seconds in (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800)),
    *(HOUR_MS * hours for hours in (1, 2, 3, 6, 12, 24)),
)


def activity_of(
    db: Database,
    kinds: Collection[int],
    since_ms: int | None,
    until_ms: int | None,
    count_traffic: Callable[[Sequence[int]], list[int | None]] | None,
) -> Activity:
    """Counts in steps of a round length, which cover the period. `count_traffic` is None if Kafka cannot say."""
    until_ms = min(max(SystemClock().epoch_ms() + 1 if until_ms is None else until_ms, 1), ALL_TIME.stop)
    if since_ms is None:
        spans = [span for state in State for span in db.spans(kinds, state, range(until_ms)).values()]
        since_ms = _default_start(spans, until_ms)
    bounds = _round_steps(min(max(since_ms, 0), until_ms - 1), until_ms)
    with db.lock:
        by_state = {state: db.counts(kinds, state, bounds).values() for state in State}
    zeros = [0] * (len(bounds) - 1)
    still_open = list(map(sum, zip(zeros, *by_state[State.OPEN], strict=True)))
    quarantined = list(map(sum, zip(zeros, *(it for found in by_state.values() for it in found), strict=True)))
    traffic: list[int | None] = [None] * len(zeros)
    if count_traffic is not None:
        with suppress(InfrastructureError):
            traffic = count_traffic(bounds)
    # Timestamps that are out of order can put a record in one step of the traffic and another of the quarantine.
    traffic = [None if count is None else max(count, bad) for count, bad in zip(traffic, quarantined, strict=True)]
    return Activity(bounds.start, bounds.step, quarantined, still_open, traffic)


def _default_start(spans: Collection[tuple[int, int]], until_ms: int) -> int:
    """Begins somewhat before the first record, to show the calm before it. One very old record must not squash all."""
    if not spans:
        return until_ms - HOUR_MS
    first_ms = max(min(first for first, _ in spans), max(last for _, last in spans) - 30 * _DAY_MS)
    return first_ms - max((until_ms - first_ms) // 4, 60_000)


def _round_steps(since_ms: int, until_ms: int) -> range:
    """Returns the bounds of the steps, the end of the last one included."""
    least = -((since_ms - until_ms) // _MAX_STEPS)
    step = next((it for it in _ROUND_STEPS_MS if it >= least), -(-least // _DAY_MS) * _DAY_MS)
    return range(since_ms - since_ms % step, until_ms + step, step)
