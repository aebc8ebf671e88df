"""Notices when a running stream's topics are deleted, re-created or changed, or when a permission is withdrawn."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from validator.clock import StopFlag
from validator.errors import InfrastructureError
from validator.gate.session import Aborted, SessionLost, TopicError
from validator.kafka.admin import Admin, Described, Stopped, Topic
from validator.kafka.clients import Clients, PermissionDenied
from validator.kafka.stream_topics import StreamTopics, require_operation

# A stream's settings are read again before a batch if they are this old. So an idle topic costs no request for them.
_REFRESH_SECONDS = 10.0
# While a partition waits, somebody may be changing the setting that it waits for.
_REFRESH_WHILE_PAUSED_SECONDS = 2.0
# A topic that is deleted in order to be created again may be missing for this long before its stream fails.
_MISSING_SECONDS = 10.0
_MISSING_CHECK_SECONDS = 1.0
# While streams run, a broker that does not answer must not hold them up for long.
_REQUEST_SECONDS = 3.0


class TopicWatch:
    """Watches the topics of one session's streams, with one request for all that are due.

    Its methods raise `Aborted` if the brokers do not answer, and `SessionLost` if a topic was re-created, since the
    session's clients would keep their offsets and sequence numbers for the old one.
    """

    def __init__(self, clients: Clients, stop: StopFlag, failures: dict[str, Exception]) -> None:
        """It adds the streams that can no longer run to `failures`."""
        self._clients, self._failures = clients, failures
        self.admin = Admin(clients, stop)
        self.admin.request_seconds = _REQUEST_SECONDS
        self._streams: dict[str, StreamTopics] = {}
        self._ids: dict[str, str] = {}
        # The streams that lack a topic, each with the reason and since when.
        self.missing: dict[str, tuple[str, float]] = {}
        self._paused: set[str] = set()
        self._missing_due_at = 0.0
        self._sources_due_at = time.monotonic() + _REFRESH_SECONDS

    def add(self, topics: StreamTopics) -> None:
        topics.use(self.admin)
        self._streams[topics.source.name] = topics

    def remove(self, source: str) -> None:
        self._streams.pop(source, None)
        self.missing.pop(source, None)
        self._paused.discard(source)

    def note_paused(self, source: str) -> None:
        self._paused.add(source)

    def check_idle_streams(self) -> None:
        """Looks at the sources now and then, and more often at the streams that lack a topic."""
        now = time.monotonic()
        if self.missing and now >= self._missing_due_at:
            self._missing_due_at = now + _MISSING_CHECK_SECONDS
            self.check(list(self.missing))
        if now >= self._sources_due_at:
            self._sources_due_at = now + _REFRESH_SECONDS
            with self.translating_errors():
                found = self.admin.topics(self._streams, with_settings=False)
            self.check([source for source, it in self._streams.items() if _differs(found[source], it.source)])

    def check(self, sources: Collection[str]) -> set[str]:
        """Returns the streams that can deliver now, with the descriptions of their topics up to date."""
        streams = {source: self._streams[source] for source in sources if source in self._streams}
        with self.translating_errors():
            found = self._describe(streams.values(), with_settings=False)
            usable = {source: topics for source, topics in streams.items() if self._is_usable(topics, found)}
            stale = [topics for topics in usable.values() if self._is_stale(topics, found)]
            if stale and stale[0].needs_settings:
                found = self._describe(stale, with_settings=True)
            for topics in stale:
                if self._is_usable(topics, found):
                    topics.update({it.name: new for it in _all_of(topics) if isinstance(new := found[it.name], Topic)})
                    self._paused.discard(topics.source.name)
                else:
                    del usable[topics.source.name]
        return set(usable)

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Turns a request that the brokers did not answer into `Aborted`, so that the gate tries again."""
        try:
            yield
        except Stopped:
            raise SessionLost("stopped before the brokers had answered") from None
        except PermissionDenied:
            raise
        except InfrastructureError as error:
            self.admin.reconnect()
            raise Aborted(str(error)) from None

    def _describe(self, streams: Collection[StreamTopics], *, with_settings: bool) -> dict[str, Described]:
        return self.admin.topics({it.name for topics in streams for it in _all_of(topics)}, with_settings=with_settings)

    def _is_stale(self, topics: StreamTopics, found: Mapping[str, Described]) -> bool:
        seconds = _REFRESH_WHILE_PAUSED_SECONDS if topics.source.name in self._paused else _REFRESH_SECONDS
        is_old = time.monotonic() - topics.updated_at > seconds
        return is_old or any(_differs(found[topic.name], topic) for topic in _all_of(topics))

    def _is_usable(self, topics: StreamTopics, found: Mapping[str, Described]) -> bool:
        source = topics.source.name
        try:
            for name in (topic.name for topic in _all_of(topics)):
                if (topic := found[name]) is None:
                    self._note_missing(source, name)
                    return False
                if isinstance(topic, PermissionDenied):
                    raise topic
                require_operation(topic, "READ" if name == source else "WRITE")
                if self._ids.setdefault(name, topic.id) != topic.id:
                    raise SessionLost(f"{'source ' if name == source else ''}topic '{name}' was re-created")
        except PermissionDenied as denial:
            self._failures[source] = denial
            return False
        self.missing.pop(source, None)
        return True

    def _note_missing(self, source: str, name: str) -> None:
        reason, now = f"topic '{name}' no longer exists", time.monotonic()
        _, since = self.missing.get(source, (reason, now))
        self.missing[source] = reason, since
        if now - since > _MISSING_SECONDS:
            self._failures[source] = TopicError(f"{reason}. Create it, or take the stream out of the settings.")


def _all_of(topics: StreamTopics) -> list[Topic]:
    return [topics.source, *topics.outputs]


def _differs(found: Described, known: Topic) -> bool:
    if not isinstance(found, Topic):
        return True
    return (found.id, found.partitions, found.operations) != (known.id, known.partitions, known.operations)
