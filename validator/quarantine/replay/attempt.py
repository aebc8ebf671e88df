"""One record on its way through a replay, and the interface of the guards that can hold it back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from validator.gate.quarantine_headers import Origin
from validator.quality.claims import REPLAYED_HEADER
from validator.quarantine.replay.changes import Message
from validator.quarantine.storage.records import QuarantinedRecord
from validator.records import Headers
from validator.verdict import Violation

_CREATE_TIME = 1


class Hold(StrEnum):
    """Why a record that was chosen stays open."""

    FAILING = "failing"
    UNREPAIRED = "unrepaired"
    SUPERSEDED = "superseded"
    DUPLICATE = "duplicate"
    # The quarantine could not keep its key, value or headers, so what it holds is not what was sent.
    INCOMPLETE = "incomplete"
    REFUSED = "refused"


@dataclass(slots=True)
class ReplayAttempt:
    """A quarantined record as it would be sent, and what the gate says of it now."""

    record: QuarantinedRecord
    value: bytes | None
    headers: Headers
    contract: str = ""
    version: str = ""
    # Why a repair did not work on it.
    unrepaired: str | None = None
    errors: Sequence[Violation] = ()
    # Set if it passed.
    target: int | None = None
    stamp: Headers = ()
    # Set if `value` is a later update into which these columns of the record were merged.
    merged_from: tuple[Message, frozenset[str]] | None = None


class SourceRecord:
    """A `Record`."""

    __slots__ = ("_attempt",)

    def __init__(self, attempt: ReplayAttempt) -> None:
        self._attempt = attempt

    def offset(self) -> int:
        return self._attempt.record.evidence.origin.offset

    def key(self) -> bytes | None:
        return self._attempt.record.key

    def value(self) -> bytes | None:
        return self._attempt.value

    def timestamp(self) -> tuple[int, int]:
        return _CREATE_TIME, self._attempt.record.time_ms

    def headers(self) -> Headers:
        return self._attempt.headers


class ReplayGuard(Protocol):
    """A reason to hold back a record that passes its contract, which depends on other records."""

    hold: Hold

    def refresh(self, *, writing: bool) -> None:
        """Called before each batch is written, and with `writing` again inside its transaction."""

    def hold_reasons(self, attempts: Sequence[ReplayAttempt]) -> Iterable[str | None]:
        """One for each, in the order of sending. A batch can be asked about often, so this remembers nothing."""


def replayed_origin(headers: Headers | None) -> Origin | None:
    """Where a record of the valid topic says that it was replayed from."""
    if not headers or len(headers) < 2 or headers[-2][0] != REPLAYED_HEADER:
        return None
    try:
        topic, partition, offset = (headers[-2][1] or b"").decode().split(":")
        return Origin(topic, int(partition), int(offset), int(headers[-1][1] or b""))
    except ValueError:
        return None
