"""Opens a file of events, however it was saved."""

import codecs
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO

from validator.errors import Place, Problem, UsageError
from validator.files.events.avro_container import MAGIC, read_container
from validator.files.events.json_records import json_lines, json_values
from validator.files.events.model import EventFile, FileRecord, malformed
from validator.files.events.recognition import holds_json_lines, reject_other_formats
from validator.files.events.window import Window
from validator.files.text import detect_encoding

STANDARD_STREAM = "-"

# Hears how many bytes have been read, and the file's size where it has one.
OnRead = Callable[[int, int | None], None]

_CHUNK_BYTES = 2**16
_HEAD_BYTES = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW = 16 + zlib.MAX_WBITS


@contextmanager
def open_events(path: str, on_read: OnRead | None = None, *, is_raw: bool = False) -> Iterator[EventFile]:
    """Raises `UsageError` at once for a file of the wrong kind. After that, whatever is wrong is a damaged record."""
    name = "<stdin>" if path == STANDARD_STREAM else path
    with _open(path) as stream:
        chunks = _chunks(stream, on_read)
        yield EventFile(name, _whole(Window(chunks)), is_raw=True) if is_raw else _Layers(name).read(chunks)


def _whole(window: Window) -> Iterator[FileRecord]:
    while window.grow():
        window.spill(len(window.data))
    yield from window.record(len(window.data), 1)


def _open(path: str) -> AbstractContextManager[IO[bytes]]:
    if path == STANDARD_STREAM:
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError(Problem(None, "there are no events to read", "Name a file, or pipe events in."))
        return nullcontext(sys.stdin.buffer)
    try:
        return Path(path).open("rb")
    except FileNotFoundError:
        raise UsageError(Problem(Place(path), "there is no such file", "Check the path.")) from None
    except IsADirectoryError:
        raise UsageError(Problem(Place(path), "this is a folder", "Name one file in it.")) from None
    except OSError as error:
        message = f"it cannot be read ({error.strerror})"
        raise UsageError(Problem(Place(path), message, "Check the path and its permissions.")) from None


def _chunks(stream: IO[bytes], on_read: OnRead | None) -> Iterator[bytes]:
    size = os.fstat(stream.fileno()).st_size if on_read and stream.seekable() else None
    done = 0
    while chunk := stream.read(_CHUNK_BYTES):
        done += len(chunk)
        if on_read:
            on_read(done, size)
        yield chunk


class _Layers:
    """Takes off compression, encoding and line endings, each only where the first bytes show it."""

    def __init__(self, name: str) -> None:
        self._name = name
        # Why the stream ended before the file did.
        self._cut: str | None = None

    def read(self, chunks: Iterator[bytes]) -> EventFile:
        window = _filled(chunks)
        if window.data.startswith(_GZIP_MAGIC):
            window = _filled(self._gunzipped(window.rest()))
            if self._cut and not window.data:
                raise UsageError(Problem(Place(self._name), f"the file is {self._cut}", "Write or copy it again."))
        if window.data.startswith(MAGIC):
            file = read_container(window, self._name)
        else:
            reject_other_formats(bytes(window.data), self._name)
            file = self._json(window)
        return replace(file, records=self._with_cut(file.records))

    def _json(self, window: Window) -> EventFile:
        encoding = detect_encoding(bytes(window.data[:4]))
        # Binary data has zero bytes too, but does not read as the start of JSON.
        if encoding != "utf-8" and window.data[:4096].decode(encoding, "replace").lstrip()[:1] in '\ufeff{["':
            window = _filled(self._as_utf8(window.rest(), encoding))
        while window.data.startswith(codecs.BOM_UTF8):
            window.take(len(codecs.BOM_UTF8))
        if b"\r" in window.data and b"\n" not in window.data:
            window = _filled(chunk.replace(b"\r", b"\n") for chunk in window.rest())
        is_whole = not window.fill(_HEAD_BYTES)
        split = json_lines if holds_json_lines(bytes(window.data), self._name, is_whole=is_whole) else json_values
        return EventFile(self._name, split(window))

    def _gunzipped(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        member = zlib.decompressobj(_GZIP_WINDOW)
        try:
            for chunk in chunks:
                # Members may follow one another, and zeros may pad the last.
                while chunk := chunk.lstrip(b"\0") if member.eof else chunk:
                    if member.eof:
                        member = zlib.decompressobj(_GZIP_WINDOW)
                    yield member.decompress(chunk, _CHUNK_BYTES)
                    chunk = member.unused_data if member.eof else member.unconsumed_tail
            yield member.flush()
        except zlib.error:
            self._cut = "damaged gzip data"
        else:
            self._cut = None if member.eof else "gzip data that is cut short"

    def _as_utf8(self, chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
        # A lone surrogate becomes bytes that are not UTF-8, and so fails only its own record.
        decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
        try:
            for chunk in chunks:
                yield decoder.decode(chunk).encode(errors="surrogatepass")
            yield decoder.decode(b"", final=True).encode(errors="surrogatepass")
        except UnicodeDecodeError:
            self._cut = f"{encoding.upper()} text that is cut short or damaged"

    def _with_cut(self, records: Iterator[FileRecord]) -> Iterator[FileRecord]:
        record = FileRecord(b"", 0)
        for record in records:
            yield record
        if self._cut:
            message = f"expected the rest of the file, found {self._cut}; nothing after this point can be read"
            yield FileRecord(b"", record.position + 1, malformed(message))


def _filled(chunks: Iterator[bytes]) -> Window:
    window = Window(chunks)
    window.fill(_HEAD_BYTES)
    return window
