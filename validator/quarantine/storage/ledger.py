"""The ledger's stored format: which records were closed, how, by whom, when and why. It holds no payload."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from validator.errors import Problem, UsageError
from validator.gate.quarantine_headers import Origin
from validator.quarantine.storage.origins import OriginMap, is_possible
from validator.quarantine.storage.records import State
from validator.records import LEDGER_SUFFIX

FORMAT = 1
# This keeps an entry under 100 KB, a tenth of the default max.message.bytes.
_RECORDS_PER_ENTRY = 2000


Action = Literal["replayed", "discarded", "unmasked"]


class Audit(msgspec.Struct, frozen=True):
    """Who was authenticated, and what they asked for. `redaction.py` has taken the values out of it."""

    # Who signed in to the console. It is empty for the command line.
    user: str = ""
    principal: str = ""
    filters: tuple[str, ...] = ()
    # These hold the expressions too, such as "set total=int(value)".
    repairs: tuple[str, ...] = ()


class Resolution(msgspec.Struct, frozen=True):
    """Describes one run of `replay` or `discard`, or one unmasking. Every entry that the run writes repeats it."""

    state: Action
    run: str
    # A name that the user claimed.
    by: str
    # When the run began, in epoch milliseconds.
    at: int
    reason: str
    # What a replay changed, such as "set total".
    repairs: tuple[str, ...] = ()
    # The first release did not write this.
    audit: Audit | msgspec.UnsetType = msgspec.UNSET


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """The value of one record of the ledger topic."""

    ledger: int
    resolution: Resolution = msgspec.field(name="closure")
    topic: str
    partition: int
    # The offset and timestamp of each record in that partition of the source topic.
    records: list[tuple[int, int]]


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    # By reason, the chosen records that a replay or discard left open, and whether it was stopped before the end.
    left_open: dict[str, int] = {}
    stopped: bool = False
    # How many records were shown unmasked, and their source positions, if they were known beforehand.
    shown: int | None = None
    positions: tuple[str, ...] = ()


class Note(msgspec.Struct, frozen=True, kw_only=True):
    """A record of the ledger topic that closes nothing: an unmasking, or what a run left open.

    It has the members of an entry, for the scripts that read those. It lacks `ledger`, so the first release skips it.
    """

    note: int
    resolution: Resolution = msgspec.field(name="closure")
    topic: str
    partition: int = 0
    records: tuple[()] = ()
    outcome: Outcome


class _AnyFormat(msgspec.Struct):
    ledger: int | None = None
    note: int | None = None


@dataclass
class ClosedRecords:
    """How many records a run closed, and the range of their timestamps in the source topic."""

    records: int = 0
    first_ms: int | None = None
    last_ms: int | None = None
    # The source topics of those records. Streams that share a quarantine topic share its ledger too.
    sources: set[str] = field(default_factory=set, compare=False)

    def extend(self, timestamps: list[int]) -> None:
        self.records += len(timestamps)
        if known := [time for time in (*timestamps, self.first_ms, self.last_ms) if time is not None and time > 0]:
            self.first_ms, self.last_ms = min(known), max(known)


def release_by(resolution: Resolution) -> Resolution:
    """Describes the release of held records that a run brings about, which has no filter and no repair."""
    audit = resolution.audit
    if audit is not msgspec.UNSET:
        audit = Audit(audit.user, audit.principal)
    return Resolution("replayed", f"{resolution.run}-released", resolution.by, resolution.at, "released", (), audit)


def ledger_topic(quarantine: str) -> str:
    return quarantine + LEDGER_SUFFIX


def write_entries(resolution: Resolution, origins: Iterable[Origin]) -> Iterator[tuple[bytes, bytes]]:
    """Yields the key and value of each entry. Every key is unique, so compaction removes none."""
    partitions = defaultdict(list)
    for origin in origins:
        partitions[origin.topic, origin.partition].append((origin.offset, origin.timestamp_ms))
    for (topic, partition), records in partitions.items():
        for start in range(0, len(records), _RECORDS_PER_ENTRY):
            chunk = records[start : start + _RECORDS_PER_ENTRY]
            entry = Entry(ledger=FORMAT, resolution=resolution, topic=topic, partition=partition, records=chunk)
            offset, timestamp = records[start]
            yield f"{resolution.run}:{topic}:{partition}:{offset}:{timestamp}".encode(), msgspec.json.encode(entry)


def write_note(resolution: Resolution, source: str, outcome: Outcome) -> tuple[bytes, bytes]:
    note = Note(note=FORMAT, resolution=resolution, topic=source, outcome=outcome)
    return f"{resolution.run}:{source}:note".encode(), msgspec.json.encode(note)


class Ledger:
    """The entries read so far. Reading one twice changes nothing, and the first entry to close a record wins."""

    def __init__(self) -> None:
        # This maps each closed record to an index into `_resolutions` and `_states`.
        self._closed = OriginMap()
        self._resolutions: list[Resolution] = []
        self._states: list[State] = []
        self.runs: dict[Resolution, ClosedRecords] = {}
        # The number of records that another tool wrote into the ledger topic.
        self.foreign = 0
        self.notes: dict[Resolution, Note] = {}
        # This is told of the records that each entry closes, for whoever keeps an index of them.
        self.on_closed: Callable[[State, list[Origin]], None] = lambda _state, _origins: None

    def resolution_of(self, origin: Origin) -> Resolution | None:
        index = self._closed.get(origin)
        return None if index is None else self._resolutions[index]

    def state_of(self, origin: Origin) -> State:
        index = self._closed.get(origin)
        return State.OPEN if index is None else self._states[index]

    def origins(self, source: str | None = None) -> Iterator[Origin]:
        """Yields the closed records, or only those of one source topic."""
        if source is not None and not any(source in run.sources for run in self.runs.values()):
            return iter(())
        return (origin for origin in self._closed if source in (None, origin.topic))

    def read(self, value: bytes | None) -> bool:
        """Applies one record of the ledger topic, and returns whether it was an entry.

        Raises `UsageError` for an entry in an unknown format, because ignoring it would reopen its records.
        """
        try:
            formats = msgspec.json.decode(value or b"", type=_AnyFormat)
            if formats.note == FORMAT:
                note = msgspec.json.decode(value or b"", type=Note)
                self.notes[note.resolution] = note
                return False
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            formats = _AnyFormat()
        if (version := formats.ledger) is None:
            self.foreign += 1
            return False
        try:
            entry = msgspec.json.decode(value or b"", type=Entry) if version == FORMAT else None
        except (msgspec.DecodeError, UnicodeDecodeError):
            entry = None
        if entry is None or entry.resolution.state == "unmasked":
            message = f"the ledger holds an entry of format {version} that this release cannot read"
            raise UsageError(Problem(None, message, "Use the release that wrote it, or a later one."))
        if self._resolutions[-1:] != [entry.resolution]:
            self._states.append(State(entry.resolution.state))
            self._resolutions.append(entry.resolution)
        new = []
        for offset, timestamp in entry.records:
            origin = Origin(entry.topic, entry.partition, offset, timestamp)
            if is_possible(origin) and self._closed.add(origin, len(self._resolutions) - 1):
                new.append(origin)
        run = self.runs.setdefault(entry.resolution, ClosedRecords())
        run.extend([origin.timestamp_ms for origin in new])
        run.sources.add(entry.topic)
        self.on_closed(State(entry.resolution.state), new)
        return True
