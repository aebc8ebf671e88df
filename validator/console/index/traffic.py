"""Counts all records of a source topic over time, from the offsets that the brokers give for each timestamp.

That reads no record. It is exact if timestamps rise within a partition, except that the markers of transactions and
aborted records take offsets too. A record with an older timestamp than the one before it counts at that one's time.
"""

import threading
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from validator.kafka.multi_scan import MultiScanner, Partition


def traffic_by_offsets(
    scanner: MultiScanner, partitions: Sequence[Partition], bounds: Sequence[int]
) -> list[int | None]:
    """Returns the number of offsets between each time and the next, or None where retention has removed some."""
    at_bounds = scanner.offsets_at(partitions, bounds)
    starts, ends = (scanner.offsets(partitions, which) for which in ("start", "committed"))
    if any(len(answer) < len(partitions) for answer in (starts, ends, *at_bounds)):
        return [None] * (len(bounds) - 1)
    offsets = [{it: ends[it] if found[it] < 0 else found[it] for it in partitions} for found in at_bounds]
    # A partition that retention has emptied says nothing of when its records came, and must not blank the others.
    trimmed = [it for it in partitions if 0 < starts[it] < ends[it]]
    if not trimmed and any(starts.values()) and starts == ends:
        return [None] * (len(bounds) - 1)
    return [
        None if any(low[it] <= starts[it] for it in trimmed) else sum(max(0, high[it] - low[it]) for it in partitions)
        for low, high in pairwise(offsets)
    ]


class TrafficByReading:
    """Counts by reading the source topic. It is for the demo's embedded broker, which cannot look up a timestamp."""

    def __init__(self, scanner: MultiScanner) -> None:
        self._scanner = scanner
        self._lock = threading.Lock()
        self._next: dict[Partition, int] = {}
        self._seconds: defaultdict[Partition, Counter[int]] = defaultdict(Counter)

    def __call__(self, partitions: Sequence[Partition], bounds: Sequence[int]) -> list[int | None]:
        with self._lock:
            starts, ends = (self._scanner.offsets(partitions, which) for which in ("start", "committed"))
            unread = {it: range(max(starts.get(it, 0), self._next.get(it, 0)), end) for it, end in ends.items()}
            for partition, records, reached in self._scanner.read_all(unread, set()):
                self._next[partition] = reached
                self._seconds[partition].update(record.timestamp()[1] // 1000 for record in records)
            counts = Counter[int]()
            for partition in partitions:
                for second, count in self._seconds[partition].items():
                    counts[bisect_right(bounds, second * 1000)] += count
        return [counts[step] for step in range(1, len(bounds))]
