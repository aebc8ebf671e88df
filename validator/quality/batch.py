"""Runs the quality checks on valid events. Results are kept only if the batch commits."""

import math
import sqlite3
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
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

# Events are measured in groups of this size, so that they are still in the processor's cache and take little memory.
_EVENTS_AT_A_TIME = 64
# A decoded event can take 50 times its record's size, so the event of a larger record is measured at once.
_MAX_WAITING_RECORD_BYTES = 2**13
# A check that only counts skips a failing table for this long, since each try delays the stream.
_SKIP_TABLE_SECONDS = 30.0


class StreamQuality:
    """Holds what one stream's checks keep from batch to batch, and starts a `QualityBatch` for each."""

    def __init__(self, dedup: DedupStore | None, tables: Tables, clock: Clock, options: ReadOptions) -> None:
        self.dedup = dedup
        self._options = options
        self._tables = tables
        self._clock = clock
        self._has_checks = False
        self._foreign_keys: list[ForeignKey] = []
        # For each table that has failed: until when it is skipped, and why.
        self._failed: dict[Target, tuple[float, str]] = {}

    def reload(self, validator: StreamReader) -> None:
        self._has_checks = any(validator.checks)
        self._foreign_keys = [foreign for checks in validator.checks for foreign in checks.foreign_keys]
        if self.dedup is not None:
            self.dedup.reload(ClaimReader(validator, self._options))

    def begin(
        self, records: Mapping[int, list[Record]], valid: str, constraints: TopicConstraints
    ) -> "QualityBatch | None":
        """Starts the checks of one batch. Returns None if no contract has any."""
        if not self._has_checks:
            return None
        dedup = self.dedup
        if dedup is None or not dedup.store.scopes or not records:
            return QualityBatch(self, None, "")
        if dedup.reads_topic and (problem := topic_problem(dedup.reader.checks, valid, constraints)):
            return QualityBatch(self, None, str(problem))
        times = (record.timestamp()[1] for run in records.values() for record in run)
        oldest_ms = min((time for time in times if time > 0), default=self._clock.epoch_ms())
        return QualityBatch(self, dedup, dedup.catch_up(oldest_ms))

    def not_run(self) -> dict[CheckId, str]:
        """Returns why each referential check does not run. The reason is empty for one that does."""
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
        """Returns the values of a check's table, or None if the check cannot run and only counts."""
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
            self._failed[target] = self._clock.seconds() + _SKIP_TABLE_SECONDS, reason
            return None
        self._failed.pop(target, None)
        return values


@dataclass(slots=True)
class _Lookup:
    """The table and the counts of one referential check in one batch."""

    foreign: ForeignKey
    known: Container[str] | None
    is_fresh: bool = False
    checked: int = 0
    failed: int = 0


@dataclass(slots=True)
class _UniqueCount:
    """The counts of one uniqueness check in one partition of one batch."""

    unique: UniqueKey
    checked: int = 0
    failed: int = 0


@dataclass(slots=True)
class _VersionState:
    """The state of one version's checks in one partition of one batch."""

    lookups: list[_Lookup]
    uniques: dict[UniqueKey, _UniqueCount]
    # Set in the usual case of one uniqueness check on events, in which a new key goes straight into its table.
    fast_unique: tuple[_UniqueCount, EventKeys] | None = None
    # The events that have yet to be measured.
    events: list[Any] = field(default_factory=list)


class QualityBatch:
    """Runs the checks on one batch, a partition at a time."""

    def __init__(self, quality: StreamQuality, dedup: DedupStore | None, not_ready: str) -> None:
        self._quality = quality
        self._dedup = dedup
        # Why the whole batch has to wait, or empty.
        self.not_ready = not_ready
        self.readings = Readings()
        self._forwarded: list[Outgoing] = []
        self.needs_confirmation = dedup is not None and dedup.reads_topic
        self._versions: dict[Checks, _VersionState] = {}
        self._lookups: dict[ForeignKey, _Lookup] = {}

    def check(self, checks: Checks, event: Any, verdict: Verdict, time: int, record: Record) -> Verdict:
        """Checks a record that the valid topic will get if it passes, and returns its final verdict.

        Raises `InfrastructureError` or `KeyPending` if the record has to wait.
        """
        if verdict is not CLEAN and not verdict.valid:
            return verdict
        state = self._versions.get(checks) or self._set_up(checks)
        if event is NO_EVENT:
            # A Debezium delete or truncate has no event, but it frees keys.
            if state.uniques:
                self._duplicates(state, checks, event, time, record)
            return verdict
        if state.lookups and (orphans := self._orphans(state.lookups, event)):
            return with_violations(orphans, verdict)
        if state.uniques and (duplicates := self._duplicates(state, checks, event, time, record)):
            return with_violations(duplicates, verdict)
        events = state.events
        events.append(event)
        if len(events) == _EVENTS_AT_A_TIME or len(record.value() or b"") > _MAX_WAITING_RECORD_BYTES:
            self._measure(checks, events)
        return verdict

    def note_tombstone(self, record: Record, time: int) -> None:
        """Frees the keys of the row that a forwarded tombstone deletes."""
        if self._dedup is not None:
            self._dedup.admit(self._dedup.reader.of_tombstone(record, time))

    def end_partition(self, forwarded: Sequence[Outgoing]) -> None:
        """Completes the counts of a partition. `forwarded` is what the partition sends to the valid topic."""
        if self.needs_confirmation:
            self._forwarded += forwarded
        for checks, state in self._versions.items():
            self._measure(checks, state.events)
            for counts in state.uniques.values():
                self._count(counts.unique.id, counts)
            for lookup in state.lookups:
                self._count(lookup.foreign.id, lookup)
        self._versions.clear()

    def confirm(self) -> bool:
        """Says whether the transaction may be committed. The session asks once the brokers have its records."""
        return self._dedup is None or self._dedup.confirm(self._forwarded)

    def committed(self) -> None:
        """Keeps the keys that the batch has taken."""
        if self._dedup is not None:
            self._dedup.committed()

    def _set_up(self, checks: Checks) -> _VersionState:
        for foreign in checks.foreign_keys:
            if foreign not in self._lookups:
                self._lookups[foreign] = _Lookup(foreign, self._quality.known_values(foreign, fresh=False))
        state = self._versions[checks] = _VersionState([self._lookups[foreign] for foreign in checks.foreign_keys], {})
        if self._dedup is not None:
            state.uniques = {unique: _UniqueCount(unique) for unique in checks.unique_keys}
            for unique, counts in state.uniques.items():
                table = self._dedup.store.only_table(unique.scope)
                if table is not None and len(state.uniques) == 1 and not unique.reads_arrays:
                    state.fast_unique = counts, table
        return state

    def _duplicates(
        self, state: _VersionState, checks: Checks, event: Any, time: int, record: Record
    ) -> Sequence[Violation]:
        dedup = self._dedup
        assert dedup is not None
        if state.fast_unique is not None and event is not NO_EVENT:
            counts, table = state.fast_unique
            try:
                for key in counts.unique.keys(event):
                    if key not in dedup.pending_keys.get(counts.unique.scope, ()) and table.take_if_new(key, time):
                        counts.checked += 1
                        return ()
            except sqlite3.Error as error:
                raise dedup.store.failure(error) from None
        change = dedup.reader.change_in(checks, record)
        try:
            claims = claims_in(event, checks.unique_keys, time, change, record.key())
        except TooManyKeys as error:
            return error.args
        broken = []
        for claim, count in zip(claims, dedup.admit(claims), strict=True):
            state.uniques[claim.check].checked += len(claim.keys)
            state.uniques[claim.check].failed += count
            if count and claim.check.scope.blocks:
                broken.append(claim.check.violation)
        return broken

    def _orphans(self, lookups: list[_Lookup], event: Any) -> list[Violation]:
        broken = []
        for lookup in lookups:
            for text in lookup.foreign.texts(event):
                if lookup.known is not None and text not in lookup.known and not lookup.is_fresh:
                    # The whole batch was read before this, so one fresh read of the table serves all of its records.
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

    def _count(self, check: CheckId, counts: _UniqueCount | _Lookup) -> None:
        self.readings.add(Total.CHECKED, check, counts.checked)
        self.readings.add(Total.FAILED, check, counts.failed)
        counts.checked = counts.failed = 0


def with_violations(violations: Sequence[Violation], verdict: Verdict) -> Verdict:
    return Verdict((*violations, *verdict.violations), verdict.total + len(violations))
