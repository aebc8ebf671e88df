"""What makes two quarantined records the same one, and a table of them that holds millions."""

import struct
from collections.abc import Iterator

from validator.gate.quarantine_headers import Origin
from validator.quarantine.storage.packed_rows import PackedRows

# Timestamp, offset, and a number for the topic and partition.
_KEY = struct.Struct("<qqI")
_VALUE_BYTES = 4


class OriginMap:
    """A number for each record, which is known by its place in the source topic, never in the quarantine.

    So a second copy of it is the same record, and a quarantine topic that is re-created confuses nothing. The
    timestamp tells it from the record that a re-created source topic has at the same offset.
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


def is_possible(origin: Origin) -> bool:
    """Headers can claim numbers that Kafka has no room for."""
    return 0 <= origin.partition < 2**31 and 0 <= origin.offset < 2**63 and -(2**63) <= origin.timestamp_ms < 2**63
