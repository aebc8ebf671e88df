"""Remembers which contract and version the names in a record lead to, so that the hot path need not work it out."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import msgspec

from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.shape import FieldPath
from validator.gate.versions import VersionSelector, VersionValidator, name_at, path_of, version_in

# A validator, and the range of timestamps for which it applies. No timestamp is in the range of `NO_CHOICE`.
Choice = tuple[VersionValidator | None, int, int]
NO_CHOICE: Choice = (None, 0, 0)
# A record's type header, its version header, and the fields that `Choices.read_fields` found in its value.
Names = tuple[bytes | None, bytes | None, Any]
# `Choices.read_fields` raises these for a value that is not JSON, or whose names are not text or whole numbers.
UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)

# Producers choose the names, so the cache has limits.
_MAX_CHOICES = 1000
_MAX_NAME_BYTES = 1000


class EventTypes(NamedTuple):
    """The contracts of a topic that holds several types of event, and where a record names its type."""

    versions: Mapping[bytes, VersionSelector]
    header: str | None
    # A dotted path, read in place of the header.
    field: str | None


class Choices:
    """Makes the same choices as `StreamValidator.validate_value`, for the records that name a known type and version.

    That method validates a record in order to read a field. This reads the field first, and so validates only once.
    """

    def __init__(self, default: VersionSelector | None, types: EventTypes | None) -> None:
        self._default, self._types = default, types or EventTypes({}, None, None)
        selectors = [it for it in (default, *self._types.versions.values()) if it is not None]
        # All the contracts of a stream have the same policy.
        self.policy, self._contract = selectors[0].policy, selectors[0].history.newest
        self.type_header = self._types.header if self._types.field is None else None
        self.version_header = self.policy.header if self.policy.field is None else None
        fields = [field for field in (self._types.field, self.policy.field) if field is not None]
        contracts = [contract for selector in selectors for contract in selector.history.active]
        self.read_fields = _field_reader(fields, contracts) if fields else None
        # The records of a subject name their version by their schema id, which has a cache of its own.
        has_subject = any(selector.by_schema_id for selector in selectors)
        self.by_schema_id = selectors[0].choose_by_schema_id if has_subject else None
        # If this is False, the stream cannot use the hot path.
        self.are_possible = not (fields or types) if has_subject else not fields or self.read_fields is not None
        self.cache: dict[Names, Choice] = {}

    def choose(self, names: Names, timestamp_ms: int) -> Choice:
        """Makes a choice that is not in the cache, or that is there for other timestamps."""
        kind, version, fields = names
        event = msgspec.to_builtins(fields)
        if self._types.field is not None:
            kind = name_at(event, self._contract, self._types.field)
        if self.policy.field is not None:
            version = name_at(event, self._contract, self.policy.field)
        versions = self._default if kind is None else self._types.versions.get(kind)
        if versions is None or len(version or b"") > _MAX_NAME_BYTES:
            return NO_CHOICE
        version = version if self.policy.field is None else version_in(version)
        if not isinstance(versions.choose(version, timestamp_ms), VersionValidator):
            return NO_CHOICE
        if len(self.cache) >= _MAX_CHOICES:
            self.cache.clear()
        choice = self.cache[names] = versions.cache.get(version, NO_CHOICE)
        return choice


def _field_reader(fields: list[str], contracts: list[Contract]) -> Callable[[bytes], Any] | None:
    """Returns a function that builds only these fields of a record, or None unless all contracts are for plain JSON."""
    if any((it.format, it.framing, it.envelope) != (Format.JSON, Framing.NONE, Envelope.NONE) for it in contracts):
        return None
    paths = {tuple(path_of(field, contract) for field in fields) for contract in contracts}
    try:
        return msgspec.json.Decoder(_struct_of(paths.pop())).decode if len(paths) == 1 else None
    except ValueError:
        # msgspec refuses a name with a quote or a backslash.
        return None


def _struct_of(paths: Collection[FieldPath]) -> Any:
    """Returns the type that holds the values at these paths. Its instances can be the keys of a dict."""
    if () in paths:
        return str | int
    steps = {f"field{number}": step for number, step in enumerate({path[0] for path in paths})}
    members = [
        (name, _struct_of([path[1:] for path in paths if path[0] == step]) | None, None) for name, step in steps.items()
    ]
    return msgspec.defstruct("Fields", members, rename=steps, frozen=True, gc=False)
