"""Finds the keys of a uniqueness check in an event."""

import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from hashlib import blake2b
from itertools import chain, product
from typing import Any, NamedTuple

from validator.contract.model import Contract, Envelope
from validator.contract.quality import Uniqueness
from validator.contract.shape import EACH, FieldPath, FieldType
from validator.formats.envelopes.debezium import is_partial_update, unavailable_columns
from validator.quality.columns import Column, text_with_type
from validator.quality.measures import CheckId
from validator.verdict import Code, Severity, Violation

Key = str | bytes

DEFAULT_WINDOW = timedelta(hours=1)

# A longer key is kept as its digest, so that the limit on keys is one on memory too.
_LONGEST_KEY = 48
# Columns in different arrays give a key for each combination of their items.
_MAX_COMBINATIONS = 100_000


class TooManyKeys(Exception):
    """The event has more combinations of array items than a check will list. Its argument is the violation."""


class Scope(NamedTuple):
    """Checks with the same scope share their stored keys, so these carry over from one version to the next."""

    contract: str
    columns: tuple[str, ...]
    window_ms: int
    blocks: bool
    # True for Debezium changes, where a row holds a key until the row is updated or deleted.
    of_rows: bool


class RowChange(NamedTuple):
    """What a Debezium change does to which row. Rows and record keys are given as digests."""

    op: str
    # None if the change does not say, as a tombstone does not.
    row: bytes | None
    # Differs from `row` if the change gives the row another identity.
    former_row: bytes | None
    record_key: bytes | None


class Claim(NamedTuple):
    """The keys that one record takes under one check if it is delivered."""

    check: "UniqueKey"
    keys: Sequence[Key]
    # The record's Kafka timestamp, in epoch milliseconds.
    time: int
    change: RowChange | None = None

    @property
    def touched(self) -> Sequence[Key]:
        """The keys and the row's digest. Two writers must not touch the same one in transactions that overlap."""
        return self.keys if self.change is None or self.change.row is None else (*self.keys, self.change.row)


class UniqueKey:
    """One uniqueness check, compiled."""

    def __init__(self, contract: Contract, check: Uniqueness) -> None:
        self.id = CheckId(contract.name, check.name)
        window_ms = max(1, (check.window or DEFAULT_WINDOW) // timedelta(milliseconds=1))
        blocks = check.threshold >= 1 and check.severity is Severity.ERROR
        self.scope = Scope(contract.name, check.columns, window_ms, blocks, contract.envelope is Envelope.DEBEZIUM)
        self._columns = [Column(contract.shape, name) for name in check.columns]
        self._primary_key = [Column(contract.shape, name) for name in contract.primary_key]
        self._canonicalizers = [
            text_with_type if it.shape.type is FieldType.ANY else it.canonical_text for it in self._columns
        ]
        first, alone = self._columns[0], len(self._columns) == 1
        self._has_one_key = alone and not first.has_many
        self.reads_arrays = any(column.has_many for column in self._columns)
        self._first, self._canonical_text = first, self._canonicalizers[0]
        self._groups: dict[FieldPath, list[int]] = {}
        for index, column in enumerate(self._columns):
            self._groups.setdefault(_array_of(column.path), []).append(index)
        names, path = " and ".join(check.columns), first.pointer if alone else ""
        message = f"expected a new {names}, found one that was delivered within the window"
        self.violation = Violation(Code.DUPLICATE, path, message, rule=check.name)
        message = f"expected at most {_MAX_COMBINATIONS:,} combinations of {names}, found more"
        self._too_many = Violation(Code.TOO_LARGE, path, message, rule=check.name)

    def keys(self, event: Any) -> Sequence[Key]:
        """Returns the event's keys. As in SQL, a key with a null in it repeats nothing, so it is left out."""
        if not self._has_one_key:
            return self._all_keys(event)
        if (value := self._first.value(event)) is None:
            return ()
        text = self._canonical_text(value)
        return (text if len(text) <= _LONGEST_KEY else _digest(text),)

    def row_claim(self, row: Any, change: Mapping[str, Any], record_key: bytes | None, time: int) -> Claim | None:
        """Returns a Debezium change's claim, or None if it moves no key. `row` is None if the change leaves no row."""
        # Debezium leaves out a large value that did not change, so the row keeps the key that it has.
        if (
            change["op"] == "m"
            or is_partial_update(change)
            or unavailable_columns(row).intersection(it.path[0] for it in self._columns)
        ):
            return None
        key_digest = None if record_key is None else _digest(record_key)
        before, after = (self._identity(change.get(side), key_digest) for side in ("before", "after"))
        described = RowChange(change["op"], before if row is None else after, before, key_digest)
        return Claim(self, () if row is None else self.keys(row), time, described)

    def _identity(self, row: Any, key_digest: bytes | None) -> bytes | None:
        """Identifies a row by its primary key, or else by the record's key, or else by the unique columns."""
        if not self._primary_key and key_digest is not None:
            return key_digest
        values = [column.present([row]) for column in self._primary_key or self._columns]
        return _digest(text_with_type(values)) if all(values) else None

    def _all_keys(self, event: Any) -> Sequence[Key]:
        """Returns a key for each combination of array items. Columns of the same array are read item by item."""
        texts = [
            [None if value is None else canonical_text(value) for value in column.values([event])]
            for column, canonical_text in zip(self._columns, self._canonicalizers, strict=True)
        ]
        groups = [
            [parts for parts in zip(*(texts[index] for index in group), strict=True) if None not in parts]
            for group in self._groups.values()
        ]
        if math.prod(map(len, groups)) > max(_MAX_COMBINATIONS, *map(len, groups)):
            raise TooManyKeys(self._too_many)
        return [_digest(repr(tuple(chain(*parts)))) for parts in product(*groups)]


def unique_keys_of(contract: Contract) -> list[UniqueKey]:
    return [UniqueKey(contract, check) for check in contract.quality if isinstance(check, Uniqueness)]


def as_bytes(key: Key) -> bytes:
    return key if isinstance(key, bytes) else key.encode(errors="surrogatepass")


def _digest(key: Key) -> bytes:
    return blake2b(as_bytes(key), digest_size=16).digest()


def _array_of(path: FieldPath) -> FieldPath:
    """Returns the path of the innermost array or map that holds the column, which is empty if there is none."""
    return path[: len(path) - path[::-1].index(EACH)] if EACH in path else ()
