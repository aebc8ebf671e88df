"""Runs the quality checks on valid events. Results are kept only if the batch commits."""

import math
import sqlite3
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from validator.clock import Clock
from validator.errors import InfrastructureError
from validator.formats.codec import ReadOptions
from validator.quality.checks import Checks
from validator.quality.claims import ClaimReader, StreamReader, claims_in
from validator.quality.dedup_store import DedupStore, topic_problem
from validator.quality.key_store import EventKeys
from validator.quality.measures import CheckId, Readings, Total
from validator.quality.references import ForeignKey, Tables, Target
from validator.quality.uniqueness import TooManyKeys, UniqueKey
from validator.records import Outgoing, Record, TopicConstraints
from validator.validation.checker import NO_EVENT
from validator.verdict import CLEAN, Verdict, Violation

# Few enough that the events are still in the processor's cache, and take little memory.
_EVENTS_AT_A_TIME = 64
# A decoded event can take 50 times its record's size, so the event of a larger record is measured at once.
_MAX_WAITING_RECORD_BYTES = 2**13
# How long a check that blocks nothing leaves a failing table alone, since each try holds up the stream.
_REST_SECONDS = 30.0


class StreamQuality:
    """What one stream's checks keep from batch to batch."""

    def __init__(self, repeats: DedupStore | None, tables: Tables, clock: Clock, options: ReadOptions) -> None:
        self.repeats = repeats
        self._options = options
        self._tables = tables
        self._clock = clock
        self._validator: StreamReader | None = None
        self._has_checks = False
        self._foreign_keys: list[ForeignKey] = []
        self._failed: dict[Target, tuple[float, str]] = {}

    def reload(self, validator: StreamReader) -> None:
        self._validator = validator
        self._has_checks = any(validator.checks)
        self._foreign_keys = [foreign for checks in validator.checks for foreign in checks.foreign_keys]
        if self.repeats is not None:
            self.repeats.reload(ClaimReader(validator, self._options))

    def begin(
        self, records: Mapping[int, list[Record]], valid: str, constraints: TopicConstraints
    ) -> "QualityBatch | None":
        if self._validator is None or not self._has_checks:
            return None
        repeats = self.repeats
        if repeats is None or not repeats.store.scopes or not records:
            return QualityBatch(self, None, "")
        if repeats.reads_topic and (problem := topic_problem(repeats.reader.checks, valid, constraints)):
            return QualityBatch(self, None, str(problem))
        times = (record.timestamp()[1] for run in records.values() for record in run)
        oldest_ms = min((time for time in times if time > 0), default=self._clock.epoch_ms())
        return QualityBatch(self, repeats, repeats.catch_up(oldest_ms))

    def committed(self, inspection: "QualityBatch") -> None:
        if inspection.repeats is not None:
            inspection.repeats.committed()

    def not_run(self) -> dict[CheckId, str]:
        """Why each referential check does not run; empty for one that does."""
        reasons = {}
        for foreign in self._foreign_keys:
            table = foreign.target.table
            reasons[foreign.id] = (
                self._failed.get(foreign.target, (0, ""))[1]
                if table in self._tables
                else f"there is no table '{table}'. Give --references {table}=FILE or {table}=kafka:TOPIC."
            )
        return reasons

    def known_values(self, foreign: ForeignKey, *, fresh: bool) -> Container[str] | None:
        """None if the check cannot run, and need not."""
        target = foreign.target
        if target.table not in self._tables:
            return None
        if not foreign.blocks and self._clock.seconds() < self._failed.get(target, (-math.inf, ""))[0]:
            return None
        try:
            values = self._tables.values(target, fresh=fresh)
        except InfrastructureError as error:
            reason = f"check '{foreign.id.check}' needs the table '{target.table}': {error}"
            if foreign.blocks:
                raise InfrastructureError(reason) from None
            self._failed[target] = self._clock.seconds() + _REST_SECONDS, reason
            return None
        self._failed.pop(target, None)
        return values


@dataclass(slots=True)
class _Lookup:
    """One referential check in one batch."""

    foreign: ForeignKey
    known: Container[str] | None
    is_fresh: bool = False
    checked: int = 0
    failed: int = 0


@dataclass(slots=True)
class _Guard:
    """One uniqueness check in one partition of one batch."""

    unique: UniqueKey
    checked: int = 0
    failed: int = 0


@dataclass(slots=True)
class _Bench:
    """One version's checks in one partition of one batch."""

    lookups: list[_Lookup]
    guards: dict[UniqueKey, _Guard]
    # Set in the usual case of one uniqueness check on events, where a new key can take a short cut.
    sole: tuple[_Guard, EventKeys] | None = None
    events: list[Any] = field(default_factory=list)


class QualityBatch:
    """One batch, a partition at a time."""

    def __init__(self, quality: StreamQuality, repeats: DedupStore | None, not_ready: str) -> None:
        self._quality = quality
        self.repeats = repeats
        # Why the whole batch has to wait, or empty.
        self.not_ready = not_ready
        self.readings = Readings()
        self._forwarded: list[Outgoing] = []
        # Called inside the transaction, once the brokers have its records. False aborts the batch.
        self.confirm: Callable[[], bool] | None = None
        if repeats is not None and repeats.reads_topic:
            self.confirm = partial(repeats.confirm, self._forwarded)
        self._benches: dict[Checks, _Bench] = {}
        self._lookups: dict[ForeignKey, _Lookup] = {}

    def examine(self, checks: Checks, event: Any, verdict: Verdict, time: int, record: Record) -> Verdict:
        """For a record that the valid topic will get if it passes.

        Raises `InfrastructureError` or `KeyPending` to make it wait.
        """
        if verdict is not CLEAN and not verdict.valid:
            return verdict
        bench = self._benches.get(checks) or self._set_up(checks)
        if event is NO_EVENT:
            # A Debezium delete or truncate has no event, but it frees keys.
            if bench.guards:
                self._repeats(bench, checks, event, time, record)
            return verdict
        if bench.lookups and (orphans := self._orphans(bench.lookups, event)):
            return with_violations(orphans, verdict)
        if bench.guards and (repeated := self._repeats(bench, checks, event, time, record)):
            return with_violations(repeated, verdict)
        events = bench.events
        events.append(event)
        if len(events) == _EVENTS_AT_A_TIME or len(record.value() or b"") > _MAX_WAITING_RECORD_BYTES:
            self._measure(checks, events)
        return verdict

    def note_tombstone(self, record: Record, time: int) -> None:
        """For a tombstone that the valid topic will get."""
        if self.repeats is not None:
            self.repeats.admit(self.repeats.reader.of_tombstone(record, time))

    def leave(self, forwarded: Sequence[Outgoing]) -> None:
        """Called after each partition, with what it sends to the valid topic."""
        if self.confirm is not None:
            self._forwarded += forwarded
        for checks, bench in self._benches.items():
            self._measure(checks, bench.events)
            for guard in bench.guards.values():
                self._count(guard.unique.id, guard)
            for lookup in bench.lookups:
                self._count(lookup.foreign.id, lookup)
        self._benches.clear()

    def _set_up(self, checks: Checks) -> _Bench:
        for foreign in checks.foreign_keys:
            if foreign not in self._lookups:
                self._lookups[foreign] = _Lookup(foreign, self._quality.known_values(foreign, fresh=False))
        bench = self._benches[checks] = _Bench([self._lookups[foreign] for foreign in checks.foreign_keys], {})
        if self.repeats is not None:
            bench.guards = {unique: _Guard(unique) for unique in checks.unique_keys}
            for unique, guard in bench.guards.items():
                table = self.repeats.store.sole_table(unique.scope)
                if table is not None and len(bench.guards) == 1 and not unique.reads_arrays:
                    bench.sole = guard, table
        return bench

    def _repeats(self, bench: _Bench, checks: Checks, event: Any, time: int, record: Record) -> Sequence[Violation]:
        repeats = self.repeats
        assert repeats is not None
        if bench.sole is not None and event is not NO_EVENT:
            guard, table = bench.sole
            try:
                for key in guard.unique.keys(event):
                    if key not in repeats.undecided.get(guard.unique.scope, ()) and table.take_if_new(key, time):
                        guard.checked += 1
                        return ()
            except sqlite3.Error as error:
                raise repeats.store.failure(error) from None
        change = repeats.reader.change_in(checks, record)
        try:
            claims = claims_in(event, checks.unique_keys, time, change, record.key())
        except TooManyKeys as error:
            return error.args
        broken = []
        for claim, count in zip(claims, repeats.admit(claims), strict=True):
            bench.guards[claim.check].checked += len(claim.keys)
            bench.guards[claim.check].failed += count
            if count and claim.check.scope.blocks:
                broken.append(claim.check.violation)
        return broken

    def _orphans(self, lookups: list[_Lookup], event: Any) -> list[Violation]:
        broken = []
        for lookup in lookups:
            for text in lookup.foreign.texts(event):
                if lookup.known is not None and text not in lookup.known and not lookup.is_fresh:
                    # The whole batch was read before this, so one look serves all of its records.
                    lookup.known, lookup.is_fresh = self._quality.known_values(lookup.foreign, fresh=True), True
                if lookup.known is None:
                    break
                lookup.checked += 1
                if text not in lookup.known:
                    lookup.failed += 1
                    if lookup.foreign.blocks and lookup.foreign.violation not in broken:
                        broken.append(lookup.foreign.violation)
        return broken

    def _measure(self, checks: Checks, events: list[Any]) -> None:
        for measure in checks.measures:
            measure(events, self.readings)
        events.clear()

    def _count(self, check: CheckId, tally: _Guard | _Lookup) -> None:
        self.readings.add(Total.CHECKED, check, tally.checked)
        self.readings.add(Total.FAILED, check, tally.failed)
        tally.checked = tally.failed = 0


def with_violations(violations: Sequence[Violation], verdict: Verdict) -> Verdict:
    return Verdict((*violations, *verdict.violations), verdict.total + len(violations))
