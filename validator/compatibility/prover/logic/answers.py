"""The solver's three answers, and what the searches for strings, numbers, arrays and objects share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from validator.compatibility.prover.logic.formulas import AtLeast, Atom, Formula, Not, Reading, Reads, all_of, holds


@dataclass(frozen=True)
class Found:
    """A value that satisfies every atom that can be tested."""

    value: Any


@dataclass(frozen=True)
class Unsat:
    """The formula is unsatisfiable: this is a proof that no value satisfies it."""


@dataclass(frozen=True)
class Undecided:
    """The search found neither a value nor a proof."""

    reason: str


Answer = Found | Unsat | Undecided
UNSAT = Unsat()


class Search(Protocol):
    """The solver, as the search for one kind of value sees it."""

    def solve(self, formula: Formula) -> Answer: ...

    def spend(self, steps: int) -> None: ...


_A = TypeVar("_A", bound=Atom)
_T = TypeVar("_T")


class Facts:
    """A conjunction of literals: atoms of one kind, each known to be true or false."""

    def __init__(self, literals: Sequence[Formula]) -> None:
        self.literals = literals

    def true(self, atom_type: type[_A]) -> list[_A]:
        return [each for each in self.literals if isinstance(each, atom_type)]

    def false(self, atom_type: type[_A]) -> list[_A]:
        return [each.atom for each in self.literals if isinstance(each, Not) and isinstance(each.atom, atom_type)]

    def allow(self, value: Any) -> bool:
        """Whether the value contradicts none of the facts. An atom that cannot be tested does not count."""
        return all(holds(each, value) is not False for each in self.literals)

    def size_range(self) -> tuple[int, float]:
        """Returns the least and the greatest size that the facts allow."""
        least = max((int(each.bound) for each in self.true(AtLeast)), default=0)
        return least, min((int(each.bound) - 1 for each in self.false(AtLeast)), default=float("inf"))

    def readings(self, search: Search) -> dict[Reading, Answer]:
        """Solves for the number of each reading that is known to apply, such as the time in a timestamp string."""
        constraints: dict[Reading, list[Formula]] = {}
        for each in self.true(Reads):
            constraints.setdefault(each.reading, []).append(each.number)
        for each in self.false(Reads):
            constraints.setdefault(each.reading, []).append(~each.number)
        return {
            reading: search.solve(all_of((reading.range, *parts)))
            for reading, parts in constraints.items()
            if reading.readable in self.literals
        }


# The steps of a breadth-first search so far, as the last step and the ones before it. Branches share their start.
Route = tuple[_T, "Route[_T]"] | None


def in_order(route: Route[_T]) -> list[_T]:
    backwards = []
    while route:
        last, route = route
        backwards.append(last)
    return backwards[::-1]


def first_found(answers: Iterable[Answer]) -> Answer:
    """Combines alternatives. Returns the first value found, and `Unsat` only if all are unsatisfiable."""
    best: Answer = UNSAT
    for answer in answers:
        if isinstance(answer, Found):
            return answer
        best = answer if isinstance(best, Unsat) else best
    return best


def all_found(search: Search, constraints: Iterable[Iterable[Formula]]) -> Answer:
    """Finds a list with a value for each group of formulas. Returns `Unsat` if any group is unsatisfiable."""
    values, undecided = [], None
    for parts in constraints:
        answer = search.solve(all_of(parts))
        if isinstance(answer, Unsat):
            return answer
        if isinstance(answer, Found):
            values.append(answer.value)
        else:
            undecided = undecided or answer
    return undecided or Found(values)
