"""Gives an upper bound on the work of a pattern that has look-around or a back-reference.

The engine limits how often it backtracks, but not how much it reads in between. `(?!b)a*c` reads the rest of the text
again after each backtrack, and `^((?=.*b).)*$` reads it again for each character without backtracking at all.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from validator.contract.regexes import (
    Alternation,
    Anchor,
    BackReference,
    CharacterClass,
    Characters,
    Concatenation,
    LookAround,
    Regex,
    Repeat,
)

# The engine reads this many times more slowly inside a look-around that itself needs backtracking.
_NESTED_SLOWDOWN = 8


class TextSize(NamedTuple):
    """The measures of a text that the bound depends on."""

    length: int
    # This gives the length of the longest run of characters that all belong to a class.
    longest_run: Callable[[Characters], int]


def longest_run(text: str, ranges: Characters) -> int:
    listed = "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in ranges)
    return max((found.end() - found.start() for found in re.finditer(f"[{listed}]+", text)), default=0) if listed else 0


def characters_read(regex: Regex, text: TextSize) -> int:
    """Returns the most characters that one attempt to match can read."""
    match regex:
        case LookAround(inside=inside):
            return characters_read(inside, text) * (_NESTED_SLOWDOWN if _backtracks(inside) else 1)
        case BackReference(groups=groups):
            return min(text.length, max((characters_read(group, text) for group in groups), default=text.length))
        case Repeat(part, _, most):
            repeats = text.longest_run(part.ranges) + 1 if isinstance(part, CharacterClass) else text.length
            read = characters_read(part, text) * (repeats if most is None else min(most, repeats))
            return read if _backtracks(part) else min(read, text.length)
        case Concatenation() | Alternation():
            return sum(characters_read(part, text) for part in _parts(regex))
    return 1


def characters_reread(regex: Regex, text: TextSize) -> int:
    """Returns the most characters that can be read again after one backtrack."""
    is_anchored = isinstance(regex, Concatenation) and regex.parts[:1] == (Anchor("^"),)
    return _reread(regex, text, is_retried=not is_anchored)


def _reread(regex: Regex, text: TextSize, *, is_retried: bool) -> int:
    """Bounds one part of the pattern. `is_retried` says that the engine can come back to this part."""
    if not _backtracks(regex):
        return characters_read(regex, text) if is_retried else 0
    if isinstance(regex, LookAround) and not is_retried:
        return _reread(regex.inside, text, is_retried=False)
    if isinstance(regex, LookAround | BackReference):
        return characters_read(regex, text)
    if not isinstance(regex, Concatenation):
        return sum(_reread(part, text, is_retried=True) for part in _parts(regex))
    last = max(index for index, part in enumerate(regex.parts) if _backtracks(part))
    read = 0
    for part in regex.parts[: last + 1]:
        # Up to the last part that backtracks, each character that a plain repeat gives back counts as a backtrack.
        read += _reread(part, text, is_retried=is_retried) if _backtracks(part) else 1
        is_retried = is_retried or not isinstance(part, Anchor | CharacterClass | LookAround)
    return read + _reread(Concatenation(regex.parts[last + 1 :]), text, is_retried=is_retried)


def _backtracks(regex: Regex) -> bool:
    return isinstance(regex, LookAround | BackReference) or any(map(_backtracks, _parts(regex)))


def _parts(regex: Regex) -> tuple[Regex, ...]:
    match regex:
        case Concatenation(parts) | Alternation(parts):
            return parts
        case Repeat(part):
            return (part,)
    return ()
