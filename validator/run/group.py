"""Runs one entry of the settings: an explicit stream, or all topics of a pattern. They share one gate."""

import threading
import time
from collections.abc import Callable, Collection
from functools import partial
from queue import SimpleQueue

from validator.gate.stream import GatedStream
from validator.kafka.admin import Stopped
from validator.kafka.clients import Clients
from validator.kafka.positions import Positions
from validator.kafka.starting import prepare
from validator.ordering import OrderKeeper
from validator.quality.batch import StreamQuality
from validator.quarantine import ExpiryWatch, Watched
from validator.run.reload import Reloader
from validator.run.stream import Stream
from validator.streams.assembly import build_gate, build_stream
from validator.streams.quality import QualitySources
from validator.streams.registering import SchemaRegistrar

# Other threads put calls here for the main thread to make, so that it alone changes which streams run.
Calls = SimpleQueue[Callable[[], None]]


class StreamGroup:
    """Prepares streams in one thread and runs them in another, so that a new topic holds up no other.

    Each thread lasts only as long as it has work. The main thread calls the public methods.
    """

    def __init__(self, clients: Clients, reloader: Reloader, calls: Calls, *, check_cluster: bool) -> None:
        self.entry = clients.stream
        self.streams: dict[str, Stream] = {}
        self._clients, self._calls, self._check_cluster = clients, calls, check_cluster
        # This ends the gate and the preparation. The watch of the quarantine is first allowed to finish its check.
        self._stop, self._abandon = threading.Event(), threading.Event()
        self._schemas = reloader.schemas
        self._prepared: dict[str, Positions] = {}
        self._gate = build_gate(clients, self._prepared, self._stop)
        self._quality = QualitySources(clients.settings, self.entry, lambda: reloader.histories, reloader.schemas)
        self._expiry = ExpiryWatch(clients.settings, self.entry, self._abandon)
        self._order = OrderKeeper(clients.settings, self.entry, lambda: reloader.histories, reloader.schemas)
        self._gate_thread: threading.Thread | None = None
        self._is_preparing = False
        # The streams that the group began with, until one of them has run.
        self._first_streams: set[Stream] | None = None

    @property
    def is_stopping(self) -> bool:
        return self._stop.is_set()

    @property
    def is_idle(self) -> bool:
        return self._gate_thread is None and not self._is_preparing

    def start_due_streams(self, can_start: Callable[[Stream], bool]) -> None:
        if self._is_preparing or self._stop.is_set():
            return
        now = time.monotonic()
        if self._first_streams is None:
            self._first_streams = set(self.streams.values())
        if due := [it for it in self.streams.values() if not it.is_active and it.retry_at <= now and can_start(it)]:
            for stream in due:
                stream.is_active = True
            self._is_preparing = True
            name, is_first = f"{self.entry.name} start", self._first_streams.issuperset(due)
            threading.Thread(target=self._prepare, args=(due, is_first), name=name, daemon=True).start()

    def end(self, stream: Stream) -> None:
        """Takes a stream out of the gate, after the batch in hand."""
        if stream.gated is not None:
            self._gate.remove(stream.gated)

    def stop(self) -> None:
        self._abandon.set()
        self._stop.set()

    def close(self) -> None:
        self._order.close()
        self._expiry.close()
        self._quality.close()

    def _prepare(self, streams: Collection[Stream], is_first: bool) -> None:
        outcomes: dict[Stream, GatedStream | Exception] = {}
        try:
            checks: dict[Stream, StreamQuality] = {}
            for stream in streams:
                try:
                    checks[stream] = self._open(stream)
                except Exception as error:
                    outcomes[stream] = error
            found = self._find_positions(checks, is_first=is_first)
            for stream, quality in checks.items():
                try:
                    outcomes[stream] = self._build(stream, found.get(stream.settings.source), quality)
                except Exception as error:
                    outcomes[stream] = error
        except Exception as error:
            outcomes = dict.fromkeys(streams, error) | outcomes
        self._calls.put(partial(self._run, outcomes))

    def _open(self, stream: Stream) -> StreamQuality:
        settings, validator = stream.settings, stream.snapshot().validator
        # Alerts find a stream's contract and owner by these series, so they must exist while it waits for its brokers.
        stream.metrics.contracts_in_force(validator.contracts)
        quality = stream.resources.enter_context(self._quality.open(settings, validator))
        if not stream.retry_at:
            shown = settings.model_dump(
                include={"source", "valid", "quarantine", "mode", "delivery"}, exclude_none=True
            )
            stream.log.info(
                "stream starting", **shown, group=self._clients.group, instance=self._clients.settings.instance
            )
        return quality

    def _find_positions(self, streams: Collection[Stream], *, is_first: bool) -> dict[str, Positions | Exception]:
        if not (self._check_cluster and streams):
            return {}
        have_run = {stream.settings.source for stream in streams if stream.has_run}
        return prepare(self._clients, [it.settings for it in streams], self._stop, is_first=is_first, have_run=have_run)

    def _build(self, stream: Stream, positions: Positions | Exception | None, quality: StreamQuality) -> GatedStream:
        if isinstance(positions, Exception):
            raise positions

        def on_end(error: Exception | None) -> None:
            self._calls.put(partial(self._ended, stream, error))

        registrar = SchemaRegistrar.of(
            self._schemas,
            lambda reason: stream.log.warning("schema not registered", reason=reason),
            registers=self._clients.settings.create_topics,
        )
        is_ordered = stream.settings.keeps_key_order and positions is not None
        order = stream.resources.enter_context(self._order.open(stream.settings)) if is_ordered else None
        gated = build_stream(
            stream.settings, positions, quality, stream.snapshot, stream.observer, on_end, registrar, order
        )
        if positions is not None:
            self._prepared[stream.settings.source] = positions
        return gated

    def _run(self, outcomes: dict[Stream, GatedStream | Exception]) -> None:
        self._is_preparing = False
        ready: dict[Stream, GatedStream] = {}
        for stream, outcome in outcomes.items():
            if isinstance(outcome, Exception):
                self._ended(stream, outcome)
            elif self._stop.is_set() or not stream.is_wanted:
                self._ended(stream, None)
            else:
                stream.started(outcome)
                ready[stream], self._first_streams = outcome, set()
        self._gate.add(list(ready.values()))
        self._start_gate_if_needed()
        if self._check_cluster and self.entry.valid and self.entry.quarantine:
            self._expiry.add([Watched(stream.settings, stream.metrics.expiry_measured) for stream in ready])

    def _start_gate_if_needed(self) -> None:
        if self._gate_thread is None and any(stream.gated for stream in self.streams.values()):
            self._gate_thread = threading.Thread(target=self._run_gate, name=self.entry.name, daemon=True)
            self._gate_thread.start()

    def _run_gate(self) -> None:
        try:
            self._gate.run(exit_at_end=self._clients.settings.exit_at_end)
        finally:
            self._calls.put(self._gate_ended)

    def _gate_ended(self) -> None:
        self._gate_thread = None
        # A stream may have been added just as the gate ran out of them.
        self._start_gate_if_needed()

    def _ended(self, stream: Stream, error: Exception | None) -> None:
        self._prepared.pop(stream.settings.source, None)
        stream.ended(None if isinstance(error, Stopped) else error)

    def discard(self, stream: Stream) -> None:
        """Forgets a stream that is not active."""
        self._expiry.remove(stream.settings.source)
        del self.streams[stream.settings.name]
