"""`validator run`: every stream in a thread of its own, until they end or the process is told to stop."""

import gc
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import structlog

from validator import _speedups
from validator.commands.terminal import stopping_on_signals
from validator.errors import InfrastructureError, UsageError
from validator.gate.observer import State
from validator.gate.partition_router import Undeliverable
from validator.gate.validators import ContractSnapshot
from validator.kafka.admin import Stopped
from validator.kafka.clients import Clients
from validator.quality.batch import StreamQuality
from validator.quarantine import watching_expiry
from validator.records import TopicConstraints
from validator.run.log import LoggingObserver
from validator.run.reload import Reloader
from validator.run.startup_warnings import with_doubts
from validator.settings.model import Settings
from validator.streams.assembly import build_gate, prepare, router_for
from validator.streams.quality import open_quality
from validator.telemetry.logs import json_logs
from validator.telemetry.metrics import Metrics, StreamObserver
from validator.telemetry.server import Liveness, serving

# A batch is tens of thousands of objects without a cycle, which the default of 700 would have searched over and over.
_ALLOCATIONS_PER_COLLECTION = 100_000
# From the signal to the end of the process, whatever the streams are doing.
_STOP_SECONDS = 7.0
_NOT_COMPILED = (
    "the gate was installed without a C compiler, or VALIDATOR_NO_SPEEDUPS is set, and so it takes more CPU. "
    "Install it again with a compiler at hand, or unset the variable."
)


def run(settings: Settings, *, check_cluster: bool = True) -> int:
    """Returns 0 if every stream ended well. Otherwise it raises, once no stream is left, why they failed.

    The embedded broker answers few admin calls, so it cannot be checked. A new group then starts at offset 0.
    """
    stop = threading.Event()
    threads: list[_StreamThread] = []
    with ExitStack() as stack:
        stack.enter_context(stopping_on_signals(stop))
        stack.enter_context(json_logs(settings.log_level, settings.secrets()))
        stack.enter_context(_exiting_if_overdue(stop, threads))
        if _speedups.load("hot_path") is None:
            structlog.get_logger().warning("not compiled", reason=_NOT_COMPILED)
        reloader = Reloader(settings, stack)
        metrics = Metrics()
        pulses = {stream.name: Liveness(stream.transaction_timeout) for stream in settings.streams}
        for stream in settings.streams:
            validator = reloader.snapshot(stream.name).validator
            quality = open_quality(settings, stream, validator, lambda: reloader.histories, reloader.schemas)
            threads.append(
                _StreamThread(
                    Clients(settings, stream),
                    partial(reloader.snapshot, stream.name),
                    stack.enter_context(quality),
                    StreamObserver(stream.name, metrics, pulses[stream.name], has_types=bool(stream.types)),
                    stop,
                    check_cluster=check_cluster,
                )
            )
        if settings.metrics_port is not None:
            port = stack.enter_context(serving(settings.metrics_host, settings.metrics_port, metrics.registry, pulses))
            structlog.get_logger().info("serving metrics", host=settings.metrics_host, port=port)
        stack.enter_context(reloader.watching())
        stack.enter_context(_collecting_rarely())
        for thread in threads:
            thread.start()
        for thread in threads:
            # With a timeout, since a signal that another thread received does not wake this one.
            while thread.is_alive():
                thread.join(0.2)
                for other in threads:
                    other.warn_if_failed()
    _raise_failures([thread.failure for thread in threads if thread.failure is not None])
    return 0


class _StreamThread(threading.Thread):
    def __init__(
        self,
        clients: Clients,
        snapshots: Callable[[], ContractSnapshot],
        quality: StreamQuality,
        observer: StreamObserver,
        stop: threading.Event,
        *,
        check_cluster: bool,
    ) -> None:
        super().__init__(name=clients.stream.name)
        self._clients = clients
        self._snapshots = snapshots
        self._quality = quality
        self._observer = LoggingObserver(observer, clients.log)
        # Alerts find a stream's contract and owner by these series, also while it waits for its brokers.
        observer.contracts_in_force(snapshots().validator.contracts)
        self._stop_flag = stop
        self._show_expiry = observer.expiry_measured
        self._check_cluster = check_cluster
        self.failure: Exception | None = None

    def run(self) -> None:
        try:
            self._serve()
        except Stopped:
            pass
        except Exception as error:
            self.failure = InfrastructureError(str(error)) if isinstance(error, Undeliverable) else error
            foreseen = isinstance(self.failure, UsageError | InfrastructureError)
            # The text of any other could quote a payload.
            self._observer.state_changed(State.FAILED, str(error) if foreseen else f"unexpected {type(error).__name__}")
            return
        self._observer.state_changed(State.STOPPED, "")

    def warn_if_failed(self) -> None:
        """Called by the main thread, since a stream that has failed has no thread left to repeat its warning."""
        if self.failure is not None and not self.is_alive():
            self._observer.warnings.log_what_is_due()

    def _serve(self) -> None:
        clients, stream, validator = self._clients, self._clients.stream, self._snapshots().validator
        clients.log.info(
            "stream starting",
            **stream.model_dump(include={"source", "valid", "quarantine", "mode", "delivery"}, exclude_none=True),
            group=clients.group,
            instance=clients.settings.instance,
        )
        topics = prepare(clients, self._stop_flag) if self._check_cluster else None
        constraints = TopicConstraints() if topics is None else topics.constraints
        router = router_for(stream, validator, constraints, self._quality)
        snapshots = with_doubts(self._snapshots, clients)
        gate = build_gate(clients, topics, router, snapshots, self._observer, self._stop_flag)
        with ExitStack() as stack:
            if self._check_cluster and stream.valid and stream.quarantine:
                stack.enter_context(watching_expiry(clients.settings, stream, self._show_expiry, self._stop_flag))
            gate.run(exit_at_end=clients.settings.exit_at_end)


def _raise_failures(failures: Sequence[Exception]) -> None:
    for failure in failures:
        if not isinstance(failure, UsageError | InfrastructureError):
            raise failure
    if any(isinstance(failure, InfrastructureError) for failure in failures):
        raise InfrastructureError("\n".join(dict.fromkeys(map(str, failures))))
    problems = [problem for failure in failures if isinstance(failure, UsageError) for problem in failure.problems]
    if problems:
        raise UsageError(*dict.fromkeys(problems))


@contextmanager
def _exiting_if_overdue(stop: threading.Event, threads: Sequence[_StreamThread]) -> Iterator[None]:
    """Ends the process if a stop takes too long, as it can without brokers. Uncommitted work is simply done again."""
    done = threading.Event()

    def watch() -> None:
        while not stop.is_set():
            if done.wait(0.2):
                return
        if not done.wait(_STOP_SECONDS):
            structlog.get_logger().warning("stop forced", reason="a stream was still busy. No record is lost.")
            failures = [thread.failure for thread in threads if thread.failure is not None]
            os._exit(0 if not failures else 2 if all(isinstance(it, UsageError) for it in failures) else 3)

    threading.Thread(target=watch, name="stop", daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*before)
