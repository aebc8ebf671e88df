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

# How long after its timeout a transaction can still be open. Brokers look for such transactions every ten seconds.
ABORT_DELAY_SECONDS = 15

_CREATE_TIME = 1


class Hold(StrEnum):
    """Why a selected record stays open. The values are keys of the JSON report."""

    FAILING = "failing"
    UNREPAIRED = "unrepaired"
    SUPERSEDED = "superseded"
    DUPLICATE = "duplicate"
    # The quarantine could not keep its key, value or headers, so what it holds is not what was sent.
    INCOMPLETE = "incomplete"
    REFUSED = "refused"
    # Under `ordering: key`, an earlier record of its key is still open.
    WAITING = "waiting"


@dataclass(slots=True)
class ReplayAttempt:
    """A quarantined record as it would be sent, with the result of validating it again."""

    record: QuarantinedRecord
    value: bytes | None
    headers: Headers
    contract: str = ""
    version: str = ""
    # Why the repair failed, if it did.
    unrepaired: str | None = None
    errors: Sequence[Violation] = ()
    # Its partition in the valid topic, and the headers that name its contract and version. Both are set if it passed.
    target: int | None = None
    stamp: Headers = ()
    # With `--merge`, the later update that `value` was built from, and the columns that were merged into it.
    merged_from: tuple[Message, frozenset[str]] | None = None
    # Whether it is a held record that follows its key's earlier ones. Nobody chose it, so no repair applies to it.
    is_release: bool = False


class SourceRecord:
    """Presents an attempt as a `Record` of the source topic, so that the gate's own code can check it."""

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
    """A check that can hold back a record although it passes its contract."""

    hold: Hold

    def refresh(self, *, writing: bool) -> None:
        """Updates what the guard knows. It is called before each batch, and with `writing` inside the transaction."""

    def hold_reasons(self, attempts: Sequence[ReplayAttempt]) -> Iterable[str | None]:
        """Gives a reason or None for each attempt, in order. It may be called many times for the same batch."""


def replayed_origin(headers: Headers | None) -> Origin | None:
    """Returns the source position in a replayed record's headers, or None if the record was not replayed."""
    if not headers or len(headers) < 2 or headers[-2][0] != REPLAYED_HEADER:
        return None
    try:
        topic, partition, offset = (headers[-2][1] or b"").decode().split(":")
        return Origin(topic, int(partition), int(offset), int(headers[-1][1] or b""))
    except ValueError:
        return None
