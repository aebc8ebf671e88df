"""What facts say about the size of a value, and about the numbers that can be read from it."""

from validator.compatibility.prover.logic.answers import Answer, Facts, Search
from validator.compatibility.prover.logic.formulas import AtLeast, Formula, Reading, Reads, all_of


def size_range(facts: Facts) -> tuple[int, float]:
    least = max((int(each.bound) for each in facts.true(AtLeast)), default=0)
    return least, min((int(each.bound) - 1 for each in facts.false(AtLeast)), default=float("inf"))


def readings(facts: Facts, search: Search) -> dict[Reading, Answer]:
    """A number for each reading that is known to give one."""
    demands: dict[Reading, list[Formula]] = {}
    for each in facts.true(Reads):
        demands.setdefault(each.reading, []).append(each.number)
    for each in facts.false(Reads):
        demands.setdefault(each.reading, []).append(~each.number)
    return {
        reading: search.solve(all_of((reading.range, *parts)))
        for reading, parts in demands.items()
        if reading.readable in facts.literals
    }
