"""Time and the stop signal. The core gets them through protocols, so that tests can control them."""

import time
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, date, datetime
from typing import Protocol

from validator.errors import Problem, UsageError


class Clock(Protocol):
    def seconds(self) -> float:
        """Returns a monotonic time."""

    def epoch_ms(self) -> int: ...


class SystemClock:
    """The `Clock` of this machine."""

    # The hot loop reads this for every record, so it is the built-in function itself.
    seconds = staticmethod(time.monotonic)

    def epoch_ms(self) -> int:
        return time.time_ns() // 10**6


def present(given: date | datetime | str | None) -> datetime:
    """Returns the given time, or now. A time with no zone is in UTC, and a date stands for its start."""
    parsed = given
    if isinstance(given, str):
        with suppress(ValueError):
            parsed = datetime.fromisoformat(given.strip().upper())
    if parsed is None:
        return datetime.now(UTC)
    if isinstance(parsed, datetime):
        return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    if isinstance(parsed, date):
        return datetime.combine(parsed, datetime.min.time(), UTC)
    raise UsageError(Problem(None, f"'{given}' is not a date or a time", "Write 2026-01-31 or 2026-01-31T12:00:00Z."))


class StopFlag(Protocol):
    """Says that the process was asked to stop. A `threading.Event` fits."""

    def is_set(self) -> bool: ...

    def wait(self, timeout: float) -> bool: ...


# When the current thread last read records, by `time.monotonic`, or None if it has not called `note_read`.
# A schema is registered before any record is written with it. So a Schema Registry's "no such id" holds for the
# records that were read before the registry was asked, and for no others.
last_read: ContextVar[float | None] = ContextVar("last_read", default=None)


def note_read() -> None:
    """Sets `last_read`. A reader calls this after it has read records, and before it decodes them."""
    last_read.set(time.monotonic())
