"""Lets an audit that is told to stop remove its files first."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_STOPPING = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """A signal ends the block, and then the process with the status that a shell gives for it."""
    received: list[int] = []

    def handle(number: int, _frame: object) -> None:
        received.append(number)
        # A second signal must not cut the removal short.
        if len(received) == 1:
            raise SystemExit

    before = {it: signal.signal(it, handle) for it in _STOPPING if signal.getsignal(it) is not signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        # DuckDB and librdkafka put errors of their own in place of the one that interrupted them.
        if received:
            raise SystemExit(128 + received[0])
