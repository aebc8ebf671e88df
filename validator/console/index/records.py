"""Reads single records back from Kafka, since the index holds only their positions."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from contextlib import suppress

from validator.console.index.database import Row
from validator.console.index.quarantines import IndexedQuarantine
from validator.errors import InfrastructureError
from validator.gate.quarantine_headers import ForeignRecord
from validator.kafka.multi_scan import MultiScanner
from validator.quarantine import QuarantinedRecord

# Reading through this many offsets is quicker than a new fetch.
_MAX_GAP = 1000
# The records that were read last stay in memory up to this size, with each counted as at least a kilobyte or two.
_CACHE_BYTES = 16 * 2**20
_OVERHEAD_BYTES = 2000


class RecordFetcher:
    def __init__(self, scanner: MultiScanner) -> None:
        self._scanner = scanner
        self._lock = threading.Lock()
        self._cache: OrderedDict[tuple[str, str, int, int, int], QuarantinedRecord] = OrderedDict()
        self._cached_bytes = 0

    def fetch(self, quarantine: IndexedQuarantine, rows: Iterable[Row]) -> dict[Row, QuarantinedRecord]:
        """Returns the records, without those that Kafka has deleted meanwhile. Raises `InfrastructureError`."""
        topic = quarantine.topic, quarantine.view.id, quarantine.generation
        found: dict[Row, QuarantinedRecord] = {}
        wanted: defaultdict[int, dict[int, Row]] = defaultdict(dict)
        with self._lock:
            for row in rows:
                if (record := self._cache.get((*topic, row.partition, row.offset))) is not None:
                    found[row] = record
                else:
                    wanted[row.partition][row.offset] = row
            ranges = {partition: _ranges(offsets) for partition, offsets in wanted.items()}
            while unread := {(quarantine.topic, at): left.pop() for at, left in ranges.items() if left}:
                denied = set[str]()
                for (_, partition), messages, _ in self._scanner.read_all(unread, denied):
                    for message in messages:
                        if (at := wanted[partition].get(message.offset())) is not None:
                            with suppress(ForeignRecord):
                                found[at] = QuarantinedRecord.of(partition, message)
                                self._keep((*topic, partition, at.offset), found[at])
                if denied:
                    raise InfrastructureError(f"permission denied: grant Read on topic '{quarantine.topic}'.")
        return found

    def _keep(self, key: tuple[str, str, int, int, int], record: QuarantinedRecord) -> None:
        self._cache[key] = record
        self._cached_bytes += _size(record)
        while self._cached_bytes > _CACHE_BYTES:
            self._cached_bytes -= _size(self._cache.popitem(last=False)[1])


def _size(record: QuarantinedRecord) -> int:
    parts = (record.key, record.value, *(content for _, content in record.headers))
    return _OVERHEAD_BYTES + sum(len(part or b"") for part in parts)


def _ranges(offsets: Iterable[int]) -> list[range]:
    ranges: list[range] = []
    for offset in sorted(offsets):
        start = ranges.pop().start if ranges and offset - ranges[-1].stop <= _MAX_GAP else offset
        ranges.append(range(start, offset + 1))
    return ranges
