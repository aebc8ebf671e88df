"""Counts one stream's records in the index, into the same types that `quarantine summary` fills by reading them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from validator.console.index.database import Database, Kind
from validator.console.index.quarantines import ALL_TIME
from validator.console.index.streams import IndexedStream
from validator.gate.quarantine_headers import Evidence, Origin
from validator.gate.violation_paths import CutViolation
from validator.quarantine import (
    MAX_PRODUCER_NAME,
    OTHER_PRODUCERS,
    TIMELINE_STEPS,
    Cause,
    Criteria,
    Group,
    QuarantinedRecord,
    Selection,
    State,
    Timeline,
)


class CountedTimeline(Timeline):
    """A timeline whose steps the index has counted already."""

    def __init__(self) -> None:
        super().__init__()
        self._counts = [0] * TIMELINE_STEPS

    def include(self, span: tuple[int, int], counts: list[int]) -> None:
        self.first_ms = min(span[0], self.first_ms) if self.count else span[0]
        self.last_ms = max(span[1], self.last_ms) if self.count else span[1]
        self.count += sum(counts)
        self._counts = [own + added for own, added in zip(self._counts, counts, strict=True)]

    def over(self, first_ms: int, last_ms: int, steps: int) -> list[int]:
        return self._counts


class Matching:
    """The records of one stream that the filters may choose, as far as the index can tell."""

    def __init__(self, db: Database, stream: IndexedStream, criteria: Criteria) -> None:
        self._db, settings = db, stream.settings
        self.all_kinds = db.kinds(settings.quarantine or "", settings.source)
        since_ms, until_ms = criteria.since_ms or 0, ALL_TIME.stop if criteria.until_ms is None else criteria.until_ms
        self.period = range(min(max(since_ms, 0), ALL_TIME.stop), min(max(until_ms, 0), ALL_TIME.stop))
        # The index has no more than the start of a long name, and counts all names beyond a limit together.
        knows_producers = not criteria.producers or (
            all(len(name) < MAX_PRODUCER_NAME for name in criteria.producers)
            and all(kind.producer != OTHER_PRODUCERS for kind in self.all_kinds.values())
        )
        producers = criteria.producers if knows_producers else frozenset()
        known = Criteria(causes=criteria.causes, codes=criteria.codes, rules=criteria.rules, producers=producers)
        # Whether these are just the chosen records. Otherwise only a record itself can show whether it is chosen.
        self.is_exact = known == replace(criteria, since_ms=None, until_ms=None)
        self.kinds = self.all_kinds
        if known != Criteria():
            selection = Selection(known, stream.contracts.events, settings.producer_header)
            examples = ((number, _example(kind, settings.producer_header)) for number, kind in self.kinds.items())
            self.kinds = {number: self.kinds[number] for number, record in examples if selection.matches(record)}

    @cached_property
    def spans(self) -> dict[int, tuple[int, int]]:
        """The first and last time of each kind that has open records."""
        return self._db.spans(self.kinds, State.OPEN, self.period)

    def count(self, states: Iterable[State]) -> Counter[State]:
        counts = Counter[State]()
        totals = self._db.totals(self.kinds)
        for state in states:
            spans = self._db.spans(self.kinds, state, ALL_TIME)
            # A kind that lies wholly within the period need not be counted.
            whole = {kind for kind, (first, last) in spans.items() if first in self.period and last in self.period}
            cut = self._db.counts(spans.keys() - whole, state, (self.period.start, self.period.stop))
            counts[state] = sum(totals.get((kind, state), 0) for kind in whole) + sum(map(sum, cut.values()))
        return counts

    def oldest_ms(self) -> int | None:
        if self.period == ALL_TIME:
            return min(self._db.oldest(self.kinds).values(), default=None)
        return self._db.oldest_within(self.spans, self.period)

    def timelines(self) -> tuple[Timeline, dict[Cause, Group], dict[str | None, CountedTimeline]]:
        """Counts the open records: all of them, by cause and by producer."""
        whole, producers = CountedTimeline(), dict[str | None, CountedTimeline]()
        groups: dict[Cause, Group] = {}
        by_cause: dict[Cause, CountedTimeline] = {}
        if not self.spans:
            return whole, groups, producers
        first_ms, last_ms = min(it[0] for it in self.spans.values()), max(it[1] for it in self.spans.values())
        # These are the steps of `Timeline.over`.
        bounds = [first_ms - (-step * (last_ms - first_ms + 1) // TIMELINE_STEPS) for step in range(TIMELINE_STEPS + 1)]
        for number, counts in sorted(self._db.counts(self.spans, State.OPEN, bounds).items()):
            kind, wording, span = self.kinds[number], self._db.wording(number), self.spans[number]
            whole.include(span, counts)
            producers.setdefault(kind.producer, CountedTimeline()).include(span, counts)
            for cause, message in zip(kind.causes, wording.messages, strict=True):
                by_cause.setdefault(cause, CountedTimeline()).include(span, counts)
                group = groups.setdefault(cause, Group(message, wording.owner, by_cause[cause]))
                group.producers[kind.producer] += sum(counts)
        return whole, groups, producers


def _example(kind: Kind, producer_header: str) -> QuarantinedRecord:
    """Makes a record of this kind, so that the commands' own filters can say whether the kind matches."""
    violations = tuple(CutViolation(it.code, "", "", rule=it.rule, field=it.field) for it in kind.causes)
    contract, version = kind.causes[0][:2] if kind.causes else ("", "")
    headers = [] if kind.producer is None else [(producer_header, kind.producer.encode())]
    evidence = Evidence(Origin(kind.source, 0, 0, 0), contract, version, "", violations, len(violations))
    return QuarantinedRecord(0, 0, 0, None, None, headers, evidence)
