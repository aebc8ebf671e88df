"""Finds a `.proto` file's imports and options, which must be known before it is compiled."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)
_IMPORT = re.compile(r"""\bimport\s*+(?:(?:public|weak|option)\s*+)?["']( *+)["']\s*+;""")
# What comes before a custom option, and its name up to the equals sign.
_OPTION = re.compile(r"(\boption|[\[,])\s*+(\(\s*+\.?[\w.]++\s*+\)[\w.()]*+)\s*+=")
_ANY_OPTION = re.compile(r"(\boption\b|[\[,])\s*+((?:\(\s*+\.?[\w.]++\s*+\)|\w)[\w.()]*+)\s*+=")
_NESTING = re.compile(r"[{}\[\],;]")
_NOT_NEWLINE = re.compile(r"[^\n]")


@dataclass(frozen=True)
class Import:
    name: str
    line: int


@dataclass(frozen=True)
class CustomOption:
    # The name as written, such as `(buf.validate.field).string.min_len`.
    name: str
    value: str
    line: int
    # The column as protoc counts it: bytes from 0, with a tab stop at every eighth.
    column: int
    # The span from the `option`, bracket or comma before it to the semicolon, bracket or comma after it.
    start: int
    stop: int

    @property
    def extension(self) -> str:
        return self.name[1 : self.name.index(")")].strip().lstrip(".") if ")" in self.name else ""


class ProtoText:
    def __init__(self, text: str) -> None:
        self.text = text
        # The text with comments and the contents of strings blanked out. Positions stay the same.
        self.code = _STRING_OR_COMMENT.sub(_blank, text)

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self.text)]

    def _line_at(self, position: int) -> int:
        return bisect_left(self._line_ends, position) + 1

    def position_of(self, line: int, column: int) -> int:
        """Returns the position of a line and a column, as protoc counts them in its errors."""
        start = self._line_ends[line - 2] + 1 if 1 < line <= len(self._line_ends) + 1 else 0
        positions = range(start, self._line_ends[line - 1] if line <= len(self._line_ends) else len(self.text))
        return start + bisect_left(positions, column - 1, key=lambda end: _width(self.text[start:end]))

    def imports(self) -> list[Import]:
        found = _IMPORT.finditer(self.code)
        return [Import(self.text[slice(*match.span(1))], self._line_at(match.start())) for match in found]

    def custom_options(self) -> Iterator[CustomOption]:
        return self._options(_OPTION)

    def all_options(self) -> Iterator[CustomOption]:
        """Yields Protobuf's own options too, such as `default`. Those have no `extension`."""
        return self._options(_ANY_OPTION)

    def _options(self, pattern: re.Pattern[str]) -> Iterator[CustomOption]:
        at = 0
        while match := pattern.search(self.code, at):
            at = self._end_of_value(match.end())
            value = self.text[match.end() : at].strip()
            indent = self.text[self.text.rfind("\n", 0, match.start(2)) + 1 : match.start(2)]
            yield CustomOption(match[2], value, self._line_at(match.start(2)), _width(indent), match.start(), at)

    def _end_of_value(self, start: int) -> int:
        depth = 0
        for match in _NESTING.finditer(self.code, start):
            if depth == 0 and match[0] in ",;]}":
                return match.start()
            depth += (match[0] in "{[") - (match[0] in "}]")
        return len(self.code)

    def without(self, options: Iterable[CustomOption]) -> str:
        """Returns the text with these options blanked out. Everything else stays on its line."""
        characters = list(self.text)
        for option in options:
            before, after = characters[option.start], self.code[option.stop : option.stop + 1]
            stop = option.stop + (before != ",")
            characters[option.start : stop] = _NOT_NEWLINE.sub(" ", self.text[option.start : stop])
            if (before, after) == ("[", ","):
                characters[option.stop] = "["
        return "".join(characters)


def _width(text: str) -> int:
    return len(text.encode(errors="replace").expandtabs())


def _blank(match: re.Match[str]) -> str:
    text = match[0]
    is_string = text[0] in "\"'" and len(text) > 1
    return text[0] + " " * (len(text) - 2) + text[-1] if is_string else _NOT_NEWLINE.sub(" ", text)
