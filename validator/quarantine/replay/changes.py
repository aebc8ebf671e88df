"""Reads what a record updates, so that a replay can tell which later records replace it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from validator.contract.model import Contract, Envelope
from validator.contract.version import Version
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.edits import Edit, Unwritable
from validator.formats.envelopes.debezium import ROW_FIELD, is_partial_update, unavailable_columns
from validator.gate.validators import StreamValidator
from validator.quality.columns import Canonicalizer, canonicalizer
from validator.records import Headers
from validator.settings.model import StreamSettings
from validator.transform.paths import ABSENT, value_at
from validator.transform.rewriting import Rewriter

NO_COLUMNS: frozenset[str] = frozenset()
# The unavailable columns of an update in MongoDB that comes without its document. No field's name can hold a NUL.
ALL_COLUMNS = frozenset("\0")

# A field of a primary key: its path, the steps that lead to it, and what gives its value's canonical text.
_KeyField = tuple[str, tuple[str, ...], Canonicalizer]


class Message(NamedTuple):
    """The parts of a record that say what it updates. It can come from the source, valid or quarantine topic."""

    key: bytes | None
    value: bytes | None
    headers: Headers
    time_ms: int


class Change(NamedTuple):
    """What one record updates. Keys, primary keys and tables are 64-bit hashes, so that millions fit in memory."""

    # What the record updates. Its Kafka key comes first, or else its primary key.
    updates: tuple[int, ...]
    # A later record replaces this one if it updates any of these.
    replaced_by: tuple[int, ...]
    # The columns in which Debezium wrote its placeholder, because their large values did not change.
    unavailable: frozenset[str] = NO_COLUMNS
    # The columns that a Debezium event may have changed, or None if the value cannot be decoded.
    changed: frozenset[str] | None = NO_COLUMNS
    is_truncate: bool = False

    @property
    def key(self) -> int | None:
        """The record's Kafka key or else its primary key. Only those come first in both tuples, and no table does."""
        return self.updates[0] if self.updates and self.updates[0] == self.replaced_by[0] else None


def contract_for(message: Message, stream: StreamSettings, validator: StreamValidator) -> Contract:
    """Returns the contract version that the gate would choose for a record."""
    # Unless a field or a schema id names the type or the version, the choice needs no decoding.
    by_schema_id = any(versions.by_schema_id for versions in validator.versions.values())
    value = message.value if stream.version_field or stream.type_field or by_schema_id else None
    return validator.validate_value(value, message.headers, message.time_ms).version_validator.contract


class ChangeReader:
    def __init__(self, stream: StreamSettings, validator: StreamValidator, options: ReadOptions) -> None:
        contracts = sorted(validator.contracts, key=lambda contract: contract.number)
        self._stream = stream
        self._validator = validator
        self._rewriters = {(it.name, it.number): Rewriter(it, options) for it in contracts}
        # The newest version's primary key also serves the older ones, so that their records can be compared.
        self._keyed = {contract.name: contract for contract in contracts if contract.primary_key}
        self._key_fields: dict[tuple[str, Version], list[_KeyField]] = {}
        self.upgrades = stream.upgrade_to is not None
        self.reads_values = bool(self._keyed) or any(it.envelope is Envelope.DEBEZIUM for it in contracts)

    def read(self, message: Message) -> Change:
        """Returns what the record updates. Raises `InfrastructureError` if the schema registry is unreachable."""
        keys: tuple[int, ...] = () if message.key is None else (hash(message.key),)
        if message.value is None or not self.reads_values:
            return Change(keys, keys)
        contract = self._contract_for(message)
        try:
            rewriter = self._rewriter(contract)
            if contract.envelope is Envelope.DEBEZIUM:
                return self._debezium(contract, keys, rewriter.change(message.value, message.headers))
            if contract.name in self._keyed:
                keys += tuple(self._primary_keys(contract, rewriter.raw(message.value, message.headers)))
        except (DecodeError, LookupError, RecursionError):
            return Change(keys, keys, changed=None)
        return Change(keys, keys)

    def key_of(self, message: Message) -> int | None:
        """Returns the key by which `ordering: key` queues a record. Only a record without a Kafka key is decoded."""
        if message.key is not None:
            return hash(message.key)
        return self.read(message).key if self._keyed else None

    def merged(self, later: Message, earlier: Message, columns: Iterable[str]) -> tuple[bytes, Headers] | None:
        """Returns the later change with the earlier one's values in these columns, or None if that cannot be made."""
        # Across an upgrade, a column can keep its name and change its meaning.
        if self._stream.upgrade_to and self._contract_for(earlier) is not self._contract_for(later):
            return None
        try:
            row = self._rewriter(self._contract_for(earlier)).raw(earlier.value or b"", earlier.headers)
            edits = [Edit((column,), row[column]) for column in sorted(columns)]
            value, headers = self._rewriter(self._contract_for(later)).rewrite(later.value or b"", later.headers, edits)
        except (DecodeError, Unwritable, LookupError, TypeError):
            return None
        return value, headers or ()

    def _contract_for(self, message: Message) -> Contract:
        return contract_for(message, self._stream, self._validator)

    def _rewriter(self, contract: Contract) -> Rewriter:
        """Returns the contract's decoder. Raises `KeyError` for a record of a type that has no contract."""
        return self._rewriters[contract.name, contract.number]

    def _debezium(self, contract: Contract, keys: tuple[int, ...], change: Mapping[str, Any]) -> Change:
        # One topic can carry several tables, and a truncate empties only its own.
        name = [str(value_at(change, ("source", part))) for part in ("db", "schema", "table")]
        table, truncate = hash(("table", *name)), hash(("truncate", *name))
        if change["op"] == "t":
            return Change((truncate, table), (table,), is_truncate=True)
        if change["op"] == "m":
            return Change((), ())
        before, after = change.get("before"), change.get(ROW_FIELD)
        keys += tuple(dict.fromkeys(self._primary_keys(contract, after, before)))
        unavailable = ALL_COLUMNS if is_partial_update(change) else frozenset(unavailable_columns(after)) or NO_COLUMNS
        columns = after.items() if isinstance(after, Mapping) else ()
        changed = frozenset(column for column, value in columns if value_at(before, (column,)) != value)
        return Change((*keys, table), (*keys, truncate), unavailable, changed - unavailable)

    def _primary_keys(self, contract: Contract, *events: Any) -> Iterator[int]:
        if (keyed := self._keyed.get(contract.name)) is None:
            return
        if (fields := self._key_fields.get(known_as := (contract.name, contract.number))) is None:
            fields = self._key_fields[known_as] = self._fields_of_key(contract, keyed)
        for event in events:
            parts = []
            for path, steps, canonical in fields:
                if (value := value_at(event, steps)) is ABSENT or value is None:
                    break
                # The quarantined record may hold "7" where a later one holds 7.
                parts.append((path, canonical(value)))
            else:
                yield hash(tuple(parts))

    def _fields_of_key(self, contract: Contract, keyed: Contract) -> list[_KeyField]:
        """Returns the fields of the primary key that `keyed` has, as they are found in a record of `contract`."""
        paths = keyed.shape.paths
        if self._stream.upgrade_to and len(own := contract.primary_key) == len(keyed.primary_key):
            # An upgrade may have renamed a field of the key, which then has the same position in both versions' keys.
            renamed = zip(keyed.primary_key, own, strict=True) if set(own) != set(keyed.primary_key) else ()
            paths = {**paths, **{new: contract.shape.paths[old] for new, old in renamed}}
        return [
            (path, paths[path], canonicalizer(keyed.shape.at(keyed.shape.paths[path]) or keyed.shape))
            for path in sorted(keyed.primary_key)
        ]
