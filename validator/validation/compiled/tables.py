"""Patterns and the usual spellings of formats, as tables that take one look-up for each character.

A table knows only printable ASCII, on which regex engines agree. Text that it does not accept goes to the engine.
"""

from array import array
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from validator.contract.automaton import Automaton, States, within
from validator.contract.regexes import parse

_PRINTABLE = range(32, 127)
_MAX_CELLS = 2**14
_MAX_WORK = 20_000
_MAX_PATTERN_LENGTH = 4000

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


def one_of(choices: Iterable[object]) -> str:
    """A pattern for those that a table can know. Since none accepts empty text, it does no harm if there are none."""
    texts = (choice for choice in choices if isinstance(choice, str) and choice.isascii())
    return "^({})$".format("|".join("".join(f"\\x{byte:02x}" for byte in text.encode()) for text in texts))


@lru_cache(maxsize=1024)
def table_for(pattern: str) -> Table | None:
    """None for a pattern that no small table can stand for."""
    if len(pattern) > _MAX_PATTERN_LENGTH:
        return None
    parsed, work = parse(pattern), 0

    def spend(more: int) -> None:
        nonlocal work
        if (work := work + more) > _MAX_WORK:
            raise _TooLarge

    try:
        return _tabulated(Automaton(parsed.tree, spend)) if parsed.exact else None
    except (_TooLarge, RecursionError):
        return None


def _tabulated(automaton: Automaton) -> Table:
    classes = {ranges for ranges, _ in automaton.moves.values()}
    alike: dict[tuple[bool, ...], list[int]] = {}
    for code in _PRINTABLE:
        alike.setdefault(tuple(within(code, ranges) for ranges in classes), []).append(code)
    # Column 1 is for all other bytes. It leads to the row at 1, which refuses and is never left.
    columns, width = bytearray([1] * 256), len(alike) + 2
    for column, codes in enumerate(alike.values(), 2):
        for code in codes:
            columns[code] = column
    cells = array("H", [1 + width, 0, *[1] * (width - 1)])
    # The start has a row to itself, which leaves empty text to the engine.
    reached = [automaton.start]
    rows: dict[States, int] = {}
    for index, states in enumerate(reached):
        cells.extend([index > 0 and automaton.accepts(states, empty=False), 1])
        for codes in alike.values():
            after = automaton.after(states, chr(codes[0]))
            if after not in rows:
                reached.append(after)
                rows[after] = 1 + len(reached) * width
            if rows[after] > _MAX_CELLS:
                raise _TooLarge
            cells.append(rows[after])
    return Table(bytes(columns), cells.tobytes())
