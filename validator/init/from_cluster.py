"""Drafts a contract from a topic's newest records, or from a Schema Registry subject."""

import math
from collections import Counter
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice

from validator.contract.model import Format, Framing
from validator.contract.schemas import ProtobufSchema
from validator.contract.subject import SubjectName
from validator.errors import Problem, UsageError
from validator.formats import protobuf
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.framing import Framer, SchemaRef
from validator.formats.msgpack.codec import MessagePackCodec
from validator.init.draft import Draft, Request
from validator.init.from_events import Sampled, draft_from_events
from validator.init.from_schemas import SchemaTexts
from validator.kafka.scan import Extent, Scanner
from validator.loaders.subjects.source import no_such_subject
from validator.records import HEADER_FAULTS, read_headers
from validator.registry.schema_registry.cache import compile_registered
from validator.registry.schema_registry.client import SchemaRegistry, SubjectVersion
from validator.settings.loading import CommandSettings
from validator.verdict import Code, Violation

DEFAULT_LIMIT = 10_000

# The framing is detected from this many records, since any one of them may be bad.
_PEEKED = 25
_BAD_HEADERS = Violation(Code.UNREADABLE_HEADERS, "", "expected header names in UTF-8, found other bytes")


def draft_from_subject(text: str, settings: CommandSettings, request: Request) -> Draft:
    name = SubjectName.parse(text)
    if settings.schemas.schema_registry is None:
        raise UsageError(Problem(None, "a subject needs a Schema Registry", "Give --schema-registry URL."))
    found = SchemaRegistry(settings.schemas).version(name.subject, name.version or "latest")
    if found is None and name.version:
        message = f"the Schema Registry has no version {name.version} of subject '{name.subject}'"
        raise UsageError(Problem(None, message, f"Leave out @{name.version} for the latest."))
    if found is None:
        raise UsageError(no_such_subject(name, None))
    return _from_version(name.subject, found, name.message, request)


def draft_from_topic(topic: str, settings: CommandSettings, request: Request) -> Draft:
    if not topic:
        raise UsageError(Problem(None, "no topic is named", "Write it like kafka:orders."))
    if settings.connection is None:
        raise UsageError(Problem(None, "a topic needs brokers", "Give --bootstrap-servers HOST:PORT."))
    with closing(Scanner.of(settings.connection)) as scanner:
        extent = _newest(scanner.extent(topic), request.limit or DEFAULT_LIMIT)
        with closing(_sampled(scanner, extent)) as records:
            first = list(islice(records, _PEEKED))
            bodies = [body for record in first if (body := _unframed(record)) is not None]
            if 2 * len(bodies) <= len(first):
                wire_format = Format.MSGPACK if 2 * sum(map(_is_msgpack, first)) > len(first) else Format.JSON
                return draft_from_events(chain(first, records), f"topic {topic}", wire_format=wire_format)
            subject = f"{topic}-value"
            if settings.schemas.schema_registry and (found := SchemaRegistry(settings.schemas).version(subject)):
                return _from_version(subject, found, _message(found, first), request)
            if any(body.startswith(b'{"') or body.split()[:1] == [b"{"] for body in bodies):
                return draft_from_events(chain(first, records), f"topic {topic}", Framing.CONFLUENT)
    if settings.schemas.schema_registry:
        hint = f"The registry has no subject {subject!r}: name the right one, as in subject:NAME."
    else:
        hint = "Give --schema-registry URL."
    raise UsageError(Problem(None, f"topic '{topic}' holds framed Avro or Protobuf, which needs its schema", hint))


def _newest(extent: Extent, limit: int) -> Extent:
    share = math.ceil(limit / max(1, sum(map(bool, extent.offsets.values()))))
    return replace(extent, offsets={partition: offsets[-share:] for partition, offsets in extent.offsets.items()})


def _sampled(scanner: Scanner, extent: Extent) -> Generator[Sampled, None, None]:
    with closing(scanner.read(extent)) as runs:
        for partition, records in runs:
            for record in records:
                if (value := record.value()) is None:
                    continue
                where = f"partition {partition}, offset {record.offset()}"
                try:
                    sampled = Sampled(where, value, read_headers(record))
                except HEADER_FAULTS:
                    sampled = Sampled(where, value, None, _BAD_HEADERS)
                yield sampled


def _unframed(record: Sampled) -> bytes | None:
    """Returns the value after its Confluent framing, or None if it has no framing."""
    with suppress(DecodeError):
        return record.value[Framer(Format.JSON, ReadOptions()).split(record.value, record.headers)[1] :]
    return None


def _is_msgpack(record: Sampled) -> bool:
    with suppress(DecodeError):
        return type(MessagePackCodec(ReadOptions()).decode(record.value)) is dict
    return False


def _indexes(records: list[Sampled]) -> tuple[int, ...]:
    """Returns the most common Protobuf message indexes, which say which message of the schema the records are."""
    counts = Counter[tuple[int, ...]]()
    for record in records:
        with suppress(DecodeError):
            tag = Framer(Format.PROTOBUF, ReadOptions()).split(record.value, record.headers)[0]
            counts[SchemaRef.parse(tag).indexes] += 1
    return max(counts, key=counts.__getitem__, default=(0,))


def _message(found: SubjectVersion, records: list[Sampled]) -> str | None:
    """Returns the Protobuf message that most of the records are."""
    compiled = compile_registered(found.schema).source if found.schema.format is Format.PROTOBUF else None
    chosen = protobuf.message_at(compiled, _indexes(records)) if isinstance(compiled, ProtobufSchema) else None
    return chosen.message if chosen else None


def _from_version(subject: str, found: SubjectVersion, message: str | None, request: Request) -> Draft:
    schema = found.schema
    texts = SchemaTexts(schema.format, schema.source, schema.references, request)
    draft = texts.draft(f"version {found.version} of subject {subject}", message, found.rules, found.metadata)
    draft.settings["framing"] = Framing.CONFLUENT
    return draft
