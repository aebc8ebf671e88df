"""Pairs the records of one source partition with their copies in the valid topic, and translates an offset.

The gate forwards every source record that it does not quarantine, in order. So, once the quarantined records are left
out of the source and the replayed ones out of the valid topic, the two are the same sequence. They are compared from
the gate's position backwards, which also places identical records correctly. Every record that the group has yet to
read is compared, so a topic that lacks or repeats one gives `NoExactOffset` and never a wrong offset.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

# How many of the valid topic's last records must match to show where in the source the gate was.
END_RECORDS = 100


class Versioned(NamedTuple):
    """What pairs a record with its upgraded copy, whose value is another."""

    # A hash of the key.
    key: int
    version_header: bytes | None


class SourceRecord(NamedTuple):
    offset: int
    # A hash of the key and the value.
    content: int
    # Zero if there is none to compare.
    timestamp: int
    quarantined: bool = False
    replayed: bool = False
    # This is set if the stream upgrades and the record has a value.
    versioned: Versioned | None = None


class ValidRecord(NamedTuple):
    offset: int
    content: int
    timestamp: int
    # For a record that a replay wrote, its offset in the source.
    replay_of: int | None = None
    versioned: Versioned | None = None


class Translation(NamedTuple):
    offset: int
    # The lowest offset from which the group would skip a valid record. Any offset up to it is as good as `offset`.
    limit: int
    # How many forwarded records the group has yet to read.
    unread: int
    # Unread replayed records whose originals lie before the group's place in the source. No offset can cover both.
    late_replays: int


class NoExactOffset(Exception):
    """The topics differ among the records that the group has yet to read."""

    def __init__(self, source_offset: int | None, valid_offset: int | None) -> None:
        super().__init__(source_offset, valid_offset)
        # The two records that should have been the same. One is None if its topic holds no earlier record.
        self.source_offset, self.valid_offset = source_offset, valid_offset


class Alignment:
    """Walks both partitions from the newest record to the oldest."""

    def __init__(self, source: Iterable[SourceRecord], valid: Iterable[ValidRecord]) -> None:
        self._source, self._valid = iter(source), iter(valid)
        # The quarantined and the replayed records that the walk has passed.
        self._quarantined: deque[SourceRecord] = deque()
        self.replays: list[ValidRecord] = []
        # The source offsets of those that the ledger calls replayed, unless the gate forwarded them after a reset.
        self.replayed: set[int] = set()
        # Whether any pair was an upgraded record and its original, whose values cannot be compared.
        self._has_upgrades = False
        # The timestamp of the last pair. It is zero if either record has none to compare.
        self.timestamp = 0
        # The next two records to compare.
        self.original, self.copy = self._next_original(), self._next_copy()

    def step(self) -> tuple[int, int] | None:
        """Pairs the next records and returns their source and valid offsets, or returns None if they differ."""
        copy = self.copy
        if copy is None:
            return None
        if (original := self.original) is not None and _same(original, copy):
            self._quarantined.clear()
            self.original = self._next_original()
        elif (original := self._quarantined_original(copy)) is None:
            return None
        self.copy = self._next_copy()
        self._has_upgrades |= original.content != copy.content
        self.timestamp = min(original.timestamp, copy.timestamp)
        return original.offset, copy.offset

    def confirm(self, timestamp: int) -> None:
        """Raises `NoExactOffset` unless the remaining records with this timestamp pair up too.

        Upgraded records with one key and timestamp look alike. A repeated or missing one among them shifts the pairs,
        and that shows only where the timestamp changes. With no timestamp, it shows only where the topics begin.
        """
        while self._has_upgrades and any(it and timestamp in (0, it.timestamp) for it in (self.original, self.copy)):
            if self.step() is None:
                raise self.mismatch()

    def mismatch(self) -> NoExactOffset:
        return NoExactOffset(self.original and self.original.offset, self.copy and self.copy.offset)

    def _quarantined_original(self, copy: ValidRecord) -> SourceRecord | None:
        """Finds a record that was quarantined once, and forwarded when a reset made the gate read it again."""
        while self._quarantined:
            if _same(record := self._quarantined.popleft(), copy):
                self.replayed.discard(record.offset)
                return record
        return None

    def _next_original(self) -> SourceRecord | None:
        for record in self._source:
            if not record.quarantined:
                return record
            self._quarantined.append(record)
            if record.replayed:
                self.replayed.add(record.offset)
        return None

    def _next_copy(self) -> ValidRecord | None:
        for record in self._valid:
            if record.replay_of is None:
                return record
            self.replays.append(record)
        return None


def to_valid(alignment: Alignment, position: int, valid_end: int, *, check_boundary: bool) -> Translation:
    """Returns where a group that is at `position` in the source goes on in the valid topic.

    With `check_boundary`, the last record that the group has read must match too. That shows that compaction has not
    removed the source's first unread records.
    """
    offset, unread, timestamp = valid_end, 0, 0
    while (pair := alignment.step()) is not None and pair[0] >= position:
        offset, unread, timestamp = pair[1], unread + 1, alignment.timestamp
    lacks_a_copy = alignment.original is not None and alignment.original.offset >= position
    if pair is None and (lacks_a_copy or (check_boundary and alignment.copy is not None)):
        raise alignment.mismatch()
    replays = [copy for copy in alignment.replays if pair is None or copy.offset > pair[1]]
    unread_replays = {copy.replay_of: copy.offset for copy in replays if (copy.replay_of or 0) >= position}
    if lost := [at for at in alignment.replayed if at >= position and at not in unread_replays]:
        raise NoExactOffset(max(lost), None)
    offset = min((offset, *unread_replays.values()))
    late = sum(copy.offset >= offset and copy.replay_of not in unread_replays for copy in replays)
    if unread:
        alignment.confirm(timestamp)
    return Translation(offset, offset, unread, late)


def to_source(alignment: Alignment, position: int, source: range, *, check_boundary: bool) -> Translation:
    """Returns where a group that is at `position` in the valid topic goes on in the source.

    `source` ends at the gate's position. The group also gets the quarantined records that follow the last record that
    it has read, since a wrong contract is the usual reason to go back.
    """
    limit, unread, timestamp = source.stop, 0, 0
    while (pair := alignment.step()) is not None and pair[1] >= position:
        limit, unread, timestamp = pair[0], unread + 1, alignment.timestamp
    lacks_an_original = alignment.copy is not None and alignment.copy.offset >= position
    if pair is None and (lacks_an_original or (check_boundary and alignment.original is not None)):
        raise alignment.mismatch()
    last_read = pair[0] if pair else alignment.original.offset if alignment.original else source.start - 1
    read_replays = [copy.replay_of or 0 for copy in alignment.replays if copy.offset < position]
    offset = 1 + max((last_read, *(at for at in read_replays if at < limit)))
    late = sum(copy.offset >= position and (copy.replay_of or 0) < offset for copy in alignment.replays)
    if unread:
        alignment.confirm(timestamp)
    return Translation(offset, limit, unread, late)


def gate_position(source: Sequence[SourceRecord], last_copies: Sequence[ValidRecord], between: range) -> int | None:
    """Returns the source offset that the valid topic's end stands for, or None if that is not certain.

    The gate keeps running, so all that is known is that it was somewhere `between` two commits, both included.
    `source` runs backwards from the later one, and `last_copies` from the valid topic's end.
    """
    if not last_copies:
        return between.start
    # Positions that differ only by quarantined records pair the same records, so the first pair tells them apart.
    found: dict[int, int] = {}
    for index, record in enumerate(source):
        if _same(record, last_copies[0]):
            alignment = Alignment(islice(source, index, None), last_copies)
            pairs = list(iter(alignment.step, None))
            if len(pairs) == len(last_copies):
                found.setdefault(pairs[0][0], max(pairs[0][0] + 1, between.start))
        if len(found) > 1 or (record.offset < between.start and not record.quarantined):
            break
    return next(iter(found.values())) if len(found) == 1 else None


def _may_be_upgraded(original: Versioned | None, copy: Versioned | None) -> bool:
    """An upgrade keeps the key and changes the version header. Any other record must still have the same value."""
    if original is None or copy is None:
        return False
    return original.key == copy.key and copy.version_header not in (None, original.version_header)


def _same(original: SourceRecord, copy: ValidRecord) -> bool:
    if original.content != copy.content and not _may_be_upgraded(original.versioned, copy.versioned):
        return False
    return original.timestamp == copy.timestamp or not original.timestamp or not copy.timestamp
