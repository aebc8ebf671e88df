"""Judges a batch and decides where each record goes. It writes nothing, so a batch can be routed again."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from validator import _speedups
from validator.clock import Clock
from validator.contract.model import Contract
from validator.contract.version import Version
from validator.errors import InfrastructureError
from validator.gate.hot_path import route_quickly
from validator.gate.observer import ShadowLabels, ShadowOutcome
from validator.gate.partition_router import Hold, PartitionRouter, RoutePolicy, Routing, causes, null_value_verdict
from validator.gate.session import Batch
from validator.gate.validators import ContractSnapshot, StreamValidator, ValidationResult
from validator.gate.versions import UnknownVersion, VersionValidator, VersionWait
from validator.quality.batch import StreamQuality
from validator.quality.dedup_store import KeyPending
from validator.records import HEADER_FAULTS, Headers, Record, TopicConstraints, WithoutHeaders, read_headers
from validator.verdict import CLEAN

# For how long after a refusal lanes are wary.
_WARY_SECONDS = 60


class Router:
    def __init__(
        self, policy: RoutePolicy, validator: StreamValidator, clock: Clock, quality: StreamQuality | None = None
    ) -> None:
        self.policy = policy
        self.quality = quality
        self._trial = ShadowTrial(clock)
        self._clock = clock
        self._waits: dict[str, VersionWait] = defaultdict(lambda: VersionWait(policy.version_wait_seconds))
        self._wary_until = -math.inf
        self.reload(ContractSnapshot(validator))

    def reload(self, snapshot: ContractSnapshot) -> None:
        """Only between two batches."""
        self.validator, self._reload_failed = snapshot.validator, bool(snapshot.failure)
        if self.quality is not None:
            self.quality.reload(snapshot.validator)

    def committed(self, routing: Routing) -> None:
        if self.quality is not None and routing.inspection is not None:
            self.quality.committed(routing.inspection)

    def note_refusal(self) -> None:
        self._wary_until = self._clock.seconds() + _WARY_SECONDS

    def set_constraints(self, constraints: TopicConstraints) -> None:
        if constraints is not self.policy.constraints:
            self.policy = replace(self.policy, constraints=constraints)

    def route(self, batch: Batch, partition_counts: Mapping[str, int], seconds: float | None = None) -> Routing:
        """Given `seconds`, it stops after that time or `MAX_HEADERS`, and `Routing.unrouted` tells what is left."""
        routing, clock = Routing(dict(batch.next_offsets)), self._clock
        now_ms, wary = clock.epoch_ms(), clock.seconds() < self._wary_until
        inspection = routing.inspection = (
            self.quality.begin(batch.records, self.policy.valid or "", self.policy.constraints)
            if self.quality
            else None
        )
        outage = self.policy.constraints.unusable or (inspection.not_ready if inspection else "")
        deadline = None if seconds is None else clock.seconds() + seconds
        for partition, records in batch.records.items():
            lane = PartitionRouter(
                self.policy, routing, partition, partition_counts, now_ms, batch.refusals, wary, clock.seconds, deadline
            )
            before, quarantined_before = len(routing.outputs), routing.quarantined
            try:
                if reason := outage or self._missing_target(lane):
                    raise Hold(reason)
                self._route_partition(records, lane)
            except (Hold, KeyPending) as hold:
                routing.held[partition] = str(hold)
            except InfrastructureError as error:
                # The other partitions would each wait for the same failure.
                routing.held[partition] = outage = str(error)
            done = len(routing.outputs) - before
            routing.quarantined_from[partition] = routing.quarantined - quarantined_before
            if inspection is not None:
                inspection.leave([output for output in routing.outputs[before:] if output[0] == self.policy.valid])
            if done < len(records):
                routing.next_offsets[partition] = records[done].offset()
                if partition not in routing.held:
                    routing.unrouted[partition] = done
            if done:
                routing.last_record_ms = max(routing.last_record_ms, records[done - 1].timestamp()[1])
        if self.policy.valid is None:
            routing.outputs.clear()
        return routing

    def _missing_target(self, lane: PartitionRouter) -> str | None:
        valid = self.policy.valid
        if valid is None or lane.target < lane.partition_counts[valid]:
            return None
        return f"topic '{valid}' has no partition {lane.target}. Add partitions to it, or run with --create-topics."

    def _route_partition(self, records: list[Record], lane: PartitionRouter) -> None:
        route_slowly, sole = partial(self._route_record, records, lane), self.validator.sole
        if records and sole is not None and not (sole.policy.field or lane.refusals or lane.wary or lane.is_full):
            compiled = _speedups.load("hot_path")
            (compiled.route_quickly if compiled else route_quickly)(records, lane, sole, route_slowly)
            return
        for index in range(len(records)):
            if lane.is_full:
                return
            lane.routing.header_count += route_slowly(index)

    def _route_record(self, records: list[Record], lane: PartitionRouter, index: int) -> int:
        """The general path, right for any record. It adds exactly one output, and returns the number of headers."""
        record = records[index]
        try:
            headers, headers_lost = read_headers(record), False
        except HEADER_FAULTS:
            records[index], headers, headers_lost = WithoutHeaders(record), None, True
        value, time, inspection = record.value(), lane.time_of(record), lane.routing.inspection
        if time < lane.oldest_ms:
            raise Hold(self._too_old(lane.partition, record))
        result = self.validator.validate(record.key(), value, headers, time)
        judge, verdict = result.version_validator, CLEAN if result.verdict is None else result.verdict
        if value is None:
            verdict = null_value_verdict(record.key(), verdict, pass_tombstones=self.policy.pass_tombstones)
            if inspection is not None and verdict.valid:
                inspection.note_tombstone(record, time)
        elif isinstance(judge, UnknownVersion):
            if judge.ahead:
                self._await(judge.contract, judge.ahead)
        elif inspection is not None and not headers_lost and lane.can_forward(record):
            verdict = inspection.examine(judge.checks, result.event, verdict, time, record)
        lane.place(record, headers, judge, verdict, headers_lost=headers_lost)
        if value is not None and (shadow := self.validator.shadow_for(judge)):
            # A decoded event can be large, so the first is dropped before the shadow decodes another.
            result = result._replace(event=None)
            self._trial.count(shadow, value, headers, result, lane.routing)
        return len(headers or ())

    def _too_old(self, partition: int, record: Record) -> str:
        policy = self.policy
        return (
            f"topic '{policy.valid}' would delete {policy.source}:{partition}:{record.offset()} on arrival, "
            f"because the record is older than its retention.ms of {policy.constraints.retention_ms:.0f}. "
            "Raise retention.ms, or skip the record with "
            f"`validator reset --partition {partition} --to offset:{record.offset() + 1}`."
        )

    def _await(self, newest: Contract, version: Version) -> None:
        waiting = f"waiting for a version of '{newest.name}' above {newest.version}"
        if self._reload_failed:
            raise Hold(f"{waiting}, which may be among the contracts that could not be reloaded")
        wait = self._waits[newest.name]
        wait.arrived(newest.number)
        if wait.goes_on(version, self._clock.seconds()):
            raise Hold(waiting)


# Each try of a registry that is down would hold up the stream.
_REST_SECONDS = 30.0
# By whether the record passed the enforced contract, and the shadow.
_OUTCOMES = {
    (True, True): ShadowOutcome.VALID,
    (True, False): ShadowOutcome.NEWLY_QUARANTINED,
    (False, True): ShadowOutcome.NEWLY_ACCEPTED,
    (False, False): ShadowOutcome.QUARANTINED,
}


class ShadowTrial:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._rest_until = -math.inf

    def count(
        self,
        shadow: VersionValidator,
        value: bytes,
        headers: Headers | None,
        enforced: ValidationResult,
        routing: Routing,
    ) -> None:
        outcome = ShadowOutcome.UNCHECKED
        if self._clock.seconds() >= self._rest_until:
            try:
                verdict = shadow.check(value, headers)
            except InfrastructureError:
                self._rest_until = self._clock.seconds() + _REST_SECONDS
            else:
                passed = enforced.verdict is None or enforced.verdict.valid
                outcome = _OUTCOMES[passed, verdict.valid and enforced.key_passed]
                for cause in causes(shadow, verdict):
                    routing.shadow_violations[cause] += 1
        routing.shadow_records[ShadowLabels(shadow.contract.name, shadow.version, outcome)] += 1
