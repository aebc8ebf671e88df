"""Repairs quarantined records and puts them before the gate's own router. It writes nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from validator.errors import InfrastructureError
from validator.gate.claims import REPLAYED_HEADER, SOURCE_TIME_HEADER
from validator.gate.quarantine_headers import position_of, read_evidence
from validator.gate.router import Router
from validator.gate.session import Batch
from validator.gate.versions import VersionValidator
from validator.quality.claims import REPLAYED_HEADER, SOURCE_TIME_HEADER
from validator.quarantine.reading.events import Events
from validator.quarantine.replay.attempt import AsArrived, ReplayAttempt
from validator.quarantine.storage.records import Quarantined
from validator.records import Outgoing, Record
from validator.transform.repairs import Repair, Unrepaired
from validator.verdict import Code, Severity, Violation

_STAMP_HEADERS = 2


@dataclass(frozen=True, kw_only=True)
class Revalidator:
    # One that enforces and stamps: the stamp says which version passed a record.
    router: Router
    partition_counts: Mapping[str, int]
    repair: Repair
    events: Events
    # None if a field names the version.
    version_header: str | None
    # Whether the stream's pinned version judges even the records that name another.
    overrule: bool
    keep_stamp: bool
    # Whether a field names the type or the version. If none does, choosing a contract needs no decoding.
    chooses_by_field: bool
    # Runs after the repair and before the contract, so that only the merged row has to be valid.
    merge: Callable[[ReplayAttempt], None] | None = None

    def judge(self, records: Sequence[Quarantined]) -> list[ReplayAttempt]:
        trials = [self._repaired(record) for record in records]
        partitions: defaultdict[int, list[ReplayAttempt]] = defaultdict(list)
        for trial in trials:
            if trial.unrepaired is None and not trial.errors:
                partitions[trial.record.evidence.origin.partition].append(trial)
        for trial, (topic, target, _, _, _, headers) in self._route(partitions):
            if topic == self.router.policy.valid:
                trial.target, trial.stamp = target, (headers or ())[len(trial.headers) :][-_STAMP_HEADERS:]
                if trial.stamp:
                    trial.contract, trial.version = ((content or b"").decode() for _, content in trial.stamp)
            else:
                evidence = read_evidence(headers)[1]
                trial.contract, trial.version = evidence.contract, evidence.version
                trial.errors = [each for each in evidence.violations if each.severity is Severity.ERROR]
        return trials

    def output(self, trial: ReplayAttempt, now_ms: int) -> Outgoing:
        """For a record that passed. Its old time could put it past the valid topic's retention at once."""
        origin, headers = trial.record.evidence.origin, list(trial.headers)
        if self.version_header is not None and trial.version:
            headers = _with_header(headers, self.version_header, trial.version.encode())
        if self.keep_stamp:
            headers += trial.stamp
        headers += (REPLAYED_HEADER, position_of(origin).encode()), (SOURCE_TIME_HEADER, b"%d" % origin.timestamp_ms)
        return self.router.policy.valid or "", trial.target or 0, trial.record.key, trial.value, now_ms, headers

    def _repaired(self, record: Quarantined) -> ReplayAttempt:
        trial = ReplayAttempt(record, record.value, record.headers, record.evidence.contract, record.evidence.version)
        self._drop_version_if_overruled(trial)
        if self.events.layouts_differ:
            trial.errors = self._misreading(trial)
        if self.repair.steps and record.value is not None and not trial.errors:
            deciding = record.value if self.chooses_by_field else None
            judge = self.router.validator.validate_value(deciding, trial.headers, record.time_ms).version_validator
            try:
                trial.value, trial.headers = self.repair.apply(judge.contract, record.value, trial.headers)
            except Unrepaired as reason:
                trial.unrepaired = str(reason)
        if self.merge is not None and trial.unrepaired is None and not trial.errors:
            self.merge(trial)
            self._drop_version_if_overruled(trial)
        return trial

    def _drop_version_if_overruled(self, trial: ReplayAttempt) -> None:
        if self.overrule:
            trial.headers = [header for header in trial.headers if header[0] != self.version_header]

    def _misreading(self, trial: ReplayAttempt) -> Sequence[Violation]:
        """Two fields of one type that have swapped places would pass, each with the other's value."""
        record = trial.record
        judge = self.router.validator.validate_value(None, trial.headers, record.time_ms).version_validator
        named = dict(record.headers).get(self.version_header or "")
        if not isinstance(judge, VersionValidator) or not (
            writer := self.events.other_writer(record, named, judge.contract)
        ):
            return ()
        message = f"expected the Avro layout of version {judge.version}, found that of {writer}; replay it under that"
        return [Violation(Code.MALFORMED, "", message)]

    def _route(self, partitions: Mapping[int, list[ReplayAttempt]]) -> Iterator[tuple[ReplayAttempt, Outgoing]]:
        arrived: dict[int, list[Record]] = {at: list(map(AsArrived, trials)) for at, trials in partitions.items()}
        routing = self.router.route(Batch(arrived), self.partition_counts)
        for reason in routing.held.values():
            raise InfrastructureError(reason)
        return zip((trial for trials in partitions.values() for trial in trials), routing.outputs, strict=True)


def _with_header(headers: list[tuple[str, bytes | None]], name: str, content: bytes) -> list[tuple[str, bytes | None]]:
    if all(present != name for present, _ in headers):
        return [*headers, (name, content)]
    return [(present, content if present == name else old) for present, old in headers]
