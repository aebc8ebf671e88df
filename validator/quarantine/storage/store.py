"""One stream's quarantine topic with its ledger: which records it holds, and which of them are still open."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from validator.errors import InfrastructureError, Problem, UsageError
from validator.gate.quarantine_headers import ForeignRecord
from validator.gate.session import Aborted, Refused, SessionLost
from validator.kafka.admin import Stopped, Topic
from validator.kafka.checkpoint_log import ABORT_DELAY_SECONDS
from validator.kafka.clients import Clients
from validator.kafka.scan import Extent, MissingTopic, Scanner
from validator.kafka.sinks import Sink
from validator.quarantine.storage.admin import QuarantineAdmin
from validator.quarantine.storage.ledger import Outcome, Resolution, ledger_topic, write_note
from validator.quarantine.storage.ledger_topic import LedgerLost, LedgerReader, ledger_clients
from validator.quarantine.storage.records import QuarantinedRecord, State
from validator.quarantine.storage.state import QuarantineState, read_state, state_record
from validator.records import Outgoing, Record
from validator.settings.model import Delivery, Settings, StreamSettings

# A progress callback gets the name of the task, the amount done and the total.
Progress = Callable[[str, int, int], None]


def no_progress(_task: str, _done: int, _total: int) -> None:
    pass


@dataclass
class Skipped:
    """What a scan of the quarantine topic left out."""

    # The records that the gate did not write, counted by the reason that shows it.
    foreign: Counter[str] = field(default_factory=Counter)
    first_foreign: tuple[int, int] | None = None
    # Records of other streams that share the topic.
    other_streams: int = 0
    # Partitions that were read only up to a transaction that is still open.
    unsettled: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Retention:
    """The quarantine topic's retention.ms and retention.bytes. Each is None if it is unlimited or unknown."""

    ms: int | None = None
    bytes: int | None = None

    @classmethod
    def of(cls, topic: Topic) -> "Retention":
        limits = (int(topic.settings.get(name, -1)) for name in ("retention.ms", "retention.bytes"))
        return cls(*(limit if limit >= 0 else None for limit in limits))

    def ends_ms(self, stored_ms: int | None) -> int | None:
        return None if stored_ms is None or self.ms is None else stored_ms + self.ms


class Store:
    """Reads one stream's quarantine topic, ledger and stored state.

    Its methods raise `UsageError` or `InfrastructureError`, and `Stopped` once `stop` is set.
    """

    def __init__(
        self,
        clients: Clients,
        scanner: Scanner,
        progress: Progress,
        stop: threading.Event,
        *,
        check_cluster: bool,
        admin: QuarantineAdmin | None = None,
    ) -> None:
        if admin is not None:
            self.admin = admin
        self.clients = clients
        self.scanner = scanner
        self.progress = progress
        self.stop = stop
        self.source, self.name = clients.stream.source, clients.stream.quarantine or ""
        self.reader = LedgerReader(scanner, ledger_topic(self.name))
        self.ledger = self.reader.ledger
        self.skipped = Skipped()
        # This is false for the demo's mock broker, which supports few admin requests and auto-creates every topic.
        self._check_cluster = check_cluster
        self.retention = Retention()
        self.state = QuarantineState()
        # Why the state could not be read. A command that closes no record continues without it.
        self.state_failure: InfrastructureError | None = None
        if check_cluster:
            self.admin.connect()
            self.read_retention()
            self.read_state()

    @cached_property
    def admin(self) -> QuarantineAdmin:
        return QuarantineAdmin(self.clients, self.stop)

    def topic(self, name: str) -> Topic:
        if self._check_cluster:
            return self.admin.existing(name)
        return Topic(name, len(self.scanner.extent(name).offsets), None, {})

    def read_retention(self) -> None:
        self.retention = Retention.of(self.admin.existing(self.name))

    def read_state(self) -> None:
        try:
            self.state, self.state_failure = read_state(self.scanner, self.clients.stream), None
        except MissingTopic:
            return
        except InfrastructureError as failure:
            self.state_failure = failure
        self.reader.expected = self.state.checkpoint

    def find_ledger(self, *, create: bool) -> bool:
        """Returns whether the ledger topic exists. Raises `LedgerLost` if it had entries and was deleted."""
        if not self._check_cluster:
            return True
        topic, expected = self.reader.topic, self.reader.expected
        if expected is not None and expected.entries and self.admin.topic(topic) is None:
            raise LedgerLost(topic, "was deleted")
        if create:
            self._require_state()
            self.admin.checkpoints()
        return self.admin.ledger(topic, create=create) is not None

    def read_ledger(self, *, must_verify: bool = False) -> None:
        """Reads the ledger without taking the transactional id. If there is no ledger yet, every record is open.

        With `must_verify`, it fails if the checkpoint topic could not be read to show that the ledger is complete.
        """
        self.progress("Reading the ledger", 0, 0)
        if must_verify:
            self._require_state()
        if self.find_ledger(create=False):
            self.reader.catch_up()

    def save_first_checkpoint(self) -> None:
        """Saves a checkpoint for a ledger that an older release wrote without one, so that its loss is noticed too."""
        if self._check_cluster and self.state.checkpoint is None and (checkpoint := self.reader.checkpoint()).entries:
            self.save([state_record(self.clients.stream, checkpoint)])

    def save(self, records: Sequence[Outgoing]) -> None:
        save_state(self.clients, records, self.stop)

    def save_note(self, resolution: Resolution, outcome: Outcome, *, is_checked: bool = False) -> None:
        """Adds a note to the ledger. Unless the ledger `is_checked` already, it is checked or created first."""
        if self._check_cluster and not is_checked:
            # A ledger that was deleted must not be created again here, since that would hide how it was lost.
            self.find_ledger(create=False)
            self.admin.ledger(self.reader.topic, create=True)
        key, value = write_note(resolution, self.source, outcome)
        # A command that was stopped still has to say so in the ledger, so this does not watch `stop`.
        save_state(self.clients, [(self.reader.topic, 0, key, value, 0, None)], threading.Event())

    def extent(self) -> Extent:
        return self.scanner.extent(self.name)

    def settled_extent(self, topic: str) -> Extent:
        """Returns a topic's offsets once no open transaction hides a committed record."""
        deadline = time.monotonic() + self.clients.stream.transaction_timeout.total_seconds() + ABORT_DELAY_SECONDS
        while (extent := self.scanner.extent(topic)).unsettled:
            self.progress(f"Waiting for a transaction on {topic} to end", 0, 0)
            if self.stop.is_set():
                raise Stopped
            if time.monotonic() > deadline:
                message = f"an open transaction on '{topic}' could hide later records of the same keys"
                raise InfrastructureError(f"{message}. Run the command again once it has ended.")
        return extent

    def records(self, extent: Extent, task: str) -> Iterator[tuple[QuarantinedRecord, State]]:
        """Yields this stream's records with their state, in order within each partition. `skipped` counts the rest."""
        self.skipped = skipped = Skipped(unsettled=extent.unsettled)
        state_of = self.ledger.state_of
        for partition, run in self.scan(extent, task):
            for message in run:
                try:
                    record = QuarantinedRecord.of(partition, message)
                except ForeignRecord as foreign:
                    skipped.foreign[str(foreign)] += 1
                    skipped.first_foreign = skipped.first_foreign or (partition, message.offset())
                    continue
                if record.evidence.origin.topic == self.source:
                    yield record, state_of(record.evidence.origin)
                else:
                    skipped.other_streams += 1

    def open_records(self, extent: Extent, task: str = "Reading the quarantine") -> Iterator[QuarantinedRecord]:
        return (record for record, state in self.records(extent, task) if state is State.OPEN)

    def scan(self, extent: Extent, task: str) -> Iterator[tuple[int, list[Record]]]:
        """Works like `Scanner.read`, but also reports progress and raises `Stopped` once `stop` is set."""
        reached, done = {partition: offsets.start for partition, offsets in extent.offsets.items()}, 0
        with closing(self.scanner.read(extent)) as batches:
            for partition, run in batches:
                if self.stop.is_set():
                    raise Stopped
                self.progress(task, done, extent.size)
                yield partition, run
                done += run[-1].offset() + 1 - reached[partition]
                reached[partition] = run[-1].offset() + 1

    def _require_state(self) -> None:
        if self.state_failure is not None:
            raise self.state_failure


def save_state(clients: Clients, records: Sequence[Outgoing], stop: threading.Event) -> None:
    """Writes to checkpoint topics or a ledger without a transaction, so that it fences no running replay."""
    stream = clients.stream.model_copy(update={"delivery": Delivery.AT_LEAST_ONCE})
    with closing(Sink(Clients(clients.settings, stream), stop)) as sink:
        try:
            # Without the metadata the producer would wait a second before it sends.
            sink.load_metadata([records[0][0]])
            sink.write(records)
        except (Aborted, Refused, SessionLost) as failure:
            raise InfrastructureError(f"cannot write to '{records[0][0]}': {failure}. Try again.") from None


@contextmanager
def open_store(
    settings: Settings,
    stream: StreamSettings,
    progress: Progress = no_progress,
    stop: threading.Event | None = None,
    *,
    check_cluster: bool = True,
) -> Iterator[Store]:
    if stream.quarantine is None or stream.valid is None:
        message = f"stream '{stream.name}' has no quarantine"
        raise UsageError(Problem(None, message, "Give the --valid and --quarantine topics that the gate batches with."))
    with closing(Scanner.of(settings)) as scanner:
        clients = ledger_clients(settings, stream)
        yield Store(clients, scanner, progress, stop or threading.Event(), check_cluster=check_cluster)
