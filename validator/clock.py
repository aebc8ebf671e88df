"""Time and the stop signal. The core gets them through protocols, so that tests can control them."""

import time
from contextvars import ContextVar
from typing import Protocol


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
