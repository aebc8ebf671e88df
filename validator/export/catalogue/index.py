"""Format 1 of index.json. Every page is made from it, so that people and programs get the same facts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from validator.contract.model import Owner
from validator.contract.shape import AllowedValue

FORMAT = 1
GENERATOR = "kafka-contract-validator"


@dataclass(frozen=True, kw_only=True)
class Deprecated:
    since: str
    replaced_by: str | None
    remove_after: date | None


@dataclass(frozen=True, kw_only=True)
class Field:
    path: str
    # The path of the object, array or map that holds it; "" for the event.
    parent: str
    type: str
    encoding: str | None
    required: bool
    nullable: bool
    description: str | None
    unit: str | None
    pii: bool
    allowed_values: tuple[AllowedValue, ...] | None
    constraints: Mapping[str, object]
    severity: str
    since: str
    deprecated: Deprecated | None
    # The consumers that read it, or may.
    read_by: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Guarantee:
    """A rule or a quality check."""

    name: str
    type: str
    severity: str
    summary: str | None
    description: str | None = None
    # A rule's CEL, or a check's SQL.
    source: str | None = None


@dataclass(frozen=True, kw_only=True)
class DbtNode:
    id: str
    name: str
    kind: str
    owner: str | None
    # Ids of other nodes; "" stands for the events.
    parents: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Reader:
    name: str
    # "consumer", or "contract" for one that names this as its upstream.
    kind: str
    owner: str | None
    # None if it may read any field.
    reads: tuple[str, ...] | None
    dbt: tuple[DbtNode, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Change:
    change: str
    field: str
    status: str
    summary: str
    acknowledged: bool
    reason: str | None
    approved_by: str | None


@dataclass(frozen=True, kw_only=True)
class Release:
    version: str
    # "newest", "accepted", "retired" or "withdrawn".
    state: str
    effective_from: str | None = None
    # The version before, and what `check` says of the step from it.
    previous: str | None = None
    backward: str | None = None
    forward: str | None = None
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One contract, described by its newest version."""

    name: str
    version: str
    # The path of its files, without .html, .md or .svg.
    page: str
    description: str | None
    grain: str | None
    owner: Owner | None
    format: str
    framing: str
    envelope: str
    compatibility: str
    additional_fields: str
    primary_key: tuple[str, ...]
    fields: tuple[Field, ...]
    guarantees: tuple[Guarantee, ...]
    unenforced: tuple[str, ...]
    upstream: tuple[str, ...]
    consumers: tuple[Reader, ...]
    # Newest first.
    versions: tuple[Release, ...]

    @cached_property
    def paths(self) -> set[str]:
        return {field.path for field in self.fields}

    @property
    def deprecations(self) -> list[Field]:
        return [field for field in self.fields if field.deprecated]


@dataclass(frozen=True, kw_only=True)
class Index:
    format: int = FORMAT
    generator: str = GENERATOR
    title: str
    contracts: tuple[Entry, ...]


@dataclass
class Team:
    name: str
    email: set[str] = field(default_factory=set)
    slack: set[str] = field(default_factory=set)
    owns: list[Entry] = field(default_factory=list)
    reads: list[tuple[Entry, Reader]] = field(default_factory=list)


def teams_of(index: Index) -> list[Team]:
    teams: dict[str, Team] = {}
    for entry in index.contracts:
        if owner := entry.owner:
            team = teams.setdefault(owner.team, Team(owner.team))
            team.owns.append(entry)
            team.email.update(filter(None, [owner.email]))
            team.slack.update(filter(None, [owner.slack]))
        for reader in entry.consumers:
            if reader.owner:
                teams.setdefault(reader.owner, Team(reader.owner)).reads.append((entry, reader))
    return sorted(teams.values(), key=lambda team: (not team.owns, team.name.casefold()))
