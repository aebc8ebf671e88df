"""Keeps a stream's key store equal to what its valid topic holds, whoever wrote it.

Every gate of the group, and every replay, does the same three things for each batch:

1. `catch_up` reads the committed records that others have written to any partition.
2. The batch is checked against the store, and written in a transaction.
3. Before the commit, `confirm` reads what others have written since step 1, committed or not. If they have written
   one of the batch's keys, the transaction is aborted and the batch is checked again.

Each writer writes before it reads, so of two that write the same key at least one sees the other. A partition that
ends exactly where this process's own writes put it is not read at all.
"""

from collections import Counter
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Protocol

from validator.clock import Clock
from validator.errors import InfrastructureError, Problem
from validator.quality.claims import ClaimReader
from validator.quality.key_store import KeyStore
from validator.quality.uniqueness import Claim, Key, Scope, UniqueKey
from validator.records import BY_KEY, Outgoing, Record, TopicConstraints

# While it reads, the gate neither polls its group nor notices a stop, so it reads for this long at a time.
_READ_SECONDS = 3.0
# A transaction that stays open hides the outcome of all later records. Their keys are held in memory until it ends.
_MAX_PENDING_RECORDS = 500_000
_EXPIRY_EVERY_SECONDS = 60.0
# After a late record has made the gate read its valid topic again, keys of that age are kept for this long.
_EXPECT_LATE_RECORDS_SECONDS = 86_400.0


class KeyPending(Exception):
    """Another writer has written the record's key in a transaction that has not ended, so the record has to wait."""


class Changelog(Protocol):
    """The valid topic, which `kafka.changelog` reads. The methods raise `InfrastructureError`."""

    topic: str

    def starts(self, since_ms: int) -> Mapping[int, int]:
        """Returns for each partition an offset before which every record is older than `since_ms`."""

    def ends(self, *, committed: bool) -> Mapping[int, int]:
        """Returns for each partition the last stable offset if `committed`, and otherwise the high watermark."""

    def read(
        self, offsets: Mapping[int, range], *, committed: bool
    ) -> Generator[tuple[int, list[Record], int], None, None]:
        """Yields a partition, its next records and the offset reached. It can read past the given ends."""


@dataclass(slots=True)
class _Partition:
    # Each record before this offset is in the store, is in `pending`, or was aborted.
    read_to: int = 0
    # Where the partition ends if nobody else has written since. It includes the marker of the last own commit.
    expected_end: int = 0
    stable_end: int = 0
    # By offset, the claims of records that may yet be committed or aborted.
    pending: dict[int, list[Claim]] = field(default_factory=dict)

    def advance(self, offset: int) -> None:
        self.read_to, self.expected_end = max(self.read_to, offset), max(self.expected_end, offset)


@dataclass(slots=True)
class _OwnWrites:
    """What `confirm` has learnt of the open transaction."""

    # The partitions in which its commit will take an offset.
    partitions: set[int] = field(default_factory=set)
    # The new end of each partition that nobody else has written to.
    ends: dict[int, int] = field(default_factory=dict)
    # Its records that were read back from the other partitions.
    records: list[tuple[int, Record]] = field(default_factory=list)


class DedupStore:
    """The keys that a stream has delivered, and those that other writers may be about to deliver."""

    def __init__(self, changelog: Changelog | None, limit: int, clock: Clock, *, open_ended: bool = False) -> None:
        """Without a `changelog`, or without a check that blocks, it knows only the keys that it was given."""
        self._topic = changelog
        # This is the valid topic while a check blocks, and otherwise None.
        self._changelog: Changelog | None = None
        self._limit = limit
        self._clock = clock
        self._open_ended = open_ended
        self.store = KeyStore((), limit)
        self.pending_keys: dict[Scope, set[Key]] = {}
        self._partitions: dict[int, _Partition] = {}
        self._own = _OwnWrites()
        self._failure = ""
        # True if the last `catch_up` ran out of time, and the next will go on.
        self.is_reading = False
        # The store has every delivered key of this time or later. None until the first batch.
        self._since_ms: int | None = None
        # Where reading began. None once keys have expired, since the store then lacks some that lie after it.
        self._starts: Mapping[int, int] | None = None
        self._oldest_needed_ms: int | None = None
        self._lateness_ms, self._lateness_until = 0, 0.0
        self._expire_at = clock.seconds() + _EXPIRY_EVERY_SECONDS

    @property
    def reads_topic(self) -> bool:
        return self._changelog is not None

    def reload(self, reader: ClaimReader) -> None:
        self.reader = reader
        if (scopes := frozenset(check.scope for check in reader.checks)) != self.store.scopes:
            self.store.close()
            self.store = KeyStore(scopes, self._limit, open_ended=self._open_ended)
            self._changelog = self._topic if any(scope.blocks for scope in scopes) else None
            self._reset()

    def catch_up(self, oldest_ms: int) -> str:
        """Prepares for a batch whose oldest record has this time. Returns why the batch has to wait, if it has to."""
        failure, self._failure, self.is_reading = self._failure, "", False
        try:
            if self.store.has_failed:
                self._reset()
            self.store.rollback()
            self._mark_own_writes_pending()
            self._cover(min(oldest_ms, self._clock.epoch_ms()))
            if self._changelog is None:
                return failure
            if not self._read_committed(self._changelog):
                self.is_reading = True
                return f"uniqueness is reading '{self._changelog.topic}' to learn which keys it holds"
        except InfrastructureError as error:
            return _cannot_run(error)
        return failure or self._list_pending(self._changelog)

    def admit(self, claims: Sequence[Claim]) -> list[int]:
        """Counts each claim's repeats. The record takes its keys unless a check that blocks has found one."""
        counts = list(map(self.store.count_repeats, claims))
        if not any(count and claim.check.scope.blocks for claim, count in zip(claims, counts, strict=True)):
            if self.pending_keys and self._changelog is not None and self._overlap(claims, self.pending_keys):
                raise KeyPending(_waiting(self._changelog))
            self.store.take(claims)
        return counts

    def confirm(self, forwarded: Sequence[Outgoing]) -> bool:
        """Says whether the transaction may be committed. The brokers must already have its records."""
        if self._changelog is None or not forwarded:
            return True
        try:
            return not self.store.has_failed and self._has_no_conflict(self._changelog, forwarded)
        except InfrastructureError as error:
            self._failure = _cannot_run(error)
            return False

    def committed(self) -> None:
        own, self._own = self._own, _OwnWrites()
        for number, end in own.ends.items():
            self._partitions[number].advance(end)
        for number in own.partitions:
            self._partitions[number].expected_end += 1
        try:
            self.store.commit()
        except InfrastructureError as error:
            self._failure = _cannot_run(error)

    def close(self) -> None:
        self.store.close()

    def _reset(self) -> None:
        self.store.clear()
        self._partitions, self._own, self.pending_keys = {}, _OwnWrites(), {}
        self._since_ms = self._starts = None

    def _mark_own_writes_pending(self) -> None:
        """Treats the last batch like another writer's if it was not seen to commit. The topic will tell if it did."""
        for number, record in self._own.records:
            self._partitions[number].pending[record.offset()] = self.reader.of_record(record)
        self._own = _OwnWrites()

    def _cover(self, oldest_ms: int) -> None:
        """Makes the store reach one window back from the given time, and drops the keys that no batch has needed."""
        window_ms, now = max(scope.window_ms for scope in self.store.scopes), self._clock.seconds()
        # The margin avoids reading the topic again when the next batch is a little older.
        needed_ms, margin_ms = oldest_ms - window_ms, window_ms // 4
        if self._since_ms is not None and needed_ms < self._since_ms:
            self._lateness_ms += self._since_ms - needed_ms + margin_ms
            self._lateness_until = now + _EXPECT_LATE_RECORDS_SECONDS
        if self._since_ms is None or needed_ms < self._since_ms:
            self._reach_back(needed_ms - max(margin_ms, self._lateness_ms // 4))
        oldest = self._oldest_needed_ms = min(needed_ms, self._oldest_needed_ms or needed_ms)
        if now >= self._expire_at:
            self._expire_at, self._oldest_needed_ms = now + _EXPIRY_EVERY_SECONDS, None
            self._lateness_ms *= now < self._lateness_until
            if (since_ms := oldest - margin_ms - self._lateness_ms) > (self._since_ms or 0):
                self._since_ms, self._starts = since_ms, None
                self.store.forget_before(since_ms)

    def _reach_back(self, since_ms: int) -> None:
        if self._changelog is not None:
            starts, before = self._changelog.starts(since_ms), self._starts
            # A partition's changes have to be applied in order, so older ones cannot be added to the store.
            if before is None or any(offset < before.get(number, 0) for number, offset in starts.items()):
                self._reset()
                self._starts = starts
                self._partitions = {number: _Partition(offset, offset) for number, offset in starts.items()}
        self._since_ms = since_ms

    def _read_committed(self, changelog: Changelog) -> bool:
        """Stores the keys that others have committed. Returns False if there was no time to read them all."""
        unread = {}
        for number, end in changelog.ends(committed=True).items():
            partition = self._partitions.setdefault(number, _Partition())
            if end < partition.stable_end:
                # The topic was re-created, or has lost records.
                self._reset()
                return False
            partition.stable_end = end
            if partition.pending or end > partition.expected_end:
                unread[number] = range(min([partition.read_to, *partition.pending]), end)
        deadline = self._clock.seconds() + _READ_SECONDS
        with closing(changelog.read(unread, committed=True)) as runs:
            for number, records, reached in runs:
                self._store_committed(self._partitions[number], records, reached)
                if self._clock.seconds() > deadline:
                    return False
        return True

    def _store_committed(self, partition: _Partition, records: Sequence[Record], reached: int) -> None:
        pending, read_to, claims_of = partition.pending, partition.read_to, self.reader.of_record
        for record in records:
            self.store.take(claims_of(record) if record.offset() >= read_to else pending.get(record.offset(), ()))
        self.store.commit()
        # A pending record that a reader of committed records did not get was aborted.
        for offset in [offset for offset in pending if offset < reached]:
            del pending[offset]
        partition.advance(reached)

    def _list_pending(self, changelog: Changelog) -> str:
        self.pending_keys = {}
        records = [claims for partition in self._partitions.values() for claims in partition.pending.values()]
        if len(records) > _MAX_PENDING_RECORDS:
            return _waiting(changelog)
        for claim in (claim for claims in records for claim in claims):
            for scope in self.store.blocking_scopes(claim):
                self.pending_keys.setdefault(scope, set()).update(claim.touched)
        return ""

    def _has_no_conflict(self, changelog: Changelog, forwarded: Sequence[Outgoing]) -> bool:
        """Says whether no other writer has written one of the batch's keys since `catch_up`."""
        counts, unread = Counter(output[1] for output in forwarded), {}
        for number, end in changelog.ends(committed=False).items():
            partition = self._partitions.setdefault(number, _Partition())
            if end < partition.read_to:
                self._reset()
                return False
            if BY_KEY not in counts and end == partition.expected_end + counts[number]:
                self._own.ends[number] = end
            elif end > partition.read_to:
                unread[number] = range(partition.read_to, end)
        self._own.partitions.update(counts.keys() & self._own.ends.keys())
        return not unread or self._read_uncommitted(changelog, unread, forwarded)

    def _read_uncommitted(self, changelog: Changelog, unread: Mapping[int, range], sent: Sequence[Outgoing]) -> bool:
        # Kafka does not tell a consumer who wrote a record, so the batch's own are recognised by their content.
        own = Counter((target, key, value) for _, target, key, value, _, _ in sent if target not in self._own.ends)
        by_key, taken, no_conflict = sent[0][1] == BY_KEY, self.store.uncommitted(), True
        deadline = self._clock.seconds() + _READ_SECONDS
        with closing(changelog.read(unread, committed=False)) as runs:
            for number, records, reached in runs:
                partition = self._partitions[number]
                for record in records:
                    if own and own.get(content := (BY_KEY if by_key else number, record.key(), record.value())):
                        own[content] -= 1
                        self._own.records.append((number, record))
                        self._own.partitions.add(number)
                    elif claims := self.reader.of_record(record):
                        partition.pending[record.offset()] = claims
                        no_conflict = no_conflict and not self._overlap(claims, taken)
                partition.advance(reached)
                if self._clock.seconds() > deadline:
                    return False
        return no_conflict

    def _overlap(self, claims: Iterable[Claim], keys: Mapping[Scope, Collection[Key]]) -> bool:
        for claim in claims:
            for scope in self.store.blocking_scopes(claim):
                if any(map(keys.get(scope, ()).__contains__, claim.touched)):
                    return True
        return False


def topic_problem(checks: Iterable[UniqueKey], topic: str, constraints: TopicConstraints) -> Problem | None:
    """Says why the valid topic could lose a record within the window of a check that blocks."""
    for check in (check for check in checks if check.scope.blocks):
        window_ms = check.scope.window_ms
        if constraints.retention_ms < window_ms:
            fault, setting = "deletes records sooner", f"retention.ms to at least {window_ms}"
        elif constraints.has_size_limit:
            fault, setting = "deletes records when it is full", "retention.bytes to -1"
        elif constraints.needs_key and constraints.compaction_lag_ms < window_ms and not check.scope.of_rows:
            fault, setting = "is compacted sooner", f"min.compaction.lag.ms to at least {window_ms}"
        elif constraints.replaces_timestamps:
            fault, setting = "replaces their timestamps", "message.timestamp.type to CreateTime"
        else:
            continue
        message = (
            f"check '{check.id.check}' of '{check.id.contract}' needs the records of one whole window, "
            f"but topic '{topic}' {fault}"
        )
        return Problem(None, message, f"Set its {setting}, or give the check severity: warning.")
    return None


def _cannot_run(error: InfrastructureError) -> str:
    return f"uniqueness cannot be checked: {error}"


def _waiting(changelog: Changelog) -> str:
    return f"uniqueness waits for another writer's transaction in '{changelog.topic}' to end"
