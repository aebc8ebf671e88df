"""Validates a batch and decides where each record goes. It writes nothing, so a batch can be routed again."""

import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

from validator import _speedups
from validator.clock import Clock
from validator.contract.model import Contract
from validator.contract.version import Version
from validator.errors import InfrastructureError
from validator.gate.hot_path import route_usual_records
from validator.gate.key_order import StreamOrder, held_verdict
from validator.gate.observer import ShadowLabels, ShadowOutcome
from validator.gate.partition_router import Hold, PartitionRouter, RoutePolicy, Routing, causes, null_value_verdict
from validator.gate.session import Batch
from validator.gate.validators import StreamValidator
from validator.gate.versions import UnknownVersion, ValidationResult, VersionValidator, VersionWait
from validator.quality.batch import StreamQuality
from validator.quality.dedup_store import KeyPending
from validator.records import HEADER_FAULTS, Headers, Record, TopicConstraints, WithoutHeaders, read_headers
from validator.verdict import CLEAN

# After the broker refuses a record, also check each record's timestamp against the topic's limits, for this long.
_CHECK_TIMESTAMPS_SECONDS = 60
# After the shadow's schema registry has failed, the shadow is skipped for this long, since each try delays the stream.
_SKIP_SHADOW_SECONDS = 30.0
# The key says whether the record passed the enforced contract, and whether it passed the shadow.
_SHADOW_OUTCOMES = {
    (True, True): ShadowOutcome.VALID,
    (True, False): ShadowOutcome.NEWLY_QUARANTINED,
    (False, True): ShadowOutcome.NEWLY_ACCEPTED,
    (False, False): ShadowOutcome.QUARANTINED,
}


class Router:
    """Turns batches into outputs for one stream. The gate and replay both use it, so they cannot disagree."""

    def __init__(
        self, policy: RoutePolicy, validator: StreamValidator, clock: Clock, quality: StreamQuality | None = None
    ) -> None:
        self.policy = policy
        self.quality = quality
        self._order: StreamOrder | None = None
        self._clock = clock
        self._waits: dict[str, VersionWait] = defaultdict(lambda: VersionWait(policy.version_wait_seconds))
        self._check_timestamps_until = -math.inf
        self._skip_shadow_until = -math.inf
        self.reload(validator)

    def reload(self, validator: StreamValidator, *, failed: bool = False) -> None:
        """Changes the contracts between two batches. `failed` says that newer ones could not be loaded."""
        self.validator, self._reload_failed = validator, failed
        if self.quality is not None:
            self.quality.reload(validator)

    def keep_order(self, order: StreamOrder) -> None:
        """Makes the router hold the records of keys that have an open one. A replay keeps the order by itself."""
        self._order = order

    def note_refusal(self) -> None:
        """Tells the router that the broker has refused a record."""
        self._check_timestamps_until = self._clock.seconds() + _CHECK_TIMESTAMPS_SECONDS

    def set_constraints(self, constraints: TopicConstraints) -> None:
        if constraints is not self.policy.constraints:
            self.policy = replace(self.policy, constraints=constraints)

    def route(self, batch: Batch, partition_counts: Mapping[str, int], seconds: float | None = None) -> Routing:
        """Returns the outputs for a batch.

        Given `seconds`, it stops after that time or after `MAX_HEADERS`, and `Routing.unrouted` tells what is left.
        """
        policy, clock, routing = self.policy, self._clock, Routing(dict(batch.next_offsets))
        now_ms, check_timestamps = clock.epoch_ms(), clock.seconds() < self._check_timestamps_until
        if self.quality is not None:
            routing.quality = self.quality.begin(batch.records, policy.valid or "", policy.constraints)
        outage = policy.constraints.unusable or (routing.quality.not_ready if routing.quality else "")
        deadline = None if seconds is None else clock.seconds() + seconds
        for number, records in batch.records.items():
            order = self._order.begin(number) if self._order else None
            routing.orders += [order] if order else []
            partition = PartitionRouter(
                policy,
                routing,
                number,
                partition_counts,
                now_ms,
                batch.refusals,
                check_timestamps,
                clock,
                deadline,
                order,
            )
            before, quarantined_before = len(routing.outputs), routing.sent_to_quarantine
            try:
                if reason := outage or partition.missing_target() or (order and order.not_ready):
                    raise Hold(reason)
                self._route_partition(records, partition)
            except (Hold, KeyPending) as hold:
                routing.held[number] = str(hold)
            except InfrastructureError as error:
                # The other partitions are held too, since each would wait for the same failure.
                routing.held[number] = outage = str(error)
            done = len(routing.outputs) - before
            routing.quarantined_from[number] = routing.sent_to_quarantine - quarantined_before
            if routing.quality is not None:
                routing.quality.end_partition([it for it in routing.outputs[before:] if it[0] == policy.valid])
            if done < len(records):
                routing.next_offsets[number] = records[done].offset()
                if number not in routing.held:
                    routing.unrouted[number] = done
            if done:
                routing.last_record_ms = max(routing.last_record_ms, records[done - 1].timestamp()[1])
        if policy.valid is None:
            routing.outputs.clear()
        return routing

    def _route_partition(self, records: list[Record], partition: PartitionRouter) -> None:
        """Adds exactly one output for each record, in order, until the batch is full."""
        choices = self.validator.hot_path_choices
        if records and choices and not (partition.refusals or partition.check_timestamps or partition.is_full):
            compiled = _speedups.load("hot_path")
            route_usual = route_usual_records if compiled is None else compiled.route_usual_records
            with closing(route_usual(records, partition, choices, self.validator.check_key)) as unusual:
                for index in unusual:
                    self._route_record(records, index, partition)
            return
        for index in range(len(records)):
            if partition.is_full:
                return
            partition.routing.header_count += self._route_record(records, index, partition)

    def _route_record(self, records: list[Record], index: int, partition: PartitionRouter) -> int:
        """Routes a record of any kind. Adds exactly one output, and returns the number of the record's headers."""
        record = records[index]
        try:
            headers, headers_lost = read_headers(record), False
        except HEADER_FAULTS:
            records[index], headers, headers_lost = WithoutHeaders(record), None, True
        value, time, quality = record.value(), partition.time_of(record), partition.routing.quality
        if time < partition.oldest_ms:
            raise Hold(partition.too_old(record))
        result = self.validator.validate(record.key(), value, headers, time)
        validator, verdict = result.version_validator, CLEAN if result.verdict is None else result.verdict
        if value is None:
            verdict = null_value_verdict(record.key(), verdict, pass_tombstones=self.policy.pass_tombstones)
        # A held record takes no uniqueness key and is not measured, so this comes before the quality checks.
        order = partition.order
        if order and verdict.valid and not headers_lost and (first := order.waits_for(record, headers)):
            verdict = held_verdict(first)
        elif value is None:
            if quality is not None and verdict.valid:
                quality.note_tombstone(record, time)
        elif isinstance(validator, UnknownVersion):
            if validator.ahead:
                self._wait_for(validator.ahead, validator.contract)
        elif quality is not None and not headers_lost and partition.can_forward(record):
            if (upgraded := result.upgraded) is None:
                verdict = quality.check(validator.checks, result.event, verdict, time, record)
            else:
                verdict = upgraded.check_quality(quality, verdict, time, record)
        partition.place(record, headers, validator, verdict, headers_lost=headers_lost, upgraded=result.upgraded)
        if value is not None and (shadow := self.validator.shadow_for(validator.contract)):
            # A decoded event can be large, so the first is dropped before the shadow decodes another.
            result = result._replace(event=None, upgraded=None)
            self._count_shadow(shadow, value, headers, time, result, partition.routing)
        return len(headers or ())

    def _wait_for(self, version: Version, newest: Contract) -> None:
        """Raises `Hold` for as long as a version above the newest may still arrive."""
        waiting = f"waiting for a version of '{newest.name}' above {newest.version}"
        if self._reload_failed:
            raise Hold(f"{waiting}, which may be among the contracts that could not be reloaded")
        wait = self._waits[newest.name]
        wait.arrived(newest.number)
        if wait.is_waiting(version, self._clock.seconds()):
            raise Hold(waiting)

    def _count_shadow(
        self,
        shadow: VersionValidator,
        value: bytes,
        headers: Headers | None,
        timestamp_ms: int,
        enforced: ValidationResult,
        routing: Routing,
    ) -> None:
        """Validates a record against the shadow contract too. The result is only counted."""
        outcome = ShadowOutcome.UNCHECKED
        if self._clock.seconds() >= self._skip_shadow_until:
            try:
                verdict = shadow.check(value, headers, timestamp_ms)
            except InfrastructureError:
                self._skip_shadow_until = self._clock.seconds() + _SKIP_SHADOW_SECONDS
            else:
                passed = enforced.verdict is None or enforced.verdict.valid
                outcome = _SHADOW_OUTCOMES[passed, verdict.valid and enforced.key_passed]
                for cause in causes(shadow, verdict):
                    routing.shadow_violations[cause] += 1
        routing.shadow_records[ShadowLabels(shadow.contract.name, shadow.version, outcome)] += 1
