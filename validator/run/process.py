"""Runs the streams until they have all ended or the process is told to stop."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from queue import Empty

import structlog

from validator import _speedups
from validator.commands.terminal import ExitCode, stopping_on_signals
from validator.errors import InfrastructureError, UsageError
from validator.garbage import rare_collections
from validator.run.group import Calls
from validator.run.reload import Reloader
from validator.run.streams import Streams
from validator.run.watches import SettingsWatch, watch_topics
from validator.settings.model import Settings
from validator.telemetry.logs import json_logs
from validator.telemetry.metrics import Metrics
from validator.telemetry.server import serving

# The process ends at most this long after a signal, whatever the streams are doing.
_STOP_SECONDS = 7.0
_UPDATE_SECONDS = 0.5
_NOT_COMPILED = (
    "the gate was installed without a C compiler, or VALIDATOR_NO_SPEEDUPS is set, and so it takes more CPU. "
    "Install it again with a compiler at hand, or unset the variable."
)


def run_gate(settings: Settings, *, check_cluster: bool = True) -> None:
    """Runs the streams. One that fails is tried again while others run, and failures are raised at the end.

    `check_cluster` is False for the embedded broker, which answers few admin calls. A new group then starts at 0.
    """
    stop, done, calls = threading.Event(), threading.Event(), Calls()
    streams: Streams | None = None
    with ExitStack() as stack:
        stack.enter_context(stopping_on_signals(stop))
        stack.enter_context(json_logs(settings.log_level, settings.secrets()))
        overdue = partial(_exit_if_overdue, stop, done, lambda: streams.failures_at_stop() if streams else [])
        threading.Thread(target=overdue, name="stop", daemon=True).start()
        stack.callback(done.set)
        if _speedups.load("hot_path") is None:
            structlog.get_logger().warning("not compiled", reason=_NOT_COMPILED)
        reloader, metrics = Reloader(settings, stack), Metrics()
        streams = Streams(settings, reloader, metrics, calls, check_cluster=check_cluster)
        _raise_failures(streams.failures_before_start())
        if settings.metrics_port is not None:
            port = stack.enter_context(
                serving(settings.metrics_host, settings.metrics_port, metrics.registry, streams.liveness)
            )
            structlog.get_logger().info("serving metrics", host=settings.metrics_host, port=port)
        reloader.watch(stack)
        stack.enter_context(rare_collections())
        stack.callback(streams.close)
        try:
            _keep_running(streams, SettingsWatch(settings, metrics), calls, stop, done)
        finally:
            if not streams.is_idle:
                streams.stop()
            while not streams.is_idle:
                _make_calls(calls)
        failures = streams.failures_at_stop() if stop.is_set() else streams.failures_at_end()
    _raise_failures(failures)


def _keep_running(
    streams: Streams, watch: SettingsWatch, calls: Calls, stop: threading.Event, done: threading.Event
) -> None:
    """Follows the settings and the topics until a signal, until nothing can run, or until the end is reached."""
    watches_topics, update_at = False, 0.0
    streams.follow(watch.settings)
    while not stop.is_set():
        if watch.settings.has_patterns and not watches_topics:
            watches_topics = True
            watch_topics(watch.settings, done, lambda found: calls.put(partial(streams.take_topics, found)))
        if not _make_calls(calls) and time.monotonic() < update_at:
            continue
        if streams.have_ended():
            return
        update_at = time.monotonic() + _UPDATE_SECONDS
        if watch.poll():
            streams.follow(watch.settings)
        streams.update()


def _make_calls(calls: Calls) -> bool:
    """Makes the calls that other threads have left, and returns whether there were any."""
    # The wait is short because a signal that another thread received does not wake this one.
    with suppress(Empty):
        calls.get(timeout=0.2)()
        while not calls.empty():
            calls.get()()
        return True
    return False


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


def _exit_if_overdue(
    stop: threading.Event, done: threading.Event, failures_so_far: Callable[[], list[Exception]]
) -> None:
    """Ends the process if a stop takes too long, as it can without brokers. Uncommitted work is simply done again."""
    while not stop.is_set():
        if done.wait(0.2):
            return
    if not done.wait(_STOP_SECONDS):
        structlog.get_logger().warning("stop forced", reason="a stream was still busy. No record is lost.")
        failures = failures_so_far()
        if any(not isinstance(failure, UsageError) for failure in failures):
            os._exit(ExitCode.INFRASTRUCTURE)
        os._exit(ExitCode.USAGE if failures else ExitCode.FINE)
