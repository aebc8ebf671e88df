"""Opens a file of events. Its first bytes tell its compression, its encoding and its format."""

import codecs
import gzip
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

from validator.errors import Place, Problem, UsageError
from validator.files.csv_file import CsvOptions, CsvRow, read_csv
from validator.files.events.avro_container import MAGIC, read_container
from validator.files.events.json_records import json_lines, json_values
from validator.files.events.model import EventFile, FileRecord, malformed
from validator.files.events.msgpack_records import holds_msgpack, msgpack_records
from validator.files.events.recognition import holds_csv, holds_json_lines, reject_other_formats
from validator.files.events.window import Window
from validator.files.text import GZIP_MAGIC, as_utf8

STANDARD_STREAM = "-"

# A progress callback. It gets the number of bytes read so far, and the file's size if it has one.
OnRead = Callable[[int, int | None], None]

_CHUNK_BYTES = 2**16
_HEAD_BYTES = 2**20


@contextmanager
def open_events(
    path: str, on_read: OnRead | None = None, *, is_raw: bool = False, csv: CsvOptions | None = None
) -> Iterator[EventFile]:
    """Opens a file, or standard input, for reading record by record in bounded memory.

    A file of the wrong kind raises `UsageError` at once. Any later fault is reported as a damaged record, except
    that CSV cannot be read past a broken quote or character. CSV is a wrong kind unless `csv` is given.
    """
    name = "<stdin>" if path == STANDARD_STREAM else path
    with _open(path) as stream:
        chunks = _chunks(stream, on_read)
        yield (
            EventFile(name, _one_record(Window(chunks)), is_raw=True) if is_raw else _FileReader(name, csv).read(chunks)
        )


def _one_record(window: Window) -> Iterator[FileRecord]:
    while window.grow():
        window.spill(len(window.data))
    yield from window.record(len(window.data), 1)


def _csv_record(row: CsvRow) -> FileRecord:
    return FileRecord(row.text.encode(), row.line, malformed(row.fault) if row.fault else None, row=row)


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


class _FileReader:
    """Decompresses and decodes one file, and hands it to the reader of its format."""

    def __init__(self, name: str, csv: CsvOptions | None) -> None:
        self._name, self._csv = name, csv
        # What stopped decompression or decoding before the end of the file.
        self._damage: str | None = None

    def read(self, chunks: Iterator[bytes]) -> EventFile:
        window = _with_head(chunks)
        if window.data.startswith(GZIP_MAGIC):
            window = _with_head(self._decompress(window))
            if self._damage and not window.data:
                raise UsageError(Problem(Place(self._name), f"the file is {self._damage}", "Write or copy it again."))
        if window.data.startswith(MAGIC):
            file = read_container(window, self._name)
        elif holds_msgpack(bytes(window.data)):
            file = EventFile(self._name, msgpack_records(window), is_msgpack=True)
        else:
            reject_other_formats(bytes(window.data), self._name)
            if self._csv and holds_csv(bytes(window.data[:_CHUNK_BYTES]), self._name):
                table = read_csv(window.rest(), self._name, self._csv)
                file = EventFile(self._name, map(_csv_record, table.rows), table=table)
            else:
                file = self._read_json(_with_head(self._transcode(window.rest())))
        return replace(file, records=self._then_damage(file.records))

    def _read_json(self, window: Window) -> EventFile:
        # A tool that keeps the old byte order mark and writes its own leaves two.
        while window.data.startswith(codecs.BOM_UTF8):
            window.take(len(codecs.BOM_UTF8))
        if b"\r" in window.data and b"\n" not in window.data:
            window = _with_head(chunk.replace(b"\r", b"\n") for chunk in window.rest())
        is_whole = not window.fill(_HEAD_BYTES)
        split = json_lines if holds_json_lines(bytes(window.data), self._name, is_whole=is_whole) else json_values
        return EventFile(self._name, split(window))

    def _decompress(self, window: Window) -> Iterator[bytes]:
        try:
            with gzip.GzipFile(fileobj=cast(IO[bytes], window), mode="rb") as file:
                # Unlike `read`, `read1` returns the data before a fault first, and raises on the next call.
                while chunk := file.read1(_CHUNK_BYTES):
                    yield chunk
        except EOFError:
            self._damage = "gzip data that is cut short"
        except (gzip.BadGzipFile, zlib.error):
            self._damage = "damaged gzip data"

    def _transcode(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            yield from as_utf8(chunks)
        except UnicodeDecodeError as error:
            self._damage = f"{error.encoding.upper()} text that is cut short or damaged"

    def _then_damage(self, records: Iterator[FileRecord]) -> Iterator[FileRecord]:
        """Yields the records, and then a damaged one if the file could not be read to its end."""
        record = FileRecord(b"", 0)
        for record in records:
            yield record
        if self._damage:
            message = f"expected the rest of the file, found {self._damage}; nothing after this point can be read"
            yield FileRecord(b"", record.position + 1, malformed(message))


def _with_head(chunks: Iterator[bytes]) -> Window:
    """Returns a window that holds enough of the stream to recognise its format."""
    window = Window(chunks)
    window.fill(_HEAD_BYTES)
    return window
