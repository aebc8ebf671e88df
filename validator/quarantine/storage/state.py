"""What a stream keeps about its quarantine in the topic `<valid>.checkpoints`, beside the gate's positions.

It lies outside the quarantine and the ledger, so that it can show when either of them has lost something.
"""

from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from validator.errors import Problem, UsageError
from validator.kafka.checkpoints import QuarantineCount, checkpoint_topic, count_prefix
from validator.kafka.scan import Scanner
from validator.records import Outgoing
from validator.settings.model import StreamSettings

FORMAT = 1

_Stored = TypeVar("_Stored")


class _AnyFormat(msgspec.Struct):
    format: int


class LedgerMark(msgspec.Struct, frozen=True, kw_only=True):
    """What the ledger held when it was last written. A full copy of the ledger, as on another cluster, matches too."""

    format: int = FORMAT
    entries: int
    last_key: str
    # How many offsets had been deleted from its start when `reset-ledger` accepted it.
    deleted: int = 0


class GateSettings(msgspec.Struct, frozen=True, kw_only=True):
    """The settings that the gate was last started with, of those that the quarantine commands need too."""

    format: int = FORMAT
    settings: dict[str, Any]


class WrittenOff(msgspec.Struct, frozen=True, kw_only=True):
    """The records that a lost ledger left unaccounted for. They may have been purged, so they are not `expired`."""

    format: int = FORMAT
    records: int


@dataclass
class QuarantineState:
    mark: LedgerMark | None = None
    gate: GateSettings | None = None
    written_off: WrittenOff | None = None
    counts: list[QuarantineCount] = field(default_factory=list)


def read_state(scanner: Scanner, stream: StreamSettings) -> QuarantineState:
    """Raises `MissingTopic` if no gate has created the checkpoint topic yet."""
    extent = scanner.extent(checkpoint_topic(stream.valid or ""))
    latest = {record.key() or b"": record.value() for _, records in scanner.read(extent) for record in records}
    prefix = count_prefix(stream.quarantine or "", stream.source)
    counts = (_parse(value, QuarantineCount) for key, value in latest.items() if key.startswith(prefix))
    return QuarantineState(
        _parse(latest.get(_key(stream, LedgerMark)), LedgerMark),
        _parse(latest.get(_key(stream, GateSettings)), GateSettings),
        _parse(latest.get(_key(stream, WrittenOff)), WrittenOff),
        [count for count in counts if count is not None],
    )


def state_record(stream: StreamSettings, content: LedgerMark | GateSettings | WrittenOff) -> Outgoing:
    return checkpoint_topic(stream.valid or ""), 0, _key(stream, type(content)), msgspec.json.encode(content), 0, None


def _key(stream: StreamSettings, kind: type) -> bytes:
    keys: dict[type, str] = {
        LedgerMark: f"ledger:{stream.quarantine}",
        GateSettings: f"settings:{stream.source}",
        WrittenOff: f"written-off:{stream.quarantine}:{stream.source}",
    }
    return keys[kind].encode()


def _parse(value: bytes | None, kind: type[_Stored]) -> _Stored | None:
    """Refuses what it cannot read, since ignoring the ledger's mark would hide a lost ledger."""
    if value is None:
        return None
    try:
        if msgspec.json.decode(value, type=_AnyFormat).format == FORMAT:
            return msgspec.json.decode(value, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        pass
    message = "the checkpoint topic holds a record about the quarantine that this release cannot read"
    raise UsageError(Problem(None, message, "Use the release that wrote it, or a later one."))
