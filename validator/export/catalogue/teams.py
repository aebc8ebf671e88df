"""The index, turned round: what each team owns and reads."""

from dataclasses import dataclass, field

from validator.export.catalogue.index import Entry, Index, Reader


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
