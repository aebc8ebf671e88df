"""Counts open records by cause and by producer, in memory that does not grow with their number."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from validator.quarantine.reading.events import Events
from validator.quarantine.storage.records import Quarantined
from validator.verdict import Code, Violation

# Producers choose their names, so the groups are bounded, and the rest go together.
_MAX_PRODUCERS = 200
_OTHER_PRODUCERS = "(others)"
_MAX_NAME = 100
_MAX_SLOTS = 2048

_S = TypeVar("_S")


class Cause(NamedTuple):
    contract: str
    version: str
    code: Code
    field: str
    rule: str | None


class Timeline:
    """Counts over time, in slots that widen as the times spread."""

    def __init__(self) -> None:
        self.count = 0
        self.first_ms = self.last_ms = 0
        self._slots: Counter[int] = Counter()
        self._width_ms = 1

    def add(self, time_ms: int) -> None:
        if time_ms < self.first_ms or not self.count:
            self.first_ms = time_ms
        if time_ms > self.last_ms or not self.count:
            self.last_ms = time_ms
        self.count += 1
        self._slots[time_ms // self._width_ms] += 1
        while len(self._slots) > _MAX_SLOTS:
            narrow, self._slots = self._slots, Counter()
            self._width_ms *= 2
            for slot, count in narrow.items():
                self._slots[slot // 2] += count

    def over(self, first_ms: int, last_ms: int, steps: int) -> list[int]:
        """The counts in equal steps of a period that holds every time."""
        counts = [0] * steps
        for slot, count in self._slots.items():
            since_ms = max(slot * self._width_ms, self.first_ms) - first_ms
            counts[since_ms * steps // (last_ms - first_ms + 1)] += count
        return counts


@dataclass
class Group(Generic[_S]):
    message: str
    owner: str
    timeline: Timeline = field(default_factory=Timeline)
    producers: Counter[str | None] = field(default_factory=Counter)
    samples: list[_S] = field(default_factory=list)


class Causes(Generic[_S]):
    """A record with two causes counts under both, and once in `all`."""

    def __init__(self, events: Events, producer_header: str) -> None:
        self._events = events
        self._producer_header = producer_header
        self.all = Timeline()
        self.groups: dict[Cause, Group[_S]] = {}
        self.producers: dict[str | None, Timeline] = {}

    def add(self, record: Quarantined) -> list[tuple[Cause, Group[_S], Violation]]:
        """The groups that it fell into, each with the violation that put it there."""
        evidence, time_ms, producer = record.evidence, record.time_ms, self._producer(record)
        self.all.add(time_ms)
        if producer not in self.producers:
            self.producers[producer] = Timeline()
        self.producers[producer].add(time_ms)
        joined: dict[Cause, tuple[Cause, Group[_S], Violation]] = {}
        for violation in record.errors:
            where = self._events.field(evidence.contract, evidence.version, violation)
            cause = Cause(evidence.contract, evidence.version, violation.code, where, violation.rule)
            if cause in joined:
                continue
            if (group := self.groups.get(cause)) is None:
                group = self.groups[cause] = Group(violation.message, evidence.owner)
            group.timeline.add(time_ms)
            group.producers[producer] += 1
            joined[cause] = cause, group, violation
        return list(joined.values())

    def _producer(self, record: Quarantined) -> str | None:
        if (name := record.producer(self._producer_header)) is None:
            return None
        name = name[:_MAX_NAME]
        return name if name in self.producers or len(self.producers) < _MAX_PRODUCERS else _OTHER_PRODUCERS
