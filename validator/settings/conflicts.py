"""Finds settings that are each valid alone but conflict with each other."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import combinations

from validator.contract.subject import is_subject
from validator.errors import Problem
from validator.settings import parsers
from validator.settings.layers import Layer, RawValue
from validator.settings.model import TEMPLATES, Delivery, Mode, Ordering, Oversized, StreamSettings


def conflicts(streams: Sequence[Layer], *, needs_outputs: bool = True) -> Iterator[Problem]:
    for stream in streams:
        yield from _source_conflicts(stream)
        yield from _template_conflicts(stream)
        if needs_outputs:
            yield from _missing_outputs(stream)
        yield from _stream_conflicts(stream)
    for first, second in combinations(streams, 2):
        yield from _pair_conflicts(first, second)
    yield from _loops(streams)


def property_conflicts(properties: Mapping[tuple[str, str], RawValue]) -> Iterator[Problem]:
    if any(name in ("sasl.mechanism", "sasl.mechanisms") for _, name in properties):
        return
    for (_, name), raw in properties.items():
        # Without a mechanism, librdkafka would try Kerberos and complain of how it was compiled.
        if name == "security.protocol" and (raw.text or "").lower().startswith("sasl_"):
            hint = "Set it to PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, GSSAPI or AWS_MSK_IAM."
            yield Problem(raw.place, "SASL needs the property `sasl.mechanism`", hint)


def registry_conflicts(process: Layer) -> Iterator[Problem]:
    for key, raw in process.values.items():
        if key.startswith("schema_registry_") and not process.lacks(key) and process.lacks("schema_registry"):
            yield Problem(raw.place, f"`{key}` has no use without `schema_registry`", "Give --schema-registry URL.")


def missing_contracts(process: Layer, streams: Iterable[StreamSettings]) -> Iterator[Problem]:
    """Asks for `contracts`, unless every stream takes all of its contracts from the Schema Registry."""

    def has_only_subjects(stream: StreamSettings) -> bool:
        of_values = [name for name in (stream.contract, *stream.types.values()) if name]
        return bool(of_values) and all(map(is_subject, filter(None, (*of_values, stream.key_contract))))

    if process.lacks("contracts") and not ((found := list(streams)) and all(map(has_only_subjects, found))):
        hint = "Add it, or give --contracts PATH." if process.place else "Give --contracts PATH, or a --config file."
        yield Problem(process.place, "`contracts` is missing", hint)


def _source_conflicts(stream: Layer) -> Iterator[Problem]:
    if stream.lacks("source") and stream.lacks("pattern"):
        flags = "--source TOPIC or --pattern REGEX"
        hint = f"Add it, or give {flags}." if stream.place else f"Give {flags}, or a --config file."
        yield Problem(stream.place, "`source` is missing", hint)
    if stream.text("source") and stream.text("pattern"):
        yield Problem(stream.place_of("pattern"), "a stream has a `source` or a `pattern`, not both", "Keep one.")
    if stream.text("exclude") and stream.lacks("pattern"):
        yield Problem(stream.place_of("exclude"), "`exclude` has no use without `pattern`", "Move it to a pattern.")
    if stream.text("pattern") and stream.text("shadow") and parsers.PLACEHOLDER.search(stream.text("contract") or ""):
        message = "`shadow` is one contract, but the topics of this pattern each have their own"
        yield Problem(stream.place_of("shadow"), message, "List the topic to try it on as a stream of its own.")


def _template_conflicts(stream: Layer) -> Iterator[Problem]:
    pattern = stream.text("pattern")
    try:
        known = ["topic", *re.compile(parsers.topic_pattern(pattern)).groupindex] if pattern else []
    except ValueError:
        # The pattern's own mistake is reported with its value.
        return
    for key in (*TEMPLATES, "types"):
        for name in parsers.PLACEHOLDER.findall(stream.text(key) or ""):
            if stream.lacks("pattern"):
                yield Problem(stream.place_of(key), f"`{key}` has {{{name}}}, which needs a `pattern`", "Give one.")
            elif pattern and name not in known:
                hint = f"Use {' or '.join(f'{{{it}}}' for it in known)}, or add (?P<{name}>...) to the pattern."
                yield Problem(stream.place_of(key), f"`{key}` has {{{name}}}, but the pattern has no such group", hint)
        if pattern and key in ("valid", "quarantine") and stream.text(key) == "{topic}":
            message = f"`{key}` is the source topic itself, so the gate would read its own output for ever"
            yield Problem(stream.place_of(key), message, f"Add to the name, as in '{{topic}}.{key}'.")


def _missing_outputs(stream: Layer) -> Iterator[Problem]:
    enforces = stream.lacks("mode") or stream.text("mode") == Mode.ENFORCE
    missing = [key for key in ("valid", "quarantine") if stream.lacks(key)]
    if enforces and missing:
        names = " and ".join(f"`{key}`" for key in missing)
        flags = " and ".join(f"--{key} TOPIC" for key in missing)
        hint = f"Give {flags}, or use --mode observe to count failures without moving records."
        yield Problem(stream.place, f"a stream that enforces its contract needs {names}", hint)


def _stream_conflicts(stream: Layer) -> Iterator[Problem]:
    for key, other, harm in (
        ("valid", "source", "the gate would read its own output for ever"),
        ("quarantine", "source", "the gate would read its own output for ever"),
        ("quarantine", "valid", "consumers would get the invalid records"),
    ):
        if (topic := stream.text(key)) and topic == stream.text(other):
            yield Problem(stream.place_of(key), f"`{key}` is the same topic as `{other}`, so {harm}", "Name another.")
    if stream.text("version_header") and stream.text("version_field"):
        message = "a record names its version in `version_header` or in `version_field`, not both"
        yield Problem(stream.place_of("version_field"), message, "Keep one; `version_header: null` undoes a default.")
    if stream.text("breaker_min_records") and "breaker_rate" not in stream.values:
        message = "`breaker_min_records` has no use without `breaker_rate`"
        yield Problem(stream.place_of("breaker_min_records"), message, "Give --breaker-rate FRACTION.")
    yield from _type_conflicts(stream)
    yield from _ordering_conflicts(stream)


def _ordering_conflicts(stream: Layer) -> Iterator[Problem]:
    for key, value, harm in (
        ("delivery", Delivery.AT_LEAST_ONCE, "a batch that is sent again comes after later records"),
        ("oversized", Oversized.OMIT, "a held record could lose its key or its value"),
    ):
        if (stream.text("ordering") or "").lower() == Ordering.KEY and (stream.text(key) or "").lower() == value:
            message = f"`ordering: key` cannot be kept with `{key}: {value}`, since {harm}"
            yield Problem(stream.place_of("ordering"), message, "Give only one of the two.")


def _type_conflicts(stream: Layer) -> Iterator[Problem]:
    type_sources = [key for key in ("type_header", "type_field") if not stream.lacks(key)]
    if len(type_sources) > 1:
        message = "a record names its type in `type_header` or in `type_field`, not both"
        yield Problem(stream.place_of("type_field"), message, "Keep one.")
    if type_sources and stream.lacks("types"):
        hint = "Give the contract of each, as in --types order.paid=payments,order.placed=orders."
        yield Problem(stream.place_of(type_sources[0]), f"`{type_sources[0]}` needs `types`", hint)
    if stream.text("types") and not type_sources:
        hint = "Give --type-header NAME or --type-field PATH."
        yield Problem(stream.place_of("types"), "nothing says where a record names its type", hint)
    if stream.text("types") and stream.text("version"):
        message = "`version` pins one contract, but `types` gives the stream several"
        yield Problem(stream.place_of("version"), message, "Remove it, and use `effective_from` in the contracts.")


def _pair_conflicts(first: Layer, second: Layer) -> Iterator[Problem]:
    if first.name and first.name == second.name:
        yield Problem(second.place, f"another stream is named '{first.name}' too", "Give each its own `name`.")
    elif _group(first) and _group(first) == _group(second):
        message = f"streams '{first.name}' and '{second.name}' share a group, so each would fence the other's commits"
        yield Problem(second.place_of("group"), message, "Give each its own `group`, or leave it out.")
    if first.text("valid") and _agree(first, second, "valid"):
        message = f"streams '{first.name}' and '{second.name}' would both copy each record to one valid topic"
        yield Problem(second.place, message, "Remove one, or give it another `valid` topic.")
    elif first.name != second.name and first.text("quarantine") and _agree(first, second, "quarantine"):
        message = f"'{first.name}' and '{second.name}' share a source, so each would replay the other's records"
        yield Problem(second.place, message, "Give each its own `quarantine` topic.")
    for one, other in ((first, second), (second, first)):
        if (topic := one.text("quarantine")) and topic == other.text("valid"):
            message = f"stream '{one.name}' would quarantine into the valid topic of '{other.name}'"
            yield Problem(one.place_of("quarantine"), message, "Name another topic.")


def _agree(first: Layer, second: Layer, output: str) -> bool:
    """Whether two streams read the same topics, and have this output in common."""
    return all(first.text(key) == second.text(key) for key in ("source", "pattern", output))


def _group(stream: Layer) -> str | None:
    return stream.text("group") or (stream.name and f"validator.{stream.name}")


def _loops(streams: Sequence[Layer]) -> Iterator[Problem]:
    flow: TopologicalSorter[str] = TopologicalSorter()
    for stream in streams:
        source = stream.text("source")
        for target in (stream.text("valid"), stream.text("quarantine")):
            if source and target and target != source:
                flow.add(target, source)
    try:
        flow.prepare()
    except CycleError as error:
        topics = error.args[1]
        place = next(stream.place for stream in streams if stream.text("source") == topics[0])
        yield Problem(place, f"records would go round for ever: {' -> '.join(topics)}", "Break the loop.")
