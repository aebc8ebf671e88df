"""The gate's background thread for the quarantine.

At the start it stores the gate's settings for the quarantine commands. Then, if the quarantine topic has a retention
limit, it warns before Kafka deletes a record that is still open.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain

import structlog
from structlog.typing import FilteringBoundLogger

from validator.errors import InfrastructureError, UsageError
from validator.gate.quarantine_headers import Origin
from validator.kafka.admin import Stopped
from validator.kafka.checkpoints import QuarantineCount, count_record
from validator.quarantine.storage.origins import OriginMap
from validator.quarantine.storage.records import State
from validator.quarantine.storage.state import settings_to_record, state_record
from validator.quarantine.storage.store import Retention, Store, open_store
from validator.settings.model import Settings, StreamSettings

_CHECK_INTERVAL_SECONDS = 60.0
# The alert ValidatorQuarantineExpiring has the same threshold.
_WARNING_SECONDS = 24 * 3600
_HINT = "Replay or discard the open records, or set the topic's retention.ms and retention.bytes to -1."


class OldestOpen:
    """Finds the oldest open record. It reads each partition only up to its first open record, and never twice."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # The offset of each partition's first open record, or its end offset if it had none.
        self._cursors: dict[int, int] = {}
        self._found: dict[int, tuple[Origin, int]] = {}
        # The partitions in which the last check found that an open record had been deleted.
        self.lost_in: list[int] = []

    def expiry_seconds(self) -> float | None:
        """Returns the epoch time at which retention can delete the oldest open record, or None if it never can."""
        store = self._store
        # The ledger is read second, so that it accounts for every record that a purge has removed from the extent.
        extent, self.lost_in = store.extent(), []
        store.read_ledger()
        for partition, offsets in extent.offsets.items():
            cursor, found = self._cursors.get(partition, 0), self._found.pop(partition, None)
            if found and store.ledger.state_of(found[0]) is State.OPEN:
                if cursor in offsets:
                    self._found[partition] = found
                    continue
                self.lost_in.append(partition)
            # A cursor beyond the end is from before the topic was re-created.
            unread = range(max(cursor, offsets.start) if cursor <= offsets.stop else offsets.start, offsets.stop)
            with closing(store.open_records(replace(extent, offsets={partition: unread}))) as records:  # type: ignore[type-var]
                first = next(records, None)
            self._cursors[partition] = offsets.stop if first is None else first.offset
            if first is not None:
                self._found[partition] = first.evidence.origin, first.stored_ms
        ends_ms = store.retention.ends_ms(min((stored_ms for _, stored_ms in self._found.values()), default=None))
        return None if ends_ms is None else ends_ms / 1000


@contextmanager
def watching_expiry(
    settings: Settings,
    stream: StreamSettings,
    show: Callable[[float | None], None],
    stop: threading.Event | None = None,
) -> Iterator[None]:
    """Runs the thread while the block is open, and passes each result of `expiry_seconds` to `show`.

    It checks at least once, even if the stream ends at once, unless `stop` is set. A failure is only logged.
    """
    done, log = threading.Event(), structlog.get_logger().bind(stream=stream.name)

    def watch() -> None:
        last_error, is_recorded = "", False
        while True:
            try:
                with open_store(settings, stream, stop=stop) as store:
                    if not is_recorded:
                        _record_at_start(store, stream)
                        is_recorded = True
                    oldest = OldestOpen(store)
                    while True:
                        show(_check_expiry(store, oldest, log))
                        last_error = ""
                        if done.wait(_CHECK_INTERVAL_SECONDS):
                            return
            except Stopped:
                return
            except (UsageError, InfrastructureError) as error:
                if last_error != (last_error := str(error)):
                    log.warning("quarantine not watched", reason=last_error)
            if done.wait(_CHECK_INTERVAL_SECONDS):
                return

    thread = threading.Thread(target=watch, name=f"{stream.name} expiry", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _check_expiry(store: Store, oldest: OldestOpen, log: FilteringBoundLogger) -> float | None:
    # The retention is read each time, since raising it is the quickest answer to the warning.
    store.read_retention()
    if store.retention == Retention():
        return None
    expiry = oldest.expiry_seconds()
    if oldest.lost_in:
        log.error("open records expired", topic=store.name, partitions=oldest.lost_in, reason=_HINT)
    if expiry is not None and expiry - time.time() < _WARNING_SECONDS:
        at = datetime.fromtimestamp(max(expiry, 0), UTC).isoformat(timespec="seconds")
        log.warning("open records will expire", topic=store.name, at=at, reason=_HINT)
    _count_older_records(store)
    return expiry


def _record_at_start(store: Store, stream: StreamSettings) -> None:
    settings = settings_to_record(stream, create_topics=store.clients.settings.create_topics)
    if settings != store.state.gate:
        store.save([state_record(stream, settings)])
    if store.state.checkpoint is None and store.state_failure is None:
        # A gate may lack the permission to read the ledger. The next replay or discard then saves the checkpoint.
        with suppress(InfrastructureError, UsageError):
            store.read_ledger()
            store.save_first_checkpoint()


def _count_older_records(store: Store) -> None:
    """Counts, once, the records that were quarantined before the gate kept counts, so that their expiry shows too."""
    if any(not count.source_id for count in store.state.counts):
        return
    # The counts are read second, so that they cover every record of the extent that a counting gate wrote.
    extent = store.extent()
    store.read_state()
    store.read_ledger(must_verify=True)
    counted_from: dict[int, int] = {}
    for count in store.state.counts:
        counted_from[count.partition] = min(count.first_offset, counted_from.get(count.partition, count.first_offset))
    seen, records, ends = OriginMap(), Counter({0: 0}), Counter[int]()
    for origin in chain((record.evidence.origin for record in store.open_records(extent)), store.ledger.origins()):
        is_older = origin.topic == store.source and origin.offset < counted_from.get(origin.partition, 2**63)
        if is_older and seen.get(origin) is None:
            seen.put(origin, 0)
            records[origin.partition] += 1
            ends[origin.partition] = max(ends[origin.partition], origin.offset + 1)
    # Partition 0 gets a count even if it is zero, which shows that this has been done.
    counts = [
        QuarantineCount(
            quarantine=store.name,
            source=store.source,
            source_id="",
            partition=partition,
            first_offset=0,
            end_offset=ends[partition],
            records=number,
            since_ms=0,
        )
        for partition, number in records.items()
    ]
    store.save([count_record(store.clients.stream.valid or "", count) for count in counts])
    store.state.counts += counts
