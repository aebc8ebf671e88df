"""Repairs quarantined records and validates them with the gate's own router. It writes nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from validator.contract.version import Version
from validator.errors import InfrastructureError
from validator.gate.quarantine_headers import Evidence, position_of, read_evidence
from validator.gate.router import Router
from validator.gate.session import Batch
from validator.gate.versions import VersionValidator, name_at
from validator.quality.claims import REPLAYED_HEADER, SOURCE_TIME_HEADER
from validator.quarantine.reading.events import EventReader
from validator.quarantine.replay.attempt import ReplayAttempt, SourceRecord
from validator.quarantine.replay.changes import Message, contract_for
from validator.quarantine.replay.staleness import StalenessGuard
from validator.quarantine.storage.records import QuarantinedRecord
from validator.records import Outgoing, Record
from validator.settings.model import StreamSettings
from validator.transform.repairs import Repair, RepairFailed
from validator.verdict import Code, Severity, Violation, subject_of

_STAMP_HEADERS = 2


@dataclass(frozen=True, kw_only=True)
class Revalidator:
    """Turns quarantined records into `ReplayAttempt`s, and those that pass into records for the valid topic."""

    stream: StreamSettings
    # The router must enforce and stamp, because the stamp says which version passed a record.
    router: Router
    partition_counts: Mapping[str, int]
    repair: Repair
    events: EventReader
    # With `--as-version`, the pinned version also applies to records that name another.
    force_version: bool
    # With `--merge`, this merges after the repair and before validation, so only the merged row has to be valid.
    merger: StalenessGuard | None

    @cached_property
    def version_header(self) -> str | None:
        """The header that names a record's version, or None if a field of the event names it."""
        return self.stream.version_header if self.stream.version_field is None else None

    def validate(
        self, records: Sequence[QuarantinedRecord], is_release: Callable[[QuarantinedRecord], bool] = lambda _: False
    ) -> list[ReplayAttempt]:
        """Repairs and validates the records. Those that pass get a `target` partition."""
        attempts = [self._as_held(record) if is_release(record) else self._repaired(record) for record in records]
        partitions: defaultdict[int, list[ReplayAttempt]] = defaultdict(list)
        for attempt in attempts:
            if self.stream.upgrade_to is not None and not self.force_version and not attempt.errors:
                attempt.errors = self._version_errors(attempt)
            if attempt.unrepaired is None and not attempt.errors:
                partitions[attempt.record.evidence.origin.partition].append(attempt)
        for attempt, (topic, target, _, value, _, headers) in self._route(partitions):
            if topic == self.router.policy.valid:
                attempt.target, sent = target, list(headers or ())
                # The router stamps all but a tombstone of no known version. It may also have upgraded the record.
                if value is not None or len(sent) > len(attempt.headers):
                    attempt.value, attempt.headers, attempt.stamp = (
                        value,
                        sent[:-_STAMP_HEADERS],
                        sent[-_STAMP_HEADERS:],
                    )
                    attempt.contract, attempt.version = ((content or b"").decode() for _, content in attempt.stamp)
            else:
                evidence = read_evidence(headers)[1]
                attempt.contract, attempt.version = evidence.contract, evidence.version
                attempt.errors = [each for each in evidence.violations if each.severity is Severity.ERROR]
        return attempts

    def output(self, attempt: ReplayAttempt, now_ms: int) -> Outgoing:
        """Builds the record for the valid topic. It gets the current time, as the old one may be past retention."""
        origin, headers = attempt.record.evidence.origin, list(attempt.headers)
        if self.version_header is not None and attempt.version:
            headers = _with_header(headers, self.version_header, attempt.version.encode())
        if self.stream.stamp:
            headers += attempt.stamp
        headers += (REPLAYED_HEADER, position_of(origin).encode()), (SOURCE_TIME_HEADER, b"%d" % origin.timestamp_ms)
        return self.router.policy.valid or "", attempt.target or 0, attempt.record.key, attempt.value, now_ms, headers

    def describe_errors(self, attempt: ReplayAttempt) -> Iterator[str]:
        for violation in attempt.errors:
            field = self.events.field(attempt.contract, attempt.version, violation)
            subject = subject_of(violation.code, field, violation.rule)
            yield f"{violation.code} {subject}".rstrip() + f": {violation.message}"

    def _as_held(self, record: QuarantinedRecord) -> ReplayAttempt:
        """Leaves a held record as it is, with the version that the gate passed it by."""
        evidence, headers = record.evidence, record.headers
        if self.version_header is not None and record.value is not None and self._keeps_version(evidence):
            headers = _with_header(list(headers), self.version_header, evidence.version.encode())
        return ReplayAttempt(record, record.value, headers, evidence.contract, evidence.version, is_release=True)

    def _keeps_version(self, evidence: Evidence) -> bool:
        """A version that is no longer in force gives way to the usual choice, unless that could misread the record."""
        if self.force_version or self.stream.upgrade_to is not None:
            return True
        passed_by = evidence.contract, evidence.version
        return any((it.name, str(it.number)) == passed_by for it in self.router.validator.contracts)

    def _repaired(self, record: QuarantinedRecord) -> ReplayAttempt:
        attempt = ReplayAttempt(record, record.value, record.headers, record.evidence.contract, record.evidence.version)
        self._drop_version_if_forced(attempt)
        if self.events.layouts_differ:
            attempt.errors = self._layout_errors(attempt)
        if self.repair.steps and record.value is not None and not attempt.errors:
            message = Message(record.key, record.value, attempt.headers, record.time_ms)
            contract = contract_for(message, self.stream, self.router.validator)
            try:
                attempt.value, attempt.headers = self.repair.apply(contract, record.value, attempt.headers)
            except RepairFailed as reason:
                attempt.unrepaired = str(reason)
        if self.merger is not None and attempt.unrepaired is None and not attempt.errors:
            self.merger.merge(attempt)
            self._drop_version_if_forced(attempt)
        return attempt

    def _drop_version_if_forced(self, attempt: ReplayAttempt) -> None:
        if self.force_version:
            attempt.headers = [header for header in attempt.headers if header[0] != self.version_header]

    def _layout_errors(self, attempt: ReplayAttempt) -> Sequence[Violation]:
        """Rejects unframed Avro in another version's layout, where two swapped fields of one type would pass."""
        record = attempt.record
        chosen = self.router.validator.validate_value(None, attempt.headers, record.time_ms).version_validator
        named = dict(record.headers).get(self.version_header or "")
        if not isinstance(chosen, VersionValidator):
            return ()
        if not (writer := self.events.other_writer(record, named, chosen.contract)):
            return ()
        message = f"expected the Avro layout of version {chosen.version}, found that of {writer}; replay it under that"
        return [Violation(Code.MALFORMED, "", message)]

    def _version_errors(self, attempt: ReplayAttempt) -> Sequence[Violation]:
        """Rejects a record that names no version, if the stream's default has since moved across an upgrade.

        Either default could be the right one, and cents and euros would both pass.
        """
        evidence, field = attempt.record.evidence, self.stream.version_field
        if attempt.value is None or dict(attempt.headers).get(self.version_header or "") is not None:
            return ()
        result = self.router.validator.validate_value(attempt.value, attempt.headers, attempt.record.time_ms)
        chosen, then = result.version_validator, Version.parse(evidence.version)
        if then is None or not isinstance(chosen, VersionValidator) or chosen.contract.name != evidence.contract:
            return ()
        if field is not None and name_at(result.event, chosen.contract, field) is not None:
            return ()
        low, high = sorted((then, chosen.contract.number))
        versions = self.router.validator.versions[evidence.contract].history.versions
        if not any(it.upgrade for number, it in versions.items() if low < number <= high):
            return ()
        how = "--as-version" if field is None else f"--set {field}=VERSION"
        message = f"it names no version; the gate took it for {then}, but would now take it for {chosen.version}"
        return [Violation(Code.UNKNOWN_VERSION, "", f"{message}. Say which with {how}")]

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
