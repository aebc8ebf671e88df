"""Decides who may do what with which stream. Whatever no grant allows is refused."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum


class Right(StrEnum):
    VIEW = "view"
    UNMASK = "unmask"
    REPLAY = "replay"
    DISCARD = "discard"


@dataclass(frozen=True)
class Grant:
    """What the members of one group may do. Each right includes `view`."""

    group: str
    rights: frozenset[Right]
    # The teams whose streams it covers, or None for all streams.
    owners: frozenset[str] | None = None


@dataclass(frozen=True)
class User:
    # The name for the audit trail, which no other user has.
    name: str
    # The shorter name that the pages show.
    label: str
    grants: tuple[Grant, ...]

    def may(self, right: Right, owners: Collection[str]) -> bool:
        """Whether the user has the right on a stream with these owners.

        A stream with several owners needs the right for each. One with none needs a grant for all streams.
        """
        grants = [grant for grant in self.grants if right in grant.rights or right is Right.VIEW]
        if any(grant.owners is None for grant in grants):
            return True
        return bool(owners) and all(any(owner in (grant.owners or ()) for grant in grants) for owner in owners)

    @property
    def sees_all_streams(self) -> bool:
        return self.may(Right.VIEW, ())


# Whoever has the console's token may do everything.
TOKEN_USER = User("token", "token", (Grant("", frozenset(Right)),))


def grants_of(groups: Collection[str], grants: Iterable[Grant]) -> tuple[Grant, ...]:
    return tuple(grant for grant in grants if grant.group in groups)
