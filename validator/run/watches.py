"""Watches what decides which streams there are: the settings file, and the cluster's topics."""

import threading
import time
from collections.abc import Callable
from contextlib import closing

import structlog

from validator.errors import InfrastructureError, UsageError
from validator.kafka.topic_list import TopicList
from validator.registry.finished_files import WriteWatch, file_fingerprints
from validator.run.log import REPEAT_SECONDS, safe_message
from validator.settings.model import Settings
from validator.telemetry.catalogue import Metric
from validator.telemetry.metrics import Metrics

_LIST_SECONDS = 5.0
_STREAM_LISTS = ("streams", "patterns", "declared")
# Streams that were written for another cluster or other contracts must not run with the present ones.
_STREAMS_DEPEND_ON = ("bootstrap_servers", "contracts")


class SettingsWatch:
    """Loads the settings again when their file has changed, and says what of a change it cannot apply."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.settings = settings
        self._gauge = metrics.families[Metric.SETTINGS_NOT_APPLIED]
        self._log = structlog.get_logger()
        self._paths = [settings.origin.path] if settings.origin.path and not settings.exit_at_end else []
        self._writes = WriteWatch()
        # The first poll reads the file, which may have changed since the process loaded it.
        self._fingerprints: object = None
        self._poll_at = self._repeat_at = 0.0
        self._trouble = ("", "")
        self._show("", "")

    def poll(self) -> bool:
        """Returns whether `settings` has other streams now."""
        now, interval = time.monotonic(), self.settings.reload_interval.total_seconds()
        if not (self._paths and interval) or now < self._poll_at:
            return False
        self._poll_at = now + interval
        if self._trouble[0] and now >= self._repeat_at:
            self._repeat_at = now + REPEAT_SECONDS
            self._log.warning("settings still not applied", reason=self._trouble[1])
        latest = file_fingerprints(self._paths)
        # Half of a settings file often parses, and would end the streams of the other half.
        if self._writes.unfinished(self._paths) or latest == self._fingerprints:
            return False
        try:
            assert self.settings.origin.load is not None
            loaded = self.settings.origin.load()
        except Exception as error:
            self._fingerprints = latest
            self._show("broken", safe_message(error))
            return False
        if file_fingerprints(self._paths) != latest:
            return False
        self._fingerprints = latest
        return self._apply(loaded)

    def _apply(self, loaded: Settings) -> bool:
        running = self.settings
        # A reload takes the host name anew, but only a name that was written down has been changed on purpose.
        names = [
            it
            for it in Settings.model_fields
            if it != "instance" or it in loaded.model_fields_set | running.model_fields_set
        ]
        changed = [name for name in names if getattr(loaded, name) != getattr(running, name)]
        fixed = ", ".join(f"`{name}`" for name in changed if name not in _STREAM_LISTS)
        self._show("restart" if fixed else "", fixed and f"the change to {fixed} takes effect only after a restart")
        if any(name in changed for name in _STREAMS_DEPEND_ON) or not any(name in changed for name in _STREAM_LISTS):
            return False
        self.settings = running.model_copy(update={name: getattr(loaded, name) for name in _STREAM_LISTS})
        self._log.info("settings reloaded", streams=[it.name for it in (*loaded.streams, *loaded.patterns)])
        return True

    def _show(self, kind: str, reason: str) -> None:
        for each in ("broken", "restart"):
            self._gauge.labels(each).set(each == kind)
        if kind == "broken" and (kind, reason) != self._trouble:
            self._log.error("settings not loaded", reason=reason, effect="the streams go on as they are")
        elif kind and (kind, reason) != self._trouble:
            self._log.warning("restart needed", reason=reason)
        self._trouble, self._repeat_at = (kind, reason), time.monotonic() + REPEAT_SECONDS


def watch_topics(
    settings: Settings, done: threading.Event, found: Callable[[frozenset[str] | Exception], None]
) -> None:
    """Lists the topics in a background thread until `done`, and passes on each change or failure."""

    def keep_listing() -> None:
        last: frozenset[str] | None = None
        while not done.is_set():
            try:
                # After a failure a new client looks for another broker.
                with closing(TopicList(settings)) as topics:
                    while True:
                        if (names := topics.names()) != last:
                            found(last := names)
                        if settings.exit_at_end or done.wait(_LIST_SECONDS):
                            return
            except (InfrastructureError, UsageError) as error:
                found(error)
                done.wait(_LIST_SECONDS)

    threading.Thread(target=keep_listing, name="topics", daemon=True).start()
