"""Walks the automata of several patterns at once, so as to list the texts that all of them agree on."""

import string
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from validator.compatibility.prover.logic.answers import Search
from validator.contract.automaton import Automaton, States, equivalence_classes
from validator.contract.regexes import Alternation, Anchor, CharacterClass, Concatenation, Regex, characters, parse

_PREFERRED = string.ascii_lowercase + "1234567890" + string.ascii_uppercase + string.punctuation + " é中"
_SURROGATES = range(0xD800, 0xE000)

# A text, as its last character and the text before it.
_Trail = tuple[str, "_Trail"] | None


def _alphabet(automata: Sequence[Automaton], search: Search) -> list[str]:
    """The most readable character of each group that no pattern tells apart."""
    classes = list({ranges for automaton in automata for ranges, _ in automaton.moves.values()})
    borders = sorted({code for ranges in classes for first, last in ranges for code in (first, last + 1)} | {0xE000})
    codes = [*map(ord, _PREFERRED), *(code for code in borders if code <= 0x10FFFF and code not in _SURROGATES)]
    search.spend(len(codes) * len(classes) // 8)
    return [chr(group[0]) for group in equivalence_classes(codes, classes)]


def _literally(options: Iterable[str]) -> Regex:
    spelt = (
        Concatenation(tuple(CharacterClass(characters((ord(each), ord(each)))) for each in text)) for text in options
    )
    return Concatenation((Anchor("^"), Alternation(tuple(spelt)), Anchor("$")))


def texts(
    wanted: Sequence[str], unwanted: Sequence[str], excluded: Sequence[str], lengths: tuple[int, float], search: Search
) -> Iterator[str]:
    """Some of the texts, shortest first, and none only if there are none."""
    regexes = [*(parse(pattern).tree for pattern in (*wanted, *unwanted)), _literally(excluded)]
    automata = [Automaton(regex, search.spend) for regex in regexes]
    alphabet = _alphabet(automata, search)
    least, most = lengths
    queue: deque[tuple[tuple[States, ...], int, _Trail]] = deque([(tuple(each.start for each in automata), 0, None)])
    seen: set[tuple[tuple[States, ...], int]] = set()
    while queue:
        states, length, trail = queue.popleft()
        search.spend(1 + len(alphabet) // 4)
        here = list(zip(automata, states, strict=True))
        if length >= least and all(
            automaton.accepts(state, empty=not length) is (index < len(wanted))
            for index, (automaton, state) in enumerate(here)
        ):
            yield _spelt(trail)
        for character in alphabet if length < most else ():
            place = tuple(automaton.after(state, character) for automaton, state in here), min(length + 1, least)
            if place not in seen:
                seen.add(place)
                queue.append((place[0], length + 1, (character, trail)))


def _spelt(trail: _Trail) -> str:
    backwards = []
    while trail:
        character, trail = trail
        backwards.append(character)
    return "".join(reversed(backwards))
