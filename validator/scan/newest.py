"""Finds a topic's newest records, by timestamp across its partitions.

Offsets cannot tell where those begin: one partition may be busier than another, and transaction markers, aborted
records and compaction leave gaps. So each partition is read backwards from its end, in steps that double.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from heapq import merge
from itertools import islice

from validator.kafka.scan import Extent, Scanner
from validator.records import Record

# A topic's records are kept up to this size. Beyond it they are read a second time, so that memory stays bounded.
_MAX_KEPT_BYTES = 16 * 2**20
# This stands for the client's own memory for a record, and for its headers.
_BYTES_PER_RECORD = 500
# The first step reads this many times a partition's even share, which mostly makes a second step needless.
_MARGIN = 1.2
_SETTLE_SECONDS = 1.0

Runs = Iterable[tuple[int, list[Record]]]


@dataclass
class _Tail:
    """The part of a partition that has been read."""

    number: int
    unread: range
    step: int
    # The timestamp, offset and partition of each record, the last one first.
    places: list[tuple[int, int, int]] = field(default_factory=list)


class NewestRecords:
    """The newest `count` records of a topic, or all of them if `count` is None."""

    def __init__(self, scanner: Scanner, topic: str, count: int | None) -> None:
        self._scanner = scanner
        self.extent = scanner.extent(topic, settle_seconds=_SETTLE_SECONDS)
        self._kept: dict[int, list[Record]] | None = None
        self._kept_bytes = 0
        if count is not None:
            self._kept = {}
            self._narrow(count)

    def runs(self) -> Runs:
        """Returns runs of consecutive records, each with its partition, in the order of each partition."""
        if self._kept is None:
            return self._scanner.read(self.extent)
        offsets = self.extent.offsets
        return [(at, [it for it in records if it.offset() in offsets[at]]) for at, records in self._kept.items()]

    def _narrow(self, count: int) -> None:
        filled = {number: offsets for number, offsets in self.extent.offsets.items() if offsets}
        step = count if self.extent.size <= count else min(count, math.ceil(_MARGIN * count / len(filled)))
        tails = short = [_Tail(number, offsets, step) for number, offsets in filled.items()]
        starts: dict[int, int] = {}
        while short:
            self._read_back(short)
            newest = list(islice(merge(*(tail.places for tail in tails), key=_timestamp, reverse=True), count))
            starts = {number: offset for _, offset, number in newest}
            # A partition may hold more of the newest records if all that was read of it is among them.
            oldest_ms = newest[-1][0] if len(newest) == count else -math.inf
            short = [it for it in tails if it.unread and _may_hold_more(it, starts.get(it.number), oldest_ms)]
        offsets = {number: range(starts.get(number, it.stop), it.stop) for number, it in self.extent.offsets.items()}
        self.extent = replace(self.extent, offsets=offsets)

    def _read_back(self, tails: list[_Tail]) -> None:
        extent: Extent = replace(self.extent, offsets={tail.number: tail.unread[-tail.step :] for tail in tails})
        places: dict[int, list[tuple[int, int, int]]] = {tail.number: [] for tail in tails}
        for number, records in self._keeping(self._scanner.read(extent)):
            places[number] += ((record.timestamp()[1], record.offset(), number) for record in records)
        for tail in tails:
            tail.places += reversed(places[tail.number])
            tail.unread, tail.step = tail.unread[: -tail.step], 2 * tail.step

    def _keeping(self, runs: Runs) -> Iterator[tuple[int, list[Record]]]:
        """Passes the runs on, and keeps them in front of the later records that earlier steps have read."""
        earlier: dict[int, list[Record]] = {}
        for number, records in runs:
            self._kept_bytes += sum(len(it.value() or b"") + _BYTES_PER_RECORD for it in records)
            if self._kept_bytes > _MAX_KEPT_BYTES:
                self._kept, earlier = None, {}
            else:
                earlier.setdefault(number, []).extend(records)
            yield number, records
        if self._kept is not None:
            self._kept |= {number: records + self._kept.get(number, []) for number, records in earlier.items()}


def _timestamp(place: tuple[int, int, int]) -> int:
    return place[0]


def _may_hold_more(tail: _Tail, start: int | None, oldest_ms: float) -> bool:
    if not tail.places:
        return True
    timestamp, offset, _ = tail.places[-1]
    return offset == start and timestamp > oldest_ms
