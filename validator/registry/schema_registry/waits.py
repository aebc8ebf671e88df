"""Waits briefly for a schema that the registry denies, since a new one takes time to reach all of its servers.

A registry numbers its schemas in order, so a new one has one of the highest ids. Such an id always gets its wait, and
there are too few of them to stall a stream. The other ids are probably made up, and share a limited number of waits.
"""

import math
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

from validator.errors import InfrastructureError
from validator.formats.writer_schemas import SchemaId
from validator.gate.partition_router import Hold
from validator.registry.schema_registry.cache import MAX_MISSES, RETRY_SECONDS

WAIT_SECONDS = 3.0
# An id within this distance of the highest one may have only just been given out.
NEAR_IDS = 4
# An id that is this far above all known ones is most likely some other bytes, so it costs no further request.
_FAR_IDS = 1_000_000
# The other ids get this many waits in a row that find nothing, and then one in each interval.
MAX_FAILED_WAITS = 3
FAILED_WAIT_INTERVAL_SECONDS = 20.0
# The registry may reach an id that was once made up, so after this long it counts as new again.
FORGET_SECONDS = 600.0

# Says whether the registry has a schema with this id.
Exists = Callable[[int], bool]


class NotFoundYet(Hold, InfrastructureError):
    """The registry may not have heard of a schema yet. As a `Hold`, this pauses only the record's own partition."""


@dataclass
class _Allowance:
    """The waits that the ids of one kind share."""

    # When all of them will be available again. Each wait moves this on by one interval.
    full_at: float = -math.inf

    def take(self, now: float) -> bool:
        full_at = max(self.full_at, now)
        if full_at > now + (MAX_FAILED_WAITS - 1) * FAILED_WAIT_INTERVAL_SECONDS:
            return False
        self.full_at = full_at + FAILED_WAIT_INTERVAL_SECONDS
        return True


@dataclass
class _KnownIds:
    """What is known of the highest id of one subject, and of the whole registry, which other subjects move on."""

    of_subject: int = 0
    of_registry: int = 0
    # An id that the registry has not reached, and until when that is believed. It saves requests in a flood of ids.
    unreached: int = 0
    unreached_until: float = -math.inf

    def is_near_highest(self, schema_id: int, exists: Exists, now: float) -> bool:
        below, above = schema_id - NEAR_IDS, schema_id + NEAR_IDS
        if below <= self.of_subject <= above:
            return True
        if above <= max(self.of_subject, self.of_registry) or (now < self.unreached_until and below >= self.unreached):
            return False
        if not exists(below):
            self.unreached, self.unreached_until = below, now + RETRY_SECONDS
            return False
        if exists(above):
            self.of_registry = above
            return False
        return True


class _Denial(NamedTuple):
    began_at: float
    ends_at: float
    # What the wait was taken from, if anything.
    allowance: _Allowance | None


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
        self._denials: OrderedDict[tuple[str | None, SchemaId], _Denial] = OrderedDict()
        # GUIDs, far ids and the rest each have their own, so that stray bytes do not use up the waits of real ids.
        self._allowances: dict[tuple[str | None, type, bool], _Allowance] = {}
        self._known: defaultdict[str | None, _KnownIds] = defaultdict(_KnownIds)

    def wait(self, subject: str | None, schema_id: SchemaId, asked_at: float, exists: Exists) -> bool:
        """Returns False if the denial of a request that began at `asked_at` is final.

        Otherwise it sleeps a moment and returns True, or raises `NotFoundYet`.
        """
        denial = self._denials.get((subject, schema_id))
        if denial is None or self._clock() > denial.began_at + FORGET_SECONDS:
            denial = self._begin(subject, schema_id, exists)
        if asked_at > denial.ends_at:
            return False
        if not self._sleeps:
            raise NotFoundYet(f"waiting for schema {schema_id}, which may not have reached every registry server yet")
        self._sleep(RETRY_SECONDS)
        return True

    def found(self, subject: str | None, schema_id: SchemaId) -> None:
        """Notes that a schema exists, and gives back any wait that it took."""
        with self._lock:
            if isinstance(schema_id, int):
                self._known[subject].of_subject = max(schema_id, self._known[subject].of_subject)
            if (denial := self._denials.pop((subject, schema_id), None)) and denial.allowance:
                denial.allowance.full_at -= FAILED_WAIT_INTERVAL_SECONDS

    def _begin(self, subject: str | None, schema_id: SchemaId, exists: Exists) -> _Denial:
        with self._lock:
            known = self._known[subject]
            is_far = isinstance(schema_id, int) and schema_id > known.of_subject + _FAR_IDS
            allowance = self._allowances.setdefault((subject, type(schema_id), is_far), _Allowance())
            is_allowed = allowance.take(self._clock())
        waits = is_allowed
        if not (waits or is_far) and isinstance(schema_id, int):
            waits = known.is_near_highest(schema_id, exists, self._clock())
        now = self._clock()
        denial = _Denial(now, now + WAIT_SECONDS if waits else -math.inf, allowance if is_allowed else None)
        with self._lock:
            self._denials[subject, schema_id] = denial
            if len(self._denials) > MAX_MISSES:
                self._denials.popitem(last=False)
        return denial
