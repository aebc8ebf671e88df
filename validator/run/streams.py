"""Keeps the running streams in line with the settings and with the cluster's topics."""

import time
from collections.abc import Collection, Iterator, Mapping
from datetime import timedelta
from itertools import chain

import structlog

from validator.errors import InfrastructureError, Problem, UsageError
from validator.kafka.clients import Clients
from validator.run.group import Calls, StreamGroup
from validator.run.reload import Reloader
from validator.run.stream import Stream
from validator.settings import parsers
from validator.settings.model import Settings, StreamSettings
from validator.settings.patterns import INTERNAL, LEDGER, Expansion, expand
from validator.telemetry.catalogue import Metric
from validator.telemetry.metrics import Metrics
from validator.telemetry.server import Liveness

# A pattern's topic that was deleted is shown as paused for this long, and is then forgotten.
_DELETED_SECONDS = 60.0
_REMINDER_SECONDS = 300.0
_TOPICS_SHOWN = 20
_FINDING = "(finding the streams)"


class Streams:
    """Starts, retries and ends the streams of a process. Only the main thread calls it."""

    def __init__(
        self, settings: Settings, reloader: Reloader, metrics: Metrics, calls: Calls, *, check_cluster: bool
    ) -> None:
        self._settings = settings
        self._reloader, self._metrics, self._calls, self._check_cluster = reloader, metrics, calls, check_cluster
        self._log = structlog.get_logger()
        self._groups: dict[str, StreamGroup] = {}
        # What the probes look at, by stream. The process is not ready before it knows which streams it has.
        self.liveness = {_FINDING: Liveness(timedelta(days=1))}
        # The cluster's topics once they have been listed, and why the last listing failed.
        self._topics: Collection[str] | None = None
        self._listing_error: Exception | None = None
        self._found = Expansion((), {}, {})
        # The entries by consumer group and the streams by name, as the settings and the topics now call for them.
        self._entries: dict[str, StreamSettings] = {}
        self._wanted = {stream.name: stream.without_exclude() for stream in settings.streams}
        self._with_contracts: dict[str, StreamSettings] = {}
        # The topics that are left alone, each with the contract that it waits for.
        self._without_contract: dict[str, str] = {}
        self._remind_at = time.monotonic() + _REMINDER_SECONDS
        self._is_stopping = False
        self._has_run = False
        self._load_contracts()

    def __iter__(self) -> Iterator[Stream]:
        return chain.from_iterable(list(group.streams.values()) for group in list(self._groups.values()))

    @property
    def is_idle(self) -> bool:
        return all(group.is_idle for group in self._groups.values())

    def take_topics(self, found: Collection[str] | Exception) -> None:
        """Takes a new list of the cluster's topics, or the failure to get one."""
        if not isinstance(found, Exception):
            self._topics, self._listing_error = found, None
            self.follow(self._settings)
            return
        if self._listing_error is None:
            self._log.warning("topics not listed", reason=str(found), effect="new topics are found once that works")
        self._listing_error = found

    def follow(self, settings: Settings) -> None:
        """Works out which streams should run, and starts and ends streams accordingly."""
        self._settings, topics = settings, self._topics
        # A topic that is no longer listed stays a stream for now, since it may only be hidden or about to come back.
        kept = [it.settings.source for it in self if it.has_run and not _is_long_deleted(it)]
        before, self._found = self._found, expand(settings, () if topics is None else {*topics, *kept})
        # `exclude` is left out, so that a change to it starts and ends only the topics that it is about.
        entries = [it for it in (*settings.streams, *settings.patterns) if topics is not None or not it.pattern]
        self._entries = _with_unchanged(self._entries, {entry.group: entry.without_exclude() for entry in entries})
        streams = [it for it in self._found.streams if it.group in self._entries]
        self._wanted = _with_unchanged(self._wanted, {stream.name: stream.without_exclude() for stream in streams})
        if topics is not None:
            self._log_topics_left_out(before)
        self.update()
        if topics is not None or not settings.has_patterns:
            self.liveness.pop(_FINDING, None)

    def update(self) -> None:
        """Ends the streams that are no longer wanted, and starts those that are due."""
        if self._is_stopping:
            return
        if any(self._is_gone(stream) for stream in self):
            self.follow(self._settings)
            return
        self._end_unwanted()
        self._load_contracts()
        self._add_wanted()
        for group in self._groups.values():
            group.start_due_streams(self._can_start)
        for stream in self:
            self._has_run |= stream.has_run
            if stream.gated is None:
                stream.observer.heartbeat()
        if time.monotonic() >= self._remind_at:
            self._remind_at = time.monotonic() + _REMINDER_SECONDS
            if topics := sorted({*self._without_contract, *self._found.refused}):
                self._log.warning("topics still not gated", count=len(topics), topics=topics[:_TOPICS_SHOWN])

    def stop(self) -> None:
        self._is_stopping = True
        for group in self._groups.values():
            group.stop()

    def close(self) -> None:
        for group in self._groups.values():
            group.close()
        for stream in self:
            stream.close(is_last=True)

    def have_ended(self) -> bool:
        """Whether the end is reached, or every stream has failed. A pattern that has worked lives on without any."""
        settings = self._settings
        if settings.has_patterns and self._topics is None and self._listing_error is None:
            return False
        if settings.exit_at_end:
            return self.is_idle and all(it.has_run or it.error is not None for it in self)
        if settings.has_patterns and self._has_run:
            return False
        return all(it.is_wanted and it.error is not None and not it.waits for it in self) and bool(self._failures())

    def failures_before_start(self) -> list[Exception]:
        """Returns why no stream can run, if their contracts already show that. It needs no broker."""
        errors = [lack.error for name in self._wanted if (lack := self._reloader.unavailable(name))]
        is_hopeless = len(errors) == len(self._wanted) and not self._settings.patterns
        return errors if is_hopeless and not any(map(self._will_pass, errors)) else []

    def failures_at_end(self) -> list[Exception]:
        if (failures := self._failures()) or self._has_run or any(it.has_run for it in self):
            return failures
        if self._without_contract:
            topic, contract = min(self._without_contract.items())
            message = f"no topic of the pattern has a contract: '{topic}' would need '{contract}'"
            return [UsageError(Problem(None, message, "Check `contract` and `contracts`."))]
        return [UsageError(Problem(None, "the pattern matches no topic", "It must match a topic's whole name."))]

    def failures_at_stop(self) -> list[Exception]:
        """Returns the failures that set the exit code after a signal. A pattern's topics were only paused."""
        return [it.error for it in self if it.error is not None and not (it.settings.pattern or it.waits)]

    def _failures(self) -> list[Exception]:
        errors = [*(stream.error for stream in self), self._listing_error]
        return [*filter(None, errors), *map(UsageError, self._found.refused.values())]

    def _log_topics_left_out(self, before: Expansion) -> None:
        found = self._found
        for topic, kind in found.skipped.items():
            # Under a wide pattern, every output would have its line.
            log = self._log.info if kind in (INTERNAL, LEDGER) else self._log.debug
            if topic not in before.skipped:
                log("topic not gated", topic=topic, reason=f"it matches a pattern, but is {kind}")
        for topic in found.refused.keys() - before.refused.keys():
            self._log.error("topic not gated", topic=topic, reason=str(found.refused[topic]))
        for pattern in self._settings.patterns:
            if pattern.group not in self._groups and not any(it.group == pattern.group for it in found.streams):
                self._log.warning("pattern matches no topic", pattern=pattern.name, effect="it waits for one")

    def _is_gone(self, stream: Stream) -> bool:
        """Whether a pattern still has a stream for a topic that was deleted a while ago."""
        settings = stream.settings
        if not (_is_long_deleted(stream) and self._wanted.get(settings.name) is settings):
            return False
        return not self._entries[settings.group].source and settings.source not in (self._topics or ())

    def _end_unwanted(self) -> None:
        for key, group in list(self._groups.items()):
            is_obsolete = self._entries.get(key) is not group.entry or group.is_stopping
            if is_obsolete:
                group.stop()
            for stream in list(group.streams.values()):
                if stream.is_wanted and (is_obsolete or self._wanted.get(stream.settings.name) is not stream.settings):
                    stream.is_wanted = False
                    group.end(stream)
                if not (stream.is_wanted or stream.is_active):
                    group.discard(stream)
                    stream.close()
                    del self.liveness[stream.settings.name]
            if is_obsolete and group.is_idle and not group.streams:
                self._groups.pop(key).close()

    def _load_contracts(self) -> None:
        """Has the contracts compiled for the wanted streams. A stream that is still ending keeps its own."""
        for name in [name for name, it in self._with_contracts.items() if self._wanted.get(name) is not it]:
            if name not in self.liveness:
                del self._with_contracts[name]
                self._reloader.remove(name)
                self._show_contract_arrived(name)
        new = [self._wanted[name] for name in self._wanted.keys() - self._with_contracts.keys()]
        for group in {stream.group for stream in new}:
            self._reloader.add([stream for stream in new if stream.group == group], thread=group)
        self._with_contracts |= {stream.name: stream for stream in new}

    def _add_wanted(self) -> None:
        for key in self._entries.keys() - self._groups.keys():
            clients = Clients(self._settings, self._entries[key])
            self._groups[key] = StreamGroup(clients, self._reloader, self._calls, check_cluster=self._check_cluster)
        for name in sorted(self._wanted.keys() - self.liveness.keys()):
            settings = self._wanted[name]
            group = self._groups[settings.group]
            if not group.is_stopping and not self._waits_for_contract(settings):
                is_late = _FINDING not in self.liveness
                group.streams[name] = stream = Stream(settings, self._reloader, self._metrics, is_late=is_late)
                self.liveness[name] = stream.liveness

    def _waits_for_contract(self, stream: StreamSettings) -> bool:
        """Whether a pattern's topic has no contract yet. One that all its topics share is simply missing."""
        lack, entry = self._reloader.unavailable(stream.name), self._entries[stream.group]
        templates = [it for it in (entry.contract, *entry.types.values(), entry.key_contract) if it]
        if lack is None or not lack.missing or not any(map(parsers.PLACEHOLDER.search, templates)):
            self._show_contract_arrived(stream.name)
            return False
        if stream.name not in self._without_contract:
            self._without_contract[stream.name] = contract = stream.contract or ""
            self._metrics.families[Metric.WITHOUT_CONTRACT].labels(stream.name, contract).set(1)
            effect = "it is left alone until its contract arrives"
            self._log.warning("topic has no contract", stream=stream.name, reason=lack.reason, effect=effect)
        return True

    def _show_contract_arrived(self, name: str) -> None:
        if (contract := self._without_contract.pop(name, None)) is not None:
            self._metrics.families[Metric.WITHOUT_CONTRACT].remove(name, contract)

    def _can_start(self, stream: Stream) -> bool:
        if not stream.is_wanted or (self._settings.exit_at_end and (stream.has_run or stream.error is not None)):
            return False
        if lack := self._reloader.unavailable(stream.settings.name):
            stream.report(lack.error, waits=self._will_pass(lack.error))
        return lack is None

    def _will_pass(self, error: Exception) -> bool:
        """A registry that is down comes back by itself, but only a gate that reloads finds that out."""
        settings = self._settings
        return isinstance(error, InfrastructureError) and bool(settings.reload_interval) and not settings.exit_at_end


def _is_long_deleted(stream: Stream) -> bool:
    return time.monotonic() - stream.missing_since > _DELETED_SECONDS


def _with_unchanged(old: Mapping[str, StreamSettings], new: Mapping[str, StreamSettings]) -> dict[str, StreamSettings]:
    """Keeps the objects of settings that have not changed, so that `is` can tell which have."""
    return {key: old[key] if old.get(key) == settings else settings for key, settings in new.items()}
