"""Turns a parsed regular expression into a finite automaton."""

from collections.abc import Callable, Collection, Iterable

from validator.contract.regexes import (
    ANY_TEXT,
    Alternation,
    Anchor,
    CharacterClass,
    Characters,
    Concatenation,
    Regex,
    Repeat,
)

States = frozenset[int]

_ACCEPT = 0


class Automaton:
    """An automaton that finds the pattern anywhere in a text.

    It uses Thompson's construction, and builds each set of states when it is first reached. `spend` is called with the
    cost of each step, and raises if the caller's budget is used up.
    """

    def __init__(self, regex: Regex, spend: Callable[[int], None]) -> None:
        self._spend = spend
        self.moves: dict[int, tuple[Characters, int]] = {}
        self._jumps: list[list[int]] = [[]]
        self._edges: dict[int, str] = {}
        self._after: dict[tuple[States, str], States] = {}
        self._accepts: dict[tuple[States, bool], bool] = {}
        self._matched = self._build(ANY_TEXT, _ACCEPT)
        self.start = self._closure([self._build(Concatenation((ANY_TEXT, regex)), self._matched)], "^")

    def _state(self, *jumps: int) -> int:
        self._spend(1)
        self._jumps.append(list(jumps))
        return len(self._jumps) - 1

    def _build(self, regex: Regex, then: int) -> int:
        match regex:
            case CharacterClass(ranges):
                self.moves[state := self._state()] = ranges, then
            case Anchor(sign):
                self._edges[state := self._state(then)] = sign
            case Alternation(options):
                state = self._state(*(self._build(option, then) for option in options))
            case Concatenation(parts):
                state = self._state(then)
                for part in reversed(parts):
                    state = self._build(part, state)
            case Repeat():
                state = self._repeat(regex, then)
        return state

    def _repeat(self, repeat: Repeat, then: int) -> int:
        state = self._state(then)
        if repeat.most is None:
            self._jumps[state].append(self._build(repeat.part, state))
        for _ in range((repeat.most or 0) - repeat.least):
            state = self._state(then, self._build(repeat.part, state))
        for _ in range(repeat.least):
            state = self._build(repeat.part, state)
        return state

    def _closure(self, states: Iterable[int], edges: str = "") -> States:
        pending = list(states)
        reached = set(pending)
        for state in pending:
            if self._edges.get(state, "") in edges:
                fresh = [each for each in self._jumps[state] if each not in reached]
                reached.update(fresh)
                pending += fresh
        self._spend(1 + len(reached) // 8)
        if self._matched in reached:
            return frozenset((self._matched, *self._jumps[self._matched]))
        return frozenset(reached)

    def after(self, states: States, character: str) -> States:
        if (states, character) not in self._after:
            code = ord(character)
            moves = (self.moves[state] for state in states if state in self.moves)
            self._after[states, character] = self._closure(then for ranges, then in moves if _within(code, ranges))
        return self._after[states, character]

    def accepts(self, states: States, *, empty: bool) -> bool:
        if (states, empty) not in self._accepts:
            self._accepts[states, empty] = _ACCEPT in self._closure(states, "^$" if empty else "$")
        return self._accepts[states, empty]


def equivalence_classes(codes: Iterable[int], classes: Collection[Characters]) -> list[list[int]]:
    """Groups the code points that belong to exactly the same character classes."""
    groups: dict[tuple[bool, ...], list[int]] = {}
    for code in codes:
        groups.setdefault(tuple(_within(code, ranges) for ranges in classes), []).append(code)
    return list(groups.values())


def _within(code: int, ranges: Characters) -> bool:
    return any(first <= code <= last for first, last in ranges)
