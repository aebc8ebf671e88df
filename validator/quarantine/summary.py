"""`validator quarantine summary`: counts the open records by cause and by producer, in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from validator.clock import SystemClock
from validator.compatibility.classifier import readers_of
from validator.contract.model import Consumer, Contract, Owner
from validator.contract.shape import EACH, dotted
from validator.errors import InfrastructureError, UsageError
from validator.gate.quarantine_headers import position_of
from validator.gate.violation_paths import KEY_FIELD, CutViolation
from validator.lineage.consumers import resolved_reads
from validator.quarantine.context import Job, open_context
from validator.quarantine.reading.causes import Cause, causes_of, counted_producer
from validator.quarantine.reading.events import EventReader
from validator.quarantine.replay.changes import ChangeReader, Message
from validator.quarantine.replay.supersession import Superseded
from validator.quarantine.report import Notes
from validator.quarantine.storage.ledger import ClosedRecords, Ledger, Resolution
from validator.quarantine.storage.records import QuarantinedRecord, State
from validator.quarantine.storage.state import ExpiredRecords
from validator.quarantine.storage.store import Retention, Store
from validator.transform.paths import value_at
from validator.validation.cel import RuleSet
from validator.validation.checker import NO_EVENT
from validator.verdict import Code, Violation, pointer, pointer_steps

_MAX_SLOTS = 2048
_MAX_KNOWN_VERDICTS = 256

SAMPLES = 3
_RUNS = 5


@dataclass(frozen=True)
class Sample:
    position: str
    # The values of the invalid field, or of those that the broken rule reads, by JSON Pointer. One can be `ABSENT`.
    values: dict[str, Any]


class Timeline:
    """A histogram of timestamps. Its slots widen as the timestamps spread, which bounds its size."""

    def __init__(self) -> None:
        self.count = 0
        self.first_ms = self.last_ms = 0
        self._slots = defaultdict[int, int](int)
        self._width_ms = 1

    def add(self, time_ms: int) -> None:
        if time_ms < self.first_ms or not self.count:
            self.first_ms = time_ms
        if time_ms > self.last_ms or not self.count:
            self.last_ms = time_ms
        self.count += 1
        self._slots[time_ms // self._width_ms] += 1
        while len(self._slots) > _MAX_SLOTS:
            narrow, self._slots = self._slots, defaultdict(int)
            self._width_ms *= 2
            for slot, count in narrow.items():
                self._slots[slot // 2] += count

    def over(self, first_ms: int, last_ms: int, steps: int) -> list[int]:
        """Returns the counts in equal steps of a period, which must contain every timestamp."""
        counts = [0] * steps
        for slot, count in self._slots.items():
            since_ms = max(slot * self._width_ms, self.first_ms) - first_ms
            counts[since_ms * steps // (last_ms - first_ms + 1)] += count
        return counts


@dataclass
class Group:
    """The open records that have one cause."""

    message: str
    owner: str
    timeline: Timeline = field(default_factory=Timeline)
    producers: Counter[str | None] = field(default_factory=Counter)
    samples: list[Sample] = field(default_factory=list)
    # How many held records wait behind these.
    waiting: int = 0


class Causes:
    """Groups the open records. A record with two causes counts in both groups, and once in `all`."""

    def __init__(self, events: EventReader, producer_header: str) -> None:
        self._events = events
        self._producer_header = producer_header
        self.all = Timeline()
        self.groups: dict[Cause, Group] = {}
        self.producers: dict[str | None, Timeline] = {}
        # Records with the same verdict mostly share one tuple of violations, so its id finds their groups quickly.
        # The entry holds on to the tuple, which keeps that id from being used again.
        self._known: dict[tuple[str, str, int], tuple[object, list[tuple[Cause, Group, Violation]]]] = {}

    def add(self, record: QuarantinedRecord) -> list[tuple[Cause, Group, Violation]]:
        """Counts a record, and returns the groups that it fell into, each with the violation that put it there."""
        time_ms, producer = record.time_ms, counted_producer(record, self._producer_header, self.producers)
        self.all.add(time_ms)
        if producer not in self.producers:
            self.producers[producer] = Timeline()
        self.producers[producer].add(time_ms)
        evidence = record.evidence
        if (
            known := self._known.get(verdict := (evidence.contract, evidence.version, id(evidence.violations)))
        ) is None:
            if len(self._known) >= _MAX_KNOWN_VERDICTS:
                self._known.clear()
            known = self._known[verdict] = evidence.violations, self._groups_of(record)
        for _, group, _ in known[1]:
            group.timeline.add(time_ms)
            group.producers[producer] += 1
        return known[1]

    def _groups_of(self, record: QuarantinedRecord) -> list[tuple[Cause, Group, Violation]]:
        joined = []
        for cause, violation in causes_of(record, self._events).items():
            if (group := self.groups.get(cause)) is None:
                group = self.groups[cause] = Group(violation.message, record.evidence.owner)
            joined.append((cause, group, violation))
        return joined


class HeldCount:
    """Counts the held records, each under the causes of the last invalid record of its key that came before it."""

    def __init__(self, changes: ChangeReader | None) -> None:
        """Without `changes` it counts nothing, so a stream that keeps no order needs no memory for its keys."""
        self.changes = changes
        self._causes_of_key: dict[tuple[int, int | None], list[Group]] = {}

    def add(self, record: QuarantinedRecord, groups: list[Group]) -> None:
        """Takes an open record and the groups that it is in, which are none if the filters leave it out."""
        if self.changes is None:
            return
        try:
            key = self.changes.key_of(Message(record.key, record.value, record.headers, record.time_ms))
        except InfrastructureError:
            # While the schema registry is down, a record without a Kafka key counts under no cause.
            return
        place = record.evidence.origin.partition, key
        if record.is_held:
            for group in self._causes_of_key.get(place, ()):
                group.waiting += 1
        elif key is not None:
            self._causes_of_key[place] = groups


@dataclass(frozen=True)
class CauseReport:
    cause: Cause
    group: Group
    owner: Owner | None
    consumers: tuple[str, ...]


@dataclass(frozen=True)
class Summary:
    topic: str
    states: Counter[State]
    # The open records that the topic has lost, whatever the filters. It is None if that is unknown right now.
    expired: int | None
    # How many of the open records are superseded. `notes` says if they were not searched for.
    superseded: Counter[Superseded]
    # Open records that the filters did not choose.
    open_elsewhere: int
    timeline: Timeline
    causes: list[CauseReport]
    producers: list[tuple[str | None, Timeline]]
    producer_header: str
    retention: Retention
    # When the oldest open record entered the quarantine.
    oldest_ms: int | None
    now_ms: int
    # The latest runs of replay and discard, newest first.
    runs: list[tuple[Resolution, ClosedRecords]]
    notes: Notes
    # Whether the held records were counted under the causes that they wait behind.
    has_waiting: bool = False

    @property
    def held(self) -> int:
        """How many of the open records are valid, and only wait behind another."""
        return sum(it.group.timeline.count for it in self.causes if it.cause.code is Code.HELD)


def summarize(job: Job, *, unmask: bool = False) -> Summary:
    with open_context(job) as context:
        store = context.connect()
        if unmask:
            context.record_unmasking()
        explainer, expired = Explainer(context.events, unmask=unmask), ExpiredRecords(store.state.counts)
        causes = Causes(context.events, context.stream.producer_header)
        states, superseded = defaultdict[State, int](int), Counter[Superseded]()
        oldest_ms, open_elsewhere = None, 0
        held = HeldCount(context.changes() if store.state.ordered and context.has_contracts else None)
        store.read_ledger()
        context.find_superseded(extent := store.extent())
        for record, state in store.records(extent, "Reading the quarantine"):
            if state is State.OPEN:
                expired.add_open(record.evidence.origin)
            if not context.matches(record, state):
                if state is State.OPEN:
                    open_elsewhere += 1
                    held.add(record, [])
                continue
            states[state] += 1
            if finding := context.superseded(record, state):
                superseded[finding.kind] += 1
            if state is State.OPEN:
                if oldest_ms is None or record.stored_ms < oldest_ms:
                    oldest_ms = record.stored_ms
                joined = causes.add(record)
                if held.changes is not None:
                    held.add(record, [group for _, group, _ in joined])
                for cause, group, violation in joined:
                    if len(group.samples) < SAMPLES:
                        group.samples.append(explainer.sample(record, cause, violation))
        return Summary(
            store.name,
            Counter(states),
            _count_expired(store, expired),
            superseded,
            open_elsewhere,
            causes.all,
            explainer.explain_all(causes.groups),
            largest_first(causes.producers),
            context.stream.producer_header,
            store.retention,
            oldest_ms,
            SystemClock().epoch_ms(),
            latest_runs(store.ledger, store.source),
            context.notes(),
            held.changes is not None,
        )


def largest_first(producers: Mapping[str | None, Timeline]) -> list[tuple[str | None, Timeline]]:
    return sorted(producers.items(), key=lambda item: (-item[1].count, item[0] or ""))


def latest_runs(ledger: Ledger, source: str) -> list[tuple[Resolution, ClosedRecords]]:
    runs = [(resolution, run) for resolution, run in ledger.runs.items() if source in run.sources]
    return sorted(runs, key=lambda item: -item[0].at)[:_RUNS]


def _count_expired(store: Store, expired: ExpiredRecords) -> int | None:
    if store.state_failure is not None or store.skipped.unsettled:
        return None
    if expired.total():
        # A record may have been closed and purged while the quarantine was being read.
        store.read_ledger()
        expired.add_closed(store.ledger.origins())
    written_off = store.state.written_off
    return max(0, expired.total() - (written_off.records if written_off else 0)) if store.reader.settled else None


class Explainer:
    """Adds sample values, the owner and the affected consumers to each cause."""

    def __init__(self, events: EventReader, *, unmask: bool) -> None:
        self._events = events
        self._unmask = unmask
        self._can_decode = True
        self._traced: dict[str, list[Consumer]] = {}

    def sample(self, record: QuarantinedRecord, cause: Cause, violation: Violation) -> Sample:
        position = position_of(record.evidence.origin)
        if cause.field.startswith(KEY_FIELD) or cause.code is Code.HELD:
            return Sample(position, {})
        try:
            raw = self._events.raw(record) if self._can_decode else NO_EVENT
        except InfrastructureError:
            # If the schema registry is down, whoever is on call still gets the counts, without sample values.
            raw, self._can_decode = NO_EVENT, False
        if raw is NO_EVENT:
            return Sample(position, {})
        [violation] = self._events.with_full_paths(
            cause.contract, cause.version, [violation], record.value, record.headers, record.time_ms
        )
        if isinstance(violation, CutViolation):
            return Sample(position, {})
        read = [tuple(pointer_steps(violation.path))] if violation.path else self._read_by_rule(cause)
        paths = [path for path in read if EACH not in path]
        if self._unmask:
            return Sample(position, {pointer(path): value_at(raw, path) for path in paths})
        return Sample(position, dict(self._events.masked_at(cause.contract, raw, path) for path in paths))

    def explain_all(self, groups: Mapping[Cause, Group]) -> list[CauseReport]:
        """Explains each cause, the largest first. Held records have no fault of their own, so they come last."""
        ordered = sorted(
            groups.items(), key=lambda item: (item[0].code is Code.HELD, -item[1].timeline.count, str(item[0]))
        )
        return [self.explain(cause, group) for cause, group in ordered]

    def explain(self, cause: Cause, group: Group) -> CauseReport:
        """Adds the owner and consumers from the newest version, whichever version the records were checked against."""
        newest = self._events.contract(cause.contract, "")
        if newest is None:
            return CauseReport(cause, group, Owner(group.owner) if group.owner else None, ())
        fields = list(map(dotted, self._read_by_rule(cause))) or [cause.field]
        if cause.field.startswith(KEY_FIELD):
            # Every consumer gets the key.
            fields = [""]
        return CauseReport(cause, group, newest.owner, readers_of(fields, self._consumers(newest)))

    def _consumers(self, contract: Contract) -> list[Consumer]:
        """Returns the contract's consumers. One whose SQL or dbt project cannot be traced may read any field."""
        if contract.name not in self._traced:
            reads = {}
            with suppress(UsageError):
                reads = resolved_reads(contract) if any(it.sql or it.dbt for it in contract.consumers) else {}
            self._traced[contract.name] = [replace(it, reads=reads.get(it.name, it.reads)) for it in contract.consumers]
        return self._traced[contract.name]

    def _read_by_rule(self, cause: Cause) -> list[tuple[str, ...]]:
        contract: Contract | None = self._events.contract(cause.contract, cause.version)
        rules = [rule for rule in contract.rules if rule.name == cause.rule] if contract else []
        if contract is None or not rules:
            return []
        reads = RuleSet(rules, contract.shape).reads[rules[0].name]
        # A rule also reads the objects on the way to a field, but those would add nothing to a sample.
        return sorted(path for path in reads if path and not any(it != path == it[: len(path)] for it in reads))
