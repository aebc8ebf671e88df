"""What every wire format offers, and the limits that they share.

An event is made of dict, list, str, int, float, bool and None. A format that has the types also gives bytes,
Decimal, datetime.date and Instant, and those are judged as they are, whatever `encoding` a field declares.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, Protocol

from validator.formats.writer_schemas import WriterSchemas
from validator.records import Headers
from validator.verdict import Code, Violation

MAX_RECORD_BYTES = 32 * 2**20
MAX_DEPTH = 200


@dataclass(frozen=True)
class ReadOptions:
    max_record_bytes: int = MAX_RECORD_BYTES
    reject_repeated_keys: bool = True
    schemas: WriterSchemas | None = None
    # The bytes are a record's key, whose schema id has a header of its own.
    is_key: bool = False
    # A JSON number whose fraction a double would lose, such as 1.0000000000000000001, is read as a Decimal.
    keep_small_fractions: bool = False


class DecodeError(Exception):
    """There is no event to be had from this value."""

    def __init__(self, code: Code, message: str, path: str = "") -> None:
        super().__init__(message)
        self.violation = Violation(code, path, message)


def too_deep() -> DecodeError:
    return DecodeError(Code.TOO_DEEP, f"expected at most {MAX_DEPTH} levels of nesting, found more")


def too_many_bytes(limit: int, size: int) -> DecodeError:
    return DecodeError(Code.TOO_LARGE, f"expected at most {limit:,} bytes, found {size:,}")


class SchemaMismatch(Exception):
    """There is an event, but it breaks its source schema. The other checks still run on it."""

    def __init__(self, event: object, violations: Sequence[Violation], total: int | None = None) -> None:
        super().__init__()
        self.event = event
        self.violations = violations
        self.total = len(violations) if total is None else total


class PartialEvent(SchemaMismatch):
    """The envelope holds only a part of the event, and rightly so. Nothing is demanded of the rest."""

    def __init__(
        self, event: object, withheld: Set[str], violations: Sequence[Violation] = (), total: int | None = None
    ) -> None:
        """`withheld` names top-level fields. An event of None is withheld as a whole, as that of a delete is."""
        super().__init__(event, violations, total)
        self.withheld = withheld


def despite_mismatches(read: Callable[..., Any], *source: object) -> tuple[Any, Sequence[Violation], int]:
    """The event, its violations of the source schema, and their number before the cap."""
    try:
        return read(*source), (), 0
    except SchemaMismatch as flawed:
        return flawed.event, flawed.violations, flawed.total


class Codec(Protocol):
    """Bad data raises `DecodeError` or `SchemaMismatch`, and a registry that is down `InfrastructureError`."""

    def decode(self, value: bytes, headers: Headers | None) -> Any:
        """The event in a record's value."""

    def from_python(self, mapping: Mapping[str, object]) -> Any:
        """The event that `decode` would give once a producer had serialised `mapping`."""
