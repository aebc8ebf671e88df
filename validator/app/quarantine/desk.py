"""What every quarantine command starts from: one stream, its contracts, its quarantine and the chosen records."""

import getpass
import logging
import socket
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from validator.app.quarantine.store import Progress, Skipped, Store, no_progress, open_store
from validator.app.run.judges import judges_for, open_contracts, read_options, writer_schemas
from validator.app.run.quality import open_quality
from validator.app.signals import stopping_on_signals
from validator.app.system_clock import SystemClock
from validator.errors import Place, Problem, UsageError
from validator.gate.inspection import Quality
from validator.gate.replay import Clerk, Pace
from validator.kafka.ledger import KafkaClerk, PretendClerk
from validator.quarantine.events import Events
from validator.quarantine.filters import Criteria, Selection
from validator.quarantine.ledger import Closure
from validator.quarantine.records import Quarantined
from validator.settings.model import LogLevel, Settings, StreamSettings
from validator.telemetry.logs import json_logs

_MAX_NOTE = 1000
# Each takes some kilobytes with its evidence, and larger batches would be no quicker.
_MAX_BATCH_RECORDS = 4000


@dataclass(frozen=True)
class Job:
    settings: Settings
    criteria: Criteria = field(default_factory=Criteria)
    progress: Progress = no_progress
    # False for the embedded broker.
    check_cluster: bool = True


@dataclass(frozen=True)
class Notes:
    """What a reader of any report must know of the records that are not in it."""

    skipped: Skipped
    # By reason, the records for which --where gave neither true nor false.
    unevaluated: Counter[str]
    foreign_in_ledger: int
    # By reason, the records that --key left out although they may have been meant.
    possible_keys: Counter[str]


class Desk:
    """Contracts and filters are compiled at once, and the brokers asked only after, so mistakes are told first."""

    def __init__(self, job: Job, stack: ExitStack) -> None:
        self._job, self._stack = job, stack
        self.settings, self.stream = job.settings, _only_stream(job.settings)
        with closing(open_contracts(self.settings, [self.stream])) as contracts:
            self._histories = contracts.read()
        schemas = writer_schemas(self.settings)
        self.judges = judges_for(self.stream, self._histories, schemas)
        self.options = read_options(self.stream, schemas)
        histories = {name: each.history for name, each in self.judges.versions.items()}
        self.events = Events(histories, self.options, self.judges.key_history)
        self.selection = Selection(job.criteria, self.events, self.stream.producer_header)
        self.stop = threading.Event()
        self.check_cluster = job.check_cluster

    @cached_property
    def store(self) -> Store:
        job = self._job
        opening = open_store(self.settings, self.stream, job.progress, self.stop, check_cluster=job.check_cluster)
        return self._stack.enter_context(opening)

    def quality(self) -> Quality:
        """The checks of references, as the gate makes them."""
        stream, schemas = self.stream, self.options.schemas
        opening = open_quality(self.settings, stream, self.judges, lambda: self._histories, schemas, live=False)
        return self._stack.enter_context(opening)

    def chosen(self, records: Iterator[Quarantined]) -> Iterator[Quarantined]:
        return filter(self.selection.takes, records)

    def pace(self, rate: float | None = None) -> Pace:
        return Pace(min(self.stream.batch_records, _MAX_BATCH_RECORDS), self.stream.batch_bytes, rate)

    def clerk(self, closure: Closure, *, dry_run: bool) -> Clerk:
        """Takes the transactional id and then reads the ledger. From here on a signal only sets `stop`."""
        store = self.store
        self._stack.enter_context(stopping_on_signals(self.stop))
        if dry_run:
            store.read_ledger()
            return PretendClerk(store.ledger, closure)
        store.progress("Reading the ledger", 0, 0)
        store.find_ledger(create=True)
        clerk = KafkaClerk(
            store.clients, store.reader, closure, self.stop, lambda: store.progress("Waiting for its turn", 0, 0)
        )
        self._stack.callback(clerk.leave)
        clerk.take_turn()
        return clerk

    def notes(self) -> Notes:
        selection = self.selection
        return Notes(self.store.skipped, selection.unevaluated, self.store.ledger.foreign, selection.possible_keys)


@contextmanager
def open_desk(job: Job) -> Iterator[Desk]:
    with ExitStack() as stack:
        # A person is reading, and whatever matters to them is in the report or in an error.
        if job.settings.log_level is LogLevel.DEBUG:
            stack.enter_context(json_logs(LogLevel.DEBUG, job.settings.secrets()))
        else:
            stack.enter_context(_without_logs())
        yield Desk(job, stack)


@contextmanager
def _without_logs() -> Iterator[None]:
    with json_logs(LogLevel.ERROR):
        logging.disable()
        try:
            yield
        finally:
            logging.disable(logging.NOTSET)


def now_ms() -> int:
    return SystemClock().epoch_ms()


def new_closure(
    state: Literal["replayed", "discarded"], reason: str, by: str | None, repairs: tuple[str, ...] = ()
) -> Closure:
    return Closure(
        state, uuid.uuid4().hex[:12], _note(by or _login(), "--by"), now_ms(), _note(reason, "--reason"), repairs
    )


def _note(text: str, flag: str) -> str:
    if len(text) > _MAX_NOTE:
        raise UsageError(Problem(Place(flag), f"it is longer than {_MAX_NOTE:,} characters", "Link to the rest."))
    # An argument need not be valid Unicode.
    return text.strip().encode(errors="replace").decode()


def _login() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        # As in a container whose user has no name.
        user = "unknown"
    return f"{user}@{socket.gethostname()}"


def _only_stream(settings: Settings) -> StreamSettings:
    if len(settings.streams) > 1:
        names = ", ".join(stream.name for stream in settings.streams)
        raise UsageError(Problem(None, "the settings hold several streams", f"Give --stream with one of: {names}."))
    return settings.streams[0]
