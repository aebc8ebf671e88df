"""One stream of the process, from when the settings first describe it until they no longer do."""

import math
import random
import time
from contextlib import ExitStack

import structlog

from validator.errors import InfrastructureError
from validator.gate.observer import State
from validator.gate.partition_router import Undeliverable
from validator.gate.stream import GatedStream
from validator.gate.validators import ContractSnapshot, StreamValidator
from validator.kafka.clients import NotYet
from validator.kafka.stream_topics import MissingSource
from validator.run.log import LoggingObserver, safe_message, startup_warnings
from validator.run.reload import Reloader
from validator.settings.model import StreamSettings
from validator.telemetry.metrics import Metrics, StreamObserver
from validator.telemetry.server import Liveness

_FIRST_RETRY_SECONDS = 2.0
_MAX_RETRY_SECONDS = 16.0
# Each try of a stream that fails only once it runs makes its group rebalance, so those tries become rarer.
_MAX_RESTART_SECONDS = 300.0


class Stream:
    """Keeps a stream's log, metrics and last failure, through all the times that it is started."""

    def __init__(self, settings: StreamSettings, reloader: Reloader, metrics: Metrics, *, is_late: bool) -> None:
        self.settings = settings
        self._reloader = reloader
        self.log = structlog.get_logger().bind(stream=settings.name)
        self.liveness = Liveness(settings.transaction_timeout, is_late=is_late)
        self.metrics = StreamObserver(settings.name, metrics, self.liveness, has_types=bool(settings.types))
        self.observer = LoggingObserver(self.metrics, self.log)
        # Whether it is being prepared or is in a gate. Another thread works with it then.
        self.is_active = False
        self.gated: GatedStream | None = None
        # This is false once the settings no longer describe it, or describe it differently.
        self.is_wanted = True
        # This closes what one run of the stream has opened.
        self.resources = ExitStack()
        self.has_run = False
        self.error: Exception | None = None
        # Whether that error needs nobody's help, so that the process waits even if this is its only stream.
        self.waits = False
        self.retry_at = 0.0
        # Since when its source has been missing.
        self.missing_since = math.inf
        self._retry_seconds = self._restart_seconds = _FIRST_RETRY_SECONDS
        self._started_at = 0.0
        self._warned_about: StreamValidator | None = None

    def snapshot(self) -> ContractSnapshot:
        """Gives the gate its contracts, and logs the warnings about them once for each new set."""
        snapshot = self._reloader.snapshot(self.settings.name)
        if snapshot.validator is not self._warned_about:
            self._warned_about = snapshot.validator
            for event, reason in startup_warnings(self.settings, snapshot.validator):
                self.log.warning(event, reason=reason)
        return snapshot

    def started(self, gated: GatedStream) -> None:
        self.gated, self.error, self.has_run, self.missing_since = gated, None, True, math.inf
        self._retry_seconds, self._started_at = _FIRST_RETRY_SECONDS, time.monotonic()

    def ended(self, error: Exception | None) -> None:
        """Notes that the stream has left its gate, or could not be prepared."""
        now, was_running = time.monotonic(), self.gated is not None
        self.resources.close()
        self.is_active, self.gated = False, None
        if error is None:
            return
        if was_running and not isinstance(error, NotYet):
            if now - self._started_at > _MAX_RESTART_SECONDS:
                self._restart_seconds = _FIRST_RETRY_SECONDS
            seconds, self._restart_seconds = self._restart_seconds, min(2 * self._restart_seconds, _MAX_RESTART_SECONDS)
        else:
            limit = 2 * _FIRST_RETRY_SECONDS if isinstance(error, NotYet) else _MAX_RETRY_SECONDS
            seconds, self._retry_seconds = self._retry_seconds, min(2 * self._retry_seconds, limit)
        # Two groups that gave way to each other must not try again at the same moment.
        self.retry_at = now + seconds * (random.uniform(0.5, 1) if isinstance(error, NotYet) else 1)
        self.missing_since = min(self.missing_since, now) if isinstance(error, MissingSource) else math.inf
        self.report(InfrastructureError(str(error)) if isinstance(error, Undeliverable) else error)

    def report(self, error: Exception, *, waits: bool = False) -> None:
        """Shows why the stream does not run. Only an explicit stream that has never run makes the process unready."""
        before, self.error = self.error, error
        self.waits = waits or isinstance(error, NotYet)
        if before is None or safe_message(before) != safe_message(error):
            is_paused = self.settings.pattern or self.has_run or isinstance(error, NotYet)
            self.observer.state_changed(State.PAUSED if is_paused else State.FAILED, safe_message(error))

    def close(self, *, is_last: bool = False) -> None:
        """Logs the stream's totals. If the process goes on, it also removes the stream's metrics."""
        failed = self.error is not None and not self.waits and is_last and not self.settings.pattern
        if not failed:
            self.observer.state_changed(State.STOPPED, "")
        elif self.liveness.state is not State.FAILED and self.error is not None:
            self.observer.state_changed(State.FAILED, safe_message(self.error))
        if not is_last:
            self.metrics.close()
