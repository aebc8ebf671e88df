"""Finds a text of some length that matches some patterns and not others."""

from collections.abc import Iterable, Iterator
from itertools import chain, count, islice

from validator.compatibility.prover.logic.answers import EMPTY, Answer, Empty, Facts, Found, Search, Undecided
from validator.compatibility.prover.logic.automata import texts
from validator.compatibility.prover.logic.evaluation import holds
from validator.compatibility.prover.logic.formulas import Among, Hint, Matches, Opaque
from validator.compatibility.prover.logic.measures import readings, size_range

MAX_LENGTH = 2**20
_TRIES = 60
_MAX_LOCAL_PART = 64
_LABEL = 50
# Between them these break every format and most patterns.
_PLAIN_TEXTS = ("x", "y", "1", "X", "x y", "", "(", "%", "{", "é", "x..y@example.com")


def find(facts: Facts, search: Search) -> Answer:
    if listed := facts.true(Among):
        return _first_fit(listed[0].values, facts, search) or EMPTY
    least, most = size_range(facts)
    numbers = readings(facts, search)
    if least > most or any(isinstance(answer, Empty) for answer in numbers.values()):
        return EMPTY
    if least > MAX_LENGTH:
        return Undecided(f"an example would need a text of {least:,} characters")
    hints = [value for hint in facts.true(Hint) for value in hint.values]
    spelt = [way.write(answer.value) for way, answer in numbers.items() if way.write and isinstance(answer, Found)]
    excluded = [value for each in facts.false(Among) for value in each.values]
    if found := _first_fit(chain(spelt, _likely(hints, least, len(excluded))), facts, search):
        return found
    wanted = [each.pattern for each in facts.true(Matches)]
    unwanted = [each.pattern for each in facts.false(Matches)]
    candidates = list(
        islice(texts(wanted, unwanted, excluded, (least, most), search), _TRIES if _has_tests(facts) else 1)
    )
    if not candidates:
        return EMPTY
    tests = ", ".join(each.name for each in (*facts.true(Opaque), *facts.false(Opaque))) or "its patterns"
    return _first_fit(candidates, facts, search) or Undecided(f"no proof or example was found for {tests}")


def _has_tests(facts: Facts) -> bool:
    return bool(facts.true(Opaque) or facts.false(Opaque))


def _likely(hints: list[str], least: int, excluded: int) -> Iterator[str]:
    yield from hints
    for hint in hints:
        middle = len(hint) // 2
        yield hint.ljust(least, "x")
        yield hint[:middle] + "x" * (least - len(hint)) + hint[middle:]
        yield from _in_labels(hint, least - len(hint))
        yield from (f"{hint[:1]}{number}{hint[1:]}" for number in range(2, excluded + 2))
    yield from (text.ljust(least, "x") for text in _PLAIN_TEXTS)
    yield from islice((f"x{number}".ljust(least, "x") for number in count(1)), excluded)


def _in_labels(hint: str, more: int) -> Iterator[str]:
    """Lengthens an email address or a host name, in which no part between dots may have over 63 characters."""
    local, at, domain = hint.rpartition("@")
    in_local = min(more, _MAX_LOCAL_PART - len(local)) if at else 0
    count, rest = divmod(more - in_local, _LABEL)
    if more > 0:
        yield f"{'x' * in_local}{local}{at}{('x' * (_LABEL - 1) + '.') * count}{'x' * rest}{domain}"


def _first_fit(candidates: Iterable[str], facts: Facts, search: Search) -> Found | None:
    for text in candidates:
        search.spend(2)
        if all(holds(each, text) is not False for each in facts.literals):
            return Found(text)
    return None
