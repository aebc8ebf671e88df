"""The interface of every codec, with its options and errors.

An event is made of dict, list, str, int, float, bool and None. A format that has such types also gives bytes, Decimal,
datetime.date and Instant. Those are validated as they are, whatever `encoding` a field declares.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from validator.formats.writer_schemas import WriterSchemas, for_subject
from validator.records import Headers
from validator.verdict import Code, Violation

MAX_RECORD_BYTES = 32 * 2**20
MAX_DEPTH = 200


@dataclass(frozen=True)
class ReadOptions:
    max_record_bytes: int = MAX_RECORD_BYTES
    reject_repeated_keys: bool = True
    schemas: WriterSchemas | None = None
    # Whether the bytes are a record's key, whose schema id has a header of its own.
    is_key: bool = False
    # Whether to read a JSON number as a Decimal if a double would lose its fraction, as with 1.0000000000000000001.
    keep_small_fractions: bool = False
    # The topic that the producer wrote to, if it is known.
    topic: str | None = None
    # Whether to read every JSON number with a fraction as a Decimal, which tells 1.10 from 1.1.
    keep_all_digits: bool = False

    def topic_schemas(self) -> WriterSchemas | None:
        """Returns `schemas`, set to look ids up with the subject of the topic's keys or values."""
        if self.schemas is None or not self.topic:
            return self.schemas
        return for_subject(self.schemas, f"{self.topic}-{'key' if self.is_key else 'value'}")


class DecodeError(Exception):
    """The bytes cannot be decoded into an event."""

    def __init__(self, code: Code, message: str, path: str = "") -> None:
        super().__init__(message)
        self.violation = Violation(code, path, message)


def too_deep() -> DecodeError:
    return DecodeError(Code.TOO_DEEP, f"expected at most {MAX_DEPTH} levels of nesting, found more")


def too_many_bytes(limit: int, size: int) -> DecodeError:
    return DecodeError(Code.TOO_LARGE, f"expected at most {limit:,} bytes, found {size:,}")


class SchemaMismatch(Exception):
    """The bytes hold an event, but it breaks its Avro or Protobuf schema. The other checks still run on it."""

    def __init__(self, event: object, violations: Sequence[Violation], total: int | None = None) -> None:
        super().__init__()
        self.event = event
        self.violations = violations
        self.total = len(violations) if total is None else total


class PartialEvent(SchemaMismatch):
    """The envelope rightly holds only a part of the event, so the rest is not checked."""

    def __init__(
        self, event: object, withheld: Set[str], violations: Sequence[Violation] = (), total: int | None = None
    ) -> None:
        """`withheld` names the missing top-level fields. `event` is None if all are missing, as in a delete."""
        super().__init__(event, violations, total)
        self.withheld = withheld


def despite_mismatches(read: Callable[..., Any], *source: object) -> tuple[Any, Sequence[Violation], int]:
    """Calls `read(*source)`, and returns the event, its schema violations, and their count before the cap."""
    try:
        return read(*source), (), 0
    except SchemaMismatch as mismatch:
        return mismatch.event, mismatch.violations, mismatch.total


class CompiledReader(NamedTuple):
    """The compiled reader of an Avro or Protobuf schema, with which a record can be validated while it is read."""

    reader: Any
    # A larger record must go to the decoder, which enforces the limits.
    max_bytes: int


@dataclass(frozen=True, slots=True, eq=False)
class Writer:
    """One schema that producers write framed records with, and how those records are read."""

    # Takes the record's value and the offset of the event, and returns the event as the contract's schema reads it.
    decode: Callable[[bytes, int], Any]
    compiled: CompiledReader | None = None
    # The logical types that Kafka Connect recorded in the schema, in the form that its JSON wrapper uses.
    connect_schema: dict[str, Any] | None = None


class Codec(Protocol):
    """Decodes records. Bad data raises `DecodeError` or `SchemaMismatch`, and an outage `InfrastructureError`."""

    def decode(self, value: bytes, headers: Headers | None) -> Any:
        """Returns the event in a record's value. A value above `max_record_bytes` raises `DecodeError`."""

    def from_python(self, mapping: Mapping[str, object]) -> Any:
        """Returns the event that `decode` would give after a producer had serialised `mapping`.

        The prover also passes values that are not mappings. One that the format cannot hold raises `DecodeError`.
        """
