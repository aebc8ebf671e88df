"""Splits JSON into records without parsing it, so that a malformed record does not affect the others."""

import re
from collections.abc import Iterator

from validator.files.events.model import FileRecord, malformed
from validator.files.events.window import Window
from validator.formats.codec import MAX_DEPTH, MAX_RECORD_BYTES

_IN_STRING = rb'(?:[^"\\\n]++|\\[^\n])*+'
_BETWEEN_VALUES = re.compile(rb"[\s,]*+")
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"' + _IN_STRING + rb'")*+')
_TO_QUOTE = re.compile(_IN_STRING)
_TO_ITEM_END = re.compile(rb'[^",\]\r\n]*+')
_TO_LINE_END = re.compile(rb'[^"\r\n]*+')
_QUOTE, _BRACE, _BRACKET, _CLOSING_BRACKET = b'"{[]'
_CLOSERS = {_BRACE: ord("}"), _BRACKET: _CLOSING_BRACKET}
_UNCLOSED = malformed("expected the array to end with ']', found the end of the file; it may have been cut short")


def json_lines(window: Window) -> Iterator[FileRecord]:
    """Yields each line that is not blank as a record, whatever it holds."""
    while window.fill(1):
        # The first line may run past the window, and be of any size. The complete lines after it are split at once.
        end = window.find(b"\n")
        while end and window.data[end - 1] == ord("\r"):
            end -= 1
        for record in window.record(end):
            if record.spilled or record.value.strip():
                yield record
        first = window.line
        for number, line in enumerate(
            window.take(window.data.rfind(b"\n") + 1 or len(window.data)).split(b"\n"), first
        ):
            if line and not line.isspace():
                yield FileRecord(line.rstrip(b"\r"), number)


def json_values(window: Window) -> Iterator[FileRecord]:
    """Yields the items of an array, or objects that span lines. It finds their ends by counting brackets.

    A value that never closes would swallow those after it. So once a value is known to be broken, it ends where another
    object starts a line at the same indentation. Valid JSON is never cut there.
    """
    in_array = False
    while (margin := _skip_gap(window)) is not None:
        first = window.data[0]
        if first == (_CLOSING_BRACKET if in_array else _BRACKET):
            in_array = not in_array
            window.take(1)
            continue
        scan = _Scan(window)
        end = scan.collection(margin) if first in _CLOSERS else scan.scalar(_TO_ITEM_END if in_array else _TO_LINE_END)
        yield from window.record(end)
        # A truncated file is reported once, although it leaves both the item and the array open.
        in_array = in_array and not scan.ran_out
    if in_array:
        yield FileRecord(b"", window.line, _UNCLOSED)


def _skip_gap(window: Window) -> bytes | None:
    """Skips to the next value, and returns the line break and indentation before it. Returns None at the end."""
    gap = b""
    while window.fill(1):
        gap = gap[-256:] + window.take(_end(_BETWEEN_VALUES, window.data, 0))
        if window.data:
            return b"\n" + (gap.rpartition(b"\n")[2] if b"\n" in gap else b"")
    return None


def _end(pattern: re.Pattern[bytes], data: bytearray, start: int) -> int:
    match = pattern.match(data, start)
    return match.end() if match else start


class _Scan:
    """Finds the end of the value at the start of the window."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._data = window.data
        self._at = 0
        self._broken = False
        # Where the next value starts, should this one turn out broken.
        self._restart = 0
        self.ran_out = False

    def scalar(self, to_end: re.Pattern[bytes]) -> int:
        while self._advance(to_end) == _QUOTE:
            self._pass_string()
        return self._at

    def collection(self, margin: bytes) -> int:
        depth, closers = 0, bytearray()
        while (byte := self._advance(_TO_BRACKET)) is not None:
            if byte == _QUOTE:
                self._pass_string()
                continue
            if byte == _BRACE and depth and self._data.endswith(margin, 0, self._at):
                self._restart = self._restart or self._at
                if self._broken or depth > MAX_DEPTH or not self._expects_value(closers[-1]):
                    break
            self._at += 1
            if byte in _CLOSERS:
                depth += 1
                if depth <= MAX_DEPTH:
                    closers.append(_CLOSERS[byte])
                continue
            self._broken |= depth <= MAX_DEPTH and closers.pop() != byte
            depth -= 1
            if not depth and not (self._broken and self._restart):
                return self._at
            if not depth:
                break
        self.ran_out = self.ran_out and not self._restart
        end = self._restart or self._at
        return len(self._data[:end].rstrip()) or end

    def _expects_value(self, closer: int) -> bool:
        at = self._at - 1
        while at and self._data[at] in b" \t\r\n":
            at -= 1
        return self._data[at] in (b"[," if closer == _CLOSING_BRACKET else b":")

    def _advance(self, pattern: re.Pattern[bytes]) -> int | None:
        """Skips what the pattern matches, and returns the next byte. Returns None if no more can be read."""
        while True:
            self._at = _end(pattern, self._data, self._at)
            if self._at < len(self._data):
                return self._data[self._at]
            if not self._grow():
                return None

    def _grow(self) -> bool:
        if self._restart and self._at > MAX_RECORD_BYTES:
            return False
        self._at = self._window.spill(self._at)
        self.ran_out = not self._window.grow()
        return not self.ran_out

    def _pass_string(self) -> None:
        self._at += 1
        while (byte := self._advance(_TO_QUOTE)) == ord("\\"):
            # Either the window ends in the middle of an escape, or the line ends in a backslash.
            if self._at + 1 < len(self._data) or not self._grow():
                self._at += 1
        self._at += byte == _QUOTE
        self._broken |= byte != _QUOTE
