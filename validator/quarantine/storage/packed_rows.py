"""A table of millions of short rows, in a quarter of the memory that a dict would take."""

from collections.abc import Iterator

# A prime, so that numbers with a common stride still spread.
_BUCKETS = 65_521


class PackedRows:
    """Rows of one size, found by how they start. `home` is any number that the start determines."""

    def __init__(self, row_bytes: int) -> None:
        self._size = row_bytes
        self._buckets: dict[int, bytearray] = {}

    def __iter__(self) -> Iterator[bytearray]:
        for bucket in self._buckets.values():
            yield from (bucket[at : at + self._size] for at in range(0, len(bucket), self._size))

    def first(self, home: int, start: bytes) -> bytearray | None:
        bucket = self._buckets.get(home % _BUCKETS)
        if bucket is None or (at := self._find(bucket, start, 0)) < 0:
            return None
        return bucket[at : at + self._size]

    def every(self, home: int, start: bytes) -> Iterator[bytearray]:
        bucket, at = self._buckets.get(home % _BUCKETS), 0
        while bucket is not None and (at := self._find(bucket, start, at)) >= 0:
            yield bucket[at : at + self._size]
            at += self._size

    def put(self, home: int, start: bytes, rest: bytes) -> None:
        """In place of the row that starts so, if there is one."""
        bucket = self._buckets.setdefault(home % _BUCKETS, bytearray())
        at = found if (found := self._find(bucket, start, 0)) >= 0 else len(bucket)
        bucket[at : at + self._size] = start + rest

    def _find(self, bucket: bytearray, start: bytes, at: int) -> int:
        # The same bytes can also lie across two fields or rows.
        while (at := bucket.find(start, at)) >= 0 and at % self._size:
            at += 1
        return at
