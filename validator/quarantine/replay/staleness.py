"""Reads the source and the valid topic, to find the open records that a later record has replaced."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from operator import is_
from typing import NamedTuple

from validator.clock import SystemClock
from validator.gate.quarantine_headers import Origin
from validator.kafka.admin import Topic
from validator.kafka.scan import Extent, MissingTopic
from validator.quarantine.replay.attempt import Hold, ReplayAttempt, replayed_origin
from validator.quarantine.replay.changes import Change, ChangeReader, Message
from validator.quarantine.replay.supersession import Finding, Superseded, Supersession
from validator.quarantine.storage.records import QuarantinedRecord, State
from validator.quarantine.storage.store import Store
from validator.records import HEADER_FAULTS, Record, read_headers

# A summary must stay quick on a busy stream, so unless asked it reads no more than this of any topic.
_QUICK_OFFSETS = 50_000
_NOT_MERGED = "it could not be merged into its key's latest update; run the command again if that has just changed"


class TooMuchToRead(Exception):
    """A quick search for superseded records would have to read too much of a topic."""


class StalenessGuard:
    """A `ReplayGuard` that holds back superseded records. Reports use it to count them, through `finding`.

    It reads nothing until `refresh` is first called.
    """

    hold = Hold.SUPERSEDED

    def __init__(
        self,
        store: Store,
        quarantine: Extent,
        valid: Topic,
        changes: ChangeReader,
        *,
        merges: bool = False,
        quick: bool = False,
    ) -> None:
        self._store = store
        self._quarantine = quarantine
        self._valid = valid
        self._changes = changes
        self._merges = merges
        self._quick = quick
        self._supersession: Supersession | None = None
        self._latest = LatestUpdates()
        # The next offset to read, by topic and partition.
        self._read_to: dict[str, Mapping[int, int]] = {}
        # The last batch is asked about again inside its transaction and then read back from the valid topic. These
        # spare it from being decoded each time and, unless a topic has had more records since, from being judged again.
        self._decoded: dict[Origin, tuple[Message, Change]] = {}
        self._judged: tuple[list[ReplayAttempt], list[str | None]] | None = None

    def refresh(self, *, writing: bool) -> None:
        supersession = self._supersession or self._watch(every_key=False)
        if supersession.first_offsets:
            self._follow_source(supersession)
            # Our own transaction hides the valid topic's end. But all that the gate writes there is in the source.
            if not writing:
                self._follow_valid(supersession)

    def finding(self, record: QuarantinedRecord) -> Finding | None:
        """Returns whether and how an open record is superseded, without applying any repair."""
        change = self._changes.read(Message(record.key, record.value, record.headers, record.time_ms))
        return self._following([change]).finding(record, change)

    def hold_reasons(self, attempts: Sequence[ReplayAttempt]) -> Sequence[str | None]:
        judged = self._judged
        if judged is None or len(judged[0]) != len(attempts) or not all(map(is_, judged[0], attempts)):
            judged = self._judged = list(attempts), list(self._judge(attempts))
        return judged[1]

    def _judge(self, attempts: Sequence[ReplayAttempt]) -> Iterator[str | None]:
        origins, messages = [it.record.evidence.origin for it in attempts], list(map(_message_of, attempts))
        changes = list(map(self._change_of, messages, origins))
        # An upgraded record names another version in the valid topic, and has to be decoded as that one.
        if not self._changes.upgrades:
            self._decoded = dict(zip(origins, zip(messages, changes, strict=True), strict=True))
        findings = self._following(changes).findings(
            zip((attempt.record for attempt in attempts), changes, strict=True)
        )
        for attempt, change, finding in zip(attempts, changes, findings, strict=True):
            if finding is not None and finding.kind is Superseded.PARTLY and self._merges:
                is_current = attempt.merged_from == (self._latest.of(change), finding.columns)
                yield None if is_current else _NOT_MERGED
            else:
                yield finding and finding.reason

    def merge(self, attempt: ReplayAttempt) -> None:
        """Turns a partly superseded record into its key's latest update, with the columns that this one lacks."""
        change = self._changes.read(message := _message_of(attempt))
        finding, latest = self._following([change]).finding(attempt.record, change), self._latest.of(change)
        if finding is None or finding.kind is not Superseded.PARTLY or latest is None:
            return
        if merged := self._changes.merged(latest, message, finding.columns):
            attempt.value, attempt.headers = merged
            attempt.merged_from = latest, finding.columns

    def _change_of(self, message: Message, origin: Origin | None) -> Change:
        """Returns what a record updates. Any producer can name an origin, so its key and value have to match too."""
        if origin is not None and (known := self._decoded.get(origin)) is not None:
            decoded, change = known
            if decoded.key == message.key and decoded.value == message.value:
                return change
        return self._changes.read(message)

    def _following(self, changes: Iterable[Change]) -> Supersession:
        """Returns the `Supersession`, once it has searched both topics for the keys of these changes."""
        if self._supersession is None:
            self.refresh(writing=False)
        assert self._supersession is not None
        keys = (key for change in changes for key in change.replaced_by)
        if self._changes.reads_values and not all(map(self._supersession.follows, keys)):
            # A repair has changed a primary key. Following every key from now on saves reading a third time.
            self._watch(every_key=True)
            self.refresh(writing=False)
        return self._supersession

    def _watch(self, *, every_key: bool) -> Supersession:
        """Starts again from all open records, including those that the filters leave out, as none was delivered."""
        store, skipped = self._store, self._store.skipped
        self._require_quick(self._quarantine)
        supersession = Supersession(store.ledger, self._complete_since(), store.state.ordered, every_key=every_key)
        self._supersession = supersession
        self._latest, self._read_to, self._judged = LatestUpdates(), {}, None
        for record in store.open_records(self._quarantine, "Noting the keys"):
            if record.key is not None or self._changes.reads_values:
                message = Message(record.key, record.value, record.headers, record.time_ms)
                supersession.watch(record, self._changes.read(message))
        store.skipped = skipped
        return supersession

    def _follow_source(self, supersession: Supersession) -> None:
        source, reads_values = self._store.source, self._changes.reads_values
        try:
            # The gate cannot see past an open transaction either.
            extent = self._store.scanner.extent(source, settle_seconds=0)
        except MissingTopic:
            return
        if source not in self._read_to:
            starts = self._starts_by_time(source, supersession)
            self._read_to[source] = {at: min(it, supersession.first_offsets.get(at, it)) for at, it in starts.items()}
        for partition, record in self._unread(extent):
            if supersession.note_if_open(origin := Origin(source, partition, record.offset(), record.timestamp()[1])):
                continue
            message = _read(record) if reads_values else Message(record.key(), None, (), origin.timestamp_ms)
            change = self._changes.read(message)
            if supersession.note_source(change, origin) and self._merges:
                self._latest.note(change, message, origin)

    def _follow_valid(self, supersession: Supersession) -> None:
        store, name, extent = self._store, self._valid.name, self._settled_valid()
        if name not in self._read_to:
            self._read_to[name] = self._starts_by_time(name, supersession) if supersession.source_holds_all else {}
        is_ledger_current = False
        for _, record in self._unread(extent):
            origin = replayed_origin((message := _read(record)).headers)
            change = self._change_of(message, origin)
            if origin and not is_ledger_current and store.ledger.state_of(origin) is State.OPEN:
                # Another run may have sent it since the ledger was read. Its new timestamp would pass for an update's.
                store.read_ledger()
                is_ledger_current = True
            # Any producer can send those headers, so the ledger has to agree.
            if origin and origin.topic == store.source and store.ledger.state_of(origin) is State.REPLAYED:
                is_followed = supersession.note_replayed(change, origin)
                # The last two headers say that it was replayed, and are not the producer's.
                message = message._replace(headers=message.headers[:-2], time_ms=origin.timestamp_ms)
            else:
                is_followed, origin = supersession.note_valid(change, message.time_ms), None
            if is_followed and self._merges:
                self._latest.note(change, message, origin)

    def _settled_valid(self) -> Extent:
        store, name = self._store, self._valid.name
        if self._quick:
            return store.scanner.extent(name, settle_seconds=0)
        return store.settled_extent(name)

    def _starts_by_time(self, topic: str, supersession: Supersession) -> dict[int, int]:
        extent = self._store.scanner.extent(topic, since_ms=int(supersession.first_ms), settle_seconds=0)
        return {partition: offsets.start for partition, offsets in extent.offsets.items()}

    def _unread(self, extent: Extent) -> Iterator[tuple[int, Record]]:
        starts = self._read_to[extent.topic]
        offsets = {at: range(max(starts.get(at, 0), whole.start), whole.stop) for at, whole in extent.offsets.items()}
        self._require_quick(unread := replace(extent, offsets=offsets))
        for partition, run in self._store.scan(unread, f"Looking for later records in {extent.topic}"):
            self._judged = None
            yield from zip(repeat(partition), run)
        self._read_to[extent.topic] = {at: max(read.start, read.stop) for at, read in offsets.items()}

    def _require_quick(self, extent: Extent) -> None:
        if self._quick and extent.size > _QUICK_OFFSETS:
            raise TooMuchToRead(f"that would read {extent.size:,} offsets of '{extent.topic}'")

    def _complete_since(self) -> float:
        """Returns the time since which the valid topic has certainly kept each key's last record or tombstone."""
        settings = self._valid.settings
        policy = settings.get("cleanup.policy", "")
        if policy == "delete":
            held = self._store.scanner.extent(self._valid.name, settle_seconds=0).offsets
            if not any(offsets.start for offsets in held.values()):
                return -math.inf
        limits = {"compact": "delete.retention.ms", "delete": "retention.ms"}
        times = [int(settings.get(setting, 0)) for kind, setting in limits.items() if kind in policy]
        if not times or ("delete" in policy and int(settings.get("retention.bytes", -1)) >= 0):
            times = [0]
        return SystemClock().epoch_ms() - min((ms for ms in times if ms >= 0), default=math.inf)


def _message_of(attempt: ReplayAttempt) -> Message:
    return Message(attempt.record.key, attempt.value, attempt.headers, attempt.record.time_ms)


def _read(record: Record) -> Message:
    try:
        headers = read_headers(record) or ()
    except HEADER_FAULTS:
        headers = ()
    return Message(record.key(), record.value(), headers, record.timestamp()[1])


class _Update(NamedTuple):
    message: Message
    # This is None if only the valid topic holds the update.
    origin: Origin | None
    # The newest timestamp among it and the key's updates before it.
    newest_ms: int


class LatestUpdates:
    """Keeps each key's latest Debezium update that lacks a column, for `--merge` to complete.

    After an update with all columns, there is nothing left to merge.
    """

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
