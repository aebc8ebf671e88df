"""Finds a number within bounds that is a multiple of some steps and not of others, in exact arithmetic."""

import math
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from itertools import count, islice

from validator.compatibility.prover.logic.answers import UNSAT, Answer, Facts, Found, Search, Undecided
from validator.compatibility.prover.logic.formulas import Among, AtLeast, Hint, MultipleOf, Opaque, Places
from validator.compatibility.prover.logic.vocabulary import multiple_of

_TRIES_ON_A_GRID = 64
_FINEST_PLACES = 330
_NO_NUMBER = Undecided("no number was found that meets all the constraints")
# The two arguments of `AtLeast`: a bound, and whether it is exclusive.
_Bound = tuple[Fraction, bool] | None


def _multiples(low: _Bound, high: _Bound, step: Fraction, near: Fraction) -> Iterator[Fraction]:
    """Yields every multiple of `step` that reaches `low` and not `high`, starting with the nearest to `near`."""
    first = -math.inf if low is None else _first_multiple(*low, step)
    last = math.inf if high is None else _first_multiple(*high, step) - 1
    if first > last:
        return
    start = int(min(max(math.ceil(near / step), first), last))
    for distance in count():
        within = [each for each in dict.fromkeys((start + distance, start - distance)) if first <= each <= last]
        if not within:
            return
        yield from (each * step for each in within)


def _first_multiple(bound: Fraction, exclusive: bool, step: Fraction) -> int:
    return math.floor(bound / step) + 1 if exclusive else math.ceil(bound / step)


def find(facts: Facts, search: Search) -> Answer:
    low = max(((each.bound, each.exclusive) for each in facts.true(AtLeast)), default=None)
    high = min(((each.bound, each.exclusive) for each in facts.false(AtLeast)), default=None)
    if listed := facts.true(Among):
        return _first_fit(map(Fraction, listed[0].values), facts, search) or UNSAT
    if low and high and low[0] >= high[0]:
        return _first_fit(iter([low[0]]), facts, search) or UNSAT
    steps = [each.step for each in facts.true(MultipleOf)]
    steps += [Fraction(1, 10**each.most) for each in facts.true(Places)]
    step = reduce(_common_multiple, steps) if steps else None
    if step and any(step % each.step == 0 for each in facts.false(MultipleOf)):
        return UNSAT
    if any(fewer.most <= more.most for fewer in facts.true(Places) for more in facts.false(Places)):
        return UNSAT
    # To have too many digits after the point, 1.01 is a better example than 1.00: a double drops trailing zeros.
    needed = [~multiple_of(Fraction(1, 10**each.most)) for each in facts.false(Places)]
    if needed and isinstance(answer := _search(low, high, step, Facts([*facts.literals, *needed]), search), Found):
        return answer
    return _search(low, high, step, facts, search)


def _search(low: _Bound, high: _Bound, step: Fraction | None, facts: Facts, search: Search) -> Answer:
    near = Fraction(next((each.values[0] for each in facts.true(Hint)), 1))
    tries = _TRIES_ON_A_GRID + sum(len(each.values) for each in facts.false(Among))
    # Round numbers make the clearest examples, so large steps are tried first.
    for digits in range(_FINEST_PLACES):
        unit = Fraction(1, 10**digits)
        grid = _common_multiple(unit, step) if step else unit
        if any(grid % each.step == 0 for each in facts.false(MultipleOf)):
            continue
        candidates = _multiples(low, high, grid, near)
        if found := _first_fit(islice(candidates, tries), facts, search):
            return found
        if grid == step:
            return UNSAT if next(candidates, None) is None else _NO_NUMBER
    return _NO_NUMBER


def _common_multiple(one: Fraction, other: Fraction) -> Fraction:
    return Fraction(math.lcm(one.numerator, other.numerator), math.gcd(one.denominator, other.denominator))


def _first_fit(candidates: Iterator[Fraction], facts: Facts, search: Search) -> Found | None:
    least_places = max((each.most + 1 for each in facts.false(Places)), default=0)
    # Draft 4's `integer` tells 1 from 1.0, and `Places` tells 1.5 from 1.50, so trailing zeros are tried too.
    paddings = (least_places, least_places + 1) if facts.false(Opaque) else (least_places,)
    for candidate in candidates:
        search.spend(len(facts.literals))
        for padding in paddings:
            number = json_number(candidate, padding)
            if facts.allow(number):
                return Found(number)
    return None


def json_number(number: Fraction, least_places: int = 0) -> int | Decimal:
    """Converts a fraction to an int or a Decimal, with at least `least_places` digits after the point.

    The fraction must have a finite decimal form, as all do that are made from a contract's numbers.
    """
    digits = next(each for each in count(least_places) if 10**each % number.denominator == 0)
    return Decimal(f"{int(number * 10**digits)}e-{digits}") if digits else int(number)
