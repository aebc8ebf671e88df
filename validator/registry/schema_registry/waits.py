"""Waits briefly for a schema that the registry denies, since a new one takes time to reach all of its servers."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable
from threading import Lock

from validator.errors import InfrastructureError
from validator.formats.writer_schemas import SchemaId
from validator.gate.partition_router import Hold
from validator.registry.schema_registry.cache import MAX_MISSES, RETRY_SECONDS

WAIT_SECONDS = 3.0
# So that made-up ids cannot stall a stream, it waits in vain this many times in a row, and then once in each interval.
MAX_VAIN_WAITS = 3
VAIN_WAIT_INTERVAL_SECONDS = 20.0


class NotFoundYet(Hold, InfrastructureError):
    """The registry may not have heard of a schema yet. As a `Hold`, this pauses only the record's own partition."""


class SchemaWaits:
    """Decides how long to wait for each denied id of each subject. Threads may share it."""

    def __init__(
        self,
        *,
        sleeps: bool = True,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        """A running gate passes `sleeps=False`, because it can pause a partition and go on with the others."""
        self._sleeps, self._clock, self._sleep = sleeps, clock, sleep
        self._lock = Lock()
        # For each denied id, when the wait for it ends.
        self._deadlines: OrderedDict[tuple[str | None, SchemaId], float] = OrderedDict()
        # For each subject, when its waits will all be available again. Each wait moves this on by one interval.
        self._used_until: dict[str | None, float] = {}

    def wait(self, subject: str | None, schema_id: SchemaId, asked_at: float) -> bool:
        """Returns False if the denial of a request that began at `asked_at` is final.

        Otherwise it sleeps a moment and returns True, or raises `NotFoundYet`.
        """
        if asked_at > self._deadline(subject, schema_id):
            return False
        if not self._sleeps:
            raise NotFoundYet(f"waiting for schema {schema_id}, which may not have reached every registry server yet")
        self._sleep(RETRY_SECONDS)
        return True

    def found(self, subject: str | None, schema_id: SchemaId) -> None:
        """Gives back the wait for a schema that has turned up, since it was not in vain."""
        with self._lock:
            if self._deadlines.pop((subject, schema_id), -math.inf) > -math.inf:
                self._used_until[subject] -= VAIN_WAIT_INTERVAL_SECONDS

    def _deadline(self, subject: str | None, schema_id: SchemaId) -> float:
        with self._lock:
            if (subject, schema_id) not in self._deadlines:
                now = self._clock()
                used_until = max(self._used_until.get(subject, now), now)
                may_wait = used_until <= now + (MAX_VAIN_WAITS - 1) * VAIN_WAIT_INTERVAL_SECONDS
                if may_wait:
                    self._used_until[subject] = used_until + VAIN_WAIT_INTERVAL_SECONDS
                self._deadlines[subject, schema_id] = now + WAIT_SECONDS if may_wait else -math.inf
                if len(self._deadlines) > MAX_MISSES:
                    self._deadlines.popitem(last=False)
            return self._deadlines[subject, schema_id]
