"""Keeps the Debezium updates into which `replay --merge` puts the columns of partly superseded records."""

from typing import NamedTuple

from validator.gate.quarantine_headers import Origin
from validator.quarantine.replay.changes import Change, Message


class _Update(NamedTuple):
    message: Message
    # None if only the valid topic holds it.
    origin: Origin | None
    # The newest timestamp among it and the key's updates before it.
    newest_ms: int


class LatestUpdates:
    """Holds each key's latest update that lacks a column. After a complete update there is nothing left to merge."""

    def __init__(self) -> None:
        self._updates: dict[int, _Update] = {}

    def of(self, change: Change) -> Message | None:
        update = self._updates.get(change.updates[0])
        return update and update.message

    def note(self, change: Change, message: Message, origin: Origin | None) -> None:
        if not change.unavailable:
            return
        held = self._updates.get(change.updates[0])
        if held is None or _follows(held, origin, message.time_ms):
            newest_ms = max(message.time_ms, held.newest_ms if held else 0)
            self._updates[change.updates[0]] = _Update(message, origin, newest_ms)


def _follows(held: _Update, origin: Origin | None, time_ms: int) -> bool:
    if held.origin and origin and held.origin.partition == origin.partition:
        # At the same offset, the replayed record takes the place of the one that it repaired.
        return origin.offset >= held.origin.offset
    # The valid topic is read after the source, and mostly holds the same records again.
    return time_ms > held.newest_ms or (held.origin is None and time_ms == held.newest_ms)
