"""Runs every stream in its own thread, until they all end or the process is told to stop."""

import gc
import os
import threading
from collections.abc import Sequence
from contextlib import ExitStack

import structlog

from validator import _speedups
from validator.commands.terminal import ExitCode, stopping_on_signals
from validator.errors import InfrastructureError, UsageError
from validator.gate.observer import State
from validator.gate.partition_router import Undeliverable
from validator.gate.validators import ContractSnapshot, StreamValidator
from validator.kafka.admin import Stopped
from validator.kafka.clients import Clients
from validator.quality.batch import StreamQuality
from validator.quarantine import watching_expiry
from validator.records import TopicConstraints
from validator.run.log import LoggingObserver, safe_message, startup_warnings
from validator.run.reload import Reloader
from validator.settings.model import Settings
from validator.streams.assembly import build_gate, prepare, router_for
from validator.streams.quality import open_quality
from validator.streams.registering import Registration
from validator.telemetry.logs import json_logs
from validator.telemetry.metrics import Metrics, StreamObserver
from validator.telemetry.server import Liveness, serving

# The garbage collector's threshold. At the default of 700 it would search each batch over and over, although a batch's
# tens of thousands of objects have no cycles.
_ALLOCATIONS_PER_COLLECTION = 100_000
# The process ends at most this long after a signal, whatever the streams are doing.
_STOP_SECONDS = 7.0
_NOT_COMPILED = (
    "the gate was installed without a C compiler, or VALIDATOR_NO_SPEEDUPS is set, and so it takes more CPU. "
    "Install it again with a compiler at hand, or unset the variable."
)


def run_gate(settings: Settings, *, check_cluster: bool = True) -> None:
    """Runs the streams. One that fails does not stop the others: failures are raised once all have ended.

    `check_cluster` is False for the embedded broker, which answers few admin calls. A new group then starts at 0.
    """
    stop, done = threading.Event(), threading.Event()
    threads: list[_StreamThread] = []
    with ExitStack() as stack:
        stack.enter_context(stopping_on_signals(stop))
        stack.enter_context(json_logs(settings.log_level, settings.secrets()))
        threading.Thread(target=_exit_if_overdue, args=(stop, done, threads), name="stop", daemon=True).start()
        stack.callback(done.set)
        if _speedups.load("hot_path") is None:
            structlog.get_logger().warning("not compiled", reason=_NOT_COMPILED)
        reloader = Reloader(settings, stack)
        reloader.add(settings.streams)
        metrics = Metrics()
        liveness = {stream.name: Liveness(stream.transaction_timeout) for stream in settings.streams}
        for stream in settings.streams:
            validator = reloader.snapshot(stream.name).validator
            clients = Clients(settings, stream)
            quality = stack.enter_context(
                open_quality(settings, stream, validator, lambda: reloader.histories, reloader.schemas)
            )
            observer = StreamObserver(stream.name, metrics, liveness[stream.name], has_types=bool(stream.types))
            threads.append(_StreamThread(clients, reloader, quality, observer, stop, check_cluster=check_cluster))
        if settings.metrics_port is not None:
            port = stack.enter_context(
                serving(settings.metrics_host, settings.metrics_port, metrics.registry, liveness)
            )
            structlog.get_logger().info("serving metrics", host=settings.metrics_host, port=port)
        reloader.watch(stack)
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        for thread in threads:
            thread.start()
        for thread in threads:
            # The join has a timeout because a signal that another thread received does not wake this one.
            while thread.is_alive():
                thread.join(0.2)
                for other in threads:
                    other.warn_if_failed()
    _raise_failures([thread.failure for thread in threads if thread.failure is not None])


class _StreamThread(threading.Thread):
    """Builds and runs one stream's gate, and keeps the exception that ended it."""

    def __init__(
        self,
        clients: Clients,
        reloader: Reloader,
        quality: StreamQuality,
        metrics: StreamObserver,
        stop: threading.Event,
        *,
        check_cluster: bool,
    ) -> None:
        super().__init__(name=clients.stream.name)
        self._clients = clients
        self._reloader = reloader
        self._warned_about: StreamValidator | None = None
        self._quality = quality
        self._metrics = metrics
        self._observer = LoggingObserver(metrics, clients.log)
        # Alerts find a stream's contract and owner by these series, so they must exist while it waits for its brokers.
        metrics.contracts_in_force(reloader.snapshot(self.name).validator.contracts)
        self._stop_flag = stop
        self._check_cluster = check_cluster
        self.failure: Exception | None = None

    def run(self) -> None:
        try:
            self._serve()
        except Stopped:
            pass
        except Exception as error:
            self.failure = InfrastructureError(str(error)) if isinstance(error, Undeliverable) else error
            self._observer.state_changed(State.FAILED, safe_message(self.failure))
            return
        self._observer.state_changed(State.STOPPED, "")

    def warn_if_failed(self) -> None:
        """Repeats a failed stream's warning. The main thread calls this, since the stream's own has ended."""
        if self.failure is not None and not self.is_alive():
            self._observer.warnings.log_what_is_due()

    def _serve(self) -> None:
        clients, stream = self._clients, self._clients.stream
        validator = self._reloader.snapshot(stream.name).validator
        clients.log.info(
            "stream starting",
            **stream.model_dump(include={"source", "valid", "quarantine", "mode", "delivery"}, exclude_none=True),
            group=clients.group,
            instance=clients.settings.instance,
        )
        topics = prepare(clients, self._stop_flag) if self._check_cluster else None
        constraints = TopicConstraints() if topics is None else topics.constraints
        registration = Registration.of(
            self._reloader.schemas,
            lambda reason: clients.log.warning("schema not registered", reason=reason),
            registers=clients.settings.create_topics,
        )
        router = router_for(stream, validator, constraints, self._quality, registration)
        gate = build_gate(clients, topics, router, self._current_snapshot, self._observer, self._stop_flag)
        with ExitStack() as stack:
            if self._check_cluster and stream.valid and stream.quarantine:
                stack.enter_context(
                    watching_expiry(clients.settings, stream, self._metrics.expiry_measured, self._stop_flag)
                )
            gate.run(exit_at_end=clients.settings.exit_at_end)

    def _current_snapshot(self) -> ContractSnapshot:
        """Gives the gate its contracts, and logs the warnings about them once for each new set."""
        snapshot = self._reloader.snapshot(self.name)
        if snapshot.validator is not self._warned_about:
            self._warned_about = snapshot.validator
            for event, reason in startup_warnings(self._clients.stream, snapshot.validator):
                self._clients.log.warning(event, reason=reason)
        return snapshot


def _raise_failures(failures: Sequence[Exception]) -> None:
    """Raises the most serious kind of failure: a bug, then an infrastructure error, then a usage error."""
    for failure in failures:
        if not isinstance(failure, UsageError | InfrastructureError):
            raise failure
    if any(isinstance(failure, InfrastructureError) for failure in failures):
        raise InfrastructureError("\n".join(dict.fromkeys(map(str, failures))))
    problems = [problem for failure in failures if isinstance(failure, UsageError) for problem in failure.problems]
    if problems:
        raise UsageError(*dict.fromkeys(problems))


def _exit_if_overdue(stop: threading.Event, done: threading.Event, threads: Sequence[_StreamThread]) -> None:
    """Ends the process if a stop takes too long, as it can without brokers. Uncommitted work is simply done again."""
    while not stop.is_set():
        if done.wait(0.2):
            return
    if not done.wait(_STOP_SECONDS):
        structlog.get_logger().warning("stop forced", reason="a stream was still busy. No record is lost.")
        failures = [thread.failure for thread in threads if thread.failure is not None]
        if any(not isinstance(failure, UsageError) for failure in failures):
            os._exit(ExitCode.INFRASTRUCTURE)
        os._exit(ExitCode.USAGE if failures else ExitCode.FINE)
