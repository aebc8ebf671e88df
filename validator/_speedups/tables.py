"""Patterns, choices and the usual spellings of formats, as tables that take one look-up for each character.

A table knows only printable ASCII, on which regex engines agree. Text that it does not accept goes to the engine.
"""

from array import array
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

from validator.contract.automaton import Automaton, States, equivalence_classes
from validator.contract.regexes import parse

_State = TypeVar("_State")

_PRINTABLE = range(32, 127)
# Each start of a process builds its tables anew, so none may take more than some milliseconds.
_MAX_CELLS = 2**14
_MAX_WORK = 10_000
_MAX_PATTERN_LENGTH = 1000

_DATE = "[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"  # no leap day
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"{_CLOCK}:[0-5][0-9](\.[0-9]{{1,9}})?(Z|[+-]{_CLOCK})"
_LABEL = "[a-z0-9]+(-[a-z0-9]+)*"
# Each matches only text that has the format, if it is no longer than `MAX_FORMATTED_LENGTH`.
USUAL_SPELLINGS = {
    "date": f"^{_DATE}$",
    "date-time": f"^{_DATE}T{_TIME}$",
    "email": rf"^\w+([.+-]\w+)*@({_LABEL}\.)+[a-z]{{2,}}$",
    "time": f"^{_TIME}$",
    "uuid": "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
}
# Within the limit on every part of an address.
MAX_FORMATTED_LENGTH = 63


class Table(NamedTuple):
    """A row of 16-bit cells for each state: first whether it accepts, then where each column's next row starts.

    The very first cell tells the row to begin with.
    """

    # For each byte.
    columns: bytes
    cells: bytes


class _TooLarge(Exception):
    pass


def table_of_choices(choices: Iterable[object]) -> Table | None:
    """None if there are too many, or one is too long."""
    texts = {choice for choice in choices if isinstance(choice, str) and choice.isascii() and choice.isprintable()}
    # The memory for a text's starts grows with the square of its length.
    if sum(map(len, texts)) > _MAX_CELLS or any(len(text) > _MAX_PATTERN_LENGTH for text in texts):
        return None
    # A state is the text so far, for as long as that starts a choice.
    starts = {text[:length] for text in texts for length in range(len(text) + 1)}
    letters = list({letter for text in texts for letter in text})

    def onward(state: str) -> list[str]:
        return [state + letter if state + letter in starts else "\0" for letter in letters]

    try:
        return _tabulated([[ord(letter)] for letter in letters], "", onward, texts.__contains__)
    except _TooLarge:
        return None


@lru_cache(maxsize=1024)
def table_for(pattern: str) -> Table | None:
    """None for a pattern that no small table can stand for."""
    if len(pattern) > _MAX_PATTERN_LENGTH or not (parsed := parse(pattern)).exact:
        return None
    work = 0

    def spend(more: int) -> None:
        nonlocal work
        if (work := work + more) > _MAX_WORK:
            raise _TooLarge

    def onward(states: States) -> list[States]:
        spend(len(states) * len(alike) // 4)
        return [automaton.after(states, chr(codes[0])) for codes in alike]

    try:
        automaton = Automaton(parsed.tree, spend)
        alike = equivalence_classes(_PRINTABLE, {ranges for ranges, _ in automaton.moves.values()})
        return _tabulated(alike, automaton.start, onward, partial(automaton.accepts, empty=False))
    except (_TooLarge, RecursionError):
        return None


def _tabulated(
    alike: list[list[int]], start: _State, onward: Callable[[_State], list[_State]], accepts: Callable[[_State], bool]
) -> Table:
    """`onward` gives a state's successor for each group of characters in `alike`."""
    # Column 1 is for all other bytes. It leads to the row at 1, which refuses and is never left.
    columns, width = bytearray([1] * 256), len(alike) + 2
    for column, codes in enumerate(alike, 2):
        for code in codes:
            columns[code] = column
    cells = array("H", [1 + width, 0, *[1] * (width - 1)])
    # The start has a row to itself, which leaves empty text to the engine.
    reached = [start]
    rows: dict[_State, int] = {}
    for index, state in enumerate(reached):
        cells.extend([index > 0 and accepts(state), 1])
        for after in onward(state):
            if after not in rows:
                reached.append(after)
                rows[after] = 1 + len(reached) * width
            if rows[after] > _MAX_CELLS:
                raise _TooLarge
            cells.append(rows[after])
    return Table(bytes(columns), cells.tobytes())
