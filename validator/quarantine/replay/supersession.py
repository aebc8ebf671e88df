"""Decides whether a later record has replaced a quarantined one, so that a replay never puts old state after new.

Offsets decide wherever the source topic still holds the record. Between partitions, and in the valid topic, only
timestamps can. If the order is unknown, the record is neither replayed nor discarded as superseded.
"""

import math
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

from validator.gate.quarantine_headers import Origin
from validator.quarantine.replay.changes import ALL_COLUMNS, NO_COLUMNS, Change
from validator.quarantine.storage.ledger import Ledger
from validator.quarantine.storage.origins import OriginMap, PackedRows
from validator.quarantine.storage.records import QuarantinedRecord, State

# A row starts with a key's hash, a source partition and the number of a set of unavailable columns.
# It ends with the last offset and the newest timestamp of the records that were delivered with those three.
_KEY, _PREFIX, _LATEST, _ROW = map(struct.Struct, ("<q", "<qii", "<qq", "<qiiqq"))
_NEVER = -(2**63)
_NOT_DELIVERED = _LATEST.pack(-1, _NEVER)
# This stands for the source partition of a record that was read from the valid topic.
_VALID = -1


class Superseded(StrEnum):
    # Only such a record can be discarded without loss.
    FULLY = "superseded"
    # The later Debezium updates lack a column that the record changed.
    PARTLY = "partly_superseded"
    POSSIBLY = "possibly_superseded"


class Finding(NamedTuple):
    kind: Superseded
    reason: str
    # For a record that is partly superseded, the columns whose newest value only it holds.
    columns: frozenset[str] = NO_COLUMNS


_REPLACED = Finding(Superseded.FULLY, "its key has since had a later record, tombstone or truncate")
_UNORDERED = Finding(Superseded.POSSIBLY, "its key has another record, and the timestamps do not show which is later")
_TOO_OLD = Finding(Superseded.POSSIBLY, "it is so old that a later record or tombstone of its key could have expired")
_LATE_TRUNCATE = Finding(Superseded.POSSIBLY, "it is a truncate, and would also remove rows that were written after it")
_ONLY_CHANGES = Finding(Superseded.POSSIBLY, "later updates of its key hold only what they changed, and no document")
_PARTLY = "later updates of its key lack a column that it changed; replay --merge delivers the complete row"


class Supersession:
    """Tracks the latest delivered record of each key.

    Call `watch` for the open records first, then `note_source` for the source topic's records, and last `note_valid` or
    `note_replayed` for the valid topic's.
    """

    def __init__(
        self,
        ledger: Ledger,
        complete_since_ms: float,
        ordered: Mapping[int, range] | None = None,
        *,
        every_key: bool = False,
    ) -> None:
        """Tracks only the keys of open records, unless `every_key` is set.

        Since `complete_since_ms`, the valid topic has lost no key's last record or tombstone. `ordered` has the
        source partitions whose keys the gate keeps in order, each with the offsets that it has read while doing so.
        """
        self._ledger = ledger
        self._complete_since_ms = complete_since_ms
        self._every_key = every_key
        self._ordered = ordered or {}
        # For each key in those partitions, the offset from which the gate will hold its records.
        self._held_from: dict[tuple[int, int | None], int] = {}
        # For each open record, whether the source topic still holds it.
        self._open = OriginMap()
        self._latest = PackedRows(_ROW.size)
        # A table has few large columns, so there are few sets of them.
        self._column_sets = [NO_COLUMNS]
        self._set_numbers = {NO_COLUMNS: 0}
        self._not_in_source = 0
        self.first_ms = math.inf
        self.first_offsets: dict[int, int] = {}

    @property
    def source_holds_all(self) -> bool:
        return not self._not_in_source

    def follows(self, key: int) -> bool:
        return self._every_key or self._latest.first(key, _KEY.pack(key)) is not None

    def watch(self, record: QuarantinedRecord, change: Change) -> None:
        origin = record.evidence.origin
        if not self._open.add(origin, False):
            return
        self._not_in_source += 1
        if change.key is not None and origin.partition in self._ordered:
            place, since = (origin.partition, change.key), max(origin.offset, self._ordered[origin.partition].stop)
            self._held_from[place] = min(since, self._held_from.get(place, since))
        for key in change.replaced_by:
            self._latest.add(key, _PREFIX.pack(key, origin.partition, 0), _NOT_DELIVERED)
        self.first_ms = min(self.first_ms, record.time_ms)
        self.first_offsets[origin.partition] = min(origin.offset, self.first_offsets.get(origin.partition, 2**63))

    def note_if_open(self, origin: Origin) -> bool:
        """Adds a source record if it is itself open in the quarantine, and returns whether it is.

        Such a record was not delivered, so it needs neither decoding nor `note_source`.
        """
        if (was_seen := self._open.get(origin)) is None or self._ledger.state_of(origin) is not State.OPEN:
            return False
        if not was_seen:
            self._open.put(origin, True)
            self._not_in_source -= 1
        return True

    def note_source(self, change: Change, origin: Origin) -> bool:
        """Adds a source record, and returns whether it counts as delivered and updates a tracked key.

        A record that the gate has yet to reach counts, since it may be delivered before the replayed one is. That
        cannot happen to one whose key the gate holds.
        """
        if change.updates and change.updates == change.replaced_by and not any(map(self.follows, change.updates)):
            return False
        was_seen, state = self._open.get(origin), self._ledger.state_of(origin)
        if was_seen == 0:
            self._open.put(origin, True)
            self._not_in_source -= 1
        is_held = origin.offset >= self._held_from.get((origin.partition, change.key), math.inf)
        is_delivered = state is State.REPLAYED or (state is State.OPEN and was_seen is None and not is_held)
        return is_delivered and self.note_replayed(change, origin)

    def note_replayed(self, change: Change, origin: Origin) -> bool:
        return self._note(change, origin.partition, origin.offset, origin.timestamp_ms)

    def note_valid(self, change: Change, timestamp_ms: int) -> bool:
        return self._note(change, _VALID, 0, timestamp_ms)

    def findings(self, records: Iterable[tuple[QuarantinedRecord, Change]]) -> Iterator[Finding | None]:
        """Gives a finding for each record of a batch. A record can also be superseded by one sent earlier in it."""
        sent: defaultdict[int, dict[int, QuarantinedRecord]] = defaultdict(dict)
        for record, change in records:
            finding = self.finding(record, change)
            earlier = (other for key in change.replaced_by if key in sent for other in sent[key].values())
            if finding is None and any(_may_be_later(other, record) for other in earlier):
                finding = _REPLACED
            for key in change.updates if finding is None else ():
                sent[key][record.evidence.origin.partition] = record
            yield finding

    def finding(self, record: QuarantinedRecord, change: Change) -> Finding | None:
        """Returns how the record is superseded, or None if it is safe to send."""
        later: list[frozenset[str]] = []
        is_unordered = is_in_valid = False
        for key in change.replaced_by:
            for columns, latest in self._latest_of(key).items():
                is_in_valid |= _VALID in latest
                if is_later := self._is_later(latest, record):
                    later.append(self._column_sets[columns])
                is_unordered |= is_later is None
        if change.is_truncate and (later or is_unordered):
            return _LATE_TRUNCATE
        if later and all(columns == ALL_COLUMNS for columns in later):
            return _ONLY_CHANGES
        if later:
            lacking = frozenset.intersection(*(columns for columns in later if columns != ALL_COLUMNS))
            if not (lost := lacking if change.changed is None else lacking & change.changed):
                return _REPLACED
            return _UNORDERED if is_unordered else Finding(Superseded.PARTLY, _PARTLY, lost)
        if is_unordered:
            return _UNORDERED
        # While the valid topic holds an older record of the key, it would hold a later one too.
        if is_in_valid or not change.replaced_by or self._has_known_place(record.evidence.origin):
            return None
        return _TOO_OLD if record.time_ms < self._complete_since_ms else None

    def _has_known_place(self, origin: Origin) -> bool:
        """Whether offsets show what came after a record: the source still holds it, or the gate has held its key."""
        ordered = self._ordered.get(origin.partition)
        return bool(self._open.get(origin)) or (ordered is not None and origin.offset >= ordered.start)

    def _is_later(self, latest: dict[int, tuple[int, float]], record: QuarantinedRecord) -> bool | None:
        """Whether a delivered record came after this one, or None if the order is unknown."""
        origin, time_ms = record.evidence.origin, record.time_ms
        in_valid = latest.pop(_VALID, (0, -math.inf))[1]
        last_offset, in_partition = latest.pop(origin.partition, (-1, -math.inf))
        newest = max((newest for _, newest in latest.values()), default=-math.inf)
        if last_offset > origin.offset or newest > time_ms:
            return True
        if self._has_known_place(origin):
            # If the source does not explain a newer record in the valid topic, someone else may have written it.
            return None if newest == time_ms or in_valid > max(time_ms, in_partition) else False
        # A source that was re-created has later records at lower offsets.
        if max(in_valid, in_partition) > time_ms:
            return True
        return None if time_ms in (newest, in_valid) else False

    def _note(self, change: Change, partition: int, offset: int, time_ms: int) -> bool:
        keys = list(filter(self.follows, change.updates))
        if keys and change.unavailable not in self._set_numbers:
            self._set_numbers[change.unavailable] = len(self._column_sets)
            self._column_sets.append(change.unavailable)
        for key in keys:
            self._advance(key, partition, self._set_numbers[change.unavailable], offset, time_ms)
        return bool(keys)

    def _latest_of(self, key: int) -> dict[int, dict[int, tuple[int, float]]]:
        """Returns the key's last offset and newest timestamp, by set of unavailable columns and by partition."""
        latest: dict[int, dict[int, tuple[int, float]]] = {}
        for _, partition, columns, offset, time_ms in map(_ROW.unpack, self._latest.every(key, _KEY.pack(key))):
            if time_ms > _NEVER:
                latest.setdefault(columns, {})[partition] = offset, time_ms
        return latest

    def _advance(self, key: int, partition: int, columns: int, offset: int, time_ms: int) -> None:
        prefix = _PREFIX.pack(key, partition, columns)
        if (row := self._latest.first(key, prefix)) is not None:
            *_, last_offset, newest = _ROW.unpack(row)
            offset, time_ms = max(last_offset, offset), max(newest, time_ms)
        self._latest.put(key, prefix, _LATEST.pack(offset, time_ms))


def _may_be_later(record: QuarantinedRecord, other: QuarantinedRecord) -> bool:
    is_elsewhere = record.evidence.origin.partition != other.evidence.origin.partition
    return is_elsewhere and record.time_ms >= other.time_ms
