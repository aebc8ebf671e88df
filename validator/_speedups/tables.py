"""Compiles patterns, allowed values and string formats into DFA tables, which take one look-up for each character.

A table knows only printable ASCII, on which all regex engines agree. Text that a table does not accept is checked again
by the uncompiled code.
"""

from array import array
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

from validator.contract.automaton import Automaton, States, equivalence_classes
from validator.contract.regexes import parse

_State = TypeVar("_State")

_PRINTABLE = range(32, 127)
# Every process builds its tables when it starts, so none may take more than a few milliseconds.
_MAX_CELLS = 2**14
_MAX_WORK = 10_000
_MAX_PATTERN_LENGTH = 1000

_DATE = "[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"  # no leap day
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"{_CLOCK}:[0-5][0-9](\.[0-9]{{1,9}})?(Z|[+-]{_CLOCK})"
_LABEL = "[a-z0-9]+(-[a-z0-9]+)*"
# Each pattern covers the usual way to write a format. Text of up to `MAX_FORMATTED_LENGTH` that matches it is valid.
FORMAT_PATTERNS = {
    "date": f"^{_DATE}$",
    "date-time": f"^{_DATE}T{_TIME}$",
    "email": rf"^\w+([.+-]\w+)*@({_LABEL}\.)+[a-z]{{2,}}$",
    "time": f"^{_TIME}$",
    "uuid": "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
}
# This is within the length limit of every part of an email address.
MAX_FORMATTED_LENGTH = 63


class Table(NamedTuple):
    """A DFA, with a row of 16-bit cells for each state.

    A row's first cell says whether the state accepts. The others give, for each column, the offset of the next row. The
    table's very first cell gives the offset of the starting row.
    """

    # The column for each of the 256 byte values.
    columns: bytes
    cells: bytes


class _TooLarge(Exception):
    pass


def table_of_choices(choices: Iterable[object]) -> Table | None:
    """Builds a table that accepts the allowed strings. Returns None if there are too many, or one is too long."""
    texts = {choice for choice in choices if isinstance(choice, str) and choice.isascii() and choice.isprintable()}
    # The memory for a text's prefixes grows with the square of its length.
    if sum(map(len, texts)) > _MAX_CELLS or any(len(text) > _MAX_PATTERN_LENGTH for text in texts):
        return None
    # A state is the text read so far, as long as that is a prefix of an allowed value.
    starts = {text[:length] for text in texts for length in range(len(text) + 1)}
    letters = list({letter for text in texts for letter in text})

    def successors(state: str) -> list[str]:
        return [state + letter if state + letter in starts else "\0" for letter in letters]

    try:
        return _build_table([[ord(letter)] for letter in letters], "", successors, texts.__contains__)
    except _TooLarge:
        return None


@lru_cache(maxsize=1024)
def table_for(pattern: str) -> Table | None:
    """Builds a table for a regular expression. Returns None if no small table is equivalent to it."""
    if len(pattern) > _MAX_PATTERN_LENGTH or not (parsed := parse(pattern)).exact:
        return None
    work = 0

    def spend(more: int) -> None:
        nonlocal work
        if (work := work + more) > _MAX_WORK:
            raise _TooLarge

    def successors(states: States) -> list[States]:
        spend(len(states) * len(classes) // 4)
        return [automaton.after(states, chr(codes[0])) for codes in classes]

    try:
        automaton = Automaton(parsed.tree, spend)
        classes = equivalence_classes(_PRINTABLE, {ranges for ranges, _ in automaton.moves.values()})
        return _build_table(classes, automaton.start, successors, partial(automaton.accepts, empty=False))
    except (_TooLarge, RecursionError):
        return None


def _build_table(
    classes: list[list[int]],
    start: _State,
    successors: Callable[[_State], list[_State]],
    accepts: Callable[[_State], bool],
) -> Table:
    """Explores the states from `start`. `successors` gives a state's next state for each character class."""
    # Column 1 is for all other bytes. It leads to the row at offset 1, which rejects and is never left.
    columns, width = bytearray([1] * 256), len(classes) + 2
    for column, codes in enumerate(classes, 2):
        for code in codes:
            columns[code] = column
    cells = array("H", [1 + width, 0, *[1] * (width - 1)])
    # The start state has a row of its own that never accepts, which leaves empty text to the uncompiled check.
    reached = [start]
    rows: dict[_State, int] = {}
    for index, state in enumerate(reached):
        cells.extend([index > 0 and accepts(state), 1])
        for after in successors(state):
            if after not in rows:
                reached.append(after)
                rows[after] = 1 + len(reached) * width
            if rows[after] > _MAX_CELLS:
                raise _TooLarge
            cells.append(rows[after])
    return Table(bytes(columns), cells.tobytes())
