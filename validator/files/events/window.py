"""A buffer over a stream of bytes. It always starts at the record that is being read."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

from validator.files.events.model import TOO_LARGE, FileRecord
from validator.formats.codec import MAX_RECORD_BYTES
from validator.verdict import Violation


class Window:
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.data = bytearray()
        # The line on which `data` starts.
        self.line = 1
        self._chunks = chunks
        self._spilled: IO[bytes] | None = None
        self._spilled_lines = 0

    def grow(self) -> bool:
        """Reads one more chunk. Returns False at the end of the stream."""
        chunk = next(filter(None, self._chunks), b"")
        self.data += chunk
        return bool(chunk)

    def fill(self, size: int) -> bool:
        while len(self.data) < size:
            if not self.grow():
                return False
        return True

    def rest(self) -> Iterator[bytes]:
        yield self.take(len(self.data))
        yield from self._chunks

    def take(self, size: int) -> bytes:
        taken = bytes(self.data[:size])
        del self.data[:size]
        self.line += taken.count(b"\n")
        return taken

    def read(self, size: int) -> bytes:
        """Reads as a file does, so that `gzip` can read from a window."""
        self.fill(size)
        return self.take(size)

    def spill(self, scanned: int) -> int:
        """Moves the scanned part of an oversized record to disk. Returns the scan's new position in `data`."""
        if self._spilled is None:
            if scanned <= MAX_RECORD_BYTES:
                return scanned
            self._spilled = TemporaryFile()  # noqa: SIM115 - closed by `record`
        self._spilled_lines += self.data.count(b"\n", 0, scanned)
        self._spilled.write(self.take(scanned))
        return 0

    def find(self, marker: bytes) -> int:
        """Returns the position of the next marker, or of the end of the stream."""
        scanned = 0
        while (found := self.data.find(marker, scanned)) < 0:
            # One extra byte stays in memory, for the carriage return of a line that is just within the limit.
            scanned = self.spill(max(0, len(self.data) - len(marker)))
            if not self.grow():
                return len(self.data)
        return found

    def record(self, size: int, position: int | None = None, damage: Violation | None = None) -> Iterator[FileRecord]:
        """Yields the next `size` bytes, with any that were spilled to disk, as one record."""
        position = position or self.line - self._spilled_lines
        spilled, self._spilled, self._spilled_lines = self._spilled, None, 0
        if spilled is None:
            yield FileRecord(self.take(size), position, damage or (TOO_LARGE if size > MAX_RECORD_BYTES else None))
            return
        with spilled:
            spilled.seek(0)
            yield FileRecord(self.take(size), position, damage or TOO_LARGE, spilled)
