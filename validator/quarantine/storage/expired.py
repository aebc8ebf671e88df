"""Counts the open records that the quarantine has lost: those that the gate wrote, less those still accounted for."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from validator.gate.quarantine_headers import Origin
from validator.kafka.checkpoints import QuarantineCount
from validator.quarantine.storage.origins import OriginMap


class ExpiredRecords:
    """Tell it of every record that is open or in the ledger. What the counts hold beyond those has expired."""

    def __init__(self, counts: Iterable[QuarantineCount]) -> None:
        self._counts: defaultdict[tuple[str, int], list[QuarantineCount]] = defaultdict(list)
        for count in counts:
            self._counts[count.source, count.partition].append(count)
        self._open = OriginMap()
        # The records accounted for, by count and by partition.
        self._found = Counter[QuarantineCount]()
        self._found_in = Counter[tuple[str, int]]()

    def add_open(self, origin: Origin) -> None:
        # The quarantine can hold a record twice.
        if self._counts and self._open.get(origin) is None:
            self._open.put(origin, 0)
            self._add(origin)

    def add_closed(self, origins: Iterable[Origin]) -> None:
        for origin in origins if self._counts else ():
            if self._open.get(origin) is None:
                self._add(origin)

    def total(self) -> int:
        return sum(self._in_partition(place, counts) for place, counts in self._counts.items())

    def _add(self, origin: Origin) -> None:
        counts = self._counts.get(place := (origin.topic, origin.partition), ())
        within = [count for count in counts if count.first_offset <= origin.offset < count.end_offset]
        for count in within:
            self._found[count] += 1
        self._found_in[place] += bool(within)

    def _in_partition(self, place: tuple[str, int], counts: list[QuarantineCount]) -> int:
        # After a reset the gate quarantines the same records again, and losing both copies loses only one record.
        missing = {count: max(0, count.records - self._found[count]) for count in counts}
        distinct: list[QuarantineCount] = []
        for count in sorted(counts, key=lambda count: (-missing[count], count.first_offset - count.end_offset)):
            if not any(other.covers(count) for other in distinct):
                distinct.append(count)
        # A re-created source uses the same offsets again, so its records could hide the loss of the old source's.
        most: dict[str, int] = {}
        for count in counts:
            if count.source_id:
                most[count.source_id] = max(count.records, most.get(count.source_id, 0))
        return max(sum(missing[count] for count in distinct), sum(most.values()) - self._found_in[place])
