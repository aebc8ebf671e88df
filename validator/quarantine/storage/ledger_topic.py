"""Reads the ledger topic, and writes entries in the same transaction as the records that they close.

All commands that write to one ledger share a transactional id, so the brokers fence all but the last to take it. A
command takes the id first and reads the ledger second. So if its commit succeeds, nobody else has closed those records.
"""

import random
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from validator.clock import StopFlag
from validator.errors import InfrastructureError, Problem, UsageError
from validator.gate.quarantine_headers import Origin
from validator.gate.session import Aborted, Confirm, Declined, Refused, SessionLost
from validator.kafka.admin import Stopped
from validator.kafka.checkpoints import checkpoint_topic
from validator.kafka.clients import Clients
from validator.kafka.scan import Extent, Scanner
from validator.kafka.sinks import Fencings, Recompress, Sink, TransactionalSink
from validator.quarantine.storage.ledger import Ledger, Resolution, release_by, write_entries
from validator.quarantine.storage.state import LedgerCheckpoint, state_record
from validator.records import Outgoing
from validator.settings.model import Delivery, Settings, StreamSettings

_MAX_FAILURES = 8
_FIRST_WAIT_SECONDS = 0.5
_MAX_WAIT_SECONDS = 10.0


def ledger_clients(settings: Settings, stream: StreamSettings) -> Clients:
    """Returns clients with the transactional id `validator.<quarantine>.ledger`, whatever the group and instance."""
    stream = stream.model_copy(update={"group": f"validator.{stream.quarantine}"})
    return Clients(settings.model_copy(update={"instance": "ledger"}), stream, expects_fencing=True)


class LedgerLost(UsageError):
    def __init__(self, topic: str, what: str) -> None:
        message = f"the ledger '{topic}' {what}, so records that were replayed or discarded would be open again"
        hint = "Restore it from a copy. If there is none, run `validator quarantine reset-ledger`."
        super().__init__(Problem(None, message, hint))


class LedgerReader:
    """Keeps `ledger` up to date with the topic, and checks that the topic has lost no entry."""

    def __init__(self, scanner: Scanner, topic: str) -> None:
        self.topic = topic
        self.ledger = Ledger()
        # What the ledger must at least hold. It must be read before the ledger, since both keep growing.
        self.expected: LedgerCheckpoint | None = None
        self._scanner = scanner
        self._read_to: dict[int, int] = {}
        self._keys: set[bytes] = set()
        self._last_key = b""
        self._deleted = 0
        self._accepts_deletion = False
        # This is false while an open transaction could hide entries.
        self.settled = True

    def catch_up(self) -> bool:
        """Reads the new entries, and returns whether there were any. Raises `LedgerLost`."""
        extent, expected = self._scanner.extent(self.topic), self.expected
        self.note_extent(extent)
        if not self._accepts_deletion:
            self._require_oldest(expected)
        if any(extent.offsets.get(at, range(0)).stop < offset for at, offset in self._read_to.items()):
            raise InfrastructureError(f"the ledger '{self.topic}' was re-created while this command ran.")
        unread = {at: range(self._read_to.get(at, it.start), it.stop) for at, it in extent.offsets.items()}
        for _, records in self._scanner.read(replace(extent, offsets=unread)):
            self.add((record.key() or b"", record.value()) for record in records)
        self._read_to = {at: offsets.stop for at, offsets in unread.items()}
        if not self._accepts_deletion:
            self.verify(expected)
        return any(unread.values())

    def note_extent(self, extent: Extent) -> None:
        """Notes what `verify` needs to know of the topic. A caller that reads the topic itself uses this and `add`."""
        self._deleted = sum(offsets.start for offsets in extent.offsets.values())
        self.settled = not extent.unsettled

    def verify(self, expected: LedgerCheckpoint | None) -> None:
        """Raises `LedgerLost` unless what has been read holds all that a stream's checkpoint says."""
        self._require_oldest(expected)
        if self.settled and expected is not None and not self._satisfies(expected):
            raise LedgerLost(self.topic, "was re-created, or has lost entries")

    def add(self, entries: Iterable[tuple[bytes, bytes | None]]) -> None:
        for key, value in entries:
            if self.ledger.read(value):
                self._keys.add(key)
                self._last_key = key

    def checkpoint(self, new_keys: Sequence[bytes] = ()) -> LedgerCheckpoint:
        """Describes the ledger as it will be once entries with these keys are written."""
        last_key = new_keys[-1] if new_keys else self._last_key
        entries = len(self._keys) + len(set(new_keys) - self._keys)
        return LedgerCheckpoint(entries=entries, last_key=last_key.decode("latin-1"), deleted=self._deleted)

    def accept_losses(self) -> None:
        self.expected, self._accepts_deletion = None, True

    def _require_oldest(self, expected: LedgerCheckpoint | None) -> None:
        if self._deleted > (expected.deleted if expected else 0):
            raise LedgerLost(self.topic, "has lost its oldest entries")

    def _satisfies(self, checkpoint: LedgerCheckpoint) -> bool:
        has_last = checkpoint.last_key.encode("latin-1", "replace") in self._keys
        return not checkpoint.entries or (has_last and len(self._keys) >= checkpoint.entries)


class LedgerWriter(Protocol):
    """Closes records. A ledger has only one writer at a time."""

    ledger: Ledger

    def acquire(self) -> None:
        """Becomes the ledger's writer, unless it is that already, and brings `ledger` up to date."""

    def commit(
        self,
        origins: Sequence[Origin],
        outputs: Sequence[Outgoing],
        confirm: Confirm = None,
        released: Sequence[Origin] = (),
    ) -> None:
        """Writes the outputs together with the ledger entries that close `origins` and the `released` held records.

        Raises `Refused` if the broker rejects a record. Raises `Aborted` if the commit may have failed: the ledger
        then shows the outcome after the next `acquire`.
        """


class KafkaLedgerWriter:
    """The `LedgerWriter` for Kafka. If another command fences it, it waits for that one to finish and continues."""

    def __init__(
        self,
        clients: Clients,
        reader: LedgerReader,
        resolution: Resolution,
        stop: StopFlag,
        on_wait: Callable[[], None],
        *,
        saves_checkpoint: bool,
    ) -> None:
        """With `saves_checkpoint`, each transaction also writes a `LedgerCheckpoint` to the checkpoint topic."""
        self._saves_checkpoint = saves_checkpoint
        self.ledger = reader.ledger
        self._clients = clients
        self._reader = reader
        self._resolution = resolution
        self._stop = stop
        self._on_wait = on_wait
        self._sink: Sink | None = None
        self._failures = 0

    def acquire(self) -> None:
        while self._sink is None or self._sink.needs_restart:
            self.close()
            if self._failures:
                self._wait_for_other_writer()
            try:
                self._init_producer()
            except SessionLost as lost:
                self._count_failure(lost)

    def commit(
        self,
        origins: Sequence[Origin],
        outputs: Sequence[Outgoing],
        confirm: Confirm = None,
        released: Sequence[Origin] = (),
    ) -> None:
        sink, written = self._sink, _entries(self._resolution, origins, released)
        assert sink is not None
        entries: list[Outgoing] = [(self._reader.topic, 0, key, value, 0, None) for key, value in written]
        checkpoint = self._reader.checkpoint([key for key, _ in written])
        checkpoints = [state_record(self._clients.stream, checkpoint)] if self._saves_checkpoint else []
        try:
            if isinstance(sink, TransactionalSink):
                sink.commit([*outputs, *entries, *checkpoints], [], None, confirm)
            else:
                # In this order a crash can repeat a record, but not lose one.
                for records in (outputs, entries, checkpoints):
                    sink.write(records)
        except (Declined, Recompress):
            raise
        except (Aborted, SessionLost) as failure:
            self._count_failure(failure)
            raise Aborted(str(failure)) from None
        self._failures = 0
        self._reader.add(written)

    def close(self) -> None:
        if self._sink is not None:
            self._sink.close()
            self._sink = None

    def _init_producer(self) -> None:
        clients = self._clients
        if clients.stream.delivery is Delivery.EXACTLY_ONCE:
            # A new `Fencings` has no history, so a second process with the same id is never reported as a mistake.
            self._sink = sink = TransactionalSink(clients, self._stop, Fencings(clients))
            valid = clients.stream.valid or ""
            sink.load_metadata(
                [self._reader.topic, valid, *([checkpoint_topic(valid)] if self._saves_checkpoint else [])]
            )
            sink.start()
        else:
            self._sink = Sink(clients, self._stop)
        self._reader.catch_up()
        if not self._reader.settled:
            raise SessionLost(f"another transaction on '{self._reader.topic}' is still open")

    def _count_failure(self, failure: Exception) -> None:
        self.close()
        self._failures += 1
        if self._failures >= _MAX_FAILURES:
            reason = str(failure).partition(". ")[0]
            raise InfrastructureError(f"cannot commit: {reason}. Run the command again; it goes on where it stopped.")

    def _wait_for_other_writer(self) -> None:
        """Waits until the ledger stops growing.

        The wait is random, so that of two competing commands one starts first and the other sees its entries.
        """
        seconds = min(_FIRST_WAIT_SECONDS * 2**self._failures, _MAX_WAIT_SECONDS) * random.uniform(0.5, 1)
        self._on_wait()
        self._reader.catch_up()
        while not self._stop.wait(seconds):
            if not self._reader.catch_up():
                return
        raise Stopped


class DryRunLedgerWriter:
    """The `LedgerWriter` for a dry run. It closes records only in this process's copy of the ledger."""

    def __init__(self, ledger: Ledger, resolution: Resolution) -> None:
        self.ledger = ledger
        self._resolution = resolution

    def acquire(self) -> None:
        """Takes no transactional id, so that a dry run never fences a real replay."""

    def commit(
        self,
        origins: Sequence[Origin],
        outputs: Sequence[Outgoing],
        confirm: Confirm = None,
        released: Sequence[Origin] = (),
    ) -> None:
        for _, value in _entries(self._resolution, origins, released):
            self.ledger.read(value)


def _entries(
    resolution: Resolution, origins: Sequence[Origin], released: Sequence[Origin]
) -> list[tuple[bytes, bytes]]:
    return [*write_entries(resolution, origins), *write_entries(release_by(resolution), released)]


def close_open(writer: LedgerWriter, origins: Collection[Origin]) -> None:
    """Closes those of the records that are still open, without sending them."""
    while True:
        writer.acquire()
        still_open = [origin for origin in dict.fromkeys(origins) if writer.ledger.resolution_of(origin) is None]
        try:
            return writer.commit(still_open, []) if still_open else None
        except Aborted:
            continue
        except Refused as refusal:
            raise InfrastructureError(f"the ledger's topic refuses an entry: {refusal}.") from None
