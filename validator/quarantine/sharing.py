"""Finds which streams share each quarantine topic, for the commands that cover all streams."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from validator.errors import Problem, UsageError
from validator.settings.model import Settings, StreamSettings
from validator.settings.parsers import is_topic
from validator.streams.discovery import find_streams


@dataclass(frozen=True)
class SharedQuarantine:
    topic: str
    streams: list[StreamSettings]
    settings: Settings

    def stream_of(self, source: str) -> StreamSettings | None:
        """Returns the chosen stream whose records come from this source, even if that topic no longer exists."""
        if source in self._by_source:
            return self._by_source[source]
        entries = self.settings.declared or self.settings.patterns
        if not self.settings.patterns or not is_topic(source) or any(it.source == source for it in entries):
            return None
        # As in the gate, a topic belongs to the first pattern that matches it.
        entry = next((it for it in entries if it.for_topic(source)), None)
        stream = entry.for_topic(source) if entry is not None and entry in self.settings.patterns else None
        return stream if stream and stream.quarantine == self.topic else None

    def name_of(self, source: str) -> str | None:
        return stream.name if (stream := self.stream_of(source)) else None

    @cached_property
    def _by_source(self) -> dict[str, StreamSettings]:
        return {stream.source: stream for stream in self.streams}


def has_several_streams(settings: Settings) -> bool:
    """Whether there can be more than one stream, so that a report keeps its form when topics come and go."""
    return bool(settings.patterns) or len(settings.streams) > 1


def quarantines_of(settings: Settings) -> list[SharedQuarantine]:
    by_topic: dict[str, list[StreamSettings]] = defaultdict(list)
    for stream in find_streams(settings).streams if has_several_streams(settings) else settings.streams:
        if stream.valid and stream.quarantine:
            by_topic[stream.quarantine].append(stream)
    if not by_topic:
        hint = "Give the --valid and --quarantine topics of the gate. A pattern must match a topic that exists."
        raise UsageError(Problem(None, "no stream has a quarantine", hint))
    return [SharedQuarantine(topic, streams, settings) for topic, streams in by_topic.items()]
