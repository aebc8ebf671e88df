"""The index's tables and all its SQL. They hold positions, times, causes and producers' names, and no payload."""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from validator.errors import Place, Problem, UsageError
from validator.gate.quarantine_headers import Origin
from validator.quarantine import Cause, State

HOUR_MS = 3_600_000
# The number that stands for each state in the tables.
STATE_NUMBERS = {state: number for number, state in enumerate(State)}

_STATES = list(State)
# SQLite stores these two in the file. An index of another format is dropped and built again.
_APPLICATION_ID, _FORMAT = 0x4B435649, 1
# A large deletion is made in parts, so that queries get their turn.
_DELETE_ROWS = 5000
_SCHEMA = f"""
CREATE TABLE positions (topic TEXT, partition INT, topic_id TEXT, next INT, PRIMARY KEY (topic, partition));
CREATE TABLE kinds (id INTEGER PRIMARY KEY AUTOINCREMENT, description BLOB);
CREATE TABLE names (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
CREATE TABLE records (
    topic INT, partition INT, offset INT, kind INT, state INT, time_ms INT, stored_ms INT,
    source INT, source_partition INT, source_offset INT, source_ms INT,
    PRIMARY KEY (topic, partition, offset)
) WITHOUT ROWID;
CREATE INDEX by_time ON records (kind, state, time_ms, partition, offset);
-- With time_ms and state in this index, finding the oldest record of a time range does not have to read the table.
CREATE INDEX open_by_age ON records (kind, stored_ms, time_ms, state) WHERE state = 0;
CREATE INDEX open_by_origin ON records (source, source_partition, source_offset, source_ms) WHERE state = 0;

-- The triggers keep these two sums, so that the overview reads no records.
CREATE TABLE totals (kind INT, state INT, count INT, PRIMARY KEY (kind, state)) WITHOUT ROWID;
CREATE TABLE hours (hour INT, source INT, count INT, PRIMARY KEY (hour, source)) WITHOUT ROWID;
CREATE TRIGGER added AFTER INSERT ON records BEGIN
    INSERT INTO totals VALUES (new.kind, new.state, 1) ON CONFLICT DO UPDATE SET count = count + 1;
    INSERT INTO hours VALUES (new.time_ms / {HOUR_MS}, new.source, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER closed AFTER UPDATE OF state ON records BEGIN
    UPDATE totals SET count = count - 1 WHERE kind = old.kind AND state = old.state;
    INSERT INTO totals VALUES (new.kind, new.state, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER deleted AFTER DELETE ON records BEGIN
    UPDATE totals SET count = count - 1 WHERE kind = old.kind AND state = old.state;
    UPDATE hours SET count = count - 1 WHERE hour = old.time_ms / {HOUR_MS} AND source = old.source;
END;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {_FORMAT};
"""


class Kind(msgspec.Struct, frozen=True):
    """What the records of one producer with the same causes have in common. Each record's row refers to one."""

    topic: str
    # It is empty for a record that the gate did not write.
    source: str
    producer: str | None = None
    causes: tuple[Cause, ...] = ()
    # What the causes and the producer were worked out from. If that changes, the records are indexed again.
    basis: str = ""


class Wording(msgspec.Struct, frozen=True):
    """The owner and the message for each cause, as the first record of a kind gave them."""

    owner: str = ""
    messages: tuple[str, ...] = ()


class Row(NamedTuple):
    """A record's place in the order of time, and in the quarantine topic."""

    time_ms: int
    partition: int
    offset: int


class Database:
    """One connection for all threads. Hold `lock` around calls whose answers must agree with each other."""

    def __init__(self, path: Path | None) -> None:
        """Without a `path`, SQLite makes a file that only this process can see, and that ends with it."""
        self.lock = threading.RLock()
        self._db = _connect(path)
        self._load()

    def close(self) -> None:
        with self.lock:
            self._db.close()

    def kinds(self, topic: str, source: str | None = None) -> dict[int, Kind]:
        with self.lock:
            by_source = self._by_source[topic]
            groups = by_source.values() if source is None else [by_source.get(source, {})]
            return {number: kind for group in groups for number, kind in group.items()}

    def wording(self, kind: int) -> Wording:
        return self._wordings[kind]

    def kind_number(self, kind: Kind) -> int | None:
        return self._numbers.get(kind)

    def add_kind(self, kind: Kind, wording: Wording) -> int:
        with self.lock, self._db:
            added = self._db.execute("INSERT INTO kinds VALUES (NULL, ?)", [msgspec.json.encode((kind, wording))])
            return self._remember(added.lastrowid or 0, kind, wording)

    def name_number(self, topic: str, source: str | None = None) -> int:
        """Returns the number that stands for a quarantine topic, or for one source's records in it."""
        name = topic if source is None else f"{topic}:{source}"
        if name not in self._names:
            with self.lock, self._db:
                self._db.execute("INSERT OR IGNORE INTO names VALUES (NULL, ?)", [name])
                self._names[name] = self._rows("SELECT id FROM names WHERE name = ?", name)[0][0]
        return self._names[name]

    def positions(self, topic: str) -> tuple[str | None, dict[int, int]]:
        """Returns the id that a topic had when it was read, and the next offset of each partition."""
        rows = self._rows("SELECT topic_id, partition, next FROM positions WHERE topic = ?", topic)
        return rows[0][0] if rows else None, {partition: offset for _, partition, offset in rows}

    def add(self, position: tuple[str, int, str, int], records: Iterable[Sequence[int]] = ()) -> None:
        """Stores records together with the topic, partition, topic id and offset from which to read on."""
        with self.lock, self._db:
            self._db.executemany("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", records)
            self._db.execute("INSERT OR REPLACE INTO positions VALUES (?, ?, ?, ?)", position)

    def mark_closed(self, topic: str, state: State, origins: Iterable[Origin]) -> None:
        number = STATE_NUMBERS[state]
        rows = [(number, self.name_number(topic, it.topic), it.partition, it.offset, it.timestamp_ms) for it in origins]
        with self.lock, self._db:
            self._db.executemany(
                "UPDATE records SET state = ? "
                "WHERE state = 0 AND (source, source_partition, source_offset, source_ms) = (?, ?, ?, ?)",
                rows,
            )

    def delete_before(self, topic: str, partition: int, offset: int) -> None:
        """Deletes the records that retention or a purge has removed."""
        place, within = (self.name_number(topic), partition), "topic = ? AND partition = ? AND offset < ?"
        while (
            first := self._rows(f"SELECT min(offset) FROM records WHERE {within}", *place, offset)[0][0]
        ) is not None:
            with self.lock, self._db:
                self._db.execute(f"DELETE FROM records WHERE {within}", (*place, min(offset, first + _DELETE_ROWS)))

    def forget(self, topic: str, ledger: str) -> None:
        """Deletes all that is known of a quarantine. If the process ends halfway, the next one does it again."""
        with self.lock, self._db:
            self._db.execute("UPDATE positions SET topic_id = 'forgotten' WHERE topic = ?", [topic])
        for partition, end in self.positions(topic)[1].items():
            self.delete_before(topic, partition, end)
        with self.lock, self._db:
            self._db.execute("DELETE FROM positions WHERE topic IN (?, ?)", (topic, ledger))
            kinds = self.kinds(topic)
            self._db.execute(f"DELETE FROM kinds WHERE id IN ({_listed(kinds)})")
            self._db.execute(f"DELETE FROM totals WHERE kind IN ({_listed(kinds)})")
            del self._by_source[topic]
            for kind in kinds.values():
                del self._numbers[kind]

    def totals(self, kinds: Collection[int] | None = None) -> dict[tuple[int, State], int]:
        among = "" if kinds is None else f"AND kind IN ({_listed(kinds)})"
        rows = self._rows(f"SELECT kind, state, count FROM totals WHERE count > 0 {among}")
        return {(kind, _STATES[state]): count for kind, state, count in rows}

    def oldest(self, kinds: Collection[int] | None = None) -> dict[int, int]:
        """Returns when the oldest open record of each kind entered the quarantine."""
        among = "" if kinds is None else f"AND kind IN ({_listed(kinds)})"
        first = "SELECT min(stored_ms) FROM records INDEXED BY open_by_age WHERE kind = totals.kind AND state = 0"
        return dict(self._rows(f"SELECT kind, ({first}) FROM totals WHERE state = 0 AND count > 0 {among}"))

    def oldest_within(self, kinds: Collection[int], period: range) -> int | None:
        first = (
            "SELECT stored_ms FROM records INDEXED BY open_by_age "
            "WHERE kind = kinds.id AND state = 0 AND time_ms >= ? AND time_ms < ? ORDER BY stored_ms LIMIT 1"
        )
        query = f"SELECT min(({first})) FROM kinds WHERE id IN ({_listed(kinds)})"
        oldest_ms: int | None = self._rows(query, period.start, period.stop)[0][0]
        return oldest_ms

    def hours(self, hours: range) -> dict[tuple[int, int], int]:
        """Returns the number of records by source and hour."""
        rows = self._rows("SELECT source, hour, count FROM hours WHERE hour >= ? AND hour < ?", hours.start, hours.stop)
        return {(source, hour): count for source, hour, count in rows}

    def spans(self, kinds: Collection[int], state: State, period: range) -> dict[int, tuple[int, int]]:
        """Returns the first and last time of each kind that has records in the period."""
        within = "FROM records WHERE kind = kinds.id AND state = ?1 AND time_ms >= ?2 AND time_ms < ?3"
        query = f"SELECT id, (SELECT min(time_ms) {within}), (SELECT max(time_ms) {within}) FROM kinds"
        rows = self._rows(f"{query} WHERE id IN ({_listed(kinds)})", STATE_NUMBERS[state], period.start, period.stop)
        return {kind: (first, last) for kind, first, last in rows if first is not None}

    def counts(self, kinds: Collection[int], state: State, bounds: Sequence[int]) -> dict[int, list[int]]:
        """Counts each kind's records between each time and the next. Counting a range of an index is very quick."""
        steps = ", ".join(f"({number}, {low:d}, {high:d})" for number, (low, high) in enumerate(pairwise(bounds)))
        count = (
            "SELECT count(*) FROM records WHERE kind = totals.kind AND state = ?1 AND time_ms >= low AND time_ms < high"
        )
        query = (
            f"WITH steps (step, low, high) AS (VALUES {steps}) SELECT kind, step, ({count}) FROM totals, steps "
            f"WHERE state = ?1 AND count > 0 AND kind IN ({_listed(kinds)})"
        )
        counts: dict[int, list[int]] = defaultdict(lambda: [0] * (len(bounds) - 1))
        for kind, step, found in self._rows(query, STATE_NUMBERS[state]):
            counts[kind][step] = found
        return dict(counts)

    def newest(self, groups: Iterable[tuple[int, State]], since_ms: int, before: Row, limit: int) -> list[Row]:
        """Returns the newest records of these kinds and states that come before a given one."""
        query = (
            "SELECT time_ms, partition, offset FROM records WHERE kind = ? AND state = ? AND time_ms >= ? "
            "AND (time_ms, partition, offset) < (?, ?, ?) ORDER BY time_ms DESC, partition DESC, offset DESC LIMIT ?"
        )
        rows: list[Row] = []
        for kind, state in groups:
            found = self._rows(query, kind, STATE_NUMBERS[state], since_ms, *before, limit)
            rows = sorted([*rows, *map(Row._make, found)], reverse=True)[:limit]
            if len(rows) == limit:
                since_ms = rows[-1].time_ms
        return rows

    def earliest(self, kinds: Iterable[int], period: range, limit: int) -> list[Row]:
        query = (
            "SELECT time_ms, partition, offset FROM records WHERE kind = ? AND state = 0 AND time_ms >= ? "
            "AND time_ms < ? ORDER BY time_ms, partition, offset LIMIT ?"
        )
        found = (row for kind in kinds for row in self._rows(query, kind, period.start, period.stop, limit))
        return sorted(map(Row._make, found))[:limit]

    def open_origins(self, topic: str, source: str) -> Iterable[Origin]:
        """Yields the source positions of a stream's open records, each once."""
        query = (
            "SELECT source_partition, source_offset, source_ms FROM records WHERE state = 0 AND source = ? "
            "AND (source_partition, source_offset, source_ms) > (?, ?, ?) ORDER BY 1, 2, 3 LIMIT 10000"
        )
        last = (-1, 0, 0)
        while rows := self._rows(query, self.name_number(topic, source), *last):
            yield from (Origin(source, *row) for row in dict.fromkeys(rows))
            last = rows[-1]

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        with self.lock:
            return self._db.execute(query, parameters).fetchall()

    def _load(self) -> None:
        self._names: dict[str, int] = dict(self._rows("SELECT name, id FROM names"))
        self._numbers: dict[Kind, int] = {}
        self._wordings: dict[int, Wording] = {}
        self._by_source: defaultdict[str, dict[str, dict[int, Kind]]] = defaultdict(dict)
        for number, description in self._rows("SELECT id, description FROM kinds"):
            self._remember(number, *msgspec.json.decode(description, type=tuple[Kind, Wording]))

    def _remember(self, number: int, kind: Kind, wording: Wording) -> int:
        self._numbers[kind], self._wordings[number] = number, wording
        self._by_source[kind.topic].setdefault(kind.source, {})[number] = kind
        return number


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(f"{number:d}" for number in numbers)


def _connect(path: Path | None) -> sqlite3.Connection:
    place, db = Place(str(path)) if path else None, None
    try:
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
        db = sqlite3.connect(path or "", timeout=1, check_same_thread=False)
        # The lock keeps a second process out, and with it SQLite needs no shared memory.
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        (application,), (version,), (tables,) = (
            db.execute(query).fetchone()
            for query in ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master")
        )
        if tables and application != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is the database of another program")
        if tables and version != _FORMAT and path is not None:
            db.close()
            path.unlink()
            return _connect(path)
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000")
        db.executescript("BEGIN EXCLUSIVE; COMMIT" if tables else f"BEGIN; {_SCHEMA} COMMIT")
    except (sqlite3.Error, OSError) as error:
        if db is not None:
            db.close()
        reason = error.strerror if isinstance(error, OSError) else error
        hint = "Give each console a file of its own in a writable folder. A damaged index is safe to delete."
        raise UsageError(Problem(place, f"the index cannot be opened: {reason}", hint)) from None
    return db
