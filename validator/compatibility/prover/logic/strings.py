"""Finds a string within limits on its length that matches some patterns and not others.

It tries hints and simple strings first. If none fits, it walks the automata of all the patterns at once.
"""

import string
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice

from validator.compatibility.prover.logic.answers import UNSAT, Answer, Facts, Found, Route, Search, Undecided, in_order
from validator.compatibility.prover.logic.formulas import Among, Hint, Matches, Opaque
from validator.contract.automaton import Automaton, States, equivalence_classes
from validator.contract.regexes import Alternation, Anchor, CharacterClass, Concatenation, Regex, characters, parse

MAX_LENGTH = 2**20
_TRIES = 60
_MAX_LOCAL_PART = 64
_LABEL = 50
# Every format, and most patterns, reject at least one of these.
_PLAIN_TEXTS = ("x", "y", "1", "X", "x y", "", "(", "%", "{", "é", "x..y@example.com")
_PREFERRED = string.ascii_lowercase + "1234567890" + string.ascii_uppercase + string.punctuation + " é中"
_SURROGATES = range(0xD800, 0xE000)


def find(facts: Facts, search: Search) -> Answer:
    if listed := facts.true(Among):
        return _first_fit(listed[0].values, facts, search) or UNSAT
    least, most = facts.size_range()
    numbers = facts.readings(search)
    if least > most or UNSAT in numbers.values():
        return UNSAT
    if least > MAX_LENGTH:
        return Undecided(f"an example would need a text of {least:,} characters")
    hints = [value for hint in facts.true(Hint) for value in hint.values]
    written = [way.write(answer.value) for way, answer in numbers.items() if way.write and isinstance(answer, Found)]
    excluded = [value for each in facts.false(Among) for value in each.values]
    if found := _first_fit(chain(written, _likely_texts(hints, least, len(excluded))), facts, search):
        return found
    wanted = [each.pattern for each in facts.true(Matches)]
    unwanted = [each.pattern for each in facts.false(Matches)]
    opaque = (*facts.true(Opaque), *facts.false(Opaque))
    matching = _matching_texts(wanted, unwanted, excluded, (least, most), search)
    candidates = list(islice(matching, _TRIES if opaque else 1))
    if not candidates:
        return UNSAT
    tests = ", ".join(each.name for each in opaque) or "its patterns"
    return _first_fit(candidates, facts, search) or Undecided(f"no proof or example was found for {tests}")


def _likely_texts(hints: list[str], least: int, excluded: int) -> Iterator[str]:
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
        if facts.allow(text):
            return Found(text)
    return None


def _alphabet(automata: Sequence[Automaton], search: Search) -> list[str]:
    """Returns the most readable character from each group of characters that no pattern tells apart."""
    classes = list({ranges for automaton in automata for ranges, _ in automaton.moves.values()})
    borders = sorted({code for ranges in classes for first, last in ranges for code in (first, last + 1)} | {0xE000})
    codes = [*map(ord, _PREFERRED), *(code for code in borders if code <= 0x10FFFF and code not in _SURROGATES)]
    search.spend(len(codes) * len(classes) // 8)
    return [chr(group[0]) for group in equivalence_classes(codes, classes)]


def _literally(options: Iterable[str]) -> Regex:
    written = (
        Concatenation(tuple(CharacterClass(characters((ord(each), ord(each)))) for each in text)) for text in options
    )
    return Concatenation((Anchor("^"), Alternation(tuple(written)), Anchor("$")))


def _matching_texts(
    wanted: Sequence[str], unwanted: Sequence[str], excluded: Sequence[str], lengths: tuple[int, float], search: Search
) -> Iterator[str]:
    """Yields some of the strings that fit, shortest first. It yields none only if there are none."""
    regexes = [*(parse(pattern).tree for pattern in (*wanted, *unwanted)), _literally(excluded)]
    automata = [Automaton(regex, search.spend) for regex in regexes]
    alphabet = _alphabet(automata, search)
    least, most = lengths
    queue: deque[tuple[tuple[States, ...], int, Route[str]]] = deque(
        [(tuple(each.start for each in automata), 0, None)]
    )
    seen: set[tuple[tuple[States, ...], int]] = set()
    while queue:
        states, length, route = queue.popleft()
        search.spend(1 + len(alphabet) // 4)
        here = list(zip(automata, states, strict=True))
        if length >= least and all(
            automaton.accepts(state, empty=not length) is (index < len(wanted))
            for index, (automaton, state) in enumerate(here)
        ):
            yield "".join(in_order(route))
        for character in alphabet if length < most else ():
            place = tuple(automaton.after(state, character) for automaton, state in here), min(length + 1, least)
            if place not in seen:
                seen.add(place)
                queue.append((place[0], length + 1, (character, route)))
