"""Makes the output for a record that has its verdict: a copy for the valid topic, or one for the quarantine."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from validator.clock import Clock
from validator.gate.key_order import PartitionOrder
from validator.gate.observer import Cause, Outcome, RecordLabels, ShadowLabels
from validator.gate.quarantine_headers import Evidence, Origin, Part, position_of, write_cached_evidence, write_evidence
from validator.gate.upgrades import Upgraded
from validator.gate.versions import UnknownVersion, VersionValidator
from validator.gate.violation_paths import field_of, with_cut_path
from validator.quality.batch import QualityBatch, with_violations
from validator.records import BY_KEY, Headers, Outgoing, Record, TopicConstraints
from validator.verdict import Code, Verdict, Violation

_UNREADABLE_HEADERS = Violation(Code.UNREADABLE_HEADERS, "", "expected header names in UTF-8, found other bytes")
_TOMBSTONE = Violation(Code.TOMBSTONE, "", "expected a value, found a tombstone")
_DELETES_NOTHING = Violation(Code.TOMBSTONE, "", "expected a value or a key, found neither")
# Longer verdicts are not cached: their paths hold the payload's field names, and could take many times a batch's size.
_MAX_CACHED_VIOLATIONS = 4
# The most headers that one transaction routes.
# A header takes about 300 bytes in Python and librdkafka, however short it is, so a batch's bytes do not bound them.
MAX_HEADERS = 200_000


@dataclass(frozen=True, slots=True, kw_only=True)
class RoutePolicy:
    """The settings of a stream that decide where its records go."""

    source: str
    # Only a stream in observe mode can do without these two topics.
    valid: str | None
    quarantine: str | None
    enforce: bool = True
    pass_tombstones: bool = True
    stamp: bool = False
    by_key: bool = False
    # Whether to leave out the parts of a record that the quarantine topic refuses. Otherwise its partition waits.
    omit_oversized: bool = False
    version_wait_seconds: float = 30.0
    constraints: TopicConstraints = field(default_factory=TopicConstraints)


class _CachedHeaders(NamedTuple):
    """The quarantine headers and labels of one verdict. Bad data mostly repeats one fault, so they are reused."""

    topic: str
    block: Headers
    labels: RecordLabels
    causes: tuple[Cause, ...]


@dataclass(slots=True)
class Routing:
    """What to write for a batch, and what to count once that is committed."""

    next_offsets: dict[int, int]
    outputs: list[Outgoing] = field(default_factory=list)
    # Partitions that cannot go on yet, and why. Their `next_offsets` point at the record that waits.
    held: dict[int, str] = field(default_factory=dict)
    # For each partition that the batch's limits cut short, the index of its first record that was not routed.
    unrouted: dict[int, int] = field(default_factory=dict)
    # How many headers the routed records have, and how many records of each partition are quarantined.
    header_count: int = 0
    quarantined_from: dict[int, int] = field(default_factory=dict)
    records: Counter[RecordLabels] = field(default_factory=Counter)
    violations: Counter[Cause] = field(default_factory=Counter)
    value_bytes: int = 0
    omitted: int = 0
    last_record_ms: int = 0
    # None unless a contract has quality checks.
    quality: QualityBatch | None = None
    # Empty unless the stream keeps its keys in order.
    orders: list[PartitionOrder] = field(default_factory=list)
    shadow_records: Counter[ShadowLabels] = field(default_factory=Counter)
    shadow_violations: Counter[Cause] = field(default_factory=Counter)
    cached_headers: dict[tuple[VersionValidator | UnknownVersion, Verdict], _CachedHeaders] = field(
        default_factory=dict, compare=False
    )

    @property
    def quarantined(self) -> int:
        return sum(count for labels, count in self.records.items() if labels.outcome is Outcome.QUARANTINED)

    @property
    def sent_to_quarantine(self) -> int:
        """Counts the held records too, although they have not failed."""
        return self.quarantined + sum(count for labels, count in self.records.items() if labels.outcome is Outcome.HELD)


class Hold(Exception):
    """The record, and all that follow it in its partition, must wait."""


class Undeliverable(Exception):
    """No topic will take the record. Going on would drop it, so the stream stops."""

    def __init__(self, origin: Origin, reason: str) -> None:
        super().__init__(f"cannot deliver {origin.topic}:{origin.partition}:{origin.offset}: {reason}")


@dataclass(frozen=True, slots=True)
class PartitionRouter:
    """Adds the outputs of one source partition to the `Routing` of one batch."""

    policy: RoutePolicy
    routing: Routing
    number: int
    partition_counts: Mapping[str, int]
    now_ms: int
    # See `Batch.refusals`.
    refusals: tuple[str, ...]
    # Whether to compare timestamps with the valid topic's limits before sending them. If that were always done,
    # a wrong clock, or a limit that has since been lifted, would quarantine good records.
    check_timestamps: bool
    clock: Clock
    # Routing stops when the clock passes this, or the batch has `MAX_HEADERS`. None sets neither limit.
    deadline: float | None
    order: PartitionOrder | None = None

    @property
    def is_full(self) -> bool:
        """Whether routing must stop. The first record is always routed, so that every batch makes progress."""
        if self.deadline is None or not self.routing.outputs:
            return False
        return self.routing.header_count > MAX_HEADERS or self.clock.seconds() > self.deadline

    @property
    def oldest_ms(self) -> int:
        """The oldest timestamp that the valid topic would not delete on arrival."""
        return int(max(0, self.now_ms - self.policy.constraints.max_age_ms))

    @property
    def target(self) -> int:
        """The partition of the valid topic that the records go to."""
        return BY_KEY if self.policy.by_key else self.number

    def missing_target(self) -> str | None:
        """Returns why the partition has to wait, if the valid topic lacks the target partition."""
        valid = self.policy.valid
        if valid is None or self.target < self.partition_counts[valid]:
            return None
        return f"topic '{valid}' has no partition {self.target}. Add partitions to it, or run with --create-topics."

    def too_old(self, record: Record) -> str:
        """Returns why a record from before `oldest_ms` has to wait."""
        return (
            f"topic '{self.policy.valid}' would delete {position_of(self._origin(record))} on arrival, "
            f"because the record is older than its retention.ms of {self.policy.constraints.retention_ms:.0f}. "
            "Raise retention.ms, or skip the record with "
            f"`validator reset --partition {self.number} --to offset:{record.offset() + 1}`."
        )

    def time_of(self, record: Record) -> int:
        timestamp = record.timestamp()[1]
        return timestamp if timestamp > 0 else self.now_ms

    def can_forward(self, record: Record) -> bool:
        return not self.refusals and self._predicted_refusal(record) is None

    def place(
        self,
        record: Record,
        headers: Headers | None,
        validator: VersionValidator | UnknownVersion,
        verdict: Verdict,
        *,
        headers_lost: bool,
        upgraded: Upgraded | None = None,
    ) -> None:
        """Adds exactly one output for the record, and counts it. Raises `Hold` or `Undeliverable` if there is none.

        The valid topic gets `upgraded` if there is one. The quarantine always gets the record as it came.
        """
        policy, routing, refusals = self.policy, self.routing, self.refusals
        if headers_lost:
            verdict = with_violations([_UNREADABLE_HEADERS], verdict)
        cacheable = 0 < verdict.total <= _MAX_CACHED_VIOLATIONS and not (headers_lost or refusals)
        if cacheable and (cached := routing.cached_headers.get((validator, verdict))):
            self._quarantine_cached(cached, record, headers)
            return
        value, passed = record.value(), verdict.valid
        forward = passed or not policy.enforce
        refusal = self._predicted_refusal(record) if forward else None
        if forward and refusal is None and refusals:
            # The first refusal was the valid topic's, and any others the quarantine's.
            refusal, refusals = refusals[0], refusals[1:]
        if refusal is not None:
            forward = False
            message = f"topic '{policy.valid}' refuses the record: {refusal}"
            verdict = with_violations([Violation(Code.UNDELIVERABLE, "", message)], verdict)

        omitted: tuple[Part, ...] = (Part.HEADERS,) if headers_lost else ()
        if forward:
            sent, version = value, validator
            if upgraded is not None:
                sent, headers, version = upgraded.value, upgraded.headers, upgraded.validator
            if policy.stamp and passed and isinstance(version, VersionValidator):
                headers = [*(headers or ()), *version.stamp]
            output: Outgoing = (policy.valid or "", self.target, record.key(), sent, self.time_of(record), headers)
            outcome = Outcome.OBSERVED if not passed else Outcome.TOMBSTONE if value is None else Outcome.VALID
        else:
            omitted += self._parts_to_omit(record, headers, refusals, is_valid=refusal is not None)
            output = self._quarantined(record, headers, validator, verdict, omitted)
            outcome = _quarantine_outcome(verdict)
            if self.order is not None:
                self.order.add(record, headers)
            if cacheable and refusal is None:
                routing.cached_headers[validator, verdict] = _cache_entry(output, headers, validator, verdict)
        routing.outputs.append(output)
        routing.omitted += bool(omitted) and policy.valid is not None
        routing.value_bytes += len(value or b"")
        self._count(validator, verdict, outcome)

    def count_clean(self, validator: VersionValidator | None, count: int, value_bytes: int) -> None:
        """Counts the records whose outputs the hot path has added by itself."""
        if validator is not None:
            self.routing.records[RecordLabels(validator.contract.name, validator.version, Outcome.VALID)] += count
            self.routing.value_bytes += value_bytes

    def _quarantine_cached(self, cached: _CachedHeaders, record: Record, headers: Headers | None) -> None:
        routing, value = self.routing, record.value()
        if self.order is not None:
            self.order.add(record, headers)
        topic, block, labels, its_causes = cached
        headers = write_cached_evidence(headers, block, self.number, record.offset(), record.timestamp()[1])
        partition = self.number % self.partition_counts[topic]
        routing.outputs.append((topic, partition, record.key(), value, self.now_ms, headers))
        routing.value_bytes += len(value or b"")
        routing.records[labels] += 1
        for cause in its_causes:
            routing.violations[cause] += 1

    def _count(self, validator: VersionValidator | UnknownVersion, verdict: Verdict, outcome: Outcome) -> None:
        self.routing.records[RecordLabels(validator.contract.name, validator.version, outcome)] += 1
        for cause in causes(validator, verdict) if verdict.violations else ():
            self.routing.violations[cause] += 1

    def _predicted_refusal(self, record: Record) -> str | None:
        """Returns why the valid topic would refuse the record, if its settings already show that."""
        constraints = self.policy.constraints
        if constraints.needs_key and record.key() is None:
            return "it is compacted, and the record has no key"
        if self.check_timestamps:
            ahead_ms = self.time_of(record) - self.now_ms
            if not -constraints.max_past_ms <= ahead_ms <= constraints.max_future_ms:
                return f"its timestamp lies too far in the {'future' if ahead_ms > 0 else 'past'}"
        return None

    def _parts_to_omit(
        self, record: Record, headers: Headers | None, refusals: tuple[str, ...], *, is_valid: bool
    ) -> tuple[Part, ...]:
        """Under `oversized: omit`, returns one part for each refusal by the quarantine topic, the largest first."""
        if not refusals:
            return ()
        if not self.policy.omit_oversized:
            topics = f"'{self.policy.valid}' and " * is_valid + f"'{self.policy.quarantine}'"
            raise Hold(
                f"{position_of(self._origin(record))} is refused by {topics}: {refusals[0]}. "
                "Raise that limit, or run with --oversized omit to quarantine the record without its largest part."
            )
        sizes = {
            Part.KEY: len(record.key() or b""),
            Part.VALUE: len(record.value() or b""),
            Part.HEADERS: sum(len(name) + len(content or b"") + 1 for name, content in headers or ()),
        }
        parts = sorted(filter(sizes.__getitem__, sizes), key=sizes.__getitem__, reverse=True)
        if len(refusals) > len(parts):
            message = f"topic '{self.policy.quarantine}' refuses even its reasons: {refusals[-1]}"
            raise Undeliverable(self._origin(record), f"{message}. Check that topic's settings.")
        return tuple(parts[: len(refusals)])

    def _quarantined(
        self,
        record: Record,
        headers: Headers | None,
        validator: VersionValidator | UnknownVersion,
        verdict: Verdict,
        omitted: tuple[Part, ...],
    ) -> Outgoing:
        origin, topic, contract = self._origin(record), self.policy.quarantine, validator.contract
        if topic is None:
            raise Undeliverable(origin, f"{verdict.violations[0].message}. Give the stream a quarantine topic.")
        owner = contract.owner.team if contract.owner else ""
        # Headers are read by tools that know nothing of masking, so they must not quote the payload.
        violations = tuple([with_cut_path(violation, contract.shape) for violation in verdict.violations])
        evidence = Evidence(origin, contract.name, validator.version, owner, violations, verdict.total, omitted)
        return (
            topic,
            self.number % self.partition_counts[topic],
            None if Part.KEY in omitted else record.key(),
            None if Part.VALUE in omitted else record.value(),
            self.now_ms,
            write_evidence(None if Part.HEADERS in omitted else headers, evidence),
        )

    def _origin(self, record: Record) -> Origin:
        return Origin(self.policy.source, self.number, record.offset(), record.timestamp()[1])


def _cache_entry(
    output: Outgoing, own_headers: Headers | None, validator: VersionValidator | UnknownVersion, verdict: Verdict
) -> _CachedHeaders:
    topic, *_, headers = output
    block = (headers or ())[len(own_headers or ()) :]
    labels = RecordLabels(validator.contract.name, validator.version, _quarantine_outcome(verdict))
    return _CachedHeaders(topic, block, labels, tuple(causes(validator, verdict)))


def _quarantine_outcome(verdict: Verdict) -> Outcome:
    return Outcome.HELD if verdict.violations[0].code is Code.HELD else Outcome.QUARANTINED


def causes(validator: VersionValidator | UnknownVersion, verdict: Verdict) -> Iterator[Cause]:
    """Yields the metric labels of each violation. A held record has none."""
    name, shape = validator.contract.name, validator.contract.shape
    for violation in verdict.violations:
        if violation.code is Code.HELD:
            continue
        where = field_of(violation, shape)
        yield Cause(name, validator.version, violation.code, where, violation.rule or "", violation.severity)


def null_value_verdict(key: bytes | None, key_verdict: Verdict, *, pass_tombstones: bool) -> Verdict:
    """Returns the verdict for a record with a null value, which is a tombstone only if it has a key to delete."""
    if key is None:
        return with_violations([_DELETES_NOTHING], key_verdict)
    return key_verdict if pass_tombstones else with_violations([_TOMBSTONE], key_verdict)
