"""The questions that the console asks of the index."""

import threading
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from validator.clock import SystemClock
from validator.console.index.activity import activity_of
from validator.console.index.counting import Matching
from validator.console.index.database import HOUR_MS, Database
from validator.console.index.indexer import Indexer
from validator.console.index.paging import find_page
from validator.console.index.quarantines import ALL_TIME, IndexedQuarantine
from validator.console.index.records import RecordFetcher
from validator.console.index.rows import Activity, CauseRow, IndexStatus, RecordPage, StreamRow, is_held
from validator.console.index.streams import CheckpointTopic, IndexedStream
from validator.console.index.summaries import Summaries
from validator.console.index.traffic import TrafficByOffsets, TrafficByReading
from validator.contract.history import ContractSet, History
from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.gate.quarantine_headers import position_of
from validator.gate.validators import StreamValidator
from validator.kafka.multi_scan import MultiScanner
from validator.quarantine import (
    TIMELINE_STEPS,
    CauseReport,
    Criteria,
    Group,
    HistoryEntry,
    Job,
    QuarantinedRecord,
    Selection,
    State,
    Summary,
    Timeline,
    history_of,
    newest_first,
    open_context,
    shown_record,
    summarize,
    summary_data,
)
from validator.settings.model import Semantics, Settings
from validator.streams.validators import MissingContract, open_contracts

_KAFKA_SECONDS = 5.0
_TREND_HOURS = 24
# With more unread offsets than this, the index says again that it is indexing.
_FAR_BEHIND = 50_000
# Up to this many offsets the summary is the command's own, which also looks for superseded records.
_SMALL_QUARANTINE = 5000
# Only this many requests may read a whole quarantine at once. Another waits this long for its turn.
_MAX_READERS, _TURN_SECONDS = 2, 5.0
_NO_QUARANTINE = "it only observes, so it has no quarantine"


class UnknownStream(UsageError):
    def __init__(self) -> None:
        super().__init__(Problem(None, "there is no such stream", "Choose one from the list of streams."))


class Index:
    """Any thread may call its methods. They raise `UsageError`, or `InfrastructureError` if they need Kafka."""

    def __init__(self, settings: Settings, path: Path | None, stack: ExitStack, *, check_cluster: bool) -> None:
        self.settings, self.check_cluster = settings, check_cluster

        def scanner() -> MultiScanner:
            return stack.enter_context(closing(MultiScanner.of(settings, timeout_seconds=_KAFKA_SECONDS)))

        reader = stack.enter_context(closing(open_contracts(settings, settings.streams)))
        self._db = stack.enter_context(closing(Database(path)))
        self._indexer = Indexer(settings, self._db, scanner(), reader, check_cluster=check_cluster)
        for_pages = scanner()
        self._fetcher = RecordFetcher(for_pages)
        self._summaries = Summaries(self._db, for_pages, self._fetcher)
        self._traffic = TrafficByOffsets(for_pages) if check_cluster else TrafficByReading(scanner())
        # For each small stream, what its last summary was made from, and that summary.
        self._small_summaries: dict[str, tuple[object, Summary]] = {}
        self._readers = threading.Semaphore(_MAX_READERS)
        thread = threading.Thread(target=self._indexer.run, name="index", daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(self._indexer.stop)

    def status(self) -> IndexStatus:
        indexer = self._indexer
        quarantines = [it for it in indexer.quarantines.values() if not it.error]
        total = sum(len(offsets) for it in quarantines for offsets in it.view.offsets.values())
        is_indexing = indexer.updated_ms is None or any(it.is_indexing or it.unread > _FAR_BEHIND for it in quarantines)
        done = max(0, total - sum(it.unread for it in quarantines))
        return IndexStatus(is_indexing, done, total, indexer.error, indexer.updated_ms)

    def refresh(self, timeout_seconds: float = 10) -> bool:
        """Waits until all that Kafka holds now is indexed, and returns whether it is."""
        return self._indexer.refresh(timeout_seconds)

    def streams(self) -> list[StreamRow]:
        """Returns every stream, the worst first."""
        rows = self._stream_rows(self._indexer.streams.values())
        return sorted(rows, key=lambda it: (-it.open, not it.problem, -(it.expired or 0), -(it.lag or 0), it.name))

    def stream(self, name: str) -> StreamRow:
        return self._stream_rows([self._stream(name)])[0]

    def activity(
        self, name: str, since_ms: int | None = None, until_ms: int | None = None, cause: str | None = None
    ) -> Activity:
        stream = self._stream(name)
        kinds = Matching(self._db, stream, Criteria(causes=frozenset([cause] if cause else []))).kinds
        partitions = [(stream.given.source, at) for at in self._indexer.listing.get(stream.given.source, ())]
        count_traffic = partial(self._traffic, partitions) if partitions and not self._indexer.error else None
        return activity_of(self._db, kinds, since_ms, until_ms, count_traffic)

    def causes(self, name: str, criteria: Criteria | None = None, *, user: str = "") -> list[CauseRow]:
        """Returns the causes of the open records, the largest first."""
        stream, criteria = self._stream(name), criteria or Criteria()
        if (quarantine := self._indexer.quarantines.get(stream.given.quarantine or "")) is None:
            return []
        if (matching := Matching(self._db, stream, criteria)).is_exact:
            summary = self._summaries.counts(stream, quarantine, matching)
        else:
            summary = self._summary_by_reading(name, criteria, user)
        return [_cause_row(it, summary.timeline) for it in summary.causes]

    def cause(self, name: str, cause_id: str) -> CauseRow | None:
        """Returns one cause. If all its records are closed, it has their times and a count of 0."""
        stream, criteria = self._stream(name), Criteria(causes=frozenset([cause_id]))
        if found := [row for row in self.causes(name, criteria) if row.id == cause_id]:
            return found[0]
        with self._db.lock:
            kinds = Matching(self._db, stream, criteria).kinds
            spans = [span for state in State for span in self._db.spans(kinds, state, ALL_TIME).values()]
        for number, kind in kinds.items():
            wording = self._db.wording(number)
            cause, message = next(it for it in zip(kind.causes, wording.messages, strict=True) if it[0].id == cause_id)
            with stream.contracts.lock:
                row = _cause_row(stream.contracts.explainer.explain(cause, Group(message, wording.owner)), Timeline())
            times = [time_ms for span in spans for time_ms in span]
            return replace(row, first_ms=min(times, default=0), last_ms=max(times, default=0))
        return None

    def open_since(self, name: str) -> dict[str, int]:
        """Returns when the oldest open record of each cause entered the quarantine, by the cause's id."""
        given, oldest = self._stream(name).given, dict[str, int]()
        kinds = self._db.kinds(given.quarantine or "", given.source)
        for number, stored_ms in self._db.oldest(kinds).items():
            for cause in kinds[number].causes:
                if not is_held(cause):
                    oldest[cause.id] = min(stored_ms, oldest.get(cause.id, stored_ms))
        return oldest

    def summary(self, name: str, criteria: Criteria | None = None, *, user: str = "") -> dict[str, Any]:
        """Returns the JSON report of `quarantine summary`."""
        stream, criteria = self._stream(name), criteria or Criteria()
        quarantine, matching = self._quarantine_of(stream), Matching(self._db, stream, criteria)
        if not matching.is_exact:
            return summary_data(self._summary_by_reading(name, criteria, user))
        is_small = sum(map(len, quarantine.view.offsets.values())) <= _SMALL_QUARANTINE
        summary = self._summaries.counts(stream, quarantine, matching)
        if summary.held and is_small and not self._indexer.error:
            # The index has no keys, so it cannot tell which cause a held record waits behind.
            return summary_data(self._summary_by_reading(name, criteria, user))
        if not self._indexer.error:
            summary = self._summaries.completed(summary, stream, quarantine, matching, has_settings=self.check_cluster)
            if stream.settings.semantics is not Semantics.EVENTS and is_small:
                summary = self._with_superseded(summary, stream, quarantine, criteria)
        return summary_data(summary)

    def records(
        self,
        name: str,
        criteria: Criteria | None = None,
        states: Collection[State] = (State.OPEN,),
        after: str | None = None,
        limit: int = 20,
        *,
        unmask: bool = False,
        user: str = "",
    ) -> RecordPage:
        """Returns a page of records, the newest first. Whatever reveals values is recorded in the ledger first."""
        stream, criteria = self._stream(name), criteria or Criteria()
        if criteria.superseded:
            raise UsageError(Problem(Place("--superseded"), "records cannot be listed by it here", "Use a preview."))
        quarantine, matching, contracts = (
            self._quarantine_of(stream),
            Matching(self._db, stream, criteria),
            stream.contracts,
        )
        if criteria.needs_contracts and not matching.is_exact:
            _ = contracts.validator
        selection = Selection(criteria, contracts.events, stream.settings.producer_header)
        if self._indexer.error:
            raise InfrastructureError(self._indexer.error)

        def matches(record: QuarantinedRecord) -> bool:
            # If the topic has just been re-created, the offset may hold a record of another stream.
            with contracts.lock:
                return record.evidence.origin.topic == stream.given.source and selection.matches(record)

        fetch = partial(self._fetcher.fetch, quarantine)
        chosen, cursor = find_page(self._db, matching, fetch, matches, states=states, after=after, limit=limit)
        if (unmask and chosen) or criteria.reveals_values:
            with open_context(self.job(name, criteria, user)) as context:
                context.record_unmasking(positions=[position_of(it.evidence.origin) for it in chosen])
        with contracts.lock:
            shown = [shown_record(it, quarantine.reader.ledger, contracts.events, unmask=unmask) for it in chosen]
        total = matching.count(states).total() if matching.is_exact else None
        return RecordPage(shown, total, cursor)

    def histories(self, name: str) -> dict[str, History]:
        if (contracts := self._stream(name).contracts).error is not None:
            raise contracts.error
        return contracts.histories

    def contracts(self) -> ContractSet:
        return self._indexer.contracts

    @contextmanager
    def validator(self, name: str) -> Iterator[StreamValidator]:
        contracts = self._stream(name).contracts
        with contracts.lock:
            yield contracts.validator

    def history(self, name: str | None = None) -> list[HistoryEntry]:
        """Returns the history of one stream or of all, the newest first."""
        wanted = None if name is None else self._stream(name)
        entries: list[HistoryEntry] = []
        for quarantine in self._indexer.quarantines.values():
            if names := {source: it.given.name for source, it in quarantine.streams.items() if wanted in (None, it)}:
                with self._db.lock:
                    entries += history_of(quarantine.reader.ledger, names.get)
        return newest_first(entries)

    def checkpoints(self, name: str) -> CheckpointTopic:
        return self._stream(name).checkpoints

    def job(self, name: str, criteria: Criteria, user: str) -> Job:
        """Returns the input for a quarantine command that a user of the console runs on one stream."""
        given = self._stream(name).given
        kinds = self._db.kinds(given.quarantine or "", given.source).values()
        return Job(
            self.settings.model_copy(update={"streams": (given,), "patterns": ()}),
            criteria,
            check_cluster=self.check_cluster,
            user=user,
            stop=threading.Event(),
            causes=frozenset(cause for kind in kinds for cause in kind.causes),
        )

    def _stream(self, name: str) -> IndexedStream:
        if (stream := self._indexer.streams.get(name)) is None:
            raise UnknownStream
        return stream

    def _quarantine_of(self, stream: IndexedStream) -> IndexedQuarantine:
        """Returns the stream's quarantine. As the commands do, it raises if open records cannot be told from closed."""
        if (quarantine := self._indexer.quarantines.get(stream.given.quarantine or "")) is None:
            raise UsageError(Problem(None, _NO_QUARANTINE, "Give the gate --valid and --quarantine topics."))
        if error := quarantine.error or stream.ledger_error:
            # The same error is raised for each request, and must not collect their tracebacks.
            raise error.with_traceback(None)
        return quarantine

    def _stream_rows(self, streams: Collection[IndexedStream]) -> list[StreamRow]:
        db, now_ms, rows = self._db, SystemClock().epoch_ms(), []
        hours = range(now_ms // HOUR_MS - _TREND_HOURS + 1, now_ms // HOUR_MS + 1)
        with db.lock:
            kinds_of = [db.kinds(it.given.quarantine or "", it.given.source) for it in streams]
            only = kinds_of[0] if len(kinds_of) == 1 else None
            totals, oldest, by_hour = db.totals(only), db.oldest(only), db.hours(hours)
        for stream, kinds in zip(streams, kinds_of, strict=True):
            quarantine = self._indexer.quarantines.get(stream.given.quarantine or "")
            counts = Counter({state: sum(totals.get((kind, state), 0) for kind in kinds) for state in State})
            held = (number for number, kind in kinds.items() if kind.causes and all(map(is_held, kind.causes)))
            source = db.name_number(quarantine.topic, stream.given.source) if quarantine and kinds else None
            errors = (quarantine and quarantine.error, stream.ledger_error, stream.state_error)
            contract_errors = (stream.contracts.error, stream.reload_error)
            row = StreamRow(
                name=stream.given.name,
                settings=stream.settings,
                contracts=stream.contracts.in_force(now_ms),
                newest=tuple(history.newest for history in stream.contracts.histories.values()),
                lacks_contract=any(isinstance(error, MissingContract) for error in contract_errors),
                open=counts[State.OPEN],
                held=sum(totals.get((kind, State.OPEN), 0) for kind in held),
                replayed=counts[State.REPLAYED],
                discarded=counts[State.DISCARDED],
                expired=stream.expired,
                oldest_ms=min((oldest[kind] for kind in kinds if kind in oldest), default=None),
                trend=[by_hour.get((source, hour), 0) if source else 0 for hour in hours],
                lag=stream.lag,
                indexing=quarantine is not None and quarantine.is_indexing and not quarantine.error,
                problem=str(next(filter(None, (*errors, *contract_errors)), "")),
            )
            rows.append(row)
        return rows

    def _summary_by_reading(self, name: str, criteria: Criteria, user: str) -> Summary:
        """Runs the command, for filters that need the records themselves."""
        job = self.job(name, criteria, user)
        if criteria.reveals_values:
            with open_context(job) as context:
                context.record_unmasking()
        if not self._readers.acquire(timeout=_TURN_SECONDS):
            raise InfrastructureError("the console is reading whole quarantines for other requests. Try again soon.")
        try:
            return summarize(job)
        finally:
            self._readers.release()

    def _with_superseded(
        self, summary: Summary, stream: IndexedStream, quarantine: IndexedQuarantine, criteria: Criteria
    ) -> Summary:
        """Lets the command count the superseded records. Its answer holds until one of the topics changes."""
        name = stream.given.name
        basis = (criteria, quarantine.view, summary.states, stream.positions, stream.lag, stream.contracts)
        if name not in self._small_summaries or self._small_summaries[name][0] != basis:
            try:
                self._small_summaries[name] = basis, summarize(self.job(name, criteria, ""))
            except InfrastructureError:
                return summary
        read = self._small_summaries[name][1]
        notes = replace(summary.notes, order_unchecked=read.notes.order_unchecked)
        return replace(summary, superseded=read.superseded, notes=notes)


@contextmanager
def open_index(settings: Settings, path: Path | None = None, *, check_cluster: bool = True) -> Iterator[Index]:
    """Starts to index in a thread, and returns at once. `check_cluster` is false for the demo's embedded broker."""
    with ExitStack() as stack:
        yield Index(settings, path, stack, check_cluster=check_cluster)


def _cause_row(explained: CauseReport, whole: Timeline) -> CauseRow:
    group = explained.group
    return CauseRow(
        id=explained.cause.id,
        cause=explained.cause,
        message=group.message,
        count=group.timeline.count,
        first_ms=group.timeline.first_ms,
        last_ms=group.timeline.last_ms,
        trend=group.timeline.over(whole.first_ms, whole.last_ms, TIMELINE_STEPS),
        producers=group.producers.most_common(),
        owner=explained.owner,
        consumers=explained.consumers,
    )
