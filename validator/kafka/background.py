"""Runs a client's call in a thread, for the calls that can block for longer than the gate may wait."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")


def in_background(call: Callable[[], T]) -> Future[T]:
    """Runs a call in a daemon thread. The process would wait at exit for the threads of an executor."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def ends_in_time(call: Future[T], seconds: float, waits: int) -> bool:
    """Waits for a call that many times. One long pause of this process could use up a single wait."""
    return any(wait([call], seconds).done for _ in range(waits))
