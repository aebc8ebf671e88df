"""What every quarantine command starts from: one stream, its contracts, its quarantine and the filters."""

import getpass
import logging
import socket
import threading
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial

from validator.clock import SystemClock
from validator.commands.report import Styled, print_text
from validator.commands.terminal import stopping_on_signals
from validator.contract.history import ContractSet
from validator.errors import ContractError, InfrastructureError, Place, Problem, UsageError
from validator.formats.writer_schemas import WriterSchemas
from validator.garbage import rare_collections
from validator.gate.validators import StreamValidator
from validator.kafka.changelog import KafkaChangelog
from validator.kafka.principal import principal_of
from validator.kafka.scan import Extent
from validator.quality.batch import StreamQuality
from validator.quarantine.reading.causes import Cause
from validator.quarantine.reading.events import EventReader
from validator.quarantine.reading.filters import Criteria, Selection
from validator.quarantine.redaction import NO_REPAIR, Redactor, RepairTexts
from validator.quarantine.replay.changes import ChangeReader
from validator.quarantine.replay.key_order import KeyOrder
from validator.quarantine.replay.loop import RateLimit
from validator.quarantine.replay.staleness import StalenessGuard, TooMuchToRead
from validator.quarantine.replay.supersession import Finding
from validator.quarantine.replay.uniqueness import UniquenessGuard
from validator.quarantine.report import Notes
from validator.quarantine.storage.ledger import Action, Audit, Outcome, Resolution
from validator.quarantine.storage.ledger_topic import DryRunLedgerWriter, KafkaLedgerWriter, LedgerWriter
from validator.quarantine.storage.origins import OriginMap
from validator.quarantine.storage.records import QuarantinedRecord, State
from validator.quarantine.storage.state import REPORT_SETTINGS, as_flags, settings_from_gate
from validator.quarantine.storage.store import Progress, Store, no_progress, open_store
from validator.registry.schema_registry.sources import open_writer_schemas
from validator.settings.model import LogLevel, Semantics, Settings, StreamSettings
from validator.streams.quality import open_quality
from validator.streams.registering import SchemaRegistrar
from validator.streams.validators import open_contracts, read_options, validator_for
from validator.telemetry.logs import json_logs

_MAX_LEDGER_TEXT = 1000
# A record takes some kilobytes with its violations, and larger batches would be no quicker.
_MAX_BATCH_RECORDS = 4000


@dataclass(frozen=True)
class Job:
    """The input of a quarantine command."""

    settings: Settings
    criteria: Criteria = field(default_factory=Criteria)
    progress: Progress = no_progress
    # This is false for the demo's mock broker.
    check_cluster: bool = True
    # The console runs commands in its own threads. It gives the user who signed in, and the flag that cancels the
    # command. The command then leaves the process's signals and logs alone.
    user: str | None = None
    stop: threading.Event | None = None
    # The records that a preview chose. If they are given, no other record matches.
    only: OriginMap | None = None
    # A preview puts the records that it chooses here.
    chosen: OriginMap | None = None
    # The causes that the console knows. With them the history can say what the id in a filter stood for.
    causes: frozenset[Cause] = frozenset()
    # A gate gives the contracts that it runs with. Otherwise they are read from where the settings say.
    contracts: ContractSet | None = None


class QuarantineContext:
    """Holds what a command has opened, until the command ends.

    Contracts and filters are compiled before any broker is contacted, so that the user's mistakes are reported first.
    """

    def __init__(self, job: Job, stack: ExitStack, *, needs_contracts: bool = False) -> None:
        """Unless the command or a filter `needs_contracts`, a broken contract only keeps records from being decoded."""
        self._needs_contracts = needs_contracts or job.criteria.needs_contracts
        self._job, self._stack = job, stack
        self._has_filters = job.criteria != Criteria()
        self.settings, self.stream = job.settings, job.settings.only_stream()
        self.given = self.stream
        if job.contracts is None:
            with closing(open_contracts(self.settings, [self.stream])) as contracts:
                self._histories = contracts.read()
        else:
            self._histories = job.contracts
        self._schemas = open_writer_schemas(self.settings)
        self._compile()
        # The settings that the command was not given, and took from the gate.
        self._from_gate: tuple[str, ...] = ()
        self.stop = job.stop or threading.Event()
        self._staleness: StalenessGuard | None = None
        self._order_unchecked = ""
        self._unregistered: list[str] = []
        # Whether `chosen` has come across a held record.
        self.has_held_records = False

    @cached_property
    def store(self) -> Store:
        job = self._job
        opening = open_store(self.settings, self.stream, job.progress, self.stop, check_cluster=job.check_cluster)
        return self._stack.enter_context(opening)

    def connect(self, shared: Collection[str] = REPORT_SETTINGS) -> Store:
        """Opens the quarantine, and takes the gate's values for those `shared` settings that were not given."""
        gate = self.store.state.gate
        if gate is not None and (values := settings_from_gate(self.stream, gate, shared)):
            self.stream, self._from_gate = self.stream.model_copy(update=values), as_flags(values)
            self._compile()
        return self.store

    def require_contracts(self) -> None:
        """Raises `ContractError` if the stream's contract is broken, for a command that turns out to need it."""
        self._needs_contracts = True
        if self._broken_contract:
            self._compile()

    @property
    def has_contracts(self) -> bool:
        return not self._broken_contract

    def changes(self) -> ChangeReader:
        return ChangeReader(self.stream, self.validator, self.options)

    def key_order(self, extent: Extent) -> KeyOrder:
        return KeyOrder(self.store, self.changes(), extent)

    def quality(self) -> StreamQuality:
        """Opens the stream's reference checks, the same ones that the gate runs."""
        stream, schemas = self.stream, self.options.schemas
        opening = open_quality(self.settings, stream, self.validator, lambda: self._histories, schemas, live=False)
        return self._stack.enter_context(opening)

    def registration(self, *, dry_run: bool) -> SchemaRegistrar | None:
        """Decides whether a replay registers schemas for the valid topic, or only names the missing ones."""
        gate = self.store.state.gate
        registers = self.settings.create_topics or (gate is not None and gate.create_topics is True)
        if registers and dry_run:
            return None
        return SchemaRegistrar.of(self._schemas, self._unregistered.append, registers=registers)

    def uniqueness_guard(self, *, dry_run: bool) -> UniquenessGuard:
        changelog = self._stack.enter_context(
            closing(KafkaChangelog(lambda: self.store.scanner, self.stream.valid or ""))
        )
        guard = UniquenessGuard(changelog, self.stream, self.validator, self.options, self.stop, dry_run=dry_run)
        return self._stack.enter_context(closing(guard))

    def staleness(self, extent: Extent, *, merges: bool = False, quick: bool = False) -> StalenessGuard | None:
        """Prepares the search for superseded records in `extent`. Returns None for `semantics: events`."""
        if self.stream.semantics is not Semantics.EVENTS:
            valid = self.store.topic(self.stream.valid or "")
            self._staleness = StalenessGuard(self.store, extent, valid, self.changes(), merges=merges, quick=quick)
        elif self._job.criteria.superseded or merges:
            place = Place("--merge" if merges else "--superseded")
            message = "the stream has `semantics: events`, so no record replaces another"
            raise UsageError(Problem(place, message, "Leave the flag out, or give --semantics updates."))
        return self._staleness

    def find_superseded(self, extent: Extent) -> None:
        """Searches for superseded records. Without `--superseded`, it gives up if the search is slow or fails."""
        is_asked = self._job.criteria.superseded
        if self._broken_contract:
            self._order_unchecked = "the contract is broken"
            return
        try:
            if staleness := self.staleness(extent, quick=not is_asked):
                staleness.refresh(writing=False)
        except (TooMuchToRead, InfrastructureError, UsageError) as error:
            if is_asked:
                raise
            self._staleness, self._order_unchecked = None, str(error).rstrip(".")

    def superseded(self, record: QuarantinedRecord, state: State = State.OPEN) -> Finding | None:
        return self._staleness.finding(record) if self._staleness and state is State.OPEN else None

    def matches(self, record: QuarantinedRecord, state: State = State.OPEN) -> bool:
        """Whether the record meets every filter."""
        if (only := self._job.only) is not None and only.get(record.evidence.origin) is None:
            return False
        if self._has_filters and not self.selection.matches(record):
            return False
        return not self._job.criteria.superseded or self.superseded(record, state) is not None

    def chosen(self, records: Iterator[QuarantinedRecord], *, discarding: bool = False) -> Iterator[QuarantinedRecord]:
        """Yields the records for a replay or discard. A held record is valid, so only a filter for it chooses one."""
        criteria = self._job.criteria
        takes_held = criteria.names_held_records or (criteria.superseded and discarding)
        for record in records:
            self.has_held_records |= record.is_held
            if (record.is_held and not takes_held) or not self.matches(record):
                continue
            if self._job.chosen is not None:
                self._job.chosen.put(record.evidence.origin, 0)
            yield record

    def resolution(
        self, action: Action, reason: str = "", by: str | None = None, repair: RepairTexts = NO_REPAIR
    ) -> Resolution:
        """Describes this run for the ledger, without the values that could identify a person."""
        job = self._job
        by, reason = _ledger_text(by or job.user or _login(), "--by"), _ledger_text(reason, "--reason")
        redactor = Redactor(it.shape for history in self._histories.values() for it in history.versions.values())
        short, full = (redactor.repairs(repair, with_expressions=flag) for flag in (False, True))
        user = _ledger_text(job.user or "", "the user's name")
        audit = Audit(user, principal_of(self.settings), redactor.filters(job.criteria, job.causes), full)
        return Resolution(
            action, uuid.uuid4().hex[:12], by, SystemClock().epoch_ms(), redactor.reason(reason), short, audit
        )

    def record_unmasking(self, repair: RepairTexts = NO_REPAIR, positions: Sequence[str] | None = None) -> None:
        """Writes to the ledger that values are about to be shown. If that fails, the console shows none.

        The command line goes on with a warning, since its user can read the topic with any client anyway.
        """
        outcome = Outcome() if positions is None else Outcome(shown=len(positions), positions=tuple(positions))
        try:
            self.store.save_note(self.resolution("unmasked", repair=repair), outcome)
        except (InfrastructureError, UsageError) as error:
            if self._job.user is not None:
                raise
            print_text([Styled(f"This unmasking is not in the history: {error}", "yellow")], stderr=True)

    def record_outcome(self, resolution: Resolution, left_open: Mapping[str, int]) -> None:
        """Adds to the history what a run's entries do not tell: the records that it left open, and a stop."""
        left_open = {str(why): count for why, count in left_open.items() if count}
        # A run that closed nothing leaves no trace, so that a scheduled one does not fill the ledger.
        if resolution in self.store.ledger.runs and (left_open or self.stop.is_set()):
            try:
                self.store.save_note(resolution, Outcome(left_open, self.stop.is_set()), is_checked=True)
            except InfrastructureError as error:
                print_text([Styled(f"The history lacks what this run left open: {error}", "yellow")], stderr=True)

    def rate_limit(self, rate: float | None = None) -> RateLimit:
        return RateLimit(min(self.stream.batch_records, _MAX_BATCH_RECORDS), self.stream.batch_bytes, rate)

    def ledger_writer(self, resolution: Resolution, *, dry_run: bool, saves_checkpoint: bool = True) -> LedgerWriter:
        """Takes the transactional id and then reads the ledger. From here on, a signal only sets `stop`."""
        store = self.store
        if self._job.stop is None:
            self._stack.enter_context(stopping_on_signals(self.stop))
        if dry_run:
            store.read_ledger(must_verify=True)
            return DryRunLedgerWriter(store.ledger, resolution)
        store.progress("Reading the ledger", 0, 0)
        store.find_ledger(create=True)
        on_wait = partial(store.progress, "Waiting for its turn", 0, 0)
        with_checkpoint = saves_checkpoint and self._job.check_cluster
        writer = KafkaLedgerWriter(
            store.clients, store.reader, resolution, self.stop, on_wait, saves_checkpoint=with_checkpoint
        )
        self._stack.callback(writer.close)
        writer.acquire()
        if saves_checkpoint:
            store.save_first_checkpoint()
        return writer

    def notes(self) -> Notes:
        store, selection = self.store, self.selection
        return Notes(
            store.skipped,
            selection.unevaluated,
            store.ledger.foreign,
            selection.possible_keys,
            self._order_unchecked,
            str(store.state_failure or "").rstrip("."),
            self._from_gate,
            tuple(self._unregistered),
            self._broken_contract,
        )

    def _compile(self) -> None:
        self.options = read_options(self.stream, self._schemas)
        self._broken_contract = ""
        try:
            self.validator, self.events = readable_events(self.stream, self._histories, self._schemas)
        except ContractError as error:
            if self._needs_contracts:
                raise
            self.events, self._broken_contract = EventReader({}, self.options), str(error.problems[0])
        self.selection = Selection(self._job.criteria, self.events, self.stream.producer_header)


def readable_events(
    stream: StreamSettings, contracts: ContractSet, schemas: WriterSchemas | None
) -> tuple[StreamValidator, EventReader]:
    """Compiles the stream's contracts, and makes the reader that decodes its quarantined records with them."""
    validator = validator_for(stream, contracts, schemas, reads_source=False)
    histories = {name: each.history for name, each in validator.versions.items()}
    return validator, EventReader(histories, read_options(stream, schemas), validator.key_history)


@contextmanager
def open_context(job: Job, *, needs_contracts: bool = False) -> Iterator[QuarantineContext]:
    with ExitStack() as stack:
        if job.stop is None:
            stack.enter_context(quiet_logs(job.settings))
            stack.enter_context(rare_collections())
        yield QuarantineContext(job, stack, needs_contracts=needs_contracts)


def quiet_logs(settings: Settings) -> AbstractContextManager[object]:
    """Turns logs off except for debugging, since whatever matters to the user is in the report or in an error."""
    return json_logs(LogLevel.DEBUG, settings.secrets()) if settings.log_level is LogLevel.DEBUG else _without_logs()


@contextmanager
def _without_logs() -> Iterator[None]:
    with json_logs(LogLevel.ERROR):
        logging.disable()
        try:
            yield
        finally:
            logging.disable(logging.NOTSET)


def _ledger_text(text: str, flag: str) -> str:
    if len(text) > _MAX_LEDGER_TEXT:
        raise UsageError(
            Problem(Place(flag), f"it is longer than {_MAX_LEDGER_TEXT:,} characters", "Link to the rest.")
        )
    # A command-line argument need not be valid Unicode.
    return text.strip().encode(errors="replace").decode()


def _login() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        # This happens in a container whose user id has no name.
        user = "unknown"
    return f"{user}@{socket.gethostname()}"
