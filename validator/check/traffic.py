"""Runs two versions over the same real records, and counts those that they judge differently."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from validator.check.results import Traffic
from validator.contract.model import Contract
from validator.errors import Problem, UsageError
from validator.files.events.opening import open_events
from validator.files.events.validation import FileChecker
from validator.formats.codec import ReadOptions
from validator.formats.codecs import require_readable
from validator.records import HEADER_FAULTS, Record, read_headers
from validator.validation.checker import Checker

if TYPE_CHECKING:
    from validator.settings.model import Connection, SchemaRegistrySettings

TOPIC_PREFIX = "kafka:"
_LONGEST_NAME = 64


@dataclass(frozen=True)
class TrafficRequest:
    # A file, or kafka:TOPIC. All but `limit` of the rest is for a topic.
    source: str
    # The largest share that may be newly quarantined.
    limit: float | None
    records: int
    producer_header: str
    connection: "Connection | None" = None
    schemas: "SchemaRegistrySettings | None" = None


def replay_traffic(pairs: Sequence[tuple[Contract, Contract]], request: TrafficRequest) -> list[Traffic]:
    """One result for each pair of an old and a new version, from one reading."""
    results = [Traffic(request.source, old, new) for old, new in pairs]
    if request.source.startswith(TOPIC_PREFIX):
        _from_topic(results, request)
        return results
    with open_events(request.source) as file:
        checkers = [(it, FileChecker(it.old, file), FileChecker(it.new, file)) for it in results]
        for record in file.records:
            for traffic, old, new in checkers:
                traffic.count(old.inspect_record(record)[1], new.inspect_record(record)[1])
    return results


def _from_topic(results: Sequence[Traffic], request: TrafficRequest) -> None:
    from validator.registry.schema_registry.sources import open_writer_schemas

    options = ReadOptions(schemas=open_writer_schemas(request.schemas) if request.schemas else None)
    for version in (version for it in results for version in (it.old, it.new)):
        require_readable(version, options)
    checkers = [(it, Checker(it.old, options), Checker(it.new, options)) for it in results]
    for record in _latest_records(request):
        # No version judges a tombstone, or a record whose headers cannot be read.
        if (value := record.value()) is None:
            continue
        try:
            headers = read_headers(record)
        except HEADER_FAULTS:
            continue
        named = dict(headers or ()).get(request.producer_header)
        producer = named.decode(errors="replace")[:_LONGEST_NAME] if named else None
        for traffic, old, new in checkers:
            traffic.count(old.check(value, headers), new.check(value, headers), producer)


def _latest_records(request: TrafficRequest) -> Iterator[Record]:
    from validator.kafka.scan import Scanner

    if request.connection is None:
        raise UsageError(Problem(None, f"{request.source} needs a broker", "Give --bootstrap-servers HOST:PORT."))
    with closing(Scanner.of(request.connection)) as scanner:
        extent = scanner.extent(request.source.removeprefix(TOPIC_PREFIX))
        tails = dict(zip(extent.offsets, _tails(extent.offsets.values(), request.records), strict=True))
        for _, records in scanner.read(replace(extent, offsets=tails)):
            yield from records


def _tails(partitions: Iterable[range], wanted: int) -> Iterator[range]:
    """Each partition gives its share, so that a busy one weighs what it does in the topic."""
    spans = list(partitions)
    size = sum(map(len, spans))
    for span in spans:
        share = -(-len(span) * wanted // size) if size > wanted else len(span)
        yield span[len(span) - share :]
