"""Compact hash tables, which let a command keep track of millions of records."""

import struct
from collections import defaultdict
from collections.abc import Iterator

from validator.gate.quarantine_headers import Origin

# A key holds the timestamp, the offset, and a number that stands for the topic and partition.
_KEY = struct.Struct("<qqI")
_VALUE_BYTES = 4
# The bucket count is prime, so that offsets with a common stride still spread evenly.
_BUCKETS = 65_521


class OriginMap:
    """Maps records to integers. A record is identified by its position and timestamp in the source topic.

    Its offset in the quarantine plays no part, so a second copy is the same record, even in a re-created quarantine
    topic. The timestamp distinguishes it from the record that a re-created source topic has at the same offset.
    """

    def __init__(self) -> None:
        self._partitions: dict[tuple[str, int], int] = {}
        self._rows = PackedRows(_KEY.size + _VALUE_BYTES)

    def __iter__(self) -> Iterator[Origin]:
        places = list(self._partitions)
        for row in self._rows:
            timestamp_ms, offset, number = _KEY.unpack_from(row)
            topic, partition = places[number]
            yield Origin(topic, partition, offset, timestamp_ms)

    def get(self, origin: Origin) -> int | None:
        partition = self._partitions.get((origin.topic, origin.partition))
        if partition is None or not is_possible(origin):
            return None
        row = self._rows.first(origin.offset + partition, _KEY.pack(origin.timestamp_ms, origin.offset, partition))
        return None if row is None else int.from_bytes(row[_KEY.size :])

    def put(self, origin: Origin, value: int) -> None:
        partition = self._partitions.setdefault((origin.topic, origin.partition), len(self._partitions))
        key = _KEY.pack(origin.timestamp_ms, origin.offset, partition)
        self._rows.put(origin.offset + partition, key, value.to_bytes(_VALUE_BYTES))

    def add(self, origin: Origin, value: int) -> bool:
        """Does what `put` does, unless the record is in the map already. Returns whether it was new."""
        partition = self._partitions.setdefault((origin.topic, origin.partition), len(self._partitions))
        key = _KEY.pack(origin.timestamp_ms, origin.offset, partition)
        return self._rows.add(origin.offset + partition, key, value.to_bytes(_VALUE_BYTES))


def is_possible(origin: Origin) -> bool:
    """Whether the position fits Kafka's integer types. It comes from headers, which can hold any number."""
    return 0 <= origin.partition < 2**31 and 0 <= origin.offset < 2**63 and -(2**63) <= origin.timestamp_ms < 2**63


class PackedRows:
    """A table of fixed-size rows that are looked up by prefix. It takes a quarter of the memory of a dict.

    The caller gives a `bucket_key` with each prefix. It can be any integer, but must be the same for the same prefix.
    """

    def __init__(self, row_bytes: int) -> None:
        self._size = row_bytes
        self._buckets = defaultdict[int, bytearray](bytearray)

    def __iter__(self) -> Iterator[bytearray]:
        for bucket in self._buckets.values():
            yield from (bucket[at : at + self._size] for at in range(0, len(bucket), self._size))

    def first(self, bucket_key: int, start: bytes) -> bytearray | None:
        bucket = self._buckets.get(bucket_key % _BUCKETS)
        if bucket is None or (at := self._find(bucket, start, 0)) < 0:
            return None
        return bucket[at : at + self._size]

    def every(self, bucket_key: int, start: bytes) -> Iterator[bytearray]:
        bucket, at = self._buckets.get(bucket_key % _BUCKETS), 0
        while bucket is not None and (at := self._find(bucket, start, at)) >= 0:
            yield bucket[at : at + self._size]
            at += self._size

    def put(self, bucket_key: int, start: bytes, rest: bytes) -> None:
        """Adds a row, or replaces the one that has this prefix."""
        bucket = self._buckets[bucket_key % _BUCKETS]
        at = found if (found := self._find(bucket, start, 0)) >= 0 else len(bucket)
        bucket[at : at + self._size] = start + rest

    def add(self, bucket_key: int, start: bytes, rest: bytes) -> bool:
        """Adds a row unless one has this prefix, and returns whether it did."""
        bucket = self._buckets[bucket_key % _BUCKETS]
        if start in bucket and self._find(bucket, start, 0) >= 0:
            return False
        bucket += start + rest
        return True

    def _find(self, bucket: bytearray, start: bytes, at: int) -> int:
        # A match counts only at the start of a row. The same bytes can also occur across two fields or rows.
        while (at := bucket.find(start, at)) >= 0 and at % self._size:
            at += 1
        return at
