"""Chooses a compression under which large records fit their topic.

Brokers limit a batch's compressed size, so a record that the source accepted as gzip or zstd may not fit as lz4.
Measuring a large record here also avoids the aborted transaction that the broker's refusal would cost.
"""

import gzip
import math
import time
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import NamedTuple

import cramjam

from validator.gate.session import Refused
from validator.records import Outgoing

TOO_LARGE = "it is larger than the topic's max.message.bytes"

_DEFAULT_BATCH_BYTES = 1_000_000
_BATCH_HEADER_BYTES = 61
# The most that a record's own length, timestamp and offset take, and that the two lengths of a header take.
_RECORD_OVERHEAD, _HEADER_OVERHEAD = 24, 10
# After a large record, every record is measured for this long, and the producer keeps the codec that it needed.
_MEASURING_SECONDS = 60.0
# Our compressors and the client's can differ by a few bytes, so the broker decides on a record that is this close.
_CLOSE_TO_LIMIT = 1.005
# A codec's highest level is slow, and is tried only if its default level comes this close.
_WORTH_A_HIGHER_LEVEL = 1.5
_REMEMBERED_RECORDS = 1000


class Codec(NamedTuple):
    name: str
    # None is the codec's default level.
    level: int | None = None


# gzip comes first, because every consumer can read it. 12 is the highest level that librdkafka offers.
_ALTERNATIVES = (Codec("gzip"), Codec("zstd"), Codec("zstd", 12), Codec("gzip", 9), Codec("snappy"), Codec("lz4"))
_COMPRESSED_SIZE: dict[str, Callable[[bytes, int | None], int]] = {
    "gzip": lambda data, level: len(gzip.compress(data, level or 6)),
    "zstd": lambda data, level: len(cramjam.zstd.compress(data, level or 3)),
    "snappy": lambda data, _: len(cramjam.snappy.compress_raw(data)),
    # Kafka's lz4 compresses each 64 KiB on its own.
    "lz4": lambda data, _: sum(
        len(cramjam.lz4.compress_block(data[start : start + 2**16])) for start in range(0, len(data), 2**16)
    ),
}


class _LargeRecord(NamedTuple):
    encoded: bytes
    limit: int
    # Its size under each codec that was tried. It is infinite for one under which the broker refused it.
    sizes: dict[Codec, float]

    def size(self, codec: Codec) -> float:
        if codec not in self.sizes:
            if codec.level is not None and self.size(Codec(codec.name)) > _WORTH_A_HIGHER_LEVEL * self.limit:
                return math.inf
            size = _COMPRESSED_SIZE.get(codec.name, lambda data, _: len(data))(self.encoded, codec.level)
            self.sizes[codec] = _BATCH_HEADER_BYTES + size if size < len(self.encoded) else math.inf
        return self.sizes[codec]


class Compression:
    """One gate's choice of codec. A producer has a single codec, so a change needs a new producer."""

    def __init__(self, configured: str) -> None:
        self._configured = self._codec = Codec(configured)
        # The max.message.bytes of each output topic.
        self.limits: dict[str, int] = {}
        self._measure_until = -math.inf
        self._measured = False
        self._large_in_batch: list[_LargeRecord] = []
        self._sizes: dict[tuple[int, int], dict[Codec, float]] = {}

    @property
    def batch_bytes(self) -> int:
        """The broker's limit is on a whole batch, and librdkafka can overshoot its own a little."""
        return max(1, min([_DEFAULT_BATCH_BYTES, *(limit * 9 // 10 for limit in self.limits.values())]))

    @property
    def overrides(self) -> dict[str, object]:
        """The producer's properties that must differ from the configured ones."""
        name, level = self._codec
        return {} if self._codec == self._configured else {"compression.type": name, "compression.level": level or -1}

    def choose_for(self, outputs: Sequence[Outgoing]) -> None:
        """Chooses the codec for a batch. Raises `Refused` if no single codec makes all of its records fit."""
        now = time.monotonic()
        largest_value = max(map(len, filter(None, map(itemgetter(3), outputs))), default=0)
        self._measured = now < self._measure_until or 2 * largest_value > min(self.limits.values(), default=math.inf)
        self._large_in_batch = list(filter(None, map(self._if_large, outputs))) if self._measured else []
        if not self._large_in_batch:
            if now >= self._measure_until:
                self._codec = self._configured
            return
        self._measure_until = now + _MEASURING_SECONDS
        for tolerance in (1, _CLOSE_TO_LIMIT):
            for codec in (self._codec, self._configured, *_ALTERNATIVES):
                if all(record.size(codec) <= tolerance * record.limit for record in self._large_in_batch):
                    self._codec = codec
                    return
        raise Refused(TOO_LARGE, predicted=True)

    def learn_from_refusal(self) -> bool:
        """Notes that the broker found the last batch too large, and says whether another codec could help."""
        self._measure_until = time.monotonic() + _MEASURING_SECONDS
        if len(self._large_in_batch) == 1:
            self._large_in_batch[0].sizes[self._codec] = math.inf
            return True
        # A large key or large headers go unnoticed until every record is measured.
        return not self._measured and bool(self.limits)

    def _if_large(self, output: Outgoing) -> _LargeRecord | None:
        topic, _, key, value, _, headers = output
        limit = self.limits.get(topic)
        of_headers = sum(4 * len(name) + len(content or b"") + _HEADER_OVERHEAD for name, content in headers or ())
        at_most = _BATCH_HEADER_BYTES + _RECORD_OVERHEAD + len(key or b"") + len(value or b"") + of_headers
        if limit is None or at_most <= limit or _BATCH_HEADER_BYTES + len(encoded := _encoded(output)) <= limit:
            return None
        if len(self._sizes) >= _REMEMBERED_RECORDS:
            self._sizes.clear()
        return _LargeRecord(encoded, limit, self._sizes.setdefault((hash(encoded), limit), {}))


def _encoded(output: Outgoing) -> bytes:
    """Encodes a record as Kafka does when it is alone in its batch."""
    _, _, key, value, _, headers = output
    parts = [bytes(3), *_with_length(key), *_with_length(value), _varint(len(headers or ()))]
    for name, content in headers or ():
        parts += (*_with_length(name.encode()), *_with_length(content))
    return b"".join([_varint(sum(map(len, parts))), *parts])


def _with_length(content: bytes | None) -> tuple[bytes, bytes]:
    return _varint(-1 if content is None else len(content)), content or b""


def _varint(number: int) -> bytes:
    zigzag, encoded = (number << 1) ^ (number >> 63), bytearray()
    while zigzag > 0x7F:
        encoded.append(zigzag & 0x7F | 0x80)
        zigzag >>= 7
    return bytes([*encoded, zigzag])
