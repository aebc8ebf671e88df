"""Releases the held records that a replay or discard has left behind. These are steps 5 and 6."""

import math
import random
import threading
import time
from collections.abc import Callable

import structlog

from validator.errors import InfrastructureError, UsageError
from validator.gate.quarantine_headers import position_of
from validator.kafka.admin import Stopped
from validator.ordering.stream import OrderedStream
from validator.quarantine import Job, release_held

# A command that is still at work releases the records itself, and the gate would only fence it. So the gate waits until
# the ledger has been quiet for this long, but no longer than the second time.
_QUIET_SECONDS, _PATIENCE_SECONDS = 1.5, 15.0
_RETRY_SECONDS = 5.0
# Each try reads the whole quarantine, so a record that could not be released is tried rarely, or with new contracts.
_STUCK_RETRY_SECONDS = 300.0
_HINT = "Repair and replay it, or discard it, with --position. The later records of its key wait until then."


class Releaser:
    """Decides when one stream needs a release, and runs it."""

    def __init__(self, stream: OrderedStream, new_job: Callable[[], Job], instance: str) -> None:
        self._stream = stream
        self._new_job = new_job
        self._by = f"gate {instance}"
        self._log = structlog.get_logger().bind(stream=stream.settings.name)
        self._due_since = math.inf
        self._ended_at = self._retry_at = self._began_at = -math.inf
        self._last_error = ""
        self.is_running = threading.Event()

    def is_due(self) -> bool:
        """Says whether to run a release now. The thread that reads the quarantine calls this after each reading."""
        stream, now = self._stream, time.monotonic()
        if self.is_running.is_set() or stream.follower.reading.complete_at < self._ended_at:
            return False
        releasable = stream.releasable()
        if now < self._ended_at + _STUCK_RETRY_SECONDS and stream.reloaded_at < self._began_at:
            releasable.difference_update(stream.stuck)
        if not releasable:
            self._due_since, stream.is_draining = math.inf, False
            return False
        self._due_since = min(self._due_since, now)
        is_quiet = now >= stream.follower.closed_at + _QUIET_SECONDS
        return now >= self._retry_at and (stream.is_draining or is_quiet or now >= self._due_since + _PATIENCE_SECONDS)

    def run(self) -> None:
        """Runs one release. A failure is logged, and the keys stay held until a later one succeeds."""
        stream, self._began_at = self._stream, time.monotonic()
        try:
            release = release_held(self._new_job(), self._by, self._drain)
        except Stopped:
            stream.is_draining = False
        except Exception as error:
            stream.is_draining, self._retry_at = False, time.monotonic() + self._pause_after_failure()
            if (reason := safe_reason(error)) != self._last_error:
                self._last_error = reason
                self._log.error("held records not released", reason=reason)
        else:
            self._last_error, stream.stuck = "", frozenset(release.left_open)
            if release.records:
                self._log.info("held records released", records=release.records)
            for origin, why in list(release.left_open.items())[:1]:
                reason = f"{position_of(origin)} cannot be released: {why}. {_HINT}"
                self._log.warning("held records stay open", records=len(release.left_open), reason=reason)
        self._ended_at, self._due_since = time.monotonic(), math.inf
        stream.follower.want(self._ended_at, at_once=True)
        self.is_running.clear()

    def _pause_after_failure(self) -> float:
        """Returns how long to wait before the next try.

        The usual failure is that another gate has begun a release, which fences this one. That gate needs about as long
        as this one took, and two gates that tried again sooner would fence each other for ever.
        """
        seconds = max(_RETRY_SECONDS, 2 * (time.monotonic() - self._began_at))
        return min(seconds, _STUCK_RETRY_SECONDS) * random.uniform(1, 1.5)

    def _drain(self) -> None:
        self._stream.is_draining = True


def safe_reason(error: Exception) -> str:
    """Describes a failure for the log. The text of an unexpected one could quote a record."""
    return str(error) if isinstance(error, InfrastructureError | UsageError) else type(error).__name__
