"""When the current thread last read records.

A schema is registered before any record is written with it. So a Schema Registry's "no such id" holds for the records
that were read before it was asked, and for no others.
"""

import time
from contextvars import ContextVar

# By `time.monotonic`. None if the thread has not said.
last_read: ContextVar[float | None] = ContextVar("last_read", default=None)


def note_read() -> None:
    """To be called after records are read and before they are decoded."""
    last_read.set(time.monotonic())
