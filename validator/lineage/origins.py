"""The types that say which of a contract's fields a column's values come from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import reduce
from typing import NamedTuple

from validator.contract.shape import EACH, FieldPath

_PAYLOAD_NAME = re.compile(
    r"(.*_)?(payload|json)|_*((kafka|airbyte|raw|record|event|message|msg)_+)*"
    r"(value|data|body|message|msg|event|raw|content|record|after|before)"
)
# Loaders add columns such as _loaded_at and kafka_offset. A name with no letter is text in BigQuery's double quotes.
_METADATA_NAME = re.compile(
    r"(.*_)?(at|ts|time|timestamp|date|dt|year|month|week|day|hour|minute|second|offset|partition|topic|key|id|headers"
    r"|metadata|synced|deleted)|[\W\d_]*"
)
_KEYS_IN_A_PATH = re.compile(r"\[\d*\]|[^./\[\]]+")


class Untraceable(Exception):
    """The SQL cannot be traced. The message is a clause that says why."""


class Payload(IntEnum):
    """How likely an undeclared column is to hold the whole event, going by its name."""

    UNLIKELY = auto()
    POSSIBLE = auto()
    LIKELY = auto()

    @classmethod
    def of(cls, name: str) -> "Payload":
        if _PAYLOAD_NAME.fullmatch(name):
            return cls.LIKELY
        return cls.UNLIKELY if _METADATA_NAME.fullmatch(name) else cls.POSSIBLE


class Origin(NamedTuple):
    """A field that a value comes from, and the route that it took."""

    # The path is empty for a source column that the contract does not declare, which may hold the whole event as JSON.
    path: FieldPath
    # The value is the field itself and not computed from it, so its members are the field's members.
    exact: bool = True
    # The level and id of the model that passed it on, and its column there. Level 0 is the events themselves.
    level: int = 0
    via: str = ""
    column: str = ""
    # This matters only if `path` is empty.
    payload: Payload = Payload.POSSIBLE

    @property
    def may_be_event(self) -> bool:
        return not self.path and self.payload is not Payload.UNLIKELY

    @property
    def is_likely_event(self) -> bool:
        return not self.path and self.payload is Payload.LIKELY


Origins = frozenset[Origin]
NOTHING: Origins = frozenset()


class Use(NamedTuple):
    """One thing that SQL does with a field."""

    origin: Origin
    # A verb, such as "filters on". If the use is not `certain`, this is a clause that says why.
    how: str
    certain: bool = True


@dataclass(frozen=True)
class Relation:
    """A table's columns in order, by lower-case name."""

    columns: tuple[tuple[str, Origins], ...] = ()
    # The origins of any unlisted column, or None if all are listed. With unlisted columns, the order is unknown too.
    others: Origins | None = NOTHING

    def named(self, name: str) -> Origins | None:
        found = [origins for column, origins in self.columns if column == name]
        return merged(found) if found else None

    @property
    def everything(self) -> Origins:
        return merged(origins for _, origins in self.columns)

    def payload_uses(self, why: str = "it passes on a column that may hold the whole event") -> list[Use]:
        """Returns an uncertain use for each column that holds the whole event: its readers may read any field."""
        return [Use(origin, why, certain=False) for origin in sorted(self.everything) if origin.is_likely_event]


def merged(parts: Iterable[Origins]) -> Origins:
    return NOTHING.union(*parts)


def computed(origins: Origins) -> Origins:
    """Marks origins as not exact. A column that may hold the whole event stays exact, for later paths into it."""
    return frozenset(origin._replace(exact=False) if origin.path else origin for origin in origins)


def declared(origins: Origins) -> Origins:
    return frozenset(origin for origin in origins if origin.path)


class Fields:
    """Looks up a contract's declared fields by their SQL names, in any letter case."""

    def __init__(self, paths: Iterable[FieldPath]) -> None:
        self._children: dict[FieldPath, dict[str, list[FieldPath]]] = {}
        self._flattened: dict[str, FieldPath] = {}
        for path in dict.fromkeys(paths):
            self._children.setdefault(path[:-1], {}).setdefault(path[-1].lower(), []).append(path)
            if len(path) > 1 and EACH not in path:
                self._flattened |= {joint.join(path).lower(): path for joint in ("_", "__", ".")}

    def table(self) -> Relation:
        """Returns the events as a table. A warehouse loader may have added columns of its own."""
        event = frozenset({Origin(())})
        return Relation(self.members(event), event)

    def is_removed(self, origins: Origins) -> bool:
        """Whether a column is there only to find what still reads it. A name then prefers any other meaning."""
        return False

    def members(self, origins: Origins) -> tuple[tuple[str, Origins], ...]:
        """Returns the columns that `value.*` gives."""
        names = (name for origin in sorted(origins) if origin.exact for name in self._children.get(origin.path, ()))
        return tuple((name, self.step(origins, name)) for name in dict.fromkeys(names) if name != EACH)

    def undeclared(self, others: Origins, column: str) -> Origins:
        """Returns the origins of an unlisted column. It may be a flattened field, as address_zip is `address.zip`."""
        if path := self._flattened.get(column):
            return frozenset(it if it.path else it._replace(path=path, column=column) for it in others)
        return frozenset(it if it.path else it._replace(payload=Payload.of(column)) for it in others)

    def named_in(self, origins: Origins, schema: str) -> Origins:
        """Returns the members whose names occur in the text of a schema."""
        names = (name for name, _ in self.members(origins))
        found = (name for name in names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", schema, re.IGNORECASE))
        return merged(self.step(origins, name) for name in found)

    def step(self, origins: Origins, name: str) -> Origins:
        """Returns the origins of a member of a value. `name` is the member's name, or EACH for any item."""
        return frozenset(
            inner for origin in origins for inner in (self._step(origin, name) if origin.exact else [origin])
        )

    @property
    def event_has_items(self) -> bool:
        """Whether the event is itself an array or a map."""
        return EACH in self._children.get((), ())

    def _step(self, origin: Origin, name: str) -> list[Origin]:
        children = self._children.get(origin.path, {})
        if name in children:
            return [origin._replace(path=path) for path in children[name]]
        if EACH in children:
            # The name is a member of each item, as some dialects write it, or else a map's key.
            each = origin._replace(path=children[EACH][0])
            return self._step(each, name) if name in self._children.get(each.path, ()) else [each]
        if name != EACH and (keys := _KEYS_IN_A_PATH.findall(name)) not in ([name], []):
            # Some dialects take 'address.zip' or '/address/zip' for a path, where others see one key.
            steps = (EACH if key.isdigit() or key.startswith("[") else key for key in keys)
            return list(reduce(self.step, steps, frozenset({origin})))
        if origin.path:
            return [origin._replace(exact=False)]
        # A key that the contract does not declare may be an envelope's, with the event inside it.
        payload = Payload.of(name)
        return [origin._replace(payload=payload if payload is Payload.LIKELY else min(payload, origin.payload))]


class Columns(Fields):
    """The columns of a warehouse table in two versions. Unlike a table of events, it has no column for a payload."""

    def __init__(self, names: Iterable[str], removed: Iterable[str]) -> None:
        super().__init__((name,) for name in names)
        self._removed = {(name,) for name in removed}

    def table(self) -> Relation:
        return Relation(super().table().columns)

    def is_removed(self, origins: Origins) -> bool:
        return bool(origins) and all(it.path in self._removed and it.level == 0 for it in origins)
