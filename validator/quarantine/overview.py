"""`validator quarantine summary` for several streams: one line for each, from one reading of each quarantine topic."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import cached_property

from validator.contract.history import ContractSet
from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.formats.writer_schemas import WriterSchemas
from validator.gate.quarantine_headers import ForeignRecord
from validator.kafka.scan import MissingTopic, Scanner
from validator.quarantine.context import Job, quiet_logs, readable_events
from validator.quarantine.reading.events import EventReader
from validator.quarantine.reading.filters import Selection
from validator.quarantine.sharing import SharedQuarantine, quarantines_of
from validator.quarantine.storage.ledger import ledger_topic
from validator.quarantine.storage.ledger_topic import LedgerLost, LedgerReader
from validator.quarantine.storage.records import QuarantinedRecord, State
from validator.quarantine.storage.state import (
    REPORT_SETTINGS,
    ExpiredRecords,
    QuarantineState,
    read_state,
    settings_from_gate,
)
from validator.quarantine.summary import Causes
from validator.registry.schema_registry.sources import open_writer_schemas
from validator.settings.model import StreamSettings
from validator.streams.validators import open_contracts, read_options

# This many topics are read at a time, since reading a small one is mostly waiting for the brokers.
_READERS = 8


class StreamCounts:
    """Counts the records of one stream. Its contracts are compiled only once it turns out to have a record."""

    def __init__(self, stream: StreamSettings, job: Job, contracts: ContractSet, schemas: WriterSchemas | None) -> None:
        self.stream = stream
        self._job, self._contracts, self._schemas = job, contracts, schemas
        self.state = QuarantineState()
        self._lost = ExpiredRecords(())
        self.states = Counter[State]()
        # The open records that the topic has lost. It is None if that is unknown right now.
        self.expired: int | None = None
        # When the oldest open record entered the quarantine.
        self.oldest_ms: int | None = None
        # Why the counts are missing or cannot be trusted.
        self.error: UsageError | InfrastructureError | None = None

    @cached_property
    def causes(self) -> Causes:
        return Causes(self._events, self.stream.producer_header)

    def read_state(self, scanner: Scanner) -> None:
        try:
            self.state = read_state(scanner, self.stream)
            if self.state.gate is not None:
                from_gate = settings_from_gate(self.stream, self.state.gate, REPORT_SETTINGS)
                self.stream = self.stream.model_copy(update=from_gate)
        except MissingTopic:
            return
        except (UsageError, InfrastructureError) as error:
            self.error = error
        self._lost = ExpiredRecords(self.state.counts)

    def add(self, record: QuarantinedRecord, state: State) -> None:
        if state is State.OPEN:
            self._lost.add_open(record.evidence.origin)
        try:
            if self.error is not None or not self._selection.matches(record):
                return
        except (UsageError, InfrastructureError) as error:
            self.error = error
            return
        self.states[state] += 1
        if state is State.OPEN:
            self.oldest_ms = min(record.stored_ms, self.oldest_ms or record.stored_ms)
            self.causes.add(record)

    @property
    def unevaluated(self) -> int:
        """How many records `--where` left out because it gave neither true nor false."""
        return self._selection.unevaluated.total() if "_selection" in vars(self) else 0

    def count_expired(self, reader: LedgerReader) -> None:
        if self._lost.total():
            self._lost.add_closed(reader.ledger.origins(self.stream.source))
        written_off = self.state.written_off
        self.expired = max(0, self._lost.total() - (written_off.records if written_off else 0))

    @cached_property
    def _events(self) -> EventReader:
        try:
            return readable_events(self.stream, self._contracts, self._schemas)[1]
        except UsageError:
            if self._job.criteria.needs_contracts:
                raise
            return EventReader({}, read_options(self.stream, self._schemas))

    @cached_property
    def _selection(self) -> Selection:
        return Selection(self._job.criteria, self._events, self.stream.producer_header)


@dataclass
class Overview:
    streams: list[StreamCounts] = field(default_factory=list)
    # The records that another tool wrote, and those of streams that the settings do not describe.
    foreign: int = 0
    other_streams: int = 0
    # The quarantine topics that were read only up to a transaction that is still open.
    unsettled: list[str] = field(default_factory=list)
    # A pattern's topic has no quarantine topic until the gate has begun on it.
    missing: list[str] = field(default_factory=list)


def summarize_all(job: Job) -> Overview:
    """Counts the records of every stream. A fault of one stream shows in its own counts only."""
    if job.criteria.superseded:
        raise UsageError(Problem(Place("--superseded"), "it looks at one stream at a time", "Give --stream NAME."))
    with ExitStack() as stack:
        stack.enter_context(quiet_logs(job.settings))
        quarantines = quarantines_of(job.settings)
        streams = [stream for quarantine in quarantines for stream in quarantine.streams]
        # This reports a mistake in --where once, and not for each stream.
        Selection(job.criteria, EventReader({}, read_options(streams[0], None)), "")
        with closing(open_contracts(job.settings, streams)) as reader:
            counter = _Counter(job, reader.read(), stack.enter_context(closing(Scanner.of(job.settings))))
        pool = ThreadPoolExecutor(_READERS)
        stack.callback(pool.shutdown, cancel_futures=True)
        # The checkpoints are read first, because a ledger must hold at least what they say.
        counts = []
        for counted in pool.map(counter.start, streams):
            counts.append(counted)
            job.progress("Reading the checkpoints", len(counts), len(streams))
        groups = ([it for it in counts if it.stream.quarantine == quarantine.topic] for quarantine in quarantines)
        whole = Overview()
        for done, part in enumerate(pool.map(counter.count, quarantines, groups), 1):
            job.progress("Reading the quarantine", done, len(quarantines))
            whole.streams += part.streams
            whole.foreign += part.foreign
            whole.other_streams += part.other_streams
            whole.unsettled += part.unsettled
            whole.missing += part.missing
        return whole


class _Counter:
    def __init__(self, job: Job, contracts: ContractSet, scanner: Scanner) -> None:
        self._job, self._contracts, self._scanner = job, contracts, scanner
        self._schemas = open_writer_schemas(job.settings)

    def start(self, stream: StreamSettings) -> StreamCounts:
        counts = StreamCounts(stream, self._job, self._contracts, self._schemas)
        counts.read_state(self._scanner)
        return counts

    def count(self, quarantine: SharedQuarantine, streams: list[StreamCounts]) -> Overview:
        """Reads one quarantine topic, for all the streams that share it."""
        overview, reader = Overview(streams), LedgerReader(self._scanner, ledger_topic(quarantine.topic))
        # Each stream is checked against its own checkpoint below, so that one that has been reset can go on.
        reader.accept_losses()
        try:
            self._read_ledger(reader)
            self._count_records(quarantine, overview, reader)
            # A record may have been closed and purged while the quarantine was being read.
            self._read_ledger(reader)
        except (UsageError, InfrastructureError) as error:
            if isinstance(error, MissingTopic) and all(it.stream.pattern and not it.state.counts for it in streams):
                overview.missing.append(quarantine.topic)
            for counts in streams:
                counts.error = counts.error or (None if overview.missing else error)
                counts.expired = None if counts.error else 0
            return overview
        for counts in (it for it in streams if it.error is None):
            try:
                reader.verify(counts.state.checkpoint)
            except LedgerLost as lost:
                counts.error = lost
            else:
                if reader.settled and not overview.unsettled:
                    counts.count_expired(reader)
        return overview

    def _count_records(self, quarantine: SharedQuarantine, overview: Overview, reader: LedgerReader) -> None:
        by_source = {counts.stream.source: counts for counts in overview.streams}
        for record in self._records(quarantine.topic, overview):
            origin = record.evidence.origin
            # The records of a source topic that has been deleted still belong to its pattern.
            if origin.topic not in by_source and (stream := quarantine.stream_of(origin.topic)):
                by_source[origin.topic] = self.start(stream)
                overview.streams.append(by_source[origin.topic])
            if counts := by_source.get(origin.topic):
                counts.add(record, reader.ledger.state_of(origin))
            else:
                overview.other_streams += 1

    def _records(self, topic: str, overview: Overview) -> Iterator[QuarantinedRecord]:
        extent = self._scanner.extent(topic)
        overview.unsettled += [topic] if extent.unsettled else []
        for partition, run in self._scanner.read(extent):
            for message in run:
                try:
                    yield QuarantinedRecord.of(partition, message)
                except ForeignRecord:
                    overview.foreign += 1

    def _read_ledger(self, reader: LedgerReader) -> None:
        with suppress(MissingTopic):
            reader.catch_up()
