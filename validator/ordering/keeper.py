"""The two threads that keep the keys of a gate's streams in order, however many streams there are."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, cached_property, partial
from queue import SimpleQueue

import structlog

from validator.contract.history import ContractSet, History
from validator.formats.writer_schemas import WriterSchemas
from validator.kafka.admin import Stopped
from validator.kafka.clients import Clients
from validator.kafka.scan import Scanner
from validator.ordering.follower import Follower
from validator.ordering.releaser import Releaser, safe_reason
from validator.ordering.stream import OrderedStream
from validator.quarantine import ChangeReader, Job, QuarantineAdmin, Store, ledger_clients, no_progress
from validator.settings.model import Settings, StreamSettings
from validator.streams.validators import read_options, validator_for

# A quarantine topic is read this often while it has open records, and otherwise only after an assignment.
_READ_EVERY_SECONDS = 1.0
_JOIN_SECONDS = 2.0


class OrderKeeper:
    """Reads the quarantine topics in one thread and releases in another. Both start with the first ordered stream."""

    def __init__(
        self,
        settings: Settings,
        entry: StreamSettings,
        histories: Callable[[], Mapping[str, History]],
        schemas: WriterSchemas | None,
    ) -> None:
        self._settings, self._entry, self._histories, self._schemas = settings, entry, histories, schemas
        self._streams: dict[OrderedStream, Releaser] = {}
        self._followers: dict[str, Follower] = {}
        # Streams are opened and closed in different threads.
        self._changing = threading.Lock()
        self._releases: SimpleQueue[Releaser | None] = SimpleQueue()
        self._changes: dict[OrderedStream, tuple[float, ChangeReader]] = {}
        self._clients = ExitStack()
        self._stop, self._wake = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=work, name=f"{entry.name} {name}", daemon=True)
            for name, work in (("order", self._keep_reading), ("release", self._keep_releasing))
        ]

    @contextmanager
    def open(self, settings: StreamSettings) -> Iterator[OrderedStream]:
        topic = settings.quarantine or ""
        with self._changing:
            follower = self._followers.setdefault(topic, Follower(topic, self._wake.set))
            stream = OrderedStream(settings, follower, read_options(settings, self._schemas))
            self._streams[stream] = Releaser(stream, partial(self._job, settings), self._settings.instance)
            for thread in self._threads:
                if thread.ident is None:
                    thread.start()
        try:
            yield stream
        finally:
            with self._changing:
                del self._streams[stream]
                if not any(other.follower is follower for other in self._streams):
                    del self._followers[topic]

    def close(self) -> None:
        """Ends both threads. A release that is cut short is aborted, and the partition's next owner repeats it."""
        self._stop.set()
        self._wake.set()
        self._releases.put(None)
        for thread in self._threads:
            if thread.ident is not None:
                thread.join(_JOIN_SECONDS)

    def _keep_releasing(self) -> None:
        for releaser in iter(self._releases.get, None):
            if not self._stop.is_set():
                releaser.run()

    def _keep_reading(self) -> None:
        due_at = 0.0
        with suppress(Stopped), self._clients:
            while not self._stop.is_set():
                self._wake.clear()
                is_due = time.monotonic() >= due_at
                for follower in self._by_follower():
                    if follower.is_behind or (is_due and follower.has_open_records):
                        self._read(follower)
                if is_due:
                    due_at = time.monotonic() + _READ_EVERY_SECONDS
                self._wake.wait(due_at - time.monotonic())

    def _by_follower(self) -> dict[Follower, dict[OrderedStream, Releaser]]:
        grouped: dict[Follower, dict[OrderedStream, Releaser]] = defaultdict(dict)
        with self._changing:
            for stream, releaser in self._streams.items():
                grouped[stream.follower][stream] = releaser
        return grouped

    def _read(self, follower: Follower) -> None:
        # The streams are listed only once the reading is under way, so that it has all that were known when it began.
        @cache
        def streams() -> dict[str, OrderedStream]:
            return {stream.settings.source: stream for stream in self._by_follower()[follower]}

        def open_store() -> Store:
            settings = next((it.settings for it in streams().values()), self._entry)
            clients = ledger_clients(self._settings, settings)
            return Store(clients, self._scanner, no_progress, self._stop, check_cluster=True, admin=self._admin)

        try:
            changes_of = cache(lambda source: self._changes_of(streams()[source]) if source in streams() else None)
            follower.read(self._admin, self._scanner.extent, open_store, changes_of)
        except Stopped:
            raise
        except Exception as error:
            self._admin.reconnect()
            if (reason := safe_reason(error)) != follower.failure:
                follower.failure = reason
                structlog.get_logger().warning("quarantine not read", topic=follower.topic, reason=reason)
            return
        for stream, releaser in self._by_follower()[follower].items():
            stream.measure()
            if releaser.is_due():
                releaser.is_running.set()
                self._releases.put(releaser)

    def _changes_of(self, stream: OrderedStream) -> ChangeReader:
        """Returns this thread's own reader of primary keys, since a validator serves only one thread."""
        if self._changes.get(stream, (None,))[0] != (reloaded_at := stream.reloaded_at):
            settings = stream.settings
            validator = validator_for(settings, self._histories(), self._schemas, reads_source=False)
            self._changes = {known: it for known, it in self._changes.items() if known in self._streams}
            self._changes[stream] = (
                reloaded_at,
                ChangeReader(settings, validator, read_options(settings, self._schemas)),
            )
        return self._changes[stream][1]

    def _job(self, stream: StreamSettings) -> Job:
        settings = self._settings.model_copy(update={"streams": (stream,), "patterns": ()})
        return Job(settings, stop=self._stop, contracts=ContractSet.of(self._histories()))

    @cached_property
    def _scanner(self) -> Scanner:
        return self._clients.enter_context(closing(Scanner.of(self._settings)))

    @cached_property
    def _admin(self) -> QuarantineAdmin:
        return self._clients.enter_context(closing(QuarantineAdmin(Clients(self._settings, self._entry), self._stop)))
