"""How an event of the version before becomes one of this version."""

from dataclasses import dataclass, field
from uuid import UUID

from validator.contract.shape import FieldPath
from validator.contract.version import Version
from validator.errors import Place


@dataclass(frozen=True)
class Assignment:
    path: FieldPath
    # CEL over the old event.
    expression: str
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Removal:
    path: FieldPath
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Upgrade:
    """No two of its paths overlap, and every expression sees the old event, so their order does not matter."""

    sets: tuple[Assignment, ...] = ()
    drops: tuple[Removal, ...] = ()
    # The version that it upgrades, if the contract names one.
    earlier: Version | None = None
    # The id that framed records are written with, if the contract names one.
    schema_id: int | UUID | None = None
    place: Place | None = field(default=None, compare=False)
