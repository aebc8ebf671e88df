"""Kafka records as the gate reads and writes them, and what the topics' settings require of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import Protocol

# Where a flag or a setting takes a file or a topic, this marks a topic.
TOPIC_PREFIX = "kafka:"
# A valid topic has its checkpoints beside it, and a quarantine topic its ledger, under these endings.
CHECKPOINTS_SUFFIX, LEDGER_SUFFIX = ".checkpoints", ".ledger"

# Headers are a list and never a mapping, since names repeat, and a null value differs from an empty one.
Headers = Sequence[tuple[str, bytes | None]]


class Record(Protocol):
    """A record that was read. The Kafka client's messages fit as they are, so none is copied or wrapped.

    Their truth value is that of their value's length: test a record with `is None`.
    """

    def offset(self) -> int: ...

    def key(self) -> bytes | None: ...

    def value(self) -> bytes | None: ...

    def timestamp(self) -> tuple[int, int]:
        """Returns the timestamp's type and its epoch milliseconds."""

    def headers(self) -> Headers | None:
        """Call this only through `read_headers`."""


# Reads a record's headers. It raises one of HEADER_FAULTS for a name that is not UTF-8, and the headers of that record
# must then never be read again.
# The client returns a half-built list and leaves an exception pending. A call through `methodcaller` always notices.
# A plain `record.headers()` stops noticing once the interpreter has specialised it, and the list crashes the process.
read_headers: Callable[[Record], Headers | None] = methodcaller("headers")
HEADER_FAULTS = (UnicodeDecodeError, SystemError)


class WithoutHeaders:
    """Takes the place of a record whose headers cannot be read, so that they are never asked for twice."""

    def __init__(self, record: Record) -> None:
        self._record = record

    def offset(self) -> int:
        return self._record.offset()

    def key(self) -> bytes | None:
        return self._record.key()

    def value(self) -> bytes | None:
        return self._record.value()

    def timestamp(self) -> tuple[int, int]:
        return self._record.timestamp()

    def headers(self) -> Headers | None:
        raise SystemError


# A record to write: topic, partition, key, value, timestamp, headers. It is a plain tuple, for speed.
Outgoing = tuple[str, int, bytes | None, bytes | None, int, Headers | None]
# This partition number lets the producer choose the partition by the key.
BY_KEY = -1


@dataclass(frozen=True, slots=True)
class TopicConstraints:
    """What the settings of a stream's topics mean for its records."""

    # A compacted valid topic refuses a record without a key.
    needs_key: bool = False
    # The valid topic refuses timestamps outside this range.
    max_past_ms: float = math.inf
    max_future_ms: float = math.inf
    retention_ms: float = math.inf
    # The valid topic would delete an older record on arrival, although the source keeps it.
    max_age_ms: float = math.inf
    # For how long compaction leaves a record of the valid topic alone.
    compaction_lag_ms: float = 0
    # Whether the valid topic has a `retention.bytes`.
    has_size_limit: bool = False
    # Whether the valid topic has `message.timestamp.type=LogAppendTime`.
    replaces_timestamps: bool = False
    # Why no record may be written now, or empty.
    unusable: str = ""
