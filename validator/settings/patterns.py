"""Turns the settings' patterns into one ordinary stream for each topic that they match."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from validator.errors import Place, Problem
from validator.records import CHECKPOINTS_SUFFIX, LEDGER_SUFFIX, TOPIC_PREFIX
from validator.settings import parsers
from validator.settings.model import Settings, StreamSettings

# These two kinds of topic are told by their names alone, so the gate logs each one that it leaves out.
INTERNAL, LEDGER = "an internal topic", "a ledger"

# These are the topics of Kafka itself and of Schema Registry, then those of Connect, MirrorMaker and Kafka Streams.
_INTERNAL_NAMES = re.compile(
    r"_.*|(.*[-._])?connect[-._](configs?|offsets?|status(es)?)|mm2-.*\.internal|.*\.checkpoints\.internal"
    r"|.*-(repartition|store-changelog)|.*-K(STREAM|TABLE)-.*"
)


@dataclass(frozen=True)
class Expansion:
    # The explicit streams, and then a stream for each topic of a pattern.
    streams: tuple[StreamSettings, ...]
    # For each topic that matches a pattern but is never a source, this says what it is, as in "an internal topic".
    skipped: Mapping[str, str]
    # For each topic that should be gated but cannot be, this says why.
    refused: Mapping[str, Problem]


def expand(settings: Settings, topics: Collection[str]) -> Expansion:
    """Returns the streams that the settings describe on a cluster with these topics.

    Streams that `--stream` left out count too, so that every process agrees on which stream a topic belongs to.
    """
    entries = settings.declared or (*settings.streams, *settings.patterns)
    explicit = [entry for entry in entries if entry.source]
    patterns = [entry for entry in entries if not entry.source]
    listed = frozenset(topics)
    matched = {
        topic: stream
        for topic in sorted(listed - {stream.source for stream in explicit})
        if (stream := next(filter(None, (pattern.for_topic(topic) for pattern in patterns)), None))
    }
    refused = dict(_writing_into_sources(matched, listed))
    writers = [*explicit, *(stream for topic, stream in matched.items() if topic not in refused)]
    reserved = _reserved_topics(settings, patterns, writers, listed)
    skipped = {topic: kind for topic in matched if (kind := reserved.get(topic) or _kind_by_name(topic, listed))}
    sources = [stream for topic, stream in matched.items() if topic not in skipped]
    refused = dict(_conflicts(sources, explicit)) | {it: why for it, why in refused.items() if it not in skipped}

    chosen_groups = {pattern.group for pattern in settings.patterns}
    chosen = {topic for topic, stream in matched.items() if stream.group in chosen_groups}
    # `--stream` can also name a single topic of a pattern.
    for topic in (stream.source for stream in settings.streams if stream.pattern):
        chosen.add(topic)
        if topic in skipped:
            refused[topic] = Problem(Place("--stream"), f"'{topic}' is {skipped.pop(topic)}", "Name a source topic.")
    named = [stream for stream in settings.streams if stream.source not in refused]
    found = [stream for stream in sources if stream.group in chosen_groups and stream.source not in refused]
    return Expansion(
        (*named, *found),
        {topic: kind for topic, kind in skipped.items() if topic in chosen},
        {topic: problem for topic, problem in refused.items() if topic in chosen},
    )


def _has_been_gated(stream: StreamSettings, listed: Collection[str]) -> bool:
    return stream.valid is not None and stream.valid + CHECKPOINTS_SUFFIX in listed


def _writing_into_sources(
    matched: Mapping[str, StreamSettings], listed: Collection[str]
) -> Iterator[tuple[str, Problem]]:
    """Finds the topics whose output is the topic itself, or a source that is already gated and must stay one."""
    for topic, stream in matched.items():
        for output in filter(None, (stream.valid, stream.quarantine)):
            is_source = output in matched and _has_been_gated(matched[output], listed)
            if output == topic or (is_source and output + CHECKPOINTS_SUFFIX not in listed):
                yield topic, _refusal(topic, f"its output '{output}' is a source topic")


def _reserved_topics(
    settings: Settings, patterns: list[StreamSettings], writers: list[StreamSettings], listed: Collection[str]
) -> dict[str, str]:
    """Returns the topics that the gate itself uses, each with what it is."""
    quarantines = {stream.quarantine for stream in writers if stream.quarantine}
    for pattern in patterns:
        quarantines.update(_earlier_quarantines(pattern, listed))
    places = (settings.contracts or "", *(stream.shadow or "" for stream in writers))
    return {
        **{stream.valid: "a valid topic" for stream in writers if stream.valid},
        **dict.fromkeys(quarantines, "a quarantine topic"),
        **{quarantine + LEDGER_SUFFIX: LEDGER for quarantine in quarantines},
        **{place.removeprefix(TOPIC_PREFIX): "a registry" for place in places if place.startswith(TOPIC_PREFIX)},
    }


def _earlier_quarantines(pattern: StreamSettings, listed: Collection[str]) -> Iterator[str]:
    """Finds a pattern's quarantine topics without their sources, which may have been deleted or excluded since."""
    if pattern.quarantine is None or pattern.valid is None:
        return
    if not (names := parsers.PLACEHOLDER.findall(pattern.quarantine)):
        yield pattern.quarantine
        return
    shape = re.compile("(.*)".join(map(re.escape, parsers.PLACEHOLDER.split(pattern.quarantine)[::2])))
    for match in filter(None, map(shape.fullmatch, listed)):
        values = dict(zip(names, match.groups(), strict=True))
        if source := re.fullmatch(pattern.pattern or "", values.get("topic", "")):
            values |= source.groupdict("")
        if parsers.fill(pattern.valid, values) + CHECKPOINTS_SUFFIX in listed:
            yield match[0]


def _kind_by_name(topic: str, listed: Collection[str]) -> str | None:
    """Recognises the topics of other programs, and of gates that these settings do not describe."""
    if _INTERNAL_NAMES.fullmatch(topic):
        return INTERNAL
    if topic.endswith(CHECKPOINTS_SUFFIX):
        return "a checkpoint topic"
    if topic + CHECKPOINTS_SUFFIX in listed:
        return "a valid topic"
    if topic.endswith(LEDGER_SUFFIX) and topic.removesuffix(LEDGER_SUFFIX) in listed:
        return LEDGER
    return None


def _conflicts(sources: list[StreamSettings], explicit: list[StreamSettings]) -> Iterator[tuple[str, Problem]]:
    """Makes the checks that the settings' loader makes for an explicit stream, now that the names are known."""
    names = {stream.name for stream in explicit}
    valid_topics = {stream.valid for stream in explicit}
    quarantines = {stream.quarantine for stream in (*sources, *explicit)}
    for stream in sources:
        topic, outputs = stream.source, filter(None, (stream.valid, stream.quarantine))
        if unusable := [output for output in outputs if not parsers.is_topic(output)]:
            yield topic, _refusal(topic, f"its output '{unusable[0]}' is not a name that a topic can have")
        elif stream.quarantine and stream.quarantine in valid_topics:
            yield topic, _refusal(topic, f"it would quarantine into the valid topic '{stream.quarantine}'")
        elif stream.valid and stream.valid in quarantines:
            yield topic, _refusal(topic, f"its valid topic '{stream.valid}' is a quarantine topic")
        elif stream.name in names:
            yield topic, _refusal(topic, "another stream has its name")


def _refusal(topic: str, reason: str) -> Problem:
    hint = "List it as a stream of its own, change the pattern's templates, or `exclude` it."
    return Problem(None, f"topic '{topic}' matches a pattern, but {reason}", hint)
