"""CSV, however it was saved: any Unicode encoding, any usual delimiter, gzipped or not."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, cast

from validator.errors import Place, Problem, UsageError
from validator.files.text import detect_encoding
from validator.formats.codec import MAX_RECORD_BYTES

_DELIMITERS = ",;\t|"
_SUFFIX = re.compile(r"\.(csv|tsv)(\.gz)?$", re.IGNORECASE)


class Cell(str):
    """The text of a CSV cell. CSV has no types, so the text may stand for a value of any type."""


@dataclass(frozen=True)
class CsvTable:
    columns: list[str]
    # An empty cell is None.
    rows: Iterator[dict[str, Cell | None]]


def is_csv(path: str, start: bytes) -> bool:
    """By its name, or else by a first line that has a delimiter and begins as no JSON does."""
    line = start.decode(detect_encoding(start), "replace").lstrip("\ufeff \r\n").splitlines()[:1]
    heading = line and re.fullmatch(r"[\w\"][^{\0-\x08]*[,;\t|][^{\0-\x08]*", line[0]) and ".json" not in path.lower()
    return bool(_SUFFIX.search(path) or heading)


@contextmanager
def open_csv(path: str) -> Iterator[CsvTable]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(Path(path).open("rb"))
        lines = _lines(file, path, stack)
        columns = [name.strip() for name in next(lines, (1, list[str]()))[1]]
        if not columns:
            raise UsageError(Problem(Place(path), "the file is empty", "A CSV file begins with its columns' names."))
        if twice := next((name for name in columns if name and columns.count(name) > 1), None):
            # The name is not quoted, because in a file without a heading it is a value.
            first, second, *_ = (number for number, name in enumerate(columns, 1) if name == twice)
            hint = "Rename or remove one. A CSV file begins with its columns' names."
            raise UsageError(Problem(Place(path), f"columns {first} and {second} have the same name", hint))
        yield CsvTable(list(filter(None, columns)), _rows(lines, columns, path))


def _rows(lines: Iterator[tuple[int, list[str]]], columns: list[str], path: str) -> Iterator[dict[str, Cell | None]]:
    named = max((index + 1 for index, name in enumerate(columns) if name), default=0)
    for number, cells in lines:
        if len(cells) < named or any(cells[len(columns) :]):
            message = f"the row has {len(cells)} cells, and the first row has {len(columns)}"
            hint = "Begin with the columns' names, and put a value that holds the delimiter in double quotes."
            raise UsageError(Problem(Place(path, number), message, hint))
        yield {name: Cell(cell) if cell else None for name, cell in zip(columns, cells, strict=False) if name}


def _lines(file: IO[bytes], path: str, stack: ExitStack) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with its last line's number."""
    number = 0
    try:
        if _start(file).startswith(b"\x1f\x8b"):
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=file)))
        text = stack.enter_context(io.TextIOWrapper(file, detect_encoding(_start(file)), newline=""))
        first, skipped = text.readline(MAX_RECORD_BYTES).lstrip("\ufeff"), 0
        while first and not first.strip():
            first, skipped = text.readline(MAX_RECORD_BYTES), skipped + 1
        delimiter = max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", first).count)
        # Excel's way of naming the delimiter.
        if named := re.fullmatch(r"sep=(.)\s*", first):
            delimiter, first = named[1], ""
        reader = csv.reader(chain([first], text), delimiter=delimiter, skipinitialspace=True, strict=True)
        for cells in reader:
            number = skipped + reader.line_num
            if any(map(str.strip, cells)):
                yield number, cells
    except UnicodeDecodeError:
        message = "the file is not Unicode text: it may be in a legacy encoding such as Windows-1252"
        raise UsageError(Problem(Place(path), message, "Save it as CSV in UTF-8.")) from None
    except csv.Error as error:
        hint = "Close each quoted value, and double a quote within one."
        raise UsageError(Problem(Place(path, number + 1), f"the row is not CSV ({error})", hint)) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UsageError(Problem(Place(path), "the gzip data is damaged", "Write or copy it again.")) from None


def _start(file: IO[bytes]) -> bytes:
    start = file.read(4)
    file.seek(0)
    return start
