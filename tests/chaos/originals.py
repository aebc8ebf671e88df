"""What the checkers remember of the source topic. It takes 45 bytes a record, so that a run can have millions."""

from array import array
from collections.abc import Iterable, Sequence

from tests.chaos import payloads
from tests.chaos.mode import Mode
from tests.chaos.workload import BEYOND_REPAIR, FIRST_UPGRADE, REPAIR, REPAIRABLE, VERSION_HEADER, planted_fault
from tests.support.topics import Record


class Originals:
    """Each array has one item for each record's number."""

    def __init__(self, sent: int, source: Iterable[Record], mode: Mode) -> None:
        self._mode = mode
        self.partitions, self._versions, self.keys = (array("i", [-1]) * sent for _ in range(3))
        self.offsets, self.timestamps, self._digests, self._contents = (array("q", [0]) * sent for _ in range(4))
        key_numbers: dict[tuple[int, bytes], int] = {}
        latest: dict[int, int] = {}
        count = 0
        for record in source:
            number = number_of(record)
            # The checkers take the numbers for the order of a partition, since a re-created topic repeats offsets.
            if not latest.get(record.partition, -1) < number < sent or self.partitions[number] >= 0:
                raise RuntimeError(f"the source topic holds record {number} out of turn, so nothing is proved")
            latest[record.partition], count = number, count + 1
            self.partitions[number], self.offsets[number] = record.partition, record.offset
            self.timestamps[number], self._digests[number] = record.timestamp, _digest(record, record.headers)
            if mode.ordered and record.key is not None:
                self.keys[number] = key_numbers.setdefault((record.partition, record.key), len(key_numbers))
            fault = planted_fault(number)
            if fault == REPAIRABLE or ((mode.upgrade or mode.ordered) and fault not in BEYOND_REPAIR):
                self._contents[number] = self._content(number, record, REPAIR if fault else {})
                self._versions[number] = _version(record)
        if count != sent:
            raise RuntimeError(f"the source topic does not hold each of the {sent} records once, so nothing is proved")

    def is_quarantined_intact(self, number: int, copy: Record) -> bool:
        return _digest(copy, _own(copy.headers)) == self._digests[number]

    def is_forwarded_intact(self, number: int, copy: Record) -> bool:
        if copy.timestamp != self.timestamps[number]:
            return False
        if self._mode.upgrade and copy.value is not None:
            return self.is_replayed_intact(number, copy)
        return _digest(copy, copy.headers) == self._digests[number]

    def is_replayed_intact(self, number: int, copy: Record) -> bool:
        """Whether the copy differs only by its repair, its upgrade and the gate's own headers."""
        try:
            version, content = _version(copy), self._content(number, copy, {})
        except Exception:  # Each library has its own errors for bytes that it cannot read.
            return False
        if self._mode.upgrade and copy.value is not None:
            return content == self._contents[number] and version >= max(FIRST_UPGRADE, self._versions[number])
        return (content, version) == (self._contents[number], self._versions[number])

    def _content(self, number: int, record: Record, repair: payloads.Event) -> int:
        """Returns a hash of what a replay and an upgrade must keep."""
        body: object = record.value
        if record.value is not None and (self._mode.upgrade or planted_fault(number)):
            event = payloads.decode(self._mode.format, record.value) | repair
            # Each step of an upgrade adds one to both, so the difference shows a step that was skipped or repeated.
            event["release"] -= _version(record)
            body = repr(sorted(event.items()))
        return hash((record.key, body, tuple(it for it in _own(record.headers) if it[0] != VERSION_HEADER)))


def number_of(record: Record) -> int:
    """Returns -1 for a record that no longer shows its number."""
    text = record.header("sequence") or b""
    return int(text) if text.isdigit() else -1


def _version(record: Record) -> int:
    # A replay spells the version in full.
    return int(record.header(VERSION_HEADER).partition(b".")[0])


def _digest(record: Record, headers: Sequence[tuple[str, bytes | None]]) -> int:
    return hash((record.key, record.value, tuple(headers)))


def _own(headers: Sequence[tuple[str, bytes | None]]) -> list[tuple[str, bytes | None]]:
    return [header for header in headers if not header[0].startswith("validator.")]
