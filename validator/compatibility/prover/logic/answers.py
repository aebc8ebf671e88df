"""What a search for a value can come to, and what each kind's part of the solver is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from validator.compatibility.prover.logic.evaluation import holds
from validator.compatibility.prover.logic.formulas import AtLeast, Atom, Formula, Not, Reading, Reads, all_of


@dataclass(frozen=True)
class Found:
    """A value that satisfies every atom that can be tested."""

    value: Any


@dataclass(frozen=True)
class Unsat:
    """Proof that no value does."""


@dataclass(frozen=True)
class Undecided:
    reason: str


Answer = Found | Unsat | Undecided
UNSAT = Unsat()


class OutOfSteps(Exception):
    pass


class Search(Protocol):
    def solve(self, formula: Formula) -> Answer: ...

    def spend(self, steps: int) -> None: ...


_A = TypeVar("_A", bound=Atom)
_T = TypeVar("_T")


class Facts:
    """Atoms of one kind, each known to be true or false."""

    def __init__(self, literals: Sequence[Formula]) -> None:
        self.literals = literals

    def true(self, sort: type[_A]) -> list[_A]:
        return [each for each in self.literals if isinstance(each, sort)]

    def false(self, sort: type[_A]) -> list[_A]:
        return [each.atom for each in self.literals if isinstance(each, Not) and isinstance(each.atom, sort)]

    def allow(self, value: Any) -> bool:
        """Whether the value contradicts none of the facts. An atom that cannot be tested does not count."""
        return all(holds(each, value) is not False for each in self.literals)


# The steps of a breadth-first search so far, as the last step and the ones before it. Branches share their start.
Route = tuple[_T, "Route[_T]"] | None


def in_order(route: Route[_T]) -> list[_T]:
    backwards = []
    while route:
        last, route = route
        backwards.append(last)
    return backwards[::-1]


def first_found(answers: Iterable[Answer]) -> Answer:
    """Of alternatives: empty only if all are."""
    best: Answer = UNSAT
    for answer in answers:
        if isinstance(answer, Found):
            return answer
        best = answer if isinstance(best, Unsat) else best
    return best


def all_found(search: Search, demands: Iterable[Iterable[Formula]]) -> Answer:
    """A list with a value for each set of demands: empty if any is."""
    values, doubt = [], None
    for parts in demands:
        answer = search.solve(all_of(parts))
        if isinstance(answer, Unsat):
            return answer
        if isinstance(answer, Found):
            values.append(answer.value)
        else:
            doubt = doubt or answer
    return doubt or Found(values)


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
