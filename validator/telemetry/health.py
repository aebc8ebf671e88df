"""What /healthz and /readyz answer."""

import time
from collections.abc import Callable
from datetime import timedelta

from validator.gate.observer import State

_LEAST_PATIENCE = timedelta(minutes=2)
# While a commit is in doubt, one turn of the loop can outlast several transaction timeouts.
_TIMEOUTS_PER_TURN = 5


class Liveness:
    """One stream's signs of life: written by its thread, read by the server's."""

    def __init__(self, transaction_timeout: timedelta, clock: Callable[[], float] = time.monotonic) -> None:
        self._patience = max(_LEAST_PATIENCE, _TIMEOUTS_PER_TURN * transaction_timeout).total_seconds()
        self._clock = clock
        self._last_beat = clock()
        self.state = State.STARTING

    def beat(self) -> None:
        self._last_beat = self._clock()

    def enter(self, state: State) -> None:
        self.beat()
        self.state = state

    @property
    def stuck(self) -> bool:
        # A stream that has ended is not stuck: a restart would not mend it, and would stop the others.
        ended = self.state in (State.STOPPED, State.FAILED)
        return not ended and self._clock() - self._last_beat > self._patience

    @property
    def ready(self) -> bool:
        return self.state in (State.RUNNING, State.PAUSED) and not self.stuck
