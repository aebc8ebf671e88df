"""Finds an array. It first plans a formula for each item, shortest plan first, and then solves for the items."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

from validator.compatibility.prover.logic.answers import (
    UNSAT,
    Answer,
    Facts,
    Found,
    Route,
    Search,
    Undecided,
    Unsat,
    all_found,
    first_found,
    in_order,
)
from validator.compatibility.prover.logic.formulas import Contains, Formula, Item, Items, Unique, all_of
from validator.compatibility.prover.logic.vocabulary import one_of_values

MAX_ITEMS = 20_000
_UNIQUENESS = Undecided("no proof or example was found for the uniqueness of its items")


@dataclass(frozen=True)
class _Quota:
    """A limit on how many items, from `start` on, satisfy `value`: at least `count` if `reached`, else fewer."""

    start: int
    value: Formula
    count: int
    reached: bool


def find(facts: Facts, search: Search) -> Answer:
    planner = _Planner(facts, search)
    if facts.false(Unique):
        return planner.with_repeat()
    plan = planner.plan(planner.least)
    if not isinstance(plan, Found):
        return plan
    return planner.without_repeats(plan.value) if facts.true(Unique) else all_found(search, zip(plan.value))


class _Planner:
    def __init__(self, facts: Facts, search: Search) -> None:
        self._search = search
        self._single = [(each.index, each.value) for each in facts.true(Item)]
        self._single += [(each.index, ~each.value) for each in facts.false(Item)]
        self._rest = facts.true(Items)
        self._quotas = [
            *(_Quota(each.start, ~each.value, 1, reached=True) for each in facts.false(Items)),
            *(_Quota(0, each.value, each.count, reached=True) for each in facts.true(Contains)),
            *(_Quota(0, each.value, each.count, reached=False) for each in facts.false(Contains)),
        ]
        least, self._most = facts.size_range()
        self.least = max([least, *(each.index + 1 for each in facts.false(Item))])
        starts = [*(each.start for each in self._rest), *(each.start for each in self._quotas)]
        # From here on all positions are alike.
        self._tail = max([0, *starts, *(index + 1 for index, _ in self._single)])

    def _formula_at(self, position: int) -> Formula:
        single = (value for index, value in self._single if index == position)
        return all_of((*single, *(each.value for each in self._rest if each.start <= position)))

    def _options(self, position: int) -> Iterator[tuple[Formula, tuple[bool, ...]]]:
        """Yields each formula that can fill a position, with the quotas that it counts towards."""
        ways = [(each.reached, not each.reached) if each.start <= position else (False,) for each in self._quotas]
        for adds in product(*ways):
            self._search.spend(2)
            counted = [(each, add) for each, add in zip(self._quotas, adds, strict=True) if each.start <= position]
            yield (
                all_of((self._formula_at(position), *(each.value if add else ~each.value for each, add in counted))),
                adds,
            )

    def plan(self, least: int) -> Answer:
        """Finds a formula for each item of the shortest array that has at least `least` items and meets the quotas."""
        if least > self._most:
            return UNSAT
        if least > MAX_ITEMS:
            return Undecided(f"an example would need an array of {least:,} items")
        start = (0,) * len(self._quotas)
        if self._is_complete(start) and not least:
            return Found([])
        queue: deque[tuple[int, tuple[int, ...], Route[Formula]]] = deque([(0, start, None)])
        seen: set[tuple[int, tuple[int, ...]]] = set()
        failure: Answer = UNSAT
        while queue:
            length, counts, route = queue.popleft()
            done = list(zip(self._quotas, counts, strict=True))
            if any(count == each.count and not each.reached for each, count in done):
                continue
            for formula, adds in self._options(length) if length < self._most else ():
                after = tuple(min(count + add, each.count) for (each, count), add in zip(done, adds, strict=True))
                if (state := (min(length + 1, max(least, self._tail)), after)) in seen:
                    continue
                if not isinstance(answer := self._search.solve(formula), Found):
                    failure = first_found((failure, answer))
                # Return at once: the options double with each quota, and the first option meets them all.
                elif length + 1 >= least and self._is_complete(after):
                    return Found(in_order((formula, route)))
                else:
                    seen.add(state)
                    queue.append((length + 1, after, (formula, route)))
        return failure

    def _is_complete(self, counts: tuple[int, ...]) -> bool:
        return all((count == each.count) is each.reached for each, count in zip(self._quotas, counts, strict=True))

    def without_repeats(self, plan: list[Formula]) -> Answer:
        values: list[Any] = []
        for formula in plan:
            self._search.spend(len(values))
            answer = self._search.solve(formula & ~one_of_values(values))
            if not isinstance(answer, Found):
                # If all items have the same formula, this proves that there are too few distinct values.
                return answer if not self._quotas and not self._tail else _UNIQUENESS
            values.append(answer.value)
        return Found(values)

    def with_repeat(self) -> Answer:
        pairs = combinations(range(self._tail + 2), 2)
        answer = first_found(self._with_equal_items(first, second) for first, second in pairs)
        if isinstance(answer, Unsat) and self._quotas and not isinstance(self.plan(max(self.least, 2)), Unsat):
            return _UNIQUENESS
        return answer

    def _with_equal_items(self, first: int, second: int) -> Answer:
        plan = self.plan(max(self.least, second + 1))
        if not isinstance(plan, Found):
            return plan
        formulas = plan.value
        both = formulas[first] & formulas[second]
        formulas[first] = formulas[second] = both
        return all_found(self._search, zip(formulas))
