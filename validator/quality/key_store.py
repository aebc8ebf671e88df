"""Decides whether a record repeats a delivered one, for all the uniqueness checks of a stream or a file.

Keys are held in memory and in temporary SQLite files. Each check has a table, and `KeyStore` holds the tables. Times
are records' timestamps, in epoch milliseconds. The tables leave SQLite's errors to the store.
"""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from validator.errors import InfrastructureError
from validator.quality.uniqueness import Claim, Key, Scope, as_bytes

DEFAULT_KEYS_IN_MEMORY = 2_000_000
# This is longer than any stream lasts, and small enough that a sum of two fits SQLite's integers.
FOR_EVER_MS = 2**61

_CACHE_KIB = 32 * 1024
# Each commit deletes this many expired keys and twice as many as it adds, so that no single commit takes long.
_DELETES_A_COMMIT = 1000

# One time, or the first and the last of several.
_Times = int | tuple[int, int]


class EventKeys:
    """The keys of events. Time is cut into periods of one window, so a lookup reads three and expiry drops one."""

    def __init__(self, window_ms: int, *, open_ended: bool) -> None:
        """With `open_ended`, an event also repeats any that was delivered more than a window after it."""
        self._window_ms = min(window_ms, FOR_EVER_MS)
        self._period_ms = FOR_EVER_MS if open_ended else self._window_ms
        self._periods: dict[int, dict[Key, _Times]] = {}
        # Each uncommitted change, with the times that it replaced.
        self._undo: list[tuple[int, Key, _Times | None]] = []
        self._file: sqlite3.Connection | None = None
        self._periods_in_file: set[int] = set()
        self._expired_period = 0
        self.in_memory = self.on_disk = 0

    def repeats(self, key: Key, claim: Claim) -> bool:
        return self._holds(key, min(claim.time, FOR_EVER_MS))

    def take(self, claim: Claim) -> None:
        for key in claim.keys:
            self._add(key, min(claim.time, FOR_EVER_MS))

    def take_if_new(self, key: Key, time: int) -> bool:
        if time > FOR_EVER_MS or self._holds(key, time):
            return False
        self._add(key, time)
        return True

    def uncommitted(self) -> Collection[Key]:
        return {key for _, key, _ in self._undo}

    def commit(self, room: int) -> None:
        """Keeps the changes. If `room` is negative, memory holds too many keys, and the new ones go to the file."""
        added = len(self._undo)
        if room < 0 and added:
            self._move_to_file()
        self._undo.clear()
        if self._file is not None:
            self.on_disk -= self._file.execute(
                "delete from keys where (period, key, time) in (select * from keys where period < ? limit ?)",
                (self._expired_period, _DELETES_A_COMMIT + 2 * added),
            ).rowcount
            self._file.commit()

    def rollback(self) -> None:
        while self._undo:
            period, key, before = self._undo.pop()
            if before is None:
                del self._periods[period][key]
                self.in_memory -= 1
            else:
                self._periods[period][key] = before

    def forget_before(self, time: int) -> None:
        self._expired_period = time // self._period_ms
        for period in [period for period in self._periods if period < self._expired_period]:
            self.in_memory -= len(self._periods.pop(period))
        self._periods_in_file = {period for period in self._periods_in_file if period >= self._expired_period}

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _holds(self, key: Key, time: int) -> bool:
        after, before, middle = time - self._window_ms, time + self._period_ms, time // self._period_ms
        for period in (middle, middle - 1, middle + 1):
            if (keys := self._periods.get(period)) and (times := keys.get(key)) is not None:
                first, last = (times, times) if isinstance(times, int) else times
                if after < last and first < before:
                    return True
            if period in self._periods_in_file and self._file is not None:
                query = "select 1 from keys where period = ? and key = ? and time > ? and time < ? limit 1"
                if self._file.execute(query, (period, as_bytes(key), after, before)).fetchall():
                    return True
        return False

    def _add(self, key: Key, time: int) -> None:
        period = time // self._period_ms
        if (keys := self._periods.get(period)) is None:
            keys = self._periods[period] = {}
        self._undo.append((period, key, times := keys.get(key)))
        if times is None:
            keys[key] = time
            self.in_memory += 1
        elif times != time:
            first, last = (times, times) if isinstance(times, int) else times
            keys[key] = min(first, time), max(last, time)

    def _move_to_file(self) -> None:
        if self._file is None:
            table = "create table keys (period, key, time, primary key (period, key, time)) without rowid"
            self._file = _temporary_file(f"pragma journal_mode = off; {table}")
        rows = []
        for period, key, _ in self._undo:
            if (times := self._periods[period].pop(key, None)) is not None:
                self.in_memory -= 1
                self._periods_in_file.add(period)
                rows += [(period, as_bytes(key), time) for time in ((times,) if isinstance(times, int) else times)]
        self._undo.clear()
        self.on_disk += self._file.executemany("insert or ignore into keys values (?, ?, ?)", sorted(rows)).rowcount


class RowKeys:
    """The keys that a table's rows hold now, as far as Debezium's changes show them."""

    in_memory = 0

    def __init__(self, window_ms: int) -> None:
        self._window_ms = min(window_ms, FOR_EVER_MS)
        self._file = _temporary_file(
            "create table keys (key, row, record_key, time);"
            "create unique index by_row on keys (row, key);"
            "create index by_key on keys (key);"
            "create index by_record_key on keys (record_key) where record_key is not null;"
            "create index by_time on keys (time)"
        )
        self._uncommitted: set[Key] = set()
        self._expired_before = self._truncated_at = self._committed_truncation = 0
        self.on_disk = self._committed_size = 0

    def repeats(self, key: Key, claim: Claim) -> bool:
        """Whether another row holds the key. A row may keep its own key, but it can be created only once."""
        own_row = claim.change.row if claim.change is not None and claim.change.op != "c" else None
        query = "select 1 from keys where key = ? and time > ? and row is not ? limit 1"
        after = min(claim.time, FOR_EVER_MS) - self._window_ms
        return bool(self._file.execute(query, (as_bytes(key), after, own_row or b"")).fetchall())

    def take(self, claim: Claim) -> None:
        assert claim.change is not None
        (op, row, former_row, record_key), time = claim.change, min(claim.time, FOR_EVER_MS)
        self._uncommitted.update(claim.touched)
        if op == "t":
            self._truncated_at = max(self._truncated_at, time)
            self._delete("time <= ?", time)
        elif op == "d" and row is None:
            self._delete("record_key = ?", record_key)
        else:
            self._delete("row in (?, ?)", row, former_row)
        # Partitions are read one after another, so a change can be read after the truncate that followed it.
        if time >= self._truncated_at:
            rows = [(as_bytes(key), row, record_key, time) for key in claim.keys]
            self.on_disk += self._file.executemany("insert or ignore into keys values (?, ?, ?, ?)", rows).rowcount

    def uncommitted(self) -> Collection[Key]:
        return self._uncommitted

    def commit(self, _room: int) -> None:
        limit = _DELETES_A_COMMIT + 2 * len(self._uncommitted)
        self._delete("rowid in (select rowid from keys where time < ? limit ?)", self._expired_before, limit)
        self._file.commit()
        self._uncommitted.clear()
        self._committed_size, self._committed_truncation = self.on_disk, self._truncated_at

    def rollback(self) -> None:
        self._file.rollback()
        self._uncommitted.clear()
        self.on_disk, self._truncated_at = self._committed_size, self._committed_truncation

    def forget_before(self, time: int) -> None:
        self._expired_before = time

    def close(self) -> None:
        self._file.close()

    def _delete(self, condition: str, *values: object) -> None:
        self.on_disk -= self._file.execute(f"delete from keys where {condition}", values).rowcount


class KeyStore:
    """Holds the delivered keys. Changes last only if `commit` follows.

    After an `InfrastructureError` the store is of no use until `clear`.
    """

    def __init__(self, scopes: Iterable[Scope], limit: int, *, open_ended: bool = False) -> None:
        """Up to `limit` keys are held in memory. `open_ended` is explained at `EventKeys`."""
        self.scopes = frozenset(scopes)
        self._limit = limit
        self._open_ended = open_ended
        self._tables: dict[Scope, EventKeys | RowKeys] = {}
        # A record takes its keys in the checks that other versions have on the same columns too.
        self._alike = {scope: [other for other in self.scopes if _are_alike(scope, other)] for scope in self.scopes}
        self.clear()

    @property
    def size(self) -> int:
        return sum(table.in_memory + table.on_disk for table in self._tables.values())

    def only_table(self, scope: Scope) -> EventKeys | None:
        """Returns the table in which a record of this scope takes its keys, if it is only one and holds events."""
        table = self._tables[scope]
        return table if isinstance(table, EventKeys) and len(self._alike[scope]) == 1 else None

    def count_repeats(self, claim: Claim) -> int:
        """Counts the keys that were delivered before, and those that the record itself has twice."""
        table = self._tables[claim.check.scope]
        try:
            return len(claim.keys) - len({key for key in claim.keys if not table.repeats(key, claim)})
        except sqlite3.Error as error:
            raise self.failure(error) from None

    def take(self, claims: Sequence[Claim]) -> None:
        try:
            for claim in claims:
                for scope in self._alike[claim.check.scope]:
                    self._tables[scope].take(claim)
        except sqlite3.Error as error:
            raise self.failure(error) from None

    def uncommitted(self) -> dict[Scope, Collection[Key]]:
        return {scope: table.uncommitted() for scope, table in self._tables.items() if scope.blocks}

    def blocking_scopes(self, claim: Claim) -> list[Scope]:
        """Returns the scopes in which this claim could make another record a duplicate."""
        return [scope for scope in self._alike[claim.check.scope] if scope.blocks]

    def commit(self) -> None:
        with self._using_files():
            for table in self._tables.values():
                table.commit(self._limit - sum(each.in_memory for each in self._tables.values()))

    def rollback(self) -> None:
        with self._using_files():
            for table in self._tables.values():
                table.rollback()

    def forget_before(self, time: int) -> None:
        for table in self._tables.values():
            table.forget_before(time)

    def clear(self) -> None:
        self.close()
        self.has_failed = False
        self._tables = {scope: self._new_table(scope) for scope in self.scopes}

    def close(self) -> None:
        for table in self._tables.values():
            table.close()

    def failure(self, error: sqlite3.Error) -> InfrastructureError:
        self.has_failed = True
        hint = "Make room in the temporary folder, or name another in TMPDIR."
        return InfrastructureError(f"the keys cannot be kept on disk: {error}. {hint}")

    def _new_table(self, scope: Scope) -> EventKeys | RowKeys:
        return RowKeys(scope.window_ms) if scope.of_rows else EventKeys(scope.window_ms, open_ended=self._open_ended)

    @contextmanager
    def _using_files(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self.failure(error) from None


def _are_alike(one: Scope, other: Scope) -> bool:
    return (one.contract, one.columns, one.of_rows) == (other.contract, other.columns, other.of_rows)


def _temporary_file(schema: str) -> sqlite3.Connection:
    """Opens a temporary database.

    SQLite creates the file only when its cache is full, and unlinks it at once, so a crash leaves nothing behind.
    """
    # The stream's thread uses the file, and the main thread closes it.
    file = sqlite3.connect("", check_same_thread=False)
    file.executescript(f"pragma cache_size = -{_CACHE_KIB}; pragma secure_delete = off; {schema}")
    return file
