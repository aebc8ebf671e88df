"""`check --traffic`: validates real records with both versions, and counts those whose verdict changes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

from validator.check.results import CheckResult, Traffic
from validator.check.revisions import RevisionChecker
from validator.compatibility.acknowledgements import acknowledge
from validator.compatibility.diff.change import Change
from validator.compatibility.report import Evidence, Finding
from validator.compatibility.rulebook import ChangeId
from validator.compatibility.upgrades import UpgradeTrial, upgraded_version
from validator.contract.model import Contract
from validator.errors import ContractError, Place, Problem, UsageError
from validator.files.csv_file import CsvOptions
from validator.files.events.opening import open_events
from validator.files.events.validation import FileChecker
from validator.formats.codec import ReadOptions
from validator.formats.codecs import require_readable
from validator.kafka.scan import Scanner
from validator.records import HEADER_FAULTS, TOPIC_PREFIX, Record, read_headers
from validator.registry.schema_registry.sources import open_writer_schemas
from validator.settings.model import Connection, SchemaRegistrySettings
from validator.transform.upgrades import obstacle
from validator.validation.checker import NO_EVENT, Checker
from validator.verdict import Verdict

# Producers choose their own names, so a longer one is cut short.
_MAX_PRODUCER_NAME = 64
# The most records that are shown for one field at which an upgrade fails.
_MAX_EXAMPLES = 3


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
        # One entry signs off both the generated and the real events that fail at a field, so it is printed once.
        printed = {it.entry for it in revisions[index].findings}
        failed = acknowledge(list(_failed_upgrades(traffic, checker)), traffic.old, traffic.new)[0]
        findings += (replace(it, entry=None) if it.entry in printed else it for it in failed)
        revisions[index] = replace(revisions[index], traffic=traffic).with_findings(findings)
    return replace(result, revisions=tuple(revisions))


class _Counter:
    """Counts records for one pair of versions. If the new one has an upgrade, it judges the upgraded events."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic, self._trial = traffic, None
        old, new = traffic.old, traffic.new
        if upgraded_version(new, [old]) and not obstacle(old, new):
            # An upgrade that does not compile has its finding already.
            with suppress(ContractError):
                self._trial = UpgradeTrial(old, new)

    def count(self, event: Any, before: Verdict, after: Verdict, producer: str | None = None) -> None:
        if self._trial and before.valid:
            # A change that holds no row, or only a part of one, has no event to try.
            upgraded = None if event is NO_EVENT else self._trial.verdict(event)
            after = before if upgraded is None else upgraded
            for field, reason in self._trial.failures(after) if upgraded is not None else ():
                shown = self._traffic.failed_upgrades.setdefault(field, {})
                if reason not in shown and len(shown) < _MAX_EXAMPLES:
                    shown[reason] = Evidence(reason, self._masked(event))
        self._traffic.count(before, after, producer)

    def _masked(self, event: Any) -> bytes:
        """Hides what may be personal, as `quarantine show` does, since the report ends up in a pull request."""
        from validator.quarantine import json_text, masked

        old, new = self._traffic.old.shape, self._traffic.new.shape
        return json_text(masked(event, [old, new])).encode(errors="replace")


def _failed_upgrades(traffic: Traffic, checker: RevisionChecker) -> Iterator[Finding]:
    upgrade = traffic.new.upgrade
    for field, shown in traffic.failed_upgrades.items():
        summary = f"Some records of {traffic.source} cannot be upgraded{field and f', for {field!r}'}."
        change = Change(ChangeId.UPGRADE_FAILS, field, summary, upgrade.place if upgrade else None)
        yield replace(checker.finding(traffic.new, change), evidence=tuple(shown.values()))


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
        checkers = [(_Counter(it), FileChecker(it.old, file), FileChecker(it.new, file)) for it in results]
        for record in file.records:
            for counter, old, new in checkers:
                counter.count(*old.inspect_record(record), new.inspect_record(record)[1])
    return results


def _from_topic(results: Sequence[Traffic], request: TrafficRequest) -> None:
    schemas = open_writer_schemas(request.schemas) if request.schemas else None
    options = ReadOptions(schemas=schemas, topic=request.source.removeprefix(TOPIC_PREFIX))
    for version in (version for it in results for version in (it.old, it.new)):
        require_readable(version, options)
    checkers = [(_Counter(it), Checker(it.old, options), Checker(it.new, options)) for it in results]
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
        for counter, old, new in checkers:
            counter.count(
                *old.decode_and_check(value, headers, timestamp), new.check(value, headers, timestamp), producer
            )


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
