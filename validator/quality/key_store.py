"""Decides whether a record repeats a delivered one, for all the uniqueness checks of a stream or a file."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from validator.errors import InfrastructureError
from validator.quality.key_tables import EventKeys, RowKeys
from validator.quality.uniqueness import Claim, Key, Scope

DEFAULT_KEYS_IN_MEMORY = 2_000_000


class KeyStore:
    """Changes last only if `commit` follows. After an `InfrastructureError` the store is of no use until `clear`."""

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

    def sole_table(self, scope: Scope) -> EventKeys | None:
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
