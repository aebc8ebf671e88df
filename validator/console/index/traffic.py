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

# How many offsets are remembered, of all partitions and times.
_MAX_REMEMBERED = 100_000


class TrafficByOffsets:
    """Counts by asking the brokers. They read a batch for each answer, so the answers are remembered."""

    def __init__(self, scanner: MultiScanner) -> None:
        self._scanner = scanner
        # By the topic's id and a time. The first record from a time on stays the same until retention removes it.
        self._found: dict[tuple[str, int], dict[Partition, int]] = {}
        self._count = 0

    def __call__(self, partitions: Sequence[Partition], bounds: Sequence[int]) -> list[int | None]:
        """Returns the number of offsets between each time and the next, or None where retention has removed some."""
        at_bounds = self._offsets_at(partitions, bounds)
        starts, ends = (self._scanner.offsets(partitions, which) for which in ("start", "committed"))
        if any(len(answer) < len(partitions) for answer in (starts, ends, *at_bounds)):
            return [None] * (len(bounds) - 1)
        offsets = [{it: ends[it] if at[it] < 0 else max(at[it], starts[it]) for it in partitions} for at in at_bounds]
        # A partition that retention has emptied says nothing of when its records came, and must not blank the others.
        trimmed = [it for it in partitions if 0 < starts[it] < ends[it]]
        if not trimmed and any(starts.values()) and starts == ends:
            return [None] * (len(bounds) - 1)
        return [
            None
            if any(low[it] <= starts[it] for it in trimmed)
            else sum(max(0, high[it] - low[it]) for it in partitions)
            for low, high in pairwise(offsets)
        ]

    def _offsets_at(self, partitions: Sequence[Partition], times_ms: Sequence[int]) -> list[dict[Partition, int]]:
        topic = partitions[0][0]
        topic_id = self._scanner.ids([topic]).get(topic, "")
        if self._count > _MAX_REMEMBERED:
            self._found, self._count = {}, 0
        known = {time_ms: self._found.get((topic_id, time_ms), {}) for time_ms in times_ms}
        missing = {time_ms: [it for it in partitions if it not in offsets] for time_ms, offsets in known.items()}
        answers = self._scanner.offsets_at(missing)
        # Without an id, a re-created topic could not be told from the one before.
        for time_ms, answer in answers.items() if topic_id else ():
            if found := {it: offset for it, offset in answer.items() if offset >= 0}:
                self._found[topic_id, time_ms] = known[time_ms] | found
                self._count += len(found)
        return [known[time_ms] | answers[time_ms] for time_ms in times_ms]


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
