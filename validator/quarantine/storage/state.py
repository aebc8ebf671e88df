"""What a stream keeps about its quarantine in the topic `<valid>.checkpoints`, next to the gate's offsets.

The ledger's size and the gate's counts are stored outside the quarantine and the ledger, so that they can reveal a loss
in either. The gate's settings are stored so that a command which lacks one does not fall back on a default.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
from pydantic import ValidationError

from validator.contract.version import Version
from validator.errors import Problem, UsageError
from validator.gate.quarantine_headers import Origin
from validator.kafka.checkpoints import (
    POSITION_PREFIX,
    QuarantineCount,
    checkpoint_topic,
    count_prefix,
    parse_checkpoint,
)
from validator.kafka.scan import Scanner
from validator.quarantine.storage.origins import OriginMap
from validator.records import Outgoing
from validator.settings.model import StreamSettings

FORMAT = 1
# The console keeps which causes it has told of under keys that begin with this.
NOTICES_PREFIX = b"notices:"

_Stored = TypeVar("_Stored")
REPORT_SETTINGS = ("semantics", "producer_header")
TYPE_SETTINGS = ("types", "type_header", "type_field")
REPLAY_SETTINGS = (
    *REPORT_SETTINGS,
    *TYPE_SETTINGS,
    *("key_contract", "version", "version_header", "version_field", "tombstones", "max_record_bytes"),
    *("reject_repeated_keys", "stamp", "partitioning", "upgrade_to"),
)
# A command that gives one setting of a group takes none of that group from the gate, since they exclude each other.
_GROUPS = (("type_header", "type_field"), ("version_header", "version_field"))


class _AnyFormat(msgspec.Struct):
    format: int


class LedgerCheckpoint(msgspec.Struct, frozen=True, kw_only=True):
    """What the ledger held when it was last written. A full copy of the ledger, as on another cluster, matches too."""

    format: int = FORMAT
    entries: int
    last_key: str
    # How many offsets had been deleted from its start when `reset-ledger` accepted it.
    deleted: int = 0


class GateSettings(msgspec.Struct, frozen=True, kw_only=True):
    """The settings that the gate was last started with, limited to those that the quarantine commands need."""

    format: int = FORMAT
    settings: dict[str, Any]
    # A replay registers schemas for the valid topic if the gate does. This is stored only if it is true.
    create_topics: bool | msgspec.UnsetType = msgspec.UNSET


class WrittenOff(msgspec.Struct, frozen=True, kw_only=True):
    """How many records a lost ledger left unaccounted for. They may have been purged, so they are not `expired`."""

    format: int = FORMAT
    records: int


@dataclass
class QuarantineState:
    checkpoint: LedgerCheckpoint | None = None
    gate: GateSettings | None = None
    written_off: WrittenOff | None = None
    counts: list[QuarantineCount] = field(default_factory=list)
    # The source partitions whose keys the gate keeps in order, each with the offsets that it has read while doing so.
    ordered: dict[int, range] = field(default_factory=dict)


def read_state(scanner: Scanner, stream: StreamSettings) -> QuarantineState:
    """Reads the stream's state. Raises `MissingTopic` if no gate has created the checkpoint topic yet."""
    extent = scanner.extent(checkpoint_topic(stream.valid or ""))
    latest = {record.key() or b"": record.value() for _, records in scanner.read(extent) for record in records}
    return state_in(latest, stream)


def state_in(latest: Mapping[bytes, bytes | None], stream: StreamSettings) -> QuarantineState:
    """Finds the stream's state among the latest values of the checkpoint topic."""
    prefix = count_prefix(stream.quarantine or "", stream.source)
    counts = (_parse(value, QuarantineCount) for key, value in latest.items() if key.startswith(prefix))
    position_prefix = POSITION_PREFIX + f"{stream.source}:".encode()
    positions = (parse_checkpoint(value) for key, value in latest.items() if key.startswith(position_prefix))
    return QuarantineState(
        _parse(latest.get(_key(stream, LedgerCheckpoint)), LedgerCheckpoint),
        _parse(latest.get(_key(stream, GateSettings)), GateSettings),
        _parse(latest.get(_key(stream, WrittenOff)), WrittenOff),
        [count for count in counts if count is not None],
        {
            it.partition: range(it.ordered_from, it.offset)
            for it in positions
            if it and it.ordered_from is not msgspec.UNSET
        },
    )


def state_record(stream: StreamSettings, content: LedgerCheckpoint | GateSettings | WrittenOff) -> Outgoing:
    return checkpoint_topic(stream.valid or ""), 0, _key(stream, type(content)), msgspec.json.encode(content), 0, None


def _key(stream: StreamSettings, kind: type) -> bytes:
    keys: dict[type, str] = {
        LedgerCheckpoint: f"ledger:{stream.quarantine}",
        GateSettings: f"settings:{stream.source}",
        WrittenOff: f"written-off:{stream.quarantine}:{stream.source}",
    }
    return keys[kind].encode()


def _parse(value: bytes | None, kind: type[_Stored]) -> _Stored | None:
    """Parses a stored value. An unknown format is an error, since ignoring a checkpoint could hide a lost ledger."""
    if value is None:
        return None
    try:
        if msgspec.json.decode(value, type=_AnyFormat).format == FORMAT:
            return msgspec.json.decode(value, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        pass
    message = "the checkpoint topic holds a record about the quarantine that this release cannot read"
    raise UsageError(Problem(None, message, "Use the release that wrote it, or a later one."))


def settings_to_record(stream: StreamSettings, *, create_topics: bool = False) -> GateSettings:
    names = (name for name in REPLAY_SETTINGS if name in stream.model_fields_set)
    return GateSettings(
        settings={name: _plain(value) for name in names if (value := getattr(stream, name)) is not None},
        create_topics=create_topics or msgspec.UNSET,
    )


def settings_from_gate(stream: StreamSettings, gate: GateSettings, names: Collection[str]) -> dict[str, Any]:
    """Returns the gate's value for each of the named settings that the command was not given, if it differs."""
    given = set(stream.model_fields_set)
    given.update(name for group in _GROUPS if not given.isdisjoint(group) for name in group)
    wanted = {name: value for name, value in gate.settings.items() if name in names and name not in given}
    try:
        parsed = StreamSettings.model_validate({"source": stream.source, **wanted})
    except ValidationError:
        message = "the gate has recorded settings that this release cannot read"
        raise UsageError(Problem(None, message, "Use the gate's release, or a later one.")) from None
    return {name: value for name in wanted if (value := getattr(parsed, name)) != getattr(stream, name)}


def as_flags(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"--{name.replace('_', '-')}" for name in names)


def _plain(value: object) -> object:
    if isinstance(value, Version):
        return str(value)
    return dict(value) if isinstance(value, Mapping) else value


class ExpiredRecords:
    """Counts the open records that the quarantine topic has lost.

    Add every record that is open or in the ledger. Whatever the gate counted beyond those has expired.
    """

    def __init__(self, counts: Iterable[QuarantineCount]) -> None:
        self._counts: defaultdict[tuple[str, int], list[QuarantineCount]] = defaultdict(list)
        for count in counts:
            self._counts[count.source, count.partition].append(count)
        self._open = OriginMap()
        # These count the records that were added, for each of the gate's counts and for each partition.
        self._found = defaultdict[QuarantineCount, int](int)
        self._found_in = defaultdict[tuple[str, int], int](int)

    def add_open(self, origin: Origin) -> None:
        # The quarantine can hold a record twice.
        if self._counts and self._open.add(origin, 0):
            self._add(origin)

    def add_distinct(self, origins: Iterable[Origin]) -> None:
        """Adds records of which none is added twice, and so needs no memory for them."""
        for origin in origins if self._counts else ():
            self._add(origin)

    def add_closed(self, origins: Iterable[Origin]) -> None:
        for origin in origins if self._counts else ():
            if self._open.get(origin) is None:
                self._add(origin)

    def total(self) -> int:
        return sum(self._in_partition(place, counts) for place, counts in self._counts.items())

    def _add(self, origin: Origin) -> None:
        place, is_counted = (origin.topic, origin.partition), False
        for count in self._counts.get(place, ()):
            if count.first_offset <= origin.offset < count.end_offset:
                self._found[count] += 1
                is_counted = True
        self._found_in[place] += is_counted

    def _in_partition(self, place: tuple[str, int], counts: list[QuarantineCount]) -> int:
        # After a reset the gate quarantines the same records again, and losing both copies loses only one record.
        missing = {count: max(0, count.records - self._found[count]) for count in counts}
        distinct: list[QuarantineCount] = []
        for count in sorted(counts, key=lambda count: (-missing[count], count.first_offset - count.end_offset)):
            if not any(other.covers(count) for other in distinct):
                distinct.append(count)
        # A re-created source uses the same offsets again, so its records could hide the loss of the old source's.
        most: dict[str, int] = {}
        for count in counts:
            if count.source_id:
                most[count.source_id] = max(count.records, most.get(count.source_id, 0))
        return max(sum(missing[count] for count in distinct), sum(most.values()) - self._found_in[place])
