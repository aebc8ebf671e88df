"""Decides when a batch has been open long enough: after `batch_time`, or sooner if traffic is light."""

import math
from collections.abc import Callable

from validator.settings.model import StreamSettings

_DEFAULT_SECONDS = 0.1
# In light traffic a batch stays open this long. The wait also lets the coordinator finish the previous transaction,
# since it would otherwise reject the next one and the producer would back off for longer.
_SHORT_SECONDS = 0.01
# Traffic is light below both of these rates. Above them, more commits would take CPU that the records need.
_LIGHT_RECORDS_PER_SECOND = 5000
_LIGHT_BYTES_PER_SECOND = 5 * 2**20
# A large batch or a seek keeps the following batches at their full time for at most this long.
_SETTLE_SECONDS = 1.0


class BatchTimer:
    """Times the batches of one consumer. All times are monotonic seconds.

    A `batch_time` that the user has set is always waited for. So is the default for a pattern, whose many quiet topics
    would keep the gate committing without a pause, and for a stream that forwards nothing, which delays nobody.
    """

    def __init__(self, stream: StreamSettings) -> None:
        self._seconds = _DEFAULT_SECONDS if stream.batch_time is None else stream.batch_time.total_seconds()
        self._adapts = stream.batch_time is None and bool(stream.valid) and not stream.pattern
        self._opened_at = self._closes_at = self._busy_until = -math.inf

    def open(self, now: float) -> None:
        self._opened_at = now
        self._closes_at = now + (_SHORT_SECONDS if self._adapts and now >= self._busy_until else self._seconds)

    def seconds_left(self, now: float, records: int, size: int, count_unread: Callable[[], float]) -> float:
        """Returns how much longer to read, given the batch's records and bytes so far.

        A batch that was to close early gets its full time after all if it turns out to be the start of a backlog.
        """
        is_due_early = self._closes_at <= now < self._opened_at + self._seconds
        if is_due_early and _seconds_of_light_traffic(records + count_unread(), size) > self._seconds:
            self._closes_at = self._opened_at + self._seconds
        return self._closes_at - now

    def close(self, records: int, size: int) -> None:
        """Notes a batch's size. Traffic is light if the next batch opens no sooner than light traffic would fill it."""
        seconds = min(_seconds_of_light_traffic(records, size), _SETTLE_SECONDS)
        self._busy_until = max(self._busy_until, self._opened_at + seconds)

    def note_seek(self, now: float) -> None:
        """Notes that partitions start fetching anew. They do so one by one, so a backlog can look small at first."""
        self._busy_until = now + _SETTLE_SECONDS


def _seconds_of_light_traffic(records: float, size: int) -> float:
    return max(records / _LIGHT_RECORDS_PER_SECOND, size / _LIGHT_BYTES_PER_SECOND)
