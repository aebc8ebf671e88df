"""Parses a regular expression into a tree, which `re` and RE2 do not expose.

A construct that a finite automaton cannot express is parsed as one that matches more.
"""

import re
from dataclasses import dataclass, field

# Sorted, disjoint ranges of code points. Each range includes its last code point.
Characters = tuple[tuple[int, int], ...]

_LAST = 0x10FFFF


def characters(*ranges: tuple[int, int]) -> Characters:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return tuple(merged)


def _listed(text: str) -> Characters:
    return characters(*((ord(each), ord(each)) for each in text))


def _complement(ranges: Characters) -> Characters:
    starts, ends = [0, *(last + 1 for _, last in ranges)], [*(first - 1 for first, _ in ranges), _LAST]
    return tuple((first, last) for first, last in zip(starts, ends, strict=True) if first <= last)


EVERY_CHARACTER = _complement(())
_CLASSES = {
    "d": characters((48, 57)),
    "w": characters((48, 57), (65, 90), (95, 95), (97, 122)),
    "s": characters((9, 13), (0x2000, 0x200A), *_listed(" \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff")),
}
_ESCAPES = {
    **_CLASSES,
    **{name.upper(): _complement(ranges) for name, ranges in _CLASSES.items()},
    **{name: _listed(meant) for name, meant in zip("tnvfr", "\t\n\v\f\r", strict=True)},
    **{sign: _listed(sign) for sign in '^$\\.*+?()[]{}|/-:@#%&=,;!~"_ '},
}
_DOT = _complement(_listed("\n\r\u2028\u2029"))
_COUNT = re.compile(r"(?:([*+?])|\{([0-9]{1,6})(?:(,)([0-9]{1,6})?)?\})\??")
_GROUP = re.compile(r"\((?!\?)|\(\?(?::|P?<[A-Za-z_]\w*>|(<?[=!]))")
_CODE_POINT = re.compile(r"x([0-9a-fA-F]{2})|u(?![dD][89a-fA-F])([0-9a-fA-F]{4})")
_PROPERTY = re.compile(r"[pP]\{[\w=]+\}")
_BACK_REFERENCE = re.compile(r"\\(?:[1-9][0-9]*|k<\w+>)")

_CLASS_MEMBER = r"\\[pP]\{[\w=]+\}|\\u\{\w+\}|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\c[A-Za-z]|\\.|[^\\\]]"
_CLASS_ITEM = re.compile(rf"({_CLASS_MEMBER})(?:-({_CLASS_MEMBER}))?", re.DOTALL)
_TOKEN = re.compile(r"\\[pPu]\{[\w=]+\}|\\.|\[(\^?+)((?:\\.|[^\\\]])*+)\]|\{[0-9,]+\}|[{}]", re.DOTALL)


@dataclass(frozen=True)
class CharacterClass:
    ranges: Characters


@dataclass(frozen=True)
class Anchor:
    """`^` or `$`."""

    sign: str


@dataclass(frozen=True)
class Concatenation:
    parts: tuple["Regex", ...]


@dataclass(frozen=True)
class Alternation:
    options: tuple["Regex", ...]


@dataclass(frozen=True)
class Repeat:
    part: "Regex"
    least: int
    most: int | None


Regex = CharacterClass | Anchor | Concatenation | Alternation | Repeat
ANY_TEXT = Repeat(CharacterClass(EVERY_CHARACTER), 0, None)


@dataclass(frozen=True)
class LookAround(Concatenation):
    """A look-ahead or look-behind. An automaton treats it as an empty concatenation, which matches anywhere."""

    inside: Regex


@dataclass(frozen=True)
class BackReference(Repeat):
    """A reference to one of `groups`. An automaton treats it as any text."""

    groups: tuple[Regex, ...]


@dataclass
class Parsed:
    tree: Regex = ANY_TEXT
    # False if the tree matches more than the pattern does.
    exact: bool = True
    # Each look-ahead that directly follows a leading `^`: whether it is positive, its text, and where it ends.
    leading_looks: list[tuple[bool, str, int]] = field(default_factory=list)


class _Unsupported(Exception):
    pass


def parse(pattern: str) -> Parsed:
    parser = _Parser(pattern)
    try:
        parser.parsed.tree = parser.either()
    except (_Unsupported, IndexError, RecursionError):
        return Parsed(exact=False)
    return parser.parsed if parser.at == len(pattern) else Parsed(exact=False)


def with_literals_escaped(pattern: str) -> str:
    """Escapes the signs that JavaScript takes literally where they can mean nothing else, and other engines refuse.

    Those are the hyphen in `[\\w-.]`, and a brace that starts no count. `[^]`, which is any character, is spelt out.
    """

    def item(match: re.Match[str]) -> str:
        ends = ["\\" + end if end in "-[&~" else end for end in filter(None, match.groups())]
        is_range = not any(re.match(r"\\([dDsSwW]|[pP]\{)", end) for end in ends)
        return ("-" if is_range else "\\-").join(ends)

    def token(match: re.Match[str]) -> str:
        if match[0] == "[^]":
            return r"[\s\S]"
        if match[2] is not None:
            return f"[{match[1]}{_CLASS_ITEM.sub(item, match[2])}]"
        return "\\" + match[0] if match[0] in "{}" else match[0]

    return _TOKEN.sub(token, pattern)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self.at = 0
        self.parsed = Parsed()
        self._groups: list[Regex] = []

    def _skip(self, sign: str) -> bool:
        found = self._text.startswith(sign, self.at)
        self.at += len(sign) * found
        return found

    def _take(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        if found := syntax.match(self._text, self.at):
            self.at = found.end()
        return found

    def either(self) -> Regex:
        options = [self._series()]
        while self._skip("|"):
            options.append(self._series())
        return options[0] if len(options) == 1 else Alternation(tuple(options))

    def _series(self) -> Regex:
        parts: list[Regex] = []
        while self.at < len(self._text) and self._text[self.at] not in "|)":
            parts.append(self._counted(self._single()))
        return Concatenation(tuple(parts))

    def _counted(self, part: Regex) -> Regex:
        if (found := self._take(_COUNT)) is None:
            return part
        sign, least, comma, most = found.groups()
        if sign:
            return Repeat(part, int(sign == "+"), 1 if sign == "?" else None)
        return Repeat(part, int(least), int(most) if most else None if comma else int(least))

    def _single(self) -> Regex:
        if opening := self._take(_GROUP):
            return self._group(opening)
        if self._skip("\\b") or self._skip("\\B"):
            self.parsed.exact = False
            return Concatenation(())
        if self._take(_BACK_REFERENCE):
            self.parsed.exact = False
            return BackReference(ANY_TEXT.part, 0, None, tuple(self._groups))
        if self._skip("["):
            return CharacterClass(self._class())
        sign = self._text[self.at]
        if sign in "(*+?{":
            raise _Unsupported
        if sign in "^$.":
            self.at += 1
            return CharacterClass(_DOT) if sign == "." else Anchor(sign)
        return CharacterClass(self._character())

    def _group(self, opening: re.Match[str]) -> Regex:
        inside = self.either()
        if not self._skip(")"):
            raise _Unsupported
        if opening[1] is None:
            if opening[0] != "(?:":
                self._groups.append(inside)
            return inside
        self.parsed.exact = False
        looks = self.parsed.leading_looks
        leads = self._text.startswith("^") and opening.start() == (looks[-1][2] if looks else 1)
        if leads and opening[1] in "=!" and not _COUNT.match(self._text, self.at):
            looks.append((opening[1] == "=", self._text[opening.end() : self.at - 1], self.at))
        return LookAround((), inside)

    def _class(self) -> Characters:
        negated = self._skip("^")
        was_exact, self.parsed.exact = self.parsed.exact, True
        ranges: list[tuple[int, int]] = []
        while not (ranges and self._skip("]")):
            # Engines disagree on an empty class, on one class within another, and on operators between them.
            if self._text.startswith(("]", "[:", "--", "&&", "~~"), self.at):
                raise _Unsupported
            first = self._character()
            if not self._text.startswith("-]", self.at) and self._skip("-"):
                first = _span(first, self._character())
            ranges += first
        exact, self.parsed.exact = self.parsed.exact, was_exact and self.parsed.exact
        return _complement(characters(*ranges)) if negated and exact else characters(*ranges)

    def _character(self) -> Characters:
        if not self._skip("\\"):
            self.at += 1
            return _listed(self._text[self.at - 1])
        if found := self._take(_CODE_POINT):
            return _listed(chr(int(found[1] or found[2], 16)))
        if self._take(_PROPERTY):
            self.parsed.exact = False
            return EVERY_CHARACTER
        self.at += 1
        if (meant := _ESCAPES.get(self._text[self.at - 1])) is None:
            raise _Unsupported
        return meant


def _span(first: Characters, last: Characters) -> Characters:
    if any(len(end) != 1 or end[0][0] != end[0][1] for end in (first, last)):
        raise _Unsupported
    return ((first[0][0], last[0][0]),)
