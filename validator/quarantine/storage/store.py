"""One stream's quarantine topic with its ledger: which records it holds, and which of them are still open."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

from validator.errors import InfrastructureError, Problem, UsageError
from validator.gate.quarantine_headers import ForeignRecord
from validator.gate.session import Aborted, Refused, SessionLost
from validator.kafka.admin import Admin, Stopped, Topic
from validator.kafka.checkpoints import checkpoint_topic
from validator.kafka.clients import Clients, PermissionDenied, denied
from validator.kafka.scan import Extent, MissingTopic, Scanner
from validator.kafka.sinks import Sink
from validator.kafka.stream_topics import create_checkpoint_topic
from validator.kafka.topic_settings import durability_settings
from validator.quarantine.storage.ledger import ledger_topic
from validator.quarantine.storage.ledger_topic import LedgerLost, LedgerReader, ledger_clients
from validator.quarantine.storage.records import Quarantined, State
from validator.quarantine.storage.state import QuarantineState, read_state, state_record
from validator.records import Outgoing, Record
from validator.settings.model import Delivery, Settings, StreamSettings

# What is being done, how much of it is done, and out of how much.
Progress = Callable[[str, int, int], None]
_MAX_NAME = 249
_FOR_EVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


def no_progress(_task: str, _done: int, _total: int) -> None:
    pass


@dataclass
class Skipped:
    """What a reading of the quarantine topic passed over."""

    # Records that the gate did not write, by what gives them away.
    foreign: Counter[str] = field(default_factory=Counter)
    first_foreign: tuple[int, int] | None = None
    # Records of other streams that share the topic.
    other_streams: int = 0
    # Partitions that were read only up to a transaction that is still open.
    unsettled: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Retention:
    """How long the quarantine topic keeps a record. None: it sets no such limit, or does not say."""

    ms: int | None = None
    bytes: int | None = None

    def ends_ms(self, stored_ms: int | None) -> int | None:
        return None if stored_ms is None or self.ms is None else stored_ms + self.ms


class Store:
    """Needs no contract. Its methods raise `UsageError` or `InfrastructureError`, and `Stopped` once `stop` is set."""

    def __init__(
        self, clients: Clients, scanner: Scanner, progress: Progress, stop: threading.Event, *, check_cluster: bool
    ) -> None:
        self.clients = clients
        self.scanner = scanner
        self.progress = progress
        self.stop = stop
        self.source, self.name = clients.stream.source, clients.stream.quarantine or ""
        self.reader = LedgerReader(scanner, ledger_topic(self.name))
        self.ledger = self.reader.ledger
        self.skipped = Skipped()
        # The embedded broker answers few admin calls, and makes any topic that it is asked about.
        self._check_cluster = check_cluster
        self.retention = Retention()
        self.state = QuarantineState()
        # Why the state could not be read. A command that closes nothing goes on without it.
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
        settings = self.admin.existing(self.name).settings
        limits = (int(settings.get(name, -1)) for name in ("retention.ms", "retention.bytes"))
        self.retention = Retention(*(limit if limit >= 0 else None for limit in limits))

    def read_state(self) -> None:
        try:
            self.state, self.state_failure = read_state(self.scanner, self.clients.stream), None
        except MissingTopic:
            return
        except InfrastructureError as failure:
            self.state_failure = failure
        self.reader.expected = self.state.mark

    def find_ledger(self, *, create: bool) -> bool:
        """Raises `LedgerLost` if there is none although the stream has had one."""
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
        """For a command that closes nothing. Until the first that does there is no ledger, and all is open."""
        self.progress("Reading the ledger", 0, 0)
        if must_verify:
            self._require_state()
        if self.find_ledger(create=False):
            self.reader.catch_up()

    def mark_unmarked_ledger(self) -> None:
        """Records what a ledger holds that was written before ledgers had marks, so that its loss is noticed too."""
        if self._check_cluster and self.state.mark is None and (mark := self.reader.mark()).entries:
            self.save([state_record(self.clients.stream, mark)])

    def save(self, records: Sequence[Outgoing]) -> None:
        """Writes to the checkpoint topic outside any transaction, and so disturbs no replay."""
        stream = self.clients.stream.model_copy(update={"delivery": Delivery.AT_LEAST_ONCE})
        with closing(Sink(Clients(self.clients.settings, stream), self.stop)) as sink:
            try:
                sink.write(records)
            except (Aborted, Refused, SessionLost) as failure:
                raise InfrastructureError(f"cannot write to '{records[0][0]}': {failure}. Try again.") from None

    def extent(self) -> Extent:
        return self.scanner.extent(self.name)

    def records(self, extent: Extent, task: str) -> Iterator[tuple[Quarantined, State]]:
        """The stream's own, in order within each partition. `skipped` counts the rest."""
        self.skipped = skipped = Skipped(unsettled=extent.unsettled)
        state_of = self.ledger.state_of
        for partition, run in self.runs(extent, task):
            for message in run:
                try:
                    record = Quarantined.of(partition, message)
                except ForeignRecord as foreign:
                    skipped.foreign[str(foreign)] += 1
                    skipped.first_foreign = skipped.first_foreign or (partition, message.offset())
                    continue
                if record.evidence.origin.topic == self.source:
                    yield record, state_of(record.evidence.origin)
                else:
                    skipped.other_streams += 1

    def open_records(self, extent: Extent, task: str = "Reading the quarantine") -> Iterator[Quarantined]:
        return (record for record, state in self.records(extent, task) if state is State.OPEN)

    def runs(self, extent: Extent, task: str) -> Iterator[tuple[int, list[Record]]]:
        """`Scanner.read`, with progress and an ear for `stop`."""
        reached, done = {partition: offsets.start for partition, offsets in extent.offsets.items()}, 0
        with closing(self.scanner.read(extent)) as runs:
            for partition, run in runs:
                if self.stop.is_set():
                    raise Stopped
                self.progress(task, done, extent.size)
                yield partition, run
                done += run[-1].offset() + 1 - reached[partition]
                reached[partition] = run[-1].offset() + 1

    def _require_state(self) -> None:
        if self.state_failure is not None:
            raise self.state_failure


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
        raise UsageError(Problem(None, message, "Give the --valid and --quarantine topics that the gate runs with."))
    with closing(Scanner.of(settings)) as scanner:
        clients = ledger_clients(settings, stream)
        yield Store(clients, scanner, progress, stop or threading.Event(), check_cluster=check_cluster)


class QuarantineAdmin(Admin):
    def existing(self, name: str) -> Topic:
        if (topic := self.topic(name)) is None:
            raise MissingTopic(name)
        return topic

    def ledger(self, name: str, *, create: bool) -> Topic | None:
        """Refuses a ledger that could forget an entry, since its records would then be sent again."""
        if len(name) > _MAX_NAME:
            message = "the quarantine topic's name is too long to have a ledger beside it"
            raise UsageError(Problem(None, message, "Use a shorter one: a name holds 249 characters with '.ledger'."))
        topic = self.topic(name)
        if topic is None and create:
            # The checkpoint topic has the source's replication, and reading its settings needs no further permission.
            model = self.checkpoints()
            topic = self._create_like(model, name, 1, durability_settings(model) | _FOR_EVER)
        if topic is None:
            return None
        if create:
            require_write(topic)
        if not topic.settings:
            raise InfrastructureError(f"cannot tell whether '{name}' keeps its entries. Grant DescribeConfigs on it.")
        limits = [f"{key}={topic.settings.get(key)}" for key in _FOR_EVER if _limits(topic, key)]
        if limits and "delete" in topic.settings.get("cleanup.policy", "delete"):
            message = f"the ledger '{name}' has {' and '.join(limits)}, so it would forget what was already replayed"
            raise UsageError(Problem(None, message, "Set its retention.ms and retention.bytes to -1."))
        return topic

    def checkpoints(self) -> Topic:
        """The topic that records what the ledger holds. It is missing until a gate of this release has run."""
        name = checkpoint_topic(self._clients.stream.valid or "")
        if (topic := self.topic(name)) is None:
            model = self._source_or_quarantine()
            topic = create_checkpoint_topic(partial(self._create_like, model), name, model)
        require_write(topic)
        return topic

    def _source_or_quarantine(self) -> Topic:
        stream = self._clients.stream
        with suppress(PermissionDenied, MissingTopic):
            return self.existing(stream.source)
        return self.existing(stream.quarantine or "")

    def _create_like(self, model: Topic, name: str, partitions: int, settings: Mapping[str, str]) -> Topic:
        self.create(name, partitions, settings, replicas=model.replicas)
        if (topic := self.topic(name, just_made=True)) is None:
            raise InfrastructureError(f"topic '{name}' was created, but the brokers do not know of it. Try again.")
        return topic

    def _operation_on(self, topic: str) -> str:
        """Unlike the gate, these commands read the quarantine topic and its ledger."""
        return "Write" if topic == self._clients.stream.valid else "Read"


def require_write(topic: Topic) -> None:
    """Asked beforehand, since a failed transaction does not say which of its topics was denied."""
    if topic.operations is not None and topic.operations.isdisjoint({"WRITE", "ALL"}):
        raise denied(f"Write on topic '{topic.name}'")


def _limits(topic: Topic, key: str) -> bool:
    return key.startswith("retention") and not topic.settings.get(key, "").startswith("-")
