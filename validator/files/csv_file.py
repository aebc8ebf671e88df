"""Reads a CSV file, gzipped or not, with any of the usual delimiters."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, cast

from validator.errors import Place, Problem, UsageError
from validator.files.text import GZIP_MAGIC, OTHER_ENCODING, decode_lines, preview, read_chunks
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
    """Recognises CSV by the file's name, or by a first line that has a delimiter and does not begin like JSON."""
    line = preview(start).lstrip("\ufeff \r\n").splitlines()[:1]
    header = line and re.fullmatch(r"[\w\"][^{\0-\x08]*[,;\t|][^{\0-\x08]*", line[0]) and ".json" not in path.lower()
    return bool(_SUFFIX.search(path) or header)


@contextmanager
def open_csv(path: str) -> Iterator[CsvTable]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    with Path(path).open("rb") as file:
        is_gzipped = file.peek().startswith(GZIP_MAGIC)
        lines = _parse(cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzipped else file, path)
        columns = [name.strip() for name in next(lines, (1, list[str]()))[1]]
        if not columns:
            raise UsageError(Problem(Place(path), "the file is empty", "A CSV file begins with its columns' names."))
        if repeated := next((name for name in columns if name and columns.count(name) > 1), None):
            # The message does not quote the name, because in a file without a header row it is a value.
            first, second, *_ = (number for number, name in enumerate(columns, 1) if name == repeated)
            hint = "Rename or remove one. A CSV file begins with its columns' names."
            raise UsageError(Problem(Place(path), f"columns {first} and {second} have the same name", hint))
        yield CsvTable(list(filter(None, columns)), _rows(lines, columns, path))


def _rows(lines: Iterator[tuple[int, list[str]]], columns: list[str], path: str) -> Iterator[dict[str, Cell | None]]:
    last_named = max((index + 1 for index, name in enumerate(columns) if name), default=0)
    for number, cells in lines:
        if len(cells) < last_named or any(cells[len(columns) :]):
            message = f"the row has {len(cells)} cells, and the first row has {len(columns)}"
            hint = "Begin with the columns' names, and put a value that holds the delimiter in double quotes."
            raise UsageError(Problem(Place(path, number), message, hint))
        yield {name: Cell(cell) if cell else None for name, cell in zip(columns, cells, strict=False) if name}


def _parse(file: IO[bytes], path: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the cells of each row that is not blank, with the number of the row's last line."""
    number = 0
    try:
        lines = decode_lines(read_chunks(file))
        first, skipped = next(lines, "").lstrip("\ufeff"), 0
        while first and not first.strip():
            first, skipped = next(lines, ""), skipped + 1
        if "\0" in first:
            raise _encoding_error(path)
        delimiter = max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", first).count)
        # Excel can name the delimiter on a line of its own.
        if named := re.fullmatch(r"sep=(.)\s*", first):
            delimiter, first = named[1], ""
        reader = csv.reader(chain([first], lines), delimiter=delimiter, skipinitialspace=True, strict=True)
        for cells in reader:
            number = skipped + reader.line_num
            if any(map(str.strip, cells)):
                yield number, cells
    except UnicodeDecodeError:
        raise _encoding_error(path) from None
    except csv.Error as error:
        hint = "Close each quoted value, and double a quote within one."
        raise UsageError(Problem(Place(path, number + 1), f"the row is not CSV ({error})", hint)) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UsageError(Problem(Place(path), "the gzip data is damaged", "Write or copy it again.")) from None


def _encoding_error(path: str) -> UsageError:
    message = f"the file is {OTHER_ENCODING}: it may be in a legacy encoding such as Windows-1252"
    return UsageError(Problem(Place(path), message, "Save it as CSV in UTF-8."))
