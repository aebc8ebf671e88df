"""Puts the events that passed their contract before its quality checks. Nothing lasts until `Quality.committed`."""

import math
from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from validator.errors import InfrastructureError
from validator.gate.judges import Judges
from validator.gate.repeats import Drafts, Repeats
from validator.gate.session import Batch, Clock
from validator.gate.versions import Judge
from validator.quality.readings import CheckId, Readings, Total
from validator.quality.references import ForeignKey, Tables, Target
from validator.quality.uniqueness import Key, Memory, UniqueKey
from validator.records import Outgoing, Record
from validator.validation.checker import NO_EVENT
from validator.verdict import CLEAN, Verdict, Violation

# Few enough that the events are still in the processor's cache, and take little memory.
_EVENTS_AT_A_TIME = 64
# A decoded event can take 50 times its record's size, so the event of a larger record is measured at once.
_MAX_WAITING_RECORD_BYTES = 2**13
# How long a check that blocks nothing leaves a failing table alone, since each try holds up the stream.
_REST_SECONDS = 30.0


class Quality:
    """What one stream's checks keep from batch to batch."""

    def __init__(self, repeats: Repeats | None, tables: Tables, clock: Clock) -> None:
        self.repeats = repeats
        self._tables = tables
        self._clock = clock
        self._judges: Judges | None = None
        self._has_checks = False
        self._foreign_keys: list[ForeignKey] = []
        self._failed: dict[Target, tuple[float, str]] = {}

    def adopt(self, judges: Judges) -> None:
        self._judges = judges
        self._has_checks = any(judges.checks)
        self._foreign_keys = [foreign for checks in judges.checks for foreign in checks.foreign_keys]
        if self.repeats is not None:
            self.repeats.adopt(frozenset(unique.scope for checks in judges.checks for unique in checks.unique_keys))

    def begin(self, batch: Batch) -> "Inspection | None":
        if self._judges is None or not self._has_checks:
            return None
        return Inspection(self, {} if self.repeats is None else self.repeats.catch_up(batch.records, self._judges))

    def committed(self, inspection: "Inspection") -> None:
        if self.repeats is not None:
            for partition, drafts in inspection.drafts.items():
                self.repeats.committed(partition, drafts, inspection.forwarded[partition])

    def keep_only(self, partitions: Collection[int]) -> None:
        if self.repeats is not None:
            self.repeats.keep_only(partitions)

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
    memory: Memory
    draft: dict[Key, int]
    checked: int = 0
    failed: int = 0


@dataclass(slots=True)
class _Bench:
    """One version's checks in one partition of one batch."""

    lookups: list[_Lookup]
    guards: list[_Guard]
    events: list[Any] = field(default_factory=list)


class Inspection:
    """One batch, a partition at a time."""

    def __init__(self, quality: Quality, unready: dict[int, str]) -> None:
        self._quality = quality
        self.unready = unready
        self.readings = Readings()
        # Called inside the transaction, once the brokers have its records. False aborts the batch.
        self.confirm: Callable[[], bool] | None = None
        self.drafts: dict[int, Drafts] = {}
        self.forwarded: dict[int, int] = {}
        self._partition = 0
        self._benches: dict[Judge, _Bench] = {}
        self._lookups: dict[ForeignKey, _Lookup] = {}

    def enter(self, partition: int) -> None:
        self._partition = partition
        self.drafts[partition] = {}

    def examine(self, judge: Judge, event: Any, verdict: Verdict, time: int, record: Record) -> Verdict:
        """For a record that the valid topic will get if it passes. Raises `InfrastructureError` to make it wait."""
        if (verdict is not CLEAN and not verdict.valid) or event is NO_EVENT:
            return verdict
        bench = self._benches.get(judge) or self._set_up(judge)
        if bench.lookups and (orphans := self._orphans(bench.lookups, event)):
            return _with(orphans, verdict)
        if guards := bench.guards:
            guard = guards[0]
            # The usual case, without the cost of the general one: one check, and a key that it has never seen.
            keys = guard.unique.keys(event) if len(guards) == 1 else ()
            if len(keys) == 1 and (key := keys[0]) not in guard.draft and key not in guard.memory.times:
                guard.draft[key] = time
                guard.checked += 1
            elif repeated := _admit(guards, event, time):
                return _with(repeated, verdict)
        events = bench.events
        events.append(event)
        if len(events) == _EVENTS_AT_A_TIME or len(record.value() or b"") > _MAX_WAITING_RECORD_BYTES:
            self._measure(judge, events)
        return verdict

    def note_tombstone(self, record: Record, time: int) -> None:
        """For a tombstone that the valid topic will get."""

    def leave(self, forwarded: Sequence[Outgoing]) -> None:
        self.forwarded[self._partition] = len(forwarded)
        for judge, bench in self._benches.items():
            self._measure(judge, bench.events)
            for guard in bench.guards:
                self._count(guard.unique.id, guard)
            for lookup in bench.lookups:
                self._count(lookup.foreign.id, lookup)
        self._benches.clear()

    def _set_up(self, judge: Judge) -> _Bench:
        repeats, drafts = self._quality.repeats, self.drafts[self._partition]
        for foreign in judge.checks.foreign_keys:
            if foreign not in self._lookups:
                self._lookups[foreign] = _Lookup(foreign, self._quality.known_values(foreign, fresh=False))
        bench = self._benches[judge] = _Bench([self._lookups[foreign] for foreign in judge.checks.foreign_keys], [])
        if repeats is not None:
            for unique in judge.checks.unique_keys:
                memory = repeats.memory(self._partition, unique.scope)
                bench.guards.append(_Guard(unique, memory, drafts.setdefault(unique.scope, {})))
        return bench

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

    def _measure(self, judge: Judge, events: list[Any]) -> None:
        for measure in judge.checks.measures:
            measure(events, self.readings)
        events.clear()

    def _count(self, check: CheckId, tally: _Guard | _Lookup) -> None:
        self.readings.add(Total.CHECKED, check, tally.checked)
        self.readings.add(Total.FAILED, check, tally.failed)
        tally.checked = tally.failed = 0


def _admit(guards: list[_Guard], event: Any, time: int) -> list[Violation]:
    """A record that one check stops takes no key in another, since it is not delivered."""
    broken, keyed = [], [(guard, guard.unique.keys(event)) for guard in guards]
    for guard, keys in keyed:
        new = {key for key in keys if not guard.memory.repeats(key, time, guard.draft)}
        guard.checked += len(keys)
        guard.failed += len(keys) - len(new)
        if len(new) < len(keys) and guard.unique.scope.blocks:
            broken.append(guard.unique.violation)
    for guard, keys in () if broken else keyed:
        for key in keys:
            guard.memory.note(key, time, guard.draft)
    return broken


def _with(violations: list[Violation], verdict: Verdict) -> Verdict:
    return Verdict((*violations, *verdict.violations), verdict.total + len(violations))
