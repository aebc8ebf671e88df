"""Repairs quarantined records and puts them before the gate's own router. It writes nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from validator.errors import InfrastructureError
from validator.gate.quarantine_headers import position_of, read_evidence
from validator.gate.router import Router
from validator.gate.session import Batch
from validator.gate.versions import VersionValidator
from validator.quality.claims import REPLAYED_HEADER, SOURCE_TIME_HEADER
from validator.quarantine.reading.events import EventReader
from validator.quarantine.replay.attempt import ReplayAttempt, SourceRecord
from validator.quarantine.storage.records import QuarantinedRecord
from validator.records import Outgoing, Record
from validator.transform.repairs import Repair, RepairFailed
from validator.verdict import Code, Severity, Violation

_STAMP_HEADERS = 2


@dataclass(frozen=True, kw_only=True)
class Revalidator:
    # One that enforces and stamps: the stamp says which version passed a record.
    router: Router
    partition_counts: Mapping[str, int]
    repair: Repair
    events: EventReader
    # None if a field names the version.
    version_header: str | None
    # Whether the stream's pinned version validator even the records that name another.
    force_version: bool
    keep_stamp: bool
    # Whether a field names the type or the version. If none does, choosing a contract needs no decoding.
    chooses_by_field: bool
    # Runs after the repair and before the contract, so that only the merged row has to be valid.
    merge: Callable[[ReplayAttempt], None] | None = None

    def validate(self, records: Sequence[QuarantinedRecord]) -> list[ReplayAttempt]:
        attempts = [self._repaired(record) for record in records]
        partitions: defaultdict[int, list[ReplayAttempt]] = defaultdict(list)
        for attempt in attempts:
            if attempt.unrepaired is None and not attempt.errors:
                partitions[attempt.record.evidence.origin.partition].append(attempt)
        for attempt, (topic, target, _, _, _, headers) in self._route(partitions):
            if topic == self.router.policy.valid:
                attempt.target, attempt.stamp = target, (headers or ())[len(attempt.headers) :][-_STAMP_HEADERS:]
                if attempt.stamp:
                    attempt.contract, attempt.version = ((content or b"").decode() for _, content in attempt.stamp)
            else:
                evidence = read_evidence(headers)[1]
                attempt.contract, attempt.version = evidence.contract, evidence.version
                attempt.errors = [each for each in evidence.violations if each.severity is Severity.ERROR]
        return attempts

    def output(self, attempt: ReplayAttempt, now_ms: int) -> Outgoing:
        """For a record that passed. Its old time could put it past the valid topic's retention at once."""
        origin, headers = attempt.record.evidence.origin, list(attempt.headers)
        if self.version_header is not None and attempt.version:
            headers = _with_header(headers, self.version_header, attempt.version.encode())
        if self.keep_stamp:
            headers += attempt.stamp
        headers += (REPLAYED_HEADER, position_of(origin).encode()), (SOURCE_TIME_HEADER, b"%d" % origin.timestamp_ms)
        return self.router.policy.valid or "", attempt.target or 0, attempt.record.key, attempt.value, now_ms, headers

    def _repaired(self, record: QuarantinedRecord) -> ReplayAttempt:
        attempt = ReplayAttempt(record, record.value, record.headers, record.evidence.contract, record.evidence.version)
        self._drop_version_if_forced(attempt)
        if self.events.layouts_differ:
            attempt.errors = self._layout_errors(attempt)
        if self.repair.steps and record.value is not None and not attempt.errors:
            deciding = record.value if self.chooses_by_field else None
            judge = self.router.validator.validate_value(deciding, attempt.headers, record.time_ms).version_validator
            try:
                attempt.value, attempt.headers = self.repair.apply(judge.contract, record.value, attempt.headers)
            except RepairFailed as reason:
                attempt.unrepaired = str(reason)
        if self.merge is not None and attempt.unrepaired is None and not attempt.errors:
            self.merge(attempt)
            self._drop_version_if_forced(attempt)
        return attempt

    def _drop_version_if_forced(self, attempt: ReplayAttempt) -> None:
        if self.force_version:
            attempt.headers = [header for header in attempt.headers if header[0] != self.version_header]

    def _layout_errors(self, attempt: ReplayAttempt) -> Sequence[Violation]:
        """Two fields of one type that have swapped places would pass, each with the other's value."""
        record = attempt.record
        judge = self.router.validator.validate_value(None, attempt.headers, record.time_ms).version_validator
        named = dict(record.headers).get(self.version_header or "")
        if not isinstance(judge, VersionValidator) or not (
            writer := self.events.other_writer(record, named, judge.contract)
        ):
            return ()
        message = f"expected the Avro layout of version {judge.version}, found that of {writer}; replay it under that"
        return [Violation(Code.MALFORMED, "", message)]

    def _route(self, partitions: Mapping[int, list[ReplayAttempt]]) -> Iterator[tuple[ReplayAttempt, Outgoing]]:
        arrived: dict[int, list[Record]] = {
            at: list(map(SourceRecord, attempts)) for at, attempts in partitions.items()
        }
        routing = self.router.route(Batch(arrived), self.partition_counts)
        for reason in routing.held.values():
            raise InfrastructureError(reason)
        return zip((attempt for attempts in partitions.values() for attempt in attempts), routing.outputs, strict=True)


def _with_header(headers: list[tuple[str, bytes | None]], name: str, content: bytes) -> list[tuple[str, bytes | None]]:
    if all(present != name for present, _ in headers):
        return [*headers, (name, content)]
    return [(present, content if present == name else old) for present, old in headers]
