"""Finds the streams that the settings describe on a cluster, for a command that looks once."""

from contextlib import closing

from validator.errors import UsageError
from validator.kafka.topic_list import TopicList
from validator.settings.model import Settings
from validator.settings.patterns import Expansion, expand


def find_streams(settings: Settings) -> Expansion:
    """Expands the patterns against the cluster's topics. Without a pattern it makes no connection."""
    if not settings.has_patterns:
        return expand(settings, ())
    with closing(TopicList(settings)) as topics:
        found = expand(settings, topics.names())
    for stream in settings.streams:
        # `--stream` has named a topic that matches a pattern, but that the gate would never read.
        if stream.source in found.refused:
            raise UsageError(found.refused[stream.source])
    return found


def with_streams_found(settings: Settings) -> Settings:
    """Returns the settings with each pattern replaced by the streams of its topics."""
    return settings.model_copy(update={"streams": find_streams(settings).streams, "patterns": ()})
