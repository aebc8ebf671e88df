"""Passes records through the gate's own router, and counts those that it would quarantine."""

from collections.abc import Mapping
from contextlib import ExitStack, closing

from validator.clock import SystemClock, note_read
from validator.contract.history import History
from validator.contract.shape import Shape
from validator.contract.version import Version
from validator.errors import InfrastructureError
from validator.formats.writer_schemas import WriterSchemas
from validator.gate.partition_router import RoutePolicy, Routing
from validator.gate.quarantine_headers import Evidence, read_evidence
from validator.gate.router import Router
from validator.gate.session import Batch
from validator.gate.validators import StreamValidator
from validator.gate.violation_paths import field_of
from validator.quality.dedup_store import DedupStore
from validator.records import Record
from validator.scan.newest import Runs
from validator.scan.results import TopicResult
from validator.settings.model import Settings, Tombstones
from validator.streams.quality import open_quality
from validator.verdict import Severity

# Nothing is sent, so these two names only tell the router's outputs apart.
_VALID, _QUARANTINE = "valid", "quarantine"
_PARTITION_COUNTS = dict.fromkeys((_VALID, _QUARANTINE), 2**31)
_BATCH_RECORDS = 1000


def count_verdicts(
    result: TopicResult,
    runs: Runs,
    settings: Settings,
    validator: StreamValidator,
    histories: Mapping[str, History],
    schemas: WriterSchemas | None,
) -> None:
    """Adds the records to the result, as a stream that enforces its contract would route them."""
    stream = result.stream
    policy = RoutePolicy(
        source=stream.source,
        valid=_VALID,
        quarantine=_QUARANTINE,
        pass_tombstones=stream.tombstones is Tombstones.PASS,
        version_wait_seconds=0,
    )
    with ExitStack() as stack:
        quality = stack.enter_context(open_quality(settings, stream, validator, lambda: histories, schemas, live=False))
        # A record is a duplicate only of another in the scan. The valid topic may hold that very record already.
        quality.dedup = stack.enter_context(closing(DedupStore(None, stream.uniqueness_limit, SystemClock())))
        router = Router(policy, validator, SystemClock(), quality)
        for partition, records in runs:
            for start in range(0, len(records), _BATCH_RECORDS):
                _route(result, router, partition, records[start : start + _BATCH_RECORDS])


def _route(result: TopicResult, router: Router, partition: int, records: list[Record]) -> None:
    """Routes all the records. Raises `InfrastructureError` where the gate would pause, as for a registry's outage."""
    while records:
        note_read()
        routing = router.route(Batch({partition: records}), _PARTITION_COUNTS)
        if not routing.outputs:
            raise InfrastructureError(routing.held[partition])
        if routing.quality is not None:
            routing.quality.committed()
        result.total += len(routing.outputs)
        if routing.violations:
            _count_outputs(result, router.validator, routing, partition, records)
        records = records[len(routing.outputs) :]


def _count_outputs(
    result: TopicResult, validator: StreamValidator, routing: Routing, partition: int, records: list[Record]
) -> None:
    has_warnings = any(cause.severity is not Severity.ERROR for cause in routing.violations)
    for record, (topic, _, key, value, time, headers) in zip(records, routing.outputs, strict=False):
        if topic == _QUARANTINE:
            headers, evidence = read_evidence(headers)
            shape, violations = _shape(validator, evidence), evidence.violations
            result.invalid += 1
        elif has_warnings:
            # The output for a valid record does not hold its warnings.
            version, verdict, *_ = validator.validate(key, value, headers, time)
            shape, violations = version.contract.shape, () if verdict is None else verdict.violations
            result.warned += any(it.severity is Severity.WARNING for it in violations)
        else:
            continue
        producer = dict(headers or ()).get(result.stream.producer_header)
        causes = (result.cause_of(violation, field_of(violation, shape)) for violation in violations)
        for cause in {id(cause): cause for cause in causes}.values():
            cause.add(partition, record.offset(), producer.decode(errors="replace") if producer else None)


def _shape(validator: StreamValidator, evidence: Evidence) -> Shape:
    """Returns the shape that the record was checked against. If there was none, its violations name no field."""
    history = (validator.versions.get(evidence.contract) or next(iter(validator.versions.values()))).history
    return history.versions.get(Version.parse(evidence.version) or Version(0), history.newest).shape
