"""Builds the report of `quarantine summary` from the index."""

import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from validator.clock import SystemClock
from validator.console.index.counting import Matching
from validator.console.index.database import Database
from validator.console.index.quarantines import IndexedQuarantine
from validator.console.index.records import RecordFetcher
from validator.console.index.streams import IndexedStream
from validator.errors import InfrastructureError
from validator.kafka.admin import Topic
from validator.kafka.multi_scan import MultiScanner
from validator.quarantine import (
    SAMPLES,
    Cause,
    Explainer,
    Group,
    Notes,
    Retention,
    Skipped,
    State,
    Summary,
    causes_of,
    largest_first,
    latest_runs,
)
from validator.settings.model import Semantics

_RETENTION_SECONDS = 60.0
# Each sample is read from Kafka, so only the largest causes get some.
_CAUSES_WITH_SAMPLES = 50


class Summaries:
    def __init__(self, db: Database, scanner: MultiScanner, fetcher: RecordFetcher) -> None:
        self._db, self._scanner, self._fetcher = db, scanner, fetcher
        self._retention: dict[str, tuple[float, Retention]] = {}

    def counts(self, stream: IndexedStream, quarantine: IndexedQuarantine, matching: Matching) -> Summary:
        """Returns the summary without what only Kafka can tell: the samples, the retention and superseded records."""
        with self._db.lock:
            whole, groups, producers = matching.timelines()
            states = matching.count(set(State) - {State.OPEN}) + Counter({State.OPEN: whole.count})
            kinds = self._db.kinds(quarantine.topic)
            by_source, all_open = Counter[str](), 0
            for (number, state), count in self._db.totals(kinds).items():
                by_source[kinds[number].source] += count
                all_open += count if state is State.OPEN and number in matching.all_kinds else 0
            oldest_ms, ledger = matching.oldest_ms(), quarantine.reader.ledger
            runs = latest_runs(ledger, stream.given.source)
        foreign = by_source.pop("", 0)
        others = by_source.total() - by_source[stream.given.source]
        error = stream.contracts.error or stream.reload_error
        notes = Notes(
            Skipped(Counter({"the gate did not write it": foreign}), None, others, quarantine.unsettled),
            unevaluated=Counter(),
            foreign_in_ledger=ledger.foreign,
            possible_keys=Counter(),
            order_unchecked="" if stream.settings.semantics is Semantics.EVENTS else "there is too much to read",
            state_unread=str(stream.state_error or ""),
            from_gate=stream.from_gate,
            broken_contract=str(error or "").partition("\n")[0],
        )
        with stream.contracts.lock:
            causes = stream.contracts.explainer.explain_all(groups)
        return Summary(
            topic=quarantine.topic,
            states=states,
            expired=None if stream.state_error or quarantine.unsettled else stream.expired,
            superseded=Counter(),
            open_elsewhere=all_open - whole.count,
            timeline=whole,
            causes=causes,
            producers=largest_first(producers),
            producer_header=stream.settings.producer_header,
            retention=Retention(),
            oldest_ms=oldest_ms,
            now_ms=SystemClock().epoch_ms(),
            runs=runs,
            notes=notes,
        )

    def completed(
        self,
        summary: Summary,
        stream: IndexedStream,
        quarantine: IndexedQuarantine,
        matching: Matching,
        *,
        has_settings: bool,
    ) -> Summary:
        """Adds the samples and the topic's retention. If Kafka fails, whoever is on call still gets the counts."""
        with suppress(InfrastructureError):
            groups = {it.cause: it.group for it in summary.causes[:_CAUSES_WITH_SAMPLES]}
            self._add_samples(groups, stream, quarantine, matching)
        return replace(summary, retention=self._retention_of(quarantine.topic)) if has_settings else summary

    def _add_samples(
        self, groups: Mapping[Cause, Group], stream: IndexedStream, quarantine: IndexedQuarantine, matching: Matching
    ) -> None:
        rows = {}
        for cause in groups:
            kinds = [number for number in matching.spans if cause in matching.kinds[number].causes]
            rows[cause] = self._db.earliest(kinds, matching.period, SAMPLES)
        records = self._fetcher.fetch(quarantine, {row for found in rows.values() for row in found})
        contracts = stream.contracts
        with contracts.lock:
            explainer = Explainer(contracts.events, unmask=False)
            for cause, group in groups.items():
                for record in filter(None, map(records.get, rows[cause])):
                    if violation := causes_of(record, contracts.events).get(cause):
                        group.samples.append(explainer.sample(record, cause, violation))

    def _retention_of(self, topic: str) -> Retention:
        if topic not in self._retention or time.monotonic() - self._retention[topic][0] > _RETENTION_SECONDS:
            self._retention[topic] = (
                time.monotonic(),
                Retention.of(Topic(topic, 0, None, self._scanner.settings(topic))),
            )
        return self._retention[topic][1]
