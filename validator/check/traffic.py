"""`check --traffic`: validates real records with both versions, and counts those whose verdict changes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from validator.check.results import CheckResult, Traffic
from validator.check.revisions import RevisionChecker
from validator.compatibility.diff.change import Change
from validator.compatibility.rulebook import ChangeId
from validator.contract.model import Contract
from validator.errors import Place, Problem, UsageError
from validator.files.csv_file import CsvOptions
from validator.files.events.opening import open_events
from validator.files.events.validation import FileChecker
from validator.formats.codec import ReadOptions
from validator.formats.codecs import require_readable
from validator.kafka.scan import Scanner
from validator.records import HEADER_FAULTS, TOPIC_PREFIX, Record, read_headers
from validator.registry.schema_registry.sources import open_writer_schemas
from validator.settings.model import Connection, SchemaRegistrySettings
from validator.validation.checker import Checker

# Producers choose their own names, so a longer one is cut short.
_MAX_PRODUCER_NAME = 64


@dataclass(frozen=True)
class TrafficRequest:
    # This is a file, or kafka:TOPIC.
    source: str
    # The largest share that may be newly quarantined.
    limit: float | None
    csv: CsvOptions
    # The remaining fields apply only to a topic.
    records: int
    producer_header: str
    connection: Connection | None = None
    schemas: SchemaRegistrySettings | None = None


def with_traffic(result: CheckResult, request: TrafficRequest, checker: RevisionChecker) -> CheckResult:
    """Adds to each revision what it would do to real records, and a finding if that is over the limit."""
    pairs = {index: (it.old, it.new) for index, it in enumerate(result.revisions) if it.old and it.new and not it.tool}
    if len(names := sorted({new.name for _, new in pairs.values()})) > 1:
        message = f"--traffic holds one contract's records, and {len(names)} changed: {', '.join(names)}"
        raise UsageError(Problem(None, message, "Add the path of that contract's folder."))
    if not pairs:
        return replace(result, notes=(*result.notes, "No contract was revised, so the traffic was not read."))
    revisions = list(result.revisions)
    for index, traffic in zip(pairs, _count_changes(list(pairs.values()), request), strict=True):
        over_limit = _over_limit(traffic, request.limit) if request.limit is not None else ()
        findings = [checker.finding(traffic.new, change) for change in over_limit]
        revisions[index] = replace(revisions[index], traffic=traffic).with_findings(findings)
    return replace(result, revisions=tuple(revisions))


def _over_limit(traffic: Traffic, limit: float) -> Iterator[Change]:
    if traffic.total == traffic.rejected_by_both:
        message = "both versions reject every record" if traffic.total else "there are no records"
        raise UsageError(Problem(Place(traffic.source), f"{message}, so the limit cannot be checked", "Give others."))
    if (count := traffic.quarantined.records) / traffic.total > limit:
        summary = f"{count:,} of {traffic.total:,} records would be newly quarantined, which is over {limit * 100:g}%."
        yield Change(ChangeId.TRAFFIC_QUARANTINED, "", summary)


def _count_changes(pairs: Sequence[tuple[Contract, Contract]], request: TrafficRequest) -> list[Traffic]:
    """Returns the counts for each pair of an old and a new version. The records are read only once."""
    results = [Traffic(request.source, old, new) for old, new in pairs]
    if request.source.startswith(TOPIC_PREFIX):
        _from_topic(results, request)
        return results
    names = {name for pair in pairs for version in pair for name in version.shape.paths}
    with open_events(request.source, csv=replace(request.csv, names=names)) as file:
        checkers = [(it, FileChecker(it.old, file), FileChecker(it.new, file)) for it in results]
        for record in file.records:
            for traffic, old, new in checkers:
                traffic.count(old.inspect_record(record)[1], new.inspect_record(record)[1])
    return results


def _from_topic(results: Sequence[Traffic], request: TrafficRequest) -> None:
    schemas = open_writer_schemas(request.schemas) if request.schemas else None
    options = ReadOptions(schemas=schemas, topic=request.source.removeprefix(TOPIC_PREFIX))
    for version in (version for it in results for version in (it.old, it.new)):
        require_readable(version, options)
    checkers = [(it, Checker(it.old, options), Checker(it.new, options)) for it in results]
    for record in _latest_records(request):
        # The verdict on a tombstone, or on a record with unreadable headers, does not depend on the version.
        if (value := record.value()) is None:
            continue
        try:
            headers = read_headers(record)
        except HEADER_FAULTS:
            continue
        header = dict(headers or ()).get(request.producer_header)
        producer = header.decode(errors="replace")[:_MAX_PRODUCER_NAME] if header else None
        timestamp = record.timestamp()[1]
        for traffic, old, new in checkers:
            traffic.count(old.check(value, headers, timestamp), new.check(value, headers, timestamp), producer)


def _latest_records(request: TrafficRequest) -> Iterator[Record]:
    if request.connection is None:
        raise UsageError(Problem(None, f"{request.source} needs a broker", "Give --bootstrap-servers HOST:PORT."))
    with closing(Scanner.of(request.connection)) as scanner:
        extent = scanner.extent(request.source.removeprefix(TOPIC_PREFIX))
        offsets = dict(zip(extent.offsets, _last_offsets(extent.offsets.values(), request.records), strict=True))
        for _, records in scanner.read(replace(extent, offsets=offsets)):
            yield from records


def _last_offsets(partitions: Iterable[range], wanted: int) -> Iterator[range]:
    """Chooses about `wanted` offsets from the ends of the partitions, in proportion to each partition's size."""
    spans = list(partitions)
    size = sum(map(len, spans))
    for span in spans:
        share = -(-len(span) * wanted // size) if size > wanted else len(span)
        yield span[len(span) - share :]
