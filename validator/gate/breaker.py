"""Stops a stream whose records fail in bulk, which more often means a wrong contract than that much bad data."""

from collections import deque

_WINDOW_SECONDS = 60


class Breaker:
    """Checks each batch before it is committed, together with what this process committed in the last minute."""

    def __init__(self, rate: float, min_records: int) -> None:
        self._rate = rate
        self._min_records = min_records
        # For each committed batch: its time, its number of records, and how many of them were quarantined.
        self._batches: deque[tuple[float, int, int]] = deque()
        # Why the breaker is open, or empty while it is closed.
        self.reason = ""

    def trips(self, records: int, failed: int, now: float) -> bool:
        if not failed:
            return False
        self._forget_before(now - _WINDOW_SECONDS)
        records += sum(batch[1] for batch in self._batches)
        failed += sum(batch[2] for batch in self._batches)
        if records >= self._min_records and failed / records > self._rate:
            self.reason = (
                f"the breaker is open: {failed:,} of the last {records:,} records fail, which is above "
                f"breaker_rate {self._rate:g}. Change the contract, or restart without the breaker to quarantine them."
            )
        return bool(self.reason)

    def committed(self, records: int, failed: int, now: float) -> None:
        self._batches.append((now, records, failed))
        self._forget_before(now - _WINDOW_SECONDS)

    def reset(self) -> None:
        self._batches.clear()
        self.reason = ""

    def _forget_before(self, time: float) -> None:
        while self._batches and self._batches[0][0] < time:
            self._batches.popleft()
